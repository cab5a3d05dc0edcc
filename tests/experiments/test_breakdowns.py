"""Groups of devices, days, and what the report says of them."""

import json
import random
import re

import pytest

from tests.experiments import warehouse
from tests.experiments.logs import Device, busy_life, fleet, lines, population
from tests.experiments.test_report import Page, steady

FAMILIES = {
    "Mali Midgard": ["mali_t760", "mali_t880"],
    "Mali Bifrost": ["mali_g52_mc2", "mali_g72", "mali_g76_mc4"],
    "Mali Valhall": ["mali_g57", "mali_g710", "mali_g715_immortalis_mc11", "mali_g77"],
    "Mali 5th Gen": ["immortalis_g925", "mali_g720"],
    "Adreno 6xx": ["adreno_(tm)_640", "adreno_(tm)_642l", "adreno_(tm)_702"],
    "Adreno 7xx": ["adreno_(tm)_730", "adreno_740"],
    "PowerVR Rogue": ["powervr_rogue_ge8320", "powervr_rogue_gm9446"],
    "Xclipse RDNA 3": ["angle_(samsung_xclipse_940)_on_vulkan", "samsung_xclipse_950"],
}
GPUS = [(gpu, "", 20) for members in FAMILIES.values() for gpu in members]


def harming(is_harmed):
    """The arm halves the time, but crashes half of the devices for which `is_harmed` holds."""

    def live(device, ms, rng):
        if is_harmed(device, rng) and device.treated and rng.random() < 0.5:
            device.crash()
        device.launch([ms * (0.5 if device.treated else 1)])

    return live


def test_families_are_generations(cli):
    gpu = cli.arms(population(900, harming(lambda *_: False), hardware=GPUS))[1]
    families = {s["name"]: s["one_of"] for s in gpu["segments"] if s["group"] == "GPU family"}
    assert families == FAMILIES


@pytest.mark.parametrize("size", [800, 4000])
def test_a_rule_spares_relatives_that_show_no_harm(cli, size):
    faulty = ["mali_g72", "mali_g76_mc4"]
    gpu = cli.arms(population(size, harming(lambda d, _: d.gpu in faulty), hardware=GPUS))[1]
    assert gpu["verdict"] == "ship_except"
    assert [rule["when"] for rule in gpu["rules"]] == [
        [{"variable": "tflite.gpu_model", "one_of": faulty}]
    ]


@pytest.mark.parametrize(
    ("field", "values", "fixed", "when"),
    [
        ("android_sdk_version", ["28", "33", "34"], {}, {"tflite.android_sdk_version": "28"}),
        ("device_model", ["odd", "a", "b", "c"], {}, {"tflite.device_model": "odd"}),
        ("dimensions", ["version=3%2C1", "version=3.2", ""], {}, {"app.version": "3,1"}),
        (
            "os_version",
            ["17.1", "17.2", "18"],
            {"os": "ios", "android_sdk_version": ""},
            {"gearbox.os": "ios", "gearbox.os_version": "17.1"},
        ),
    ],
)
def test_harm_is_traced_to_a_system_a_device_model_or_a_dimension(cli, field, values, fixed, when):
    def is_harmed(device, rng):
        device.fields |= fixed | {field: rng.choice(values)}
        return device.fields[field] == values[0]

    gpu = cli.arms(population(900, harming(is_harmed)))[1]
    assert gpu["verdict"] == "ship_except"
    (rule,) = gpu["rules"]
    assert {test["variable"]: test["equals"] for test in rule["when"]} == when


def test_a_device_that_updates_counts_under_each_version_with_that_versions_runs(cli):
    def live(device, ms, _):
        for version, factor in [("3.9", 0.5), ("3.10", 2)]:
            device.fields["dimensions"] = f"version={version}"
            device.launch([ms * (factor if device.treated else 1)] * (9 if factor < 1 else 1))

    gpu = cli.arms(population(200, live))[1]
    old, new = (s for s in gpu["segments"] if s["group"] == "app.version")
    assert (old["name"], old["harm"], new["name"], new["harm"]) == (
        "3.9",
        None,
        "3.10",
        "is slower",
    )
    assert old["units"] == new["units"] == gpu["units"]
    assert gpu["verdict"] not in ("ship", "ship_except")


def test_an_uneven_mix_of_hardware_does_not_pass_for_an_effect(cli):
    events = []
    for arm, fast in [("control", 30), ("gpu", 70)]:
        for unit in range(100):
            gpu, ms = ("fast", 10) if unit < fast else ("slow", 100)
            events += Device(f"{arm}{unit}", arm, gpu_model=gpu).launch([ms]).events
    adjusted, raw = (cli.arms(events, *flags)[1] for flags in ([], ["--unadjusted"]))
    assert adjusted["latency_ratio"]["estimate"] == pytest.approx(1)
    assert raw["latency_ratio"]["estimate"] == pytest.approx(10**-0.4, rel=0.02)
    assert adjusted["latency_us"] == pytest.approx(raw["latency_us"])


def test_the_devices_that_it_asks_for_are_enough_and_not_far_too_many(cli):
    events = list(steady((40, 40), (10, 10.45)))
    more = cli.arms(events)[1]["more_units_needed"]
    assert f"about {more:,} more devices" in cli("experiment", "report", "log.jsonl").stdout

    def repeated(times):
        return [
            event | {"unit": f"{copy}{event['unit']}", "log_id": f"{copy}{event['log_id']}"}
            for copy in range(times)
            for event in events
        ]

    whole = more // 80 + 1
    assert whole > 1
    assert cli.arms(repeated(whole - 1))[1]["verdict"] == "not_enough_data"
    enough = cli.arms(repeated(whole + 1))[1]
    assert (enough["verdict"], enough["more_units_needed"]) == ("ship", None)
    assert cli.arms(steady((2, 2)))[1]["more_units_needed"] == 36


def test_a_deliberate_deny_is_no_fallback(cli):
    events = list(steady((40, 10)))
    for unit in range(90):
        events += Device(unit, "gpu", withheld="denied").launch([10]).events
    events += steady((100, 0))
    gpu = cli.arms(events)[1]
    assert (gpu["fallback_units"], gpu["withheld_causes"]) == (0, {"denied": 90})
    assert "0 of 100 devices fell back, the policy withholds it from 90" in gpu["reasons"][0]


def worsening(device, ms, rng):
    """Over four days from 2026-09-21. Some devices crash on the first."""
    for device.day, factor in enumerate([0.5, 0.5, 2, 2]):
        if device.day == 0 and rng.random() < 0.2:
            device.crash()
            device.fields["guardrail"] = "crash" if device.treated else ""
        device.launch([ms * (factor if device.treated else 1)])


def test_each_day_has_its_own_runs(cli):
    gpu = cli.arms(population(200, worsening))[1]
    assert [day["date"] for day in gpu["days"]] == [f"2026-09-{day}" for day in (21, 22, 23, 24)]
    ratios = [day["latency_ratio"]["estimate"] for day in gpu["days"]]
    assert ratios == pytest.approx([0.5, 0.5, 2, 2], rel=0.06)
    assert [day["crash_units"] for day in gpu["days"]] == [gpu["crash_units"], 0, 0, 0]


def test_dates_select_events_and_leave_no_gaps(cli):
    events = population(200, worsening)
    report = cli.analyse(events, "--from", "2026-09-22", "--to", "2026-09-22")
    gpu = report["experiments"][0]["arms"][1]
    assert (gpu["verdict"], gpu["launches"], gpu["missing_events"]) == ("ship", gpu["units"], 0)
    assert gpu["crash_units"] == 0 < gpu["guardrail_units"]
    assert report["input"]["outside_dates"] == len(events) - 400
    assert cli.arms(events, "--from", "2026-09-23")[1]["verdict"] == "do_not_ship"
    assert cli.analyse(events, "--to", "2026-09-20")["experiments"] == []

    warehouse.reduce_in_duckdb(cli.folder / "log.jsonl", cli.folder / "rows.jsonl")
    done = cli("experiment", "report", "rows.jsonl", "--from", "2026-09-22", status=1)
    assert "devices.sql" in done.stderr


@pytest.mark.parametrize(
    "flags",
    [["--from", "01/02/2026"], ["--to", "2026-02-30"], ["--from=2026-01-02", "--to=2026-01-01"]],
)
def test_faulty_dates(cli, flags):
    assert "--" in cli("experiment", "report", cli.write("log", ""), *flags, status=2).stderr


def test_wrong_clocks_do_not_stretch_the_chart(cli):
    events = population(200, worsening)
    events[0]["time_ms"], events[-1]["time_ms"] = 0, 999_999_999_999_999
    assert len(cli.arms(events, "--html", "page.html")[1]["days"]) == 6
    page = (cli.folder / "page.html").read_text()
    assert "not shown are 2 outlying" in page
    assert "1970" not in page


def test_each_figure_of_the_verdict_is_in_a_chart(cli):
    events = fleet(900, lambda gpu: 1.8 if gpu.startswith("mali_g7") else 0.6)
    gpu = cli.arms(events, "--html", "page.html")[1]
    text = Page((cli.folder / "page.html").read_text()).text
    charts = text[text.index("What “gpu” changes") :]
    slower = re.search(r"[\d.]+\xd7", gpu["reasons"][0])[0]
    assert re.search(rf"mali_g72 and mali_g76[^\xd7]*{slower}", charts)
    lower = int(re.search(r"(\d+)% lower", gpu["reasons"][1])[1])
    rest = r"on the other \d+ devices.*?Median latency([\d.]+) ms → ([\d.]+) ms([\d.]+)\xd7"
    control, arm, ratio = map(float, re.search(rest, charts, re.DOTALL).groups())
    assert round(100 * (1 - ratio)) == lower
    assert arm / control == pytest.approx(ratio, abs=0.01)
    assert re.search(r"change by (\S+) points", gpu["caveats"][0])[1] in charts


def test_mutated_events_and_rows_never_break_the_report(cli):
    rng = random.Random(0)
    log = cli.folder / cli.write("clean", lines(population(150, busy_life)))
    warehouse.reduce_in_duckdb(log, cli.folder / "rows")
    pieces = [*":,=%-.e0", "", "1e308", "999999999999999", "higher", "disagreement", "é", "<"]
    texts = ["metrics", "dimensions", "daily_events", "daily_histogram", "model_fingerprint"]
    texts += ["gpu_model", "android_sdk_version", "withheld", "guardrail"]
    for source in ("clean", "rows") * 4:
        records = [json.loads(line) for line in (cli.folder / source).read_text().splitlines()]
        for record in rng.choices(records, k=len(records)):
            field = rng.choice(texts)
            text = record.get(field) or ""
            at = rng.randint(0, len(text))
            record[field] = text[:at] + rng.choice(pieces) + text[at + rng.randint(0, 3) :]
        report = cli.analyse(records, "--html", "page.html")
        assert 0 < report["input"]["skipped_lines"] < len(records) / 2
        assert not re.search(r"\b(nan|inf)\b", (cli.folder / "page.html").read_text())


def test_the_order_of_a_busy_log_does_not_matter(cli):
    events = population(300, busy_life)
    forwards, backwards = cli.analyse(events), cli.analyse(events[::-1])
    warehouse.assert_same(forwards, backwards)
    text = cli("experiment", "report", cli.write("log", lines(events))).stdout
    assert "With model detector:" in text
    assert "nan" not in (text + json.dumps(forwards)).lower()
