"""Makes the Android library, for './dev aar'. Prints its path."""

import argparse
import io
import json
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LIBRARIES = ["libgearbox.so", "libgearbox_jni.so", "libgearbox_validation_child.so"]
MODULE = "prefab/modules/gearbox"
API_LEVEL = 24


def zipped(files: dict[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def files_in(folder: Path, place: str = "") -> dict[str, bytes]:
    paths = filter(Path.is_file, folder.rglob("*"))
    return {f"{place}{path.relative_to(folder)}": path.read_bytes() for path in paths}


def compile_classes(android_jar: Path) -> bytes:
    """Against Android's own java.* classes, so that nothing newer can be used by mistake."""
    options = ["-source", "8", "-target", "8", "-bootclasspath", str(android_jar), "-g"]
    options += ["-parameters", "-encoding", "UTF-8", "-Xlint:all,-options,-deprecation"]
    with tempfile.TemporaryDirectory() as classes:
        sources = sorted(HERE.glob("src/**/*.java"))
        subprocess.run(["javac", *options, "-d", classes, *sources], check=True)
        return zipped(files_in(Path(classes)))


def native_files(folder: Path, ndk: int) -> dict[str, bytes]:
    """`folder` has the libraries for the ABI that it is named after."""
    abi = folder.name
    files = {f"jni/{abi}/{name}": (folder / name).read_bytes() for name in LIBRARIES}
    # Only the C API is offered, so the library's own C++ library is of no concern to an app.
    facts = {"abi": abi, "api": API_LEVEL, "ndk": ndk, "stl": "none", "static": False}
    files[f"{MODULE}/libs/android.{abi}/abi.json"] = json.dumps(facts).encode()
    files[f"{MODULE}/libs/android.{abi}/libgearbox.so"] = files[f"jni/{abi}/libgearbox.so"]
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the AAR goes")
    parser.add_argument("--android-jar", type=Path, required=True)
    parser.add_argument("--jni", type=Path, help="a folder with a folder of libraries for each ABI")
    parser.add_argument("--ndk", type=int, default=0, help="the NDK's major version")
    parser.add_argument("--licences", type=Path, help="those of the libraries that are linked in")
    args = parser.parse_args()

    version = re.findall(r'kVersion.*"(.*)"', (ROOT / "base/version.h").read_text())[0]
    package = {"schema_version": 2, "name": "gearbox", "version": version, "dependencies": []}
    files = {
        "AndroidManifest.xml": (HERE / "AndroidManifest.xml").read_bytes(),
        "classes.jar": compile_classes(args.android_jar),
        "proguard.txt": (HERE / "proguard.txt").read_bytes(),
        "R.txt": b"",
        "LICENSE": (ROOT / "LICENSE").read_bytes(),
        "prefab/prefab.json": json.dumps(package).encode(),
        f"{MODULE}/module.json": json.dumps({"export_libraries": []}).encode(),
        f"{MODULE}/include/bindings/c/gearbox.h": (ROOT / "bindings/c/gearbox.h").read_bytes(),
    }
    abis = sorted(args.jni.iterdir()) if args.jni else []
    for folder in abis:
        files |= native_files(folder, args.ndk)
    if args.licences:
        files |= files_in(args.licences, "third-party/")
    path = args.folder / f"gearbox-{version}{'' if abis else '-without-native-libraries'}.aar"
    path.write_bytes(zipped(files))
    print(path)


if __name__ == "__main__":
    main()
