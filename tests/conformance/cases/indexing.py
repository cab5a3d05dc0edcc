"""Ops that take or make indices."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import (
    bools,
    const,
    floats,
    ints,
    op,
    quantized,
    strings,
    tensor,
    values,
)

ROW_SCALES = [0.1, 0.2, 0.3, 0.4]


def look_up(table, out="float32", ids=(3, 0, 3, 1)):
    return op("EMBEDDING_LOOKUP", tensor(ids), const(table), out=out)


def scatter(indices, updates, shape):
    return op("SCATTER_ND", tensor(indices), updates, shape, out=updates.type)


def in_blocks(type):
    scales = const(floats(4, 2, low=0.1, type="float16"))
    return quantized(4, 64, type=type, scale=None, block_size=32, block_scales=scales)


CASES = [
    *(
        Case(
            f"gather_{type}", op("GATHER", values(type, 2, 4, 3), tensor([[3, 0], [1, 1]]), axis=1)
        )
        for type in ("float32", "int8", "int16", "int64", "bool")
    ),
    Case("gather_scalar", op("GATHER", floats(3, 4), tensor(2, "int64"), axis=-1)),
    Case("gather_int16_indices", op("GATHER", floats(3, 4), tensor([2, 0], "int16"))),
    Case("gather_nothing", op("GATHER", floats(3, 4), ints(0))),
    Case("gather_strings", op("GATHER", strings(6), tensor([5, 0, 2, 2]))),
    *(
        Case(
            f"gather_batches_{count}",
            op("GATHER", floats(2, 3, 4, 2), ints(2, 5, low=0, high=3), axis=2, batch_dims=count),
        )
        for count in (1, -1)
    ),
    Case(
        "gather_int4",
        op(
            "DEQUANTIZE",
            op("GATHER", const([[1, -2, 3], [-8, 7, 0]], "int4", scale=1), tensor([1, 0, 1])),
            out="float32",
        ),
        expected=[[[-8.0, 7, 0], [1, -2, 3], [-8, 7, 0]]],
    ),
    Case("gather_past_the_end", op("GATHER", floats(3), tensor([3])), error="outside [0, 3)"),
    Case("gather_negative", op("GATHER", floats(3), tensor([-1])), error="index -1 is outside"),
    Case(
        "gather_batch_mismatch",
        op("GATHER", floats(2, 3), [[0]] * 3, axis=1, batch_dims=1),
        error="do not share",
    ),
    Case("gather_nd_elements", op("GATHER_ND", floats(3, 4), tensor([[[2, 3]], [[0, 1]]]))),
    Case("gather_nd_slices", op("GATHER_ND", values("int8", 3, 2, 2), tensor([[2], [0]], "int64"))),
    Case("gather_nd_strings", op("GATHER_ND", strings(2, 3), tensor([[1], [1], [0]]))),
    Case(
        "gather_nd_outside", op("GATHER_ND", floats(3, 4), tensor([0, 4])), error="outside [0, 4)"
    ),
    Case("gather_nd_too_deep", op("GATHER_ND", floats(3), [0, 0]), error="do not fit"),
    Case("embedding", look_up(floats(4, 2, 3))),
    Case("embedding_int8", look_up(quantized(4, 5), out=quantized())),
    Case("embedding_hybrid", look_up(quantized(4, 601))),
    Case("embedding_hybrid_old_uint8", look_up(quantized(4, 5, type="uint8"))),
    *(
        Case(f"embedding_{type}_by_row", look_up(quantized(4, 8, type=type, scale=ROW_SCALES)))
        for type in ("int8", "int4", "int2")
    ),
    Case("embedding_to_float16", look_up(quantized(4, 8, scale=0.25), out="float16")),
    *(Case(f"embedding_{type}_in_blocks", look_up(in_blocks(type))) for type in ("int4", "int2")),
    Case("embedding_outside", look_up(quantized(4, 2), ids=[4]), error="outside [0, 4)"),
    *(
        Case(f"scatter_nd_{type}", scatter([[2], [0], [2]], ints(3, 2, type=type), [4, 2]))
        for type in ("float32", "int8", "int32", "int64")
    ),
    Case("scatter_nd_bool", scatter([[0, 1], [1, 0], [0, 1]], bools(3), tensor([2, 2]))),
    Case("scatter_nd_outside", scatter([[4]], floats(1), [4]), error="outside [0, 4)"),
    Case("scatter_nd_mismatch", scatter([[0]], floats(1, 3), [4, 2]), error="must have [1, 2]"),
    Case(
        "sparse_to_dense",
        op("SPARSE_TO_DENSE", tensor([[0, 1], [2, 0]]), [3, 2], floats(2), -1.0, out="float32"),
    ),
    Case("sparse_to_dense_one_value", op("SPARSE_TO_DENSE", tensor([1, 3]), tensor([5]), 7, 0)),
    Case("sparse_to_dense_outside", op("SPARSE_TO_DENSE", tensor(5), [5], 7, 0), error="outside"),
    *(
        Case(
            f"one_hot_axis_{axis}",
            op("ONE_HOT", tensor([[0, 2, -1], [3, 1, 1]]), 3, 5.0, -1.0, out="float32", axis=axis),
        )
        for axis in (0, 1, -1)
    ),
    Case("one_hot_bool", op("ONE_HOT", tensor(1, "int64"), tensor(4), True, False, out="bool")),
    Case("one_hot_negative_depth", op("ONE_HOT", ints(2), -1, 1, 0), error="negative dimension"),
    Case("where", op("WHERE", bools(3, 4, 50), out="int64"), runs=2),
    Case("where_floats", op("WHERE", tensor([0, -0.0, 1e-30, np.nan]), out="int64")),
    Case("where_nowhere", op("WHERE", tensor([[False, False]]), out="int64")),
    *(
        Case(
            f"bucketize_{type}",
            op("BUCKETIZE", ints(40, type=type), out="int32", boundaries=[-9.0, 0.0, 0.0, 4.5]),
        )
        for type in ("float32", "float64", "int32", "int64")
    ),
    Case("bucketize_unsorted", op("BUCKETIZE", ints(2), boundaries=[2.0, 1.0]), error="not sorted"),
    Case("range", op("RANGE", tensor(2), 11, 3)),
    Case("range_down", op("RANGE", tensor(1.5), -1.0, -0.3)),
    Case("range_int64", op("RANGE", tensor(2**40, "int64"), np.int64(2**40 + 5), np.int64(2))),
    Case("range_empty", op("RANGE", tensor(3), 3, 1)),
    Case("range_no_step", op("RANGE", tensor(0), 3, 0), error="does not lead"),
    Case("range_wrong_way", op("RANGE", tensor(0.0), 3.0, -1.0), error="does not lead"),
    Case("range_endless", op("RANGE", tensor(0.0), np.inf, 1.0), error="over the limit"),
]
