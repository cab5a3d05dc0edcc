"""Reductions, scans and sorts."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import (
    bools,
    const,
    floats,
    ints,
    like,
    op,
    quant,
    quantized,
    tensor,
    values,
)

REDUCERS = ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN")
AXES = {
    "last": [-1],
    "first": 0,
    "middle": [1, 2],
    "apart": [3, 1],
    "repeated": [1, -3],
    "all": [0, 1, 2, 3],
    "none": np.int32([]),
}


def few_values(type, *shape):
    source = values(type, *shape)
    return source.but(data=ints(*shape, low=0, high=9).data.astype(type))


def top_k(source, k, indices="int32"):
    return op("TOPK_V2", source, k, out=[like(source), indices])


def unique(source, indices="int32"):
    return op("UNIQUE", source, out=[like(source), indices], idx_out_type=indices)


CASES = [
    *(Case(f"mean_{name}", op("MEAN", floats(2, 3, 4, 19), axes)) for name, axes in AXES.items()),
    *(
        Case(f"{name.lower()}_axis_{axis}", op(name, floats(3, 21), [axis], keep_dims=True))
        for name in REDUCERS
        for axis in (0, 1)
    ),
    *(
        Case(f"{name.lower()}_{type}", op(name, ints(2, 4, 3, type=type), [1]))
        for name in REDUCERS
        for type in ("int32", "int64")
    ),
    *(Case(f"{name.lower()}_of_nothing", op(name, floats(2, 0), [1])) for name in REDUCERS),
    Case("reduce_max_int32_of_nothing", op("REDUCE_MAX", ints(2, 0), [1])),
    Case("sum_long_rows", op("SUM", floats(2, 1301), [1])),
    Case("sum_rank_8", op("SUM", floats(*[2] * 8), [0, 2, 5, 7])),
    Case("sum_scalar", op("SUM", floats(), [0])),
    Case("sum_axes_at_run_time", op("SUM", floats(2, 3, 4), tensor([0, 2])), runs=2),
    *(
        Case(
            f"mean_{type}",
            op(
                "MEAN",
                values(type, 1, 5, 5, 9),
                [1, 2],
                out=quant(type, 0.02, zero),
                keep_dims=True,
            ),
        )
        for type, zero in (("int8", 5), ("uint8", 100), ("int16", 0))
    ),
    # LiteRT's reference kernel does not rescale.
    Case(
        "sum_int8",
        op("SUM", values("int8", 6, 9), [1], out=quant("int8", 0.3, -4)),
        reference_kernels=False,
    ),
    Case("reduce_prod_int8", op("REDUCE_PROD", quantized(9, 2), [1], out=quant("int8", 0.3))),
    *(
        Case(f"{name.lower()}_{type}", op(name, values(type, 3, 11), [1]))
        for name in ("REDUCE_MAX", "REDUCE_MIN")
        for type in ("int8", "uint8", "int16")
    ),
    *(
        Case(f"{name.lower()}_of_{length}", op(name, bools(9, length), [1]))
        for name in ("REDUCE_ANY", "REDUCE_ALL")
        for length in (0, 2)
    ),
    Case("sum_bad_axis", op("SUM", floats(2, 3), [2]), error="axis 2 is out of range"),
    Case("sum_float_axis", op("SUM", floats(2, 3), [1.0]), error="input 1 is float32"),
    *(
        Case(
            f"{name.lower()}_{type}",
            op(name, values(type, 3, 9, 2), 1, out="int32", output_type="int32"),
        )
        for name in ("ARG_MAX", "ARG_MIN")
        for type in ("float32", "int8", "uint8", "int32", "bool")
    ),
    Case(
        "arg_max_ties",
        op(
            "ARG_MAX",
            ints(9, 30, high=-17),
            tensor([-1], "int64"),
            out="int64",
            output_type="int64",
        ),
    ),
    # Long enough for vectors, along rows and down columns, and with many ties.
    *(
        Case(
            f"{name.lower()}_{type}_in_lanes_{axis}",
            op(name, few_values(type, 3, 19, 21), axis, out="int32", output_type="int32"),
        )
        for name in ("ARG_MAX", "ARG_MIN")
        for type in ("float32", "int8", "uint8")
        for axis in (1, 2)
    ),
    *(
        Case(f"{name.lower()}_{type}_in_lanes_{axis}", op(name, values(type, 3, 5, 21), [axis]))
        for name in ("REDUCE_MAX", "REDUCE_MIN")
        for type in ("float32", "int8", "uint8")
        for axis in (1, 2)
    ),
    Case("top_k_of_many_ties", top_k(few_values("float32", 3, 700), 150)),
    Case("arg_max_of_nothing", op("ARG_MAX", floats(2, 0), 1, out="int32"), error="no element"),
    *(
        Case(
            f"cumsum_{exclusive:d}{reverse:d}",
            op("CUMSUM", floats(2, 5, 3), 1, exclusive=exclusive, reverse=reverse),
        )
        for exclusive in (False, True)
        for reverse in (False, True)
    ),
    *(
        Case(f"cumsum_{type}", op("CUMSUM", ints(3, 7, type=type), tensor(-1)))
        for type in ("int32", "int64")
    ),
    Case("cumsum_bad_axis", op("CUMSUM", floats(2), tensor(1)), error="out of range"),
    *(
        Case(f"top_k_{type}", top_k(values(type, 2, 600), 5))
        for type in ("float32", "int8", "uint8", "int16", "int64")
    ),
    Case("top_k_all", top_k(ints(2, 2, 9, high=-17), tensor(9), "int16")),
    Case("top_k_none", top_k(floats(2, 3), 0)),
    Case(
        "top_k_nan",
        top_k(tensor([1, np.nan, -np.inf, 2]), 3),
        expected=[[np.nan, 2, 1], [1, 3, 0]],
    ),
    Case("top_k_too_many", top_k(floats(3), 4), error="k is 4"),
    Case("unique", unique(tensor([2.5, -1, 0, 2.5, -0.0, 7, -1]))),
    Case("unique_int64", unique(ints(700, type="int64"), "int64"), runs=2),
    Case("unique_empty", unique(ints(0))),
    Case("segment_sum", op("SEGMENT_SUM", floats(5, 2, 3), tensor([0, 0, 1, 2, 2]))),
    Case("segment_sum_int32", op("SEGMENT_SUM", ints(3), const([0, 1, 1]))),
    Case("segment_sum_unsorted", op("SEGMENT_SUM", floats(2), tensor([1, 0])), error="not sorted"),
    *(
        Case(
            f"unsorted_segment_{name.lower()}_{type}",
            op(
                f"UNSORTED_SEGMENT_{name}",
                values(type, 2, 3, 4),
                tensor([[2, 0, -1], [0, 2, 1]]),
                count,
            ),
        )
        for name in ("SUM", "PROD", "MAX", "MIN")
        # The integers, which are compared exactly, also have a segment with nothing in it.
        for type, count in (("float32", 3), ("int32", 4))
    ),
    Case(
        "unsorted_segment_outside",
        op("UNSORTED_SEGMENT_SUM", floats(2), tensor([0, 2]), 2),
        error="segment 2 is not below 2",
    ),
    Case(
        "unsorted_segment_mismatch",
        op("UNSORTED_SEGMENT_SUM", floats(2), [0, 1, 1], 2),
        error="the segment ids have shape [3]",
    ),
]
