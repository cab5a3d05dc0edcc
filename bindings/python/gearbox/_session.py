"""The life of an open runner: its handles, its lock and its listener.

A runner, its signatures and their tensors all refer to one Session, and nothing here refers back.
So the last of them to go closes the runner at once, without waiting for the garbage collector.
"""

import atexit
import contextlib
import json
import logging
import os
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from . import _native
from ._library import Handle, Listener, c, check, create, encode, refuse_closed, take_text
from .model import Model
from .options import Event, Options, Settings, make_options, read_settings


class Entry:
    """One handle on the runner, until that is closed."""

    def __init__(self, lock: _native.Lock, handle: Handle) -> None:
        self._handle: Handle | None = handle
        self.native = _native.Entry(lock, handle.address)

    @property
    def is_open(self) -> bool:
        return self._handle is not None

    @property
    def handle(self) -> Handle:
        return self._handle or refuse_closed()

    def close(self) -> None:
        self.native.close()
        self._handle = None


def _deliver(on_event: Callable[[Event], object], text: str) -> None:
    try:
        on_event(json.loads(text))
    except Exception:
        logging.getLogger("gearbox").exception("on_event failed")


class _Events:
    """Passes events to the app in order, on a thread from which it may call into the runner."""

    def __init__(self, on_event: Callable[[Event], object]) -> None:
        self._thread = thread = ThreadPoolExecutor(1, "gearbox-events")

        def post(_: object, event: int) -> None:
            with contextlib.suppress(RuntimeError):  # The runner or the interpreter has ended.
                thread.submit(_deliver, on_event, take_text(event))

        self.listener = Listener(post)

    def wait(self) -> None:
        with contextlib.suppress(RuntimeError):
            self._thread.submit(int).result()

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):  # The listener itself closed the runner.
            self._thread.shutdown()


class Session:
    def __init__(self, model: Model, settings: Settings | None, options: Options) -> None:
        # Held for whatever the C API allows on one thread at a time.
        self.lock = _native.Lock()
        handle = make_options(options)
        on_event = options.get("on_event")
        self._events = _Events(on_event) if on_event else None
        if self._events:
            check(c.OptionsSetListener(handle, self._events.listener, None))
        self._needed = (model, self._events)
        try:
            address = create(c.RunnerOpen, model._handle, read_settings(settings), handle)
            self.first = Entry(self.lock, Handle(address, c.RunnerDelete, self._needed))
        finally:
            if self._events:
                self._events.wait()
        self.entries = {options.get("signature") or "": self.first}
        _open_sessions.add(self)

    def entry(self, key: str) -> Entry:
        with self.lock:
            if key not in self.entries:
                address = create(c.RunnerOpenSignature, self.first.handle, encode(key))
                self.entries[key] = Entry(self.lock, Handle(address, c.RunnerDelete, self._needed))
            return self.entries[key]

    def forget_ports(self) -> None:
        for entry in self.entries.values():
            entry.native.ports = None

    def close(self) -> None:
        with self.lock:
            for entry in self.entries.values():
                entry.close()
        if self._events:
            self._events.close()


_open_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """A thread of Gearbox's that called a listener during Python's shutdown would never return."""
    for session in list(_open_sessions):
        session.close()


def _after_fork() -> None:
    """The thread that held a lock is gone. The library knows if it was inside the runner."""
    for session in _open_sessions:
        session.lock.reset()


os.register_at_fork(after_in_child=_after_fork)
