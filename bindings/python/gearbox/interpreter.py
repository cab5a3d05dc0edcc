"""LiteRT's Python API over a runner. A script changes only its import:

    from gearbox.interpreter import Interpreter

LiteRT names a tensor by its index in a subgraph, and a runner has only inputs and outputs. So this
maps the one to the other, and answers the rest from the model's file. The runner is opened at its
first use, since scripts resize inputs first, and some models cannot be set up before that.
"""

import enum
import logging
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._delegate import Delegate, load_delegate, settings_for
from ._details import Details, ModelDetails, SignatureDef
from ._library import StrPath, dims_of
from .errors import Error, InvalidError
from .model import Model
from .options import Event, Options, Settings, check_keywords
from .runner import Runner, Signature
from .tensor import Tensor, allows

__all__ = [
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "SignatureRunner",
    "load_delegate",
]

_PRIMARY = ""
_MOST_THREADS = 256


class OpResolverType(enum.Enum):
    """The first two run on XNNPACK, and the others on the CPU kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


@dataclass(frozen=True, slots=True)
class _Graph:
    """An open signature or primary subgraph, with its tensors by index."""

    signature: Signature
    entry: _native.Entry
    subgraph: int
    inputs: dict[int, Tensor]
    tensors: dict[int, Tensor]


def _log_fallback(event: Event) -> None:
    if event["kind"] in ("failed", "excluded"):
        logging.getLogger("gearbox").warning("not using %(candidate)s: %(reason)s", event)


def _write(tensor: Tensor, value: ArrayLike) -> None:
    """As strict as LiteRT about the type and the shape."""
    array = np.asarray(value)
    if tensor._type != "string" and array.dtype != tensor.dtype:
        raise InvalidError(f"{tensor._place} is {tensor.dtype}, and not {array.dtype}")
    if array.shape != tensor.shape:
        raise InvalidError(f"{tensor._place} has the shape {tensor.shape}, and not {array.shape}")
    tensor._write(tensor._convert(array))


class Interpreter:
    """`settings` and the keywords of `gearbox.Runner` are additions to LiteRT's arguments.

    The settings, or else the file that GEARBOX_SETTINGS names, replace `experimental_delegates`.
    """

    def __init__(
        self,
        model_path: StrPath | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        settings: Settings | None = None,
        **options: Unpack[Options],
    ) -> None:
        check_keywords(options)
        if bool(model_path) == bool(model_content):
            raise ValueError("give either model_path or model_content")
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"{experimental_op_resolver_type!r} is no OpResolverType")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads is an int of 1 or more, and not {num_threads!r}")
        if isinstance(model_content, str):
            raise TypeError("model_content is bytes; a path goes in model_path")
        try:
            self._model = Model(os.fsdecode(model_path) if model_path else model_content or b"")
        except Error as error:
            raise InvalidError(str(error)) from None
        self._details = ModelDetails(self._model)
        self._output_indices = self._details.subgraphs[0].outputs
        if experimental_preserve_all_tensors:
            self._model, self._output_indices = self._details.with_all_outputs()
        self.experimental_compress_quantization_zero_points = (
            experimental_compress_quantization_zero_points
        )

        if settings is None:
            settings = os.environ.get("GEARBOX_SETTINGS") or None
        if settings is None:
            uses_xnnpack = experimental_op_resolver_type.value <= OpResolverType.BUILTIN.value
            settings = settings_for(experimental_delegates or [], uses_xnnpack)
            if experimental_delegates:
                options.setdefault("on_event", _log_fallback)
        if num_threads is not None:
            options["threads"] = min(num_threads, _MOST_THREADS)
        self._settings, self._options = settings, options

        self._opening = threading.RLock()
        self._runner: Runner | None = None
        self._graphs: dict[str, _Graph] = {}
        self._primary: _Graph | None = None
        # Resizes of the primary subgraph's inputs before it is open, by index.
        self._early_shapes: dict[int, tuple[int, ...]] = {}

    @property
    def runner(self) -> Runner:
        """For what LiteRT lacks, such as `record()`."""
        if self._runner is None:
            self._open_primary()
        assert self._runner is not None
        return self._runner

    def allocate_tensors(self) -> None:
        self._open_primary().signature.allocate()

    def invoke(self) -> None:
        (self._primary or self._open_primary()).entry.invoke(None)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        graph = self._primary or self._open_primary()
        tensor = graph.inputs.get(tensor_index)
        if tensor is None:
            raise self._no_input(tensor_index)
        if not graph.entry.write(tensor._port, tensor._plain_dtype, value):
            with tensor._session.lock:
                _write(tensor, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of an input, an output or a constant."""
        if self._primary and subgraph_index == 0:
            tensor = self._primary.tensors.get(tensor_index)
        else:
            tensor = self._find(tensor_index, subgraph_index)
        if tensor is None:
            constant = self._details.constant(tensor_index, subgraph_index)
            if constant is not None:
                return constant
            if subgraph_index != 0 or tensor_index not in self._open_primary().tensors:
                raise self._not_kept(tensor_index)
            return self.get_tensor(tensor_index)
        if (dtype := tensor._plain_dtype) is not None:
            return tensor._entry.native.read(tensor._port, dtype)
        with tensor._session.lock:
            return tensor._read()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of an input's or an output's memory."""

        def view() -> NDArray[Any]:
            tensor = (self._primary or self._open_primary()).tensors.get(tensor_index)
            if tensor is None:
                constant = self.get_tensor(tensor_index)
                constant.flags.writeable = False
                return constant
            with tensor._session.lock:
                return tensor._view()

        return view

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int] | NDArray[Any], strict: bool = False
    ) -> None:
        if input_index not in self._details.subgraphs[0].inputs:
            raise self._no_input(input_index)
        if np.ndim(tensor_size) != 1:
            raise InvalidError(f"{tensor_size} is no shape")
        shape = tuple(dims_of(list(tensor_size))[0])
        declared = tuple(self._get_tensor_details(input_index, 0)["shape_signature"].tolist())
        if strict and not allows(declared, shape):
            raise InvalidError(f"tensor {input_index} is declared as {declared}, and not {shape}")
        with self._opening:
            if self._primary:
                self._primary.inputs[input_index].resize(shape)
            else:
                self._early_shapes[input_index] = shape

    def reset_all_variables(self) -> None:
        if self._runner:
            self._runner.reset_state()

    def num_subgraphs(self) -> int:
        return len(self._details.subgraphs)

    def get_input_details(self) -> list[Details]:
        return [self._get_tensor_details(i, 0) for i in self._details.subgraphs[0].inputs]

    def get_output_details(self) -> list[Details]:
        return [self._get_tensor_details(i, 0) for i in self._details.subgraphs[0].outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        if not 0 <= subgraph_index < self.num_subgraphs():
            raise ValueError(f"there is no subgraph {subgraph_index} of {self.num_subgraphs()}")
        count = self._details.subgraphs[subgraph_index].tensor_count
        return [self._get_tensor_details(index, subgraph_index) for index in range(count)]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for key, signature in self._details.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The key may be left out if the model has one signature."""
        if signature_key is None and len(self._details.signatures) == 1:
            [signature_key] = self._details.signatures
        return SignatureRunner(self, signature_key)

    # These are private in LiteRT too, but tools call them.

    def _get_ops_details(self) -> list[Details]:
        return self._details.ops()

    def _get_op_details(self, op_index: int) -> Details:
        return self._details.ops()[op_index]

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {"inputs": dict(signature.inputs), "outputs": dict(signature.outputs)}
            for key, signature in self._details.signatures.items()
        }

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        if tensor := self._find(tensor_index, subgraph_index):
            return self._details.tensor(tensor_index, subgraph_index, tensor.shape)
        shape = self._early_shapes.get(tensor_index) if subgraph_index == 0 else None
        return self._details.tensor(tensor_index, subgraph_index, shape)

    def _find(self, index: int, subgraph: int) -> Tensor | None:
        for graph in list(self._graphs.values()):
            if graph.subgraph == subgraph and index in graph.tensors:
                return graph.tensors[index]
        return None

    def _no_input(self, index: int) -> InvalidError:
        inputs = self._details.subgraphs[0].inputs
        return InvalidError(f"tensor {index} is no input; the inputs are {inputs}")

    def _not_kept(self, index: int) -> InvalidError:
        return InvalidError(
            f"tensor {index} is no input, output or constant, so its value is not kept; for the "
            "results of ops in the primary subgraph, pass experimental_preserve_all_tensors=True"
        )

    def _open_primary(self) -> _Graph:
        return self._open(_PRIMARY, self._early_shapes)

    def _open(self, key: str, shapes: Mapping[int, tuple[int, ...]]) -> _Graph:
        """`shapes` are by index, and apply only if the graph is not open yet."""
        with self._opening:
            if key in self._graphs:
                return self._graphs[key]
            subgraph, inputs, outputs = 0, self._details.subgraphs[0].inputs, self._output_indices
            if key != _PRIMARY:
                subgraph, *names = self._details.signatures[key]
                inputs, outputs = (list(indices.values()) for indices in names)
            by_position = {inputs.index(index): shape for index, shape in shapes.items()}
            if self._runner is None:
                options: Options = {**self._options, "signature": key}
                if by_position:
                    options["input_shapes"] = by_position
                self._runner = Runner(self._model, self._settings, **options)
                signature: Signature = self._runner
            else:
                signature = self._runner.signature(key)
                for position, shape in by_position.items():
                    signature.inputs[position].resize(shape)
            written = dict(zip(inputs, signature.inputs, strict=True))
            read = dict(zip(outputs, signature.outputs, strict=True))
            graph = _Graph(signature, signature._entry.native, subgraph, written, read | written)
            self._graphs[key] = graph
            if key == _PRIMARY:
                self._primary = graph
            return graph

    def _key_for(self, key: str, signature: SignatureDef) -> str:
        """A signature of the primary subgraph shares its tensors, as in LiteRT."""
        is_primary = (
            signature.subgraph == 0
            and set(signature.inputs.values()) <= set(self._details.subgraphs[0].inputs)
            and set(signature.outputs.values()) <= set(self._output_indices)
        )
        return _PRIMARY if is_primary else key


class SignatureRunner:
    """Runs one signature: `outputs = runner(x=array)`. It resizes the inputs to fit."""

    def __init__(
        self, interpreter: Interpreter | None = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None:
            raise ValueError("a SignatureRunner needs an interpreter")
        signatures = interpreter._details.signatures
        if signature_key is None or signature_key not in signatures:
            raise ValueError(f"the signatures are {list(signatures)}, and not {signature_key!r}")
        self._interpreter, self._definition = interpreter, signatures[signature_key]
        self._key = interpreter._key_for(signature_key, self._definition)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        indices = self._definition.inputs
        if inputs.keys() != indices.keys():
            raise ValueError(f"the inputs are {list(indices)}, and not {list(inputs)}")
        graph = self._interpreter._graphs.get(self._key) or self._interpreter._open(
            self._key, {indices[name]: np.shape(value) for name, value in inputs.items()}
        )
        with graph.signature._session.lock:
            for name, value in inputs.items():
                tensor = graph.inputs[indices[name]]
                if not graph.entry.write(tensor._port, tensor._plain_dtype, value):
                    tensor.resize(np.shape(value))
                    _write(tensor, value)
            graph.entry.invoke(None)
            outputs = self._definition.outputs
            return {name: graph.tensors[index]._read() for name, index in outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return self._describe(self._definition.inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._describe(self._definition.outputs)

    def _describe(self, indices: dict[str, int]) -> dict[str, Details]:
        return {
            name: self._interpreter._get_tensor_details(index, self._definition.subgraph)
            for name, index in indices.items()
        }


class InterpreterWithCustomOps(Interpreter):
    """The custom ops that LiteRT ships are built in. Others cannot be registered from Python."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any):
        if custom_op_registerers:
            warnings.warn("Gearbox does not call custom_op_registerers", stacklevel=2)
        super().__init__(**kwargs)
