import struct

import numpy as np

from tests.conformance.case import Case
from tests.conformance.cases._linear import SCHEMES, operands
from tests.conformance.graph import Graph, const, floats, op, quant, quantized, rebuilt, tensor

INT_MAX = 2**31 - 1


def window(stride=(1, 1), dilation=(1, 1), padding="SAME", activation="NONE"):
    return {
        "stride_h": stride[0],
        "stride_w": stride[1],
        "dilation_h_factor": dilation[0],
        "dilation_w_factor": dilation[1],
        "padding": padding,
        "fused_activation_function": activation,
    }


def conv_of(x, weights, bias, out=None, **options):
    return op("CONV_2D", x, weights, bias, out=out, **window(**options))


def conv(scheme, image=(2, 7, 6, 3), filter=(19, 3, 3, 3), weight_type="int8", **options):
    return conv_of(*operands(scheme, image, filter, 0, weight_type), **options)


def depthwise(scheme, image=(2, 6, 7, 5), filter=(1, 3, 3, 5), weight_type="int8", **options):
    *inputs, out = operands(scheme, image, filter, 3, weight_type)
    multiplier = filter[3] // image[3]
    return op(
        "DEPTHWISE_CONV_2D", *inputs, out=out, depth_multiplier=multiplier, **window(**options)
    )


def transposed(scheme, shape, image=(2, 4, 3, 5), filter=(3, 3, 3, 5), stride=(2, 2), **options):
    x, weights, bias, out = operands(scheme, image, filter)
    bias = [bias] if options.pop("bias", True) else []
    strides = {"stride_h": stride[0], "stride_w": stride[1]}
    return op("TRANSPOSE_CONV", shape, weights, x, *bias, out=out, **strides, **options)


def volume(stride, dilation, padding):
    return {
        **window(stride[1:], dilation[1:], padding, "RELU"),
        "stride_d": stride[0],
        "dilation_d_factor": dilation[0],
    }


def conv_3d(stride, dilation, padding):
    *inputs, _ = operands("float32", (2, 5, 6, 7, 3), (2, 3, 2, 3, 5), 4)
    return op("CONV_3D", *inputs, **volume(stride, dilation, padding))


def conv_3d_transpose(shape, stride, dilation, padding):
    x, weights, bias, out = operands("float32", (2, 3, 2, 4, 3), (2, 3, 2, 5, 3), 3)
    options = volume(stride, dilation, padding)
    return op("CONV_3D_TRANSPOSE", shape, weights, x, bias, out=out, **options)


def mediapipe_transposed(options):
    x = tensor([[[[1.0], [2.0]], [[3.0], [4.0]]]])
    weights = const([[[[1.0], [10.0]], [[100.0], [1000.0]]]])
    return op("Convolution2DTransposeBias", x, weights, [0.5], custom_options=options)


def changed_conv(scheme, **changes):
    """A convolution with some fields of its operands changed."""
    parts = dict(
        zip(
            ("x", "weights", "bias", "out"),
            operands(scheme, (1, 4, 4, 2), (2, 2, 2, 2)),
            strict=True,
        )
    )
    return conv_of(**{**parts, **{name: parts[name].but(**c) for name, c in changes.items()}})


def grouped_transposed(scheme, whole_axis, groups=3):
    """The filter has all channels along one axis. Its twin is dense, with zeros between groups."""
    inputs, outputs = 2 * groups, 4 * groups
    taps, image, shape = ((3, 2), (2, 3, 4, inputs), [2, 6, 8, outputs])
    stored = (outputs, *taps, 2) if whole_axis == "outputs" else (4, *taps, inputs)
    x, weights, bias, out = operands(scheme, image, stored)
    if whole_axis == "inputs":
        bias = bias.but(data=np.resize(bias.data, outputs + 1)[1:], shape=None, scale=None)
    dense = np.zeros((outputs, *taps, inputs), weights.data.dtype)
    for group in range(groups):
        rows, columns = slice(4 * group, 4 * group + 4), slice(2 * group, 2 * group + 2)
        part = weights.data[rows] if whole_axis == "outputs" else weights.data[..., columns]
        dense[rows, ..., columns] = part
    scale = np.resize(weights.scale, outputs) if np.ndim(weights.scale) else weights.scale
    graph, twin = (
        op("TRANSPOSE_CONV", shape, w, x, bias, out=out, stride_h=2, stride_w=2, padding="SAME")
        for w in (weights, weights.but(data=dense, shape=None, scale=scale))
    )
    return Case(f"transposed_grouped_{whole_axis}_{scheme}", graph, twin=twin)


def grouped_transposed_3d():
    x, weights = floats(1, 2, 3, 2, 4), const(floats(2, 2, 2, 3, 4))
    dense = np.zeros((2, 2, 2, 6, 4), "float32")
    dense[..., :3, :2], dense[..., 3:, 2:] = weights.data[..., :2], weights.data[..., 2:]
    options = volume((2, 2, 2), (1, 1, 1), "VALID")
    graph, twin = (
        op("CONV_3D_TRANSPOSE", [1, 4, 6, 4, 6], w, x, out="float32", **options)
        for w in (weights, const(dense))
    )
    return Case("conv_3d_transpose_grouped", graph, twin=twin)


def clipped_bias(name):
    """Channels with tiny weights, whose bias a converter has clipped to the ends of int32."""
    x = quantized(1, 3, 3, 4, scale=0.02, zero_point=-128)
    scales = np.array([4e-9, 0.003, 4e-9, 4e-9])
    bias = np.int32([INT_MAX, 1000, -INT_MAX, INT_MAX - 300])
    matrix = np.diag([127, -90, -127, 100]).astype("int8")
    weights = const(matrix.reshape(4, 1, 1, 4), scale=scales)
    out = quant("int8", 0.004)
    if name == "conv":
        y = conv_of(x, weights, bias, out)
    elif name == "depthwise":
        diagonal = const(np.diag(matrix).reshape(1, 1, 1, 4), scale=scales, axis=3)
        y = op("DEPTHWISE_CONV_2D", x, diagonal, bias, out=out, **window())
    elif name == "transposed":
        y = op("TRANSPOSE_CONV", [1, 3, 3, 4], weights, x, bias, out=out, stride_h=1, stride_w=1)
    else:
        y = op("FULLY_CONNECTED", x, const(matrix, scale=scales), bias, out=out, keep_num_dims=True)
    real = ((x.data.astype("int64") + 128) @ matrix + bias) * 0.02 * scales
    return Case(
        f"{name}_clipped_bias", y, expected=[np.int8(np.round(real / 0.004).clip(-128, 127))]
    )


def half_filter(name, layer):
    """Float16 weights and bias beside float32 activations, with no DEQUANTIZE."""

    def stored_as(type):
        def change(t):
            is_weights = t.constant and t.type == "float32"
            return t.but(type=type, data=t.data.astype("float16").astype(type)) if is_weights else t

        return rebuilt(Graph(layer), change)

    return Case(f"{name}_float16_filter", stored_as("float16"), twin=stored_as("float32"))


def half_weights():
    weights = op("DEQUANTIZE", const(floats(5, 2, 2, 3, type="float16")), out="float32")
    return conv_of(floats(1, 4, 4, 3), weights, const(floats(5)))


STAMPS = np.kron([[1, 2], [3, 4]], [[1, 10], [100, 1000]]).astype("float32").reshape(1, 4, 4, 1)
ONE_TWO = tensor([[[[1.0], [2.0]]]])

CASES = [
    # The last window stops short of the edge on one axis, and needs padding on the other.
    Case(
        "conv_same_skipping",
        conv("float32", (1, 5, 8, 2), (3, 2, 1, 2), stride=(1, 2)),
        taken_by="xnnpack",
    ),
    Case(
        "depthwise_same_skipping",
        depthwise("float32", (1, 2, 6, 2), (1, 1, 4, 2), stride=(3, 2)),
        taken_by="xnnpack",
    ),
    *(Case(f"conv_{s}", conv(s), runs=2) for s in SCHEMES),
    *(
        Case(f"conv_strided_{s}", conv(s, filter=(8, 2, 3, 3), stride=(2, 3), activation="RELU6"))
        for s in SCHEMES
    ),
    *(
        Case(f"conv_dilated_{s}", conv(s, dilation=(3, 2), padding="VALID"))
        for s in ("float32", "int8", "uint8", "dynamic_per_channel")
    ),
    *(Case(f"conv_pointwise_{s}", conv(s, (1, 15, 9, 33), (40, 1, 1, 33))) for s in SCHEMES),
    *(
        Case(f"conv_grouped_{s}", conv(s, (1, 5, 5, 6), (9, 3, 2, 2)))
        for s in ("float32", "int8_per_channel", "uint8", "int16x8", "dynamic_per_channel")
    ),
    Case("conv_grouped_pointwise", conv("int8", (1, 3, 3, 9), (6, 1, 1, 3))),
    Case("conv_pointwise_strided", conv("float32", filter=(4, 1, 1, 3), stride=(2, 2))),
    Case("conv_many_blocks", conv("float32", (1, 17, 13, 4), (5, 3, 3, 4), dilation=(2, 2))),
    Case("conv_filter_larger_than_input", conv("int8", (1, 2, 3, 2), (3, 5, 7, 2))),
    *(Case(f"conv_int4_{s}", conv(s, weight_type="int4")) for s in ("int8_per_channel", "int16x8")),
    Case("conv_weights_as_input", conv_of(floats(1, 5, 5, 3), floats(4, 2, 2, 3), floats(4))),
    Case("conv_float16_weights", half_weights(), runs=2),
    half_filter("conv", conv("float32")),
    half_filter("depthwise", depthwise("float32")),
    half_filter("transposed", transposed("float32", [2, 8, 6, 3], padding="SAME")),
    half_filter("dense", op("FULLY_CONNECTED", *operands("float32", (3, 9), (5, 9))[:3])),
    *(clipped_bias(name) for name in ("conv", "depthwise", "transposed", "dense")),
    *(
        grouped_transposed(scheme, whole_axis)
        for scheme in ("float32", "int8_per_channel", "dynamic_per_channel")
        for whole_axis in ("inputs", "outputs")
    ),
    grouped_transposed_3d(),
    Case(
        "transposed_uneven_groups",
        transposed("float32", [2, 8, 6, 6], padding="SAME"),
        error="cannot turn 5 channels",
    ),
    Case(
        "conv_resized",
        conv_of(
            floats(2, 5, 6, 3).but(shape=(1, 3, 3, 3)), *operands("float32", (), (4, 3, 3, 3))[1:]
        ),
    ),
    Case(
        "conv_multiplier_above_one",
        changed_conv(
            "int8",
            x={"data": np.full((1, 4, 4, 2), -7, "int8")},
            bias={"data": np.array([9, -30], "int32")},
            out={"scale": 5e-5},
        ),
    ),
    Case(
        "conv_without_bias",
        conv_of(ONE_TWO, const([[[[3.0]]]]), None),
        expected=[[[[[3.0], [6.0]]]]],
    ),
    Case(
        "conv_huge_stride_and_dilation",
        conv_of(
            ONE_TWO, const([[[[3.0]]]]), [1.0], stride=(INT_MAX, INT_MAX), dilation=(INT_MAX, 1)
        ),
        expected=[[[[[4.0]]]]],
    ),
    Case("conv_zero_stride", conv("float32", stride=(0, 1)), error="the stride is 0"),
    Case("conv_negative_dilation", conv("int8", dilation=(1, -1)), error="the dilation is -1"),
    Case("conv_dilation_overflows", conv("float32", dilation=(INT_MAX, 1)), error="spans more"),
    Case(
        "conv_filter_does_not_fit",
        conv("float32", dilation=(9, 1), padding="VALID"),
        error="does not fit an input",
    ),
    Case(
        "conv_wrong_channels",
        conv("float32", filter=(4, 1, 1, 2)),
        error="does not fit the channels",
    ),
    Case("conv_uneven_groups", conv("float32", filter=(4, 1, 1, 1)), error="into 3 groups"),
    Case("conv_wrong_rank", conv("float32", image=(4, 4, 3)), error="rank must be 4"),
    Case(
        "conv_short_bias",
        conv_of(floats(1, 2, 2, 1), const(floats(3, 1, 1, 1)), [1.0]),
        error="must have 3 elements",
    ),
    Case(
        "conv_wrong_output_type",
        changed_conv("int8", out={"type": "int16"}),
        error="the output is int16",
    ),
    Case(
        "conv_unquantised_output",
        changed_conv("int8", out={"scale": None}),
        error="no positive quantisation scale",
    ),
    Case(
        "conv_unquantised_weights",
        changed_conv("dynamic", weights={"scale": None}),
        error="no quantisation scale",
    ),
    Case(
        "conv_wrong_channel_axis",
        changed_conv("int8_per_channel", weights={"axis": 3}),
        error="along axis 3",
    ),
    Case("conv_tanh", conv("float32", activation="TANH"), error="fused activation"),
    *(Case(f"depthwise_{s}", depthwise(s), runs=2) for s in SCHEMES if s != "dynamic"),
    *(
        Case(f"depthwise_wide_{s}", depthwise(s, (1, 5, 5, 56), (1, 5, 3, 56), stride=(2, 1)))
        for s in ("float32", "int8_per_channel", "uint8")
    ),
    *(
        Case(
            f"depthwise_multiplied_{s}",
            depthwise(s, filter=(1, 2, 3, 15), dilation=(2, 3), activation="RELU_N1_TO_1"),
        )
        for s in SCHEMES
        if s != "dynamic"
    ),
    Case("depthwise_valid", depthwise("float32", stride=(2, 3), padding="VALID")),
    Case(
        "depthwise_window_misses_input",
        depthwise("float32", (1, 2, 2, 8), (1, 2, 2, 8), dilation=(5, 5)),
    ),
    Case("depthwise_int4", depthwise("int8_per_channel", weight_type="int4")),
    Case(
        "depthwise_wrong_channels",
        depthwise("float32", filter=(1, 3, 3, 7)),
        error="does not fit the channels",
    ),
    Case(
        "depthwise_several_filters",
        depthwise("int8", filter=(2, 3, 3, 5)),
        error="does not fit the channels",
    ),
    *(
        Case(f"transposed_{s}", transposed(s, [2, 8, 6, 3], padding="SAME"))
        for s in SCHEMES
        if s != "dynamic"
    ),
    *(
        Case(
            f"transposed_valid_{s}",
            transposed(
                s, [2, 12, 5, 3], stride=(3, 1), padding="VALID", fused_activation_function="RELU"
            ),
        )
        for s in ("float32", "int8_per_channel")
    ),
    Case("transposed_odd_size", transposed("float32", [2, 7, 5, 3], padding="SAME", bias=False)),
    Case("transposed_spare_rows", transposed("float32", [2, 10, 8, 3], padding="VALID")),
    Case(
        "transposed_many_blocks",
        transposed("float32", [1, 22, 22, 17], (1, 11, 11, 2), (17, 4, 4, 2), padding="SAME"),
    ),
    Case("transposed_shape_as_input", transposed("float32", tensor([2, 8, 6, 3]), padding="SAME")),
    Case(
        "transposed_wrong_size",
        transposed("float32", [2, 20, 6, 3], padding="SAME"),
        error="needs an input of size 10",
    ),
    Case(
        "transposed_wrong_batch",
        transposed("float32", [1, 8, 6, 3], padding="SAME"),
        error="a batch of 2",
    ),
    Case(
        "transposed_negative_size",
        transposed("int8", tensor([2, -8, 6, 3]), padding="SAME"),
        error="negative dimension",
    ),
    Case(
        "mediapipe_transposed",
        mediapipe_transposed(struct.pack("3i", 1, 2, 2)),
        expected=[STAMPS + np.float32(0.5)],
    ),
    Case("mediapipe_transposed_short_options", mediapipe_transposed(b"1234"), error="have 4 bytes"),
    Case(
        "mediapipe_transposed_bad_padding",
        mediapipe_transposed(struct.pack("3i", 7, 2, 2)),
        error="SAME or VALID",
    ),
    Case(
        "mediapipe_transposed_zero_stride",
        mediapipe_transposed(struct.pack("3i", 1, 0, 2)),
        error="the stride is 0",
    ),
    Case("conv_3d_same", conv_3d((2, 1, 3), (1, 1, 1), "SAME")),
    Case("conv_3d_dilated", conv_3d((1, 1, 1), (3, 2, 1), "VALID")),
    Case("conv_3d_zero_stride", conv_3d((0, 1, 1), (1, 1, 1), "VALID"), error="the stride is 0"),
    Case(
        "conv_3d_transpose_same", conv_3d_transpose([2, 6, 2, 11, 5], (2, 1, 3), (1, 1, 1), "SAME")
    ),
    Case(
        "conv_3d_transpose_dilated",
        conv_3d_transpose([2, 5, 4, 7, 5], (1, 1, 1), (2, 1, 3), "VALID"),
    ),
    Case(
        "conv_3d_transpose_wrong_channels",
        conv_3d_transpose([2, 3, 2, 4, 3], (1, 1, 1), (1, 1, 1), "SAME"),
        error="cannot turn 3 channels",
    ),
]
