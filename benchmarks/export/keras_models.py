"""Exports small Keras networks through TensorFlow's converter, for compare_litert.py.

    python benchmarks/export/keras_models.py FOLDER NAME...

It needs an environment of its own, with tensorflow-cpu 2.22 and Keras 3.16. A NAME is a network, or
the set `small` or `held_out`. Weights are random and seeded, so the models show speed and not
accuracy. A file's name ends in f32, dyn (dynamic range) or i8 (int8, with its inputs).
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

# Layers are made in a fixed order, since that decides which seed each one gets.


def sample(*shape: int) -> Any:
    return layers.Input(shape, batch_size=1)


def conv(x: Any, channels: int, size: Any = 3, stride: Any = 1, act: str = "relu") -> Any:
    """With batch normalisation."""
    x = layers.BatchNormalization()(layers.Conv2D(channels, size, stride, "same")(x))
    return layers.LeakyReLU(0.1)(x) if act == "leaky" else layers.Activation(act)(x)


def depthwise(x: Any, size: Any = 3, stride: Any = 1) -> Any:
    return layers.BatchNormalization()(layers.DepthwiseConv2D(size, stride, "same")(x))


def classify(x: Any, classes: int) -> Any:
    return layers.Dense(classes, activation="softmax")(x)


def unet() -> Any:
    image = x = sample(96, 96, 3)
    skips = []
    for channels in (8, 16, 32):
        skips.append(conv(conv(x, channels), channels))
        x = layers.MaxPool2D()(skips[-1])
    x = conv(x, 64)
    for skip in reversed(skips):
        channels = skip.shape[-1]
        x = conv(layers.Concatenate()([layers.Conv2DTranspose(channels, 2, 2)(x), skip]), channels)
    return keras.Model(image, layers.Conv2D(1, 1, activation="sigmoid")(x))


def autoenc() -> Any:
    image = x = sample(64, 64, 1)
    for channels in (16, 32, 64):
        x = layers.Conv2D(channels, 3, 2, "same", activation="relu")(x)
    for channels in (64, 32, 16):
        x = layers.Conv2DTranspose(channels, 3, 2, "same", activation="relu")(x)
    return keras.Model(image, layers.Conv2D(1, 3, 1, "same", activation="tanh")(x))


def yolo() -> Any:
    image = x = sample(128, 128, 3)
    for channels in (16, 32, 64):
        x = layers.MaxPool2D()(conv(x, channels, act="leaky"))
    route = conv(x, 64, act="leaky")
    x = conv(layers.MaxPool2D()(route), 128, act="leaky")
    coarse = layers.Conv2D(18, 1)(x)
    x = layers.Concatenate()([layers.UpSampling2D()(conv(x, 32, 1, act="leaky")), route])
    return keras.Model(image, [coarse, layers.Conv2D(18, 1)(conv(x, 64, act="leaky"))])


def densenet() -> Any:
    image = sample(64, 64, 3)
    x = conv(image, 24, 3, 2)
    for _ in range(3):
        for _ in range(4):
            normalise = layers.BatchNormalization(
                gamma_initializer="random_uniform", beta_initializer="random_uniform"
            )
            y = layers.Conv2D(12, 3, 1, "same")(conv(layers.ReLU()(normalise(x)), 48, 1))
            x = layers.Concatenate()([x, y])
        x = layers.AveragePooling2D(2)(layers.Conv2D(x.shape[-1] // 2, 1)(x))
    return keras.Model(image, classify(layers.GlobalAveragePooling2D()(x), 10))


def tcn() -> Any:
    """Gated, dilated convolutions over a sensor's readings."""

    def causal(x: Any, dilation: int, act: str) -> Any:
        return layers.Conv1D(32, 3, padding="causal", dilation_rate=dilation, activation=act)(x)

    readings = sample(256, 9)
    x = layers.Conv1D(32, 1)(readings)
    for dilation in (1, 2, 4, 8, 16):
        gated = causal(x, dilation, "tanh") * causal(x, dilation, "sigmoid")
        x = x + layers.Conv1D(32, 1)(gated)
    return keras.Model(readings, classify(layers.GlobalMaxPooling1D()(x), 6))


def depth_to_space(x: Any, factor: int) -> Any:
    return layers.Lambda(lambda tensor: tf.nn.depth_to_space(tensor, factor))(x)


def espcn() -> Any:
    image = sample(64, 64, 1)
    x = layers.Conv2D(32, 5, 1, "same", activation="tanh")(image)
    x = layers.Conv2D(16, 3, 1, "same", activation="tanh")(x)
    return keras.Model(image, depth_to_space(layers.Conv2D(9, 3, 1, "same")(x), 3))


def encoder() -> Any:
    tokens = x = sample(48, 64)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 16)(x, x))
        y = layers.Dense(64)(layers.Dense(128, activation="gelu")(x))
        x = layers.LayerNormalization()(x + y)
    return keras.Model(tokens, classify(layers.GlobalAveragePooling1D()(x), 4))


def shuffle() -> Any:
    """ShuffleNetV2's units."""
    image = sample(96, 96, 3)
    x = layers.MaxPool2D(3, 2, "same")(conv(image, 24, 3, 2))
    for half in (24, 48, 96):
        for stride in (2, 1, 1):
            if stride == 2:
                left, right = conv(depthwise(x, 3, 2), half, 1), x
            else:
                left, right = keras.ops.split(x, 2, -1)
            right = conv(depthwise(conv(right, half, 1), 3, stride), half, 1)
            x = layers.Concatenate()([left, right])
            side = x.shape[1]
            x = layers.Permute((1, 2, 4, 3))(layers.Reshape((side, side, 2, half))(x))
            x = layers.Reshape((side, side, 2 * half))(x)
    head = layers.Dense(10, activation="softmax")
    return keras.Model(image, head(layers.GlobalAveragePooling2D()(conv(x, 512, 1))))


def mnv3() -> Any:
    network = keras.applications.MobileNetV3Small(
        (128, 128, 3), weights=None, classes=10, include_preprocessing=False
    )
    image = sample(128, 128, 3)
    return keras.Model(image, network(image))


def inception() -> Any:
    image = sample(96, 96, 3)
    x = conv(conv(image, 16, 3, 2), 32, 3, 2)
    for width in (16, 24, 32):
        branches = [
            conv(x, width, 1),
            conv(conv(conv(x, width, 1), width, (1, 5)), width, (5, 1)),
            conv(conv(x, width, 1), width, 3),
            conv(layers.AveragePooling2D(3, 1, "same")(x), width, 1),
        ]
        x = layers.MaxPool2D(3, 2, "same")(layers.Concatenate()(branches))
    return keras.Model(image, classify(layers.Flatten()(x), 10))


def style() -> Any:
    """Style transfer: mirrored padding and instance normalisation."""

    def normalise(x: Any) -> Any:
        return layers.GroupNormalization(-1)(x)

    def activate(x: Any) -> Any:
        return layers.ReLU()(normalise(x))

    def mirror(x: Any) -> Any:
        margins = [[0, 0], [1, 1], [1, 1], [0, 0]]
        return layers.Lambda(lambda tensor: tf.pad(tensor, margins, "REFLECT"))(x)

    image = sample(64, 64, 3)
    x = activate(layers.Conv2D(16, 3)(mirror(image)))
    x = activate(layers.Conv2D(32, 3, 2)(mirror(x)))
    for _ in range(2):
        second, first = layers.Conv2D(32, 3), layers.Conv2D(32, 3)
        x = x + normalise(second(mirror(activate(first(mirror(x))))))
    x = activate(layers.Conv2D(16, 3)(mirror(layers.UpSampling2D()(x))))
    return keras.Model(image, layers.Conv2D(3, 3, activation="tanh")(mirror(x)))


def silu() -> Any:
    """A detector in the manner of YOLOv8."""

    def unit(x: Any, channels: int, size: int = 1, stride: int = 1) -> Any:
        return conv(x, channels, size, stride, "swish")

    image = sample(128, 128, 3)
    x = unit(image, 16, 3, 2)
    for channels in (32, 64, 96):
        left, right = keras.ops.split(unit(unit(x, channels, 3, 2), channels), 2, -1)
        deeper = right + unit(unit(right, channels // 2, 3), channels // 2, 3)
        x = unit(layers.Concatenate()([left, right, deeper]), channels)
    pyramid = [unit(x, 48)]
    for _ in range(3):
        pyramid.append(layers.MaxPool2D(5, 1, "same")(pyramid[-1]))
    head = layers.Conv2D(24, 1, activation="sigmoid")
    return keras.Model(image, head(unit(layers.Concatenate()(pyramid), 96)))


def keep_scale(taps: int) -> Any:
    """For depthwise filters. Under Keras's default, a few of them leave no signal to quantise."""
    return keras.initializers.RandomNormal(stddev=(2 / taps) ** 0.5)


def scaled_depthwise(x: Any, size: int = 3, stride: int = 1) -> Any:
    return layers.DepthwiseConv2D(size, stride, "same", depthwise_initializer=keep_scale(size**2))(
        x
    )


def sound_events() -> Any:
    """Separable convolutions over a log-mel spectrogram, with attention pooling over time."""
    mel = sample(96, 64, 1)
    x = conv(mel, 24, 3, 2)
    for channels, stride in ((48, 1), (96, 2), (96, 1), (192, 2), (192, 1), (256, (1, 2))):
        x = conv(layers.ReLU()(scaled_depthwise(x)), channels, 1)
        x = x if stride == 1 else layers.AveragePooling2D(stride)(x)
    frames = keras.ops.mean(x, axis=2)
    weights = layers.Softmax(axis=1)(layers.Dense(50)(frames))
    scores = layers.Dense(50, activation="sigmoid")(frames)
    return keras.Model(mel, keras.ops.sum(scores * weights, axis=1))


def speech_commands() -> Any:
    """MatchboxNet: long separable filters along time."""

    def separable(x: Any, channels: int, size: int, **options: Any) -> Any:
        return layers.SeparableConv1D(
            channels, size, padding="same", depthwise_initializer=keep_scale(size), **options
        )(x)

    features = sample(128, 64)
    x = separable(features, 128, 11, strides=2, activation="relu")
    for size in (13, 15, 17):
        y = separable(x, 64, size, activation="relu")
        y = separable(y, 64, size)
        x = layers.ReLU()(y + layers.Conv1D(64, 1)(x))
    x = separable(x, 128, 29, dilation_rate=2, activation="relu")
    x = layers.Conv1D(128, 1, activation="relu")(x)
    return keras.Model(features, classify(layers.GlobalAveragePooling1D()(x), 35))


def pose() -> Any:
    """Residual units with PReLU and a feature pyramid, for heat maps and offsets."""

    def prelu(x: Any) -> Any:
        return layers.PReLU("random_uniform", shared_axes=[1, 2])(x)

    image = sample(128, 96, 3)
    x = prelu(conv(image, 16, 3, 2, "linear"))
    levels = []
    for channels in (32, 64, 96):
        extra = [[0, 0], [0, 0], [0, 0], [0, channels - x.shape[-1]]]
        shortcut = keras.ops.pad(layers.MaxPool2D()(x), extra)
        x = prelu(shortcut + layers.Conv2D(channels, 1)(scaled_depthwise(x, 5, 2)))
        for _ in range(2):
            x = prelu(x + layers.Conv2D(channels, 1)(scaled_depthwise(x, 5)))
        levels.append(x)
    x = conv(levels.pop(), 32, 1)
    for level in reversed(levels):
        x = layers.UpSampling2D(interpolation="bilinear")(x) + conv(level, 32, 1)
        x = conv(scaled_depthwise(x), 32, 1)
    heat = layers.Conv2D(17, 1, activation="sigmoid")(x)
    return keras.Model(image, [heat, layers.Conv2D(34, 1)(x)])


def text_line() -> Any:
    """OCR: hard swish, squeeze and excitation, and a class for each column."""
    image = sample(32, 192, 1)
    x = conv(image, 16, 3, 2, "hard_swish")
    for channels, pool in ((32, (2, 1)), (64, (2, 2)), (128, (2, 1))):
        x = conv(
            layers.Activation("hard_swish")(scaled_depthwise(x, 5)), channels, 1, act="hard_swish"
        )
        squeezed = layers.GlobalAveragePooling2D(keepdims=True)(x)
        squeezed = layers.Conv2D(channels // 4, 1, activation="relu")(squeezed)
        x = x * layers.Conv2D(channels, 1, activation="hard_sigmoid")(squeezed)
        x = layers.MaxPool2D(pool)(conv(x, channels, (1, 3), act="hard_swish"))
    columns = layers.Reshape((48, 256))(layers.Permute((2, 1, 3))(x))
    columns = layers.Conv1D(128, 5, padding="same", activation="relu")(columns)
    return keras.Model(image, classify(columns, 97))


def depth() -> Any:
    """Monocular depth: dilated convolutions, and a decoder with ELU."""
    image = x = sample(96, 128, 3)
    skips = []
    for channels in (12, 24, 48):
        x = conv(conv(x, channels, 3, 2, "elu"), channels, act="elu")
        skips.append(x)
    context = [
        layers.Conv2D(24, 3, padding="same", dilation_rate=rate, activation="relu")(x)
        for rate in (1, 2, 4)
    ]
    x = conv(layers.Concatenate()(context), 48, 1)
    for skip in reversed(skips[:-1]):
        x = conv(scaled_depthwise(layers.UpSampling2D()(x), 5), skip.shape[-1], 1, act="elu") + skip
    disparity = layers.Conv2D(1, 3, padding="same", activation="sigmoid")(x)
    return keras.Model(image, layers.UpSampling2D(interpolation="bilinear")(disparity))


def tabular() -> Any:
    """Residual blocks of gated linear units, which score 32 rows at once."""
    rows = layers.Input((54,), batch_size=32)
    x = layers.Dense(192)(rows)
    for _ in range(4):
        values, gates = keras.ops.split(layers.Dense(512)(layers.LayerNormalization()(x)), 2, -1)
        x = x + layers.Dense(192)(values * keras.ops.sigmoid(gates))
    return keras.Model(rows, classify(x, 7))


def ranking() -> Any:
    """Recommendation: embeddings, their pairwise products and cross layers, for 100 candidates."""
    ids = layers.Input((12,), batch_size=100, dtype="int32")
    counts = layers.Input((13,), batch_size=100)
    dense = layers.Dense(16, activation="relu")(layers.Dense(64, activation="relu")(counts))
    fields = [layers.Embedding(20000, 16)(ids), layers.Reshape((1, 16))(dense)]
    vectors = layers.Concatenate(axis=1)(fields)
    pairs = layers.Flatten()(layers.Dot(axes=2)([vectors, vectors]))
    first = crossed = layers.Flatten()(vectors)
    for _ in range(2):
        crossed = crossed + first * layers.Dense(208)(layers.Dense(48, use_bias=False)(crossed))
    x = layers.Concatenate()([crossed, pairs])
    for width in (256, 64):
        x = layers.Dense(width, activation="relu")(x)
    return keras.Model([ids, counts], layers.Dense(1, activation="sigmoid")(x))


def upscaler() -> Any:
    """Super-resolution: a residual over the repeated input, clipped."""
    image = x = sample(72, 96, 3)
    for _ in range(4):
        x = layers.Conv2D(28, 3, padding="same", activation="relu")(x)
    x = layers.Conv2D(12, 3, padding="same")(x) + layers.Concatenate()([image] * 4)
    return keras.Model(image, layers.ReLU(max_value=1.0)(depth_to_space(x, 2)))


Network = Callable[[], Any]

SETS: dict[str, dict[Network, str]] = {
    "small": {
        unet: "f32 i8",
        autoenc: "f32 i8",
        yolo: "f32 i8",
        densenet: "f32 i8",
        tcn: "f32 i8",
        espcn: "f32 i8",
        encoder: "f32 dyn i8",
        shuffle: "f32 i8",
        mnv3: "dyn i8",
        inception: "f32 i8",
        style: "f32",
        silu: "f32 i8",
    },
    "held_out": {
        sound_events: "f32 i8",
        speech_commands: "f32 dyn",
        pose: "f32 i8",
        text_line: "f32 dyn",
        depth: "f32 i8",
        tabular: "f32 dyn",
        ranking: "f32 dyn",
        upscaler: "f32 i8",
    },
}


def batched(model: Any, batch: int) -> Any:
    """The converter writes the batch into reshapes, so that most files cannot be resized to one."""
    inputs = [layers.Input(x.shape[1:], x.shape[0] * batch, x.dtype) for x in model.inputs]
    return keras.Model(inputs, model(inputs))


def convert(model: Any, kind: str) -> bytes:
    def samples() -> Iterator[list[Any]]:
        for _ in range(3):
            yield [np.random.uniform(-1, 1, x.shape).astype(np.float32) for x in model.inputs]

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if kind != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "i8":
        converter.representative_dataset = samples
        converter.inference_input_type = converter.inference_output_type = tf.int8
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return bytes(converter.convert())


def main() -> None:
    choices = SETS | {
        network.__name__: {network: kinds}
        for networks in SETS.values()
        for network, kinds in networks.items()
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=choices, metavar="NAME")
    parser.add_argument("--batch", type=int, default=1, help="multiplies the leading size")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        for network, kinds in choices[name].items():
            keras.utils.set_random_seed(0)
            model = network() if args.batch == 1 else batched(network(), args.batch)
            for kind in kinds.split():
                path = args.folder / f"{network.__name__}_{kind}.tflite"
                path.write_bytes(convert(model, kind))


if __name__ == "__main__":
    main()
