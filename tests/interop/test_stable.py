import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.conformance.graph import Graph, Tensor, op
from tests.interop.models import X, policy, run, sums, sums_of


@pytest.fixture(autouse=True)
def model(cli):
    cli.model(sums())


def settings(cli, path, **fields):
    loader = {"stable_delegate_loader_settings": {"delegate_path": str(path)}}
    return "--settings", cli.write("settings.json", json.dumps(loader | fields))


def stable(library, version="1.0.0"):
    return library(f'-DSTABLE_ABI="{version}"')


@pytest.mark.parametrize("rows", [2, 7])
def test_the_sample_runs(cli, built, rows):
    x, y = Tensor(shape=(2, 3)), Tensor(shape=(2, 3))
    product = op("MUL", op("SUB", x, y), x)
    cli.model(Graph(op("ADD", op("ADD", product, y, fused_activation_function="RELU"), product)))
    a, b = np.random.default_rng(0).normal(size=(2, rows, 3)).astype("float32")
    path = built("examples/stable_delegate/libsample_delegate.so")
    report, output = run(cli, *settings(cli, path), inputs=[a, b])
    assert (report["delegate"], report["delegated_nodes"], report["partitions"]) == ("stable", 3, 2)
    assert_allclose(output, np.maximum((a - b) * a + b, 0) + (a - b) * a, rtol=1e-6)
    assert "it is a stable delegate" in cli.error(f"--external_delegate_path={path}")


@pytest.mark.parametrize(("version", "delegate"), [("1.0.0", "NONE"), ("1.4.2", "GPU")])
def test_the_delegate_is_given_the_root_table(cli, library, version, delegate):
    loader = {"delegate_path": str(stable(library, version))}
    table = {"delegate": delegate, "max_delegated_partitions": 5}
    candidate = {
        "name": "a",
        "tflite_settings": table | {"stable_delegate_loader_settings": loader},
    }
    arguments = "--settings", cli.write("policy.json", policy(candidate))
    assert_allclose(run(cli, *arguments)[1], sums_of(X, 5), rtol=1e-6)


def test_libraries_that_cannot_be_used(cli, library):
    assert "ABI version '2.0.0'" in cli.error(*settings(cli, stable(library, "2.0.0")))
    assert "ABI version '10.1'" in cli.error(*settings(cli, stable(library, "10.1")))
    assert "ABI version ''" in cli.error(*settings(cli, library("-DSTABLE_ABI=NULL")))
    assert "does not export TFL_TheStableDelegate" in cli.error(*settings(cli, library()))
    refusing = settings(cli, stable(library), max_delegated_partitions=-1)
    assert "made no delegate" in cli.error(*refusing)


def test_a_missing_library_falls_back_if_allowed(cli):
    fallback = {"allow_automatic_fallback_on_compilation_error": True}
    report, output = run(cli, *settings(cli, "./absent.so", fallback_settings=fallback))
    assert report["delegate"] == "xnnpack"
    assert "absent.so" in report["attempts"][0]["reason"]
    assert_allclose(output, sums_of(X), atol=1e-6)
