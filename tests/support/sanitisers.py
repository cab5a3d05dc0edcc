from pathlib import Path


def is_sanitised(binary):
    """Such a program needs the whole address space, and Python cannot load such a library."""
    return b"__asan_init" in Path(binary).read_bytes()
