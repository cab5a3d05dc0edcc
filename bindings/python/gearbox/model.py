"""Models, and the bundles that hold them."""

import ctypes
import itertools
import os
from collections.abc import Callable
from typing import Self, TypeAlias

from ._library import Handle, Release, StrPath, c, check, create, encode

Source: TypeAlias = StrPath | bytes | bytearray | memoryview

# The library reads a bytes object in place, perhaps after its runner is closed, until it says so.
_borrowed: dict[int, bytes] = {}
_tickets = itertools.count(1)
_release = Release(_borrowed.pop)


def _open(
    source: Source, from_file: Callable[..., int | None], from_buffer: Callable[..., int | None]
) -> int:
    if isinstance(source, str | os.PathLike):
        return create(from_file, encode(source))
    data = source if isinstance(source, bytes) else memoryview(source).tobytes()
    ticket = next(_tickets)
    _borrowed[ticket] = data
    return create(from_buffer, data, len(data), _release, ticket)


class Model:
    """A verified model, which any number of runners may share.

    The source is a path or the contents of a .tflite file, or of a bundle that holds one model.
    """

    def __init__(self, source: Source) -> None:
        self._adopt(_open(source, c.ModelFromFile, c.ModelFromBuffer))

    def _adopt(self, address: int) -> Self:
        self._handle = Handle(address, c.ModelDelete, _release)
        return self


def as_model(model: Model | Source) -> Model:
    return model if isinstance(model, Model) else Model(model)


class Bundle:
    """A .task file or other zip archive, a .litertlm file, or a model with files zipped onto it."""

    def __init__(self, source: Source) -> None:
        address = _open(source, c.BundleFromFile, c.BundleFromBuffer)
        self._handle = Handle(address, c.BundleDelete, _release)
        self._sizes: dict[str, int] = {
            os.fsdecode(c.BundleFileName(address, position)): c.BundleFileSize(address, position)
            for position in range(c.BundleFileCount(address))
        }

    @property
    def names(self) -> list[str]:
        return list(self._sizes)

    def read(self, name: str) -> bytes:
        data = ctypes.create_string_buffer(self._sizes.get(name, 0))
        check(c.BundleRead(self._handle, encode(name), data, len(data)))
        return data.raw

    def model(self, name: str | None = None) -> Model:
        """Without a name, the only model."""
        address = create(c.ModelFromBundle, self._handle, None if name is None else encode(name))
        return Model.__new__(Model)._adopt(address)
