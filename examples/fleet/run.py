"""Runs policy.json on a small fleet of real processes, and turns their events into a report.

Each device is a state folder and a unit id, and is told which GPU to claim. Two GPUs are given a
driver that crashes, so the verdict should be to ship everywhere else, and the next policy does.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
GPUS = ["Adreno (TM) 640", "Adreno (TM) 730", "Mali-G57", "Mali-G72", "Mali-G76", "Xclipse 920"]
FAULTY_GPUS = ["Mali-G72", "Mali-G76"]
LAUNCHES = 2


def write_faulty_policy(path: Path) -> None:
    """The same policy, as it would behave if the new back end crashed."""
    lines = (HERE / "policy.json").read_text().splitlines()
    policy = json.loads("".join(line for line in lines if not line.startswith("//")))
    crash = [{"key": "fault", "value": "crash"}]
    policy["candidates"] = [{"name": "xnnpack", "plugin": "FaultPlugin", "options": crash}]
    # The example needs a crash in production, and validation would find this one first.
    policy["validation"] = {"enabled": False}
    path.write_text(json.dumps(policy))


def live(gearbox: Path, folder: Path, number: int) -> bytes:
    """Launches the app on one device, and returns the events that it would upload."""
    gpu = GPUS[number % len(GPUS)]
    policy = folder / "faulty.json" if gpu in FAULTY_GPUS else HERE / "policy.json"
    state = ["--state-dir", str(folder / f"device-{number}")]
    launch = [str(gearbox), "run", str(ROOT / "examples/demo/model.tflite"), *state]
    launch += ["--settings", str(policy), "--unit-id", f"user-{number}", "--runs", "30"]
    launch += ["--attribute", f"tflite.gpu_model={gpu}"]
    launch += ["--dimension", f"version=3.{number // len(GPUS) % 2}"]
    for _ in range(LAUNCHES):
        done = subprocess.run(launch, capture_output=True, text=True)
        if done.returncode > 0:  # A crash gives a negative one.
            sys.exit(done.stderr)
    return subprocess.check_output([gearbox, "experiment", "export", *state])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="for the report (default: a new one)")
    parser.add_argument("--gearbox", type=Path, default=ROOT / "bazel-bin/tools/gearbox")
    parser.add_argument("--devices", type=int, default=180)
    flags = parser.parse_args()
    folder = flags.folder or Path(tempfile.mkdtemp(prefix="gearbox-fleet-"))
    folder.mkdir(parents=True, exist_ok=True)
    log, page = folder / "events.jsonl", folder / "report.html"
    next_policy = folder / "next-policy.json"

    print(f"Launching {flags.devices} devices, {LAUNCHES} times each...\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        write_faulty_policy(Path(scratch) / "faulty.json")
        uploads = pool.map(lambda n: live(flags.gearbox, Path(scratch), n), range(flags.devices))
        log.write_bytes(b"".join(uploads))
    report = [flags.gearbox, "experiment", "report", log, "--html", page]
    # It fails if there are too few devices to change anything, and says so.
    applied = subprocess.run([*report, "--apply", HERE / "policy.json", "--output", next_policy])
    print(f"\nThe events are in {log}\nThe report is {page}")
    if applied.returncode != 0:
        sys.exit(applied.returncode)
    print(f"The next policy is {next_policy}")


if __name__ == "__main__":
    main()
