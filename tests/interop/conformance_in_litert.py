"""The conformance cases that LiteRT gets right, through the plug-in. The GPU's take minutes:

./dev python -m pytest tests/interop/conformance_in_litert.py
"""

import functools

import pytest
from ai_edge_litert import interpreter

from tests.conformance import oracle
from tests.conformance.case import all_cases
from tests.interop.models import external, policy

CASES = {
    name: case
    for name, case in all_cases().items()
    if not (case.error or case.expected or case.twin)
}


@pytest.mark.parametrize("back_end", ["xnnpack", "gpu", "failing"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES.keys())
def test_case(built, cli, library, monkeypatch, case, back_end):
    """With the failing back end, the plug-in runs LiteRT's kernels itself."""
    try:
        expected = oracle.run_litert(case.model, case.inputs, case.runs, reference_kernels=False)
    except (RuntimeError, ValueError):
        pytest.skip("LiteRT's usual kernels cannot run it")
    if case.quantizes_at_run_time and back_end != "failing":
        pytest.skip("back ends quantise activations in ways of their own")
    candidate = {"name": back_end, "tflite_settings": {"delegate": back_end.upper()}}
    if back_end == "failing":
        candidate = external(library(), "takes:all;fail:invoke")
    settings = cli.folder / cli.write("policy.json", policy(candidate))
    path = built("bindings/litert/libgearbox_delegate.so")
    delegates = [interpreter.load_delegate(str(path), {"settings": settings})]
    with_plug_in = functools.partial(interpreter.Interpreter, experimental_delegates=delegates)
    monkeypatch.setenv("GEARBOX_OPENCL_DEVICE", "any")
    monkeypatch.setattr(oracle, "Interpreter", with_plug_in)
    outputs = oracle.run_litert(case.model, case.inputs, case.runs, reference_kernels=False)
    for actual, wanted, tensor in zip(outputs, expected, case.graph.outputs, strict=True):
        oracle.assert_close(actual, wanted, tensor.scale is not None)
