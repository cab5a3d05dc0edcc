"""Control flow, resource variables and hash tables."""

import copy

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import Graph, Tensor, const, floats, op, strings, tensor

ONE = np.int32(1)


def parameters(arguments):
    return [Tensor(argument.type, argument.shape) for argument in arguments]


def function(arguments, compute):
    given = parameters(arguments)
    return Graph(compute(*given), inputs=given)


def loop(times, step, *state):
    """Applies `step` to the state a given number of times."""
    arguments = [const(0), *state]
    condition = function(arguments, lambda count, *_: op("LESS", count, times, out="bool"))
    body = function(arguments, lambda count, *rest: [op("ADD", count, ONE), *step(*rest)])
    return op(
        "WHILE",
        *arguments,
        out=parameters(arguments),
        cond_subgraph_index=condition,
        body_subgraph_index=body,
    )[1:]


def branch(condition, x, then, otherwise):
    return op(
        "IF",
        tensor(condition),
        x,
        out=x.type,
        then_subgraph_index=function([x], then),
        else_subgraph_index=function([x], otherwise),
    )


def choose(index):
    x = tensor([1.0, -2.0])
    branches = [
        function([x], lambda y, name=name: op(name, y)) for name in ("NEG", "ABS", "SQUARE")
    ]
    return op("STABLEHLO_CASE", tensor(index), x, out="float32", branch_subgraph_indices=branches)


def doubled(x):
    return op("CONCATENATION", x, x, axis=0)


def handle(name="total"):
    return op("VAR_HANDLE", out="resource", container="", shared_name=name)


def initialised(*effects):
    return op("CALL_ONCE", out=[], init_subgraph_index=Graph([], effects=list(effects)))


def accumulator(shape):
    start = initialised(op("ASSIGN_VARIABLE", handle(), const(floats(*shape)), out=[]))
    total = handle()
    before = op("READ_VARIABLE", total, out=Tensor(shape=shape))
    update = op("ASSIGN_VARIABLE", total, op("ADD", before, floats(*shape)), out=[])
    return Graph(op("READ_VARIABLE", total, out=Tensor(shape=shape)), effects=[start, update])


def look_up(keys, values, queries, default):
    def table():
        types = {"key_dtype": keys.type, "value_dtype": values.type}
        return op("HASHTABLE", out=Tensor("resource", (1,)), table_id=7, **types)

    start = initialised(op("HASHTABLE_IMPORT", table(), keys, values, out=[]))
    words = table()
    found = op("HASHTABLE_FIND", words, queries, default, out=values.type)
    return Graph([found, op("HASHTABLE_SIZE", words, out="int64")], effects=[start])


def composite(body, *arguments, **options):
    decomposition = body if isinstance(body, Graph) else function(list(arguments), body)
    node = op(
        "STABLEHLO_COMPOSITE", *arguments, decomposition_subgraph_index=decomposition, **options
    )
    (node[0] if isinstance(node, list) else node).producer.options.update(
        name="example.op", composite_attributes=[0, 0, 1, 0, 36, 1]
    )
    return node


def silu(y):
    return op("MUL", y, op("LOGISTIC", y))


def nested_composites(x, depth):
    if depth == 0:
        return silu(x)
    return composite(lambda y: op("ADD", nested_composites(y, depth - 1), 0.25), x)


def one_decomposition_twice(x):
    shared = function([x], silu)
    return composite(shared, op("ADD", composite(shared, x), x))


def composite_of_itself(model):
    inner = model.subgraphs[1].operators
    inner[:] = [copy.deepcopy(model.subgraphs[0].operators[0])]
    inner[0].inputs, inner[0].outputs = model.subgraphs[1].inputs, model.subgraphs[1].outputs


def bad_index_in_decomposition(model):
    model.subgraphs[1].operators[0].inputs = [77]


def assigned_through_an_integer_handle(x):
    total = op("VAR_HANDLE", out=Tensor("int32", (1,)), container="", shared_name="old")
    update = op("ASSIGN_VARIABLE", total, op("MUL", x, x), out=[])
    return Graph(op("ADD", op("READ_VARIABLE", total, out=Tensor(shape=(3,))), x), effects=[update])


WORDS = const(["gear", "a"])
NUMBERS = const([10, 20], "int64")

CASES = [
    Case("while", loop(5, lambda x: [op("TANH", op("ADD", x, x))], floats(2, 3))),
    Case("while_never", loop(0, lambda x: [op("NEG", x)], floats(3))),
    Case("while_growing", op("NEG", *loop(3, lambda x: [doubled(x)], floats(2))), runs=2),
    Case("while_nested", loop(2, lambda x: loop(3, lambda y: [op("ADD", y, 0.5)], x), floats(2))),
    Case(
        "while_swapping",
        loop(3, lambda a, b: [b, a], tensor([1.0]), tensor([2.0, 3.0])),
        expected=[[2.0, 3.0], [1.0]],
    ),
    Case(
        "while_strings",
        loop(2, lambda text: [op("TILE", text, [2])], tensor(["ab"])),
        expected=[["ab"] * 4],
    ),
    *(
        Case(f"if_{name}_{taken}", branch(taken, floats(3), lambda x: op("ABS", x), otherwise))
        for name, otherwise in (("same", lambda x: op("NEG", x)), ("differing", doubled))
        for taken in (True, False)
    ),
    Case(
        "if_guards_a_branch_from_its_shape",
        branch(True, tensor([1.0]), lambda x: op("NEG", x), lambda x: op("RESHAPE", x, [2])),
        expected=[[-1.0]],
    ),
    Case(
        "if_takes_a_bad_branch",
        branch(False, floats(1), lambda x: op("NEG", x), lambda x: op("RESHAPE", x, [2])),
        error="subgraph 2: node 0 (RESHAPE)",
    ),
    Case(
        "if_with_many_conditions",
        branch([True, True], floats(1), doubled, doubled),
        error="must have 1 element",
    ),
    Case(
        "if_with_another_result_type",
        branch(True, floats(1), doubled, lambda x: op("CAST", x, out="int32")),
        error="result 0 is int32",
    ),
    Case("case", choose(1), expected=[[1.0, 2.0]]),
    Case("case_out_of_range", choose(-1), expected=[[1.0, 4.0]]),
    Case("composite", composite(silu, floats(2, 5)), taken_by="xnnpack"),
    Case("composite_nested", nested_composites(floats(2, 5), 3), taken_by="xnnpack"),
    Case("composite_nested_too_deep_to_inline", nested_composites(floats(2, 5), 11)),
    Case("composite_shared", one_decomposition_twice(floats(2, 5)), taken_by="xnnpack"),
    Case("composite_returns_its_argument", op("NEG", composite(lambda y: y, floats(2, 5)))),
    Case(
        "composite_of_a_constant",
        composite(
            lambda a, b: [op("SUB", a, b), silu(a)],
            floats(4),
            const(floats(4)),
            out=["float32", "float32"],
        ),
    ),
    Case(
        "composite_of_itself",
        composite(silu, floats(3)),
        edit=composite_of_itself,
        error="subgraph 1 calls itself",
    ),
    Case(
        "composite_with_a_bad_index",
        composite(silu, floats(3)),
        edit=bad_index_in_decomposition,
        error="subgraph 1: node 0 (LOGISTIC): tensor index 77 is out of range",
    ),
    Case("variable", accumulator((2, 3)), runs=3),
    Case(
        "integer_handle",
        assigned_through_an_integer_handle(tensor([1.0, 2.0, 3.0])),
        expected=[[2.0, 6.0, 12.0]],
    ),
    Case("scalar_variable", accumulator(()), runs=3),
    Case(
        "variable_never_assigned",
        op("READ_VARIABLE", handle(), out="float32"),
        error="read before it is assigned",
    ),
    Case("hash_table", look_up(WORDS, NUMBERS, strings(2, 4), const([-1], "int64")), runs=2),
    Case("hash_table_of_text", look_up(NUMBERS, WORDS, tensor([20, 5], "int64"), const(["?"]))),
    Case(
        "hash_table_with_other_keys",
        look_up(WORDS, NUMBERS, floats(2), const([-1], "int64")),
        error="the key is float32",
    ),
]
