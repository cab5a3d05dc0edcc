"""Checks that devices.sql gives the same report as the events do.

Run as a module, it checks Spark, which needs pyspark and Java.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.experiments.logs import Device, fleet, lines

ROOT = Path(__file__).parents[2]
SQL = ROOT / "tools/report"


def reduce_in_duckdb(events, rows):
    import duckdb

    database = duckdb.connect()
    database.execute(f"CREATE VIEW events AS FROM read_ndjson('{events}', ignore_errors = true)")
    database.execute((SQL / "duckdb.sql").read_text())
    database.execute(f"COPY ({(SQL / 'devices.sql').read_text()}) TO '{rows}' (FORMAT json)")


def reduce_in_spark(events, rows):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    spark = builder.config("spark.sql.shuffle.partitions", "4").getOrCreate()
    spark.read.json(str(events)).createOrReplaceTempView("events")
    rows.write_text("\n".join(spark.sql((SQL / "devices.sql").read_text()).toJSON().collect()))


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


def check(gearbox, reduce, folder, log):
    events, rows = folder / "events.jsonl", folder / "rows.jsonl"
    events.write_text(log)
    reduce(events, rows)

    def report(*logs):
        command = [gearbox, "experiment", "report", "--json", *logs]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    direct, reduced = report(events), report(rows, rows)
    assert direct["experiments"]
    assert reduced["experiments"] == direct["experiments"]
    assert reduced["input"]["skipped_lines"] == 0
    assert reduced["input"]["records"] < direct["input"]["records"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        command = sys.argv[1] if len(sys.argv) > 1 else ROOT / "bazel-bin/tools/gearbox"
        check(command, reduce_in_spark, Path(scratch), awkward_log())
    print("Spark's rows give the same report as the events.")
