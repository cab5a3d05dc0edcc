"""What run, bench and inspect say about where a model runs."""

import json

import pytest

from tests.conformance.graph import Graph, Tensor, const, floats, op, quant, tensor

FALLBACK = {"allow_automatic_fallback_on_compilation_error": True}


@pytest.fixture
def split(cli):
    """XNNPACK has no CUMSUM, which splits this model in two."""
    total = op("CUMSUM", op("ADD", floats(64, 64), floats(64, 64)), 0)
    cli.model(Graph(op("ADD", op("MUL", total, total), total)))
    return cli


def under(cli, settings):
    return ["--settings", cli.write("settings.json", json.dumps(settings))]


@pytest.mark.parametrize(
    ("delegate", "nodes", "partitions"), [("cpu", 0, 0), ("xnnpack", 3, 2)], ids=str
)
def test_report(split, delegate, nodes, partitions):
    report = split.report("run", "--delegate", delegate, "--threads", "2")
    assert report.pop("first_result_ms") > 0
    assert len(report.pop("model_fingerprint")) == len(report.pop("settings_fingerprint")) == 32
    assert report == {
        "candidate": delegate,
        "candidates": [delegate],
        "delegate": delegate,
        "delegated_nodes": nodes,
        "total_nodes": 4,
        "entry_nodes": 4,
        "entry_delegated_nodes": nodes,
        "partitions": partitions,
        "attempts": [{"candidate": delegate, "outcome": "ok", "reason": ""}],
        "default_delegate_nodes": 0,
        **{key: [] for key in ("experiments", "excluded", "matched_rules", "verdicts")},
        **{key: [] for key in ("measurements", "caches", "warnings")},
        "is_isolated": False,
        "is_update": False,
        "model_variant": "",
        "revision": 0,
        "random_inputs": True,
    }


@pytest.mark.parametrize(
    ("settings", "tried"),
    [
        ({}, ["xnnpack"]),
        ({"disable_default_delegates": True}, ["cpu"]),
        ({"delegate": "XNNPACK", "disable_default_delegates": True}, ["xnnpack"]),
        ({"preference": "FORCE_CPU", "tflite_settings": {"delegate": "XNNPACK"}}, ["cpu"]),
        ({"delegate": "HEXAGON", "fallback_settings": FALLBACK}, ["hexagon", "xnnpack"]),
    ],
)
def test_settings_choose_the_back_end(split, settings, tried):
    report = split.report("run", *under(split, settings))
    assert [attempt["candidate"] for attempt in report["attempts"]] == tried
    assert report["delegate"] == tried[-1]


def test_binary_compute_settings_need_their_type(split):
    split("settings", "convert", under(split, {"preference": "FORCE_CPU"})[1], "s.fb")
    assert split.report("run", "--settings", "s.fb", "--type", "ComputeSettings")["partitions"] == 0


def test_missing_plugin_is_an_error_with_a_remedy(split):
    message = split.error(*under(split, {"delegate": "HEXAGON"}))
    assert "HexagonPlugin is unavailable" in message
    assert "allow_automatic_fallback_on_compilation_error in settings.json" in message


def test_text_tells_of_the_fallback_and_the_placement(split):
    flags = under(split, {"delegate": "HEXAGON", "fallback_settings": FALLBACK})
    text = split("run", "model.tflite", *flags).stdout
    assert "Fell back from hexagon (unavailable)" in text
    assert "Ran on xnnpack: 3 of 4 nodes in 2 partitions" in text


def test_delegate_that_takes_nothing_is_no_error(cli):
    cli.model(Graph(op("CUMSUM", floats(4), 0)))
    report = cli.report("run", "--delegate", "xnnpack")
    assert (report["delegate"], report["delegated_nodes"]) == ("xnnpack", 0)
    assert "took no node" in report["attempts"][0]["reason"]


def test_bench_adds_its_figures_to_the_report(split):
    report = split.report("bench", "--runs", "20")
    assert report.keys() > split.report("run").keys()
    assert 0 < report["median_us"] <= report["p90_us"] <= report["p99_us"]
    assert min(report["init_us"], report["first_us"], report["peak_rss_kb"]) > 0
    assert report["runs"] == 20
    assert "profile" not in report


def calls(report, delegate):
    return {row["op"]: row["calls"] for row in report["profile"] if row["delegate"] == delegate}


def test_profile_of_cpu_kernels(split):
    report = split.report("bench", "--delegate", "cpu", "--profile", "--runs", "3")
    assert calls(report, "cpu") == {"ADD": 2, "MUL": 1, "CUMSUM": 1}
    assert "CUMSUM" in split("bench", "model.tflite", "--profile", "--runs", "1").stdout


def test_profile_looks_inside_partitions(split):
    report = split.report("bench", "--delegate", "xnnpack", "--profile", "--runs", "3")
    assert calls(report, "cpu") == {"CUMSUM": 1}
    inside = calls(report, "xnnpack")
    assert inside.pop("(between steps)") == 2
    # Where the engine runs, the MUL and the last ADD are one step.
    assert sum(inside.values()) == (2 if "Elementwise" in inside else 3)


def test_profile_counts_the_ops_of_a_loop(cli):
    condition = Graph(op("LESS", tensor(0), 4, out="bool"))
    body = Graph(op("ADD", tensor(0), 1))
    cli.model(
        Graph(op("WHILE", tensor(0), cond_subgraph_index=condition, body_subgraph_index=body))
    )
    report = cli.report("bench", "--delegate", "cpu", "--profile", "--runs", "2")
    assert calls(report, "cpu") == {"WHILE": 1, "LESS": 5, "ADD": 4}


def test_inspect_gives_partitions_and_refusals(split):
    report = split.report("inspect")
    assert report["cpu_error"] is None
    assert report["ops"][0] == {"op": "ADD", "version": 1, "count": 2, "cpu_kernel": True}
    gpu, xnnpack = report["plugins"]
    assert (gpu["plugin"], xnnpack["plugin"]) == ("GpuPlugin", "XNNPackPlugin")
    assert [each["nodes"] for each in xnnpack["partitions"]] == [[0], [2, 3]]
    (refusal,) = xnnpack["refused"]
    assert (refusal["node"], refusal["op"]) == (1, "CUMSUM")
    assert refusal["reason"]
    text = split("inspect", "model.tflite").stdout
    assert "partition: 2-3" in text
    assert f"refuses node 1 (CUMSUM): {refusal['reason']}" in text


def test_inspect_asks_the_plugins_that_are_named(split):
    (engine,) = split.report("inspect", "--plugin", "CpuPlugin")["plugins"]
    assert engine["plugin"] == "CpuPlugin"
    assert [each["op"] for each in engine["refused"]] == ["CUMSUM"]


def test_inspect_lists_tensors_and_signatures(cli):
    source = quant("int8", 0.5, 3, shape=(1, 4), shape_signature=(-1, 4), name="x")
    cli.model(Graph(op("DEQUANTIZE", source, out=Tensor(shape=(1, 4), name="y")), signature="go"))
    report = cli.report("inspect")
    facts = {"name": "x", "type": "int8", "shape": [1, 4], "shape_signature": [-1, 4]}
    assert report["inputs"] == [facts | {"scale": 0.5, "zero_point": 3}]
    assert [(each["name"], each["type"]) for each in report["outputs"]] == [("y", "float32")]
    ports = {"inputs": report["inputs"], "outputs": report["outputs"]}
    assert report["signatures"] == [{"key": "go", "subgraph": 0} | ports]


def test_inspect_describes_a_model_that_cannot_run(cli):
    future = op("NEG", op("ADD", floats(4), const(floats(4))), version=99)
    cli.model(Graph(op("Mystery", future)))
    report = cli.report("inspect")
    kernels = {each["op"]: each["cpu_kernel"] for each in report["ops"]}
    assert kernels == {"ADD": True, "Mystery": False, "NEG": False}
    assert "Mystery" in report["cpu_error"]
    assert "NEG" in report["cpu_error"]
    assert "Mystery" in cli.error()
