"""The comparison's tables, in Markdown."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from benchmarks.litert.models import Model
from benchmarks.litert.trial import Pair, StartUp

# Below this time of LiteRT's, Python's overhead would flatter Gearbox.
LEAST_SECONDS = 0.2e-3
# No win counts as more than threefold.
LEAST_RATIO = 1 / 3


@dataclass
class Peak:
    """Multiply-adds a second on one core."""

    floats: float
    integers: float
    instructions: str

    def share(self, model: Model, seconds: float, threads: int) -> str:
        least = model.float_work / self.floats + model.integer_work / self.integers
        return f"{least / seconds / threads:.0%}" if least else ""


def table(head: list[str], rows: Iterable[list[str]], text_columns: int = 1) -> str:
    """Padded, so that it reads in a terminal too."""
    lines = [head, *(row + [""] * (len(head) - len(row)) for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * (width - 1) + "-:"[at >= text_columns] for at, width in enumerate(widths)]
    lines.insert(1, rule)

    def pad(at: int, cell: str) -> str:
        return cell.ljust(widths[at]) if at < text_columns else cell.rjust(widths[at])

    return "\n".join(f"| {' | '.join(map(pad, range(len(head)), line))} |" for line in lines)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:.0f}"


def mean(ratios: list[float]) -> str:
    capped = [max(ratio, LEAST_RATIO) for ratio in ratios]
    return f"{statistics.geometric_mean(capped):.3f}" if ratios else ""


def worst(ratios: list[float]) -> str:
    return f"{max(ratios):.2f}" if ratios else ""


def latency_table(results: list[tuple[Model, list[Pair]]], threads: list[int], peak: Peak) -> str:
    """Each model has a pair for each thread count."""
    head = ["Model", "Kind"]
    for count in threads:
        head += [f"{count} thread{'s' * (count > 1)} (ms)", "LiteRT (ms)", "Ratio", "Of peak"]
    rows = []
    for model, pairs in results:
        rows.append([model.name, model.kind])
        for count, pair in zip(threads, pairs, strict=True):
            ratio = f"{pair.ratio:.2f}" if pair.theirs >= LEAST_SECONDS else f"({pair.ratio:.2f})"
            share = peak.share(model, pair.ours, count)
            rows[-1] += [milliseconds(pair.ours), milliseconds(pair.theirs), ratio, share]

    def summary(label: str, sum_up: Callable[[list[float]], str], kind: str = "") -> list[str]:
        row = [label, ""]
        for column in range(len(threads)):
            pairs = [pairs[column] for model, pairs in results if kind in ("", model.kind)]
            row += ["", "", sum_up([p.ratio for p in pairs if p.theirs >= LEAST_SECONDS]), ""]
        return row

    rows.append(summary("**Geometric mean**", mean))
    rows.append(summary("Float models alone", mean, "float"))
    rows.append(summary("Worst", worst))
    return (
        f"{table(head, rows, text_columns=2)}\n\n"
        "A ratio in brackets does not count, since LiteRT takes under 0.2 ms. No ratio counts as\n"
        f"less than a third. One core's peak with {peak.instructions} is {peak.floats / 1e9:.0f} G "
        f"float or {peak.integers / 1e9:.0f} G 8-bit multiply-adds a second."
    )


def start_up_table(results: list[tuple[Model, dict[str, StartUp]]], with_faults: bool) -> str:
    head = ["Model", "LiteRT (ms)", "No cache", "First launch", "Warm cache"]
    head += ["LiteRT (MiB)", "No cache", "Warm cache"]
    head += ["LiteRT's faults", "No cache", "Warm cache"] if with_faults else []

    def times(starts: dict[str, StartUp]) -> list[float]:
        return [starts[state].seconds.ratio for state in ("none", "filling", "warm")]

    def sizes(starts: dict[str, StartUp]) -> list[float]:
        return [starts[state].kilobytes.ratio for state in ("none", "warm")]

    def counts(starts: dict[str, StartUp]) -> bool:
        return starts["none"].their_latency >= LEAST_SECONDS

    rows = []
    for model, starts in results:
        plain, form = starts["none"], "{:.2f}" if counts(starts) else "({:.2f})"
        row = [model.name, milliseconds(plain.seconds.theirs), *map(form.format, times(starts))]
        row += [f"{plain.kilobytes.theirs / 1024:.1f}", *map(form.format, sizes(starts))]
        faults = (plain.faults.theirs, plain.faults.ours, starts["warm"].faults.ours)
        rows.append(row + [f"{count:.0f}" for count in faults if with_faults])
    every = [starts for _, starts in results]
    for label, sum_up, chosen in (
        ("**Geometric mean**", mean, list(filter(counts, every))),
        ("With those in brackets", mean, every),
        ("Worst of all", worst, every),
    ):
        rows.append([label])
        for ratios in (times, sizes):
            columns = zip(*map(ratios, chosen), strict=True)
            rows[-1] += ["", *(sum_up(list(column)) for column in columns)]
    return table(head, rows)
