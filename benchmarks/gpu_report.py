"""Checks and times models on the GPU that is present, with GFLOP/s for each kernel.

    ./dev bazel build //tools:gearbox
    ./dev python -m benchmarks.gpu_report MODELS [--tune] [--half] [--start-up]

MODELS holds .tflite files at any depth. Beside one named model.tflite, input_<i>.npy files are its
inputs, expected_<i>.npy its outputs, and case.json has a tolerance for each. Other models get
seeded random inputs, and are checked against the CPU kernels. The exit status is 1 if any is wrong.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.gpu_support import (
    RunError,
    add_common_flags,
    describe_device,
    run_json,
    write_settings,
)
from benchmarks.litert.models import Array, load_array, stored_inputs

# Of an output's largest magnitude.
FLOAT_TOLERANCE, HALF_TOLERANCE = 1e-4, 0.05
# Quantised results drift apart along a deep model.
INTEGER_STEPS = 8


class Model:
    def __init__(self, path: Path, flags: argparse.Namespace, folder: Path) -> None:
        self.path, self.flags, self.folder = path, flags, folder
        self.is_case = path.name == "model.tflite"
        self.name = path.parent.name if self.is_case else path.stem
        self.inputs: list[object] = []
        for index, array in enumerate(stored_inputs(path.parent) if self.is_case else []):
            np.save(folder / f"input_{index}.npy", array)
            self.inputs += ["--input", folder / f"input_{index}.npy"]
        case = path.with_name("case.json")
        if (
            self.is_case
            and case.exists()
            and (key := json.loads(case.read_bytes()).get("signature"))
        ):
            self.inputs += ["--signature", key]
        self.on_gpu = ["--settings", write_settings(folder, flags.tune, flags.half)]

    def run(self, command: str, *words: object) -> tuple[Any, list[Array]]:
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        report = run_json(
            self.flags.gearbox, command, self.path, *self.inputs, "--output-dir", out, *words
        )
        count = len(list(out.glob("output_*.npy")))
        return report, [np.load(out / f"output_{index}.npy") for index in range(count)]

    def expectations(self, count: int) -> list[tuple[Array, float]]:
        """Each output, and how far off it may be."""
        case = self.path.with_name("case.json")
        stored = [load_array(case.parent, f"expected_{index}") for index in range(count)]
        arrays = [array for array in stored if array is not None]
        if self.is_case and case.exists() and len(arrays) == count:
            tolerances = json.loads(case.read_bytes())["tolerance"]
        else:
            arrays = self.run("run", "--delegate", "cpu")[1]
            tolerances = [
                FLOAT_TOLERANCE * peak(array) if array.dtype.kind == "f" else INTEGER_STEPS
                for array in arrays
            ]
        share = HALF_TOLERANCE if self.flags.half else 0
        return [
            (array, max(tolerance, share * peak(array) if array.dtype.kind == "f" else 0))
            for array, tolerance in zip(arrays, tolerances, strict=True)
        ]

    def first_result_ms(self) -> float:
        """In a new process, for which the driver's own cache of kernels is empty or off."""
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | {
                "POCL_CACHE_DIR": empty,
                "CUDA_CACHE_DISABLE": "1",
                "MESA_SHADER_CACHE_DISABLE": "true",
                "NEO_CACHE_PERSISTENT": "0",
            }
            words = ["run", self.path, *self.inputs, *self.on_gpu]
            return float(
                run_json(self.flags.gearbox, *words, environment=environment)["first_result_ms"]
            )


def peak(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)], dtype="float64").max(initial=0))


def is_close(found: Array, expected: Array, tolerance: float) -> bool:
    return found.shape == expected.shape and bool(
        np.allclose(found.astype("float64"), expected, rtol=0, atol=tolerance, equal_nan=True)
    )


def print_kernels(profile: list[dict[str, Any]], limit: int) -> None:
    print("| Kernel | Calls | ms | GFLOP/s |\n|---|---|---|---|")
    for row in profile[: limit or None]:
        label, rate = row["op"], ""
        if match := re.fullmatch(r"(.*) \((\d+) flop\)", label):
            label = match[1]
            rate = f"{int(match[2]) * row['calls'] / max(row['mean_us'], 1e-3) / 1e3:.1f}"
        print(f"| {label} | {row['calls']:g} | {row['mean_us'] / 1e3:.3f} | {rate} |")
    print()


def measure(model: Model) -> tuple[bool, list[str]]:
    """Prints the model's kernels. Returns whether it is right, and its cells of the summary."""
    flags, start_up = model.flags, []
    if flags.start_up:
        shutil.rmtree(model.folder / "cache", ignore_errors=True)
        cold = model.first_result_ms()
        warm = sorted(model.first_result_ms() for _ in range(3))[1]
        start_up = [f"{cold:.0f}", f"{warm:.0f}", f"{warm / cold:.3f}"]
    report, outputs = model.run("bench", *model.on_gpu, "--runs", flags.runs, "--profile")
    expected = model.expectations(len(outputs))
    right = all(is_close(found, *pair) for found, pair in zip(outputs, expected, strict=True))
    print(f"## {model.name}\n")
    print_kernels(report["profile"], flags.kernels)
    nodes = f"{report['delegated_nodes']} of {report['total_nodes']}"
    return right, [
        "right" if right else "WRONG",
        nodes,
        f"{report['median_us'] / 1e3:.2f}",
        *start_up,
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path, nargs="+", help="files, or folders to search")
    add_common_flags(parser)
    parser.add_argument("--half", action="store_true", help="allow precision loss")
    parser.add_argument("--start-up", action="store_true", help="time cold and warm starts too")
    parser.add_argument("--runs", type=int, default=10, help="timed runs (default: 10)")
    parser.add_argument("--kernels", type=int, default=0, help="list only this many for a model")
    flags = parser.parse_args()
    paths = [
        p
        for top in flags.models
        for p in ([top] if top.is_file() else sorted(top.rglob("*.tflite")))
    ]
    if not paths:
        parser.error("found no .tflite file")
    describe_device(flags.gearbox)

    heads = ["Model", "Result", "Nodes on the GPU", "Median ms"]
    heads += ["Cold start ms", "Warm start ms", "Warm / cold"] if flags.start_up else []
    table, all_right = [heads, ["---"] * len(heads)], True
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            model = Model(path, flags, Path(folder))
            try:
                right, cells = measure(model)
            except RunError as error:
                right, cells = False, ["FAILED: " + " ".join(str(error).split())]
            all_right &= right
            table.append([model.name, *cells])
    print("## Summary\n")
    for row in table:
        print(f"| {' | '.join(row)} |")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
