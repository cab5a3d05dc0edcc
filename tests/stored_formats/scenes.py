"""The launches that leave each kind of file in a state folder."""

import json
import signal

from tests.conformance.back_ends import BACK_ENDS
from tests.conformance.graph import Graph, floats, op

STATE = ["--state-dir", "state"]
SHIPPED = {"policy_version": 1, "candidates": [{"name": "shipped"}]}
NAMED = SHIPPED | {"name": "fixture", "revision": 1}
TRUSTING = ["--settings", "shipped.json", "--trust-key", "release.pub", *STATE]


def prepare(cli):
    cli.model(Graph(op("NEG", floats(1, 4))))
    return cli


def launch(cli, fault=None, **policy):
    """The report of a run under a policy that never forgets, or None after a crash."""
    options = [{"key": key, "value": value} for key, value in (fault or {}).items()]
    candidate = {"name": "vendor", "plugin": "FaultPlugin", "options": options}
    policy |= {"policy_version": 1, "memory_days": 36500, "candidates": [candidate]}
    crashes = policy.get("validation") is None and (fault or {}).get("fault") == "crash"
    if crashes:
        policy["validation"] = {"enabled": False}
    flags = ["--settings", cli.write("policy.json", json.dumps(policy)), *STATE]
    if crashes:
        cli("run", "model.tflite", *flags, status=-signal.SIGSEGV)
        return None
    return cli.report("run", *flags)


def count_crashes(cli):
    """As the next launch would, without running anything."""
    report = cli("explain", "model.tflite", "--settings", "policy.json", *STATE, "--json")
    return json.loads(report.stdout)


def simulated_gpu(cli):
    return BACK_ENDS["gpu-oclgrind"].launcher(cli.gearbox)
