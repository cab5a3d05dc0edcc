"""Compares this build with another, such as the last release: latency, start-up and memory.

    ./dev bazel build //benchmarks:worker      # in both checkouts
    ./dev python -m benchmarks.compare_builds OTHER/bazel-bin/benchmarks/worker MODELS

The method is that of compare_litert.py, and a ratio is this build's figure over the other's. Each
build has its own state folder. A first launch finds that empty, and a warm launch follows one.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.litert.models import CannotRunError, read_model
from benchmarks.litert.report import milliseconds, table
from benchmarks.litert.trial import Command, Pair, Start, Trial, latencies, worker

HALF = '{"delegate": "XNNPACK", "xnnpack_settings": {"flags": 4}}'
SETTINGS = {
    "xnnpack": '{"delegate": "XNNPACK"}',
    # This one is validated and guarded.
    "half": f'{{"policy_version": 1, "candidates": [{{"name": "h", "tflite_settings": {HALF}}}]}}',
}
# The summary also has the models that take at least this long.
LONG_SECONDS = 1e-3


@dataclass
class Comparison:
    name: str
    run: Pair
    warm_launch: Pair
    first_launch: Pair
    memory: Pair

    def ratios(self) -> list[float]:
        return [one.ratio for one in (self.run, self.warm_launch, self.first_launch, self.memory)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("other", type=Path, help="the other build's worker")
    add("models", nargs="+", type=Path, help="folders, or .tflite files")
    add("--settings", choices=SETTINGS, default="xnnpack", help="default: xnnpack")
    add("--state-dir", action="store_true", help="name a state folder, which holds caches too")
    add("--threads", type=int, default=1, help="default: 1")
    add("--seconds", type=float, default=3.6, help="of turns for each latency (default: 3.6)")
    add("--rounds", type=int, default=31, help="of warm launches (default: 31)")
    built = Path(__file__).parent.parent / "bazel-bin/benchmarks/worker"
    add("--worker", type=Path, default=built, help="this build's worker")
    return parser.parse_args()


def launch_in_turns(commands: list[Command], rounds: int, fresh: Path | None) -> list[list[Start]]:
    """Each command's launches. The folder `fresh` is removed before each."""
    starts: list[list[Start]] = [[] for _ in commands]
    turns = list(zip(commands, starts, strict=True))
    for _ in range(rounds):
        for command, results in turns:
            if fresh:
                shutil.rmtree(fresh, ignore_errors=True)
            with worker("Gearbox", command) as launched:
                results.append(launched.start)
        turns.reverse()
    return starts


def compare(args: argparse.Namespace, path: Path, scratch: Path) -> Comparison:
    (settings := scratch / "settings.json").write_text(SETTINGS[args.settings])
    state = scratch / "state"
    os.environ["GEARBOX_STATE_DIR"] = str(state / "default")
    ours = Trial(read_model(path), args.threads, "", args.worker, settings, None, scratch)
    commands = [
        trial.gearbox(state / name if args.state_dir else None)
        for name, trial in [("ours", ours), ("other", replace(ours, gearbox_worker=args.other))]
    ]

    def pair(starts: list[list[Start]], field: str) -> Pair:
        return Pair.of(*([getattr(start, field) for start in side] for side in starts))

    first = launch_in_turns(commands, 3, fresh=state)
    launch_in_turns(commands, 1, fresh=None)
    warm = launch_in_turns(commands, args.rounds, fresh=None)
    run = latencies(("this build", commands[0]), ("the other", commands[1]), args.seconds)
    times = pair(warm, "seconds"), pair(first, "seconds")
    return Comparison(ours.model.name, run, *times, pair(warm, "kilobytes"))


def summary(label: str, results: list[Comparison]) -> list[str]:
    columns = zip(*(result.ratios() for result in results), strict=True)
    means = [f"{statistics.geometric_mean(column):.3f}" for column in columns]
    return [label, *(cell for mean in means for cell in ("", mean))]


def main() -> None:
    args = parse_arguments()
    results = []
    for place in args.models:
        for path in [place] if place.is_file() else sorted(place.rglob("*.tflite")):
            try:
                with tempfile.TemporaryDirectory() as folder:
                    results.append(compare(args, path, Path(folder)))
            except CannotRunError as error:
                print(f"Left out {path}: {error}\n")
    head = ["Model"]
    for column in ("Run (ms)", "Warm launch (ms)", "First launch (ms)", "Memory (MiB)"):
        head += [column, "Ratio"]
    rows = []
    for result in results:
        rows.append([result.name])
        for times in (result.run, result.warm_launch, result.first_launch):
            rows[-1] += [milliseconds(times.ours), f"{times.ratio:.3f}"]
        rows[-1] += [f"{result.memory.ours / 1024:.1f}", f"{result.memory.ratio:.3f}"]
    rows.append(summary("**Geometric mean**", results))
    rows.append(summary("Of 1 ms or more", [r for r in results if r.run.theirs >= LONG_SECONDS]))
    print(table(head, rows))


if __name__ == "__main__":
    main()
