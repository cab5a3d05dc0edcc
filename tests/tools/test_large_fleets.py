"""Files that are read in blocks, and commands that are short of memory."""

import json
import resource
import subprocess
from pathlib import Path

import pytest

from tests.experiments.logs import Device, lines
from tests.support.sanitisers import is_sanitised

POLICY = Path(__file__).parents[2] / "examples/policy/policy.json"
EXPLAIN = ["explain", "--settings", POLICY, "--json", "--device"]
MIB = 1 << 20


def devices(count):
    return [{"tflite.gpu_model": "Mali-G72", "app.name": f"é😀{n}"} for n in range(count)]


@pytest.fixture
def capped(cli):
    """Runs the command with so much more address space than it needs to start."""
    if is_sanitised(cli.gearbox) or cli.gearbox.read_bytes().startswith(b"#!"):
        pytest.skip("a sanitiser or an emulator needs address space of its own")

    def run(limit, arguments):
        return subprocess.run(
            [cli.gearbox, *arguments],
            cwd=cli.folder,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
        )

    least = next(n * MIB for n in range(8, 500) if run(n * MIB, ["--help"]).returncode == 0)
    return lambda more, *arguments: run(least + more, arguments)


def test_a_fleet_larger_than_the_memory_is_explained(cli, capped):
    fleet = [device | {"app.notes": "x" * 2000} for device in devices(5000)]
    done = capped(4 * MIB, *EXPLAIN, cli.write("fleet.json", json.dumps(fleet)))
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert [each["device"]["app.name"] for each in report["devices"]] == [
        device["app.name"] for device in fleet
    ]
    assert done.stdout == json.dumps(report, indent=2) + "\n"


def test_running_out_of_memory_anywhere_is_an_error(cli, capped):
    events = (e for n in range(600) for e in Device(0, "gpu", f"key{n}").launch([1]).events)
    report = ["experiment", "report", cli.write("log", lines(events)), "--json"]
    endings = [capped(more * MIB, *report) for more in [*range(16), 256]]
    assert {done.returncode for done in endings} == {0, 1}
    assert {done.stderr for done in endings} == {"", "error: out of memory\n"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(0, 48, 3))
def test_a_block_may_end_anywhere(cli, encoding, shift):
    width = 2 if encoding == "utf-16" else 1
    text = " " * (65536 // width - shift) + '{"a": "é😀\\u00e9"},/* c */\r\n// d\r\n{a: 12345}\r\n'
    report = json.loads(cli(*EXPLAIN, cli.write("f", text.encode(encoding))).stdout)
    read = [(each["line"], each["device"]["a"]) for each in report["devices"]]
    assert read == [(1, "é😀é"), (3, "12345")]


def test_a_late_mistake_has_its_place_and_nothing_is_printed(cli):
    text = "\n" + json.dumps(devices(3000), ensure_ascii=False)[:-1] + ", oops]"
    done = cli(*EXPLAIN, cli.write("fleet.json", text), status=1)
    assert f"fleet.json:2:{text.index('oops')}: expected" in done.stderr
    assert done.stdout == ""


def test_a_fleet_from_a_pipe(cli):
    text = lines(devices(2000))
    piped = subprocess.check_output([cli.gearbox, *EXPLAIN, "/dev/stdin"], input=text, text=True)
    assert piped == cli(*EXPLAIN, cli.write("fleet.jsonl", text)).stdout
