"""The hooks by which pip builds a checkout or a git URL (PEP 517). './dev wheel' does the work."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from make_wheel import ROOT, metadata, version


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    was_built_before = (ROOT / "bazel-out").is_symlink()
    try:
        path = subprocess.check_output(
            [ROOT / "dev", "wheel", wheel_directory],
            env=os.environ | {"GEARBOX_PYTHON": sys.executable},
            text=True,
        )
    finally:
        # pip deletes its clone, but would leave Bazel's server and its folder of outputs.
        if not was_built_before and (ROOT / "bazel-out").is_symlink():
            subprocess.run([ROOT / "dev", "bazel", "clean", "--expunge"], check=False)
    return Path(path.splitlines()[-1]).name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"gearbox-{version()}"
    files = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    with tarfile.open(Path(sdist_directory) / f"{name}.tar.gz", "w:gz") as archive:
        for file in filter(None, files):
            archive.add(ROOT / file, f"{name}/{file}")
        text = metadata().encode()
        entry = tarfile.TarInfo(f"{name}/PKG-INFO")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    return f"{name}.tar.gz"
