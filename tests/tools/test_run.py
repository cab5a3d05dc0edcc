import json
from pathlib import Path

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, const, floats, ints, op, quant

DEMO = Path(__file__).parent.parent.parent / "examples/demo"


@pytest.fixture
def difference(cli):
    """A model for b - a, in which b is the first input."""
    cli.model(Graph(op("SUB", floats(2, name="b"), floats(2, name="a=1"))))
    cli.write("ones.npy", np.float32([1, 1]))
    cli.write("n=5.npy", np.float32([5, 5]))
    return cli


@pytest.mark.parametrize(
    "inputs",
    [
        ["n=5.npy", "ones.npy"],
        ["a=1=ones.npy", "b=n=5.npy"],
        ["ones.npy", "b=n=5.npy"],
        ["a=1=ones.npy", "n=5.npy"],
    ],
)
def test_inputs_go_by_name_then_by_order(difference, inputs):
    assert difference.outputs("--input", inputs[0], "--input", inputs[1])[0].tolist() == [4, 4]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (["ones.npy"], "given 1 time, but the model has 2 inputs: 'b' (float32 [2])"),
        (["b=ones.npy", "b=ones.npy"], "'b' is given twice"),
        (["c=ones.npy", "ones.npy"], "no input is named 'c'"),
        (["ones.npy", "absent.npy"], "absent.npy"),
    ],
)
def test_inputs_that_do_not_match_the_model(difference, inputs, cause):
    assert cause in difference.error(*(f"--input={each}" for each in inputs))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_file_gives_many_inputs(difference, save):
    def run(*more, **arrays):
        save(difference.folder / "all.npz", **{key: np.float32(x) for key, x in arrays.items()})
        return [f"--input={each}" for each in ("all.npz", *more)]

    assert difference.outputs(*run(**{"a=1": [1, 2], "b": [9, 9]}))[0].tolist() == [8, 7]
    assert difference.outputs(*run(arr_1=[1, 2], arr_0=[9, 9], extra=0))[0].tolist() == [8, 7]
    assert difference.outputs(*run("b=n=5.npy", arr_1=[1, 2], b=[9, 9]))[0].tolist() == [4, 3]
    assert difference.outputs(*run("ones.npy", b=[9, 9]))[0].tolist() == [8, 8]
    assert "no --input gives input 1 'a=1'" in difference.error(*run(b=[9, 9]))
    assert "'b' is given twice" in difference.error(*run(b=[9, 9], arr_0=[9, 9]))
    assert "no input is left" in difference.error(*run("ones.npy", arr_0=[1], arr_1=[1]))
    assert "without an input's name" in difference.error("--input=b=all.npz", "--input=ones.npy")


@pytest.mark.parametrize("delegate", ["cpu", "xnnpack"])
def test_another_shape_resizes_the_input(difference, delegate):
    matrix = np.arange(6, dtype="float32").reshape(3, 2)
    flags = ["--input", difference.write("matrix.npy", matrix), "--input", "ones.npy"]
    difference.report("run", "--delegate", delegate, "--output-dir", "new/folder", *flags)
    assert np.load(difference.folder / "new/folder/output_0.npy").tolist() == (matrix - 1).tolist()


def test_output_folder_that_cannot_be_made(difference):
    assert "ones.npy/out: cannot make" in difference.error("--output-dir", "ones.npy/out")


def test_signature_has_its_own_inputs_in_alphabetical_order(cli):
    first = Graph(op("NEG", floats(1)), signature="negate")
    second = Graph(op("SUB", floats(1, name="y"), floats(1, name="x")), signature="subtract")
    cli.model(first, second)
    x, y = cli.write("x.npy", np.float32([1, 2])), cli.write("y.npy", np.float32([10]))
    assert cli.outputs("--signature", "subtract", "--input", x, "--input", y)[0].tolist() == [9, 8]
    assert "no signature 'add'; it has 'negate', 'subtract'" in cli.error("--signature", "add")


@pytest.mark.parametrize("pair", ["total=total", "by-name"])
def test_an_output_is_carried_over_from_run_to_run(cli, pair):
    total = op(
        "ADD", floats(2, name="total"), floats(2, name="x"), out=Tensor(shape=(2,), name="total")
    )
    cli.model(Graph(total, signature="add"))
    flags = ["--input", cli.write("first.npy", np.float32([10, 20])), "--runs", "3"]
    flags += ["--input", cli.write("x.npy", np.float32([1, 2]))]
    assert cli.outputs(*flags)[0].tolist() == [11, 22]
    assert cli.outputs(*flags, "--carry", pair)[0].tolist() == [13, 26]
    assert "--carry: no input is named 'y'" in cli.error("--carry", "total=y")


def test_signature_names_serve_without_the_flag(cli):
    def rename(model):
        model.subgraphs[0].tensors[0].name = "serving_default_x:0"

    cli.model(Graph(op("NEG", floats(1, name="x")), signature="serving_default"), edit=rename)
    assert cli.outputs("--input", "x=" + cli.write("x.npy", np.float32([3])))[0].tolist() == [-3]


def test_runs_share_their_variables(cli):
    handle = op("VAR_HANDLE", out="resource", shared_name="total")
    start = op("VAR_HANDLE", out="resource", shared_name="total")
    setup = Graph([], effects=[op("ASSIGN_VARIABLE", start, const([0.0]), out=[])])
    once = op("CALL_ONCE", out=[], init_subgraph_index=setup)
    total = op("ADD", op("READ_VARIABLE", handle, out=Tensor("float32", (1,))), const([1.0]))
    cli.model(Graph(total, effects=[once, op("ASSIGN_VARIABLE", handle, total, out=[])]))
    assert cli.outputs("--runs", "3")[0].tolist() == [3]


def test_random_inputs_are_seeded_varied_and_announced(cli):
    types = ["float32", "float32", "float16", "int8", "bool", "string", "complex64"]
    cli.model(Graph([Tensor(type, (64,)) for type in types] + [quant("int16", 1.0, shape=(64,))]))
    first, second = cli.outputs(), cli.outputs()
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)
        assert len(np.unique(one)) > 1
    assert 0 <= first[0].min() < first[0].max() < 1
    assert (first[0] != first[1]).any()
    done = cli("run", "model.tflite", "--json")
    assert "seeded random" in done.stderr
    assert json.loads(done.stdout)["random_inputs"]


def test_random_indices_fit_any_table(cli):
    cli.model(Graph(op("GATHER", const([7.0]), ints(50))))
    assert cli.outputs()[0].tolist() == [7] * 50


def test_names_cannot_reach_the_terminal(cli):
    def rename(model):
        model.subgraphs[0].tensors[0].name = b"\x1b[2J\xff\n" + "é\u202e".encode()

    cli.model(Graph(floats(1)), edit=rename)
    shown = r"\x1b[2J\xff\x0aé\xe2\x80\xae"
    assert shown in cli("run", "model.tflite").stdout
    assert shown in cli("inspect", "model.tflite").stdout
    assert shown in cli.error("--input", cli.write("x.npy", np.int8([1])))
    assert cli.report("inspect")["inputs"][0]["name"] == "\x1b[2J\ufffd\né\u202e"


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["fly"],
        ["run"],
        ["run", "m", "--delegate", "tpu"],
        ["run", "m", "--delegate", "cpu", "--settings", "s.json"],
        ["run", "m", "--type", "ComputeSettings"],
        ["run", "m", "--threads", "0"],
        ["run", "m", "--runs", "1.5"],
        ["run", "m", "--image-std", "nan"],
        ["bench", "m", "--labels", "l"],
        ["inspect", "m", "n"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2(cli, arguments):
    done = cli(*arguments, status=2)
    assert done.stdout == ""
    assert "--help" in done.stderr


def test_version_is_the_librarys(cli):
    version = (DEMO.parents[1] / "base/version.h").read_text().split('"')[1]
    assert cli("--version").stdout == f"gearbox {version}\n"


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
def test_bad_model_file_exits_with_1(cli, command):
    assert "absent.tflite" in cli(command, "absent.tflite", status=1).stderr
    assert "text.tflite" in cli(command, cli.write("text.tflite", "no model"), status=1).stderr
    assert "--json" in cli(command, "--help").stdout


def test_demo_recognises_its_picture(cli):
    flags = ["--settings", DEMO / "settings.json", "--input", DEMO / "picture.png"]
    text = cli("run", DEMO / "model.tflite", *flags, "--labels", DEMO / "labels.txt").stdout
    assert "Ran on xnnpack" in text
    assert "Ankle boot" in text.partition("Top classes:\n")[2].splitlines()[0]
