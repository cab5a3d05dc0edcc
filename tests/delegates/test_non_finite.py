"""No back end loses a NaN, or makes one of infinite or huge inputs, unless the CPU kernels do.

Sums whose terms overflow in both directions prove nothing, since no order of adding them is the
right one.
"""

import numpy as np
import pytest

from tests.conformance.back_ends import pairs
from tests.conformance.graph import Graph, const, floats, op, quantized, reseed, tensor
from tests.random_graphs.check import Gearbox, describe, isolate, run
from tests.random_graphs.generate import FAMILIES, generate

PLANTS = {"inf": [np.inf], "-inf": [-np.inf], "huge": [3e38, -3e38, 1e30, -1e20]}
SEEDS = range(40)


def planted(array, values, numbers):
    result = array.copy()
    result.reshape(-1)[numbers.integers(0, array.size, len(values))] = values
    return result


def has_nan(arrays):
    return any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays)


def new_nans(actual, expected):
    return int((np.isnan(actual) & ~np.isnan(expected)).sum()) if actual.dtype.kind == "f" else 0


def float_inputs(graph):
    return [t for t in graph.inputs if t.type == "float32" and t.data.size]


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        cases = [(f, s) for f in FAMILIES for s in SEEDS if float_inputs(generate(s, f).exposed)]
        by_back_end = {"xnnpack": cases, "gpu": [case for case in cases if case[0] != "blocks"]}
        chosen = pairs(by_back_end, {"gpu": 2}, metafunc.config)
        metafunc.parametrize(("family", "seed", "back_end"), [(*c, name) for c, name in chosen])


def test_random_graphs(gearbox, family, seed, back_end):
    subject, plain = Gearbox(gearbox, back_end, 1 + seed % 2), Gearbox(gearbox, "cpu")
    for name, plants in PLANTS.items():
        case, numbers = generate(seed, family), np.random.default_rng(seed)
        for given in float_inputs(case.exposed):
            given.data = planted(given.data, plants, numbers)

        # Each node alone, on the inputs that it had on the back end.
        values = {t: t.data for t in case.exposed.inputs} | run(subject, case.exposed)
        copies = {node: isolate(node, values) for node in case.tolerances}
        expected = run(plain, Graph([t for outputs in copies.values() for t in outputs]))
        for node, outputs in copies.items():
            if not has_nan(values[t] for t in node.inputs if t in values):
                for result, copy in zip(node.outputs, outputs, strict=True):
                    count = new_nans(values[result], expected[copy])
                    assert count == 0, f"{name}: {count} NaNs from {describe(node, values)}"

        # The whole graph, which the back end may rewrite.
        if not has_nan(run(plain, case.exposed).values()):
            found = has_nan(run(subject, case.graph).values())
            assert not found, f"{name}: NaNs after rewrites"


def test_a_nan_reaches_the_same_results_after_rewrites(gearbox, family, seed, back_end):
    case, numbers = generate(seed, family), np.random.default_rng(seed)
    for given in float_inputs(case.graph):
        given.data = planted(given.data, [np.nan], numbers)
    actual = run(Gearbox(gearbox, back_end, 1 + seed % 2), case.graph)
    for result, expected in run(Gearbox(gearbox, "cpu"), case.graph).items():
        if expected.dtype.kind == "f":
            np.testing.assert_array_equal(np.isnan(actual[result]), np.isnan(expected))


def convolve(x, filter, name="CONV_2D", channels=None, **options):
    bias = const(floats(channels or filter.shape[0]))
    return op(name, x, const(filter), bias, padding="SAME", stride_h=1, stride_w=1, **options)


def depthwise(x, rows, columns):
    filter = floats(1, rows, columns, x.shape[3], low=-0.2, high=0.2)
    return convolve(x, filter, "DEPTHWISE_CONV_2D", x.shape[3], depth_multiplier=1)


def winograd(x, **options):
    return convolve(x, floats(24, 3, 3, 16, low=-0.1, high=0.1), **options)


def bilinear(x, **options):
    return op("RESIZE_BILINEAR", x, [12, 15], **options)


def attention(x):
    queries, values = floats(1, 4, 16, low=-1e-3, high=1e-3), floats(1, 16, 16)
    scores = op("MUL", op("BATCH_MATMUL", queries, x, adj_y=True), const([4.0]))
    return op("BATCH_MATMUL", op("SOFTMAX", scores, beta=1.0), values)


# By name: the input's shape, and the result.
LAYERS = {
    "winograd": ((2, 9, 11, 16), winograd),
    "winograd, clamped": ((1, 8, 8, 16), lambda x: winograd(x, fused_activation_function="RELU6")),
    "winograd, scaled": ((1, 8, 8, 16), lambda x: op("MUL", winograd(x), const([-0.5]))),
    "groups": ((1, 4, 4, 6), lambda x: convolve(x, floats(6, 3, 3, 3, low=-0.2, high=0.2))),
    "groups of one": ((1, 6, 6, 3), lambda x: convolve(x, floats(3, 2, 3, 1, low=-0.2, high=0.2))),
    "depthwise 2x3, narrow": ((1, 6, 6, 3), lambda x: depthwise(x, 2, 3)),
    "depthwise 3x3, narrow": ((1, 6, 6, 3), lambda x: depthwise(x, 3, 3)),
    "depthwise 5x5, narrow": ((1, 8, 8, 3), lambda x: depthwise(x, 5, 5)),
    "depthwise 19x2": ((1, 24, 6, 8), lambda x: depthwise(x, 19, 2)),
    "bilinear, 1 channel": ((1, 6, 5, 1), bilinear),
    "bilinear, 3 channels": ((1, 6, 5, 3), lambda x: bilinear(x, half_pixel_centers=True)),
    "bilinear, 5 channels": ((1, 6, 5, 5), lambda x: bilinear(x, align_corners=True)),
    "bilinear, 20 channels": ((1, 6, 5, 20), lambda x: bilinear(x, half_pixel_centers=True)),
    "square root": ((70,), lambda x: op("SQRT", op("ABS", x))),
    "reciprocal root": ((70,), lambda x: op("RSQRT", op("RELU", x))),
    "gelu": ((70,), lambda x: op("GELU", x, approximate=False)),
    "swish": ((70,), lambda x: op("MUL", x, op("LOGISTIC", x))),
    "attention": ((1, 16, 16), attention),
}


@pytest.mark.parametrize("back_end", ["xnnpack", "gpu"])
@pytest.mark.parametrize("layer", LAYERS)
def test_layers_give_the_cpu_kernels_values(gearbox, layer, back_end):
    shape, build = LAYERS[layer]
    reseed()
    x = floats(*shape)
    graph, clean = Graph(build(x)), x.data
    for name, plants in PLANTS.items():
        x.data = planted(clean, plants, np.random.default_rng(1))
        if name == "huge":
            # Neighbours whose difference overflows.
            x.data.reshape(-1)[[0, shape[-1] % x.data.size or 1]] = [3e38, -3e38]
        (actual,) = run(Gearbox(gearbox, back_end), graph).values()
        (expected,) = run(Gearbox(gearbox, "cpu"), graph).values()
        known = ~np.isnan(expected)
        np.testing.assert_allclose(actual[known], expected[known], 1e-3, 1e-4, err_msg=name)


@pytest.mark.parametrize("back_end", ["xnnpack", "xnnpack-plain", "gpu"])
@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "CONV_2D"])
def test_dynamic_range_layers_saturate(gearbox, name, back_end):
    reseed()
    x = floats(1, 4, 4, 16)
    scales = np.linspace(0.01, 0.02, 8).tolist()
    if name == "CONV_2D":
        y = convolve(x, quantized(8, 3, 3, 16, scale=scales))
    else:
        weights = const(quantized(8, 16, scale=scales))
        y = op(name, x, weights, None, asymmetric_quantize_inputs=True)
    clean = x.data
    for plants in PLANTS.values():
        x.data = planted(clean, plants, np.random.default_rng(1))
        x.data[0, 0, 0, : len(plants)] = plants
        assert not has_nan(run(Gearbox(gearbox, back_end), Graph(y)).values())


def test_an_infinite_weight_in_a_product_of_one_row(gearbox):
    weights = np.ones((4, 41), "float32")
    weights[:, 28:32] = np.diag([np.inf] * 4)
    graph = Graph(op("FULLY_CONNECTED", tensor(np.ones((1, 41), "float32")), weights, None))
    (result,) = run(Gearbox(gearbox, "xnnpack"), graph).values()
    assert result.tolist() == [[np.inf] * 4]
