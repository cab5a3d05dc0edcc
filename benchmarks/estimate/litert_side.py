"""Runs a model twice on LiteRT, and marks the second run for count_blocks.c.

Its one argument is an engines.Job as JSON.
"""

import json
import os
import sys

from benchmarks.litert.engines import Job, LiteRt


def main(text: str) -> None:
    job = Job(**json.loads(text))
    engine = LiteRt(job)
    engine.open(job.read_inputs())
    engine.run()
    engine.set_inputs()
    os.getppid()
    engine.interpreter.invoke()
    os.getppid()


if __name__ == "__main__":
    main(*sys.argv[1:])
