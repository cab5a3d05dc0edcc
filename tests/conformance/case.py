"""One table of cases checks every back end. Each file in cases/ adds to it with a list, CASES."""

import importlib
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

from tests.conformance.graph import Graph, as_array, reseed
from tests.conformance.serialize import serialize


@dataclass(eq=False)
class Case:
    """A model with inputs. Without `expected` or `error`, its outputs must match LiteRT's."""

    name: str
    # A Graph, or just its output or list of outputs.
    graph: Graph
    _: KW_ONLY
    # One array for each output, where LiteRT cannot run the model or is wrong.
    expected: list | None = None
    # A graph that LiteRT can run, and that gives the same outputs for the same inputs.
    twin: Graph | None = None
    # Each float is judged by its own size, not by the largest, which may be huge.
    per_element: bool = False
    # The run must end with exit status 1, with this text in its message.
    error: str | None = None
    # The names of delegates that must take every node, and of those that must take none.
    taken_by: tuple | str = ()
    refused_by: tuple | str = ()
    # How often the model is invoked. The last outputs count.
    runs: int = 1
    # Subgraphs that no option names, such as those of further signatures.
    more_graphs: tuple = ()
    # Changes the schema.ModelT before it is written, to make what the builder cannot.
    edit: Callable | None = None
    # False passes over LiteRT's reference kernels, where they abort or are wrong.
    reference_kernels: bool = True

    def __post_init__(self):
        if not isinstance(self.graph, Graph):
            self.graph = Graph(self.graph)
        if self.twin is not None and not isinstance(self.twin, Graph):
            self.twin = Graph(self.twin)
        if self.expected is not None:
            self.expected = [as_array(values) for values in self.expected]
        self.taken_by, self.refused_by = _names(self.taken_by), _names(self.refused_by)
        reseed()

    @cached_property
    def model(self):
        """The bytes of the .tflite file."""
        return serialize(self.graph, *self.more_graphs, edit=self.edit)

    @property
    def quantizes_at_run_time(self):
        """Whether an op has float activations and integer weights."""
        products = ("BATCH_MATMUL", "CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
        return any(
            node.name in products
            and node.outputs[0].type == "float32"
            and node.inputs[1].type in ("int8", "int4")
            for node in self.graph.nodes
        )

    @property
    def inputs(self):
        return [tensor.data for tensor in self.graph.inputs]


def _names(delegates):
    return (delegates,) if isinstance(delegates, str) else tuple(delegates)


def all_cases():
    """Every case, by its name: "<family>/<case>"."""
    cases = {}
    for path in sorted((Path(__file__).parent / "cases").glob("[!_]*.py")):
        reseed()
        for case in importlib.import_module(f"tests.conformance.cases.{path.stem}").CASES:
            name = f"{path.stem}/{case.name}"
            assert name not in cases, f"two cases are called {name}"
            cases[name] = case
    return cases
