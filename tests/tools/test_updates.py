"""`gearbox settings keygen`, `sign`, `verify`, `store` and `events`, and their example."""

import base64
import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.conformance.graph import Graph, floats, op

ROOT = Path(__file__).resolve().parents[2]
APP = ["--settings", "shipped.json", "--state-dir", "state"]
SIGNATURE_BYTES = 104


def policy(revision, *candidates, **fields):
    candidates = candidates or [{"name": f"r{revision}"}]
    return json.dumps(
        {"policy_version": 1, "revision": revision, "candidates": candidates} | fields
    )


@pytest.fixture
def app(cli):
    cli.model(Graph(op("NEG", floats(1, 4))))
    cli.write("shipped.json", policy(1))
    cli("settings", "keygen", "release")
    return cli


def sign(cli, text, key="release.key", status=0):
    source = cli.write("update.json", text)
    return cli("settings", "sign", source, "update.fb", "--key", key, status=status)


def verify(cli, key="release.pub", status=0):
    return cli("settings", "verify", "update.fb", "--key", key, status=status)


def test_keygen_keeps_the_private_key_private_and_overwrites_nothing(app):
    private = app.folder / "release.key"
    before = private.read_bytes()
    assert private.stat().st_mode & 0o077 == 0
    assert "release.key: cannot create" in app("settings", "keygen", "release", status=1).stderr
    assert private.read_bytes() == before

    app.write("other.pub", "in the way")
    app("settings", "keygen", "other", status=1)
    assert not (app.folder / "other.key").exists()
    printed = app("settings", "keygen", "third").stdout
    assert printed.splitlines()[-1] == (app.folder / "third.pub").read_text().splitlines()[1]
    assert (app.folder / "third.key").read_bytes() != before


def test_a_signed_policy_is_an_ordinary_one_too(app):
    text = policy(2, name="camera", rollout={"share": 0.25}, expires="2999-01-01")
    sign(app, text)
    assert verify(app).stdout == (
        "update.fb: revision 2 of camera, for 25% of devices, until 2999-01-01, "
        "signed by release.pub\n"
    )
    assert "valid Policy" in app("settings", "check", "update.fb").stdout
    app("settings", "convert", "update.fb", "back.json")
    assert json.loads((app.folder / "back.json").read_text()) == json.loads(text)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (policy(0), "revision: is missing"),
        (policy(-1), "revision: must not be negative"),
        (policy(2, expires="31/01/2030"), 'expires: "31/01/2030" is not a time in UTC'),
        (policy(2, rules=[{"deny": ["typo"]}]), 'no candidate is named "typo"'),
        (policy(2, policy_version=2, min_reader_version=1, newer=1), "would lose fields"),
        ('{"delegate": "GPU"}', "only a Policy can be signed"),
    ],
)
def test_what_no_device_should_get_is_not_signed(app, text, reason):
    assert reason in sign(app, text, status=1).stderr
    assert not (app.folder / "update.fb").exists()


def test_a_rollout_that_would_not_hold_is_warned_of(app):
    assert "rollout: has no share" in sign(app, policy(2, rollout={"share": None})).stderr
    unordered = app.write("update.json", policy(0, rollout={"share": 0.5}))
    assert "rollout: needs a revision" in app("settings", "check", unordered).stderr


def test_mistakes_with_keys_and_files(app):
    assert "this is a public key" in sign(app, policy(2), "release.pub", status=1).stderr
    assert "not an unencrypted Ed25519" in sign(app, policy(2), "shipped.json", status=1).stderr
    sign(app, policy(2))
    said = verify(app, "release.key", status=1).stderr
    assert "this is a private key" in said
    assert (app.folder / "release.key").read_text().splitlines()[1] not in said
    both = app.write("both.pub", 2 * (app.folder / "release.pub").read_text())
    assert "more than one key" in verify(app, both, status=1).stderr
    app("settings", "sign", "update.json", "signed.json", "--key", "release.key", status=2)
    app("settings", "verify", "update.fb", status=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_keys_as_windows_saves_them(app, encoding):
    for name in ["release.key", "release.pub"]:
        app.write(name, (app.folder / name).read_text().replace("\n", "\r\n").encode(encoding))
    sign(app, policy(2))
    verify(app)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs OpenSSL")
def test_openssl_makes_the_same_keys_and_signatures(app):
    def openssl(words):
        return subprocess.check_output(["openssl", *words.split()], cwd=app.folder)

    assert openssl("pkey -in release.key -pubout") == (app.folder / "release.pub").read_bytes()
    openssl("genpkey -algorithm ed25519 -out theirs.key")
    public = base64.b64decode(openssl("pkey -in theirs.key -pubout").splitlines()[1])[-32:]
    sign(app, policy(2), "theirs.key")
    signed = (app.folder / "update.fb").read_bytes()
    app.write("message", b"GBXPSIG1" + signed[:-SIGNATURE_BYTES])
    signature = openssl("pkeyutl -sign -rawin -inkey theirs.key -in message")
    assert signed[-SIGNATURE_BYTES:] == public + signature + b"GBXPSIG1"


def test_each_refusal_gives_its_reason_and_is_logged(app):
    device = [*APP, "--trust-key", "release.pub"]

    def refusal(name="update.fb"):
        return app("settings", "store", name, *device, status=1).stderr

    sign(app, policy(3))
    assert "is stored" in app("settings", "store", "update.fb", *device).stdout
    assert "on this device already" in app("settings", "store", "update.fb", *device).stdout
    assert "is not signed" in refusal("update.json")
    app.write("update.fb", (app.folder / "update.fb").read_bytes().replace(b"r3", b"r4"))
    assert "changed after it was signed" in refusal()
    assert "changed after it was signed" in verify(app, status=1).stderr
    sign(app, policy(2))
    assert "revision 2 is stale" in refusal()
    assert "expires: has passed" in sign(app, policy(4, expires="2020-02-29")).stderr
    assert "expired at 2020-02-29" in refusal()
    assert "expired at 2020-02-29" in verify(app, status=1).stderr
    sign(app, policy(5, {"name": "a", "external": {"path": "libother.so"}}))
    assert 'candidate "a": "path" names "libother.so"' in refusal()

    assert app.report("run", *device)["candidate"] == "r3"
    assert "Settings: a stored update, revision 3" in app("run", "model.tflite", *device).stdout
    lines = app("settings", "events", "--state-dir", "state").stdout
    events = [json.loads(line) for line in lines.splitlines()]
    assert [event["event"] for event in events] == ["stored", *5 * ["refused"], "tried"]
    assert "is stale" in events[3]["reason"]
    assert app("experiment", "export", "--state-dir", "state").stdout == ""


def test_a_library_that_the_app_does_not_list_is_never_loaded(app):
    source = (
        '#include <stdio.h>\n__attribute__((constructor)) void f(void) { fopen("loaded", "w"); }'
    )
    compiler = ["gcc", "-shared", "-fPIC", app.write("a.c", source), "-o", "libnew.so"]
    subprocess.run(compiler, cwd=app.folder, check=True)
    app.write("update.json", policy(2, {"name": "new", "external": {"path": "./libnew.so"}}))
    allowed = ["--allow-library", "./libnew.so"]
    app("settings", "store", "update.json", *APP, status=1)
    app("settings", "store", "update.json", *APP, *allowed)

    report = app.report("run", *APP)
    assert (report["revision"], report["is_update"]) == (1, False)
    assert "not among the libraries" in report["warnings"][0]
    assert not (app.folder / "loaded").exists()
    app.report("run", *APP, *allowed)
    assert (app.folder / "loaded").exists()


def test_the_example_serves_a_fleet_and_collects_its_events(cli):
    example = [sys.executable, ROOT / "examples/updates/run.py", cli.folder, "--devices", "4"]
    subprocess.run([*example, "--gearbox", cli.gearbox], check=True, capture_output=True)
    events = [json.loads(line) for line in (cli.folder / "updates.jsonl").read_text().splitlines()]
    counts = Counter((event["revision"], event["event"]) for event in events)
    assert 0 < counts[2, "tried"] < 4
    for key in [(3, "tried"), *((n, "refused") for n in (2, 4, 5, 6)), (7, "rolled_back")]:
        assert counts[key] == 4, key
    assert (cli.folder / "experiments.jsonl").read_text().count('"exposure"') == 4
