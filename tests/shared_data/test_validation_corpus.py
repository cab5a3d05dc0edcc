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
    "xnnpack-fp16": {"tflite_settings": {"delegate": "XNNPACK", "xnnpack_settings": {"flags": 4}}},
    "xnnpack": {"tflite_settings": {"delegate": "XNNPACK"}},
    "liar": {"plugin": "FaultPlugin", "options": [{"key": "fault", "value": "lie"}]},
}
# PoCL compiles for longer than any real driver.
PATIENT = {"validation": {"timeout_ms": 10**6}}
RAW = {"validation": {"enabled": False}, "guard": {"enabled": False}}


def cases_in(*folders):
    cases = [case for name in folders for case in sorted(SHARED.glob(f"corpus/{name}/*/"))]
    return pytest.mark.parametrize("case", cases, ids=lambda path: path.name)


class Launcher:
    """Launches one case of the corpus."""

    def __init__(self, gearbox, folder, case):
        self.gearbox, self.folder, self.case = gearbox, folder, case
        self.checker = runpy.run_path(str(SHARED / "tools/check_corpus.py"))
        self.facts = json.loads((case / "case.json").read_text())
        self.inputs = self.checker["load_inputs"](case, self.facts)

    def call(self, *words, check=True):
        environment = os.environ | {"GEARBOX_OPENCL_DEVICE": "any"}
        options = {"cwd": self.folder, "env": environment, "stdin": subprocess.DEVNULL}
        return subprocess.run(words, stdout=subprocess.PIPE, check=check, **options).stdout

    def write_policy(self, names, fields):
        candidates = [{"name": name, **CANDIDATES[name]} for name in names]
        policy = {"policy_version": 1, "candidates": candidates, **fields}
        (self.folder / "policy.json").write_text(json.dumps(policy))

    def run(self, *names, fields=PATIENT, check=True):
        """The command passes the case's inputs as a sample. Gives its report."""
        self.write_policy(names, fields)
        words = ["run", self.case / "model.tflite", "--settings", "policy.json", "--json"]
        for position, array in enumerate(self.inputs):
            np.save(self.folder / f"{position}.npy", array)
            words += ["--input", f"{position}.npy"]
        words += ["--signature", self.facts["signature"]] if "signature" in self.facts else []
        return json.loads(self.call(self.gearbox, *words, "--output-dir=out", check=check) or "{}")

    def run_without_sample(self, worker, name):
        """Gives the quarantines that two runs on the case's inputs leave."""
        self.write_policy([name], PATIENT)
        words = [worker, "policy.json", "state", self.case / "model.tflite", "1", ""]
        for position, array in enumerate(self.inputs):
            array.tofile(self.folder / f"{position}.bin")
            words += [",".join(map(str, array.shape)), f"{position}.bin"]
        self.call(*words)
        listed = self.call(self.gearbox, "quarantine", "list", "--state-dir=state", "--json")
        return json.loads(listed)["quarantines"]

    def is_right(self, share=0.0):
        """Within the corpus's tolerance, or for floats within `share` of the largest value."""
        tolerances = list(self.facts["tolerance"])
        for position in range(len(tolerances)):
            expected = self.checker["load_array"](self.case, f"expected_{position}")
            if expected.dtype.kind == "f":
                largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
                tolerances[position] = max(tolerances[position], share * largest)
        try:
            self.checker["check_outputs"](self.case, tolerances, self.folder / "out")
        except self.checker["CaseFailure"]:
            return False
        return True


@pytest.fixture
def launcher(gearbox, tmp_path, pytestconfig, case):
    if not pytestconfig.getoption("--all-gpu"):
        pytest.skip("needs --all-gpu")
    return Launcher(gearbox, tmp_path, case)


def outcomes(report):
    return [verdict["outcome"] for verdict in report["verdicts"]]


@cases_in("models")
@pytest.mark.parametrize("back_end", ["gpu-fp32", "xnnpack"])
def test_only_the_liar_is_refused(launcher, back_end):
    assert outcomes(launcher.run("liar", back_end)) in (["wrong", "ok"], ["wrong", "no_nodes"])
    assert launcher.is_right()


@cases_in("models", "ops")
@pytest.mark.parametrize("back_end", ["xnnpack-fp16", "gpu-fp16"])
def test_honest_half_precision_is_not_refused(launcher, built, back_end):
    check_not_refused(launcher, built, back_end)


@cases_in("models", "ops", "converter")
def test_an_honest_gpu_is_not_refused(launcher, built):
    check_not_refused(launcher, built, "gpu-fp32")


def check_not_refused(launcher, built, back_end):
    raw = launcher.run(back_end, fields=RAW, check=False)
    if raw.get("candidate") != back_end:
        pytest.skip("it takes no node")
    if not launcher.is_right(0.01 if back_end.endswith("fp16") else 0):
        pytest.skip("its answer to the case's own input is not right")
    report = launcher.run(back_end)
    assert report["candidate"] == back_end, report["attempts"]
    if "signature" not in launcher.facts:
        assert launcher.run_without_sample(built("benchmarks/worker"), back_end) == []


@cases_in("half")
@pytest.mark.parametrize("half", ["gpu-fp16", "xnnpack-fp16"])
def test_overflow_of_half_precision_shifts_to_single(launcher, built, half):
    assert outcomes(launcher.run(half, "gpu-fp32", "xnnpack")) == ["wrong", "ok"]
    assert launcher.is_right()
    [quarantine] = launcher.run_without_sample(built("benchmarks/worker"), half)
    assert quarantine["outcome"] == "wrong"
