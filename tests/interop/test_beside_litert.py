"""Static Gearbox and LiteRT in one program."""

import re
import subprocess

import pytest

from tests.interop.beside_litert.check import check_both_runtimes


@pytest.mark.parametrize(
    ("app", "serves_delegates"),
    [("gearbox_first", "litert"), ("litert_first", "litert"), ("litert_shared", "gearbox")],
)
def test_each_runtime_runs_its_own_code(built, app, serves_delegates, tmp_path):
    check_both_runtimes(built(f"tests/interop/beside_litert/{app}"), tmp_path, serves_delegates)


def test_no_name_can_clash_with_litert(gearbox):
    """The command links every library of Gearbox."""
    symbols = subprocess.check_output(["nm", "--demangle", "--defined-only", gearbox], text=True)
    names = set(re.findall(r"\btflite::[\w:]+", symbols))
    assert len(names) > 100
    assert {name for name in names if "::gearbox_abi::" not in name} == set()
    c_functions = re.findall(r" (\w) (TfLite\w+)$", symbols, re.MULTILINE)
    assert len(c_functions) > 100
    assert [name for kind, name in c_functions if kind != "W"] == []
