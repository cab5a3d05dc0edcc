import json
import subprocess

import numpy as np
import pytest

from tests.conformance.serialize import serialize


class Cli:
    """Runs gearbox in a scratch folder, on the model that was saved last."""

    def __init__(self, gearbox, folder):
        self.gearbox = gearbox
        self.folder = folder

    def __call__(self, *arguments, status=0):
        command = [self.gearbox, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=60)
        assert done.returncode == status, done.stderr
        return done

    def model(self, *graphs, edit=None):
        self.write("model.tflite", serialize(*graphs, edit=edit))

    def write(self, name, contents):
        """Saves an array as .npy, and bytes or text as they are. Returns the name."""
        if isinstance(contents, np.ndarray):
            np.save(self.folder / name, contents)
        else:
            data = contents.encode() if isinstance(contents, str) else contents
            (self.folder / name).write_bytes(data)
        return name

    def report(self, command, *arguments):
        return json.loads(self(command, "model.tflite", "--json", *arguments).stdout)

    def outputs(self, *arguments):
        self("run", "model.tflite", "--delegate", "cpu", "--output-dir", "out", *arguments)
        return [np.load(path) for path in sorted(self.folder.glob("out/output_*.npy"))]

    def error(self, *arguments):
        """The message of a run that must fail."""
        done = self("run", "model.tflite", "--json", *arguments, status=1)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def cli(gearbox, tmp_path):
    return Cli(gearbox, tmp_path)
