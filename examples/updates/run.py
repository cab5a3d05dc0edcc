"""Publishes signed policies on a web server on loopback, and follows a small fleet that takes them.

Each device is a state folder. Its background job downloads the policy, and stores it with
`gearbox settings store`, which calls StoreUpdate. Its app then launches, and uploads its events.
All of the networking is in this script: Gearbox does none.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections import Counter
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SHIPPED = HERE / "shipped.json"

XNNPACK = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}
WRONG = {"name": "wrong", "plugin": "FaultPlugin", "options": [{"key": "fault", "value": "lie"}]}
FOREIGN = {"name": "foreign", "external": {"path": "downloads/libforeign.so"}}
EXPERIMENT = {
    "key": "xnnpack",
    "arms": [{"name": "off", "candidates": ["cpu"]}, {"name": "on", "candidates": ["xnnpack"]}],
}


class Site(SimpleHTTPRequestHandler):
    """Static files, and a collector that appends what is posted to a log beside their folder."""

    def do_POST(self) -> None:
        if self.path not in ("/updates.jsonl", "/experiments.jsonl"):
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        with (Path(self.directory).parent / self.path[1:]).open("ab") as log:
            log.write(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


@dataclass
class Fleet:
    program: Path
    folder: Path
    scratch: Path
    address: str
    devices: int

    def gearbox(self, *arguments: str | Path, text: str = "", may_fail: bool = False) -> str:
        done = subprocess.run(
            [self.program, *arguments], input=text, capture_output=True, text=True, cwd=self.scratch
        )
        if done.returncode != 0 and not may_fail:
            sys.exit(done.stderr)
        return done.stdout if done.returncode == 0 else done.stderr

    def request(self, path: str, body: bytes | None = None) -> bytes:
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(f"{self.address}/{path}", body, timeout=30) as response:
            return bytes(response.read())

    def sign(self, revision: int, *candidates: object, **fields: object) -> bytes:
        """What the publisher does, on a machine that holds the private key."""
        policy = json.loads(SHIPPED.read_text()) | fields
        policy |= {"revision": revision, "candidates": candidates}
        (self.scratch / "next.json").write_text(json.dumps(policy))
        self.gearbox("settings", "sign", "next.json", "next.fb", "--key", "release.key")
        return (self.scratch / "next.fb").read_bytes()

    def live_one_day(self, device: int) -> tuple[str, str]:
        """Returns what the job said, and what the app then ran on."""
        state = ["--state-dir", f"device-{device}"]
        app = [*state, "--settings", str(SHIPPED), "--trust-key", "release.pub"]
        app += ["--unit-id", f"user-{device}"]
        (self.scratch / "policy.fb").write_bytes(self.request("policy.fb"))
        said = self.gearbox("settings", "store", "policy.fb", *app, may_fail=True)
        record = json.loads(
            self.gearbox("run", ROOT / "examples/demo/model.tflite", "--json", *app)
        )
        for log, export in {
            "updates.jsonl": ["settings", "events"],
            "experiments.jsonl": ["experiment", "export"],
        }.items():
            if lines := self.gearbox(*export, *state):
                self.request(log, lines.encode())
                self.gearbox("experiment", "acknowledge", "-", *state, text=lines)
        return said.strip(), f"revision {record['revision']}, on {record['candidate']}"

    def serve(self, story: str, policy: bytes) -> None:
        print(f"\n{story}", flush=True)
        (self.folder / "site/policy.fb").write_bytes(policy)
        days = Counter(self.live_one_day(device) for device in range(self.devices))
        for (said, ran), count in sorted(days.items()):
            print(f"  {count:3} x {said}\n        The app ran {ran}.")


def tell_the_story(fleet: Fleet) -> None:
    fleet.gearbox("settings", "keygen", "release")
    staged = fleet.sign(2, XNNPACK, rollout={"share": 0.5})
    fleet.serve("Revision 2 is staged to half of the devices.", staged)
    fleet.serve("Revision 3 goes to all.", fleet.sign(3, XNNPACK))
    fleet.serve("A cache serves revision 2 again.", staged)
    tampered = fleet.sign(4, XNNPACK).replace(b"xnnpack", b"altered")
    fleet.serve("Revision 4 is changed on the server.", tampered)
    fleet.serve("Revision 5 names a library that the app does not.", fleet.sign(5, FOREIGN))
    fleet.serve("Revision 6 has expired.", fleet.sign(6, XNNPACK, expires="2020-01-01"))
    fleet.serve("Revision 7 brings a back end that is wrong.", fleet.sign(7, WRONG, XNNPACK))
    fleet.serve(
        "Revision 8 starts an experiment.", fleet.sign(8, XNNPACK, experiments=[EXPERIMENT])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="for the events (default: a new one)")
    parser.add_argument("--gearbox", type=Path, default=ROOT / "bazel-bin/tools/gearbox")
    parser.add_argument("--devices", type=int, default=12)
    flags = parser.parse_args()
    folder = (flags.folder or Path(tempfile.mkdtemp(prefix="gearbox-updates-"))).resolve()
    (folder / "site").mkdir(parents=True, exist_ok=True)
    for log in ("updates.jsonl", "experiments.jsonl"):
        (folder / log).write_bytes(b"")

    site = partial(Site, directory=str(folder / "site"))
    with HTTPServer(("127.0.0.1", 0), site) as server, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        print(f"Serving {folder / 'site'} at {address}")
        tell_the_story(
            Fleet(flags.gearbox.resolve(), folder, Path(scratch), address, flags.devices)
        )
        server.shutdown()

    print("\nWhat the server has collected:")
    events = map(json.loads, (folder / "updates.jsonl").read_text().splitlines())
    counts = Counter((event["revision"], event["event"]) for event in events)
    for (revision, event), count in sorted(counts.items()):
        print(f"  revision {revision}: {count:3} {event}")
    print(f"\nThe events are in {folder / 'updates.jsonl'} and {folder / 'experiments.jsonl'}")


if __name__ == "__main__":
    main()
