"""The timeline of --trace, as Perfetto's own schema reads it."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

MODEL = Path(__file__).parents[2] / "examples/demo/model.tflite"
XNNPACK = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}


@dataclass
class Slice:
    name: str
    category: str
    arguments: dict
    inside: list = field(default_factory=list)

    def all(self):
        return [each for inner in self.inside for each in (inner, *inner.all())]

    def names(self, category):
        return [each.name for each in self.all() if each.category == category]

    def find(self, name):
        return [each for each in self.all() if each.name == name]


def read(path):
    """Nests the slices as Perfetto does: by time alone, and then in the file's order."""
    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    root = Slice("", "", {})
    stacks = {}
    for packet in sorted(trace.packet, key=lambda packet: packet.timestamp):
        assert packet.trusted_packet_sequence_id > 0
        if packet.HasField("track_descriptor"):
            stacks[packet.track_descriptor.uuid] = [root]
            continue
        event = packet.track_event
        stack = stacks[event.track_uuid]
        if event.type == TrackEvent.TYPE_SLICE_END:
            assert stack.pop() is not root
            continue
        arguments = {each.name: each.string_value for each in event.debug_annotations}
        stack[-1].inside.append(Slice(event.name, *event.categories, arguments))
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stack.append(stack[-1].inside[-1])
    assert all(len(stack) == 1 for stack in stacks.values())
    return root


def faulty(name="faulty", isolation="AFTER_CRASH", **options):
    listed = [{"key": key, "value": str(value)} for key, value in options.items()]
    return {"name": name, "plugin": "FaultPlugin", "options": listed, "isolation": isolation}


@pytest.fixture
def trace(gearbox, tmp_path):
    def run(command, candidates, *flags, check=True, **fields):
        policy = tmp_path / "policy.json"
        policy.write_text(json.dumps({"policy_version": 1, "candidates": candidates, **fields}))
        path = tmp_path / "out.pftrace"
        path.write_text("an older and longer file" * 100_000)
        words = [command, MODEL, "--settings", policy, "--state-dir", "off", "--trace", path]
        subprocess.run([gearbox, *words, *flags], check=check, capture_output=True)
        return read(path)

    return run


def test_bench_shows_set_up_validation_and_each_run(trace):
    root = trace("bench", [faulty()], "--runs", "5", "--warmup", "2", "--model-name", "demo")
    (opening,) = root.find("open")
    assert opening.arguments == {"model": "demo"}
    assert opening.names("step")[:2] == ["set up faulty", "prepare faulty"]
    assert len(root.find("validate faulty")) == 1
    assert root.find("validated faulty")[0].arguments["outcome"] == "ok"
    assert [run.inside[0].name for run in root.find("run faulty")] == ["partition"] * 8


@pytest.mark.parametrize("isolation", ["AFTER_CRASH", "PROCESS"])
def test_ops_lie_inside_their_runs(trace, isolation):
    rules = [{"keep_off": [{"candidates": ["xnnpack"], "ops": ["SOFTMAX"]}]}]
    root = trace("run", [{**XNNPACK, "isolation": isolation}], "--runs", "200", rules=rules)
    runs = root.find("run xnnpack")
    assert len(runs) == 200
    for run in runs:
        assert [op.name for op in run.inside] == ["partition", "SOFTMAX"]
        steps = run.inside[0].inside
        assert len(steps) > 1
        assert not any(step.inside for step in steps)
    assert len(root.find("start a child for xnnpack")) == (isolation == "PROCESS")


def test_a_crash_in_a_child_is_followed_by_the_fallback(trace):
    candidates = [faulty("naïve\n", "PROCESS", fault="crash", from_run=2), XNNPACK]
    root = trace("run", candidates, "--runs", "3", validation={"enabled": False})
    assert [each.name for each in root.inside] == [
        "open",
        *["run naïve\\x0a"] * 2,
        "fell back from naïve\\x0a",
        "set up xnnpack",
        "selected xnnpack",
        *["run xnnpack"] * 2,
    ]
    assert "signal 11" in root.inside[3].arguments["reason"]


def test_the_file_is_valid_after_the_app_has_crashed(trace):
    root = trace("run", [faulty(fault="crash")], check=False, validation={"enabled": False})
    assert root.names("event") == ["selected faulty"]


@pytest.mark.parametrize("path", ["missing/out.pftrace", "model.tflite"])
def test_a_file_that_cannot_or_must_not_be_written_is_an_error(gearbox, tmp_path, path):
    model = tmp_path / "model.tflite"
    model.write_bytes(MODEL.read_bytes())
    command = [gearbox, "bench", model, "--trace", tmp_path / path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert path in done.stderr
    assert model.read_bytes() == MODEL.read_bytes()
