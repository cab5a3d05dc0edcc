"""LiteRT's APIs in an installation. CI's stage is "install"."""

import json
import re
import shlex
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from tests.conformance.serialize import serialize
from tests.install.litert_host import SHARED
from tests.install.package_check import DEMO, HERE, ROOT, cmake, run
from tests.interop.conftest import library  # noqa: F401
from tests.interop.models import X, checked_policy, external, sums, sums_of

NAME = "libtensorflowlite_c.so"
needs_corpus = pytest.mark.skipif(not (SHARED / "corpus").is_dir(), reason="there is no corpus")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run(ROOT / "dev", "install", folder)
    return folder


@pytest.fixture(scope="module")
def vendor(library):  # noqa: F811
    return library()


@pytest.fixture
def model(tmp_path):
    np.save(tmp_path / "sums.npy", X)
    (tmp_path / "sums.tflite").write_bytes(serialize(sums()))
    return tmp_path / "sums.tflite"


def host(folder, *arguments, **variables):
    """The records, and what was logged."""
    done = run(sys.executable, HERE / "litert_host.py", folder / NAME, *arguments, **variables)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def exported(path):
    listing = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", path)
    return set(listing.stdout.split())


def flags(prefix, package):
    search = str(prefix / "lib/pkgconfig")
    done = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=search)
    return shlex.split(done.stdout)


def test_only_the_c_library_exports_the_c_api(prefix):
    headers = (prefix / "include/gearbox/bindings/litert_api").glob("[cd]*/*.h")
    text = "".join(path.read_text() for path in headers)
    declared = set(re.findall(r"^TFL_CAPI_EXPORT[^(;]*?(\w+)\(", text, re.MULTILINE))
    assert len(declared) > 100
    ours = exported(prefix / "lib" / NAME)
    assert declared <= ours
    assert [name for name in ours if not re.match("TfLite|GearboxInterpreter|gearbox_", name)] == []
    assert declared & exported(prefix / "lib/libgearbox.so") == set()


@pytest.mark.parametrize("root", ["tflite", "tensorflow/lite"])
def test_the_headers_need_only_their_root(prefix, root, tmp_path):
    folder = prefix / "include/gearbox/litert"
    names = sorted(str(path.relative_to(folder)) for path in (folder / root).rglob("*.h"))
    in_c = [name for name in names if re.search(r"/c/|lite/(builtin|delegates|version)", name)]
    for compiler, standard, file, included in [
        ("g++", "-std=c++17", "all.cc", names),
        ("gcc", "-std=c99", "all.c", in_c),
    ]:
        lines = [f"#include <{name}>\n" for name in included]
        main = "int main(void) { TfLiteGpuDelegateV2Delete(TfLiteGpuDelegateV2Create(0)); }"
        (tmp_path / file).write_text("".join(lines) + main)
        package = "gearbox-litert" if compiler == "g++" else "gearbox-litert-c"
        run(compiler, standard, "-Wall", "-Werror", file, *flags(prefix, package), cwd=tmp_path)
        run(tmp_path / "a.out", LD_LIBRARY_PATH=str(prefix / "lib"))


def test_the_c_example_falls_back_without_a_gpu(prefix, tmp_path):
    cmake(ROOT / "examples/litert_c", tmp_path, prefix)
    pixels = Image.open(DEMO / "picture.png").tobytes()
    (tmp_path / "input").write_bytes(bytes(pixel ^ 128 for pixel in pixels))
    command = ["./classify", DEMO / "model.tflite", "input"]
    done = run(
        *command, cwd=tmp_path, GEARBOX_GPU_API="opencl", GEARBOX_OPENCL_DEVICE="no such device"
    )
    assert done.stdout == "class 9\n"
    assert "gearbox: leaving gpu: " in done.stderr


def test_the_one_file_validates_and_falls_back(prefix, model, vendor, tmp_path):
    shutil.copy(prefix / "lib" / NAME, tmp_path)
    for options, candidate in [("", "external"), ("offset:1", "xnnpack")]:
        [record], log = host(tmp_path, "--vendor", vendor, options, model)
        assert record["candidate"] == candidate
        assert "validation is not isolated" in log
        np.testing.assert_allclose(record["output"], sums_of(X), atol=1e-6)


@pytest.mark.parametrize("stage", ["create", "apply", "invoke"])
def test_the_app_survives_a_crashing_delegate(prefix, model, vendor, stage, tmp_path):
    arguments = ["--vendor", vendor, f"crash:{stage}", model]
    [record], log = host(prefix / "lib", *arguments, GEARBOX_STATE_DIR=str(tmp_path / "state"))
    assert record["verdicts"][0].items() >= {"outcome": "crashed", "isolated": True}.items()
    assert record["candidate"] == "xnnpack"
    assert "gearbox: leaving external: " in log
    np.testing.assert_allclose(record["output"], sums_of(X), atol=1e-6)


def test_the_environment_gives_a_policy(prefix, model, vendor, tmp_path):
    policy = checked_policy(external(vendor, "crash:invoke", "bad"), external(vendor, "", "good"))
    # As an editor on Windows saves it.
    (tmp_path / "a policy.json").write_text(policy + "\r\n", encoding="utf-16")
    [record], _ = host(prefix / "lib", model, GEARBOX_SETTINGS=str(tmp_path / "a policy.json"))
    assert record["candidate"] == "good"


def cases(folder):
    return sorted(path.parent for path in (SHARED / "corpus" / folder).rglob("case.json"))


@needs_corpus
@pytest.mark.parametrize("folder", ["models", "ops", "converter", "gaps"])
def test_the_corpus(prefix, folder):
    records, _ = host(prefix / "lib", *cases(folder))
    assert [fault for record in records for fault in record["faults"]] == []
    assert [record["candidate"] for record in records] == ["xnnpack"] * len(cases(folder))


@needs_corpus
def test_the_corpus_after_a_crash(prefix, vendor):
    records, _ = host(prefix / "lib", "--vendor", vendor, "crash:apply", *cases("models"))
    assert [fault for record in records for fault in record["faults"]] == []
    outcomes = [record["verdicts"][0]["outcome"] for record in records]
    assert outcomes == ["crashed"] * len(cases("models"))
