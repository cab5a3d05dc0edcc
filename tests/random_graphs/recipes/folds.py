"""Recipes for what is folded into constants and layers, and for near misses that must not be.

Each returns how many nodes of some kinds the rewrites must leave.
"""

from collections import Counter

from tests.conformance.graph import Tensor, like
from tests.random_graphs import tolerance
from tests.random_graphs.builder import ANY, FLOAT, ONE, QUANTIZED, fixed, product
from tests.random_graphs.recipes.elementwise import CLAMPS, activation, apply, calculate, unary
from tests.random_graphs.recipes.linear import (
    CHANNELS,
    convolution,
    convolve,
    fully_connected,
    has_channels,
    transposed_convolution,
)
from tests.random_graphs.recipes.movement import indices, padded, reshaped, sliced, transposed

ARITHMETIC = ("ADD", "SUB", "MUL", "DIV")


def spoiler(g, *kinds):
    """Usually None, or else the way in which this graph narrowly misses its rewrite."""
    return g.choice(kinds) if g.chance(0.3) else None


def away_from_zero(g, *sizes):
    return g.literal(g.numbers.uniform(0.5, 2, sizes) * g.numbers.choice((-1, 1), sizes))


def float_layer(g, clamp, form):
    kinds = (convolution, convolution, fully_connected, transposed_convolution)
    kind = g.choice(kinds[:-1] if form == "int8" else kinds)
    is_fixed = kind is transposed_convolution
    x = g.pick(FLOAT, (4,), lambda s: has_channels(s) and all(d.fixed or not is_fixed for d in s))
    return kind(g, x, clamp=clamp, form=form)


def constant_expression(g):
    x, miss = g.pick(FLOAT, where=has_channels), spoiler(g, "output")
    depth = g.shapes[x][-1].stored
    with g.group():
        table = transposed(g, g.constant("float32", (depth, 3)), (1, 0))
        row = reshaped(g, sliced(g, table, 0, g.between(0, 2), 1), fixed(depth))
        if depth > 1:
            halves = [sliced(g, row, 0, 1, depth - 1), g.constant("float32", (1,))]
            row = g.add("CONCATENATION", halves, fixed(depth), tolerance.exact, axis=-1)
        row = calculate(g, g.choice(ARITHMETIC), row, away_from_zero(g, g.choice((1, depth))))
        row = calculate(g, "ADD", apply(g, g.choice(("SQUARE", "ABS", "RELU6")), row), 0.5)
        row = apply(g, g.choice(("RSQRT", "SQRT")), row)
        calculate(g, "MUL", x, row)
    if miss:
        g.outputs.append(row)
    return {row.producer.name: int(miss is not None), "TRANSPOSE": 0, "CONCATENATION": 0, "ADD": 0}


def scaled_layer(g):
    """Batch normalisation, or a bias of its own."""
    miss = spoiler(g, "output", "clamp", "by pixel", "divisor", "8-bit weights")
    form = "int8" if miss == "8-bit weights" else g.choice(("float32", "float16", "int8"))
    names = g.random.choices(ARITHMETIC, k=g.between(1, 3))
    if form == "int8":
        names = ["MUL"] if miss == "8-bit weights" else ["ADD"]
    with g.group():
        x = y = float_layer(g, "RELU6" if miss == "clamp" else "NONE", form)
        *rows, depth = g.shapes[x]
        if all(d.fixed for d in rows) and g.chance(0.3):
            y = reshaped(g, y, [product(rows), depth])
        if miss == "by pixel":
            y = calculate(g, "MUL", y, away_from_zero(g, 2, *[1] * len(g.shapes[y])))
        if miss == "divisor":
            y = calculate(g, "DIV", 2, calculate(g, "ADD", y, 1000))
        for position, name in enumerate(names):
            sizes = g.choice(((), (depth.stored,), (1, depth.stored)))
            operands = [y, away_from_zero(g, *sizes)]
            if name == "SUB" and g.chance(0.5):
                operands.reverse()
            last = activation(g) if position == len(names) - 1 else {}
            y = calculate(g, name, *operands, **last)
    if miss == "output":
        g.outputs.append(x)
    names += {"by pixel": ["MUL"], "divisor": ["DIV"]}.get(miss, [])
    return {name: names.count(name) if miss else 0 for name in ARITHMETIC}


def constant_matrix(g):
    x = g.pick(FLOAT, ranks=(2, 3, 4), where=has_channels)
    *rows, depth = g.shapes[x]
    columns, adj_y = g.choice(CHANNELS), g.chance(0.5)
    sizes = (1,) * g.between(0, len(rows) - 1) + ((columns, depth.stored)[:: 1 if adj_y else -1])
    matrix = g.constant("float32", sizes)
    bound = tolerance.weighted(depth.stored, depth.stored * tolerance.peak(matrix.data), 0, False)
    with g.group():
        y = g.add("BATCH_MATMUL", [x, matrix], [*rows, *fixed(columns)], bound, adj_y=adj_y)
        calculate(g, "ADD", y, g.constant("float32", (columns,)))
    return {"FULLY_CONNECTED": 1, "BATCH_MATMUL": 0, "ADD": 0}


def clamped_layer(g):
    x = g.pick(ANY, ranks=(4,), where=has_channels)
    miss = spoiler(g, "output", "rescales" if x.type in QUANTIZED else "other limits")
    name = g.choice(CLAMPS)
    with g.group():
        if x.type in FLOAT and g.chance(0.3):
            y = calculate(g, g.choice(("ADD", "SUB", "MUL")), x, apply(g, "TANH", x))
        else:
            first = "RELU" if name == "RELU6" and g.chance(0.3) else "NONE"
            y = g.choice((convolution, fully_connected))(g, x, clamp=first)
        if miss == "other limits":
            name = "MINIMUM"
            calculate(g, name, y, 5)
        elif x.type in FLOAT and g.chance(0.3):
            name = "MAXIMUM"
            calculate(g, name, calculate(g, "MINIMUM", y, 6), 0)
        else:
            out = g.output(y.type, y.scale * 0.7) if miss == "rescales" else like(y)
            unary(g, name, y, tolerance.exact, out)
    if miss == "output":
        g.outputs.append(y)
    return {name: int(miss is not None)}


def padded_convolution(g):
    x = g.pick(ANY, ranks=(4,), where=has_channels)
    miss = spoiler(g, "fill", "channels", "too wide")
    window = [g.between(2, 5), g.between(2, 5)]
    padding = g.choice(("VALID", "VALID", "SAME"))
    if any(d.least < size for d, size in zip(g.shapes[x][1:3], window, strict=True)):
        padding = "SAME"
    most = [size - 1 if padding == "VALID" else (size - 1) // 2 for size in window]
    amounts = [[0, 0], *([g.between(0, n), g.between(0, n)] for n in most), [0, 0]]
    if miss:
        amounts[3 if miss == "channels" else 1][0] = window[0] if miss == "too wide" else 1
    zero = x.zero_point if x.type in QUANTIZED else 0
    with g.group():
        y = padded(g, x, amounts, zero + 1 if miss == "fill" else g.choice((None, None, zero)))
        strides = [g.between(1, 2), g.between(1, 3)]
        convolve(g, y, window, g.choice((None, 3, 8)), strides=strides, padding=padding)
    return {y.producer.name: int(miss is not None)}


def dilation_by_batches(g):
    x = g.pick(ANY, ranks=(4,), where=lambda s: has_channels(s) and s[1].fixed and s[2].fixed)
    miss = spoiler(g, "output", "8-bit weights" if x.type in FLOAT else "output")
    batch, *plane, depth = g.shapes[x]
    blocks, window = [g.between(2, 4), g.between(1, 3)], [g.choice((2, 3)), g.choice((1, 3, 5))]
    pads, crops, cells = [], [], []
    for d, block, size in zip(plane, blocks, window, strict=True):
        reach = (size - 1) * block
        excess = -(d.stored + reach) % block
        pads.append([reach // 2, reach - reach // 2 + excess])
        crops.append([0, excess])
        cells.append((d.stored + reach + excess) // block)
    with g.group():
        dims = [product([batch, *fixed(*blocks)]), *fixed(*cells), depth]
        inputs = [x, indices(g, blocks), indices(g, pads)]
        y = g.add("SPACE_TO_BATCH_ND", inputs, dims, tolerance.exact)
        form = "int8" if miss == "8-bit weights" else "float32"
        y = convolve(g, y, window, g.choice((None, 5)), padding="VALID", form=form)
        inputs = [y, indices(g, blocks), indices(g, crops)]
        g.add("BATCH_TO_SPACE_ND", inputs, [batch, *plane, g.shapes[y][3]], tolerance.exact)
    if miss == "output":
        g.outputs.append(y)
    return dict.fromkeys(("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"), int(miss is not None))


def quantize_pair(g):
    x, miss = g.pick(QUANTIZED), spoiler(g, "rescales")
    shape = g.shapes[x]
    with g.group():
        if g.chance(0.5):
            y = g.add("DEQUANTIZE", [x], shape, tolerance.dequantized(x.scale), "float32")
        else:
            type, shift = ("uint8", 128) if x.type == "int8" else ("int8", -128)
            out = Tensor(type, scale=x.scale, zero_point=x.zero_point + shift)
            y = g.add("QUANTIZE", [x], shape, tolerance.one_step, out)
        out = g.output(x.type, x.scale * 0.6) if miss else like(x)
        back = g.add("QUANTIZE", [y], shape, tolerance.one_step, out)
        reshaped(g, back, [product(shape), ONE])
    left = Counter((y.producer.name, "QUANTIZE") if miss else ())
    return {name: left[name] for name in ("QUANTIZE", "DEQUANTIZE")}


RECIPES = [
    scaled_layer,
    clamped_layer,
    padded_convolution,
    constant_expression,
    constant_matrix,
    dilation_by_batches,
    quantize_pair,
]
