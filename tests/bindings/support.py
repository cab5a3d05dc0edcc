"""What the checks of the Python and Java bindings share. check.sh builds what they test."""

import functools
import json
import os
import runpy
import subprocess
from pathlib import Path

from tests.conformance.graph import Graph, Tensor, const, op, variable
from tests.conformance.serialize import serialize

ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "examples/demo"
BUILT = Path(os.environ.get("GEARBOX_BINDINGS", ROOT / "build/bindings"))
SHARED = Path(os.environ.get("GEARBOX_SHARED", ROOT.parent / "shared"))
CORPUS = [
    path.parent
    for folder in ["models", "ops", "converter", "gaps"]
    for path in sorted(SHARED.glob(f"corpus/{folder}/**/case.json"))
]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done


def compile_delegate(folder):
    """A vendor's library, which takes ADD. Its options make it wrong, fail or crash."""
    library = folder / "libvendor.so"
    run("gcc", "-shared", "-fPIC", ROOT / "tests/interop/plain_delegate.c", "-lm", "-o", library)
    return library


def _double():
    x = Tensor(shape=(2, 3), shape_signature=(-1, 3), name="x")
    return Graph(op("ADD", x, x, out=Tensor(name="y")), signature="double")


def doubling():
    """The first of entries(), since the vendor's delegate refuses a model that has strings."""
    return serialize(_double())


def entries():
    """Three signatures. "double" is the primary subgraph, and has a free batch."""
    words = Tensor("string", (2,), name="words")
    stored = Tensor("int8", (1,), scale=0.5, zero_point=-3, name="stored")
    return serialize(
        _double(),
        Graph(op("RESHAPE", words, [2], out=Tensor("string", name="echoed")), signature="echo"),
        Graph(op("DEQUANTIZE", stored, out=Tensor(name="real"), version=2), signature="real"),
    )


def counter():
    """Gives the sum of its inputs so far, which it keeps in a variable."""
    one = [[1.0]]
    return serialize(
        Graph(op("RNN", Tensor(shape=(1, 1)), const(one), const(one), [0.0], variable(1, 1)))
    )


def accumulator():
    """Gives total = x + before, to be carried over, and twice that."""
    x, before = Tensor(shape=(2,), name="x"), Tensor(shape=(2,), name="before")
    total = op("ADD", x, before, out=Tensor(name="total"))
    return serialize(Graph([total, op("ADD", total, total, out=Tensor(name="twice"))]))


def count_up():
    """Gives the integers below its input, so the output's shape depends on the data."""
    return serialize(Graph(op("RANGE", 0, Tensor("int32", ()), 1)))


def loop():
    """Counts up to its input, one step at a time."""
    ends = [[Tensor("int32", ()), Tensor("int32", ())] for _ in range(2)]
    condition = Graph(op("LESS", *ends[0], out="bool"), inputs=ends[0])
    body = Graph([op("ADD", ends[1][0], 1), op("ADD", ends[1][1], 0)], inputs=ends[1])
    options = {"cond_subgraph_index": condition, "body_subgraph_index": body}
    return serialize(Graph(op("WHILE", 0, Tensor("int32", ()), out=["int32"] * 2, **options)[0]))


def echo(type, *shape):
    return serialize(Graph(op("RESHAPE", Tensor(type, shape), const(list(shape), "int32"))))


@functools.cache
def _checker():
    return runpy.run_path(str(SHARED / "tools/check_corpus.py"))


class Case:
    """One of the corpus."""

    def __init__(self, folder):
        self.folder, self.model = folder, folder / "model.tflite"
        self.facts = json.loads((folder / "case.json").read_text(encoding="utf-8"))
        self.signature = self.facts.get("signature")
        self.inputs = _checker()["load_inputs"](folder, self.facts)

    def expected(self, position):
        return _checker()["load_array"](self.folder, f"expected_{position}")

    def check(self, outputs):
        pairs = enumerate(zip(outputs, self.facts["tolerance"], strict=True))
        for position, (output, tolerance) in pairs:
            problem = _checker()["compare"](output, self.expected(position), tolerance)
            assert problem is None, f"{self.folder}, output {position}: {problem}"


def case_name(folder):
    return f"{folder.parent.name}/{folder.name}"
