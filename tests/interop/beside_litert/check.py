"""Runs a build of app.cc on the demo's picture."""

import os
import subprocess
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

from tests.conformance.graph import Graph, floats, op
from tests.conformance.serialize import serialize

DEMO = Path(__file__).parents[3] / "examples/demo"
LIBLITERT = Path(files("ai_edge_litert") / "libLiteRt.so")
ANKLE_BOOT = 9


def check_both_runtimes(app, folder, serves_delegates):
    pixels = Image.open(DEMO / "picture.png").tobytes()
    (folder / "input").write_bytes(bytes(pixel ^ 128 for pixel in pixels))
    (folder / "flex.tflite").write_bytes(serialize(Graph(op("FlexErf", floats(4)))))
    command = [app, LIBLITERT, DEMO / "model.tflite", folder / "input", folder / "flex.tflite"]
    # The app leaves LiteRT's objects to the end of the process.
    environment = os.environ | {"LSAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *outputs, server = done.stdout.splitlines()
    assert server == serves_delegates
    before, litert, after = np.loadtxt(outputs, int)
    assert before.argmax() == ANKLE_BOOT
    assert (before == after).all()
    assert abs(before - litert).max() <= 1
