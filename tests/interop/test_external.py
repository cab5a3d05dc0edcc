import os
import shutil

import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate
from numpy.testing import assert_allclose, assert_array_equal

from tests.conformance.serialize import serialize
from tests.interop.models import X, external, policy, run, sums, sums_of


@pytest.fixture(autouse=True)
def model(cli):
    cli.model(sums())


def flags(path, options=""):
    return f"--external_delegate_path={path}", f"--external_delegate_options={options}"


@pytest.mark.parametrize("options", [{}, {"flags": 1}, {"style": "opaque"}], ids=str)
@pytest.mark.parametrize("x", [X, X.repeat(5, axis=0)], ids=["as saved", "resized"])
def test_a_plain_c_library_runs_the_same_in_litert(cli, library, options, x):
    options = {"offset": 10, **options}
    litert = Interpreter(
        model_content=serialize(sums()),
        experimental_delegates=[load_delegate(str(library()), options)],
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    litert.resize_tensor_input(0, x.shape)
    litert.allocate_tensors()
    litert.set_tensor(0, x)
    litert.invoke()

    text = ";".join(f"{key}:{value}" for key, value in options.items())
    settings = cli.write("policy.json", policy(external(library(), text)))
    report, output = run(cli, "--settings", settings, inputs=[x])
    assert (report["delegate"], report["delegated_nodes"], report["partitions"]) == (
        "external",
        3,
        2,
    )
    assert_allclose(output, sums_of(x, 10), rtol=1e-6)
    assert_array_equal(output, litert.get_tensor(litert.get_output_details()[0]["index"]))


def test_options_arrive_as_written_and_the_delegate_is_destroyed_last(cli, library):
    options = r"log:log;cache:C:\tmp;a:;url:x://y:1;a:2; b : c ;"
    run(cli, *flags(library(), options), "--state-dir", "state")
    (cli.folder / "log").unlink()  # It has the validation's lines too.
    run(cli, *flags(library(), options), "--state-dir", "state")
    lines = (cli.folder / "log").read_text().splitlines()
    assert lines[:6] == [r"cache=C:\tmp", "a=", "url=x://y:1", "a=2", " b = c ", "create"]
    assert lines.count("init") == lines.count("free") > 0
    assert lines.index("destroy") == len(lines) - 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("a", "option 1: 'a' has no colon"),
        ("a:1;:2", "option 2: ':2' has no key"),
        ("a:1;" * 257, "at most 256 options"),
        ("fail:create", "told to fail at create, 100%s sure"),
        ("fail:apply", "told to fail at apply"),
        ("fail:init;style:opaque", "told to fail at init"),
        ("fail:invoke;style:opaque", "told to fail at invoke"),
    ],
    ids=lambda text: text[:24],
)
def test_errors_carry_the_cause(cli, library, options, message):
    assert message in cli.error(*flags(library(), options))


def test_libraries_that_cannot_be_used(cli, library):
    assert "No such file" in cli.error(*flags("./absent.so"))
    assert "not a regular file" in cli.error(*flags(cli.folder))
    os.mkfifo(cli.folder / "pipe.so")
    assert "not a regular file" in cli.error(*flags("./pipe.so"))
    assert "ELF" in cli.error(*flags("./" + cli.write("text.so", "not a library " * 20)))
    cut = cli.write("cut.so", library().read_bytes()[:5000])
    assert "cut short" in cli.error(*flags(f"./{cut}"))
    assert "begin it with ./" in cli.error(*flags(cut))
    lacking = cli.error(*flags(library("-DWITHOUT_DESTROY")))
    assert "does not export tflite_plugin_destroy_delegate" in lacking
    assert "undefined symbol: __wrap_erff" in cli.error(*flags(library("-Wl,--wrap=erff")))


def test_a_missing_dependency_is_named(cli, library):
    needed = library("-Wl,-soname,libgone.so.1")
    path = library("-Wl,--no-as-needed", needed)
    assert f"{path}: libgone.so.1: cannot open" in cli.error(*flags(path))


def test_the_host_supplies_the_c_helpers(cli, library):
    text = """IntArrayCreate IntArrayCopy IntArrayFree IntArrayEqual FloatArrayCreate TensorRealloc
        FloatArrayFree TensorReset TensorDataFree TensorCopy TypeGetName DelegateCreate"""
    names = text.split()
    source = "".join(f"void TfLite{name}(); void* use{name} = TfLite{name};" for name in names)
    path = library(cli.folder / cli.write("imports.c", source))
    assert run(cli, *flags(path))[0]["delegate"] == "external"


def test_a_quarantine_lapses_when_a_library_found_by_name_changes(cli, library, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(cli.folder))
    shutil.copy2(library(), cli.folder / "libnamed.so")
    settings = cli.write("policy.json", policy(external("libnamed.so", "crash:invoke")))
    arguments = ("--settings", settings, "--state-dir", "state")
    for status in (-6, 0):  # The second crash is in a child process.
        cli("run", "model.tflite", *arguments, status=status)
    assert run(cli, *arguments)[0]["excluded"]
    shutil.copy2(library("-DNEVER_CRASH"), cli.folder / "libnamed.so")
    assert run(cli, *arguments)[0]["delegate"] == "external"
