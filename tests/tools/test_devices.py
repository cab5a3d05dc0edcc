"""Device facts, the compatibility database and fleets, through `devices` and `explain`."""

import ctypes.util
import json
import platform

import pytest

from tests.tools.test_policy import ALL, EXAMPLE, FALLBACK, explain, policy, when

STATUS = "tflite.gpu.status"
SDK = "tflite.android_sdk_version"


def node(variable, *edges, comparison="EQUAL"):
    return {"variable": variable, "comparison": comparison, "items": edges}


def edge(value, *children, sets=()):
    properties = [{"variable": name, "value": text} for name, text in dict(sets).items()]
    return {"value": value, "children": children, "derived_properties": properties}


GOOD, BAD = {STATUS: "SUPPORTED"}, {STATUS: "UNSUPPORTED"}
DATABASE = {
    "root": [
        node("model", edge("z", sets={"soc": "new"}), edge("a_1", sets={"soc": "old"})),
        node(
            "soc",
            edge("old", node(SDK, edge("28", sets=BAD), comparison="MAXIMUM"), sets=GOOD),
            edge(
                "new", node(SDK, edge("30", sets=GOOD), edge("24", sets=BAD), comparison="MINIMUM")
            ),
        ),
    ]
}


def with_database(cli, database=DATABASE):
    return ["--compatibility-db", cli.write("db.json", json.dumps(database))]


@pytest.mark.parametrize(
    ("device", "status"),
    [
        ({}, "UNKNOWN"),
        ({"model": "A-1"}, "SUPPORTED"),
        ({"model": "A 1", SDK: "28"}, "UNSUPPORTED"),
        ({"model": "a_1", SDK: 28.0}, "UNSUPPORTED"),
        ({"model": "a_1", SDK: "9"}, "SUPPORTED"),  # LiteRT compares text.
        ({"model": "z", SDK: "23"}, "UNKNOWN"),
        ({"model": "z", SDK: "29"}, "UNSUPPORTED"),
        ({"model": "z", SDK: "30", "soc": "old"}, "SUPPORTED"),
    ],
    ids=str,
)
def test_only_unsupported_excludes_the_gpu(cli, device, status):
    report = explain(cli, policy(), device, *with_database(cli))
    assert report["device"][STATUS] == status
    assert report["candidates"] == ALL[status == "UNSUPPORTED" :]


def test_rules_see_derived_variables_and_bare_settings_obey_the_verdict(cli):
    arguments = [{"model": "z", SDK: "29"}, *with_database(cli)]
    assert explain(cli, policy(when("soc", equals="new")), *arguments)["matched_rules"] == [
        "rules[0]"
    ]
    assert explain(cli, {"delegate": "GPU"}, *arguments)["candidates"] == []
    assert explain(cli, {"delegate": "GPU"} | FALLBACK, *arguments)["candidates"] == ALL[2:]


@pytest.mark.parametrize(
    ("renderer", "name"),
    [
        ("ANGLE (Samsung Xclipse 930) on Vulkan 1.2.3", "angle_(samsung_xclipse_930)_on_vulkan"),
        ("ANGLE ((Samsung Xclipse 9) on Vulkan 1.3)", "angle_(samsung_xclipse_9)_on_vulkan"),
        (
            "ANGLE (Imagination Technologies, Vulkan 1.2 (PowerVR X-1 (0x1F)), "
            "PowerVR X Vulkan Driver 2.3)",
            "angle_(powervr_x_1)",
        ),
        (
            "ANGLE (AMD, Vulkan 1.2 (Virtio-GPU Venus (Card (R) 7) (0xAB)), venus-22.1)",
            "angle_(virtio_gpu_venus_(card_(r)_7))",
        ),
        ("ANGLE (Other, Vulkan 1 (A (0x1)), b-2)", "angle_(other,_vulkan_1_(a_(0x1)),_b_2)"),
    ],
)
def test_angles_versions_are_dropped(cli, renderer, name):
    for given in (renderer, name):
        assert explain(cli, {}, {"tflite.gpu_model": given})["device"] == {"tflite.gpu_model": name}


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "db: the file is empty"),
        ("[1, 2]", 'db:1:1: expected the "{" that starts a compatibility database'),
        (
            '{"root": [\n {"varaible": "a"}]}',
            'db:2:3: a compatibility database has no field "varaible"',
        ),
        ('{"root": [{"comparison": "LESS"}]}', "expected EQUAL, MINIMUM or MAXIMUM"),
        ('{"root": [{"items": [{}]}]}', 'db:1:22: this object needs "value"'),
        ('{"root": ' + "[" * 1000, "nested deeper than the limit"),
        (b"\x10\0\0\0" + bytes(8), "not a compatibility database"),
        (b"\x1c\0\0\0TFL3" + bytes(40), "a .tflite model"),
    ],
    ids=range(8),
)
def test_a_bad_database_is_explained(cli, contents, message):
    assert (
        message in cli("devices", "--compatibility-db", cli.write("db", contents), status=1).stderr
    )


def test_this_device_is_a_device_file(cli):
    facts = json.loads(cli("devices", "--json", "--state-dir", "state").stdout)
    assert facts["gearbox.architecture"] == platform.machine()
    assert int(facts["gearbox.cpu.cores"]) >= 1
    assert explain(cli, {}, facts)["device"] == facts
    assert json.loads(cli("devices", "--json", "--state-dir", "state").stdout) == facts


@pytest.mark.skipif(not ctypes.util.find_library("EGL_mesa"), reason="Mesa is not installed")
def test_mesas_renderer_reaches_the_database(cli, monkeypatch):
    monkeypatch.setenv("LIBGL_ALWAYS_SOFTWARE", "1")
    versions = node("tflite.opengl_es_version", edge("3.0", sets=BAD), comparison="MINIMUM")
    settings = cli.write("p.json", json.dumps(policy()))
    done = cli(
        "explain", "--settings", settings, "--json", *with_database(cli, {"root": [versions]})
    )
    report = json.loads(done.stdout)
    assert report["device"]["tflite.gpu_model"].startswith("llvmpipe")
    assert report["device"]["tflite.opengl_driver_version"].startswith("opengl_es_3.")
    assert report["candidates"] == ALL[1:]


def test_egl_without_a_driver_is_a_note(cli, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(cli.folder / "absent.json"))
    done = cli("devices", "--json")
    assert "tflite.gpu_model" not in json.loads(done.stdout)
    assert "note: OpenGL ES: " in done.stderr


def test_a_fleet_under_two_policies(cli):
    old = json.loads((EXAMPLE / "policy.json").read_text().split("\n", 1)[1]) | {"rules": []}
    arguments = [
        "explain",
        "--settings",
        EXAMPLE / "policy.json",
        "--device",
        EXAMPLE / "fleet.jsonl",
    ]
    arguments += ["--baseline", cli.write("old.json", json.dumps(old))]
    report = json.loads(cli(*arguments, "--json").stdout)
    assert report["total"] == 1000
    groups = [(each["count"], each["lines"]) for each in report["groups"]]
    assert groups == [(740, [1, 4]), (200, [2]), (60, [3])]
    assert [(each["count"], each["to"][0]) for each in report["moves"]] == [
        (200, "gpu"),
        (60, "gpu-fp16"),
    ]
    assert [each["moved"] for each in report["devices"]] == [False, True, True, False]
    assert report["unmatched_rules"] == ["quantised-on-the-cpu"]
    assert "Rules that never match\n  quantised-on-the-cpu\n" in cli(*arguments).stdout


def test_other_settings_under_the_same_name_are_a_move(cli):
    def moved(threads):
        old = cli.write("old.json", json.dumps({"cpu_settings": {"num_threads": threads}}))
        return explain(cli, {"cpu_settings": {"num_threads": 2}}, None, "--baseline", old)["moved"]

    assert (moved(2), moved(3)) == (False, True)


@pytest.mark.parametrize(
    "contents",
    [
        '\ufeff{"a": "É"}\r\n\r\n\ufeff{"a": 2, "b": null}\r\n',
        '// Two.\n[{"a": "É"},\n {"a": "2"},]',
        '{"device": {"a": "É"}, "a": "expected"}\n{"device": {"a": 2}}'.encode("utf-16"),
    ],
    ids=range(3),
)
def test_fleets_as_people_save_them(cli, contents):
    arguments = ["--settings", cli.write("s.json", "{}"), "--device", cli.write("f.json", contents)]
    report = json.loads(cli("explain", *arguments, "--json").stdout)
    assert [each["device"] for each in report["devices"]] == [{"a": "É"}, {"a": "2"}]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("\n", "f.jsonl: it lists no device"),
        ('{}\n{"a": {"b": 1}}', 'f.jsonl:2:7: "a": expected a string or a number'),
        ('{}\n{"a": 1, "a": 2}', 'f.jsonl:2:10: "a" is given twice'),
        ('{}\n{"a": "cut', "f.jsonl:2:7: "),
        ("model,sdk\n", 'f.jsonl:1:1: expected the "{" that starts a device'),
        ('{"device": {}, "count": -1}', "count: expected a whole number"),
    ],
    ids=range(6),
)
def test_a_bad_device_file_is_explained(cli, contents, message):
    arguments = [
        "--settings",
        cli.write("s.json", "{}"),
        "--device",
        cli.write("f.jsonl", contents),
    ]
    assert message in cli("explain", *arguments, status=1).stderr


def test_text_is_safe_for_a_terminal(cli):
    settings = cli.write("p.json", json.dumps(policy({"name": "\x1b[2J", "deny": ["gpu"]})))
    text = cli(
        "explain", "--settings", settings, "--device", cli.write("d.json", '{"a": "\\u0007"}')
    ).stdout
    assert "denied by rule \\x1b[2J" in text.replace("x1B", "x1b")
    assert not {"\x1b", "\x07"} & set(text)


@pytest.mark.parametrize("arguments", [[], ["--settings", "s.json", "--attribute", "a"]], ids=str)
def test_wrong_usage(cli, arguments):
    assert "--help" in cli("explain", *arguments, status=2).stderr


def test_a_misspelt_verdict_is_unknown_and_noted(cli):
    database = with_database(cli, {"root": [node("a", edge("1", sets={STATUS: "Unsupported"}))]})
    arguments = ["--settings", cli.write("s.json", "{}"), "--device", cli.write("d.json", "{a: 1}")]
    assert "counts as UNKNOWN" in cli("explain", *arguments, *database).stderr


def test_a_trailing_space_counts_in_the_database_and_not_in_a_rule(cli):
    database = with_database(cli, {"root": [node("gpu", edge("old_one_", sets=BAD))]})
    report = explain(cli, policy(when("gpu", equals="Old One")), {"gpu": "Old One "}, *database)
    assert (report["device"][STATUS], report["matched_rules"]) == ("UNSUPPORTED", ["rules[0]"])
