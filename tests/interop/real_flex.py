"""TensorFlow's own Flex delegate. './dev test-flex' fetches it and runs this file."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers
from numpy.testing import assert_allclose, assert_array_equal

from tests.conformance.cases.control import loop
from tests.conformance.graph import Graph, Tensor, const, op
from tests.interop.models import X, erf, external, policy, run, sums

DATA_TYPES = {"float32": 1, "int32": 3, "string": 7, "int64": 9}
FALLBACKS = {
    "cpu": [],
    "xnnpack": [{"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}],
}

pytestmark = pytest.mark.parametrize("delegate", ["cpu", "xnnpack"])


def field(number, contents):
    """A short length-delimited field of a protocol buffer."""
    return bytes([number << 3 | 2, len(contents)]) + contents


def flex(name, *inputs, out=None, **attributes):
    """A TensorFlow op. Its attributes are all types."""
    node_def = field(1, b"node") + field(2, name.encode()) + field(3, b"in") * len(inputs)
    for key, value in attributes.items():
        node_def += field(5, field(1, key.encode()) + field(2, bytes([6 << 3, DATA_TYPES[value]])))
    options = bytes(flexbuffers.Dumps([name, node_def.decode("ascii")]))
    return op(f"Flex{name}", *inputs, out=out, custom_options=options)


def between_builtins():
    x = Tensor(shape=X.shape)
    result = flex("Erf", op("ADD", x, x), out=Tensor(shape=X.shape), T="float32")
    return Graph(op("ADD", result, result))


@pytest.mark.parametrize("x", [X, X.repeat(3, axis=0)], ids=["as saved", "resized"])
def test_between_builtin_ops(cli, delegate, x):
    cli.model(between_builtins())
    report, output = run(cli, "--delegate", delegate, "--runs", 3, inputs=[x])
    assert_allclose(output, 2 * erf(2 * x), atol=1e-5)
    assert (report["delegated_nodes"] > 0) == (delegate == "xnnpack")


def test_after_a_fallback(cli, library, delegate):
    cli.model(between_builtins())
    failing = external(library(), "fail:invoke")
    settings = cli.write("policy.json", policy(failing, *FALLBACKS[delegate]))
    report, output = run(cli, "--settings", settings)
    assert report["delegate"] == delegate
    assert_allclose(output, 2 * erf(2 * X), atol=1e-5)


def test_strings_pass_both_ways(cli, delegate):
    text = flex("AsString", Tensor("int32", (3,)), out="string", T="int32")
    picked = op("GATHER", text, const([2, 0]), version=2)
    cli.model(Graph(flex("StringLength", picked, out="int32")))
    inputs = [np.array([7, 42, 12345], "int32")]
    assert_array_equal(run(cli, "--delegate", delegate, "--runs", 2, inputs=inputs)[1], [5, 1])


def test_a_tensor_list_goes_through_a_loop(cli, delegate):
    """Converted Keras RNNs have this form."""
    types = {"element_dtype": "float32"}

    def step(items, x):
        return [flex("TensorListPushBack", items, x, **types), op("ADD", x, x)]

    shape = const(list(X.shape))
    empty = flex("EmptyTensorList", shape, const(-1), out="variant", shape_type="int32", **types)
    items, _ = loop(3, step, empty, Tensor(shape=X.shape))
    cli.model(Graph(flex("TensorListStack", items, shape, out="float32", **types)))
    assert_array_equal(run(cli, "--delegate", delegate, "--runs", 2)[1], [X, 2 * X, 4 * X])


def test_a_resource_passes_between_partitions(cli, delegate):
    stack = flex("StackV2", const(4), out=Tensor("resource", (2,)), elem_type="float32")
    pushed = flex("StackPushV2", stack, Tensor(shape=X.shape), out="float32", T="float32")
    again = flex("StackPushV2", stack, op("ADD", pushed, pushed), out="float32", T="float32")
    popped = flex("StackPopV2", stack, out="float32", elem_type="float32")
    cli.model(Graph(op("ADD", again, popped)))
    assert_array_equal(run(cli, "--delegate", delegate)[1], 4 * X)


def test_litert_s_own_xnnpack_crashes_and_is_then_left_out(cli, library, delegate):
    """It casts `context->impl_` to a class of LiteRT's."""
    source = """void* TfLiteXNNPackDelegateCreate(void*); void TfLiteXNNPackDelegateDelete(void*);
        void* tflite_plugin_create_delegate() { return TfLiteXNNPackDelegateCreate(0); }
        void tflite_plugin_destroy_delegate(void* it) { TfLiteXNNPackDelegateDelete(it); }"""
    tensorflow = Path(os.environ["GEARBOX_FLEX_LIBRARY"])
    wrapper = cli.folder / cli.write("wrapper.c", source)
    path = library(tensorflow, f"-Wl,-rpath,{tensorflow.parent}", source=wrapper)
    cli.model(sums())
    settings = cli.write("policy.json", policy(external(path), *FALLBACKS[delegate]))
    arguments = ("--settings", settings, "--state-dir", "state")
    for _ in range(2):
        cli("run", "model.tflite", *arguments, status=-signal.SIGSEGV)
    assert run(cli, *arguments)[0]["delegate"] == delegate
