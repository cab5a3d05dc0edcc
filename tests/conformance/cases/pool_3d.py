"""TensorFlow's 3-D pooling, as custom ops and as Flex ops."""

import numpy as np
from flatbuffers import flexbuffers

from tests.conformance.case import Case
from tests.conformance.graph import floats, op, values

WINDOW, STRIDES = (2, 3, 2), (2, 1, 3)


def attributes(padding="SAME", **changes):
    usual = {"ksize": [1, *WINDOW, 1], "strides": [1, *STRIDES, 1], "data_format": "NDHWC"}
    return {**usual, "padding": padding, **changes}


def custom_options(given, typed=False):
    builder = flexbuffers.Builder()
    with builder.Map():
        for name, value in given.items():
            builder.Key(name)
            is_typed = typed and isinstance(value, list)
            (builder.TypedVectorFromElements if is_typed else builder.Add)(value)
    return bytes(builder.Finish())


def field(number, payload):
    """A short field of a protocol buffer."""
    assert len(payload) < 128
    return bytes([number << 3 | 2, len(payload)]) + payload


def node_def(name, given):
    def encode(value):
        is_text = isinstance(value, str)
        return field(2, value.encode()) if is_text else field(1, field(3, bytes(value)))

    entries = {"T": bytes([6 << 3, 1]), **{key: encode(value) for key, value in given.items()}}
    return field(2, name.encode()) + b"".join(
        field(5, field(1, key.encode()) + field(2, value)) for key, value in entries.items()
    )


def flex_options(name, definition):
    return bytes(flexbuffers.Dumps([name, definition.decode("ascii")]))


def pooled(data, reduce, padding):
    ranges = []
    for size, window, stride in zip(data.shape[1:4], WINDOW, STRIDES, strict=True):
        count = -(-size // stride) if padding == "SAME" else (size - window) // stride + 1
        before = max((count - 1) * stride + window - size, 0) // 2
        starts = [index * stride - before for index in range(count)]
        ranges.append([slice(max(start, 0), start + window) for start in starts])
    planes, rows, columns = ranges
    result = [
        [[reduce(data[:, z, y, x], (1, 2, 3)) for x in columns] for y in rows] for z in planes
    ]
    return np.moveaxis(np.array(result), 3, 0)


def pool(name, padding, type="float32", typed=False):
    x, given = values(type, 2, 5, 4, 7, 3), attributes(padding)
    if name.startswith("Flex"):
        options = flex_options(name[4:], node_def(name[4:], given))
    else:
        options = custom_options(given, typed)
    result = pooled(x.data, np.max if "Max" in name else np.mean, padding)
    expected = result if type == "float32" else np.round(result).astype(type)
    label = f"{name}_{padding}_{type}".lower()
    return Case(label, op(name, x, custom_options=options), expected=[expected])


def refused(label, error, options, name="MaxPool3D", shape=(1, 4, 4, 4, 2)):
    return Case(label, op(name, floats(*shape), custom_options=options), error=error)


WHOLE_NODE = node_def("MaxPool3D", attributes())

CASES = [
    *(
        pool(name, padding, typed=padding == "SAME")
        for name in ("MaxPool3D", "AvgPool3D", "AveragePool3D", "FlexMaxPool3D", "FlexAvgPool3D")
        for padding in ("SAME", "VALID")
    ),
    *(pool(name, "SAME", "int8") for name in ("MaxPool3D", "AveragePool3D")),
    refused("wrong_rank", "rank must be 5", custom_options(attributes()), shape=(4, 4, 4, 2)),
    refused("channels_first", "NDHWC", custom_options(attributes(data_format="NCDHW"))),
    refused("no_padding", "SAME or VALID", custom_options(attributes(padding=1))),
    refused("short_window", "list of 5", custom_options(attributes(ksize=[2, 2, 2]))),
    refused("zero_stride", "holds 0", custom_options(attributes(strides=[1, 1, 0, 1, 1]))),
    refused("across_channels", "must be 1", custom_options(attributes(ksize=[1, 2, 2, 2, 2]))),
    refused("no_options", "not a FlexBuffer map", None),
    refused("flex_as_custom", "do not hold", custom_options(attributes()), "FlexMaxPool3D"),
    *(
        refused(
            f"flex_cut_at_{end}",
            "option",
            flex_options("MaxPool3D", WHOLE_NODE[:end]),
            "FlexMaxPool3D",
        )
        for end in range(1, len(WHOLE_NODE), 9)
    ),
]
