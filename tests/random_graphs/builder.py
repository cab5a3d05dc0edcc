"""Grows a graph that is valid both at the shapes in its file and at those it is resized to."""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from tests.conformance.graph import Tensor, const, op

FLOAT = ("float32",)
QUANTIZED = ("int8", "uint8")
ANY = FLOAT + QUANTIZED
SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 13, 17, 33)
# Larger tensors get no further consumers, which keeps every graph quick.
MAX_ELEMENTS = 3000


@dataclass(frozen=True)
class Dim:
    """An axis's length in the file and at run time. A constant can match it only if it is fixed."""

    stored: int
    actual: int

    @property
    def fixed(self):
        return self.stored == self.actual

    @property
    def least(self):
        return min(self.stored, self.actual)

    def map(self, function):
        return Dim(function(self.stored), function(self.actual))


def fixed(*sizes):
    return tuple(Dim(size, size) for size in sizes)


ONE = Dim(1, 1)
DATA_DEPENDENT = Dim(1, -1)


def product(dims):
    return Dim(math.prod(d.stored for d in dims), math.prod(d.actual for d in dims))


def total(dims):
    return Dim(sum(d.stored for d in dims), sum(d.actual for d in dims))


def replaced(shape, axis, *dims):
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def broadcast(a, b):
    """The shape that two broadcast to, or None."""
    rank = max(len(a), len(b))
    pairs = list(zip((ONE,) * (rank - len(a)) + a, (ONE,) * (rank - len(b)) + b, strict=True))
    if any(x != y and ONE not in (x, y) for x, y in pairs):
        return None
    return tuple(y if x == ONE else x for x, y in pairs)


def is_small(shape):
    count = product(shape)
    return DATA_DEPENDENT not in shape and max(count.stored, count.actual) <= MAX_ELEMENTS


class Builder:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.main_type = self.choice(("float32", "float32", "int8", "uint8"))
        self.resizes = self.chance(0.35)
        self.shapes = {}
        # The tensors that later ops may read, and the constants that they may share.
        self.pool = []
        self.constants = {}
        # For each node that depends on an input: how far two right answers may differ.
        self.tolerances = {}
        # Runs of nodes that a back end may compute as one, and tensors that must be outputs.
        self.groups = []
        self.outputs = []

    def chance(self, probability):
        return self.random.random() < probability

    def choice(self, options):
        return self.random.choice(options)

    def between(self, low, high):
        return self.random.randint(low, high)

    def axis_of(self, tensor):
        return self.random.randrange(len(self.shapes[tensor]))

    def spelt(self, axis, rank):
        """An axis counted from either end."""
        return axis - rank if self.chance(0.3) else axis

    def quantization(self, type, scale=None):
        """The fields of a Tensor of this type."""
        if type not in QUANTIZED:
            return {}
        scale = self.random.uniform(0.01, 0.05) if scale is None else np.clip(scale, 1e-3, 1)
        centre = 128 if type == "uint8" else 0
        offset = self.choice((0, -128, self.between(-40, 40), self.between(-40, 40)))
        return {"scale": float(np.float32(scale)), "zero_point": centre + offset}

    def output(self, type, scale=None):
        return Tensor(type, **self.quantization(type, scale))

    def data(self, type, sizes):
        if type not in QUANTIZED:
            return self.numbers.uniform(-2, 2, sizes).astype(type)
        limits = np.iinfo(type)
        return np.asarray(self.numbers.integers(limits.min, limits.max + 1, sizes), type)

    def new_shape(self, rank):
        sizes = [self.choice(SIZES) for _ in range(rank)]
        return tuple(
            Dim(size, self.choice(SIZES) if self.resizes and self.chance(0.4) else size)
            for size in sizes
        )

    def _declare(self, tensor, shape):
        tensor.shape = tuple(d.stored for d in shape)
        if not all(d.fixed for d in shape):
            tensor.shape_signature = tuple(d.stored if d.fixed else -1 for d in shape)
        self.shapes[tensor] = shape
        if tensor.type in ANY and not tensor.constant and shape and is_small(shape):
            self.pool.append(tensor)
        return tensor

    def input(self, type, shape, **quantization):
        data = self.data(type, [d.actual for d in shape])
        return self._declare(
            Tensor(type, data=data, **(quantization or self.quantization(type))), shape
        )

    def shared(self, key, make):
        """Often the result of an earlier call with this key, so that ops share constants."""
        if key not in self.constants or self.chance(0.3):
            self.constants[key] = make()
        return self.constants[key]

    def constant(self, type, sizes, **quantization):
        def make():
            fields = quantization or self.quantization(type)
            tensor = Tensor(type, data=self.data(type, sizes), constant=True, **fields)
            return self._declare(tensor, fixed(*sizes))

        return self.shared((type, tuple(sizes), *quantization.values()), make)

    def literal(self, values):
        """A float32 constant with these values."""
        tensor = const(values, "float32")
        return self._declare(tensor, fixed(*tensor.shape))

    @contextmanager
    def group(self):
        """Marks the nodes added meanwhile as fusible. Later ones read only the group's results."""
        first = len(self.tolerances)
        yield
        nodes = list(self.tolerances)[first:]
        read = {tensor for node in nodes for tensor in node.inputs}
        made = [tensor for node in nodes for tensor in node.outputs]
        self.pool = [t for t in self.pool if not (t in read and t in made)]
        self.outputs += [t for t in made if t not in read]
        self.groups.append(nodes)

    def pick(self, types, ranks=(1, 2, 3, 4, 5), where=lambda shape: True):
        """A tensor whose shape passes `where`: usually a recent one, otherwise a new input."""
        fitting = [
            t
            for t in self.pool
            if t.type in types and len(self.shapes[t]) in ranks and where(self.shapes[t])
        ]
        if fitting and self.chance(0.95):
            return self.choice(fitting[-2:] if self.chance(0.7) else fitting)
        while True:
            shape = self.new_shape(self.choice(ranks))
            if is_small(shape) and where(shape):
                return self.input(self.main_type if self.main_type in types else types[0], shape)

    def add(self, name, inputs, shape, tolerance, out=None, **options):
        """Adds a node. For several outputs, `shape` and `out` are lists."""
        result = op(name, *inputs, out=out, **options)
        several = isinstance(result, list)
        outputs, shapes = (result, shape) if several else ([result], [shape])
        for output, output_shape in zip(outputs, shapes, strict=True):
            self._declare(output, tuple(output_shape))
        self.tolerances[outputs[0].producer] = tolerance
        return result
