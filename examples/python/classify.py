"""Classifies the demo's picture, first with a runner and then with LiteRT's API."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

import gearbox
from gearbox.interpreter import Interpreter

os.chdir(Path(__file__).parent)
labels = Path("../demo/labels.txt").read_text(encoding="utf-8").splitlines()
grey = np.asarray(Image.open("../demo/picture.png"), np.int16)
pixels = (grey - 128).astype(np.int8).reshape(1, 28, 28, 1)

runner = gearbox.Runner("model.tflite", "policy.json")
[scores] = runner.run(pixels)
print(labels[scores.argmax()], "on", runner.record()["candidate"])

interpreter = Interpreter(model_path="model.tflite", num_threads=2)
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], pixels)
interpreter.invoke()
scores = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
print(labels[scores.argmax()])
