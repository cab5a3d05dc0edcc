"""`gearbox tune --max-error`. Which candidate wins depends on timing, so most tests look at the
mix that the search offers."""

import json

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, const, op, tensor
from tests.delegates.test_precision import error, rounded_layer

ROWS, WIDTH = 128, 384
FRAGILE = 2  # The node that int8 would spoil.


def network(seed=0, end=lambda y: y, signature=None):
    """Residual blocks that int8 suits, but for one whose input has a huge channel."""
    numbers = np.random.default_rng(seed)
    x = tensor(np.zeros((ROWS, WIDTH)), "float32", name="x")
    for block in range(6):
        weights, bias = numbers.normal(0, 0.3 * WIDTH**-0.5, (WIDTH, WIDTH)), np.zeros(WIDTH)
        weights[:, 0], bias[0] = 0, {0: 512, 1: -512}.get(block, 0)
        y = op("FULLY_CONNECTED", x, const(weights, "float32"), const(bias, "float32"))
        x = op("ADD", x, y, fused_activation_function="NONE")
    return Graph(end(x), signature=signature)


def sample(seed, rows=ROWS):
    return np.float32(np.random.default_rng(100 + seed).normal(size=(rows, WIDTH)))


def samples(cli, count=4):
    (cli.folder / "samples").mkdir(exist_ok=True)
    for seed in range(count):
        cli.write(f"samples/{seed}.npy", sample(seed))
    return "--input", "samples"


def tune(cli, *flags, max_error=0.02):
    cli.write("quick.json", json.dumps({
        "policy_version": 1,
        "candidates": [{"name": "own", "plugin": "CpuPlugin"}],
        "timing": {"budget_ms": 300},
        "validation": {"seeded_inputs": 1},
    }))  # fmt: skip
    flags = ("--settings", "quick.json", *flags) if "--settings" not in flags else flags
    return cli.report("tune", "--search", "--max-error", max_error, "--threads", 1, *flags)


def mix_of(report):
    """By node, as it is written."""
    mixed = [one for one in report["candidates"] if one["candidate"].endswith("+mixed")]
    if not mixed:
        return {}
    assert mixed[0]["outcome"] == "ok"
    entries = (entry.split(": ") for entry in mixed[0]["options"]["layer_precisions"].split("; "))
    return {node: precision for precision, nodes in entries for node in nodes.split(", ")}


def in_int8(report):
    return {node for node, precision in mix_of(report).items() if precision == "int8"}


def test_shipped_settings_keep_the_budget_and_only_for_their_model(cli):
    cli.model(network())
    cli.write("xnnpack.json", '{"delegate": "XNNPACK"}')
    report = tune(cli, *samples(cli), "--settings", "xnnpack.json", "--output", "tuned.json")
    assert in_int8(report) == {str(node) for node in range(0, 12, 2) if node != FRAGILE}
    assert "xnnpack+mixed+own_kernels=off" in {one["candidate"] for one in report["candidates"]}
    # It is about three times as fast.
    assert "+mixed" in report["candidate"]
    budget = report["budget"]
    assert 0 < 1.15 * budget["error"] <= budget["predicted_error"] <= 0.02
    assert (budget["samples"], budget["layers"]["int8"]) == (4, 5)
    policy = json.loads((cli.folder / "tuned.json").read_text())
    assert policy["validation"]["max_error"] == 0.02
    assert "warning" not in cli("settings", "check", "tuned.json").stderr

    def run(unseen):
        flags = "--input", cli.write("unseen.npy", unseen)
        (expected,) = cli.outputs(*flags)
        record = cli.report("run", "--settings", "tuned.json", "--output-dir", "got", *flags)
        return record["candidate"], error(np.load(cli.folder / "got/output_0.npy"), expected)

    for unseen in (sample(10), sample(11, rows=7)):
        name, off = run(unseen)
        assert name == report["candidate"]
        assert 1e-3 < off < 0.02
    cli.model(network(seed=1))
    name, off = run(sample(10))
    assert name == policy["candidates"][1]["name"]
    assert off < 1e-4

    again = tune(cli, "--input", "samples", "--settings", "tuned.json")
    assert len(in_int8(again)) == 5
    assert len({one["candidate"] for one in again["candidates"]}) == len(again["candidates"])


def test_a_smaller_budget_or_fewer_samples_lower_fewer_layers(cli):
    cli.model(network())
    flags = samples(cli, 8)
    with_many = in_int8(tune(cli, *flags, max_error=0.009))
    with_one = in_int8(tune(cli, "--input", "samples/0.npy", max_error=0.009))
    assert len(with_one) < len(with_many) < 5
    report = tune(cli, *flags, "--output", "tuned.json", max_error=1e-7)
    assert mix_of(report) == report["budget"]["layers"] == {}
    assert "precision" not in (cli.folder / "tuned.json").read_text()


def test_each_output_has_the_budget_to_itself(cli):
    def with_difference(y):
        numbers = np.random.default_rng(5)
        weights = numbers.normal(size=(64, WIDTH))
        first, second = (
            op(
                "FULLY_CONNECTED",
                y,
                const(weights + numbers.normal(0, 0.1, weights.shape), "float32"),
            )
            for _ in "ab"
        )
        return [y, op("SUB", first, second, fused_activation_function="NONE")]

    cli.model(network(end=with_difference))
    lowered = in_int8(tune(cli, *samples(cli)))
    assert lowered
    assert not lowered & {"12", "13"}


def test_integer_outputs_stay_the_same_on_the_samples(cli):
    def classes(y):
        mean = op("MEAN", y, [0], keep_dims=False)
        return op("ARG_MAX", mean, const(0, "int32"), out="int32", output_type="INT32")

    cli.model(network(end=classes))
    lowered = in_int8(tune(cli, *samples(cli)))
    assert lowered
    assert str(FRAGILE) not in lowered


def test_only_the_signature_that_is_tuned_is_lowered(cli):
    cli.model(network(signature="first"), network(seed=1, signature="second"))
    lowered = in_int8(tune(cli, *samples(cli, 2), "--signature", "second"))
    assert {node.partition("/")[0] for node in lowered} == {"1"}


def test_a_quantised_model_gets_plain_settings_and_a_note(cli):
    graph = rounded_layer("rows", "int8")
    cli.model(graph)
    flags = "--input", cli.write("x.npy", graph.inputs[0].data), "--output", "tuned.json"
    done = cli("tune", "model.tflite", "--search", "--max-error", "0.02", "--threads", 1, *flags)
    assert "it has no float layer" in done.stderr
    assert "layer_precisions" not in (cli.folder / "tuned.json").read_text()


def test_samples_that_show_no_error_prove_nothing(cli):
    cli.model(network())
    blank = cli.write("nan.npy", np.full((ROWS, WIDTH), np.nan, "float32"))
    assert mix_of(tune(cli, "--input", blank)) == {}


def test_samples_come_in_turn_in_archives_or_in_a_folder(cli):
    a, b = (Tensor("float32", (2,), name=name) for name in "ab")
    cli.model(Graph(op("ADD", a, b)))
    (cli.folder / "set").mkdir()
    for size in (2, 3, 4):
        np.savez(cli.folder / f"set/{size}.npz", a=np.ones(size, "f"), b=np.ones(size, "f"))
    cli.write("set/notes.txt", "Not a sample")
    cli.write("set/._2.npz", "Nor this")
    x = cli.write("x.npy", np.float32([1, 2]))
    np.savez(cli.folder / "a.npz", a=np.ones(2, "f"))
    np.savez(cli.folder / "b.npz", b=np.ones(2, "f"))
    for files, count in (
        (["set/"], 3),
        (["set/2.npz", "set/3.npz"], 2),
        (["a.npz", "b.npz"], 1),
        ([x, x, f"b={x}", f"a={x}"], 2),
    ):
        flags = [word for file in files for word in ("--input", file)]
        assert tune(cli, *flags)["budget"]["samples"] == count
    (cli.folder / "empty").mkdir()
    assert "has no .npz file" in cli("tune", "model.tflite", "--input", "empty", status=1).stderr


@pytest.mark.parametrize("budget", ["0", "-0.1", "2", "2%", "0,02", "nan", ""])
def test_a_budget_is_a_share(cli, budget):
    cli.model(Graph(op("NEG", tensor([1.0]))))
    flags = "--search", "--max-error", budget, "--input", cli.write("x.npy", np.float32([1]))
    assert "--max-error" in cli("tune", "model.tflite", *flags, status=2).stderr


def test_a_budget_needs_a_real_input(cli):
    cli.model(Graph(op("NEG", tensor([1.0]))))
    done = cli("tune", "model.tflite", "--search", "--max-error", "0.02", status=2)
    assert "needs real inputs" in done.stderr
