import numpy as np

from tests.conformance.case import Case
from tests.conformance.cases._linear import SCHEMES, operands
from tests.conformance.graph import const, floats, op, quant, quantized, tensor


def dense(scheme, input=(9, 37), weights=(21, 37), weight_type="int8", out=None, **options):
    *inputs, usual = operands(scheme, input, weights, 0, weight_type)
    if scheme == "int16x8":
        options["quantized_bias_type"] = "int64"
    return op("FULLY_CONNECTED", *inputs, out=out or usual, **options)


def sparse_dense(blocks):
    """The outputs of one layer with sparse weights, and what NumPy makes of it."""
    x, weights, bias, _ = operands("float32", (3, 16), (8, 16))
    weights.data[::2, 4:12] = 0
    layer = op("FULLY_CONNECTED", x, weights.but(sparse_blocks=blocks), bias)
    return {"graph": layer, "expected": [x.data @ weights.data.T + bias.data]}


def blockwise_dense(rows, **options):
    scales = const(floats(20, 3, low=0.05, high=0.2, type="float16"))
    weights = quantized(20, 96, type="int4", scale=None, block_size=32, block_scales=scales)
    x = floats(rows, 96, low=-1)
    return op("FULLY_CONNECTED", x, const(weights), const(floats(20)), **options)


def matmul(lhs, rhs, out=None, adj_x=False, adj_y=False, **options):
    return op("BATCH_MATMUL", lhs, rhs, out=out, adj_x=adj_x, adj_y=adj_y, **options)


def matrices(make, adj_x, adj_y):
    """Two stacks whose batch axes broadcast against each other."""
    return make(2, 1, *((5, 7) if adj_x else (7, 5))), make(3, *((18, 5) if adj_y else (5, 18)))


def int8s(*shape):
    return quantized(*shape, zero_point=shape[0])


def int16s(*shape):
    return quantized(*shape, type="int16", scale=0.001)


def weights_first(scale, right, adj_x):
    """The quantiser's form for a constant on the left. LiteRT gets it wrong."""
    left = const(quantized(2, 3, 3, scale=scale, axis=2))
    lhs = (left.data * np.float32(scale)).swapaxes(1, 2 if adj_x else 1)
    rhs = right.data * np.float32(right.scale or 1)
    name = f"matmul_weights_first_{np.size(scale)}_{right.type}"
    return Case(name, matmul(left, right, "float32", adj_x), expected=[lhs @ rhs])


FLAGS = [(False, False), (False, True), (True, False), (True, True)]

CASES = [
    *(Case(f"dense_{s}", dense(s), runs=2) for s in SCHEMES),
    *(
        Case(f"dense_one_row_{s}", dense(s, (1, 600), (19, 600), fused_activation_function="RELU"))
        for s in SCHEMES
    ),
    *(
        Case(f"dense_many_rows_{s}", dense(s, (203, 5), (16, 5)))
        for s in ("float32", "int8", "dynamic")
    ),
    *(
        Case(f"dense_asymmetric_{s}", dense(s, asymmetric_quantize_inputs=True))
        for s in ("dynamic", "dynamic_per_channel")
    ),
    # LiteRT's reference kernels quantise the activations of int4 layers unlike its usual ones.
    *(
        Case(
            f"dense_int4_{s}_{depth}",
            dense(s, (3, depth), (6, depth), "int4", asymmetric_quantize_inputs=True),
            reference_kernels=False,
        )
        for s in ("int8", "int8_per_channel", "dynamic", "dynamic_per_channel")
        for depth in (10, 64)
    ),
    Case("dense_int2", dense("int8_per_channel", (3, 16), (6, 16), "int2")),
    Case("dense_blockwise", blockwise_dense(7), reference_kernels=False, runs=2),
    Case("dense_blockwise_many_rows", blockwise_dense(100), reference_kernels=False),
    # One row more than a whole number of tiles, of any height up to 16 that XNNPACK has.
    Case("dense_blockwise_lone_last_row", blockwise_dense(337), reference_kernels=False),
    Case(
        "dense_int16_weights",
        op(
            "FULLY_CONNECTED",
            int16s(3, 9),
            const(int16s(4, 9)),
            None,
            out=quant("int16", 0.2),
            quantized_bias_type="int64",
        ),
    ),
    Case("dense_keeps_dims", dense("float32", (2, 3, 37), keep_num_dims=True)),
    Case("dense_flattens", dense("int8", (2, 3, 4), (5, 12))),
    Case("dense_uint8_to_int16", dense("uint8", out=quant("int16", 0.001))),
    Case("dense_without_bias", op("FULLY_CONNECTED", floats(2, 5), const(floats(3, 5)), None)),
    Case("dense_weights_as_input", op("FULLY_CONNECTED", floats(2, 5), floats(3, 5), floats(3))),
    Case(
        "dense_dynamic_zeros",
        op(
            "FULLY_CONNECTED",
            tensor(np.zeros((2, 4), "float32")),
            *operands("dynamic", (), (3, 4))[1:3],
        ),
    ),
    Case("dense_no_rows", dense("float32", (0, 37)), expected=[np.zeros((0, 21), "float32")]),
    Case(
        "dense_no_depth",
        op("FULLY_CONNECTED", floats(1, 0), floats(2, 0), [1.0, 2.0]),
        expected=[[[1.0, 2.0]]],
    ),
    Case("dense_sparse", **sparse_dense(())),
    Case("dense_sparse_blocks", **sparse_dense((1, 4))),
    Case("dense_wrong_depth", dense("float32", (2, 36)), error="need rows of 37"),
    Case(
        "dense_kept_dims_wrong_depth",
        dense("float32", (37, 2), keep_num_dims=True),
        error="need rows of 37",
    ),
    Case("dense_wrong_rank", dense("float32", weights=(21, 37, 1)), error="rank must be 2"),
    Case("dense_shuffled", dense("uint8", weights_format=1), error="shuffled"),
    Case(
        "dense_float_weights_int8_input",
        op("FULLY_CONNECTED", quantized(1, 2), const(floats(2, 2))),
        error="is float32",
    ),
    *(
        Case(f"matmul_float32_{x:d}{y:d}", matmul(*matrices(floats, x, y), None, x, y))
        for x, y in FLAGS
    ),
    *(
        Case(f"matmul_int8_{x:d}{y:d}", matmul(*matrices(int8s, x, y), quant("int8", 0.7, 3), x, y))
        for x, y in FLAGS
    ),
    Case("matmul_int16", matmul(*matrices(int16s, True, False), quant("int16", 0.1), True)),
    Case("matmul_int16x8", matmul(int16s(2, 3, 9), const(quantized(9, 4)), quant("int16", 0.05))),
    Case("matmul_int8_to_int32", matmul(quantized(2, 3, 9), quantized(2, 9, 4), "int32")),
    Case("matmul_shared_constant", matmul(floats(2, 3, 4, 5), const(floats(1, 5, 6))), runs=2),
    Case("matmul_rank_5", matmul(floats(2, 1, 3, 2, 4), floats(1, 2, 3, 4, 2))),
    *(
        Case(
            f"matmul_dynamic_{asymmetric:d}",
            matmul(
                floats(2, 3, 9, low=-1),
                const(quantized(9, 4)),
                asymmetric_quantize_inputs=asymmetric,
            ),
        )
        for asymmetric in (False, True)
    ),
    Case(
        "matmul_dynamic_per_channel",
        matmul(floats(3, 9), const(quantized(9, 2, scale=[0.1, 0.3], axis=1))),
    ),
    Case(
        "matmul_no_depth",
        matmul(floats(2, 0), floats(0, 3)),
        expected=[np.zeros((2, 3), "float32")],
    ),
    weights_first(0.01, floats(3, 4), adj_x=False),
    weights_first([0.01, 0.02, 0.005], floats(2, 3, 4), adj_x=True),
    weights_first([0.01, 0.02, 0.005], const(quantized(2, 3, 4, scale=0.01)), adj_x=False),
    Case("matmul_wrong_depth", matmul(floats(2, 3), floats(4, 2)), error="cannot be multiplied"),
    Case(
        "matmul_wrong_batches", matmul(floats(2, 2, 3), floats(3, 3, 2)), error="do not broadcast"
    ),
    Case("matmul_vector", matmul(floats(3), floats(3, 2)), error="rank must be 2"),
]
