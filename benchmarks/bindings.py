"""Times a call from Python and from Java, beside C and beside LiteRT's Python API.

A call gives the first input, runs on one thread, and takes the first output. The ways take turns.
In brackets is the median of each round's difference from C, which runs the same runner, with half
the width of its 95% interval.

Run it as 'tests/bindings/check.sh bench [MODEL...]', which builds the bindings.
"""

import argparse
import ctypes
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import interpreter as litert
from numpy.typing import NDArray

import gearbox.interpreter
from tests.bindings.java import jvm
from tests.conformance.graph import Graph, Tensor, op
from tests.conformance.serialize import serialize

HERE = Path(__file__).resolve().parent
ROUND_MICROSECONDS = 200
Timer = Callable[[int], float]


def timer(call: Callable[[], object]) -> Timer:
    def measure(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) * 1e6 / count

    return measure


def interpreter_timer(interpreter: Any, source: object) -> Timer:
    interpreter.allocate_tensors()
    first = interpreter.get_input_details()[0]["index"]
    last = interpreter.get_output_details()[0]["index"]

    def call() -> object:
        interpreter.set_tensor(first, source)
        interpreter.invoke()
        return interpreter.get_tensor(last)

    return timer(call)


def python_timers(model: Path, baseline: Path) -> dict[str, Timer]:
    ours = gearbox.interpreter.Interpreter(model, num_threads=1)
    runner = ours.runner
    source = np.zeros(runner.inputs[0].shape, runner.inputs[0].dtype)
    result = runner.run(source)[0]
    in_c = ctypes.CDLL(str(baseline)).TimeCalls
    in_c.restype, in_c.argtypes = ctypes.c_double, [ctypes.c_void_p] * 3 + [ctypes.c_int]
    return {
        "C": lambda n: in_c(runner._entry.handle, source.ctypes.data, result.ctypes.data, n),
        "Runner": timer(lambda: runner.run(source)),
        "Interpreter": interpreter_timer(ours, source),
        "LiteRT": interpreter_timer(litert.Interpreter(str(model), num_threads=1), source),
    }


def interleave(timers: list[Timer], count: int, rounds: int) -> list[list[float]]:
    times = [[0.0] * len(timers) for _ in range(rounds)]
    for number, row in enumerate(times):
        for turn in range(len(timers)):
            way = (number + turn) % len(timers)
            row[way] = timers[way](count)
    return times


def median_with_interval(values: NDArray[np.float64]) -> str:
    reach = min(0.5, 0.98 / len(values) ** 0.5)
    low, median, high = np.quantile(values, [0.5 - reach, 0.5, 0.5 + reach])
    return f"{median:+.2f} ± {(high - low) / 2:.2f}"


def report(language: str, ways: list[str], rounds: list[list[float]]) -> None:
    times = np.array(rounds)
    cells = [
        f"{way} {np.median(own):.2f} us ({median_with_interval(own - times[:, 0])})"
        for way, own in zip(ways, times.T, strict=True)
    ]
    print(f"  {language:7}", ", ".join(cells), flush=True)


def compile_baseline(folder: Path) -> Path:
    """It uses whichever libgearbox.so the process has loaded."""
    include = Path(shutil.which("javac") or "").resolve().parents[1] / "include"
    flags = [f"-I{path}" for path in (HERE.parent, include, include / "linux")]
    flags += ["-O2", "-shared", "-fPIC", f"-L{jvm.NATIVE}", "-lgearbox", f"-Wl,-rpath,{jvm.NATIVE}"]
    subprocess.run(["gcc", HERE / "jvm/calls.c", *flags, "-o", folder / "calls.so"], check=True)
    return folder / "calls.so"


def doubling(path: Path, *shape: int) -> Path:
    x = Tensor(shape=shape)
    path.write_bytes(serialize(Graph(op("ADD", x, x))))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="with one input each")
    parser.add_argument("--rounds", type=int, default=1500)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        baseline = compile_baseline(folder)
        library = jvm.unpack_aar(folder / "aar") / "classes.jar"
        classes = jvm.compile_java([HERE / "jvm/Calls.java"], folder, library)
        java = ["java", "-cp", classes, f"-Djava.library.path={jvm.NATIVE}", "dev.gearbox.Calls"]
        tiny, frame = doubling(folder / "tiny", 4), doubling(folder / "frame", 1, 224, 224, 3)
        for model in [tiny, frame, *args.models]:
            print(model.name if model.parent == folder else model)
            timers = python_timers(model, baseline)
            count = 1 + int(ROUND_MICROSECONDS / timers["C"](20))
            report("Python", list(timers), interleave(list(timers.values()), count, args.rounds))
            words = map(str, [*java, baseline, model, count, args.rounds])
            lines = subprocess.check_output(list(words), text=True).splitlines()
            report("Java", ["C", "Runner", "Interpreter"], [json.loads(line) for line in lines])


if __name__ == "__main__":
    main()
