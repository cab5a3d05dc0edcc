"""No command destroys a file that it was given."""

import os
import subprocess

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, op
from tests.experiments.logs import Device, lines

POLICY = """{"policy_version": 1, "rules": [{"deny": ["x"]}],  // Why.
             "candidates": [{"name": "x", "tflite_settings": {"delegate": "XNNPACK"}}]}"""
TUNE = ["tune", "model.tflite"]


@pytest.fixture(autouse=True)
def files(cli):
    cli.model(Graph(op("NEG", Tensor(shape=(2,)))))
    cli.write("policy.json", POLICY)
    cli.write("db.json", '{"root": []}')
    cli.write("in.npy", np.ones(2, "float32"))
    cli.write("labels.txt", "a\nb\n")
    cli.write("log.jsonl", lines(Device(0, "gpu").launch([1]).events))
    (cli.folder / "out").mkdir()


def assert_refused(cli, *arguments):
    def contents():
        return {path: path.read_bytes() for path in cli.folder.rglob("*") if path.is_file()}

    before = contents()
    message = cli(*arguments, status=2).stderr
    assert message.startswith("error: ")  # Nothing came before it.
    assert "would overwrite" in message
    assert contents() == before


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("victim", "arguments"),
    [
        ("policy.json", [*TUNE, "--settings", "policy.json", "--output"]),
        ("policy.json", [*TUNE, "--stable_delegate_settings_file=policy.json", "--output"]),
        ("model.tflite", [*TUNE, "--output"]),
        ("model.tflite", [*TUNE, "--events"]),
        ("db.json", [*TUNE, "--compatibility-db", "db.json", "--output"]),
        ("in.npy", [*TUNE, "--input", "a=b=in.npy", "--output"]),
        ("policy.json", ["settings", "convert", "policy.json"]),
        ("log.jsonl", ["experiment", "report", "absent", "log.jsonl", "--html"]),
    ],
)
def test_an_output_file_is_never_an_input(cli, victim, arguments, link):
    link(cli.folder / victim, cli.folder / "link.json")
    for spelling in (victim, f"out/../{victim}", cli.folder / victim, "link.json"):
        assert_refused(cli, *arguments, spelling)


@pytest.mark.parametrize(
    ("victim", "arguments"),
    [
        ("in.npy", ["run", "model.tflite", "--input", "in.npy"]),
        ("in.npy", ["run", "model.tflite", "--input", "out/output_0.npy"]),
        ("labels.txt", ["run", "model.tflite", "--labels", "labels.txt"]),
        ("model.tflite", ["bench", "--graph=model.tflite"]),
        ("policy.json", ["bench", "model.tflite", "--settings", "policy.json"]),
    ],
)
def test_an_output_folder_holds_no_input_under_an_outputs_name(cli, victim, arguments):
    (cli.folder / "out/output_0.npy").symlink_to(f"../{victim}")
    for spelling in ("out", "new/../out/"):
        assert_refused(cli, *arguments, "--output-dir", spelling)


def test_two_outputs_are_not_one_file(cli):
    assert_refused(cli, *TUNE, "--output", "new.fb", "--events", "./new.fb")


def test_standard_input_is_an_input(cli):
    command = [cli.gearbox, "experiment", "report", "-", "--html", "log.jsonl"]
    with (cli.folder / "log.jsonl").open() as log:
        done = subprocess.run(command, cwd=cli.folder, stdin=log, capture_output=True)
    assert done.returncode == 2


def test_earlier_outputs_are_replaced_beside_the_inputs(cli):
    for _ in range(2):
        cli("run", "model.tflite", "--input", "in.npy", "--output-dir", ".")
        cli(*TUNE, "--settings", "policy.json", "--output", "best.json", "--events", "events.fb")
    assert np.load(cli.folder / "output_0.npy").tolist() == [-1, -1]


def test_settings_are_tidied_in_place_only_if_nothing_is_lost(cli):
    cli.write("plain.json", "{delegate: gpu}")
    (cli.folder / "link.fb").symlink_to("plain.json")
    assert_refused(cli, "settings", "convert", "plain.json", "link.fb")
    assert_refused(cli, "settings", "convert", "plain.json", "plain.json", "--drop-unknown")
    cli.write("wide.json", POLICY.encode("utf-16"))
    assert_refused(cli, "settings", "convert", "wide.json", "wide.json")
    cli("settings", "convert", "plain.json", "plain.json")
    assert '"delegate": "GPU"' in (cli.folder / "plain.json").read_text()
