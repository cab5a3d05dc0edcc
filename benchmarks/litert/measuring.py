"""What the workers in Python share; benchmarks/measuring.h is the same for those in C++.

A worker opens its model and runs it. It prints the seconds that took, the growth of its peak
resident memory in KiB after a second run, and the page faults until the first result.

Each line that it then reads is a turn's length in seconds. It runs the model once untimed, and then
for that long, and prints the median and the mean time of a run.
"""

import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path


def kilobytes(field: str) -> int:
    return int(re.findall(field + r":\s*(\d+)", Path("/proc/self/status").read_text())[0])


def page_faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_minflt + usage.ru_majflt


class Launch:
    """Make one just before opening the model."""

    def __init__(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")
        self.resident, self.faults = kilobytes("VmRSS"), page_faults()
        self.start = time.perf_counter()

    def serve(self, run: Callable[[], float]) -> None:
        """`run` returns the time that counts."""
        run()
        seconds, faults = time.perf_counter() - self.start, page_faults() - self.faults
        run()
        print(seconds, kilobytes("VmHWM") - self.resident, faults, flush=True)
        for line in sys.stdin:
            run()
            end = time.perf_counter() + float(line)
            times = [run()]
            while time.perf_counter() < end:
                times.append(run())
            print(statistics.median_low(times), statistics.fmean(times), flush=True)
