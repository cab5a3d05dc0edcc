import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.litert import report
from benchmarks.litert.floor import Machine
from benchmarks.litert.models import Model, read_model
from benchmarks.litert.race import Race, agrees
from benchmarks.litert.trial import Pair
from tests.conformance.graph import Graph, Tensor, const, floats, op, quantized
from tests.conformance.serialize import serialize
from tests.support.sanitisers import is_sanitised

ROOT = Path(__file__).parent.parent.parent
MACHINE = Machine(2e9, 4e9, "AVX2", cache_bytes=1000, bandwidth={1: 1e6, 2: 1.25e6})


def compare(built, *words):
    command = [sys.executable, "-m", "benchmarks.compare_litert", *words, "--threads", "1"]
    command += ["--programs", built("benchmarks"), "--rounds", "1", "--seconds", "0"]
    return subprocess.check_output(command, text=True, cwd=ROOT)


def test_each_model_gets_figures_or_a_reason(built, tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "case/model.tflite").write_bytes(serialize(Graph(op("NEG", floats(1, 4)))))
    np.save(tmp_path / "case/input_0.npy", np.ones((3, 4), "float32"))
    (tmp_path / "custom.tflite").write_bytes(serialize(Graph(op("Mystery", floats(4)))))
    (tmp_path / "text.tflite").write_text("not a model")
    text = compare(built, tmp_path)
    assert re.search(r"^\| case +\| float +\| +[\d.e-]+ \| +LiteRT [\d.e-]+ \| +\(?\d", text, re.M)
    assert re.search(r"^\| case +(\| +[\d.]+ (\| +\([\d.]+\) ){2,3}){2}\|$", text, re.MULTILINE)
    assert re.search(r"Left out custom: Gearbox cannot run it.*Mystery", text)
    assert "Left out text: it or its inputs cannot be read" in text


@pytest.mark.parametrize("interface", ["runner", "c-api", "interpreter", "plugin"])
def test_each_interface_is_resized_to_a_batch(built, tmp_path, interface):
    if interface == "plugin" and is_sanitised(built("bindings/litert/libgearbox_delegate.so")):
        pytest.skip("Python cannot load a library that was built with the sanitisers")
    product = op("FULLY_CONNECTED", floats(1, 7), const(floats(5, 7)), out=Tensor(shape=(1, 5)))
    (tmp_path / "dense.tflite").write_bytes(serialize(Graph(product)))
    flat = op("RESHAPE", floats(1, 4), [1, -1], out=Tensor(shape=(1, 4)))
    (tmp_path / "flat.tflite").write_bytes(serialize(Graph(flat)))
    fixed = op("RESHAPE", floats(1, 4), [12], out=Tensor(shape=(12,)))
    (tmp_path / "fixed.tflite").write_bytes(serialize(Graph(fixed)))
    options = ["--interface", interface, "--batch", "3", "--resized"]
    text = compare(built, tmp_path, *options, "--json", tmp_path / "figures.json")
    [row] = json.loads((tmp_path / "figures.json").read_text())["latency"]
    assert (row["group"], row["model"], row["fastest_peer"]) == (str(tmp_path), "dense", "LiteRT")
    assert "Left out flat: its outputs do not follow a batch of 3" in text
    assert "Left out fixed: Gearbox can run it at no other size" in text


def test_a_peer_must_give_every_output_in_any_order():
    first, second = np.arange(6.0), np.array([-128, 100], "int8")
    assert agrees([second, 1.1 * first.reshape(2, 3)], [first, second])
    assert not agrees([first], [first, second])
    assert not agrees([first[::-1]], [first])
    assert not agrees([first * np.nan], [first])


def test_an_exported_sample_is_the_input_of_each_form(tmp_path):
    (tmp_path / "a_b_f32.tflite").write_bytes(serialize(Graph(op("NEG", floats(1, 2)))))
    np.savez(tmp_path / "a_b.npz", np.array([[5, 7]], "float32"))
    assert read_model(tmp_path / "a_b_f32.tflite").inputs[0].values.tolist() == [[5, 7]]


def test_kind_and_work_come_from_the_file(tmp_path):
    for kind, weights in {"float": floats(5, 7), "hybrid": quantized(5, 7)}.items():
        product = op("FULLY_CONNECTED", floats(3, 7), const(weights), out=Tensor(shape=(3, 5)))
        (tmp_path / "a.tflite").write_bytes(serialize(Graph(product)))
        model = read_model(tmp_path / "a.tflite")
        work = (105, 0) if kind == "float" else (0, 105)
        assert (model.kind, model.float_work, model.integer_work) == (kind, *work)
        assert model.weight_bytes == (140 if kind == "float" else 35)


def test_memory_sets_the_floor_only_beyond_the_cache():
    def floor(work, weight_bytes, threads=1):
        return MACHINE.floor(Model("m", Path(), [], "float", work, 0, weight_bytes), threads)

    assert [floor(10**6, 1000), floor(10**6, 1000, 2)] == [0.5e-3, 0.25e-3]
    assert [floor(10**6, 2000), floor(10**6, 2000, 2), floor(10**7, 2000)] == [2e-3, 1.6e-3, 5e-3]


def test_means_leave_out_tiny_models_and_cap_wins():
    def result(kind, ours, **peers):
        pairs = {peer: Pair(ours, theirs, ours / theirs) for peer, theirs in peers.items()}
        return Model("m", Path(), [], kind, 10**6, 0), [Race(pairs)]

    results = [
        result("float", 1e-3, LiteRT=1),
        result("8-bit", 3, LiteRT=5, MNN=4, OpenVINO=6),
        result("float", 2e-4, LiteRT=1e-4),
        result("float", 3e-5, LiteRT=1e-5),
    ]
    text = report.latency_table(results, [1], MACHINE)
    assert re.search(r"mean\D*0\.500.*\n.*Float\D*0\.333.*\n.*Quantised\D*0\.750", text)
    assert re.search(r"Worst\D*2\.00", text)
    assert "MNN 4000" in text
    assert "50%" in text
