"""What the GPU benchmarks share."""

import argparse
import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any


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
    return json.loads(done.stdout)


def write_settings(folder: Path, tune: bool, half: bool = False) -> Path:
    """Settings for the GPU, with a cache in `folder`."""
    gpu = {
        "cache_directory": str(folder / "cache"),
        "inference_preference": int(tune),
        "is_precision_loss_allowed": half,
    }
    path = folder / "settings.json"
    path.write_text(json.dumps({"delegate": "GPU", "gpu_settings": gpu}))
    return path


def describe_device(gearbox: Path) -> str:
    """Prints which device the figures come from, and returns its name."""
    facts = run_json(gearbox, "devices")
    name = facts.get("gearbox.opencl.device_name")
    if name is None:
        raise SystemExit("there is no OpenCL GPU; GEARBOX_OPENCL_DEVICE=any admits other devices")
    vendor, driver = (facts[f"gearbox.opencl.{fact}"] for fact in ("vendor", "driver_version"))
    print(f"Device: {name} ({vendor}), driver {driver}\n")
    return str(name)
