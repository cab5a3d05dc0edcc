"""Policies, through `explain` and `settings`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.conformance.graph import Graph, floats, op, quantized

EXAMPLE = Path(__file__).parents[2] / "examples/policy"
GPU = {"name": "gpu", "tflite_settings": {"delegate": "GPU"}}
VENDOR = {"name": "vendor", "external": {"path": "libvendor.so"}}
XNNPACK = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}
ALL = ["gpu", "vendor", "xnnpack", "cpu"]
NEWER = {"policy_version": 2, "min_reader_version": 1}
FALLBACK = {"fallback_settings": {"allow_automatic_fallback_on_compilation_error": True}}


def policy(*rules, **more):
    return {"policy_version": 1, "candidates": [GPU, VENDOR, XNNPACK], "rules": rules} | more


def when(variable="app.x", **tests):
    return {"when": [{"variable": variable} | tests]}


def explain(cli, settings, device=None, *more):
    if not isinstance(settings, str):
        settings = cli.write("policy.json", json.dumps(settings))
    device_file = cli.write("device.json", json.dumps(device or {}))
    done = cli("explain", "--settings", settings, "--device", device_file, "--json", *more)
    return json.loads(done.stdout)


def check(cli, settings, status=0):
    return cli("settings", "check", cli.write("p.json", json.dumps(settings)), status=status).stderr


@pytest.mark.parametrize(
    ("tests", "passing", "failing"),
    [
        ({"equals": "Mali-G72"}, ["mali_g72", "MALI G72"], ["mali_g720", "", None]),
        ({"equals": " a\u00a0b "}, ["a b", " A\u00a0B\t"], ["ab"]),
        ({"equals": True}, [True, "TRUE"], [False]),
        ({"one_of": ["a", "B c"]}, ["A", "b-c"], ["b", "a,b"]),
        (
            {"matches": "adreno (tm) 5??"},
            ["Adreno (TM) 506"],
            ["Adreno (TM) 50", "adreno (tm) 5061"],
        ),
        ({"matches": "a?c*"}, ["aéc", "abcd"], ["ac", "aééc"]),
        ({"at_least": "28"}, ["28", 100, "28.0", "9" * 30], ["9", "27.9", "-30", "pie", ""]),
        ({"at_most": 28}, ["9", "028", "-1"], ["28.1", "100", "pie", None]),
        (
            {"at_least": "3.2", "at_most": "3.10"},
            ["3.9", "3.10.0", "v3.2-rc"],
            ["3.1", "3.11", "3"],
        ),
        ({"at_least": "-5", "at_most": "0"}, ["-5", "-0", 0], ["-6", "1"]),
        ({"matches": "5*", "at_least": "5.4"}, ["5.10.0-13"], ["6.1", "5.3"]),
        ({}, ["", "x"], [None]),
    ],
    ids=str,
)
def test_conditions(cli, tests, passing, failing):
    fleet = "\n".join(json.dumps({"app.x": value}) for value in passing + failing)
    settings = cli.write("p.json", json.dumps(policy(when(**tests) | {"deny": ["gpu"]})))
    done = cli("explain", "--settings", settings, "--device", cli.write("f.jsonl", fleet), "--json")
    denied = ["gpu" not in each["candidates"] for each in json.loads(done.stdout)["devices"]]
    assert denied == [True] * len(passing) + [False] * len(failing)


@pytest.mark.parametrize(
    ("settings", "candidates"),
    [
        (policy(), ALL),
        (policy(strict=True), ALL[:3]),
        (policy({"deny": ALL}), ["cpu"]),
        (policy({"deny": ALL}, strict=True), []),
        (policy({"prefer": ["xnnpack", "vendor"]}), ["xnnpack", "vendor", "gpu", "cpu"]),
        (
            policy({"prefer": ["vendor"]}, {"prefer": ["cpu", "vendor"]}),
            ["vendor", "cpu", "gpu", "xnnpack"],
        ),
        (policy({"deny": ["vendor"]}, {"prefer": ["vendor"]}), ["gpu", "xnnpack", "cpu"]),
        (policy(candidates=[{"name": "cpu"}, GPU]), ["cpu", "gpu"]),
        ({}, ["xnnpack", "cpu"]),
        ({"delegate": "GPU"}, ["gpu"]),
        ({"delegate": "CORE_ML"} | FALLBACK, ["core_ml", "xnnpack", "cpu"]),
        ({"delegate": "GPU", "disable_default_delegates": True} | FALLBACK, ["gpu", "cpu"]),
        ({"preference": "FORCE_CPU", "tflite_settings": {"delegate": "GPU"}}, ["cpu"]),
        (
            {"settings_to_test_locally": {"settings_to_test": [{"delegate": "GPU"}] * 2}},
            ["gpu", "gpu-2", "xnnpack", "cpu"],
        ),
    ],
)
def test_order(cli, settings, candidates):
    assert explain(cli, settings)["candidates"] == candidates


def test_every_condition_must_hold_and_the_reason_names_the_rule(cli):
    example = str(EXAMPLE / "policy.json")
    device = {"tflite.gpu_model": "Mali-G72 MP3", "tflite.android_sdk_version": "28"}
    report = explain(cli, example, device)
    assert report["device"]["tflite.gpu_model"] == "mali_g72_mp3"
    assert report["excluded"] == [
        {"candidate": "gpu-fp16", "reason": "denied by rule no-half-on-g72"}
    ]
    assert report["experiments"] == []
    assert explain(cli, example, device | {"tflite.android_sdk_version": "9"})["excluded"] == []


def test_ops_kept_off_add_up(cli):
    rules = [{"keep_off": [{"candidates": ["gpu"], "ops": [name]}]} for name in ("MEAN", "ADD")]
    details = explain(cli, policy(*rules))["details"]
    assert [each["ops_kept_off"] for each in details] == [["ADD", "MEAN"], [], [], []]


def test_conditions_on_the_model_and_on_attributes(cli):
    rules = [
        when("model.ops", equals="ADD") | {"name": "add"},
        when("model.ops", one_of=["MUL"]) | {"name": "mul"},
        when("model.quantized", equals="true") | {"name": "quantised"},
        when("model.fingerprint", matches="?" * 32) | {"name": "any"},
        when("app.tier", equals="a=b") | {"name": "tier"},
    ]

    def matched(*arguments):
        return explain(cli, policy(*rules), None, *arguments)["matched_rules"]

    assert matched("--attribute", "app.tier=a=b") == ["tier"]
    cli.model(Graph(op("ADD", floats(2), floats(2))))
    assert matched("model.tflite") == ["add", "any"]
    cli.model(Graph(op("ADD", quantized(2), quantized(2))))
    assert matched("model.tflite") == ["add", "quantised", "any"]


@pytest.mark.parametrize("suffix", ["json", "textproto", "pb", "fb"])
@pytest.mark.parametrize("candidates", [[GPU, VENDOR], [GPU], [VENDOR], [{"name": "cpu"}]], ids=len)
def test_a_policy_survives_and_is_recognised_in_every_encoding(cli, suffix, candidates):
    original = {
        "policy_version": 1,
        "candidates": candidates,
        "memory_days": 0.1 + 0.2,
    }
    if len(candidates) == 1:
        del original["memory_days"]  # Nothing is left that TFLiteSettings could not hold.
    cli("settings", "convert", cli.write("a.json", json.dumps(original)), f"b.{suffix}")
    assert "valid Policy" in cli("settings", "check", f"b.{suffix}").stdout
    cli("settings", "convert", f"b.{suffix}", "c.json")
    assert json.loads((cli.folder / "c.json").read_text()) == original


def test_nnapi_settings_in_protobuf_are_no_policy(cli):
    nnapi = {"accelerator_name": "npu", "cache_directory": "/data/cache", "model_token": "v1"}
    source = cli.write("a.json", json.dumps({"delegate": "NNAPI", "nnapi_settings": nnapi}))
    cli("settings", "convert", source, "a.pb")
    assert "valid TFLiteSettings" in cli("settings", "check", "a.pb").stdout


@pytest.mark.parametrize(
    ("rule", "candidates"),
    [
        (when(is_even=True) | {"deny": ["gpu"], "prefer": ["xnnpack"]}, ALL[1:]),
        (when("model.size", at_least="1") | {"deny": ["gpu"]}, ALL[1:]),
        ({"when": [{"any_of": []}, {"variable": "app.x"}], "deny": ["gpu"]}, ALL),
        (when() | {"or_when": [], "deny": ["gpu"]}, ALL[1:]),
        (when() | {"min_reader_version": 2, "deny": ["gpu"]}, ALL[1:]),
        ({"min_reader_version": 2, "prefer": ["xnnpack"]}, ALL),
        ({"min_reader_version": 2, "prefer": ["xnnpack"], "throttle": ["gpu"]}, ["cpu"]),
        ({"keep_off": [{"candidates": ["gpu"], "types": ["INT8"]}]}, ALL[1:]),
        ({"allow_only": ["xnnpack"]}, ["cpu"]),
        (when() | {"allow_only": ["xnnpack"]}, ALL),
    ],
    ids=str,
)
def test_a_rule_that_is_not_understood_only_restricts(cli, rule, candidates):
    assert explain(cli, policy(rule, **NEWER))["candidates"] == candidates


def test_a_newer_policys_other_novelties(cli):
    npu = {"name": "npu", "tflite_settings": {"delegate": "NEW_NPU"}}
    newer = policy(candidates=[GPU | {"needs": "x"}, npu], startup="LATER", colour=1, **NEWER)
    report = explain(cli, newer)
    assert [each["delegate"] for each in report["details"]] == ["unknown", "cpu"]
    assert report["excluded"][0]["candidate"] == "gpu"
    assert "startup: is unknown" in check(cli, newer)


def test_a_newer_protobufs_rule_is_never_converted_into_a_wider_one(cli):
    def field(number, contents):
        return bytes([number << 3 | 2, len(contents)]) + contents

    condition = field(1, b"app.x") + field(15, b"new")
    candidates = field(2, field(1, b"a")) + field(2, field(1, b"b"))
    cli.write("p.pb", b"\x08\x01" + candidates + field(3, field(1, condition) + field(2, b"a")))
    cli("settings", "convert", "p.pb", "p.fb", "--drop-unknown")
    for name in ("p.pb", "p.fb"):
        assert explain(cli, name)["candidates"] == ["b", "cpu"]
        refused = cli("settings", "convert", name, "p.json", "--drop-unknown", status=1)
        assert "rules[0] has fields from a newer format" in refused.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"candidates": [GPU]}, "policy_version: is missing"),
        (policy(policy_version=2, new=1), "policy_version: this policy is too new"),
        (policy(min_reader_version=7), "needs a reader of version 7"),
        (policy(candidates=[]), "candidates: there are none"),
        (policy(candidates=[{}]), "candidates[0].name: is missing"),
        (policy(candidates=[GPU, GPU]), 'candidates[1].name: "gpu" is given twice'),
        (policy(candidates=[GPU | {"name": "cpu"}]), '"cpu" is built in'),
        (policy(candidates=[VENDOR | {"plugin": "P"}]), "plugin: cannot be given with external"),
        (policy(candidates=[{"name": "v", "external": {}}]), "external.path: is missing"),
        (
            policy(candidates=[{"name": "v", "external": {"path": "p", "options": "a"}}]),
            "external.options",
        ),
        (policy(candidates=[{"name": str(i)} for i in range(65)]), "limit of 64"),
        (policy(*[{}] * 4097), "limit of 4096"),
        (
            policy({}, {"deny": ["xnpack"]}),
            'rules[1].deny[0]: no candidate is named "xnpack"; did you mean "xnnpack"?',
        ),
        (policy({"prefer": ["npu"]}), "expected one of gpu, vendor, xnnpack, cpu"),
        (policy({"keep_off": [{"ops": ["ADD"]}]}), "keep_off[0].candidates: there are none"),
        (policy({"when": [{}]}), "rules[0].when[0].variable: is missing"),
        (policy(when(one_of=[])), "one_of: is empty"),
        (policy(when(at_least="pie")), 'at_least: "pie" is not a number'),
        (policy(when(at_least="28", at_most="9")), "is above at_most"),
        (policy(when(matches="*" * 257)), "limit of 256"),
        (policy(when(at_lest="1")), 'did you mean "at_least"?'),
        (policy(memory_days="nan"), "memory_days: must be a finite number"),
        (policy(guard={"replay_share": 5}), "from 0 to 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_policy_is_refused(cli, settings, message):
    assert message in check(cli, settings, status=1)
    assert message in cli("explain", "--settings", "p.json", status=1).stderr


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (when("tflite.gpu_modle", equals="x"), 'did you mean "tflite.gpu_model"?'),
        (when("tier", equals="x"), 'begin an app\'s own with "app."'),
        (when(), "has no test"),
        (when(equals="mali*"), "use matches"),
        (when(matches="^mali.*"), "not a regular expression"),
        (when("tflite.gpu.status", equals="SUPORTED"), 'did you mean "SUPPORTED"?'),
        ({"keep_off": [{"candidates": ["vendor"], "ops": ["conv2d"]}]}, 'did you mean "CONV_2D"?'),
        ({"when": []}, "applies on every device"),
        ({"deny": []}, "rules[0]: has no effect"),
        ({"deny": ["cpu"]}, '"cpu" stays'),
        ({"prefer": ["vendor"]}, "also denies"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_rule_gets_one_warning(cli, rule, message):
    sound = when(equals="x") | {"deny": ["vendor"]}
    (warning,) = check(cli, policy(sound | rule, candidates=[VENDOR, XNNPACK])).splitlines()
    assert message in warning


def test_explain_knows_of_a_quarantine(cli):
    crash = [{"key": "fault", "value": "crash"}]
    candidate = {"name": "faulty", "plugin": "FaultPlugin", "options": crash}
    cli.model(Graph(op("ADD", floats(2), floats(2))))
    settings = cli.write(
        "p.json", json.dumps(policy(candidates=[candidate], validation={"enabled": False}))
    )
    arguments = ["--settings", settings, "--state-dir", "state"]
    # The second crash is in a child process.
    for dies in (True, False):
        assert cli.report("explain", *arguments)["candidates"] == ["faulty", "cpu"]
        command = [cli.gearbox, "run", "model.tflite", *arguments]
        done = subprocess.run(command, cwd=cli.folder, capture_output=True, timeout=60)
        assert (done.returncode != 0) == dies
    report = cli.report("explain", *arguments)
    assert report["candidates"] == ["cpu"]
    assert "quarantined" in report["excluded"][0]["reason"]


def test_a_run_keeps_an_op_off_its_delegate(cli):
    cli.model(Graph(op("MUL", op("ADD", floats(8), floats(8)), floats(8))))
    rule = {"keep_off": [{"candidates": ["xnnpack"], "ops": ["MUL"]}]}
    settings = cli.write("p.json", json.dumps(policy(rule, candidates=[XNNPACK])))
    assert cli.report("run", "--settings", settings)["delegated_nodes"] == 1


def test_a_misspelt_first_field_does_not_hide_a_textprotos_type(cli):
    name = cli.write("p.textproto", 'policy_verison: 1\ncandidates { name: "cpu" }')
    assert 'did you mean "policy_version"?' in cli("settings", "check", name, status=1).stderr
