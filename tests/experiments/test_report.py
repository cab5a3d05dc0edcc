import itertools
import json
import math
import random
import subprocess
from html.parser import HTMLParser

import pytest

from tests.experiments import warehouse
from tests.experiments.logs import Device, as_first_release, fleet, lines

SMALL = list(fleet(60, ratio=lambda gpu: 0.5, crashes=lambda gpu: 0.2))


def steady(counts, times=(10, 10), **fields):
    """Two arms of `counts` devices, with one run each near `times`."""
    rng = random.Random(1)
    for arm, count, time in zip(("control", "gpu"), counts, times, strict=True):
        for unit in range(count):
            device = Device(f"{arm}{unit}", arm, **fields)
            yield from device.launch([time * rng.lognormvariate(0, 0.1)]).events


def test_simulations_with_daily_looks(built):
    program = built("benchmarks/experiment_simulations")
    shares = json.loads(subprocess.check_output([program, "400", "14"]))
    assert shares["false_alarms"] <= 0.05
    assert shares["false_alarms_of_a_rich_fleet"] <= 0.05
    assert shares["false_alarms_of_a_lopsided_fleet"] <= 0.05
    assert shares["false_alarms_of_a_z_test"] > 0.10  # So these looks can fool a test.
    assert shares["median_ratio_always_covered"] >= 0.94
    assert shares["tail_ratio_always_covered"] >= 0.94
    assert shares["rates_always_covered"] >= 0.94
    assert shares["metric_always_covered"] >= 0.94
    assert shares["planted_gpus_named"] >= 0.9
    assert shares["ever_shipped_despite_one_model"] == 0
    for quantile, devices in shares["devices_for_a_tenth"].items():
        assert devices <= shares["devices_for_a_tenth_unadjusted"][quantile] / 2
    assert 0.5 <= shares["devices_over_forecast"]["median"] <= 2


def test_intervals_from_events_cover_the_true_ratio(cli):
    events = (e for i in range(100) for e in fleet(40, lambda gpu: 0.7, seed=i, key=f"e{i}"))
    ratios = [each["arms"][1]["latency_ratio"] for each in cli.analyse(events)["experiments"]]
    assert len(ratios) == 100
    assert sum(ratio["low"] <= 0.7 <= ratio["high"] for ratio in ratios) >= 94
    mean = math.exp(sum(math.log(ratio["estimate"]) for ratio in ratios) / 100)
    assert mean == pytest.approx(0.7, rel=0.1)


def test_a_ratio_ends_where_its_e_value_is_twenty(cli):
    buckets = {"control": range(300, 324, 2), "gpu": range(290, 318, 4)}
    events = []
    for arm, values in buckets.items():
        for bucket in values:
            events += (
                Device(f"{arm}{bucket}", arm).launch([2 ** ((bucket + 0.5) / 16) / 1e6]).events
            )
    ratio = cli.arms(events)[1]["latency_ratio"]

    logs = [[b * math.log(2) / 16 for b in values] for values in buckets.values()]
    m, n = map(len, logs)
    means = [sum(x) / len(x) for x in logs]
    b, a = (sum((v - sum(x) / len(x)) ** 2 for v in x) / (len(x) - 1) / len(x) for x in logs)
    freedom = (a + b) ** 2 / (a * a / (n - 1) + b * b / (m - 1))

    def t_density(t, scale):
        return (1 + (t / scale) ** 2 / freedom) ** (-(freedom + 1) / 2) / scale

    assert ratio["estimate"] == pytest.approx(math.exp(means[1] - means[0]))
    for end in ("low", "high"):
        t = math.log(ratio[end] / ratio["estimate"]) / math.sqrt(a + b)
        assert t_density(t, math.sqrt(1 + 4 * n * m / (n + m))) / t_density(t, 1) == pytest.approx(
            20
        )


def test_logs_and_rows_of_the_first_release_give_the_answers_that_it_gave(cli):
    events = as_first_release(fleet(400, lambda gpu: 0.6, lambda gpu: 0.01))
    warehouse.reduce_in_duckdb(cli.folder / cli.write("old", lines(events)), cli.folder / "rows")
    later = {"first_ms", "guardrail_ms", "daily_events", "daily_histogram", "device_model"}
    rows = [json.loads(line) for line in (cli.folder / "rows").read_text().splitlines()]
    rows = as_first_release({k: v for k, v in row.items() if k not in later} for row in rows)
    for log, flags in itertools.product([events, rows], [[], ["--unadjusted"]]):
        gpu = cli.arms(log, *flags)[1]
        counts = [gpu[field] for field in ("units", "runs", "crash_units", "fallback_units")]
        assert (counts, gpu["verdict"]) == ([197, 1463, 4, 4], "not_enough_data")
        assert gpu["latency_us"] == pytest.approx(19449.0005248)
        assert gpu["crash_difference"]["high"] == pytest.approx(0.094822553)
        ratio = list(gpu["latency_ratio"].values())
        if flags:
            assert ratio == pytest.approx([0.593001562, 0.443363077, 0.793144198])
        else:
            assert 0.5 < ratio[1] < 0.6 < ratio[2] < 0.7


def test_the_device_is_the_unit(cli):
    busy = Device("busy", "gpu").launch([1000] * 5000)
    control, gpu = cli.arms([*steady((50, 49)), *busy.events])
    assert (control["units"], gpu["units"], gpu["runs"]) == (50, 50, 5049)
    assert gpu["latency_ratio"]["estimate"] == pytest.approx(100 ** (1 / 50), rel=0.05)
    assert control["latency_ratio"] == {"estimate": 1, "low": 1, "high": 1}


def test_histograms_merge_before_the_quantiles_are_taken(cli):
    device = Device(0, "control").launch([10] * 30).launch([20] * 60).launch([80] * 10)
    control, gpu = cli.arms(device.events)
    assert control["latency_us"] == pytest.approx(20e3, rel=0.045)
    assert control["tail_latency_us"] == pytest.approx(80e3, rel=0.045)
    assert (control["launches"], gpu["units"], gpu["fallback_rate"]) == (3, 0, None)
    assert gpu["verdict"] == "not_enough_data"


@pytest.mark.parametrize(
    ("events", "flags", "verdict", "reason"),
    [
        (steady((30, 30), (10, 5)), [], "ship", "lower"),
        (steady((30, 30), (10, 5)), ["--crash-margin", "1"], "not_enough_data", "crash"),
        (steady((30, 30), (10, 5)), ["--min-devices", "31"], "not_enough_data", "needs 31"),
        (steady((30, 30), (10, 13)), [], "do_not_ship", "is slower"),
        (steady((30, 30)), [], "not_enough_data", "may yet"),
        (steady((3, 3), (10, 1)), [], "not_enough_data", "needs 20"),
        (steady((2000, 2000)), [], "do_not_ship", "less than 2%"),
        (steady((120, 40), (10, 5)), [], "do_not_ship", "sizes"),
        (fleet(300, lambda gpu: 0.2, lambda gpu: 0.3), [], "do_not_ship", "crashes more"),
    ],
)
def test_verdicts(cli, events, flags, verdict, reason):
    gpu = cli.arms(events, *flags)[1]
    assert (gpu["verdict"], gpu["rules"]) == (verdict, [])
    assert reason in gpu["reasons"][0]


def test_ordinary_kills_in_both_arms_are_no_harm(cli):
    events = list(steady((100, 100), (10, 5)))
    for arm in ("control", "gpu"):
        for unit in range(100):
            events += Device(f"killed {arm}{unit}", arm).crash().events
    gpu = cli.arms(events)[1]
    assert (gpu["guardrail_rate"], gpu["verdict"]) == (0.5, "ship")


@pytest.mark.parametrize("cause", ["validation", "latency", "model"])
def test_an_arm_that_the_guardrail_often_stops_does_not_ship(cli, cause):
    events = list(steady((100, 60), (10, 5)))
    for unit in range(40):
        events += Device(unit, "gpu").launch([10], guardrail=cause).events
    assert "stopped by the guardrail: on 40 of 100" in cli.arms(events)[1]["reasons"][0]


@pytest.mark.parametrize(
    ("count", "times", "guardrail", "verdict"),
    [
        (6, [5], "validation", "not_enough_data"),
        (6, [5], "latency", "not_enough_data"),
        (3, [5], "latency", "ship"),
        (30, [5], "latency", "do_not_ship"),
        (3, [], "", "not_enough_data"),
        (20, [], "", "do_not_ship"),
    ],
)
def test_devices_that_drop_out_are_weighed(cli, count, times, guardrail, verdict):
    events = list(steady((40, 40 - count), (10, 5)))
    for unit in range(count):
        events += Device(unit, "gpu").launch(times, guardrail=guardrail).events
    assert cli.arms(events)[1]["verdict"] == verdict


def test_the_rule_denies_every_candidate_that_the_control_lacks(cli):
    events = fleet(600, lambda gpu: 3 if gpu == "mali_g57" else 0.5)
    gpu = cli.arms(event | {"own_candidates": "a%2Cb,c"} for event in events)[1]
    assert gpu["rules"][0]["deny"] == ["a,b", "c"]


def test_four_devices_an_arm_bound_a_ratio(cli):
    events = [*steady((4, 0))]
    for time in (1, 10, 100, 1000):
        events += Device(time, "gpu").launch([time]).events
    assert cli.arms(events)[1]["latency_ratio"]["high"] is not None


def test_a_fast_median_does_not_excuse_a_slow_tail(cli):
    events = list(steady((40, 0)))
    for unit in range(40):
        events += Device(unit, "gpu").launch([5] * 8 + [30] * 2).events
    assert "slower tail" in cli.arms(events)[1]["reasons"][0]


@pytest.mark.parametrize(
    ("effect", "condition"),
    [
        (
            {"ratio": lambda gpu: 1.8 if gpu.startswith("mali_g7") else 0.6},
            {"one_of": ["mali_g72", "mali_g76"]},
        ),
        (
            {"ratio": lambda gpu: 3 if gpu.startswith("mali") else 0.6},
            {"one_of": ["mali_g52_mc2", "mali_g57", "mali_g72", "mali_g76"]},
        ),
        (
            {"ratio": lambda gpu: 0.6, "crashes": lambda gpu: 0.6 * (gpu == "mali_g57")},
            {"equals": "mali_g57"},
        ),
    ],
)
def test_a_planted_regression_is_named_in_a_rule_that_works(cli, effect, condition):
    gpu = cli.arms(fleet(1200, **effect))[1]
    assert gpu["verdict"] == "ship_except"
    when = [{"variable": "tflite.gpu_model"} | condition]
    assert gpu["rules"] == [{"when": when, "deny": ["gpu-fp16"]}]

    text = cli("experiment", "report", "log.jsonl").stdout
    pasted = text[text.index('"rules": [') : text.index("\n]\n") + 2]
    candidates = '[{"name": "gpu-fp16", "tflite_settings": {"delegate": "GPU"}}]'
    cli.write("policy.json", f'{{"policy_version": 1, "candidates": {candidates}, {pasted}}}')
    cli("settings", "check", "policy.json")
    assert json.loads(f"{{{pasted}}}")["rules"] == gpu["rules"]


@pytest.mark.parametrize(
    ("design", "counts", "p"),
    [
        ("a=0.5,b=0.5", [60, 40], 0.0455003),  # Chi-squared is 4, with one degree of freedom.
        ("a=0.9,b=0.1", [90, 10], 1),
        ("a=0.5,b=0.25,c=0.25", [40, 30, 30], math.exp(-2)),
        ("a=0.25,b=0.25,c=0.25,d=0.25", [10, 10, 10, 0], 0.0185661),
    ],
)
def test_sample_ratio(cli, design, counts, p):
    devices = [
        Device(f"{arm}{unit}", arm, design=design).launch([1])
        for arm, count in zip("abcd", counts, strict=False)
        for unit in range(count)
    ]
    (experiment,) = cli.analyse(e for device in devices for e in device.events)["experiments"]
    assert experiment["sample_ratio_p"] == pytest.approx(p, rel=1e-5)
    assert [arm["units"] for arm in experiment["arms"]] == counts


def test_forced_units_and_those_in_two_arms_are_left_out(cli):
    events = list(steady((3, 3)))
    events += Device("tester", "gpu", assignment="forced").launch([1]).events
    for arm in ("control", "gpu"):
        events += Device("wanderer", arm, log_id=arm).launch([1]).events
    (experiment,) = cli.analyse(events)["experiments"]
    assert (experiment["forced_units"], experiment["switched_units"]) == (1, 1)
    assert [arm["units"] for arm in experiment["arms"]] == [3, 3]
    assert [arm["units"] for arm in cli.arms(events, "--include-forced")] == [3, 4]


def rewritten(event):
    """As a warehouse might give it back."""
    event = {key: str(value) if value else None for key, value in sorted(event.items())}
    return json.dumps(event | {"ingested": {"by": [1.5, {"arm": 3}]}}) + "\n"


@pytest.mark.parametrize(
    "mangle",
    [
        lambda text: text * 2,
        lambda text: "".join(random.Random(0).sample(text.splitlines(True) * 2, 2 * len(SMALL))),
        lambda text: "\ufeff" + text.replace("\n", "\r\n\ufeff"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\n\n  \n").rstrip(),
        lambda text: text.replace("\n", "", 7),
        lambda text: text.rstrip() + "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: "".join(map(rewritten, SMALL)),
        lambda text: text.replace('"android_sdk_version":"34"', '"android_sdk_version":34'),
    ],
)
def test_logs_as_pipelines_leave_them_read_like_clean_ones(cli, mangle):
    clean, mangled = cli.analyse(SMALL), cli.analyse(mangle(lines(SMALL)))
    assert mangled["experiments"] == clean["experiments"]
    assert (mangled["input"]["records"], mangled["input"]["skipped_lines"]) == (len(SMALL), 0)


def test_a_cut_line_does_not_take_the_next_file_with_it(cli):
    text = lines(SMALL)
    report = cli.analyse(text[:100] + text)
    assert report["experiments"] == cli.analyse(SMALL)["experiments"]
    assert [bad["line"] for bad in report["input"]["bad_lines"]] == [1]


def test_bad_lines_are_counted_and_named(cli):
    def changed(**fields):
        return json.dumps(SMALL[1] | {"sequence": 999} | fields)

    bad = {
        changed()[:-30]: "cut short",
        "Killed": "not JSON",
        "[1]": "not a JSON object",
        "{}": '"schema_version" is missing',
        changed(schema_version=2): "newer",
        changed(unit=None): '"unit" is missing',
        changed(arm=7): '"arm" must be text',
        changed(arm="other"): "lacks",
        changed(design="control=nan,gpu=1"): '"design" must',
        changed(runs=-1): '"runs" must be a whole number',
        changed(set_up_us=1e30): '"set_up_us" must be a whole number',
        changed(latency_histogram="640:1", runs=1): "buckets below 640",
        changed(latency_histogram="300:2", runs=1): "histogram holds 2",
        changed(metrics="a:lower:mean:1"): '"metrics" must',
        changed(metrics="a:lower:mean:1:nan"): '"metrics" must',
        changed(metrics="<b>:lower:mean:1:1"): '"metrics" must',
        changed(dimensions="version"): '"dimensions" must',
        changed(event="device", daily_histogram="1:640:1"): '"daily_histogram" must',
        changed()[:-1] + ', "arm": "gpu"}': "twice",
        '{"x":' + "[" * 100_000: "nested",
        changed() + "\0x": "zero byte",
        "x" * 3_000_000: "longer than",
    }
    report = cli.analyse("\r\n".join([*bad, lines(SMALL)]))
    assert report["experiments"] == cli.analyse(SMALL)["experiments"]
    assert report["input"]["skipped_lines"] == len(bad)
    for number, reason in enumerate(bad.values(), 1):
        named = report["input"]["bad_lines"][number - 1]
        assert (named["file"], named["line"]) == ("log.jsonl", number)
        assert reason in named["reason"]


def test_logs_that_cannot_be_used(cli):
    assert cli.analyse("")["experiments"] == []
    for contents, message in [("a\nb\n", "bad:2: skipped"), (b"\x1f\x8b\x08", "zcat")]:
        assert message in cli("experiment", "report", cli.write("bad", contents), status=1).stderr
    crowd = [Device(i, f"a{i}", design=f"control=0.5,a{i}=0.5").launch([1]) for i in range(64)]
    cli.write("crowd", lines(event for device in crowd for event in device.events))
    assert "limit of 64 arms" in cli("experiment", "report", "crowd", status=1).stderr
    assert "overwrite" in cli("experiment", "report", "bad", "--html", "./bad", status=2).stderr
    assert "gone: cannot open" in cli("experiment", "report", "gone", status=1).stderr
    assert ".: cannot read" in cli("experiment", "report", ".", status=1).stderr


def test_progress_goes_to_standard_error(cli):
    done = cli("experiment", "report", cli.write("log", lines(SMALL)), "--json", "--progress")
    assert "Reading [#" in done.stderr
    assert json.loads(done.stdout)["input"]["records"] == len(SMALL)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_keeps_text_as_text(cli):
    markup = "\"'></title></pre><script>x</script><img src onerror>&amp;"
    text = lines(fleet(600, lambda gpu: 3 if gpu == "mali_g57" else 0.5, lambda gpu: 0.005))
    events = [json.loads(line) for line in text.splitlines()]
    for event in events:
        side = event["unit"][0] < "8"
        event["dimensions"], event["device_model"] = f"tier=paid{side}", f"phone{side}"
        event["model_name"], event["model_fingerprint"] = "detector", str(side)
        event["time_ms"] += event["sequence"] * 86_400_000
    text = lines(events)
    for word in (
        "tier",
        "paid",
        "phone",
        "detector",
        "mali_g57",
        "rollout",
        "control",
        "gpu-fp16",
        "sm8150",
        "xnnpack",
    ):
        text = text.replace(word, word + json.dumps(markup)[1:-1])
    cli.analyse(text + markup, "--html", "report.html")
    html = (cli.folder / "report.html").read_text()
    page = Page(html)
    assert {"svg", "circle", "rect", "pre"} <= page.tags
    assert not {"script", "img", "link"} & page.tags
    assert not {"src", "href", "onerror"} & page.attributes
    assert "mali_g57" + markup in page.text
    assert "prefers-color-scheme: dark" in html
    assert "nan" not in html.lower()


@pytest.mark.parametrize("case", warehouse.CASES)
def test_duckdb_reduces_events_to_rows_with_the_same_report(gearbox, tmp_path, case):
    warehouse.check(gearbox, warehouse.reduce_in_duckdb, tmp_path, *warehouse.CASES[case]())
