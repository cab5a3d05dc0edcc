"""What the first release stored opens whole. Never change a fixture: add version_2 beside them.

History is filed under a key that covers the system and the release. So those tests have this
release make the file, and then put the fixture in its place.
"""

import ctypes
import json
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest
from flatbuffers import number_types
from flatbuffers.table import Table

from tests.stored_formats import scenes
from tests.stored_formats.scenes import STATE, launch

FIXTURES = Path(__file__).with_name("version_1")


@pytest.fixture
def app(cli):
    return scenes.prepare(cli)


def checksum(payload, version):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.restype = ctypes.c_uint64
    return xxh3(payload, ctypes.c_size_t(len(payload)), ctypes.c_uint64(version))


def seal(tag, payload):
    return struct.pack("<4sIQ", tag, 1, checksum(payload, 1)) + payload


def unseal(tag, contents):
    assert contents == seal(tag, contents[16:])
    return contents[16:]


def number(flatbuffer, slot, kind=number_types.Int32Flags):
    table = Table(flatbuffer, int.from_bytes(flatbuffer[:4], "little"))
    return table.GetSlot(4 + 2 * slot, 0, kind)


def replace_history(app, name):
    paths = list(app.folder.glob("state/history/*.standing"))
    assert paths
    for path in paths:
        shutil.copyfile(FIXTURES / name, path)


@pytest.mark.parametrize("extension", ["json", "textproto", "pb", "fb"])
@pytest.mark.parametrize("name", ["settings", "compute_settings", "policy"])
def test_settings(cli, name, extension):
    stated = ["--type", "ComputeSettings"] if name == "compute_settings" else []
    cli("settings", "convert", FIXTURES / f"{name}.{extension}", "read.json", *stated)
    read, written = cli.folder / "read.json", FIXTURES / f"{name}.json"
    assert json.loads(read.read_text()) == json.loads(written.read_text())


@pytest.mark.parametrize("database", ["database.json", "database.bin"])
def test_a_policy_decides_as_it_did_from_a_database_and_a_fleet(cli, database):
    files = ["--settings", FIXTURES / "policy.fb", "--device", FIXTURES / "fleet.jsonl"]
    report = cli("explain", *files, "--compatibility-db", FIXTURES / database, "--json")
    decisions = [
        (device["candidates"], device["matched_rules"], [e["arm"] for e in device["experiments"]])
        for device in json.loads(report.stdout)["devices"]
    ]
    assert decisions == [
        (["own", "xnnpack", "cpu"], ["old-mali"], ["new", "b"]),
        (["gpu", "own", "xnnpack", "cpu"], ["old-mali"], ["new", "b"]),
        (["xnnpack", "gpu", "vendor", "own", "cpu"], ["derived"], ["new", "b"]),
        (["own", "xnnpack", "cpu"], [], ["control", "b"]),
        (["gpu", "vendor", "own", "xnnpack", "cpu"], [], ["new", "b"]),
        (["xnnpack", "own", "cpu"], ["old-mali", "derived"], ["new", "b"]),
    ]


def test_a_crash_marker(app):
    """It shows a death inside a delegate but no evidence, so it is kept and counts for nothing."""
    (app.folder / "state/markers").mkdir(parents=True)
    marker = Path(shutil.copy(FIXTURES / "crash.marker", app.folder / "state/markers"))
    assert launch(app, validation={"enabled": False})["warnings"] == []
    assert not marker.exists()
    assert (app.folder / "state/exits/crash.marker").exists()
    assert not list(app.folder.glob("state/history/*.standing"))


def test_a_quarantine(app):
    launch(app, {"fault": "crash"})
    assert scenes.count_crashes(app)["excluded"] == []
    replace_history(app, "quarantine.standing")
    [exclusion] = scenes.count_crashes(app)["excluded"]
    assert exclusion["reason"].startswith("quarantined (crashed): ")
    assert exclusion["reason"].endswith("repeatedly died inside its delegate, in set-up")


def test_a_verdict(app):
    assert launch(app, validation={})["candidate"] == "vendor"
    replace_history(app, "verdict.standing")
    report = launch(app, validation={})
    [verdict] = [v for v in report["verdicts"] if v["candidate"] == "vendor"]
    assert (report["candidate"], verdict["outcome"]) == ("cpu", "crashed")
    assert verdict["remembered"]
    assert verdict["isolated"]
    assert "died of signal 11 (Segmentation fault) during teardown" in verdict["reason"]


def test_a_measurement(app):
    fastest = {"selection": "FASTEST", "timing": {"budget_ms": 1}}
    launch(app, **fastest)
    replace_history(app, "measurement.standing")
    stored = json.loads((FIXTURES / "measurement.json").read_text()) | {"remembered": True}
    assert launch(app, **fastest)["measurements"][-1] == stored


def test_a_drivers_answer(app):
    def facts():
        command = [*scenes.simulated_gpu(app), "devices", "--json", *STATE]
        return json.loads(subprocess.check_output(command, cwd=app.folder))

    facts()
    [probe] = [p for p in app.folder.glob("state/probes/*.probe") if b"Oclgrind" in p.read_bytes()]
    key = probe.read_bytes()[16:].split(b"\0")[0]
    _, _, *rest = unseal(b"PROB", (FIXTURES / "opencl.probe").read_bytes()).split(b"\0")
    rest[rest.index(b"Oclgrind Simulator")] = b"from_the_fixture"
    probe.write_bytes(seal(b"PROB", b"\0".join([key, b"%d" % time.time(), *rest])))
    assert facts()["gearbox.opencl.device_name"] == "from_the_fixture"


def test_benchmark_events(app):
    stored = (FIXTURES / "benchmark_events.fb").read_bytes()
    app("tune", "model.tflite", "--delegate", "cpu", "--events", app.write("log", stored), *STATE)
    rest, kinds = (app.folder / "log").read_bytes(), []
    assert rest.startswith(stored)
    while rest:
        end = 4 + int.from_bytes(rest[:4], "little")
        kinds.append(number(rest[4:end], 1))
        rest = rest[end:]
    assert kinds == [1, 2, 1, 2]  # START and END


def test_replaced_settings(app):
    shutil.copytree(FIXTURES / "state", app.folder / "state")
    shipped = app.write("shipped.json", json.dumps(scenes.SHIPPED))
    assert app.report("run", "--settings", shipped, *STATE)["candidate"] == "downloaded"


def test_gpu_caches_are_sound_and_get_in_no_ones_way(app):
    tags = {".gearbox-program": b"GCLP", ".gearbox-tuning": b"GCLT"}
    cache = Path(shutil.copytree(FIXTURES / "cache", app.folder / "state/cache"))
    assert {path.suffix for path in cache.iterdir()} == tags.keys()
    for path in cache.iterdir():
        payload = unseal(tags[path.suffix], path.read_bytes())
        assert payload[:32].decode() == path.stem
        assert (
            payload[32:].startswith(b"BC") if tags[path.suffix] == b"GCLP" else len(payload) == 34
        )
    run = ["run", "model.tflite", "--delegate", "gpu", "--json", *STATE]
    report = json.loads(subprocess.check_output([*scenes.simulated_gpu(app), *run], cwd=app.folder))
    assert (report["delegated_nodes"], report["warnings"]) == (1, [])


def test_a_log_and_a_crashed_launch_export_as_they_did(cli):
    """tests/experiments/test_launches.py carries on from the unit id and the guardrail here."""
    shutil.copytree(FIXTURES / "state", cli.folder / "state")
    exported = cli("experiment", "export", *STATE).stdout.splitlines()
    *logged, crash = (FIXTURES / "events.jsonl").read_text().splitlines()
    assert exported[:-1] == logged
    # A crash has the time at which it was found.
    assert (json.loads(exported[-1]) | {"time_ms": 0}).items() >= (
        json.loads(crash) | {"time_ms": 0}
    ).items()


def test_an_export_gives_a_report(cli):
    report = json.loads(cli("experiment", "report", FIXTURES / "events.jsonl", "--json").stdout)
    assert (report["input"]["records"], report["input"]["skipped_lines"]) == (4, 0)
    [experiment] = report["experiments"]
    arm = experiment["arms"][1]
    counts = [arm[field] for field in ("units", "launches", "runs", "crash_units")]
    assert (arm["name"], counts, arm["guardrails"]) == ("a,b%", [1, 2, 5, 1], {"latency": 1})
