"""Every back end agrees with the CPU kernels on random graphs. See check.py for how."""

import numpy as np
import pytest

from tests.conformance.back_ends import BACK_ENDS, pairs
from tests.conformance.oracle import run_litert
from tests.conformance.serialize import serialize
from tests.random_graphs.check import Gearbox, check
from tests.random_graphs.generate import generate

SEEDS = range(150)


def pytest_generate_tests(metafunc):
    if "back_end" in metafunc.fixturenames:
        # A phone's kernels are tuned, which compiles each several times.
        seeds = {name: SEEDS[:30] if "phone" in name else SEEDS for name in BACK_ENDS}
        chosen = pairs(seeds, {"gpu": 2, "gpu-half": 2}, metafunc.config)
        metafunc.parametrize(("seed", "back_end"), chosen)


def test_agrees_with_the_cpu_kernels(gearbox, seed, back_end):
    subject = Gearbox(gearbox, back_end, threads=1 + seed % 2)
    assert check(seed, subject, Gearbox(gearbox, "cpu"), subject.is_half)["checked"] > 0


def test_a_seed_always_gives_the_same_model():
    for seed in range(20):
        assert serialize(generate(seed).graph) == serialize(generate(seed).graph)


@pytest.mark.parametrize("seed", range(20))
def test_the_check_notices_one_wrong_element(seed):
    def faulty(model, inputs):
        outputs = run_litert(model, inputs)
        first = outputs[0].reshape(-1)
        if first.dtype.kind == "f":
            first[-1] += 0.5 * (1 + np.abs(first).max())
        else:
            first[-1] ^= first.dtype.type(16)
        return outputs

    check(seed, run_litert, run_litert)
    with pytest.raises(AssertionError, match=r"^[A-Z].* 1 of \d+ differ"):
        check(seed, faulty, run_litert)
