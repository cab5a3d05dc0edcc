"""Recipes for ops that combine many elements without weights."""

from tests.random_graphs import tolerance
from tests.random_graphs.builder import ANY, DATA_DEPENDENT, FLOAT, ONE, fixed
from tests.random_graphs.recipes.elementwise import (
    activation,
    binary,
    float_unary,
    unary,
    unit_range,
)
from tests.random_graphs.recipes.movement import indices


def reduce(g):
    name = g.choice(("MEAN", "MEAN", "SUM", "SUM", "REDUCE_MAX", "REDUCE_MIN"))
    x = g.pick(("float32", "int8") if name == "SUM" else ANY)
    shape = g.shapes[x]
    axes = g.random.sample(range(len(shape)), g.between(1, len(shape)))
    keep = g.chance(0.5)
    dims = [ONE if axis in axes else d for axis, d in enumerate(shape) if keep or axis not in axes]
    if name.startswith("REDUCE"):
        bound, out = tolerance.exact, None
    elif x.type in FLOAT:
        bound, out = tolerance.summed if name == "SUM" else tolerance.averaged(), None
    else:
        growth = g.random.uniform(2, 20) if name == "SUM" else g.random.uniform(0.5, 1.5)
        bound, out = (
            tolerance.one_step,
            g.output(x.type, x.scale * growth) if g.chance(0.7) else None,
        )
    spelt = indices(g, [g.spelt(axis, len(shape)) for axis in axes])
    g.add(name, [x, spelt], dims, bound, out, keep_dims=keep)


def softmax(g):
    x = g.pick(ANY)
    unary(g, "SOFTMAX", x, tolerance.normalised, unit_range(x.type), beta=g.choice((1.0, 1.0, 0.5)))


def along_rows(g):
    x, name = g.pick(FLOAT), g.choice(("LOG_SOFTMAX", "CUMSUM"))
    if name == "CUMSUM":
        inputs = [x, indices(g, g.axis_of(x))]
        return g.add(name, inputs, g.shapes[x], tolerance.running_sum, reverse=g.chance(0.5))
    return unary(g, name, x, tolerance.normalised)


def slide(g, image, spans, strides, padding=None):
    """Chooses a padding for a window. Returns it with the output's height and width."""
    axes = list(zip(image[1:3], spans, strides, strict=True))
    fits = all(d.least >= span for d, span, _ in axes)
    if fits and (padding == "VALID" if padding else g.chance(0.5)):
        return "VALID", [d.map(lambda n, k=k, s=s: (n - k) // s + 1) for d, k, s in axes]
    return "SAME", [d.map(lambda n, s=s: -(-n // s)) for d, _, s in axes]


def pool(g, x=None):
    x, name = x or g.pick(ANY, ranks=(4,)), g.choice(("MAX_POOL_2D", "AVERAGE_POOL_2D"))
    shape = g.shapes[x]
    window, strides = [g.between(1, 4), g.between(1, 4)], [g.between(1, 3), g.between(1, 3)]
    padding, plane = slide(g, shape, window, strides)
    bound = tolerance.exact if name == "MAX_POOL_2D" else tolerance.averaged(window[0] * window[1])
    return g.add(
        name,
        [x],
        [shape[0], *plane, shape[3]],
        bound if x.type in FLOAT else tolerance.one_step,
        padding=padding,
        filter_height=window[0],
        filter_width=window[1],
        stride_h=strides[0],
        stride_w=strides[1],
        **activation(g),
    )


def resize(g, x=None, most=9):
    x = x or g.pick(ANY, ranks=(4,))
    shape = g.shapes[x]
    name, sizes = "RESIZE_BILINEAR", [g.between(1, most), g.between(1, most)]
    mode = g.choice(({}, {"align_corners": True}, {"half_pixel_centers": True}))
    # Which pixel is nearest is only certain where the ratio has no rounding error.
    if shape[1].fixed and shape[2].fixed and g.chance(0.3):
        name, sizes, mode = "RESIZE_NEAREST_NEIGHBOR", [2 * d.stored for d in shape[1:3]], {}
    bound = tolerance.interpolated if name == "RESIZE_BILINEAR" else tolerance.exact
    return g.add(name, [x, indices(g, sizes)], [shape[0], *fixed(*sizes), shape[3]], bound, **mode)


def filtered_sum(g):
    """Sums a function of the elements above a threshold, whose number depends on the data."""
    x = g.pick(FLOAT, ranks=(1, 2, 3, 4))
    mask = binary(g, "GREATER", x, g.constant("float32", ()), tolerance.exact, "bool")
    rank = len(g.shapes[x])
    places = g.add("WHERE", [mask], [DATA_DEPENDENT, *fixed(rank)], tolerance.exact, "int64")
    chosen = g.add("GATHER_ND", [x, places], [DATA_DEPENDENT], tolerance.exact)
    inputs = [float_unary(g, chosen), indices(g, [0])]
    g.add("SUM", inputs, [ONE], tolerance.summed, keep_dims=True)


RECIPES = {
    reduce: (4, 4),
    softmax: (2, 1),
    along_rows: (1, 0),
    pool: (3, 3),
    resize: (2, 2),
    filtered_sum: (1, 0.2),
}
