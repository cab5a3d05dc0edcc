"""Compares Gearbox's latency with LiteRT's (PyPI's ai-edge-litert) on a folder of models.

    ./dev bazel build //tools:gearbox
    ./dev python benchmarks/compare_litert.py MODELS --threads 1 2

MODELS holds .tflite files at any depth. Beside one named model.tflite, input_<i>.npy files are its
inputs; other models get seeded random ones. Both sides get the same inputs, time only the
invocation, and take turns in fresh processes. A ratio below 1 means that Gearbox is faster.
"""

import argparse
import gzip
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

LITERT_RESOLVERS = {
    "xnnpack": OpResolverType.BUILTIN,
    "cpu": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
}
# Untimed runs after the first, on both sides.
WARMUP = 3
TIMEOUT_SECONDS = 600
# The first argument of the child process in which LiteRT runs, so that a crash costs only one row.
WORKER = "--litert-worker"

Array = NDArray[Any]


class CannotRunError(Exception):
    """One side cannot run a model."""


def load_array(folder: Path, stem: str) -> Array | None:
    if (path := folder / f"{stem}.npy").exists():
        return np.asarray(np.load(path))
    if (path := folder / f"{stem}.npy.gz").exists():
        with gzip.open(path) as stream:
            return np.asarray(np.load(stream))
    return None


def stored_inputs(folder: Path) -> list[Array]:
    """input_<i>.u8.npy stands for u8 * scale + offset, with both in case.json's input_scale."""
    inputs: list[Array] = []
    while True:
        index = len(inputs)
        if (array := load_array(folder, f"input_{index}")) is not None:
            inputs.append(array)
        elif (pixels := load_array(folder, f"input_{index}.u8")) is not None:
            scale, offset = json.loads((folder / "case.json").read_bytes())["input_scale"][index]
            inputs.append(pixels.astype(np.float32) * np.float32(scale) + np.float32(offset))
        else:
            return inputs


def random_input(tensor: dict[str, Any], random: np.random.Generator) -> Array:
    """Follows `gearbox run`: wide plain integers are zero, since they may be indices."""
    shape = tensor["shape"]
    if tensor["type"] == "string":
        return np.full(shape, b"gear")
    try:
        dtype = np.dtype(tensor["type"])
    except TypeError:
        raise CannotRunError(f"NumPy cannot hold an input of type {tensor['type']}") from None
    if dtype.kind in "fc":
        return np.asarray(random.random(shape), dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.itemsize == 1 or (dtype.itemsize == 2 and "scale" in tensor):
        limits = np.iinfo(dtype)
        return np.asarray(random.integers(limits.min, limits.max, shape, endpoint=True), dtype)
    return np.zeros(shape, dtype)


def run_json(side: str, command: list[str | Path]) -> Any:
    try:
        done = subprocess.run(
            command, capture_output=True, errors="replace", timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise CannotRunError(f"{side} cannot run it in {TIMEOUT_SECONDS} s") from None
    if done.returncode != 0:
        reason = done.stderr.strip().rpartition("\n")[2][:200]
        raise CannotRunError(f"{side} cannot run it (exit status {done.returncode}): {reason}")
    return json.loads(done.stdout)


def save_inputs(gearbox: Path, model: Path, folder: Path) -> list[Path]:
    inputs = stored_inputs(model.parent) if model.name == "model.tflite" else []
    if not inputs:
        random = np.random.default_rng(0)
        tensors = run_json("Gearbox", [gearbox, "inspect", model, "--json"])["inputs"]
        inputs = [random_input(tensor, random) for tensor in tensors]
    paths = [folder / f"input_{index}.npy" for index in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array)
    return paths


def litert_median_us(model: str, back_end: str, threads: str, runs: str, *paths: str) -> float:
    interpreter = Interpreter(
        model_path=model,
        num_threads=int(threads),
        experimental_op_resolver_type=LITERT_RESOLVERS[back_end],
    )
    inputs = list(zip(interpreter.get_input_details(), map(np.load, paths), strict=True))
    for detail, array in inputs:
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    times = []
    for _ in range(1 + WARMUP + int(runs)):
        for detail, array in inputs:
            interpreter.set_tensor(detail["index"], array)
        start = time.perf_counter_ns()
        interpreter.invoke()
        times.append(time.perf_counter_ns() - start)
    return statistics.median_low(times[1 + WARMUP :]) / 1e3


@dataclass
class Trial:
    """One model under one configuration. Each method gives the median of its runs."""

    gearbox: Path
    model: Path
    inputs: list[Path]
    back_end: str
    threads: int

    def gearbox_us(self, runs: int) -> float:
        command: list[str | Path] = [self.gearbox, "bench", self.model, "--json"]
        command += ["--delegate", self.back_end, "--threads", str(self.threads)]
        command += ["--runs", str(runs), "--warmup", str(WARMUP)]
        for path in self.inputs:
            command += ["--input", path]
        return float(run_json("Gearbox", command)["median_us"])

    def litert_us(self, runs: int) -> float:
        command: list[str | Path] = [sys.executable, __file__, WORKER, self.model, self.back_end]
        return float(run_json("LiteRT", [*command, str(self.threads), str(runs), *self.inputs]))


def compare(trial: Trial, rounds: int, seconds: float) -> tuple[list[float], list[float]]:
    """Gearbox's and LiteRT's time in each round. They take turns at going first."""
    slower = max(trial.gearbox_us(1), trial.litert_us(1), 1.0)
    runs = min(max(int(seconds * 1e6 / slower), 5), 20_000)
    ours: list[float] = []
    theirs: list[float] = []
    turns = [(ours, trial.gearbox_us), (theirs, trial.litert_us)]
    for _ in range(rounds):
        for times, measure in turns:
            times.append(measure(runs))
        turns.reverse()
    return ours, theirs


def print_table(args: argparse.Namespace, models: list[Path], back_end: str, threads: int) -> bool:
    """Returns whether any model could be compared."""
    names = [
        path.absolute().parent.name if path.name == "model.tflite" else path.stem for path in models
    ]
    width = max(len(name) for name in [*names, "model"])
    print(f"\n{back_end}, {threads} thread(s); medians of {args.rounds} round(s)")
    print(f"{'model':{width}}  {'Gearbox us':>11}  {'LiteRT us':>11}  ratio  range of ratios")
    ratios = []
    for name, model in zip(names, models, strict=True):
        try:
            with tempfile.TemporaryDirectory() as folder:
                inputs = save_inputs(args.gearbox, model, Path(folder))
                trial = Trial(args.gearbox, model, inputs, back_end, threads)
                ours, theirs = compare(trial, args.rounds, args.seconds)
        except CannotRunError as error:
            print(f"{name:{width}}  {error}", flush=True)
            continue
        by_round = [a / b for a, b in zip(ours, theirs, strict=True)]
        ratios.append(statistics.median(by_round))
        print(
            f"{name:{width}}  {statistics.median(ours):11.1f}  {statistics.median(theirs):11.1f}  "
            f"{ratios[-1]:5.2f}  {min(by_round):.2f} to {max(by_round):.2f}",
            flush=True,
        )
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"geometric mean over {len(ratios)} of {len(models)} models: {mean:.3f}")
    return bool(ratios)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    built = Path(__file__).parent.parent / "bazel-bin/tools/gearbox"
    parser.add_argument("models", nargs="+", type=Path, help="folders, or .tflite files")
    parser.add_argument("--gearbox", type=Path, default=built, help="the command to measure")
    parser.add_argument("--threads", nargs="+", type=int, default=[1], help="default: 1")
    parser.add_argument(
        "--delegate",
        nargs="+",
        choices=LITERT_RESOLVERS,
        default=list(LITERT_RESOLVERS),
        help="cpu compares the CPU kernels with LiteRT without its XNNPACK (default: both)",
    )
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--seconds", type=float, default=0.2, help="for one turn (default: 0.2)")
    args = parser.parse_args()
    if min(args.rounds, *args.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if not args.gearbox.is_file():
        parser.error(f"{args.gearbox} is missing: run ./dev bazel build //tools:gearbox")
    args.gearbox = args.gearbox.resolve()

    models = []
    for path in args.models:
        found = [path] if path.is_file() else sorted(path.rglob("*.tflite"))
        if not found:
            parser.error(f"there is no .tflite file in {path}")
        models += found
    compared = [
        print_table(args, models, back_end, threads)
        for back_end in args.delegate
        for threads in args.threads
    ]
    return 0 if all(compared) else 1


if __name__ == "__main__":
    if sys.argv[1:2] == [WORKER]:
        print(litert_median_us(*sys.argv[2:]))
    else:
        sys.exit(main())
