import os
import zlib
from collections import Counter
from pathlib import Path

import pytest

from tests.support import opencl

DEFAULT_GEARBOX = Path(__file__).parent.parent / "bazel-bin/tools/gearbox"
# A test with this many cases is a sweep, of which --sample keeps one case in four.
SWEEP = 40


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
        help="run every case on every GPU back end, rather than a sample",
    )
    parser.addoption(
        "--own-gpu",
        action="store_true",
        help="also run every case on this machine's GPU, as the back ends gpu-own and gpu-own-half",
    )
    parser.addoption(
        "--sample",
        action="store_true",
        help="run a fixed quarter of each large sweep, as the asan stage does",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--sample"):
        return
    sizes = Counter(item.function for item in items)

    def is_kept(item):
        # Bad models are what the sanitisers are best at.
        is_sweep = sizes[item.function] >= SWEEP and "bad_models/" not in item.name
        return not is_sweep or zlib.crc32(item.name.encode()) % 4 == 0

    config.hook.pytest_deselected(items=[item for item in items if not is_kept(item)])
    items[:] = filter(is_kept, items)


def pytest_configure(config):
    opencl.set_up_environment()
    # Tests that name no state folder must neither share one nor leave one behind.
    os.environ["GEARBOX_STATE_DIR"] = "off"
    # A planted crash must end a process with its signal.
    os.environ["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":handle_segv=0"
    # The LLVM in a driver replaces a thread's signal stack, which the sanitiser would then unmap.
    os.environ["ASAN_OPTIONS"] += ":use_sigaltstack=0"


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
