"""Names the function of a program that holds a block."""

import bisect
import re
import subprocess
from pathlib import Path

from benchmarks.estimate.pricing import LLVM_VERSION


def shortened(name: str) -> str:
    """Without namespaces, parameters and the result's type."""
    name = re.sub(r"\([\w:]+\)(?=\d)", "", name)  # The type of an enum's value.
    name = re.sub(r"(\(anonymous namespace\)|\w+)::(?=[\w(])", lambda m: keep_class(m[0]), name)
    return re.sub(r"^\w+ (?=\w)", "", re.sub(r"\(.*", "", name))[:80]


def keep_class(scope: str) -> str:
    return scope if scope[0].isupper() and not scope.startswith("N_") else ""


class Symbols:
    def __init__(self, program: Path) -> None:
        command = [f"llvm-nm-{LLVM_VERSION}", "--demangle", "--numeric-sort", "--defined-only"]
        listing = subprocess.check_output([*command, program], text=True)
        rows = re.findall(r"^([0-9a-f]+) [tTwW] ([^$].*)$", listing, re.MULTILINE)
        self.starts = [int(start, 16) for start, _ in rows]
        self.names = [name for _, name in rows]
        segments = subprocess.check_output(
            [f"llvm-readelf-{LLVM_VERSION}", "-l", program], text=True
        )
        self.base = int(re.findall(r"LOAD +\S+ (\S+) .* R E ", segments)[0], 16)

    def at(self, place: int) -> str:
        """`place` is counted from the start of the program's code."""
        index = bisect.bisect(self.starts, self.base + place) - 1
        is_inside = 0 <= index < len(self.starts) - 1
        return shortened(self.names[index]) if is_inside else "(system libraries)"
