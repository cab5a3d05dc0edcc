"""`gearbox settings`, on files as people write them."""

import json
import subprocess

import pytest

CLEAN = {
    "delegate": "XNNPACK",
    "xnnpack_settings": {"num_threads": 2, "weight_cache_file_path": "café/😀"},
}
TEXT = json.dumps(CLEAN, indent=2, ensure_ascii=False)
TEXTPROTO = """# Two threads.
delegate: XNNPACK
xnnpack_settings { num_threads: 2 weight_cache_file_path: "café/😀" }
"""


@pytest.fixture
def settings(gearbox, tmp_path):
    """Runs the subcommand in a folder that holds the given files."""

    def run(*arguments, files=None):
        for name, content in (files or {}).items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        command = [gearbox, "settings", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert "Sanitizer" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def read(settings, tmp_path):
    """What a file means, as a dictionary."""

    def run(name, content):
        done = settings("convert", name, "out.json", files={name: content})
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "out.json").read_text())

    return run


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", "// é\n" + TEXT), ("a.textproto", TEXTPROTO)],
    ids=["json", "textproto"],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["plain", "bom"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_reads_the_same_however_it_was_saved(read, name, text, newline, mark, encoding):
    assert read(name, (mark + text.replace("\n", newline)).encode(encoding)) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CLEAN),
        TEXT.replace('"\n', '", /* last */ # of all\n').replace("  ", "\u00a0"),
        TEXT.replace('"', "'"),
        TEXT.replace("xnnpack_settings", "xnnpackSettings").replace("num_threads", "numThreads"),
        TEXT.replace('"delegate": "XNNPACK"', "delegate: XnnPack, gpu_settings: null"),
        TEXT.replace('"XNNPACK"', "4").replace("2", '"2"'),
        TEXT.replace("2", "2.0"),
        b"// caf\xe9\n" + TEXT.encode(),
    ],
)
def test_json_as_people_write_it(read, text):
    assert read("A.JSON", text) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_alone_is_an_empty_file(read, encoding):
    assert read("a.textproto", "\ufeff".encode(encoding)) == {}


FP16 = "TFLITE_XNNPACK_DELEGATE_FLAG_FORCE_FP16"


@pytest.mark.parametrize(
    "flags", ["516", "0x204", f'"{FP16} 512"', f'"0x200|{FP16}"', f'["{FP16}", 512]']
)
def test_flags_combine(read, flags):
    text = '{"xnnpack_settings": {"flags": ' + flags + "}}"
    assert read("a.json", text) == {"xnnpack_settings": {"flags": 516}}


def test_protobufs_json_spellings(read):
    text = """{"googleEdgetpuSettings": {"extensionData": "AP8H"},
               "nnapiSettings": {"supportLibraryHandle": "9007199254740993"}}"""
    assert read("a.json", text) == {
        "google_edgetpu_settings": {"extension_data": [0, 255, 7]},
        "nnapi_settings": {"support_library_handle": 2**53 + 1},
    }


def test_bytes_that_are_not_utf8_come_out_as_python_reads_them(read):
    backends = read("a.textproto", r'armnn_settings { backends: "\377a" }')["armnn_settings"][
        "backends"
    ]
    assert backends.encode(errors="surrogateescape") == b"\xffa"


def test_unnamed_flags_have_protobufs_encoding(settings, tmp_path):
    settings("convert", "a.json", "a.pb", files={"a.json": "{xnnpack_settings: {flags: 0x200}}"})
    assert (tmp_path / "a.pb").read_bytes() == bytes.fromhex("2a03108004")


MISTAKES = [
    (
        "a.json",
        '{\n  "xnnpack_settings": {\n    "num_thread": 2}}',
        ["a.json:3:5: xnnpack_settings:", 'did you mean "num_threads"'],
    ),
    ("a.json", '{"num_threads": 2}', ["1:2:", "belongs in xnnpack_settings or cpu_settings"]),
    ("a.json", '{"tflite_setings": {}}', ['did you mean "tflite_settings"']),
    ("a.json", '{"delegate": "XNPACK"}', ["1:14: delegate:", 'did you mean "XNNPACK"']),
    ("a.json", '{"delegate": "CPU"}', ["expected one of NONE, NNAPI, GPU"]),
    ("a.json", '{"delegate": "GPU XNNPACK"}', ['unknown value "GPU XNNPACK"']),
    ("a.json", "{xnnpack_settings: {flags: force_fp16}}", [f'did you mean "{FP16}"']),
    ("a.json", "{delegate: GPU, Delegate: NONE}", ["1:17: delegate: given twice"]),
    ("a.json", "{delegate: GPU, preference: ANY}", ["a field of ComputeSettings"]),
    (
        "a.json",
        "{cpu_settings: {num_threads: 2147483648}}",
        ["cpu_settings.num_threads:", "to 2147483647"],
    ),
    ("a.json", "{cpu_settings: {num_threads: 2.5}}", ["a whole number", '"2.5"']),
    ("a.json", "{cpu_settings: 2}", ["cpu_settings: expected an object"]),
    ("a.json", "{disable_default_delegates: 2}", ["expected true or false"]),
    (
        "a.json",
        "{mtk_neuron_settings: {compile_options: ['é', 1]}}",
        ["1:47: mtk_neuron_settings.compile_options[1]:"],
    ),
    ("a.json", '{"delegate": "GPU"\n "gpu_settings": {}}', ["2:2:", 'expected "," or "}"']),
    ("a.json", '{"delegate": "GPU"', ["the end of the file"]),
    ("a.json", "{} {}", ["1:4: expected nothing more"]),
    ("a.json", "", ['1:1: expected the "{"']),
    ("a.json", "{\u201cdelegate\u201d: 1}", ["curly quotation mark"]),
    (
        "a.json",
        r'{gpu_settings: {cache_directory: "C:\gpu"}}',
        ["cache_directory", "is written \\\\"],
    ),
    (
        "a.json",
        b'{gpu_settings: {model_token: "caf\xe9"}}',
        ["model_token", "save the file as UTF-8"],
    ),
    ("a.json", "{a:" + "[" * 100_000, ["limit of 32"]),
    ("a.json", "{}" + " " * 2**20, ["limit of 1048576 bytes"]),
    (
        "a.textproto",
        "cpu_settings {\n\tnum_thread: 2\n}",
        ["a.textproto:2:2: cpu_settings:", 'did you mean "num_threads"'],
    ),
    ("a.textproto", "delegate: xnnpack\n", ["1:11: delegate:", 'did you mean "XNNPACK"']),
    ("a.textproto", "cpu_settings { num_threads: two }", ["1:29: cpu_settings.num_threads:"]),
    (
        "a.textproto",
        b'gpu_settings { model_token: "caf\xe9" }',
        ["gpu_settings.model_token", "UTF-8"],
    ),
    ("a.pb", bytes.fromhex("2a0310"), ["a.pb: not a valid TFLiteSettings", "cut short"]),
    ("a.pb", TEXT, ["not a valid TFLiteSettings"]),
    ("a.fb", TEXT, ["a.fb: not a valid TFLiteSettings flatbuffer"]),
    ("a.fb", b"\x1c\0\0\0TFL3" + bytes(40), ["a .tflite model"]),
    ("a.yaml", "delegate: GPU", ["must end in .json"]),
]


@pytest.mark.parametrize(("name", "content", "phrases"), MISTAKES, ids=[m[2][-1] for m in MISTAKES])
def test_a_mistake_is_placed_and_explained(settings, name, content, phrases):
    done = settings("check", name, files={name: content})
    assert done.returncode == 1
    for phrase in phrases:
        assert phrase in done.stderr


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("{xnnpack_settings: {num_threads: 2, flags: 0x204}, cpu_settings: {num_threads: 1}}", []),
        (
            "{gpu_settings: {}, max_delegated_partitions: 2}",
            ["gpu_settings", "max_delegated_partitions"],
        ),
        ("{xnnpack_settings: {}, disable_default_delegates: true}", ["xnnpack_settings"]),
        (
            "{xnnpack_settings: {flags: 0x10000, runtime_flags: 1}}",
            ["xnnpack_settings.flags", "xnnpack_settings.runtime_flags"],
        ),
        ("{}", ["the root"]),
        ("{cpu_settings: {num_threads: -2}}", ["cpu_settings.num_threads"]),
        ("{stable_delegate_loader_settings: {}}", ["stable_delegate_loader_settings"]),
        (
            "{preference: FORCE_CPU, tflite_settings: {delegate: NNAPI}}",
            ["preference", "tflite_settings.delegate"],
        ),
    ],
)
def test_check_warns_of_settings_with_no_effect(settings, text, fields):
    done = settings("check", "a.json", files={"a.json": text})
    assert done.returncode == 0
    assert [line.split("a.json: ")[1].split(":")[0] for line in done.stderr.splitlines()] == fields


def test_a_newer_protobuf_loses_fields_only_when_allowed(settings, tmp_path):
    files = {"new.pb": bytes.fromhex("0802980601"), "out.fb": "old"}
    assert "field 99 of the root: has no effect" in settings("check", "new.pb", files=files).stderr
    refused = settings("convert", "new.pb", "out.fb")
    assert refused.returncode == 1
    assert "--drop-unknown" in refused.stderr
    assert (tmp_path / "out.fb").read_text() == "old"
    assert settings("convert", "new.pb", "out.json", "--drop-unknown").returncode == 0
    assert json.loads((tmp_path / "out.json").read_text()) == {"delegate": "GPU"}


def test_converting_replaces_a_file_whole_and_keeps_its_mode_and_links(settings, tmp_path):
    target = tmp_path / "real.json"
    target.write_text("// old\n" + TEXT)
    target.chmod(0o600)
    (tmp_path / "link.json").symlink_to("real.json")
    with target.open() as opened_before:
        assert settings("convert", "a.json", "link.json", files={"a.json": TEXT}).returncode == 0
        assert opened_before.read() == "// old\n" + TEXT
    assert json.loads(target.read_text()) == CLEAN
    assert target.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.json", "link.json", "real.json"]


def test_missing_files_and_folders_are_named(settings):
    assert "gone.json: cannot open: No such file" in settings("check", "gone.json").stderr
    done = settings("convert", "a.json", "gone/a.fb", files={"a.json": "{}"})
    assert done.returncode == 1
    assert "gone/a.fb: cannot write" in done.stderr
