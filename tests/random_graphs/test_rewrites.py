"""Each rewrite applies where it should, and only there. test_random_graphs.py checks values."""

import subprocess
from collections import Counter

import numpy as np
import pytest

from tests.conformance.graph import Graph, const, floats, op
from tests.conformance.serialize import serialize
from tests.random_graphs.builder import Builder
from tests.random_graphs.check import Gearbox, run
from tests.random_graphs.generate import REWRITES


def ops_left(gearbox, folder, graphs):
    names = [str(index) for index in range(len(graphs))]
    for name, graph in zip(names, graphs, strict=True):
        (folder / name).write_bytes(serialize(graph))
    program = gearbox.parent.parent / "tests/random_graphs/list_rewritten"
    done = subprocess.run([program, *names], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [Counter(line.split()) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("recipe", dict.fromkeys(REWRITES), ids=lambda recipe: recipe.__name__)
def test_leaves_the_expected_ops(gearbox, tmp_path, recipe):
    builders = [Builder(seed) for seed in range(60)]
    expected = [recipe(g) for g in builders]
    graphs = [Graph(dict.fromkeys(g.outputs)) for g in builders]
    for seed, left in enumerate(ops_left(gearbox, tmp_path, graphs)):
        assert {name: left[name] for name in expected[seed]} == expected[seed], (seed, left)


def test_a_long_chain_of_constants_is_folded_in_part(gearbox, tmp_path):
    """Each step reads the last one twice, so folding them all would take 2^100 steps."""
    value = const([1.0, 2.0])
    for _ in range(100):
        value = op("MAXIMUM", value, value)
    graph = Graph(op("MUL", floats(2), value))
    (left,) = ops_left(gearbox, tmp_path, [graph])
    assert 0 < left["MAXIMUM"] < 100
    (result,) = run(Gearbox(gearbox, "xnnpack"), graph).values()
    np.testing.assert_array_equal(result, graph.inputs[0].data * [1, 2])


@pytest.mark.parametrize(("name", "value"), [("DIV", 0), ("MUL", np.inf), ("MUL", 1e30)])
def test_an_extreme_factor_stays_out_of_the_weights(gearbox, tmp_path, name, value):
    y = op("FULLY_CONNECTED", floats(2, 3), const(floats(2, 3)), None)
    (left,) = ops_left(gearbox, tmp_path, [Graph(op(name, y, const([1, value], "float32")))])
    assert left[name] == 1


def test_a_small_factor_stays_out_of_half_precision_weights(gearbox):
    """Times 1/65025, these weights would be a few of float16's smallest steps."""
    x, weights = floats(2, 8, low=200, high=255), const(floats(3, 8, low=0.005, high=0.01))
    graph = Graph(op("MUL", op("FULLY_CONNECTED", x, weights, None), const([1 / 65025])))
    (result,) = run(Gearbox(gearbox, "gpu-half"), graph).values()
    np.testing.assert_allclose(result, x.data @ weights.data.T / 65025, rtol=0.005)


def test_a_gate_with_a_bump_is_no_swish(gearbox, tmp_path):
    x = floats(4)
    bump = op("RELU", op("SUB", const([1.0]), op("ABS", op("SUB", x, [15.0]))))
    graph = Graph(op("MUL", x, op("ADD", op("LOGISTIC", x), bump)))
    (left,) = ops_left(gearbox, tmp_path, [graph])
    assert (left["Swish"], left["LOGISTIC"]) == (0, 1)


def test_a_tensor_may_have_any_number_of_readers(gearbox):
    x = floats(2, 3)
    same = op("RESHAPE", op("NEG", x), [2, 3])
    graph = Graph(op("CONCATENATION", *(op("RESHAPE", same, [2, 3]) for _ in range(300)), axis=0))
    (result,) = run(Gearbox(gearbox, "xnnpack"), graph).values()
    np.testing.assert_array_equal(result, np.tile(-x.data, (300, 1)))


@pytest.mark.parametrize("hidden", [-1e4, -1e9, -np.finfo("float32").max, -np.inf])
def test_attention_ignores_masked_keys(gearbox, hidden):
    q, k, v = floats(1, 2, 9, 8), floats(1, 2, 40, 8), floats(1, 2, 40, 8)
    mask = floats(1, 1, 1, 40)
    mask.data[..., :33] = hidden
    scores = op("ADD", op("BATCH_MATMUL", q, k, adj_y=True), mask)
    graph = Graph(op("BATCH_MATMUL", op("SOFTMAX", scores, beta=1.0), v))
    (result,) = run(Gearbox(gearbox, "xnnpack"), graph).values()
    weights = np.exp(q.data @ k.data.swapaxes(2, 3) + mask.data, dtype="float64")[..., 33:]
    expected = weights / weights.sum(-1, keepdims=True) @ v.data[:, :, 33:]
    np.testing.assert_allclose(result, expected, atol=1e-4)
