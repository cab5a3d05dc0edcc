"""Writes graphs as .tflite files, through LiteRT's own schema rather than Gearbox's."""

import re

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.conformance.graph import Graph

# Options tables are named after their op, except for these.
OPTIONS_TABLES = {
    "Pool2DOptions": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "ReducerOptions": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "DepthwiseConv2DOptions": "DEPTHWISE_CONV_2D",
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
    "L2NormOptions": "L2_NORMALIZATION",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "RandomOptions": "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
}

# The options whose values may be given by name.
ENUMS = {
    "padding": schema.Padding,
    "fused_activation_function": schema.ActivationFunctionType,
    "mode": schema.MirrorPadMode,
    "kernel_type": schema.LSTMKernelType,
    "weights_format": schema.FullyConnectedOptionsWeightsFormat,
    "combiner": schema.CombinerType,
    "algorithm": schema.RngAlgorithm,
    "reduce_function": schema.ReduceWindowFunction,
    "type": schema.LSHProjectionType,
}


class AlignedBuffer(schema.BufferT):
    def Pack(self, builder):
        if self.data is not None:
            builder.Prep(16, len(self.data))
        return super().Pack(builder)


def table(kind, **fields):
    result = kind()
    for name, value in fields.items():
        assert hasattr(result, name), f"{kind.__name__} has no field {name}"
        setattr(result, name, value)
    return result


def encode_values(data, type):
    if isinstance(data, bytes):
        return data
    if type == "string":
        items = data.ravel().tolist()
        offsets = np.cumsum([4 * (len(items) + 2), *map(len, items)])
        return np.array([len(items), *offsets], "int32").tobytes() + b"".join(items)
    if type in ("int4", "uint4", "int2"):
        bits = np.unpackbits(data.astype("uint8").reshape(-1, 1), axis=1, bitorder="little")
        return np.packbits(bits[:, : int(type[-1])], bitorder="little").tobytes()
    return data.tobytes()


def encode_sparse(data, blocks):
    """Compresses the last axis. Returns the SparsityParameters and the values to store."""
    blocks = blocks or (1,) * data.ndim
    blocked = [axis for axis, size in enumerate(blocks) if size > 1]
    grid = [dim // size for dim, size in zip(data.shape, blocks, strict=True)]
    split = data.reshape([n for pair in zip(grid, blocks, strict=True) for n in pair])
    order = [*range(0, split.ndim, 2), *range(1, split.ndim, 2)]
    rows = split.transpose(order).reshape(-1, grid[-1], int(np.prod(blocks)))
    kept = rows.any(axis=2)

    def dense(size):
        return table(schema.DimensionMetadataT, denseSize=size)

    compressed = table(
        schema.DimensionMetadataT,
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=table(schema.Int32VectorT, values=[0, *kept.sum(axis=1).cumsum().tolist()]),
        arrayIndicesType=schema.SparseIndexVector.Uint16Vector,
        arrayIndices=table(schema.Uint16VectorT, values=kept.nonzero()[1].tolist()),
    )
    sparsity = table(
        schema.SparsityParametersT,
        traversalOrder=list(range(data.ndim + len(blocked))),
        blockMap=blocked,
        dimMetadata=[*map(dense, grid[:-1]), compressed, *(dense(blocks[a]) for a in blocked)],
    )
    return sparsity, rows[kept]


def find_options_table(op_name):
    """Returns the suffix of the operator's field ("" or "2"), the union's tag and the class."""
    wanted = next((name for name, ops in OPTIONS_TABLES.items() if op_name in ops.split()), None)
    wanted = (wanted or op_name.replace("_", "") + "Options").lower()
    for suffix, union in (("", schema.BuiltinOptions), ("2", schema.BuiltinOptions2)):
        for name, tag in vars(union).items():
            if name.lower() == wanted:
                return suffix, tag, getattr(schema, name + "T")
    raise ValueError(f"{op_name} has no options table")


class ModelWriter:
    def __init__(self, graphs):
        self.graphs = list(graphs)
        self.codes = {}
        self.model = table(
            schema.ModelT,
            version=3,
            buffers=[AlignedBuffer()],
            operatorCodes=[],
            subgraphs=[],
            signatureDefs=[],
        )
        # The list grows as options name further graphs.
        for graph in self.graphs:
            self.add_graph(graph)

    def add_graph(self, graph):
        self.indices = {}
        self.subgraph = table(schema.SubGraphT, tensors=[])
        self.subgraph.inputs = self.tensor_indices(graph.inputs)
        self.subgraph.operators = [self.operator(node) for node in graph.nodes]
        self.subgraph.outputs = self.tensor_indices(graph.outputs)
        if graph.signature is not None:
            signature = table(
                schema.SignatureDefT,
                signatureKey=graph.signature,
                subgraphIndex=len(self.model.subgraphs),
                inputs=self.tensor_maps(self.subgraph.inputs),
                outputs=self.tensor_maps(self.subgraph.outputs),
            )
            self.model.signatureDefs.append(signature)
        self.model.subgraphs.append(self.subgraph)

    def tensor_maps(self, indices):
        tensors = self.subgraph.tensors
        return [table(schema.TensorMapT, name=tensors[i].name, tensorIndex=i) for i in indices]

    def tensor_indices(self, tensors):
        return [-1 if tensor is None else self.tensor_index(tensor) for tensor in tensors]

    def tensor_index(self, tensor):
        if tensor not in self.indices:
            quantization = self.quantization(tensor)
            index = self.indices[tensor] = len(self.subgraph.tensors)
            entry = table(
                schema.TensorT,
                name=tensor.name or f"t{index}",
                type=getattr(schema.TensorType, tensor.type.upper()),
                shape=list(tensor.shape),
                shapeSignature=tensor.shape_signature,
                isVariable=tensor.variable,
                quantization=quantization,
            )
            if tensor.constant:
                data = tensor.data
                if tensor.sparse_blocks is not None:
                    entry.sparsity, data = encode_sparse(data, tensor.sparse_blocks)
                stored = np.frombuffer(encode_values(data, tensor.type), "uint8")
                entry.buffer = len(self.model.buffers)
                self.model.buffers.append(table(AlignedBuffer, data=stored))
            self.subgraph.tensors.append(entry)
        return self.indices[tensor]

    def quantization(self, tensor):
        if tensor.block_scales is not None:
            kind = "BlockwiseQuantization" if tensor.scale_axes is None else "MultiAxisQuantization"
            details = getattr(schema, kind + "T")()
            details.scales, details.zeroPoints = self.tensor_indices(
                [tensor.block_scales, tensor.block_zero_points]
            )
            details.blockSize = tensor.block_size
            details.blockShape, details.quantizedDimensions = tensor.block_shape, tensor.scale_axes
            return table(
                schema.QuantizationParametersT,
                detailsType=getattr(schema.QuantizationDetails, kind),
                details=details,
            )
        if tensor.scale is None:
            return None
        scales = np.atleast_1d(np.asarray(tensor.scale, "float32"))
        zero_points = np.asarray(tensor.zero_point, "int64")
        return table(
            schema.QuantizationParametersT,
            scale=scales,
            zeroPoint=zero_points if zero_points.ndim else np.full(scales.shape, zero_points),
            quantizedDimension=tensor.axis,
        )

    def operator(self, node):
        entry = table(
            schema.OperatorT,
            opcodeIndex=self.opcode_index(node),
            inputs=self.tensor_indices(node.inputs),
            outputs=self.tensor_indices(node.outputs),
            intermediates=self.tensor_indices(node.intermediates) or None,
            customOptions=node.custom_options and list(node.custom_options),
        )
        if node.options:
            suffix, tag, kind = find_options_table(node.name)
            fields = {
                re.sub("_(.)", lambda match: match[1].upper(), name): self.option(name, value)
                for name, value in node.options.items()
            }
            setattr(entry, f"builtinOptions{suffix}Type", tag)
            setattr(entry, f"builtinOptions{suffix}", table(kind, **fields))
        return entry

    def option(self, name, value):
        if isinstance(value, list):
            return [self.option(name, item) for item in value]
        if isinstance(value, Graph):
            if value not in self.graphs:
                self.graphs.append(value)
            return self.graphs.index(value)
        if isinstance(value, str) and (name in ENUMS or name.endswith("type")):
            return getattr(ENUMS.get(name, schema.TensorType), value.upper())
        return value

    def opcode_index(self, node):
        key = (node.name, node.version)
        if key not in self.codes:
            self.codes[key] = len(self.codes)
            code = getattr(schema.BuiltinOperator, node.name, schema.BuiltinOperator.CUSTOM)
            entry = table(
                schema.OperatorCodeT,
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                customCode=node.name if code == schema.BuiltinOperator.CUSTOM else None,
                version=node.version,
            )
            self.model.operatorCodes.append(entry)
        return self.codes[key]


def serialize(*graphs, edit=None):
    """The bytes of a model. `edit` may first change its schema.ModelT in any way."""
    model = ModelWriter(graphs).model
    if edit is not None:
        edit(model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
