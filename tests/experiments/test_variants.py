"""Arms and rules that choose another model file."""

import json

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, op, tensor
from tests.conformance.serialize import serialize
from tests.experiments.test_launches import STATE, App, faulty

ARMS = [{"name": "control"}, {"name": "small", "model": "int8"}]
LISTED = ["--variant", "int8=variant.tflite"]


def model(name, shape=(1, 4), result="y", signature=None):
    source = Tensor(shape=shape, name="x")
    return Graph(op(name, source, out=Tensor(name=result)), signature=signature)


def failing():
    """Its one run fails on every back end."""
    source = Tensor(shape=(1, 4), name="x")
    rows = op("CAST", op("ADD", op("ABS", source), [[9.0]]), out="int32")
    return Graph(op("GATHER", [1.0, 2.0], rows, out=Tensor(name="y")))


@pytest.fixture
def app(cli):
    app = App(cli)
    cli.model(model("NEG"))
    cli.write("variant.tflite", serialize(model("ABS")))
    cli.write("x.npy", tensor([[1.0, -2.0, 3.0, -4.0]]).data)
    app.ship(experiment={"arms": ARMS})
    return app


def answer(app, *flags, arm):
    record = app.launch("--input", "x.npy", "--output-dir", "out", *flags, arm=arm)
    return record, np.load(app.cli.folder / "out/output_0.npy").ravel().tolist()


def test_an_arm_runs_its_model_and_is_logged_under_the_one_that_the_app_opened(app):
    control, negated = answer(app, *LISTED, "--unit-id", "a", arm="control")
    small, absolute = answer(app, *LISTED, "--unit-id", "b", arm="small")
    assert (control["model_variant"], negated) == ("", [-1, 2, -3, 4])
    assert (small["model_variant"], absolute) == ("int8", [1, 2, 3, 4])
    assert small["model_fingerprint"] != control["model_fingerprint"]
    opened = control["model_fingerprint"]
    assert app.events("model_fingerprint", "arm_model", "model_variant", "runs")[1::2] == [
        (opened, "", "", 1),
        (opened, "int8", "int8", 1),
    ]


@pytest.mark.parametrize("arm", ["control", "small"])
def test_an_app_that_lacks_a_variant_is_in_no_arm(app, arm):
    assert app.launch("--variant", "other=variant.tflite", arm=arm)["experiments"] == []
    assert app.export() == ""


def test_a_policy_cannot_name_a_file(app):
    app.ship(model_rules=[{"use": "variant.tflite"}])
    assert app.launch(*LISTED, arm=None)["model_variant"] == ""


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (b"not a model", "variant.tflite"),
        (serialize(model("ABS", shape=(1, 5))), "FLOAT32 [1, 5], where the model has"),
        (serialize(model("ABS", result="z")), "output 0 is 'z'"),
        (serialize(model("ABS", signature="main")), "signature 'main'"),
        (serialize(model("NoSuchOp")), "NoSuchOp"),
    ],
    ids=["damaged", "shape", "name", "signature", "op"],
)
def test_a_variant_that_cannot_stand_in_is_a_fallback(app, contents, reason):
    app.cli.write("variant.tflite", contents)
    app.ship(experiment={"arms": ARMS}, candidates=[{"name": "xnnpack"}])
    record, values = answer(app, *LISTED, arm="small")
    assert (record["model_variant"], values) == ("", [-1, 2, -3, 4])
    assert app.events("model_variant", "runs")[-1] == ("", 1)
    assert {"model"} & set(app.events("fallback_cause", "guardrail")[-1])
    assert reason in " ".join(record["warnings"])


def test_a_unit_leaves_a_variant_that_fails_to_run(app):
    app.cli.write("variant.tflite", serialize(failing()))
    flags = ["--settings", "policy.json", "--arm", "trial=small", *STATE, *LISTED]
    app.cli("run", "model.tflite", *flags, status=1)
    record = app.launch(*LISTED, arm="small")
    assert (record["model_variant"], record["experiments"][0]["left_because"]) == ("", "model")


def test_a_crash_takes_a_unit_back_to_the_controls_model(app):
    app.ship(old={"fault": "crash"}, experiment={"arms": ARMS})
    app.launch(*LISTED, arm="small", crashes=True)
    app.ship(experiment={"arms": ARMS})
    assert app.launch(*LISTED, arm="small")["model_variant"] == ""


def test_rules_see_the_variant_and_experiments_see_the_opened_model(app):
    def has(name):
        return [{"variable": "model.ops", "equals": name}]

    rules = [{"when": has("ABS"), "deny": ["old"]}]
    app.ship(experiment={"arms": ARMS, "when": has("NEG")}, rules=rules)
    assert app.launch(*LISTED, arm="control")["candidate"] == "old"
    assert app.launch(*LISTED, arm="small")["candidate"] == "new"


def test_history_is_kept_for_each_file(app):
    app.ship(candidates=[faulty("old", fault="lie", op="ABS")], validation={}, experiments=[])
    policy = json.loads((app.cli.folder / "policy.json").read_text())
    app.cli.write("policy.json", json.dumps(policy | {"model_rules": [{"use": "int8"}]}))
    candidates = [app.launch(*flags, arm=None)["candidate"] for flags in ([], LISTED, [], LISTED)]
    assert candidates == ["old", "cpu", "old", "cpu"]


def test_model_rules_choose_and_deny(app):
    mali = [{"variable": "tflite.gpu_model", "matches": "mali*"}]
    rules = [{"when": [{"variable": "app.version", "equals": "2"}], "use": "int8"}]
    app.ship(experiment={"arms": ARMS}, model_rules=rules)
    versions = [app.launch(*LISTED, "--dimension", f"version={n}", arm=None) for n in (1, 2)]
    assert [record["model_variant"] for record in versions] == ["", "int8"]
    explain = ["explain", "--settings", "policy.json", "--attribute", "app.version=2", "--json"]
    for flags in ([], STATE):
        assert json.loads(app.cli(*explain, *flags).stdout)["model_variant"] == "int8"

    app.ship(experiment={"arms": ARMS}, model_rules=[{"when": mali, "deny": ["int8"]}])
    assert app.launch(*LISTED, arm="small")["model_variant"] == ""
    assert app.events("withheld", "fallback_cause")[-1] == ("denied", "")
