"""Writes the GPU kit's default models: some of other_models.py, and a large product.

./dev python -m benchmarks.gpu_models FOLDER
"""

import argparse
from pathlib import Path

from benchmarks.other_models import Layers, efficientnet_lite, resnet18, vit
from tests.conformance.graph import Graph
from tests.conformance.serialize import serialize

CHOSEN = [
    (efficientnet_lite, "float32"),
    (efficientnet_lite, "int8"),
    (resnet18, "float32"),
    (vit, "float32"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--side", type=int, default=4096, help="of the product (default: 4096)")
    flags = parser.parse_args()
    flags.folder.mkdir(parents=True, exist_ok=True)
    outputs = {f"{family.__name__}_{kind}": family(Layers(kind)) for family, kind in CHOSEN}
    net = Layers("float32")
    outputs["product"] = net.dense(net.tensor((flags.side, flags.side)), flags.side)
    for name, output in outputs.items():
        (flags.folder / f"{name}.tflite").write_bytes(serialize(Graph(output)))


if __name__ == "__main__":
    main()
