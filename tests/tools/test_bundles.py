"""Models inside .task and .litertlm files, through the commands. The name is never a hint."""

import io
import json
import struct
import subprocess
import zipfile
from zipfile import ZIP_BZIP2, ZIP_DEFLATED

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, const, op
from tests.conformance.serialize import serialize
from tests.support import bundles
from tests.support.bundles import litertlm, zipped

X = np.random.default_rng(0).uniform(-1, 1, (8, 64)).astype("float32")


def weights(seed):
    return np.random.default_rng(seed).uniform(-1, 1, (64, 64)).astype("float32")


def model(seed):
    return serialize(Graph(op("FULLY_CONNECTED", Tensor(shape=X.shape), const(weights(seed)))))


A, B = model(1), model(2)


def check(cli, seed, *flags):
    report = cli.report("run", "--input", cli.write("x.npy", X), "--output-dir", "out", *flags)
    result = np.load(cli.folder / "out/output_0.npy")
    np.testing.assert_allclose(result, X @ weights(seed).T, atol=1e-4)
    return report


def streamed():
    """A writer that cannot seek puts the sizes after the data."""

    class Pipe(io.BytesIO):
        def tell(self):
            raise OSError

    with zipfile.ZipFile(pipe := Pipe(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("a", A)
    return pipe.getvalue()


def nested(depth):
    return zipped({"inner": nested(depth - 1)}) if depth else A


ONE_MODEL = {
    **{f"padded by {n}": zipped({"a": A}, onto=bytes(n)) for n in range(4)},
    "concatenated": b"#!/bin/sh\n" + zipped({"a": A}),
    "deflated": zipped({"a": A}, ZIP_DEFLATED),
    "from Finder": zipped({"m/": b"", "m/a.tflite": A, "__MACOSX/m/._a.tflite": bytes(80)}),
    "comment and padding": zipped({"a": A}, comment=b"PK\x05\x06 is not the end") + bytes(100),
    "streamed": streamed(),
    "zip64": bundles.zipped64({"first": bytes(20), "a": A}),
    "nested": zipped({"in.task": zipped({"a": A}, onto=bytes(2)), "notes": b"x"}),
    "nested to the limit": nested(4),
    "nested and deflated": zipped({"in": zipped({"a": A}, ZIP_DEFLATED)}, ZIP_DEFLATED),
    "with its own files": zipped({"a": zipped({"labels.txt": "cat"}, onto=A)}),
    "litertlm": litertlm((bundles.HF_TOKENIZER, None, b"{}"), (bundles.MODEL, "tf_lite_aux", A)),
    "zipped litertlm": zipped({"lm": litertlm((bundles.MODEL, None, A))}, ZIP_DEFLATED),
}


@pytest.mark.parametrize("name", ONE_MODEL)
def test_the_only_model_needs_no_name(cli, name):
    cli.write("model.tflite", ONE_MODEL[name])
    check(cli, 1)


@pytest.fixture
def two(cli):
    inner = zipped({"b.tflite": B}, onto=bytes(2))
    cli.write("model.tflite", zipped({"a.tflite": A, "in.task": inner, "notes": b"12345"}))
    return cli


def test_several_models_are_listed_and_chosen_by_name(two):
    message = two.error()
    assert "holds 2 models, so name one: 'a.tflite', 'in.task/b.tflite'" in message
    assert "--model NAME" in message
    assert "no model named 'notes'; it has 'a.tflite', 'in" in two.error("--model", "notes")
    assert two.report("inspect")["files"] == [
        {"name": "a.tflite", "size": len(A), "is_model": True},
        {"name": "in.task/b.tflite", "size": len(B), "is_model": True},
        {"name": "notes", "size": 5, "is_model": False},
    ]
    check(two, 1, "--model", "a.tflite")
    check(two, 2, "--model", "in.task/b.tflite")


@pytest.mark.parametrize("command", ["bench", "inspect", "tune", "diagnose", "explain"])
def test_every_command_takes_a_name(two, command):
    flags = [] if command == "inspect" else ["--settings", two.write("s.json", "{}")]
    assert two.report(command, "--model", "in.task/b.tflite", *flags)
    assert (
        "no model named 'c'" in two(command, "model.tflite", "--model=c", *flags, status=1).stderr
    )


@pytest.mark.parametrize("cache", ["", "weights"])
def test_models_of_one_bundle_share_no_cache_and_no_verdict(two, cache):
    xnnpack = {"delegate": "XNNPACK", "xnnpack_settings": {"weight_cache_file_path": cache}}
    candidates = [{"name": "xnnpack", "tflite_settings": xnnpack}]
    policy = {"policy_version": 1, "candidates": candidates, "validation": {}}
    flags = ["--settings", two.write("s.json", json.dumps(policy)), "--state-dir", "state"]
    names = {1: "a.tflite", 2: "in.task/b.tflite"}
    reports = [check(two, seed, "--model", names[seed], *flags) for seed in (1, 2, 1, 2)]
    assert [r["verdicts"][0]["remembered"] for r in reports] == [False, False, True, True]
    assert reports[0]["verdicts"][0]["isolated"]
    assert all(report["caches"] for report in reports)
    two.write("model.tflite", B)
    assert check(two, 2)["model_fingerprint"] == reports[1]["model_fingerprint"]


def test_sections_are_named_for_their_kind_and_model(cli):
    file = litertlm(
        (bundles.LLM_METADATA, None, b"x"),
        (bundles.SENTENCEPIECE, "tf_lite_aux", b"xy"),
        (bundles.HF_TOKENIZER, None, bytes(999)),
        (bundles.MODEL, "tf_lite_aux", A),
        (bundles.MODEL, "tf_lite_aux", B),
        (99, None, b""),
    )
    cli.write("model.tflite", file)
    assert [(each["name"], each["size"]) for each in cli.report("inspect")["files"]] == [
        ("llm_metadata.pb", 1),
        ("tf_lite_aux.tokenizer.model", 2),
        ("tokenizer.json", 999),
        ("tf_lite_aux", len(A)),
        ("tf_lite_aux#2", len(B)),
        ("section_5", 0),
    ]
    check(cli, 2, "--model", "tf_lite_aux#2")


def test_names_stay_text(cli):
    cli.write("model.tflite", zipped({"\x1b[2J": A, "b": B}))
    assert "\\x1b[2J" in cli.error()
    assert "\x1b" not in cli("inspect", "model.tflite").stdout


def with_field(file, offset, value, format="<I"):
    """Changes a field of the last record in the directory."""
    edited = bytearray(file)
    struct.pack_into(format, edited, file.rindex(b"PK\x01\x02") + offset, value)
    return bytes(edited)


def overlapping():
    file = zipped({"a": A})
    start, end = file.index(b"PK\x01\x02"), file.index(b"PK\x05\x06")
    tail = bytearray(file[end:])
    struct.pack_into("<I", tail, 12, 2 * (end - start))
    return file[:end] + file[start:end] + tail


STORED, DEFLATED = zipped({"a": A}), zipped({"a": A}, ZIP_DEFLATED)
LM = litertlm((bundles.MODEL, "m", A))
FAULTS = {
    "cut short: its directory is missing": STORED[:-30],
    "its directory is missing": zipped({"in": STORED, "b": B})[: len(STORED) + 100],
    "holds no .tflite model; it has 'notes'": zipped({"notes": "text"}),
    "holds no .tflite model; it has none": zipped({}),
    "a: the model is damaged": zipped({"a": A[:100]}),
    "a: it is encrypted": with_field(STORED, 8, 1, "<H"),
    "a: it is compressed by method 12": zipped({"a": A}, ZIP_BZIP2),
    "a: it is damaged: its checksum is wrong": with_field(DEFLATED, 16, 0),
    "does not inflate to the stated 100 bytes": with_field(DEFLATED, 24, 100),
    "cannot inflate to 4000000000": with_field(DEFLATED, 24, 4_000_000_000),
    "not where the directory says": with_field(STORED, 42, 1),
    "64-bit size or offset is missing": with_field(STORED, 42, 2**32 - 1),
    "runs into the directory": with_field(DEFLATED, 20, len(DEFLATED)),
    "its files overlap": overlapping(),
    "limit of 4 deep": nested(5),
    "limit of 4096 files": zipped({str(n): zipped({"a": b"", "b": b""}) for n in range(1400)}),
    "name is over the limit of 1024": zipped({"a" * 1025: A}),
    "over the limit of 1 GiB": with_field(zipped({"in": STORED}, ZIP_DEFLATED), 24, 2**30 + 1),
    "major version 2": litertlm(major=2),
    "cut short inside its header": LM[:40],
    "header is damaged": LM[:32] + b"\xff" * 4 + LM[36:],
    f"m: bytes 1024 to {len(LM)} lie outside": LM[:-1],
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faults_are_named(cli, cause):
    cli.write("model.tflite", FAULTS[cause])
    message = cli.error()
    assert cause in message
    assert "model.tflite: " in message


def test_damage_to_the_files_on_a_model_leaves_it_running(cli):
    cli.write("model.tflite", with_field(zipped({"labels": "cat"}, onto=A), 42, 1))
    check(cli, 1)
    assert "warning: model.tflite: labels" in cli("inspect", "model.tflite").stderr


def test_no_changed_byte_and_no_cut_crashes_the_readers(cli, built):
    samples = bundles.samples()
    names = [cli.write(str(index), sample) for index, sample in enumerate(samples)]
    command = [built("tests/fuzz/bundle_sweep"), *names]
    done = subprocess.run(command, cwd=cli.folder, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout) == 6 * sum(map(len, samples))
