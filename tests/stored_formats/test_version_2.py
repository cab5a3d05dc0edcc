"""Signed policies, stored updates and their log open whole. Never change a fixture."""

import json
import shutil
from pathlib import Path

from tests.stored_formats import scenes
from tests.stored_formats.scenes import STATE, TRUSTING


def test_a_device_carries_on_from_a_rollback(cli):
    shutil.copytree(Path(__file__).with_name("version_2"), cli.folder, dirs_exist_ok=True)
    scenes.prepare(cli).write("shipped.json", json.dumps(scenes.NAMED))
    report = cli.report("run", *TRUSTING)
    assert (report["candidate"], report["revision"], report["warnings"]) == ("good", 2, [])

    log = map(json.loads, cli("settings", "events", *STATE).stdout.splitlines())
    assert [(event["event"], event["revision"]) for event in log] == [
        ("stored", 2),
        ("tried", 2),
        ("stored", 3),
        ("tried", 3),
        ("rolled_back", 3),
    ]
    for revision, reason in [(2, "is stale"), (3, "was rolled back: it leaves only the CPU")]:
        signed = f"revision_{revision}.fb"
        cli("settings", "verify", signed, "--key", "release.pub")
        assert reason in cli("settings", "store", signed, *TRUSTING, status=1).stderr
