"""From a report to the next policy, judged by what `explain` then gives each device."""

import json

import pytest

from tests.experiments.logs import lines, population

CANDIDATES = [
    {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}},
    {"name": "gpu-fp16", "tflite_settings": {"delegate": "GPU"}},
    {"name": "npu", "external": {"path": "libnpu.so", "options": "a:b"}},
]
ARMS = [{"name": "control", "candidates": ["xnnpack"]}, {"name": "gpu", "candidates": ["gpu-fp16"]}]
NEW_ANDROID = [{"variable": "tflite.android_sdk_version", "at_least": "30"}]
DEVICES = [("mali_g57", 34), ("mali_g710", 34), ("mali_g710", 28)]


def policy(arms=ARMS, when=(), **more):
    experiment = {"key": "rollout", "arms": arms, "when": list(when)}
    return {"policy_version": 1, "candidates": CANDIDATES, "experiments": [experiment]} | more


def log(given, speeds, crashing="", size=600, place=0, **fields):
    """`speeds` are by arm, and the second arm crashes the GPU that is `crashing`."""
    experiment = given["experiments"][place]
    arms = {arm["name"]: arm for arm in experiment["arms"]}

    def live(device, ms, _):
        name = device.fields["arm"]
        device.fields |= {"experiment": experiment["key"], **fields}
        device.fields["log_id"] += str(place)
        device.fields["arm_candidate"] = arms[name].get("candidates", ["xnnpack"])[0]
        device.fields["arm_model"] = arms[name].get("model", "")
        if device.gpu == crashing and name == list(arms)[1]:
            device.crash()
        device.launch([ms * speeds.get(name, 1)])

    return lines(population(size, live, arms=list(arms)))


def apply(cli, given, events, status=0, output="next.json"):
    flags = ["--apply", cli.write("policy.json", json.dumps(given)), "--output", output]
    return cli("experiment", "report", cli.write("log", events), *flags, status=status)


def decisions(cli, field="candidates", settings="next.json", model=""):
    fleet = [{"tflite.gpu_model": gpu, "tflite.android_sdk_version": sdk} for gpu, sdk in DEVICES]
    flags = ["--settings", settings, "--device", cli.write("fleet", lines(fleet)), "--json"]
    flags += ["--attribute", f"model.name={model}"] if model else []
    return [device[field] for device in json.loads(cli("explain", *flags).stdout)["devices"]]


def written(cli):
    assert "0 warnings" in cli("settings", "check", "next.json").stdout
    return json.loads((cli.folder / "next.json").read_text())


def test_the_winner_is_promoted_and_its_exception_runs_as_the_control_did(cli):
    kept = {"guard": {"replay_share": 0.25}, "name": "detector", "expires": "2099-01-01"}
    rules = [{"name": "old", "when": NEW_ANDROID, "deny": ["npu"]}]
    given = policy(revision=6, rules=rules, **kept)
    done = apply(cli, given, log(given, {"gpu": 0.5}, crashing="mali_g57"))
    assert "gpu is promoted, except on GPU mali_g57" in done.stdout
    assert decisions(cli) == [
        ["xnnpack", "cpu"],
        ["gpu-fp16", "xnnpack", "cpu"],
        ["gpu-fp16", "xnnpack", "cpu", "npu"],
    ]
    new = written(cli)
    assert (int(new["revision"]), "experiments" in new) == (7, False)
    assert new.items() >= kept.items()
    assert new["candidates"] == [CANDIDATES[1], CANDIDATES[0], {"name": "cpu"}, CANDIDATES[2]]
    assert len(new["rules"]) == 2


def test_a_winner_goes_only_where_it_was_tested(cli):
    given = policy(when=NEW_ANDROID)
    apply(cli, given, log(given, {"gpu": 0.5}, crashing="mali_g57"), output="next.fb")
    assert decisions(cli, settings="next.fb") == [
        ["xnnpack", "cpu", "npu"],
        ["gpu-fp16", "xnnpack", "cpu", "npu"],
        ["xnnpack", "gpu-fp16", "npu", "cpu"],
    ]


def test_after_a_loss_every_device_runs_as_the_control_did(cli):
    arms = [{"name": "control", "candidates": ["cpu"]}, ARMS[1]]
    given = policy(arms)
    assert "control stays" in apply(cli, given, log(given, {"gpu": 2})).stdout
    assert [order[0] for order in decisions(cli)] == ["cpu"] * 3
    assert "gpu-fp16" not in json.dumps(written(cli))


def test_the_fastest_of_the_arms_that_ship_wins_and_other_experiments_keep_their_candidates(cli):
    given = policy([*ARMS, {"name": "npu", "candidates": ["npu", "xnnpack"]}])
    other = {"key": "other", "arms": ARMS, "assigned_by_app": True}
    given["experiments"].append(other)
    apply(cli, given, log(given, {"gpu": 0.7, "npu": 0.5}))
    assert decisions(cli)[0] == ["npu", "xnnpack", "cpu", "gpu-fp16"]
    assert [each["key"] for each in written(cli)["experiments"]] == ["other"]


def test_an_arm_that_only_reorders_is_undone_by_a_preference(cli):
    both = ["xnnpack", "gpu-fp16"]
    given = policy([{"name": "control", "candidates": both}, ARMS[1] | {"candidates": both[::-1]}])
    apply(cli, given, log(given, {"gpu": 0.5}, crashing="mali_g57"))
    assert decisions(cli)[:2] == [[*both, "cpu", "npu"], [*both[::-1], "cpu", "npu"]]


def test_a_model_is_promoted(cli):
    given = policy([{"name": "control"}, {"name": "small", "model": "int8"}], when=NEW_ANDROID)
    apply(cli, given, log(given, {"small": 0.5}, crashing="mali_g57"))
    assert decisions(cli, "model_variant") == ["", "int8", ""]
    assert "rules" not in written(cli)
    small = cli.arms((cli.folder / "log").read_text())[1]
    assert (small["rules"], small["model_rules"][0]["deny"]) == ([], ["int8"])


def trying(candidate, key, start=0, end=1, when=()):
    """An experiment on a part of the devices, whose control has XNNPACK."""
    arms = [ARMS[0], {"name": "new", "candidates": [candidate, "xnnpack"]}]
    space = {"name": "all", "start": start, "end": end}
    return {"key": key, "arms": arms, "namespace": space, "when": list(when)}


def logs(given, *speeds):
    return "".join(log(given, {"new": speed}, place=place) for place, speed in enumerate(speeds))


@pytest.mark.parametrize("keys", ["ab", "ba"])
def test_a_loss_does_not_undo_another_experiments_winner(cli, keys):
    given = policy(experiments=[trying("gpu-fp16", keys[0], end=0.5), trying("npu", keys[1], 0.5)])
    apply(cli, given, logs(given, 0.5, 2))
    assert decisions(cli)[0] == ["gpu-fp16", "xnnpack", "cpu"]
    assert "experiments" not in written(cli)


def test_two_winners_for_the_same_devices_are_left_to_the_reader(cli):
    given = policy(experiments=[trying("gpu-fp16", "a", end=0.5), trying("npu", "b", 0.5)])
    message = apply(cli, given, logs(given, 0.3, 0.8), status=1).stderr
    assert "experiment a ships for the same devices" in message
    assert "experiment b ships for the same devices" in message


@pytest.mark.parametrize(
    "tests",
    [
        ({"at_least": "30"}, {"at_most": "29"}),
        ({"at_least": "30"}, {"at_least": "30", "not": True}),
        ({"equals": "34"}, {"one_of": ["27", "28"]}),
    ],
)
def test_two_winners_for_different_devices_are_both_promoted(cli, tests):
    new, old = ([{"variable": "tflite.android_sdk_version"} | test] for test in tests)
    given = policy(experiments=[trying("gpu-fp16", "a", when=new), trying("npu", "b", when=old)])
    apply(cli, given, logs(given, 0.3, 0.8))
    assert [order[0] for order in decisions(cli)] == ["gpu-fp16", "gpu-fp16", "npu"]


@pytest.mark.parametrize("when", [[], NEW_ANDROID])
@pytest.mark.parametrize("order", [(1, 0, 2), (2, 1, 0)])
def test_a_loss_on_a_few_devices_takes_away_only_the_loser(cli, order, when):
    given = policy(experiments=[trying("npu", "a", end=0.01, when=when)])
    given["candidates"] = [CANDIDATES[place] for place in order]
    apply(cli, given, logs(given, 2))
    assert decisions(cli)[0] == ["gpu-fp16", "xnnpack", "cpu"]


def test_a_loss_leaves_what_an_earlier_winners_rule_prefers(cli):
    given = policy(rules=[{"when": NEW_ANDROID, "prefer": ["npu"]}])
    given["experiments"] = [trying("npu", "a", end=0.01)]
    apply(cli, given, logs(given, 2))
    assert [order[0] for order in decisions(cli)] == ["npu", "npu", "xnnpack"]


def test_a_winner_on_a_few_devices_overtakes_nothing_that_it_never_met(cli):
    given = policy(experiments=[trying("npu", "a", end=0.01)])
    apply(cli, given, logs(given, 0.8))
    assert decisions(cli)[0] == ["npu", "xnnpack", "gpu-fp16", "cpu"]
    given["candidates"] = [CANDIDATES[place] for place in (1, 0, 2)]
    done = apply(cli, given, logs(given, 0.8), status=1, output="again.json")
    assert "never compared with gpu-fp16" in done.stderr


VARIANT_ARMS = [ARMS[0], ARMS[1] | {"model": "int8"}]


def test_a_variant_arms_candidates_go_only_to_the_models_that_took_part(cli):
    given = policy(VARIANT_ARMS)
    apply(cli, given, log(given, {"gpu": 0.5}, crashing="mali_g57", model_name="detector"))
    firsts = [order[0] for order in decisions(cli, model="detector")]
    assert firsts == ["xnnpack", "gpu-fp16", "gpu-fp16"]
    assert decisions(cli, "model_variant", model="detector") == ["", "int8", "int8"]
    for other in ("", "classifier"):
        assert decisions(cli, model=other) == [["xnnpack", "gpu-fp16", "npu", "cpu"]] * 3


@pytest.mark.parametrize(
    ("when", "name", "message"),
    [
        ([], "", "no model_name"),
        ([{"variable": "model.fingerprint", "equals": "b" * 32}], "detector", "use model.name"),
    ],
)
def test_a_variant_arms_candidates_need_a_name_to_go_by(cli, when, name, message):
    given = policy(VARIANT_ARMS, when)
    assert message in apply(cli, given, log(given, {"gpu": 0.5}, model_name=name), status=1).stderr


@pytest.mark.parametrize("name", ["", "detector"])
def test_a_variant_arms_loss_changes_nothing_for_other_models(cli, name):
    given = policy(VARIANT_ARMS, candidates=[CANDIDATES[1], CANDIDATES[0]])
    apply(cli, given, log(given, {"gpu": 2}, model_name=name))
    assert decisions(cli, model="classifier")[0] == ["gpu-fp16", "xnnpack", "cpu"]


@pytest.mark.parametrize("cause", ["latency", "model"])
def test_devices_that_the_guardrail_moved_do_not_get_the_arm_back(cli, cause):
    def live(device, ms, _):
        leaves = device.treated and device.gpu == "mali_g57"
        if leaves:
            device.launch([5 * ms], guardrail=cause)
            device.fields |= {"guardrail": cause, "fallback_cause": "guardrail"}
        device.launch([ms * (0.6 if device.treated and not leaves else 1)] * 40)

    apply(cli, policy(), lines(population(600, live)))
    assert [order[0] for order in decisions(cli)] == ["xnnpack", "gpu-fp16", "gpu-fp16"]


def test_an_undecided_experiment_goes_on_without_the_devices_that_it_harms(cli):
    given = policy()
    given["experiments"][0]["forced_arm"] = "gpu"
    events = log(given, {"gpu": 0.99}, crashing="mali_g57", size=300)
    assert "goes on" in apply(cli, given, events).stdout
    assert decisions(cli)[:2] == [["xnnpack", "cpu"], ["gpu-fp16", "xnnpack", "cpu"]]
    again = apply(cli, written(cli), events, status=1, output="again.json")
    assert "nothing would change" in again.stderr
    assert not (cli.folder / "again.json").exists()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"delegate": "GPU"}, "not a policy"),
        (policy([ARMS[0], ARMS[1] | {"name": "other"}]), "no arm named gpu"),
        (policy(ARMS[::-1]), "another control"),
        (policy([ARMS[0], ARMS[1] | {"candidates": ["npu"]}]), "another model or first candidate"),
        (policy(experiments=[]), "is not in the policy"),
        (policy(revision=2**63 - 1), "cannot be raised"),
        (policy(when=[{"variable": "app.a", "equals": ""}]), "would be lost"),
        (policy(policy_version=2, min_reader_version=1, later=1), "would be lost"),
    ],
)
def test_a_policy_that_cannot_be_rewritten(cli, given, message):
    assert message in apply(cli, given, log(policy(), {"gpu": 0.5}, size=100), status=1).stderr
    assert not (cli.folder / "next.json").exists()


def test_data_that_cannot_be_trusted_change_nothing(cli):
    events = log(policy(), {"gpu": 0.5}).splitlines(True)
    lopsided = [line for line in events if '"arm":"gpu"' in line or '"unit":"0' in line]
    assert "cannot be trusted" in apply(cli, policy(), "".join(lopsided), status=1).stderr


def test_the_policy_itself_is_never_overwritten(cli):
    assert "overwrite" in apply(cli, policy(), "", status=2, output="./policy.json").stderr
    assert "together" in cli("experiment", "report", "log", "--apply=policy.json", status=2).stderr
