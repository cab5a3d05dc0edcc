import json
import subprocess

import numpy as np
import pytest

from tests.conformance.graph import Graph, const, floats, op, reseed
from tests.conformance.serialize import serialize


class App:
    """Launches one model under one policy, with one state folder."""

    XNNPACK = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}  # noqa: RUF012

    def __init__(self, gearbox, folder):
        self.gearbox = gearbox
        self.folder = folder
        self.log = folder / "log"
        reseed()
        x = floats(4, 8)
        self.model(op("TANH", op("MUL", op("ADD", x, const(floats(8))), x)))

    def model(self, *outputs):
        graph = outputs[0] if isinstance(outputs[0], Graph) else Graph(outputs)
        (self.folder / "model.tflite").write_bytes(serialize(graph))
        self.inputs = []
        for position, tensor in enumerate(graph.inputs):
            np.save(self.folder / f"{position}.npy", tensor.data)
            self.inputs += ["--input", f"{position}.npy"]

    def faulty(self, name="subject", **options):
        listed = [{"key": key, "value": str(value)} for key, value in options.items()]
        return {"name": name, "plugin": "FaultPlugin", "options": listed}

    def unruly(self, name="subject", **options):
        library = self.gearbox.parents[1] / "tests/acceleration/validation/libunruly.so"
        text = ";".join(f"{key}:{value}" for key, value in {"log": self.log, **options}.items())
        return {"name": name, "external": {"path": str(library), "options": text}}

    def settings(self, settings):
        (self.folder / "settings.json").write_text(json.dumps(settings))

    def policy(self, *candidates, **fields):
        self.settings({"policy_version": 1, "candidates": candidates, "validation": {}, **fields})

    def start(self, command, *arguments, state=True):
        words = [self.gearbox, command, "model.tflite", "--settings", "settings.json", *arguments]
        words += ["--state-dir", "state"] if state else []
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(words, cwd=self.folder, text=True, **pipes)

    def finish(self, process, status=0):
        output, self.errors = process.communicate(timeout=300)
        assert process.returncode == status, self.errors
        return output

    def __call__(self, command, *arguments, state=True):
        return json.loads(self.finish(self.start(command, "--json", *arguments, state=state)))

    def verdict(self, *arguments):
        """Of the first candidate, with nothing remembered."""
        return self("run", *arguments, state=False)["verdicts"][0]

    def run_rightly(self):
        """Runs on the model's inputs, and checks the outputs against the CPU kernels'."""
        report = self("run", *self.inputs, "--runs", "6", "--output-dir", "got")
        words = ["run", "model.tflite", "--delegate", "cpu", *self.inputs, "--output-dir", "want"]
        subprocess.run([self.gearbox, *words], cwd=self.folder, check=True, capture_output=True)
        got, want = (np.load(self.folder / name / "output_0.npy") for name in ("got", "want"))
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)
        return report

    def logged(self):
        """The processes in which the unruly delegate was created."""
        return [int(line) for line in self.log.read_text().split()] if self.log.exists() else []


@pytest.fixture
def app(gearbox, tmp_path):
    return App(gearbox, tmp_path)
