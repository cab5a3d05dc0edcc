"""An interpreter that has been resized gives the very bytes that a new one gives."""

import subprocess

import pytest

from tests.conformance.case import all_cases
from tests.conformance.serialize import serialize
from tests.random_graphs.generate import generate

# These change from run to run by design.
STATEFUL = ("ASSIGN_VARIABLE", "MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM")


def conformance_models():
    return {
        name.replace("/", "-"): case.model
        for name, case in all_cases().items()
        if case.error is None and not any(node.name in STATEFUL for node in case.graph.nodes)
    }


def random_models():
    return {
        f"{family}-{seed}": serialize(generate(seed, family).graph)
        for family, count in {"ops": 300, "rewrites": 100, "blocks": 10}.items()
        for seed in range(count)
    }


@pytest.mark.parametrize("make_models", [conformance_models, random_models])
def test_nothing_outlives_a_resize(gearbox, tmp_path, make_models):
    models = make_models()
    for name, model in models.items():
        (tmp_path / name).write_bytes(model)
    program = gearbox.parent.parent / "tests/random_graphs/resize_check"
    done = subprocess.run([program, *models], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 2 * len(models)
