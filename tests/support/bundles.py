"""Writes bundles and TFLite metadata, as MediaPipe's and LiteRT-LM's tools do."""

import io
import struct
import zipfile
import zlib
from unittest import mock

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from tests.conformance.graph import Graph, Tensor
from tests.conformance.serialize import serialize

GENERIC, MODEL, SENTENCEPIECE, LLM_METADATA, HF_TOKENIZER, WEIGHTS = 1, 3, 4, 5, 6, 7
DESCRIPTION, AXIS_LABELS, VALUE_LABELS = 1, 2, 3


def zipped(files, method=zipfile.ZIP_STORED, onto=b"", comment=b""):
    """Offsets count from the start of `onto`. `files` is a dict, or a list of pairs."""
    stream = io.BytesIO(onto)
    stream.seek(0, io.SEEK_END)
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.comment = comment
        for name, contents in files.items() if isinstance(files, dict) else files:
            archive.writestr(zipfile.ZipInfo(name), contents, method)
    return stream.getvalue()


def zipped64(files):
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 10):
        return zipped(files)


def table(builder, *fields):
    """Each field is None, an offset, or a type's name and a number, as ("Uint8", 3)."""
    builder.StartObject(len(fields))
    for slot, field in enumerate(fields):
        if field is not None:
            kind, value = field if isinstance(field, tuple) else ("UOffsetTRelative", field)
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
    return builder.EndObject()


def vector(builder, items, kind="UOffsetTRelative"):
    builder.StartVector(4, len(items), 4)
    for item in reversed(items):
        getattr(builder, f"Prepend{kind}")(item)
    return builder.EndVector()


def litertlm(*sections, major=1, block=1024):
    """Each section is its type, its model's type or None, and its contents."""
    builder, body, objects = flatbuffers.Builder(), b"", []
    for kind, model_type, contents in sections:
        if kind == HF_TOKENIZER:
            contents = struct.pack("<Q", len(contents)) + zlib.compress(contents)
        number = table(builder, ("Int32", 7))
        items = [table(builder, builder.CreateString("version"), ("Uint8", 6), number)]
        if model_type:
            text = table(builder, builder.CreateString(model_type))
            items.append(table(builder, builder.CreateString("model_type"), ("Uint8", 9), text))
        body += bytes(-len(body) % 64)
        start, end = block + len(body), block + len(body) + len(contents)
        fields = ("Uint64", start), ("Uint64", end), ("Uint8", kind)
        objects.append(table(builder, vector(builder, items), *fields))
        body += contents
    builder.Finish(table(builder, None, table(builder, vector(builder, objects))))
    header = bytes(builder.Output())
    head = b"LITERTLM" + struct.pack("<IIIIQ", major, 7, 0, 0, 32 + len(header)) + header
    assert len(head) <= block
    return head.ljust(block, b"\0") + body


def tensor_metadata(builder, name="", mean=None, std=None, files=()):
    units = [table(builder, ("Uint8", 3), table(builder, ("Float32", 0.5)))]  # A threshold.
    if mean is not None:
        lists = vector(builder, mean, "Float32"), vector(builder, std, "Float32")
        units.append(table(builder, ("Uint8", 1), table(builder, *lists)))
    files = [table(builder, builder.CreateString(n), None, ("Int8", kind)) for n, kind in files]
    units, files = vector(builder, units), vector(builder, files)
    return table(builder, builder.CreateString(name), None, None, None, units, None, files)


def metadata(inputs, outputs, name="A model"):
    """`inputs` and `outputs` are lists of arguments for tensor_metadata."""
    builder = flatbuffers.Builder()
    lists = [
        vector(builder, [tensor_metadata(builder, **tensor) for tensor in tensors])
        for tensors in (inputs, outputs)
    ]
    subgraphs = vector(builder, [table(builder, None, None, *lists)])
    name, author = builder.CreateString(name), builder.CreateString("Someone")
    builder.Finish(table(builder, name, None, None, subgraphs, author), file_identifier=b"M001")
    return bytes(builder.Output())


def with_metadata(graph, buffer, files=None, method=zipfile.ZIP_STORED):
    def add(model):
        entry, data = schema.MetadataT(), schema.BufferT()
        entry.name, entry.buffer, data.data = "TFLITE_METADATA", len(model.buffers), list(buffer)
        model.buffers.append(data)
        model.metadata = [entry]

    model = serialize(graph, edit=add)
    return zipped(files, method, onto=model) if files else model


def samples():
    """Small files that between them have every part of each format, to be mutated."""
    described = metadata([{"mean": [1], "std": [2]}], [{"files": [("labels", AXIS_LABELS)]}])
    model = with_metadata(Graph(Tensor(shape=(2,))), described, {"labels": "cat\ndog"})
    inner = zipped({"a": model, "text": "words " * 20}, zipfile.ZIP_DEFLATED, onto=bytes(2))
    return [
        model,
        zipped({"a": model, "inner": inner}, comment=b"comment"),
        zipped({"inner": inner}, zipfile.ZIP_DEFLATED),
        zipped64({"text": bytes(20), "a": model}),
        litertlm((HF_TOKENIZER, None, b"{}" * 20), (MODEL, "tf_lite_aux", model), block=512),
    ]
