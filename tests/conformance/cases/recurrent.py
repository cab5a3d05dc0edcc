"""Every case runs several times, so that the state that one run leaves is checked too."""

from functools import partial

import numpy as np

from tests.conformance import case
from tests.conformance.graph import (
    Graph,
    const,
    floats,
    ints,
    op,
    quant,
    quantized,
    rebuilt,
    tensor,
    variable,
)
from tests.conformance.oracle import run_litert
from tests.conformance.serialize import serialize

Case = partial(case.Case, runs=3)

BATCHES, STEPS, INPUTS, CELLS, PROJECTED = 2, 5, 7, 19, 6
FEATURES = {
    "plain": (),
    "coupled": ("coupled",),
    "peephole": ("peephole",),
    "projection": ("projection",),
    "norm": ("norm",),
    "everything": ("coupled", "peephole", "projection", "norm"),
}


def weights(scheme, *shape):
    if scheme == "float32":
        return const(floats(*shape, low=-0.5, high=0.5))
    return const(quantized(*shape, scale=0.004, low=-127))


def bias(scheme, size):
    if scheme == "int8":
        return const(ints(size, low=-5000, high=5000, scale=1e-4))
    return const(floats(size, low=-0.5, high=0.5))


def int16_vector(size, scale):
    return const(quantized(size, type="int16", scale=scale))


def sequence(time_major, size=INPUTS):
    return (STEPS, BATCHES, size) if time_major else (BATCHES, STEPS, size)


def lstm_operands(scheme, features, inputs=INPUTS):
    """The 17 weights and biases, the two states, and the weights for layer normalisation."""
    integer = scheme == "int8"
    outputs = PROJECTED if "projection" in features else CELLS

    def gates(make, count=4, present=True):
        made = [make() if present else None for _ in range(count)]
        return [None, *made[1:]] if "coupled" in features else made

    def peephole():
        return int16_vector(CELLS, 1e-5) if integer else weights(scheme, CELLS)

    def norm():
        return int16_vector(CELLS, 4e-5) if integer else const(floats(CELLS))

    projection = [weights(scheme, outputs, CELLS), bias(scheme, outputs)]
    parameters = [
        *gates(lambda: weights(scheme, CELLS, inputs)),
        *gates(lambda: weights(scheme, CELLS, outputs)),
        *gates(peephole, 3, "peephole" in features),
        *gates(lambda: bias(scheme, CELLS)),
        *(projection if "projection" in features else [None, None]),
    ]
    states = [variable(BATCHES, outputs), variable(BATCHES, CELLS)]
    if integer:
        states = [
            states[0].but(type="int8", scale=1 / 128, zero_point=3),
            states[1].but(type="int16", scale=2**-11),
        ]
    return parameters, states, gates(norm, present="norm" in features)


def lstm(scheme, features=(), time_major=None, changes=None, **options):
    """One step, or a sequence if `time_major` is given. `changes` replaces inputs by place."""
    parameters, states, norms = lstm_operands(scheme, features)
    shape = (BATCHES, INPUTS) if time_major is None else sequence(time_major)
    x = floats(*shape)
    if scheme == "int8":
        x = quantized(*shape, scale=1 / 64, zero_point=-5)
        hidden = quant("int8", 1 / 128, 0 if "projection" in features else 3)
        options["intermediates"] = [*(quant("int16", 2**-12 * n) for n in (1, 2, 1.5, 3)), hidden]
        options["out"] = quant("int8", 1 / 128, 3)
    inputs = [(changes or {}).get(i, t) for i, t in enumerate([x, *parameters, *states, *norms])]
    options.setdefault("fused_activation_function", "TANH")
    if time_major is None:
        return op("LSTM", *inputs, **options)
    return op("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, time_major=time_major, **options)


def both_ways(name, inputs, time_major, merge):
    return op(
        f"BIDIRECTIONAL_SEQUENCE_{name}",
        floats(*sequence(time_major)),
        *inputs,
        out=["float32"] * (1 if merge else 2),
        time_major=time_major,
        merge_outputs=merge,
        fused_activation_function="TANH",
    )


def second_input(kind, scheme, time_major, units, count):
    """A second input and, if it is auxiliary, `count` weight tensors for it."""
    x = floats(*sequence(time_major)) if kind else None
    return [
        x,
        *(weights(scheme, units, INPUTS) if kind == "auxiliary" else None for _ in range(count)),
    ]


def bidirectional_lstm(scheme, time_major, merge, second):
    forward, forward_states, _ = lstm_operands(scheme, ("peephole", "projection"))
    backward, backward_states, _ = lstm_operands(scheme, ("projection",))
    rest = second_input(second, scheme, time_major, CELLS, 8)
    inputs = [*forward, *backward, *forward_states, *backward_states, *rest]
    return both_ways("LSTM", inputs, time_major, merge)


def rnn_operands(scheme, state=None):
    return [
        weights(scheme, CELLS, INPUTS),
        weights(scheme, CELLS, CELLS),
        bias(scheme, CELLS),
        state or variable(BATCHES, CELLS),
    ]


def rnn(scheme, activation="TANH", state=None, **options):
    inputs = [floats(BATCHES, INPUTS), *rnn_operands(scheme, state)]
    return op("RNN", *inputs, fused_activation_function=activation, **options)


def sequence_rnn(scheme, time_major):
    inputs = [floats(*sequence(time_major)), *rnn_operands(scheme)]
    options = {"time_major": time_major, "fused_activation_function": "TANH"}
    return op("UNIDIRECTIONAL_SEQUENCE_RNN", *inputs, **options)


def bidirectional_rnn(scheme, time_major, merge, second):
    rest = second_input(second, scheme, time_major, CELLS, 2)
    return both_ways(
        "RNN", [*rnn_operands(scheme), *rnn_operands(scheme), *rest], time_major, merge
    )


def svdf(scheme, rank=2, memory=4, state_size=24, with_bias=True, **options):
    x, times, state = (
        floats(BATCHES, INPUTS),
        weights(scheme, 6, memory),
        variable(BATCHES, state_size),
    )
    if scheme == "int8":
        x = quantized(BATCHES, INPUTS, scale=1 / 64, zero_point=-5)
        times = const(quantized(6, memory, type="int16", scale=1e-4, low=-9000, high=9000))
        state = state.but(type="int16", scale=1e-3)
        options["out"] = quant("int8", 0.02, -128)
    offsets = bias(scheme, 6 // max(rank, 1)) if with_bias else None
    inputs = [x, weights(scheme, 6, INPUTS), times, offsets, state]
    return op("SVDF", *inputs, rank=rank, fused_activation_function="RELU", **options)


def resized(name, outputs, batch_axis=0):
    """The model is stored with a batch of 1, in its input and in its state."""

    def of_one(t):
        if t.constant or not (t.variable or t.data is not None):
            return t
        shape = list(t.shape)
        shape[0 if t.variable else batch_axis] = 1
        return t.but(shape=tuple(shape))

    return Case(f"{name}_resized", rebuilt(Graph(outputs), of_one), twin=outputs)


def filled_state(size):
    """As converters write it for an open batch size: each run starts from the same state."""
    return op("FILL", [BATCHES, size], 0.25, out=variable(BATCHES, size))


def shared_state():
    state = variable(1, CELLS)
    return [op("ADD", state, floats(CELLS)), rnn("float32", state=state)]


def late_batch():
    """The batch size is known only during a run."""
    x, operands = floats(BATCHES, INPUTS), rnn_operands("float32")
    shape = tensor([BATCHES, INPUTS])
    rows = op("RESHAPE", x, shape)
    graph, twin = (
        op("RNN", rows, *operands[:3], state, fused_activation_function="TANH")
        for state in (variable(1, CELLS), operands[3])
    )
    return Case("rnn_batch_known_late", graph, twin=twin)


def lstm_16x8(name, features, output_scale):
    """LiteRT has no such kernel, so the float layer with the same numbers gives the answer."""
    parameters, states, _ = lstm_operands("int8", features)
    x = quantized(*sequence(False), type="int16", scale=2**-15)
    state = quant("int16", 2**-15)
    for place, unit in (*((11 + gate, x.scale) for gate in range(4)), (16, state.scale)):
        if given := parameters[place]:
            wide = given.data.astype("int64") * 200
            parameters[place] = const(wide, scale=unit * 0.004)
    states = [states[0].but(type="int16", scale=state.scale, zero_point=0), states[1]]
    result = op(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        x,
        *parameters,
        *states,
        out=quant("int16", output_scale),
        intermediates=[state] * 5 if "projection" in features else [],
        fused_activation_function="TANH",
    )

    def as_float(t):
        data = None if t.data is None else np.float32(t.data * t.scale)
        return t.but(type="float32", data=data, scale=None)

    twin = rebuilt(Graph(result), as_float)
    twin.nodes[0].intermediates = []
    (real,) = run_litert(serialize(twin), [twin.inputs[0].data], runs=3)
    return Case(name, result, expected=[np.round(real / output_scale).astype("int16")])


# LiteRT goes wrong on two combinations: a merged batch-major LSTM, and a dynamic time-major RNN.
BIDIRECTIONAL = {
    "split": ("float32", False, False, None),
    "merged": ("float32", True, True, None),
    "auxiliary": ("float32", True, True, "auxiliary"),
    "own_inputs": ("float32", True, False, "backward"),
    "dynamic": ("dynamic", False, False, None),
}
DIAGONALS = {place: weights("float32", CELLS) for place in range(5, 9)}

CASES = [
    *(
        Case(f"sequence_lstm_{scheme}_{name}", lstm(scheme, features, time_major=False))
        for scheme in ("float32", "dynamic", "int8")
        for name, features in FEATURES.items()
        # LiteRT's integer peepholes assume as many outputs as cells.
        if (scheme, name) != ("int8", "everything")
    ),
    Case(
        "sequence_lstm_int8_coupled_peephole_norm",
        lstm("int8", ("coupled", "peephole", "norm"), True),
    ),
    *(
        Case(
            f"sequence_lstm_clipped_{s}",
            lstm(s, ("projection",), True, cell_clip=0.4, proj_clip=0.3),
        )
        for s in ("float32", "dynamic", "int8")
    ),
    Case("sequence_lstm_asymmetric", lstm("dynamic", (), True, asymmetric_quantize_inputs=True)),
    Case("sequence_lstm_relu", lstm("float32", (), True, fused_activation_function="RELU6")),
    Case(
        "sequence_lstm_diagonal",
        lstm("float32", (), True, DIAGONALS, diagonal_recurrent_tensors=True),
    ),
    *(Case(f"lstm_{s}", lstm(s)) for s in ("float32", "dynamic", "int8")),
    Case("lstm_everything", lstm("float32", FEATURES["everything"])),
    Case("lstm_weights_as_input", lstm("float32", changes={2: floats(CELLS, INPUTS)})),
    Case(
        "lstm_constant_state",
        lstm("float32", changes={18: const(floats(BATCHES, CELLS))}),
        error="not a variable",
    ),
    Case(
        "lstm_small_state",
        lstm("float32", changes={19: variable(BATCHES, 3)}),
        error="must have 38 elements",
    ),
    Case("lstm_missing_weights", lstm("float32", changes={5: None}), error="input 5 is missing"),
    Case(
        "lstm_missing_peephole",
        lstm("float32", ("peephole",), changes={9: None}),
        error="input 9 is missing",
    ),
    Case(
        "lstm_wrong_weights",
        lstm("float32", changes={3: weights("float32", CELLS, 2)}),
        error="must have [19, 7]",
    ),
    Case("lstm_negative_clip", lstm("float32", cell_clip=-1.0), error="a clip is -1"),
    Case("lstm_basic", lstm("float32", kernel_type="BASIC"), error="only the FULL kernel"),
    Case(
        "lstm_odd_cell_scale",
        lstm("int8", changes={19: variable(BATCHES, CELLS, type="int16", scale=3e-4)}),
        error="power of two",
    ),
    *(
        Case(f"bidirectional_lstm_{name}", bidirectional_lstm(*how))
        for name, how in BIDIRECTIONAL.items()
    ),
    *(Case(f"rnn_{s}", rnn(s)) for s in ("float32", "dynamic")),
    *(Case(f"rnn_{name.lower()}", rnn("float32", name)) for name in ("NONE", "RELU", "SIGN_BIT")),
    Case("rnn_asymmetric", rnn("dynamic", asymmetric_quantize_inputs=True)),
    Case(
        "rnn_state_as_input", rnn("float32", state=floats(BATCHES, CELLS)), error="not a variable"
    ),
    Case("rnn_small_state", rnn("float32", state=variable(BATCHES, 3)), error="must have [2, 19]"),
    *(
        Case(f"sequence_rnn_{s}_{major:d}", sequence_rnn(s, major))
        for s in ("float32", "dynamic")
        for major in (False, True)
    ),
    *(
        Case(f"bidirectional_rnn_{name}", bidirectional_rnn(*how))
        for name, how in BIDIRECTIONAL.items()
    ),
    *(Case(f"svdf_{s}", svdf(s), runs=6) for s in ("float32", "dynamic", "int8")),
    Case("svdf_no_memory", svdf("float32", rank=1, memory=1, state_size=6, with_bias=False)),
    Case("svdf_asymmetric", svdf("dynamic", asymmetric_quantize_inputs=True)),
    *(resized(f"sequence_lstm_{s}", lstm(s, (), False)) for s in ("float32", "dynamic", "int8")),
    resized("sequence_lstm_time_major", lstm("float32", ("projection",), True), batch_axis=1),
    resized("lstm", lstm("float32")),
    resized("bidirectional_lstm", bidirectional_lstm(*BIDIRECTIONAL["split"])),
    resized("rnn", rnn("float32")),
    resized("sequence_rnn", sequence_rnn("float32", False)),
    resized("bidirectional_rnn", bidirectional_rnn(*BIDIRECTIONAL["split"])),
    *(resized(f"svdf_{s}", svdf(s)) for s in ("float32", "int8")),
    late_batch(),
    Case(
        "sequence_lstm_filled_state",
        lstm("float32", (), False, {18: filled_state(CELLS), 19: filled_state(CELLS)}),
    ),
    Case("rnn_shared_state_resized", shared_state(), error="cannot follow the batch size"),
    lstm_16x8("sequence_lstm_16x8", (), 2**-10),
    lstm_16x8("sequence_lstm_16x8_coupled_peephole", ("coupled", "peephole"), 2**-10),
    lstm_16x8("sequence_lstm_16x8_projection", ("projection",), 2**-10),
    Case("svdf_zero_rank", svdf("float32", rank=0), error="the rank is 0"),
    Case("svdf_uneven_rank", svdf("float32", rank=4), error="does not divide"),
    Case("svdf_small_state", svdf("float32", state_size=23), error="must have [2, 24]"),
]
