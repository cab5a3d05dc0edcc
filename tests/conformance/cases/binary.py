"""Elementwise ops of two operands."""

from tests.conformance.case import Case
from tests.conformance.graph import const, floats, op, quant, quantized, tensor

CASES = [
    Case(
        "add_with_activation",
        op("ADD", floats(2, 3), const(floats(3)), fused_activation_function="RELU"),
        taken_by="xnnpack",
    ),
    Case("add_int8", op("ADD", quantized(2, 9), quantized(9), out=quant("int8", 0.1, 3))),
    Case("add_wraps", op("ADD", tensor([2**31 - 1]), [1]), expected=[[-(2**31)]]),
    Case("add_mismatch", op("ADD", floats(2), floats(3)), error="do not broadcast"),
]
