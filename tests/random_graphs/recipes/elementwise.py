"""Recipes for ops on single elements. Each adds one op, with any that must come before it."""

import numpy as np

from tests.conformance.graph import Tensor, const, like, op
from tests.random_graphs import tolerance
from tests.random_graphs.builder import ANY, FLOAT, ONE, QUANTIZED, broadcast, fixed, is_small

CLAMPS = ("RELU", "RELU6", "RELU_N1_TO_1")
FLOAT_UNARY = {
    **dict.fromkeys(
        ("ABS", "NEG", "CEIL", "FLOOR", "ROUND", "RELU_0_TO_1", *CLAMPS), tolerance.exact
    ),
    "SQUARE": tolerance.rounded,
    **dict.fromkeys(
        ("ELU", "HARD_SWISH", "LOGISTIC", "TANH", "SIN", "COS"), tolerance.cancelling_function
    ),
}


def activation(g, clamp=None):
    return {"fused_activation_function": clamp or g.choice(("NONE", "NONE", "NONE", *CLAMPS))}


def unary(g, name, x, bound, out=None, **options):
    bound = bound if x.type in FLOAT else tolerance.one_step
    return g.add(name, [x], g.shapes[x], bound, out, **options)


def float_unary(g, x=None):
    name = g.choice(list(FLOAT_UNARY))
    return unary(g, name, x or g.pick(FLOAT), FLOAT_UNARY[name])


def gelu(g):
    unary(g, "GELU", g.pick(FLOAT), tolerance.cancelling_function, approximate=g.chance(0.3))


def positive(g, x):
    size = unary(g, "ABS", x, tolerance.exact)
    return g.add(
        "ADD", [size, g.shared("half", lambda: const(0.5))], g.shapes[x], tolerance.rounded
    )


def restricted_function(g):
    x, name = g.pick(FLOAT), g.choice(("SQRT", "RSQRT", "LOG", "EXP"))
    x = unary(g, "RELU6", x, tolerance.exact) if name == "EXP" else positive(g, x)
    unary(g, name, x, tolerance.cancelling_function if name == "LOG" else tolerance.function)


def unit_range(type, signed=False):
    """The quantisation that the format prescribes for outputs from 0 or -1 to 1."""
    if type in FLOAT:
        return None
    zero_point = (0 if signed else -128) + (128 if type == "uint8" else 0)
    return Tensor(type, scale=1 / 128 if signed else 1 / 256, zero_point=zero_point)


def quantized_unary(g):
    name = g.choice(("LOGISTIC", "TANH", "ELU", "HARD_SWISH", *CLAMPS))
    x = g.pick(("int8",) if name == "ELU" else QUANTIZED)
    if name in ("LOGISTIC", "TANH"):
        out = unit_range(x.type, signed=name == "TANH")
    else:
        out = like(x) if g.chance(0.5) else g.output(x.type, x.scale * g.random.uniform(0.7, 1.5))
    unary(g, name, x, tolerance.one_step, out)


def leaky_relu(g):
    x = g.pick(ANY)
    out = g.output(x.type, x.scale and x.scale * g.random.uniform(0.7, 1.5))
    unary(g, "LEAKY_RELU", x, tolerance.rounded, out, alpha=g.choice((0.01, 0.2, 0.5, 1.5)))


def prelu(g):
    x = g.pick(FLOAT, ranks=(1, 2, 3, 4), where=lambda shape: shape[-1].fixed)
    shape = g.shapes[x]
    alpha = g.constant("float32", (1,) * g.between(0, len(shape) - 1) + (shape[-1].stored,))
    g.add("PRELU", [x, alpha], shape, tolerance.rounded)


def partner(g, x):
    """A tensor that broadcasts with `x`: an earlier one, a constant or a new input."""
    shape = g.shapes[x]

    def fits(other):
        joint = broadcast(shape, g.shapes[other])
        return other.type == x.type and joint is not None and is_small(joint)

    if g.chance(0.5):
        return g.choice([x, *filter(fits, g.pool)])
    dims = [ONE if g.chance(0.3) else d for d in shape[g.between(0, len(shape)) :]]
    if g.chance(0.7) or not dims:
        return g.constant(x.type, [d.stored if d.fixed else 1 for d in dims])
    if len(dims) == len(shape) < 5 and g.chance(0.5):
        dims = [*fixed(2), *dims]
    return g.input(x.type, tuple(dims))


def binary(g, name, x, y, bound, out=None, **options):
    return g.add(name, [x, y], broadcast(g.shapes[x], g.shapes[y]), bound, out, **options)


def calculate(g, name, x, y, **options):
    """Float arithmetic on tensors or numbers. Operands that commute come in either order."""
    x, y = (v if isinstance(v, Tensor) else g.literal(v) for v in (x, y))
    if name not in ("SUB", "DIV", "POW") and g.chance(0.5):
        x, y = y, x
    bound = tolerance.function if name == "POW" else tolerance.rounded
    return binary(g, name, x, y, bound, **options)


def apply(g, name, x):
    """A function that keeps the quantisation."""
    return unary(g, name, x, FLOAT_UNARY.get(name, tolerance.function))


def arithmetic(g):
    x, name = g.pick(ANY), g.choice(("ADD", "SUB", "MUL"))
    x, y = g.random.sample([x, partner(g, x)], 2)
    if x.type in FLOAT:
        return binary(g, name, x, y, tolerance.rounded, **activation(g))
    scale = x.scale * y.scale * 100 if name == "MUL" else x.scale + y.scale
    out = g.output(x.type, scale * g.random.uniform(0.5, 1.5))
    return binary(g, name, x, y, tolerance.one_step, out, **activation(g))


def float_binary(g):
    x, name = g.pick(FLOAT), g.choice(("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "DIV"))
    if name == "DIV":
        return binary(g, name, partner(g, x), positive(g, x), tolerance.rounded, **activation(g))
    bound = tolerance.rounded if name == "SQUARED_DIFFERENCE" else tolerance.exact
    return binary(g, name, x, partner(g, x), bound)


def add_half_precision_constant(g):
    x = g.pick(FLOAT, where=lambda shape: shape[-1].fixed)
    stored = g.constant("float16", (g.shapes[x][-1].stored,))
    widened = op("DEQUANTIZE", stored, out=Tensor("float32", stored.shape))
    g.add(g.choice(("ADD", "MUL")), [x, widened], g.shapes[x], tolerance.rounded)


def select(g):
    x = g.pick(FLOAT, ranks=(1, 2, 3, 4))
    threshold = g.constant("float32", ())
    mask = binary(g, g.choice(("GREATER", "LESS_EQUAL")), x, threshold, tolerance.exact, "bool")
    g.add("SELECT_V2", [mask, x, const(np.float32(1))], g.shapes[x], tolerance.exact, "float32")


def convert(g):
    x = g.pick(ANY)
    if x.type in QUANTIZED and g.chance(0.5):
        return g.add("DEQUANTIZE", [x], g.shapes[x], tolerance.dequantized(x.scale), "float32")
    type = g.main_type if g.main_type in QUANTIZED and g.chance(0.8) else g.choice(QUANTIZED)
    out = g.output(type, x.scale and x.scale * g.random.uniform(0.5, 2))
    return g.add("QUANTIZE", [x], g.shapes[x], tolerance.one_step, out)


# How often each recipe is used in a float graph, and in a quantised one.
RECIPES = {
    float_unary: (8, 0.5),
    gelu: (1, 0),
    restricted_function: (2, 0),
    quantized_unary: (0.2, 5),
    leaky_relu: (1, 1),
    prelu: (1, 0),
    arithmetic: (8, 8),
    float_binary: (3, 0.3),
    add_half_precision_constant: (1, 0),
    select: (1, 0),
    convert: (1, 3),
}
