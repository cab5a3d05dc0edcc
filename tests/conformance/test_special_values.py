"""Back ends agree with the CPU kernels on special values, in every case that has a float input.

Each kind of value is planted in a run of its own, once in each input, so no sum overflows in both
directions. cases/special_values.py says what the CPU kernels themselves must give.
"""

import numpy as np
import pytest

from tests.conformance.back_ends import pairs
from tests.conformance.case import all_cases
from tests.conformance.runner import run_gearbox

PLANTS = (np.nan, np.inf, -np.inf, -0.0, 1e30, -1e30)
# With own_kernels off, XNNPACK's kernels for these also multiply a neighbouring pixel by zero.
SPREAD_BY_XNNPACK = ("DEPTHWISE_CONV_2D", "RESIZE_BILINEAR")


def is_float(array):
    return array.dtype.kind == "f" and array.size > 0


CASES = {
    name: case
    for name, case in all_cases().items()
    if not (case.error or case.per_element) and any(map(is_float, case.inputs))
}


def pytest_generate_tests(metafunc):
    cases = {name: list(CASES) for name in ("xnnpack", "gpu", "gpu-vulkan")}
    chosen = pairs(cases, {"gpu": 12, "gpu-vulkan": 6}, metafunc.config)
    metafunc.parametrize(("name", "back_end"), chosen)


def variants_of(back_end, case):
    """Those on the CPU share a test, and so the runs of the CPU kernels."""
    if back_end.startswith("gpu"):
        return [back_end]
    spreads = any(node.name in SPREAD_BY_XNNPACK for node in case.graph.nodes)
    return ["xnnpack", "xnnpack-own", "engine", *([] if spreads else ["xnnpack-plain"])]


def planted(array, value, seed):
    if not is_float(array):
        return array
    result = array.copy()
    with np.errstate(over="ignore"):
        result.reshape(-1)[np.random.default_rng(seed).integers(array.size)] = value
    return result


def assert_agree(case, index, actual, expected, usual, label):
    """Rounding is judged beside the case's `usual` results too."""
    if case.quantizes_at_run_time:
        # Back ends round the activations in their own ways, so only a NaN must agree.
        np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected), label)
    elif expected.dtype.kind in "fc":
        size = float(np.abs(usual[np.isfinite(usual)]).max(initial=0))
        np.testing.assert_allclose(actual, expected, 1e-3, 1e-4 * size, err_msg=label)
    elif case.graph.outputs[index].scale is not None:
        np.testing.assert_allclose(actual.astype("int64"), expected, 0, 1, err_msg=label)
    else:
        np.testing.assert_array_equal(actual, expected, label)


def test_back_ends_agree(gearbox, tmp_path, name, back_end):
    case = CASES[name]

    def run(inputs, back_end):
        return run_gearbox(gearbox, tmp_path, case.model, inputs, back_end)

    ordinary = {variant: run(case.inputs, variant) for variant in variants_of(back_end, case)}
    subjects = [variant for variant, result in ordinary.items() if result.report["delegated_nodes"]]
    if not subjects:
        pytest.skip("the back end takes no node")
    for seed, value in enumerate(PLANTS):
        inputs = [planted(array, value, [seed, index]) for index, array in enumerate(case.inputs)]
        plain = run(inputs, "cpu")
        for variant in subjects:
            subject = run(inputs, variant)
            assert subject.status == plain.status, subject.stderr + plain.stderr
            for index, expected in enumerate(plain.outputs):
                usual, label = (
                    ordinary[variant].outputs[index],
                    f"{variant}, {value}, output {index}",
                )
                assert_agree(case, index, subject.outputs[index], expected, usual, label)
