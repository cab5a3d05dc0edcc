"""Has an installed Gearbox write one file of each stored format. Existing fixtures are kept.

./dev python -m tests.stored_formats.make_fixtures PREFIX tests/stored_formats/version_N
"""

import ctypes
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.stored_formats import scenes
from tests.stored_formats.scenes import STATE, launch
from tests.tools.conftest import Cli

ROOT = Path(__file__).resolve().parents[2]


def only(cli, pattern):
    [path] = cli.folder.glob(pattern)
    return path


def settings(cli, fixtures):
    for name in ["settings", "compute_settings", "policy"]:
        for extension in ["textproto", "pb", "fb"]:
            cli("settings", "convert", fixtures / f"{name}.json", f"{name}.{extension}")
            yield f"{name}.{extension}", cli.folder / f"{name}.{extension}"


def database(cli, fixtures):
    """Gearbox only reads these, so flatc writes it."""
    flatc = ROOT / "build/native/host_tools/flatc"  # From: ./dev cmake native gearbox_host_tools
    schema = ROOT / "schema/device_database.fbs"
    subprocess.run([flatc, "-b", schema, fixtures / "database.json"], cwd=cli.folder, check=True)
    yield "database.bin", cli.folder / "database.bin"


def crashes(cli, _):
    launch(cli, {"fault": "crash", "stage": "apply"})
    yield "crash.marker", only(cli, "state/markers/*")
    launch(cli, {"fault": "crash", "stage": "apply"})
    scenes.count_crashes(cli)
    yield "quarantine.standing", only(cli, "state/history/*.standing")


def verdict(cli, _):
    launch(cli, {"fault": "crash", "stage": "teardown"}, validation={})
    yield "verdict.standing", only(cli, "state/history/*.standing")


def measurement(cli, _):
    report = launch(cli, selection="FASTEST")
    paths = cli.folder.glob("state/history/*.standing")
    yield "measurement.standing", max(paths, key=lambda path: path.stat().st_mtime_ns)
    yield "measurement.json", cli.folder / cli.write("m", json.dumps(report["measurements"][-1]))


def benchmark_events(cli, _):
    cli("tune", "model.tflite", "--delegate", "xnnpack", "--events", "events", *STATE)
    yield "benchmark_events.fb", cli.folder / "events"


def gpu(cli, _):
    tuned = {"delegate": "GPU", "gpu_settings": {"inference_preference": 1}}
    model, settings = cli.folder / "model.tflite", cli.write("gpu.json", json.dumps(tuned))
    for arguments in [["run", model, "--settings", cli.folder / settings], ["devices"]]:
        command = [*scenes.simulated_gpu(cli), *arguments, "--state-dir", cli.folder / "state"]
        # The driver's binary names the working folder.
        subprocess.run(command, cwd="/", check=True, capture_output=True)
    for path in cli.folder.glob("state/cache/*.gearbox-*"):
        yield f"cache/{path.name}", path
    [probe] = [p for p in cli.folder.glob("state/probes/*.probe") if b"Oclgrind" in p.read_bytes()]
    yield "opencl.probe", probe


def replaced_settings(cli, _):
    library = ctypes.CDLL(cli.gearbox.parents[1] / "lib/libgearbox.so")
    model, shipped, replacement, runner = (ctypes.c_void_p() for _ in range(4))
    texts = [scenes.SHIPPED, scenes.SHIPPED | {"candidates": [{"name": "downloaded"}]}]
    for handle, text in zip([shipped, replacement], map(json.dumps, texts), strict=True):
        size = ctypes.c_size_t(len(text))
        assert not library.GearboxSettingsFromBuffer(
            text.encode(), size, None, ctypes.byref(handle)
        )
    library.GearboxOptionsCreate.restype = ctypes.c_void_p
    options = ctypes.c_void_p(library.GearboxOptionsCreate())
    assert not library.GearboxOptionsSet(options, b"state_dir", bytes(cli.folder / "state"))
    assert not library.GearboxModelFromFile(bytes(cli.folder / "model.tflite"), ctypes.byref(model))
    assert not library.GearboxRunnerOpen(model, shipped, options, ctypes.byref(runner))
    assert not library.GearboxRunnerReplaceSettings(runner, replacement)
    library.GearboxRunnerDelete(runner)
    path = only(cli, "state/settings/*")
    yield f"state/settings/{path.name}", path


def updates(cli, _):
    """A good update, and then one that is rolled back. The private key is not kept."""
    cli("settings", "keygen", "release")
    cli.write("shipped.json", json.dumps(scenes.NAMED))
    for revision, candidate in [(2, {"name": "good"}), (3, {"name": "absent", "plugin": "Absent"})]:
        policy = scenes.NAMED | {"revision": revision, "candidates": [candidate]}
        source, signed = cli.write("a.json", json.dumps(policy)), f"revision_{revision}.fb"
        cli("settings", "sign", source, signed, "--key", "release.key")
        cli("settings", "store", signed, *scenes.TRUSTING)
        cli.report("run", *scenes.TRUSTING)
    for pattern in ["*.fb", "*.pub", "state/settings/*.settings", "state/updates/events"]:
        for path in cli.folder.glob(pattern):
            yield path.relative_to(cli.folder), path


def export(cli, fixtures):
    shutil.copytree(fixtures / "state", cli.folder / "state")
    yield "events.jsonl", cli.folder / cli.write("e", cli("experiment", "export", *STATE).stdout)


def main():
    prefix, fixtures = (Path(argument).resolve() for argument in sys.argv[1:])
    makers = [settings, database, crashes, verdict, measurement, benchmark_events, gpu]
    by_version = {"version_1": [*makers, replaced_settings, export], "version_2": [updates]}
    for make in by_version[fixtures.name]:
        with tempfile.TemporaryDirectory() as folder:
            for name, path in make(
                scenes.prepare(Cli(prefix / "bin/gearbox", Path(folder))), fixtures
            ):
                if not (fixtures / name).exists():
                    (fixtures / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, fixtures / name)


if __name__ == "__main__":
    main()
