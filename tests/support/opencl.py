"""The environment for tests that load OpenCL. It does not admit PoCL as a GPU."""

import os
from pathlib import Path


def set_up_environment():
    """Keeps what PoCL compiles, which takes it half a second a kernel."""
    home = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    cache = Path(os.environ.get("GEARBOX_CACHE", home / "gearbox"))
    os.environ.setdefault("POCL_CACHE_DIR", str(cache / "pocl"))
    leaks = Path(__file__).with_name("opencl_leaks.txt")
    os.environ.setdefault("LSAN_OPTIONS", f"suppressions='{leaks}':print_suppressions=0")
