"""What LiteRT computes, and how close a result must be."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def run_litert(model, inputs, runs=1, reference_kernels=True):
    """The outputs of the last run: from the reference kernels if they can, and with no delegate."""
    if reference_kernels:
        try:
            return _run(model, inputs, runs, OpResolverType.BUILTIN_REF)
        except (RuntimeError, ValueError):
            pass  # The reference resolver lacks some ops, versions and types.
    return _run(model, inputs, runs, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def run_litert_on_xnnpack(model, inputs, runs=1):
    return _run(model, inputs, runs, OpResolverType.AUTO)


def _run(model, inputs, runs, resolver):
    interpreter = Interpreter(
        model_content=model, num_threads=1, experimental_op_resolver_type=resolver
    )
    details = interpreter.get_input_details()
    for detail, array in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for _ in range(runs):
        for detail, array in zip(details, inputs, strict=True):
            if array.size:
                interpreter.set_tensor(detail["index"], _for_litert(array))
        interpreter.invoke()
    return [_read(interpreter, detail["index"]) for detail in interpreter.get_output_details()]


def _for_litert(array):
    # LiteRT would keep the padding of fixed-width strings.
    return array.astype(object) if array.dtype.kind == "S" else array


def _read(interpreter, index):
    detail = next(d for d in interpreter.get_output_details() if d["index"] == index)
    if 0 in detail["shape"]:
        return np.empty(detail["shape"], detail["dtype"])
    array = np.asarray(interpreter.get_tensor(index))
    return array.astype("S") if array.dtype == object else array


def assert_close(actual, expected, quantized, label="output"):
    """Floats may be off by 1e-4 of the largest magnitude, quantised values by one step."""
    if not actual.dtype.kind == expected.dtype.kind == "S":
        assert actual.dtype == expected.dtype, f"{label} is {actual.dtype}, not {expected.dtype}"
    assert actual.shape == expected.shape, f"{label} has shape {actual.shape}, not {expected.shape}"
    if expected.dtype.kind in "fc":
        tolerance = 1e-4 * float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=label)
    elif quantized:
        np.testing.assert_allclose(actual.astype("int64"), expected, rtol=0, atol=1, err_msg=label)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)
