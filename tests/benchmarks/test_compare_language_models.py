import re
import subprocess
import sys
from pathlib import Path

from tests.conformance.serialize import serialize
from tests.examples.test_language_model import signature


def test_each_task_gets_its_times_and_memory(built, tmp_path):
    graphs = signature("prefill_16", 16, "float32"), signature("decode", 1, "float32")
    (tmp_path / "tiny.tflite").write_bytes(serialize(*graphs))
    command = [sys.executable, "-m", "benchmarks.compare_language_models", tmp_path / "tiny.tflite"]
    command += ["--programs", built("benchmarks"), "--threads", "1", "--seconds", "0"]
    text = subprocess.check_output(command, text=True, cwd=Path(__file__).parent.parent.parent)
    tasks = re.findall(r"^\| tiny +\| ([a-z-]+) +(?:\| +[\d.]+ ){6}\|", text, re.MULTILINE)
    assert tasks == ["prefill", "decode", "decode-full", "generate"]
