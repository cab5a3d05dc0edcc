import csv
import json

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, const, op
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
        --external_delegate_path= --enable_op_profiling=1 --require_full_delegation
        --use_nnapi=false --nnapi_allow_fp16 --verbose=true --gpu_invoke_loop_times=1
        --result_file_path= --max_profiling_buffer_entries=4096"""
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


def test_values_come_from_ranges_and_raw_files_and_go_to_one(cli):
    types = {"ids:0": "int32", "x:1": "float16", "nibbles": "int4", "real": "float32"}
    cli.model(Graph([Tensor(type, (1,), name=name) for name, type in types.items()]))
    halves = np.float16([1.5, -2]).tobytes()
    cli.write("x.bin", halves)
    cli.write("n.bin", b"\x8f\x07")
    layers = "--input_layer=ids:0,x:1,nibbles,real", "--input_layer_shape=200:2:3:50"
    ranges = "--input_layer_value_range=ids:0,-1,2:real,5,7"
    files = "--input_layer_value_files=x::1:x.bin,nibbles:n.bin"
    bench(cli, *layers, ranges, files, "--output_filepath=out.bin", "--output-dir=.")
    ids, x, nibbles, real = (np.load(cli.folder / f"output_{i}.npy") for i in range(4))
    assert set(ids) == {-1, 0, 1, 2}
    assert (x.tolist(), nibbles.tolist()) == ([1.5, -2], [-1, -8, 7])
    assert 5 <= real.min() < 6 < real.max() <= 7
    raw = ids.tobytes() + halves + b"\x8f\x07" + real.tobytes()
    assert (cli.folder / "out.bin").read_bytes() == raw
    done = cli("bench", "model.tflite", *layers, files, "--output_filepath=./n.bin", status=2)
    assert "would overwrite" in done.stderr
    done = cli("bench", "model.tflite", *layers, ranges + ":nibbles,-200,0", status=1)
    assert "cannot hold -200 to 0" in done.stderr


@pytest.mark.parametrize(
    ("name", "contents", "expected"),
    [
        ("s", b"ab\0\0c\0", [b"ab", b"", b"c"]),
        ("s", b"a\0b", [b"a", b"b"]),
        ("s.pb", b"a\0b", [b"a\0b"]),
    ],
)
def test_a_file_of_strings(cli, name, contents, expected):
    cli.model(Graph(Tensor("string", (1,), name="s")))
    flags = ["--input_layer=s", f"--input_layer_value_files=s:{cli.write(name, contents)}"]
    report, _ = bench(cli, *flags, f"--input_layer_shape={len(expected)}", "--output-dir=.")
    assert np.load(cli.folder / "output_0.npy").tolist() == expected
    assert not report["random_inputs"]


@pytest.mark.parametrize("flags", ["--run_delay=0.1", "--run_delay=-1 --run_frequency=10"])
def test_pauses_leave_time_for_few_runs(cli, flags):
    report, _ = bench(cli, *flags.split(), "--num_runs=1000", "--warmup_runs=0", "--max_secs=0.25")
    assert 1 <= report["runs"] <= 3


def test_the_weight_cache_is_used_at_the_second_launch(cli):
    weights = const(np.ones((64, 64), "float32"))
    cli.model(Graph(op("FULLY_CONNECTED", Tensor(shape=(8, 64)), weights)))
    reports = [bench(cli, "--xnnpack_weight_cache_file_path=cache")[0] for _ in range(2)]
    assert [report["caches"][0]["hits"] for report in reports] == [0, 1]


def test_the_profile_as_csv(cli):
    flags = "--enable_op_profiling", "--op_profiling_output_mode=csv", "--use_xnnpack=false"
    report, _ = bench(cli, *flags, "--op_profiling_output_file=ops.csv")
    rows = csv.DictReader((cli.folder / "ops.csv").read_text().splitlines())
    assert [(row["op"], float(row["calls"])) for row in rows] == [
        (row["op"], row["calls"]) for row in report["profile"]
    ]


def test_full_delegation_is_that_of_the_signature(cli):
    x = Tensor(shape=(4,))
    mixed = op("CUMSUM", op("ABS", x), const(0))
    cli.model(Graph(op("ABS", x), signature="whole"), Graph(mixed, signature="part"))
    flags = "bench", "model.tflite", "--require_full_delegation", "--signature"
    assert "Signature 'whole': 1 of 1 node delegated" in cli(*flags, "whole").stdout
    assert "1 of 2 nodes stayed" in cli(*flags, "part", status=1).stderr


def test_a_dry_run_and_a_list_of_signatures_run_nothing(cli):
    out_of_range = op("GATHER", const([1.0]), Tensor("int32", (1,), name="i"))
    cli.model(Graph(out_of_range, signature="first"), Graph(Tensor(shape=(1,)), signature="second"))
    flags = "--input_layer=i", "--input_layer_shape=1", "--input_layer_value_range=i,5,5"
    assert "'first' (primary), 'second'" in cli("bench", "model.tflite", *flags, status=1).stderr
    report, _ = bench(cli, *flags, "--dry_run", "--benchmark_name=trial")
    assert (report["runs"], report["name"], "median_us" in report) == (0, "trial", False)
    assert bench(cli, "--list_signatures")[0] == {"signatures": ["first", "second"]}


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
        ("--use_nnapi", 2, "--use_nnapi is not supported"),
        ("--xnnpack_runtime_flags=4", 2, "is not supported"),
        ("--op_profiling_output_mode=proto", 2, "not one of stdout, csv"),
        ("--profiling_output_csv_file=a", 2, "needs --enable_op_profiling"),
        ("--dry_run --output_filepath=a", 2, "gives no outputs"),
        ("--run_frequency=1e-9", 2, "at least one a day"),
        ("--input_layer_value_range=q,1,2", 2, "'q' is not among the names"),
        ("--input_layer_value_range=t0,2,1", 2, "NAME,LOW,HIGH"),
        ("--input_layer_value_files=t0", 2, "not NAME:FILE"),
        (
            "--input_layer=t0 --input_layer_shape=3 --input_layer_value_files=t0:empty.json",
            1,
            "has 2 bytes, but float32 [3] takes 12",
        ),
        ("--stable_delegate_settings_file=empty.json", 1, "empty.json: it needs"),
    ],
)
def test_wrong_flags_are_refused(cli, flags, status, message):
    cli.write("empty.json", "{}")
    assert message in cli("bench", "model.tflite", *flags.split(), status=status).stderr
