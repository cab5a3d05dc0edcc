"""The programs behind the Bazel rules. tests/consumer/check.sh tests the rules around them."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.conformance.case import Case
from tests.conformance.cases.scales import blocks, dense, with_spec
from tests.conformance.graph import Graph, floats, op
from tests.conformance.serialize import serialize
from tests.support.bundles import zipped

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "examples/demo/model.tflite"
GPU = {"name": "fast", "tflite_settings": {"delegate": "GPU"}}
XNNPACK = {"name": "xnnpack"}


@pytest.fixture
def tool(gearbox, tmp_path):
    def run(name, *words, status=0):
        command = [gearbox.parent / "rules" / name, *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def compile_settings(tool, cli):
    def run(settings, *words, src="in.json", program="compile_settings", status=0):
        cli.write(src, json.dumps(settings) if isinstance(settings, dict) else settings)
        files = f"src={src}", "asset=out.fb", "constants=out.inc", "target=//app:policy"
        return tool(program, *files, *words, status=status)

    return run


def policy(*candidates, **more):
    return {"policy_version": 1, "candidates": candidates, **more}


def deny_fast(variable, **test):
    rule = {"name": "rule", "when": [{"variable": variable, **test}], "deny": ["fast"]}
    return policy(GPU, XNNPACK, rules=[rule])


BOTH = "plugin=GpuPlugin", "plugin=XNNPackPlugin"


def test_settings_compile_to_what_the_command_converts(compile_settings, cli, tmp_path):
    assert compile_settings(policy(GPU, XNNPACK), *BOTH) == ""
    cli("settings", "convert", "in.json", "converted.fb")
    asset = (tmp_path / "out.fb").read_bytes()
    assert asset == (tmp_path / "converted.fb").read_bytes()
    head, numbers = (tmp_path / "out.inc").read_text().split("{")
    assert "kPolicy" in head
    assert bytes(map(int, numbers.split(",")[:-1])) == asset


def test_text_protobuf_keeps_its_type(compile_settings, tmp_path):
    text = "preference: LOW_POWER tflite_settings { delegate: GPU }"
    compile_settings(text, *BOTH, src="in.textproto", program="compile_settings_with_protobuf")
    assert "kComputeSettings" in (tmp_path / "out.inc").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('{\n  "delgate": "GPU"}', "in.json:2:3: "),
        (policy(GPU), 'candidate "fast" needs GpuPlugin, which is not linked: add "@gearbox//:gpu'),
        (policy(XNNPACK), '"@gearbox//:xnnpack_plugin" to the plugins of //app:policy'),
        (policy({"name": "a", "external": {"path": "a.so"}}), "@gearbox//:external_plugin"),
        (policy({"name": "a", "plugin": "OwnPlugn"}), 'did you mean "OwnPlugin"?'),
        (policy({"name": "a", "plugin": "Dsp"}), "add a gearbox_plugin that registers it"),
        (policy(GPU, GPU), "fast"),
        ({"delegate": "NNAPI"}, "delegate needs NnapiPlugin"),
        (
            {"settings_to_test_locally": {"settings_to_test": [{"delegate": "GPU"}]}},
            "settings_to_test_locally needs GpuPlugin",
        ),
    ],
)
def test_faulty_settings_fail_with_the_fix(compile_settings, tmp_path, settings, message):
    words = "plugin=OwnPlugin", "allow_warnings=yes"
    assert message in compile_settings(settings, *words, status=1)
    assert not (tmp_path / "out.fb").exists()


def test_settings_for_the_cpu_need_no_plugin(compile_settings):
    assert compile_settings({"cpu_settings": {"num_threads": 2}}) == ""
    assert compile_settings(policy({"name": "cpu"})) == ""


def test_a_misspelt_variable_fails_unless_warnings_are_allowed(compile_settings):
    settings = deny_fast("tflite.gpu_modle", equals="x")
    message = compile_settings(settings, *BOTH, status=1)
    assert 'did you mean "tflite.gpu_model"' in message
    assert "allow_warnings = True" in message
    assert compile_settings(settings, *BOTH, "allow_warnings=yes").startswith("warning: in.json: ")


def test_a_plugins_own_variables_are_known(compile_settings):
    settings = deny_fast("dsp.firmware", equals="x")
    compile_settings(settings, *BOTH, status=1)
    compile_settings(settings, *BOTH, "facts_prefix=dsp.")


def test_kernels_are_those_of_the_models_and_the_named_ops(tool, tmp_path):
    tool("select_kernels", f"model={MODEL}", "op=TFLite_Detection_PostProcess", "table=out")
    rows = (tmp_path / "out").read_text().splitlines()
    assert {row.split("(")[1].split(",")[0] for row in rows} == {
        *("CONV_2D", "FULLY_CONNECTED", "MAX_POOL_2D", "RESHAPE", "SOFTMAX"),
        "DETECTION_POSTPROCESS",
    }
    assert set(rows) < set((ROOT / "runtime/kernels/op_table.inc").read_text().splitlines())


def test_a_bundle_gets_the_kernels_of_all_its_models(tool, cli, tmp_path):
    models = {name: serialize(Graph(op(name, floats(1)))) for name in ("ABS", "NEG")}
    tool("select_kernels", "model=" + cli.write("two.task", zipped(models)), "table=out")
    rows = (tmp_path / "out").read_text().splitlines()
    assert {row.split("(")[1].split(",")[0] for row in rows} == set(models)


def test_the_whole_of_fully_connected_is_linked_only_if_needed_or_named(tool, cli, tmp_path):
    def is_whole(*words):
        tool("select_kernels", *words, "table=out", "header=out.h", "source=out.cc")
        return "kHasWholeFullyConnected = true" in (tmp_path / "out.cc").read_text()

    assert not is_whole(f"model={MODEL}")
    assert is_whole(f"model={MODEL}", "op=FULLY_CONNECTED")
    for graph in (with_spec(), dense(floats(2, 10), blocks())):
        assert is_whole(f"model={MODEL}", "model=" + cli.write("m.tflite", Case("", graph).model))


def test_kernel_selection_refuses_bad_input(tool, cli):
    assert "CONV_2D" in tool("select_kernels", "op=CONV2D", "table=out", status=1)
    cli.write("cut.tflite", MODEL.read_bytes()[:500])
    message = tool("select_kernels", "model=cut.tflite", "table=out", status=1)
    assert "cut.tflite: the model is damaged" in message


def expecting(*candidates):
    return "policy=out.fb", "device=devices.jsonl", *(f"expect={name}" for name in candidates)


def test_a_policy_test_names_the_device_and_the_reason(tool, compile_settings, cli):
    compile_settings(deny_fast("tflite.gpu_model", matches="Mali*"), *BOTH)
    cli.write("devices.jsonl", '{"tflite.gpu_model": "Mali-G72"}\n{"tflite.gpu_model": "Other"}\n')
    message = tool("test_policy", *expecting("fast", "xnnpack", "cpu"), status=1)
    assert "devices.jsonl:1: expected [fast, xnnpack, cpu], got [xnnpack, cpu]" in message
    assert "fast is excluded: " in message
    assert "1 of 2 devices" in message


def test_a_policy_test_sees_the_model_and_the_apps_attributes(tool, compile_settings, cli):
    cli.write("devices.jsonl", '{"tflite.gpu_model": "Other"}')
    compile_settings(deny_fast("model.ops", equals="SOFTMAX"), *BOTH)
    assert "give the test a `model`" in tool("test_policy", *expecting("cpu"), status=1)
    tool("test_policy", *expecting("xnnpack", "cpu"), f"model={MODEL}")
    compile_settings(deny_fast("app.tier", equals="a=b"), *BOTH)
    tool("test_policy", *expecting("fast", "xnnpack", "cpu"))
    tool("test_policy", *expecting("xnnpack", "cpu"), "attribute=app.tier=a=b")
