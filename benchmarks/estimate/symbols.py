"""Names the function of a program that holds a block."""

import bisect
import re
import subprocess
from pathlib import Path

from benchmarks.estimate.pricing import LLVM_VERSION


def shortened(name: str) -> str:
    """Without namespaces, parameters and the result's type."""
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
        self.entry = self.starts[self.names.index("_start")]

    def at(self, place: int) -> str:
        """`place` is counted from the entry point."""
        index = bisect.bisect(self.starts, self.entry + place) - 1
        is_inside = 0 <= index < len(self.starts) - 1
        return shortened(self.names[index]) if is_inside else "(system libraries)"
