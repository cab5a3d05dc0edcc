"""Nodes on either side of what the XNNPACK delegate takes."""

from tests.conformance.case import Case
from tests.conformance.graph import const, floats, ints, op, quant, quantized, values


def taken(name, graph):
    return Case(name, graph, taken_by="xnnpack")


def refused(name, graph):
    return Case(name, graph, refused_by="xnnpack")


def split_with_unused_outputs():
    return op("SPLIT", 1, floats(2, 9), out=["float32"] * 3, num_splits=3)[1]


def quantized_add(scale):
    return op("ADD", quantized(40, scale=scale), quantized(40), out=quant("int8", 0.1))


def normalised_picture(pixels, offsets, is_offset_first):
    """The rows of so few channels are joined into longer ones."""
    operands = (const(offsets), pixels) if is_offset_first else (pixels, const(offsets))
    return op("SUB", *operands, fused_activation_function="RELU")


CASES = [
    *(
        taken(
            f"normalised_{type}_picture_{first}",
            normalised_picture(values(type, 2, 23, 27, 3), values(type, 1, 3), first),
        )
        for type in ("float32", "int8", "uint8")
        for first in (False, True)
    ),
    *(
        taken(f"{name.lower()}_by_constant", op(name, ints(30), 7))
        for name in ("FLOOR_DIV", "FLOOR_MOD")
    ),
    *(
        refused(f"{name.lower()}_by_negative", op(name, ints(30), -7))
        for name in ("FLOOR_DIV", "FLOOR_MOD")
    ),
    taken("shift_by_constant", op("RIGHT_SHIFT", ints(30, low=-999, high=999), 3)),
    refused("shift_by_data", op("RIGHT_SHIFT", ints(30), ints(30, low=0, high=9))),
    *(
        taken(f"cast_{type}", op("CAST", ints(99, high=127, type=type), out="float32"))
        for type in ("int8", "uint8")
    ),
    refused("cast_quantized", op("CAST", quantized(9, zero_point=3), out="float32")),
    taken("add_with_distant_scales", quantized_add(1e-6)),
    taken("split_with_unused_outputs", split_with_unused_outputs()),
    taken(
        "concatenate_many", op("CONCATENATION", *(floats(2, 1 + n % 3) for n in range(31)), axis=1)
    ),
    taken(
        "product_in_rank_6",
        op(
            "RESHAPE",
            op("FULLY_CONNECTED", op("RESHAPE", floats(48), [6, 8]), const(floats(4, 8)), None),
            [1, 1, 2, 3, 1, 4],
        ),
    ),
    taken("rank_6", op("ABS", floats(1, 2, 1, 2, 1, 2))),
    refused("rank_7", op("ABS", floats(1, 2, 1, 2, 1, 2, 1))),
    *(
        taken(
            f"batch_of_dynamic_range_matrices_{adj_y}",
            op("BATCH_MATMUL", floats(3, 5, 8), const(quantized(3, 8, 8, low=-127)), adj_y=adj_y),
        )
        for adj_y in (False, True)
    ),
]
