"""The sides of compare_litert.py that run in Python; benchmarks/worker.cc has the others.

Its one argument is an engines.Job as JSON, and measuring.py describes the protocol.
"""

import json
import os
import sys
from dataclasses import replace

import numpy as np

from benchmarks.litert.engines import ENGINES, Job
from benchmarks.litert.measuring import Launch


def main(text: str) -> None:
    job = Job(**json.loads(text))
    # What a library prints must not be taken for an answer.
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if job.primer:
        primer = ENGINES[job.engine](replace(job, model=job.primer, first_shapes=[]))
        primer.open([])
        primer.run()
        del primer
    inputs = job.read_inputs()
    engine = ENGINES[job.engine](job)
    launch = Launch()
    engine.open(inputs)
    if job.outputs:
        engine.run()
        numbers = [one if one.dtype.kind in "biuf" else np.zeros(0) for one in engine.outputs()]
        np.savez(job.outputs, *numbers)
    launch.serve(engine.run)


if __name__ == "__main__":
    main(*sys.argv[1:])
