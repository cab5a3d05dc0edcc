"""The C API of libgearbox.so, through ctypes, which releases the GIL in every call."""

import ctypes
import json
import os
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_double, c_float, c_int32, c_size_t, c_uint64, c_void_p
from typing import Any, NoReturn, TypeAlias

from . import errors

StrPath: TypeAlias = str | os.PathLike[str]

LIBRARY_PATH = os.path.join(os.path.dirname(__file__), "libgearbox.so")

Listener = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
Release = ctypes.CFUNCTYPE(None, c_void_p)

_P = c_void_p
# Each function's result and then its parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "Version": (c_char_p,),
    "ErrorCode": (c_int32, _P),
    "ErrorMessage": (c_char_p, _P),
    "ErrorDelete": (None, _P),
    "TextData": (c_char_p, _P),
    "TextDelete": (None, _P),
    "SettingsFromFile": (_P, c_char_p, c_char_p, _P),
    "SettingsFromBuffer": (_P, c_char_p, c_size_t, c_char_p, _P),
    "SettingsDelete": (None, _P),
    "ModelFromFile": (_P, c_char_p, _P),
    "ModelFromBuffer": (_P, c_char_p, c_size_t, Release, _P, _P),
    "ModelFromBundle": (_P, _P, c_char_p, _P),
    "ModelDelete": (None, _P),
    "BundleFromFile": (_P, c_char_p, _P),
    "BundleFromBuffer": (_P, c_char_p, c_size_t, Release, _P, _P),
    "BundleDelete": (None, _P),
    "BundleFileCount": (c_size_t, _P),
    "BundleFileName": (c_char_p, _P, c_size_t),
    "BundleFileSize": (c_uint64, _P, c_size_t),
    "BundleRead": (_P, _P, c_char_p, _P, c_size_t),
    "OptionsCreate": (_P,),
    "OptionsDelete": (None, _P),
    "OptionsSet": (_P, _P, c_char_p, c_char_p),
    "OptionsAddModelVariant": (_P, _P, c_char_p, _P, c_int32),
    "OptionsSetInputShape": (_P, _P, c_size_t, _P, c_size_t),
    "OptionsAddSample": (_P, _P, _P, _P, c_size_t),
    "OptionsSetListener": (_P, _P, Listener, _P),
    "RunnerOpen": (_P, _P, _P, _P, _P),
    "RunnerOpenSignature": (_P, _P, c_char_p, _P),
    "RunnerSignatureKeys": (_P, _P, _P),
    "RunnerDelete": (None, _P),
    "RunnerAllocate": (_P, _P),
    "RunnerCancel": (_P, _P),
    "RunnerTrimMemory": (_P, _P),
    "RunnerCarryOverByName": (_P, _P),
    "RunnerResetState": (_P, _P),
    "RunnerSettle": (_P, _P),
    "RunnerReplaceSettings": (_P, _P, _P),
    "RunnerUpdateAttributes": (_P, _P, _P, _P, c_size_t),
    "RunnerRecord": (_P, _P, _P),
    "RunnerLogMetric": (_P, _P, c_char_p, c_int32, c_double),
    "RunnerInputCount": (c_size_t, _P),
    "RunnerOutputCount": (c_size_t, _P),
    "RunnerInput": (_P, _P, c_size_t),
    "RunnerOutput": (_P, _P, c_size_t),
    "TensorName": (c_char_p, _P),
    "TensorType": (c_int32, _P),
    "TensorRank": (c_size_t, _P),
    "TensorDeclaredDim": (c_int32, _P, c_size_t),
    "TensorScale": (c_float, _P),
    "TensorZeroPoint": (c_int32, _P),
    "TensorByteSize": (c_size_t, _P),
    "TensorIsCarried": (c_int32, _P),
    "TensorHoldData": (_P, _P),
    "MemoryDelete": (None, _P),
    "TensorWrite": (_P, _P, c_char_p, c_size_t),
    "TensorRead": (_P, _P, _P, c_size_t),
    "TensorResize": (_P, _P, _P, c_size_t),
    "TensorCarryOver": (_P, _P, _P),
    "TensorWriteStrings": (_P, _P, _P, _P, c_size_t),
    "TensorReadStrings": (_P, _P, _P, _P, c_size_t),
    "ExportEvents": (_P, c_char_p, _P, _P),
    "ExportUpdateEvents": (_P, c_char_p, _P, _P),
    "AcknowledgeEvents": (_P, c_char_p, c_char_p),
    "StoreUpdate": (_P, _P, _P, _P, _P),
    "ListQuarantines": (_P, c_char_p, _P),
    "ClearQuarantines": (_P, c_char_p, c_char_p),
    "EnableValidation": (None, c_int32),
}
_ERRORS = {
    1: errors.InvalidError,
    2: errors.UnsupportedError,
    3: errors.UnavailableError,
    4: errors.OverLimitError,
    6: errors.CancelledError,
    7: errors.DeadlineExceededError,
}


class _Functions:
    """The functions of the table above, by their names without "Gearbox"."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(LIBRARY_PATH)

    def __getattr__(self, name: str) -> Any:
        function = getattr(self._library, f"Gearbox{name}")
        function.restype, *function.argtypes = _PROTOTYPES[name]
        setattr(self, name, function)
        return function


c = _Functions()


class Handle:
    """Owns a handle of the C API. A call that is given one keeps it alive until it returns."""

    def __init__(self, address: int, delete: Callable[[int], None], keep: object = None) -> None:
        """`keep` is what the library may use until the handle has been deleted."""
        self.address = address
        self._as_parameter_ = c_void_p(address)
        self._delete, self._keep = delete, keep

    def __del__(self) -> None:
        self._delete(self.address)


def check(error: int | None) -> None:
    if error:
        kind, message = _ERRORS.get(c.ErrorCode(error), errors.Error), c.ErrorMessage(error)
        c.ErrorDelete(error)
        raise kind(message.decode())


def refuse_closed() -> NoReturn:
    raise errors.InvalidError("the runner is closed")


def create(function: Callable[..., int | None], *arguments: object) -> int:
    """Calls a function whose last parameter receives a new handle."""
    result = c_void_p()
    check(function(*arguments, ctypes.byref(result)))
    return result.value or 0


def take_text(text: int | None) -> str:
    data: bytes = c.TextData(text)
    c.TextDelete(text)
    return data.decode()


def fetch_json(function: Callable[..., int | None], *arguments: object) -> Any:
    return json.loads(take_text(create(function, *arguments)))


def encode(text: StrPath) -> bytes:
    data = os.fsencode(text)
    if b"\0" in data:
        raise errors.InvalidError(f"{text!r} holds a NUL")
    return data


def encode_value(value: object) -> bytes:
    """A variable's value as a policy writes it."""
    if isinstance(value, bool):
        return b"true" if value else b"false"
    return encode(value if isinstance(value, os.PathLike) else str(value))


def array_of(kind: Any, values: Sequence[object]) -> Any:
    return (kind * len(values))(*values)


def dims_of(shape: Sequence[int]) -> tuple[Any, int]:
    """The arguments `dims` and `rank`."""
    if any(dim != int(dim) or not 0 <= dim < 2**31 for dim in shape):
        raise errors.InvalidError(f"{tuple(shape)} is no shape")
    return array_of(c_int32, [int(dim) for dim in shape]), len(shape)
