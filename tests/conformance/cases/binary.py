"""Elementwise ops of two or more operands."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import (
    bools,
    const,
    floats,
    ints,
    op,
    quant,
    quantized,
    strings,
    tensor,
    values,
)

BROADCASTS = {
    "same": ((3, 401), (3, 401)),
    "scalar_left": ((), (2, 7)),
    "scalar_right": ((2, 7), ()),
    "scalars": ((), ()),
    "channels": ((2, 3, 3, 5), (5,)),
    "outer": ((4, 1), (1, 3)),
    "alternating": ((2, 1, 3, 1, 2, 1), (3, 1, 2, 1, 3)),
    "empty": ((2, 0, 3), (1, 3)),
}
ARITHMETIC = ("ADD", "SUB", "MUL")
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
LOWEST = -(2**63)


def quantized_case(name, type, out_scale, **options):
    """The operands are about 6 and 4 in magnitude, whatever the type."""
    fine = 1 / 256 if type == "int16" else 1
    zero = {"int8": (-3, 5, -9), "uint8": (120, 131, 100), "int16": (0, 0, 0)}[type]
    a = quantized(2, 5, 67, type=type, scale=0.05 * fine, zero_point=zero[0])
    b = quantized(5, 1, type=type, scale=0.031 * fine, zero_point=zero[1])
    result = op(name, a, b, out=quant(type, out_scale * fine, zero[2]), **options)
    return Case("_".join([name, type, *options.values()]).lower(), result)


def prelu_int16(slope_type, slope_scale):
    x = quantized(2, 5, 7, type="int16", scale=2e-4)
    slopes = const(quantized(7, type=slope_type, scale=slope_scale))
    real = x.data * x.scale * np.where(x.data < 0, slopes.data * slope_scale, 1)
    result = op("PRELU", x, slopes, out=quant("int16", 3e-4))
    return Case(f"prelu_int16_{slope_type}", result, expected=[np.int16(np.round(real / 3e-4))])


def divisors(type):
    return tensor([-7, -2, -1, 1, 3], type)


def few(*shape, type):
    """So few distinct values that some are equal."""
    return tensor(ints(*shape, low=0, high=3).data, type)


WIDE_OPERANDS = ([-1, 5, 0, 0, 2**62], [3, -2, 7, 0, 6])

CASES = [
    *(
        Case(f"sub_{name}", op("SUB", floats(*a), floats(*b)))
        for name, (a, b) in BROADCASTS.items()
    ),
    Case(
        "add_rank_8",
        op("ADD", tensor(np.ones((2, 1) * 4, "float32")), tensor(np.ones((1, 2) * 4, "float32"))),
        expected=[np.full((2,) * 8, 2, "float32")],
    ),
    Case(
        "add_with_activation",
        op("ADD", floats(2, 3), const(floats(3)), fused_activation_function="RELU"),
        taken_by="xnnpack",
    ),
    Case("mul_relu6", op("MUL", floats(40, high=5), floats(40), fused_activation_function="RELU6")),
    Case("div_relu_n1", op("DIV", floats(9), floats(9), fused_activation_function="RELU_N1_TO_1")),
    Case("sub_int32_relu6", op("SUB", ints(30), ints(30), fused_activation_function="RELU6")),
    *(
        Case(name.lower(), op(name, floats(2, 3, 5), floats(3, 1)))
        for name in [
            "DIV",
            "SQUARED_DIFFERENCE",
            "MAXIMUM",
            "MINIMUM",
            "FLOOR_DIV",
            "FLOOR_MOD",
            "PRELU",
        ]
    ),
    Case("pow", op("POW", floats(2, 5, low=0.1), floats(5))),
    *(Case(f"pow_{power}", op("POW", floats(3, 201), float(power))) for power in (2, 3, 4)),
    Case("pow_int32", op("POW", ints(4, 5, low=-4, high=4), [0, 1, 2, 5, 9])),
    *(
        Case(f"atan2_{type}", op("ATAN2", floats(9, type=type), floats(9, type=type)))
        for type in ("float32", "float64")
    ),
    *(
        Case(f"{name.lower()}_{type}", op(name, ints(3, 200, type=type), ints(200, type=type)))
        for name in (*ARITHMETIC, "MAXIMUM", "MINIMUM")
        for type in ("int32", "int64")
    ),
    Case("add_plain_int16", op("ADD", ints(9, type="int16"), ints(9, type="int16"))),
    Case("add_float16", op("ADD", few(9, type="float16"), few(9, type="float16"))),
    Case("mul_uint32", op("MUL", ints(9, type="uint32"), ints(9, type="uint32"))),
    Case(
        "mul_complex", op("MUL", tensor([1 + 2j, -3j], "complex64"), const([2 - 1j], "complex64"))
    ),
    Case("squared_difference_int32", op("SQUARED_DIFFERENCE", ints(9), ints(9))),
    *(
        Case(f"{name.lower()}_{type}", op(name, ints(6, 1, type=type), divisors(type)))
        for name, types in (
            ("DIV", "int32"),
            ("FLOOR_DIV", "int8 int16 int32"),
            ("FLOOR_MOD", "int8 int16 int32 int64"),
        )
        for type in types.split()
    ),
    *(
        quantized_case(name, type, 0.11)
        for name in ARITHMETIC
        for type in ("int8", "uint8", "int16")
    ),
    quantized_case("ADD", "uint8", 0.07, fused_activation_function="RELU6"),
    quantized_case("MUL", "int8", 0.07, fused_activation_function="RELU"),
    quantized_case("SQUARED_DIFFERENCE", "int8", 0.5),
    *(quantized_case("PRELU", type, 0.1) for type in ("int8", "uint8")),
    *(prelu_int16(type, scale) for type, scale in (("int8", 0.004), ("int16", 2e-5))),
    Case(
        "prelu_int16_without_scales",
        op("PRELU", ints(3, type="int16"), ints(3, type="int16")),
        error="no positive quantisation scale",
    ),
    Case(
        "div_uint8",
        op(
            "DIV",
            values("uint8", 40),
            quantized(40, type="uint8", low=9),
            out=quant("uint8", 0.03, 99),
        ),
    ),
    *(
        Case(f"maximum_{type}", op("MAXIMUM", values(type, 3, 9), values(type, 9)))
        for type in ("int8", "uint8", "int16")
    ),
    *(
        Case(
            f"{name.lower()}_{type}", op(name, few(4, 9, type=type), few(9, type=type), out="bool")
        )
        for name in COMPARISONS
        for type in ("float32", "int64")
    ),
    Case(
        "less_with_different_scales",
        op("LESS", quantized(99, scale=0.5), quantized(99, scale=0.25, zero_point=9), out="bool"),
    ),
    Case("equal_nan", op("EQUAL", tensor([np.nan, 0.0]), [np.nan, -0.0], out="bool")),
    Case("equal_bool", op("EQUAL", bools(9), bools(9), out="bool")),
    Case("equal_strings", op("EQUAL", strings(4, 6), strings(6), out="bool")),
    Case("not_equal_strings", op("NOT_EQUAL", strings(12), ["gear"], out="bool")),
    *(
        Case(name.lower(), op(name, bools(4, 1), bools(7)))
        for name in ("LOGICAL_AND", "LOGICAL_OR")
    ),
    *(
        Case(
            f"{name.lower()}_{type}",
            op(name, quantized(60, type=type, scale=None), ints(60, low=-2, high=40, type=type)),
        )
        for name in ("BITWISE_XOR", "RIGHT_SHIFT")
        for type in ("int8", "uint8", "uint16", "int32", "uint32")
    ),
    *(
        Case(f"stablehlo_{name.lower()}", op(f"STABLEHLO_{name}", ints(9), ints(9, low=0, high=9)))
        for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND", "SHIFT_LEFT")
    ),
    *(
        Case(
            f"stablehlo_{name.lower()}_{type}",
            op(f"STABLEHLO_{name}", *(tensor(np.array(row).astype(type)) for row in WIDE_OPERANDS)),
        )
        for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND")
        for type in ("uint64", "bool", "float64")
        if (name, type) != ("AND", "float64")
    ),
    Case("add_n", op("ADD_N", floats(2, 5), floats(2, 5), floats(2, 5))),
    Case("add_n_int32", op("ADD_N", ints(700), ints(700))),
    *(
        Case(
            f"select_v2_{type}",
            op("SELECT_V2", bools(2, 1, 5), values(type, 3, 1), values(type), out=values(type)),
        )
        for type in ("float32", "int8", "int16", "int64", "bool")
    ),
    *(
        Case(
            f"select_{name}", op("SELECT", bools(*shape), floats(4, 4), floats(4, 4), out="float32")
        )
        for name, shape in (("elements", (4, 4)), ("rows", (4,)), ("all", ()))
    ),
    Case("add_wraps", op("ADD", tensor([2**31 - 1]), [1]), expected=[[-(2**31)]]),
    *(
        Case(
            f"{name.lower()}_lowest_by_minus_one",
            op(name, tensor([LOWEST], "int64"), const([-1], "int64")),
            expected=[np.int64([result])],
        )
        for name, result in (("DIV", LOWEST), ("FLOOR_DIV", LOWEST), ("FLOOR_MOD", 0))
    ),
    *(
        Case(f"{name.lower()}_by_zero", op(name, ints(2), tensor([1, 0])), error="divided by zero")
        for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD")
    ),
    Case("pow_negative", op("POW", ints(2), [1, -1]), error="negative power"),
    Case("add_mismatch", op("ADD", floats(2), floats(3)), error="do not broadcast"),
    Case("add_mixed_types", op("ADD", floats(2), ints(2)), error="must be float32"),
    Case("add_no_scale", op("ADD", quantized(2), ints(2, type="int8")), error="no positive"),
    Case(
        "add_tanh",
        op("ADD", floats(2), floats(2), fused_activation_function="TANH"),
        error="the fused activation must be",
    ),
    Case("less_to_float", op("LESS", floats(2), floats(2)), error="must be bool"),
    Case("add_n_mismatch", op("ADD_N", floats(2), floats(3)), error="must have [2]"),
    Case(
        "select_mismatch",
        op("SELECT", bools(3), floats(2, 3), floats(2, 3), out="float32"),
        error="the condition has shape [3]",
    ),
]
