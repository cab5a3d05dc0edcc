"""Measures one model on both sides, in turns."""

import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from benchmarks.litert.models import CannotRunError, Model

TIMEOUT_SECONDS = 600
TURN_SECONDS = 0.01
# Two threads sometimes run slowly for a whole process, so no one process decides a result.
SECONDS_PER_PROCESS = 1.2

Command = list[str | Path]


@dataclass
class Start:
    seconds: float
    kilobytes: float
    faults: float


class Worker:
    """A process that has opened the model. It is stopped between its turns, so that its threads
    cannot spin during the other side's."""

    def __init__(self, side: str, process: subprocess.Popen[str], errors: IO[str]) -> None:
        self.side, self.process, self.errors = side, process, errors
        self.start = Start(*self.answer())

    def answer(self) -> list[float]:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0]:
            raise CannotRunError(f"{self.side} cannot run it in {TIMEOUT_SECONDS} s")
        if not (line := self.process.stdout.readline()):
            status = self.process.wait()
            self.errors.seek(0)
            reason = self.errors.read().strip().rpartition("\n")[2][:200]
            raise CannotRunError(f"{self.side} cannot run it (exit status {status}): {reason}")
        self.process.send_signal(signal.SIGSTOP)
        return [float(word) for word in line.split()]

    def take_turn(self) -> float:
        self.process.send_signal(signal.SIGCONT)
        print(TURN_SECONDS, file=self.process.stdin, flush=True)
        return self.answer()[0]


@contextmanager
def worker(side: str, command: Command) -> Iterator[Worker]:
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True) as process,
    ):
        try:
            started = Worker(side, process, errors)
            yield started
            process.send_signal(signal.SIGCONT)
            process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            process.kill()


@dataclass
class Pair:
    """Medians. The ratio is that of neighbouring turns, which the machine's drift leaves alone."""

    ours: float
    theirs: float
    ratio: float

    @staticmethod
    def of(ours: list[float], theirs: list[float]) -> "Pair":
        ratios = [a / max(b, 1e-9) for a, b in zip(ours, theirs, strict=True)]
        return Pair(*map(statistics.median, (ours, theirs, ratios)))


def latencies(
    our_side: tuple[str, Command], their_side: tuple[str, Command], seconds: float
) -> Pair:
    """Each side is a name and its worker's command."""
    ours: list[float] = []
    theirs: list[float] = []
    processes = max(1, round(seconds / SECONDS_PER_PROCESS))
    for _ in range(processes):
        with worker(*our_side) as a, worker(*their_side) as b:
            end = time.monotonic() + seconds / processes
            turns = [(ours, a), (theirs, b)]
            while True:
                for times, side in turns:
                    times.append(side.take_turn())
                turns.reverse()
                if time.monotonic() >= end:
                    break
    return Pair.of(ours, theirs)


@dataclass
class StartUp:
    """Gearbox under one state of its cache, beside LiteRT's default."""

    seconds: Pair
    kilobytes: Pair
    faults: Pair
    their_latency: float


@dataclass
class Trial:
    model: Model
    threads: int
    back_end: str
    gearbox_worker: Path
    settings: Path
    primer: Path | None
    scratch: Path

    def __post_init__(self) -> None:
        self.words: Command = [self.model.path, str(self.threads), self.primer or ""]
        for position, one in enumerate(self.model.inputs):
            one.values.tofile(path := self.scratch / f"input_{position}")
            self.words += [",".join(map(str, one.values.shape)), path]

    def gearbox(self, state: Path | None = None) -> Command:
        return [self.gearbox_worker, self.settings, state or "", *self.words]

    def litert(self) -> Command:
        layout = [f"{i.index}:{i.values.dtype}:{int(i.is_resized)}" for i in self.model.inputs]
        module = "benchmarks.litert.worker"
        return [sys.executable, "-m", module, " ".join(layout), self.back_end, *self.words]

    def latency(self, seconds: float) -> Pair:
        return latencies(("Gearbox", self.gearbox()), ("LiteRT", self.litert()), seconds)

    def start_up(self, rounds: int) -> dict[str, StartUp]:
        """By the state of the cache: "none", "filling" (the first launch) and "warm"."""
        state = self.scratch / "state"
        cached = self.gearbox(state)
        commands = {"none": self.gearbox(), "filling": cached, "warm": cached}
        order = [*commands, "litert"]
        starts: dict[str, list[Start]] = {name: [] for name in order}
        commands["litert"] = self.litert()
        for number in range(rounds):
            shutil.rmtree(state, ignore_errors=True)
            # LiteRT's interpreter takes long to import, so it comes first and last in turn.
            for name in order if number % 2 else [order[-1], *order[:-1]]:
                with worker("LiteRT" if name == "litert" else "Gearbox", commands[name]) as side:
                    starts[name].append(side.start)
        theirs = starts.pop("litert")
        with worker("LiteRT", commands["litert"]) as side:
            latency = min(side.take_turn() for _ in range(5))

        def pair(ours: list[Start], field: str) -> Pair:
            return Pair.of(*([getattr(start, field) for start in side] for side in (ours, theirs)))

        return {
            name: StartUp(
                pair(ours, "seconds"), pair(ours, "kilobytes"), pair(ours, "faults"), latency
            )
            for name, ours in starts.items()
        }
