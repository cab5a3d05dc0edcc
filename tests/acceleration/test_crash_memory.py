"""What one launch remembers of the deaths of earlier ones."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

DEMO = Path(__file__).parents[2] / "examples/demo"


class App:
    """Launches the demo model under a policy of a faulty candidate and XNNPACK."""

    def __init__(self, gearbox, folder):
        self.gearbox = gearbox
        self.folder = folder
        self.state = folder / "state"
        self.model = DEMO / "model.tflite"
        self.started = []

    def policy(self, fields=None, **options):
        listed = [{"key": key, "value": str(value)} for key, value in options.items()]
        candidates = [
            {"name": "faulty", "plugin": "FaultPlugin", "options": listed},
            {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}},
        ]
        # Validation would find these faults before they could reach the app, and a second chance
        # would be in a child process.
        fields = {"validation": {"enabled": False, "in_process": True}, **(fields or {})}
        policy = {"policy_version": 1, "candidates": candidates, **fields}
        (self.folder / "policy.json").write_text(json.dumps(policy))

    def command(self, runs):
        return [
            *(self.gearbox, "run", self.model, "--input", DEMO / "picture.png", "--json"),
            *("--settings", self.folder / "policy.json", "--state-dir", self.state),
            *("--runs", str(runs), "--output-dir", self.folder / "out"),
        ]

    def launch(self, runs=1, **options):
        """The report, or None if the process crashed."""
        done = subprocess.run(self.command(runs), capture_output=True, timeout=60, **options)
        if done.returncode == -signal.SIGSEGV:
            return None
        assert done.returncode == 0, done.stderr
        assert np.load(self.folder / "out/output_0.npy").argmax() == EXPECTED_CLASS
        return json.loads(done.stdout)

    def start_stuck(self):
        """A process that has reached its second run, and stays there. Needs `STUCK`."""
        process = subprocess.Popen(self.command(2), stdout=subprocess.DEVNULL)
        self.started.append(process)
        wait_for(lambda: b"\2\1" in self.marker_cells(process.pid))
        return process

    def marker_cells(self, pid):
        return [path.read_bytes()[:2] for path in self.state.glob(f"markers/{pid}-*")]

    def is_overdue(self, pid):
        return any(path.read_bytes()[5] for path in self.state.glob(f"markers/{pid}-*"))

    def quarantine(self, *words):
        command = [self.gearbox, "quarantine", *words, "--state-dir", self.state]
        return subprocess.check_output(command, text=True)


EXPECTED_CLASS = 9
STUCK = {"fault": "hang", "from_run": 2}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def kill(*processes):
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def app(gearbox, tmp_path):
    app = App(gearbox, tmp_path)
    yield app
    kill(*app.started)


@pytest.mark.parametrize(
    ("fault", "place"),
    [
        ({"stage": "create"}, "set-up"),
        ({"stage": "apply"}, "set-up"),
        ({"stage": "allocate"}, "set-up"),
        ({"stage": "run"}, "a run"),
        ({"stage": "run", "from_run": 3}, "a run"),
        ({"stage": "teardown"}, "teardown"),
    ],
)
def test_third_launch_leaves_out_what_crashed_twice(app, fault, place):
    app.policy(fault="crash", **fault)
    assert app.launch(runs=3) is None
    assert app.launch(runs=3) is None
    for _ in range(2):
        report = app.launch(runs=3)
        assert [attempt["candidate"] for attempt in report["attempts"]] == ["xnnpack"]
        assert report["excluded"][0]["reason"].endswith(f"died inside its delegate, in {place}")


def test_kills_never_add_up(app):
    app.policy(**STUCK)
    for _ in range(4):
        kill(app.start_stuck())
    assert app.launch()["candidate"] == "faulty"


def test_crashing_at_every_other_launch_does_add_up(app):
    app.policy(fault="crash", from_run=2)
    for expected in ("faulty", "xnnpack"):
        assert app.launch(runs=2) is None
        assert app.launch()["candidate"] == expected


def test_live_processes_are_no_crash_nor_is_a_kill_of_all(app):
    app.policy(**STUCK)
    processes = [app.start_stuck() for _ in range(3)]
    assert app.launch()["candidate"] == "faulty"
    kill(*processes)
    assert app.launch()["candidate"] == "faulty"


def test_killing_a_hung_app_counts_once_its_run_is_long_overdue(app):
    app.policy(**STUCK)
    processes = [app.start_stuck(), app.start_stuck()]
    for process in processes:
        wait_for(lambda: app.is_overdue(process.pid))  # noqa: B023
    kill(*processes)
    report = app.launch(runs=2)
    assert report["candidate"] == "xnnpack"
    assert report["excluded"][0]["reason"].endswith("hung inside its delegate, in a run")


def test_deadline_marks_a_hang_for_the_next_launch(app):
    app.policy({"guard": {"run_timeout_ms": 1000}}, **STUCK)
    process = app.start_stuck()
    wait_for(lambda: list(app.state.glob("history/*.standing")))
    kill(process)
    assert "timed_out" in app.launch(runs=2)["excluded"][0]["reason"]


def condemn(app):
    app.policy(fault="crash", from_run=2)
    assert app.launch(runs=2) is None
    assert app.launch(runs=2) is None
    assert app.launch()["candidate"] == "xnnpack"


def test_quarantine_lapses_with_the_settings_or_the_model(app):
    condemn(app)
    app.policy(fault="crash", from_run=3)
    assert app.launch()["candidate"] == "faulty"
    app.policy({"strict": True}, fault="crash", from_run=2)
    assert app.launch()["candidate"] == "xnnpack"
    app.model = Path(shutil.copy(app.model, app.folder))
    assert app.launch()["candidate"] == "xnnpack"
    app.model.write_bytes(app.model.read_bytes() + bytes(16))
    assert app.launch()["candidate"] == "faulty"


def test_quarantine_expires(app):
    condemn(app)
    app.policy({"memory_days": 1e-7}, fault="crash", from_run=2)
    time.sleep(0.02)
    assert app.launch()["candidate"] == "faulty"


def test_a_third_crash_quarantines_for_good(app):
    app.policy({"memory_days": 1e-7}, fault="crash", from_run=2)
    for _ in range(3):
        assert app.launch(runs=2) is None
        app.launch(runs=1)  # It counts the crash, and a quarantine then expires.
        time.sleep(0.02)
    assert app.launch(runs=2)["candidate"] == "xnnpack"
    assert json.loads(app.quarantine("list", "--json"))["quarantines"][0]["expires_at"] is None


def test_the_command_lists_and_clears_quarantines(app):
    assert app.quarantine("list") == "Nothing is quarantined.\n"
    condemn(app)
    [entry] = json.loads(app.quarantine("list", "--json"))["quarantines"]
    assert (entry["candidate"], entry["outcome"]) == ("faulty", "crashed")
    assert entry["model_fingerprint"] == app.launch()["model_fingerprint"]
    assert entry["expires_at"] == pytest.approx(time.time() + 30 * 86400, abs=600)
    assert app.quarantine("list").startswith("faulty (crashed, until 2")
    assert app.quarantine("clear", "--candidate", "other") == "Cleared 0 quarantines.\n"
    assert app.quarantine("clear") == "Cleared 1 quarantine.\n"
    assert app.launch(runs=2) is None
    assert app.launch()["candidate"] == "faulty"


def scramble(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 :] = bytes(byte ^ 0x5A for byte in data[len(data) // 2 :])
    path.write_bytes(data)


def replace_with(make):
    def replace(path):
        path.unlink()
        make(path)

    return replace


@pytest.mark.parametrize(
    "damage",
    [
        scramble,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(bytes(1 << 20)),
        replace_with(Path.mkdir),
        replace_with(os.mkfifo),
        replace_with(lambda path: path.symlink_to(path)),
    ],
    ids=["scrambled", "empty", "large", "folder", "pipe", "loop"],
)
def test_damaged_files_never_stop_inference(app, damage):
    app.policy(fault="crash", from_run=2)
    assert app.launch(runs=2) is None
    assert app.launch(runs=2) is None
    for path in [path for path in app.state.rglob("*") if path.is_file()]:
        damage(path)
    assert app.launch()["candidate"] == "faulty"


def test_unusable_folder_is_a_warning(app):
    app.policy()
    app.state.write_text("a file")
    assert "crashes will not be remembered" in app.launch()["warnings"][0]


def test_full_disk_is_a_warning(app):
    def forbid_growth():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    app.policy()
    command = app.command(1)[:-2]
    done = subprocess.run(command, capture_output=True, check=True, preexec_fn=forbid_growth)
    report = json.loads(done.stdout)
    assert report["candidate"] == "faulty"
    assert "crashes will not be remembered" in report["warnings"][0]
    assert not list(app.state.glob("markers/*"))
