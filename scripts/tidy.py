"""Runs clang-tidy on the sources in Bazel's list of compile actions, which is standard input.

Most of a run goes on headers, so the sources of a folder are checked as one translation unit,
as far as their private names allow.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from scripts.missing_includes import missing_includes

# Delayed parsing skips the bodies of templates that are not used.
CXX_FLAGS = ["-std=c++17", "-fdelayed-template-parsing"]
# What runs on a phone must compile without exceptions and type information.
DEVICE_FOLDERS = ("acceleration/", "base/", "bindings/", "configuration/", "delegates/", "runtime/")
DEVICE_FLAGS = ["-fno-exceptions", "-fno-rtti"]
INCLUDE_FLAG = re.compile(r"(?:^|\n)(-I|-iquote|-isystem)\n?(.+)")
PRIVATE_PART = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
DEFINED_NAME = re.compile(
    r"^(?:(?:class|struct|enum class|enum|using) (\w+)|[^\s#/].*?\b(\w+)(?:\[\w*\])? ?[=({;])",
    re.MULTILINE,
)
# A program, or a file that configures the headers that it includes.
STANDS_ALONE = re.compile(r"^int main\(|^#define .*\n(?s:.*)^#include", re.MULTILINE)


@dataclass
class Batch:
    defines: list[str]
    sources: list[str] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)

    def flags(self) -> list[str]:
        return [*self.defines, *dict.fromkeys(self.includes)]


def compile_arguments(actions: str) -> dict[str, list[str]]:
    """For each source of the project's own."""
    found: dict[str, list[str]] = {}
    for action in json.loads(actions).get("actions", []):
        arguments = action["arguments"]
        source = arguments[arguments.index("-c") + 1]
        if not source.startswith(("bazel-out/", "external/")):
            found.setdefault(source, arguments)
    return found


def include_flags(arguments: list[str], execution_root: Path) -> list[str]:
    """Bazel's links to other repositories come and go with each build, so these avoid them."""
    flags = []
    for flag, folder in INCLUDE_FLAG.findall("\n".join(arguments)):
        if folder.startswith("bazel-out/"):
            flags.append(f"-isystem{execution_root / folder}")
        elif folder.startswith(("external/", "/")):
            flags.append(f"-isystem{execution_root.parents[1] / folder}")
        else:
            flags.append(flag + folder)
    return flags


def private_names(text: str) -> set[str]:
    parts = PRIVATE_PART.findall(text)
    return {a or b for part in parts for a, b in DEFINED_NAME.findall(part)}


def make_batches(sources: dict[str, list[str]], execution_root: Path) -> list[Batch]:
    groups: dict[tuple[object, ...], list[Batch]] = {}
    for source, arguments in sorted(sources.items()):
        text = Path(source).read_text(encoding="utf-8")
        defines = [flag for flag in arguments if re.match(r"-D(?!_|NDEBUG|BAZEL_)", flag)]
        is_alone = source.endswith(".c") or STANDS_ALONE.search(text)
        group = groups.setdefault((source if is_alone else Path(source).parent, *defines), [])
        names = private_names(text)
        batch = next((batch for batch in group if not batch.names & names), None)
        if batch is None:
            group.append(batch := Batch(defines))
        batch.sources.append(source)
        batch.includes += include_flags(arguments, execution_root)
        batch.names |= names
    return [batch for group in groups.values() for batch in group]


def findings(sources: list[str], flags: list[str]) -> str:
    """Sources that do not compile together are checked by halves."""
    is_c = sources[0].endswith(".c")
    with tempfile.NamedTemporaryFile("w", suffix=".c" if is_c else ".cc") as unit:
        unit.writelines(f'#include "{source}"\n' for source in sources)
        unit.flush()
        command = ["clang-tidy-22", "--quiet", "--config-file=.clang-tidy"]
        command += [unit.name if len(sources) > 1 else sources[0], "--", *flags]
        command += DEVICE_FLAGS if sources[0].startswith(DEVICE_FOLDERS) else []
        done = subprocess.run(command + ([] if is_c else CXX_FLAGS), capture_output=True, text=True)
    if done.returncode == 0:
        return ""
    if len(sources) == 1 or (done.stdout and "[clang-diagnostic-error]" not in done.stdout):
        return done.stdout + done.stderr or f"clang-tidy failed on {sources[0]}\n"
    half = len(sources) // 2
    return findings(sources[:half], flags) + findings(sources[half:], flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("execution_root", type=Path)
    args = parser.parse_args()

    sources = compile_arguments(sys.stdin.read())
    if not sources:
        parser.error("there is no source to check")
    batches = make_batches(sources, args.execution_root)
    batches.sort(key=lambda batch: -len(batch.sources))

    cxx_flags = {
        source: [*batch.flags(), *CXX_FLAGS]
        for batch in batches
        for source in batch.sources
        if source.endswith(".cc")
    }
    reports = "".join(missing_includes(cxx_flags))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        reports += "".join(pool.map(lambda batch: findings(batch.sources, batch.flags()), batches))
    print(f"{reports}clang-tidy checked {len(sources)} sources in {len(batches)} batches")
    return 1 if reports else 0


if __name__ == "__main__":
    sys.exit(main())
