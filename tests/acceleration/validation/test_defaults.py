"""Validation under settings that say nothing of it."""

import json
import resource
import signal
import subprocess

import numpy as np
import pytest

from tests.acceleration.validation.test_isolation import outcomes, wait_until
from tests.conformance.graph import floats, op
from tests.support.sanitisers import is_sanitised

HALF_GPU = {"delegate": "GPU", "gpu_settings": {"is_precision_loss_allowed": True}}
HALF_XNNPACK = {"delegate": "XNNPACK", "xnnpack_settings": {"flags": 4}}


def shortest(app, *candidates):
    app.settings({"policy_version": 1, "candidates": candidates})


@pytest.fixture
def unwell(app):
    path = app.folder / "unwell"
    path.touch()
    return path


def abandon_a_launch(app):
    created = len(app.logged())
    launch = app.start("run")
    wait_until(lambda: len(app.logged()) > created)
    launch.kill()
    app.finish(launch, -signal.SIGKILL)


def test_a_hang_is_passed_over_after_two_abandoned_launches_until_it_is_cured(app, unwell):
    shortest(app, app.unruly(habit="hang"), app.XNNPACK)
    abandon_a_launch(app)
    abandon_a_launch(app)
    for _ in range(2):
        # The time limit is far below the first launches' wait.
        launch = app.start("run", "--json")
        launch.wait(timeout=20)
        assert outcomes(json.loads(app.finish(launch))) == [
            ("subject", "timed_out"),
            ("xnnpack", "ok"),
        ]
    unwell.unlink()
    assert app.run_rightly()["candidate"] == "subject"


@pytest.mark.usefixtures("unwell")
def test_open_gives_up_on_a_hang_by_itself(app):
    shortest(app, app.unruly(habit="hang"), app.XNNPACK)
    for limit in (60, 20):
        launch = app.start("run", "--json")
        launch.wait(timeout=limit)
        report = json.loads(app.finish(launch))
        assert "timed_out" in json.dumps(report["attempts"] + report["excluded"])
        assert report["candidate"] == "xnnpack"


@pytest.mark.parametrize("habit", ["killed", "out_of_memory"])
def test_a_child_that_the_system_ends_or_starves_leaves_no_verdict(app, unwell, habit):
    shortest(app, app.unruly(habit=habit), app.XNNPACK)
    for _ in range(3):
        assert outcomes(app.run_rightly()) == [("subject", "unavailable"), ("xnnpack", "ok")]
    unwell.unlink()
    assert app.run_rightly()["candidate"] == "subject"


def test_a_cap_on_memory_is_not_held_against_a_candidate(app):
    if is_sanitised(app.gearbox):
        pytest.skip("the sanitiser needs the whole address space")
    x = floats(1024, 2048)
    app.model(op("TANH", op("MUL", op("ADD", x, x), x)))
    shortest(app, app.faulty())
    for megabytes in range(40, 400, 30):
        state = ["--state-dir", f"state-{megabytes}"]
        subprocess.run(
            [app.gearbox, "run", "model.tflite", "--settings", "settings.json", *state],
            cwd=app.folder,
            capture_output=True,
            preexec_fn=lambda cap=megabytes << 20: resource.setrlimit(
                resource.RLIMIT_AS, (cap, cap)
            ),
        )
        assert app("run", *state, state=False)["candidate"] == "subject", megabytes


@pytest.mark.parametrize("half", [HALF_GPU, HALF_XNNPACK], ids=["gpu", "xnnpack"])
def test_half_precision_without_a_sample_never_gives_an_overflow(app, half, monkeypatch):
    monkeypatch.setenv("GEARBOX_OPENCL_DEVICE", "any")
    pixels = floats(1, 4, 4, 16, low=0, high=255)
    energy = op("SUM", op("SQUARE", pixels), [3], keep_dims=True)
    # The second output is finite, and wrong, where the first overflows.
    for output in (
        op("MUL", energy, np.float32(1e-3)),
        op("DIV", np.float32(100), op("ADD", energy, np.float32(1))),
    ):
        app.model(output)
        shortest(app, {"name": "half", "tflite_settings": half})
        assert [verdict["outcome"] for verdict in app("run")["verdicts"]] != ["wrong"]
        assert app.run_rightly()["candidate"] != "half"


def test_the_delegate_flag_is_raw_and_the_settings_flags_are_not(app, monkeypatch):
    monkeypatch.setenv("GEARBOX_OPENCL_DEVICE", "any")
    library = app.unruly()["external"]["path"]
    flags = [f"--external_delegate_path={library}", "--external_delegate_options=offset:1"]

    def run(*words):
        command = [app.gearbox, "run", "model.tflite", "--json", *words]
        return subprocess.run(command, cwd=app.folder, capture_output=True, text=True)

    assert "in validation" in run(*flags).stderr
    assert json.loads(run("--delegate", "gpu").stdout).get("verdicts", []) == []
