import json
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.conformance.cases.control import loop
from tests.conformance.graph import Graph, Tensor, const, floats, op, quantized
from tests.conformance.oracle import assert_close, run_litert
from tests.conformance.serialize import serialize
from tests.interop.litert_app import launch
from tests.interop.models import X, checked_policy, external, policy, run, sums, sums_of

XNNPACK = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}
GPU = {"name": "gpu", "tflite_settings": {"delegate": "GPU"}}
TALL = X.repeat(5, axis=0)


@pytest.fixture
def plug_in(built):
    return built("bindings/litert/libgearbox_delegate.so")


@pytest.fixture
def app(plug_in, cli, monkeypatch):
    monkeypatch.setenv("GEARBOX_OPENCL_DEVICE", "any")

    def start(settings, graph=None, runs=([X],), status=0, default_delegates=False, **options):
        options = {"settings": cli.write("settings.json", settings), "verbose": 1, **options}
        model = serialize(graph or sums())
        done = launch(plug_in, cli.folder, model, runs, options, default_delegates)
        assert done.status == status, done.log
        return done

    return start


def assert_as_litert(done, graph, runs):
    for outputs, inputs in zip(done.results, runs, strict=True):
        assert not isinstance(outputs, str), outputs
        for actual, expected in zip(outputs, run_litert(serialize(graph), inputs), strict=True):
            assert_close(actual, expected, quantized=False)


def convolutions():
    """With float16 weights, and around an op that no back end takes."""

    def layer(x):
        weights = op(
            "DEQUANTIZE", const(floats(4, 3, 3, 4, type="float16")), out="float32", version=3
        )
        return op("CONV_2D", x, weights, const(floats(4)), padding="SAME", stride_h=1, stride_w=1)

    return Graph(layer(op("CUMSUM", layer(Tensor(shape=(1, 6, 6, 4))), const(1))))


PICTURES = [[floats(*shape).data] for shape in [(1, 6, 6, 4), (3, 9, 5, 4), (1, 6, 6, 4)]]


def test_it_exports_its_entry_points_and_nothing_else(plug_in):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", plug_in], text=True)
    assert sorted(symbols.split()) == [
        "TFL_TheStableDelegate",
        "tflite_plugin_create_delegate",
        "tflite_plugin_destroy_delegate",
    ]


@pytest.mark.parametrize("candidate", [XNNPACK, GPU], ids=["xnnpack", "gpu"])
def test_back_ends_give_right_answers_through_resizes(app, candidate):
    graph = convolutions()
    settings = candidate["tflite_settings"] | {"max_delegated_partitions": 2}
    done = app(json.dumps(settings), graph, PICTURES)
    assert_as_litert(done, graph, PICTURES)
    assert done.partitions == 2
    assert f"using {candidate['name']}: it took 4 nodes" in done.log
    assert "leaving" not in done.log


def test_packed_weights_last_from_launch_to_launch_but_not_past_retraining(app, cli):
    settings = {"delegate": "XNNPACK", "xnnpack_settings": {"weight_cache_file_path": "weights"}}
    graph, contents = convolutions(), []
    for model in (graph, graph, convolutions()):
        assert_as_litert(app(json.dumps(settings), model, PICTURES), model, PICTURES)
        contents.append((cli.folder / "weights").read_bytes())
    assert contents[0] == contents[1] != contents[2]


def test_it_shares_a_graph_with_litert_s_own_xnnpack(app):
    rules = [{"keep_off": [{"candidates": ["xnnpack"], "ops": ["CONV_2D"]}]}]
    graph = Graph(op("ABS", convolutions().outputs[0]))
    done = app(policy(XNNPACK, rules=rules), graph, PICTURES, default_delegates=True)
    assert_as_litert(done, graph, PICTURES)
    assert "using xnnpack: it took 1 node" in done.log
    assert "Created TensorFlow Lite XNNPACK delegate" in done.log


def test_dynamic_tensors_and_loops_do_not_stop_it(app):
    x = Tensor(shape=X.shape)
    doubled = op("ADD", x, x, out=x)
    found = op(
        "CAST", op("WHERE", op("LESS", doubled, 0.0, out="bool"), out="int64"), out="float32"
    )
    graph = Graph([op("ABS", found), op("ABS", doubled), *loop(3, lambda y: [op("ADD", y, y)], x)])
    runs = [[X], [-np.abs(TALL)], [X]]
    done = app(policy(XNNPACK), graph, runs)
    assert_as_litert(done, graph, runs)
    assert done.partitions > 0


@pytest.mark.parametrize("stage", ["create", "apply", "init", "replaced", "prepare", "invoke"])
def test_a_failing_back_end_gives_way_to_the_next(app, library, stage):
    second = external(library(), "offset:10;style:opaque", "second")
    done = app(policy(external(library(), f"fail:{stage}"), second), runs=[[X], [TALL]])
    assert_allclose(done.results[0][0], sums_of(X, 10), rtol=1e-6)
    assert_allclose(done.results[1][0], sums_of(TALL, 10), rtol=1e-6)
    assert done.log.count("leaving vendor") == 1
    assert f"told to fail at {stage}" in done.log


def test_litert_s_kernels_take_over_a_partition_that_fails_later(app, library):
    graph = convolutions()
    greedy = external(library(), "takes:all;fail:invoke")
    done = app(policy(greedy), graph, PICTURES)
    assert_as_litert(done, graph, PICTURES)
    assert (done.partitions, done.log.count("using cpu")) == (1, 1)


def test_litert_s_kernels_get_their_temporaries_back(app, library):
    """A product with int8 weights has several, which it resizes only when their shapes change."""
    weights = const(quantized(8, 3))
    graph = Graph(op("FULLY_CONNECTED", Tensor(shape=X.shape), weights, None, version=3))
    done = app(policy(external(library(), "takes:all;fail:invoke")), graph)
    expected = run_litert(serialize(graph), [X], reference_kernels=False)
    assert_close(done.results[0][0], expected[0], quantized=False)


def test_a_later_partition_falls_back_with_weights_that_the_first_had_folded(app):
    """The resize gives one of its ops more axes than XNNPACK has."""
    x, y = Tensor(shape=(1, 6, 6, 4)), Tensor(shape=(1,))
    bias = op("DEQUANTIZE", const(floats(4, type="float16")), out="float32", version=3)
    last = op("ADD", op("CUMSUM", op("ABS", x), const(1)), bias)
    graph = Graph([last, op("ABS", op("CUMSUM", y, const(0)))], inputs=[x, y])
    runs = [[PICTURES[0][0], floats(*shape).data] for shape in [(1,), (2,) * 7, (1,)]]
    done = app(policy(XNNPACK), graph, runs)
    assert_as_litert(done, graph, runs)
    assert (done.partitions, done.log.count("xnnpack no longer takes the partition")) == (2, 1)


def test_a_back_end_may_replace_nodes_one_at_a_time(app, library):
    done = app(policy(external(library(), "offset:10;replaces:singly")), runs=[[X], [TALL]])
    assert_allclose(done.results[0][0], sums_of(X, 10), rtol=1e-6)
    assert_allclose(done.results[1][0], sums_of(TALL, 10), rtol=1e-6)


def test_a_back_end_that_is_idle_in_every_subgraph_is_passed_over(app, library):
    graph = Graph(loop(3, lambda y: [op("NEG", y)], Tensor(shape=X.shape)))
    assert "leaving vendor: it took no node" in app(policy(external(library())), graph).log
    assert "took no node" in app(policy(external(library()), strict=True), graph, status=1).log


def test_without_fallback_a_failure_is_litert_s_error(app, library):
    strict = policy(external(library(), "fail:prepare"), strict=True)
    assert "on vendor: told to fail at prepare" in app(strict, status=1).log
    assert "NnapiPlugin is unavailable" in app('{"delegate": "NNAPI"}', status=1).log
    done = app(policy(XNNPACK), convolutions(), [[floats(1, 6, 6, 3).data], PICTURES[1]])
    assert "CONV_2D" in done.results[0]
    assert done.results[1][0].shape == (3, 9, 5, 4)
    assert "leaving" not in done.log


@pytest.mark.parametrize("stage", ["init", "invoke", "destroy"])
def test_crashes_are_remembered(app, library, stage):
    settings = policy(external(library(), f"offset:10;crash:{stage}"), XNNPACK)
    for _ in range(2):
        app(settings, status=-6, state_dir="state")
    done = app(settings, state_dir="state")
    assert_allclose(done.results[0][0], sums_of(X), atol=1e-6)
    assert "quarantined vendor" in done.log
    other_model = Graph(op("ADD", Tensor(shape=X.shape), const(X)))
    if stage == "init":
        app(settings, other_model, status=-6, state_dir="state")


@pytest.mark.parametrize("fault", ["offset:10", "offset:nan", "fail:invoke"])
def test_validation_keeps_a_faulty_back_end_from_serving(app, library, fault):
    settings = checked_policy(external(library(), fault), XNNPACK)
    for _ in range(2):
        done = app(settings, runs=[[X], [TALL]], state_dir="state")
        assert_as_litert(done, sums(), [[X], [TALL]])
        assert "using xnnpack" in done.log
    assert (
        "in validation"
        in app(checked_policy(external(library(), fault), strict=True), status=1).log
    )


def test_an_honest_back_end_is_validated_once(app, cli, library):
    settings = checked_policy(external(library(), "log:stages"))
    created = []
    for _ in range(2):
        done = app(settings, runs=[[X], [TALL]], state_dir="state")
        assert_as_litert(done, sums(), [[X], [TALL]])
        assert "using vendor" in done.log
        assert "leaving" not in done.log
        created.append((cli.folder / "stages").read_text().split().count("create"))
    assert created == [2, 3]


def test_the_guard_replaces_nan_in_the_same_run(app, library):
    done = app(policy(external(library(), "offset:nan")))
    assert_as_litert(done, sums(), [[X]])
    assert "leaving vendor" in done.log
    done = app(policy(external(library(), "offset:nan"), guard={"enabled": False}))
    assert np.isnan(done.results[0][0]).all()


@pytest.mark.parametrize("shapes", [[(2, 1), (2, 3)], [(2, 3), (1, 3)]], ids=["shape", "values"])
def test_a_new_shape_is_checked_on_first_use(app, library, shapes):
    """The plain delegate does not broadcast."""
    x, y = Tensor(shape=X.shape), Tensor(shape=X.shape)
    graph = Graph(op("ADD", x, y), inputs=[x, y])
    runs = [[X, X], [floats(*shape).data for shape in shapes]]
    done = app(checked_policy(external(library())), graph, runs)
    assert_as_litert(done, graph, runs)
    assert "using vendor" in done.log
    assert "leaving vendor" in done.log


def test_half_precision_does_not_overflow_on_pixels(app):
    x = Tensor(shape=(1, 4, 4, 16))
    graph = Graph(op("DIV", np.float32(6e4), op("SUM", op("SQUARE", x), [3], keep_dims=True)))
    half = {"delegate": "XNNPACK", "xnnpack_settings": {"flags": 4}}
    runs = [[floats(*x.shape, low=100, high=255).data]]
    done = app(checked_policy({"name": "half", "tflite_settings": half}), graph, runs)
    assert_as_litert(done, graph, runs)


def test_rules_and_arms_are_those_that_gearbox_follows(app, cli, library):
    cli.model(sums())
    arms = [{"name": name, "weight": 0.5, "candidates": ["denied", name]} for name in "ab"]
    when = [{"variable": "app.tier", "equals": "low"}, {"variable": "model.ops", "equals": "ABS"}]
    settings = policy(
        *(external(library(), f"offset:{n}", name) for n, name in enumerate(["denied", "a", "b"])),
        rules=[{"when": when, "deny": ["denied"]}],
        experiments=[{"key": "trial", "arms": arms}],
    )
    units = {}
    arguments = ("--settings", cli.write("policy.json", settings), "--attribute", "app.tier=low")
    for unit in range(8):
        report, output = run(cli, *arguments, "--unit-id", unit)
        units[report["candidate"]] = unit, output
    assert set(units) == {"a", "b"}
    for unit, output in units.values():
        assert_allclose(app(settings, unit_id=unit, **{"app.tier": "low"}).results[0][0], output)


def test_gearbox_loads_it_by_either_entry_point(cli, plug_in):
    cli.model(sums())
    loader = {"stable_delegate_loader_settings": {"delegate_path": str(plug_in)}}
    for flags in [
        ["--settings", cli.write("stable.json", json.dumps(loader | {"delegate": "XNNPACK"}))],
        [f"--external_delegate_path={plug_in}"],
    ]:
        report, output = run(cli, *flags, inputs=[TALL])
        assert report["delegated_nodes"] == 4
        assert_allclose(output, sums_of(TALL), atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("setting:a.json", "there is no option 'setting'"),
        ("settings:absent.json", "absent.json"),
        ("settings:a.pb", "gearbox settings convert"),
        ("settings:cut.json", "cut.json:1:"),
        ("settings:empty.json", "empty.json: "),
        ("compatibility_db:absent.bin", "absent.bin"),
        ("settings:itself.json", "cannot be one of its own candidates"),
    ],
)
def test_wrong_options_are_refused(cli, plug_in, options, message):
    cli.model(sums())
    cli.write("cut.json", '{"delegate": ')
    cli.write("empty.json", policy())
    cli.write("itself.json", policy(external(plug_in, "settings:itself.json"), strict=True))
    flags = f"--external_delegate_path={plug_in}", f"--external_delegate_options={options}"
    assert message in cli.error(*flags)
