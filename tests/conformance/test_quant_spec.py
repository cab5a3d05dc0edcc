"""Only the version of FULLY_CONNECTED tells a delegate that its options have a quant_spec."""

import pytest

from tests.conformance.case import Case
from tests.conformance.cases.scales import with_spec
from tests.conformance.oracle import assert_close, run_litert
from tests.conformance.runner import run_gearbox


@pytest.mark.parametrize("back_end", ["cpu", "xnnpack", "engine"])
def test_it_counts_even_if_the_model_gives_an_earlier_version(gearbox, tmp_path, back_end):
    case = Case("early", with_spec(version=1))
    result = run_gearbox(gearbox, tmp_path, case.model, case.inputs, back_end)
    assert result.status == 0, result.stderr
    assert_close(result.outputs[0], run_litert(case.model, case.inputs)[0], quantized=False)
