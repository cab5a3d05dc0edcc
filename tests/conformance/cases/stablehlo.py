"""StableHLO's gather, scatter, pad, windows and random bits."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import Graph, Tensor, const, floats, ints, op, strings, tensor, values


def region(type, compute):
    """`compute` is the name of an op, or a function of the old value and the new one."""
    old, new = Tensor(type), Tensor(type)
    result = op(compute, old, new) if isinstance(compute, str) else compute(old, new)
    return Graph(result, inputs=[old, new])


def replace(old, new):
    return new


def plain(type, *shape):
    """An input without quantisation, small enough for sums and products."""
    if "int" in type or type == "bool":
        return ints(
            *shape, low=0 if type == "bool" else -3, high=3 - 2 * (type == "bool"), type=type
        )
    return floats(*shape, type=type)


def gather(operand, indices, offsets, collapsed, starts, vector_axis, sizes):
    rank = len(offsets) + len(indices.shape) - (vector_axis < len(indices.shape))
    return op(
        "STABLEHLO_GATHER",
        operand,
        indices,
        out=operand.but(data=None, shape=(1,) * rank, constant=False),
        offset_dims=offsets,
        collapsed_slice_dims=collapsed,
        start_index_map=starts,
        index_vector_dim=vector_axis,
        slice_sizes=sizes,
    )


def gather_rows(operand=None, indices=None, **changes):
    numbers = {"offsets": [1], "collapsed": [0], "starts": [0], "vector_axis": 1, "sizes": [1, 3]}
    return gather(operand or floats(4, 3), indices or tensor([[2], [0]]), **numbers | changes)


def scatter(operand, indices, updates, window, inserted, starts, vector_axis, compute=replace):
    return op(
        "STABLEHLO_SCATTER",
        operand,
        indices,
        updates,
        update_window_dims=window,
        inserted_window_dims=inserted,
        scatter_dims_to_operand_dims=starts,
        index_vector_dim=vector_axis,
        update_computation_subgraph_index=region(operand.type, compute),
    )


def scatter_rows(type="float32", compute=replace, updates=(4, 3)):
    indices = tensor([[2], [0], [2], [7]])
    return scatter(plain(type, 5, 3), indices, plain(type, *updates), [1], [0], [0], 1, compute)


def scatter_case(name, compute, reference, type="float32"):
    """For regions and types that LiteRT lacks."""
    output = scatter_rows(type, compute)
    operand, indices, updates = (x.data for x in output.producer.inputs)
    expected = operand.copy()
    for (row,), update in zip(indices[:3], updates, strict=False):
        expected[row] = reference(expected[row], update)
    return Case(name, output, expected=[expected])


def pad(operand, low, high, interior, value=None):
    return op(
        "STABLEHLO_PAD",
        operand,
        value or const(np.asarray(operand.data.flat[0]), operand.type),
        edge_padding_low=low,
        edge_padding_high=high,
        interior_padding=interior,
    )


def window(operand, initial, compute, sizes, **options):
    ones = [1] * len(sizes)
    options = {
        "window_strides": ones,
        "base_dilations": ones,
        "window_dilations": ones,
        "padding": [0, 0] * len(sizes),
    } | options
    return op(
        "STABLEHLO_REDUCE_WINDOW",
        operand,
        const(initial, operand.type),
        window_dimensions=sizes,
        body_subgraph_index=region(operand.type, compute),
        **options,
    )


def plain_window(operand, initial, function, sizes=(2, 3), strides=(1, 2), dilations=(2, 1)):
    lists = [const(numbers, "int64") for numbers in (sizes, strides, dilations)]
    initial = const(initial, operand.type)
    return op("REDUCE_WINDOW", operand, initial, *lists, reduce_function=function)


def random_bits(algorithm, state, type, shape):
    state = tensor(state, "uint64")
    outputs = [Tensor("uint64", state.shape), Tensor(type, shape)]
    return op("STABLEHLO_RNG_BIT_GENERATOR", state, out=outputs, algorithm=algorithm)


def drawn_numbers(random):
    """An operand's shape, a window in it, indices, and the lists of axes that relate them."""
    shape = random.integers(1, 6, random.integers(1, 5))
    rank = len(shape)
    collapsed = [axis for axis in range(rank) if random.random() < 0.4]
    sizes = [1 if a in collapsed else int(random.integers(1, n + 1)) for a, n in enumerate(shape)]
    starts = random.permutation(rank)[: random.integers(1, rank + 1)].tolist()
    batch = random.integers(1, 4, random.integers(0, 3)).tolist()
    vector_axis = int(random.integers(0, len(batch) + 1))
    vector = [] if len(starts) == 1 and vector_axis == len(batch) else [len(starts)]
    indices = random.integers(-2, 6, batch[:vector_axis] + vector + batch[vector_axis:])
    kept = [size for axis, size in enumerate(sizes) if axis not in collapsed]
    offsets = sorted(random.permutation(len(kept) + len(batch))[: len(kept)].tolist())
    whole = [(kept if a in offsets else batch).pop(0) for a in range(len(kept) + len(batch))]
    indices = tensor(indices, random.choice(["int32", "int64"]))
    return floats(*shape), indices, (offsets, collapsed, starts, vector_axis), sizes, whole


def element_places(indices, numbers, whole, rank):
    """For each element of the windows' tensor: its index, its window's start, and its offset."""
    offsets, collapsed, starts, vector_axis = numbers
    vectors = indices.data[..., None] if vector_axis == indices.data.ndim else indices.data
    vectors = np.moveaxis(vectors, vector_axis, -1)
    for index in np.ndindex(*whole):
        start, offset = np.zeros((2, rank), int)
        start[starts] = vectors[tuple(i for axis, i in enumerate(index) if axis not in offsets)]
        offset[[a for a in range(rank) if a not in collapsed]] = [index[a] for a in offsets]
        yield index, start, offset


# LiteRT reads out of bounds for negative indices, so these two follow the specification.


def drawn_gather(seed):
    operand, indices, numbers, sizes, whole = drawn_numbers(np.random.default_rng(seed))
    expected = np.zeros(whole, "float32")
    for index, start, offset in element_places(indices, numbers, whole, len(sizes)):
        start = np.clip(start, 0, np.subtract(operand.shape, sizes))
        expected[index] = operand.data[tuple(start + offset)]
    output = gather(operand, indices, *numbers, sizes)
    return Case(f"gather_drawn_{seed}", output, expected=[expected])


def drawn_scatter(seed):
    operand, indices, numbers, sizes, whole = drawn_numbers(np.random.default_rng(seed))
    updates, expected = floats(*whole), operand.data.copy()
    for index, start, offset in element_places(indices, numbers, whole, len(sizes)):
        if all(0 <= i < n for i, n in zip(start + offset, operand.shape, strict=True)):
            expected[tuple(start + offset)] += updates.data[index]
    output = scatter(operand, indices, updates, *numbers, "ADD")
    return Case(f"scatter_drawn_{seed}", output, expected=[expected])


def drawn_window(seed):
    random = np.random.default_rng(seed)
    rank = int(random.integers(1, 5))

    def draw(low, high, count=rank):
        return random.integers(low, high, count, endpoint=True).tolist()

    options = {
        name: draw(1, 2) for name in ("window_strides", "base_dilations", "window_dilations")
    }
    compute = ("ADD", "MAXIMUM", "STABLEHLO_MINIMUM")[seed % 3]
    output = window(
        floats(*draw(7, 9)), 0.25, compute, draw(1, 3), padding=draw(-1, 2, 2 * rank), **options
    )
    return Case(f"window_drawn_{seed}", output)


def square_added(old, new):
    return op("ADD", old, op("MUL", new, new))


NUMBERS = ("float32", "float64", "int8", "int16", "int32", "int64", "uint8")
SCATTERED = (*NUMBERS, "float16", "uint16", "uint32", "uint64", "bool")
WITH_NAN = tensor([1.0, np.nan, 2.0, 3.0])

CASES = [
    *(
        Case(f"gather_rows_{type}", gather_rows(values(type, 4, 3)))
        for type in ("float32", "float16", "int8", "int64", "bool")
    ),
    Case(
        "gather_strings",
        gather_rows(words := strings(4, 3)),
        expected=[words.data[[2, 0]]],
    ),
    Case(
        "gather_patches",
        gather(floats(3, 6, 7), ints(2, 4, low=0, high=9), [0, 2, 3], [], [2, 1], 0, [2, 2, 3]),
    ),
    Case(
        "gather_extreme_indices",
        gather_rows(table := floats(4, 3), tensor([[2**63 - 1], [-(2**63)]], "int64")),
        expected=[table.data[[3, 0]]],
    ),
    Case("gather_nothing", gather_rows(indices=ints(0, 1))),
    *map(drawn_gather, range(16)),
    Case("gather_large_slice", gather_rows(sizes=[1, 4]), error="[1, 4] do not fit in shape"),
    Case("gather_few_sizes", gather_rows(sizes=[1]), error="[1] do not fit in shape"),
    Case("gather_collapsed", gather_rows(sizes=[2, 3]), error="is collapsed, but is not 1"),
    Case("gather_axis", gather_rows(starts=[2]), error="start_index_map has axis 2, which is"),
    Case("gather_offset_axis", gather_rows(offsets=[2]), error="offset_dims has axis 2"),
    Case("gather_components", gather_rows(starts=[0, 1]), error="an index has 1 components"),
    Case("gather_vector_axis", gather_rows(vector_axis=3), error="index_vector_dim is 3"),
    Case("gather_axis_count", gather_rows(collapsed=[]), error="an entry for each axis"),
    Case("gather_twice", gather_rows(offsets=[], collapsed=[0, 0]), error="has axis 0 twice"),
    Case("gather_order", gather_rows(offsets=[2, 1], collapsed=[]), error="not in rising order"),
    *(Case(f"scatter_rows_{type}", scatter_rows(type)) for type in SCATTERED),
    *(
        Case(f"scatter_{name.lower()}_{type}", scatter_rows(type, f"STABLEHLO_{name}"))
        for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
        for type in ("float32", "float64", "int8", "int64", "uint32", "bool")
    ),
    Case(
        "scatter_into_a_cache",
        scatter(floats(1, 2, 8, 4), tensor([[5], [6]]), floats(1, 2, 2, 4), [0, 1, 3], [2], [2], 1),
        runs=2,
    ),
    Case(
        "scatter_partly_outside",
        scatter(floats(4, 4), tensor([[3, 2]]), floats(1, 2, 3), [1, 2], [], [0, 1], 1),
    ),
    *map(drawn_scatter, range(16)),
    scatter_case("scatter_add_float16", "ADD", np.add, "float16"),
    scatter_case("scatter_subtract", "SUB", np.subtract),
    scatter_case("scatter_subtract_from", lambda a, b: op("SUB", b, a), lambda a, b: b - a),
    scatter_case("scatter_keep", lambda a, b: a, lambda a, b: a),
    scatter_case("scatter_double", lambda a, b: op("ADD", b, b), lambda a, b: b + b),
    scatter_case("scatter_and", "STABLEHLO_AND", np.bitwise_and, "int32"),
    scatter_case("scatter_two_ops", square_added, lambda a, b: a + b * b),
    scatter_case(
        "scatter_with_activation",
        lambda a, b: op("ADD", a, b, fused_activation_function="RELU"),
        lambda a, b: np.maximum(a + b, 0),
    ),
    Case("scatter_update_count", scatter_rows(updates=(3, 3)), error="which need [4, 3]"),
    Case("scatter_update_rank", scatter_rows(updates=(4,)), error="does not fit the indices"),
    Case("scatter_large_window", scatter_rows(updates=(4, 4)), error="does not fit in [5, 3]"),
    Case(
        "scatter_region_type",
        scatter_rows(compute=lambda a, b: op("LESS", a, b, out="bool")),
        error="its region must have one result, of type float32",
    ),
    Case(
        "scatter_region_size",
        scatter_rows(compute=lambda a, b: op("PACK", a, b, values_count=2)),
        error="the result of its region",
    ),
    Case(
        "scatter_region_op",
        scatter_rows(compute="Unknown"),
        error="Unknown",
    ),
    *(
        Case(f"pad_{type}", pad(plain(type, 2, 3), [1, 0], [2, 1], [0, 2]))
        for type in ("float32", "float16", "int8", "int64", "bool")
    ),
    Case("pad_and_crop", pad(floats(4, 5, 3), [-1, -3, 2], [1, -2, -3], [1, 2, 0])),
    Case("pad_value_at_run_time", pad(floats(3), [2], [0], [1], floats())),
    Case(
        "pad_past_all_elements",
        pad(floats(3), [-5], [4], [0], const(7.0)),
        expected=[[7.0, 7.0]],
    ),
    Case("pad_empty", pad(floats(0), [1], [1], [3], const(7.0)), expected=[[7.0, 7.0]]),
    Case("pad_negative_size", pad(floats(3), [-2], [-2], [0]), error="negative dimension"),
    Case("pad_negative_interior", pad(floats(3), [0], [0], [-1]), error="interior_padding is -1"),
    Case("pad_huge", pad(floats(3), [2**62], [2**62], [0]), error="the low padding is"),
    *(
        Case(f"window_{name.lower()}_{type}", window(plain(type, 4, 5), 1, name, [2, 2]))
        for name in ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "MAXIMUM", "MINIMUM")
        for type in NUMBERS
    ),
    Case("window_all", window(plain("bool", 4, 9), True, "LOGICAL_AND", [1, 2])),
    Case("window_any", window(plain("bool", 4, 9), False, "LOGICAL_OR", [2, 1])),
    Case("window_running_sum", window(floats(3, 40), 0, "ADD", [1, 40], padding=[0, 0, 39, 0])),
    Case("window_many_outputs", window(floats(2, 30, 30, 16), -9, "MAXIMUM", [1, 3, 3, 1])),
    Case("window_over_everything", window(floats(2, 7, 9), 0, "ADD", [1, 7, 9])),
    *map(drawn_window, range(12)),
    Case("window_keeps_nan", window(WITH_NAN, 0, "MAXIMUM", [2]), expected=[[np.nan, np.nan, 3.0]]),
    Case("window_two_ops", window(tensor([1.0, 2, 3]), 1, square_added, [2]), expected=[[6.0, 14]]),
    Case("window_too_large", window(floats(3), 0, "ADD", [4]), expected=[np.zeros(0, "float32")]),
    Case("window_size", window(floats(3), 0, "ADD", [0]), error="size is 0 for axis 0"),
    Case("window_few_sizes", window(floats(3, 3), 0, "ADD", [2]), error="size is 0 for axis 1"),
    Case(
        "window_stride", window(floats(3), 0, "ADD", [2], window_strides=[-1]), error="stride is -1"
    ),
    Case(
        "window_base_dilation",
        window(floats(3), 0, "ADD", [2], base_dilations=[2**40]),
        error="base_dilations is",
    ),
    *(
        Case(f"plain_window_{name.lower()}_{type}", plain_window(plain(type, 5, 8), 1, name))
        for name in ("ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL")
        for type in ("float32", "int32")
    ),
    Case("plain_window_any", plain_window(plain("bool", 5, 8), False, "ANY")),
    Case(
        "plain_window_function",
        plain_window(floats(5, 8), 0, "UNSUPPORTED"),
        error="reduce_function is not set",
    ),
    Case("plain_window_rank", plain_window(floats(5), 0, "ADD"), error="the window's shape"),
    *(
        Case(f"random_{name.lower()}_{len(state)}_{type}", random_bits(name, state, type, (3, 5)))
        for name, state in [
            ("THREEFRY", [0x123456789ABCDEF, 2**32 - 2]),
            ("PHILOX", [0x123456789ABCDEF, 2**64 - 2]),
            ("DEFAULT", [1, 2, 0xFEDCBA987654321]),
        ]
        for type in ("uint32", "int64")
    ),
    Case("random_state", random_bits("THREEFRY", [1, 2, 3], "int32", (2,)), error="has shape [3]"),
]
