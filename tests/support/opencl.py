"""The environment for tests that load a software GPU driver. It admits none as a GPU."""

import os
from pathlib import Path

HOME = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE = Path(os.environ.get("GEARBOX_CACHE", HOME / "gearbox"))
# Where scripts/setup/gpu.sh puts them.
LAVAPIPE, RUSTICL = CACHE / "lavapipe-26.2", CACHE / "rusticl"


def set_up_environment():
    """Keeps what the drivers compile, which takes PoCL half a second a kernel."""
    os.environ.setdefault("POCL_CACHE_DIR", str(CACHE / "pocl"))
    os.environ.setdefault("MESA_SHADER_CACHE_DIR", str(CACHE / "mesa"))
    leaks = Path(__file__).with_name("opencl_leaks.txt")
    os.environ.setdefault("LSAN_OPTIONS", f"suppressions='{leaks}':print_suppressions=0")
