"""Runs every case on every back end. To pick some: pytest -k 'cpu and binary/add'."""

from functools import cache

import numpy as np

from tests.conformance.back_ends import BACK_ENDS, pairs
from tests.conformance.case import all_cases
from tests.conformance.oracle import assert_close, run_litert, run_litert_on_xnnpack
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize

CASES = all_cases()


@cache
def expected_outputs(case):
    if case.expected is not None:
        return case.expected
    model = case.model if case.twin is None else serialize(case.twin)
    return run_litert(model, case.inputs, case.runs, case.reference_kernels)


def pytest_generate_tests(metafunc):
    # The tolerances here are those of float32. The random graphs check half precision.
    back_ends = [name for name, back_end in BACK_ENDS.items() if not back_end.is_half]
    # Other variants of the kernels differ only in these families.
    tiled = [
        name
        for name in CASES
        if name.startswith(("convolution/", "matrix/", "gpu_edges/", "special_values/"))
    ]
    variants = (
        "gpu-phone",
        "gpu-vulkan-phone",
        "gpu-vulkan-desktop",
        "xnnpack-plain",
        "xnnpack-own",
    )
    chosen = pairs(
        {back_end: tiled if back_end in variants else list(CASES) for back_end in back_ends},
        {
            "gpu": 30,
            "gpu-oclgrind": 24,
            "gpu-vulkan": 30,
            "gpu-vulkan-phone": 4,
            "gpu-vulkan-desktop": 4,
        },
        metafunc.config,
    )
    metafunc.parametrize(("name", "back_end"), chosen)


def test_case(gearbox, tmp_path, name, back_end):
    case, delegate = CASES[name], BACK_ENDS[back_end].delegate
    result = run_gearbox(gearbox, tmp_path, case.model, case.inputs, back_end, case.runs)
    # The sanitizers exit with status 1 too.
    assert "Sanitizer" not in result.stderr, result.stderr
    if case.error is not None:
        assert result.status == 1, result.stderr
        assert case.error in result.stderr
        return

    assert result.status == 0, result.stderr
    is_hybrid = case.quantizes_at_run_time and result.report["delegated_nodes"]
    if delegate in ("xnnpack", "engine") and is_hybrid:
        # XNNPACK quantises activations in a way of its own, in LiteRT too. So does the engine.
        wanted = run_litert_on_xnnpack(case.model, case.inputs, case.runs)
    else:
        wanted = expected_outputs(case)
    outputs = zip(result.outputs, wanted, case.graph.outputs, strict=True)
    for index, (actual, expected, tensor) in enumerate(outputs):
        assert_close(actual, expected, tensor.scale is not None, f"output {index}")
        if case.per_element:
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)
    if delegate in case.taken_by:
        assert result.report["delegated_nodes"] == result.report["total_nodes"]
    if delegate in case.refused_by:
        assert result.report["delegated_nodes"] == 0
