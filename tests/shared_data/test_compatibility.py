"""LiteRT's compatibility databases, read in place from the shared folder."""

import json
import subprocess

import pytest

from tests.shared_data.test_settings_wire import SHARED
from tests.tools.test_policy import policy

FOLDER = SHARED / "compatibility"
STATUS = "tflite.gpu.status"

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason=f"{FOLDER} is absent")


def explain(gearbox, folder, fleet, database):
    (folder / "policy.json").write_text(json.dumps(policy()))
    command = [gearbox, "explain", "--settings", folder / "policy.json", "--device", fleet]
    command += ["--compatibility-db", FOLDER / database, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    return json.loads(done.stdout)["devices"]


def test_every_profile_gets_its_stated_verdict(gearbox, tmp_path):
    fleet = FOLDER / "devices.jsonl"
    stated = [json.loads(line)[STATUS] for line in fleet.read_text().splitlines()]
    reports = explain(gearbox, tmp_path, fleet, "gpu_compatibility.bin")
    assert len(stated) == 100
    assert [report["device"][STATUS] for report in reports] == stated
    excluded = ["gpu" not in report["candidates"] for report in reports]
    assert excluded == [verdict == "UNSUPPORTED" for verdict in stated]


def test_the_json_sample_derives_a_soc_and_then_a_verdict(gearbox, tmp_path):
    device = {"tflite.device_model": "M712C", "tflite.opengl_es_version": "3.1"}
    lines = [json.dumps(device | {"tflite.android_sdk_version": sdk}) for sdk in ("23", "24")]
    (tmp_path / "fleet.jsonl").write_text("\n".join(lines))
    reports = explain(gearbox, tmp_path, tmp_path / "fleet.jsonl", "devicedb-sample.json")
    assert reports[0]["device"]["tflite.soc_model"] == "exynos_7872"
    assert [report["device"][STATUS] for report in reports] == ["UNKNOWN", "SUPPORTED"]
