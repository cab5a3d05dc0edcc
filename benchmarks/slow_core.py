"""Times models on two threads while the second thread's core is slow. It needs Linux, and root.

    ./dev bazel build //benchmarks:worker
    ./dev python -m benchmarks.slow_core MODELS...

The caller has one core to itself. On the other, a real-time process takes three quarters of the
time: in turns of 0.4 ms, which is like a little core, or of 12 ms, which is like a busy phone.
Each figure is a mean time over that of the same side on one thread.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.litert import report
from benchmarks.litert.models import find_models, name_of, read_model
from benchmarks.litert.trial import SETTINGS, Command, Trial, Worker, worker

PERIODS = {"little": 0.4e-3, "busy": 12e-3}
STOLEN_SHARE = 0.75
TURN_SECONDS = 0.25
ROUNDS = 5
WORKER = Path(__file__).parent.parent / "bazel-bin/benchmarks/worker"


def steal_time(core: int, period: float) -> None:
    os.sched_setaffinity(0, {core})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    while True:
        end = time.perf_counter() + STOLEN_SHARE * period
        while time.perf_counter() < end:
            pass
        time.sleep((1 - STOLEN_SHARE) * period)


@contextmanager
def slowed(core: int, period: float) -> Iterator[None]:
    process = multiprocessing.Process(target=steal_time, args=(core, period))
    process.start()
    try:
        yield
        if not process.is_alive():
            raise SystemExit("The core could not be slowed.")
    finally:
        process.kill()


def pin(side: Worker, quick: int, slow: int) -> None:
    for thread in map(int, os.listdir(f"/proc/{side.process.pid}/task")):
        os.sched_setaffinity(thread, {quick if thread == side.process.pid else slow})


def two_over_one(commands: list[Command], period: float) -> float:
    quick, slow = sorted(os.sched_getaffinity(0))[:2]
    with ExitStack() as stack:
        one, two = sides = [stack.enter_context(worker("A side", each)) for each in commands]
        for side in sides:
            pin(side, quick, slow)
        with slowed(slow, period):
            return statistics.median(
                two.median_and_mean(TURN_SECONDS)[1] / one.median_and_mean(TURN_SECONDS)[1]
                for _ in range(ROUNDS)
            )


def compare(path: Path, scratch: Path) -> list[float]:
    (settings := scratch / "settings.json").write_text(SETTINGS["xnnpack"])
    trials = [
        Trial(read_model(path), n, "xnnpack", WORKER, settings, None, scratch) for n in (1, 2)
    ]
    sides = [[trial.gearbox() for trial in trials], [trial.litert() for trial in trials]]
    return [two_over_one(commands, period) for period in PERIODS.values() for commands in sides]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path, help="folders, or .tflite files")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT")
    args = parser.parse_args()
    rows = []
    for paths in find_models(args.models, args.only).values():
        for path in paths:
            with tempfile.TemporaryDirectory() as name:
                rows.append([name_of(path), *(f"{r:.2f}" for r in compare(path, Path(name)))])
    head = [f"{side}, {core} core" for core in PERIODS for side in ("Gearbox", "LiteRT")]
    print(report.table(["Model", *head], rows))


if __name__ == "__main__":
    main()
