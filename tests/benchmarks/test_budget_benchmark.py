import re
import subprocess
import sys

import numpy as np

from tests.benchmarks.test_compare_litert import ROOT
from tests.conformance.graph import Graph, Tensor, const, floats, op
from tests.conformance.serialize import serialize


def test_a_model_is_tuned_checked_and_timed(built, tmp_path):
    product = op("FULLY_CONNECTED", floats(64, 256), const(floats(256, 256)), const(floats(256)),
                 out=Tensor(shape=(64, 256)))  # fmt: skip
    (tmp_path / "dense.tflite").write_bytes(serialize(Graph(product)))
    for name in ("tune", "unseen"):
        (tmp_path / name).mkdir()
        for index in range(2):
            np.savez(tmp_path / name / str(index), floats(64, 256).data)
    command = [sys.executable, "-m", "benchmarks.error_budget", tmp_path / "dense.tflite", tmp_path]
    command += ["--built", built("benchmarks").parent, "--seconds", "0"]
    text = subprocess.check_output(command, text=True, cwd=ROOT)
    assert re.search(r"^\| dense \| \d+ \| [\w ]+ (\| 0\.0[01]\d+ \(2\) ){2}\| 0 \|", text, re.M)
