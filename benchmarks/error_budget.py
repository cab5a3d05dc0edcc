"""Tunes float models to an error budget, and compares the result with LiteRT on the same files.

    ./dev bazel build //tools:gearbox //benchmarks:worker
    ./dev python -m benchmarks.error_budget MODEL SAMPLES [MODEL SAMPLES]...

SAMPLES is a folder with two folders of .npz files, each of which holds the model's inputs as
arr_0, arr_1 and so on. `gearbox tune` sees only those in `tune`. Those in `unseen` are then run
with the settings that it wrote, validation and guard included, and compared with LiteRT's outputs.
The first of them is timed as in compare_litert. The table is Markdown.

The exit status is 1 if an unseen input is beyond the budget, or made a launch fall back.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from benchmarks.litert.models import Array, name_of, read_model
from benchmarks.litert.trial import Trial

COLUMNS = [
    "Model", "Tuning, s", "Layers", "Error on samples", "On unseen inputs", "Fallbacks",
    "Gearbox, ms", "LiteRT, ms", "Ratio",
]  # fmt: skip


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("pairs", nargs="+", type=Path, metavar="MODEL SAMPLES")
    add("--max-error", type=float, default=0.02, help="default: 0.02")
    add("--threads", type=int, default=1, help="default: 1")
    add("--seconds", type=float, default=3.6, help="of turns for each latency (default: 3.6)")
    add("--keep", type=Path, metavar="FOLDER", help="for the settings that are written")
    add("--built", type=Path, default=Path(__file__).parent.parent / "bazel-bin")
    args = parser.parse_args()
    if len(args.pairs) % 2:
        parser.error("give a folder of samples after each model")
    for folder in args.pairs[1::2]:
        if not any((folder / "unseen").glob("*.npz")):
            parser.error(f"there is no .npz file in {folder / 'unseen'}")
    return args


def gearbox(args: argparse.Namespace, *words: object) -> Any:
    command = [args.built / "tools/gearbox", *words, "--threads", args.threads, "--json"]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def inputs_of(sample: Path) -> list[Array]:
    with np.load(sample) as arrays:
        return [arrays[f"arr_{i}"] for i in range(sum(name[:4] == "arr_" for name in arrays))]


def largest_error(reference: Interpreter, inputs: list[Array], outputs: Path) -> float:
    for details, array in zip(reference.get_input_details(), inputs, strict=True):
        reference.set_tensor(details["index"], array)
    reference.invoke()
    errors = []
    for position, details in enumerate(reference.get_output_details()):
        expected = reference.get_tensor(details["index"]).astype(float)
        actual = np.load(outputs / f"output_{position}.npy")
        errors.append(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    return float(np.max(errors))


def measure(args: argparse.Namespace, path: Path, samples: Path, scratch: Path) -> bool:
    """Prints a row. Returns whether the budget held."""
    settings = (args.keep or scratch) / f"{name_of(path)}.json"
    start = time.monotonic()
    flags = "--search", "--max-error", args.max_error, "--input", samples / "tune"
    tuned = gearbox(args, "tune", path, *flags, "--output", settings, "--state-dir", "off")
    seconds = time.monotonic() - start

    reference = Interpreter(str(path))
    reference.allocate_tensors()
    unseen = sorted((samples / "unseen").glob("*.npz"))
    errors, fallbacks = [], 0
    for sample in unseen:
        report = gearbox(args, "run", path, "--settings", settings, "--input", sample,
                         "--output-dir", scratch, "--state-dir", scratch / "state")  # fmt: skip
        if report["candidate"] != tuned["candidate"]:
            fallbacks += 1
            shutil.rmtree(scratch / "state")  # Or the quarantine would count against the rest.
        errors.append(largest_error(reference, inputs_of(sample), scratch))

    model = read_model(path)
    for one, array in zip(model.inputs, inputs_of(unseen[0]), strict=True):
        one.values = array
    worker = args.built / "benchmarks/worker"
    pair = Trial(model, args.threads, "xnnpack", worker, settings, None, scratch).latency(
        args.seconds
    )
    budget = tuned["budget"]
    layers = ", ".join(f"{count} {name}" for name, count in budget["layers"].items())
    print(
        f"| {model.name} | {seconds:.0f} | {layers or 'none'} "
        f"| {budget['error']:.4f} ({budget['samples']}) | {np.max(errors):.4f} ({len(unseen)}) "
        f"| {fallbacks} | {pair.ours * 1e3:.2f} | {pair.theirs * 1e3:.2f} | {pair.ratio:.2f} |",
        flush=True,
    )
    return bool(np.max(errors) <= args.max_error) and fallbacks == 0


def main() -> None:
    args = parse_arguments()
    print("| " + " | ".join(COLUMNS) + " |\n|---|--:|---|" + "--:|" * 6)
    held = []
    for path, samples in zip(args.pairs[::2], args.pairs[1::2], strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            held.append(measure(args, path, samples, Path(scratch)))
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
