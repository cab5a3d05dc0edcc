"""Recipes for ops that move data, which every back end must do exactly."""

import numpy as np

from tests.conformance.graph import const, like
from tests.random_graphs.builder import ANY, ONE, fixed, product, replaced, total
from tests.random_graphs.tolerance import exact


def indices(g, values):
    array = np.asarray(values, "int32")
    return g.shared(("indices", array.shape, array.tobytes()), lambda: const(array))


def reshaped(g, x, dims):
    """At most one of `dims` may be free."""
    sizes = indices(g, [d.stored if d.fixed else -1 for d in dims])
    return g.add("RESHAPE", [x, sizes], dims, exact)


def transposed(g, x, order):
    return g.add("TRANSPOSE", [x, indices(g, order)], [g.shapes[x][axis] for axis in order], exact)


def sliced(g, x, axis, begin, size):
    shape = g.shapes[x]
    begins = replaced((0,) * len(shape), axis, begin)
    sizes = replaced((-1,) * len(shape), axis, size)
    inputs = [x, indices(g, begins), indices(g, sizes)]
    return g.add("SLICE", inputs, replaced(shape, axis, *fixed(size)), exact)


def padded(g, x, amounts, fill=None):
    dims = [total([d, *fixed(*pair)]) for d, pair in zip(g.shapes[x], amounts, strict=True)]
    if fill is None:
        return g.add("PAD", [x, indices(g, amounts)], dims, exact)
    fill = const(fill, x.type, scale=x.scale, zero_point=x.zero_point)
    return g.add("PADV2", [x, indices(g, amounts), fill], dims, exact)


def reshape(g):
    """Merges runs of axes. One that is not fixed is written -1, so there can be only one."""
    x = g.pick(ANY)
    shape = g.shapes[x]
    cuts = sorted(g.between(0, len(shape)) for _ in range(g.between(0, 4)))
    dims = [product(shape[a:b]) for a, b in zip([0, *cuts], [*cuts, len(shape)], strict=True)]
    if sum(not d.fixed for d in dims) > 1:
        dims = [product(shape)]
    g.random.shuffle(dims)
    reshaped(g, x, dims)


def reshape_like(g):
    """Flattens a tensor, then restores it from a shape that is computed at run time."""
    x = g.pick(ANY)
    shape = g.shapes[x]
    sizes = g.add("SHAPE", [x], fixed(len(shape)), exact, "int32", out_type="int32")
    flat = g.add("RESHAPE", [x, indices(g, [-1])], [product(shape)], exact)
    g.add("RESHAPE", [flat, sizes], shape, exact)


def expand_dims(g):
    x = g.pick(ANY, ranks=(1, 2, 3, 4))
    shape = g.shapes[x]
    axis = g.between(0, len(shape))
    inputs = [x, indices(g, g.spelt(axis, len(shape) + 1))]
    g.add("EXPAND_DIMS", inputs, (*shape[:axis], ONE, *shape[axis:]), exact)


def squeeze(g):
    x = g.pick(ANY, ranks=(2, 3, 4, 5), where=lambda shape: ONE in shape)
    shape = g.shapes[x]
    axis = shape.index(ONE)
    g.add("SQUEEZE", [x], replaced(shape, axis), exact, squeeze_dims=[g.spelt(axis, len(shape))])


def transpose(g):
    x = g.pick(ANY)
    rank = len(g.shapes[x])
    transposed(g, x, g.random.sample(range(rank), rank))


def sibling(g, x, shape):
    """A tensor of this shape with the type and quantisation of `x`."""
    fields = {"scale": x.scale, "zero_point": x.zero_point}
    kind = (shape, x.type, x.scale, x.zero_point)
    earlier = [t for t in g.pool if (g.shapes[t], t.type, t.scale, t.zero_point) == kind]
    if earlier and g.chance(0.8):
        return g.choice(earlier)
    if all(d.fixed for d in shape) and g.chance(0.5):
        return g.constant(x.type, [d.stored for d in shape], **fields)
    return g.input(x.type, shape, **fields)


def concatenate(g):
    x = g.pick(ANY)
    shape, axis = g.shapes[x], g.axis_of(x)
    lengths = [g.choice((shape[axis], *fixed(1, 3))) for _ in range(g.choice((1, 1, 2, 3, 4, 5)))]
    parts = [x, *(sibling(g, x, replaced(shape, axis, length)) for length in lengths)]
    g.random.shuffle(parts)
    joined = replaced(shape, axis, total([shape[axis], *lengths]))
    g.add("CONCATENATION", parts, joined, exact, axis=g.spelt(axis, len(shape)))


def pack(g):
    x = g.pick(ANY, ranks=(1, 2, 3, 4))
    shape = g.shapes[x]
    parts = [x, *(sibling(g, x, shape) for _ in range(g.between(0, 2)))]
    axis = g.between(0, len(shape))
    stacked = (*shape[:axis], *fixed(len(parts)), *shape[axis:])
    g.add("PACK", parts, stacked, exact, values_count=len(parts), axis=axis)


def split(g):
    def ways(shape):
        return [
            (axis, count)
            for axis, d in enumerate(shape)
            for count in (2, 3, 4, 5)
            if d.stored % count == d.actual % count == 0
        ]

    x = g.pick(ANY, where=ways)
    shape = g.shapes[x]
    axis, count = g.choice(ways(shape))
    part, outs = shape[axis].map(lambda size: size // count), [like(x)] * count
    where = indices(g, g.spelt(axis, len(shape)))
    if part == ONE and len(shape) > 1 and g.chance(0.4):
        g.add("UNPACK", [x], [replaced(shape, axis)] * count, exact, outs, num=count, axis=axis)
    elif g.chance(0.7):
        shapes = [replaced(shape, axis, part)] * count
        g.add("SPLIT", [where, x], shapes, exact, outs, num_splits=count)
    else:
        shapes = [replaced(shape, axis, d) for d in (ONE, shape[axis].map(lambda size: size - 1))]
        g.add("SPLIT_V", [x, indices(g, [1, -1]), where], shapes, exact, outs[:2], num_splits=2)


def plain_slice(g):
    x = g.pick(ANY)
    begins, sizes, dims = [], [], []
    for d in g.shapes[x]:
        begin = g.between(0, d.least // 2)
        size = -1 if g.chance(0.4) else g.between(1, d.least - begin)
        begins.append(begin)
        sizes.append(size)
        dims.append(d.map(lambda n, begin=begin, size=size: n - begin if size < 0 else size))
    g.add("SLICE", [x, indices(g, begins), indices(g, sizes)], dims, exact)


def strided_slice(g):
    x = g.pick(ANY)
    shape = g.shapes[x]
    steps = (1,) if g.chance(0.6) else (1, 2, -1)
    while True:
        cuts = [slice(bound(g, d), bound(g, d), g.choice(steps)) for d in shape]
        dims = [
            d.map(lambda n, cut=cut: len(range(n)[cut])) for d, cut in zip(shape, cuts, strict=True)
        ]
        if all(d.least > 0 for d in dims):
            break

    def mask(flags):
        return sum(flag << axis for axis, flag in enumerate(flags))

    columns = zip(*((cut.start or 0, cut.stop or 0, cut.step) for cut in cuts), strict=True)
    g.add(
        "STRIDED_SLICE",
        [x, *(indices(g, column) for column in columns)],
        dims,
        exact,
        begin_mask=mask(cut.start is None for cut in cuts),
        end_mask=mask(cut.stop is None for cut in cuts),
    )


def bound(g, dim):
    return None if g.chance(0.4) else g.between(-dim.least, dim.least)


def pad(g):
    x, name = g.pick(ANY), g.choice(("PAD", "PAD", "PAD", "PADV2", "MIRROR_PAD"))
    shape = g.shapes[x]
    # A back end may fold the padding of just an image's height and width into a convolution.
    axes = (1, 2) if len(shape) == 4 and g.chance(0.6) else range(len(shape))
    most = [min(d.least, 2) if axis in axes else 0 for axis, d in enumerate(shape)]
    amounts = [[g.between(0, limit), g.between(0, limit)] for limit in most]
    dims = [total([d, *fixed(*pair)]) for d, pair in zip(shape, amounts, strict=True)]
    inputs = [x, indices(g, amounts)]
    if name == "PADV2":
        inputs.append(g.constant(x.type, (), scale=x.scale, zero_point=x.zero_point))
    g.add(name, inputs, dims, exact, **({"mode": "SYMMETRIC"} if name == "MIRROR_PAD" else {}))


def depth_to_space(g):
    block = g.choice((2, 2, 3))
    area = block * block
    x = g.pick(ANY, ranks=(4,), where=lambda s: s[3].fixed and s[3].stored % area == 0)
    n, h, w, c = g.shapes[x]
    dims = [n, *(d.map(lambda size: size * block) for d in (h, w)), *fixed(c.stored // area)]
    g.add("DEPTH_TO_SPACE", [x], dims, exact, block_size=block)


def space_to_depth(g):
    block = g.choice((2, 2, 3))

    def divides(shape):
        return all(d.stored % block == d.actual % block == 0 for d in shape[1:3])

    x = g.pick(ANY, ranks=(4,), where=divides)
    n, h, w, c = g.shapes[x]
    dims = [
        n,
        *(d.map(lambda size: size // block) for d in (h, w)),
        product([c, *fixed(block, block)]),
    ]
    g.add("SPACE_TO_DEPTH", [x], dims, exact, block_size=block)


def along_an_axis(g):
    x, name = g.pick(ANY), g.choice(("GATHER", "TILE", "REVERSE_V2"))
    shape, axis = g.shapes[x], g.axis_of(x)
    if name == "GATHER":
        chosen = [g.random.randrange(shape[axis].least) for _ in range(g.between(1, 5))]
        g.add(
            name,
            [x, indices(g, chosen)],
            replaced(shape, axis, *fixed(len(chosen))),
            exact,
            axis=axis,
        )
    elif name == "TILE":
        multiples = indices(g, replaced((1,) * len(shape), axis, 2))
        g.add(name, [x, multiples], replaced(shape, axis, total([shape[axis]] * 2)), exact)
    else:
        g.add(name, [x, indices(g, [axis])], shape, exact)


def arg_max(g):
    x = g.pick(ANY, ranks=(2, 3, 4, 5))
    axis = g.axis_of(x)
    dims = replaced(g.shapes[x], axis)
    found = g.add("ARG_MAX", [x, indices(g, axis)], dims, exact, "int32", output_type="int32")
    g.add("CAST", [found], dims, exact, "float32")


RECIPES = {
    reshape: (4, 4),
    reshape_like: (0.5, 0.5),
    expand_dims: (1, 1),
    squeeze: (1, 1),
    transpose: (3, 3),
    concatenate: (3, 3),
    pack: (1, 1),
    split: (2, 2),
    plain_slice: (2, 2),
    strided_slice: (2, 2),
    pad: (3, 3),
    depth_to_space: (1, 1),
    space_to_depth: (1, 1),
    along_an_axis: (3, 3),
    arg_max: (0.5, 0.5),
}
