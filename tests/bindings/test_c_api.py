"""Runs the checks of c_api_check.c, and reads the JSON that the C API gives."""

import json
import subprocess

import pytest

from tests.conformance.graph import Graph, Tensor, const, op, variable
from tests.conformance.serialize import serialize
from tests.support import bundles

AWKWARD = 'li"ar\\é\n😀'
LIES_ABOUT_THE_SAMPLE = [{"key": "fault", "value": "lie"}, {"key": "input_above", "value": "999"}]
POLICY = {
    "policy_version": 1,
    "candidates": [
        {"name": "gpu", "tflite_settings": {"delegate": "GPU"}},
        {"name": AWKWARD, "plugin": "FaultPlugin", "options": LIES_ABOUT_THE_SAMPLE},
        {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}},
    ],
    "rules": [
        {
            "name": "free-mali",
            "when": [
                {"variable": "app.tier", "equals": "free"},
                {"variable": "tflite.gpu_model", "matches": "mali*"},
            ],
            "deny": ["gpu"],
        }
    ],
    "validation": {},
    "experiments": [{"key": "trial", "arms": [{"name": "first"}, {"name": "second"}]}],
}


def entries():
    x = Tensor(shape=(2, 3), shape_signature=(-1, 3), name="x")
    words = Tensor("string", (2,), name="words")
    stored = Tensor("int8", (1,), scale=0.5, zero_point=-3, name="stored")
    return [
        Graph(op("ADD", x, x, out=Tensor(name="y")), signature="double"),
        Graph(op("RESHAPE", words, [2], out=Tensor("string", name="echoed")), signature="echo"),
        Graph(op("DEQUANTIZE", stored, out=Tensor(name="real"), version=2), signature="real"),
    ]


def counter():
    one = [[1.0]]
    return Graph(op("RNN", Tensor(shape=(1, 1)), const(one), const(one), [0.0], variable(1, 1)))


@pytest.fixture
def check(cli, built):
    model = serialize(*entries())
    cli.write("model.tflite", model)
    cli.write("archive", b"before it all" + model + b"and after")
    cli.write("counter.tflite", serialize(counter()))
    cli.write("unknown_op.tflite", serialize(Graph(op("Unknown", Tensor(shape=(1,))))))
    cli.write("policy.json", json.dumps(POLICY))
    honest = {"policy_version": 1, "candidates": [{"name": "honest", "plugin": "FaultPlugin"}]}
    cli.write("honest.json", json.dumps(honest))

    def run(name):
        command = [built("tests/bindings/c_api_check"), name]
        done = subprocess.run(command, cwd=cli.folder, capture_output=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, b"")
        return [json.loads(line) for line in done.stdout.decode("ascii").splitlines() if line]

    return run


@pytest.mark.parametrize(
    "name", ["tensors", "signatures", "state", "carry", "models", "threads", "nulls"]
)
def test_from_plain_c(check, name):
    assert check(name) == []


@pytest.mark.parametrize("name", ["frame_loop", "custom_op", "validation", "service"])
def test_what_a_camera_app_needs(check, name):
    assert check(name) == []


def test_isolation_with_a_custom_op_and_a_trace(check, cli):
    policy = {"policy_version": 1, "candidates": [{"name": "cpu", "isolation": "PROCESS"}]}
    cli.write("isolated.json", json.dumps(policy))
    assert check("isolation") == []
    assert b"start a child for cpu" in (cli.folder / "isolated.pftrace").read_bytes()


def test_bundles(check, cli):
    bundle = bundles.litertlm(
        (bundles.MODEL, "double", serialize(*entries())),
        (bundles.MODEL, "count", serialize(counter())),
        (bundles.HF_TOKENIZER, None, b'{"a": 1}'),
    )
    cli.write("bundle", bundle)
    assert check("bundles") == []


def test_a_signed_update_is_stored_and_used(check, cli):
    candidates = [
        {"name": "new", "cache_directory": "caches/new"},
        {"name": "vendor", "external": {"path": "libvendor.so"}},
    ]
    policy = {"policy_version": 1, "revision": 4, "candidates": candidates}
    cli("settings", "keygen", "release")
    unsigned = cli.write("update.json", json.dumps(policy))
    cli("settings", "sign", unsigned, "update.fb", "--key", "release.key")
    record, *log = check("updates")
    assert (record["candidate"], record["revision"], record["is_update"]) == ("new", 4, True)
    assert [line["event"] for line in log] == ["refused", "stored", "refused", "tried", "refused"]


def test_settings_are_told_apart_by_their_content(check, cli):
    cli("settings", "convert", "policy.json", "policy.fb")
    cli.write("utf16.json", json.dumps(POLICY).encode("utf-16"))
    records = check("settings")
    assert [record["candidates"] for record in records] == 3 * [["gpu", AWKWARD, "xnnpack", "cpu"]]


def test_a_policy_gives_events_a_record_and_a_log(check):
    printed = check("policy")
    events = [(e["kind"], e["candidate"], e["outcome"]) for e in printed if "kind" in e]
    assert events == [
        ("excluded", "gpu", "unavailable"),
        ("validated", AWKWARD, "wrong"),
        ("failed", AWKWARD, "wrong"),
        ("validated", "xnnpack", "ok"),
        ("selected", "xnnpack", "ok"),
    ]
    record, *log = printed[len(events) :]
    assert record["matched_rules"] == ["free-mali"]
    assert record["experiments"] == [{"key": "trial", "arm": "second", "forced": True}]
    assert [verdict["isolated"] for verdict in record["verdicts"]] == [True, True]
    assert [(line["event"], line["runs"]) for line in log] == [("exposure", 0), ("outcome", 1)]
    assert log[1]["dimensions"] == "version=3.2"
    assert log[1]["metrics"].startswith("energy:lower:mean:1:0.5,sales:higher:total:1:2")


def test_a_policy_chooses_among_the_models_that_the_app_lists(check, cli):
    cli.write("other.tflite", serialize(counter()))
    rules = [{"use": "first"}, {"use": "second"}]
    policy = {"policy_version": 1, "candidates": [{"name": "cpu"}], "model_rules": rules}
    cli.write("variants.json", json.dumps(policy))
    assert [record["model_variant"] for record in check("variants")] == ["second", "", "first"]


def test_quarantines_are_listed_and_cleared_and_validation_can_be_turned_off(check, cli):
    liar = {"name": AWKWARD, "plugin": "FaultPlugin", "options": LIES_ABOUT_THE_SAMPLE[:1]}
    cli.write("liar.json", json.dumps({"policy_version": 1, "candidates": [liar]}))
    [quarantine], cleared, unvalidated = check("quarantines")
    assert (quarantine["candidate"], quarantine["outcome"]) == (AWKWARD, "wrong")
    assert cleared == []
    assert unvalidated["candidate"] == AWKWARD


def test_the_record_agrees_with_the_commands(check, cli):
    policy = {**POLICY, "candidates": POLICY["candidates"][2:], "selection": "FASTEST", "rules": []}
    cli.write("policy.json", json.dumps({**policy, "timing": {"budget_ms": 1}}))
    check("policy")
    [record] = [line for line in check("policy") if "attempts" in line]
    flags = ["--state-dir", "state", "--threads", "2", "--arm", "trial=second"]
    report = cli.report("run", "--settings", "policy.json", *flags)
    assert record["measurements"]
    assert {key: report[key] for key in record} == record
