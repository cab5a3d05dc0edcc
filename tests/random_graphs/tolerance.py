"""How far apart two right implementations of one op may be, given the very same inputs.

A tolerance is a function of the op's first input that is not constant, and of the expected output.
Each follows from the arithmetic that the op allows. None is fitted to observed errors.
"""

import numpy as np

# The gap between 1 and the next float32: twice the error of one rounding, so it covers both sides.
EPSILON = 2.0**-23
# Vectorised exp, tanh, erf and square roots aim at a few units in the last place, and ops chain
# several. Six of a float's 24 bits are allowed for that.
FUNCTION_ERROR = 64 * EPSILON
# The error of one rounding to float16: relative, and absolute among the subnormals.
HALF_ROUNDING, HALF_UNDERFLOW = 2.0**-11, 2.0**-25
LARGEST_HALF = 65504


def peak(array):
    return float(np.abs(array, dtype="float64").max(initial=0))


def first_operand(node, values):
    """What a tolerance takes as `x`."""
    return next((values[t] for t in node.inputs if t in values), node.inputs[0].data)


def exact(x, y):
    """Moving, choosing and comparing values."""
    return 0


def one_step(x, y):
    """Quantised arithmetic: multipliers are approximated, so a result may round either way."""
    return 1


def rounded(x, y):
    """At most two correctly rounded operations, the first of which the second may square."""
    return 3 * EPSILON * np.abs(y)


def function(x, y):
    """An approximation whose error is relative to its result."""
    return FUNCTION_ERROR * np.abs(y)


def cancelling_function(x, y):
    """An approximation that subtracts terms the size of its argument, or of 1."""
    return FUNCTION_ERROR * (1 + np.abs(x, dtype="float64") + np.abs(y))


def sum_of(terms, magnitude):
    """The bound for adding `terms` products in any order, whose sizes add up to `magnitude`."""
    return (terms + 2) * EPSILON * magnitude


def dequantized(scale):
    """It may be computed as value * scale - zero_point * scale."""
    return lambda x, y: sum_of(2, 2 * 255 * scale)


def summed(x, y):
    terms = x.size / max(y.size, 1)
    return sum_of(terms, terms * peak(x))


def averaged(terms=None):
    return lambda x, y: sum_of(terms or x.size / max(y.size, 1), peak(x))


def running_sum(x, y):
    return sum_of(max(x.shape), max(x.shape) * peak(x))


def normalised(x, y):
    """Softmax and its kin: a function of x - max(x), itself rounded, over a sum along a row."""
    return (FUNCTION_ERROR + sum_of(x.shape[-1], 1) + 2 * EPSILON * peak(x)) * (1 + np.abs(y))


def weighted(terms, gain, bias, quantizes_input):
    """A layer in which an output's weights have sizes that add up to at most `gain`."""

    def tolerance(x, y):
        # Each side may round its input to 8 bits. Moving the zero point to a whole number can
        # bring the error up to a step.
        step = peak(x) / 127 if quantizes_input else 0
        return sum_of(terms, gain * peak(x) + bias) + 2 * step * gain

    tolerance.gain = gain
    # What rounding each product and its few neighbours' sums to float16 may add.
    tolerance.half_products = lambda x: 6 * HALF_ROUNDING * gain * peak(x) + terms * HALF_UNDERFLOW
    return tolerance


def in_half_precision(tolerance):
    """The same bound for a float result that is then rounded to float16, and may overflow."""

    def widened(x, y):
        bound = tolerance(x, y)
        if y.dtype.kind != "f":
            return bound
        bound = bound + getattr(tolerance, "half_products", lambda x: 0)(x)
        size = np.abs(y, dtype="float64") + bound
        return np.where(size > LARGEST_HALF, np.inf, bound + HALF_ROUNDING * size + HALF_UNDERFLOW)

    return widened


def interpolated(x, y):
    """Bilinear resizing, where an error in a position is multiplied by the values' range."""
    extent = sum(x.shape[1:3]) + sum(y.shape[1:3])
    if y.dtype.kind == "f":
        return sum_of(4, peak(x)) + 2 * EPSILON * extent * 2 * peak(x)
    # Integer kernels advance the position in steps with 10 fractional bits.
    return 1 + 2.0**-11 * (sum(y.shape[1:3]) + 2) * 255


def in_domain(array):
    """Whether the bounds hold for these values: back ends may differ on overflow and underflow."""
    if array.dtype.kind != "f":
        return True
    size = np.abs(array)
    return bool(np.all((size == 0) | ((size > 1e-18) & (size < 1e6))))
