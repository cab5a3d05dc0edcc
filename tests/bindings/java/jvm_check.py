"""The Java library under JUnit, with its native code built for this machine."""

import json
import re

import numpy as np
import pytest

from tests.bindings import support
from tests.bindings.java import jvm
from tests.conformance.graph import Graph, Tensor, op
from tests.conformance.serialize import serialize
from tests.support import bundles


def hungry():
    """Has 100 MB of working memory."""
    wide = op("BROADCAST_TO", Tensor(shape=(1,)), [25_000_000], version=2)
    return serialize(Graph(op("REDUCE_MAX", wide, [0])))


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixtures")
    models = [
        support.entries,
        support.doubling,
        support.accumulator,
        support.count_up,
        support.loop,
    ]
    for model in [*models, hungry]:
        (folder / f"{model.__name__}.tflite").write_bytes(model())
    bundle = bundles.zipped({"a.tflite": support.entries(), "labels.txt": b"one"})
    (folder / "bundle.task").write_bytes(bundle)
    plain = {"name": "plain", "tflite_settings": {"disable_default_delegates": True}}
    (folder / "plain.json").write_text(json.dumps({"policy_version": 1, "candidates": [plain]}))
    support.compile_delegate(folder)
    return folder


@pytest.fixture(scope="module")
def junit(fixtures, tmp_path_factory):
    """Runs a class, and gives its number of tests."""
    folder = tmp_path_factory.mktemp("classes")
    library = jvm.unpack_aar(folder / "aar") / "classes.jar"
    path = jvm.compile_java(jvm.HERE.glob("*.java"), folder, library)

    def run(name):
        said = jvm.java(path, "org.junit.runner.JUnitCore", f"checks.{name}", fixtures=fixtures)
        return int(re.findall(r"^OK \((\d+) test", said, re.MULTILINE)[0])

    return run


@pytest.mark.parametrize("name", ["RunnerTest", "InterpreterTest", "ContextTest"])
def test_the_api(junit, name):
    assert junit(name) == (jvm.HERE / f"{name}.java").read_text(encoding="utf-8").count("@Test")


@pytest.mark.skipif(not support.CORPUS, reason="there is no corpus")
def test_the_corpus(junit, fixtures):
    cases = {fixtures / f"corpus/{i}": support.Case(path) for i, path in enumerate(support.CORPUS)}
    for folder, case in cases.items():
        folder.mkdir(parents=True)
        facts = {"model": str(case.model), "signature": case.signature or ""}
        facts["shapes"] = [array.shape for array in case.inputs]
        (folder / "case.json").write_text(json.dumps(facts))
        for position, array in enumerate(case.inputs):
            (folder / f"input_{position}").write_bytes(array.tobytes())

    assert junit("CorpusTest") == len(cases)

    def output(folder, case, position):
        values = np.fromfile(folder / f"output_{position}", case.expected(position).dtype)
        return values.reshape(json.loads((folder / f"shape_{position}").read_text()))

    for folder, case in cases.items():
        case.check([output(folder, case, i) for i in range(len(list(folder.glob("output_*"))))])
