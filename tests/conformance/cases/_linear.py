"""Operands for convolutions and matrix products, in each scheme of quantisation."""

import numpy as np

from tests.conformance.graph import const, floats, ints, quant, quantized

SCHEMES = (
    "float32",
    "int8",
    "int8_per_channel",
    "uint8",
    "int16x8",
    "dynamic",
    "dynamic_per_channel",
)


def operands(scheme, input_shape, weight_shape, channel_axis=0, weight_type="int8"):
    """An input, constant weights and bias, and an output that few sums saturate."""
    channels = weight_shape[channel_axis]
    if scheme == "float32":
        return (
            floats(*input_shape),
            const(floats(*weight_shape)),
            const(floats(channels)),
            "float32",
        )

    most = {"int2": 1, "int4": 7}.get(weight_type, 127)
    scale = 1 / most
    if scheme.endswith("per_channel") or scheme == "int16x8":
        scale *= np.linspace(0.5, 1.5, channels)
    weights = quantized(*weight_shape, type=weight_type, scale=scale, low=-most, high=most)
    weights = const(weights, axis=channel_axis)
    if scheme.startswith("dynamic"):
        return floats(*input_shape, low=-1), weights, const(floats(channels)), "float32"

    type, step, zero_point = {"uint8": ("uint8", 1 / 64, 120), "int16x8": ("int16", 2**-14, 0)}.get(
        scheme, ("int8", 1 / 64, -7)
    )
    if scheme == "uint8":
        weights = const(quantized(*weight_shape, type="uint8", scale=scale, zero_point=137))
    bias_type = "int64" if scheme == "int16x8" else "int32"
    bias = ints(channels, low=-most * 50, high=most * 50, type=bias_type, scale=scale * step)
    spread = np.sqrt(np.prod(weight_shape) / max(channels, 1)) + 1
    return (
        quantized(*input_shape, type=type, scale=step, zero_point=zero_point),
        weights,
        const(bias),
        quant(type, step * spread, zero_point),
    )
