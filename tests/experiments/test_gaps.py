"""Events that never reach the report, and what it makes of that."""

import json
import shutil

import pytest

from tests.experiments import warehouse
from tests.experiments.logs import Device, fleet, lines
from tests.experiments.test_launches import ROOT, STATE, App
from tests.experiments.test_report import Page, steady

GAPS = ("missing_events", "gap_units", "unexplained_gap_units")


def gaps_of(arm):
    return tuple(arm[field] for field in GAPS)


def with_losses(arm, count, time, dropped=None):
    """Devices whose first launch, of two events, is lost."""
    for unit in range(count):
        device = Device(f"lossy {arm}{unit}", arm).launch([time]).launch([time])
        if dropped is not None:
            device.add("gap", launch_id="g", part=dropped)
        yield from device.events[2:]


def fill_the_log(app):
    """With another experiment, whose many long names make each event 13 KB."""
    arms = [{"name": f"{arm:%<250}", "candidates": ["old"]} for arm in range(16)]
    app.ship(experiment={"arms": arms, "key": "filler", "assigned_by_app": False})
    for _ in range(50):
        app.launch(arm=None)


def test_a_crash_outlasts_a_full_log(cli):
    app = App(cli)
    app.ship({"fault": "crash"})
    app.launch(crashes=True)
    fill_the_log(app)
    exported = cli("experiment", "export", *STATE)
    events = [json.loads(line) for line in exported.stdout.splitlines()]
    missing = events[-1]["sequence"] - len(events)
    assert f"lost {missing} events" in exported.stderr
    assert [event["part"] for event in events if event["event"] == "gap"] == [missing]
    assert len({tuple(event) for event in events}) == 1

    arm = cli.analyse(exported.stdout)["experiments"][1]["arms"][1]
    assert (arm["launches"], arm["crash_units"], arm["guardrails"]) == (1, 1, {"crash": 1})
    assert gaps_of(arm) == (missing, 1, 0)
    warehouse.check(cli.gearbox, warehouse.reduce_in_duckdb, cli.folder, exported.stdout)


def test_what_the_first_release_logged_outlasts_a_full_log(cli):
    shutil.copytree(ROOT / "tests/stored_formats/version_1/state", cli.folder / "state")
    app = App(cli)
    stored = app.export()
    fill_the_log(app)
    assert app.export().startswith(stored)


def test_a_gap_that_may_hide_crashes_withholds_a_verdict(cli):
    events = [*steady((30, 25), (10, 5)), *with_losses("gpu", 5, 5)]
    control, gpu = cli.arms(events, "--html", "page.html")
    assert (gaps_of(control), gaps_of(gpu)) == ((0, 0, 0), (10, 5, 5))
    assert gpu["verdict"] == "not_enough_data"
    page = Page((cli.folder / "page.html").read_text()).text
    for text in (cli("experiment", "report", "log.jsonl").stdout, page):
        assert 'In "gpu", gaps in the logs of 5 devices leave 10 events missing' in text
        assert "could overturn" in text
    allowed = cli.arms(events, "--allow-gaps")[1]
    assert (allowed["verdict"], gaps_of(allowed)) == ("ship", (10, 5, 5))


@pytest.mark.parametrize(
    ("events", "verdict"),
    [
        ([*steady((30, 25), (10, 5)), *with_losses("gpu", 5, 5, dropped=2)], "ship"),
        ([*steady((25, 30), (10, 5)), *with_losses("control", 5, 10)], "ship"),
        ([*steady((200, 199), (10, 5)), *with_losses("gpu", 1, 5)], "ship"),
        ([*steady((30, 25), (10, 20)), *with_losses("gpu", 5, 20)], "do_not_ship"),
    ],
    ids=["routine", "control", "too few to matter", "slower anyway"],
)
def test_a_verdict_that_no_gap_could_overturn_stands_with_a_caveat(cli, events, verdict):
    gpu = cli.arms(events)[1]
    assert gpu["verdict"] == verdict
    assert "Events are missing" in gpu["caveats"][-1]


def test_a_gap_event_explains_only_as_many_as_it_counts(cli):
    device = Device(0, "gpu").launch([1]).launch([1])
    device.add("gap", launch_id="g", part=2)
    device.add("gap", launch_id="g", part=3)
    assert gaps_of(cli.arms(device.events[3:])[1]) == (3, 1, 0)
    assert gaps_of(cli.arms(device.events[4:])[1]) == (4, 1, 1)


def test_the_controls_gaps_may_hide_as_many_crashes(cli):
    events = list(steady((50, 50), (10, 5)))
    for unit in range(50):
        events += Device(unit, "gpu").crash().events
    whole = [*events, *steady((100, 0))]
    assert cli.arms(whole)[1]["verdict"] == "do_not_ship"
    assert cli.arms([*events, *with_losses("control", 50, 10)])[1]["verdict"] == "not_enough_data"


def test_gaps_on_hardware_that_a_rule_denies_do_not_matter(cli):
    events = fleet(900, lambda gpu: 3 if gpu == "mali_g57" else 0.5)
    events = [e for e in events if e["sequence"] > 1 or e["gpu_model"] != "mali_g57"]
    assert cli.arms(events)[1]["verdict"] == "ship_except"


def test_a_departure_tells_of_a_crash_whose_event_is_lost(cli):
    device = Device(0, "gpu").crash().launch([1], guardrail="crash")
    assert cli.arms(device.events[2:])[1]["crash_units"] == 1


def test_a_crash_counts_when_a_unit_reaches_its_arm_in_two_ways(cli):
    device = Device(0, "control", assignment="app").crash()
    device.fields["assignment"] = "hash"
    control = cli.arms(device.launch([1]).events)[0]
    assert (control["units"], control["launches"], control["crash_units"]) == (1, 2, 1)


def test_units_that_share_a_log_have_no_gaps_and_clones_have_their_own(cli, gearbox):
    shared = Device(0, "control").launch([1])
    shared.fields["unit"] = "another"
    events = shared.launch([1]).events
    whole, holed = (Device(unit, "gpu", log_id="image").launch([1]).launch([1]) for unit in "ab")
    events += [*whole.events, holed.events[0], holed.events[3]]
    assert [gaps_of(arm) for arm in cli.arms(events)] == [(0, 0, 0), (2, 1, 1)]
    warehouse.check(gearbox, warehouse.reduce_in_duckdb, cli.folder, lines(events))


def test_rows_of_two_periods_leave_no_gap_between_them(cli):
    events = Device(0, "gpu").launch([1]).launch([1]).launch([1]).events
    rows = []
    for period in (events[:2], events[2:4], events[4:]):
        log = cli.folder / cli.write("period.jsonl", lines(period))
        warehouse.reduce_in_duckdb(log, cli.folder / "rows.jsonl")
        rows.append((cli.folder / "rows.jsonl").read_text())
    assert gaps_of(cli.arms("".join(rows))[1]) == (0, 0, 0)
    assert gaps_of(cli.arms(rows[0] + rows[2])[1]) == (2, 1, 1)
    for spans in ("a", "a:1:2:2", "a:0:1:1:0", "a:2:1:1:0", "a:1:1:1:0x"):
        bad = json.dumps(json.loads(rows[0]) | {"log_spans": spans})
        assert "log_spans" in cli.analyse(rows[1] + bad)["input"]["bad_lines"][0]["reason"]
