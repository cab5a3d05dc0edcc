"""Each kind of layer and stage of the engine, against the plain CPU kernels.

The shapes are large enough for bands and threads, and odd enough to leave vectors partly filled.
"""

import numpy as np
import pytest

from tests.conformance.graph import Graph, const, op, quant, tensor
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize
from tests.delegates.test_decoders import on_the_cpu
from tests.delegates.test_own_kernels import TYPES, Network
from tests.delegates.test_streamed import outputs_of, steps_of

CHANNELS = (1, 3, 8, 16, 21, 40, 64, 70)


class Ops(Network):
    """Each method in CASES gives one result, and is named there with the step that computes it."""

    def some_image(self, channels=None):
        pick, between = self.random.choice, self.random.randint
        shape = (pick([1, 1, 2]), between(9, 45), between(9, 45), channels or pick(CHANNELS))
        return self.image(shape)

    def same(self, x):
        return None if self.type == "float32" else quant(self.type, x.scale, x.zero_point)

    def constant(self, shape):
        x = self.image(shape)
        return const(x.data, self.type, scale=x.scale, zero_point=x.zero_point)

    def transposed(self):
        pick = self.random.choice
        x, channels = self.some_image(), pick(CHANNELS)
        (height, down), (width, across) = (
            pick([(2, 2), (3, 2), (4, 2), (3, 3), (5, 3), (3, 1)]) for _ in range(2)
        )
        padding, (batch, rows, columns, depth) = pick(["SAME", "VALID"]), x.data.shape
        more = (height - down, width - across) if padding == "VALID" else (0, 0)
        shape = [batch, rows * down + more[0], columns * across + more[1], channels]
        filter, bias = self.weights(x, (channels, height, width, depth), 0)
        return op(
            "TRANSPOSE_CONV", shape, filter, x, bias, out=self.result() or "float32",
            padding=padding, stride_h=down, stride_w=across,
            fused_activation_function=pick(["NONE", "RELU"]),
        )  # fmt: skip

    def grouped(self):
        pick = self.random.choice
        groups, depth, size, stride = pick([2, 3, 8]), pick([4, 7, 24]), pick([1, 3]), pick([1, 2])
        x = self.some_image(groups * depth)
        weights = self.weights(x, (groups * pick([1, 8, 20]), size, size, depth), 0)
        return op(
            "CONV_2D",
            x,
            *weights,
            out=self.result(),
            padding="SAME",
            stride_h=stride,
            stride_w=stride,
        )

    def few_columns(self):
        x = self.some_image(self.random.choice([16, 21, 70]))
        return self.convolve(x, x.data.shape, False, (3, 2), self.random.randint(1, 5))[0]

    def narrow(self):
        pick = self.random.choice
        x = self.image((2, 13, pick([24, 30, 64]), pick([3, 8, 16])))
        window = pick([(1, 1), (3, 3), (2, 5)])
        return self.convolve(x, x.data.shape, False, window, pick([1, 2, 3, 4, 8]))[0]

    def depthwise(self):
        x = self.some_image(self.random.choice([8, 16, 21, 64, 150]))
        window = self.random.choice([(3, 3), (5, 5), (7, 7), (7, 3), (1, 5)])
        return self.convolve(x, x.data.shape, True, window, x.data.shape[3])[0]

    def multiplied(self):
        x = self.some_image(self.random.choice([4, 8, 21]))
        window, times = self.random.choice([(1, 1), (3, 3), (7, 7)]), self.random.choice([2, 2, 5])
        return self.convolve(x, x.data.shape, True, window, times * x.data.shape[3])[0]

    def winograd(self):
        x = self.some_image(self.random.choice([8, 16, 21, 64]))
        weights = self.weights(x, (self.random.choice([8, 16, 40]), 3, 3, x.data.shape[3]), 0)
        padding = self.random.choice(["SAME", "VALID"])
        return op(
            "CONV_2D", x, *weights, out=self.result(), padding=padding, stride_h=1, stride_w=1
        )

    def pool(self, name="MAX_POOL_2D", x=None):
        pick = self.random.choice
        x, (window, stride) = x or self.some_image(), pick([(2, 2), (3, 2), (3, 1), (5, 3)])
        return op(
            name, x, out=self.same(x), padding=pick(["SAME", "VALID"]), filter_height=window,
            filter_width=window + pick([0, 1]), stride_h=stride, stride_w=stride,
            fused_activation_function=pick(["NONE", "RELU6"]),
        )  # fmt: skip

    def average(self):
        return self.pool("AVERAGE_POOL_2D")

    def resize(self, name="RESIZE_BILINEAR"):
        x, size = self.some_image(), [self.random.randint(1, 90) for _ in range(2)]
        mode = self.random.choice([{}, {"align_corners": True}, {"half_pixel_centers": True}])
        return op(name, x, size, out=self.same(x), **mode)

    def nearest(self):
        return self.resize("RESIZE_NEAREST_NEIGHBOR")

    def pad_and_pool(self):
        x, kind = self.some_image(), self.random.choice(["PAD", "PADV2", "REFLECT", "SYMMETRIC"])
        amounts = [[0, 0]] + [[self.random.randint(0, 7) for _ in range(2)] for _ in range(3)]
        amounts[1][0] += 1
        if kind in ("REFLECT", "SYMMETRIC"):
            return self.pool(
                x=op("MIRROR_PAD", x, [*amounts[:3], [0, 0]], out=self.same(x), mode=kind)
            )
        fill = [self.constant(())] * (kind == "PADV2")
        return self.pool(x=op(kind, x, amounts, *fill, out=self.same(x)))

    def softmax(self):
        out = None if self.type == "float32" else quant(self.type, 1 / 256, self.middle - 128)
        return op("SOFTMAX", self.some_image(), out=out, beta=self.random.choice([1.0, 0.3]))

    def reduce(self):
        name = self.random.choice(["MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
        x, axes = self.some_image(), self.random.choice([[1, 2], [-2], [2, 3], [0, 1, 2, 3], [1]])
        out = (
            self.same(x)
            if name != "SUM" or self.type == "float32"
            else quant(self.type, 2.0, self.middle)
        )
        return op(name, x, axes, out=out, keep_dims=self.random.random() < 0.5)

    def batch_product(self):
        pick = self.random.choice
        rows, depth, columns = pick([1, 50, 131]), pick([3, 16, 37]), pick([1, 5, 16, 77])
        adj_x, adj_y = self.type == "float32" and pick([False, True]), pick([False, True])
        a = self.image((*pick([(3, 2), (3, 1), ()]), *[(rows, depth), (depth, rows)][adj_x]))
        b = self.image((*pick([(3, 2), (2,)]), *[(depth, columns), (columns, depth)][adj_y]))
        if self.type != "float32":
            a.zero_point, b.zero_point = 7, -20
        out = None if self.type == "float32" else quant(self.type, 0.5, 3)
        return op("BATCH_MATMUL", a, b, out=out, adj_x=adj_x, adj_y=adj_y)

    def arithmetic(self):
        x = self.some_image()
        names = ["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE"]
        name = self.random.choice(names + ["DIV", "MAXIMUM", "MINIMUM"] * (self.type == "float32"))
        if self.type == "uint8" and name == "SQUARED_DIFFERENCE":
            name = "SUB"
        kept = self.random.choice([(3,), (0, 3), (2, 3), (1, 2), (1,), (0, 1, 2), (0, 1, 2, 3)])
        shape = [size if axis in kept else 1 for axis, size in enumerate(x.data.shape)]
        other = self.random.choice([self.image, self.constant])(shape)
        return op(name, *self.random.sample([x, other], 2), out=self.result())

    def swish(self):
        x = self.some_image()
        gate = None if self.type == "float32" else quant(self.type, 1 / 256, self.middle - 128)
        return op("MUL", x, op("LOGISTIC", x, out=gate), out=self.result())

    def transpose(self):
        x = self.some_image(self.random.choice([2, 3, 4, 5, 21, 40]))
        first = op("RESHAPE", x, [x.data.shape[axis] for axis in (0, 3, 1, 2)], out=self.same(x))
        order = self.random.choice([[0, 2, 3, 1], [0, 3, 1, 2], [3, 2, 1, 0], [1, 0, 3, 2]])
        return op("TRANSPOSE", first, order, out=self.same(x))

    def depth_to_space(self):
        x = self.some_image(4 * self.random.choice([2, 5, 16]))
        return op("DEPTH_TO_SPACE", x, out=self.same(x), block_size=2)


CASES = {
    "transposed": "TransposedConvolution",
    "grouped": "Convolution",
    "few_columns": "Convolution",
    "narrow": "",
    "depthwise": "Depthwise",
    "winograd": "",
    "pool": "MaxPool",
    "average": "AveragePool",
    "resize": "Bilinear",
    "nearest": "Nearest",
    "pad_and_pool": "Padding",
    "softmax": "Softmax",
    "reduce": "Reduction",
    "batch_product": "BatchProduct",
    "arithmetic": "Elementwise",
    "swish": "Elementwise",
    "transpose": "Transposition",
    "depth_to_space": "Copy",
    "multiplied": "Depthwise",
}
SEEDS = 12


def assert_right(gearbox, folder, graph, back_end, step):
    (expected,) = on_the_cpu(gearbox, folder, graph)
    (actual,) = outputs_of(gearbox, folder, graph, back_end)
    assert any(step in name for name in steps_of(gearbox, folder, back_end))
    if expected.dtype == "float32":
        np.testing.assert_allclose(
            actual, expected, rtol=1e-5, atol=1e-5 * max(np.median(abs(expected)), 3)
        )
    else:
        np.testing.assert_allclose(actual.astype(int), expected, rtol=0, atol=1)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("case", CASES)
def test_each_kind_agrees_with_the_plain_kernels(gearbox, tmp_path, case, seed):
    type = "int8" if case in ("batch_product", "grouped") and seed % 3 == 2 else TYPES[seed % 3]
    graph = Graph(getattr(Ops(list(CASES).index(case) * SEEDS + seed, type), case)())
    back_end = "engine" if seed % 2 and case != "swish" else "xnnpack-own"
    assert_right(gearbox, tmp_path, graph, back_end, CASES[case])


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize(
    ("name", "window", "step"),
    [
        ("MAX_POOL_2D", 1, "MaxPool"),
        ("MAX_POOL_2D", 2, "MaxPool"),
        ("AVERAGE_POOL_2D", 1, "Average"),
    ],
)
def test_the_engine_takes_the_pools_that_xnnpack_lacks(gearbox, tmp_path, name, window, step, type):
    network = Ops(window, type)
    x = network.some_image()
    sizes = {"filter_height": window, "filter_width": window, "stride_h": 3, "stride_w": 3}
    graph = Graph(op(name, x, out=network.same(x), padding="SAME", **sizes))
    assert_right(gearbox, tmp_path, graph, "xnnpack", step)


@pytest.mark.parametrize("back_end", ["xnnpack", "engine"])
def test_a_bias_at_the_end_of_int32_stays_in_the_engine(gearbox, tmp_path, back_end):
    network = Ops(0, "int8")
    x = network.some_image(64)
    scales = [1e-3] * 14 + [4e-8, 2e-8]
    filter = const(
        network.numbers.integers(-127, 128, (16, 3, 3, 64)), "int8", scale=scales, axis=0
    )
    bias = const([100] * 14 + [-(2**31), 2**31 - 1], "int32", scale=[s * x.scale for s in scales])
    y = op("CONV_2D", x, filter, bias, out=network.result(), padding="SAME", stride_h=1, stride_w=1)
    assert_right(gearbox, tmp_path, Graph(y), back_end, "Convolution")


@pytest.mark.parametrize("zero_point", [-128, 0, 127])
@pytest.mark.parametrize("depth", [124, 132, 252, 260, 520])
def test_the_largest_sums_are_rescaled_rightly(gearbox, tmp_path, depth, zero_point):
    """They lie on both sides of 2**22, below which Arm converts them in fewer steps."""
    weights = np.tile([[127, 127], [-127, -127], [127, -127], [-127, 127]], (4, depth // 2))
    x = tensor(np.where(weights > 0, 127, -128), "int8", scale=1, zero_point=zero_point)
    for kinds in (slice(None), [2, 3] * 8):
        filter = const(weights[kinds], "int8", scale=1)
        y = op("FULLY_CONNECTED", x, filter, out=quant("int8", 256 * depth))
        assert_right(gearbox, tmp_path, Graph(y), "engine", "Pointwise")


@pytest.mark.parametrize("name", ["SQRT", "RSQRT", "LOG"])
def test_a_table_reads_negative_bytes_as_the_plain_kernels_do(gearbox, tmp_path, name):
    x = tensor(np.arange(-128, 128).reshape(1, 4, 4, 16), "int8", scale=0.1, zero_point=-30)
    graph = Graph(op(name, x, out=quant("int8", 0.04, -9)))
    (expected,) = on_the_cpu(gearbox, tmp_path, graph)
    result = run_gearbox(gearbox, tmp_path, serialize(graph), [x.data], "engine")
    np.testing.assert_allclose(result.outputs[0].astype(int), expected, rtol=0, atol=1)


@pytest.mark.parametrize("back_end", ["xnnpack", "engine"])
@pytest.mark.parametrize(("type", "rank"), [("int8", 3), ("float32", 7)])
def test_a_gather_becomes_a_slice_that_xnnpack_cannot_run(gearbox, tmp_path, back_end, type, rank):
    """It takes neither bytes without a scale nor seven axes."""
    shape = (5, *[2] * (rank - 1))
    x = tensor((np.arange(np.prod(shape)) % 100).reshape(shape), type)
    other = op("TANH", tensor(np.ones(40), "float32"))
    graph = Graph([op("GATHER_ND", x, [[1], [2], [3]]), other])
    inputs = [each.data for each in graph.inputs]
    result = run_gearbox(gearbox, tmp_path, serialize(graph), inputs, back_end)
    assert result.status == 0, result.stderr
    np.testing.assert_array_equal(result.outputs[0], x.data[1:4])


@pytest.mark.parametrize("outlier", [1e4, 1e9, 1e30])
def test_an_outlier_does_not_swamp_the_pixels_of_its_winograd_tile(gearbox, tmp_path, outlier):
    network = Ops(0, "float32")
    x = network.image((1, 32, 32, 24))
    x.data[0, 3::7, 2::9, 5] = outlier
    y = op(
        "CONV_2D", x, *network.weights(x, (20, 3, 3, 24), 0), padding="SAME", stride_h=1, stride_w=1
    )
    (expected,) = on_the_cpu(gearbox, tmp_path, Graph(y))
    (actual,) = outputs_of(gearbox, tmp_path, Graph(y), "xnnpack")
    assert "Winograd" in steps_of(gearbox, tmp_path, "xnnpack")
    errors = np.linalg.norm(actual - expected.astype(float), axis=-1)
    assert (errors < 1e-4 * np.linalg.norm(expected.astype(float), axis=-1)).all()


@pytest.mark.parametrize("name", ["EMBEDDING_LOOKUP", "GATHER"])
@pytest.mark.parametrize("type", ["int8", "int4", "float16"])
def test_a_quantised_table_is_read_by_rows(gearbox, tmp_path, name, type):
    numbers = np.random.default_rng(0)
    scales = {} if type == "float16" else {"scale": numbers.uniform(1, 2, 50).tolist(), "axis": 0}
    table = op(
        "DEQUANTIZE", const(numbers.integers(-7, 8, (50, 21)), type, **scales), out="float32"
    )
    rows = tensor([49, 0, 7, 7], "int32")
    y = op(name, *((table, rows) if name == "GATHER" else (rows, table)), out="float32")
    graph = Graph(op("TANH", y))
    assert_right(gearbox, tmp_path, graph, "xnnpack", "Lookup")
    failed = run_gearbox(gearbox, tmp_path, serialize(graph), [np.int32([0, 1, 50, 2])], "xnnpack")
    assert failed.status != 0
    assert "50" in failed.stderr
