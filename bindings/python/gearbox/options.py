"""What a runner is opened with, beside its model."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from ctypes import c_char_p, c_size_t
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._library import Handle, StrPath, array_of, c, check, create, dims_of, encode, encode_value
from .errors import InvalidError
from .model import Model, Source, as_model

# A policy or bare settings: as a dict, the path of a file, or a file's contents.
Settings: TypeAlias = Mapping[str, Any] | StrPath | bytes
Value: TypeAlias = str | int | float | bool


class Event(TypedDict):
    kind: str
    candidate: str
    outcome: str
    reason: str
    duration_us: float


class Options(TypedDict, total=False):
    """The keywords of `Runner`. docs/python.md describes them. None means the default."""

    state_dir: StrPath | None
    threads: int | None
    max_threads: int | None
    power_state_ms: int | None
    trace: StrPath | None
    signature: str | None
    input_shapes: Mapping[int, Sequence[int]] | None
    samples: Iterable[Sequence[NDArray[Any]]] | None
    on_event: Callable[[Event], object] | None
    attributes: Mapping[str, Value] | None
    device_facts: Mapping[str, Value] | None
    compatibility_db: StrPath | None
    validation_child: StrPath | None
    validation_revision: str | None
    unit_id: str | None
    arms: Mapping[str, str] | None
    dimensions: Mapping[str, Value] | None
    variants: Mapping[str, Model | Source] | None
    model_name: str | None
    update_keys: Sequence[str] | None
    update_libraries: Sequence[StrPath] | None
    update_folders: Sequence[StrPath] | None


# The keywords that are not one key of GearboxOptionsSet each.
_PREFIXES = {"device_facts": "device.", "arms": "arm.", "dimensions": "dimension."}
_LISTS = {
    "update_keys": "update_key",
    "update_libraries": "update_library",
    "update_folders": "update_folder",
}


def read_settings(settings: Settings | None) -> Handle | None:
    if settings is None:
        return None
    if isinstance(settings, str | os.PathLike):
        return Handle(create(c.SettingsFromFile, encode(settings), None), c.SettingsDelete)
    if isinstance(settings, Mapping):
        settings = json.dumps(dict(settings), default=os.fspath, indent=1).encode()
    if not isinstance(settings, bytes):
        raise TypeError(f"settings are a dict, a path or bytes, and not {type(settings).__name__}")
    return Handle(create(c.SettingsFromBuffer, settings, len(settings), None), c.SettingsDelete)


def _keys_and_values(keyword: str, value: Any) -> Iterator[tuple[str, object]]:
    if keyword == "attributes":
        for name, item in value.items():
            if not name.startswith("app."):
                raise InvalidError(f"the attribute '{name}' must be named as in 'app.{name}'")
            yield name, item
    elif keyword in _PREFIXES:
        yield from ((_PREFIXES[keyword] + name, item) for name, item in value.items())
    elif keyword in _LISTS:
        # A lone path would otherwise allow each of its characters, and so "/".
        items = [value] if isinstance(value, str | os.PathLike) else value
        yield from ((_LISTS[keyword], item) for item in items)
    else:
        yield keyword, value


def _apply(handle: Handle, keyword: str, value: Any) -> None:
    if keyword == "input_shapes":
        for position, shape in value.items():
            check(c.OptionsSetInputShape(handle, position, *dims_of(shape)))
    elif keyword == "samples":
        for sample in value:
            if isinstance(sample, np.ndarray):
                raise TypeError("each of the samples is a list with one array for each input")
            inputs = [array.tobytes() for array in sample]
            sizes = array_of(c_size_t, [len(data) for data in inputs])
            check(c.OptionsAddSample(handle, array_of(c_char_p, inputs), sizes, len(inputs)))
    elif keyword == "variants":
        for name, model in value.items():
            if isinstance(model, str | os.PathLike):
                check(c.OptionsSet(handle, encode(f"variant.{name}"), encode(model)))
            else:
                check(c.OptionsAddModelVariant(handle, encode(name), as_model(model)._handle, 0))
    elif keyword != "on_event":
        for key, item in _keys_and_values(keyword, value):
            check(c.OptionsSet(handle, encode(key), encode_value(item)))


def check_keywords(options: Options) -> None:
    for keyword in options:
        if keyword not in Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"there is no option '{keyword}'; there are {known}")


def make_options(options: Options) -> Handle:
    """All but the listener, which must last as long as the runner."""
    check_keywords(options)
    handle = Handle(c.OptionsCreate(), c.OptionsDelete)
    for keyword, value in options.items():
        if value is not None:
            _apply(handle, keyword, value)
    return handle
