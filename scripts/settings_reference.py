"""Prints docs/settings-reference.md, from the schema and its comments."""

import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

ROOT = Path(__file__).resolve().parents[1]
ROOTS = [".gearbox.proto.Policy", ".tflite.proto.TFLiteSettings", ".tflite.proto.ComputeSettings"]
HEADING = """\
# Settings reference

Generated from `schema/policy.proto` and `schema/configuration.proto` by
`./dev python scripts/settings_reference.py > docs/settings-reference.md`.

A [settings file](settings.md) holds a [Policy](#policy), a [TFLiteSettings](#tflitesettings) or a
[ComputeSettings](#computesettings). A field without a default is 0, false or empty when absent.
"""
# Field numbers in descriptor.proto, by which a comment names its place.
FILE_MESSAGE, FILE_ENUM, FIELD, NESTED_MESSAGE, NESTED_ENUM, ENUM_VALUE = 4, 5, 2, 3, 4, 2

Place = tuple[int, ...]


@dataclass
class Type:
    descriptor: Any
    is_enum: bool
    place: Place
    comments: dict[Place, str]

    def comment(self, *below: int) -> str:
        return " ".join(self.comments.get(self.place + below, "").split())


def read_types() -> dict[str, Type]:
    """Every message and enum, by its full name."""
    with tempfile.NamedTemporaryFile() as output:
        options = ["--include_imports", "--include_source_info", f"-o{output.name}"]
        subprocess.run(["protoc", *options, "schema/policy.proto"], cwd=ROOT, check=True)
        files = FileDescriptorSet.FromString(output.read()).file
    types = {}

    def add(scope: str, found: Any, is_enum: bool, at: Place, comments: dict[Place, str]) -> None:
        for index, each in enumerate(found):
            name, place = f"{scope}.{each.name}", (*at, index)
            types[name] = Type(each, is_enum, place, comments)
            if not is_enum:
                add(name, each.nested_type, False, (*place, NESTED_MESSAGE), comments)
                add(name, each.enum_type, True, (*place, NESTED_ENUM), comments)

    for file in files:
        comments = {tuple(at.path): at.leading_comments for at in file.source_code_info.location}
        add(f".{file.package}", file.message_type, False, (FILE_MESSAGE,), comments)
        add(f".{file.package}", file.enum_type, True, (FILE_ENUM,), comments)
    return types


def title(name: str) -> str:
    return name.split(".proto.")[1]


def in_order(types: dict[str, Type]) -> list[str]:
    """What settings can hold: each root, and then its parts, depth first."""
    order: list[str] = []

    def visit(name: str) -> None:
        order.append(name)
        for field in [] if types[name].is_enum else types[name].descriptor.field:
            if field.type_name and field.type_name not in order + ROOTS:
                visit(field.type_name)

    for root in ROOTS:
        visit(root)
    return order


def field_cells(field: Any, types: dict[str, Type]) -> list[str]:
    kind = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    default = field.default_value
    is_list = field.label == FieldDescriptorProto.LABEL_REPEATED
    if field.type_name:
        name = title(field.type_name)
        kind = f"[{name}](#{name.lower().replace('.', '')})"
        if types[field.type_name].is_enum and not is_list:
            default = default or types[field.type_name].descriptor.value[0].name
    return [f"`{field.name}`", f"list of {kind}" if is_list else kind, default and f"`{default}`"]


def section(name: str, types: dict[str, Type]) -> Iterator[str]:
    this = types[name]
    yield f"{'##' if name in ROOTS else '###'} {title(name)}\n"
    if this.comment():
        yield this.comment() + "\n"
    if this.is_enum:
        rows = [["Value", "Number", "Meaning"]]
        for index, value in enumerate(this.descriptor.value):
            rows.append([f"`{value.name}`", str(value.number), this.comment(ENUM_VALUE, index)])
    else:
        rows = [["Field", "Type", "Default", "Meaning"]]
        for index, field in enumerate(this.descriptor.field):
            rows.append([*field_cells(field, types), this.comment(FIELD, index)])
    if not any(row[-1] for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    yield "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) + "\n"


def reference() -> str:
    types = read_types()
    return "\n".join(
        [HEADING, *(part for name in in_order(types) for part in section(name, types))]
    )


if __name__ == "__main__":
    print(reference(), end="")
