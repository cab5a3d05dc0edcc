"""LiteRT's delegates, which become the candidates of a policy."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from . import _try_delegate
from ._library import LIBRARY_PATH, StrPath

_SECONDS_TO_CREATE = 30


class Delegate:
    """An external delegate's library and options.

    Scripts rely on an exception here to learn that a device is absent. So the delegate is created
    once, in another process. If it crashes or hangs there, validation will rule it out later.
    """

    def __init__(self, library: StrPath, options: Mapping[Any, Any] | None = None) -> None:
        self._path = os.fspath(library)
        if os.sep in self._path:
            self._path = os.path.abspath(self._path)
        self._options = {str(key): str(value) for key, value in (options or {}).items()}
        for key, value in self._options.items():
            if ":" in key or ";" in key + value:
                raise ValueError(f"the option '{key}' has a ';', or a ':' in its key")
        # A frozen app's executable is the app itself.
        if sys.executable and not getattr(sys, "frozen", False):
            self._try()

    def _try(self) -> None:
        arguments = [self._path, json.dumps(self._options), LIBRARY_PATH]
        command = [sys.executable, "-IS", _try_delegate.__file__, *arguments]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS_TO_CREATE
            )
        except subprocess.TimeoutExpired:
            return
        reason = done.stderr.decode(errors="backslashreplace").strip()
        if done.returncode == _try_delegate.CANNOT_LOAD:
            raise OSError(reason)
        if done.returncode == _try_delegate.CANNOT_CREATE:
            raise ValueError(f"{self._path} made no delegate: {reason or 'it gave no reason'}")


def load_delegate(library: StrPath, options: Mapping[Any, Any] | None = None) -> Delegate:
    """Raises OSError if the library cannot be loaded, and ValueError if it makes no delegate."""
    return Delegate(library, options)


def settings_for(delegates: Sequence[Delegate], uses_xnnpack: bool) -> dict[str, Any]:
    cpu = {"delegate": "XNNPACK"} if uses_xnnpack else {"disable_default_delegates": True}
    if not delegates:
        return {} if uses_xnnpack else cpu
    candidates: list[dict[str, Any]] = []
    for position, delegate in enumerate(delegates):
        if not isinstance(delegate, Delegate):
            raise TypeError("a delegate must come from gearbox.interpreter.load_delegate")
        options = ";".join(f"{key}:{value}" for key, value in delegate._options.items())
        external = {"path": delegate._path, "options": options}
        candidates.append({"name": f"delegate-{position}", "external": external})
    if uses_xnnpack:
        candidates.append({"name": "xnnpack", "tflite_settings": cpu})
    return {"policy_version": 1, "candidates": candidates}
