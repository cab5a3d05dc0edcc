"""The parts of a language model, as converters spell them, against the plain CPU kernels."""

import itertools

import numpy as np
import pytest

from tests.conformance.graph import Graph, const, op, tensor
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize
from tests.delegates.test_streamed import PLAIN, outputs_of, steps_of

ENGINES = ("xnnpack-own", "engine")


def normal(numbers, *shape):
    return tensor(numbers.normal(size=shape), "float32")


def reshape(x, *shape):
    return op("RESHAPE", x, list(shape))


def add(a, b):
    return op("ADD", a, b, **PLAIN)


def multiply(a, b):
    return op("MUL", a, b, **PLAIN)


def join(*parts, axis):
    return op("CONCATENATION", *parts, axis=axis)


def on_the_cpu(gearbox, folder, graph):
    result = run_gearbox(gearbox, folder, serialize(graph), [x.data for x in graph.inputs])
    assert result.status == 0, result.stderr
    return result.outputs


def assert_as_on_the_cpu(gearbox, folder, graph, back_end):
    """Returns the steps that ran."""
    expected = on_the_cpu(gearbox, folder, graph)
    for actual, right in zip(outputs_of(gearbox, folder, graph, back_end), expected, strict=True):
        np.testing.assert_allclose(actual, right, rtol=0, atol=2e-5 * np.nanmax(abs(right)))
    return steps_of(gearbox, folder, back_end)


class Attention:
    """Three heads of queries share each of two heads of a cache. `style` is "generative", where the
    cache is broadcast, or "folded", where a group's queries are stacked and v is transposed."""

    HEADS, GROUP = 2, 3

    def __init__(self, style, queries, keys, depth=32, spread=1):
        self.style, self.queries, self.keys, self.depth = style, queries, keys, depth
        numbers = np.random.default_rng([queries, keys])
        self.q = normal(numbers, 1, self.HEADS * self.GROUP, queries, depth)
        self.q.data *= spread
        cache = (
            (1, keys, self.HEADS, depth) if style == "generative" else (1, self.HEADS, keys, depth)
        )
        self.k = normal(numbers, *cache)
        self.v = normal(
            numbers, *(cache if style == "generative" else (1, self.HEADS, depth, keys))
        )

    def spoil(self, first_key):
        """Makes the cache NaN from there on."""
        for cache, axis in zip(
            (self.k, self.v), (1, 1) if self.style == "generative" else (2, 3), strict=True
        ):
            np.moveaxis(cache.data, axis, 0)[first_key:] = np.nan

    def repeated(self, cache):
        tail = self.keys, self.depth
        heads = reshape(op("TRANSPOSE", cache, [0, 2, 1, 3]), 1, self.HEADS, 1, *tail)
        heads = op("BROADCAST_TO", heads, [1, self.HEADS, self.GROUP, *tail], version=2)
        return reshape(heads, self.HEADS * self.GROUP, *tail)

    def graph(self, is_open, masking, cap=None):
        heads, folds = self.HEADS * self.GROUP, self.style == "folded"
        if folds:
            q, k, v = reshape(self.q, 1, self.HEADS, -1, self.depth), self.k, self.v
        else:
            q, k, v = reshape(self.q, heads, -1, self.depth), *map(self.repeated, (self.k, self.v))
        scores = op("BATCH_MATMUL", multiply(q, self.depth**-0.5), k, adj_x=False, adj_y=True)
        if cap:
            scores = multiply(op("TANH", multiply(scores, 1 / cap)), cap)
        is_open = np.tile(is_open, (self.GROUP if folds else 1, 1))[None, None]
        if masking == "keep":
            scores = op("SELECT_V2", tensor(is_open), scores, -1e4, out="float32")
        elif masking == "fill":
            scores = op("SELECT_V2", tensor(~is_open), -np.inf, scores, out="float32")
        elif masking == "constant":
            scores = add(scores, const(np.where(is_open, 0, -np.inf), "float32"))
        else:
            scores = add(scores, tensor(np.where(is_open, 0.5, masking), "float32"))
        weights = op("SOFTMAX", scores, beta=1.0)
        weights = weights if folds else reshape(weights, heads, -1, self.keys)
        y = op("BATCH_MATMUL", weights, v, adj_x=False, adj_y=folds)
        y = op("TRANSPOSE", reshape(y, 1, heads, -1, self.depth), [0, 2, 1, 3])
        return Graph(reshape(y, self.queries, -1))

    def window(self, position, width):
        behind = position + np.arange(self.queries)[:, None] - np.arange(self.keys)
        return (behind >= 0) & (behind < width)


STYLES = ("generative", "folded")
MASKINGS = (-np.inf, -1e4, -3e38, "keep", "fill", "constant")


@pytest.mark.parametrize(
    ("style", "masking", "queries"), [*itertools.product(STYLES, MASKINGS, [1, 2, 19])]
)
def test_masked_attention_with_grouped_heads_is_one_step(
    gearbox, tmp_path, style, masking, queries
):
    numbers = np.random.default_rng([len(style), MASKINGS.index(masking), queries])
    keys, depth = numbers.choice([37, 200, 261]), numbers.choice([16, 40, 64, 96])
    attention = Attention(style, queries, int(keys), int(depth))
    is_open = attention.window(numbers.integers(keys - queries + 1), numbers.choice([5, 70, 999]))
    graph = attention.graph(is_open, masking, cap=3.0 if queries == 2 else None)
    steps = assert_as_on_the_cpu(gearbox, tmp_path, graph, numbers.choice(ENGINES))
    # Strides cannot take stacked queries apart again.
    unstacking = {"Copy"} if style == "folded" and queries > 1 else set()
    assert set(steps) - {"(between steps)"} == {"MaskRanges", "Attention"} | unstacking


@pytest.mark.parametrize(
    ("style", "masking", "queries"),
    [*itertools.product(STYLES, [-np.inf, -3e38, "keep", "fill"], [1, 19])],
)
def test_keys_beyond_the_mask_are_never_read(gearbox, tmp_path, style, masking, queries):
    attention = Attention(style, queries, 300)
    is_open = attention.window(40, 999)
    (expected,) = on_the_cpu(gearbox, tmp_path, attention.graph(is_open, masking))
    attention.spoil(64)
    (actual,) = outputs_of(gearbox, tmp_path, attention.graph(is_open, masking), "xnnpack-own")
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5)


@pytest.mark.parametrize(("masking", "queries"), [*itertools.product([-1e4, "keep"], [1, 19])])
def test_scores_that_outweigh_their_mask_still_count(gearbox, tmp_path, masking, queries):
    attention = Attention("folded", queries, 100, spread=1e6)
    assert_as_on_the_cpu(
        gearbox, tmp_path, attention.graph(attention.window(0, 1), masking), "xnnpack-own"
    )


@pytest.mark.parametrize("queries", [1, 19])
def test_one_large_key_outweighs_a_mask_of_ten_thousand(gearbox, tmp_path, queries):
    attention = Attention("folded", queries, 128)
    attention.k.data[:, :, 100] = 5000 * attention.q.data[:, ::3, 0]
    graph = attention.graph(attention.window(9, 999), -1e4)
    assert_as_on_the_cpu(gearbox, tmp_path, graph, "xnnpack-own")


@pytest.mark.parametrize("masking", [-3e38, "keep"])
def test_a_row_with_no_open_key_weighs_all_alike(gearbox, tmp_path, masking):
    attention = Attention("generative", 19, 100)
    is_open = attention.window(-3, 999)
    assert_as_on_the_cpu(gearbox, tmp_path, attention.graph(is_open, masking), "xnnpack-own")


@pytest.mark.parametrize("back_end", [*ENGINES, "xnnpack-plain"])
def test_attention_with_a_mask_that_has_no_keys_runs_in_parts(gearbox, tmp_path, back_end):
    attention = Attention("generative", 2, 30)
    graph = attention.graph(np.array([[True], [False]]), "keep")
    assert "Attention" not in assert_as_on_the_cpu(gearbox, tmp_path, graph, back_end)


@pytest.mark.parametrize("masking", [-1e4, "keep"])
@pytest.mark.parametrize(("queries", "keys", "depth"), [(2, 3, 2), (1, 40, 5), (70, 7, 21)])
def test_attention_that_fills_no_vector_is_one_step(
    gearbox, tmp_path, masking, queries, keys, depth
):
    attention = Attention("generative", queries, keys, depth)
    graph = attention.graph(attention.window(1, 99), masking)
    assert "Attention" in assert_as_on_the_cpu(gearbox, tmp_path, graph, "engine")


@pytest.mark.parametrize(
    ("style", "tokens", "depth"), [*itertools.product(STYLES, [1, 7, 300], [6, 40, 64])]
)
def test_a_rotary_embedding_is_one_step(gearbox, tmp_path, style, tokens, depth):
    numbers, half = np.random.default_rng([tokens, depth]), depth // 2
    both = normal(numbers, 1, tokens, 5, depth + 8)
    x = op("TRANSPOSE", op("SLICE", both, [0, 0, 0, 8], [1, tokens, 5, depth]), [0, 2, 1, 3])
    low, high = (op("SLICE", x, [0, 0, 0, at], [1, 5, tokens, half]) for at in (0, half))
    cos, sin = (normal(numbers, 1, tokens, half if style == "generative" else depth) for _ in "cs")
    if tokens == 7:
        cos, sin = const(cos), const(sin)
    if style == "generative":
        first = op("SUB", multiply(low, cos), multiply(sin, high), **PLAIN)
        y = join(first, add(multiply(low, sin), multiply(high, cos)), axis=-1)
    else:
        negated = op("NEG", high) if depth == 6 else multiply(high, -1.0)
        y = add(multiply(x, cos), multiply(join(negated, low, axis=3), sin))
    graph = Graph(op("TRANSPOSE", y, [0, 2, 1, 3]))
    steps = assert_as_on_the_cpu(gearbox, tmp_path, graph, "xnnpack-own")
    assert set(steps) - {"(between steps)"} == {"Rotary"}


def test_a_turn_the_other_way_is_no_rotary_embedding(gearbox, tmp_path):
    numbers = np.random.default_rng(0)
    x, cos, sin = (normal(numbers, 4, 32) for _ in range(3))
    low, high = (op("SLICE", x, [0, at], [4, 16]) for at in (0, 16))
    graph = Graph(add(multiply(x, cos), multiply(join(op("NEG", low), high, axis=1), sin)))
    assert "Rotary" not in assert_as_on_the_cpu(gearbox, tmp_path, graph, "xnnpack-own")


def composite(name, body, *arguments):
    node = op("STABLEHLO_COMPOSITE", *arguments, decomposition_subgraph_index=body)
    node.producer.options.update(name=name)
    return node


def rms_norm(x, gamma):
    row, factors = x.but(shape=(5, 48), data=None), gamma.but(constant=False, data=None)
    mean = op("MEAN", multiply(row, row), [1], keep_dims=False)
    inverse = op("RSQRT", reshape(add(mean, 1e-5), 5, 1))
    body = Graph(multiply(multiply(row, inverse), factors), [row, factors])
    return composite("odml.rms_norm", body, x, gamma)


@pytest.mark.parametrize("back_end", ENGINES)
def test_lookups_composites_and_masks_stay_in_one_partition(gearbox, tmp_path, back_end):
    numbers = np.random.default_rng(0)
    tokens = tensor([3, 0, 7, 7, 2])
    x = op("GATHER", const(normal(numbers, 9, 48)), tokens, axis=0)
    for _ in range(3):
        is_word = reshape(op("NOT_EQUAL", tokens, 0, out="bool"), 5, 1)
        x = op("SELECT_V2", is_word, x, 0.5, out="float32")
        x = rms_norm(x, const(normal(numbers, 48)))
    weights = const(normal(numbers, 48, 48))
    steps = assert_as_on_the_cpu(
        gearbox, tmp_path, Graph(op("FULLY_CONNECTED", x, weights)), back_end
    )
    assert sum(calls for name, calls in steps.items() if "RmsNorm" in name) == 3
    assert (steps["GATHER"], steps["NOT_EQUAL"], steps["SELECT_V2"]) == (1, 1, 3)


@pytest.mark.parametrize("type", ["uint8", "int16", "uint32"])
def test_an_auxiliary_op_that_changes_nothing_still_gives_its_output(gearbox, tmp_path, type):
    same = op("TILE", tensor(np.arange(8).reshape(2, 4), type), [1, 1])
    graph = Graph([add(op("CAST", same, out="float32"), 1.0), same])
    assert_as_on_the_cpu(gearbox, tmp_path, graph, "xnnpack")


def test_an_auxiliary_op_tells_a_subnormal_number_from_zero(gearbox, tmp_path):
    is_set = op("NOT_EQUAL", tensor([1e-40, 0.0]), 0.0, out="bool")
    graph = Graph(add(op("CAST", is_set, out="float32"), 1.0))
    assert outputs_of(gearbox, tmp_path, graph, "xnnpack")[0].tolist() == [2, 1]


def test_transposed_indices_do_not_stop_other_rewrites(gearbox, tmp_path):
    numbers = np.random.default_rng(0)
    turned = op("TRANSPOSE", tensor(numbers.integers(0, 9, (48, 5)), "int64"), [1, 0])
    x = op("CAST", add(turned, const(1, "int64")), out="float32")
    graph = Graph(rms_norm(x, const(normal(numbers, 48))))
    assert "RmsNorm" in assert_as_on_the_cpu(gearbox, tmp_path, graph, "xnnpack")


def test_a_bad_index_inside_a_partition_is_an_error(gearbox, tmp_path):
    x = op("GATHER", const(np.ones((9, 4)), "float32"), tensor([9]), axis=0)
    model = serialize(Graph(add(x, x)))
    result = run_gearbox(gearbox, tmp_path, model, [np.array([9], "int32")], "xnnpack")
    assert result.status == 1
    assert "GATHER" in result.stderr
    assert "index 9" in result.stderr


@pytest.mark.parametrize(
    ("type", "update", "start"),
    [
        ("float32", (1, 3, 1, 64), [0, 0, 17, 0]),
        ("float32", (1, 3, 300, 1), [0, 0, 0, 999]),
        ("float16", (1, 2, 5, 7), [-4, 1, 298, 3]),
        ("int8", (1, 1, 1, 1), np.array([0, 2, 2**40, 5])),
        ("int64", (1, 3, 300, 64), [5, 5, 5, 5]),
    ],
)
def test_a_cache_is_updated_where_the_cpu_updates_it(gearbox, tmp_path, type, update, start):
    numbers = np.random.default_rng(0)
    cache, new = (
        tensor(numbers.integers(-99, 99, shape), type) for shape in ((1, 3, 300, 64), update)
    )
    graph = Graph(op("DYNAMIC_UPDATE_SLICE", cache, new, tensor(start)))
    assert "SliceUpdate" in assert_as_on_the_cpu(gearbox, tmp_path, graph, "xnnpack")
