"""Measures one model on both sides, in turns."""

import json
import math
import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from benchmarks.litert.engines import Job
from benchmarks.litert.models import CannotRunError, Model

TIMEOUT_SECONDS = 600
TURN_SECONDS = 0.01
# Two threads sometimes run slowly for a whole process, so no one process decides a result.
SECONDS_PER_PROCESS = 1.2
# However long a model takes, so that there is a median.
LEAST_ROUNDS = 3
SETTINGS = {"xnnpack": '{"delegate": "XNNPACK"}', "cpu": '{"disable_default_delegates": true}'}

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
        return self.median_and_mean(TURN_SECONDS)[0]

    def median_and_mean(self, seconds: float) -> list[float]:
        self.process.send_signal(signal.SIGCONT)
        print(seconds, file=self.process.stdin, flush=True)
        return self.answer()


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


def take_turns(
    launch: Callable[[ExitStack], list[Worker]], seconds: float
) -> dict[str, list[float]]:
    """Each side's time in every round. `launch` starts fresh workers on the stack."""
    times: dict[str, list[float]] = {}
    processes = max(1, round(seconds / SECONDS_PER_PROCESS))
    for _ in range(processes):
        with ExitStack() as stack:
            workers = launch(stack)
            end, rounds = time.monotonic() + seconds / processes, 0
            while rounds < math.ceil(LEAST_ROUNDS / processes) or time.monotonic() < end:
                for one in workers:
                    times.setdefault(one.side, []).append(one.take_turn())
                workers.reverse()
                rounds += 1
    return times


def latencies(ours: tuple[str, Command], theirs: tuple[str, Command], seconds: float) -> Pair:
    """Each side is a name and its worker's command."""

    def launch(stack: ExitStack) -> list[Worker]:
        return [stack.enter_context(worker(*side)) for side in (ours, theirs)]

    times = take_turns(launch, seconds)
    return Pair.of(times[ours[0]], times[theirs[0]])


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
    # "runner", "c-api", "interpreter", or "plugin", which needs the plug-in's library.
    interface: str = "runner"
    plugin: Path | None = None
    # If there are any, Gearbox runs at these shapes first and is then resized.
    first_shapes: list[list[int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.words: Command = [self.model.path, str(self.threads), self.primer or ""]
        inputs = []
        for position, one in enumerate(self.model.inputs):
            one.values.tofile(path := self.scratch / f"input_{position}")
            shape = list(one.values.shape)
            self.words += [",".join(map(str, shape)), path]
            inputs.append((one.index, str(path), one.values.dtype.name, shape, one.is_resized))
        self.job = Job("LiteRT", str(self.model.path), self.threads, inputs, str(self.scratch))

    def in_python(
        self, python: str | Path, module: str = "benchmarks.litert.worker", **changes: Any
    ) -> Command:
        job = json.dumps(asdict(replace(self.job, **changes)), default=str)
        return [python, "-m", module, job]

    def gearbox(self, state: Path | None = None) -> Command:
        if self.interface == "plugin":
            return self.in_python(
                sys.executable,
                primer=self.primer,
                has_default_delegate=False,
                plugin=self.plugin,
                plugin_options={"settings": self.settings}
                | ({"state_dir": state} if state else {}),
                first_shapes=self.first_shapes,
            )
        flags = [f"--interface={self.interface}"] if self.interface != "runner" else []
        flags += [f"--first={','.join(map(str, shape))}" for shape in self.first_shapes]
        return [self.gearbox_worker, *flags, self.settings, state or "", *self.words]

    def litert(self, outputs: Path | None = None) -> Command:
        has_xnnpack = self.back_end == "xnnpack"
        return self.in_python(
            sys.executable, primer=self.primer, outputs=outputs, has_default_delegate=has_xnnpack
        )

    def peer(self, name: str, python: Path, outputs: Path) -> Command:
        return self.in_python(python, engine=name, outputs=outputs)

    def after_resize(self) -> "Trial":
        """This trial, starting from the first other size at which Gearbox can run the model."""
        for shapes in self.model.other_shapes():
            trial = replace(self, first_shapes=shapes)
            with suppress(CannotRunError), worker("Gearbox", trial.gearbox()):
                return trial
        raise CannotRunError("Gearbox can run it at no other size that was tried")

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

        def pair(ours: list[Start], name: str) -> Pair:
            return Pair.of(*([getattr(start, name) for start in side] for side in (ours, theirs)))

        return {
            name: StartUp(
                pair(ours, "seconds"), pair(ours, "kilobytes"), pair(ours, "faults"), latency
            )
            for name, ours in starts.items()
        }
