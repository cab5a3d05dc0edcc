"""A runner's inputs and outputs."""

import ctypes
from collections.abc import Iterator, Sequence
from ctypes import c_char_p, c_size_t, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _types
from ._library import Handle, array_of, c, check, dims_of
from ._session import Entry, Session
from .errors import InvalidError, UnsupportedError


class Tensor:
    """An input or an output. A real value is `scale * (stored - zero_point)`, if `scale` is not 0.

    Strings are arrays of bytes objects. Integers of 2 and 4 bits take a byte each.
    """

    def __init__(self, session: Session, entry: Entry, port: int) -> None:
        self._session, self._entry, self._port = session, entry, port
        address = self._address
        self.name: str = c.TensorName(address).decode()
        self._type = _types.NAMES[c.TensorType(address)]
        self.dtype: np.dtype[Any] = _types.dtype_of(self._type)
        self.scale: float = c.TensorScale(address)
        self.zero_point: int = c.TensorZeroPoint(address)
        # None unless an array has the tensor's very bytes.
        is_plain = not self.dtype.hasobject and self._type not in _types.PACKED_BITS
        self._plain_dtype = self.dtype if is_plain else None
        self._last_view: tuple[object, NDArray[Any]] | None = None

    def __repr__(self) -> str:
        shape = self.shape if self._entry.is_open else "closed"
        return f"<gearbox.Tensor {self.name!r} {self._type} {shape}>"

    @property
    def shape(self) -> tuple[int, ...]:
        """An output's follows a resized input at the next `allocate` or `run`."""
        return self._entry.native.locate(self._port)[1]

    @property
    def declared_shape(self) -> tuple[int, ...]:
        """With -1 for each dimension that the model declares free."""
        with self._session.lock:
            return tuple(c.TensorDeclaredDim(self._address, i) for i in range(len(self.shape)))

    @property
    def is_carried(self) -> bool:
        with self._session.lock:
            return bool(c.TensorIsCarried(self._address))

    def resize(self, shape: Sequence[int]) -> None:
        """Changes any dimension of an input. `run` changes the free ones by itself."""
        with self._session.lock:
            check(c.TensorResize(self._address, *dims_of(shape)))

    def read_state(self) -> NDArray[Any]:
        """A copy of the value that is carried over."""
        with self._session.lock:
            self._require_carried()
            return self._read()

    def write_state(self, value: ArrayLike) -> None:
        """Replaces the value that is carried over to this input."""
        with self._session.lock:
            self._require_carried()
            self._write(self._fit(value))

    # The rest needs the session's lock.

    @property
    def _address(self) -> int:
        find = c.RunnerInput if self._port >= 0 else c.RunnerOutput
        return int(find(self._entry.handle, max(self._port, ~self._port)))

    @property
    def _place(self) -> str:
        kind = "input" if self._port >= 0 else "output"
        return f"{kind} {max(self._port, ~self._port)} '{self.name}'"

    def _require_carried(self) -> None:
        if not self.is_carried:
            raise InvalidError(f"{self._place} is not carried over")

    def _convert(self, value: ArrayLike) -> NDArray[Any]:
        """Changes the width of numbers, but never their meaning."""
        if self._type == "string":
            return np.asarray(value, object)
        array = np.asarray(value)
        if array.dtype != self.dtype:
            source, target = _kind_of(array.dtype), _kind_of(self.dtype)
            is_literal = not hasattr(value, "dtype") and source in "iu" and target != "b"
            if source != target and not is_literal and array.size > 0:
                raise InvalidError(f"{self._place} is {self._type}, and not {array.dtype}")
        if self.dtype.kind in "iu" and array.size and array.dtype is not self._plain_dtype:
            least, greatest = _types.range_of(self._type)
            if array.min() < least or array.max() > greatest:
                raise InvalidError(f"{self._place} takes values from {least} to {greatest}")
        # A view has the very dtype object, which an array that was unpickled may lack.
        return np.require(array, self.dtype, ["C", "A"]).view(self.dtype)

    def _fit(self, value: ArrayLike) -> NDArray[Any]:
        """Converts the value, and gives the free dimensions its sizes."""
        array = self._convert(value)
        if array.shape != self.shape:
            declared = self.declared_shape
            if not allows(declared, array.shape):
                raise InvalidError(
                    f"{self._place} has the shape {declared}, and not {array.shape}; "
                    "to change a dimension that the model does not declare free, call its resize()"
                )
            self.resize(array.shape)
        return array

    def _write(self, array: NDArray[Any]) -> None:
        """Of an array that `_convert` gave, and that has the tensor's shape."""
        if self._entry.native.write(self._port, self._plain_dtype, array):
            return
        if self._type == "string":
            texts = [self._as_bytes(item) for item in array.flat]
            sizes = array_of(c_size_t, [len(text) for text in texts])
            check(c.TensorWriteStrings(self._address, array_of(c_char_p, texts), sizes, len(texts)))
        elif self._type in _types.PACKED_BITS:
            data = _types.pack(array, self._type)
            check(c.TensorWrite(self._address, data, len(data)))
        else:
            raise UnsupportedError(f"{self._place} is a {self._type}, which no array can hold")

    def _as_bytes(self, item: object) -> bytes:
        if not isinstance(item, str | bytes):
            raise InvalidError(f"{self._place} holds strings, and not {type(item).__name__}")
        return item.encode() if isinstance(item, str) else item

    def _read(self) -> NDArray[Any]:
        if self._plain_dtype is not None:
            return self._entry.native.read(self._port, self._plain_dtype)
        if self._type == "string":
            array = np.empty(self.shape, object)
            starts, sizes = (c_void_p * array.size)(), (c_size_t * array.size)()
            check(c.TensorReadStrings(self._address, starts, sizes, array.size))
            for i, (start, size) in enumerate(zip(starts, sizes, strict=True)):
                array.flat[i] = ctypes.string_at(start, size)
            return array
        if self._type in _types.PACKED_BITS:
            data = ctypes.create_string_buffer(c.TensorByteSize(self._address))
            check(c.TensorRead(self._address, data, len(data)))
            return _types.unpack(data.raw, self._type, self.shape)
        raise UnsupportedError(f"{self._place} is a {self._type}, which no array can hold")

    def _view(self) -> NDArray[Any]:
        """The tensor's own memory, which the array keeps allocated if the tensor leaves it."""
        where = self._entry.native.locate(self._port)
        if self._last_view is None or self._last_view[0] != where:
            if self._plain_dtype is None:
                raise UnsupportedError(f"{self._place} is {self._type}, which can only be copied")
            if not (size := c.TensorByteSize(self._address)):
                return np.empty(where[1], self.dtype)
            memory = SimpleNamespace(
                __array_interface__={"data": (where[0], False), "shape": (size,), "typestr": "|u1"},
                hold=Handle(c.TensorHoldData(self._address), c.MemoryDelete),
            )
            self._last_view = where, np.asarray(memory).view(self.dtype).reshape(where[1])
        return self._last_view[1].view()


def allows(declared: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether the shape differs only in free dimensions."""
    return len(declared) == len(shape) and all(
        allowed in (-1, size) for allowed, size in zip(declared, shape, strict=True)
    )


def _kind_of(dtype: np.dtype[Any]) -> str:
    return "f" if dtype.name.startswith(("bfloat", "float")) else dtype.kind


class Tensors:
    """Inputs or outputs, by position or by name."""

    def __init__(self, tensors: list[Tensor]) -> None:
        self._tensors = tensors
        self._by_name = {tensor.name: tensor for tensor in reversed(tensors)}

    def __repr__(self) -> str:
        return repr(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._tensors)

    def __getitem__(self, which: int | str) -> Tensor:
        if not isinstance(which, str):
            return self._tensors[which]
        if which not in self._by_name:
            raise KeyError(f"there is no '{which}' among {[tensor.name for tensor in self]}")
        return self._by_name[which]
