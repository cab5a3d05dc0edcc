"""Makes the wheel from an installed Gearbox, for './dev wheel'. Prints its path.

It needs only Python's standard library, a C++ compiler and readelf.
"""

import argparse
import base64
import hashlib
import os
import re
import shlex
import stat
import subprocess
import sysconfig
import tempfile
import tomllib
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# The first release whose stable ABI has the buffer protocol. native/python.h names it too.
PYTHON_TAG = "cp311-abi3"
GLIBC_OR_OURS = re.compile(r"(lib(c|m|dl|pthread|rt)\.so\.\d|ld-linux.*|libgearbox\.so)")
FIRST_MANYLINUX_GLIBC = 17


def version() -> str:
    return str(re.findall(r'kVersion.*"(.*)"', (ROOT / "base/version.h").read_text())[0])


def metadata() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", version()),
        ("Summary", project["description"]),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    readme: str = (ROOT / project["readme"]).read_text(encoding="utf-8")
    return "".join(f"{name}: {value}\n" for name, value in fields) + "\n" + readme


def compile_options(prefix: Path) -> list[str]:
    folders = [prefix / "include/gearbox", sysconfig.get_path("include")]
    return [
        *("-std=c++17", "-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-fno-exceptions"),
        *(f"-isystem{folder}" for folder in folders),
        f"-idirafter{ROOT}",
    ]


def compile_extension(prefix: Path, output: Path) -> None:
    link = ["-shared", "-s", "-static-libstdc++", "-static-libgcc", f"-L{prefix / 'lib'}"]
    link += ["-lgearbox", "-Wl,--gc-sections,--exclude-libs,ALL,-rpath,$ORIGIN"]
    sources = sorted(HERE.glob("native/*.cc"))
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    subprocess.run([*compiler, *compile_options(prefix), *sources, *link, "-o", output], check=True)


def platform_tag(binaries: list[Path]) -> str:
    """manylinux, for the newest glibc that they need, unless they need any other library."""
    command = ["readelf", "--dynamic", "--version-info", *map(str, binaries)]
    listing = subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})
    plain = sysconfig.get_platform().replace("-", "_")
    if not all(map(GLIBC_OR_OURS.fullmatch, re.findall(r"\(NEEDED\).*\[(.*)\]", listing))):
        return plain
    minors = re.findall(r"GLIBC_2\.(\d+)", listing.replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36"))
    return plain.replace("linux", f"manylinux_2_{max(FIRST_MANYLINUX_GLIBC, *map(int, minors))}")


def add(wheel: zipfile.ZipFile, name: str, data: bytes) -> str:
    """Gives the file's line of RECORD."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFREG | (0o755 if data.startswith(b"\x7fELF") else 0o644)) << 16
    wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def make_wheel(prefix: Path, extension: Path, folder: Path) -> Path:
    name = f"gearbox-{version()}"
    files = {
        "gearbox/_native.abi3.so": extension,
        "gearbox/libgearbox.so": prefix / "lib/libgearbox.so",
        "gearbox/libgearbox_validation_child.so": prefix / "lib/libgearbox_validation_child.so",
        f"{name}.data/scripts/gearbox": prefix / "bin/gearbox",
    }
    tag = f"{PYTHON_TAG}-{platform_tag(list(files.values()))}"
    files |= {f"gearbox/{path.name}": path for path in HERE.glob("gearbox/*.*") if path.is_file()}
    licences = prefix / "share/doc/gearbox"
    for path in filter(Path.is_file, licences.rglob("*")):
        files[f"{name}.dist-info/licenses/{path.relative_to(licences)}"] = path

    contents = {place: path.read_bytes() for place, path in sorted(files.items())}
    contents[f"{name}.dist-info/METADATA"] = metadata().encode()
    contents[f"{name}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: gearbox\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    path, record = folder / f"{name}-{tag}.whl", f"{name}.dist-info/RECORD"
    with zipfile.ZipFile(path, "w") as wheel:
        lines = [add(wheel, place, data) for place, data in contents.items()]
        add(wheel, record, "".join([*lines, f"{record},,\n"]).encode())
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="what './dev install' made")
    parser.add_argument("folder", type=Path, help="where the wheel goes")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        extension = Path(scratch) / "_native.abi3.so"
        compile_extension(args.prefix, extension)
        print(make_wheel(args.prefix, extension, args.folder))


if __name__ == "__main__":
    main()
