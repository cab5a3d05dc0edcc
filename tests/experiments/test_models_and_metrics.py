"""What the verdict makes of several models, and of an app's own metrics."""

import pytest

from tests.experiments.logs import Device, population


def two_models(second, share=1):
    """The arm takes 0.4 of the time with a busy model. `second(device, ms)` runs another."""

    def live(device, ms, rng):
        device.fields |= {"model_name": "busy", "model_fingerprint": "1" * 32}
        device.launch([ms * (0.4 if device.treated else 1)] * 40)
        device.fields |= {"model_name": "quiet", "model_fingerprint": "2" * 32}
        if rng.random() < share:
            second(device, ms)

    return live


def test_a_gain_with_one_model_does_not_hide_harm_to_another(cli):
    live = two_models(lambda device, ms: device.launch([ms + 200 * device.treated]))
    gpu = cli.arms(population(300, live))[1]
    assert (gpu["verdict"], gpu["rules"], gpu["model"]) == ("do_not_ship", [], "quiet")
    assert gpu["reasons"][0].startswith("With model quiet, it is slower")
    assert gpu["latency_ratio"]["low"] > 4
    busy, quiet = gpu["models"]
    assert busy["latency_ratio"]["estimate"] == pytest.approx(0.4, rel=0.05)
    assert quiet["latency_ratio"] == gpu["latency_ratio"]
    assert gpu["units"] == busy["units"] == quiet["units"]


@pytest.mark.parametrize(
    ("factor", "share", "verdict", "words"),
    [
        (1, 1, "ship", "with any model"),
        (1, 0.12, "not_enough_data", "With model quiet, each arm needs 20"),
        (1, 0.03, "ship", "Too few devices ran 1 of the models"),
        (30, 0.02, "not_enough_data", "With model quiet, so far it has a slower tail"),
    ],
)
def test_every_model_must_be_safe(cli, factor, share, verdict, words):
    def second(device, _):
        device.launch([10 * factor if device.treated else 10])

    gpu = cli.arms(population(300, two_models(second, share)))[1]
    assert gpu["verdict"] == verdict
    assert words in " ".join(gpu["reasons"] + gpu["caveats"])


def test_a_crash_is_held_against_the_model_that_crashed(cli):
    def live(device, ms, rng):
        if device.treated and rng.random() < 0.3:
            device.fields["model_fingerprint"] = "1" * 32
            device.crash()
            device.fields["guardrail"] = "crash"
        for digit in "21":
            device.fields["model_fingerprint"] = digit * 32
            device.launch([ms])

    gpu = cli.arms(population(300, live))[1]
    assert [model["crash_units"] for model in gpu["models"]] == [gpu["crash_units"], 0]
    assert gpu["reasons"][0].startswith("With model 11111111, it crashes more")


def test_harm_to_one_model_on_one_gpu_is_an_exception(cli):
    def second(device, ms):
        device.launch([ms * ((3 if device.gpu == "mali_g57" else 0.9) if device.treated else 1)])

    gpu = cli.arms(population(600, two_models(second)))[1]
    assert gpu["verdict"] == "ship_except"
    assert [rule["when"][0]["equals"] for rule in gpu["rules"]] == ["mali_g57"]
    assert gpu["reasons"][0].startswith("With model quiet, on GPU mali_g57 it is slower")


@pytest.mark.parametrize("file_of", ["arm", "unit"])
def test_files_that_the_arms_do_not_share_are_compared_together(cli, file_of):
    def live(device, ms, _):
        device.fields["model_fingerprint"] = device.fields[file_of]
        device.launch([ms * (0.5 if device.treated else 1)])

    (experiment,) = cli.analyse(population(200, live))["experiments"]
    assert experiment["arms"][1]["verdict"] == "ship"
    assert "model files are taken together" in experiment["warnings"][0]


def a_file_for_each_arm(names, added_ms, runs_both=True):
    """The arm takes 0.4 of the time with a busy model, and adds time to a quiet one."""

    def live(device, ms, rng):
        busy = [ms * (0.4 if device.treated else 1)] * 40
        models = [("1", names[0], busy), ("2", names[1], [ms + added_ms * device.treated])]
        for digit, name, times in models if runs_both else [rng.choice(models)]:
            file = f"{digit}{device.treated:d}" * 16
            device.fields |= {"model_name": name, "model_fingerprint": file}
            device.launch(times)

    return population(400, live)


@pytest.mark.parametrize(("added_ms", "verdict"), [(200, "do_not_ship"), (0, "ship")])
def test_each_arms_own_files_are_paired_by_name(cli, added_ms, verdict):
    gpu = cli.arms(a_file_for_each_arm(["busy", "quiet"], added_ms))[1]
    assert (gpu["verdict"], gpu["model"]) == (verdict, "quiet")
    assert [model["name"] for model in gpu["models"]] == ["busy", "quiet"]


@pytest.mark.parametrize("runs_both", [True, False])
@pytest.mark.parametrize("name", ["", "same"])
def test_files_that_may_be_different_models_do_not_ship_together(cli, name, runs_both):
    (experiment,) = cli.analyse(a_file_for_each_arm([name] * 2, 5, runs_both))["experiments"]
    gpu = experiment["arms"][1]
    assert gpu["verdict"] == "not_enough_data"
    assert "may be different models" in gpu["reasons"][0]
    assert "model_name" in experiment["warnings"][0]


@pytest.mark.parametrize(("factor", "verdict"), [(3, "do_not_ship"), (0.5, "ship")])
@pytest.mark.parametrize(
    ("names", "strays"),
    [(("", ""), 0.01), (("float", "int8"), 0.01), (("m", "m"), 0.01), (("m", "m"), 0.6)],
)
def test_some_of_an_arm_still_runs_the_controls_file(cli, names, strays, factor, verdict):
    def live(device, ms, rng):
        own = device.treated and rng.random() > strays
        device.fields |= {"model_name": names[own], "model_fingerprint": "ab"[own] * 32}
        device.launch([ms * (factor if own else 1)])

    gpu = cli.arms(population(1000, live))[1]
    assert (gpu["verdict"], len(gpu["models"])) == (verdict, 1)


def test_one_arm_has_the_controls_file_and_another_its_own(cli):
    def live(device, ms, rng):
        own = device.fields["arm"] == "own"
        device.fields["model_fingerprint"] = "ab"[own] * 32
        device.launch([ms * (3 if own else 1)])
        device.fields["model_fingerprint"] = "c" * 32
        device.launch([ms])

    own = cli.arms(population(300, live, arms=("control", "gpu", "own")))[2]
    assert (own["verdict"], len(own["models"])) == ("do_not_ship", 2)


def measuring(key, value, speed=0.5):
    """`value(treated, rng)` is what each device logs, if it is not None."""

    def live(device, ms, rng):
        logged = value(device.treated, rng)
        metrics = "" if logged is None else f"{key}:1:{logged}"
        device.launch([ms * (speed if device.treated else 1)], metrics=metrics)

    return population(600, live)


def shifted(by):
    return lambda treated, rng: rng.gauss(0.9 + by * treated, 0.02)


def disagreeing(by):
    return lambda treated, rng: rng.uniform(0, 2 * by) if treated else None


ACCURACY, ENERGY = "accuracy:higher:mean", "energy:lower:mean"
SALES, DISAGREEMENT = "sales:higher:total", "disagreement:lower:mean"


@pytest.mark.parametrize(
    ("key", "value", "speed", "margin", "verdict", "reason"),
    [
        (ACCURACY, shifted(-0.02), 0.5, None, "do_not_ship", "It is worse in accuracy"),
        (ENERGY, shifted(+0.02), 0.5, None, "do_not_ship", "It is worse in energy"),
        (ACCURACY, shifted(0), 0.5, None, "ship", "or in a metric"),
        (ACCURACY, shifted(-0.005), 0.5, None, "not_enough_data", "looks worse in accuracy"),
        (ACCURACY, shifted(-0.02), 0.5, "accuracy=0.03", "ship", "lower"),
        (ACCURACY, shifted(-0.02), 0.5, "accuracy=4%", "ship", "lower"),
        (ACCURACY, shifted(-0.02), 0.5, "accuracy=1%", "do_not_ship", "worse in accuracy"),
        (ACCURACY, shifted(0), 0.5, "accuracy=0.001", "not_enough_data", "than its margin"),
        (ENERGY, shifted(-0.2), 1, None, "ship", "It is better in energy"),
        (ENERGY, shifted(-0.2), 1.2, None, "do_not_ship", "slower"),
        (ENERGY, shifted(-0.2), 1.2, "latency=40%", "ship", "better in energy"),
        (SALES, lambda t, rng: rng.random() < 0.4 - 0.25 * t or None, 0.5, None, "do_not_ship", ""),
        (DISAGREEMENT, disagreeing(0.003), 0.5, None, "ship", "lower"),
        (DISAGREEMENT, disagreeing(0.003), 0.5, "disagreement=0.1%", "do_not_ship", "disagrees"),
        (DISAGREEMENT, disagreeing(0.2), 0.5, None, "do_not_ship", "disagrees more"),
    ],
)
def test_the_verdict_weighs_metrics(cli, key, value, speed, margin, verdict, reason):
    events = measuring(key, lambda *given: (v := value(*given)) and float(v), speed)
    gpu = cli.arms(events, *(["--margin", margin] if margin else []))[1]
    assert (gpu["verdict"], gpu["rules"]) == (verdict, [])
    assert reason in gpu["reasons"][0]


def test_a_device_counts_once_with_its_mean_or_its_total(cli):
    busy = Device(0, "gpu").launch([1], metrics="a:lower:mean:99:99,b:higher:total:2:5")
    busy.launch([1], metrics="a:lower:mean:1:101,b:higher:total:1:1,c:new:kind:1:1")
    others = [Device(1, "gpu").launch([1], metrics="a:lower:mean:1:4"), Device(2, "gpu").crash()]
    gpu = cli.arms(event for device in [busy, *others] for event in device.events)[1]
    figures = [(m["name"], m["better"], m["units"], m["mean"]) for m in gpu["metrics"]]
    assert figures == [("a", "lower", 2, 3), ("b", "higher", 3, 2)]


def test_rounding_in_a_constant_metric_is_no_difference(cli):
    def live(device, ms, _):
        count = 30 if device.treated else 1
        total = 0.0
        for _ in range(count):
            total += 0.1
        device.launch([ms * (0.5 if device.treated else 1)], metrics=f"{ENERGY}:{count}:{total}")

    assert cli.arms(population(300, live))[1]["verdict"] == "ship"


def test_faulty_margins(cli):
    (experiment,) = cli.analyse(measuring(ENERGY, shifted(0)), "--margin=enrgy=1")["experiments"]
    assert 'No device logged "enrgy"' in experiment["warnings"][0]
    for margin in ("energy", "energy=-1", "energy=1,5", "latency=5"):
        done = cli("experiment", "report", "log.jsonl", "--margin", margin, status=2)
        assert "--margin" in done.stderr
