"""Checks a back end on a random graph, without letting errors build up from node to node.

1. The back end runs the graph as an app would have it, free to fuse ops and to reuse memory.
2. It runs the graph with every tensor exposed as an output. Nodes that read the result of a group,
   which may have been fused, get it from the first run.
3. The reference runs each node on the inputs that it had there. So only one op's rounding separates
   the two, and FLOOR or ARG_MAX cannot magnify an earlier difference.
4. The first two runs must give the very same values, but for the results of groups: see drift.py.

In half precision the constants are rounded beforehand, and a node's result may be rounded too. So
may its inputs: the reference runs both ways, since nodes that were refused keep their precision.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from tests.conformance.back_ends import BACK_ENDS
from tests.conformance.graph import Graph, op
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize
from tests.random_graphs.drift import allowed_drift
from tests.random_graphs.generate import generate
from tests.random_graphs.tolerance import first_operand, in_domain, in_half_precision

# A result too small for a normal float32 may be flushed to zero.
UNDERFLOW = float(np.finfo("float32").tiny)


class Gearbox:
    """A back end of the command. Like any runner here, it maps a model and inputs to outputs."""

    def __init__(self, command, delegate, threads=1):
        self.command, self.delegate, self.threads = command, delegate, threads
        self.is_half = BACK_ENDS[delegate].is_half
        # Nodes over all runs: "delegated" and "total".
        self.nodes = Counter()

    def __call__(self, model, inputs):
        with tempfile.TemporaryDirectory() as folder:
            flags = ("--threads", str(self.threads))
            # The second run finds what the first left in memory.
            result = run_gearbox(self.command, Path(folder), model, inputs, self.delegate, 2, flags)
        assert result.status == 0, f"{self.delegate} exited with {result.status}: {result.stderr}"
        self.nodes.update(
            delegated=result.report["delegated_nodes"], total=result.report["total_nodes"]
        )
        return result.outputs


def run(runner, graph):
    outputs = runner(serialize(graph), [tensor.data for tensor in graph.inputs])
    return dict(zip(graph.outputs, outputs, strict=True))


def run_exposed(runner, graph, given):
    """Runs `graph`, in which the readers of the tensors in `given` get those values as inputs."""
    fed = {tensor: tensor.but(data=array) for tensor, array in given.items()}
    copies = {}
    for node in graph.nodes:
        inputs = [fed.get(t) or copies.get(t, t) for t in node.inputs]
        outputs = op(node.name, *inputs, out=node.outputs, **node.options)
        copies.update(zip(node.outputs, outputs, strict=True))
    results = run(runner, Graph([copies[tensor] for tensor in graph.outputs]))
    return {tensor: results[copies[tensor]] for tensor in graph.outputs}


def isolate(node, values):
    """A copy of `node` that reads inputs of the model in place of the tensors in `values`."""
    inputs = [
        t.but(data=values[t], shape=values[t].shape, shape_signature=None) if t in values else t
        for t in node.inputs
    ]
    return op(node.name, *inputs, out=node.outputs, **node.options)


def describe(node, values):
    def operand(t):
        if t is None:
            return "none"
        if t.constant and t.type == "int32" and t.scale is None:
            return str(t.data.tolist())
        shape = list(values[t].shape if t in values else t.shape)
        resized = f" (stored as {list(t.shape)})" if shape != list(t.shape) else ""
        scale = f" scale {t.scale} zero {t.zero_point}" if isinstance(t.scale, float) else ""
        return f"{'' if t in values else 'constant '}{t.type}{shape}{resized}{scale}"

    inputs, outputs = (", ".join(map(operand, tensors)) for tensors in (node.inputs, node.outputs))
    return f"{node.name}({inputs}) -> {outputs} {node.options or ''}"


def difference(actual, expected, tolerance):
    """What is wrong with `actual`, or None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} instead of {expected.dtype}{expected.shape}"
    a, b = actual.astype("float64"), expected.astype("float64")
    with np.errstate(invalid="ignore"):
        wrong = ~((a == b) | (np.isnan(a) & np.isnan(b)) | (np.abs(a - b) <= tolerance + UNDERFLOW))
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0].tolist())
    allowed = np.broadcast_to(tolerance, a.shape)[first]
    return (
        f"{wrong.sum()} of {wrong.size} differ; at {first}, "
        f"{a[first]:.9g} is not within {allowed:.3g} of {b[first]:.9g}"
    )


def to_half(array):
    if array.dtype != "float32":
        return array
    with np.errstate(over="ignore"):
        return np.asarray(array.astype("float16"), "float32")


def find_faults(tolerances, inputs, values, reference):
    """What is wrong, by node, with `values` as the results of the nodes on `inputs`."""
    copies = {node: isolate(node, inputs) for node in tolerances}
    expected = run(reference, Graph([tensor for outputs in copies.values() for tensor in outputs]))
    faults = {}
    for node, outputs in copies.items():
        x = first_operand(node, inputs)
        for tensor, copy in zip(node.outputs, outputs, strict=True):
            tolerance = tolerances[node](x, expected[copy])
            if fault := difference(values[tensor], expected[copy], tolerance):
                faults.setdefault(node, fault)
    return faults


def check(seed, back_end, reference, half=False, family="ops"):
    """Raises AssertionError, or returns how many nodes were "checked" and how many "skipped"."""
    case = generate(seed, family)
    for tensor in (t for node in case.exposed.nodes for t in node.inputs if half and t):
        if tensor.constant:
            tensor.data = to_half(tensor.data)
    fused = run(back_end, case.graph)
    grouped = {node for group in case.groups for node in group}
    given = {tensor: array for tensor, array in fused.items() if tensor.producer in grouped}
    values = {tensor: tensor.data for tensor in case.exposed.inputs}
    values |= run_exposed(back_end, case.exposed, given)
    read = values | given

    rounded = {tensor: to_half(array) for tensor, array in read.items()} if half else read
    nodes = {
        node: in_half_precision(tolerance) if half else tolerance
        for node, tolerance in case.tolerances.items()
        if all(in_domain(rounded[t]) for t in node.inputs if t in values)
    }
    faults = find_faults(nodes, rounded, values, reference)
    if faults and half:
        faults = find_faults({n: case.tolerances[n] for n in faults}, read, values, reference)
    for node, fault in faults.items():
        raise AssertionError(f"{describe(node, values)}: {fault}")

    drift = allowed_drift(case.groups, nodes, read, given)
    for tensor, actual in fused.items():
        bound = drift.get(tensor, 0)
        fault = difference(actual, values[tensor], bound) if np.isfinite(bound).all() else None
        source = describe(tensor.producer, values) if tensor.producer else "an input"
        assert fault is None, f"with fewer outputs, {source}: {fault}"
    return Counter(checked=len(nodes), skipped=len(case.tolerances) - len(nodes))
