"""LiteRT's side of compare_litert.py; benchmarks/worker.cc is Gearbox's.

The last arguments of both are MODEL THREADS PRIMER [DIMS FILE]..., where each file holds an input's
bytes. A worker reads those, and runs the primer unless that is empty.
"""

import sys
import time

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from benchmarks.litert.measuring import Launch

RESOLVERS = {
    "xnnpack": OpResolverType.AUTO,
    "cpu": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
}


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

    launch = Launch()
    interpreter = load(model)
    for position, array, is_resized in inputs:
        if is_resized:
            interpreter.resize_tensor_input(position, array.shape)
    interpreter.allocate_tensors()
    launch.serve(run)


if __name__ == "__main__":
    main(*sys.argv[1:])
