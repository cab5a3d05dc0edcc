"""The least time in which this machine could run a model."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.litert.models import Model


@dataclass
class Machine:
    # Multiply-adds a second on one core, and the instructions that do them.
    floats: float
    integers: float
    instructions: str
    cache_bytes: int
    # Bytes a second from memory, by thread count. Empty if every model fits the cache.
    bandwidth: dict[int, float]

    def floor(self, model: Model, threads: int) -> float:
        """Its arithmetic at the peak, or one read of weights that the cache cannot hold."""
        arithmetic = (model.float_work / self.floats + model.integer_work / self.integers) / threads
        if model.weight_bytes <= self.cache_bytes:
            return arithmetic
        return max(arithmetic, model.weight_bytes / self.bandwidth[threads])


def measure_machine(programs: Path, threads: list[int], largest_file: int) -> Machine:
    def output(name: str, *words: str) -> str:
        return subprocess.check_output([programs / name, *words], text=True)

    floats, integers, instructions = output("peak").split()
    caches = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    cache = 1024 * max((int(path.read_text().rstrip("K\n")) for path in caches), default=0)
    bandwidth = {n: float(output("bandwidth", str(n))) for n in threads if largest_file > cache}
    return Machine(float(floats), float(integers), instructions, cache, bandwidth)
