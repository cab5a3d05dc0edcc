"""Writes seeded models of families that the conformance corpus lacks, for compare_litert.py.

    ./dev python -m benchmarks.other_models FOLDER

Their weights are random, so they show speed and agreement between back ends, not accuracy.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tests.conformance.graph import Graph, Tensor, const, op
from tests.conformance.serialize import serialize

Shape = tuple[int, ...]

# Weights keep activations near a deviation of 1, so that one scale suits them all.
ACTIVATION_SCALE = 1 / 20

KINDS = ("float32", "dynamic_range", "int8")
# TensorFlow's converter leaves smaller filters in float.
LEAST_DYNAMIC_RANGE_WEIGHTS = 1024


class Layers:
    """Builds a model of one of the KINDS. Weights are quantised by channel."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.random = np.random.default_rng(0)

    def tensor(self, shape: Shape, activation: str = "NONE") -> Any:
        if self.kind != "int8":
            return Tensor(shape=shape)
        if activation == "NONE":
            return Tensor("int8", shape, scale=ACTIVATION_SCALE, zero_point=3)
        return Tensor("int8", shape, scale=6 / 255, zero_point=-128)

    def weights(self, x: Any, shape: Shape, axis: int, activation: str) -> list[Any]:
        """A filter whose output channels lie along `axis`, and its bias."""
        channels = shape[axis]
        deviation = math.sqrt((0.5 if activation == "NONE" else 2) * channels / math.prod(shape))
        bias = self.random.normal(0, 0.1, channels)
        is_small = math.prod(shape) < LEAST_DYNAMIC_RANGE_WEIGHTS
        if self.kind == "float32" or (self.kind == "dynamic_range" and is_small):
            return [
                const(self.random.normal(0, deviation, shape), "float32"),
                const(bias, "float32"),
            ]
        steps = self.random.normal(0, 40, shape).round().clip(-127, 127)
        scales = deviation / 40 * self.random.uniform(0.8, 1.2, channels)
        weights = const(steps, "int8", scale=scales, axis=axis)
        if self.kind == "dynamic_range":
            return [weights, const(bias, "float32")]
        return [weights, const(bias / (scales * x.scale), "int32", scale=scales * x.scale)]

    def window(self, name: str, x: Any, *rest: Any, channels: int, stride: int, **more: Any) -> Any:
        shape = (1, -(-x.shape[1] // stride), -(-x.shape[2] // stride), channels)
        out = self.tensor(shape, more["fused_activation_function"]) if rest else x.but(shape=shape)
        return op(name, x, *rest, out=out, padding="SAME", stride_w=stride, stride_h=stride, **more)

    def conv(self, x: Any, channels: int, size: int, stride: int = 1, act: str = "RELU") -> Any:
        weights = self.weights(x, (channels, size, size, x.shape[3]), 0, act)
        return self.window(
            "CONV_2D", x, *weights, channels=channels, stride=stride, fused_activation_function=act
        )

    def depthwise(self, x: Any, size: int, stride: int) -> Any:
        weights = self.weights(x, (1, size, size, x.shape[3]), 3, "RELU6")
        return self.window(
            "DEPTHWISE_CONV_2D", x, *weights, channels=x.shape[3], stride=stride,
            depth_multiplier=1, fused_activation_function="RELU6",
        )  # fmt: skip

    def max_pool(self, x: Any, size: int) -> Any:
        return self.window(
            "MAX_POOL_2D", x, channels=x.shape[3], stride=2, filter_width=size, filter_height=size
        )

    def dense(self, x: Any, channels: int) -> Any:
        weights = self.weights(x, (channels, x.shape[-1]), 0, "NONE")
        out = self.tensor((*x.shape[:-1], channels))
        return op("FULLY_CONNECTED", x, *weights, out=out, keep_num_dims=True)

    def add(self, a: Any, b: Any, act: str = "NONE") -> Any:
        return op("ADD", a, b, out=self.tensor(a.shape, act), fused_activation_function=act)

    def concatenate(self, a: Any, b: Any) -> Any:
        out = a.but(shape=(*a.shape[:3], a.shape[3] + b.shape[3]))
        return op("CONCATENATION", a, b, out=out, axis=3)

    def enlarge(self, x: Any) -> Any:
        size = [2 * x.shape[1], 2 * x.shape[2]]
        out = x.but(shape=(1, *size, x.shape[3]))
        return op("RESIZE_BILINEAR", x, size, out=out, half_pixel_centers=True)

    def average(self, x: Any) -> Any:
        axes = list(range(1, len(x.shape) - 1))
        return op("MEAN", x, axes, out=x.but(shape=(1, x.shape[-1])))


def efficientnet_lite(net: Layers) -> Any:
    x = net.conv(net.tensor((1, 224, 224, 3)), 32, 3, 2, "RELU6")
    x = net.conv(net.depthwise(x, 3, 1), 16, 1, act="NONE")
    stages = [(24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3), (112, 5, 1, 3), (192, 5, 2, 4)]
    for channels, size, stride, repeats in [*stages, (320, 3, 1, 1)]:
        for repeat in range(repeats):
            y = net.conv(x, 6 * x.shape[3], 1, act="RELU6")
            y = net.conv(net.depthwise(y, size, 1 if repeat else stride), channels, 1, act="NONE")
            x = net.add(x, y) if repeat else y
    return net.dense(net.average(net.conv(x, 1280, 1, act="RELU6")), 1000)


def resnet18(net: Layers) -> Any:
    x = net.max_pool(net.conv(net.tensor((1, 160, 160, 3)), 64, 7, 2), 3)
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = 1 if channels == x.shape[3] else 2
        y = net.conv(net.conv(x, channels, 3, stride), channels, 3, act="NONE")
        x = net.add(x if stride == 1 else net.conv(x, channels, 1, 2, "NONE"), y, "RELU")
    return net.dense(net.average(x), 1000)


def squeezenet(net: Layers) -> Any:
    x = net.conv(net.tensor((1, 224, 224, 3)), 64, 3, 2)
    for stage in ((16, 16), (32, 32), (48, 48, 64, 64)):
        x = net.max_pool(x, 3)
        for channels in stage:
            x = net.conv(x, channels, 1)
            x = net.concatenate(net.conv(x, 4 * channels, 1), net.conv(x, 4 * channels, 3))
    return net.average(net.conv(x, 1000, 1))


def unet(net: Layers) -> Any:
    x, skips = net.tensor((1, 128, 128, 3)), []
    for channels in (16, 32, 64):
        skips.append(net.conv(net.conv(x, channels, 3), channels, 3))
        x = net.max_pool(skips[-1], 2)
    x = net.conv(x, 128, 3)
    for skip in reversed(skips):
        x = net.concatenate(net.enlarge(net.conv(x, skip.shape[3], 3)), skip)
        x = net.conv(x, skip.shape[3], 3)
    return net.conv(x, 4, 1, act="NONE")


def vit(net: Layers) -> Any:
    """Never int8: converters leave most of a transformer's normalisation in float."""
    tokens, width, heads = 100, 192, 3

    def same(name: str, x: Any, *rest: Any, **options: Any) -> Any:
        return op(name, x, *rest, out=x.but(), **options)

    def reshape(x: Any, *shape: int) -> Any:
        return op("RESHAPE", x, list(shape), out=net.tensor(shape))

    def swap(x: Any) -> Any:
        order = [0, 2, 1, 3]
        return op("TRANSPOSE", x, order, out=net.tensor(tuple(x.shape[axis] for axis in order)))

    def normalise(x: Any) -> Any:
        def mean(y: Any) -> Any:
            return op("MEAN", y, [2], out=net.tensor((1, tokens, 1)), keep_dims=True)

        centre = mean(x)
        scale = same("RSQRT", same("ADD", mean(same("SQUARED_DIFFERENCE", x, centre)), 1e-6))
        gain, shift = (const(net.random.normal(at, 0.1, width), "float32") for at in (1, 0))
        return same("ADD", same("MUL", same("MUL", same("SUB", x, centre), scale), gain), shift)

    def attend(x: Any) -> Any:
        q, k, v = (swap(reshape(net.dense(x, width), 1, tokens, heads, 64)) for _ in range(3))
        scores = op("BATCH_MATMUL", q, k, out=net.tensor((1, heads, tokens, tokens)), adj_y=True)
        shares = same("SOFTMAX", same("MUL", scores, 0.125), beta=1.0)
        mixed = op("BATCH_MATMUL", shares, v, out=v.but())
        return net.dense(reshape(swap(mixed), 1, tokens, width), width)

    x = reshape(net.conv(net.tensor((1, 160, 160, 3)), width, 16, 16, "NONE"), 1, tokens, width)
    for _ in range(6):
        x = net.add(x, attend(normalise(x)))
        x = net.add(x, net.dense(same("GELU", net.dense(normalise(x), 4 * width)), width))
    return net.dense(net.average(normalise(x)), 1000)


FAMILIES: list[Callable[[Layers], Any]] = [efficientnet_lite, resnet18, squeezenet, unet, vit]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for family in FAMILIES:
        for kind in KINDS[:-1] if family is vit else KINDS:
            model = serialize(Graph(family(Layers(kind))))
            (folder / f"{family.__name__}_{kind}.tflite").write_bytes(model)


if __name__ == "__main__":
    main()
