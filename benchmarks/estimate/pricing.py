"""Turns counted blocks into cycles, with llvm-mca's model of a core and a cost for each miss."""

import re
import subprocess
from dataclasses import dataclass, field

from benchmarks.estimate.cores import Core
from benchmarks.estimate.emulation import Block

LLVM_VERSION = 22
# The blocks beyond this share of the code that ran are given the mean price of the others.
PRICED_SHARE = 0.995
ITERATIONS = 30


@dataclass
class Cost:
    # With every load a hit in the first cache, and with the misses.
    cycles: float = 0
    with_caches: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.cycles + other.cycles, self.with_caches + other.with_caches)


@dataclass
class Pricer:
    core: Core
    # By code: the cycles of one pass, if the block were a loop.
    known: dict[str, float] = field(default_factory=dict)

    def costs(self, blocks: list[Block]) -> dict[Block, Cost]:
        blocks = self.joined(blocks)
        left = PRICED_SHARE * sum(block.weight for block in blocks)
        heavy = []
        for block in sorted(blocks, key=lambda block: -block.weight):
            if left > 0:
                heavy.append(block)
            left -= block.weight
        self.learn(list({block.code for block in heavy} - self.known.keys()))
        priced = {block: block.runs * self.known[block.code] for block in heavy}
        rate = sum(priced.values()) / sum(block.weight for block in heavy)
        return {b: self.with_misses(b, priced.get(b, rate * b.weight)) for b in blocks}

    def joined(self, blocks: list[Block]) -> list[Block]:
        """qemu ends a block at a page's end, or when it grows long. Such parts count as one."""
        by_place = {block.place: block for block in blocks}
        whole = [block for block in blocks if block is not by_place[block.place]]
        for place in sorted(by_place):
            block = by_place[place]
            while re.search(self.core.architecture.unfinished, block.code[-2:]):
                rest = by_place.get(place + len(block.code) // 2)
                if rest is None or not 0 < block.runs <= rest.runs:
                    break
                block, by_place[rest.place] = block.followed_by(rest)
            whole.append(block)
        return [block for block in whole if block.runs > 0]

    def with_misses(self, block: Block, cycles: float) -> Cost:
        """A core that runs out of order computes while it waits."""
        waiting = sum(n * cost for n, cost in zip(block.misses, self.core.miss_cycles, strict=True))
        return Cost(cycles, cycles + waiting if self.core.is_in_order else max(cycles, waiting))

    def learn(self, codes: list[str]) -> None:
        if not codes:
            return
        # llvm-mca charges a call for an unknown callee, which here is a block of its own.
        call = re.compile(rf"^\s*({self.core.architecture.calls})\b.*$", re.MULTILINE)
        # It would leave out a region that has no instruction that it knows.
        regions = "".join(
            f"# LLVM-MCA-BEGIN\n{call.sub('nop', text).strip() or 'nop'}\n# LLVM-MCA-END\n"
            for text in self.disassemble(codes)
        )
        flags = [f"-mcpu={self.core.llvm_cpu}", f"-iterations={ITERATIONS}", "-all-views=0"]
        flags += ["-summary-view", "-skip-unsupported-instructions=any"]
        totals = re.findall(r"Total Cycles: +(\d+)", self.llvm("mca", flags, regions))
        for code, total in zip(codes, totals, strict=True):
            self.known[code] = int(total) / ITERATIONS

    def disassemble(self, codes: list[str]) -> list[str]:
        separator, name = self.core.architecture.separator
        # Brackets keep a block that ends inside an instruction from swallowing the separator.
        groups = "".join(f"[{separator}][{code}]\n" for code in codes)
        listing = self.llvm("mc", ["--disassemble"], re.sub(r"(\w\w)", r"0x\1 ", groups))
        return re.split(rf"^\s*{name}\b.*\n", listing, flags=re.MULTILINE)[1:]

    def llvm(self, tool: str, flags: list[str], text: str) -> str:
        architecture = self.core.architecture
        triple = f"-{'m' * (tool == 'mca')}triple={architecture.name}"
        command = [f"llvm-{tool}-{LLVM_VERSION}", triple, *architecture.llvm_flags, *flags]
        # They fail for one bad instruction, and still give the rest. Callers count what they get.
        return subprocess.run(command, input=text, text=True, capture_output=True).stdout
