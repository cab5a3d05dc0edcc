"""Ops that change how values are stored."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import const, floats, ints, op, quant, quantized, tensor, values

CASTS = [
    *(
        ("float32", to)
        for to in [
            "float16",
            "float64",
            "int8",
            "uint8",
            "int16",
            "int32",
            "int64",
            "bool",
            "complex64",
        ]
    ),
    *(
        (source, "float32")
        for source in ["float16", "float64", "uint8", "int16", "uint32", "int64", "bool"]
    ),
    ("int32", "int64"),
    ("int32", "bool"),
    ("int32", "int32"),
    ("bool", "int32"),
    ("uint16", "float16"),
    ("float64", "int32"),
    ("complex64", "int32"),
]
REQUANTIZATIONS = [
    ("int8", "uint8", 0.05, 125),
    ("uint8", "int8", 0.07, -20),
    ("int8", "int16", 0.0003, 0),
    ("int16", "int8", 9.0, 4),
    ("int16", "int32", 0.0001, 0),
]
SPARSE = np.array([[0, 0, 1, 2], [0, 0, 0, 0], [3, 0, 0, -4], [0, 5, 0, 0]])
COMPLEX = [3 + 4j, -1j, 2]


def dequantize(source):
    return op("DEQUANTIZE", source, out="float32")


CASES = [
    *(
        Case(f"cast_{a}_{b}", op("CAST", floats(3, 201, low=0, high=99, type=a), out=b))
        for a, b in CASTS
    ),
    Case("cast_truncates", op("CAST", tensor([-1.9, -0.5, 0.5, 1.9]), out="int32")),
    Case("cast_saturates", op("CAST", tensor([-np.inf, -3e9, 3e9, np.inf, np.nan]), out="int32")),
    Case("cast_wraps", op("CAST", tensor([-129, 128, 2**40 + 5], "int64"), out="int8")),
    Case("cast_through_bfloat16", op("CAST", op("CAST", floats(9), out="bfloat16"), out="float32")),
    Case("cast_int4", op("CAST", const(quantized(7, type="int4", scale=None)), out="float32")),
    Case("cast_to_string", op("CAST", floats(2), out="string"), error="the output is string"),
    Case("bitcast", op("BITCAST", floats(5), out="int32")),
    Case("bitcast_narrower", op("BITCAST", ints(5), out="uint8")),
    Case("bitcast_wider", op("BITCAST", ints(5, 2, type="int16"), out="uint32")),
    Case("bitcast_mismatch", op("BITCAST", ints(3, type="int8"), out="int32"), error="must be 4"),
    *(
        Case(f"{name.lower()}_{source}", op(name, tensor(COMPLEX, source), out=part))
        for name in ("REAL", "IMAG", "COMPLEX_ABS")
        for source, part in (("complex64", "float32"), ("complex128", "float64"))
    ),
    *(
        Case(f"quantize_{type}", op("QUANTIZE", floats(3, 201), out=quant(type, scale, zero)))
        for type, scale, zero in (("int8", 0.01, -7), ("uint8", 0.01, 99), ("int16", 5e-5, 0))
    ),
    Case(
        "quantize_per_channel",
        op(
            "QUANTIZE",
            floats(2, 3, 4),
            out=quant("int8", [0.1, 0.02, 0.01], [1, 2, -3], axis=1, shape=(2, 3, 4)),
        ),
    ),
    Case("quantize_int4", dequantize(op("QUANTIZE", floats(9), out=quant("int4", 0.2, 1)))),
    Case(
        "quantize_extremes",
        op("QUANTIZE", tensor([-np.inf, 1e30, np.inf]), out=quant("int8", 1e-9)),
        expected=[np.int8([-128, 127, 127])],
    ),
    *(
        Case(f"requantize_{a}_{b}", op("QUANTIZE", values(a, 600), out=quant(b, scale, zero)))
        for a, b, scale, zero in REQUANTIZATIONS
    ),
    Case(
        "requantize_int32_int8",
        op("QUANTIZE", ints(50, low=-9999, high=9999, scale=0.001), out=quant("int8", 0.06, 3)),
    ),
    Case("quantize_no_scale", op("QUANTIZE", floats(2), out="int8"), error="no positive"),
    *(
        Case(f"dequantize_{type}", dequantize(values(type, 3, 201)))
        for type in ("int8", "uint8", "int16", "float16")
    ),
    Case(
        "dequantize_constant_once",
        op("ADD", floats(9), dequantize(const(values("float16", 9)))),
        runs=3,
    ),
    *(
        Case(
            f"dequantize_{type}_axis_{axis}",
            dequantize(const(quantized(3, 3, 3, type=type, scale=[0.1, 0.2, 0.7], axis=axis))),
        )
        for type, axis in (("int8", 0), ("uint8", 2), ("int4", 1), ("int2", 1))
    ),
    Case(
        "dequantize_blockwise",
        dequantize(
            const(
                [[1, -8, 7, 2], [0, 3, -1, 4]],
                "int4",
                block_size=2,
                block_scales=const([[1, 2], [0.5, 4]], "float16"),
            )
        ),
        expected=[[[1, -8, 14, 4], [0, 1.5, -4, 16]]],
    ),
    Case(
        "dequantize_sparse",
        dequantize(const(SPARSE, "float16", sparse_blocks=())),
        expected=[SPARSE.astype("float32")],
    ),
    Case(
        "dequantize_resized_channels",
        dequantize(quantized(3, scale=[0.1, 0.2], shape=(2,))),
        error="scales",
    ),
    Case("densify", op("DENSIFY", const(SPARSE, "float32", sparse_blocks=()))),
    Case("densify_blocks", op("DENSIFY", const(SPARSE, "int8", sparse_blocks=(2, 2)))),
    Case("densify_dense", op("DENSIFY", floats(2)), error="not sparse"),
    Case("fake_quant", op("FAKE_QUANT", floats(50), min=-0.9, max=1.3, num_bits=8)),
    Case("fake_quant_positive", op("FAKE_QUANT", floats(50), min=0.2, max=1.0, num_bits=3)),
    Case("fake_quant_bits", op("FAKE_QUANT", floats(2), max=1.0, num_bits=40), error="num_bits"),
]
