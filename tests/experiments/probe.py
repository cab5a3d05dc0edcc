"""Puts questions to probe.cc."""

import os
import subprocess
from pathlib import Path

BUILT = Path(os.environ.get("GEARBOX_TEST_BIN", Path(__file__).parents[2] / "bazel-bin"))
PROBE = BUILT / "tests/experiments/probe"


def word(value):
    if isinstance(value, str):
        value = value.encode()
    return "x" + value.hex() if isinstance(value, bytes) else repr(value)


def ask(question, cases):
    """For each list of arguments, the list of numbers that answers it."""
    lines = "".join(" ".join([question, *map(word, case)]) + "\n" for case in cases)
    answers = subprocess.check_output([PROBE], input=lines, text=True).splitlines()
    assert len(answers) == len(cases) > 0
    return [[float(number) for number in line.split()] for line in answers]
