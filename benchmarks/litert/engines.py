"""How worker.py drives each library. An engine imports its own, as the others may be absent."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Input:
    index: int
    values: Array
    is_resized: bool


@dataclass
class Job:
    engine: str
    model: str
    threads: int
    # Of each: its tensor's index, the file of its bytes, its type and shape, and whether that shape
    # differs from the model's. This spares asking the library while the start-up is timed.
    inputs: list[tuple[int, str, str, list[int], bool]]
    scratch: str
    # If not empty: a model to run beforehand, and an .npz file for the first run's outputs.
    primer: str = ""
    outputs: str = ""
    # The rest is for LiteRT. If there are `first_shapes`, it runs at those and is then resized.
    has_default_delegate: bool = True
    plugin: str = ""
    plugin_options: dict[str, str] = field(default_factory=dict)
    first_shapes: list[list[int]] = field(default_factory=list)

    def read_inputs(self) -> list[Input]:
        return [
            Input(index, np.fromfile(path, dtype).reshape(shape), is_resized)
            for index, path, dtype, shape, is_resized in self.inputs
        ]


class Engine(Protocol):
    """Its constructor loads the library, which is no part of the start-up."""

    def open(self, inputs: list[Input]) -> None: ...

    def run(self) -> float:
        """Returns the time of the invocation alone."""

    def outputs(self) -> list[Array]: ...


def timed(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


class LiteRt:
    def __init__(self, job: Job) -> None:
        from ai_edge_litert import interpreter

        self.job, self.library = job, interpreter
        self.delegates = (
            [interpreter.load_delegate(job.plugin, job.plugin_options)] if job.plugin else []
        )

    def open(self, inputs: list[Input]) -> None:
        job, resolvers = self.job, self.library.OpResolverType
        self.interpreter = self.library.Interpreter(
            job.model,
            num_threads=job.threads,
            experimental_delegates=self.delegates,
            experimental_op_resolver_type=resolvers.AUTO
            if job.has_default_delegate
            else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        if job.first_shapes:
            pairs = zip(inputs, job.first_shapes, strict=True)
            self.allocate([Input(i.index, np.zeros(s, i.values.dtype), True) for i, s in pairs])
            self.run()
            inputs = [Input(one.index, one.values, True) for one in inputs]
        self.allocate(inputs)

    def allocate(self, inputs: list[Input]) -> None:
        self.inputs = inputs
        for one in inputs:
            if one.is_resized:
                self.interpreter.resize_tensor_input(one.index, one.values.shape)
        self.interpreter.allocate_tensors()

    def set_inputs(self) -> None:
        for one in self.inputs:
            self.interpreter.set_tensor(one.index, one.values)

    def run(self) -> float:
        # A run may reuse the memory of its inputs.
        self.set_inputs()
        return timed(self.interpreter.invoke)

    def outputs(self) -> list[Array]:
        details = self.interpreter.get_output_details()
        return [self.interpreter.get_tensor(one["index"]) for one in details]


class OpenVino:
    def __init__(self, job: Job) -> None:
        # Importing its conversion tool would report usage. The package does without it.
        absent: Any = None
        sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = absent
        import openvino

        self.job, self.library = job, openvino

    def open(self, inputs: list[Input]) -> None:
        core = self.library.Core()
        model = core.read_model(self.job.model)
        if model.is_dynamic() or any(one.is_resized for one in inputs):
            model.reshape({at: list(one.values.shape) for at, one in enumerate(inputs)})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": self.job.threads,
            # Its default is bfloat16 where the processor has that.
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        self.request = core.compile_model(model, "CPU", settings).create_infer_request()
        for at, one in enumerate(inputs):
            self.request.set_input_tensor(at, self.library.Tensor(one.values))
        # The subclass's method spends time in Python on its arguments.
        self.infer = self.library.InferRequest.__base__.infer

    def run(self) -> float:
        share_outputs, decode_strings = True, False
        return timed(self.infer, self.request, {}, share_outputs, decode_strings)

    def outputs(self) -> list[Array]:
        return [np.array(tensor.data) for tensor in self.request.output_tensors]


class Mnn:
    def __init__(self, job: Job) -> None:
        import MNN

        self.job, self.library = job, MNN
        self.types = {
            "float32": MNN.Halide_Type_Float,
            "int32": MNN.Halide_Type_Int,
            "uint8": MNN.Halide_Type_Uint8,
        }

    def converted(self) -> str:
        # The `mnnconvert` command wraps this module, and reports usage.
        import _tools

        path = Path(self.job.scratch, "model.mnn")
        if not path.exists():
            files = ["--modelFile", self.job.model, "--MNNModel", str(path)]
            _tools.mnnconvert(["mnnconvert", "-f", "TFLITE", "--keepInputFormat", "1", *files])
        if not path.exists():
            sys.exit("its converter refuses the model")
        return str(path)

    def host_tensor(self, array: Array) -> Any:
        layout = self.library.Tensor_DimensionType_Tensorflow
        return self.library.Tensor(array.shape, self.types[array.dtype.name], array, layout)

    def open(self, inputs: list[Input]) -> None:
        from ai_edge_litert import schema_py_generated as schema

        if other := {one.values.dtype.name for one in inputs} - set(self.types):
            sys.exit(f"its Python interface takes no {other.pop()} input")
        graph = schema.Model.GetRootAs(Path(self.job.model).read_bytes()).Subgraphs(0)
        self.net = self.library.Interpreter(self.converted())
        settings = {"backend": "CPU", "numThread": self.job.threads, "precision": "normal"}
        self.session = self.net.createSession(settings)
        self.copies = []
        for one in inputs:
            name = graph.Tensors(one.index).Name().decode()
            tensor = self.net.getSessionInput(self.session, name)
            shape = one.values.shape
            # The converter puts an image's channels first.
            if (
                tensor.getDimensionType() == self.library.Tensor_DimensionType_Caffe
                and len(shape) == 4
            ):
                shape = (shape[0], shape[3], shape[1], shape[2])
            if one.is_resized:
                self.net.resizeTensor(tensor, shape)
            self.copies.append((tensor, self.host_tensor(one.values)))
        self.net.resizeSession(self.session)

    def run(self) -> float:
        for tensor, host in self.copies:
            tensor.copyFrom(host)
        return timed(self.net.runSession, self.session)

    def outputs(self) -> list[Array]:
        arrays = []
        for tensor in self.net.getSessionOutputAll(self.session).values():
            host = self.library.Tensor(tensor, self.library.Tensor_DimensionType_Tensorflow)
            tensor.copyToHostTensor(host)
            arrays.append(np.array(host.getNumpyData()))
        return arrays


ENGINES: dict[str, Callable[[Job], Engine]] = {"LiteRT": LiteRt, "OpenVINO": OpenVino, "MNN": Mnn}
