"""Every op that takes float32 takes float16: each such case of one node is run in both.

The float32 run gets the same numbers, so the two differ only in the last rounding.
"""

import numpy as np
import pytest

from tests.conformance.case import all_cases
from tests.conformance.graph import Graph, op, quantized, rebuilt
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize

# These take their meaning from a type, or have no float16 form.
OTHERS = {"BITCAST", "COMPLEX_ABS", "IMAG", "REAL", "DENSIFY", "LSH_PROJECTION", "NumericVerify"}
# It rounds after each step, as a region of float16 would.
OTHERS |= {"REDUCE_WINDOW"}


def is_float_node(case):
    nodes = case.graph.nodes
    if case.error or case.edit or len(nodes) != 1 or nodes[0].name in OTHERS:
        return False
    if any(t and t.type == "float32" and t.scale is not None for t in nodes[0].inputs):
        return False
    has_subgraph = any("subgraph" in option for option in nodes[0].options)
    return not has_subgraph and any(t and t.type == "float32" for t in nodes[0].inputs)


CASES = {name: case.graph for name, case in all_cases().items() if is_float_node(case)}
CASES["dequantize"] = Graph(op("DEQUANTIZE", quantized(3, 5), out="float32"))


def run_as(type, graph, gearbox, folder):
    def change(t):
        if t.type != "float32":
            return t
        with np.errstate(over="ignore"):
            data = None if t.data is None else t.data.astype("float16").astype(type)
        return t.but(type=type, data=data)

    graph = rebuilt(graph, change)
    (folder / type).mkdir()
    result = run_gearbox(gearbox, folder / type, serialize(graph), [t.data for t in graph.inputs])
    assert result.status == 0, result.stderr
    return result.outputs


@pytest.mark.parametrize("name", CASES)
def test_float16_is_float32_rounded(gearbox, tmp_path, name):
    wide, narrow = (run_as(type, CASES[name], gearbox, tmp_path) for type in ("float32", "float16"))
    for expected, actual, tensor in zip(wide, narrow, CASES[name].outputs, strict=True):
        with np.errstate(over="ignore"):
            rounded = expected.astype("float16") if tensor.type == "float32" else expected
        np.testing.assert_array_equal(actual, rounded, strict=True)
