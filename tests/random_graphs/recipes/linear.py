"""Recipes for convolutions and matrix products, with weights in every stored form."""

import math
from dataclasses import dataclass

import numpy as np

from tests.conformance.graph import Tensor, const, op
from tests.random_graphs import tolerance
from tests.random_graphs.builder import ANY, FLOAT, ONE, broadcast, fixed, product
from tests.random_graphs.recipes.elementwise import activation
from tests.random_graphs.recipes.movement import indices
from tests.random_graphs.recipes.reduction import slide

CHANNELS = (1, 2, 3, 4, 5, 8, 9, 17)


@dataclass
class Layer:
    weights: Tensor
    bias: Tensor
    out: Tensor
    tolerance: object


def make_weights(g, form, sizes, axis, per_channel):
    """The tensor, and the values that it stands for. They keep the input's size on average."""
    spread = math.sqrt(3 * sizes[axis] / math.prod(sizes))
    if form in ("float32", "float16"):
        values = g.numbers.uniform(-spread, spread, sizes).astype(form)
        if form == "float32":
            return const(values), values
        return op("DEQUANTIZE", const(values), out=Tensor("float32", tuple(sizes))), values
    steps = g.numbers.integers(-127, 128, sizes)
    scales = (spread / 127 * g.numbers.uniform(0.5, 1.5, sizes[axis] if per_channel else 1)).astype(
        "float32"
    )
    values = steps * scales.reshape([-1 if i == axis else 1 for i in range(len(sizes))])
    if form == "uint8":
        zero_point = g.between(120, 136)
        return const(
            np.clip(steps + zero_point, 0, 255), form, scale=scales, zero_point=zero_point
        ), values
    return const(steps, form, scale=scales, axis=axis if per_channel else 0), values


def make_layer(g, x, sizes, axis, dynamic_range=(True, False), form=None):
    """`axis` is that of the output channels.

    `dynamic_range` has the choices of "per channel" for int8 weights under a float input.
    `form` is the stored type of those weights, by default any.
    """
    if x.type not in FLOAT:
        form = x.type
    elif form is None:
        form = g.choice(("float32", "float32", "float16", "int8" if dynamic_range else "float32"))
    is_dynamic = form == "int8" and x.type in FLOAT
    per_channel = g.choice(dynamic_range) if is_dynamic else form == "int8" and g.chance(0.6)
    key = ("weights", form, tuple(sizes), axis, per_channel)
    weights, values = g.shared(key, lambda: make_weights(g, form, sizes, axis, per_channel))
    channels = sizes[axis]
    if x.type not in FLOAT:
        steps = g.numbers.integers(-5000, 5000, channels)
        bias = const(steps, "int32", scale=np.float32(x.scale) * weights.scale)
        out = g.output(x.type, x.scale * g.random.uniform(0.8, 2))
        return Layer(weights, bias, out, tolerance.one_step)
    bias = g.constant("float32", (channels,))
    gain = np.abs(np.moveaxis(values, axis, 0).reshape(channels, -1), dtype="float64").sum(1).max()
    bound = tolerance.weighted(values.size // channels, gain, tolerance.peak(bias.data), is_dynamic)
    return Layer(weights, bias, Tensor("float32"), bound)


def has_channels(shape):
    return shape[-1].fixed and shape[-1].stored <= 64


def convolve(
    g, x, window, channels=None, *, strides=(1, 1), dilations=(1, 1), multiplier=1, **choices
):
    """Depthwise unless `channels` is given. It may be told its `padding`, `clamp` and `form`."""
    shape = g.shapes[x]
    depth = shape[3].stored
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(window, dilations, strict=True)]
    padding, plane = slide(g, shape, spans, strides, choices.get("padding"))
    options = {
        "padding": padding,
        "stride_h": strides[0],
        "stride_w": strides[1],
        "dilation_h_factor": dilations[0],
        "dilation_w_factor": dilations[1],
        **activation(g, choices.get("clamp")),
    }
    name, sizes, axis = "CONV_2D", (channels, *window, depth), 0
    if channels is None:
        options["depth_multiplier"] = multiplier
        name, sizes, axis = "DEPTHWISE_CONV_2D", (1, *window, depth * multiplier), 3
    # LiteRT has no dynamic-range depthwise convolution with one scale.
    per_channel = (True,) if channels is None else (True, True, False)
    layer = make_layer(g, x, sizes, axis, dynamic_range=per_channel, form=choices.get("form"))
    dims = [shape[0], *plane, *fixed(sizes[axis])]
    return g.add(name, [x, layer.weights, layer.bias], dims, layer.tolerance, layer.out, **options)


def convolution(g, x=None, **choices):
    x = x or g.pick(ANY, ranks=(4,), where=has_channels)
    window = g.choice(([1, 1], [3, 3], [3, 3], [5, 5], [g.between(1, 4), g.between(1, 4)]))
    if g.chance(0.6):
        choices["dilations"] = [g.choice((1, 1, 2)), g.choice((1, 1, 3))]
    else:
        choices["strides"] = [g.between(1, 3), g.between(1, 2)]
    if g.chance(0.4):
        return convolve(g, x, window, multiplier=g.choice((1, 1, 2, 3)), **choices)
    return convolve(g, x, window, g.choice((g.shapes[x][3].stored, *CHANNELS)), **choices)


def transposed_convolution(g, x=None, clamp=None, form=None):
    x = x or g.pick(ANY, ranks=(4,), where=lambda s: has_channels(s) and all(d.fixed for d in s))
    batch, *plane, depth = (d.stored for d in g.shapes[x])
    window, strides = [g.between(1, 4), g.between(1, 4)], [g.between(1, 2), g.between(1, 3)]
    padding, channels = g.choice(("SAME", "VALID")), g.choice(CHANNELS)
    plane = [
        (size - 1) * stride + (g.between(1, stride) if padding == "SAME" else span)
        for size, span, stride in zip(plane, window, strides, strict=True)
    ]
    sizes = [batch, *plane, channels]
    layer = make_layer(g, x, (channels, *window, depth), 0, dynamic_range=(), form=form)
    inputs = [indices(g, sizes), layer.weights, x, *([layer.bias] if g.chance(0.7) else [])]
    options = {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    options |= activation(g, clamp)
    return g.add("TRANSPOSE_CONV", inputs, fixed(*sizes), layer.tolerance, layer.out, **options)


def fully_connected(g, x=None, channels=None, keep=None, clamp=None, form=None):
    x = x or g.pick(ANY, where=has_channels)
    *rows, depth = g.shapes[x]
    channels = channels or g.choice((depth.stored, *CHANNELS))
    keep = g.chance(0.5) if keep is None else keep
    layer = make_layer(g, x, (channels, depth.stored), 0, form=form)
    return g.add(
        "FULLY_CONNECTED",
        [x, layer.weights, layer.bias if g.chance(0.7) else None],
        [*(rows if keep else [product(rows)]), *fixed(channels)],
        layer.tolerance,
        layer.out,
        keep_num_dims=keep,
        asymmetric_quantize_inputs=g.chance(0.5),
        **activation(g, clamp),
    )


def batch_matmul(g):
    x = g.pick(("float32", "int8"), ranks=(2, 3, 4, 5))
    *batch, rows, depth = g.shapes[x]
    adj_x, adj_y = g.chance(0.2), g.chance(0.4)
    if adj_x:
        rows, depth = depth, rows
    (columns,) = fixed(g.choice(CHANNELS))
    other_batch = [ONE if g.chance(0.3) else d for d in batch[g.between(0, len(batch)) :]]
    shape = (*other_batch, *((columns, depth) if adj_y else (depth, columns)))
    if all(d.fixed for d in shape) and g.chance(0.5):
        y = g.constant(x.type, [d.stored for d in shape])
    else:
        y = g.input(x.type, shape)
    gain = depth.actual * tolerance.peak(y.data)
    bound, out = tolerance.weighted(depth.actual, gain, 0, quantizes_input=False), None
    if x.type not in FLOAT:
        scale = x.scale * y.scale * 150 * math.sqrt(depth.actual)
        bound, out = tolerance.one_step, g.output(x.type, scale)
    dims = [*broadcast(tuple(batch), tuple(other_batch)), rows, columns]
    g.add("BATCH_MATMUL", [x, y], dims, bound, out, adj_x=adj_x, adj_y=adj_y)


RECIPES = {
    convolution: (10, 10),
    transposed_convolution: (2, 2),
    fully_connected: (6, 6),
    batch_matmul: (3, 1),
}
