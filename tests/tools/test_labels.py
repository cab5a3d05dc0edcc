import numpy as np
import pytest

from tests.conformance.graph import Graph, floats, quant


def top(cli, labels, scores=(0.25, 0.125, 0.5)):
    cli.model(Graph(floats(1, len(scores))))
    flags = ["--input", cli.write("x.npy", np.float32([scores]))]
    return cli.report("run", *flags, "--labels", cli.write("labels.txt", labels))["top_classes"]


@pytest.mark.parametrize(
    "labels",
    [
        "cat\nsea lion\n3 bears\n",
        "\ufeffcat\r\nsea lion\r\n3 bears\r\n\r\n",
        "cat\r\nsea lion\r\n3 bears".encode("utf-16"),
        "cat\rsea lion \r3 bears",
        "0  cat\n1  sea lion\n2  3 bears\n",
        "\ufeff2:3 bears\r\n\r\n0\tcat\r\n1, sea lion",
    ],
)
def test_label_files_as_people_save_them(cli, labels):
    assert top(cli, labels) == [
        {"index": 2, "label": "3 bears", "score": 0.5},
        {"index": 0, "label": "cat", "score": 0.25},
        {"index": 1, "label": "sea lion", "score": 0.125},
    ]


def test_blank_lines_and_bare_numbers_keep_their_place(cli):
    assert [each["label"] for each in top(cli, "7\n\n9\n")] == ["9", "7", ""]


def test_five_best_without_nan(cli):
    classes = top(cli, "x\n" * 7, [1, np.nan, 3, 3, 0, 5, 2])
    assert [each["index"] for each in classes] == [5, 2, 3, 6, 0]


def test_scores_come_dequantised_from_the_output_that_fits(cli):
    cli.model(Graph([floats(1, 4), quant("int8", 0.5, -2, shape=(1, 2))]))
    flags = ["--input", cli.write("a.npy", np.zeros((1, 4), "float32"))]
    flags += ["--input", cli.write("b.npy", np.int8([[-2, 4]]))]
    best = cli.report("run", *flags, "--labels", cli.write("l.txt", "no\nyes"))["top_classes"][0]
    assert best == {"index": 1, "label": "yes", "score": 3}


def test_another_number_of_labels_is_a_warning(cli):
    cli.model(Graph(floats(1, 3)))
    done = cli("run", "model.tflite", "--labels", cli.write("labels.txt", "a\nb\n"))
    assert "covers 2 classes, but output 0 has 3" in done.stderr


@pytest.mark.parametrize(
    ("labels", "cause"), [(b"\n", "has no labels"), (b"cats\0\1", "is not UTF-8")]
)
def test_unusable_labels(cli, labels, cause):
    cli.model(Graph(floats(1, 3)))
    assert f"l.txt: the file {cause}" in cli.error("--labels", cli.write("l.txt", labels))
