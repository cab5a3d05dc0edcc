"""One exception for each kind of error of the C API."""


class Error(RuntimeError):
    """Whatever Gearbox raises, apart from Python's own errors for a wrong type or key."""


class InvalidError(Error, ValueError):
    """An argument, a model or settings are wrong, or a model failed to run."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but beyond Gearbox."""


class UnavailableError(Error):
    """A file, plugin, library or device is missing or out of reach."""


class OverLimitError(Error):
    """Too large, or out of memory or storage."""


class CancelledError(Error):
    """The run was stopped by `Runner.cancel`."""


class DeadlineExceededError(Error):
    """The run was stopped by its timeout."""
