"""Custom ops of MediaPipe, of language models and of TensorFlow, which LiteRT's resolver lacks."""

import math

import numpy as np
from flatbuffers import flexbuffers

from tests.conformance.case import Case
from tests.conformance.graph import floats, op, tensor

SAME, VALID = 1, 2


def pool_options(padding=VALID, size=(2, 2), stride=None, activation=0):
    fields = [padding, *(stride or size)[::-1], *size[::-1], activation, 0, 0, 0, 0]
    return np.array(fields, "int32").tobytes()


def pool(x, index_type="float32", **options):
    outputs = ["float32", index_type]
    return op("MaxPoolingWithArgmax2D", x, out=outputs, custom_options=pool_options(**options))


def unpool(x, indices, **options):
    return op("MaxUnpooling2D", x, indices, custom_options=pool_options(**options))


def pooled_and_back(name, shape, size, index_type, padding=VALID):
    x = floats(*shape)
    extra = [-dim % n for dim, n in zip(shape[1:3], size, strict=True)]
    edges = [(0, 0), *((n // 2, n - n // 2) for n in extra), (0, 0)]
    padded = np.pad(x.data, edges, constant_values=-np.inf)
    windows = padded.reshape(shape[0], -1, size[0], padded.shape[2] // size[1], size[1], shape[3])
    best = windows.max((2, 4), keepdims=True)
    taps = windows.transpose(0, 1, 3, 5, 2, 4).reshape(*best.squeeze((2, 4)).shape, -1).argmax(-1)
    expected = [
        best.squeeze((2, 4)),
        (taps + 0.1).astype(index_type),
        np.where(windows == best, windows, 0).reshape(padded.shape),
    ]
    outputs = pool(x, index_type, size=size, padding=padding)
    return Case(name, [*outputs, unpool(*outputs, size=size, padding=padding)], expected=expected)


def attention(query, key, value, mask=None, **options):
    operands = [query, key, value] + ([mask] if mask else [])
    name = "odml.scaled_dot_product_attention"
    return op(name, *operands, custom_options=flexbuffers.Dumps(options))


def attended(name, heads, shared, mask=None, **options):
    query, key, value = floats(2, 3, heads, 20), floats(2, 5, shared, 20), floats(2, 5, shared, 6)
    keys, values = (x.data.repeat(heads // shared, 2) for x in (key, value))
    logits = np.einsum("bthd,bshd->bhts", query.data, keys) * options.get("scale", 20**-0.5)
    if cap := options.get("logit_cap"):
        logits = cap * np.tanh(logits / cap)
    weights = np.exp(logits + (mask.data if mask else 0))
    expected = np.einsum("bhts,bshd->bthd", weights / weights.sum(-1, keepdims=True), values)
    return Case(name, attention(query, key, value, mask, **options), expected=[expected])


def update_cache(positions):
    caches = [floats(1, 6, 2, 3) for _ in range(2)]
    updates = [floats(1, len(positions), 2, 3) for _ in range(2)]
    operands = [*caches, tensor(positions), *updates]
    return op("odml.update_external_kv_cache", *operands, out=["float32"] * 2)


def cache_updated():
    outputs = update_cache([2, 4, 0])
    *caches, _, keys, values = (x.data.copy() for x in outputs[0].producer.inputs)
    for cache, update in zip(caches, (keys, values), strict=True):
        cache[:, [2, 4]] = update[:, :2]
    return Case("cache_with_padding", outputs, expected=caches)


def error_function(name, type):
    x = tensor([-np.inf, -3, -0.5, 0, 1e-3, 1, 2.5, np.inf, np.nan], type)
    function = getattr(math, name.removeprefix("Flex").lower())
    expected = np.array([*map(function, x.data)], type)
    return Case(f"{name}_{type}", op(name, x), expected=[expected])


IMAGE = tensor(np.float32([-1, -2, 7, np.nan, 3, 3]).reshape(1, 1, 6, 1))
CAUSAL = tensor(np.triu(np.full((1, 1, 3, 5), -np.inf, "float32"), 3))

CASES = [
    pooled_and_back("pool_and_unpool", (2, 4, 6, 5), (2, 2), "float32"),
    pooled_and_back("pool_and_unpool_oblong", (1, 4, 6, 3), (2, 3), "int32"),
    pooled_and_back("pool_and_unpool_padded", (1, 7, 5, 2), (3, 2), "float32", SAME),
    Case(
        "pool_overlapping_with_relu6",
        pool(IMAGE, "int32", size=(1, 2), stride=(1, 1), activation=3),
        expected=[
            np.float32([0, 6, np.nan, np.nan, 3]).reshape(1, 1, 5, 1),
            np.int32([0, 1, 1, 0, 0]).reshape(1, 1, 5, 1),
        ],
    ),
    Case("pool_size", pool(IMAGE, size=(0, 2)), error="must be positive"),
    Case("pool_padding", pool(IMAGE, padding=0), error="must be SAME or VALID"),
    Case("unpool_no_options", op("MaxUnpooling2D", IMAGE, IMAGE), error="have 0 bytes"),
    Case("unpool_index", unpool(IMAGE, IMAGE), error="index -1 is outside a window of 4 taps"),
    Case("unpool_shapes", unpool(IMAGE, floats(1, 1, 5, 1)), error="the tensor of indices"),
    attended("attention", 2, 2),
    attended("attention_grouped_causal", 6, 2, CAUSAL, scale=0.3),
    attended("attention_capped", 2, 1, floats(2, 2, 1, 5), logit_cap=1.5),
    Case(
        "attention_heads",
        attention(floats(1, 1, 3, 4), floats(1, 5, 2, 4), floats(1, 5, 2, 4)),
        error="does not fit a query",
    ),
    Case(
        "attention_mask",
        attention(floats(1, 1, 2, 4), floats(1, 4, 2, 4), floats(1, 4, 2, 4), CAUSAL),
        error="does not fit logits",
    ),
    cache_updated(),
    Case("cache_position", update_cache([5, 6]), error="position 6 is outside a cache of 6"),
    *(error_function(name, "float32") for name in ("Erf", "FlexErf", "Erfc", "FlexErfc")),
    *(error_function("FlexErf", type) for type in ("float16", "float64")),
]
