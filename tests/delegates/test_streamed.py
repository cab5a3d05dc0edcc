"""Fully connected ops that read their weights in place, against NumPy.

The inputs are whole steps of a range that each row spans, so quantising them at run time is exact.
"""

import itertools
import json
import subprocess

import numpy as np
import pytest

from tests.conformance.back_ends import BACK_ENDS
from tests.conformance.graph import Graph, const, op, tensor
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize

BITS = {"int8": 8, "int4": 4, "int2": 2}
PLAIN = {"fused_activation_function": "NONE"}
KINDS = [
    "float32", "float16", "weight-only int8", "weight-only int4", "int8", "one-scale int8", "int4",
    "int2", "32-block int4", "128-block int4", "16-block int8", "64-block int2",
]  # fmt: skip


def rows_of_steps(numbers, rows, depth):
    steps = numbers.integers(0, 256, (rows, depth))
    steps[:, :2] = 0, 255
    zero_points = numbers.choice([0, 255, 100, 128, 171], (rows, 1))
    return (steps - zero_points) * 2.0 ** numbers.integers(-9, -5, (rows, 1))


def weights_of(numbers, kind, columns, depth):
    """The operand, and the real numbers that it stands for."""
    *form, type = kind.split()
    if type.startswith("float"):
        real = numbers.normal(0, depth**-0.5, (columns, depth)).astype(type)
        stored = const(real, type)
        return stored if type == "float32" else op("DEQUANTIZE", stored, out="float32"), real
    half = 2 ** (BITS[type] - 1)
    steps = numbers.integers(-half, half, (columns, depth))
    block = int(form[0].removesuffix("-block")) if form and "block" in form[0] else depth
    scales = numbers.uniform(0.5, 2, (columns, depth // block)) * depth**-0.5 / half
    if form == ["one-scale"]:
        scales[:] = scales[0]
    scales = scales.astype("float16" if block in (32, 64) else "float32")
    real = steps * np.repeat(scales.astype(float), block, 1)
    if block != depth:
        return const(steps, type, block_size=block, block_scales=const(scales)), real
    scale = float(scales[0, 0]) if form == ["one-scale"] else scales[:, 0].tolist()
    stored = const(steps, type, scale=scale)
    return op("DEQUANTIZE", stored, out="float32") if form == ["weight-only"] else stored, real


def dense(x, weights, *bias, **options):
    return op("FULLY_CONNECTED", x, weights, *bias, asymmetric_quantize_inputs=True, **options)


def steps_of(gearbox, folder, back_end):
    """How often each step ran in the model that was run last in the folder."""
    command = [gearbox, "bench", folder / "model.tflite", *BACK_ENDS[back_end].flags(folder)]
    for path in sorted(folder.glob("input_*.npy"), key=lambda path: int(path.stem[6:])):
        command += ["--input", path]
    report = json.loads(subprocess.check_output([*command, "--profile", "--runs", "1", "--json"]))
    return {step["op"]: step["calls"] for step in report["profile"]}


def outputs_of(gearbox, folder, graph, back_end):
    """They must not depend on the number of threads."""
    model, inputs = serialize(graph), [x.data for x in graph.inputs]
    one, two = (
        run_gearbox(gearbox, folder, model, inputs, back_end, 2, ("--threads", threads))
        for threads in "12"
    )
    assert one.status == two.status == 0, one.stderr + two.stderr
    assert one.report["delegated_nodes"] == one.report["total_nodes"]
    for first, second in zip(one.outputs, two.outputs, strict=True):
        np.testing.assert_array_equal(first, second)
    return one.outputs


@pytest.mark.parametrize(("kind", "rows"), [*itertools.product(KINDS, [1, 3, 16, 31, 46, 156])])
def test_each_form_of_weights_is_multiplied_in_place(gearbox, tmp_path, kind, rows):
    numbers = np.random.default_rng([rows, KINDS.index(kind)])
    depth = int(numbers.choice([640, 896] if "block" in kind else [576, 612, 1028]))
    columns = int(numbers.choice([480, 499, 575]))
    x = rows_of_steps(numbers, rows, depth)
    weights, real = weights_of(numbers, kind, columns, depth)
    bias = numbers.normal(size=columns) * (rows % 2)
    biases = [const(bias, "float32")] if rows % 2 else []
    activation = "RELU" if rows in (3, 46) else "NONE"
    y = dense(tensor(x, "float32"), weights, *biases, fused_activation_function=activation)
    back_end = "engine" if rows in (3, 31) else "xnnpack-own"
    (actual,) = outputs_of(gearbox, tmp_path, Graph(y), back_end)
    expected = x @ real.T + bias
    expected = np.maximum(expected, 0) if activation == "RELU" else expected
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * abs(expected).max())
    assert "Streamed" in steps_of(gearbox, tmp_path, back_end)


@pytest.mark.parametrize(
    ("columns", "rows"), [*itertools.product([16, 17, 47, 95, 97], [2, 5, 70])]
)
def test_narrow_layers_leave_no_column_out(gearbox, tmp_path, columns, rows):
    numbers = np.random.default_rng([columns, rows])
    x = rows_of_steps(numbers, rows, 160)
    weights, real = weights_of(numbers, "32-block int4", columns, 160)
    graph = Graph(dense(tensor(x, "float32"), weights))
    (actual,) = outputs_of(gearbox, tmp_path, graph, "xnnpack-own")
    np.testing.assert_allclose(actual, x @ real.T, rtol=0, atol=1e-5 * abs(x @ real.T).max())


@pytest.mark.parametrize("rows", [1, 64])
@pytest.mark.parametrize("gate_first", [True, False])
def test_a_gated_block_is_one_step(gearbox, tmp_path, rows, gate_first):
    numbers = np.random.default_rng(rows)
    x = rows_of_steps(numbers, rows, 256)
    source = tensor(x, "float32")
    (first, a), (second, b) = (weights_of(numbers, "int8", 700, 256) for _ in range(2))
    gate, up = dense(source, first), dense(source, second)
    if not gate_first:
        gate, up, a, b = up, gate, b, a
    y = op("MUL", op("MUL", gate, op("LOGISTIC", gate), **PLAIN), up, **PLAIN)
    (actual,) = outputs_of(gearbox, tmp_path, Graph(y), "xnnpack-own")
    expected = x @ a.T / (1 + np.exp(-x @ a.T)) * (x @ b.T)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * abs(expected).max())
    assert steps_of(gearbox, tmp_path, "xnnpack-own")["Streamed + Streamed"] == 1


def test_a_layer_waits_for_what_its_epilogue_reads(gearbox, tmp_path):
    numbers = np.random.default_rng(0)
    x = rows_of_steps(numbers, 1, 512)
    source = tensor(x, "float32")
    (first, a), (second, b) = (weights_of(numbers, "int8", 512, 512) for _ in range(2))
    shares = op("SOFTMAX", dense(source, first), beta=1.0)
    y = op("ADD", dense(source, second), shares, **PLAIN)
    (actual,) = outputs_of(gearbox, tmp_path, Graph(y), "xnnpack-own")
    expected = x @ b.T + np.exp(x @ a.T) / np.exp(x @ a.T).sum()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("rows", [1, 32])
def test_a_float16_layer_is_summed_in_float32(gearbox, tmp_path, rows):
    numbers = np.random.default_rng(rows)
    x, weights, bias = (
        numbers.normal(size=shape).astype("float16") for shape in ((rows, 512), (300, 512), 300)
    )
    y = op("FULLY_CONNECTED", tensor(x), const(weights), const(bias))
    (actual,) = outputs_of(gearbox, tmp_path, Graph(y), "xnnpack-own")
    expected = x.astype(float) @ weights.astype(float).T + bias
    np.testing.assert_allclose(actual, expected, rtol=2**-10, atol=1e-4)
    assert "Streamed" in steps_of(gearbox, tmp_path, "xnnpack-own")
