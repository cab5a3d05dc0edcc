"""Runs a program under qemu-user, and reads what count_blocks.c has counted."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.estimate.cores import ARM64, Core
from benchmarks.litert.models import CannotRunError
from benchmarks.litert.trial import Command


@dataclass(frozen=True)
class Block:
    """Instructions that run from first to last."""

    # From the start of the program's code.
    place: int
    runs: int
    misses: tuple[int, int]
    code: str

    @property
    def weight(self) -> int:
        return self.runs * len(self.code)

    def followed_by(self, rest: "Block") -> tuple["Block", "Block"]:
        """The two as one, and the runs of `rest` that came from elsewhere."""
        first, second = (count * self.runs // rest.runs for count in rest.misses)
        misses = self.misses[0] + first, self.misses[1] + second
        left = rest.misses[0] - first, rest.misses[1] - second
        joined = replace(self, misses=misses, code=self.code + rest.code)
        return joined, replace(rest, runs=rest.runs - self.runs, misses=left)


def parse(text: str) -> list[Block]:
    rows = map(str.split, text.strip().splitlines())
    return [Block(int(at), int(runs), (int(a), int(b)), code) for at, runs, a, b, code in rows]


@dataclass
class Emulator:
    plugin: Path
    # Debian's libraries and Python for arm64.
    root: Path

    def count(self, core: Core, command: Command, environment: Mapping[str, str]) -> str:
        """The plugin's lines for the one span that the command marks."""
        with tempfile.TemporaryDirectory() as name:
            folder, (first, second) = Path(name), core.cache_kibibytes
            options = f"out={folder}/blocks,mark={core.architecture.mark}"
            plugin = f"{self.plugin},{options},first={first},second={second}"
            qemu: Command = [f"qemu-{core.architecture.name}", "-cpu", core.qemu_cpu]
            if core.architecture is ARM64:
                qemu += ["-L", self.pose_as(core, folder)]
            done = subprocess.run(
                [*qemu, "-plugin", plugin, *command],
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment},
                capture_output=True,
                text=True,
                errors="replace",
            )
            if done.returncode != 0:
                raise CannotRunError(done.stderr.strip().rpartition("\n")[2][:200])
            return (folder / "blocks").read_text()

    def pose_as(self, core: Core, folder: Path) -> Path:
        """Fills a folder in which qemu looks for each file first."""
        for name in ("lib", "usr"):
            (folder / name).symlink_to(self.root / name)
        fields = {"implementer": "0x41", "architecture": 8, "variant": "0x1"}
        fields |= {"part": hex(core.part), "revision": 0}
        text = "".join(f"CPU {key}\t: {value}\n" for key, value in fields.items())
        (folder / "proc").mkdir()
        processors = range(os.cpu_count() or 1)
        (folder / "proc/cpuinfo").write_text(
            "".join(f"processor\t: {number}\n{text}\n" for number in processors)
        )
        return folder
