"""What is kept in a state folder. Any thread or process may call these."""

import ctypes
import json
import warnings
from collections.abc import Callable
from typing import Any, Literal, Unpack

from ._library import StrPath, c, check, encode, fetch_json, take_text
from .options import Options, Settings, make_options, read_settings

UpdateResult = Literal["stored", "already_held", "not_in_rollout"]


def _export(function: Callable[..., int | None], state_dir: StrPath) -> str:
    lines, notes = ctypes.c_void_p(), ctypes.c_void_p()
    check(function(encode(state_dir), ctypes.byref(lines), ctypes.byref(notes)))
    text = take_text(lines.value)
    for note in json.loads(take_text(notes.value)):
        warnings.warn(note, stacklevel=3)
    return text


def export_events(state_dir: StrPath) -> str:
    """The events of experiments that are not yet acknowledged, as JSON Lines."""
    return _export(c.ExportEvents, state_dir)


def export_update_events(state_dir: StrPath) -> str:
    """The same for what became of updates."""
    return _export(c.ExportUpdateEvents, state_dir)


def acknowledge_events(state_dir: StrPath, lines: str) -> None:
    """Removes the events that are whole lines of `lines`."""
    check(c.AcknowledgeEvents(encode(state_dir), encode(lines)))


def store_update(
    update: Settings, shipped: Settings | None = None, **options: Unpack[Options]
) -> UpdateResult:
    """Has the next runner that is opened with `shipped` and these options try `update`."""
    result = ctypes.c_int32()
    settings = read_settings(shipped), read_settings(update)
    check(c.StoreUpdate(*settings, make_options(options), ctypes.byref(result)))
    results: list[UpdateResult] = ["stored", "already_held", "not_in_rollout"]
    return results[result.value - 1]


def list_quarantines(state_dir: StrPath = "") -> list[dict[str, Any]]:
    """The candidates that launches leave out. By default, those of the default folder."""
    return list(fetch_json(c.ListQuarantines, encode(state_dir)))


def clear_quarantines(state_dir: StrPath = "", candidate: str | None = None) -> None:
    """Forgets what is held against one candidate, or against any."""
    check(c.ClearQuarantines(encode(state_dir), None if candidate is None else encode(candidate)))
