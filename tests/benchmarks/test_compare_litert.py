import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.litert import report
from benchmarks.litert.models import Model, read_model
from benchmarks.litert.trial import Pair
from tests.conformance.graph import Graph, Tensor, const, floats, op, quantized
from tests.conformance.serialize import serialize

ROOT = Path(__file__).parent.parent.parent


def test_each_model_gets_figures_or_a_reason(built, tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "case/model.tflite").write_bytes(serialize(Graph(op("NEG", floats(1, 4)))))
    np.save(tmp_path / "case/input_0.npy", np.ones((3, 4), "float32"))
    (tmp_path / "custom.tflite").write_bytes(serialize(Graph(op("Mystery", floats(4)))))
    (tmp_path / "text.tflite").write_text("not a model")
    command = [sys.executable, "-m", "benchmarks.compare_litert", tmp_path, "--threads", "1"]
    command += ["--programs", built("benchmarks"), "--rounds", "1", "--seconds", "0"]
    text = subprocess.check_output(command, text=True, cwd=ROOT)
    assert re.search(r"^\| case +\| float +(\| +[\d.e-]+ ){2}\| +\(?\d", text, re.MULTILINE)
    assert re.search(r"^\| case +(\| +[\d.]+ (\| +\([\d.]+\) ){2,3}){2}\|$", text, re.MULTILINE)
    assert re.search(r"Left out custom: Gearbox cannot run it.*Mystery", text)
    assert "Left out text: it or its inputs cannot be read" in text


def test_kind_and_work_come_from_the_file(tmp_path):
    for kind, weights in {"float": floats(5, 7), "hybrid": quantized(5, 7)}.items():
        product = op("FULLY_CONNECTED", floats(3, 7), const(weights), out=Tensor(shape=(3, 5)))
        (tmp_path / "a.tflite").write_bytes(serialize(Graph(product)))
        model = read_model(tmp_path / "a.tflite")
        work = (105, 0) if kind == "float" else (0, 105)
        assert (model.kind, model.float_work, model.integer_work) == (kind, *work)


def test_means_leave_out_tiny_models_and_cap_wins():
    def result(kind, ours, theirs):
        return Model("m", Path(), [], kind, 10**6, 0), [Pair(ours, theirs, ours / theirs)]

    results = [result("float", 1e-3, 1), result("8-bit", 3, 4), result("float", 1e-3, 1e-4)]
    text = report.latency_table(results, [1], report.Peak(2e9, 4e9, "AVX2"))
    assert re.search(r"Geometric mean\D*0\.500.*\n.*Float\D*0\.333.*\n.*Worst\D*0\.75", text)
    assert "50%" in text
