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


def log(given, speeds, crashing="", size=600):
    """`speeds` are by arm, and the second arm crashes the GPU that is `crashing`."""
    arms = {arm["name"]: arm for arm in given["experiments"][0]["arms"]}

    def live(device, ms, _):
        name = device.fields["arm"]
        device.fields["arm_candidate"] = arms[name].get("candidates", ["xnnpack"])[0]
        device.fields["arm_model"] = arms[name].get("model", "")
        if device.gpu == crashing and name == list(arms)[1]:
            device.crash()
        device.launch([ms * speeds.get(name, 1)])

    return lines(population(size, live, arms=list(arms)))


def apply(cli, given, events, status=0, output="next.json"):
    flags = ["--apply", cli.write("policy.json", json.dumps(given)), "--output", output]
    return cli("experiment", "report", cli.write("log", events), *flags, status=status)


def decisions(cli, field="candidates", settings="next.json"):
    fleet = [{"tflite.gpu_model": gpu, "tflite.android_sdk_version": sdk} for gpu, sdk in DEVICES]
    flags = ["--settings", settings, "--device", cli.write("fleet", lines(fleet)), "--json"]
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
    assert decisions(cli) == [["xnnpack", "cpu"], *[["gpu-fp16", "xnnpack", "cpu"]] * 2]
    new = written(cli)
    assert (int(new["revision"]), "experiments" in new) == (7, False)
    assert new.items() >= kept.items()
    assert new["candidates"] == [CANDIDATES[1], CANDIDATES[0]]
    assert len(new["rules"]) == 1


def test_a_winner_goes_only_where_it_was_tested(cli):
    given = policy(when=NEW_ANDROID)
    apply(cli, given, log(given, {"gpu": 0.5}, crashing="mali_g57"), output="next.fb")
    assert decisions(cli, settings="next.fb") == [
        ["xnnpack", "cpu"],
        ["gpu-fp16", "xnnpack", "cpu"],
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
    assert decisions(cli)[:2] == [[*both, "cpu"], [*both[::-1], "cpu"]]


def test_a_model_is_promoted(cli):
    given = policy([{"name": "control"}, {"name": "small", "model": "int8"}], when=NEW_ANDROID)
    apply(cli, given, log(given, {"small": 0.5}, crashing="mali_g57"))
    assert decisions(cli, "model_variant") == ["", "int8", ""]
    assert "rules" not in written(cli)
    small = cli.arms((cli.folder / "log").read_text())[1]
    assert (small["rules"], small["model_rules"][0]["deny"]) == ([], ["int8"])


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
