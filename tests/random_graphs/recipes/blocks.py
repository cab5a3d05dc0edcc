"""Recipes for the blocks of real networks, at sizes that need tiles, bands and threads."""

from tests.random_graphs import tolerance
from tests.random_graphs.builder import FLOAT, Dim, fixed
from tests.random_graphs.recipes.elementwise import (
    activation,
    binary,
    calculate,
    unary,
    unit_range,
)
from tests.random_graphs.recipes.linear import convolve, fully_connected
from tests.random_graphs.recipes.movement import indices, padded
from tests.random_graphs.recipes.reduction import pool, resize

POINT = (1, 1)
# Of a block's input, which keeps every graph quick.
MOST_VALUES = 100_000


def channels(g):
    return g.choice((g.between(1, 9), g.between(10, 100), 8 * g.between(1, 12)))


def side(g):
    return g.choice((g.between(1, 8), g.between(9, 32), g.between(33, 64)))


def free(g, size):
    """An axis that may have another length in the file."""
    return Dim(g.between(1, 16) if g.resizes and g.chance(0.5) else size, size)


def image(g):
    while True:
        batch, height, width, depth = g.choice((1, 1, 1, 2, 3)), side(g), side(g), channels(g)
        if batch * height * width * depth <= MOST_VALUES:
            plane = (free(g, height), free(g, width))
            return g.input(g.main_type, (*fixed(batch), *plane, *fixed(depth)))


def float_form(g):
    return g.choice(("float32", "float32", "float16"))


def filter_form(g):
    return g.choice((float_form(g), float_form(g), float_form(g), "int8"))


def multiplied(g, x, y):
    if x.type in FLOAT:
        return calculate(g, "MUL", x, y)
    return binary(g, "MUL", x, y, tolerance.one_step, g.output(x.type, x.scale))


def activated(g, kind, layer):
    """Calls `layer` with a fused activation, and adds the nodes of one that cannot be fused."""
    if kind in ("NONE", "RELU", "RELU6"):
        return layer(kind)
    x = layer("NONE")
    if kind == "swish" and x.type in FLOAT:
        return multiplied(g, x, unary(g, "LOGISTIC", x, tolerance.cancelling_function))
    if kind == "PRELU" and x.type in FLOAT:
        *rows, depth = g.shapes[x]
        slopes = g.constant("float32", (1,) * g.between(0, len(rows)) + (depth.stored,))
        return binary(g, "PRELU", x, slopes, tolerance.rounded)
    if kind == "GELU" and x.type in FLOAT:
        return unary(g, "GELU", x, tolerance.cancelling_function, approximate=g.chance(0.3))
    return unary(g, "HARD_SWISH", x, tolerance.cancelling_function, g.output(x.type, x.scale))


def any_activation(g):
    return g.choice(("NONE", "RELU", "RELU6", "RELU6", "HARD_SWISH", "PRELU", "swish"))


def layer(g, x, kind, window, depth=None, **choices):
    return activated(g, kind, lambda clamp: convolve(g, x, window, depth, clamp=clamp, **choices))


def depthwise(g, x, kind, form):
    window = g.choice(((3, 3), (3, 3), (3, 3), (5, 5), (7, 7), (g.between(1, 5), g.between(1, 5))))
    choices = {"form": form, "padding": "SAME" if g.chance(0.85) else "VALID"}
    if g.chance(0.35):
        choices["strides"] = g.choice(((2, 2), (2, 2), (2, 1), (1, 2), (3, 3)))
    elif g.chance(0.2):
        choices["dilations"] = g.choice(((2, 2), (2, 2), (4, 4), (1, 3)))
    # As PyTorch's converters pad.
    if g.chance(0.2):
        x = padded(g, x, [(0, 0), *((size // 2, size // 2) for size in window), (0, 0)])
        choices["padding"] = "VALID"
    return layer(g, x, kind, window, multiplier=g.choice((1,) * 9 + (2,)), **choices)


def with_residual(g, x, y):
    if g.shapes[x] != g.shapes[y] or g.chance(0.15):
        return y
    if x.type in FLOAT:
        return calculate(g, "ADD", x, y, **activation(g))
    out = g.output(x.type, (x.scale + y.scale) * g.random.uniform(0.5, 1.2))
    return binary(g, "ADD", *g.random.sample([x, y], 2), tolerance.one_step, out, **activation(g))


def result_depth(g, x):
    return g.shapes[x][-1].stored if g.chance(0.7) else channels(g)


def excited(g, x, form):
    """Squeeze and excitation."""
    batch, _, _, depth = g.shapes[x]
    bound = tolerance.averaged() if x.type in FLOAT else tolerance.one_step
    dims = [batch, *fixed(1, 1), depth]
    gate = g.add("MEAN", [x, indices(g, [1, 2])], dims, bound, keep_dims=True)
    gate = layer(g, gate, "RELU", POINT, g.between(1, 24), form=form)
    gate = layer(g, gate, "NONE", POINT, depth.stored, form=form)
    return multiplied(
        g, x, unary(g, "LOGISTIC", gate, tolerance.cancelling_function, unit_range(x.type))
    )


def inverted_residuals(g):
    x, kind, form = image(g), any_activation(g), filter_form(g)
    for _ in range(g.between(1, 2)):
        with g.group():
            wide = min(g.shapes[x][3].stored * g.choice((1, 3, 4, 6)), 120) + g.choice((0, 0, 1))
            y = depthwise(g, layer(g, x, kind, POINT, wide, form=form), kind, form)
            if g.chance(0.15):
                y = excited(g, y, form)
            x = with_residual(g, x, layer(g, y, "NONE", POINT, result_depth(g, x), form=form))


def separable_convolutions(g):
    x, kind, form = image(g), any_activation(g), filter_form(g)
    for _ in range(g.between(1, 3)):
        with g.group():
            y = depthwise(g, x, g.choice((kind, "NONE")), form)
            y = layer(g, y, g.choice((kind, "NONE")), POINT, result_depth(g, x), form=form)
            x = with_residual(g, x, y)


def dense_convolutions(g):
    x, kind, form = image(g), any_activation(g), filter_form(g)
    with g.group():
        window = g.choice(((3, 3),) * 5 + ((5, 5), (1, 1), (g.between(1, 7), g.between(1, 4))))
        first = {"padding": g.choice(("SAME", "SAME", "SAME", "VALID")), "form": form}
        if g.chance(0.3):
            first[g.choice(("strides", "strides", "dilations"))] = (2, 2)
        y = layer(g, x, kind, window, channels(g), **first)
        y = layer(g, y, "NONE", (3, 3), result_depth(g, x), padding="SAME", form=form)
        with_residual(g, x, y)


def hourglass(g):
    x, form = image(g), filter_form(g)
    for change in (pool, lambda g, x: resize(g, x, most=32)):
        with g.group():
            x = layer(g, x, any_activation(g), g.choice((POINT, (3, 3))), channels(g), form=form)
        x = change(g, x)
    layer(g, x, "NONE", POINT, channels(g), form=form)


def stem(g):
    """A first layer, on a picture's few channels."""
    plane = [free(g, g.between(16, 96)) for _ in range(2)]
    x = g.input(g.main_type, (*fixed(1), *plane, *fixed(g.choice((1, 3, 3, 4)))))
    kind, form, size = any_activation(g), filter_form(g), g.choice((3, 3, 5, 7))
    with g.group():
        strides = g.choice(((2, 2), (2, 2), (1, 1)))
        y = layer(g, x, kind, (size, size), g.between(4, 40), strides=strides, form=form)
        layer(g, depthwise(g, y, kind, form), "NONE", POINT, channels(g), form=form)


def products(g):
    """A transformer's feed-forward block. Under a float input its weights are often 8-bit."""
    rows = [*fixed(*[g.between(1, 3)] * g.between(0, 1)), free(g, g.choice((1, 1, side(g), 130)))]
    x = g.input(g.main_type, (*rows, *fixed(channels(g) * g.choice((1, 1, 3)))))
    form = g.choice(("int8", "int8", float_form(g)))
    with g.group():
        wide = channels(g) * g.choice((1, 4))
        kind = g.choice(("GELU", any_activation(g)))
        y = activated(g, kind, lambda clamp: fully_connected(g, x, wide, True, clamp, form))
        with_residual(g, x, fully_connected(g, y, result_depth(g, x), g.chance(0.8), "NONE", form))


RECIPES = [
    inverted_residuals,
    separable_convolutions,
    dense_convolutions,
    products,
    inverted_residuals,
    stem,
    hourglass,
]
