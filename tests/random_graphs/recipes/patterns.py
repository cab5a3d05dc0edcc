"""Recipes for activations, layer normalisation and attention as converters spell them.

Each returns how many nodes of some kinds the rewrites must leave. Some graphs are near misses.
"""

import math

from tests.random_graphs import tolerance
from tests.random_graphs.builder import FLOAT, ONE, SIZES, Dim, fixed, product
from tests.random_graphs.recipes.elementwise import apply, calculate
from tests.random_graphs.recipes.folds import away_from_zero, spoiler
from tests.random_graphs.recipes.movement import indices, reshaped, sliced, transposed


def multiply(g, *factors):
    """In any order, but for the last two."""
    *rest, result = factors
    for factor in g.random.sample(rest, len(rest)):
        result = calculate(g, "MUL", result, factor)
    return result


def square(g, x):
    spelling = g.choice(("SQUARE", "MUL", "POW"))
    if spelling == "SQUARE":
        return apply(g, spelling, x)
    return calculate(g, spelling, x, x if spelling == "MUL" else 2)


def swish_gate(g, x, error):
    return "Swish", [apply(g, "LOGISTIC", x if error == 1 else calculate(g, "MUL", x, error))]


def hard_swish_gate(g, x, error):
    if g.chance(0.3):
        ramp = calculate(g, "ADD", calculate(g, "DIV", x, 6), 0.5 * error)
        return "HARD_SWISH", [calculate(g, "MAXIMUM", calculate(g, "MINIMUM", ramp, 1), 0)]
    if g.chance(0.5):
        gate = calculate(g, "ADD", x, 3 * error, fused_activation_function="RELU6")
    else:
        gate = apply(g, "RELU6", calculate(g, "ADD", x, 3 * error))
    return "HARD_SWISH", [1 / 6, gate]


def tanh_gate(g, x, error):
    slope, cubic = math.sqrt(2 / math.pi), 0.044715 * error
    if g.chance(0.5):
        cube = calculate(g, "POW", x, 3) if g.chance(0.5) else multiply(g, x, square(g, x))
        inner = multiply(g, slope, calculate(g, "ADD", x, multiply(g, cubic, cube)))
    else:
        inner = multiply(g, slope, x, calculate(g, "ADD", multiply(g, cubic, square(g, x)), 1))
    return "GELU", [0.5, calculate(g, "ADD", apply(g, "TANH", inner), 1)]


def erf_gate(g, x, error):
    """The format has no op for erf, so this has formula 7.1.28 of Abramowitz and Stegun."""
    terms = (0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784)
    z = multiply(g, math.sqrt(0.5) * error, x)
    size = calculate(g, "MINIMUM", apply(g, "ABS", z), 4)
    total = multiply(g, terms[0], size)
    for term in terms[1:]:
        total = multiply(g, size, calculate(g, "ADD", total, term))
    erf = calculate(g, "SUB", 1, calculate(g, "POW", calculate(g, "ADD", total, 1), -16))
    sign = apply(g, "RELU_N1_TO_1", multiply(g, 1e6, z))
    return "GELU", [0.5, calculate(g, "ADD", multiply(g, sign, erf), 1)]


def gated_activation(g):
    x, miss = g.pick(FLOAT), spoiler(g, "output", "constant", "other input")
    other = g.input("float32", g.shapes[x]) if miss == "other input" else x
    with g.group():
        gate = g.choice((swish_gate, hard_swish_gate, tanh_gate, erf_gate))
        name, factors = gate(g, x, 1.02 if miss == "constant" else 1)
        multiply(g, other, *factors)
    if miss == "output":
        g.outputs.append(factors[-1])
    return {name: 0} if miss else {name: 1, "MUL": 0, "ADD": 0}


def average(g, x, axis, keep=True):
    shape = g.shapes[x]
    dims = [ONE if a == axis else d for a, d in enumerate(shape) if keep or a != axis]
    inputs = [x, indices(g, [g.spelt(axis, len(shape))])]
    if g.chance(0.8):
        return g.add("MEAN", inputs, dims, tolerance.averaged(), keep_dims=keep)
    total = g.add("SUM", inputs, dims, tolerance.summed, keep_dims=keep)
    if g.chance(0.5):
        return calculate(g, "DIV", total, shape[axis].stored)
    return calculate(g, "MUL", total, 1 / shape[axis].stored)


def variance_of(g, x, mean, centred, axis):
    spelling = g.choice(("difference", "difference", "square", "moments", "corrected"))
    if spelling == "corrected":
        plain = average(g, calculate(g, "SQUARED_DIFFERENCE", x, mean), axis)
        excess = calculate(g, "SUB", plain, square(g, average(g, centred(), axis)))
        return calculate(g, "MAXIMUM", excess, 0)
    if spelling == "moments":
        excess = calculate(g, "SUB", average(g, square(g, x), axis), square(g, mean))
        return calculate(g, "MAXIMUM", excess, 0)
    if spelling == "square":
        return average(g, square(g, centred()), axis)
    return average(g, calculate(g, "SQUARED_DIFFERENCE", x, mean), axis)


def inverse_root(g, x):
    spelling = g.choice(("RSQRT", "RSQRT", "POW", "DIV"))
    if spelling == "RSQRT":
        return apply(g, spelling, x)
    return (
        calculate(g, "POW", x, -0.5)
        if spelling == "POW"
        else calculate(g, "DIV", 1, apply(g, "SQRT", x))
    )


def normalised(g, x, axis, gamma, beta):
    """The result, the mean, and the vectors that have yet to be applied."""
    mean = average(g, x, axis)
    shared = []

    def centred():
        if not shared or g.chance(0.3):
            shared.append(calculate(g, "SUB", x, mean))
        return shared[-1]

    spread = calculate(g, "ADD", variance_of(g, x, mean, centred, axis), g.choice((1e-3, 0.01)))
    style = g.choice(("torch", "torch", "jax", "tensorflow", "keras"))
    if style == "torch":
        if g.chance(0.5):
            return calculate(g, "DIV", centred(), apply(g, "SQRT", spread)), mean, gamma, beta
        return multiply(g, centred(), inverse_root(g, spread)), mean, gamma, beta
    scale = multiply(g, gamma, inverse_root(g, spread)) if gamma else inverse_root(g, spread)
    if style == "jax":
        return multiply(g, centred(), scale), mean, None, beta
    if style == "tensorflow":
        shift = calculate(g, "SUB", beta or 0, multiply(g, mean, scale))
    else:
        shift = multiply(g, apply(g, "NEG", mean), scale)
        shift = calculate(g, "ADD", shift, beta) if beta else shift
    return calculate(g, "ADD", multiply(g, x, scale), shift), mean, None, None


def normalised_as_a_batch(g, x):
    """Keras's way through a fused batch norm, in which rows stand for channels."""
    *rows, depth = g.shapes[x]
    count = product(rows)
    flat = reshaped(g, x, [ONE, count, depth])

    def mean_of(y):
        return g.add(
            "MEAN", [y, indices(g, [0, 2])], [count], tolerance.averaged(), keep_dims=False
        )

    def column(y):
        return reshaped(g, y, [ONE, count, ONE])

    mean = mean_of(flat)
    variance = mean_of(calculate(g, "SQUARED_DIFFERENCE", flat, column(mean)))
    scale = apply(g, "RSQRT", calculate(g, "ADD", variance, 1e-3))
    shift = calculate(g, "SUB", 0, multiply(g, mean, scale))
    y = calculate(g, "ADD", multiply(g, flat, column(scale)), column(shift))
    return reshaped(g, y, g.shapes[x]), mean


def layer_norm(g):
    miss = spoiler(g, "output", "reader", "axis")
    depth = g.choice((g.between(2, 9), g.between(10, 130)))
    rows = (*g.new_shape(1), *fixed(*[g.between(2, 5)] * g.between(miss == "axis", 2)))
    x = g.input("float32", (*rows, *fixed(depth)))
    gamma, beta = (away_from_zero(g, depth) if g.chance(0.7) else None for _ in range(2))
    with g.group():
        if miss == "axis" or g.chance(0.8):
            y, mean, gamma, beta = normalised(g, x, len(rows) - (miss == "axis"), gamma, beta)
        else:
            y, mean = normalised_as_a_batch(g, x)
        y = multiply(g, y, gamma) if gamma else y
        y = calculate(g, "ADD", y, beta) if beta else y
        if miss == "reader":
            apply(g, "TANH", mean)
    if miss == "output":
        g.outputs.append(mean)
    return {"LayerNorm": 0} if miss else {"LayerNorm": 1, "MUL": 0, "ADD": 0, "RESHAPE": 0}


def product_of(g, a, b, adj_y):
    *batch, rows, depth = g.shapes[a]
    columns = g.shapes[b][-2 if adj_y else -1]

    def bound(x, y):
        # Operands come from inputs of at most 2 in size, and are scaled down if at all.
        return tolerance.sum_of(depth.actual, depth.actual * 2 * tolerance.peak(x))

    bound.half_products = lambda x: (
        6 * tolerance.HALF_ROUNDING * depth.actual * 2 * tolerance.peak(x)
    )
    return g.add("BATCH_MATMUL", [a, b], [*batch, rows, columns], bound, adj_y=adj_y)


def by_head(g, layout, batch, heads, tokens, depths):
    """q, k and v as [batch, heads, tokens, depth], from inputs that are laid out otherwise."""
    if layout == "packed":
        whole = g.input("float32", (batch, tokens[0], product([*fixed(3), heads, depths[0]])))
        whole = reshaped(g, whole, (batch, tokens[0], *fixed(3), heads, depths[0]))
        whole = transposed(g, whole, (2, 0, 3, 1, 4))
        return [reshaped(g, sliced(g, whole, 0, i, 1), g.shapes[whole][1:]) for i in range(3)]
    operands = []
    for count, depth in zip(tokens, depths, strict=True):
        if layout in ("plain", "one key head"):
            own = ONE if operands and layout == "one key head" else heads
            operands.append(g.input("float32", (batch, own, count, depth)))
            continue
        outer, order = (batch, count), (0, 2, 1, 3)
        if layout == "tokens first":
            outer, order = (count, batch), (1, 2, 0, 3)
        x = g.input("float32", (*outer, product([heads, depth])))
        operands.append(transposed(g, reshaped(g, x, (*outer, heads, depth)), order))
    return operands


def attention(g):
    miss = spoiler(g, "output", "reader", "between")
    layout = g.choice(("plain", "one key head", "by token", "by token", "tokens first", "packed"))
    batch, heads = fixed(g.between(1, 3), g.between(1, 4))
    lengths = [g.choice((*SIZES, 40, 70)) for _ in range(2)]
    queries, keys = (Dim(g.choice(SIZES) if g.resizes else n, n) for n in lengths)
    depth, value_depth = fixed(*(g.choice((1, 3, 8, 16, 20, 33, 64)) for _ in range(2)))
    if layout == "packed" or g.chance(0.5):
        keys, value_depth = queries, depth
    scale, place = depth.stored**-0.5, g.choice(("scores", "divisor", "q", "both", None))
    with g.group():
        q, k, v = by_head(
            g, layout, batch, heads, (queries, keys, keys), (depth, depth, value_depth)
        )
        if place in ("q", "both"):
            q = multiply(g, scale, q)
        if place == "both":
            k = multiply(g, 0.7, k)
        adj_y = g.chance(0.5)
        k = k if adj_y else transposed(g, k, (0, 1, 3, 2))
        # PyTorch multiplies one batch of matrices.
        merges = layout != "one key head" and queries.fixed and keys.fixed and g.chance(0.3)

        def merged(x):
            return reshaped(g, x, [product([batch, heads]), *g.shapes[x][2:]]) if merges else x

        def parted(x):
            return reshaped(g, x, [batch, heads, *g.shapes[x][1:]]) if merges else x

        scores = parted(product_of(g, merged(q), merged(k), adj_y))
        if place in ("scores", "divisor"):
            scores = (
                multiply(g, scale, scores)
                if place == "scores"
                else calculate(g, "DIV", scores, 1 / scale)
            )
        if g.chance(0.6):
            dims = g.choice(((batch, ONE, ONE, keys), (queries, keys), g.shapes[scores], (keys,)))
            is_constant = all(d.fixed for d in dims) and g.chance(0.3)
            mask = (
                g.constant("float32", [d.stored for d in dims])
                if is_constant
                else g.input("float32", dims)
            )
            scores = calculate(g, "ADD", scores, mask)
        if miss == "between":
            scores = apply(g, "ABS", scores)
        weights = g.add("SOFTMAX", [scores], g.shapes[scores], tolerance.normalised, beta=1.0)
        y = parted(product_of(g, merged(weights), merged(v), False))
        if layout != "plain":
            y = transposed(g, y, (2, 0, 1, 3) if layout == "tokens first" else (0, 2, 1, 3))
            reshaped(g, y, [*g.shapes[y][:2], product([heads, value_depth])])
        if miss == "reader":
            apply(g, "NEG", weights)
    if miss == "output":
        g.outputs.append(scores)
    if miss:
        return {"Attention": 0, "SOFTMAX": 1}
    return {"Attention": 1} | dict.fromkeys(("TRANSPOSE", "RESHAPE", "SLICE", "MUL"), 0)


RECIPES = [gated_activation, layer_norm, attention, gated_activation, layer_norm, attention]
