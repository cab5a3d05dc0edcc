"""Library loading and the search for Flex on Windows. './dev test-windows' runs this file."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
DEFAULT_NAMES = ["_pywrap_tensorflow_internal.pyd", "_pywrap_tensorflow_interpreter_wrapper.pyd"]


def compile_to(path, *arguments):
    options = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]
    command = ["x86_64-w64-mingw32-g++-posix", *options, "-static", "-I", ROOT, *arguments]
    subprocess.run([*command, "-o", path], check=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    sources = [ROOT / "base/shared_library_windows.cc", ROOT / "runtime/flex_search.cc"]
    compile_to(folder / "probe.exe", HERE / "probe.cc", *sources)
    dll = ["-shared", HERE / "provider.cc"]
    for name in ["first", "second", ""]:
        compile_to(folder / f"{name or 'null'}.dll", *dll, f'-DNAME="{name}"')
    compile_to(folder / "helper.dll", *dll)
    compile_to(
        folder / "needy.dll", *dll, '-DNAME="needy"', "-DNEEDS_HELPER", folder / "helper.dll"
    )
    return folder


@pytest.fixture
def place(built, tmp_path):
    """Copies a DLL into the program's folder, or below it."""

    def copy(name, to=None):
        target = tmp_path / (to or name)
        target.parent.mkdir(exist_ok=True)
        shutil.copy(built / name, target)
        return to or name

    return copy


@pytest.fixture
def probe(place, tmp_path):
    place("probe.exe")

    def run(library="", preload=""):
        variables = {"GEARBOX_FLEX_LIBRARY": library, "PRELOAD": preload}
        environment = os.environ | variables | {"WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
        # A file, since Wine's background programs would keep a pipe open.
        with open(tmp_path / "output", "wb") as output:
            command = ["wine", "probe.exe"]
            subprocess.run(command, cwd=tmp_path, env=environment, stdout=output, check=True)
        return (tmp_path / "output").read_text(encoding="utf-8")

    return run


def test_each_route_beats_the_next(probe, place):
    place("second.dll", DEFAULT_NAMES[1])
    assert probe() == "flex: second\n"
    place("first.dll", DEFAULT_NAMES[0])
    assert probe() == "flex: first\n"
    assert probe(place("second.dll")) == "flex: second\n"
    assert probe("second.dll", preload=place("first.dll")) == "flex: first\n"
    assert probe("second.dll", preload=place("null.dll")) == "flex: second\n"


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_a_path_may_have_spaces_and_any_letters(probe, place, separator):
    path = place("first.dll", "my café 日本/flex.dll")
    assert probe(path.replace("/", separator)) == "flex: first\n"


def test_dependencies_are_found_beside_the_library(probe, place):
    path = place("needy.dll", "vendor/needy.dll")
    assert "the file exists, so a DLL that it needs is missing" in probe(path)
    place("helper.dll", "vendor/helper.dll")
    assert probe(preload=path) == "answer: 42\nflex: needy\n"


def test_errors_carry_the_cause(probe, place, tmp_path):
    message = probe()
    assert all(part in message for part in ["GEARBOX_FLEX_LIBRARY", "error 126", *DEFAULT_NAMES])
    assert "helper.dll does not export TF_AcquireFlexDelegate" in probe(place("helper.dll"))
    assert "null.dll gave no delegate" in probe(place("null.dll"))
    (tmp_path / "text.dll").write_text("not a library " * 100)
    assert "error 193" in probe("./text.dll")
