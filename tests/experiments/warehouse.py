"""Checks that devices.sql gives the same report as the events do.

Run as a module, it checks Spark, which needs pyspark and Java.
"""

import json
import math
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from tests.experiments.logs import (
    DAY_MS,
    START_MS,
    Device,
    as_first_release,
    busy_life,
    fleet,
    lines,
    population,
)

ROOT = Path(__file__).parents[2]
SQL = ROOT / "tools/report"


def query(days=None):
    text = (SQL / "devices.sql").read_text()
    if days is None:
        return text
    start, end = (day * DAY_MS for day in (days.start, days.stop))
    everything = "SELECT 0 AS from_ms, 999999999999999 AS until_ms"
    assert everything in text
    return text.replace(everything, f"SELECT {start} AS from_ms, {end} AS until_ms")


def reduce_in_duckdb(events, rows, days=None):
    import duckdb

    database = duckdb.connect()
    options = "ignore_errors = true, union_by_name = true, sample_size = -1"
    database.execute(f"CREATE VIEW events AS FROM read_ndjson('{events}', {options})")
    database.execute((SQL / "duckdb.sql").read_text())
    database.execute(f"COPY ({query(days)}) TO '{rows}' (FORMAT json)")


def reduce_in_spark(events, rows, days=None):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    spark = builder.config("spark.sql.shuffle.partitions", "4").getOrCreate()
    spark.read.json(str(events)).createOrReplaceTempView("events")
    rows.write_text("\n".join(spark.sql(query(days)).toJSON().collect()))


def awkward_log():
    """With repeats, a cut line, two experiments, gaps, and units that are hard to count."""
    events = list(
        fleet(500, lambda gpu: 2 if "g7" in gpu else 0.5, lambda gpu: 0.01, launches=4),
    )
    events += fleet(30, key="second")
    events += Device("only crashes", "gpu", gpu_model='é,"').crash().crash().events
    events += Device("tester", "gpu", assignment="forced").launch([1]).events
    for arm in ("control", "gpu"):
        events += Device("wanderer", arm, log_id=arm).launch([1]).events
    falls = Device("falls", "gpu").launch([1], candidate="xnnpack", fallback_cause="wrong")
    events += falls.launch([2], candidate="cpu", fallback_cause="excluded").events
    for unit in range(3):
        device = Device(f"with gaps {unit}", "gpu", key="second").launch([1]).launch([1])
        for dropped in (1, 2 + unit):
            device.add("gap", launch_id="g", part=dropped)
        events += device.events[3:]
    return lines(events[::-1] + events[::3]) + lines(events[:1])[:200] + "\n"


def busy_log():
    """With every later field, after events that have none of them."""
    events = [*as_first_release(fleet(30, key="older")), *population(400, busy_life)]
    apple = {"android_sdk_version": "", "os": "ios", "key": "apple"}
    for unit in range(24):
        arm, version = ("control", "gpu")[unit % 2], ("17.1", "17.10")[unit % 4 // 2]
        events += Device(unit, arm, os_version=version, **apple).launch([1 + unit]).events
    return lines(events)


SECOND_WEEK = range(START_MS // DAY_MS + 7, START_MS // DAY_MS + 14)
CASES = {
    "awkward": lambda: [awkward_log()],
    "first release": lambda: [lines(as_first_release(fleet(100, crashes=lambda gpu: 0.1)))],
    "busy": lambda: [busy_log()],
    "one week": lambda: [busy_log(), SECOND_WEEK],
}


def assert_same(a, b, place=""):
    """Apart from the rounding of a metric's sum, which depends on the order of its terms."""
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        for key in a:
            assert_same(a[key], b[key], f"{place}.{key}")
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        for index, pair in enumerate(zip(a, b, strict=True)):
            assert_same(*pair, f"{place}[{index}]")
    elif isinstance(a, float) and isinstance(b, float) and ".metrics" in place:
        assert math.isclose(a, b, rel_tol=1e-9), (place, a, b)
    else:
        assert a == b, (place, a, b)


def check(gearbox, reduce, folder, log, days=None):
    events, rows = folder / "events.jsonl", folder / "rows.jsonl"
    events.write_text(log)
    reduce(events, rows, days)
    dates = []
    for flag, day in [("--from", days[0]), ("--to", days[-1])] if days else []:
        dates += [flag, datetime.fromtimestamp(day * 86_400, UTC).date().isoformat()]

    def report(*logs):
        command = [gearbox, "experiment", "report", "--json", *dates, *logs]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    direct, reduced = report(events), report(rows, rows)
    assert direct["experiments"]
    assert_same(reduced["experiments"], direct["experiments"])
    assert reduced["input"]["skipped_lines"] == 0
    assert reduced["input"]["records"] < direct["input"]["records"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        command = sys.argv[1] if len(sys.argv) > 1 else ROOT / "bazel-bin/tools/gearbox"
        for case in CASES.values():
            check(command, reduce_in_spark, Path(scratch), *case())
    print("Spark's rows give the same report as the events.")
