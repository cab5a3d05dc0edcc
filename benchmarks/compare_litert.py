"""Compares Gearbox with LiteRT (PyPI's ai-edge-litert): latency, start-up and memory.

    ./dev bazel build //benchmarks:worker //benchmarks:peak //benchmarks:bandwidth
    ./dev python -m benchmarks.compare_litert MODELS...

Each of MODELS is a folder with .tflite files at any depth, and gets tables of its own. Arguments
that name one model each form one more group. Beside a model.tflite, input_<i>.npy files are its
inputs, and beside NAME_FORM.tflite, NAME.npz; other models get seeded random ones. The tables are
Markdown, and a ratio is Gearbox's figure over the other side's.

Latency is that of the invocation alone, in short turns of warmed processes. With --peers, the other
side is the fastest of LiteRT, OpenVINO and MNN for each model and thread count. They compute floats
in float32, and count only where they loosely agree with LiteRT. Their environment needs the
packages ai-edge-litert, openvino and MNN. A model's floor is the time of its multiply-adds at the
cores' peak or, if that is longer, of reading weights that exceed the cache.

Start-up is from opening the model to its first result in a fresh process, and memory is how far
that and a second run raise the process's peak resident size. Neither counts imports or the reading
of inputs. Both are beside LiteRT alone.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.litert import report
from benchmarks.litert.floor import measure_machine
from benchmarks.litert.models import CannotRunError, Model, find_models, name_of, read_model
from benchmarks.litert.race import race
from benchmarks.litert.trial import SETTINGS, Trial
from tests.conformance.graph import Graph, Tensor, const, floats, op
from tests.conformance.serialize import serialize

PLUGIN = "bindings/litert/libgearbox_delegate.so"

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
    add("--peers", type=Path, metavar="PYTHON", help="an interpreter with OpenVINO and MNN")
    add(
        "--interface",
        choices=["runner", "c-api", "interpreter", "plugin"],
        default="runner",
        help="Gearbox's; plugin is LiteRT's interpreter with libgearbox_delegate.so",
    )
    add("--batch", type=int, default=1, help="repeat each input whose leading size is 1")
    add("--resized", action="store_true", help="latency after Gearbox has run at another size")
    add("--json", type=Path, metavar="FILE", help="for every figure, and why a peer is left out")
    add("--primed", action="store_true", help="leave out what a process pays only once")
    add("--faults", action="store_true", help="show the page faults of start-up")
    built = Path(__file__).parent.parent / "bazel-bin/benchmarks"
    add("--programs", type=Path, default=built, help="the folder of the worker and the probes")
    args = parser.parse_args()
    if min(args.rounds, args.batch, *args.threads) < 1:
        parser.error("--rounds, --batch and --threads must be at least 1")
    for name in ("worker", "peak", "bandwidth"):
        if not (args.programs / name).is_file():
            parser.error(f"{name} is missing: run ./dev bazel build //benchmarks:{name}")
    args.programs = args.programs.resolve()
    args.plugin = args.programs.parent / PLUGIN
    if args.interface == "plugin" and not args.plugin.is_file():
        target = ":".join(PLUGIN.rsplit("/", 1))
        parser.error(f"the plug-in is missing: run ./dev bazel build //{target}")
    if args.interface == "interpreter" and (args.settings or args.delegate != "xnnpack"):
        parser.error("the bare interpreter takes neither --settings nor --delegate")
    if args.resized and args.measure == "start-up":
        parser.error("--resized is for latency only")
    if args.peers and (missing := missing_peers(args.peers)):
        parser.error(f"{args.peers} lacks {missing}")
    try:
        args.groups = find_models(args.models, args.only)
    except CannotRunError as error:
        parser.error(str(error))
    return args


def missing_peers(python: Path) -> str:
    """A peer that is merely not installed must not pass for one that cannot run a model."""
    names = "'ai_edge_litert', 'openvino', 'MNN'"
    script = (
        f"from importlib.util import find_spec; print(*(n for n in ({names}) if not find_spec(n)))"
    )
    try:
        return subprocess.check_output([python, "-c", script], text=True).strip()
    except (OSError, subprocess.CalledProcessError) as error:
        return f"a working Python: {error}"


def write_primer(folder: Path) -> Path:
    """A model of one small product, which gets each side's library started."""
    product = op("FULLY_CONNECTED", floats(1, 8), const(floats(8, 8)), const(floats(8)),
                 out=Tensor(shape=(1, 8)))  # fmt: skip
    (folder / "primer.tflite").write_bytes(serialize(Graph(product)))
    return folder / "primer.tflite"


def measure_all(
    args: argparse.Namespace, group: str, threads: list[int], measure: Callable[[Trial], Result]
) -> list[tuple[Model, list[Result]]]:
    """Each model's results by thread count. Says which models could not be compared."""
    results = []
    for path in args.groups[group]:
        if sys.stderr.isatty():
            print(f"{name_of(path)}\x1b[K", end="\r", file=sys.stderr)
        try:
            with tempfile.TemporaryDirectory() as folder:
                model, scratch = read_model(path).batched(args.batch), Path(folder)
                primer = write_primer(scratch) if args.primed else None
                (settings := scratch / "settings.json").write_text(SETTINGS[args.delegate])
                settings = args.settings or settings
                common = (args.delegate, args.programs / "worker", settings, primer, scratch)
                trials = [Trial(model, n, *common, args.interface, args.plugin) for n in threads]
                trials = [trial.after_resize() if args.resized else trial for trial in trials]
                results.append((model, list(map(measure, trials))))
        except CannotRunError as error:
            print(f"Left out {name_of(path)}: {error}\n")
    return results


def identify(group: str, model: Model, threads: int) -> dict[str, Any]:
    return {"group": group, "model": model.name, "kind": model.kind, "threads": threads}


def compare_latency(args: argparse.Namespace) -> list[dict[str, Any]]:
    """Prints the tables, and returns their figures."""
    largest = max(path.stat().st_size for paths in args.groups.values() for path in paths)
    machine, figures = measure_machine(args.programs, args.threads, largest), []
    for group in args.groups:
        print(f"Latency of {group}:\n")
        results = measure_all(
            args, group, args.threads, lambda t: race(t, args.seconds, args.peers)
        )
        if results:
            print(report.latency_table(results, args.threads, machine), end="\n\n", flush=True)
        for model, races in results:
            for threads, one in zip(args.threads, races, strict=True):
                best = {"fastest_peer": one.fastest_peer, **asdict(one.hardest)}
                floor = {"floor": machine.floor(model, threads)}
                figures.append(identify(group, model, threads) | best | floor | asdict(one))
    print(report.latency_legend(machine), end="\n\n", flush=True)
    return figures


def compare_start_up(args: argparse.Namespace) -> list[dict[str, Any]]:
    """Prints the tables, and returns their figures."""
    figures = []
    for group, threads in itertools.product(args.groups, args.threads):
        print(f"Open to first result, and added memory, of {group} on {threads} thread(s):\n")
        results = measure_all(args, group, [threads], lambda trial: trial.start_up(args.rounds))
        if rows := [(model, starts) for model, [starts] in results]:
            print(report.start_up_table(rows, args.faults), end="\n\n", flush=True)
        for model, starts in rows:
            by_cache = {state: asdict(start) for state, start in starts.items()}
            figures.append(identify(group, model, threads) | by_cache)
    return figures


def main() -> None:
    args = parse_arguments()
    figures = {}
    if args.measure != "start-up":
        figures["latency"] = compare_latency(args)
    if args.measure != "latency" and not args.resized:
        figures["start_up"] = compare_start_up(args)
    if args.json:
        args.json.write_text(json.dumps(figures, indent=1))
    if not any(figures.values()):
        sys.exit("No model could be compared.")


if __name__ == "__main__":
    main()
