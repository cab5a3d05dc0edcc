"""Classifies the demo's picture in stock LiteRT, with Gearbox choosing the back end."""

import argparse
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate
from PIL import Image

HERE = Path(__file__).resolve().parent
DEMO = HERE.parent / "demo"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libgearbox_delegate.so")
    parser.add_argument("state_dir", help="a folder in which Gearbox remembers crashes")
    args = parser.parse_args()

    options = {"settings": str(HERE / "policy.json"), "state_dir": args.state_dir, "verbose": "1"}
    interpreter = Interpreter(
        str(DEMO / "model.tflite"),
        experimental_delegates=[load_delegate(args.library, options)],
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    interpreter.allocate_tensors()

    [picture], [scores] = interpreter.get_input_details(), interpreter.get_output_details()
    pixels = np.asarray(Image.open(DEMO / "picture.png"), np.int16) - 128
    interpreter.set_tensor(picture["index"], pixels.astype(np.int8).reshape(picture["shape"]))
    interpreter.invoke()
    labels = (DEMO / "labels.txt").read_text(encoding="utf-8").splitlines()
    print(labels[interpreter.get_tensor(scores["index"]).argmax()])


if __name__ == "__main__":
    main()
