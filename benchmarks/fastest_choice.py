"""Counts how often FASTEST picks a candidate within 5% of the best.

The truth is each candidate's median under `gearbox bench`, in rounds that are spread among the
trials. There are two fields: real back ends, and three that sleep for times 8% apart, with the
best one last.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
TRIALS_PER_TRUTH_ROUND = 2
# For the warm-up, and again for the timed runs. New threads may share a core for tens of ms.
TRUTH_MICROSECONDS = 200_000
MARGIN = 1.05

Candidate = dict[str, Any]


def xnnpack(threads: int) -> Candidate:
    settings = {"delegate": "XNNPACK", "xnnpack_settings": {"num_threads": threads}}
    return {"name": f"xnnpack-{threads}", "tflite_settings": settings}


def sleeper(milliseconds: int) -> Candidate:
    options = [{"key": "fault", "value": "dawdle"}, {"key": "delay_ms", "value": str(milliseconds)}]
    return {"name": f"sleep-{milliseconds}", "plugin": "FaultPlugin", "options": options}


def report(words: list[str], candidates: list[Candidate], **fields: Any) -> Any:
    policy = {"policy_version": 1, "candidates": candidates, "strict": True, **fields}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(policy, file)
        file.flush()
        command = [*words, "--settings", file.name, "--json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def judge(gearbox: Path, model: Path, field: list[Candidate], trials: int) -> int:
    """Prints one line, and returns the number of bad picks."""
    bench = [str(gearbox), "bench", str(model)]
    runs = str(
        1 + int(TRUTH_MICROSECONDS / report([*bench, "--runs", "5"], field[:1])["median_us"])
    )
    bench += ["--warmup", runs, "--runs", runs]
    run = [str(gearbox), "run", str(model)]
    rounds, picks = [], []
    for trial in range(trials):
        if trial % TRIALS_PER_TRUTH_ROUND == 0:
            rounds.append([report(bench, [one])["median_us"] for one in field])
        choice = report(run, field, selection="FASTEST", validation={"seeded_inputs": 4})
        picks.append(choice["candidate"])
    truth = {
        one["name"]: statistics.median(times[position] / min(times) for times in rounds)
        for position, one in enumerate(field)
    }
    near_best = {name for name in truth if truth[name] <= MARGIN * min(truth.values())}
    good = sum(pick in near_best for pick in picks)
    # The truth's own rounds miss too when the machine is unsteady.
    steady = sum(field[times.index(min(times))]["name"] in near_best for times in rounds)
    details = ", ".join(f"{name} {truth[name]:.2f}x picked {picks.count(name)}" for name in truth)
    print(f"{model}: {good} of {trials} within 5% ({details})")
    print(f"  a single round of bench agrees in {steady} of {len(rounds)}", flush=True)
    return trials - good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    demo = ROOT / "examples/demo/model.tflite"
    parser.add_argument("models", nargs="*", type=Path, default=[demo], metavar="MODEL")
    parser.add_argument("--gearbox", type=Path, default=ROOT / "bazel-bin/tools/gearbox")
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    real = [{"name": "cpu"}, xnnpack(1), xnnpack(2)]
    cases = [(model, real) for model in arguments.models]
    cases.append((demo, [sleeper(14), sleeper(13), sleeper(12)]))
    misses = [judge(arguments.gearbox, *case, arguments.trials) for case in cases]
    return int(max(misses) * 20 > arguments.trials)


if __name__ == "__main__":
    sys.exit(main())
