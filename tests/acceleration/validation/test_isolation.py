"""A faulty candidate harms neither the app nor its later launches, and leaves no process behind."""

import json
import signal
import time
from pathlib import Path

import numpy as np
import pytest

STAGES = {
    "create": ({"stage": "create"}, "during set-up"),
    "apply": ({"stage": "apply"}, "during set-up"),
    "allocate": ({"stage": "allocate"}, "during set-up"),
    "first run": ({"stage": "run"}, "in run 1"),
    "later run": ({"stage": "run", "from_run": 5}, "in run 5"),
    "teardown": ({"stage": "teardown"}, "during teardown"),
}
FAULTS = [
    *(("crash", stage, "crashed") for stage in STAGES),
    *(("hang", stage, "timed_out") for stage in ("apply", "first run", "later run", "teardown")),
    ("fail", "later run", "execution_error"),
    ("lie", "first run", "wrong"),
    ("lie", "later run", "wrong"),
    ("nan", "later run", "wrong"),
]


def is_alive(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def outcomes(report):
    return [(attempt["candidate"], attempt["outcome"]) for attempt in report["attempts"]]


@pytest.mark.parametrize(("fault", "stage", "outcome"), FAULTS)
def test_fault_is_survived_and_remembered(app, fault, stage, outcome):
    options, words = STAGES[stage]
    validation = {"timeout_ms": 500} if fault == "hang" else {}
    app.policy(app.faulty(fault=fault, **options), validation=validation)
    first = app.run_rightly()
    assert outcomes(first) == [("subject", outcome), ("cpu", "ok")]
    assert first["verdicts"][0]["isolated"]
    # On a busy machine a short deadline may pass at an earlier stage.
    assert ("deadline of 500 ms" if fault == "hang" else words) in first["verdicts"][0]["reason"]
    second = app.run_rightly()
    assert outcomes(second) == [("cpu", "ok")]
    assert outcome in second["excluded"][0]["reason"]


def test_error_in_set_up_is_remembered(app):
    app.policy(app.faulty(fault="fail", stage="apply"), app.XNNPACK)
    for remembered in (False, True):
        report = app.run_rightly()
        assert outcomes(report) == [("subject", "compilation_error"), ("xnnpack", "ok")]
        assert [verdict["remembered"] for verdict in report["verdicts"]] == [remembered] * 2


def test_lies_on_some_inputs_are_found_by_seeds_or_by_the_apps_own(app):
    app.policy(app.faulty(fault="lie", input_above=10))
    assert "seeded" in app.verdict()["reason"]
    app.policy(app.faulty(fault="lie", input_above=5000))
    assert app.verdict()["outcome"] == "ok"
    np.save(app.folder / "0.npy", np.full((4, 8), 6000, "float32"))
    assert "the app's sample 0" in app.run_rightly()["verdicts"][0]["reason"]


def test_pass_is_remembered_until_the_settings_change_or_it_expires(app):
    def launch(**fields):
        app.policy(app.unruly(), **fields)
        before = len(app.logged())
        assert app("run")["candidate"] == "subject"
        return "validated" if len(app.logged()) - before == 2 else "trusted"

    assert [launch(), launch()] == ["validated", "trusted"]
    assert launch(validation={"relative_tolerance": 0.1}) == "validated"
    assert launch(memory_days=0) == "validated"


def test_launches_at_once_share_one_validation(app):
    app.policy(app.unruly(), app.faulty("slow", fault="dawdle", stage="apply"), selection="FASTEST")
    launches = [app.start("run", "--json") for _ in range(3)]
    reports = [json.loads(app.finish(launch)) for launch in launches]
    for position in range(2):
        assert sum(not report["verdicts"][position]["remembered"] for report in reports) == 1
    assert sum(not report["measurements"][0]["remembered"] for report in reports) == 1
    assert not list((app.folder / "state/locks").iterdir())


@pytest.mark.parametrize(
    ("habit", "words"),
    [
        ("fork_and_crash", "during set-up; its last output was: driver: out of widgets"),
        ("fork_and_return", "both halves returned"),
        ("exit", "exited with status 0 during set-up"),
        ("crash_at_exit", "at exit"),
        ("scribble", "no message"),
    ],
)
def test_bad_habits(app, habit, words):
    app.policy(app.unruly(habit=habit))
    verdict = app.run_rightly()["verdicts"][0]
    assert verdict["outcome"] == "crashed"
    assert words in verdict["reason"]
    wait_until(lambda: not any(map(is_alive, app.logged())))


@pytest.mark.parametrize("habit", ["chatter", "killed_once"])
def test_harmless_habits(app, habit):
    app.policy(app.unruly(habit=habit))
    assert app.run_rightly()["candidate"] == "subject"


def test_killing_the_app_kills_a_hung_child_and_its_forks(app):
    app.policy(app.unruly(habit="fork_and_hang"), validation={"timeout_ms": 3_600_000})
    launch = app.start("run")
    wait_until(lambda: len(app.logged()) == 2)
    launch.kill()
    app.finish(launch, -signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, app.logged())))


def test_in_process_crashes_fall_to_the_marker(app):
    app.policy(app.faulty(fault="crash", from_run=2), validation={"in_process": True})
    for _ in range(2):
        app.finish(app.start("run"), -signal.SIGSEGV)
    assert "quarantined" in app.run_rightly()["excluded"][0]["reason"]


def test_in_process_hang_is_left_behind(app):
    app.policy(app.faulty(fault="hang"), validation={"in_process": True, "timeout_ms": 1500})
    report = app.run_rightly()
    assert outcomes(report) == [("subject", "timed_out"), ("cpu", "ok")]
    assert not report["verdicts"][0]["isolated"]


def test_state_folder_that_cannot_be_written(app):
    (app.folder / "state").write_text("a file")
    app.policy(app.faulty(fault="crash"), app.XNNPACK)
    assert outcomes(app.run_rightly()) == [("subject", "crashed"), ("xnnpack", "ok")]
