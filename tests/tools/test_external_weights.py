"""Models whose weights are in files beside them."""

import json
import os
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.conformance.graph import Graph, const, floats, op
from tests.conformance.serialize import serialize, table
from tests.support import bundles

X, WEIGHTS, BIAS = floats(2, 16), const(floats(8, 16)), const(floats(8))
GRAPH = Graph(op("FULLY_CONNECTED", X, WEIGHTS, BIAS))
FIRST_ID = 0x80000001


def model(names=("weights.bin", "more/bias.bin"), change=None):
    """The weights are at offset 101 of the first file, and the bias is all of the second."""

    def edit(model):
        model.externalBufferGroups = [table(schema.ExternalBufferGroupT, name=n) for n in names]
        model.externalBuffers = []
        for group, offset in enumerate((101, 0)):
            tensor = model.subgraphs[0].tensors[group + 1]
            length = len(model.buffers[tensor.buffer].data)
            model.buffers[tensor.buffer].data = None
            tensor.buffer, tensor.externalBuffer = 0, FIRST_ID + group
            fields = {"id": FIRST_ID + group, "group": group, "offset": offset, "length": length}
            model.externalBuffers.append(table(schema.ExternalBufferT, **fields))
        for field, value in (change or {}).items():
            setattr(model.externalBuffers[0], field, value)

    return serialize(GRAPH, edit=edit)


@pytest.fixture
def folder(cli):
    """The model's folder, which is not the current one."""
    folder = cli.folder / "net"
    (folder / "more").mkdir(parents=True)
    (folder / "model.tflite").write_bytes(model())
    (folder / "weights.bin").write_bytes(bytes(101) + WEIGHTS.data.tobytes())
    (folder / "more/bias.bin").write_bytes(BIAS.data.tobytes())
    return folder


def assert_runs(cli, *arguments, path="net/model.tflite", weights=WEIGHTS.data):
    files = ("--input", cli.write("x.npy", X.data), "--output-dir", "out")
    report = json.loads(cli("run", path, "--json", *files, *arguments).stdout)
    output = np.load(cli.folder / "out/output_0.npy")
    np.testing.assert_allclose(output, X.data @ weights.T + BIAS.data, atol=1e-5)
    return report


def error_of(cli):
    return cli("run", "net/model.tflite", "--delegate", "cpu", status=1).stderr


@pytest.mark.parametrize(("delegate", "nodes"), [("cpu", 0), ("xnnpack", 1)])
def test_weights_are_found_beside_the_model(cli, folder, delegate, nodes):
    assert assert_runs(cli, "--delegate", delegate)["delegated_nodes"] == nodes


def test_a_zip_archive_has_the_weights_of_its_model(cli, folder):
    files = {"net/model": model(), "net/weights.bin": (folder / "weights.bin").read_bytes()}
    (folder / "model.tflite").write_bytes(bundles.zipped(files))
    assert "the bundle: it has no file named 'net/more/bias.bin'" in error_of(cli)
    files["net/more/bias.bin"] = BIAS.data.tobytes()
    (folder / "model.tflite").write_bytes(bundles.zipped(files, zipfile.ZIP_DEFLATED))
    assert_runs(cli)


def test_each_model_of_a_litertlm_file_has_its_own_weights(cli, folder):
    """The two models are the same but for their sections of weights."""
    graph, sections = model(names=2 * ["tflite_weights"]), []
    for name, sign in ("plus", 1), ("minus", -1):
        weights = BIAS.data.tobytes().ljust(101) + (sign * WEIGHTS.data).tobytes()
        sections += [(bundles.MODEL, name, graph), (bundles.WEIGHTS, name, weights)]
    (folder / "model.tflite").write_bytes(bundles.litertlm(*sections))
    plus = assert_runs(cli, "--model=plus", "--state-dir=state")
    minus = assert_runs(cli, "--model=minus", "--state-dir=state", weights=-WEIGHTS.data)
    assert plus["model_fingerprint"] != minus["model_fingerprint"]


def test_a_model_in_the_current_folder(cli, folder):
    cli.folder = folder
    assert_runs(cli, path="model.tflite")


def test_new_weights_get_no_old_verdict_or_cache(cli, folder):
    xnnpack = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}
    policy = {"policy_version": 1, "candidates": [xnnpack], "validation": {"timeout_ms": 60000}}
    arguments = ("--settings", cli.write("policy.json", json.dumps(policy)), "--state-dir", "state")
    for weights in (WEIGHTS.data, -WEIGHTS.data):
        (folder / "weights.bin").write_bytes(bytes(101) + weights.tobytes())
        verdict = assert_runs(cli, *arguments, weights=weights)["verdicts"][0]
        assert (verdict["outcome"], verdict["isolated"], verdict["remembered"]) == (
            "ok",
            True,
            False,
        )


def test_links_into_a_download_cache(cli, folder):
    (cli.folder / "snapshot/more").mkdir(parents=True)
    for name in ("model.tflite", "weights.bin", "more/bias.bin"):
        (cli.folder / "snapshot" / name).symlink_to(folder / name)
    assert_runs(cli, path="snapshot/model.tflite")


@pytest.mark.parametrize(
    "name", ["../outside", "more/../../outside", "..\\outside", "C:x", "", None]
)
def test_a_name_cannot_leave_the_folder(cli, folder, name):
    outside = cli.folder / cli.write("outside", bytes(1000))
    names = (str(outside) if name is None else name, "more/bias.bin")
    (folder / "model.tflite").write_bytes(model(names))
    assert "must be a path within the model's folder" in error_of(cli)


@pytest.mark.parametrize("outside", ["outside.bin", "net-other/weights.bin"])
def test_a_link_cannot_leave_the_folder(cli, folder, outside):
    (cli.folder / "net-other").mkdir()
    (folder / "weights.bin").rename(cli.folder / outside)
    (folder / "weights.bin").symlink_to(cli.folder / outside)
    assert "'weights.bin': a link leads from it out of the model's folder" in error_of(cli)


def test_a_missing_file_is_named(cli, folder):
    (folder / "weights.bin").unlink()
    assert "its file of weights 'weights.bin': there is no such file" in error_of(cli)
    os.mkfifo(folder / "weights.bin")
    assert "not a regular file" in error_of(cli)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"offset": 102}, "512 bytes at offset 102 lie outside its 613 bytes"),
        ({"offset": 2**64 - 1}, "lie outside"),
        ({"length": 2**64 - 1}, "lie outside"),
        ({"length": 8}, "tensor 1 't1': it has 8 bytes of data"),
        ({"length": 0}, "tensor 1 't1': it has 0 bytes of data"),
        ({"group": 2}, "is in group 2, which does not exist"),
        ({"id": 7}, f"there is no external buffer {FIRST_ID}"),
        ({"id": FIRST_ID + 1}, "two external buffers have the id"),
    ],
)
def test_a_bad_buffer_is_refused(cli, folder, change, cause):
    (folder / "model.tflite").write_bytes(model(change=change))
    assert cause in error_of(cli)
