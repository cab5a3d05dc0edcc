import functools
import os
import subprocess
from pathlib import Path

import pytest

from tests.tools.conftest import cli  # noqa: F401

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Compiles a shared library, without any of Gearbox's headers."""

    @functools.cache
    def build(*flags, source="plain_delegate.c"):
        path = tmp_path_factory.mktemp("library") / "libvendor.so"
        compiler = os.environ.get("GEARBOX_TEST_CC", "gcc").split()
        command = [*compiler, "-shared", "-fPIC", HERE / source, *flags, "-lm", "-o", path]
        subprocess.run(command, check=True)
        return path

    return build
