"""Nodes on either side of what the GPU delegate takes, and graphs that try its fusion."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.cases._linear import operands
from tests.conformance.graph import const, floats, ints, op, quant, quantized, tensor

UNIT = {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1}


def taken(name, graph):
    return Case(name, graph, taken_by="gpu")


def refused(name, graph):
    return Case(name, graph, refused_by="gpu")


def conv(scheme, input_shape, filter_shape, source=lambda x: x, **options):
    x, weights, bias, out = operands(scheme, input_shape, filter_shape)
    return op(
        "CONV_2D", source(x), weights, bias, out=out, **{"padding": "SAME", **UNIT, **options}
    )


def depthwise(scheme, width, stride):
    x, weights, bias, out = operands(scheme, (2, 9, 14, 10), (1, 3, width, 10), 3)
    options = {**UNIT, "stride_w": stride, "padding": "SAME", "depth_multiplier": 1}
    return op("DEPTHWISE_CONV_2D", x, weights, bias, out=out, **options)


def depthwise_column():
    x, weights, bias, out = operands("float32", (2, 11, 1, 6), (1, 3, 1, 6), 3)
    options = {**UNIT, "stride_h": 2, "padding": "SAME", "depth_multiplier": 1}
    return op("DEPTHWISE_CONV_2D", x, weights, bias, out=out, **options)


def fully_connected(scheme, rows, depth, units):
    x, weights, bias, out = operands(scheme, (rows, depth), (units, depth))
    return op("FULLY_CONNECTED", x, weights, bias, out=out)


def sums_past_float_precision():
    """The first half of each sum passes 2^24 in odd steps, and the second half takes it back."""
    x = tensor(np.full((1, 4000), 127), "int8", scale=1.0, zero_point=-128)
    row = np.concatenate([np.full(2000, 127), np.full(1999, -127), [-126]])
    weights = const([row, -row], "int8", scale=1.0)
    bias = const([-200, 200], "int32", scale=1.0)
    return op("FULLY_CONNECTED", x, weights, bias, out=quant("int8", 1.0))


def poisoned_padding():
    """The lanes past the fifth channel would be infinite, were they not cleared."""
    x = op("DIV", const(1.0), floats(3, 5, low=1))
    return op("FULLY_CONNECTED", x, const(floats(6, 5)), None)


def long_chain():
    """More ops than one tail holds, with values on the way that are outputs too."""
    values = [conv("float32", (2, 5, 6, 7), (9, 1, 1, 7))]
    for shape in [(9,), (2, 1, 6, 1), (), (5, 1, 9), (2, 5, 6, 9), (2, 1, 1, 9)] * 3:
        values.append(op("TANH", op("ADD", values[-1], const(floats(*shape)))))
    return values[::5] + values[-1:]


def chain_through_reshapes():
    x = op("ABS", floats(2, 3, 8))
    y = op("MUL", op("RESHAPE", x, [4, 12]), floats(4, 12))
    return op("ADD", op("RESHAPE", op("SUB", y, floats(4, 1)), [16, 3]), floats(3))


def aliased_outputs():
    x = floats(2, 8)
    y = op("NEG", x)
    return [op("RESHAPE", x, [4, 4]), y, op("RESHAPE", y, [16]), op("RESHAPE", y, [1, 16])]


def layer_norm():
    x = floats(2, 7, 150)
    mean = op("MEAN", x, [2], keep_dims=True)
    variance = op("MEAN", op("SQUARED_DIFFERENCE", x, mean), [2], keep_dims=True)
    return op("MUL", op("SUB", x, mean), op("RSQRT", op("ADD", variance, const(1e-5))))


def margin(x):
    return op("PAD", x, [[0, 0], [2, 0], [1, 3], [0, 0]])


def attention(queries, mask=None, cache_is_transposed=False):
    """Two heads of queries share each head of keys and values."""
    q, k = floats(1, 4, queries, 8), floats(1, 2, 37, 8)
    v = floats(1, 2, 12, 37) if cache_is_transposed else floats(1, 2, 37, 12)

    def repeated(x):
        _, heads, *rest = x.data.shape
        single = op("RESHAPE", x, [1, heads, 1, *rest])
        spread = op("BROADCAST_TO", single, [1, heads, 2, *rest], version=2)
        return op("RESHAPE", spread, [1, 2 * heads, *rest])

    scores = op("MUL", op("BATCH_MATMUL", q, repeated(k), adj_y=True), const(0.35))
    if mask == "added":
        scores = op("ADD", scores, floats(1, 1, queries, 37))
    elif mask == "boolean":
        is_open = tensor(floats(queries, 37).data > -0.5)
        scores = op("SELECT_V2", is_open, scores, const(-1e9), out="float32")
    shares = op("SOFTMAX", scores, beta=1.0)
    return op("BATCH_MATMUL", shares, repeated(v), adj_y=cache_is_transposed)


def updated(shape, piece, starts):
    return op("DYNAMIC_UPDATE_SLICE", floats(*shape), floats(*piece), tensor(starts))


CASES = [
    taken("winograd", conv("float32", (2, 9, 7, 33), (35, 3, 3, 33))),
    taken("winograd_unpadded", conv("float32", (1, 14, 13, 32), (32, 3, 3, 32), padding="VALID")),
    *(
        taken(f"large_product_{scheme}", fully_connected(scheme, 141, 77, 150))
        for scheme in ("float32", "int8_per_channel")
    ),
    taken("fused_attention", attention(1)),
    taken("fused_attention_added_mask", attention(3, "added")),
    taken("fused_attention_boolean_mask", attention(3, "boolean", cache_is_transposed=True)),
    taken("cache_update", updated((1, 9, 2, 8), (1, 3, 2, 8), [0, 4, 0, 0])),
    taken("cache_update_of_channels", updated((2, 3, 11), (2, 3, 3), [0, 0, 3])),
    taken("cache_update_past_the_end", updated((5, 6), (2, 5), [9, -4])),
    taken(
        "rank_6",
        op(
            "MUL", op("TRANSPOSE", floats(2, 3, 2, 3, 2, 5), [4, 0, 5, 2, 1, 3]), floats(5, 1, 3, 1)
        ),
    ),
    taken(
        "many_pieces_joined",
        op("CONCATENATION", *(floats(2, n % 3 + 1, 5) for n in range(18)), axis=1),
    ),
    *(
        case
        for scheme in ("float32", "int8_per_channel", "uint8", "dynamic_per_channel")
        for case in (
            taken(f"pointwise_{scheme}", conv(scheme, (1, 19, 11, 70), (38, 1, 1, 70))),
            taken(f"dense_{scheme}", conv(scheme, (2, 9, 10, 6), (21, 3, 3, 6), stride_h=2)),
            taken(f"depthwise_{scheme}", depthwise(scheme, 3, 1)),
            taken(f"one_row_{scheme}", fully_connected(scheme, 1, 301, 23)),
        )
    ),
    *(
        taken(f"depthwise_{w}_by_{s}", depthwise("float32", w, s))
        for w in (3, 5, 4)
        for s in (2, 3)
    ),
    *(
        taken(f"groups_{g}_of_{i}_to_{o}", conv("float32", (1, 4, 5, g * i), (g * o, 2, 3, i)))
        for g, i, o in ((3, 4, 8), (4, 2, 6), (8, 3, 1), (3, 3, 5), (5, 1, 2))
    ),
    *(
        taken(f"margin_{scheme}_{size}", conv(scheme, (2, 5, 4, 3), (5, size, size, 3), margin))
        for scheme in ("float32", "int8")
        for size in (1, 3)
    ),
    taken(
        "filter_from_input",
        op("CONV_2D", floats(1, 5, 5, 6), floats(19, 2, 3, 6), floats(19), padding="VALID", **UNIT),
    ),
    taken("depthwise_column", depthwise_column()),
    taken("sums_past_float_precision", sums_past_float_precision()),
    taken("poisoned_padding", poisoned_padding()),
    taken("long_chain", long_chain()),
    taken("chain_through_reshapes", chain_through_reshapes()),
    taken("aliased_outputs", aliased_outputs()),
    taken("layer_norm", layer_norm()),
    taken("long_softmax", op("SOFTMAX", floats(3, 1001), beta=1.0)),
    taken("long_mean", op("MEAN", quantized(2, 17, 19, 10), [1, 2], keep_dims=False)),
    taken("attention", op("BATCH_MATMUL", floats(2, 3, 21, 10), floats(3, 19, 10), adj_y=True)),
    taken("int32_is_exact", op("TRANSPOSE", op("ADD", ints(3, 5, high=2**30), 2**24 + 1), [1, 0])),
    taken(
        "odd_channels_joined", op("CONCATENATION", *(floats(3, n) for n in (4, 3, 1, 8, 1)), axis=1)
    ),
    taken("space_to_batch", op("SPACE_TO_BATCH_ND", floats(2, 5, 4, 3), [2, 3], [[1, 0], [3, 2]])),
    taken("batch_to_space", op("BATCH_TO_SPACE_ND", floats(12, 3, 3, 5), [2, 3], [[1, 0], [3, 2]])),
    taken("transpose_to_one_channel", op("TRANSPOSE", floats(3, 1, 6), [2, 0, 1])),
    taken("grey_image_to_channels_last", op("TRANSPOSE", floats(1, 1, 3, 6), [0, 2, 3, 1])),
    taken(
        "transposed_row_product", op("BATCH_MATMUL", floats(2, 1, 7), floats(2, 1, 5), adj_x=True)
    ),
    taken("empty_piece_joined", op("CONCATENATION", floats(2, 0), floats(2, 3), axis=1)),
    taken(
        "constant_channels_gathered", op("GATHER", const(floats(2, 6)), tensor([5, 0, 5]), axis=1)
    ),
    taken("divide_by_constant", op("FLOOR_DIV", ints(30), 7)),
    refused("divide_by_data", op("FLOOR_DIV", ints(30), ints(30, low=1))),
    refused("int64_indices", op("GATHER", floats(3, 2), tensor([2, 0], "int64"))),
]
