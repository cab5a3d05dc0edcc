"""Scales that are held in tensors, the arithmetic of quant_spec, and 8-bit floats."""

import numpy as np
from flatbuffers import flexbuffers

from tests.conformance.case import Case
from tests.conformance.graph import Tensor, const, floats, ints, op, quant, quantized, tensor

TYPES = ("int2", "int4", "uint4", "int8", "uint8", "int16")


def scales(*shape, type="float32", size=1.0):
    return const(floats(*shape, low=0.01 * size, high=0.03 * size, type=type))


def blocks(type="int4", shape=(5, 10), block_shape=(2, 4), constant=True, **fields):
    """By default the last block along each axis is short."""
    grid = [-(-dim // max(size, 1)) for dim, size in zip(shape, block_shape, strict=False)]
    size = 2 ** (4 - int(type.lstrip("uint")))
    fields = {"block_scales": scales(*grid, size=size), "block_shape": block_shape} | fields
    return quantized(*shape, type=type, scale=None, constant=constant, **fields)


def dequantized(stored):
    return op("DEQUANTIZE", stored, out="float32", version=10)


def dense(x, weights, bias=None, out=None, **options):
    return op("FULLY_CONNECTED", x, weights, bias, out=out, version=17, **options)


def product(left, right, **options):
    return op("BATCH_MATMUL", left, right, out=quant("int8", 0.05, 3), version=5, **options)


def along_axes(axes, grid, block_size=0, shape=(2, 3, 8)):
    fields = {"scale_axes": axes, "block_size": block_size, "block_scales": scales(*grid)}
    return const(quantized(*shape, scale=None), **fields)


def several_axes(name, stored, spread):
    """No kernel of LiteRT's reads these. `spread` turns the scales into one for each element."""
    expected = stored.data * spread(stored.block_scales.data)
    return Case(name, dequantized(stored), expected=[expected.astype("float32")])


def with_spec(name="cint2_fp32_int4_e8m0_drq", dilation=1.5, type="int2", depth=64, version=15):
    weights = const(quantized(6, depth, type=type, scale=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6]))
    x = floats(3, depth, low=-9, high=9)
    x.data[1, :32] = 0
    x.data[2, 32:] *= 1e-3
    spec = list(flexbuffers.Dumps({"spec": name, "act_dilation": dilation}))
    return op("FULLY_CONNECTED", x, weights, const(floats(6)), version=version, quant_spec=spec)


def verified(stored, error, **options):
    real = (stored.data.astype("float32") - stored.zero_point) * (stored.scale or 1)
    reference = tensor((real + error).astype("float32"))
    options = flexbuffers.Dumps({"tolerance": 5.0, "log_if_failed": False} | options)
    return op("NumericVerify", stored, reference, out="float32", custom_options=options)


def float8_values(type):
    """Every code's value, from the definition of the format."""
    bits, bias = (3, 7) if type == "float8_e4m3fn" else (2, 15)
    exponent, mantissa = np.divmod(np.arange(128), 1 << bits)
    positive = ((exponent > 0) + mantissa / (1 << bits)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    positive[127 if bits == 3 else 124 :] = [np.nan] if bits == 3 else [np.inf, *[np.nan] * 3]
    return np.float32([*positive, *-positive])


def float8_cases(type):
    codes = Tensor(type, (256,), bytes(range(256)), constant=True)
    table = float8_values(type)
    count = np.isfinite(table[:128]).sum()
    low, high = table[: count - 1], table[1:count]
    middle = (low + high) / 2
    beyond = np.nan if type == "float8_e4m3fn" else np.inf
    given = [low, -high, middle, np.nextafter(middle, low), np.nextafter(middle, high), [1e6]]
    nearest = [low, -high, np.where(np.arange(count - 1) % 2, high, low), low, high, [beyond]]
    rounded = op("CAST", tensor(np.concatenate(given), "float32"), out=type)
    # Equality is asked for, since the tolerance for floats is that of the largest.
    exact = op(
        "EQUAL", op("CAST", rounded, out="float32"), np.float32(np.concatenate(nearest)), out="bool"
    )
    moved = op("CAST", op("REVERSE_V2", codes, [0]), out="float32")
    return [
        Case(
            f"{type}_widened",
            op("EQUAL", dequantized(codes), table, out="bool"),
            expected=[table == table],
        ),
        Case(f"{type}_rounded", exact, expected=[~np.isnan(np.concatenate(nearest))]),
        Case(f"{type}_moved", moved, expected=[table[::-1]]),
        Case(
            f"{type}_output",
            op("CAST", tensor([1.1, -3.0]), out=type),
            expected=[[1.125 if type == "float8_e4m3fn" else 1.0, -3.0]],
        ),
    ]


CENTRED = const([[-0.5]])
ERRORS = np.linspace(-0.1, 0.1, 6)
SCALED = {"refused_by": ("xnnpack", "engine", "gpu")}
MANY_AXES = along_axes((0, 1), (6, 2), 4, shape=(6, 8))

CASES = [
    *(Case(f"blocks_{type}", dequantized(blocks(type)), **SCALED) for type in TYPES),
    Case("blocks_of_an_input", dequantized(blocks("int8", constant=False)), **SCALED),
    Case("blocks_rank_4", dequantized(blocks("int2", (2, 3, 5, 7), (1, 2, 5, 3)))),
    Case("blocks_long_rows", dequantized(blocks("int4", (3, 1101), (1, 700)))),
    Case("blocks_shared_scales", dequantized(blocks(block_scales=scales(1, 3, type="float16")))),
    Case(
        "blocks_zero_points", dequantized(blocks(block_zero_points=const(ints(3, 1, type="int8"))))
    ),
    Case("blocks_centred", dequantized(blocks("int2", block_zero_points=CENTRED))),
    *(
        Case(
            f"embedding_{type}",
            op("EMBEDDING_LOOKUP", tensor([4, 0, 3]), blocks(type), out="float32", version=6),
        )
        for type in TYPES
    ),
    *(
        Case(f"dense_{type}", dense(floats(3, 10), blocks(type), const(floats(5))), **SCALED)
        for type in TYPES
    ),
    Case(
        "dense_centred_asymmetric",
        dense(
            floats(2, 3, 40, low=0),
            blocks("int2", (5, 40), (1, 16), block_zero_points=CENTRED),
            keep_num_dims=True,
            asymmetric_quantize_inputs=True,
            fused_activation_function="RELU6",
        ),
        runs=2,
    ),
    Case(
        "dense_quantized",
        dense(
            quantized(3, 10, zero_point=5),
            blocks(),
            const(ints(5, low=-900, high=900, scale=[0.001, 0.002, 0.003, 0.002, 0.001])),
            quant("int8", 0.03, -20),
            fused_activation_function="RELU",
        ),
        **SCALED,
    ),
    Case(
        "product",
        product(quantized(2, 3, 5, zero_point=2), blocks(shape=(2, 5, 10), block_shape=(1, 2, 4))),
        **SCALED,
    ),
    Case(
        "product_transposed",
        product(quantized(2, 10, 3), blocks("int8", constant=False), adj_x=True, adj_y=True),
    ),
    several_axes("axes", along_axes((0, 1), (2, 3)), lambda s: s[..., None]),
    several_axes("axes_apart", along_axes((0, 2), (16,)), lambda s: s.reshape(2, 1, 8)),
    several_axes("axes_reordered", along_axes((1, 0), (3, 2)), lambda s: s.T[..., None]),
    several_axes("axes_in_blocks", along_axes((0, 1), (2, 3, 2), 4), lambda s: s.repeat(4, 2)),
    Case(
        "axes_dense",
        dense(x := floats(3, 8), MANY_AXES),
        twin=dense(x, MANY_AXES.but(scale_axes=None, block_shape=(1, 4))),
        **SCALED,
    ),
    Case("block_shape_rank", dequantized(blocks(block_shape=(2,))), error="block_shape [2] must"),
    Case("block_shape_zero", dequantized(blocks(block_shape=(2, 0))), error="a positive size"),
    Case(
        "scale_count",
        dequantized(blocks(block_scales=scales(3, 2))),
        error="its scales: their shape [3, 2] does not fit [3, 3] blocks",
    ),
    Case(
        "zero_point_count",
        dequantized(blocks(block_zero_points=const([1]))),
        error="its zero points: their shape [1]",
    ),
    Case(
        "scale_type",
        dequantized(blocks(block_scales=const([[True]]))),
        error="its scales: their tensor",
    ),
    Case(
        "scales_at_run_time",
        dequantized(blocks(block_scales=Tensor(shape=(3, 3)))),
        error="they are not constant",
    ),
    Case(
        "axes_count", dequantized(along_axes((0, 1), (5,))), error="does not fit [2, 3, 1] blocks"
    ),
    Case("axes_repeated", dequantized(along_axes((1, 1), (9,))), error="repeated or not an axis"),
    Case("axes_unread", op("NEG", along_axes((0,), (2,))), error="or along several axes"),
    Case("spec_centred", with_spec(), **SCALED),
    Case("spec_plain", with_spec("int2_fp32_int4_e8m0_drq", 0.0), **SCALED),
    Case("spec_unknown", with_spec("int1"), error="quant_spec: 'int1' is unknown"),
    Case("spec_dilation", with_spec(dilation=-1), error="act_dilation must be"),
    Case("spec_weights", with_spec(type="int8"), error="int2 weights"),
    Case("spec_depth", with_spec(depth=48), error="a multiple of 32 long, not 48"),
    *(
        Case(f"verify_{type}", verified(quantized(6, type=type, low=0, high=100), ERRORS))
        for type in ("int8", "uint8", "int16")
    ),
    Case("verify_float16", verified(floats(6, type="float16"), ERRORS)),
    Case("verify_within_tolerance", verified(quantized(6), ERRORS, log_if_failed=True)),
    Case(
        "verify_beyond_tolerance",
        verified(quantized(6), ERRORS, log_if_failed=True, tolerance=1.0),
        error="element 0 should be",
    ),
    *float8_cases("float8_e4m3fn"),
    *float8_cases("float8_e5m2"),
]
