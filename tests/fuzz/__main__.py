"""Builds a fuzzer with ASan and UBSan, seeds it, and runs it for a given time.

./dev python -m tests.fuzz model --seconds 900
./dev python -m tests.fuzz model --replay FINDING
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.conftest import DEFAULT_GEARBOX
from tests.fuzz import seeds

BAZEL = [seeds.ROOT / "dev", "bazel"]


def prepare(target, folder, mutant_count):
    """Writes the seeds. Returns libFuzzer's arguments for working in `folder`."""
    corpus, seed_folder, findings = (folder / name for name in ("corpus", "seeds", "findings"))
    for path in (corpus, seed_folder, findings):
        path.mkdir(parents=True, exist_ok=True)
    flags = [f"-artifact_prefix={findings}/", f"-max_len={seeds.MAX_SEED_BYTES}"]
    if target == "model":
        seeds.write_model_seeds(seed_folder, mutant_count)
    elif target == "bundle":
        seeds.write_bundle_seeds(seed_folder)
    else:
        subprocess.run([*BAZEL, "build", "//tools:gearbox"], check=True)
        seeds.write_settings_seeds(seed_folder, DEFAULT_GEARBOX)
        (folder / "names.dict").write_text(seeds.settings_dictionary())
        flags.append(f"-dict={folder / 'names.dict'}")
    return [*flags, corpus, seed_folder]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0],
        epilog="Other flags go to libFuzzer. -fork=2 -ignore_crashes=1 goes on after a finding.",
        allow_abbrev=False,
    )
    parser.add_argument("target", choices=("model", "bundle", "settings"))
    parser.add_argument("--seconds", type=int, default=60, help="how long to run (default: 60)")
    parser.add_argument(
        "--folder",
        type=Path,
        help="holds the corpus and findings; give it again to carry on (default: a new one)",
    )
    parser.add_argument(
        "--mutants",
        type=int,
        default=10000,
        help="how many changed models to add to the seeds (default: 10000)",
    )
    parser.add_argument("--replay", type=Path, nargs="+", metavar="FILE", help="run just these")
    arguments, flags = parser.parse_known_args()

    if arguments.replay:
        work = [path.resolve() for path in arguments.replay]
    else:
        folder = arguments.folder or Path(tempfile.mkdtemp(prefix=f"{arguments.target}-fuzz-"))
        print(f"The corpus and any findings are in {folder}", flush=True)
        work = [
            f"-max_total_time={arguments.seconds}",
            *prepare(arguments.target, folder.resolve(), arguments.mutants),
        ]
    fuzzer = [*BAZEL, "run", "--config=fuzz", f"//tests/fuzz:{arguments.target}_fuzzer", "--"]
    environment = {"UBSAN_OPTIONS": "print_stacktrace=1"} | dict(os.environ)
    command = [*fuzzer, "-timeout=30", "-print_final_stats=1", *flags, *work]
    return subprocess.run(command, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
