"""State that has followed a new batch size outlasts a change of back end."""

import json

import numpy as np
import pytest

from tests.conformance.graph import Graph, const, floats, op, tensor, variable


@pytest.mark.parametrize("known_late", [False, True])
def test_a_fallback_goes_on_from_the_resized_state(cli, known_late):
    x = floats(3, 4)
    rows = op("TANH", x.but(shape=(1, 4)))
    if known_late:
        rows = op("RESHAPE", rows, tensor([3, 4]))
    weights = [const(floats(*shape, low=-0.5, high=0.5)) for shape in ((5, 4), (5, 5), (5,))]
    graph = Graph(op("RNN", rows, *weights, variable(1, 5), fused_activation_function="TANH"))
    cli.model(graph)
    inputs = [f"--input={cli.write(f'{i}.npy', t.data)}" for i, t in enumerate(graph.inputs)]
    (expected,) = cli.outputs(*inputs, "--runs", 3)
    assert not np.allclose(expected, cli.outputs(*inputs, "--runs", 1)[0])

    options = [{"key": "fault", "value": "fail"}, {"key": "from_run", "value": "3"}]
    policy = {
        "policy_version": 1,
        "validation": {"enabled": False},
        "candidates": [{"name": "flaky", "plugin": "FaultPlugin", "options": options}],
    }
    settings = cli.write("policy.json", json.dumps(policy))
    report = cli.report("run", *inputs, "--settings", settings, "--runs", 3, "--output-dir", "out")
    assert report["attempts"][0]["outcome"] != "ok"
    np.testing.assert_allclose(np.load(cli.folder / "out/output_0.npy"), expected, atol=1e-6)
