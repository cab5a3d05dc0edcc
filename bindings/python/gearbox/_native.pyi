"""The extension module, whose sources are in ../native.

`runner` and `model` are addresses of the C API's handles, and a closed runner's is 0. A port is an
input's position, or the complement of an output's.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Ports: TypeAlias = tuple[tuple[int, np.dtype[Any] | None], ...]
_Names: TypeAlias = list[tuple[str, int]]
# Scales, zero points, the axis and the size of a block.
_Quantization: TypeAlias = tuple[list[float], list[int], int, int]
# The order of traversal, the map of blocks, and each level's format, size, segments and indices.
_Sparsity: TypeAlias = tuple[list[int], list[int], list[tuple[int, int, list[int], list[int]]]]

def run(
    runner: int, inputs: _Ports, arrays: tuple[object, ...], outputs: _Ports, timeout_us: int | None
) -> list[NDArray[Any]] | None:
    """None, and no run, if a dtype is None or an array does not fit as `write` requires."""

def invoke(runner: int, timeout_us: int | None) -> None:
    """Runs on what the tensors hold."""

def write(runner: int, port: int, dtype: np.dtype[Any] | None, array: object) -> bool:
    """False unless the array has that very dtype, and the tensor's shape and layout."""

def read(runner: int, port: int, dtype: np.dtype[Any]) -> NDArray[Any]: ...
def locate(runner: int, port: int) -> tuple[int, tuple[int, ...]]:
    """The address of a tensor's data, and its shape."""

def describe_model(
    model: int,
) -> tuple[list[tuple[int, list[int], list[int]]], list[tuple[str, int, _Names, _Names]]]:
    """Subgraphs as (tensors, inputs, outputs); signatures as (key, subgraph, inputs, outputs)."""

def describe_tensor(
    model: int, subgraph: int, index: int
) -> tuple[str, str, list[int], list[int], bool, _Quantization, _Sparsity | None]:
    """Its name, type, shape, declared shape, whether it is a variable, and the rest."""

def describe_ops(model: int) -> list[tuple[str, list[int], list[int]]]:
    """The name, inputs and outputs of each op of the primary subgraph."""

def constant_data(model: int, subgraph: int, index: int) -> bytearray | None: ...
def with_outputs(model: int, indices: bytes) -> bytes:
    """A copy of the file, whose primary subgraph has these int32 as its outputs."""
