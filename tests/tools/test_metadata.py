"""Normalisation and labels from a model's own metadata."""

import json
import random
from zipfile import ZIP_DEFLATED, ZIP_STORED

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, op
from tests.support.bundles import (
    AXIS_LABELS,
    DESCRIPTION,
    VALUE_LABELS,
    metadata,
    with_metadata,
    zipped,
)
from tests.tools.test_images import PICTURE, PIXELS, encode

SCORES = np.float32([[0.1, 0.7, 0.2]])
LABELLED = {"files": [("readme", DESCRIPTION), ("en", AXIS_LABELS), ("fr", AXIS_LABELS)]}
FILES = {"readme": "text", "fr": "chat\nchien\nvache\n", "en": "cat\r\ndog\r\ncow\r\n"}


def picture_model(cli, mean, std, type="float32", **fields):
    graph = Graph(Tensor(type, (1, 20, 30, 3), **fields))
    cli.write("model.tflite", with_metadata(graph, metadata([{"mean": mean, "std": std}], [])))
    return "--input", cli.write("picture", encode(PICTURE))


def test_pictures_are_normalised_as_the_model_says_unless_a_flag_does(cli):
    flags = picture_model(cli, [1, 2, 3], [4])
    np.testing.assert_array_equal(cli.outputs(*flags)[0][0], (PIXELS - [1, 2, 3]) / 4)
    np.testing.assert_array_equal(cli.outputs(*flags, "--image-std", "2")[0][0], PIXELS / 2)
    assert "mean 1,2,3, std 4" in cli("run", "model.tflite", *flags).stderr


def test_normalised_pixels_are_then_quantised(cli):
    flags = picture_model(cli, [100], [2], "int8", scale=0.25, zero_point=5)
    expected = np.clip((PIXELS - 100.0) * 2 + 5, -128, 127)
    np.testing.assert_array_equal(cli.outputs(*flags)[0][0], expected)


@pytest.mark.parametrize(
    ("mean", "std", "fields"),
    [
        ([127.5], [127.5], {}),
        ([0], [1], {"scale": 1 / 128, "zero_point": 128}),
        ([0], [0], {"scale": 1.0}),
        ([1, 2], [1], {"scale": 1.0}),
    ],
)
def test_a_normalisation_that_cannot_be_meant_is_not_used(cli, mean, std, fields):
    flags = picture_model(cli, mean, std, "uint8", **fields)
    np.testing.assert_array_equal(cli.outputs(*flags)[0][0], PIXELS)
    assert "is not used" in cli("run", "model.tflite", *flags).stderr


def test_arrays_are_never_normalised(cli):
    picture_model(cli, [1], [4])
    array = PIXELS[None].astype("float32")
    np.testing.assert_array_equal(cli.outputs("--input", cli.write("x.npy", array))[0], array)


def classifier(files=FILES, method=ZIP_STORED, buffer=None):
    """The second output has the labels, and comes first in the signature."""
    x = Tensor(shape=(1, 3))
    outputs = [op("NEG", x, out=Tensor(name="z")), op("ABS", x, out=Tensor(name="a"))]
    buffer = buffer or metadata([{"name": "features"}], [{}, LABELLED])
    return with_metadata(Graph(outputs, signature="s"), buffer, files, method)


def top_labels(cli, file, *flags):
    cli.write("model.tflite", file)
    done = cli("run", "model.tflite", "--json", "--input", cli.write("x.npy", SCORES), *flags)
    return [each["label"] for each in json.loads(done.stdout).get("top_classes", [])], done.stderr


@pytest.mark.parametrize(
    ("file", "flags"),
    [
        (classifier(), []),
        (classifier(), ["--signature", "s"]),
        (classifier(method=ZIP_DEFLATED), []),
        (classifier(None) + zipped(FILES), []),
        (zipped({"m": classifier()}, ZIP_DEFLATED), []),
    ],
    ids=["plain", "signature", "deflated", "concatenated", "in a bundle"],
)
def test_embedded_labels_name_the_classes_of_their_own_output(cli, file, flags):
    assert top_labels(cli, file, *flags) == (["dog", "cow", "cat"], "")


def test_given_labels_come_first(cli):
    labels = cli.write("labels.txt", "a\nb\nc\n")
    assert top_labels(cli, classifier(), "--labels", labels)[0] == ["a", "c", "b"]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (classifier(None), "no file named 'en'"),
        (classifier({"en": "cat\ndog\n"}), "2 labels do not fit the 3 classes of output 1"),
        (classifier({"en": "\n" * (17 << 20)}, ZIP_DEFLATED), "over the limit"),
        (classifier().replace(b"dog", b"dig"), "checksum is wrong"),
        (classifier(buffer=b"not a flatbuffer"), "metadata: it is damaged"),
        (classifier(buffer=metadata([], [LABELLED])), "describes 1 outputs of subgraph 0"),
    ],
    ids=["missing", "too few", "too large", "damaged", "not metadata", "of another model"],
)
def test_faulty_metadata_is_a_warning(cli, file, cause):
    labels, log = top_labels(cli, file)
    assert labels == []
    assert cause in log


def test_a_detectors_classes_are_named_and_its_raw_scores_are_not(cli):
    outputs = [Tensor(shape=(1, 4)), Tensor(shape=(1, 5, 3))]
    described = [{"files": [("en", VALUE_LABELS)]}, LABELLED]
    cli.write("model.tflite", with_metadata(Graph(outputs), metadata([], described), FILES))
    cli.write("classes.npy", np.float32([[2, 0, 7, -1]]))
    cli.write("scores.npy", np.zeros((1, 5, 3), "float32"))
    report = cli.report("run", "--input", "classes.npy", "--input", "scores.npy")
    assert report["named_values"] == [{"output": 0, "labels": ["cow", "cat", "7", "-1"]}]
    assert "top_classes" not in report


def test_inspect_shows_the_metadata_and_the_files(cli):
    buffer = metadata([{"name": "photo", "mean": [127.5], "std": [2]}], [{}, LABELLED], "Pets")
    cli.write("model.tflite", classifier(buffer=buffer))
    report = cli.report("inspect")
    assert [each["name"] for each in report["files"]] == list(FILES)
    assert (report["metadata"]["name"], report["metadata"]["author"]) == ("Pets", "Someone")
    assert report["metadata"]["inputs"] == [
        {"name": "photo", "description": "", "mean": [127.5], "std": [2]}
    ]
    assert report["metadata"]["outputs"][1]["label_count"] == 3
    assert "en, with 3 labels: cat, dog, cow" in cli("inspect", "model.tflite").stdout
    cli.model(Graph(Tensor(shape=(1,))))
    assert cli.report("inspect")["metadata"] is None


def test_changed_bytes_in_the_metadata_never_stop_a_run(cli):
    chance = random.Random(0)
    for _ in range(60):
        buffer = bytearray(metadata([{"mean": [1], "std": [2]}], [{}, LABELLED]))
        buffer[chance.randrange(8, len(buffer))] = chance.choice([0, 1, 4, 0x80, 0xFF])
        assert top_labels(cli, classifier(buffer=buffer), "--delegate", "cpu")[0] in (
            [],
            ["dog", "cow", "cat"],
            ["chien", "vache", "chat"],
        )
