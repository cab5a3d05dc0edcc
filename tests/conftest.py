import os
from pathlib import Path

import pytest

from tests.support import opencl

DEFAULT_GEARBOX = Path(__file__).parent.parent / "bazel-bin/tools/gearbox"


def pytest_addoption(parser):
    parser.addoption(
        "--gearbox",
        type=Path,
        default=DEFAULT_GEARBOX,
        metavar="PATH",
        help="the gearbox command to test",
    )
    parser.addoption(
        "--all-gpu",
        action="store_true",
        help="run every case on every OpenCL back end, rather than a sample",
    )


def pytest_configure(config):
    opencl.set_up_environment()


@pytest.fixture(scope="session")
def gearbox(request):
    """The absolute path of the command under test."""
    path = request.config.getoption("--gearbox").resolve()
    if not os.access(path, os.X_OK):
        pytest.fail(f"{path} is missing: run ./dev bazel build //tools:gearbox", pytrace=False)
    return path


@pytest.fixture(scope="session")
def built(gearbox):
    """Finds another product of the build that made the command."""

    def find(name):
        path = gearbox.parent.parent / name
        if not path.exists():
            pytest.fail(f"{path} is missing: run ./dev bazel build //...", pytrace=False)
        return path

    return find
