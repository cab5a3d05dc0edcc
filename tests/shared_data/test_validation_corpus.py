"""Validation on the corpus, read in place from the shared folder. For ./dev test-gpu."""

import json
import os
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(os.environ.get("GEARBOX_SHARED", Path(__file__).parents[3] / "shared"))
HALF = {"delegate": "GPU", "gpu_settings": {"is_precision_loss_allowed": True}}
CANDIDATES = {
    "gpu-fp16": {"tflite_settings": HALF},
    "gpu-fp32": {"tflite_settings": {"delegate": "GPU"}},
    "xnnpack": {"tflite_settings": {"delegate": "XNNPACK"}},
    "liar": {"plugin": "FaultPlugin", "options": [{"key": "fault", "value": "lie"}]},
}


@pytest.fixture
def run(gearbox, tmp_path, pytestconfig):
    """Runs a case under some of the candidates, checks its outputs, and gives the verdicts."""
    if not pytestconfig.getoption("--all-gpu") or not (SHARED / "corpus").is_dir():
        pytest.skip(f"needs --all-gpu and {SHARED / 'corpus'}")
    checker = runpy.run_path(str(SHARED / "tools/check_corpus.py"))

    def run(case, *names):
        facts = json.loads((case / "case.json").read_text())
        candidates = [{"name": name, **CANDIDATES[name]} for name in names]
        policy = {
            "policy_version": 1,
            "candidates": candidates,
            "validation": {"timeout_ms": 10**6},
        }
        (tmp_path / "policy.json").write_text(json.dumps(policy))
        words = [gearbox, "run", case / "model.tflite", "--settings", "policy.json", "--json"]
        for position, array in enumerate(checker["load_inputs"](case, facts)):
            np.save(tmp_path / f"{position}.npy", array)
            words += ["--input", f"{position}.npy"]
        environment = os.environ | {"GEARBOX_OPENCL_DEVICE": "any"}
        output = subprocess.check_output(
            [*words, "--output-dir=out"], cwd=tmp_path, env=environment
        )
        checker["check_outputs"](case, facts["tolerance"], tmp_path / "out")
        return [verdict["outcome"] for verdict in json.loads(output)["verdicts"]]

    return run


@pytest.mark.parametrize(
    "case", sorted(SHARED.glob("corpus/models/*/")), ids=lambda path: path.name
)
@pytest.mark.parametrize("back_end", ["gpu-fp32", "xnnpack"])
def test_only_the_liar_is_refused(run, case, back_end):
    assert run(case, "liar", back_end) in (["wrong", "ok"], ["wrong", "no_nodes"])


@pytest.mark.parametrize("half", ["gpu-fp16"])
def test_overflow_of_half_precision_shifts_to_single(run, half):
    assert run(SHARED / "corpus/half/overflow", half, "gpu-fp32", "xnnpack") == [
        "wrong",
        "ok",
    ]
