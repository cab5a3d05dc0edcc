"""Settings that were encoded with LiteRT's own schema, read in place from the shared folder."""

import json
import os
import subprocess
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("GEARBOX_SHARED", Path(__file__).parents[3] / "shared"))
WIRE = SHARED / "settings/wire"
UPSTREAM = SHARED / "settings/upstream"
ENCODINGS = ["json", "textproto", "pb", "fb"]
TYPES = {"tflite_settings": "TFLiteSettings", "compute_settings": "ComputeSettings"}

pytestmark = pytest.mark.skipif(not WIRE.is_dir(), reason=f"{WIRE} is absent")


def settings(gearbox, *arguments):
    command = [gearbox, "settings", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def convert(gearbox, source, target, type_name):
    done = settings(gearbox, "convert", source, target, "--type", type_name)
    assert done.returncode == 0, done.stderr
    return target


@pytest.mark.parametrize("target", ENCODINGS)
@pytest.mark.parametrize("source", ENCODINGS)
@pytest.mark.parametrize("stem", TYPES)
def test_converts_without_loss(gearbox, tmp_path, stem, source, target):
    output = convert(gearbox, WIRE / f"{stem}.{source}", tmp_path / f"a.{target}", TYPES[stem])
    # Protobuf has one usual layout. A flatbuffer's is up to its writer.
    if target in ("pb", "textproto"):
        assert output.read_bytes() == (WIRE / f"{stem}.{target}").read_bytes()
    as_json = convert(gearbox, output, tmp_path / "b.json", TYPES[stem])
    assert json.loads(as_json.read_text()) == json.loads((WIRE / f"{stem}.json").read_text())


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_tells_its_type_and_a_binary_asks_for_it(gearbox, encoding):
    plain = settings(gearbox, "check", WIRE / f"tflite_settings.{encoding}")
    assert "valid TFLiteSettings" in plain.stdout
    compute = settings(gearbox, "check", WIRE / f"compute_settings.{encoding}")
    if encoding in ("json", "textproto"):
        assert "valid ComputeSettings" in compute.stdout
    else:
        assert compute.returncode == 1
        assert "--type ComputeSettings" in compute.stderr


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("xnnpack", 0, "valid TFLiteSettings"),
        ("missing_stable_delegate", 0, "0 warnings"),
        ("missing_delegate_path", 0, "has no effect without delegate_path"),
        ("sample_stable_delegate", 0, "valid TFLiteSettings"),
        ("stable_xnnpack", 0, "valid TFLiteSettings"),
        ("invalid", 1, ':3:3: TFLiteSettings has no field "invalid"'),
    ],
)
def test_litert_settings_files(gearbox, name, status, message):
    done = settings(gearbox, "check", UPSTREAM / f"test_{name}_settings.json")
    assert done.returncode == status
    assert message in done.stdout + done.stderr
