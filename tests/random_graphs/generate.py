"""Turns a seed into a graph."""

from dataclasses import dataclass

from tests.conformance.graph import Graph
from tests.random_graphs.builder import Builder
from tests.random_graphs.recipes import elementwise, linear, movement, reduction

RECIPES = elementwise.RECIPES | linear.RECIPES | movement.RECIPES | reduction.RECIPES


@dataclass
class RandomGraph:
    # As an app would have it: its ends are outputs, and so are a few tensors on the way.
    graph: Graph
    # The same nodes, with every computed tensor an output.
    exposed: Graph
    # By node, except those that only widen constant weights. See tolerance.py.
    tolerances: dict


def generate(seed):
    g = Builder(seed)
    weights = [pair[g.main_type != "float32"] for pair in RECIPES.values()]
    for recipe in g.random.choices(list(RECIPES), weights, k=g.between(2, 14)):
        recipe(g)

    computed = [tensor for node in g.tolerances for tensor in node.outputs]
    exposed = Graph(computed)
    consumed = {tensor for node in g.tolerances for tensor in node.inputs}
    outputs = []
    for node in g.tolerances:
        # Each node needs one output that leads somewhere. Its others may be left unused.
        chosen = [t for t in node.outputs if g.chance(0.15 if t in consumed else 0.7)]
        outputs += chosen or ([] if consumed.intersection(node.outputs) else node.outputs[:1])
    outputs += [tensor for tensor in exposed.inputs if g.chance(0.03)]
    g.random.shuffle(outputs)
    return RandomGraph(Graph(outputs, inputs=exposed.inputs), exposed, g.tolerances)
