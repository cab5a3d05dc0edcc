"""The comparison's tables, in Markdown."""

import statistics
from collections.abc import Callable, Iterable

from benchmarks.litert.floor import Machine
from benchmarks.litert.models import Model
from benchmarks.litert.race import Race
from benchmarks.litert.trial import StartUp

# Below this time of LiteRT's, Python's overhead would flatter Gearbox.
LEAST_SECONDS = 0.2e-3
# The worst ratio is of all models that take this long on either side.
LEAST_SECONDS_FOR_WORST = 0.04e-3
# No win counts as more than threefold.
LEAST_RATIO = 1 / 3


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


def counts_in_mean(race: Race) -> bool:
    return race.pairs["LiteRT"].theirs >= LEAST_SECONDS


def counts_in_worst(race: Race) -> bool:
    return max(race.hardest.ours, race.hardest.theirs) >= LEAST_SECONDS_FOR_WORST


def latency_table(
    results: list[tuple[Model, list[Race]]], threads: list[int], machine: Machine
) -> str:
    """Each model has a race for each thread count."""
    head = ["Model", "Kind"]
    for count in threads:
        head += [f"{count} thread{'s' * (count > 1)} (ms)", "Best peer (ms)", "Ratio", "Of floor"]
    rows = []
    for model, races in results:
        rows.append([model.name, model.kind])
        for count, race in zip(threads, races, strict=True):
            pair, floor = race.hardest, machine.floor(model, count)
            rows[-1] += [
                milliseconds(pair.ours),
                f"{race.fastest_peer} {milliseconds(pair.theirs)}",
                f"{pair.ratio:.2f}" if counts_in_mean(race) else f"({pair.ratio:.2f})",
                f"{floor / pair.ours:.0%}" if floor else "",
            ]

    def summarise(
        label: str,
        sum_up: Callable[[list[float]], str],
        counts: Callable[[Race], bool],
        chosen: list[tuple[Model, list[Race]]] = results,
    ) -> None:
        rows.append([label, ""])
        for column in zip(*(races for _, races in chosen), strict=True):
            rows[-1] += ["", "", sum_up([r.hardest.ratio for r in column if counts(r)]), ""]

    summarise("**Geometric mean**", mean, counts_in_mean)
    floats = [result for result in results if result[0].kind == "float"]
    others = [result for result in results if result[0].kind != "float"]
    if floats and others:
        summarise("Float models alone", mean, counts_in_mean, floats)
        summarise("Quantised models alone", mean, counts_in_mean, others)
    if not all(counts_in_mean(race) for _, races in results for race in races):
        summarise("With those in brackets", mean, lambda _: True)
    summarise("Worst", worst, counts_in_worst)
    return table(head, rows, text_columns=2)


def latency_legend(machine: Machine) -> str:
    rates = ", ".join(f"{rate / 1e9:.0f} GB/s on {n}" for n, rate in machine.bandwidth.items())
    memory = f"\nWeights beyond {machine.cache_bytes >> 20} MiB are read at {rates} thread(s)."
    return (
        "A ratio in brackets is no part of the mean, since LiteRT takes under 0.2 ms. No ratio\n"
        "counts as less than a third. The worst is of all models that take 0.04 ms or more.\n"
        f"One core's peak with {machine.instructions} is {machine.floats / 1e9:.0f} G float or "
        f"{machine.integers / 1e9:.0f} G 8-bit multiply-adds a second."
        f"{memory if rates else ''}"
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
