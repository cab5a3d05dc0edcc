"""Whole models on the narrower instruction sets of this machine. Other tests use its widest."""

import subprocess

import pytest

from tests.conformance import test_conformance as conformance
from tests.delegates import test_decoders as decoders
from tests.delegates import test_layers as layers
from tests.delegates import test_own_kernels as engine
from tests.delegates import test_precision as precision
from tests.delegates import test_recurrent as recurrent
from tests.delegates import test_streamed as streamed
from tests.random_graphs.check import Gearbox, check

# AVX3 is Highway's name for AVX-512, here without VNNI.
ENGINE_TARGETS = ["AVX3", "AVX2", "AVX_VNNI"]
SKIPPED = 77


@pytest.fixture
def command(built, monkeypatch, target):
    path = built("tests/compute/gearbox_on_target")
    monkeypatch.setenv("TEST_INSTRUCTION_SET", target)
    if subprocess.run([path, "--help"], capture_output=True).returncode == SKIPPED:
        pytest.skip(f"this processor has no {target}")
    return path


@pytest.mark.parametrize("target", ENGINE_TARGETS)
@pytest.mark.parametrize("seed", range(24))
def test_the_engine_is_right(command, tmp_path, seed):
    engine.test_ours_agree_with_xnnpacks(command, tmp_path, seed)
    engine.test_dynamic_range_convolutions_quantise_each_image_as_the_cpu_does(
        command, tmp_path, seed
    )


@pytest.mark.parametrize("target", ["AVX2", "AVX_VNNI"])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("case", layers.CASES)
def test_each_kind_of_layer_is_right(command, tmp_path, case, seed):
    layers.test_each_kind_agrees_with_the_plain_kernels(command, tmp_path, case, seed)


@pytest.mark.parametrize("target", ENGINE_TARGETS)
@pytest.mark.parametrize("seed", range(20))
def test_fused_blocks_are_right(command, seed):
    subject = Gearbox(command, "xnnpack-own", threads=1 + seed % 2)
    assert check(seed, subject, Gearbox(command, "cpu"), family="blocks")["checked"] > 0


@pytest.mark.parametrize("target", ENGINE_TARGETS)
@pytest.mark.parametrize("rows", [3, 46])
@pytest.mark.parametrize("kind", streamed.KINDS)
def test_streamed_weights_are_right(command, tmp_path, kind, rows):
    streamed.test_each_form_of_weights_is_multiplied_in_place(command, tmp_path, kind, rows)


@pytest.mark.parametrize("target", ENGINE_TARGETS)
@pytest.mark.parametrize("lowered", precision.PRECISIONS)
@pytest.mark.parametrize("name", precision.LAYERS)
def test_lower_precisions_are_right(command, tmp_path, name, lowered):
    precision.test_a_layer_rounds_its_operands_and_nothing_else(command, tmp_path, name, lowered)


@pytest.mark.parametrize("target", ENGINE_TARGETS)
@pytest.mark.parametrize("name", ["rows", "odd depth"])
def test_int16_precision_is_right(command, tmp_path, name):
    precision.test_int16_is_nearly_exact_at_any_size_and_cannot_overflow(command, tmp_path, name, 1)


@pytest.mark.parametrize("target", ["SSE2"])
@pytest.mark.parametrize("lowered", precision.PRECISIONS)
def test_a_processor_without_our_kernels_keeps_floats(command, tmp_path, lowered):
    graph = precision.three_layers()
    exact = precision.output(command, tmp_path, graph)
    assert (
        precision.error(precision.output(command, tmp_path, graph, precision=lowered), exact) == 0
    )


@pytest.mark.parametrize("target", ENGINE_TARGETS)
@pytest.mark.parametrize("seed", range(18))
def test_row_programs_are_right(command, tmp_path, seed):
    recurrent.test_a_sequence_lstm_is_one_step(command, tmp_path, seed)
    (tmp_path / "loop").mkdir()
    recurrent.test_a_loop_is_one_step(command, tmp_path / "loop", seed)
    (tmp_path / "int8").mkdir()
    recurrent.test_an_unrolled_int8_cell_gives_the_bytes_of_its_separate_ops(
        command, tmp_path / "int8", seed
    )


@pytest.mark.parametrize("target", ["AVX2"])
@pytest.mark.parametrize("queries", [1, 19])
@pytest.mark.parametrize("masking", [-1e4, "fill"])
@pytest.mark.parametrize("style", decoders.STYLES)
def test_masked_attention_is_right(command, tmp_path, style, masking, queries):
    decoders.test_masked_attention_with_grouped_heads_is_one_step(
        command, tmp_path, style, masking, queries
    )


@pytest.mark.parametrize("target", ["SSE2"])
@pytest.mark.parametrize(
    "name",
    [n for n in conformance.CASES if n.startswith(("convolution/", "matrix/", "recurrent/"))],
)
def test_the_plain_kernels_are_right(command, tmp_path, name):
    conformance.test_case(command, tmp_path, name, "cpu")


@pytest.mark.parametrize(
    ("target", "back_end"),
    [("AVX2", "xnnpack"), ("AVX2", "xnnpack-plain"), ("SSE2", "xnnpack"), ("SSE2", "cpu")],
)
@pytest.mark.parametrize("name", [n for n in conformance.CASES if n.startswith("special_values/")])
def test_special_values_are_right(command, tmp_path, name, back_end):
    conformance.test_case(command, tmp_path, name, back_end)


@pytest.mark.parametrize("target", ["SSE2"])
def test_the_engine_says_what_the_processor_lacks(command, tmp_path):
    with pytest.raises(AssertionError, match="needs a processor with AVX2"):
        engine.outputs(command, tmp_path, engine.Network(0, "float32").graph(), "engine", 1)
