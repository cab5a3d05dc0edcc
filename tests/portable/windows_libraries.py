"""Flex, external and stable delegates from DLLs, under Wine."""

# ruff: noqa: F811

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.conformance.graph import Graph, Tensor, op
from tests.interop.models import X, checked_policy, erf, external, policy, run, sums, sums_of
from tests.portable.wine import HERE, built, cli, dll, wine  # noqa: F401

DEFAULT_NAMES = ["_pywrap_tensorflow_internal.pyd", "_pywrap_tensorflow_interpreter_wrapper.pyd"]
SAMPLE = HERE.parents[1] / "examples/stable_delegate/sample_delegate.c"


@pytest.fixture
def import_library():
    """What a DLL links to call the command's functions."""
    return built("tools/gearbox.dll.a")


def place(cli, source, name):
    (cli.folder / name).parent.mkdir(exist_ok=True)
    shutil.copy(source, cli.folder / name)
    return name


def stable(path, **fields):
    settings = {"stable_delegate_loader_settings": {"delegate_path": str(path)}, **fields}
    return {"name": "vendor", "tflite_settings": settings}


def run_under(cli, text, **options):
    return run(cli, "--settings", cli.write("policy.json", text), "--state-dir", "state", **options)


@pytest.mark.parametrize("separator", ["/", "\\"])
@pytest.mark.parametrize("style", ["", ";style:opaque"])
def test_an_external_delegate_runs_from_any_path(cli, dll, separator, style):
    cli.model(sums())
    path = place(cli, dll(), "my café 日本/vendor.dll").replace("/", separator)
    report, output = run_under(cli, policy(external(path, "offset:10" + style)))
    assert (report["delegate"], report["delegated_nodes"]) == ("external", 3)
    assert_allclose(output, sums_of(X, 10), rtol=1e-6)


def test_a_dll_may_import_from_the_program_and_its_child(cli, dll, import_library):
    cli.model(sums())
    report, output = run_under(cli, checked_policy(external(dll("-DIMPORTS", import_library))))
    assert (report["delegated_nodes"], report["verdicts"][0]["isolated"]) == (3, True)
    assert_allclose(output, sums_of(X), rtol=1e-6)


def test_a_verdict_lapses_when_the_dll_is_replaced(cli, dll):
    cli.model(sums())
    text = checked_policy(external("vendor.dll"))
    for flags, remembered in [((), False), (None, True), (("-DNEVER_CRASH",), False)]:
        if flags is not None:
            place(cli, dll(*flags), "vendor.dll")
        verdict = run_under(cli, text)[0]["verdicts"][0]
        assert (verdict["outcome"], verdict["remembered"]) == ("ok", remembered)


def test_a_stable_delegate_is_given_its_settings(cli, dll):
    cli.model(sums())
    candidate = stable(dll('-DSTABLE_ABI="1.0.0"'), max_delegated_partitions=5)
    assert_allclose(run_under(cli, policy(candidate))[1], sums_of(X, 5), rtol=1e-6)


def test_the_sample_stable_delegate_uses_the_opaque_api(cli, dll, import_library):
    x, y = Tensor(shape=(2, 3)), Tensor(shape=(2, 3))
    cli.model(Graph(op("MUL", op("SUB", x, y), x)))
    a, b = np.random.default_rng(0).normal(size=(2, 2, 3)).astype("float32")
    candidate = stable(dll(import_library, source=SAMPLE))
    report, output = run_under(cli, checked_policy(candidate), inputs=[a, b])
    assert (report["delegate"], report["delegated_nodes"]) == ("stable", 2)
    assert report["verdicts"][0]["isolated"]
    assert_allclose(output, (a - b) * a, rtol=1e-6)


def test_dependencies_are_found_beside_the_dll(cli, dll, tmp_path):
    cli.model(sums())
    source = tmp_path / "helper.c"
    source.write_text(
        "#include <stdlib.h>\nvoid* TfLiteIntArrayCreate(int n) { return malloc(4 * n + 4); }"
    )
    helper = dll(source=source)
    path = place(cli, dll("-DIMPORTS", helper.with_suffix(".lib")), "folder/needy.dll")
    flag = f"--external_delegate_path={path}"
    assert "the file exists, so a DLL that it needs is missing" in cli.error(flag)
    place(cli, helper, "folder/vendor.dll")
    assert run(cli, flag)[0]["delegated_nodes"] == 3


def test_errors_carry_the_cause(cli, dll):
    cli.model(sums())
    assert "error 126" in cli.error("--external_delegate_path=./absent.dll")
    cli.write("text.dll", "not a library " * 100)
    assert "error 193" in cli.error("--external_delegate_path=./text.dll")
    settings = cli.write("settings.json", json.dumps(stable(dll())["tflite_settings"]))
    assert "it is an external delegate" in cli.error("--settings", settings)


class TestFlex:
    @pytest.fixture(autouse=True)
    def model(self, cli, monkeypatch):
        monkeypatch.delenv("GEARBOX_FLEX_LIBRARY", raising=False)
        x = Tensor(shape=X.shape)
        cli.model(Graph(op("ADD", op("FlexErf", op("ADD", x, x)), x)))

    @pytest.fixture
    def provider(self, dll):
        return lambda offset, *flags: dll(f'-DFLEX_OFFSET="{offset}"', *flags)

    def assert_offset(self, cli, offset, *arguments):
        report, output = run(cli, *arguments)
        assert_allclose(output, erf(2 * X) + X + offset, atol=1e-5)
        return report

    def test_each_route_beats_the_next(self, cli, provider, monkeypatch):
        place(cli, provider(1), DEFAULT_NAMES[1])
        self.assert_offset(cli, 1)
        place(cli, provider(2), DEFAULT_NAMES[0])
        self.assert_offset(cli, 2)
        named = place(cli, provider(3, "-DPOINTER_FIRST"), "my café 日本/flex.dll")
        monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", named)
        self.assert_offset(cli, 3)

    def test_a_loaded_module_may_provide_it(self, cli, provider):
        loaded = place(cli, provider(1), "folder/loaded.dll")
        # The first candidate loads it and fails, and the second's interpreter then looks for Flex.
        text = policy(external(loaded, "fail:create"))
        self.assert_offset(cli, 1, "--settings", cli.write("policy.json", text))

    def test_the_validating_child_finds_it_too(self, cli, provider, monkeypatch):
        monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(provider(1)))
        xnnpack = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}
        settings = cli.write("policy.json", policy(xnnpack, validation={}))
        verdict = self.assert_offset(cli, 1, "--settings", settings)["verdicts"][0]
        assert (verdict["outcome"], verdict["isolated"]) == ("ok", True)

    def test_errors_say_what_was_tried(self, cli, dll, provider, monkeypatch):
        cli.model(Graph(op("FlexLgamma", Tensor(shape=X.shape))))
        message = cli.error()
        assert all(part in message for part in ["GEARBOX_FLEX_LIBRARY", *DEFAULT_NAMES])
        for path, cause in [(dll(), "does not export"), (provider(-1), "gave no delegate")]:
            monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(path))
            assert cause in cli.error()
