"""LiteRT's side of compare_litert.py; benchmarks/worker.cc is Gearbox's.

The last arguments of both are MODEL THREADS PRIMER [DIMS FILE]..., where each file holds an input's
bytes. A worker reads those, and runs the primer unless that is empty. Then it opens the model, runs
it, and prints the seconds that took, the growth of its peak resident memory in KiB after a second
run, and the page faults until the first result.

Each line that it then reads is a turn's length in seconds. It runs the model once untimed, and then
for that long, and prints the median time of an invocation.
"""

import re
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RESOLVERS = {
    "xnnpack": OpResolverType.AUTO,
    "cpu": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
}


def kilobytes(field: str) -> int:
    return int(re.findall(field + r":\s*(\d+)", Path("/proc/self/status").read_text())[0])


def page_faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_minflt + usage.ru_majflt


def main(layout: str, back_end: str, model: str, threads: str, primer: str, *words: str) -> None:
    """`layout` is INDEX:DTYPE:RESIZE for each input, which spares asking the interpreter."""

    def load(path: str) -> Interpreter:
        return Interpreter(
            path, num_threads=int(threads), experimental_op_resolver_type=RESOLVERS[back_end]
        )

    if primer:
        interpreter = load(primer)
        interpreter.allocate_tensors()
        interpreter.invoke()
        del interpreter
    inputs = []
    for entry, dims, path in zip(layout.split(), words[::2], words[1::2], strict=True):
        index, dtype, resize = entry.split(":")
        shape = [int(dim) for dim in dims.split(",") if dim]
        inputs.append((int(index), np.fromfile(path, dtype).reshape(shape), resize == "1"))

    def run() -> float:
        for index, array, _ in inputs:
            interpreter.set_tensor(index, array)
        start = time.perf_counter()
        interpreter.invoke()
        return time.perf_counter() - start

    Path("/proc/self/clear_refs").write_text("5")
    resident, faults, start = kilobytes("VmRSS"), page_faults(), time.perf_counter()
    interpreter = load(model)
    for position, array, is_resized in inputs:
        if is_resized:
            interpreter.resize_tensor_input(position, array.shape)
    interpreter.allocate_tensors()
    run()
    seconds, faults = time.perf_counter() - start, page_faults() - faults
    run()
    print(seconds, kilobytes("VmHWM") - resident, faults, flush=True)

    for line in sys.stdin:
        run()
        end = time.perf_counter() + float(line)
        times = [run()]
        while time.perf_counter() < end:
            times.append(run())
        print(statistics.median_low(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
