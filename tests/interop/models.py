"""Small models with known answers, and ways to run them."""

import json
import math

import numpy as np

from tests.conformance.graph import Graph, Tensor, op

X = np.linspace(-1, 1, 6, dtype="float32").reshape(2, 3)
erf = np.vectorize(math.erf, otypes=["float32"])


def sums():
    """Three ADDs in two partitions, around an op that the plain delegate leaves."""
    x = Tensor(shape=X.shape)
    shaped = Tensor(shape=X.shape)
    middle = op("ABS", op("ADD", op("ADD", x, x, out=shaped), x, out=shaped), out=shaped)
    return Graph(op("ADD", middle, x, out=shaped))


def sums_of(x, offset=0):
    """What sums() gives when each ADD is off by `offset`."""
    return np.abs(3 * x + 2 * offset) + x + offset


def external(path, options="", name="vendor"):
    return {"name": name, "external": {"path": str(path), "options": options}}


def policy(*candidates, **fields):
    """Without validation, since an offset is how these tests see that a delegate ran."""
    return checked_policy(*candidates, **{"validation": {"enabled": False}, **fields})


def checked_policy(*candidates, **fields):
    return json.dumps({"policy_version": 1, "candidates": candidates, **fields})


def run(cli, *arguments, inputs=(X,)):
    """The report and the first output."""
    for index, array in enumerate(inputs):
        arguments += ("--input", cli.write(f"input_{index}.npy", array))
    report = cli.report("run", "--output-dir", "out", *arguments)
    return report, np.load(cli.folder / "out/output_0.npy")
