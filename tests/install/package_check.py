"""Uses nothing but the tarball of './dev package', unpacked and moved. CI's stage is "install"."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.interop.beside_litert.check import LIBLITERT, check_both_runtimes

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
DEMO = ROOT / "examples/demo"
LARGEST_LIBRARY = 6_500_000
C_LIBRARY = re.compile(r"(libc|libm|libdl|libpthread|librt|ld-linux.*)\.so\.\d")


def run(*command, cwd=None, **variables):
    environment = {
        name: value for name, value in os.environ.items() if name != "GEARBOX_OPENCL_DEVICE"
    }
    done = subprocess.run(
        command, cwd=cwd, env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    tarball = run(ROOT / "dev", "package", folder).stdout.strip()
    run("tar", "-xzf", tarball, cwd=folder)
    return Path(tarball.removesuffix(".tar.gz")).rename(folder / "moved here")


def files_in(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def cmake(source, build, prefix, *options):
    """With GCC, since an app need not be built by the compiler that built Gearbox."""
    configure = ["cmake", "-S", source, "-B", build, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"]
    run(*configure, *options, CC="gcc", CXX="g++")
    run("cmake", "--build", build)


def test_installing_gives_the_same_files_also_over_old_ones(prefix, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gearbox").touch(0o444)
    run(ROOT / "dev", "install", tmp_path)
    only_packaged = {"third-party", "benchmark"}
    packaged = [path for path in files_in(prefix) if only_packaged.isdisjoint(path.parts)]
    assert files_in(tmp_path) == packaged
    run(tmp_path / "bin/gearbox", "--help")


def test_only_the_c_library_comes_from_the_system(prefix):
    binaries = [*prefix.glob("bin/*"), *prefix.glob("lib/*.so*")]
    assert len(binaries) >= 4
    for binary in binaries:
        dynamic = run("readelf", "--dynamic", binary, LC_ALL="C").stdout
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            assert C_LIBRARY.fullmatch(name) or (prefix / "lib" / name).exists(), (binary, name)
        paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic)
        assert paths in ([], ["$ORIGIN"], ["$ORIGIN/../lib"]), binary


def test_the_library_is_small(prefix):
    assert (prefix / "lib/libgearbox.so").stat().st_size < LARGEST_LIBRARY


def test_the_exported_symbols_are_the_pinned_ones(prefix):
    """Released names stay. To add one, add it to the file."""
    listing = run("nm", "--dynamic", "--defined-only", "--demangle", prefix / "lib/libgearbox.so")
    exported = set()
    for line in listing.stdout.splitlines():
        _, kind, name = line.split(" ", 2)
        # Which inline functions are emitted is up to the compiler.
        if kind not in "WV" or name.startswith("TfLite"):
            exported.add(
                re.sub(r"(?<=absl::)(gearbox|lts)_\d+::|\[abi:\w+\]|\((?!\)\().*", "", name)
            )
    kernels = {
        name for name in exported if name.startswith("tflite::ops::") and "Register_" in name
    }
    table = (prefix / "include/gearbox/runtime/kernels/op_table.inc").read_text()
    ops = re.findall(r"^GEARBOX_\w+_OP\((\w+),", table, re.MULTILINE)
    assert {name.split("Register_")[1] for name in kernels} == set(ops)
    assert sorted(exported - kernels) == (HERE / "exported_symbols.txt").read_text().splitlines()


def test_every_function_of_the_c_api_is_exported(prefix):
    header = (prefix / "include/gearbox/bindings/c/gearbox.h").read_text()
    pinned = (HERE / "exported_symbols.txt").read_text().splitlines()
    assert set(re.findall(r" (Gearbox\w+)\(", header)) == {s for s in pinned if s[:7] == "Gearbox"}


def test_the_licences_of_all_parts_are_there(prefix):
    folder = prefix / "share/doc/gearbox"
    names = " ".join(path.name for path in (folder / "third-party").iterdir())
    for part in ["abseil", "cpuinfo", "flatbuffers", "highway", "protobuf", "stdc++", "xnnpack"]:
        assert part in names
    assert "Apache License" in (folder / "LICENSE").read_text()
    assert "Apache License" in (folder / "third-party/common-licenses/Apache-2.0").read_text()


def test_the_command_runs_the_demo(prefix):
    inputs = ["--settings", "settings.json", "--input", "picture.png", "--labels", "labels.txt"]
    done = run(prefix / "bin/gearbox", "run", "model.tflite", *inputs, "--json", cwd=DEMO)
    report = json.loads(done.stdout)
    assert (report["delegate"], report["top_classes"][0]["label"]) == ("xnnpack", "Ankle boot")


def test_the_c_example_validates_in_the_shipped_child(prefix, tmp_path):
    cmake(ROOT / "examples/c_api", tmp_path, prefix)
    pixels = Image.open(DEMO / "picture.png").tobytes()
    (tmp_path / "input").write_bytes(bytes(pixel ^ 128 for pixel in pixels))
    done = run("./classify", DEMO / "model.tflite", "policy.fb", "input", "state", cwd=tmp_path)
    answer, record = done.stdout.splitlines()
    assert answer.startswith("class 9,")
    assert json.loads(record)["verdicts"][-1].items() >= {"outcome": "ok", "isolated": True}.items()
    assert json.loads(done.stderr.splitlines()[-1])["kind"] == "selected"


def test_a_host_without_a_main_of_its_own_can_validate(prefix, tmp_path):
    host = """if True:
        import ctypes as c, sys
        library, model, settings, runner, text = c.CDLL(sys.argv[1]), *map(c.c_void_p, [0] * 4)
        library.GearboxTextData.restype = c.c_char_p
        library.GearboxModelFromFile(sys.argv[2].encode(), c.byref(model))
        library.GearboxSettingsFromFile(sys.argv[3].encode(), None, c.byref(settings))
        library.GearboxRunnerOpen(model, settings, None, c.byref(runner))
        library.GearboxRunnerRecord(runner, c.byref(text))
        print(library.GearboxTextData(text).decode())
    """
    files = [
        prefix / "lib/libgearbox.so",
        DEMO / "model.tflite",
        ROOT / "examples/c_api/policy.json",
    ]
    verdict = json.loads(run(sys.executable, "-c", host, *files).stdout)["verdicts"][-1]
    assert (verdict["outcome"], verdict["isolated"]) == ("ok", True)


def test_a_cpp_app_with_its_own_cpp_library_and_allocator(prefix, tmp_path):
    cmake(HERE, tmp_path, prefix)
    run(tmp_path / "app", DEMO / "model.tflite")
    assert run(tmp_path / "litert_app", DEMO / "model.tflite").stdout == "10 scores in 1 step\n"


def test_the_headers_need_no_others(prefix, tmp_path):
    include = prefix / "include/gearbox"
    others = ("absl", "flatbuffers", "litert")
    ours = [path for path in files_in(include) if path.parts[0] not in others]
    lines = [f'#include "{path}"\n' for path in ours if path.suffix == ".h"]
    (tmp_path / "all.cc").write_text("".join(lines) + "int main() { return !GearboxVersion(); }")
    search = str(prefix / "lib/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "gearbox", PKG_CONFIG_PATH=search).stdout
    run("g++", "-std=c++17", "-MD", "all.cc", *shlex.split(flags), "-o", "all", cwd=tmp_path)
    assert not re.search(r"/usr/\S*/(absl|flatbuffers)/", (tmp_path / "all.d").read_text())


def test_the_example_for_litert_in_python(prefix, tmp_path):
    example = ROOT / "examples/litert_python/classify.py"
    done = run(sys.executable, example, prefix / "lib/libgearbox_delegate.so", tmp_path)
    assert done.stdout == "Ankle boot\n"
    assert "gearbox: using " in done.stderr
    assert "not isolated" not in done.stderr


@pytest.fixture(scope="module")
def parts_beside_litert(prefix, tmp_path_factory):
    """A folder with the objects of tests/interop/beside_litert, and its stand-in as libraries."""
    folder = tmp_path_factory.mktemp("beside_litert")
    sources = sorted((ROOT / "tests/interop/beside_litert").glob("*.cc"))
    include = [f"-I{prefix / 'include/gearbox'}", f"-idirafter{ROOT}"]
    run("g++", "-std=c++17", "-fPIC", "-c", *include, *sources, cwd=folder)
    stand_in = ["stand_in_caller.o", "stand_in_runtime.o"]
    run("ar", "rcs", "libstand_in.a", *stand_in, cwd=folder)
    run("g++", "-shared", *stand_in, "-o", "libstand_in.so", cwd=folder)
    return folder


@pytest.mark.parametrize("first", ["gearbox", "litert"])
@pytest.mark.parametrize("stand_in", ["libstand_in.a", "libstand_in.so"])
def test_beside_litert(prefix, parts_beside_litert, stand_in, first, tmp_path):
    gearbox, litert = [prefix / "lib/libgearbox.so"], [LIBLITERT, parts_beside_litert / stand_in]
    libraries = gearbox + litert if first == "gearbox" else litert + gearbox
    paths = [f"-Wl,-rpath,{library.parent}" for library in libraries]
    link = ["g++", "app.o", "real_litert.o", "-Wl,--no-as-needed", *libraries, *paths]
    run(*link, "-o", tmp_path / "app", cwd=parts_beside_litert)
    check_both_runtimes(tmp_path / "app", tmp_path, "litert" if stand_in.endswith(".a") else first)
