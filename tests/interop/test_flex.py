"""Each route to a Flex delegate, with a small provider. real_flex.py has TensorFlow's."""

import pytest
from numpy.testing import assert_allclose

from tests.conformance.graph import Graph, Tensor, op
from tests.interop.models import X, erf, external, policy, run


@pytest.fixture(autouse=True)
def model(cli, monkeypatch):
    monkeypatch.delenv("GEARBOX_FLEX_LIBRARY", raising=False)
    x = Tensor(shape=X.shape)
    cli.model(Graph(op("ADD", op("FlexErf", op("ADD", x, x)), x)))


@pytest.fixture
def provider(library):
    def build(offset, *flags):
        flags += (f'-DOFFSET="{offset}"', library(), "-fno-exceptions")
        return library(*flags, source="flex_provider.cc")

    return build


def needs_flex(cli):
    """Gearbox has a kernel for FlexErf, but none for this op."""
    cli.model(Graph(op("FlexLgamma", Tensor(shape=X.shape))))


def assert_offset(cli, offset, *arguments):
    report, output = run(cli, *arguments)
    assert_allclose(output, erf(2 * X) + X + offset, atol=1e-5)
    return report


def test_each_route_beats_the_next(cli, provider, monkeypatch):
    (cli.folder / "_pywrap_tensorflow_internal.so").symlink_to(provider(1))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(cli.folder))
    assert_offset(cli, 1)
    monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(provider(2)))
    assert_offset(cli, 2)
    giving_null, strong = provider(-1), provider(3, "-DSTRONG")
    for preloaded, offset in [([giving_null], 2), ([provider(1)], 1), ([provider(1), strong], 3)]:
        monkeypatch.setenv("LD_PRELOAD", ":".join(map(str, preloaded)))
        assert_offset(cli, offset)


def test_a_provider_may_use_another_standard_library(cli, provider, monkeypatch):
    monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(provider(1, "-DPOINTER_FIRST")))
    assert_offset(cli, 1)
    monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(provider(-1, "-DPOINTER_FIRST")))
    needs_flex(cli)
    assert "gave no delegate" in cli.error()


@pytest.mark.parametrize(("delegate", "nodes"), [("cpu", 0), ("xnnpack", 2)])
def test_flex_is_used_whatever_is_chosen(cli, provider, monkeypatch, delegate, nodes):
    monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(provider(1)))
    assert assert_offset(cli, 1, "--delegate", delegate)["delegated_nodes"] == nodes


@pytest.mark.parametrize("stage", ["replaced", "invoke"])
def test_fallback_keeps_flex(cli, library, provider, monkeypatch, stage):
    monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(provider(1)))
    settings = cli.write("policy.json", policy(external(library(), f"offset:9;fail:{stage}")))
    assert assert_offset(cli, 1, "--settings", settings)["delegate"] == "cpu"


def test_a_validating_child_needs_flex_too(cli, provider, monkeypatch):
    xnnpack = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}
    settings = cli.write("policy.json", policy(xnnpack, validation={"timeout_ms": 60000}))
    monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(provider(1)))
    assert assert_offset(cli, 1, "--settings", settings)["delegate"] == "xnnpack"
    monkeypatch.delenv("GEARBOX_FLEX_LIBRARY")
    needs_flex(cli)
    assert "the child program lacks the Flex delegate" in cli.error("--settings", settings)


def test_without_a_provider_gearbox_runs_the_ops_that_it_has(cli):
    assert_offset(cli, 0)


def test_without_a_provider_the_error_says_how_to_get_one(cli, library, provider, monkeypatch):
    needs_flex(cli)
    message = cli.error()
    assert "FlexLgamma" in message
    assert "Set GEARBOX_FLEX_LIBRARY to a library that exports TF_AcquireFlexDelegate" in message
    for path, cause in [
        ("./absent.so", "./absent.so: cannot open"),
        (library(), "does not export TF_AcquireFlexDelegate"),
        (provider(-1), "gave no delegate"),
    ]:
        monkeypatch.setenv("GEARBOX_FLEX_LIBRARY", str(path))
        assert cause in cli.error()
