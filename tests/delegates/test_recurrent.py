"""Loops, recurrent ops and unrolled cells as row programs, against the plain kernels."""

import itertools
import json
import subprocess

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, const, op, tensor, variable
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize
from tests.delegates.test_streamed import steps_of
from tests.support import recurrent_layers as layers
from tests.support.recurrent_layers import Cell, item_of, same, while_loop, with_item, zeros

CELLS = ["rnn", "gru", "lstm"]
# With quantised inputs, a difference in the last bit can move one of them by a whole step.
TOLERANCES = {"float32": 2e-5, "float16": 2e-5, "dynamic_range": 2e-2, "int8": 0}


def floats(random, *shape):
    return tensor(random.normal(size=shape), "float32")


def run(gearbox, folder, graph, back_end, threads=1):
    """Twice, so that state is carried over."""
    inputs = [x.data for x in graph.inputs]
    flags = ("--threads", str(threads))
    result = run_gearbox(gearbox, folder, serialize(graph), inputs, back_end, 2, flags)
    assert result.status == 0, result.stderr
    return result


def compare(gearbox, folder, outputs, back_end="xnnpack", kind="float32", threads=1):
    """Returns the steps that ran."""
    graph = outputs if isinstance(outputs, Graph) else Graph(outputs)
    expected = run(gearbox, folder, graph, "cpu").outputs
    actual = run(gearbox, folder, graph, back_end, threads).outputs
    for ours, plain in zip(actual, expected, strict=True):
        assert ours.shape == plain.shape
        np.testing.assert_allclose(ours, plain, rtol=0, atol=TOLERANCES[kind])
    return steps_of(gearbox, folder, back_end)


def sizes(random):
    """Steps, batch, inputs and units, around the widths of vectors and the rows of one product."""
    choices = [1, 2, 7, 53], [1, 1, 3, 8], [1, 5, 16, 35], [1, 3, 16, 21, 50, 96]
    return [int(random.choice(each)) for each in choices]


def back_end_for(seed):
    return ["xnnpack", "engine"][seed % 2]


@pytest.mark.parametrize("seed", range(36))
def test_a_loop_is_one_step(gearbox, tmp_path, seed):
    random = np.random.default_rng(seed)
    kind = ["float32", "dynamic_range", "float16"][seed // 3 % 3]
    steps, batch, inputs, units = sizes(random)
    cell = Cell(CELLS[seed % 3], random, kind, inputs, units)
    mask = tensor(random.random((steps, batch, 1)) < 0.7) if random.random() < 0.4 else None
    x = floats(random, steps, batch, inputs)
    outputs = layers.looped(cell, x, mask, in_place=seed % 5 == 0, collects=seed % 7 != 0)
    ran = compare(gearbox, tmp_path, outputs, back_end_for(seed), kind)
    assert ran["Loop"] == 1
    assert "WHILE" not in ran


@pytest.mark.parametrize("seed", range(12))
def test_an_unrolled_layer_is_one_step(gearbox, tmp_path, seed):
    random = np.random.default_rng(seed)
    kind = ["float32", "dynamic_range"][seed // 6]
    _, batch, inputs, units = sizes(random)
    cell = Cell(CELLS[seed % 3], random, kind, inputs, units)
    outputs = layers.unrolled(cell, floats(random, 6, batch, inputs))
    assert compare(gearbox, tmp_path, outputs, back_end_for(seed), kind)["SmallOps"] >= 1


@pytest.mark.parametrize("seed", range(36))
def test_a_sequence_lstm_is_one_step(gearbox, tmp_path, seed):
    """Int8 must give the same bytes, whether its gates are near zero or saturate."""
    random = np.random.default_rng(seed)
    kind = ["int8", "float32", "int8", "dynamic_range"][seed // 2 % 4]
    *shape, units = sizes(random)
    x = floats(random, *shape)
    options = {"cell_clip": float(random.choice([0, 0.7, 10]))}
    if kind == "int8":
        x = tensor(random.integers(-128, 128, shape), "int8", scale=1 / 40, zero_point=seed - 20)
        options |= {"cell_bits": 9 + seed % 7, "gain": float(random.choice([0.05, 1, 4, 300]))}
    elif kind == "dynamic_range":
        options["asymmetric_quantize_inputs"] = seed % 2 == 0
    output = layers.sequence_lstm(random, kind, x, units, seed % 3 == 0, **options)
    assert compare(gearbox, tmp_path, output, back_end_for(seed), kind)["Recurrent"] == 1


@pytest.mark.parametrize(
    ("kind", "units"), [*itertools.product(["float32", "dynamic_range", "int8"], [260, 333])]
)
def test_threads_share_large_products_without_changing_them(gearbox, tmp_path, kind, units):
    random = np.random.default_rng(units)
    x = floats(random, 30, 3, 40)
    if kind == "int8":
        x = tensor(random.integers(-128, 128, x.shape), "int8", scale=1 / 40)
    graph = Graph(layers.sequence_lstm(random, kind, x, units))
    compare(gearbox, tmp_path, graph, back_end_for(units), kind, threads=2)
    one, two = (run(gearbox, tmp_path, graph, "xnnpack", n).outputs for n in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_the_layers_after_a_loop_that_collects_outputs_are_delegated(gearbox, tmp_path):
    """Even if the loop is not, since its outputs' shapes are known."""
    random = np.random.default_rng(0)
    outputs, _ = layers.looped(Cell("gru", random, "float32", 5, 9), floats(random, 4, 2, 5))
    graph = Graph(layers.dense(random, "float32", 3, 9)(outputs))
    assert "WHILE" in compare(gearbox, tmp_path, graph, "xnnpack-plain")
    assert run(gearbox, tmp_path, graph, "xnnpack-plain").report["delegated_nodes"] == 1


def counted(first, limit, state, step):
    """Returns the counter too."""
    return while_loop(
        [const(first), *state],
        lambda count, *_: op("LESS", count, limit, out="bool"),
        lambda count, *rest: [op("ADD", count, 1), *step(count, *rest)],
    )


@pytest.mark.parametrize("back_end", ["xnnpack", "engine"])
def test_a_loop_may_cover_part_of_a_sequence_and_swap_its_states(gearbox, tmp_path, back_end):
    random = np.random.default_rng(0)

    def step(count, a, b, outputs, x, w):
        mixed = layers.shaped("FULLY_CONNECTED", a.shape, item_of(x, count), w)
        return [b, a, with_item(outputs, count, same("SUB", mixed, a)), x, w]

    state = [floats(random, *shape) for shape in [(2, 5), (2, 5), (9, 2, 5), (9, 2, 3)]]
    outputs = counted(2, 7, [*state, const(floats(random, 5, 3))], step)
    assert "Loop" in compare(gearbox, tmp_path, outputs, back_end)


@pytest.mark.parametrize("operand", [(), (7,), (3, 1), (3, 7)])
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV", "MAXIMUM", "SQUARED_DIFFERENCE"])
def test_a_loop_may_hold_any_elementwise_op(gearbox, tmp_path, name, operand):
    random = np.random.default_rng(0)
    other = const(random.uniform(1, 2, operand), "float32")

    def step(count, state, x):
        left, right, _ = layers.split(item_of(x, count), 3)
        first = same("NEG", same(name, left, other))
        second = same(name, other, same("EXP", same("RELU_N1_TO_1", right)))
        clamped = same("ADD", first, second, fused_activation_function="RELU6")
        return [same("HARD_SWISH", same("SUB", clamped, state)), x]

    outputs = counted(0, 3, [zeros(3, 7), floats(random, 3, 3, 21)], step)
    assert "Loop" in compare(gearbox, tmp_path, outputs)


@pytest.mark.parametrize("seed", range(8))
def test_an_unrolled_int8_cell_gives_the_bytes_of_its_separate_ops(gearbox, tmp_path, seed):
    """One step alone is too short a run, so its ops are layers."""
    random = np.random.default_rng(seed)
    _, batch, _, units = sizes(random)
    stored = layers.weights(random, "dynamic_range", 2 * units, units)
    offsets = random.integers(-999, 999, 2 * units)

    def int8(width, scale):
        return Tensor("int8", (batch, width), scale=scale, zero_point=seed - 4)

    def step(h):
        bias = const(offsets, "int32", scale=stored.scale * h.scale)
        both = op("FULLY_CONNECTED", h, stored, bias, out=int8(2 * units, 1 / 30))
        gate, new = op("SPLIT", 1, both, out=[int8(units, 1 / 30)] * 2, num_splits=2)
        gate = op("LOGISTIC", gate, out=int8(units, 1 / 256).but(zero_point=-128))
        return op("SUB", op("MUL", gate, new, out=int8(units, 1 / 50)), h, out=int8(units, 1 / 40))

    def start(data):
        return int8(units, 1 / 40).but(data=data)

    first = expected = random.integers(-128, 128, (batch, units), "int8")
    for _ in range(3):
        (expected,) = run(gearbox, tmp_path, Graph(step(start(expected))), "engine").outputs
    graph = Graph(step(step(step(start(first)))))
    np.testing.assert_array_equal(
        run(gearbox, tmp_path, graph, back_end_for(seed)).outputs[0], expected
    )
    assert "SmallOps" in steps_of(gearbox, tmp_path, back_end_for(seed))


def test_an_unrolled_int8_cell_saturates_if_its_sums_are_scaled_up(gearbox, tmp_path):
    random = np.random.default_rng(0)
    h = tensor(random.integers(-128, 128, (1, 48)), "int8", scale=1e3)
    stored = const(random.integers(-127, 128, (48, 48)), "int8", scale=1.0)
    for _ in range(6):
        sums = op("FULLY_CONNECTED", h, stored, None, out=Tensor("int8", (1, 48), scale=1e-3))
        h = op("MUL", sums, const([127], "int8", scale=1e6 / 127), out=Tensor("int8", scale=1e3))
    compare(gearbox, tmp_path, h, "engine", "int8")


def test_two_loops_keep_their_own_weights(gearbox, tmp_path):
    """Their bodies have the same tensors at the same indices."""
    random = np.random.default_rng(0)
    x = floats(random, 5, 1, 8)
    for _ in range(2):
        x, _ = layers.looped(Cell("rnn", random, "float32", 8, 8), x)
    assert compare(gearbox, tmp_path, x)["Loop"] == 2


def add_item(count, total, x):
    return [same("ADD", total, item_of(x, count)), x]


@pytest.mark.parametrize("form", ["no steps", "unknown op", "reads its outputs", "no sequence"])
def test_other_loops_run_as_subgraphs(gearbox, tmp_path, form):
    random = np.random.default_rng(0)
    step = {
        "no steps": add_item,
        "unknown op": lambda count, total, x: add_item(count, same("SIN", total), x),
        "reads its outputs": lambda n, total, x: [add_item(n, total, x)[0], with_item(x, n, total)],
        "no sequence": lambda _, total, x: [same("TANH", total), x],
    }[form]
    state = [floats(random, 2, 3), floats(random, 4, 2, 3)]
    outputs = counted(0, 0 if form == "no steps" else 4, state, step)
    assert "WHILE" in compare(gearbox, tmp_path, outputs)


def test_a_loop_that_runs_past_its_sequence_fails(gearbox, tmp_path):
    x = floats(np.random.default_rng(0), 4, 2, 3)
    model = serialize(Graph(counted(0, 5, [zeros(2, 3), x], add_item)))
    result = run_gearbox(gearbox, tmp_path, model, [x.data], "xnnpack")
    assert result.status != 0
    assert "GATHER" in result.stderr


def test_a_loop_follows_a_resize(gearbox, tmp_path):
    random = np.random.default_rng(0)
    total = floats(random, 5, 3).but(shape=(1, 3))
    x = floats(random, 4, 5, 3).but(shape=(4, 1, 3))
    assert "Loop" in compare(gearbox, tmp_path, counted(0, 4, [total, x], add_item))


def test_a_state_is_updated_although_nothing_reads_the_output(gearbox, tmp_path):
    random = np.random.default_rng(0)
    state = variable(2, 6)
    filters = [layers.weights(random, "float32", 6, depth) for depth in (3, 6)]
    unread = op("RNN", floats(random, 2, 3), *filters, zeros(6), state, out=Tensor(shape=(2, 6)))
    graph = Graph(same("NEG", state), effects=[unread.producer])
    assert "Recurrent" in compare(gearbox, tmp_path, graph)


def test_an_op_that_a_policy_excludes_stays_off_the_engine_inside_a_loop(gearbox, tmp_path):
    random = np.random.default_rng(0)
    x = floats(random, 4, 1, 5)
    graph = Graph(layers.looped(Cell("rnn", random, "float32", 5, 9), x))
    run(gearbox, tmp_path, graph, "cpu")
    candidate = {"name": "ours", "tflite_settings": {"delegate": "XNNPACK"}}
    rule = {"keep_off": [{"candidates": ["ours"], "ops": ["TANH"]}]}
    policy = {"policy_version": 1, "candidates": [candidate], "rules": [rule]}
    (tmp_path / "policy.json").write_text(json.dumps(policy))
    command = [gearbox, "bench", tmp_path / "model.tflite", "--settings", tmp_path / "policy.json"]
    report = json.loads(subprocess.check_output([*command, "--profile", "--runs", "1", "--json"]))
    assert {(step["op"], step["calls"]) for step in report["profile"]} >= {("TANH", 4)}
