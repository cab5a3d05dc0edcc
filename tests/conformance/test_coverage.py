"""What the installed LiteRT has, read from LiteRT itself. A row fails for each thing that Gearbox
lacks, so an upgrade of the oracle lists its own work."""

import faulthandler
import inspect
import os
import re
import resource
from functools import cache
from pathlib import Path

import ai_edge_litert
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.conformance.case import all_cases
from tests.conformance.graph import Graph, floats, op, rebuilt
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize

ROOT = Path(__file__).parents[2]
OP_TABLE = (ROOT / "runtime/kernels/op_table.inc").read_text()
VERSIONS = {name: int(n) for name, n in re.findall(r"BUILTIN_OP\((\w+), (\d+)\)", OP_TABLE)}


def members(enum):
    return {name: value for name, value in vars(enum).items() if not name.startswith("_")}


CLASSES = {
    name: value
    for name, value in vars(schema).items()
    if inspect.isclass(value) and not hasattr(value, "Pack")
}
OPS = sorted(set(members(schema.BuiltinOperator)) - {"CUSTOM", "DELEGATE"})
TYPES = sorted(
    {name.lower() for name in members(schema.TensorType)} - {"resource", "variant", "string"}
)


@cache
def our_schema():
    """For each enum and union the values of its members, and for each table the slots."""
    files = ("model", "enums", "options", "options2")
    text = re.sub("//.*", "", "".join((ROOT / f"schema/{name}.fbs").read_text() for name in files))
    unions = re.findall(r"union (\w+)", text)
    found = {}
    for kind, name, body in re.findall(r"(table|enum|union) (\w+)[^{]*\{([^}]*)\}", text):
        numbers = found[name] = {"NONE": 0} if kind == "union" else {}
        if kind != "table":
            for member, value in re.findall(r"(\w+)(?: = (\d+))?", body):
                numbers[member] = int(value) if value else max(numbers.values(), default=-1) + 1
            continue
        for field, type in re.findall(r"(\w+): \[?(\w+)[^;]*;", body):
            for suffix in ("type", "") if type in unions else ("",):
                numbers[field.replace("_", "").lower() + suffix] = len(numbers)
    return found


@cache
def litert_fields():
    pattern = r"def (\w+?)Add(\w+)\(builder, \w+\):\s+builder\.Prepend\w+Slot\((\d+),"
    return re.findall(pattern, inspect.getsource(schema))


@pytest.mark.parametrize("name", CLASSES)
def test_the_schema_has(name):
    if hasattr(CLASSES[name], "Init"):
        theirs = {field.lower(): int(n) for table, field, n in litert_fields() if table == name}
    else:
        theirs = members(CLASSES[name])
    assert name in our_schema()
    assert dict(theirs.items() - our_schema()[name].items()) == {}


def load_in_litert(model):
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=model, experimental_op_resolver_type=resolver)


def litert_has_kernel(name, version):
    try:
        load_in_litert(serialize(Graph(op(name, floats(1), version=version))))
    except ValueError as error:
        return "Didn't find op" not in str(error)
    return True


@pytest.mark.parametrize("name", OPS)
def test_no_later_version_of(name):
    ours = VERSIONS.get(name, 0)
    assert [n for n in range(ours + 1, ours + 9) if litert_has_kernel(name, n)] == []


def test_litert_can_be_asked_for_a_version():
    assert litert_has_kernel("ADD", 1)
    assert not litert_has_kernel("ADD", 99)


def test_litert_can_be_asked_for_a_type():
    models = {type: retyped(examples()["SIN"], type) for type in ("bool", "float32")}
    assert run_by_litert(models) == ["float32"]


def test_custom_ops():
    """LiteRT's library names the function that registers each."""
    library = Path(ai_edge_litert.__file__).with_name("libpywrap_litert_common.so").read_bytes()
    names = re.findall(rb"_ZN6tflite3ops6custom\d+Register_(\w+?)(?:_REF)?Ev\0", library)
    missing = {name.decode() for name in names} - set(re.findall(r"CUSTOM_OP\((\w+),", OP_TABLE))
    # odml.update_kv_cache. No resolver has it unless the app adds it.
    assert missing == {"KV_CACHE"}


@cache
def examples():
    """For each op, the graph of its first conformance case that has no other node."""
    found = {}
    for case in all_cases().values():
        graph = case.graph
        if case.error is None and case.edit is None and len(graph.nodes) == 1 and graph.inputs:
            node = graph.nodes[0]
            tensors = [x for x in node.inputs + node.outputs if x is not None]
            is_plain = all(
                x.scale is None and x.sparse_blocks is None and not x.block_scales for x in tensors
            )
            calls = any("subgraph" in option for option in node.options)
            if is_plain and not calls and any(x.type == "float32" for x in tensors):
                found.setdefault(node.name, graph)
    return found


def retyped(graph, type):
    """With `type` for each float32, and constants for the inputs, since only acceptance counts."""

    def change(tensor):
        shape = getattr(tensor.data, "shape", tensor.shape)
        if tensor.type == "float32":
            tensor = tensor.but(type=type)
            if type in ("int8", "uint8", "int16", "int4", "uint4", "int2"):
                tensor = tensor.but(scale=1 / 256)
            if tensor.data is not None:
                tensor = tensor.but(data=b"\1" * 16 * max(int(np.prod(shape)), 1))
        return tensor if tensor.data is None else tensor.but(constant=True, shape=shape)

    return serialize(Graph(rebuilt(graph, change).outputs))


def run_by_litert(models):
    """The keys of the models that run. A child process tries them, since some kernels abort."""
    keys, accepted = list(models), []
    while keys:
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                faulthandler.disable()
                for key in keys:
                    os.write(writer, b"1" if invokes(models[key]) else b"0")
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            answers = pipe.read().decode()
        os.waitpid(child, 0)
        accepted += [key for key, answer in zip(keys, answers, strict=False) if answer == "1"]
        keys = keys[len(answers) + 1 :]
    return accepted


def invokes(model):
    try:
        interpreter = load_in_litert(model)
        interpreter.allocate_tensors()
        interpreter.invoke()
    except (RuntimeError, ValueError):
        return False
    return True


# LiteRT does not check some of their operands, and takes the bytes of any type for float32.
UNCHECKED = {
    "DEQUANTIZE",
    "FAKE_QUANT",
    "LSH_PROJECTION",
    "SVDF",
    "TFLite_Detection_PostProcess",
    "aeq.hadamard_rotation",
}


@pytest.mark.parametrize("name", sorted(examples().keys() - UNCHECKED))
def test_no_further_type_of(gearbox, tmp_path, name):
    models = {type: retyped(examples()[name], type) for type in TYPES}
    results = {
        type: run_gearbox(gearbox, tmp_path, models[type], []) for type in run_by_litert(models)
    }
    assert {type: result.stderr for type, result in results.items() if result.status != 0} == {}
