"""GrowthBook's own test vectors (MIT), read in place from the shared folder."""

import json
import os
from itertools import chain
from pathlib import Path

import pytest

from tests.experiments.probe import ask

SHARED = Path(os.environ.get("GEARBOX_SHARED", Path(__file__).parents[3] / "shared"))
CASES = SHARED / "experiments/growthbook_cases.json"

pytestmark = pytest.mark.skipif(not CASES.is_file(), reason=f"{CASES} is absent")


def cases(name):
    return json.loads(CASES.read_text())[name]


def test_hash():
    expected = [[-1 if value is None else value] for *_, value in cases("hash")]
    assert ask("hash", [case[:3] for case in cases("hash")]) == expected


def test_bucket_ranges():
    for name, (arms, coverage, weights), ranges in cases("getBucketRange"):
        (answer,) = ask("ranges", [[arms, coverage, *(weights or [])]])
        assert answer == pytest.approx(list(chain(*ranges)), abs=1e-12), name


def test_choose_variation():
    for name, position, ranges, arm in cases("chooseVariation"):
        assert ask("choose", [[position, *chain(*ranges)]]) == [[arm]], name


def test_namespaces():
    for name, unit, namespace, inside in cases("inNamespace"):
        assert ask("namespace", [[unit, *namespace]]) == [[inside]], name


def test_equal_weights():
    for arms, weights in cases("getEqualWeights"):
        (ends,) = ask("ranges", [[arms, 1]])
        widths = [end - start for start, end in zip(ends[::2], ends[1::2], strict=True)]
        assert widths == pytest.approx(weights, abs=1e-8)  # The vectors have eight decimals.
