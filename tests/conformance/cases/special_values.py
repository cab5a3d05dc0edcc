"""What ops make of NaN, infinities, signed zeros and huge numbers. NumPy gives the answers.

test_special_values.py plants such values in every other case too.
"""

import math

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import floats, op, quant, tensor

LARGEST = float(np.finfo("float32").max)
SIZES = [0.0, 1e-30, 0.5, 3.0, 100.0, 1e30, 2e38, LARGEST, np.inf]
# An odd number, so that copies of the list meet every lane of a vector, and a partial last one.
VALUES = np.float32([np.nan, *SIZES, *(-size for size in SIZES)])


def logistic(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return np.maximum(x, -100) * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


UNARY = {
    "ABS": np.abs,
    "NEG": np.negative,
    "SQUARE": np.square,
    "SIGN": np.sign,
    "SQRT": np.sqrt,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "EXP": np.exp,
    "LOG": np.log,
    "SIN": np.sin,
    "COS": np.cos,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "ROUND": np.round,
    "TANH": np.tanh,
    "LOGISTIC": logistic,
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
    "GELU": gelu,
    "HARD_SWISH": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
}
BINARY = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "SQUARED_DIFFERENCE": lambda x, y: (x - y) ** 2,
    "POW": np.power,
    "ATAN2": np.arctan2,
    "FLOOR_DIV": lambda x, y: np.floor(x / y),
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "GREATER_EQUAL": np.greater_equal,
}
REDUCTIONS = {
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
    "SUM": np.sum,
    "MEAN": np.mean,
    "ARG_MAX": np.argmax,
    "ARG_MIN": np.argmin,
}


def case(name, build, function, *arrays, type="float32"):
    """`function` is computed in float64, and rounded to the output's type."""
    with np.errstate(all="ignore"):
        arrays = [array.astype(type) for array in arrays]
        result = build(*map(tensor, arrays))
        expected = function(*(array.astype("float64") for array in arrays)).astype(result.type)
    return Case(name.lower(), result, expected=[expected], per_element=True)


def unary(name, function, type="float32", label=None, **options):
    label = f"{label or name}_{type}"
    return case(label, lambda x: op(name, x, **options), function, np.tile(VALUES, 5), type=type)


def binary(name, function, label, left, right, **options):
    out = "bool" if function(1.0, 1.0).__class__ is np.bool_ else None
    return case(
        f"{name}_{label}", lambda x, y: op(name, x, y, out=out, **options), function, left, right
    )


def rows_with_specials(length):
    """A row for each place of each value that is not finite, and rows of nothing else."""
    specials = (np.nan, np.inf, -np.inf)
    rows = np.repeat(floats(1, length).data, len(specials) * (length + 1), axis=0)
    for block, value in zip(np.split(rows, len(specials)), specials, strict=True):
        np.fill_diagonal(block, value)
        block[-1] = value
    return rows


def reduction(name, function, length, axis):
    rows = rows_with_specials(length)
    out = "int32" if name.startswith("ARG") else None
    return case(
        f"{name}_of_{length}_along_{axis}",
        lambda x: op(name, x, [axis], out=out),
        lambda x: function(x, axis),
        rows if axis else rows.T.copy(),
    )


def pool(name, function, window, channels, activation="NONE", bounds=(-np.inf, np.inf)):
    rows = rows_with_specials(window * window)
    # Each image is two windows wide, so that none is a reduction of the whole.
    images = np.tile(rows.reshape(-1, window, window, 1), (1, 1, 2, channels))
    options = {"filter_height": window, "filter_width": window, "padding": "VALID"}
    options |= {"stride_h": window, "stride_w": window, "fused_activation_function": activation}
    return case(
        f"{name}_{window}_{channels}_{activation}",
        lambda x: op(name, x, **options),
        lambda x: function(x.reshape(-1, 1, window, 2, window, channels), (2, 4)).clip(*bounds),
        images,
    )


def stored(type, zero_point):
    """A NaN is quantised to the lowest value."""
    limits = np.iinfo(type)

    def quantize(x):
        return np.nan_to_num(np.round(x / 0.3) + zero_point, nan=-np.inf).clip(
            limits.min, limits.max
        )

    out = quant(type, 0.3, zero_point)
    return case(
        f"quantize_{type}", lambda x: op("QUANTIZE", x, out=out), quantize, np.tile(VALUES, 5)
    )


ALL_PAIRS = np.meshgrid(VALUES, VALUES)
EXACT_IN_HALF = ("SIGN", "RELU", "RELU6", "ABS", "SQRT", "FLOOR")

CASES = [
    *(unary(name, function) for name, function in UNARY.items()),
    *(unary(name, UNARY[name], "float16") for name in EXACT_IN_HALF),
    unary("LEAKY_RELU", lambda x: np.where(x < 0, x / 4, x), alpha=0.25),
    unary(
        "GELU",
        lambda x: x * logistic(1.5957691216 * (x + 0.044715 * x**3)),
        label="gelu_approximate",
        approximate=True,
    ),
    case("swish", lambda x: op("MUL", x, op("LOGISTIC", x)), lambda x: x * logistic(x), VALUES),
    case(
        "minimum_and_maximum_as_clamp",
        lambda x: op("MINIMUM", op("MAXIMUM", op("ADD", x, 1.0), 0.0), 6.0),
        lambda x: np.clip(x + 1, 0, 6),
        VALUES,
    ),
    *(binary(name, function, "pairs", *ALL_PAIRS) for name, function in BINARY.items()),
    binary(
        "PRELU",
        lambda x, y: np.where(x < 0, x * y, x),
        "finite_slopes",
        *np.meshgrid(VALUES, VALUES[np.isfinite(VALUES)]),
    ),
    *(
        binary(name, BINARY[name], label, *operands)
        for name in ("MAXIMUM", "MINIMUM")
        for label, operands in {
            "column_left": (VALUES[:, None], ALL_PAIRS[0]),
            "column_right": (ALL_PAIRS[0], VALUES[:, None]),
        }.items()
    ),
    binary(
        "ADD",
        lambda x, y: np.clip(x + y, 0, 6),
        "relu6",
        *ALL_PAIRS,
        fused_activation_function="RELU6",
    ),
    *(
        reduction(name, function, length, axis)
        for name, function in REDUCTIONS.items()
        for length, axis in ((3, 1), (37, 1), (5, 0))
    ),
    *(
        pool(name, function, window, channels)
        for name, function in (("MAX_POOL_2D", np.max), ("AVERAGE_POOL_2D", np.mean))
        for window, channels in ((2, 3), (3, 19), (2, 37), (5, 5))
    ),
    pool("MAX_POOL_2D", np.max, 2, 8, "RELU6", (0, 6)),
    pool("AVERAGE_POOL_2D", np.mean, 2, 8, "RELU6", (0, 6)),
    stored("int8", -3),
    stored("uint8", 120),
    case(
        "local_response_stays_local",
        lambda x: op("LOCAL_RESPONSE_NORMALIZATION", x, radius=1, bias=1.0, alpha=1.0, beta=0.5),
        lambda x: x / np.sqrt(1 + np.convolve(x.ravel() ** 2, [1, 1, 1], "same")),
        np.float32([[[[1, 1e18, 2, 3, 4, np.inf, 1, 2, 3, np.nan, 3, 2, 1]]]]),
    ),
]
