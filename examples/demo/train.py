"""Trains the demo's classifier on Fashion-MNIST, and writes it with its labels and a picture.

Needs Debian's dataset-fashion-mnist, and tensorflow-cpu and pillow from PyPI.
"""

import argparse
import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image

LABELS = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
SIDE = 28
EPOCHS = 4

Bytes = NDArray[np.uint8]


def load_split(folder: Path, name: str) -> tuple[Bytes, Bytes]:
    """The pictures and classes of the split "train" or "t10k"."""
    pictures = gzip.decompress((folder / f"{name}-images-idx3-ubyte.gz").read_bytes())
    classes = gzip.decompress((folder / f"{name}-labels-idx1-ubyte.gz").read_bytes())
    return (
        np.frombuffer(pictures, np.uint8, offset=16).reshape(-1, SIDE, SIDE, 1),
        np.frombuffer(classes, np.uint8, offset=8),
    )


def train(pictures: Bytes, classes: Bytes) -> tf.keras.Model:
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            layers.Input((SIDE, SIDE, 1), name="picture"),
            layers.Conv2D(16, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(64, activation="relu"),
            layers.Dense(len(LABELS), activation="softmax"),
        ]
    )
    batch = 128
    rate = tf.keras.optimizers.schedules.CosineDecay(5e-3, EPOCHS * len(pictures) // batch)
    model.compile(tf.keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    model.fit(pictures / np.float32(255), classes, batch_size=batch, epochs=EPOCHS, verbose=2)
    return model


def quantise(model: tf.keras.Model, pictures: Bytes) -> bytes:
    """A model for one picture at a time that is int8 throughout."""

    def samples() -> Iterator[list[NDArray[np.float32]]]:
        for picture in pictures[:500]:
            yield [picture[np.newaxis] / np.float32(255)]

    single = tf.keras.Input((SIDE, SIDE, 1), batch_size=1, name="picture")
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(single, model(single)))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def accuracy(model: bytes, pictures: Bytes, classes: Bytes) -> float:
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    scores = interpreter.get_output_details()[0]["index"]
    right = 0
    for picture, expected in zip(pictures, classes, strict=True):
        interpreter.set_tensor(source, (picture[np.newaxis].astype(int) - 128).astype(np.int8))
        interpreter.invoke()
        right += int(interpreter.get_tensor(scores).argmax() == expected)
    return right / len(classes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    args = parser.parse_args()

    tf.keras.utils.set_random_seed(0)
    pictures, classes = load_split(args.data, "train")
    model = quantise(train(pictures, classes), pictures)
    test_pictures, test_classes = load_split(args.data, "t10k")

    (args.out / "model.tflite").write_bytes(model)
    (args.out / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    Image.fromarray(test_pictures[0, :, :, 0]).save(args.out / "picture.png")
    print(f"picture.png is test picture 0, of class {LABELS[test_classes[0]]}")
    print(f"held-out accuracy: {accuracy(model, test_pictures, test_classes):.2%}")


if __name__ == "__main__":
    main()
