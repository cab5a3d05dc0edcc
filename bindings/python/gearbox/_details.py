"""The inside of a model's file, in the dicts of LiteRT's Python API."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native, _types
from .model import Model

Details = dict[str, Any]


class Subgraph(NamedTuple):
    tensor_count: int
    inputs: list[int]
    outputs: list[int]


class SignatureDef(NamedTuple):
    """Tensors' indices by name, in a runner's order."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def _int32(values: list[int]) -> NDArray[np.int32]:
    return np.array(values, np.int64).astype(np.int32)


class ModelDetails:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._address = model._handle.address
        subgraphs, signatures = _native.describe_model(self._address)
        self.subgraphs = [Subgraph(*subgraph) for subgraph in subgraphs]
        self.signatures = {
            key: SignatureDef(subgraph, dict(sorted(inputs)), dict(sorted(outputs)))
            for key, subgraph, inputs, outputs in sorted(signatures)
        }
        if not self.subgraphs:
            raise ValueError("the model has no subgraph")

    def tensor(self, index: int, subgraph: int, shape: tuple[int, ...] | None = None) -> Details:
        """`shape` replaces the file's."""
        name, kind, stored, declared, _, quantization, sparsity = _native.describe_tensor(
            self._address, subgraph, index
        )
        dims = stored if shape is None else list(shape)
        scales, zero_points, axis, block_size = quantization
        zero_points = zero_points if scales else []
        details: Details = {
            "name": name,
            "index": int(index),
            "shape": _int32(dims),
            "shape_signature": _int32(declared or dims),
            "dtype": np.bytes_ if kind == "STRING" else _types.dtype_of(kind.lower()).type,
            "quantization": (*scales, *zero_points[:1], 0)[:2] if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": _int32(zero_points),
                "quantized_dimension": axis if scales or block_size else 0,
                "block_size": block_size,
            },
            "sparsity_parameters": {},
        }
        if sparsity:
            order, block_map, levels = sparsity
            details["sparsity_parameters"] = {
                "traversal_order": _int32(order),
                **({"block_map": _int32(block_map)} if block_map else {}),
                "dim_metadata": [
                    {"format": 1, "array_segments": _int32(starts), "array_indices": _int32(places)}
                    if is_sparse
                    else {"format": 0, "dense_size": size}
                    for is_sparse, size, starts, places in levels
                ],
            }
        return details

    def ops(self) -> list[Details]:
        def types(indices: list[int]) -> list[type]:
            return [self.tensor(index, 0)["dtype"] for index in indices if index != -1]

        return [
            {
                "index": index,
                "op_name": name,
                "inputs": _int32(inputs),
                "outputs": _int32(outputs),
                "operand_types": types(inputs),
                "result_types": types(outputs),
            }
            for index, (name, inputs, outputs) in enumerate(_native.describe_ops(self._address))
        ]

    def constant(self, index: int, subgraph: int) -> NDArray[Any] | None:
        """A sparse tensor gives only the values that it stores."""
        data = _native.constant_data(self._address, subgraph, index)
        if data is None:
            return None
        _, kind, shape, *_, sparsity = _native.describe_tensor(self._address, subgraph, index)
        kind = kind.lower()
        if kind in _types.PACKED_BITS:
            return _types.unpack(data, kind, tuple(shape))
        if kind == "string":
            ends = np.frombuffer(data, np.int32, int(np.prod(shape)) + 1, offset=4)
            texts = [bytes(data[ends[i] : ends[i + 1]]) for i in range(len(ends) - 1)]
            return np.array(texts, object).reshape(shape)
        values = np.frombuffer(data, _types.dtype_of(kind))
        return values if sparsity else values[: int(np.prod(shape))].reshape(shape)

    def with_all_outputs(self) -> tuple[Model, list[int]]:
        """A copy whose outputs are followed by every other result of an op, and their indices."""
        indices = list(self.subgraphs[0].outputs)
        results = (index for *_, made in _native.describe_ops(self._address) for index in made)
        for index in sorted(set(results) - set(indices) - {-1}):
            if _native.describe_tensor(self._address, 0, index)[1] not in ("RESOURCE", "VARIANT"):
                indices.append(index)
        return Model(_native.with_outputs(self._address, _int32(indices).tobytes())), indices
