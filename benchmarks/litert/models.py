"""What a comparison needs to know of a model: its inputs, its kind and its arithmetic."""

import gzip
import json
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

Array = NDArray[Any]

TYPE_NAMES = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


class CannotRunError(Exception):
    """One side cannot run a model."""


@dataclass
class Input:
    index: int
    values: Array
    is_resized: bool


@dataclass
class Model:
    name: str
    path: Path
    inputs: list[Input]
    # "8-bit", "hybrid" (integer weights and float activations) or "float".
    kind: str
    # Multiply-adds of convolutions and products in the primary subgraph, as the file states them.
    float_work: int
    integer_work: int


def load_array(folder: Path, stem: str) -> Array | None:
    if (path := folder / f"{stem}.npy").exists():
        return np.asarray(np.load(path))
    if (path := folder / f"{stem}.npy.gz").exists():
        with gzip.open(path) as stream:
            return np.asarray(np.load(stream))
    return None


def stored_inputs(folder: Path) -> list[Array]:
    """input_<i>.u8.npy stands for u8 * scale + offset, with both in case.json's input_scale."""
    inputs: list[Array] = []
    while True:
        index = len(inputs)
        if (array := load_array(folder, f"input_{index}")) is not None:
            inputs.append(array)
        elif (pixels := load_array(folder, f"input_{index}.u8")) is not None:
            scale, offset = json.loads((folder / "case.json").read_bytes())["input_scale"][index]
            inputs.append(pixels.astype(np.float32) * np.float32(scale) + np.float32(offset))
        else:
            return inputs


def shape_of(tensor: Any) -> tuple[int, ...]:
    return tuple(tensor.Shape(axis) for axis in range(tensor.ShapeLength()))


def is_float(tensor: Any) -> bool:
    return "float" in TYPE_NAMES[tensor.Type()]


def random_input(tensor: Any, random: np.random.Generator) -> Array:
    """Wide integers are zero, since they may be indices."""
    shape, name = shape_of(tensor), TYPE_NAMES[tensor.Type()]
    if name not in np.sctypeDict:
        raise CannotRunError(f"an input of type {name} cannot be compared")
    dtype = np.dtype(name)
    if dtype.kind in "fc":
        return np.asarray(random.random(shape), dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.itemsize <= 2:
        limits = np.iinfo(dtype)
        return np.asarray(random.integers(limits.min, limits.max, shape, endpoint=True), dtype)
    return np.zeros(shape, dtype)


def product_of(name: str, inputs: list[Any], output: Any) -> tuple[Any, Any, int] | None:
    """The activations, the weights and the multiply-adds of an op that has weights."""

    def size(tensor: Any, start: int = 0, end: int | None = None) -> int:
        return math.prod(shape_of(tensor)[start:end])

    match name:
        case "CONV_2D" | "FULLY_CONNECTED":
            return inputs[0], inputs[1], size(output) * size(inputs[1], 1)
        case "DEPTHWISE_CONV_2D":
            return inputs[0], inputs[1], size(output) * size(inputs[1], 0, -1)
        case "TRANSPOSE_CONV":
            return inputs[2], inputs[1], size(inputs[2], 0, -1) * size(inputs[1])
        case "Convolution2DTransposeBias":
            return inputs[0], inputs[1], size(inputs[0], 0, -1) * size(inputs[1])
        case "BATCH_MATMUL":
            # Whichever of the left side's last two axes is not the output's rows is summed over.
            depth = size(inputs[0], -2) // max(size(output, -2, -1), 1)
            return inputs[0], inputs[1], size(output) * depth
        case "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM":
            weights = sum(size(tensor) for tensor in inputs[1:9] if tensor is not None)
            return inputs[0], inputs[2], size(inputs[0], 0, -1) * weights
    return None


def products(root: Any) -> list[tuple[Any, Any, int]]:
    graph = root.Subgraphs(0)
    found = []
    for op in map(graph.Operators, range(graph.OperatorsLength())):
        code = root.OperatorCodes(op.OpcodeIndex())
        builtin = OP_NAMES.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()), "")
        name = code.CustomCode().decode() if builtin == "CUSTOM" else builtin
        indices = map(op.Inputs, range(op.InputsLength()))
        inputs = [graph.Tensors(index) if index >= 0 else None for index in indices]
        if op.OutputsLength() and (one := product_of(name, inputs, graph.Tensors(op.Outputs(0)))):
            found.append(one)
    return found


def name_of(path: Path) -> str:
    return path.absolute().parent.name if path.name == "model.tflite" else path.stem


def describe(path: Path) -> Model:
    root = schema.Model.GetRootAs(path.read_bytes())
    graph = root.Subgraphs(0)
    indices = [graph.Inputs(position) for position in range(graph.InputsLength())]
    tensors = [graph.Tensors(index) for index in indices]
    random = np.random.default_rng(0)
    arrays = stored_inputs(path.parent) if path.name == "model.tflite" else []
    arrays = arrays or [random_input(tensor, random) for tensor in tensors]
    inputs = [
        Input(index, array, array.shape != shape_of(tensor))
        for index, tensor, array in zip(indices, tensors, arrays, strict=True)
    ]
    work = {"float": 0, "8-bit": 0, "hybrid": 0}
    for activations, weights, count in products(root):
        kind = "float" if is_float(weights) else "hybrid" if is_float(activations) else "8-bit"
        work[kind] += count
    if work["8-bit"] or work["hybrid"]:
        kind = "8-bit" if work["8-bit"] >= work["hybrid"] else "hybrid"
    else:
        has_bytes = any(TYPE_NAMES[tensor.Type()].endswith("int8") for tensor in tensors)
        kind = "8-bit" if has_bytes and not work["float"] else "float"
    if any(one.is_resized for one in inputs):
        work = dict.fromkeys(work, 0)
    return Model(name_of(path), path, inputs, kind, work["float"], work["8-bit"] + work["hybrid"])


def read_model(path: Path) -> Model:
    try:
        return describe(path)
    except (struct.error, ValueError, TypeError, IndexError, KeyError, AttributeError) as error:
        raise CannotRunError(f"it or its inputs cannot be read: {error}") from None
