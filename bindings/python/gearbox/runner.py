"""Runs a model on the best back end that works on this device."""

from collections.abc import Mapping
from ctypes import c_char_p
from typing import Any, Literal, Self, Unpack, overload

from numpy.typing import ArrayLike, NDArray

from ._library import array_of, c, check, encode, encode_value, fetch_json
from ._session import Entry, Session
from .errors import InvalidError
from .model import Model, Source, as_model
from .options import Options, Settings, Value, read_settings
from .tensor import Tensor, Tensors

_MAX_TIMEOUT = 1e9


class Signature:
    """One way into a model: its primary subgraph, or a signature.

    Threads may share one. Their runs take turns, and other threads go on during a run.
    """

    def __init__(self, session: Session, entry: Entry) -> None:
        self._session, self._entry = session, entry
        with session.lock:
            inputs, outputs = c.RunnerInputCount(entry.handle), c.RunnerOutputCount(entry.handle)
            self.inputs = Tensors([Tensor(session, entry, i) for i in range(inputs)])
            self.outputs = Tensors([Tensor(session, entry, ~i) for i in range(outputs)])

    @overload
    def run(
        self, inputs: Mapping[str, ArrayLike], /, *, timeout: float | None = None
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(self, *inputs: ArrayLike, timeout: float | None = None) -> list[NDArray[Any]]: ...
    def run(self, *inputs: Any, timeout: float | None = None) -> Any:
        """Takes the inputs in order and gives a list, or takes a dict by name and gives a dict.

        What is carried over is left out of both. The results are new arrays. `timeout` is in
        seconds. If the back end fails and the settings allow it, the next one's answer is given.
        """
        timeout_us = None if timeout is None else int(min(max(timeout, 0), _MAX_TIMEOUT) * 1e6)
        outputs = self._entry.native.run(inputs, timeout_us)
        if outputs is not None:
            return outputs
        with self._session.lock:
            return self._convert_and_run(inputs, timeout_us)

    def allocate(self) -> None:
        """Prepares for resized inputs and sizes the outputs, which a run would otherwise do."""
        with self._session.lock:
            check(c.RunnerAllocate(self._entry.handle))

    def _convert_and_run(self, values: tuple[Any, ...], timeout_us: int | None) -> Any:
        entry = self._entry.native
        if entry.ports is None:
            input_ports, output_ports = (
                tuple((t._port, t._plain_dtype) for t in tensors if not t.is_carried)
                for tensors in (self.inputs, self.outputs)
            )
            entry.ports = input_ports, output_ports
        inputs = [self.inputs[port] for port, _ in entry.ports[0]]
        outputs = [self.outputs[~port] for port, _ in entry.ports[1]]
        names = [tensor.name for tensor in inputs]

        is_by_name = len(values) == 1 and isinstance(values[0], Mapping)
        if is_by_name:
            if values[0].keys() != set(names) or len(values[0]) != len(names):
                raise InvalidError(f"the inputs are {names}, and not {list(values[0])}")
            values = tuple(values[0][name] for name in names)
        elif len(values) != len(inputs):
            raise InvalidError(f"the inputs are {names}, but {len(values)} were given")

        arrays = tuple(map(Tensor._fit, inputs, values))
        results = entry.run(arrays, timeout_us)
        if results is None:
            for tensor, array in zip(inputs, arrays, strict=True):
                tensor._write(array)
            entry.invoke(timeout_us)
            results = [tensor._read() for tensor in outputs]
        if is_by_name:
            return {tensor.name: result for tensor, result in zip(outputs, results, strict=True)}
        return results


class Runner(Signature):
    """Chooses a back end as the settings say, and sets the model up on it, which can take seconds.

    It closes when nothing refers to it, or at the end of a `with` block.
    """

    def __init__(
        self, model: Model | Source, settings: Settings | None = None, **options: Unpack[Options]
    ) -> None:
        session = Session(as_model(model), settings, options)
        super().__init__(session, session.first)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Waits for a run in progress, and for `on_event`. It closes the signatures too."""
        self._session.close()

    @property
    def signature_keys(self) -> list[str]:
        with self._session.lock:
            return list(fetch_json(c.RunnerSignatureKeys, self._entry.handle))

    def signature(self, key: str) -> Signature:
        """Another way into the same model, with the same back end and variables."""
        return Signature(self._session, self._session.entry(key))

    def carry_over(self, output: Tensor, input: Tensor) -> None:
        """From now on, each run gives the output's value to the input. It starts as zeros."""
        with self._session.lock:
            if output._session is not self._session or input._session is not self._session:
                raise InvalidError("both tensors must belong to this runner")
            self._session.forget_ports()
            check(c.TensorCarryOver(output._address, input._address))

    def carry_over_by_name(self) -> None:
        """Carries over all outputs and inputs of signatures that have one name, type and shape."""
        with self._session.lock:
            self._session.forget_ports()
            check(c.RunnerCarryOverByName(self._entry.handle))

    def reset_state(self) -> None:
        """Returns the variables, and what is carried over, to what they were at first."""
        with self._session.lock:
            check(c.RunnerResetState(self._entry.handle))

    def settle(self) -> None:
        """If a better candidate is being set up in the background, waits until it is in use."""
        with self._session.lock:
            check(c.RunnerSettle(self._entry.handle))

    # The rest may be called during another thread's run.

    def cancel(self) -> None:
        """Makes a run in progress raise CancelledError. A model with state needs a `timeout`."""
        check(c.RunnerCancel(self._entry.handle))

    def trim_memory(self) -> None:
        """Frees working memory until the next run."""
        check(c.RunnerTrimMemory(self._entry.handle))

    def replace_settings(self, settings: Settings) -> None:
        """Changes over between two runs. After an error the present settings stay."""
        check(c.RunnerReplaceSettings(self._entry.handle, read_settings(settings)))

    def update_attributes(self, attributes: Mapping[str, Value | None]) -> None:
        """Changes the variables of the policy's conditions, and decides again. None removes one."""
        names = array_of(c_char_p, [encode(name) for name in attributes])
        texts = [None if value is None else encode_value(value) for value in attributes.values()]
        values = array_of(c_char_p, texts)
        check(c.RunnerUpdateAttributes(self._entry.handle, names, values, len(names)))

    def record(self) -> dict[str, Any]:
        """What was decided and why, with the fields of `gearbox run --json`."""
        return dict(fetch_json(c.RunnerRecord, self._entry.handle))

    def log_metric(
        self,
        name: str,
        value: float,
        *,
        better: Literal["lower", "higher"],
        per_device: Literal["mean", "total"] = "mean",
    ) -> None:
        """Adds a value to the events of the experiments that the runner takes part in, if any."""
        kind = {"lower": 1, "higher": 2}[better] | {"mean": 0, "total": 4}[per_device]
        check(c.RunnerLogMetric(self._entry.handle, encode(name), kind, value))


def enable_validation(enabled: bool) -> None:
    """Whether runners that are opened later validate and guard where their settings say nothing."""
    c.EnableValidation(enabled)
