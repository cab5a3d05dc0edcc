"""Times `gearbox experiment report` on large logs, and shows what its memory grows with."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
GPUS = [f"{brand}{model}" for brand in ("adreno_(tm)_", "mali_g") for model in range(510, 760, 10)]

EVENT = (
    '{{"schema_version":1,"log_id":"{unit:016x}","sequence":%d,"launch_id":"%016x","part":%d,'
    '"event":"%s","time_ms":%d,"experiment":"gpu-rollout","unit":"{unit:032x}",'
    '"arm":"{arm}","assignment":"hash","design":"control=0.5,gpu=0.5","arm_candidate":"{runs_on}",'
    '"own_candidates":"",'
    '"policy_fingerprint":"{stamp}","model_fingerprint":"{stamp}","gearbox_version":"0.1.0",'
    '"gpu_model":"{gpu}","soc_model":"soc_for_{gpu}","device_model":"a_phone",'
    '"android_sdk_version":"34","candidate":"{runs_on}","delegate":"{runs_on}",'
    '"fallback_cause":"","guardrail":"","stage":"","set_up_us":%d,"peak_rss_kb":51234,'
    '"runs":%d,"latency_histogram":"%s"}}\n'
)


def write_log(path: Path, events: int, devices: int) -> None:
    """Each device launches once a day, so the lines of different devices alternate."""
    rng = random.Random(0)
    histograms = [",".join(f"{low + i}:10" for i in range(12)) for low in range(350, 420)]
    fleet = []
    for unit in range(devices):
        arm, runs_on = rng.choice([("control", "xnnpack"), ("gpu", "gpu")])
        line = EVENT.format(
            unit=unit, arm=arm, runs_on=runs_on, gpu=rng.choice(GPUS), stamp="f" * 32
        )
        fleet.append((line, rng.randrange(60)))
    with path.open("w") as log:
        for day in range(events // devices // 2):
            now = 1_790_000_000_000 + day * 86_400_000
            for line, speed in fleet:
                log.write(line % (2 * day + 1, day, 0, "exposure", now, 0, 0, ""))
                histogram = histograms[speed + day % 8]
                log.write(line % (2 * day + 2, day, 1, "outcome", now, 20000, 120, histogram))


def measure(gearbox: Path, log: Path) -> tuple[int, float, float, float]:
    """The events read, the seconds of wall and of processor time, and the peak in MiB."""
    command = [str(gearbox), "experiment", "report", str(log), "--json", "--html", f"{log}.html"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        records = json.load(child.stdout)["input"]["records"]
        usage = os.wait4(child.pid, 0)[2]
    wall = time.perf_counter() - start
    return records, wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gearbox", type=Path, default=ROOT / "bazel-bin/tools/gearbox")
    parser.add_argument("--events", type=int, default=1_000_000, help="at least 100")
    parser.add_argument("--write", nargs=3, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.write:
        write_log(Path(flags.write[0]), int(flags.write[1]), int(flags.write[2]))
        return
    most = flags.events
    print("   events   devices    log MB    wall s     CPU s  peak MiB")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "events.jsonl"
        for events, devices in [(most // 5, most // 100), (most, most // 100), (most, most // 10)]:
            # In another process, since a child's peak memory starts at its parent's.
            write = [sys.executable, __file__, "--write", str(log), str(events), str(devices)]
            subprocess.run(write, check=True)
            records, wall, cpu, peak = measure(flags.gearbox, log)
            size = log.stat().st_size / 1e6
            print(f"{records:9} {devices:9} {size:9.0f} {wall:9.2f} {cpu:9.2f} {peak:9.1f}")


if __name__ == "__main__":
    main()
