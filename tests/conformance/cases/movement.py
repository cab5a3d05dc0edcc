"""Ops that move elements without reading them."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import (
    const,
    floats,
    ints,
    like,
    op,
    quant,
    quantized,
    strings,
    tensor,
    values,
)

# One for each element width.
TYPES = ("float32", "int8", "int16", "int64")
HUGE = 2**31 - 1

# begin, end, strides and options, for a tensor of shape [4, 5, 6].
STRIDED_SLICES = {
    "box": ([1, 0, 2], [3, 5, 5], [1, 2, 1], {}),
    "backwards": ([-1, 4, 5], [0, -9, 1], [-1, -2, -3], {}),
    "clamped": ([-99, 2, 0], [HUGE, 99, 6], [1, 1, HUGE], {}),
    "masks": ([2, 2, 2], [3, 3, 3], [1, -1, 1], {"begin_mask": 3, "end_mask": 6}),
    "shrink": ([-1, 0, 2], [0, 5, 3], [1, 1, 1], {"shrink_axis_mask": 5}),
    "short": ([1], [3], [1], {}),
    "ellipsis": ([0, 1], [0, 4], [1, 2], {"ellipsis_mask": 1}),
    "new_axis": ([1, 0, 0, 0], [3, 0, 0, 0], [1] * 4, {"ellipsis_mask": 4, "new_axis_mask": 10}),
    "offset": ([1, 1, 2], [2, 3, 4], [1, 1, 2], {"offset": True}),
    "empty": ([3, 0, 0], [1, 5, 6], [1, 1, 1], {}),
}


def split(source, axis, count):
    return op("SPLIT", axis, source, out=[like(source)] * count, num_splits=count)


def split_v(source, sizes, axis):
    return op("SPLIT_V", source, sizes, axis, out=[None] * len(sizes), num_splits=len(sizes))


def for_each_type(name, build, types=TYPES):
    return [Case(f"{name}_{type}", build(type)) for type in types]


def reshaped_by_own_shape(source):
    rows = op("STRIDED_SLICE", op("SHAPE", source, out="int32", out_type="int32"), [0], [1], [1])
    return op("RESHAPE", source, op("CONCATENATION", rows, [-1], axis=0))


RESHAPING = [
    *for_each_type(
        "reshape", lambda t: op("RESHAPE", values(t, 2, 6), [3, -1]), ("int8", "string")
    ),
    Case("reshape_by_options", op("RESHAPE", floats(2, 6), new_shape=[-1, 2, 2])),
    Case("reshape_with_placeholder", op("RESHAPE", floats(6), const([[9.0]]), new_shape=[3, 2])),
    Case("reshape_to_old_scalar", op("RESHAPE", floats(1, 1), new_shape=[0])),
    Case("reshape_to_scalar", op("RESHAPE", floats(1, 1), np.int32([]))),
    Case("reshape_empty", op("RESHAPE", floats(4, 0), [-1, 2])),
    Case("reshape_at_run_time", op("RELU", op("RESHAPE", floats(2, 6), tensor([4, 3]))), runs=2),
    Case("reshape_by_own_shape", reshaped_by_own_shape(floats(3, 2, 2, shape=(1, 2, 2)))),
    Case("reshape_mismatch", op("RESHAPE", floats(2, 6), [5, -1]), error="cannot be reshaped"),
    Case("reshape_two_free", op("RESHAPE", floats(4), [-1, -1]), error="negative dimension"),
    Case("reshape_rank_9", op("RESHAPE", floats(1), [1] * 9), error="limit of 8 dimensions"),
    Case("squeeze", op("SQUEEZE", floats(1, 3, 1, 2))),
    Case("squeeze_strings", op("SQUEEZE", strings(1, 3, 1), squeeze_dims=[-1])),
    Case("squeeze_not_one", op("SQUEEZE", floats(1, 3), squeeze_dims=[1]), error="is not 1"),
    Case("expand_dims", op("EXPAND_DIMS", floats(2, 3), -1)),
    Case("expand_dims_strings", op("EXPAND_DIMS", strings(3), tensor([0]))),
    Case("shape", op("SHAPE", strings(2, 3), out="int64", out_type="int64")),
    Case("shape_of_scalar", op("SHAPE", floats(), out="int32", out_type="int32")),
    Case("rank", op("RANK", floats(2, 0, 3), out="int32")),
    Case("broadcast_args", op("BROADCAST_ARGS", tensor([2, 1, 3]), tensor([4, 1]))),
    Case("broadcast_args_mismatch", op("BROADCAST_ARGS", tensor([2]), [3]), error="not broadcast"),
]

JOINING = [
    *for_each_type(
        "concatenation",
        lambda t: op("CONCATENATION", values(t, 2, 3, 2), values(t, 2, 1, 2), axis=1),
    ),
    Case("concatenation_with_empty", op("CONCATENATION", floats(2, 0), floats(2, 3), axis=-1)),
    Case("concatenation_of_scalars", op("CONCATENATION", 1, 2, axis=0)),
    Case(
        "concatenation_requantizes",
        op(
            "CONCATENATION",
            quantized(3, 9, type="uint8", scale=0.03, zero_point=90),
            quantized(3, 4, type="uint8", scale=0.05, zero_point=128),
            out=quant("uint8", 0.05, 128),
            axis=1,
        ),
    ),
    Case(
        "concatenation_int4",
        op(
            "DEQUANTIZE",
            op(
                "CONCATENATION", const([1, -2, 3], "int4", scale=1), const([-8, 7], "int4", scale=1)
            ),
            out="float32",
        ),
        expected=[[1.0, -2, 3, -8, 7]],
    ),
    Case(
        "concatenation_mismatch",
        op("CONCATENATION", floats(2, 3), floats(3, 3), axis=1),
        error="cannot be joined",
    ),
    Case("concatenation_mixed", op("CONCATENATION", floats(2), ints(2)), error="input 1 is int32"),
    *(
        Case(f"pack_axis_{axis}", op("PACK", floats(2, 3), floats(2, 3), values_count=2, axis=axis))
        for axis in (0, 1, -1)
    ),
    Case("pack_scalars", op("PACK", ints(), 4, ints(), values_count=3)),
    Case("pack_miscounted", op("PACK", floats(2), values_count=2), error="values_count is 2"),
    Case("unpack", op("UNPACK", values("int8", 2, 3, 4), out=[None] * 3, num=3, axis=-2)),
    Case("unpack_miscounted", op("UNPACK", floats(3), out=[None] * 2, num=2), error="2 parts"),
    Case("split", split(floats(2, 6, 2), 1, 3)),
    Case("split_at_run_time", split(values("uint8", 2, 6), tensor(-1), 2)),
    Case("split_unevenly", split(floats(5), 0, 2), error="2 equal parts"),
    Case("split_v", split_v(floats(2, 7), [2, -1, 0, 1], 1)),
    Case("split_v_too_much", split_v(floats(3), [4, -1], 0), error="do not add up to 3"),
]

SLICING = [
    *for_each_type(
        "slice",
        lambda t: op("SLICE", values(t, 3, 4, 5), [1, 0, 2], [2, -1, 2]),
        (*TYPES, "string"),
    ),
    Case("slice_begin_at_run_time", op("SLICE", floats(4, 5), tensor([1, 2]), [2, 2]), runs=2),
    Case("slice_rest_at_run_time", op("SLICE", floats(4), tensor([1], "int64"), np.int64([-1]))),
    Case("slice_outside", op("SLICE", floats(4), tensor([3]), [2]), error="is outside axis 0"),
    Case("slice_far", op("SLICE", floats(4), np.int64([-(2**63)]), [-1]), error="is outside"),
    *(
        Case(f"strided_slice_{name}", op("STRIDED_SLICE", floats(4, 5, 6), *bounds, **options))
        for name, (*bounds, options) in STRIDED_SLICES.items()
    ),
    Case("strided_slice_strings", op("STRIDED_SLICE", strings(7), tensor([5]), [0], [-2])),
    Case("strided_slice_no_stride", op("STRIDED_SLICE", floats(3), [0], [3], [0]), error="is 0"),
    Case(
        "strided_slice_shrink_outside",
        op("STRIDED_SLICE", floats(3), [3], [4], [1], shrink_axis_mask=1),
        error="index 3 is outside",
    ),
    Case("update_slice", op("DYNAMIC_UPDATE_SLICE", floats(4, 5), floats(2, 2), tensor([1, 2]))),
    Case("update_slice_clamps", op("DYNAMIC_UPDATE_SLICE", ints(4, 5), ints(2, 2), [-3, 99])),
    Case("update_too_big", op("DYNAMIC_UPDATE_SLICE", floats(2), floats(3), [0]), error="not fit"),
]

PADDING = [
    *for_each_type(
        "pad", lambda t: op("PAD", values(t, 1, 3, 2, 2), [[0, 0], [1, 2], [0, 1], [2, 0]])
    ),
    Case("pad_by_int8", op("PAD", floats(2, 3), const([[1, 0], [2, 1]], "int8"))),
    Case("pad_at_run_time", op("PAD", values("uint8", 3), tensor([[1, 2]], "int64"))),
    Case("pad_rank_5", op("PAD", floats(2, 1, 2, 1, 2), [[1, 0]] * 5)),
    Case("pad_empty", op("PAD", floats(0, 2), [[1, 1], [0, 0]])),
    Case("padv2", op("PADV2", floats(2, 3), [[1, 0], [2, 2]], floats())),
    Case("pad_negative", op("PAD", floats(3), [[-1, 0]]), error="is negative"),
    Case("pad_huge", op("PAD", floats(3, 3), [[HUGE, HUGE]] * 2), error="over the limit"),
    *(
        Case(
            f"mirror_pad_{mode.lower()}",
            op("MIRROR_PAD", floats(2, 3, 4), [[0, 1], [2, 2], [3, 0]], mode=mode),
        )
        for mode in ("REFLECT", "SYMMETRIC")
    ),
    Case(
        "mirror_pad_too_wide", op("MIRROR_PAD", floats(2), [[2, 0]], mode="REFLECT"), error="short"
    ),
    Case("dilate", op("DILATE", floats(3, 2), [2, 3], 0.5)),
    *for_each_type(
        "fill", lambda t: op("FILL", tensor([2, 3]), values(t), out=values(t)), (*TYPES, "bool")
    ),
    Case("fill_string", op("FILL", tensor([2]), "gear", out="string")),
    Case("fill_many_strings", op("FILL", [2**24 + 1], "a", out="string"), error="over the limit"),
    Case("fill_negative", op("FILL", tensor([-2]), 1), error="negative dimension"),
    Case("zeros_like", op("ZEROS_LIKE", ints(2, 3, type="int64"))),
    Case("matrix_diag", op("MATRIX_DIAG", floats(2, 3))),
    *(
        Case(
            f"matrix_set_diag_{rows}",
            op("MATRIX_SET_DIAG", ints(2, rows, 3), ints(2, min(rows, 3))),
        )
        for rows in (2, 4)
    ),
    Case(
        "matrix_set_diag_short", op("MATRIX_SET_DIAG", ints(3, 3), ints(2)), error="must have [3]"
    ),
]

REARRANGING = [
    *for_each_type("transpose", lambda t: op("TRANSPOSE", values(t, 2, 37, 3, 2), [0, 3, 2, 1])),
    Case("transpose_rank_6", op("TRANSPOSE", floats(2, 3, 1, 2, 3, 2), [5, 0, 1, -2, 2, 3])),
    Case("transpose_at_run_time", op("TRANSPOSE", floats(70, 33), tensor([1, 0]))),
    Case("transpose_repeated_axis", op("TRANSPOSE", floats(2, 2), [0, 0]), error="listed twice"),
    Case("reverse", op("REVERSE_V2", floats(2, 3, 4), [1, 2])),
    Case("reverse_at_run_time", op("REVERSE_V2", values("int8", 3, 40), tensor([-1]))),
    *(
        Case(
            f"reverse_sequence_{seq}",
            op(
                "REVERSE_SEQUENCE",
                floats(3, 2, 3),
                tensor([3, 0, 2]),
                seq_dim=seq,
                batch_dim=2 - seq,
            ),
        )
        for seq in (0, 2)
    ),
    Case(
        "reverse_sequence_too_long",
        op("REVERSE_SEQUENCE", floats(1, 2), tensor([3]), seq_dim=1),
        error="index 3 is outside",
    ),
    *for_each_type("tile", lambda t: op("TILE", values(t, 2, 1, 3), [2, 3, 2]), ("int8", "string")),
    Case("tile_none", op("TILE", floats(2, 3), tensor([0, 2], "int64"))),
    Case("tile_huge", op("TILE", floats(2, 2), [HUGE, HUGE]), error="over the limit"),
    Case("broadcast_to", op("BROADCAST_TO", floats(3, 1), tensor([2, 3, 4]), version=2)),
    Case("broadcast_to_less", op("BROADCAST_TO", floats(3), [1], version=2), error="not broadcast"),
    Case("space_to_depth", op("SPACE_TO_DEPTH", floats(2, 6, 3, 2), block_size=3)),
    Case("depth_to_space", op("DEPTH_TO_SPACE", values("int8", 2, 2, 3, 12), block_size=2)),
    Case(
        "space_to_depth_zero",
        op("SPACE_TO_DEPTH", floats(1, 2, 2, 1), block_size=0),
        error="size 0",
    ),
    Case(
        "depth_to_space_odd", op("DEPTH_TO_SPACE", floats(1, 1, 1, 6), block_size=2), error="divide"
    ),
    *for_each_type(
        "space_to_batch",
        lambda t: op("SPACE_TO_BATCH_ND", values(t, 2, 3, 4, 2), [2, 3], [[1, 0], [1, 1]]),
        ("float32", "int8"),
    ),
    Case("space_to_batch_3d", op("SPACE_TO_BATCH_ND", floats(2, 5, 3), tensor([2]), [[0, 1]])),
    Case("batch_to_space", op("BATCH_TO_SPACE_ND", floats(12, 2, 2, 3), [2, 3], [[1, 0], [1, 2]])),
    Case("batch_to_space_3d", op("BATCH_TO_SPACE_ND", ints(4, 3, 2), [2], tensor([[0, 1]]))),
    Case(
        "space_to_batch_odd",
        op("SPACE_TO_BATCH_ND", floats(1, 3, 1), [2], [[0, 0]]),
        error="multiple",
    ),
    Case(
        "batch_to_space_zero",
        op("BATCH_TO_SPACE_ND", floats(2, 1, 1), [0], [[0, 0]]),
        error="empty",
    ),
]

CASES = [*RESHAPING, *JOINING, *SLICING, *PADDING, *REARRANGING]
