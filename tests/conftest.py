import os
from pathlib import Path

import pytest

DEFAULT_GEARBOX = Path(__file__).parent.parent / "bazel-bin/tools/gearbox"


def pytest_addoption(parser):
    parser.addoption(
        "--gearbox",
        type=Path,
        default=DEFAULT_GEARBOX,
        metavar="PATH",
        help="the gearbox command to test",
    )


@pytest.fixture(scope="session")
def gearbox(request):
    """The absolute path of the command under test."""
    path = request.config.getoption("--gearbox").resolve()
    if not os.access(path, os.X_OK):
        pytest.fail(f"{path} is missing: run ./dev bazel build //tools:gearbox", pytrace=False)
    return path
