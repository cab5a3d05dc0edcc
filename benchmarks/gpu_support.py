"""What the GPU benchmarks share."""

import argparse
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

APIS = {"opencl": "OpenCL", "vulkan": "Vulkan"}


class RunError(Exception):
    """The gearbox command failed."""


def add_common_flags(parser: argparse.ArgumentParser) -> None:
    default = Path(__file__).parent.parent / "bazel-bin/tools/gearbox"
    parser.add_argument("--gearbox", type=Path, default=default, help="the command to measure")
    parser.add_argument("--tune", action="store_true", help="ask for SUSTAINED_SPEED")


def run_json(gearbox: Path, *words: object, environment: Mapping[str, str] | None = None) -> Any:
    command = [str(gearbox), *map(str, words), "--json"]
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", env=environment)
    except OSError as error:
        raise SystemExit(f"{error}: run ./dev bazel build //tools:gearbox") from None
    if done.returncode != 0:
        raise RunError(done.stderr.strip() or f"exit status {done.returncode}")
    report = json.loads(done.stdout)
    # A policy falls back, which would time the CPU in the GPU's name.
    for attempt in report.get("attempts", []):
        if attempt["outcome"] not in ("ok", "no_nodes"):
            raise RunError(json.dumps(attempt))
    return report


def write_settings(folder: Path, tune: bool, half: bool = False) -> Path:
    """Settings for the GPU, with a cache in `folder`, and with neither validation nor guard."""
    gpu = {
        "cache_directory": str(folder / "cache"),
        "inference_preference": int(tune),
        "is_precision_loss_allowed": half,
    }
    path = folder / "settings.json"
    candidate = {"name": "gpu", "tflite_settings": {"delegate": "GPU", "gpu_settings": gpu}}
    off = {"enabled": False}
    policy = {"policy_version": 1, "validation": off, "guard": off, "candidates": [candidate]}
    path.write_text(json.dumps(policy))
    return path


def describe_device(gearbox: Path) -> str:
    """Prints which device the figures come from, and returns its name."""
    facts = run_json(gearbox, "devices")
    apis = [os.environ["GEARBOX_GPU_API"]] if os.environ.get("GEARBOX_GPU_API") else list(APIS)
    found = [api for api in apis if f"gearbox.{api}.device_name" in facts]
    if not found:
        raise SystemExit(
            "there is no GPU; GEARBOX_OPENCL_DEVICE=any and GEARBOX_VULKAN_DEVICE=any admit others"
        )
    # As the plugin chooses.
    api = min(found, key=lambda api: facts[f"gearbox.{api}.device_type"] != "gpu")
    name, vendor, driver = (
        facts[f"gearbox.{api}.{fact}"] for fact in ("device_name", "vendor", "driver_version")
    )
    print(f"Device: {name} ({vendor}), driver {driver}, through {APIS[api]}\n")
    return str(name)
