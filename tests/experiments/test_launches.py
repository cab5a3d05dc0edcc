"""Real processes, from a policy to its events."""

import hashlib
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.conformance.graph import Graph, floats, op
from tests.experiments import warehouse
from tests.experiments.logs import Device
from tests.experiments.probe import ask

ROOT = Path(__file__).parents[2]
STATE = ["--state-dir", "state"]


def faulty(name="new", **options):
    listed = [{"key": key, "value": str(value)} for key, value in options.items()]
    return {"name": name, "plugin": "FaultPlugin", "options": listed}


class App:
    """An app whose experiment sets "old" against "new", which may be faulty."""

    def __init__(self, cli):
        self.cli = cli
        cli.model(Graph(op("NEG", floats(1, 4))))

    def ship(self, fault=None, old=None, experiment=None, **more):
        arms = [
            {"name": "control", "candidates": ["old"]},
            {"name": "a,b%", "candidates": ["new", "cpu"]},
        ]
        policy = {
            "policy_version": 1,
            # Validation would find most of the faults before they could reach the app.
            "validation": {"enabled": False},
            "candidates": [faulty("old", **old or {"delay_ms": 0}), faulty(**fault or {})],
            "experiments": [
                {"key": "trial", "arms": arms, "assigned_by_app": True} | (experiment or {})
            ],
        }
        self.cli.write("policy.json", json.dumps(policy | more))

    def launch(self, *flags, arm="a,b%", crashes=False):
        flags = [*flags, "--settings", "policy.json", "--attribute", "tflite.gpu_model=Mali-G72"]
        flags += ["--arm", f"trial={arm}"] if arm else []
        if crashes:
            return self.cli("run", "model.tflite", *STATE, *flags, status=-signal.SIGSEGV)
        return self.cli.report("run", *STATE, *flags)

    def export(self):
        return self.cli("experiment", "export", *STATE).stdout

    def events(self, *fields):
        return [tuple(json.loads(line)[f] for f in fields) for line in self.export().splitlines()]


@pytest.fixture
def app(cli):
    return App(cli)


@pytest.mark.parametrize("unit", ["someone@example.org", "é" * 28, "x" * 55, "x" * 200])
def test_events_have_the_documented_fields_and_only_a_hash_of_the_unit(app, unit):
    app.ship()
    app.launch("--runs", 7, "--unit-id", unit)
    exposure, outcome = map(json.loads, app.export().splitlines())
    manual = (ROOT / "docs/experiments.md").read_text()
    table = manual[manual.index("### Schema") : manual.index("## The report")]
    documented = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|([^|]*)", table, re.MULTILINE)))
    assert list(exposure) == list(outcome) == documented == list(Device(0, "").fields)
    assert (exposure["event"], exposure["candidate"], exposure["runs"]) == ("exposure", "", 0)
    assert (outcome["event"], outcome["candidate"], outcome["runs"]) == ("outcome", "new", 7)
    assert (outcome["assignment"], outcome["gpu_model"]) == ("app", "mali_g72")
    assert outcome["set_up_us"] > 0
    assert outcome["peak_rss_kb"] > 0
    assert outcome["unit"] == hashlib.sha256(unit.encode()).hexdigest()[:32]
    files = [path for path in (app.cli.folder / "state").rglob("*") if path.is_file()]
    assert not any(unit.encode() in path.read_bytes() for path in files)
    assert [arm["units"] for arm in app.cli.arms(app.export())] == [0, 1]


def test_a_unit_id_is_made_once_and_not_by_explain(app):
    app.ship(experiment={"assigned_by_app": False})
    explain = ["explain", "model.tflite", "--settings", "policy.json", "--json", *STATE]
    assert json.loads(app.cli(*explain).stdout)["experiments"] == []
    arms = [app.launch(arm=None)["experiments"] for _ in range(3)]
    assert arms == [json.loads(app.cli(*explain).stdout)["experiments"]] * 3
    assert len(app.events("unit")) == 6
    assert len(set(app.events("unit", "assignment"))) == 1


def test_a_unit_outside_the_experiment_logs_nothing(app):
    app.ship()
    assert app.launch(arm=None)["experiments"] == app.launch(arm="typo")["experiments"] == []
    assert app.export() == ""
    assert "gone" in app.cli("experiment", "export", "--state-dir", "gone", status=1).stderr


@pytest.mark.parametrize(
    ("stage", "logged", "runs"),
    [
        ("create", "set_up", 0),
        ("apply", "set_up", 0),
        ("run", "run", 2),
        ("teardown", "teardown", 5),
    ],
)
def test_a_crash_counts_without_another_launch_and_trips_the_guardrail(app, stage, logged, runs):
    app.ship({"fault": "crash", "stage": stage, "from_run": 3})
    app.launch("--runs", 5, crashes=True)
    crashed = [("exposure", "", 0, ""), ("crash", logged, runs, "crash")]
    assert app.events("event", "stage", "runs", "guardrail") == crashed

    report = app.launch()
    assert report["candidate"] == "old"
    assert [(e["arm"], e["left_because"]) for e in report["experiments"]] == [("a,b%", "crash")]
    assert app.events("arm", "candidate", "fallback_cause")[-1] == ("a,b%", "old", "guardrail")
    arm = app.cli.arms(app.export())[1]
    assert (arm["crash_rate"], arm["fallback_rate"], arm["guardrails"]) == (1, 1, {"crash": 1})


def test_the_next_launch_finds_crashes_and_the_guardrail_can_allow_some(app):
    app.ship({"fault": "crash"}, experiment={"guardrail": {"crashes": 2}})
    app.launch(crashes=True)
    assert app.launch()["attempts"][0]["outcome"] == "crashed"  # In a child process.
    assert app.launch()["candidate"] == "old"
    assert [left for event, left in app.events("event", "guardrail") if event == "crash"] == [
        "",
        "crash",
    ]


def test_without_the_guardrail_a_quarantine_still_outranks_the_arm(app):
    app.ship({"fault": "crash"}, experiment={"guardrail": {"enabled": False}})
    app.launch(crashes=True)
    assert app.launch()["attempts"][0]["outcome"] == "crashed"  # In a child process.
    assert app.launch()["candidate"] == "cpu"
    assert app.events("fallback_cause", "guardrail")[-1] == ("excluded", "")


def test_the_control_crashes_too_but_has_nowhere_to_go(app):
    app.ship(old={"fault": "crash"})
    app.launch(arm="control", crashes=True)
    assert app.events("event", "guardrail") == [("exposure", ""), ("crash", "")]


@pytest.mark.parametrize(
    ("fault", "policy", "cause", "reason"),
    [
        ({"fault": "lie"}, {"validation": {}}, "wrong", "validation"),
        ({"fault": "crash"}, {"validation": {}}, "crashed", "validation"),
        ({"fault": "nan"}, {"guard": {}}, "wrong", "validation"),
        ({"fault": "fail", "stage": "apply"}, {}, "compilation_error", ""),
        ({"fault": "idle"}, {}, "no_nodes", ""),
    ],
)
def test_fallbacks_are_logged_and_failed_validation_ends_the_arm(app, fault, policy, cause, reason):
    app.ship(fault, **policy)
    assert app.launch()["candidate"] == "cpu"
    assert app.events("candidate", "fallback_cause", "guardrail")[-1] == ("cpu", cause, reason)
    assert app.launch()["candidate"] == ("old" if reason else "cpu")


@pytest.mark.parametrize(
    ("rule", "withheld"), [({"deny": ["new"]}, "denied"), ({"prefer": ["cpu"]}, "preference")]
)
def test_what_a_rule_withholds_is_no_fallback(app, rule, withheld):
    app.ship(rules=[rule])
    assert app.launch()["candidate"] == "cpu"
    assert app.events("withheld", "fallback_cause") == [(withheld, "")] * 2


def test_a_fallback_after_a_deny_is_one(app):
    arms = [{"name": "control", "candidates": ["cpu"]}, {"name": "b", "candidates": ["new", "old"]}]
    fault = {"fault": "fail", "stage": "apply"}
    app.ship(old=fault, experiment={"arms": arms}, rules=[{"deny": ["new"]}])
    app.launch(arm="b")
    assert app.events("withheld", "fallback_cause")[-1] == ("denied", "compilation_error")


def test_a_remembered_failure_of_validation_ends_the_arm(app):
    app.ship({"fault": "lie"}, old={"fault": "idle"}, validation={})
    app.launch(arm=None)
    app.launch()
    assert app.events("own_candidates", "guardrail")[-1] == ("new", "validation")


def test_runs_are_logged_under_the_back_end_that_did_them(app):
    app.ship({"fault": "fail", "from_run": 3})
    app.launch("--runs", 6)
    assert app.events("candidate", "runs")[1:] == [("new", 2), ("cpu", 4)]


@pytest.mark.parametrize(
    ("guardrail", "leaves"),
    [
        ({"max_latency_ms": 1}, True),
        ({"max_latency_ms": 1, "min_runs": 4}, False),
        ({"max_latency_ms": 60_000}, False),
    ],
)
def test_a_slow_arm_is_left(app, guardrail, leaves):
    app.ship({"fault": "dawdle", "delay_ms": 2}, experiment={"guardrail": guardrail})
    app.launch("--runs", 3)
    assert app.events("guardrail")[-1] == ("latency" if leaves else "",)
    assert app.cli.arms(app.export())[1]["latency_us"] > 1900
    assert app.launch()["candidate"] == ("old" if leaves else "new")


def test_metrics_and_dimensions_are_logged_but_attributes_are_not(app):
    app.ship()
    metrics = ["frames:lower=1", "sales:higher:total=-2.5", "frames:lower=0.25"]
    dimensions = ["version=3,2%=", "tier=é", "long=" + "x" * 129]
    flags = [f"--metric={each}" for each in metrics] + [f"--dimension={d}" for d in dimensions]
    record = app.launch(*flags, "--attribute", "app.secret=hunter2")
    assert app.events("dimensions", "metrics")[-1] == (
        "tier=é,version=3%2C2%25=",
        "frames:lower:mean:2:1.25,sales:higher:total:1:-2.5",
    )
    assert "hunter2" not in app.export()
    assert "'long' is not logged" in record["warnings"][0]


@pytest.mark.parametrize(
    ("metrics", "status", "message"),
    [
        (["a=1"], 2, "NAME:lower=NUMBER"),
        (["a,b:lower=1"], 1, "cannot be named 'a,b'"),
        (["disagreement:lower=1"], 1, "cannot be named"),
        (["a:lower=nan"], 1, "not a number"),
        (["a:lower=1", "a:higher=1"], 1, "logged before as a:lower:mean"),
        ([f"m{i}:lower=1" for i in range(17)], 1, "m16: a runner may log 16"),
    ],
)
def test_a_faulty_metric_is_refused_outside_experiments_too(app, metrics, status, message):
    flags = [f"--metric={each}" for each in metrics]
    assert message in app.cli("run", "model.tflite", *flags, status=status).stderr


def test_the_guard_logs_its_disagreement_with_the_cpu(app):
    app.cli.write("x.npy", np.array([[1, 2, 3, 4]], "float32"))
    lenient = {"validation": {"enabled": False, "relative_tolerance": 10}}
    app.ship({"fault": "lie"}, guard={"replay_share": 1}, **lenient)
    for arm in ("control", "a,b%"):
        app.launch("--input", "x.npy", arm=arm)
    exact, lying = (text.rsplit(":", 1) for (text,) in app.events("metrics")[1::2])
    assert exact[0] == lying[0] == "disagreement:lower:mean:1"
    assert (float(exact[1]), float(lying[1])) == (0, 0.75)  # It gives -7 for -4.


def test_only_acknowledged_lines_are_removed(app):
    app.ship()
    app.launch()
    first = app.export()
    app.launch()
    lines = app.export().splitlines(keepends=True)
    assert "".join(lines[:2]) == first
    arrived = "\ufeff" + lines[0].replace("\n", "\r\n") + lines[2] + lines[1][:-9]
    done = app.cli("experiment", "acknowledge", app.cli.write("arrived", arrived), *STATE)
    assert "2 events" in done.stdout
    app.launch()
    assert app.events("sequence") == [(2,), (4,), (5,), (6,)]


def test_what_the_first_release_stored_still_opens(app):
    """The folder has a unit id, a log, a departure, and a crash that nobody has yet found."""
    shutil.copytree(ROOT / "tests/stored_formats/version_1/state", app.cli.folder / "state")
    app.ship()
    assert app.launch()["candidate"] == "old"
    assert app.events("sequence", "event", "runs", "guardrail") == [
        (1, "exposure", 0, ""),
        (2, "outcome", 3, "latency"),
        (3, "exposure", 0, "latency"),
        (4, "crash", 2, "latency"),
        (5, "exposure", 0, "latency"),
        (6, "outcome", 1, "latency"),
    ]
    assert len(set(app.events("unit", "log_id"))) == 1


def test_a_broken_state_folder_never_stops_inference(app):
    app.ship()
    app.launch()
    for path in (app.cli.folder / "state/experiments").iterdir():
        path.write_bytes(b"\xff" * 100)
    assert app.launch()["candidate"] == "new"
    assert app.events("event") == [("exposure",), ("outcome",)]
    (app.cli.folder / "state").rename(app.cli.folder / "moved")
    app.cli.write("state", "not a folder")
    assert app.launch("--unit-id", "a")["candidate"] == "new"


def test_the_example_fleet_goes_from_policy_to_report(cli):
    example = [sys.executable, ROOT / "examples/fleet/run.py", cli.folder, "--devices", "90"]
    subprocess.run([*example, "--gearbox", cli.gearbox], check=True, capture_output=True)
    log = (cli.folder / "events.jsonl").read_text()
    control, xnnpack = cli.arms(log)
    assert control["launches"] == 2 * control["units"] > 0
    assert control["crash_units"] == 0 < xnnpack["crash_units"] == xnnpack["fallback_units"]
    assert "mali_g72 and mali_g76" in (cli.folder / "report.html").read_text()
    explain = ["explain", "--settings", "next-policy.json", "--json", "--attribute"]
    for gpu in ("Mali-G72", "Mali-G710"):
        rules = json.loads(cli(*explain, f"tflite.gpu_model={gpu}").stdout)["matched_rules"]
        assert len(rules) == (gpu == "Mali-G72")
    warehouse.check(cli.gearbox, warehouse.reduce_in_duckdb, cli.folder, log)


def test_bench_compares_settings(app):
    for name, fault in {"a": "none", "b": "dawdle", "c": "lie"}.items():
        policy = {"policy_version": 1, "candidates": [faulty(name, fault=fault, delay_ms=1)]}
        policy["validation"] = {"enabled": False}
        app.cli.write(f"{name}.json", json.dumps(policy))
    flags = [word for name in "abc" for word in ("--settings", f"{name}.json")]
    a, b, c = app.cli.report("bench", *flags, "--rounds", 10, "--runs", 45)["configurations"]
    assert [(each["candidate"], each["runs"]) for each in (a, b, c)] == [(n, 50) for n in "abc"]
    assert a["latency_ratio"] == {"estimate": 1, "low": 1, "high": 1}
    assert b["latency_ratio"]["low"] < b["latency_ratio"]["estimate"] < b["latency_ratio"]["high"]
    assert b["median_us"] >= 1000
    assert b["output_differences"] == [{"elements": 4, "differing": 0, "largest": 0, "relative": 0}]
    assert c["output_differences"][0]["relative"] > 0.1
    assert "values differ" in app.cli("bench", "model.tflite", *flags, "--rounds", 2).stdout


@pytest.mark.parametrize(("size", "t"), [(2, 12.7062), (3, 4.3027), (6, 2.5706), (21, 2.0860)])
def test_the_interval_of_bench_is_students(size, t):
    error = (size * (size + 1) / 12 / size) ** 0.5
    ((low, high),) = ask("geometric_mean", [list(range(size))])
    assert ((low + high) / 2, (high - low) / 2 / error) == pytest.approx(((size - 1) / 2, t), 1e-4)
