"""Validation and the guard hold a candidate that lowers precision to its error budget."""

import numpy as np
import pytest

from tests.conformance.graph import const, op, tensor
from tests.delegates.test_precision import candidate

INT8 = candidate(precision="int8")


def product(app, end=lambda y: y):
    """In int8 it is off by about 0.01. It ignores the first number of each row of its input, which
    spoils that row's quantisation if it is large."""
    numbers = np.random.default_rng(0)
    weights, x = numbers.normal(size=(96, 128)), numbers.normal(size=(16, 128))
    weights[:, 0] = 0
    app.model(end(op("FULLY_CONNECTED", tensor(x, "float32"), const(weights, "float32"))))
    x[:, 0] = 400
    np.save(app.folder / "outliers.npy", np.float32(x))


def policy(app, first=INT8, **fields):
    app.settings({"policy_version": 1, "candidates": [first, app.XNNPACK], **fields})


@pytest.mark.parametrize("plugin", ["XNNPackPlugin", "CpuPlugin"])
@pytest.mark.parametrize(
    "options",
    [{"precision": "int8"}, {"precision": "float16"}, {"layer_precisions": "bfloat16: 0"}],
)
def test_a_lower_precision_is_validated_by_default(app, plugin, options):
    product(app)
    policy(app, candidate(plugin, **options))
    report = app("run", *app.inputs)
    assert [(one["candidate"], one["outcome"]) for one in report["verdicts"]] == [("lowered", "ok")]
    policy(app, candidate(plugin, precision="float32"))
    assert app("run", *app.inputs)["verdicts"] == []


def test_without_a_budget_it_may_be_off_by_a_tenth(app):
    product(app)
    policy(app)
    report = app("run", "--input", "outliers.npy")
    assert report["candidate"] == "xnnpack"
    assert "of its norm (max_error 0.1)" in report["verdicts"][0]["reason"]


@pytest.mark.parametrize(("max_error", "winner"), [(0.015, "lowered"), (0.006, "xnnpack")])
def test_samples_are_held_to_the_budget(app, max_error, winner):
    product(app)
    policy(app, validation={"max_error": max_error})
    report = app("run", *app.inputs, state=False)
    assert report["candidate"] == winner
    assert report["verdicts"][0]["outcome"] == ("ok" if winner == "lowered" else "wrong")


def test_without_samples_the_guard_judges_real_inputs(app):
    product(app)
    policy(app, validation={"max_error": 0.002})
    report = app("run")
    assert report["verdicts"][0]["outcome"] == "ok"
    assert "provisional" in report["verdicts"][0]["reason"]
    assert report["candidate"] == "xnnpack"
    assert "(max_error 0.002)" in app("run")["excluded"][0]["reason"]


def test_a_budget_does_not_loosen_full_precision(app):
    app.policy(app.faulty(fault="lie"), validation={"max_error": 0.99})
    assert "(tolerance" in app.verdict(*app.inputs)["reason"]


def test_integer_outputs_are_judged_by_what_decides_them(app):
    product(app, lambda y: op("ARG_MAX", y, const(1, "int32"), out="int32", output_type="INT32"))
    policy(app, validation={"max_error": 0.02})
    assert app.verdict(*app.inputs)["outcome"] == "ok"
    assert app.verdict("--input", "outliers.npy")["outcome"] == "wrong"


def test_a_negative_budget_is_refused(app):
    policy(app, validation={"max_error": -1})
    app.finish(app.start("run"), status=1)
    assert "validation.max_error: must be a finite number" in app.errors
