"""The shared folder's conformance corpus on the software GPU drivers. For ./dev test-gpu."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conformance.back_ends import BACK_ENDS

SHARED = Path(os.environ.get("GEARBOX_SHARED", Path(__file__).parents[3] / "shared"))
FLAGS = {
    "models": ["--min-delegated", "0.95"],
    "converter": ["--min-delegated", "0.95"],
    "ops": ["--min-delegated", "0.5", "--tag", "core"],
}
RUNS = [(folder, name) for folder in FLAGS for name in ("gpu", "gpu-vulkan", "gpu-rusticl")]
RUNS += [
    ("ops", "gpu-oclgrind"),
    ("models", "gpu-vulkan-desktop"),
    ("converter", "gpu-vulkan-phone"),
]


@pytest.mark.parametrize(("folder", "back_end"), RUNS)
def test_corpus(gearbox, tmp_path, pytestconfig, folder, back_end):
    if not pytestconfig.getoption("--all-gpu") or not (SHARED / "corpus").is_dir():
        pytest.skip(f"needs --all-gpu and {SHARED / 'corpus'}")
    command, log = tmp_path / "gearbox", tmp_path / "log"
    launcher = shlex.join(map(str, BACK_ENDS[back_end].launcher(gearbox)))
    command.write_text(f'#!/bin/sh\nexec {launcher} "$@" 2>>{shlex.quote(str(log))}\n')
    command.chmod(0o755)
    words = [sys.executable, SHARED / "tools/check_corpus.py", "--gearbox", command]
    words += ["--delegate", "gpu", "--timeout", "600", *FLAGS[folder], SHARED / "corpus" / folder]
    done = subprocess.run(words, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, log.read_text()[:2000]
    BACK_ENDS[back_end].check_log(log.read_text())
