"""The extension module, whose sources are in ../native.

`runner` and `model` are addresses of the C API's handles. A port is an input's position, or the
complement of an output's.
"""

from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Ports: TypeAlias = tuple[tuple[int, np.dtype[Any] | None], ...]
_Names: TypeAlias = list[tuple[str, int]]
# Scales, zero points, the axis and the size of a block.
_Quantization: TypeAlias = tuple[list[float], list[int], int, int]
# The order of traversal, the map of blocks, and each level's format, size, segments and indices.
_Sparsity: TypeAlias = tuple[list[int], list[int], list[tuple[int, int, list[int], list[int]]]]

class Lock:
    """Recursive. A thread that waits for it can be interrupted."""

    def __enter__(self) -> None: ...
    def __exit__(self, *_: object) -> None: ...
    def reset(self) -> None:
        """Frees it in a forked child, where the thread that held it is gone."""

class Entry:
    """One way into a runner. All methods but `close` take the lock."""

    # The inputs and outputs of `run`. None: not worked out.
    ports: tuple[_Ports, _Ports] | None
    def __new__(cls, lock: Lock, runner: int) -> Self: ...
    def run(self, arrays: tuple[object, ...], timeout_us: int | None) -> list[NDArray[Any]] | None:
        """None, and no run, if `ports` or a dtype is None, or if `write` would refuse an array."""

    def invoke(self, timeout_us: int | None) -> None:
        """Runs on what the tensors hold."""

    def write(self, port: int, dtype: np.dtype[Any] | None, array: object) -> bool:
        """False unless the array has that very dtype, and the tensor's shape and layout."""

    def read(self, port: int, dtype: np.dtype[Any]) -> NDArray[Any]: ...
    def locate(self, port: int) -> tuple[int, tuple[int, ...]]:
        """The address of a tensor's data, and its shape."""

    def close(self) -> None:
        """Makes the others raise an error. The caller holds the lock."""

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
