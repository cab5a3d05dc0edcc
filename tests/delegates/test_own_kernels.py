"""Our own kernels against XNNPACK's, on paths long and large enough for chains, rings and threads.

Both compute 8-bit layers exactly and round alike, so those must give the very same bytes.
"""

import json
import math
import random
import subprocess

import numpy as np
import pytest

from tests.conformance.back_ends import BACK_ENDS
from tests.conformance.graph import Graph, const, op, quant, tensor
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize

TYPES = ("float32", "int8", "uint8")
SCALE = 0.05


class Network:
    """Layers whose results keep about the spread of their inputs, so that few saturate."""

    def __init__(self, seed, type):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.type = type
        self.middle = 128 if type == "uint8" else 0

    def result(self):
        if self.type == "float32":
            return None
        scale = SCALE * self.random.uniform(0.8, 1.25)
        return quant(self.type, scale, self.middle + self.random.randint(-40, 20))

    def image(self, shape):
        if self.type == "float32":
            return tensor(self.numbers.normal(size=shape), "float32")
        steps = self.numbers.integers(-60, 60, shape) + self.middle
        return tensor(steps, self.type, scale=SCALE, zero_point=self.middle)

    def weights(self, x, shape, axis):
        channels = shape[axis]
        spread = math.sqrt(1.5 * channels / math.prod(shape))
        if self.type == "float32":
            values = self.numbers.normal(0, spread, shape), self.numbers.normal(0, 0.3, channels)
            return [const(array, "float32") for array in values]
        scale, zero = spread / 73, self.middle and self.random.randint(120, 136)
        if self.type == "int8":
            scale = (scale * self.numbers.uniform(0.8, 1.25, channels)).tolist()
        steps = self.numbers.integers(-127, 128, shape) + self.middle
        bias = self.numbers.normal(0, 0.3 / (x.scale * np.mean(scale)), channels)
        return [
            const(steps, self.type, scale=scale, zero_point=zero, axis=axis),
            const(bias, "int32", scale=(np.asarray(scale) * x.scale).tolist()),
        ]

    def convolve(self, x, shape, depthwise, window, channels):
        pick = self.random.choice
        strides = pick([(1, 1)] * 6 + [(2, 2), (2, 1), (1, 3)])
        dilation = pick([1] * 6 + [2, 3]) if strides == (1, 1) else 1
        reach = [(size - 1) * dilation + 1 for size in window]
        fits = all(side >= span + 4 for side, span in zip(shape[1:3], reach, strict=True))
        padding = "VALID" if fits and self.random.random() < 0.2 else "SAME"
        plane = [
            -(-(side - (span - 1) * (padding == "VALID")) // stride)
            for side, span, stride in zip(shape[1:3], reach, strides, strict=True)
        ]
        filter = (1, *window, channels) if depthwise else (channels, *window, shape[3])
        y = op(
            "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D",
            x,
            *self.weights(x, filter, 3 if depthwise else 0),
            out=self.result(),
            padding=padding,
            stride_h=strides[0],
            stride_w=strides[1],
            dilation_h_factor=dilation,
            dilation_w_factor=dilation,
            fused_activation_function=pick(["NONE", "RELU", "RELU6"]),
            **({"depth_multiplier": channels // shape[3]} if depthwise else {}),
        )
        return y, (shape[0], *plane, channels)

    def resample(self, x, shape):
        pick = self.random.choice
        if pick([True, False]):
            size = [pick([1, side // 3 + 1, side + 5, min(2 * side, 900)]) for side in shape[1:3]]
            mode = pick([{}, {"align_corners": True}, {"half_pixel_centers": True}])
            return op("RESIZE_BILINEAR", x, size, **mode), (shape[0], *size, shape[3])
        window, stride = pick([(2, 2), (3, 2), (3, 1), (5, 3)])
        y = op(
            "MAX_POOL_2D", x, padding="SAME", filter_height=window, filter_width=window,
            stride_h=stride, stride_w=stride, fused_activation_function=pick(["NONE", "RELU6"]),
        )  # fmt: skip
        return y, (shape[0], *(-(-side // stride) for side in shape[1:3]), shape[3])

    def layer(self, x, shape, channels):
        pick = self.random.choice
        if self.type == "float32" and self.random.random() < 0.25:
            return self.resample(x, shape)
        window = pick([(3, 3)] * 4 + [(5, 5), (1, 5), (7, 1), (2, 4)])
        kind = pick(["pointwise", "pointwise", "depthwise", "depthwise", "dense"])
        if kind == "depthwise":
            return self.convolve(x, shape, True, window, channels if shape[3] == 1 else shape[3])
        is_dense = kind == "dense" and shape[3] * channels < 5000
        return self.convolve(x, shape, False, window if is_dense else (1, 1), channels)

    def graph(self):
        pick, between = self.random.choice, self.random.randint
        plane = pick(
            [(between(20, 70), between(20, 70))] * 4 + [(1, 900), (900, 1), (5, 6), (1, 2)]
        )
        shape = (pick([1, 1, 1, 2, 3]), *plane, pick([1, 3, 8, 17, 32]))
        x = self.image(shape)
        earlier = {}
        for _ in range(between(3, 9)):
            earlier[shape] = x
            wide = between(100, 700) if shape[1] * shape[2] < 100 else between(1, 120)
            x, shape = self.layer(x, shape, pick([shape[3], 16, 24, wide, wide]))
            if shape in earlier and self.random.random() < 0.4:
                x = op(
                    "ADD", earlier[shape], x, out=self.result(), fused_activation_function="NONE"
                )
        return Graph(x)


def outputs(gearbox, folder, graph, back_end, threads):
    inputs, flags = [x.data for x in graph.inputs], ("--threads", str(threads))
    result = run_gearbox(gearbox, folder, serialize(graph), inputs, back_end, 2, flags)
    assert result.status == 0, result.stderr
    assert result.report["delegated_nodes"] == result.report["total_nodes"]
    return result.outputs[0]


def assert_same_results(gearbox, folder, graph):
    expected = outputs(gearbox, folder, graph, "xnnpack-plain", 1)
    actual = outputs(gearbox, folder, graph, "xnnpack-own", 1)
    np.testing.assert_array_equal(outputs(gearbox, folder, graph, "xnnpack-own", 2), actual)
    if expected.dtype == "float32":
        np.testing.assert_allclose(
            actual, expected, rtol=0, atol=2e-5 * max(abs(expected).max(), 1)
        )
    else:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("seed", range(45))
def test_ours_agree_with_xnnpacks(gearbox, tmp_path, seed):
    assert_same_results(gearbox, tmp_path, Network(seed, TYPES[seed % 3]).graph())


@pytest.mark.parametrize("seed", range(12))
def test_branches_are_joined_as_xnnpack_joins_them(gearbox, tmp_path, seed):
    network = Network(seed, TYPES[seed % 3])
    axis = [-1, 3, 2, 0][seed % 4]
    x = network.image((2, 33, 47, 8))
    widths = network.random.sample([3, 16, 21, 40, 150], 3) if axis in (-1, 3) else [21] * 3
    usual = network.result()
    # A branch that is quantised differently cannot just be copied.
    last = network.result() if seed == 1 else usual
    branches = [
        op("FULLY_CONNECTED", x, *network.weights(x, (width, 8), 0), keep_num_dims=True, out=out)
        for width, out in zip(widths, [usual, usual, last], strict=True)
    ]
    graph = Graph(op("CONCATENATION", *branches, axis=axis, out=usual))
    assert_same_results(gearbox, tmp_path, graph)


class DynamicRange(Network):
    def __init__(self, seed, scales="by channel"):
        super().__init__(seed, "float32")
        self.scales = scales

    def weights(self, x, shape, axis):
        scale = math.sqrt(1.5 * shape[axis] / math.prod(shape)) / 73
        if self.scales == "repeated":
            scale = [scale] * shape[axis]
        elif self.scales == "by channel":
            scale = (scale * self.numbers.uniform(0.8, 1.25, shape[axis])).tolist()
        return [
            const(self.numbers.integers(-127, 128, shape), "int8", scale=scale, axis=axis),
            const(self.numbers.normal(0, 0.3, shape[axis]), "float32"),
        ]


def assert_as_on_the_cpu(gearbox, folder, graph):
    """A single input that is quantised differently would be far outside this tolerance."""
    inputs = [x.data for x in graph.inputs]
    expected = run_gearbox(gearbox, folder, serialize(graph), inputs, "cpu", 1).outputs[0]
    actual = outputs(gearbox, folder, graph, "xnnpack-own", 1)
    np.testing.assert_array_equal(outputs(gearbox, folder, graph, "xnnpack-own", 2), actual)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-6 * max(abs(expected).max(), 1))


@pytest.mark.parametrize("seed", range(24))
def test_dynamic_range_convolutions_quantise_each_image_as_the_cpu_does(gearbox, tmp_path, seed):
    network = DynamicRange(seed, {0: "one", 1: "repeated"}.get(seed % 5, "by channel"))
    pick, is_depthwise = network.random.choice, seed % 3 == 0
    plane = pick([(61, 47), (61, 47), (9, 12), (1, 300), (300, 1), (1, 1)])
    depth = pick([1, 8, 21, 64] if is_depthwise else [1, 3, 18, 64])
    shape = (pick([1, 3]), *plane, depth)
    x = network.image(shape)
    # Halves, which fall on ties; a blank image; and one of a single sign.
    if seed % 2 == 0:
        x.data[0] = np.clip(np.round(100 * x.data[0]) / 2, -127, 127)
    x.data[1:2], x.data[2:] = 0, 3 * abs(x.data[2:])
    window = (1, 1) if seed % 3 == 1 else pick([(3, 3), (3, 3), (5, 5), (2, 4)])
    channels = depth if is_depthwise and depth > 1 else pick([3, 8, 13, 40, 150])
    y, _ = network.convolve(x, shape, is_depthwise, window, channels)
    assert_as_on_the_cpu(gearbox, tmp_path, Graph(y))


@pytest.mark.parametrize("seed", range(6))
def test_dynamic_range_shortcuts_outlive_the_layers_that_they_skip(gearbox, tmp_path, seed):
    network, depth = DynamicRange(seed), 24
    tensors = [network.image((1 + seed % 2, 40, 30, depth))]
    for _ in range(8):
        x, size = tensors[-1], network.random.choice([1, 3])
        weights = network.weights(x, (depth, size, size, depth), 0)
        x = op("CONV_2D", x, *weights, padding="SAME", stride_h=1, stride_w=1)
        if len(tensors) % 3 == 0:
            x = op("ADD", x, tensors[-2], fused_activation_function="RELU")
        tensors.append(x)
    # Outputs share no memory.
    expected = outputs(gearbox, tmp_path, Graph(tensors[:0:-1]), "xnnpack-own", 1)
    actual = outputs(gearbox, tmp_path, Graph(tensors[-1]), "xnnpack-own", 2)
    np.testing.assert_array_equal(actual, expected)


def test_a_dynamic_range_depthwise_layer_of_folded_constants_still_runs(gearbox, tmp_path):
    network, shape = DynamicRange(0), (1, 5, 6, 16)
    values = const(network.numbers.normal(size=shape), "float32")
    x = op("ADD", values, values, fused_activation_function="NONE")
    y, shape = network.convolve(x, shape, True, (3, 3), 16)
    y = op("ADD", y, network.image(shape), fused_activation_function="NONE")
    assert_as_on_the_cpu(gearbox, tmp_path, Graph(y))


@pytest.mark.parametrize("last", ["ADD", "GELU", "HARD_SWISH", "LOGISTIC"])
def test_a_nan_is_not_lost_on_the_way(gearbox, tmp_path, last):
    network = Network(0, "float32")
    x = network.image((5, 16))
    x.data[2, 3] = np.nan
    y = op("FULLY_CONNECTED", x, *network.weights(x, (16, 16), 0))
    y = op(last, y, x, fused_activation_function="NONE") if last == "ADD" else op(last, y)
    is_nan = np.isnan(outputs(gearbox, tmp_path, Graph(y), "xnnpack-own", 1))
    assert is_nan[2].all()
    assert is_nan.sum() == 16


def bench(gearbox, folder, back_end):
    network = Network(0, "float32")
    x = network.image((1, 16, 16, 16))
    y = op("FULLY_CONNECTED", x, *network.weights(x, (32, 16), 0))
    (folder / "model.tflite").write_bytes(serialize(Graph(y)))
    flags = BACK_ENDS[back_end].flags(folder)
    return [gearbox, "bench", folder / "model.tflite", *flags, "--profile", "--runs", "1"]


@pytest.mark.parametrize(
    ("back_end", "step"), [("xnnpack-own", "Pointwise"), ("xnnpack-plain", "Fully Connected")]
)
def test_the_option_decides_whose_kernels_run(gearbox, tmp_path, back_end, step):
    assert step in subprocess.check_output(bench(gearbox, tmp_path, back_end), text=True)


def test_an_unknown_value_of_the_option_is_named(gearbox, tmp_path):
    command = bench(gearbox, tmp_path, "xnnpack-own")
    policy = json.loads((tmp_path / "settings.json").read_text()) | {"strict": True}
    policy["candidates"][0]["options"][0]["value"] = "no"
    (tmp_path / "settings.json").write_text(json.dumps(policy))
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "own_kernels is 'no'; it must be auto, off or all" in done.stderr


@pytest.mark.parametrize("back_end", ["xnnpack-own", "xnnpack-plain"])
def test_partitions_keep_one_copy_of_the_weights_that_they_share(gearbox, tmp_path, back_end):
    network = Network(0, "float32")
    x = network.image((1, 9, 9, 100))
    filter, bias = network.weights(x, (100, 1, 5, 100), 0)
    for _ in range(3):
        x = op("CONV_2D", x, filter, bias, padding="SAME", stride_h=1, stride_w=1)
        x = op("L2_NORMALIZATION", x, fused_activation_function="NONE")
    graph = Graph(x)
    model, inputs = serialize(graph), [graph.inputs[0].data]
    expected = run_gearbox(gearbox, tmp_path, model, inputs).outputs[0]
    for hits in (0, 3):
        result = run_gearbox(
            gearbox, tmp_path, model, inputs, back_end, 1, ("--state-dir", tmp_path / "state")
        )
        np.testing.assert_allclose(result.outputs[0], expected, rtol=0, atol=1e-5)
        assert result.report["caches"][0]["hits"] == hits
    (cache,) = tmp_path.glob("state/**/*.gearbox-weights")
    assert cache.stat().st_size < 1.5 * filter.data.nbytes
