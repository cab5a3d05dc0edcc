"""Compares Gearbox with LiteRT (PyPI's ai-edge-litert): latency, start-up and memory.

    ./dev bazel build //benchmarks:worker //benchmarks:peak
    ./dev python -m benchmarks.compare_litert MODELS

MODELS holds .tflite files at any depth. Beside one named model.tflite, input_<i>.npy files are its
inputs; other models get seeded random ones. The tables are Markdown, and a ratio is Gearbox's
figure over LiteRT's.

Latency is that of the invocation alone, in short turns of two warmed processes. Start-up is from
opening the model to its first result in a fresh process, and memory is how far that and a second
run raise the process's peak resident size. Neither counts imports or the reading of inputs.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from benchmarks.litert import report
from benchmarks.litert.models import CannotRunError, Model, name_of, read_model
from benchmarks.litert.trial import Trial
from tests.conformance.graph import Graph, Tensor, const, floats, op
from tests.conformance.serialize import serialize

SETTINGS = {"xnnpack": '{"delegate": "XNNPACK"}', "cpu": '{"disable_default_delegates": true}'}

Result = TypeVar("Result")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path, help="folders, or .tflite files")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="models whose names hold a TEXT")
    add("--measure", choices=["latency", "start-up"], help="default: both")
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--seconds", type=float, default=3.6, help="of turns for each latency (default: 3.6)")
    add("--rounds", type=int, default=7, help="of launches for each start-up (default: 7)")
    add("--settings", type=Path, help="for Gearbox, with the CPU or XNNPACK as back ends")
    add(
        "--delegate",
        choices=SETTINGS,
        default="xnnpack",
        help="cpu compares the CPU kernels with LiteRT without its XNNPACK",
    )
    add("--primed", action="store_true", help="leave out what a process pays only once")
    add("--faults", action="store_true", help="show the page faults of start-up")
    built = Path(__file__).parent.parent / "bazel-bin/benchmarks"
    add("--programs", type=Path, default=built, help="the folder of the worker and peak programs")
    args = parser.parse_args()
    if min(args.rounds, *args.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    for name in ("worker", "peak"):
        if not (args.programs / name).is_file():
            parser.error(f"{name} is missing: run ./dev bazel build //benchmarks:{name}")
    args.programs = args.programs.resolve()
    paths = []
    for path in args.models:
        found = [path] if path.is_file() else sorted(path.rglob("*.tflite"))
        if not found:
            parser.error(f"there is no .tflite file in {path}")
        paths += found
    args.models = [path for path in paths if any(text in name_of(path) for text in args.only)]
    if not args.models:
        parser.error("no model's name holds a text of --only")
    return args


def write_primer(folder: Path) -> Path:
    """A model of one small product, which gets each side's library started."""
    product = op("FULLY_CONNECTED", floats(1, 8), const(floats(8, 8)), const(floats(8)),
                 out=Tensor(shape=(1, 8)))  # fmt: skip
    (folder / "primer.tflite").write_bytes(serialize(Graph(product)))
    return folder / "primer.tflite"


def measure_all(
    args: argparse.Namespace, threads: list[int], measure: Callable[[Trial], Result]
) -> list[tuple[Model, list[Result]]]:
    """Each model's results by thread count. Says which models could not be compared."""
    results = []
    for path in args.models:
        if sys.stderr.isatty():
            print(f"{name_of(path)}\x1b[K", end="\r", file=sys.stderr)
        try:
            with tempfile.TemporaryDirectory() as folder:
                model, scratch = read_model(path), Path(folder)
                primer = write_primer(scratch) if args.primed else None
                (settings := scratch / "settings.json").write_text(SETTINGS[args.delegate])
                settings = args.settings or settings
                common = (args.delegate, args.programs / "worker", settings, primer, scratch)
                results.append((model, [measure(Trial(model, n, *common)) for n in threads]))
        except CannotRunError as error:
            print(f"Left out {name_of(path)}: {error}\n")
    if not results:
        sys.exit("No model could be compared.")
    return results


def measure_peak(program: Path) -> report.Peak:
    floating, integers, instructions = subprocess.check_output([program], text=True).split()
    return report.Peak(float(floating), float(integers), instructions)


def main() -> None:
    args = parse_arguments()
    if args.measure != "start-up":
        print("Latency:\n")
        pairs = measure_all(args, args.threads, lambda trial: trial.latency(args.seconds))
        peak = measure_peak(args.programs / "peak")
        print(report.latency_table(pairs, args.threads, peak), end="\n\n", flush=True)
    for threads in args.threads if args.measure != "latency" else []:
        print(f"Open to first result, and added memory, on {threads} thread(s):\n")
        starts = measure_all(args, [threads], lambda trial: trial.start_up(args.rounds))
        rows = [(model, results[0]) for model, results in starts]
        print(report.start_up_table(rows, args.faults), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
