"""Pooling and resizing."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import Graph, floats, op, quant, tensor, values
from tests.conformance.oracle import run_litert
from tests.conformance.serialize import serialize

INT_MAX = 2**31 - 1
TYPES = ("float32", "int8", "uint8", "int16")
POOLS = {"average": "AVERAGE_POOL_2D", "max": "MAX_POOL_2D", "l2": "L2_POOL_2D"}
RESIZES = {"bilinear": "RESIZE_BILINEAR", "nearest": "RESIZE_NEAREST_NEIGHBOR"}
MODES = {
    "plain": {"align_corners": False},
    "corners": {"align_corners": True},
    "centres": {"half_pixel_centers": True},
}
POOLED = [("l2", "float32"), *((kind, type) for kind in ("average", "max") for type in TYPES)]


def pool(kind, x, filter=(3, 2), stride=(2, 1), padding="SAME", activation="NONE", out=None):
    return op(
        POOLS[kind],
        x,
        out=out,
        filter_height=filter[0],
        filter_width=filter[1],
        stride_h=stride[0],
        stride_w=stride[1],
        padding=padding,
        fused_activation_function=activation,
    )


def resize(kind, x, size, mode="plain"):
    return op(RESIZES[kind], x, size, **MODES[mode])


def rescaled(name, type, make):
    """The output has its own scale, which LiteRT ignores. Its float kernel gives the answer."""
    x = values(type, 2, 5, 4, 9)
    out = quant(type, 0.03, {"int8": 9, "uint8": 100, "int16": 0}[type])
    real = np.float32((x.data.astype("int32") - x.zero_point) * x.scale)
    (result,) = run_litert(serialize(Graph(make(tensor(real), None))), [real])
    stored = (np.round(result / out.scale) + out.zero_point).clip(
        np.iinfo(type).min, np.iinfo(type).max
    )
    return Case(f"{name}_rescaled_{type}", make(x, out), expected=[stored.astype(type)])


SQUARE = tensor([[[[1.0], [2.0]], [[3.0], [6.0]]]])

CASES = [
    # The last window stops short of the edge on one axis, and needs padding on the other.
    Case(
        "average_pool_same_skipping",
        pool("average", values("float32", 1, 9, 7, 2), (2, 4), (3, 2)),
        taken_by="xnnpack",
    ),
    *(Case(f"{kind}_pool_{type}", pool(kind, values(type, 2, 7, 5, 19))) for kind, type in POOLED),
    *(
        Case(
            f"{kind}_pool_valid_{type}",
            pool(kind, values(type, 1, 7, 8, 3), (2, 3), (3, 2), "VALID", "RELU"),
        )
        for kind, type in POOLED
    ),
    Case(
        "average_pool_global",
        pool("average", values("int8", 1, 20, 20, 4), (20, 20), (1, 1), "VALID"),
    ),
    Case("max_pool_one_pixel", pool("max", floats(1, 5, 5, 2), (1, 1), (2, 2))),
    Case(
        "average_pool_huge_filter",
        pool("average", SQUARE, (INT_MAX, INT_MAX), (1, 1)),
        expected=[np.full((1, 2, 2, 1), 3, "float32")],
    ),
    Case(
        "max_pool_huge_stride",
        pool("max", SQUARE, (2, 2), (INT_MAX, INT_MAX)),
        expected=[[[[[6.0]]]]],
    ),
    Case("pool_zero_filter", pool("average", SQUARE, filter=(0, 1)), error="the filter size is 0"),
    Case("pool_negative_stride", pool("max", SQUARE, stride=(1, -1)), error="the stride is -1"),
    Case("pool_wrong_rank", pool("max", floats(4, 4)), error="rank must be 4"),
    Case("pool_wrong_output_type", pool("max", SQUARE, out="int8"), error="the output is int8"),
    Case("l2_pool_int8", pool("l2", values("int8", 1, 4, 4, 1)), error="the input is int8"),
    # LiteRT's reference kernel for int8 rounds the scale to ten bits, unlike its usual one.
    *(
        Case(
            f"{kind}_{mode}_{type}",
            resize(kind, values(type, 2, 3, 8, 5), [7, 5], mode),
            reference_kernels=(kind, type) != ("bilinear", "int8"),
        )
        for kind in RESIZES
        for mode in MODES
        for type in TYPES
    ),
    *(
        Case(f"{kind}_doubled", resize(kind, floats(1, 4, 3, 40), [8, 6], "centres"))
        for kind in RESIZES
    ),
    *(
        Case(f"{kind}_from_one_pixel", resize(kind, floats(2, 1, 1, 3), [3, 2], "centres"))
        for kind in RESIZES
    ),
    *(
        Case(f"{kind}_to_one_pixel", resize(kind, floats(2, 4, 3, 3), [1, 1], "corners"))
        for kind in RESIZES
    ),
    *(
        Case(f"{kind}_size_as_input", resize(kind, floats(1, 2, 3, 1), tensor([5, 4])))
        for kind in RESIZES
    ),
    Case("resize_to_nothing", resize("bilinear", SQUARE, [0, 2]), error="must be positive"),
    Case("resize_from_nothing", resize("nearest", floats(1, 0, 2, 1), [2, 2]), error="no pixels"),
    Case(
        "resize_too_large", resize("nearest", SQUARE, tensor([INT_MAX, 2])), error="over the limit"
    ),
    Case("resize_short_size", resize("bilinear", SQUARE, [2]), error="must have [2]"),
    Case(
        "bilinear_both_modes",
        op("RESIZE_BILINEAR", SQUARE, [3, 5], align_corners=True, half_pixel_centers=True),
        twin=resize("bilinear", SQUARE, [3, 5], "corners"),
        taken_by=("xnnpack", "gpu"),
    ),
    *(
        rescaled(name, type, make)
        for type in TYPES[1:]
        for name, make in {
            "average_pool": lambda x, out: pool("average", x, out=out),
            "average_pool_whole": lambda x, out: pool("average", x, (5, 4), (5, 4), out=out),
            "average_pool_one_pixel": lambda x, out: pool("average", x, (1, 1), (1, 1), out=out),
            "max_pool": lambda x, out: pool("max", x, activation="RELU6", out=out),
            "bilinear": lambda x, out: op("RESIZE_BILINEAR", x, [10, 8], out=out),
            "nearest": lambda x, out: op("RESIZE_NEAREST_NEIGHBOR", x, [7, 9], out=out),
        }.items()
    ),
]
