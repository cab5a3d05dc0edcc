"""Graphs written as expressions.

    op("ADD", floats(2, 3), const(floats(3)), fused_activation_function="RELU")

A tensor that no op writes and that is neither constant nor variable is an input of the model.
"""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

_serial = itertools.count()
_random = np.random.default_rng(0)


@dataclass(eq=False)
class Tensor:
    # A TensorType in lower case: "float32", "int4", "string", "resource"...
    type: str = "float32"
    # The shape in the file, by default that of `data`. An input is resized to the shape of `data`.
    shape: tuple | None = None
    # Values as a NumPy array (int4 unpacked, strings as "S"), or a constant's raw bytes.
    data: np.ndarray | bytes | None = None
    # One number, or one for each index of `axis`.
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    # Blockwise quantisation, with a constant tensor of scales.
    block_size: int = 0
    block_scales: "Tensor | None" = None
    block_zero_points: "Tensor | None" = None
    # A block's size along every axis, or else the axes that the scales run along.
    block_shape: tuple | None = None
    scale_axes: tuple | None = None
    constant: bool = False
    variable: bool = False
    # Store a constant sparsely: () element by element, or a block size for each axis.
    sparse_blocks: tuple | None = None
    shape_signature: tuple | None = None
    name: str | None = None
    producer: "Node | None" = None

    def __post_init__(self):
        if self.shape is None:
            self.shape = getattr(self.data, "shape", ())

    def but(self, **changes):
        """A new tensor like this one."""
        return replace(self, producer=None, **changes)


@dataclass(eq=False)
class Node:
    name: str
    inputs: list
    outputs: list
    options: dict
    version: int
    custom_options: bytes | None
    intermediates: list
    # Nodes run in the order in which they were made.
    serial: int = field(default_factory=lambda: next(_serial))


@dataclass(eq=False)
class Graph:
    """A subgraph. Give one as the value of an option such as `body_subgraph_index`."""

    outputs: list
    # By default, the free tensors in order of first use.
    inputs: list | None = None
    # Nodes to keep although no output depends on them, as op(..., out=[]) returns.
    effects: list = field(default_factory=list)
    # The key of a signature for this graph, whose names are those of the tensors.
    signature: str | None = None

    def __post_init__(self):
        self.outputs = [self.outputs] if isinstance(self.outputs, Tensor) else list(self.outputs)
        found = set()
        pending = [*self.effects, *(output.producer for output in self.outputs)]
        while pending:
            node = pending.pop()
            if node is not None and node not in found:
                found.add(node)
                pending += [operand.producer for operand in node.inputs if operand is not None]
        self.nodes = sorted(found, key=lambda node: node.serial)
        if self.inputs is None:
            used = [operand for node in self.nodes for operand in node.inputs] + self.outputs
            self.inputs = [
                t for t in dict.fromkeys(used) if t and not (t.producer or t.constant or t.variable)
            ]


def op(name, *inputs, out=None, version=1, custom_options=None, intermediates=(), **options):
    """Adds a node and returns its output, a list of outputs, or the node if it has none.

    `name` is a builtin operator, or else a custom one. An input is a Tensor, None to omit it, or
    plain values for a constant. `out` is a Tensor, a type name, or a list of these; the default has
    the type and quantisation of the first input. Options go by their names in the schema, enum
    values by name too: padding="SAME".
    """
    operands = [x if x is None or isinstance(x, Tensor) else const(x) for x in inputs]

    def output(spec):
        if spec is None:
            return like(operands[0])
        return Tensor(spec) if isinstance(spec, str) else spec.but()

    outputs = [output(spec) for spec in (out if isinstance(out, list) else [out])]
    node = Node(name, operands, outputs, options, version, custom_options, list(intermediates))
    for result in outputs:
        result.producer = node
    if not outputs:
        return node
    return outputs if isinstance(out, list) else outputs[0]


def rebuilt(graph, change):
    """A copy of a graph without subgraphs, with `change` applied to a copy of each tensor."""
    copies = {None: None}

    def copy(original):
        if original not in copies:
            copies[original] = change(original.but())
        return copies[original]

    for node in graph.nodes:
        inputs, outputs = [*map(copy, node.inputs)], [*map(copy, node.outputs)]
        twin = replace(node, inputs=inputs, outputs=outputs)
        for result in outputs:
            result.producer = twin
    return Graph([*map(copy, graph.outputs)], [*map(copy, graph.inputs)])


def like(model):
    """An output with the type and quantisation of `model`."""
    return Tensor(model.type, scale=model.scale, zero_point=model.zero_point, axis=model.axis)


def quant(type, scale, zero_point=0, **fields):
    """A quantised output."""
    return Tensor(type, scale=scale, zero_point=zero_point, **fields)


def as_array(values, type=None):
    """Python's numbers become int32 or float32, and text becomes bytes."""
    if type not in (None, "string"):
        return np.asarray(
            values, {"int4": "int8", "int2": "int8", "uint4": "uint8"}.get(type, type)
        )
    array = np.asarray(values)
    if array.dtype.kind == "U":
        return np.asarray(np.char.encode(array))
    if isinstance(values, np.ndarray | np.generic):
        return array
    return array.astype({"i": "int32", "f": "float32"}.get(array.dtype.kind, array.dtype))


def tensor(values, type=None, **fields):
    """An input with the given values."""
    data = as_array(values, type)
    type = type or ("string" if data.dtype.kind == "S" else data.dtype.name)
    return Tensor(type, data=data, **fields)


def const(values, type=None, **fields):
    """A constant, from values or from an input such as floats(3)."""
    source = values if isinstance(values, Tensor) else tensor(values, type)
    return source.but(constant=True, **fields)


def variable(*shape, type="float32", **fields):
    """A tensor that keeps its value between runs."""
    return Tensor(type, shape, variable=True, **fields)


def reseed():
    """Restarts the random values, so that one case's data does not depend on the cases before."""
    global _random
    _random = np.random.default_rng(0)


def floats(*shape, low=-2.0, high=2.0, type="float32", **fields):
    """An input of uniformly random values."""
    return tensor(_random.uniform(low, high, shape), type, **fields)


def ints(*shape, low=-20, high=20, type="int32", **fields):
    """An input of random values from `low` to `high` inclusive."""
    low = max(low, 0) if type.startswith("u") else low
    return tensor(_random.integers(low, high, shape, endpoint=True), type, **fields)


def bools(*shape, **fields):
    return ints(*shape, low=0, high=1, type="bool", **fields)


def strings(*shape, **fields):
    words = np.array([b"", b"a", b"gear", "café".encode(), b"a longer string"])
    return tensor(np.asarray(_random.choice(words, shape)), **fields)


def quantized(*shape, type="int8", scale=0.05, zero_point=0, low=None, high=None, **fields):
    """An input of random stored values, by default over the type's whole range."""
    bits = int(type.lstrip("uint"))
    lowest = 0 if type.startswith("u") else -(2 ** (bits - 1))
    low = lowest if low is None else low
    high = lowest + 2**bits - 1 if high is None else high
    return ints(*shape, low=low, high=high, type=type, scale=scale, zero_point=zero_point, **fields)


def values(type, *shape):
    """A random input of any type, for ops that only move data. 8 and 16 bits are quantised."""
    if type in ("int8", "uint8", "int16"):
        return quantized(*shape, type=type, zero_point={"int8": -3, "uint8": 120, "int16": 0}[type])
    if type in ("bool", "string"):
        return bools(*shape) if type == "bool" else strings(*shape)
    return ints(*shape, type=type) if "int" in type else floats(*shape, type=type)
