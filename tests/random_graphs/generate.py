"""Turns a seed into a graph."""

from dataclasses import dataclass

from tests.conformance.graph import Graph
from tests.random_graphs import tolerance
from tests.random_graphs.builder import DATA_DEPENDENT, Builder
from tests.random_graphs.recipes import (
    blocks,
    elementwise,
    folds,
    layouts,
    linear,
    movement,
    patterns,
    reduction,
)

RECIPES = elementwise.RECIPES | linear.RECIPES | movement.RECIPES | reduction.RECIPES
# Each of these returns how many nodes of some kinds the rewrites must leave of what it added.
REWRITES = folds.RECIPES + layouts.RECIPES + patterns.RECIPES
FAMILIES = ("ops", "rewrites", "blocks")

# A back end may compute one of the second kind within one of the first, and round differently.
ABSORBING = {"BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}
ABSORBING |= {"LOGISTIC"}
ABSORBED = {"ADD", "DIV", "MUL", "SUB", "GELU", "HARD_SWISH", "LOGISTIC", "SOFTMAX", "TANH"}
ABSORBED |= {"LEAKY_RELU", "PRELU"}
# A back end has two kernels for these in float, and chooses by the nodes around them.
TWO_KERNELS = {"GELU", "HARD_SWISH", "LOGISTIC"}


@dataclass
class RandomGraph:
    # As an app would have it: its ends are outputs, and so are a few tensors on the way.
    graph: Graph
    # The same nodes, with every computed tensor an output.
    exposed: Graph
    # By node, except those that only widen constant weights. See tolerance.py.
    tolerances: dict
    # Lists of nodes that may be fused. See drift.py.
    groups: list


def add_ops(g, count):
    weights = [pair[g.main_type != "float32"] for pair in RECIPES.values()]
    for recipe in g.random.choices(list(RECIPES), weights, k=count):
        recipe(g)


def chance_seams(g):
    """The tensors that must be outputs, lest nodes that are in no group together be fused."""
    group_of = {node: index for index, group in enumerate(g.groups) for node in group}
    open_ended, seams = set(), []
    for node, bound in g.tolerances.items():
        reached = [t for t in node.inputs if t in open_ended]
        if node.name in ABSORBED:
            seams += [t for t in reached if group_of.get(t.producer, -1) != group_of.get(node)]
        passes_on = bound is tolerance.exact or node.name.startswith(("RELU", "RESIZE", "QUANT"))
        if node.name in ABSORBING or (reached and passes_on):
            open_ended.update(node.outputs)
    return seams


def group_lone_functions(g):
    grouped = {node for group in g.groups for node in group}
    for node in g.tolerances:
        result = node.outputs[0]
        is_function = node.name in TWO_KERNELS and result.type == "float32"
        if is_function and node not in grouped and DATA_DEPENDENT not in g.shapes[result]:
            g.groups.append([node])
            g.outputs.append(result)


def generate(seed, family="ops"):
    g = Builder(seed)
    if family == "ops":
        add_ops(g, g.between(2, 14))
    else:
        recipes = REWRITES if family == "rewrites" else blocks.RECIPES
        add_ops(g, g.between(0, 2) if family == "rewrites" else 0)
        # Pairs of seeds share a recipe, since odd ones get two threads.
        recipes[seed // 2 % len(recipes)](g)
        if family == "rewrites" and g.chance(0.3):
            g.choice(recipes)(g)
        add_ops(g, g.between(0, 2))
    group_lone_functions(g)

    computed = [tensor for node in g.tolerances for tensor in node.outputs]
    exposed = Graph(computed)
    consumed = {tensor for node in g.tolerances for tensor in node.inputs}
    grouped = {node for group in g.groups for node in group}
    outputs = g.outputs + chance_seams(g)
    for node in g.tolerances:
        # Each node needs one output that leads somewhere. Its others may be left unused.
        rate = 0.02 if node in grouped else 0.15
        chosen = [t for t in node.outputs if g.chance(rate if t in consumed else 0.7)]
        outputs += chosen or ([] if consumed.intersection(node.outputs) else node.outputs[:1])
    outputs = list(dict.fromkeys(outputs + [t for t in exposed.inputs if g.chance(0.03)]))
    g.random.shuffle(outputs)
    return RandomGraph(Graph(outputs, inputs=exposed.inputs), exposed, g.tolerances, g.groups)
