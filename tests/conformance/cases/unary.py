"""Elementwise ops of one operand, and random ops."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import bools, floats, ints, op, quant, quantized, tensor

ANY_SIGN = "ABS NEG SQUARE SIGN EXP SIN COS FLOOR CEIL ROUND ELU HARD_SWISH TANH LOGISTIC"
CLAMPS = "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1"
EXTREMES = [-np.inf, -1e30, -100.0, -0.0, 0.0, 1e-30, 100.0, 1e30, np.inf]

# The op, the types that LiteRT has for it, and the output's largest magnitude.
QUANTIZED = [
    ("ABS", "int8 int16", 5),
    ("EXP", "int8 int16", 40),
    ("ELU", "int8", 4),
    ("HARD_SWISH", "int8 uint8", 4),
    ("TANH", "int8 uint8 int16", 1),
    ("RELU", "int8 uint8 int16", 3),
    ("RELU6", "int8 uint8 int16", 7),
    ("RELU_N1_TO_1", "int8 uint8", 2),
    ("RELU_0_TO_1", "int8 uint8", 2),
]


def spanning(type, magnitude, low=None):
    """Up to 1,000 values, evenly spread from -magnitude, or from the stored value `low`."""
    limits = np.iinfo(type)
    stored = np.unique(np.linspace(low or limits.min, limits.max, 1000).astype(type))
    spec = covering(type, magnitude)
    return tensor(stored, scale=spec.scale, zero_point=spec.zero_point)


def covering(type, magnitude):
    return quant(type, magnitude / (32768 if type == "int16" else 128), 128 * (type == "uint8"))


CASES = [
    *(
        Case(name.lower(), op(name, floats(3, 187, low=-7, high=7)))
        for name in f"{ANY_SIGN} {CLAMPS}".split()
    ),
    *(
        Case(name.lower(), op(name, floats(2, 19, low=0.01, high=9)))
        for name in ("SQRT", "RSQRT", "LOG")
    ),
    *(
        Case(f"{name.lower()}_{type}", op(name, spanning(type, 4.3), out=covering(type, magnitude)))
        for name, types, magnitude in QUANTIZED
        for type in types.split()
    ),
    *(
        Case(
            f"{name.lower()}_{type}",
            op(name, spanning(type, 4.3, low=1), out=covering(type, magnitude)),
        )
        for name, magnitude in (("SQRT", 3), ("RSQRT", 6), ("LOG", 4))
        for type in ("int8", "int16")
    ),
    *(
        Case(f"logistic_{type}", op("LOGISTIC", spanning(type, 9), out=quant(type, scale, zero)))
        for type, scale, zero in (("int8", 2**-8, -128), ("uint8", 2**-8, 0), ("int16", 2**-15, 0))
    ),
    *(
        Case(
            f"leaky_relu_{type}",
            op("LEAKY_RELU", spanning(type, 4), out=covering(type, 3), alpha=0.3),
        )
        for type in ("int8", "uint8", "int16")
    ),
    Case("leaky_relu", op("LEAKY_RELU", floats(37), alpha=0.2)),
    Case("leaky_relu_steep", op("LEAKY_RELU", floats(37), alpha=-1.5)),
    Case("gelu", op("GELU", floats(37, low=-6, high=6))),
    Case("gelu_far_out", op("GELU", tensor([-1e9, -100.0, -7.0, 1.0] * 4))),
    Case("gelu_approximate", op("GELU", floats(37, low=-6, high=6), approximate=True)),
    *(
        Case(f"gelu_{type}", op("GELU", spanning(type, 4), out=covering(type, 5)))
        for type in ("int8", "uint8", "int16")
    ),
    Case("round_halves_to_even", op("ROUND", tensor([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5]))),
    Case("tanh_extremes", op("TANH", tensor(EXTREMES))),
    Case("logistic_extremes", op("LOGISTIC", tensor(EXTREMES))),
    Case("logical_not", op("LOGICAL_NOT", bools(3, 5))),
    Case("abs_int32", op("ABS", ints(9))),
    Case("abs_plain_int16", op("ABS", ints(9, type="int16"))),
    Case("neg_int64", op("NEG", ints(9, low=-(2**60), high=2**60, type="int64"))),
    Case(
        "neg_lowest_wraps", op("NEG", tensor([-(2**63)], "int64")), expected=[np.int64([-(2**63)])]
    ),
    Case("sign_int32", op("SIGN", ints(9, low=-2, high=2))),
    Case("sign_float64", op("SIGN", tensor([-1e-300, 0, 1e300], "float64"))),
    Case("floor_float16", op("FLOOR", floats(9, type="float16"))),
    Case("scalar", op("EXP", floats())),
    Case("empty", op("TANH", floats(2, 0))),
    Case("rank_8", op("RELU", floats(2, 1, 2, 1, 2, 1, 2, 3))),
    Case("unsupported_type", op("TANH", ints(3)), error="the input is int32"),
    Case("wrong_output_type", op("ABS", floats(3), out="int32"), error="must be float32"),
    Case("no_scale", op("RELU", quantized(3), out="int8"), error="no positive quantisation scale"),
    # The second run continues the stream.
    Case("random_uniform", op("RANDOM_UNIFORM", [3, 5], out="float32", seed=7, seed2=-9), runs=2),
    Case("random_normal", op("RANDOM_STANDARD_NORMAL", tensor([9]), out="float32", seed=3)),
    Case("multinomial", op("MULTINOMIAL", floats(3, 6), 7, out="int64", seed=1, seed2=2), runs=2),
    Case(
        "multinomial_no_class", op("MULTINOMIAL", floats(3, 0), 7, out="int32"), error="no classes"
    ),
]
