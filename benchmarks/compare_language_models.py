"""Compares Gearbox with LiteRT (PyPI's ai-edge-litert) on language models.

    ./dev bazel build //benchmarks:language_worker //benchmarks:bandwidth
    ./dev python -m benchmarks.compare_language_models MODEL.tflite...

A model has the signatures "decode" and "prefill...", as litert-torch writes them, with float32
caches. litert/language_worker.py describes the tasks. Two warmed processes take turns, and a ratio
is Gearbox's figure over LiteRT's. Memory is how far opening the model and two runs raise the peak
resident size of a process. Bandwidth is the rate at which Gearbox reads weights while it generates,
with the prompt's time included, as a share of the most that its threads can read from memory.
"""

import argparse
import mmap
import subprocess
import sys
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from benchmarks.litert import report
from benchmarks.litert.language_worker import GENERATED_TOKENS
from benchmarks.litert.trial import Command, Pair, latencies, worker

TASKS = ("prefill", "decode", "decode-full", "generate")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path)
    add("--tasks", nargs="+", choices=TASKS, default=TASKS)
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--seconds", type=float, default=3.6, help="of turns for each time (default: 3.6)")
    built = Path(__file__).parent.parent / "bazel-bin/benchmarks"
    add("--programs", type=Path, default=built, help="the folder of the two programs")
    args = parser.parse_args()
    for name in ("language_worker", "bandwidth"):
        if not (args.programs / name).is_file():
            parser.error(f"{name} is missing: run ./dev bazel build //benchmarks:{name}")
    return args


def outline(path: Path) -> tuple[str, int]:
    """The key of a prefill signature, and the bytes of weights that a decode step multiplies."""
    with path.open("rb") as file:
        model = schema.Model.GetRootAs(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    signatures = [model.SignatureDefs(index) for index in range(model.SignatureDefsLength())]
    subgraphs = {one.SignatureKey().decode(): one.SubgraphIndex() for one in signatures}
    prefills = [key for key in subgraphs if key.startswith("prefill")]
    if not prefills or "decode" not in subgraphs:
        sys.exit(f"{path} lacks the signature 'decode' or one for prefill")
    decode, weights = model.Subgraphs(subgraphs["decode"]), 0
    for op in map(decode.Operators, range(decode.OperatorsLength())):
        if (
            model.OperatorCodes(op.OpcodeIndex()).BuiltinCode()
            != schema.BuiltinOperator.FULLY_CONNECTED
        ):
            continue
        tensors = [decode.Tensors(op.Inputs(1))]
        if (quantization := tensors[0].Quantization()) and (details := quantization.Details()):
            blocks = schema.BlockwiseQuantization()
            blocks.Init(details.Bytes, details.Pos)
            tensors.append(decode.Tensors(blocks.Scales()))
        for buffer in (model.Buffers(tensor.Buffer()) for tensor in tensors):
            weights += buffer.DataLength() or buffer.Size()
    return prefills[0], weights


def peak_megabytes(side: tuple[str, Command]) -> float:
    with worker(*side) as launched:
        return launched.start.kilobytes / 1024


def reading_rates(side: tuple[str, Command], probe: Command, size: int) -> Pair:
    """In turns, since the bandwidth of a shared machine drifts."""
    with worker(*side) as launched:
        turns = [
            (size / launched.take_turn(), float(subprocess.check_output(probe))) for _ in range(3)
        ]
    return Pair.of([ours for ours, _ in turns], [peak for _, peak in turns])


def cells(pair: Pair, scale: float, decimals: int) -> list[str]:
    figures = [f"{figure * scale:.{decimals}f}" for figure in (pair.ours, pair.theirs)]
    return [*figures, f"{pair.ratio:.2f}"]


def main() -> None:
    args = parse_arguments()
    head = ["Model", "Task", "Gearbox, ms", "LiteRT", "Ratio", "Gearbox, MiB", "LiteRT", "Ratio"]
    for threads in map(str, args.threads):
        rows = []
        for path in args.models:
            prefill, weights = outline(path)
            for task in args.tasks:
                words: Command = [path, prefill, threads, task]
                ours = ("Gearbox", [args.programs / "language_worker", *words])
                module = "benchmarks.litert.language_worker"
                theirs = ("LiteRT", [sys.executable, "-m", module, *words])
                time = latencies(ours, theirs, args.seconds)
                memory = Pair.of([peak_megabytes(ours)], [peak_megabytes(theirs)])
                rows.append([path.stem, task, *cells(time, 1e3, 1), *cells(memory, 1, 0)])
                if task == "generate":
                    probe: Command = [args.programs / "bandwidth", threads]
                    rate = reading_rates(ours, probe, GENERATED_TOKENS * weights)
                    rows[-1].append(f"{rate.ratio:.0%} of {rate.theirs / 1e9:.0f} GB/s")
        print(f"On {threads} thread(s):\n")
        print(report.table([*head, "Bandwidth"], rows, 2), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
