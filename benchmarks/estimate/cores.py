"""The cores that can be estimated."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str
    # The number of getppid, which marks what is counted.
    mark: int
    llvm_flags: tuple[str, ...]
    # An instruction that no kernel has, in hex and as llvm-mc prints it.
    separator: tuple[str, str]
    calls: str
    # Matches the last byte, in hex, of an instruction that is known to be no branch.
    unfinished: str


ARM64 = Architecture(
    "aarch64", 173, ("-mattr=+v8.6a,+dotprod,+fullfp16,+fp16fml,+i8mm,+bf16,+crypto",),
    ("000040d4", "hlt"), r"blr?|svc", r"(?![13579bdf][4-7])..$",
)  # fmt: skip
X86_64 = Architecture("x86_64", 110, (), ("f4", "hlt"), r"callq?|syscall", r"(?!)")


@dataclass(frozen=True)
class Core:
    architecture: Architecture
    qemu_cpu: str
    llvm_cpu: str
    # What /proc/cpuinfo says, since XNNPACK chooses kernels by it.
    part: int
    is_in_order: bool
    # For the first and the second level: the size, and what a miss costs while lines stream in.
    # The costs are round guesses, from the widths of the caches' ports and from usual bandwidths.
    cache_kibibytes: tuple[int, int]
    miss_cycles: tuple[float, float]


# LLVM's own "cortex-a76" is an A57 and its "cortex-x3" has no model, so their siblings stand in.
CORES = {
    "a53": Core(ARM64, "cortex-a53", "cortex-a53", 0xD03, True, (32, 512), (8, 24)),
    "a55": Core(ARM64, "cortex-a76", "cortex-a55", 0xD05, True, (32, 128), (4, 12)),
    "a76": Core(ARM64, "cortex-a76", "neoverse-n1", 0xD0B, False, (64, 512), (2, 8)),
    "x3": Core(ARM64, "max,sve=off,sme=off", "neoverse-v2", 0xD4E, False, (64, 1024), (2, 8)),
    # To check the method where runs can be timed. qemu would count each byte of a `rep movsb`.
    "zen3": Core(X86_64, "EPYC-Milan,-erms,-fsrm", "znver3", 0, False, (32, 512), (2, 3)),
}
