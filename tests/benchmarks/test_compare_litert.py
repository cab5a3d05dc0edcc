import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.conformance.graph import Graph, floats, op
from tests.conformance.serialize import serialize

SCRIPT = Path(__file__).parent.parent.parent / "benchmarks/compare_litert.py"


def test_each_model_gets_a_ratio_or_a_reason(gearbox, tmp_path):
    model = serialize(Graph(op("NEG", floats(1, 4))))
    (tmp_path / "plain.tflite").write_bytes(model)
    (tmp_path / "case").mkdir()
    (tmp_path / "case/model.tflite").write_bytes(model)
    np.save(tmp_path / "case/input_0.npy", np.ones((3, 4), "float32"))
    (tmp_path / "custom.tflite").write_bytes(serialize(Graph(op("Mystery", floats(4)))))
    flags = ["--gearbox", gearbox, "--delegate", "cpu", "--rounds", "1", "--seconds", "0"]
    text = subprocess.check_output([sys.executable, SCRIPT, tmp_path, *flags], text=True)
    assert re.findall(r"^(\w+) +[\d.]+ +[\d.]+ +[\d.]+ ", text, re.MULTILINE) == ["case", "plain"]
    assert re.search(r"^custom +Gearbox cannot run it.*Mystery", text, re.MULTILINE)
    assert "geometric mean over 2 of 3 models" in text
