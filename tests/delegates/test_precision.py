"""The options `precision` and `layer_precisions`, without validation.

A lowered layer must give what the plain CPU kernels give for operands that are rounded alike.
"""

import json
import os
import random
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.conformance.graph import Graph, const, op, tensor
from tests.conformance.serialize import serialize
from tests.delegates.test_decoders import STYLES, Attention, on_the_cpu
from tests.delegates.test_own_kernels import Network

PRECISIONS = ("float16", "bfloat16", "int8")
PLUGINS = ("XNNPackPlugin", "CpuPlugin")
EMULATED = {
    "cortex-a53": {"asimd"},
    "cortex-a76": {"asimd", "asimdhp"},
    "max": {"asimd", "asimdhp", "bf16"},
}
# Arm's float16 products add up to 128 terms in float16. Each sum is rounded to 11 bits.
HALF_SUMS = 128**0.5 * 2**-11
# The input's shape, the filter's, and the stride.
LAYERS = {
    "rows": ((50, 96), (136, 96), None),
    "one row": ((1, 512), (300, 512), None),
    "three rows": ((3, 256), (200, 256), None),
    "few columns": ((40, 200), (14, 200), None),
    "odd depth": ((23, 131), (90, 131), None),
    "pointwise": ((2, 9, 11, 48), (70, 1, 1, 48), 1),
    "one pixel": ((1, 1, 1, 256), (192, 1, 1, 256), 1),
    "strided": ((1, 19, 17, 24), (81, 3, 3, 24), 2),
    "three channels": ((2, 23, 20, 3), (32, 7, 7, 3), 2),
    "groups": ((1, 12, 13, 64), (64, 5, 5, 32), 1),
}


def has(*features):
    """Whether the processor under test has one of these, by Linux's names."""
    if emulated := os.environ.get("QEMU_CPU"):
        return bool(set(features) & EMULATED[emulated.split(",")[0]])
    cpuinfo = Path("/proc/cpuinfo")
    is_shown = "TEST_INSTRUCTION_SET" not in os.environ and cpuinfo.exists()
    return is_shown and bool(set(features) & set(cpuinfo.read_text().split()))


def candidate(plugin="XNNPackPlugin", name="lowered", **options):
    listed = [{"key": key, "value": value} for key, value in options.items()]
    return {"name": name, "plugin": plugin, "options": listed}


def launch(gearbox, folder, graphs, *flags, **options):
    """Runs the last of the graphs."""
    off = {"enabled": False}
    policy = {"policy_version": 1, "strict": True, "validation": off, "guard": off}
    (folder / "settings.json").write_text(
        json.dumps({**policy, "candidates": [candidate(**options)]})
    )
    (folder / "model.tflite").write_bytes(serialize(*graphs))
    np.savez(folder / "inputs.npz", *(x.data for x in graphs[-1].inputs))
    words = ["model.tflite", "--settings", "settings.json", "--input", "inputs.npz", *flags]
    words += ["--output-dir", ".", "--runs", "2", "--json"]
    return subprocess.run([gearbox, "run", *words], cwd=folder, capture_output=True, text=True)


def output(gearbox, folder, graph, *flags, **options):
    done = launch(gearbox, folder, graph if isinstance(graph, list) else [graph], *flags, **options)
    assert done.returncode == 0, done.stderr
    return np.load(folder / "output_0.npy")


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def to_bfloat16(values):
    bits = np.float32(values).view("uint32")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view("float32")


def to_int8(weights):
    scales = np.float32(abs(weights).reshape(len(weights), -1).max(1) / 127)
    steps = np.round(weights / scales.reshape(-1, *[1] * (weights.ndim - 1)))
    return const(steps, "int8", scale=scales.tolist())


def layer(x, weights, bias, stride):
    inputs = tensor(x, "float32"), weights, const(bias, "float32")
    relu = {"fused_activation_function": "RELU"}
    if stride is None:
        return Graph(op("FULLY_CONNECTED", *inputs, asymmetric_quantize_inputs=True, **relu))
    window = {
        "stride_h": stride,
        "stride_w": stride,
        "dilation_h_factor": 1,
        "dilation_w_factor": 1,
    }
    return Graph(op("CONV_2D", *inputs, padding="SAME", **window, **relu))


def operands(name):
    shape, filter, stride = LAYERS[name]
    numbers = np.random.default_rng(len(name))
    x, weights = (np.float32(numbers.normal(0.3, 1, size)) for size in (shape, filter))
    return x, weights - 0.3, numbers.normal(size=filter[0]), stride


def rounded_layer(name, precision):
    x, weights, bias, stride = operands(name)
    if precision == "float16":
        return layer(x, const(np.float16(weights), "float32"), bias, stride)
    if precision == "bfloat16":
        is_lowered = has("avx512_bf16", "bf16") and name != "odd depth"
        rounded = to_bfloat16 if is_lowered else np.float32
        return layer(rounded(x), const(rounded(weights)), bias, stride)
    if stride and weights.shape[1] == 1:  # Each pixel is quantised by its own range.
        return layer(x.reshape(-1, x.shape[-1]), to_int8(weights[:, 0, 0]), bias, None)
    return layer(x, to_int8(weights), bias, stride)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_rounds_its_operands_and_nothing_else(gearbox, tmp_path, name, precision):
    x, weights, bias, stride = operands(name)
    graph = layer(x, const(weights), bias, stride)
    (expected,) = on_the_cpu(gearbox, tmp_path, rounded_layer(name, precision))
    # In int8, a few numbers lie so near a tie that they round the other way.
    most = {"int8": 5e-4, "float16": HALF_SUMS if has("asimdhp") else 2e-6, "bfloat16": 2e-6}
    for plugin, threads in zip(PLUGINS, "12", strict=True):
        options = {"plugin": plugin, "precision": precision, "own_kernels": "all"}
        actual = output(gearbox, tmp_path, graph, "--threads", threads, **options)
        assert error(actual.reshape(expected.shape), expected) < most[precision]


@pytest.mark.skipif(has("asimd"), reason="only x86-64 is faster with words")
@pytest.mark.parametrize("size", [1e-30, 1, 1e25])
@pytest.mark.parametrize("name", ["rows", "one row", "pointwise", "odd depth"])
def test_int16_is_nearly_exact_at_any_size_and_cannot_overflow(gearbox, tmp_path, name, size):
    x, weights, bias, stride = operands(name)
    # The largest sum that any two rows can have.
    weights[0] = x.reshape(-1, x.shape[-1])[0]
    graph = layer(x * size, const(weights), bias * size, stride)
    (expected,) = on_the_cpu(gearbox, tmp_path, graph)
    actual = output(gearbox, tmp_path, graph, precision="int16", plugin="CpuPlugin")
    assert 1e-5 < error(np.float64(actual), np.float64(expected)) < 4e-4


@pytest.mark.parametrize("precision", [*PRECISIONS, "int16"])
def test_a_nan_reaches_the_results_of_its_own_row(gearbox, tmp_path, precision):
    x, weights, bias, _ = operands("odd depth")
    x[7, 0] = np.nan
    actual = output(gearbox, tmp_path, layer(x, const(weights), bias, None), precision=precision)
    assert np.isnan(actual[7]).all()
    assert np.isfinite(np.delete(actual, 7, 0)).all()


@pytest.mark.parametrize("name", ["rows", "one row", "pointwise", "strided"])
def test_xnnpack_runs_int8_and_keeps_floats_for_the_rest(gearbox, tmp_path, name):
    x, weights, bias, stride = operands(name)
    graph = layer(x, const(weights), bias, stride)
    (exact,) = on_the_cpu(gearbox, tmp_path, graph)
    errors = {
        precision: error(
            output(gearbox, tmp_path, graph, precision=precision, own_kernels="off"), exact
        )
        for precision in ("bfloat16", "int8")
    }
    assert errors["bfloat16"] < 2e-6
    assert 2e-3 < errors["int8"] < 2e-2


@pytest.mark.parametrize("seed", range(12))
def test_networks_stay_near_floats_on_any_number_of_threads(gearbox, tmp_path, seed):
    graph, precision = Network(seed, "float32").graph(), PRECISIONS[seed % 3]
    (expected,) = on_the_cpu(gearbox, tmp_path, graph)
    options = {"plugin": PLUGINS[seed % 2], "precision": precision}
    one, two = (output(gearbox, tmp_path, graph, "--threads", n, **options) for n in "12")
    np.testing.assert_array_equal(one, two)
    most = {"float16": HALF_SUMS if has("asimdhp") else 2e-3, "bfloat16": 1e-2, "int8": 5e-2}
    assert error(one, expected) < most[precision]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("keys", "depth"), [(37, 16), (200, 41), (261, 64), (150, 130)])
def test_attention_multiplies_in_bfloat16_and_still_skips_keys(
    gearbox, tmp_path, style, keys, depth
):
    attention = Attention(style, 19, keys, depth)
    is_open = attention.window(keys // 2 - 15, 70)
    (expected,) = on_the_cpu(gearbox, tmp_path, attention.graph(is_open, -np.inf))
    attention.spoil(keys // 2 + 40)
    actual = output(gearbox, tmp_path, attention.graph(is_open, -np.inf), precision="int8")
    least, most = (5e-4, 6e-3) if has("avx512_bf16") else (0, 2e-6)
    assert least <= error(actual, expected) < most


def three_layers(signature=None):
    """Their results lie side by side."""
    numbers = np.random.default_rng(0)
    x = tensor(numbers.normal(size=(20, 128)), "float32")
    parts = [
        op("FULLY_CONNECTED", x, const(numbers.normal(size=(64, 128)), "float32")) for _ in "abc"
    ]
    return Graph(op("CONCATENATION", *parts, axis=1), signature=signature)


def precisions_seen(actual, exact):
    errors = map(error, np.split(actual, 3, 1), np.split(exact, 3, 1))
    return [
        32 if one < 2e-6 else 16 if one < (HALF_SUMS if has("asimdhp") else 1e-3) else 8
        for one in errors
    ]


@pytest.mark.parametrize(
    ("options", "bits"),
    [
        ({"layer_precisions": "int8: 1"}, [32, 8, 32]),
        ({"layer_precisions": "\r\n float16 :0 - 2;\r\n\tint8:2,77;"}, [16, 16, 8]),
        ({"layer_precisions": "float32: 0/0", "precision": "int8"}, [32, 8, 8]),
        ({"layer_precisions": "int8: 5/0-2"}, [32, 32, 32]),
        ({"layer_precisions": "", "precision": "float32"}, [32, 32, 32]),
    ],
)
def test_each_layer_gets_the_last_precision_that_names_it(gearbox, tmp_path, options, bits):
    (exact,) = on_the_cpu(gearbox, tmp_path, three_layers())
    actual = output(gearbox, tmp_path, three_layers(), own_kernels="all", **options)
    assert precisions_seen(actual, exact) == bits


def test_layers_of_signatures_go_by_their_subgraph(gearbox, tmp_path):
    (exact,) = on_the_cpu(gearbox, tmp_path, three_layers())
    graphs = [three_layers("first"), three_layers("second")]
    for key, bits in (("first", [8, 32, 32]), ("second", [32, 32, 8])):
        actual = output(
            gearbox, tmp_path, graphs, "--signature", key, layer_precisions="int8: 0, 1/2"
        )
        assert precisions_seen(actual, exact) == bits


@pytest.mark.parametrize("plugin", PLUGINS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"precision": "int4"},
            "precision is 'int4'; it must be float32, float16, bfloat16, int16 or int8",
        ),
        ({"layer_precisions": "int8 1"}, "layer_precisions needs ':' at character 6"),
        ({"layer_precisions": "int8: 1 2"}, "needs ',' or ';' at character 9"),
        ({"layer_precisions": "int8: 3-1"}, "needs a range that ends in a later node"),
        ({"layer_precisions": "int8: 99999999999"}, "needs a node's index at character 7"),
    ],
)
def test_a_mistake_in_the_options_is_named(gearbox, tmp_path, plugin, options, message):
    done = launch(gearbox, tmp_path, [three_layers()], plugin=plugin, **options)
    assert done.returncode == 1
    assert message in done.stderr


def test_mangled_lists_of_layers_run_or_are_refused(gearbox, tmp_path):
    chooser, graphs = random.Random(0), [three_layers()]
    for _ in range(60):
        text = list("int8: 0, 0/1-2; bfloat16: 2147483647/1; float16: 1-2147483647")
        for _ in range(chooser.randint(1, 3)):
            at = chooser.randrange(len(text))
            text[at : at + chooser.randint(0, 2)] = chooser.choice(["", *"-/,;: 09\0é"])
        done = launch(gearbox, tmp_path, graphs, layer_precisions="".join(text))
        assert done.returncode == 0 or "layer_precisions needs" in done.stderr, done.stderr


@pytest.mark.parametrize("name", ["one row", "strided"])
def test_the_weight_cache_tells_precisions_apart(gearbox, tmp_path, name):
    x, weights, bias, stride = operands(name)
    graph = layer(x, const(weights), bias, stride)
    precisions = ("float32", "int16", *PRECISIONS)
    uncached = {one: output(gearbox, tmp_path, graph, precision=one) for one in precisions}
    for hits in (0, 1):
        for one in precisions:
            done = launch(gearbox, tmp_path, [graph], "--state-dir", "state", precision=one)
            np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), uncached[one])
            if one == "int8":
                (cache,) = json.loads(done.stdout)["caches"]
                assert (cache["hits"], cache["misses"]) == (hits, 1 - hits)


@pytest.mark.parametrize("own_kernels", ["all", "off"])
def test_int8_takes_pruned_channels_and_leaves_weights_that_are_not_finite(
    gearbox, tmp_path, own_kernels
):
    x, weights, bias, _ = operands("rows")
    weights[3] = 0
    graph = layer(x, const(weights), bias, None)
    actual = output(gearbox, tmp_path, graph, precision="int8", own_kernels=own_kernels)
    np.testing.assert_array_equal(actual[:, 3], np.float32(max(bias[3], 0)))
    weights[5, 5] = np.inf
    graph = layer(x, const(weights), bias, None)
    (expected,) = on_the_cpu(gearbox, tmp_path, graph)
    actual = output(gearbox, tmp_path, graph, precision="int8", own_kernels=own_kernels)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_quantised_model_is_left_as_it_is(gearbox, tmp_path, precision):
    for graph in (Network(1, "int8").graph(), rounded_layer("rows", "int8")):
        exact = output(gearbox, tmp_path, graph)
        np.testing.assert_array_equal(output(gearbox, tmp_path, graph, precision=precision), exact)
