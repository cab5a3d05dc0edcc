"""Recurrent layers in the forms that converters write, for tests and benchmarks.

Sequences are [steps, batch, width]. A cell takes a step's input and its states, and returns its new
states, of which the first is its output.
"""

import numpy as np

from tests.conformance.graph import Graph, Tensor, const, op, quant, variable


def weights(random, kind, columns, depth, by_channel=True):
    """`kind` is float32, float16 or dynamic_range."""
    if kind != "dynamic_range":
        stored = const(random.normal(0, depth**-0.5, (columns, depth)), kind)
        if kind == "float32":
            return stored
        return op("DEQUANTIZE", stored, out=Tensor(shape=stored.shape))
    steps = random.normal(0, 40, (columns, depth)).round().clip(-127, 127)
    scales = depth**-0.5 / 40 * random.uniform(0.8, 1.2, columns)
    return const(steps, "int8", scale=scales if by_channel else float(scales[0]))


def shaped(name, shape, *inputs, **options):
    return op(name, *inputs, out=Tensor(inputs[0].type, tuple(shape)), **options)


def same(name, *inputs, **options):
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    return op(name, *inputs, out=Tensor(shape=shape), **options)


def reshape(x, *shape):
    return shaped("RESHAPE", shape, x, list(shape))


def dense(random, kind, columns, depth):
    """A layer, which has the same weights each time that it is applied."""
    made = []

    def apply(x):
        if not made:
            bias = const(random.normal(0, 0.1, columns), "float32")
            made.extend([weights(random, kind, columns, depth), bias])
        options = {"asymmetric_quantize_inputs": True, "keep_num_dims": True}
        return shaped("FULLY_CONNECTED", (*x.shape[:-1], columns), x, *made, **options)

    return apply


def split(x, count):
    part = Tensor(shape=(x.shape[0], x.shape[1] // count))
    return op("SPLIT", -1, x, out=[part] * count, num_splits=count)


def slices(x, count):
    """The same as Keras writes it, with strided slices."""
    width = x.shape[1] // count
    ends = [([0, at * width], [0, (at + 1) * width], [1, 1]) for at in range(count)]
    shape = (x.shape[0], width)
    return [shaped("STRIDED_SLICE", shape, x, *end, begin_mask=1, end_mask=1) for end in ends]


class Cell:
    """`name` is rnn, gru or lstm."""

    def __init__(self, name, random, kind, inputs, units):
        gates = {"rnn": 1, "gru": 3, "lstm": 4}[name]
        self.units, self.states = units, 2 if name == "lstm" else 1
        self.project = dense(random, kind, gates * units, inputs)
        self.recur = dense(random, kind, gates * units, units)
        self.finish = getattr(self, name)

    def __call__(self, x, *states):
        return self.finish(self.project(x), *states)

    def rnn(self, projected, h):
        return [same("TANH", same("ADD", projected, self.recur(h)))]

    def gru(self, projected, h):
        (xz, xr, xh), (hz, hr, hh) = split(projected, 3), slices(self.recur(h), 3)
        z, r = same("LOGISTIC", same("ADD", xz, hz)), same("LOGISTIC", same("ADD", xr, hr))
        new = same("TANH", same("ADD", xh, same("MUL", r, hh)))
        return [same("ADD", same("MUL", z, h), same("MUL", same("SUB", const(1.0), z), new))]

    def lstm(self, projected, h, c):
        i, f, g, o = split(same("ADD", projected, self.recur(h)), 4)
        added = same("MUL", same("LOGISTIC", i), same("TANH", g))
        c = same("ADD", same("MUL", same("LOGISTIC", f), c), added)
        return [same("MUL", same("LOGISTIC", o), same("TANH", c)), c]


def zeros(*shape):
    return const(np.zeros(shape, "float32"))


def while_loop(arguments, condition, body):
    def function(compute):
        given = [Tensor(x.type, x.shape) for x in arguments]
        return Graph(compute(*given), inputs=given)

    return op(
        "WHILE",
        *arguments,
        out=[Tensor(x.type, x.shape) for x in arguments],
        cond_subgraph_index=function(condition),
        body_subgraph_index=function(body),
    )


def item_of(sequence, index):
    return shaped("GATHER", sequence.shape[1:], sequence, index)


def with_item(sequence, index, item, in_place=False):
    """What a converter makes of setting an item of a TensorList."""

    def position(first, rest):
        return shaped("CONCATENATION", [3], reshape(first, 1), [rest, rest])

    item = reshape(item, 1, *item.shape)
    if in_place:
        return shaped("DYNAMIC_UPDATE_SLICE", sequence.shape, sequence, item, position(index, 0))
    part = Tensor(shape=item.shape, shape_signature=(-1, *item.shape[1:]))
    before = op("SLICE", sequence, [0, 0, 0], position(index, -1), out=part)
    after = op("SLICE", sequence, position(op("ADD", index, 1), 0), [-1, -1, -1], out=part)
    return shaped("CONCATENATION", sequence.shape, before, item, after)


def looped(cell, x, mask=None, in_place=False, collects=True):
    """As Keras does it. Returns all the outputs, or else the last, and then the last states."""
    steps, batch, _ = x.shape
    states = [zeros(batch, cell.units)] * cell.states

    def condition(count, time, *_):
        tests = (op("LESS", each, steps, out="bool") for each in (count, time))
        return op("LOGICAL_AND", *tests)

    def body(count, time, outputs, *rest):
        old, inputs = rest[: cell.states], rest[cell.states :]
        new = cell(item_of(inputs[0], time), *old)
        output = new[0]
        if mask:
            keeps = item_of(inputs[1], time)
            output = same("SELECT_V2", keeps, output, const(0.0))
            new = [same("SELECT_V2", keeps, *pair) for pair in zip(new, old, strict=True)]
        if collects:
            outputs = with_item(outputs, time, output, in_place)
        else:
            outputs = reshape(output, *outputs.shape)
        return [op("ADD", count, 1), op("ADD", time, 1), outputs, *new, *inputs]

    outputs = zeros(steps if collects else 1, batch, cell.units)
    arguments = [const(0), const(0), outputs, *states, x]
    return while_loop(arguments + ([mask] if mask else []), condition, body)[2 : 3 + cell.states]


def unrolled(cell, x):
    """As PyTorch's converter does it, with the same results."""
    steps, batch, _ = x.shape
    projected, outputs = cell.project(x), []
    states = [zeros(batch, cell.units)] * cell.states
    for step in range(steps):
        size = [1, *projected.shape[1:]]
        item = reshape(shaped("SLICE", size, projected, [step, 0, 0], size), *size[1:])
        states = cell.finish(item, *states)
        outputs.append(reshape(states[0], 1, batch, cell.units))
    return [shaped("CONCATENATION", (steps, batch, cell.units), *outputs), *states]


def sequence_lstm(random, kind, x, units, time_major=True, cell_bits=11, gain=1.0, **options):
    """The op, as older converters write it. `kind` may be int8, where `gain` scales the weights."""
    batch, depth = x.shape[int(time_major)], x.shape[2]
    stored = "dynamic_range" if kind == "int8" else kind
    filters = [weights(random, stored, units, n, False) for n in [depth] * 4 + [units] * 4]
    biases = [const(random.normal(0, 0.1, units), "float32") for _ in range(4)]
    states = [variable(batch, units), variable(batch, units)]
    output = Tensor(shape=(*x.shape[:2], units))
    if kind == "int8":
        filters = [each.but(scale=each.scale * gain) for each in filters]
        biases = [const(random.normal(0, 2000, units), "int32", scale=1e-4) for _ in range(4)]
        hidden = {"type": "int8", "scale": 1 / 128, "zero_point": int(random.integers(-9, 9))}
        states = [states[0].but(**hidden), states[1].but(type="int16", scale=2.0**-cell_bits)]
        output = output.but(**hidden)
        options["intermediates"] = [*(quant("int16", 2**-12) for _ in range(4)), Tensor(**hidden)]
    operands = [x, *filters, None, None, None, *biases, None, None, *states]
    return op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        *operands,
        out=output,
        time_major=time_major,
        fused_activation_function="TANH",
        **options,
    )
