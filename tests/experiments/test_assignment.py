import json
import random
import struct

import pytest

from tests.experiments.probe import ask

UNITS = [f"user-{number}" for number in range(400)] + ["ü", "日本", "😀", "a\0b"]
ARMS = [
    {"name": "control", "weight": 0.6, "candidates": ["slow"]},
    {"name": "new", "weight": 0.4, "candidates": ["fast", "slow"]},
]


def fnv(text):
    state = 0x811C9DC5
    for (unit,) in struct.iter_unpack("<H", text.encode("utf-16-le")):
        state = (state ^ unit) * 0x01000193 % 2**32
    return state


def position(seed, unit):
    return fnv(str(fnv(seed + unit))) % 10000 / 10000


def policy(*experiments, **more):
    xnnpack = {"tflite_settings": {"delegate": "XNNPACK"}}
    candidates = [{"name": name} | xnnpack for name in ("usual", "slow", "fast")]
    listed = [{"key": "trial", "arms": ARMS} | experiment for experiment in experiments]
    return json.dumps({"policy_version": 1, "candidates": candidates, "experiments": listed} | more)


def explain(cli, text, units=UNITS):
    """What each unit would get, on a device with an Adreno."""
    fleet = [{"device": {"tflite.gpu_model": "adreno"}, "unit_id": unit} for unit in units]
    cli.write("fleet.jsonl", "".join(json.dumps(line) + "\n" for line in fleet))
    flags = ["--settings", cli.write("policy.json", text), "--device", "fleet.jsonl", "--json"]
    return json.loads(cli("explain", *flags).stdout)["devices"]


def arms(cli, text):
    return [{e["key"]: e["arm"] for e in device["experiments"]} for device in explain(cli, text)]


def test_any_bytes_hash_as_a_browser_would_decode_them():
    rng = random.Random(0)
    pieces = [b"a", "é".encode(), "€".encode(), "😀".encode()]
    pieces += [bytes([byte]) for byte in (0x80, 0x90, 0xA0, 0xBF, 0xC0, 0xE0, 0xED, 0xF0, 0xF4)]
    units = [b"".join(rng.choices(pieces, k=rng.randint(1, 6))) for _ in range(3000)]
    expected = [[position("é", unit.decode(errors="replace"))] for unit in units]
    assert ask("hash", [["é", unit, 2] for unit in units]) == expected


@pytest.mark.parametrize(("fields", "seed"), [({}, "trial"), ({"seed": "sel ß"}, "sel ß")])
def test_a_server_can_compute_the_arms(cli, fields, seed):
    def arm(value):
        return "control" if value < 0.5 * 0.6 else "new" if 0.6 <= value < 0.6 + 0.5 * 0.4 else None

    got = arms(cli, policy({"coverage": 0.5} | fields))
    assert [each.get("trial") for each in got] == [arm(position(seed, unit)) for unit in UNITS]


def test_hash_version_1_and_equal_weights(cli):
    got = arms(cli, policy({"hash_version": 1, "arms": [{"name": "a"}, {"name": "b"}]}))
    assert got == [{"trial": "ab"[fnv(unit + "trial") % 1000 >= 500]} for unit in UNITS]


def test_raising_coverage_moves_no_one_between_arms(cli):
    steps = [arms(cli, policy({"coverage": coverage})) for coverage in (0, 0.1, 0.5, 1)]
    assert sorted(counts := [sum(map(bool, step)) for step in steps]) == counts
    assert (counts[0], counts[-1]) == (0, len(UNITS))
    for history in zip(*steps, strict=True):
        assert all(earlier in ({}, history[-1]) for earlier in history)


def test_a_namespace_keeps_experiments_apart(cli):
    first = {"key": "first", "namespace": {"name": "gpu", "end": 0.3}}
    second = {"key": "second", "namespace": {"name": "gpu", "start": 0.3}}
    expected = [["first" if fnv(unit + "__gpu") % 1000 < 300 else "second"] for unit in UNITS]
    assert [list(each) for each in arms(cli, policy(first, second))] == expected
    assert "0 warnings" in cli("settings", "check", "policy.json").stdout

    for device in explain(cli, policy({"key": "first"}, {"key": "second"})):
        follows = {arm["name"]: arm["candidates"] for arm in ARMS}[device["experiments"][0]["arm"]]
        assert device["candidates"] == [*follows, "cpu"]
    done = cli("settings", "check", "policy.json")
    assert "experiments[1]: has no effect on units" in done.stdout + done.stderr


def test_filters_keep_experiments_apart(cli):
    def filtered(key, *ranges, **fields):
        listed = [{"start": start, "end": end} for start, end in ranges]
        return {"key": key, "filters": [{"seed": "gpu", "ranges": listed} | fields]}

    for fields, place in [
        ({}, lambda unit: position("gpu", unit)),
        ({"hash_version": 1}, lambda unit: fnv(unit + "gpu") % 1000 / 1000),
    ]:
        both = filtered("a", (0, 0.2), (0.7, 1), **fields), filtered("b", (0.2, 0.7), **fields)
        expected = [["b" if 0.2 <= place(unit) < 0.7 else "a"] for unit in UNITS]
        assert [list(each) for each in arms(cli, policy(*both))] == expected
        assert "0 warnings" in cli("settings", "check", "policy.json").stdout
    cli.write("policy.json", policy(filtered("a", (0, 0.5)), filtered("b", (0.4, 1))))
    assert "1 warning" in cli("settings", "check", "policy.json").stdout

    at = position("gpu", "adreno")
    by_gpu = [
        filtered("in", (at, at + 1e-4), attribute="tflite.gpu_model"),
        filtered("out", (0, at), attribute="tflite.gpu_model"),
        filtered("lacking", (0, 1), attribute="app.account"),
    ]
    assert {tuple(each) for each in arms(cli, policy(*by_gpu))} == {("in",)}


def test_targeting_forcing_and_rules(cli):
    def candidates(experiment, **more):
        return explain(cli, policy({"forced_arm": "new"} | experiment, **more), ["a"])[0][
            "candidates"
        ]

    adreno, mali = ([{"variable": "tflite.gpu_model", "equals": gpu}] for gpu in ("adreno", "mali"))
    assert candidates({"when": adreno, "coverage": 0}) == ["fast", "slow", "cpu"]
    assert candidates({"when": mali}) == ["usual", "slow", "fast", "cpu"]
    assert candidates({}, rules=[{"when": adreno, "deny": ["fast"]}]) == ["slow", "cpu"]
    assert candidates({}, strict=True) == ["fast", "slow"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"key": ""}, "experiments[0].key: is missing"),
        ({"coverage": 50}, "coverage: 50 is not from 0 to 1"),
        ({"arms": ARMS[:1]}, "arms: list the control"),
        ({"arms": [ARMS[0], ARMS[0]]}, 'arms[1].name: "control" is given twice'),
        ({"arms": [ARMS[0], ARMS[1] | {"weight": 0.6}]}, "the weights add up to 1.2"),
        ({"arms": [ARMS[0], ARMS[1] | {"weight": -0.4}]}, "arms[1].weight: -0.4"),
        ({"arms": [ARMS[0], ARMS[1] | {"candidates": ["fsat"]}]}, 'no candidate is named "fsat"'),
        ({"arms": [ARMS[0], ARMS[1] | {"candidates": ["cpu", "cpu"]}]}, '[1]: "cpu" is given'),
        ({"arms": [{"name": str(i)} for i in range(17)]}, "limit of 16"),
        ({"forced_arm": "nwe"}, 'no arm is named "nwe"'),
        ({"hash_version": 3}, "must be 1 or 2"),
        ({"namespace": {"name": "n", "start": 0.6, "end": 0.5}}, "in that order"),
        ({"filters": [{"ranges": [{}]}]}, "filters[0].seed: is missing"),
        ({"filters": [{"seed": "s"}]}, "filters[0].ranges: list 1 to 64"),
        ({"filters": [{"seed": "s", "ranges": [{"end": 2}]}]}, "from 0 to 1"),
        ({"filters": [{"seed": "s", "ranges": [{}], "hash_version": 0}]}, "must be 1 or 2"),
        ({"filters": [{"seed": "s", "ranges": [{}]}], "namespace": {"name": "n"}}, "remove one"),
        ({"guardrail": {"max_latency_ms": -1}}, "guardrail.max_latency_ms"),
        ({"when": [{"equals": "x"}]}, "when[0].variable: is missing"),
    ],
)
def test_settings_check_catches(cli, fields, message):
    assert message in cli("settings", "check", cli.write("p.json", policy(fields)), status=1).stderr


def test_two_experiments_cannot_share_a_key(cli):
    done = cli("settings", "check", cli.write("p.json", policy({}, {})), status=1)
    assert 'experiments[1].key: "trial" is given twice' in done.stderr
