"""The types of tensors, as NumPy holds them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# By their numbers in the C API. A model file has the same names in capitals.
NAMES = [
    "none", "float32", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8",
    "float16", "float64", "complex128", "uint64", "resource", "variant", "uint32", "uint16", "int4",
    "bfloat16", "int2", "uint4", "float8_e4m3fn", "float8_e5m2",
]  # fmt: skip
# Several values share a byte in a tensor, lowest bits first, and take a byte each in an array.
PACKED_BITS = {"int4": 4, "uint4": 4, "int2": 2}


def dtype_of(name: str) -> np.dtype[Any]:
    if name in PACKED_BITS:
        return np.dtype(np.uint8 if name == "uint4" else np.int8)
    if name in ("bfloat16", "float8_e4m3fn", "float8_e5m2"):
        import ml_dtypes  # It is slow to import, and few models need it.

        scalar: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar)
    return np.dtype(object if name in ("", "none", "string", "resource", "variant") else name)


def range_of(name: str) -> tuple[int, int]:
    """The least and the greatest value of a type of integers."""
    if bits := PACKED_BITS.get(name):
        return (0, 2**bits - 1) if name == "uint4" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    return int(np.iinfo(name).min), int(np.iinfo(name).max)


def pack(values: NDArray[Any], name: str) -> bytes:
    bits = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, bitorder="little")
    return np.packbits(bits[:, : PACKED_BITS[name]], bitorder="little").tobytes()


def unpack(data: bytes | bytearray, name: str, shape: tuple[int, ...]) -> NDArray[Any]:
    width = PACKED_BITS[name]
    # Each value is moved to the top of its byte, so that the shift back extends its sign.
    shifts = np.arange(8 - width, -1, -width, dtype=np.uint8)
    tops = np.frombuffer(data, np.uint8)[:, None] << shifts
    values: NDArray[Any] = tops.view(dtype_of(name)).ravel() >> (8 - width)
    return values[: int(np.prod(shape))].reshape(shape)
