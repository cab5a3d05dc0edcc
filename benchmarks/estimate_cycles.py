"""Estimates the cycles of one run on Arm cores, for Gearbox and for LiteRT, without an Arm machine.

    ./dev estimate MODELS...

MODELS are as for compare_litert.py. Each side runs under qemu-user, which poses as the core, on one
thread. Every block of code in a second run is counted, and llvm-mca prices it as a loop whose
branches are predicted. A model of two caches counts each block's misses. They add to its time on a
core that runs in order, and overlap with it on the others. None of this is a timing.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.estimate.cores import ARM64, CORES, Core
from benchmarks.estimate.emulation import Block, Emulator, parse
from benchmarks.estimate.pricing import Cost, Pricer
from benchmarks.estimate.symbols import Symbols
from benchmarks.litert import report
from benchmarks.litert.models import CannotRunError, find_models, name_of, read_model, with_primary
from benchmarks.litert.trial import SETTINGS, Trial

ROOT = Path(__file__).parent.parent


@dataclass
class Estimate:
    ours: Cost
    theirs: Cost
    by_kernel: dict[str, Cost]

    @property
    def ratios(self) -> tuple[float, float]:
        ours, theirs = self.ours, self.theirs
        return ours.cycles / theirs.cycles, ours.with_caches / theirs.with_caches


class Estimator:
    """For one core."""

    def __init__(self, core: Core, args: argparse.Namespace) -> None:
        self.core, self.args, self.pricer = core, args, Pricer(core)
        self.emulator = Emulator(args.plugin.resolve(), args.folder / "root")
        self.is_foreign = core.architecture is ARM64
        built = "bazel-arm64-bin" if self.is_foreign else "bazel-bin"
        self.worker = args.worker or ROOT / built / "benchmarks/worker"
        self.symbols = Symbols(self.worker)

    def estimate(self, path: Path) -> Estimate:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            (settings := scratch / "settings.json").write_text(SETTINGS["xnnpack"])
            settings = self.args.settings or settings
            if self.args.signature:
                path = with_primary(path, self.args.signature, scratch)
            trial = Trial(read_model(path), 1, "xnnpack", self.worker, settings, None, scratch)
            worker, *words = trial.gearbox(Path("off"))
            ours = parse(self.emulator.count(self.core, [worker, "--marked", *words], {}))
            theirs = self.count_litert(trial)
        by_kernel: dict[str, Cost] = defaultdict(Cost)
        for block, cost in self.pricer.costs(ours).items():
            by_kernel[self.symbols.at(block.place)] += cost
        totals = (by_kernel.values(), self.pricer.costs(theirs).values())
        return Estimate(sum(totals[0], Cost()), sum(totals[1], Cost()), dict(by_kernel))

    def count_litert(self, trial: Trial) -> list[Block]:
        """Its counts are kept, since they change only with the model and the core."""
        core, folder = self.core, self.args.folder
        facts = (core.qemu_cpu, core.part, core.cache_kibibytes, version("ai-edge-litert"))
        key = hashlib.sha256(repr(facts).encode() + trial.model.path.read_bytes())
        for one in trial.model.inputs:
            key.update(one.values.tobytes())
        kept = folder / "counts" / key.hexdigest()
        if not kept.exists():
            python, environment = sys.executable, {}
            if self.is_foreign:
                python = f"{folder}/root/usr/bin/python3.11"
                environment = {"PYTHONHOME": f"{folder}/root/usr"}
                environment["PYTHONPATH"] = f"{folder}/packages:{ROOT}"
            command = trial.in_python(python, "benchmarks.estimate.litert_side")
            text = self.emulator.count(core, command, environment)
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(text)
        return parse(kept.read_text())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path, help="folders, or .tflite files")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="models whose names hold a TEXT")
    add("--cores", nargs="+", choices=CORES, default=["a53", "a55", "a76", "x3"])
    add("--settings", type=Path, help="for Gearbox; by default XNNPACK")
    add("--signature", metavar="KEY", help="run this, such as decode, in place of the first")
    add("--kernels", type=int, default=0, metavar="N", help="list Gearbox's N heaviest functions")
    add("--json", type=Path, metavar="FILE", help="for every figure")
    add("--jobs", type=int, default=os.cpu_count(), help="how many models to emulate at once")
    add("--worker", type=Path, help="in place of the built //benchmarks:worker")
    add("--plugin", type=Path, default=ROOT / "bazel-bin/benchmarks/libcount_blocks.so")
    add("--folder", type=Path, required=True, help="with Python for arm64; ./dev gives it")
    args = parser.parse_args()
    try:
        args.groups = find_models(args.models, args.only)
    except CannotRunError as error:
        parser.error(str(error))
    return args


def ratio_table(estimates: dict[str, dict[str, Estimate]], cores: list[str]) -> str:
    head = ["Model"]
    for core in cores:
        head += [f"{core} (M cycles)", "Ratio", "With caches"]
    rows = []
    for name, by_core in estimates.items():
        rows.append([name])
        for one in by_core.values():
            rows[-1] += [f"{one.ours.cycles / 1e6:.3g}", *(f"{r:.2f}" for r in one.ratios)]
    for label, sum_up in (("**Geometric mean**", report.mean), ("Worst", report.worst)):
        rows.append([label])
        for core in cores:
            ratios = [by_core[core].ratios for by_core in estimates.values()]
            rows[-1] += ["", *(sum_up(list(column)) for column in zip(*ratios, strict=True))]
    return report.table(head, rows)


def kernel_table(title: str, estimate: Estimate, count: int) -> str:
    total = estimate.ours.cycles
    heaviest = sorted(estimate.by_kernel.items(), key=lambda item: -item[1].cycles)[:count]
    rows = [
        [
            name,
            f"{cost.cycles / 1e6:.3f}",
            f"{cost.cycles / total:.0%}",
            f"{cost.with_caches / 1e6:.3f}",
        ]
        for name, cost in heaviest
    ]
    return report.table([title, "M cycles", "Share", "With caches"], rows)


def main() -> None:
    args = parse_arguments()
    estimators = {name: Estimator(CORES[name], args) for name in args.cores}

    def on_each_core(path: Path) -> dict[str, Estimate]:
        try:
            return {name: estimator.estimate(path) for name, estimator in estimators.items()}
        except CannotRunError as error:
            print(f"Left out {name_of(path)}: {error}\n")
            return {}

    figures = []
    for group, paths in args.groups.items():
        with ThreadPoolExecutor(args.jobs) as pool:
            results = zip(paths, pool.map(on_each_core, paths), strict=True)
            estimates = {name_of(path): by_core for path, by_core in results if by_core}
        for name, by_core in estimates.items():
            for core, one in by_core.items():
                figures.append({"group": group, "model": name, "core": core, **asdict(one)})
                if args.kernels:
                    print(kernel_table(f"{name} on {core}", one, args.kernels), end="\n\n")
        if estimates:
            print(f"Estimated cycles of {group}, and their ratio to LiteRT's:\n")
            print(ratio_table(estimates, args.cores), end="\n\n", flush=True)
    if args.json:
        args.json.write_text(json.dumps(figures, indent=1))
    if not figures:
        sys.exit("No model could be estimated.")


if __name__ == "__main__":
    main()
