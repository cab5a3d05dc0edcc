"""The ways of running a model that tests compare."""

import json
import os
import random
from dataclasses import dataclass


@dataclass(frozen=True)
class BackEnd:
    delegate: str
    is_half: bool = False
    # Oclgrind simulates a GPU, and checks bounds, races and the use of the API.
    is_simulated: bool = False
    # PoCL poses as a GPU with small limits and half arithmetic, and reports made-up times, so that
    # tuning picks among all variants of the kernels. See tests/delegates/test_opencl.cc.
    is_phone: bool = False
    # The XNNPACK back end's option of that name, unless it is left to choose.
    own_kernels: str | None = None

    def launcher(self, gearbox):
        if self.delegate != "gpu":
            return [gearbox]
        device = "any" if self.is_simulated else os.environ.get("GEARBOX_OPENCL_DEVICE", "any")
        words = ["env", f"GEARBOX_OPENCL_DEVICE={device}"]
        if self.is_simulated:
            words[:0] = ["oclgrind", "--check-api", "--data-races", "--uniform-writes"]
            # The simulator is preloaded, which ASan would otherwise object to.
            words += ["ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0"]
        if self.is_phone:
            library = gearbox.parent.parent / "tests/delegates/libtest_opencl.so"
            words += [f"GEARBOX_OPENCL_LIBRARY={library}", "TEST_OPENCL_PHONE=1"]
            # Otherwise PoCL compiles a kernel again for each work-group that is tried.
            words += ["POCL_WORK_GROUP_SPECIALIZATION=0"]
        return [*words, gearbox]

    def flags(self, folder):
        path = folder / "settings.json"
        # Without protection, so that a wrong answer is seen and not replaced.
        policy = {
            "policy_version": 1,
            "validation": {"enabled": False},
            "guard": {"enabled": False},
        }
        if self.delegate == "engine":
            alone = {"disable_default_delegates": True}
            candidate = {"name": "engine", "plugin": "CpuPlugin", "tflite_settings": alone}
            path.write_text(json.dumps({**policy, "candidates": [candidate]}))
            return ["--settings", path]
        if self.own_kernels:
            candidate = {
                "name": "xnnpack",
                "tflite_settings": {"delegate": "XNNPACK"},
                "options": [{"key": "own_kernels", "value": self.own_kernels}],
            }
            path.write_text(json.dumps({**policy, "candidates": [candidate]}))
            return ["--settings", path]
        if not (self.is_half or self.is_phone):
            return ["--delegate", self.delegate]
        gpu = {
            "is_precision_loss_allowed": self.is_half,
            "inference_preference": int(self.is_phone),
        }
        path.write_text(json.dumps({"delegate": "GPU", "gpu_settings": gpu}))
        return ["--settings", path]

    def check_report(self, report):
        """The engine may take no node of a graph, but a fallback must not hide a failure."""
        if self.delegate == "engine":
            assert report["attempts"][0]["outcome"] in ("ok", "no_nodes"), report["attempts"]

    def check_log(self, stderr):
        """Oclgrind reports its findings and carries on."""
        findings = ("Invalid ", "data race", "divergence", "Oclgrind", "OCLGRIND", "\tKernel:")
        assert not (self.is_simulated and any(text in stderr for text in findings)), stderr[:2000]


BACK_ENDS = {
    "cpu": BackEnd("cpu"),
    "xnnpack": BackEnd("xnnpack"),
    "xnnpack-plain": BackEnd("xnnpack", own_kernels="off"),
    "xnnpack-own": BackEnd("xnnpack", own_kernels="all"),
    "engine": BackEnd("engine"),
    "gpu": BackEnd("gpu"),
    "gpu-half": BackEnd("gpu", is_half=True),
    "gpu-oclgrind": BackEnd("gpu", is_simulated=True),
    "gpu-oclgrind-half": BackEnd("gpu", is_half=True, is_simulated=True),
    "gpu-phone": BackEnd("gpu", is_phone=True),
    "gpu-phone-half": BackEnd("gpu", is_half=True, is_phone=True),
}


def pairs(cases_by_back_end, samples, config):
    """Each (case, back end) to test.

    Compiling kernels is slow, so without --all-gpu an OpenCL back end gets only as many cases as
    `samples` says, and the same ones every time.
    """
    found = []
    for name, cases in cases_by_back_end.items():
        if BACK_ENDS[name].delegate == "gpu" and not config.getoption("--all-gpu"):
            # Adding a case then changes at most one of the sample.
            cases = sorted(cases, key=lambda case: random.Random(f"{name} {case}").random())
            cases = cases[: samples.get(name, 0)]
        found += [(case, name) for case in cases]
    return found
