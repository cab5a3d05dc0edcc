"""How far the result of a group of nodes may move when a back end computes them as one.

For floats, each node may err by its own tolerance, and passes on the errors of its inputs times
its derivative. Quantised tensors inside a group must keep their values, and its result may round
either way.
"""

import numpy as np

from tests.random_graphs.tolerance import FUNCTION_ERROR, first_operand, peak

# The size of the derivative by each input, from the inputs and the result.
SLOPES = {
    "ADD": lambda a, b, y: (1, 1),
    "SUB": lambda a, b, y: (1, 1),
    "MAXIMUM": lambda a, b, y: (1, 1),
    "MINIMUM": lambda a, b, y: (1, 1),
    "MUL": lambda a, b, y: (b, a),
    "DIV": lambda a, b, y: (1 / b, y / b),
    "POW": lambda a, b, y: (b * a ** (b - 1), 0),
    "PRELU": lambda a, b, y: (np.maximum(1, np.abs(b)), 0),
    "SQUARED_DIFFERENCE": lambda a, b, y: (2 * (a - b),) * 2,
    "SQUARE": lambda a, y: (2 * a,),
    "SQRT": lambda a, y: (0.5 / y,),
    "RSQRT": lambda a, y: (0.5 * y**3,),
    "HARD_SWISH": lambda a, y: (1.5,),
    "GELU": lambda a, y: (1.2,),
}


def operand(tensor, values):
    """Its values, also if it is a widened constant."""
    if tensor in values:
        return values[tensor].astype("float64")
    return (tensor.producer.inputs[0] if tensor.producer else tensor).data.astype("float64")


def passed_on(node, tolerance, values, errors):
    """What the errors of a node's inputs do to its result."""
    incoming = [errors.get(tensor, 0) for tensor in node.inputs]
    result = values[node.outputs[0]].astype("float64")
    if node.name in SLOPES:
        slopes = SLOPES[node.name](*(operand(t, values) for t in node.inputs), result)
        return sum(np.abs(s) * e for s, e in zip(slopes, incoming, strict=True) if np.any(e))
    largest = [np.max(error) for error in incoming]
    if node.name == "BATCH_MATMUL":
        a, b = (np.abs(operand(t, values)) for t in node.inputs)
        rows = a.sum(-2 if node.options.get("adj_x") else -1).max()
        columns = b.sum(-1 if node.options.get("adj_y") else -2).max()
        return largest[0] * columns + largest[1] * rows
    if node.name == "SOFTMAX":
        return 2 * largest[0] * result
    if node.name == "SUM":
        return largest[0] * values[node.inputs[0]].size / result.size
    # Layers state their gain. The rest move, average or squash values.
    return max(largest) * getattr(tolerance, "gain", 1)


def allowed_drift(groups, tolerances, values, results):
    """A bound for each of `results`, the tensors of groups that were outputs; maybe infinite."""
    bounds = {}
    for group in groups:
        errors = {}
        for node in group:
            (tensor,) = node.outputs
            if node not in tolerances:
                error = np.inf
            elif tensor.type != "float32":
                error = int(tensor in results)
            else:
                x, y, tolerance = first_operand(node, values), values[tensor], tolerances[node]
                with np.errstate(all="ignore"):
                    error = tolerance(x, y) + passed_on(node, tolerance, values, errors)
                # A builtin function may stand in for exact arithmetic.
                if tensor in results:
                    error = error + FUNCTION_ERROR * (1 + peak(x) + np.abs(y))
            (bounds if tensor in results else errors)[tensor] = error
    return bounds
