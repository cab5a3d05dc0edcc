"""FASTEST, tune and diagnose."""

import json
import struct

import pytest

from tests.conformance.cases.control import loop
from tests.conformance.graph import Graph, floats, op
from tests.conformance.serialize import serialize


def slow(app, name, milliseconds, **options):
    return app.faulty(name, fault="dawdle", delay_ms=milliseconds, **options)


def by_name(entries):
    return {entry["candidate"]: entry for entry in entries}


def test_fastest_that_passes_is_chosen_and_remembered(app):
    candidates = slow(app, "slow", 60), app.faulty("liar", fault="lie"), app.unruly("quick")
    app.policy(*candidates, selection="FASTEST", strict=True, validation=None)
    first = app.run_rightly()
    assert [attempt["outcome"] for attempt in first["attempts"]] == ["wrong", "ok"]
    assert first["candidate"] == "quick"
    assert by_name(first["measurements"])["slow"]["median_us"] >= 60_000
    created = len(app.logged())
    second = app.run_rightly()
    assert second["candidate"] == "quick"
    assert [entry["remembered"] for entry in second["verdicts"] + second["measurements"]] == [
        True
    ] * 4
    assert len(app.logged()) == created + 1


def test_set_up_is_weighed_against_the_expected_runs(app):
    candidates = slow(app, "late", 1000, stage="apply"), slow(app, "slow", 20)
    for runs, winner in [(1, "slow"), (1_000_000, "late")]:
        app.policy(*candidates, selection="FASTEST", strict=True, timing={"expected_runs": runs})
        assert app("run")["candidate"] == winner


def test_crash_while_being_timed(app):
    candidates = app.faulty(fault="crash", from_run=6), app.XNNPACK
    app.policy(*candidates, selection="FASTEST", validation={"seeded_inputs": 4})
    assert "while it was being timed" in app.run_rightly()["verdicts"][0]["reason"]
    assert app.run_rightly()["excluded"][0]["candidate"] == "subject"


def test_lie_while_being_timed(app):
    candidates = app.faulty(fault="lie", from_run=6), app.XNNPACK
    app.policy(*candidates, selection="FASTEST", validation={"seeded_inputs": 4})
    assert "two answers to one input" in app.run_rightly()["verdicts"][0]["reason"]


def test_tune_fails_if_even_the_cpu_cannot_run_the_model(app):
    app.model(op("Unknown", floats(2)))
    app.policy(app.XNNPACK)
    app.finish(app.start("tune"), status=1)
    assert "on cpu: it cannot run the model" in app.errors


def test_tune_spares_later_launches_the_work(app):
    candidates = slow(app, "slow", 20), app.faulty("broken", fault="crash"), app.unruly("quick")
    app.policy(*candidates, selection="FASTEST", strict=True)
    report = app("tune", *app.inputs, "--output", "best.json")
    assert report["candidate"] == "quick"
    assert [entry["outcome"] for entry in report["candidates"]] == ["ok", "ok", "crashed"]
    assert "validating broken" in app.errors
    for settings in ("settings.json", "best.json"):
        (app.folder / settings).rename(app.folder / "settings.json")
        created = len(app.logged())
        assert app.run_rightly()["candidate"] == "quick"
        assert len(app.logged()) == created + 1


def test_tune_searches_and_prints_a_table(app):
    app.settings({"delegate": "XNNPACK", "xnnpack_settings": {"num_threads": 3}})
    text = app.finish(app.start("tune", "--search", "--output", "best.textproto"))
    names = {line.split()[0] for line in text.splitlines()}
    assert names >= {"xnnpack", "xnnpack+threads=1", "xnnpack+fp16", "xnnpack+fp16+threads=1"}
    winner = text.rpartition("Fastest: ")[2].strip()
    assert f'name: "{winner}"' in (app.folder / "best.textproto").read_text()


def test_tune_fails_if_nothing_passes(app):
    app.policy(app.faulty(fault="nan"), strict=True)
    assert app.finish(app.start("tune", "--json"), status=1) == ""
    assert "has NaN" in app.errors


def test_settings_to_test_locally(app):
    events = app.folder / "events.fb"
    local = {
        "settings_to_test": [{"delegate": "HEXAGON"}, {"delegate": "XNNPACK"}],
        "storage_paths": {"storage_file_path": str(events)},
    }
    app.settings({"settings_to_test_locally": local})
    first, second = app("run", state=False), app("run", state=False)
    assert first["attempts"][0]["outcome"] == "unavailable"
    assert first["candidate"] == second["candidate"]
    assert {entry["remembered"] for entry in second["measurements"]} == {True}
    data, count = events.read_bytes(), 0
    while data:
        assert data[8:12] == b"STO1"
        data, count = data[4 + struct.unpack_from("<I", data)[0] :], count + 1
    assert count == 2 * len(first["measurements"])


def chain(x):
    for name in ("ABS", "NEG", "SIN", "NEG", "COS", "NEG", "SIN", "ABS"):
        x = op(name, x)
    return x


@pytest.mark.parametrize(
    ("build", "fault", "node"),
    [
        (chain, "lie", 2),
        (chain, "nan", 2),
        (lambda x: loop(2, lambda y: [chain(y)], op("TANH", x))[0], "lie", None),
    ],
)
def test_diagnose_gives_a_rule_that_cures(app, build, fault, node):
    app.model(build(floats(16)))
    candidate = app.faulty(fault=fault, op="SIN")
    app.policy(candidate, app.XNNPACK)
    assert app("run")["candidate"] == "xnnpack"
    report = app("diagnose")
    found = by_name(report["candidates"])
    assert [(bad["op"], bad["node"]) for bad in found["subject"]["bad_ops"]] == [("SIN", node)]
    assert found["xnnpack"]["outcome"] == "ok"
    text = app.finish(app.start("diagnose", "--candidate", "subject"))
    assert [json.loads(text[text.index("\n{") :])] == report["rules"]
    app.policy(candidate, app.XNNPACK, rules=report["rules"])
    assert app.run_rightly()["candidate"] == "subject"


def test_diagnose_names_the_node_of_a_signature(app):
    first, second = (
        Graph(op("SIN", floats(16)), signature="a"),
        Graph(chain(floats(16)), signature="b"),
    )
    (app.folder / "model.tflite").write_bytes(serialize(first, second))
    app.policy(app.faulty(fault="lie", op="SIN"))
    [found] = app("diagnose", "--signature", "b")["candidates"]
    assert [(bad["op"], bad["node"]) for bad in found["bad_ops"]] == [("SIN", 2)]


@pytest.mark.parametrize("options", [{"fault": "crash", "stage": "create"}, {"fault": "lie"}])
def test_diagnose_denies_a_back_end_that_no_op_explains(app, options):
    app.policy(app.faulty(**options))
    assert app("diagnose")["rules"] == [{"deny": ["subject"]}]
