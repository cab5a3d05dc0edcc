import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import floats, op, quant, quantized, tensor, values

PROBABILITIES = {
    "float32": "float32",
    "int8": quant("int8", 1 / 256, -128),
    "uint8": quant("uint8", 1 / 256),
    "int16": quant("int16", 2**-15),
}
LOG_PROBABILITIES = {
    "float32": "float32",
    "int8": quant("int8", 1 / 16, 127),
    "uint8": quant("uint8", 1 / 16, 255),
}
UNIT_VECTORS = {
    "float32": "float32",
    "int8": quant("int8", 1 / 128),
    "uint8": quant("uint8", 1 / 128, 128),
}


def softmax(x, beta=1.0, out=None):
    return op("SOFTMAX", x, out=out or PROBABILITIES[x.type], beta=beta)


def local_response(x, radius):
    return op("LOCAL_RESPONSE_NORMALIZATION", x, radius=radius, bias=2.0, alpha=0.5, beta=0.75)


CASES = [
    *(
        Case(f"softmax_{type}", softmax(values(type, 2, 3, 11), 0.7))
        for type in ("float32", "int8", "uint8")
    ),
    *(
        Case(f"softmax_int16_{depth}", softmax(quantized(9, depth, type="int16", scale=2e-4)))
        for depth in (1, 5, 300)
    ),
    Case(
        "softmax_int8_to_int16",
        softmax(values("int8", 4, 9), out=quant("int16", 2**-16, -32768)),
        reference_kernels=False,
    ),
    Case(
        "softmax_float16",
        softmax(tensor([[3, 3, 3, 3], [0, -50, 0, -50]], "float16"), out="float16"),
        expected=[np.array([[0.25] * 4, [0.5, 0, 0.5, 0]], "float16")],
    ),
    Case("softmax_long_rows", softmax(floats(2, 1001, low=-30, high=30))),
    Case("softmax_one_class", softmax(floats(3, 1))),
    Case("softmax_masked", softmax(tensor([[1.0, -np.inf, 2.0], [-1e30, 5e4, 5e4]]))),
    Case("softmax_scalar", softmax(floats()), error="rank must be 1"),
    Case(
        "softmax_unquantised_output",
        softmax(values("int8", 3), out="int8"),
        error="no positive quantisation scale",
    ),
    *(
        Case(f"log_softmax_{type}", op("LOG_SOFTMAX", values(type, 3, 21), out=out))
        for type, out in LOG_PROBABILITIES.items()
    ),
    Case("log_softmax_large_logits", op("LOG_SOFTMAX", floats(2, 8, low=-500, high=500))),
    *(
        Case(f"l2_{type}", op("L2_NORMALIZATION", values(type, 2, 3, 9), out=out))
        for type, out in UNIT_VECTORS.items()
    ),
    Case("l2_of_zeros", op("L2_NORMALIZATION", tensor([[0.0, 0.0], [3.0, 4.0]]))),
    Case(
        "l2_with_activation",
        op("L2_NORMALIZATION", floats(2), fused_activation_function="RELU"),
        error="must be NONE",
    ),
    # LiteRT's reference kernel leaves out the last channel of the window, unlike TensorFlow.
    *(
        Case(
            f"local_response_{radius}",
            local_response(floats(2, 2, 3, 7), radius),
            reference_kernels=False,
        )
        for radius in (0, 2, 9)
    ),
    Case(
        "local_response_huge_radius",
        local_response(tensor([[[[2.0, 2.0, 2.0, 4.0]]]]), 2**31 - 1),
        expected=[[[[[0.25, 0.25, 0.25, 0.5]]]]],
    ),
    Case(
        "local_response_negative_radius",
        local_response(floats(1, 1, 1, 3), -1),
        error="the radius is -1",
    ),
]
