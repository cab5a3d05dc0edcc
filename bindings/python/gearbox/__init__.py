"""Runs .tflite models on the fastest back end that is right on this device.

    runner = gearbox.Runner("model.tflite", "policy.json")
    [scores] = runner.run(pixels)

`gearbox.interpreter` has LiteRT's API.
"""

from . import _library
from .errors import (
    CancelledError,
    DeadlineExceededError,
    Error,
    InvalidError,
    OverLimitError,
    UnavailableError,
    UnsupportedError,
)
from .model import Bundle, Model
from .options import Event, Options, Settings
from .runner import Runner, Signature, enable_validation
from .state import (
    acknowledge_events,
    clear_quarantines,
    export_events,
    export_update_events,
    list_quarantines,
    store_update,
)
from .tensor import Tensor, Tensors

__version__: str = _library.c.Version().decode()

__all__ = [
    "Bundle",
    "CancelledError",
    "DeadlineExceededError",
    "Error",
    "Event",
    "InvalidError",
    "Model",
    "Options",
    "OverLimitError",
    "Runner",
    "Settings",
    "Signature",
    "Tensor",
    "Tensors",
    "UnavailableError",
    "UnsupportedError",
    "acknowledge_events",
    "clear_quarantines",
    "enable_validation",
    "export_events",
    "export_update_events",
    "list_quarantines",
    "store_update",
]
