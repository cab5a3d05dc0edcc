"""Recipes for reshapes and transpositions that cancel or merge, and for near misses.

Each returns how many nodes of some kinds the rewrites must leave.
"""

import numpy as np

from tests.conformance.graph import const
from tests.random_graphs import tolerance
from tests.random_graphs.builder import ANY, FLOAT, ONE, fixed, product, total
from tests.random_graphs.recipes.elementwise import apply, calculate
from tests.random_graphs.recipes.folds import spoiler
from tests.random_graphs.recipes.linear import fully_connected, has_channels
from tests.random_graphs.recipes.movement import indices, padded, reshaped, sliced, transposed


def is_solid(shape):
    """Then a transposition that is not the identity really moves values."""
    return all(d.fixed and d.stored > 1 for d in shape)


def shuffled(g, rank):
    """An order of axes other than their own."""
    while (order := g.random.sample(range(rank), rank)) == sorted(order):
        pass
    return order


def no_ops(g):
    x = g.pick(ANY, ranks=(4,), where=lambda shape: all(d.fixed for d in shape))
    shape = g.shapes[x]
    size = indices(g, [d.stored for d in shape[1:3]])
    steps = [
        lambda y: padded(g, y, [(0, 0)] * 4),
        lambda y: sliced(g, y, 3, 0, shape[3].stored),
        lambda y: transposed(g, y, (0, 1, 2, 3)),
        lambda y: reshaped(g, reshaped(g, y, [product(shape)]), shape),
        lambda y: g.add("CONCATENATION", [y], shape, tolerance.exact, axis=1),
        lambda y: g.add("TILE", [y, indices(g, [1] * 4)], shape, tolerance.exact),
        lambda y: g.add("RESIZE_BILINEAR", [y, size], shape, tolerance.interpolated),
    ]
    with g.group():
        # With nothing else, the output is a copy of the input.
        is_bare = g.chance(0.3)
        y = x if is_bare else g.add("REVERSE_V2", [x, indices(g, [1])], shape, tolerance.exact)
        for step in g.random.sample(steps, g.between(1, 4)):
            y = step(y)
    gone = ("PAD", "SLICE", "TRANSPOSE", "CONCATENATION", "TILE", "RESIZE_BILINEAR")
    return dict.fromkeys(gone, 0) | {"RESHAPE": int(is_bare)}


def transposes_in_a_row(g):
    x = g.pick(ANY, ranks=(3, 4), where=is_solid)
    rank = len(g.shapes[x])
    values = np.arange(product(g.shapes[x]).stored).reshape([d.stored for d in g.shapes[x]])
    with g.group():
        first = shuffled(g, rank)
        y, moved = transposed(g, x, first), values.transpose(first)
        order = np.argsort(first).tolist() if g.chance(0.4) else shuffled(g, rank)
        if g.chance(0.5):
            axis = g.between(0, rank)
            y = reshaped(g, y, (*g.shapes[y][:axis], ONE, *g.shapes[y][axis:]))
            transposed(g, y, [axis, *(a + (a >= axis) for a in order)])
        else:
            transposed(g, y, order)
    return {"TRANSPOSE": int((moved.transpose(order).ravel() != values.ravel()).any())}


def transposes_that_do_not_merge(g):
    """The reshape between them cuts across their axes."""
    rows, columns = g.random.sample((2, 3, 5, 7), 2)
    x = g.input(g.main_type, fixed(rows, columns))
    with g.group():
        transposed(g, reshaped(g, transposed(g, x, (1, 0)), fixed(rows, columns)), (1, 0))
    return {"TRANSPOSE": 2}


def channels_first(g):
    """Ops between a transposition and its inverse, as converters from PyTorch leave them."""
    x = g.pick(FLOAT, ranks=(3, 4), where=is_solid)
    miss, rank = spoiler(g, "output", "softmax"), len(g.shapes[x])
    order = shuffled(g, rank)
    with g.group():
        y = inside = transposed(g, x, order)
        axis = g.random.randrange(rank)
        size = g.shapes[y][axis].stored
        if is_sliced := g.chance(0.5):
            halves = [sliced(g, y, axis, begin, size // 2) for begin in (0, size // 2)]
            y = calculate(g, "MUL", halves[0], apply(g, "LOGISTIC", halves[1]))
        else:
            offsets = g.constant("float32", (size, *[1] * (rank - axis - 1)))
            y = apply(g, g.choice(("TANH", "RELU", "HARD_SWISH")), calculate(g, "SUB", y, offsets))
        if miss == "softmax":
            y = g.add("SOFTMAX", [y], g.shapes[y], tolerance.normalised, beta=1.0)
        transposed(g, y, np.argsort(order).tolist())
    if miss == "output":
        g.outputs.append(inside)
        if not is_sliced:
            return {"TRANSPOSE": 1}
    # Halves of size 1 can turn a transposition into a reshape.
    return {"TRANSPOSE": 2 if miss else 0} if size > 3 or not miss else {}


def branches_with_channels_first(g):
    """Several ops read one transposition, and each of their ways ends in its inverse."""
    x = g.pick(FLOAT, ranks=(3, 4), where=is_solid)
    rank = len(g.shapes[x])
    order = shuffled(g, rank)
    back = np.argsort(order).tolist()
    with g.group():
        y = transposed(g, x, order)
        amounts = [(g.between(0, 2), g.between(1, 2)) for _ in range(rank)]
        transposed(g, padded(g, y, amounts, g.choice((None, -3.0))), back)
        parts, axis = [calculate(g, "ADD", y, apply(g, "TANH", y)), y], g.random.randrange(rank)
        joined = [total([d, d]) if at == axis else d for at, d in enumerate(g.shapes[y])]
        transposed(
            g, g.add("CONCATENATION", parts, joined, tolerance.exact, axis=axis - rank), back
        )
    return {"TRANSPOSE": 0}


def gathered_rows(g):
    """A slice, as PyTorch's converter may write it."""
    x = g.pick(FLOAT, ranks=(2, 3), where=is_solid)
    miss = spoiler(g, "order")
    rows = list(range(g.shapes[x][0].stored))[g.between(0, 1) * (g.shapes[x][0].stored > 2) :]
    places = const([[row] for row in (rows[::-1] if miss else rows)], "int32")
    with g.group():
        g.add("GATHER_ND", [x, places], (*fixed(len(rows)), *g.shapes[x][1:]), tolerance.exact)
    return {"GATHER_ND": int(bool(miss))}


def flattened_rows(g):
    """A layer on a batch of sequences, as a matrix."""
    x = g.pick(ANY, (3, 4), lambda s: has_channels(s) and sum(not d.fixed for d in s) <= 1)
    miss = spoiler(g, "output")
    *rows, depth = g.shapes[x]
    with g.group():
        y = fully_connected(g, reshaped(g, x, [product(rows), depth]))
        if x.type in FLOAT:
            y = apply(g, "TANH", y)
        reshaped(g, y, [*rows, g.shapes[y][-1]])
    if miss:
        g.outputs.append(y)
    return {"RESHAPE": 2 if miss else 0}


RECIPES = [
    no_ops,
    transposes_in_a_row,
    transposes_that_do_not_merge,
    channels_first,
    branches_with_channels_first,
    gathered_rows,
    flattened_rows,
]
