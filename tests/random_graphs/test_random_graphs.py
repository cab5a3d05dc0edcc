"""Every back end agrees with the CPU kernels on random graphs. See check.py for how."""

import numpy as np
import pytest

from tests.conformance.back_ends import BACK_ENDS, pairs
from tests.conformance.oracle import run_litert
from tests.conformance.serialize import serialize
from tests.random_graphs.check import Gearbox, check
from tests.random_graphs.generate import FAMILIES, generate

SEEDS = {"ops": range(150), "rewrites": range(120), "blocks": range(60)}


def pytest_generate_tests(metafunc):
    if "back_end" in metafunc.fixturenames:
        chosen = []
        for family, seeds in SEEDS.items():
            # Under a pose the kernels are tuned, which compiles each several times.
            by_name = {name: seeds[:30] if one.pose else seeds for name, one in BACK_ENDS.items()}
            # Time on a real GPU is scarce.
            by_name |= {"gpu-own": seeds[:20], "gpu-own-half": seeds[:40]}
            by_name |= {"xnnpack-plain": seeds[:24], "xnnpack-own": seeds[-12:]}
            # Blocks are large, and are there for the CPU engine's kernels.
            if family == "blocks":
                by_name = {n: s for n, s in by_name.items() if n.startswith(("xnnpack", "engine"))}
            samples = {"gpu": 2, "gpu-half": 2 if family == "ops" else 0}
            samples |= {"gpu-vulkan": 1, "gpu-vulkan-half": 1 if family == "ops" else 0}
            chosen += [(family, *pair) for pair in pairs(by_name, samples, metafunc.config)]
        metafunc.parametrize(("family", "seed", "back_end"), chosen)


def test_agrees_with_the_cpu_kernels(gearbox, family, seed, back_end):
    subject = Gearbox(gearbox, back_end, threads=1 + seed % 2)
    assert check(seed, subject, Gearbox(gearbox, "cpu"), subject.is_half, family)["checked"] > 0


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_always_gives_the_same_model(family):
    for seed in range(20):
        assert serialize(generate(seed, family).graph) == serialize(generate(seed, family).graph)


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


@pytest.mark.parametrize("family", ["rewrites", "blocks"])
@pytest.mark.parametrize("seed", range(6))
def test_the_check_notices_a_wrong_fusion(family, seed):
    case = generate(seed, family)
    result = case.graph.outputs.index(case.groups[0][-1].outputs[0])
    runs = []

    def faulty(model, inputs):
        runs.append(run_litert(model, inputs))
        if len(runs) == 1:
            wrong = runs[0][result].reshape(-1)
            if wrong.dtype.kind == "f":
                wrong[-1] += 0.5 * (1 + np.abs(wrong).max())
            else:
                wrong[-1] ^= wrong.dtype.type(16)
        return runs[-1]

    # The second run is given the wrong value, so a later result may be the one that is named.
    with pytest.raises(AssertionError, match=r"^with fewer outputs"):
        check(seed, faulty, run_litert, family=family)
