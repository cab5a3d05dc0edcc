"""Times the GPU delegate beside LiteRT's GPU accelerator, which runs through WebGPU on Vulkan.

    ./dev bazel build //tools:gearbox
    ./dev python -m benchmarks.gpu_litert MODELS [--half] [--tune]

The sides take turns, each in a new process, after one launch that fills the caches. A run includes
writing the inputs and reading the outputs. A start lasts from opening the model to the first
result. LiteRT's Python API offers no cache of its own, so only the driver's is warm for it. A ratio
below 1 means that Gearbox is faster. The error is the largest difference from Gearbox's CPU
kernels, over the largest output.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.gpu_support import (
    RunError,
    add_common_flags,
    describe_device,
    run_json,
    write_settings,
)
from benchmarks.litert.models import Array, CannotRunError, find_models, read_model


@dataclass
class Side:
    run_ms: list[float] = field(default_factory=list)
    start_ms: list[float] = field(default_factory=list)
    is_whole: bool = False
    error: float = 0

    def add(self, run_ms: float, start_ms: float) -> None:
        self.run_ms.append(run_ms)
        self.start_ms.append(start_ms)

    def medians(self) -> tuple[float, float]:
        """Without the launch that filled the caches."""
        return statistics.median(self.run_ms[1:]), statistics.median(self.start_ms[1:])


def load_all(folder: Path, stem: str) -> list[Array]:
    count = len(list(folder.glob(f"{stem}_*.npy")))
    return [np.load(folder / f"{stem}_{index}.npy") for index in range(count)]


def run_litert(path: Path, folder: Path, runs: int, half: bool) -> None:
    """The other side's process. It leaves its outputs and its times in the folder."""
    from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator
    from ai_edge_litert.options import Options

    inputs, expected = load_all(folder, "input"), load_all(folder / "cpu", "output")
    options = Options(hardware_accelerators=HardwareAccelerator.GPU | HardwareAccelerator.CPU)
    options.gpu_options.enforce_f32 = not half
    start = time.perf_counter()
    model = CompiledModel.from_file(str(path), options=options)
    sources, targets = model.create_input_buffers(0), model.create_output_buffers(0)
    times = []
    for _ in range(1 + runs):
        for buffer, array in zip(sources, inputs, strict=True):
            buffer.write(array)
        model.run_by_index(0, sources, targets)
        outputs = [b.read(like.size, like.dtype) for b, like in zip(targets, expected, strict=True)]
        times.append(1e3 * (time.perf_counter() - start))
        start = time.perf_counter()
    for index, array in enumerate(outputs):
        np.save(folder / f"litert_{index}.npy", array)
    report = [statistics.median(times[1:]), times[0], model.is_fully_accelerated()]
    (folder / "litert.json").write_text(json.dumps(report))


def error_of(outputs: list[Array], expected: list[Array]) -> float:
    """A signature may list its outputs in another order, so each is held against the nearest."""

    def distance(found: Array, wanted: Array) -> float:
        reference = wanted.astype("float64").ravel()
        return float(np.abs(found.ravel() - reference).max() / max(np.abs(reference).max(), 1e-30))

    return max(
        min((distance(found, wanted) for found in outputs if found.size == wanted.size), default=1)
        for wanted in expected
    )


def race(path: Path, folder: Path, flags: argparse.Namespace) -> tuple[Side, Side]:
    inputs: list[object] = []
    for index, one in enumerate(read_model(path).inputs):
        np.save(folder / f"input_{index}.npy", one.values)
        inputs += ["--input", folder / f"input_{index}.npy"]
    run_json(
        flags.gearbox, "run", path, *inputs, "--delegate", "cpu", "--output-dir", folder / "cpu"
    )
    on_gpu = [path, *inputs, "--settings", write_settings(folder, flags.tune, flags.half)]
    worker = [sys.executable, "-m", __spec__.name, path, "--runs", flags.runs, "--worker", folder]
    ours, theirs = Side(), Side()
    for _ in range(1 + flags.rounds):
        report = run_json(
            flags.gearbox, "bench", *on_gpu, "--runs", flags.runs, "--output-dir", folder
        )
        ours.add(report["median_us"] / 1e3, report["first_result_ms"])
        ours.is_whole = report["delegated_nodes"] == report["total_nodes"]
        words = [*map(str, worker), *(["--half"] if flags.half else [])]
        done = subprocess.run(words, capture_output=True, errors="replace")
        if done.returncode != 0:
            reasons = [line for line in done.stderr.splitlines() if "error" in line.lower()]
            raise RunError(f"LiteRT: {(reasons or [f'exit status {done.returncode}'])[-1]}")
        run_ms, start_ms, theirs.is_whole = json.loads((folder / "litert.json").read_text())
        theirs.add(run_ms, start_ms)
    expected = load_all(folder / "cpu", "output")
    ours.error = error_of(load_all(folder, "output"), expected)
    theirs.error = error_of(load_all(folder, "litert"), expected)
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path, nargs="+", help="files, or folders to search")
    add_common_flags(parser)
    parser.add_argument("--half", action="store_true", help="allow both sides float16")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the models' names")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (default: 3)")
    parser.add_argument("--runs", type=int, default=10, help="timed runs in a turn (default: 10)")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.worker:
        run_litert(flags.models[0], flags.worker, flags.runs, flags.half)
        return
    try:
        paths = [path for group in find_models(flags.models, flags.only).values() for path in group]
    except CannotRunError as error:
        parser.error(str(error))
    describe_device(flags.gearbox)
    print("| Model | Run ms | LiteRT's | Ratio | Start ms | LiteRT's | Ratio | Error | LiteRT's |")
    print("|---" * 9 + "|")
    ratios = []
    for path in paths:
        name = path.parent.name if path.name == "model.tflite" else path.stem
        try:
            with tempfile.TemporaryDirectory() as folder:
                ours, theirs = race(path, Path(folder), flags)
        except (RunError, CannotRunError) as error:
            print(f"| {name} | FAILED: {' '.join(str(error).split())} |", flush=True)
            continue
        pairs = list(zip(ours.medians(), theirs.medians(), strict=True))
        for side, who in ((ours, "Gearbox"), (theirs, "LiteRT")):
            name += "" if side.is_whole else f" ({who} is partly on the CPU)"
        if ours.is_whole and theirs.is_whole:
            ratios.append([mine / other for mine, other in pairs])
        times = " | ".join(
            f"{mine:.2f} | {other:.2f} | {mine / other:.2f}" for mine, other in pairs
        )
        print(f"| {name} | {times} | {ours.error:.0e} | {theirs.error:.0e} |", flush=True)
    if ratios:
        run, start = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
        print(f"\nGeometric means over the {len(ratios)} models that both run wholly on the GPU:")
        print(f"{run:.2f} for a run, and {start:.2f} for a start.")


if __name__ == "__main__":
    main()
