"""The file that './dev wheel' makes, installed by pip into an environment of its own."""

import json
import os
import re
import shutil
import sys
import sysconfig
import zipfile

import pytest

from tests.bindings.support import BUILT, ROOT, run

OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def new_environment(folder, *requirements):
    """Gives its folder of programs."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python", "install"]
    run(*pip, "--no-compile", *requirements, env=OUTSIDE)
    return folder / "env/bin"


def check_the_example(programs, folder):
    for name in ["demo", "python"]:
        shutil.copytree(ROOT / "examples" / name, folder / name)
    done = run(programs / "python", "python/classify.py", cwd=folder, env=OUTSIDE)
    assert re.fullmatch(r"Ankle boot on (gpu|xnnpack)\nAnkle boot\n", done.stdout)


@pytest.fixture(scope="module")
def wheel():
    [path] = BUILT.glob("wheel/*.whl")
    return path


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    return new_environment(tmp_path_factory.mktemp("with space"), wheel, "pillow")


def test_it_is_for_manylinux_and_has_the_licences(wheel):
    assert re.fullmatch(r"gearbox-[\d.]+-cp311-abi3-manylinux_2_\d+_\w+\.whl", wheel.name)
    names = " ".join(zipfile.ZipFile(wheel).namelist())
    assert "licenses/LICENSE" in names
    assert "licenses/third-party/xnnpack.txt" in names


def test_the_example_runs_outside_the_checkout(programs, tmp_path):
    check_the_example(programs, tmp_path)


def test_it_carries_the_command(programs, wheel):
    assert wheel.name.split("-")[1] in run(programs / "gearbox", "--version").stdout
    model = ROOT / "examples/demo/model.tflite"
    report = json.loads(run(programs / "gearbox", "run", model, "--json").stdout)
    assert report["delegate"] == "xnnpack"


def test_a_type_checker_knows_its_types(programs, tmp_path):
    (tmp_path / "app.py").write_text(
        "import gearbox\n"
        "runner = gearbox.Runner('model.tflite', threads=2)\n"
        "reveal_type(runner.run([1.0]))\n"
        "reveal_type(runner.run({'x': [1.0]}))\n"
        "reveal_type(runner.inputs['x'].shape)\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", programs / "python"]
    said = run(*mypy, "app.py", cwd=tmp_path, env=OUTSIDE).stdout
    assert re.findall(r'type is "(?:builtins\.)?(\w+)', said) == ["list", "dict", "tuple"]


def test_the_extension_passes_clang_tidy():
    """Bazel does not compile it, so './dev tidy' does not see it."""
    tree = ROOT / "bazel-bin/packaging/tree/include/gearbox"
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Wno-missing-field-initializers", f"-isystem{tree}"]
    flags += [f"-isystem{sysconfig.get_path('include')}", f"-idirafter{ROOT}"]
    sources = sorted(ROOT.glob("bindings/python/native/*.cc"))
    run("clang-tidy-22", "--quiet", "--warnings-as-errors=*", *sources, "--", *flags, cwd=ROOT)
