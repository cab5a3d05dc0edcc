"""Honest back ends pass and liars fail, also where a model magnifies rounding errors."""

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator as Code

from tests.conformance.cases.control import loop
from tests.conformance.graph import (
    Graph,
    Tensor,
    const,
    floats,
    ints,
    op,
    quant,
    quantized,
    strings,
)


def dense(x, units, scale=0.2):
    weights = const(quantized(units, x.shape[-1], scale=0.002, low=-127))
    out = quant("int8", scale, shape=(x.shape[0], units))
    return op("FULLY_CONNECTED", x, weights, None, out=out)


def logits():
    """Deep enough that a step here and there grows to many."""
    x = quantized(16, 48)
    for _ in range(6):
        x = dense(x, 48)
    return x


def softmax():
    return op("SOFTMAX", logits(), beta=1.0, out=quant("int8", 1 / 256, -128))


def arg_max():
    return op("ARG_MAX", logits(), 1, out="int32", output_type="INT32")


def top_k():
    scores = op("DEQUANTIZE", logits(), out="float32")
    return op("TOPK_V2", scores, 5, out=["float32", "int32"])[1]


def looked_up():
    return op("GATHER", const(floats(48, 3)), arg_max())


TAILS = {
    logits: None,
    softmax: Code.SOFTMAX,
    arg_max: Code.ARG_MAX,
    top_k: Code.TOPK_V2,
    looked_up: Code.GATHER,
}


@pytest.mark.parametrize("build", TAILS, ids=lambda build: build.__name__)
def test_outputs_that_magnify_rounding(app, build):
    def outcome(validation=None, **options):
        app.policy(app.unruly(**options), validation={"seeded_inputs": 6, **(validation or {})})
        return app.verdict()["outcome"]

    app.model(build())
    honest = {"op": Code.FULLY_CONNECTED, "wobble": 1}
    assert outcome({"relative_tolerance": 0.005}, **honest) == "wrong"
    assert outcome(**honest) == "ok"
    assert outcome(op=Code.FULLY_CONNECTED, offset=3) == "wrong"
    if TAILS[build]:
        assert outcome(op=TAILS[build], offset=8 if build is softmax else 1) == "wrong"


@pytest.mark.parametrize(
    ("offset", "validation", "outcome"),
    [
        (1e-6, {}, "ok"),
        (5e-3, {}, "wrong"),
        (5e-3, {"relative_tolerance": 0.01}, "ok"),
        (5e-2, {"relative_tolerance": 0.01}, "wrong"),
        (1e-6, {"relative_tolerance": 0}, "wrong"),
        (0.5, {"absolute_tolerance": 0.6}, "ok"),
        (0.5, {"outputs": [{"name": "y", "ignore": True}]}, "ok"),
        (0.5, {"outputs": [{"position": 1, "absolute_tolerance": 0.6}]}, "ok"),
        (0.5, {"outputs": [{"position": 0, "ignore": True}]}, "wrong"),
    ],
)
def test_tolerances(app, offset, validation, outcome):
    x = floats(64)
    app.model(op("NEG", x), op("COS", x, out=Tensor(name="y")))
    app.policy(app.unruly(op=Code.COS, offset=offset), validation=validation)
    assert app.verdict()["outcome"] == outcome


def test_tolerance_for_no_output_is_reported(app):
    app.policy(app.XNNPACK, validation={"outputs": [{"name": "scores", "ignore": True}]})
    assert app("run")["warnings"] == ["validation.outputs[0] matches none of the outputs"]
    app.policy(app.XNNPACK, validation={"outputs": [{"ignore": True}]})
    app.finish(app.start("run"), status=1)
    assert "validation.outputs[0]: give either a name or a position" in app.errors


def test_seeded_token_ids_reach_the_whole_table(app):
    table = np.zeros((1000, 4), "float32")
    table[990:] = 100
    rows = op("GATHER", const(table), op("RESHAPE", ints(2, 256), [512]))
    app.model(op("ABS", rows))
    app.policy(
        app.faulty(fault="lie", input_above=50),
        rules=[{"keep_off": [{"candidates": ["subject"], "ops": ["GATHER", "RESHAPE"]}]}],
    )
    assert app.verdict()["outcome"] == "wrong"


def picky_models():
    x = floats(8)
    return {
        "negative roots": op("SQRT", op("LOG", op("ADD", x, x))),
        "zero divisors": op("FLOOR_DIV", ints(64), ints(64)),
        "shifted indices": op("GATHER", const(floats(9)), op("ADD", ints(64), np.int32(7))),
        "loop": loop(np.int32(3), lambda y: [op("TANH", y)], op("ABS", x))[0],
        "strings": [op("GATHER", strings(5), ints(3)), op("ABS", x)],
    }


@pytest.mark.parametrize("name", picky_models())
def test_inputs_that_the_cpu_refuses_are_no_evidence(app, name):
    app.model(Graph(picky_models()[name]))
    for fault, outcome in [("none", "ok"), ("fail", "execution_error")]:
        app.policy(app.faulty(fault=fault, from_run=4))
        report = app("tune", state=False)
        assert report["warnings"] == []
        assert {c["candidate"]: c["outcome"] for c in report["candidates"]}["subject"] == outcome


def test_half_precision_is_refused_where_real_values_overflow(app, monkeypatch):
    monkeypatch.setenv("GEARBOX_OPENCL_DEVICE", "any")
    x = floats(1, 4, 4, 16, low=100, high=200)
    app.model(op("MUL", op("SUM", op("SQUARE", x), [3], keep_dims=True), np.float32(1e-3)))
    half = {"delegate": "GPU", "gpu_settings": {"is_precision_loss_allowed": True}}
    app.policy(
        {"name": "fp16", "tflite_settings": half},
        {"name": "fp32", "tflite_settings": {"delegate": "GPU"}},
        validation={"timeout_ms": 250_000, "seeded_inputs": 8},
    )
    for remembered in (False, True):
        verdict = app("run")["verdicts"][0]
        assert (verdict["outcome"], verdict["remembered"]) == ("ok", remembered)
        assert verdict["reason"].startswith("provisional")
    report = app.run_rightly()
    assert [attempt["outcome"] for attempt in report["attempts"]] == ["wrong", "ok"]
    assert report["delegate"] == "gpu"


def test_a_lie_that_is_not_repeated(app):
    app.model(arg_max())
    app.policy(app.unruly(op=Code.ARG_MAX, offset=1, habit="offset_once"))
    assert "two answers to one input" in app.verdict()["reason"]
