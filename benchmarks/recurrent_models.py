"""Writes seeded recurrent models, in the forms that converters give them, for compare_litert.py.

    ./dev python -m benchmarks.recurrent_models FOLDER

Their weights are random, so they show speed and agreement between back ends, not accuracy.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tests.conformance.graph import Graph, Tensor
from tests.conformance.serialize import serialize
from tests.support.recurrent_layers import Cell, dense, looped, sequence_lstm, unrolled


def keyword_gru(random: np.random.Generator, kind: str) -> Any:
    """One second of audio features, in a WHILE loop."""
    cell = Cell("gru", random, kind, 40, 96)
    _, last = looped(cell, Tensor(shape=(49, 1, 40)), collects=False)
    return dense(random, kind, 12, 96)(last)


def tagger_lstm(random: np.random.Generator, kind: str) -> Any:
    """Two layers in WHILE loops, on a batch of sentences."""
    x = Tensor(shape=(32, 8, 64))
    for _ in range(2):
        x, *_ = looped(Cell("lstm", random, kind, x.shape[2], 128), x)
    return dense(random, kind, 17, 128)(x)


def unrolled_gru(random: np.random.Generator, kind: str) -> Any:
    outputs, _ = unrolled(Cell("gru", random, kind, 24, 64), Tensor(shape=(30, 1, 24)))
    return dense(random, kind, 6, 64)(outputs)


def speech_lstm(random: np.random.Generator, kind: str) -> Any:
    """Two layers of the sequence op."""
    x = Tensor(shape=(50, 1, 80))
    if kind == "int8":
        x = x.but(type="int8", scale=1 / 40)
    for _ in range(2):
        x = sequence_lstm(random, kind, x, 256)
    return x


FAMILIES: list[Callable[[np.random.Generator, str], Any]] = [
    keyword_gru,
    tagger_lstm,
    unrolled_gru,
    speech_lstm,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for family in FAMILIES:
        for kind in ["float32", "dynamic_range", *(["int8"] if family is speech_lstm else [])]:
            model = serialize(Graph(family(np.random.default_rng(0), kind)))
            (folder / f"{family.__name__}_{kind}.tflite").write_bytes(model)


if __name__ == "__main__":
    main()
