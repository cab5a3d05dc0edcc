"""Runs a model with `gearbox run`."""

import json
import subprocess
from dataclasses import dataclass

import numpy as np

from tests.conformance.back_ends import BACK_ENDS


@dataclass
class Result:
    status: int
    stderr: str
    # What --json printed, and the last run's outputs. Both are empty after a failure.
    report: dict
    outputs: list


def run_gearbox(gearbox, folder, model, inputs, back_end="cpu", runs=1, arguments=()):
    """`model` is the bytes of a .tflite file, and `folder` an empty one to work in."""
    (folder / "model.tflite").write_bytes(model)
    chosen = BACK_ENDS[back_end]
    command = [*chosen.launcher(gearbox), "run", folder / "model.tflite", *chosen.flags(folder)]
    for index, array in enumerate(inputs):
        np.save(folder / f"input_{index}.npy", array)
        command += ["--input", folder / f"input_{index}.npy"]
    command += ["--output-dir", folder, "--runs", str(runs), "--json", *arguments]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=300)
    chosen.check_log(done.stderr)
    if done.returncode != 0:
        return Result(done.returncode, done.stderr, {}, [])
    count = len(list(folder.glob("output_*.npy")))
    outputs = [np.load(folder / f"output_{index}.npy") for index in range(count)]
    report = json.loads(done.stdout)
    chosen.check_report(report)
    return Result(0, done.stderr, report, outputs)
