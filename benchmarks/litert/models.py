"""What a comparison needs to know of a model: its inputs, its kind and its arithmetic."""

import gzip
import json
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from benchmarks.litert.engines import Array as Array
from benchmarks.litert.engines import Input

Shape = tuple[int, ...]

TYPE_NAMES = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


class CannotRunError(Exception):
    """One side cannot run a model."""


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
    # What the file stores for those ops' weights. A table that is only looked up is no part of it.
    weight_bytes: int = 0
    # As the file states them.
    input_shapes: list[Shape] = field(default_factory=list)
    output_shapes: list[Shape] = field(default_factory=list)
    batch: int = 1

    def batched(self, batch: int) -> "Model":
        """Repeats each input whose leading size is 1."""
        if batch == 1:
            return self
        if not any(one.values.shape[:1] == (1,) for one in self.inputs):
            raise CannotRunError("no input has a leading size of 1")
        inputs = [
            Input(one.index, one.values.repeat(batch, 0), True)
            if one.values.shape[:1] == (1,)
            else one
            for one in self.inputs
        ]
        floats, integers = self.float_work * batch, self.integer_work * batch
        return replace(self, inputs=inputs, float_work=floats, integer_work=integers, batch=batch)

    def check_batch(self, outputs: list[Array]) -> None:
        """A model whose shapes are fixed inside may accept a batch, and still compute one item."""
        for shape, output in zip(self.output_shapes, outputs, strict=True):
            if self.batch > 1 and shape[:1] == (1,) and output.shape[:1] != (self.batch,):
                raise CannotRunError(f"its outputs do not follow a batch of {self.batch}")

    def other_shapes(self) -> list[list[list[int]]]:
        """Shapes that its inputs might also take: the file's, or these with one axis doubled."""
        present = [list(one.values.shape) for one in self.inputs]
        choices = [[list(shape) for shape in self.input_shapes]]
        for axis in range(3):
            choices.append(
                [[n * 2 if at == axis else n for at, n in enumerate(s)] for s in present]
            )
        return [shapes for shapes in choices if shapes != present]


def with_primary(path: Path, key: str, folder: Path) -> Path:
    """A copy in `folder`, without signatures, whose primary subgraph is that of `key`."""
    data = bytearray(path.read_bytes())
    model = schema.Model.GetRootAs(data)
    signatures = map(model.SignatureDefs, range(model.SignatureDefsLength()))
    index = {one.SignatureKey().decode(): one.SubgraphIndex() for one in signatures}.get(key)
    if index is None:
        raise CannotRunError(f"it has no signature {key!r}")
    subgraphs, definitions = (model._tab.Vector(model._tab.Offset(field)) for field in (8, 18))
    # Each offset counts from its own place.
    [first], [chosen] = (struct.unpack_from("<I", data, subgraphs + 4 * at) for at in (0, index))
    struct.pack_into("<I", data, subgraphs, chosen + 4 * index)
    struct.pack_into("<I", data, subgraphs + 4 * index, first - 4 * index)
    struct.pack_into("<I", data, definitions - 4, 0)
    (folder / path.name).write_bytes(data)
    return folder / path.name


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


def shape_of(tensor: Any) -> Shape:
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


def exported_inputs(path: Path) -> list[Array]:
    """NAME.npz holds an input of NAME_FORM.tflite, as arr_0, arr_1 and so on."""
    sample = path.resolve().with_name(path.resolve().stem.rpartition("_")[0] + ".npz")
    if not sample.is_file():
        return []
    with np.load(sample) as arrays:
        return [arrays[name] for name in arrays if name.startswith("arr_")]


def input_values(path: Path, tensors: list[Any]) -> list[Array]:
    if path.name == "model.tflite" and (stored := stored_inputs(path.parent)):
        return stored
    random = np.random.default_rng(0)
    arrays = [random_input(tensor, random) for tensor in tensors]
    for at, real in enumerate(exported_inputs(path)[: len(arrays)]):
        if (real.shape, real.dtype) == (arrays[at].shape, arrays[at].dtype):
            arrays[at] = real
    return arrays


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


def operators(root: Any) -> Iterator[tuple[str, list[int], int]]:
    """The name, the inputs and the first output of each op in the primary subgraph."""
    graph = root.Subgraphs(0)
    for op in map(graph.Operators, range(graph.OperatorsLength())):
        code = root.OperatorCodes(op.OpcodeIndex())
        builtin = OP_NAMES.get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()), "")
        name = code.CustomCode().decode() if builtin == "CUSTOM" else builtin
        if op.OutputsLength():
            yield name, [op.Inputs(at) for at in range(op.InputsLength())], op.Outputs(0)


def products(root: Any) -> tuple[list[tuple[Any, Any, int]], int]:
    """Each product_of(), and the bytes of the constants that those ops read."""
    graph = root.Subgraphs(0)
    found, buffers = [], set()
    stored_as: dict[int, int] = {}
    for name, indices, output in operators(root):
        inputs = [graph.Tensors(index) if index >= 0 else None for index in indices]
        sources = [stored_as.get(index, index) for index in indices if index >= 0]
        if name in ("DEQUANTIZE", "DENSIFY"):
            stored_as[output] = sources[0]
        elif one := product_of(name, inputs, graph.Tensors(output)):
            found.append(one)
            buffers |= {graph.Tensors(index).Buffer() for index in sources}
    return found, sum(one.DataLength() or one.Size() for one in map(root.Buffers, buffers))


def name_of(path: Path) -> str:
    return path.absolute().parent.name if path.name == "model.tflite" else path.stem


def find_models(places: list[Path], texts: list[str]) -> dict[str, list[Path]]:
    """Those whose names hold one of the texts, by folder. Single files form one more group."""
    groups: dict[str, list[Path]] = {}
    for place in places:
        found = [place] if place.is_file() else sorted(place.rglob("*.tflite"))
        if not found:
            raise CannotRunError(f"there is no .tflite file in {place}")
        if chosen := [path for path in found if any(text in name_of(path) for text in texts)]:
            groups.setdefault(str(place) if len(found) > 1 else "single models", []).extend(chosen)
    if not groups:
        raise CannotRunError("no model's name holds a text of --only")
    return groups


def describe(path: Path) -> Model:
    root = schema.Model.GetRootAs(path.read_bytes())
    graph = root.Subgraphs(0)
    indices = [graph.Inputs(position) for position in range(graph.InputsLength())]
    tensors = [graph.Tensors(index) for index in indices]
    arrays = input_values(path, tensors)
    inputs = [
        Input(index, array, array.shape != shape_of(tensor))
        for index, tensor, array in zip(indices, tensors, arrays, strict=True)
    ]
    work = {"float": 0, "8-bit": 0, "hybrid": 0}
    found, weight_bytes = products(root)
    for activations, weights, count in found:
        kind = "float" if is_float(weights) else "hybrid" if is_float(activations) else "8-bit"
        work[kind] += count
    if work["8-bit"] or work["hybrid"]:
        kind = "8-bit" if work["8-bit"] >= work["hybrid"] else "hybrid"
    else:
        has_bytes = any(TYPE_NAMES[tensor.Type()].endswith("int8") for tensor in tensors)
        kind = "8-bit" if has_bytes and not work["float"] else "float"
    if any(one.is_resized for one in inputs):
        work = dict.fromkeys(work, 0)
    outputs = [graph.Tensors(graph.Outputs(at)) for at in range(graph.OutputsLength())]
    return Model(
        name_of(path), path, inputs, kind, work["float"], work["8-bit"] + work["hybrid"],
        weight_bytes, list(map(shape_of, tensors)), list(map(shape_of, outputs)),
    )  # fmt: skip


def read_model(path: Path) -> Model:
    try:
        return describe(path)
    except (struct.error, ValueError, TypeError, IndexError, KeyError, AttributeError) as error:
        raise CannotRunError(f"it or its inputs cannot be read: {error}") from None
