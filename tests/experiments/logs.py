"""Made-up events in the documented schema, from fleets whose truth is known."""

import hashlib
import json
import math
import random
from collections import Counter

HARDWARE = [
    ("adreno_(tm)_610", "sm6115", 60),
    ("adreno_(tm)_640", "sm8150", 24),
    ("adreno_(tm)_730", "sm8450", 11),
    ("adreno_(tm)_740", "sm8550", 8),
    ("mali_g52_mc2", "mt6769", 70),
    ("mali_g57", "mt6833", 45),
    ("mali_g72", "exynos9610", 40),
    ("mali_g76", "exynos9820", 26),
    ("powervr_rogue_ge8320", "mt6765", 110),
]


DAY_MS = 86_400_000
START_MS = 1_790_000_000_000  # In the afternoon of 2026-09-21.
# The fields that release 0.1.0 lacks.
LATER_FIELDS = {"arm_model", "withheld", "model_variant", "model_name", "os", "os_version"}
LATER_FIELDS |= {"dimensions", "metrics"}


def histogram(times_ms):
    counts = Counter(math.floor(16 * math.log2(time * 1e6)) for time in times_ms)
    return ",".join(f"{bucket}:{count}" for bucket, count in sorted(counts.items()))


class Device:
    """Collects one unit's events."""

    def __init__(self, name, arm, key="rollout", **fields):
        self.events = []
        self.day = 0
        digest = hashlib.sha256(f"{key}/{name}".encode()).hexdigest()
        self.fields = {
            "schema_version": 1,
            "log_id": digest[32:48],
            "sequence": 0,
            "launch_id": "",
            "part": 0,
            "event": "",
            "time_ms": 0,
            "experiment": key,
            "unit": digest[:32],
            "arm": arm,
            "assignment": "hash",
            "design": "control=0.5,gpu=0.5",
            "arm_candidate": "xnnpack" if arm == "control" else "gpu-fp16",
            "own_candidates": "",
            "arm_model": "",
            "withheld": "",
            "model_variant": "",
            "policy_fingerprint": "a" * 32,
            "model_fingerprint": "b" * 32,
            "model_name": "",
            "gearbox_version": "0.1.0",
            "gpu_model": "",
            "soc_model": "",
            "device_model": "a_phone",
            "android_sdk_version": "34",
            "os": "",
            "os_version": "",
            "dimensions": "",
            "candidate": "",
            "delegate": "",
            "fallback_cause": "",
            "guardrail": "",
            "stage": "",
            "set_up_us": 0,
            "peak_rss_kb": 0,
            "runs": 0,
            "latency_histogram": "",
            "metrics": "",
        } | fields

    def add(self, event, **fields):
        number = len(self.events) + 1
        time_ms = START_MS + self.day * DAY_MS + number // 2
        stamp = {"event": event, "sequence": number, "time_ms": time_ms}
        self.events.append(self.fields | stamp | fields)

    def launch(self, times_ms, set_up_ms=10, **fields):
        self.fields["launch_id"] = f"{len(self.events):016x}"
        self.add("exposure")
        outcome = {
            "part": 1,
            "candidate": self.fields["arm_candidate"],
            "set_up_us": round(1000 * set_up_ms),
            "peak_rss_kb": 50_000,
            "runs": len(times_ms),
            "latency_histogram": histogram(times_ms),
        }
        self.add("outcome", **outcome | fields)
        return self

    def crash(self):
        self.add("exposure")
        left = "" if self.fields["arm"] == "control" else "crash"
        self.add("crash", part=1, stage="set_up", guardrail=left)
        return self


def fleet(size, ratio=lambda gpu: 1, crashes=lambda gpu: 0, seed=0, key="rollout", launches=2):
    """Events of `size` devices. The functions give the second arm's effect on each GPU."""
    rng = random.Random(seed)
    for unit in range(size):
        gpu, soc, typical = rng.choice(HARDWARE)
        treated = rng.random() < 0.5
        device = Device(unit, "gpu" if treated else "control", key, gpu_model=gpu, soc_model=soc)
        typical *= rng.lognormvariate(0, 0.15)
        factor, set_up, fields = (ratio(gpu), 9, {}) if treated else (1, 2, {})
        if treated and rng.random() < crashes(gpu):
            device.crash()
            fields = {"candidate": "xnnpack", "fallback_cause": "guardrail", "guardrail": "crash"}
            factor, set_up = 1, 2
        for _ in range(rng.randint(1, launches)):
            times = [
                typical * factor * rng.lognormvariate(0, 0.1) for _ in range(rng.randint(1, 9))
            ]
            device.launch(
                times, typical * set_up, peak_rss_kb=rng.randint(48_000, 52_000), **fields
            )
        yield from device.events


def population(size, live, seed=0, hardware=HARDWARE, arms=("control", "gpu")):
    """Events of devices on mixed hardware. `live(device, ms, rng)` makes each one's launches."""
    rng = random.Random(seed)
    design = ",".join(f"{arm}={1 / len(arms)}" for arm in arms)
    events = []
    for unit in range(size):
        gpu, soc, typical = rng.choice(hardware)
        device = Device(unit, rng.choice(arms), gpu_model=gpu, soc_model=soc, design=design)
        device.treated, device.gpu = device.fields["arm"] != "control", gpu
        live(device, typical * rng.lognormvariate(0, 0.15), rng)
        events += device.events
    return events


def busy_life(device, ms, rng):
    """Two models and three metrics over three weeks, in which some devices update the app."""
    fields = device.fields
    fields["android_sdk_version"] = rng.choice(["29", "33", "34"])
    fields["device_model"] = f"{fields['soc_model']}_{rng.choice('ab')}"
    if device.treated and device.gpu.startswith("powervr"):
        fields["withheld"] = "denied"
    updated = rng.randrange(5, 25)
    for device.day in sorted(rng.sample(range(21), rng.randint(1, 5))):
        fields["dimensions"] = f"version={'3.10' if device.day >= updated else '3.9'}"
        for name, cost in [("detector", 1), ("classifier", 0.2)][: rng.randint(1, 2)]:
            fields |= {"model_name": name, "model_fingerprint": name[0] * 32}
            is_on = device.treated and not fields["withheld"] and not fields["guardrail"]
            if is_on and device.gpu in ("mali_g72", "mali_g76") and rng.random() < 0.5:
                device.crash()
                fields |= {"guardrail": "crash", "fallback_cause": "guardrail"}
                is_on = False
            time = ms * cost * (0.7 if is_on else 1)
            metrics = [f"energy_mj:lower:mean:2:{2 * time * rng.lognormvariate(0, 0.2)}"]
            if rng.random() < 0.1:
                metrics.append("purchases:higher:total:1:1")
            if is_on:
                metrics.append(f"disagreement:lower:mean:1:{rng.uniform(0, 0.004)}")
            times = [time * rng.lognormvariate(0, 0.1) for _ in range(5)]
            device.launch(times, ms * (9 if is_on else 2), metrics=",".join(metrics))


def as_first_release(events):
    return [{k: v for k, v in event.items() if k not in LATER_FIELDS} for event in events]


def lines(events):
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)
