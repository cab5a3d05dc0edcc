"""Models whose structure is wrong, whatever their ops mean."""

from functools import reduce

from tests.conformance.case import Case
from tests.conformance.graph import Graph, Tensor, const, floats, op, quantized, tensor


def changed(name, error, path, value, graph=None):
    """A sound model with one field set, such as "subgraphs.0.inputs"."""

    def edit(model):
        *parents, field = path.split(".")
        step = lambda at, key: at[int(key)] if key.isdigit() else getattr(at, key)  # noqa: E731
        setattr(reduce(step, parents, model), field, value)

    # Tensor 0 is the input and 1 a constant. The nodes write 2 and 3.
    graph = graph or op("NEG", op("ADD", floats(2), [1.0, 2.0], fused_activation_function="RELU"))
    return Case(name, graph, edit=edit, error=error)


def calls(callee, times=1):
    effects = [op("CALL_ONCE", out=[], init_subgraph_index=callee) for _ in range(times)]
    return Graph([], effects=effects)


def nested(depth, times=1):
    return reduce(lambda callee, _: calls(callee, times), range(depth), Graph([]))


def dequantized(**fields):
    return op("DEQUANTIZE", const(quantized(2, 3), **fields), out="float32")


def sparse():
    return op("DENSIFY", const([[1.0, 0.0], [0.0, 2.0]], sparse_blocks=()))


def blockwise(**fields):
    fields = {"block_size": 2, "block_scales": const(floats(2, 2, type="float16")), **fields}
    return op("DEQUANTIZE", const(quantized(2, 4, type="int4"), **fields), out="float32")


GRAPH = "subgraphs.0"
ADD, NEG = f"{GRAPH}.operators.0", f"{GRAPH}.operators.1"
TENSOR = f"{GRAPH}.tensors"
LEVEL = f"{TENSOR}.0.sparsity.dimMetadata.1"

CASES = [
    changed("no_subgraph", "no subgraph", "subgraphs", []),
    changed("input_index", "inputs: tensor index 9 is out of range", f"{GRAPH}.inputs", [9]),
    changed("output_index", "outputs: tensor index -1", f"{GRAPH}.outputs", [-1]),
    changed("operand_index", "node 1 (NEG): tensor index -2", f"{NEG}.inputs", [-2]),
    changed("opcode_index", "node 1: operator code index 5", f"{NEG}.opcodeIndex", 5),
    changed("unknown_op", "builtin op 9999", "operatorCodes.1.builtinCode", 9999),
    changed("newer_op", "NEG: no kernel for version 99", "operatorCodes.1.version", 99),
    changed("too_many_operands", "2 inputs, but needs 1", f"{NEG}.inputs", [2, 2]),
    changed("omitted_operand", "input 1 is missing", f"{ADD}.inputs", [0, -1]),
    changed("cycle", "node 0 (ADD): it reads tensor 3", f"{ADD}.inputs", [0, 3]),
    changed("writes_its_input", "node 1 (NEG): it writes tensor 2", f"{NEG}.outputs", [2]),
    changed("writes_a_constant", "it writes tensor 1", f"{NEG}.outputs", [1]),
    changed("constant_input", "both an input and a constant", f"{GRAPH}.inputs", [0, 1]),
    changed("unwritten_output", "nothing writes it", f"{GRAPH}.operators", []),
    changed("activation", "unknown value 77", f"{ADD}.builtinOptions.fusedActivationFunction", 77),
    changed("options_of_another_op", "not AddOptions", f"{ADD}.builtinOptionsType", 21),
    changed("buffer_index", "tensor 1 't1': buffer index 8", f"{TENSOR}.1.buffer", 8),
    changed(
        "short_constant", "8 bytes of data, but float32 [3] takes 12", f"{TENSOR}.1.shape", [3]
    ),
    changed("type", "its type, 99, is unknown", f"{TENSOR}.2.type", 99),
    changed("negative_size", "negative dimension", f"{TENSOR}.2.shape", [-4]),
    changed("rank", "limit of 8 dimensions", f"{TENSOR}.2.shape", [1] * 9),
    changed("overflow", "limit of 2147483647 elements", f"{TENSOR}.2.shape", [0, 65536, 65536]),
    changed("constant_variable", "neither a constant", f"{TENSOR}.1.isVariable", True),
    Case("memory", op("FILL", [1 << 30, 1], const(1, "int64"), out="int64"), error="memory limit"),
    Case(
        "memory_during_a_run",
        op("FILL", tensor([1 << 30, 1]), const(1, "int64"), out="int64"),
        error="memory limit",
    ),
    Case("scale", dequantized(scale=float("nan")), error="quantisation scale is nan"),
    Case("zero_point", dequantized(zero_point=200), error="outside the range of int8"),
    Case("channel_count", dequantized(scale=[1, 2, 3]), error="3 quantisation scales do not match"),
    Case("channel_axis", dequantized(scale=[1, 2], axis=2), error="do not match axis 2"),
    Case("zero_points", dequantized(zero_point=[0, 0]), error="1 scales but 2 zero points"),
    Case("block_size", blockwise(block_size=3), error="block size 3 does not divide"),
    Case("block_scales", blockwise(block_scales=const([1.0])), error="are not 4 constant floats"),
    changed("sparse_index", "index 2 is outside", f"{LEVEL}.arrayIndices.values", [0, 2], sparse()),
    changed("sparse_segments", "segments", f"{LEVEL}.arraySegments.values", [0, 3, 2], sparse()),
    changed("sparse_order", "permutation", f"{TENSOR}.0.sparsity.traversalOrder", [0, 0], sparse()),
    Case(
        "string_offsets",
        op("RESHAPE", Tensor("string", (1,), b"\1\0\0\0\x0c\0\0\0\xff\0\0\0", constant=True), [1]),
        error="lies outside its data",
    ),
    changed("recursion", "calls itself", f"{ADD}.builtinOptions.initSubgraphIndex", 0, nested(1)),
    changed("callee", "calls subgraph 7", f"{ADD}.builtinOptions.initSubgraphIndex", 7, nested(1)),
    Case("nesting", nested(40), error="deeper than the limit of 32"),
    Case("expansion", nested(12, times=10), error="counting those that it calls"),
    # LiteRT runs these, and so must Gearbox.
    changed("padded_constant", None, f"{TENSOR}.1.shape", [1]),
    Case("stray_scale", op("NEG", floats(2, scale=float("inf")))),
    changed(
        "unused_faulty_signature",
        None,
        "signatureDefs.0.inputs.0.tensorIndex",
        1,
        Graph(op("NEG", floats(1)), signature="main"),
    ),
]
