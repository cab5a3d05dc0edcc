"""Runs a model with `gearbox run`."""

import json
import subprocess
from dataclasses import dataclass

import numpy as np


@dataclass
class Result:
    status: int
    stderr: str
    # What --json printed, and the last run's outputs. Both are empty after a failure.
    report: dict
    outputs: list


def run_gearbox(gearbox, folder, model, inputs, delegate="cpu", runs=1, arguments=()):
    """`model` is the bytes of a .tflite file, and `folder` an empty one to work in."""
    (folder / "model.tflite").write_bytes(model)
    command = [gearbox, "run", folder / "model.tflite", "--delegate", delegate]
    for index, array in enumerate(inputs):
        np.save(folder / f"input_{index}.npy", array)
        command += ["--input", folder / f"input_{index}.npy"]
    command += ["--output-dir", folder, "--runs", str(runs), "--json", *arguments]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=120)
    if done.returncode != 0:
        return Result(done.returncode, done.stderr, {}, [])
    count = len(list(folder.glob("output_*.npy")))
    outputs = [np.load(folder / f"output_{index}.npy") for index in range(count)]
    return Result(0, done.stderr, json.loads(done.stdout), outputs)
