"""Validation children, crash evidence and device facts of the Windows command, under Wine."""

# ruff: noqa: F811

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from tests.interop.models import X, checked_policy, external, policy, run, sums, sums_of
from tests.portable.wine import COMMAND, built, cli, dll, run_in_wine, wine  # noqa: F401

ARGUMENTS = ["--settings", "policy.json", "--state-dir", "state"]
XNNPACK = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}
PATIENT = {"timeout_ms": 3_600_000}
# So that a second chance is in the app too.
NO_CHILD = {"enabled": False, "in_process": True}


@pytest.fixture(autouse=True)
def model(cli):
    cli.model(sums())


@pytest.fixture
def unruly(dll, monkeypatch):
    def candidate(habit, stage="invoke"):
        monkeypatch.setenv("HABIT", habit)
        return external(dll(), f"crash:{stage}", name="subject")

    return candidate


def faulty(**options):
    listed = [{"key": key, "value": str(value)} for key, value in options.items()]
    return {"name": "subject", "plugin": "FaultPlugin", "options": listed}


def run_rightly(cli):
    report, output = run(cli, *ARGUMENTS)
    assert_allclose(output, sums_of(X), atol=1e-6)
    return report


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_in(folder):
    """Linux's ids of all that a launch there has started."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            found += [int(link.parent.name)] if link.readlink() == folder.resolve() else []
    return found


@contextmanager
def launched(cli, *arguments):
    command = [COMMAND, "run", "model.tflite", "--json", *ARGUMENTS, *arguments]
    with subprocess.Popen(command, cwd=cli.folder, stdout=subprocess.PIPE) as launch:
        try:
            yield launch
        finally:
            launch.kill()


def crash(cli):
    with launched(cli) as launch:
        assert launch.communicate(timeout=120)[0] == b""
    assert launch.returncode not in (0, 1, 2)


def await_hang(cli):
    """Windows's id of the next process in which the delegate hangs."""
    wait_until((cli.folder / "hanging").exists)
    (cli.folder / "hanging").unlink()
    return (cli.folder / "pids").read_text().split()[-1]


def test_a_pass_in_a_child_is_remembered_wherever_the_program_lies(cli):
    cli.write("policy.json", checked_policy(faulty()))
    program = cli.folder / "my café 日本/an app.exe"
    program.parent.mkdir()
    shutil.copy(built("tools/gearbox.exe"), program)
    cli.gearbox = "wine"
    for remembered in (False, True):
        report = json.loads(cli(program, "run", "model.tflite", "--json", *ARGUMENTS).stdout)
        verdict = report["verdicts"][0]
        assert (verdict["outcome"], verdict["isolated"]) == ("ok", True)
        assert (verdict["remembered"], report["candidate"]) == (remembered, "subject")


def test_a_model_that_is_larger_than_the_pipe_reaches_the_child(cli):
    path = cli.folder / "model.tflite"
    path.write_bytes(path.read_bytes() + bytes(5 << 20))
    cli.write("policy.json", checked_policy(faulty()))
    assert run_rightly(cli)["verdicts"][0]["isolated"]


@pytest.mark.parametrize(
    ("options", "outcome", "words"),
    [
        ({"fault": "crash", "stage": "create"}, "crashed", "0xC0000005 during set-up"),
        ({"fault": "crash", "stage": "teardown"}, "crashed", "0xC0000005 during teardown"),
        ({"fault": "hang"}, "timed_out", "deadline of 2000 ms"),
        ({"fault": "lie"}, "wrong", "output"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_a_fault_in_the_child_is_survived_and_remembered(cli, options, outcome, words):
    validation = {"timeout_ms": 2000} if outcome == "timed_out" else {}
    cli.write("policy.json", checked_policy(faulty(**options), validation=validation))
    verdict = run_rightly(cli)["verdicts"][0]
    assert (verdict["outcome"], verdict["isolated"]) == (outcome, True)
    assert words in verdict["reason"]
    assert outcome in run_rightly(cli)["excluded"][0]["reason"]
    wait_until(lambda: not processes_in(cli.folder))


@pytest.mark.parametrize(
    ("habit", "words"),
    [
        ("write_to_null", "died of exception 0xC0000005"),
        ("overflow", "died of exception 0xC00000FD"),
        ("abort", "exited with status 3"),
        ("exit", "exited with status 1"),
        ("exit_process", "exited with status 1"),
    ],
)
def test_a_dll_that_ends_the_child_has_crashed(cli, unruly, habit, words):
    cli.write("policy.json", checked_policy(unruly(habit)))
    verdict = run_rightly(cli)["verdicts"][0]
    assert verdict["outcome"] == "crashed"
    assert words in verdict["reason"]
    assert verdict["reason"].endswith("its last output was: driver: out of widgets")


def test_much_output_does_not_stall_the_child(cli, unruly):
    cli.write("policy.json", checked_policy(unruly("chatter", "create")))
    output = cli("run", "model.tflite", "--json", *ARGUMENTS).stdout
    verdict = json.loads(output[output.index("{") :])["verdicts"][0]
    assert (verdict["outcome"], verdict["isolated"]) == ("ok", True)


def test_a_child_that_is_killed_leaves_no_verdict(cli, unruly, monkeypatch):
    cli.write("policy.json", checked_policy(unruly("hang"), validation=PATIENT))
    with launched(cli) as launch:
        for _ in range(2):
            run_in_wine("taskkill", "/f", "/pid", await_hang(cli))
        verdict = json.loads(launch.communicate(timeout=120)[0])["verdicts"][0]
    assert verdict["outcome"] == "unavailable"
    assert "was killed" in verdict["reason"]
    monkeypatch.setenv("HABIT", "abort")
    assert run_rightly(cli)["verdicts"][0]["outcome"] == "crashed"


def test_a_hung_child_and_its_own_child_die_with_the_app(cli, unruly):
    cli.write("policy.json", checked_policy(unruly("grandchild"), validation=PATIENT))
    with launched(cli):
        await_hang(cli)
        assert len(processes_in(cli.folder)) == 3
    wait_until(lambda: not processes_in(cli.folder))


def test_candidates_are_timed_in_children(cli):
    candidates = faulty(fault="dawdle", delay_ms=60), XNNPACK
    cli.write("policy.json", checked_policy(*candidates, selection="FASTEST", strict=True))
    report = run_rightly(cli)
    assert report["candidate"] == "xnnpack"
    assert max(entry["median_us"] for entry in report["measurements"]) >= 60_000


def test_without_a_child_a_hung_thread_is_left_behind(cli):
    validation = {"in_process": True, "timeout_ms": 1500}
    cli.write("policy.json", checked_policy(faulty(fault="hang"), validation=validation))
    verdict = run_rightly(cli)["verdicts"][0]
    assert (verdict["outcome"], verdict["isolated"]) == ("timed_out", False)


@pytest.mark.parametrize(
    ("habit", "stage", "place"),
    [
        ("write_to_null", "invoke", "a run"),
        ("overflow", "invoke", "a run"),
        ("abort", "create", "set-up"),
    ],
)
def test_two_crashes_quarantine(cli, unruly, habit, stage, place):
    cli.write("policy.json", policy(unruly(habit, stage), validation=NO_CHILD))
    crash(cli)
    crash(cli)
    reason = run_rightly(cli)["excluded"][0]["reason"]
    assert reason.endswith(f"died inside its delegate, in {place}")
    assert not os.listdir(cli.folder / "state/markers")


def test_the_second_chance_is_in_a_child(cli, unruly):
    cli.write("policy.json", policy(unruly("write_to_null", "invoke")))
    crash(cli)
    run_rightly(cli)
    assert "died" in run_rightly(cli)["excluded"][0]["reason"]


def test_a_crash_counts_without_a_crash_reporter_too(cli):
    cli.write("policy.json", policy(faulty(fault="crash", stage="apply"), validation=NO_CHILD))
    crash(cli)
    crash(cli)
    assert run_rightly(cli)["excluded"][0]["reason"].endswith("inside its delegate, in set-up")


@pytest.mark.parametrize("habit", ["hang", "handled_fault"])
def test_kills_never_add_up(cli, unruly, habit):
    cli.write("policy.json", policy(unruly(habit, "create")))
    for _ in range(3):
        with launched(cli) as launch:
            run_in_wine("taskkill", "/f", "/pid", await_hang(cli))
            launch.wait(timeout=120)
    assert "Nothing is quarantined" in cli("quarantine", "list", "--state-dir", "state").stdout


def test_killing_a_hung_app_counts_once_its_run_is_long_overdue(cli):
    def count_overdue():
        return sum(path.read_bytes()[5:6] == b"\1" for path in cli.folder.glob("state/markers/*"))

    cli.write("policy.json", policy(faulty(fault="hang", from_run=2)))
    with launched(cli, "--runs", "2"), launched(cli, "--runs", "2"):
        wait_until(lambda: count_overdue() == 2)
    reason = run_rightly(cli)["excluded"][0]["reason"]
    assert reason.endswith("hung inside its delegate, in a run")


def test_device_facts(cli):
    facts = json.loads(cli("devices", "--json").stdout)
    assert (facts["gearbox.os"], facts["gearbox.architecture"]) == ("windows", "x86_64")
    version = subprocess.check_output(["wine", "cmd", "/c", "ver"], text=True).split()[-1]
    assert facts["gearbox.os_version"] == version
    memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") >> 20
    assert int(facts["gearbox.memory_mb"]) == pytest.approx(memory_mb, rel=0.01)
    assert int(facts["gearbox.cpu.cores"]) >= 1
