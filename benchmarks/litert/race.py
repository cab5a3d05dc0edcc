"""One model's latency on Gearbox, on LiteRT, and on the other peers that get it right."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.litert.engines import Array
from benchmarks.litert.models import CannotRunError
from benchmarks.litert.trial import Pair, Trial, Worker, take_turns, worker

OTHER_PEERS = ("OpenVINO", "MNN")
# Of an output's norm. Engines round quantised models differently, so this only finds nonsense.
TOLERANCE = 0.25


@dataclass
class Race:
    """Gearbox beside each peer that counts, and why each of the others does not."""

    pairs: dict[str, Pair]
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def fastest_peer(self) -> str:
        return max(self.pairs, key=lambda peer: self.pairs[peer].ratio)

    @property
    def hardest(self) -> Pair:
        return self.pairs[self.fastest_peer]


def agrees(outputs: list[Array], reference: list[Array]) -> bool:
    """Engines order their outputs differently, so any may stand for one of the reference's."""

    def is_close(actual: Array, expected: Array) -> bool:
        a, b = (np.nan_to_num(one.astype(float).ravel()) for one in (actual, expected))
        limit = TOLERANCE * np.linalg.norm(b) + 1e-3
        return a.size == b.size and bool(np.linalg.norm(a - b) <= limit)

    return all(any(is_close(one, expected) for one in outputs) for expected in reference)


def race(trial: Trial, seconds: float, peers_python: Path | None) -> Race:
    """OTHER_PEERS take part if there is an interpreter for them."""
    saved = trial.scratch / "outputs.npz"
    left_out: dict[str, str] = {}

    def outputs() -> list[Array]:
        with np.load(saved) as arrays:
            return list(arrays.values())

    def launch(stack: ExitStack) -> list[Worker]:
        sides = [stack.enter_context(worker("Gearbox", trial.gearbox()))]
        sides.append(stack.enter_context(worker("LiteRT", trial.litert(saved))))
        reference = outputs()
        trial.model.check_batch(reference)
        for name in OTHER_PEERS:
            if peers_python is None or name in left_out:
                continue
            try:
                side = stack.enter_context(worker(name, trial.peer(name, peers_python, saved)))
            except CannotRunError as error:
                left_out[name] = str(error)
                continue
            if agrees(outputs(), reference):
                sides.append(side)
            else:
                left_out[name] = f"{name} disagrees with LiteRT"
        return sides

    times = take_turns(launch, seconds)
    ours = times.pop("Gearbox")
    pairs = {name: Pair.of(ours, theirs) for name, theirs in times.items() if name not in left_out}
    return Race(pairs, left_out)
