"""Checks Gearbox's back ends against LiteRT's kernels on random graphs.

./dev python -m tests.random_graphs --graphs 2000
./dev python -m tests.random_graphs --first 1234 --graphs 1 --save DIR
"""

import argparse
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np

from tests.conformance.back_ends import BACK_ENDS
from tests.conformance.oracle import run_litert
from tests.conformance.serialize import serialize
from tests.conftest import DEFAULT_GEARBOX
from tests.random_graphs.check import Gearbox, check
from tests.random_graphs.generate import FAMILIES, generate
from tests.support import opencl


class LiteRT:
    """Runs in a process of its own, since its kernels abort on what they do not expect."""

    def __init__(self):
        self.worker = ProcessPoolExecutor(1)

    def __call__(self, model, inputs):
        try:
            # Its reference kernels let an int8 SUM wrap around.
            return self.worker.submit(run_litert, model, inputs, reference_kernels=False).result()
        except BrokenProcessPool:
            self.worker = ProcessPoolExecutor(1)
            raise AssertionError("LiteRT crashed, so there is no answer to compare with") from None
        except (RuntimeError, ValueError) as error:
            raise AssertionError(f"LiteRT refused the graph: {error}") from None


def save(seed, family, folder):
    folder.mkdir(parents=True, exist_ok=True)
    case = generate(seed, family)
    (folder / "model.tflite").write_bytes(serialize(case.graph))
    (folder / "exposed.tflite").write_bytes(serialize(case.exposed))
    for index, tensor in enumerate(case.graph.inputs):
        np.save(folder / f"input_{index}.npy", tensor.data)


def survey(back_end, reference, seeds, family):
    """Prints each failure and a summary. Returns the seeds that failed."""
    nodes, failed = Counter(), []
    for seed in seeds:
        back_end.threads = 1 + seed % 2
        try:
            nodes += check(seed, back_end, reference, back_end.is_half, family)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            failed.append(seed)
            print(f"{back_end.delegate} seed {seed}: {str(error).strip()}", flush=True)
    delegated = back_end.nodes["delegated"] / max(back_end.nodes["total"], 1)
    print(
        f"{back_end.delegate}: {len(seeds) - len(failed)} of {len(seeds)} graphs agree; "
        f"{nodes['checked']} nodes checked, {nodes['skipped']} with extreme inputs skipped, "
        f"{delegated:.0%} delegated; failed seeds: {' '.join(map(str, failed)) or 'none'}",
        flush=True,
    )
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--graphs", type=int, default=2000, help="how many (default: 2000)")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument(
        "--delegate", choices=BACK_ENDS, action="append", help="default: cpu and xnnpack"
    )
    parser.add_argument("--family", choices=FAMILIES, default="ops", help="default: ops")
    parser.add_argument("--gearbox", type=Path, default=DEFAULT_GEARBOX, help="the command to test")
    parser.add_argument(
        "--save", type=Path, help="write each failing graph to a folder in this one"
    )
    arguments = parser.parse_args()
    if not arguments.gearbox.is_file():
        parser.error(f"{arguments.gearbox} is missing: run ./dev bazel build //tools:gearbox")

    opencl.set_up_environment()
    seeds = range(arguments.first, arguments.first + arguments.graphs)
    reference, failed = LiteRT(), set()
    for delegate in arguments.delegate or ("cpu", "xnnpack"):
        back_end = Gearbox(arguments.gearbox.resolve(), delegate)
        failed.update(survey(back_end, reference, seeds, arguments.family))
    reference.worker.shutdown()
    if arguments.save:
        for seed in failed:
            save(seed, arguments.family, arguments.save / str(seed))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
