"""Models with a few fields changed. Unlike most changes of bytes, these pass the verifier."""

import random

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

INTEGERS = (0, 1, 1, 2, 3, 4, 5, 7, 32, -1, -2, 4096, 65536, 2**30, 2**31 - 1, -(2**31))
FLOATS = (0.0, 1.0, -1.0, 1e-45, 1e-30, 1e-6, 300.0, 1e30, 3e38, float("inf"), float("nan"))


def change_list(rng, values, choices):
    values = [] if values is None else list(values)
    position = rng.randrange(len(values) + 1)
    # Replaces, inserts or removes one.
    taken, given = rng.choice(((1, 1), (1, 1), (1, 1), (0, 1), (1, 0)))
    values[position : position + taken] = rng.choices(choices, k=given)
    return values


def changed(rng, value, integers):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return rng.choice(integers if isinstance(value, int) else FLOATS)
    return value if isinstance(value, bytes | str) else change_list(rng, value, integers)


def change_field(rng, table, integers=INTEGERS):
    name, value = rng.choice(list(vars(table).items()))
    setattr(table, name, changed(rng, value, integers))


def change_option(rng, model, graph):
    node = rng.choice(graph.operators)
    if node.builtinOptions2 is not None:
        change_field(rng, node.builtinOptions2, (*INTEGERS, 2**62, 2**63 - 1, -(2**63)))
    elif node.customOptions is None:
        change_field(rng, node.builtinOptions)
    else:
        node.customOptions = list(changed_custom_options(rng, bytes(node.customOptions)))


def changed_custom_options(rng, data):
    """They are a FlexBuffer map, whose last byte but one says so, or else a struct of ints."""
    if data[-2] >> 2 == flexbuffers.Type.MAP:
        options = flexbuffers.Loads(data)
        name = rng.choice(list(options))
        return flexbuffers.Dumps(options | {name: changed(rng, options[name], INTEGERS)})
    return np.int32(change_list(rng, np.frombuffer(data, "int32"), INTEGERS)).tobytes()


def change_blocks(rng, model, graph):
    details = [tensor.quantization.details for tensor in graph.tensors if tensor.quantization]
    change_field(rng, rng.choice(list(filter(None, details))))


def change_shape(rng, model, graph):
    tensor = rng.choice(graph.tensors)
    tensor.shape = change_list(rng, tensor.shape, INTEGERS[:9])
    fit_data(model, tensor)


def change_length_everywhere(rng, model, graph):
    old, new = rng.choice(rng.choice(graph.tensors).shape), rng.choice(INTEGERS[:9])
    for tensor in graph.tensors:
        if tensor.shape is not None and old in tensor.shape:
            tensor.shape = [new if length == old else length for length in tensor.shape]
            fit_data(model, tensor)


def change_type(rng, model, graph):
    old, new = rng.choice(graph.tensors).type, rng.randrange(23)
    alike = [tensor for tensor in graph.tensors if tensor.type == old]
    for tensor in rng.choice((alike, [rng.choice(alike)])):
        tensor.type = new
        fit_data(model, tensor)


def change_quantization(rng, model, graph):
    tensor = rng.choice(graph.tensors)
    entry = tensor.quantization = schema.QuantizationParametersT()
    axis = entry.quantizedDimension = rng.randrange(len(tensor.shape) + 1)
    count = rng.choice((0, 1, 1, *tensor.shape[axis : axis + 1]))
    entry.scale = rng.choices(FLOATS[:-2], k=min(count, 1000))
    entry.zeroPoint = rng.choices((0, 0, 0, 1, 127), k=len(entry.scale))


def change_constant(rng, model, graph):
    tensor = rng.choice([tensor for tensor in graph.tensors if tensor.buffer])
    words = model.buffers[tensor.buffer].data.copy().view("int32")
    words[rng.randrange(len(words))] = rng.choice(INTEGERS)
    model.buffers[tensor.buffer].data = words.view("uint8")


def make_constant_an_input(rng, model, graph):
    index = rng.choice([index for index, tensor in enumerate(graph.tensors) if tensor.buffer])
    graph.tensors[index].buffer = 0
    graph.inputs = [*graph.inputs, index]


def change_operands(rng, model, graph):
    node = rng.choice(graph.operators)
    node.inputs = change_list(rng, node.inputs, range(-1, len(graph.tensors)))


def change_op(rng, model, graph):
    node = rng.choice(graph.operators)
    code = model.operatorCodes[node.opcodeIndex]
    code.builtinCode, code.deprecatedBuiltinCode = rng.randrange(210), 0
    node.builtinOptionsType, node.builtinOptions = 0, None


def fit_data(model, tensor):
    """Repeats or cuts a constant's bytes to its new size, so that loading gets past it."""
    if tensor.buffer:
        bits = (32, 16, 32, 8, 64, 8, 8, 16, 64, 8, 64, 128, 64, 32, 8, 32, 16, 4, 16, 2, 4, 8, 8)
        size = (int(np.prod(tensor.shape, dtype=object)) * bits[tensor.type] + 7) // 8
        buffer = model.buffers[tensor.buffer]
        buffer.data = np.resize(buffer.data, min(size, 1 << 16))


CHANGES = (
    *[change_option, change_shape, change_length_everywhere, change_constant] * 2,
    change_blocks,
    *(change_type, change_quantization, make_constant_an_input, change_operands, change_op),
)


def mutants(models, count, seed=0):
    """Yields the bytes of `count` models, each a changed copy of one of `models`."""
    rng = random.Random(seed)
    while count > 0:
        try:
            model = schema.ModelT.InitFromPackedBuf(rng.choice(models))
            for change in rng.choices(CHANGES, k=rng.randint(1, 3)):
                change(rng, model, rng.choice(model.subgraphs))
            builder = flatbuffers.Builder()
            builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        except (AttributeError, IndexError, OverflowError, TypeError, ValueError):
            continue  # The model has no such field, or the value does not fit it.
        count -= 1
        yield bytes(builder.Output())
