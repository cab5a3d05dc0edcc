import json

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, op
from tests.interop.models import sums


@pytest.fixture(autouse=True)
def model(cli):
    cli.model(sums())


def bench(cli, *flags):
    done = cli("bench", "--graph=model.tflite", "--json", *flags)
    return json.loads(done.stdout), done.stderr


def test_a_script_for_benchmark_model_runs(cli):
    script = """--num_threads=-1 --num_runs=2 --num_runs=7 --warmup_runs=0 --use_xnnpack=true
        --use_gpu=false --gpu_precision_loss_allowed=false --max_delegated_partitions=3
        --external_delegate_path= --enable_op_profiling=1 --require_full_delegation"""
    report, log = bench(cli, *script.split())
    assert (report["delegate"], report["runs"]) == ("xnnpack", 7)
    assert report["profile"]
    assert "xnnpack: --use_xnnpack=true --xnnpack_force_fp16=false" in log
    assert "--max_delegated_partitions=3" in log
    report, _ = bench(cli, "--use_xnnpack=false", "--enable_op_profiling=false", "--max_secs=0")
    assert (report["delegate"], report["runs"]) == ("cpu", 1)
    assert "profile" not in report


def test_delegates_are_chosen_by_their_own_flags(cli, library, monkeypatch):
    loader = {"delegate_path": str(library('-DSTABLE_ABI="1.0.0"'))}
    file = cli.write("stable.json", json.dumps({"stable_delegate_loader_settings": loader}))
    assert bench(cli, f"--stable_delegate_settings_file={file}")[0]["delegate"] == "stable"
    path = f"--external_delegate_path={library()}"
    assert bench(cli, path, "--require_full_delegation=true")[0]["delegate"] == "external"
    alone = cli(
        "bench", "model.tflite", path, "--use_xnnpack=0", "--require_full_delegation", status=1
    )
    assert "1 of 4 nodes" in alone.stderr
    report, _ = bench(cli, path, "--external_delegate_options=op:None")
    assert (report["delegate"], report["delegated_nodes"]) == ("external", 0)
    assert "took no node" in report["attempts"][0]["reason"]
    monkeypatch.setenv("GEARBOX_OPENCL_DEVICE", "any")
    report, log = bench(cli, "--use_gpu", "--use_xnnpack", "--num_runs=1")
    assert report["delegate"] == "gpu"
    assert "--gpu_precision_loss_allowed=true" in log


@pytest.mark.parametrize(
    ("names", "shapes"), [("b,a", "1,5:4,1"), ("first,second", "4,1:1,5")], ids=["name", "position"]
)
def test_input_layers_are_resized(cli, names, shapes):
    cli.model(Graph([op("NEG", Tensor(name=name, shape=(1, 1))) for name in "ab"]))
    bench(cli, f"--input_layer={names}", f"--input_layer_shape={shapes}", "--output-dir=.")
    assert [np.load(cli.folder / f"output_{i}.npy").shape for i in range(2)] == [(4, 1), (1, 5)]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--use_gpu=perhaps", 2, "neither true nor false"),
        ("--use_gpu --external_delegate_path=a.so", 2, "each choose a delegate"),
        ("--use_xnnpack --delegate cpu", 2, "give only one"),
        ("--external_delegate_options=a:1", 2, "needs --external_delegate_path"),
        ("--graph=other.tflite", 2, "not both"),
        ("--min_secs=nan", 2, "not a number of seconds"),
        ("--input_layer=a,b --input_layer_shape=1", 2, "a shape for each name"),
        ("--input_layer=t0 --input_layer_shape=1,x", 2, "'x' is not the size"),
        ("--input_layer=t0,q --input_layer_shape=1:1", 1, "no input is named 'q'"),
        ("--stable_delegate_settings_file=empty.json", 1, "empty.json: it needs"),
    ],
)
def test_wrong_flags_are_refused(cli, flags, status, message):
    cli.write("empty.json", "{}")
    assert message in cli("bench", "model.tflite", *flags.split(), status=status).stderr
