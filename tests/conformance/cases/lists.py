"""Lists of tensors, under Flex's names and under LiteRT's. Its wheel has kernels for neither."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.cases.control import function, parameters
from tests.conformance.graph import Graph, Tensor, const, floats, ints, op, tensor

UNKNOWN = -1


def shape(*dims):
    return const(np.array(dims, "int32"))


def reserve(item_shape, length, prefix="Flex"):
    return op(f"{prefix}TensorListReserve", item_shape, length, out="variant")


def from_tensor(rows, item_shape=UNKNOWN, prefix="Flex"):
    return op(f"{prefix}TensorListFromTensor", rows, item_shape, out="variant")


def set_item(items, index, item, prefix="Flex"):
    return op(f"{prefix}TensorListSetItem", items, index, item)


def get_item(items, index, item_shape=UNKNOWN, type="float32", prefix="Flex"):
    return op(f"{prefix}TensorListGetItem", items, index, item_shape, out=type)


def stack(items, item_shape=UNKNOWN, type="float32", prefix="Flex"):
    return op(f"{prefix}TensorListStack", items, item_shape, out=type)


def while_below(limit, state, step):
    """`step` takes a counter and the state, and gives the new state."""
    arguments = [const(0), limit, *state]
    condition = function(arguments, lambda count, end, *_: op("LESS", count, end, out="bool"))
    body = function(
        arguments, lambda count, end, *rest: [op("ADD", count, 1), end, *step(count, *rest)]
    )
    options = {"cond_subgraph_index": condition, "body_subgraph_index": body}
    return op("WHILE", *arguments, out=parameters(arguments), **options)[2:]


def recurrent(name, steps, batch, units, prefix):
    """A simple RNN as Keras writes it, whose length and batch come from the input."""
    x = floats(steps, batch, units).but(shape=(1, 1, units))
    first = floats(batch, units).but(shape=(1, units))
    weights = const(floats(units, units, low=-1 / units, high=1 / units))
    each = (-1, units)

    def step(time, inputs, outputs, state):
        now = get_item(inputs, time, shape(*each), prefix=prefix)
        state = op("TANH", op("ADD", now, op("FULLY_CONNECTED", state, weights, None)))
        return [inputs, set_item(outputs, time, state, prefix), state]

    length = op("GATHER", op("SHAPE", x, out="int32", out_type="int32"), 0)
    lists = [from_tensor(x, shape(*each), prefix), reserve(shape(*each), length, prefix)]
    _, outputs, last = while_below(length, [*lists, first], step)
    states = [first.data]
    for row in x.data:
        states.append(np.tanh(row + states[-1] @ weights.data.T))
    graph = Graph([stack(outputs, shape(*each), prefix=prefix), last])
    return Case(name, graph, expected=[np.stack(states[1:]), states[-1]], runs=3)


def overwritten():
    """It makes 5 GiB of items, which is over the memory limit unless the old ones are dropped."""
    item = floats(1 << 18)

    def step(time, items, item):
        return [set_item(items, 1, item), item]

    items, _ = while_below(const(5000), [set_item(reserve(UNKNOWN, 2), 0, item), item], step)
    return Case("old_items_are_dropped", stack(items), expected=[np.stack([item.data] * 2)])


def pushed_and_popped(prefix):
    rows, extra = ints(2, 3), ints(4)
    items = op(f"{prefix}TensorListPushBack", from_tensor(rows, prefix=prefix), extra)
    rest, last = op(f"{prefix}TensorListPopBack", items, UNKNOWN, out=["variant", "int32"])
    lengths = [op(f"{prefix}TensorListLength", each, out="int32") for each in (items, rest)]
    outputs = [last, stack(rest, type="int32", prefix=prefix), *lengths]
    return Case(f"push_and_pop_{prefix}", outputs, expected=[extra.data, rows.data, 3, 2])


def element_shape(item_shape):
    return op("TensorListElementShape", reserve(item_shape, 1), out="int32")


ROWS = floats(3, 2)
ZEROS = np.zeros((3, 2), "float32")
EMPTY = op("FlexEmptyTensorList", shape(2), -1, out="variant")

CASES = [
    recurrent("rnn_flex", 7, 3, 4, "Flex"),
    recurrent("rnn_litert", 5, 2, 1, ""),
    recurrent("rnn_long", 300, 4, 64, "Flex"),
    overwritten(),
    pushed_and_popped("Flex"),
    pushed_and_popped(""),
    Case(
        "setting_makes_a_new_list",
        [stack(set_item(old := from_tensor(ROWS), 1, [5.0, 6.0])), stack(old)],
        expected=[np.stack([ROWS.data[0], np.float32([5, 6]), ROWS.data[2]]), ROWS.data],
    ),
    Case("setting_grows", stack(set_item(reserve(shape(), 1), 2, 5.0)), expected=[[0, 0, 5.0]]),
    Case("unset_are_zeros", stack(reserve(shape(-1), 3), shape(2)), expected=[ZEROS]),
    Case(
        "unset_is_like_the_others",
        get_item(set_item(reserve(UNKNOWN, 2), 0, ROWS), 1),
        expected=[ZEROS],
    ),
    Case("stack_of_none", stack(EMPTY), expected=[ZEROS[:0]]),
    Case(
        "element_shapes",
        [element_shape(given) for given in (UNKNOWN, shape(), shape(-1, 4))],
        expected=[-1, np.zeros(0, "int32"), [-1, 4]],
    ),
    Case(
        "gather",
        op("FlexTensorListGather", from_tensor(ROWS), tensor([2, 0]), UNKNOWN, out="float32"),
        expected=[ROWS.data[[2, 0]]],
    ),
    Case(
        "scatter",
        [
            stack(op("FlexTensorListScatterV2", ROWS, [2, 0, 1], UNKNOWN, -1, out="variant")),
            stack(op("FlexTensorListScatterIntoExistingList", EMPTY, ROWS, [2, 0, 1])),
        ],
        expected=[ROWS.data[[1, 2, 0]]] * 2,
    ),
    Case(
        "resize", stack(op("FlexTensorListResize", from_tensor(ROWS), 2)), expected=[ROWS.data[:2]]
    ),
    Case("zeros_like", stack(op("VariantZerosLike", from_tensor(ROWS))), expected=[ZEROS]),
    Case(
        "add",
        stack(op("VariantAddN", reserve(UNKNOWN, 3), from_tensor(ROWS), from_tensor(ROWS))),
        expected=[2 * ROWS.data],
    ),
    Case("index", get_item(from_tensor(ROWS), 3), error="index 3 is outside [0, 3)"),
    Case("negative_index", stack(set_item(EMPTY, -1, floats(2))), error="index -1 is negative"),
    Case("type", stack(from_tensor(ROWS), type="int32"), error="holds float32, not int32"),
    Case("item_shape", stack(set_item(EMPTY, 0, floats(3))), error="both shape [2] and shape [3]"),
    Case("ragged", stack(set_item(from_tensor(ROWS), 0, floats(3))), error="cannot be stacked"),
    Case("no_shape", stack(reserve(shape(-1), 3)), error="nothing gives its whole shape"),
    Case("negative_length", stack(reserve(UNKNOWN, -2)), error="cannot have -2 items"),
    Case("too_long", stack(reserve(UNKNOWN, 2**31 - 1)), error="over the limit of 1048576 items"),
    Case(
        "pop_from_empty",
        op("TensorListPopBack", EMPTY, UNKNOWN, out=["variant", "float32"])[1],
        error="the list is empty",
    ),
    Case(
        "not_a_list",
        stack(Tensor("variant", (), b"LIST" * 32, constant=True)),
        error="does not hold a list",
    ),
]
