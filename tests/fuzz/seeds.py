"""Starting points for the fuzzers, made from the project's own fixtures."""

import base64
import json
import re
import subprocess
from pathlib import Path

from tests.conformance.case import all_cases
from tests.conformance.serialize import serialize
from tests.fuzz.mutants import mutants
from tests.random_graphs.generate import generate
from tests.support import bundles

ROOT = Path(__file__).parents[2]
KEY_PREFIXES = {"private": "302e020100300506032b657004220420", "public": "302a300506032b6570032100"}
LAYOUT = ROOT / "tests/configuration/schema_layout.txt"
# Mutations of a larger model mostly land in its weights.
MAX_SEED_BYTES = 16384
SCALARS = {"bool": True, "int32": -3, "int64": 2**40, "string": "café\n", "bytes": [0, 255]}
INFORMAL_JSON = """// Comment
{xnnpackSettings: {numThreads: 0x2, flags: '1|512',}, /* b */ delegate: gpu, armnn_settings: null,
 google_edgetpu_settings: {extension_data: "AP8H",
   model_identifier: "\\ud83d\\ude00\\xff\\udc80"}}"""

NEWER_POLICY = """{policy_version: 2, min_reader_version: 1, startup: LATER,
 candidates: [{name: "a", new: 1}, {name: "b"}],
 rules: [{when: [{variable: "v", new: 1}], deny: ["b"]}, {min_reader_version: 2, new: []}]}"""

DATABASE = """{root: [
 {variable: "a", items: [{value: "1", derived_properties: [{variable: "b", value: "2"}]}]},
 {variable: "b", comparison: MINIMUM, items: [{value: "1", children: [{variable: "a", items: [
   {value: "1", derived_properties: [{variable: "a", value: "3"}]}]}]}]}]}"""


def write_model_seeds(folder, mutant_count):
    models = {name: case.model for name, case in all_cases().items()}
    models |= {f"random/{seed}": serialize(generate(seed).graph) for seed in range(300)}
    small = [model for model in models.values() if len(model) <= MAX_SEED_BYTES]
    models |= {f"mutant/{index}": model for index, model in enumerate(mutants(small, mutant_count))}
    for name, model in models.items():
        if len(model) <= MAX_SEED_BYTES:
            (folder / (re.sub(r"\W", "_", name) + ".tflite")).write_bytes(model)


def write_bundle_seeds(folder):
    for index, sample in enumerate(bundles.samples()):
        (folder / str(index)).write_bytes(sample)


def schema_fields():
    """(table, field, "repeated " or "", type) for every field of the settings schema."""
    pattern = (
        r"^(?:gearbox\.proto\.)?(\w+)\.(\w+) slot=\d+ number=\d+ (?:packed )?(repeated )?(\w+)"
    )
    return re.findall(pattern, LAYOUT.read_text(), re.MULTILINE)


def example(type, fields):
    """A value of a type, with every field of a table set."""
    table = {
        name: [example(kind, fields)] if repeated else example(kind, fields)
        for owner, name, repeated, kind in fields
        if owner == type
    }
    return table or SCALARS.get(type, 1)


def write_settings_seeds(folder, gearbox):
    fields = schema_fields()
    full = example("TFLiteSettings", fields)
    texts = {name: json.dumps({name: value}) for name, value in full.items()}
    texts["demo"] = (ROOT / "examples/demo/settings.json").read_text()
    texts["informal"] = INFORMAL_JSON
    texts["compute"] = json.dumps(example("ComputeSettings", fields))
    texts["policy_fields"] = json.dumps(example("Policy", fields))
    texts["policy"] = (ROOT / "examples/policy/policy.json").read_text()
    for name, text in texts.items():
        source = folder / f"{name}.json"
        source.write_text(text)
        for suffix in (".textproto", ".pb", ".fb"):
            command = [gearbox, "settings", "convert", source, source.with_suffix(suffix)]
            subprocess.run(command, check=True)
    update = {"policy_version": 1, "revision": 2, "expires": "2999-12-31T23:59:59Z"}
    update["candidates"] = [{"name": "a", "external": {"path": "lib/a.so", "options": "dir:/b"}}]
    (folder / "update.json").write_text(json.dumps(update))
    for name, prefix in KEY_PREFIXES.items():
        key = base64.b64encode(bytes.fromhex(prefix) + bytes(range(32))).decode()
        (folder / name).write_text(f"-----BEGIN KEY-----\n{key}\n-----END KEY-----\n")
    command = [gearbox, "settings", "sign", "update.json", "update.fb", "--key", "private"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "fleet.jsonl").write_text((ROOT / "examples/policy/fleet.jsonl").read_text())
    (folder / "database.json").write_text(DATABASE)
    (folder / "newer.json").write_text(NEWER_POLICY)
    (folder / "utf16.json").write_text(INFORMAL_JSON, encoding="utf-16")


def settings_dictionary():
    """The schema's names, in libFuzzer's format."""
    words = set(re.findall(r"^[\w.]+\.(\w+) ", LAYOUT.read_text(), re.MULTILINE))
    return "".join(f'"{word}"\n' for word in sorted(words))
