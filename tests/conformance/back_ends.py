"""The ways of running a model that tests compare."""

import json
import os
import random
from dataclasses import dataclass

import pytest

from tests.support.opencl import LAVAPIPE, RUSTICL


@dataclass(frozen=True)
class BackEnd:
    delegate: str
    is_half: bool = False
    # Oclgrind simulates a GPU, and checks bounds, races and the use of the API. lavapipe is Vulkan,
    # and runs under the validation layers. Rusticl has real float16, and is made to read images.
    # "own" is whatever the plugin finds on this machine.
    driver: str = "pocl"
    # The driver poses as a "phone" or a "desktop" card and reports made-up times, so that tuning
    # picks among all variants of the kernels. See tests/delegates/test_driver.h.
    pose: str | None = None
    # The XNNPACK back end's option of that name, unless it is left to choose.
    own_kernels: str | None = None

    def launcher(self, gearbox):
        if self.delegate != "gpu" or self.driver == "own":
            return [gearbox]
        wrappers = gearbox.parent.parent / "tests/delegates"
        if self.driver == "lavapipe":
            return [*self.on_lavapipe(wrappers), gearbox]
        device = os.environ.get("GEARBOX_OPENCL_DEVICE", "any") if self.driver == "pocl" else "any"
        words = ["env", "GEARBOX_GPU_API=opencl", f"GEARBOX_OPENCL_DEVICE={device}"]
        if self.driver == "oclgrind":
            words[:0] = ["oclgrind", "--check-api", "--data-races", "--uniform-writes"]
            # The simulator is preloaded, which ASan would otherwise object to.
            words += ["ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0"]
        if self.pose or self.driver == "rusticl":
            words += [f"GEARBOX_OPENCL_LIBRARY={wrappers / 'libtest_opencl.so'}"]
        if self.pose:
            # Otherwise PoCL compiles a kernel again for each work-group that is tried.
            words += ["TEST_OPENCL_PHONE=1", "POCL_WORK_GROUP_SPECIALIZATION=0"]
        if self.driver == "rusticl":
            if not RUSTICL.is_dir():
                pytest.skip("Rusticl is not installed")
            libraries = RUSTICL / "usr/lib/x86_64-linux-gnu"
            words += ["RUSTICL_ENABLE=llvmpipe", "RUSTICL_FEATURES=fp16", "TEST_GPU_NAME=Mali"]
            words += [f"OCL_ICD_VENDORS={RUSTICL / 'etc/OpenCL/vendors'}"]
            words += [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
        return [*words, gearbox]

    def on_lavapipe(self, wrappers):
        if not LAVAPIPE.is_dir():
            pytest.skip("lavapipe is not installed")
        variables = {
            "GEARBOX_GPU_API": "vulkan",
            "GEARBOX_VULKAN_DEVICE": "any",
            "GEARBOX_VULKAN_LIBRARY": LAVAPIPE / "lib/libvulkan.so.1",
            # It needs a newer libstdc++ than the system's.
            "LD_PRELOAD": LAVAPIPE / "lib/libstdc++.so.6",
            "VK_DRIVER_FILES": LAVAPIPE / "share/vulkan/icd.d",
            "VK_LAYER_PATH": LAVAPIPE / "share/vulkan/explicit_layer.d",
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
            "VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
            "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error,warn",
            "VK_KHRONOS_VALIDATION_LOG_FILENAME": "/dev/stderr",
            "VK_LOADER_DISABLE_DYNAMIC_LIBRARY_UNLOADING": 1,
        }
        if self.pose:
            variables["TEST_VULKAN_POSE"] = self.pose
            variables["TEST_VULKAN_LOADER"] = variables["GEARBOX_VULKAN_LIBRARY"]
            variables["GEARBOX_VULKAN_LIBRARY"] = wrappers / "libtest_vulkan.so"
        return ["env", *(f"{name}={value}" for name, value in variables.items())]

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
        if not (self.is_half or self.pose):
            return ["--delegate", self.delegate]
        gpu = {
            "is_precision_loss_allowed": self.is_half,
            "inference_preference": int(self.pose is not None),
        }
        candidate = {"name": "gpu", "tflite_settings": {"delegate": "GPU", "gpu_settings": gpu}}
        path.write_text(json.dumps({**policy, "candidates": [candidate]}))
        return ["--settings", path]

    def check_report(self, report):
        """A policy's back end may take no node, but a fallback must not hide a failure."""
        if self.delegate == "engine" or self.is_half or self.pose:
            assert report["attempts"][0]["outcome"] in ("ok", "no_nodes"), report["attempts"]

    def check_log(self, stderr):
        """Oclgrind and the validation layers report their findings and carry on."""
        findings = {
            "oclgrind": (
                "Invalid ",
                "data race",
                "divergence",
                "Oclgrind",
                "OCLGRIND",
                "\tKernel:",
            ),
            "lavapipe": ("Validation Error", "Validation Warning"),
        }.get(self.driver, ())
        assert not any(text in stderr for text in findings), stderr[:2000]


BACK_ENDS = {
    "cpu": BackEnd("cpu"),
    "xnnpack": BackEnd("xnnpack"),
    "xnnpack-plain": BackEnd("xnnpack", own_kernels="off"),
    "xnnpack-own": BackEnd("xnnpack", own_kernels="all"),
    "engine": BackEnd("engine"),
    "gpu": BackEnd("gpu"),
    "gpu-half": BackEnd("gpu", is_half=True),
    "gpu-oclgrind": BackEnd("gpu", driver="oclgrind"),
    "gpu-oclgrind-half": BackEnd("gpu", is_half=True, driver="oclgrind"),
    "gpu-phone": BackEnd("gpu", pose="phone"),
    "gpu-phone-half": BackEnd("gpu", is_half=True, pose="phone"),
    "gpu-own": BackEnd("gpu", driver="own"),
    "gpu-own-half": BackEnd("gpu", is_half=True, driver="own"),
    "gpu-rusticl": BackEnd("gpu", driver="rusticl"),
    "gpu-rusticl-half": BackEnd("gpu", is_half=True, driver="rusticl"),
    "gpu-vulkan": BackEnd("gpu", driver="lavapipe"),
    "gpu-vulkan-half": BackEnd("gpu", is_half=True, driver="lavapipe"),
    "gpu-vulkan-phone": BackEnd("gpu", driver="lavapipe", pose="phone"),
    "gpu-vulkan-phone-half": BackEnd("gpu", is_half=True, driver="lavapipe", pose="phone"),
    "gpu-vulkan-desktop": BackEnd("gpu", driver="lavapipe", pose="desktop"),
    "gpu-vulkan-desktop-half": BackEnd("gpu", is_half=True, driver="lavapipe", pose="desktop"),
}


def pairs(cases_by_back_end, samples, config):
    """Each (case, back end) to test.

    Compiling kernels is slow, so without --all-gpu a GPU back end gets only as many cases as
    `samples` says, and the same ones every time.
    """
    found = []
    for name, cases in cases_by_back_end.items():
        if BACK_ENDS[name].driver == "own":
            cases = cases if config.getoption("--own-gpu") else []
        elif BACK_ENDS[name].delegate == "gpu" and not config.getoption("--all-gpu"):
            # Adding a case then changes at most one of the sample.
            cases = sorted(cases, key=lambda case: random.Random(f"{name} {case}").random())
            cases = cases[: samples.get(name, 0)]
        found += [(case, name) for case in cases]
    return found
