"""Models that runtime/writer makes from the nodes of a host, which is Gearbox or LiteRT."""

import json
import os
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

from tests.conformance.case import all_cases
from tests.conformance.graph import Graph, Tensor, const, floats, op, quantized, variable
from tests.conformance.serialize import encode_values, find_options_table, serialize
from tests.support.sanitisers import is_sanitised

ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("GEARBOX_SHARED", ROOT.parent / "shared"))
ROWS = re.findall(
    r"^GEARBOX_(CALLER_)?OPTIONS\((\w+)",
    (ROOT / "runtime/loader/options_table.inc").read_text(),
    re.M,
)
CALLED_COMPOSITES = {"composite_nested_too_deep_to_inline", "composite_returns_its_argument"}
CALLERS = {name for caller, name in ROWS if caller}
OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPE_NAMES = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}


def primary(model):
    return schema.Model.GetRootAs(model).Subgraphs(0)


def op_names(model):
    root, graph = schema.Model.GetRootAs(model), primary(model)
    indices = {graph.Operators(i).OpcodeIndex() for i in range(graph.OperatorsLength())}
    return {OP_NAMES[root.OperatorCodes(i).BuiltinCode()] for i in indices}


def calls_subgraphs(model):
    return bool(op_names(model) & CALLERS)


def save(folder, model, inputs=()):
    folder.mkdir(parents=True)
    (folder / "model.tflite").write_bytes(model)
    graph = primary(model)
    for index, array in enumerate(inputs):
        type = TYPE_NAMES[graph.Tensors(graph.Inputs(index)).Type()]
        (folder / f"input_{index}.shape").write_text(" ".join(map(str, array.shape)))
        (folder / f"input_{index}.bin").write_bytes(encode_values(array, type))
    return folder


def conformance_models():
    for name, case in all_cases().items():
        # The writer refuses variants, which is what lists are.
        if case.error is None and not name.startswith("lists/"):
            yield name, case.model, case.inputs


def corpus_models(part):
    if not (SHARED / "corpus" / part).is_dir():
        pytest.skip(f"needs {SHARED / 'corpus' / part}")
    load_inputs = runpy.run_path(str(SHARED / "tools/check_corpus.py"))["load_inputs"]
    for case in sorted((SHARED / "corpus" / part).iterdir()):
        facts = json.loads((case / "case.json").read_text())
        if "signature" not in facts:  # Its inputs are not those of the primary subgraph.
            yield case.name, (case / "model.tflite").read_bytes(), load_inputs(case, facts)


@pytest.fixture(scope="module", params=["conformance", "ops", "converter", "models"])
def models(request, tmp_path_factory):
    """The bytes of each model, by the folder that has it and its inputs."""
    root = tmp_path_factory.mktemp(request.param)
    found = conformance_models() if request.param == "conformance" else corpus_models(request.param)
    return {save(root / name, model, inputs): model for name, model, inputs in found}


@pytest.fixture
def round_trip(built):
    def run(mode, folders):
        command = [built("tests/writer/round_trip"), mode, *folders]
        lines = subprocess.check_output(command, errors="replace", timeout=600).splitlines()
        return dict(zip(folders, lines, strict=True))

    return run


@pytest.fixture
def copy_in_litert(built):
    """Writes a folder's copy.tflite. Returns "ok", the writer's refusal, or None for LiteRT's."""
    library = str(built("tests/writer/libwriting_delegate.so"))
    if is_sanitised(library):
        pytest.skip("Python cannot load a library that was built with the sanitisers")

    def copy(folder, **options):
        model = (folder / "model.tflite").read_bytes()
        graph = primary(model)
        options["path"] = folder / "copy.tflite"
        options["inputs"] = " ".join(str(graph.Inputs(i)) for i in range(graph.InputsLength()))
        options["outputs"] = " ".join(str(graph.Outputs(i)) for i in range(graph.OutputsLength()))
        try:
            litert.Interpreter(
                model_content=model, experimental_delegates=[litert.load_delegate(library, options)]
            )
        except (RuntimeError, ValueError) as error:
            return str(error) if "writer: " in str(error) else None
        return "ok"

    return copy


@pytest.fixture(params=["gearbox", "litert"])
def copy_all(request, round_trip):
    """Has one of the hosts copy models as they are loaded. Leaves out those that it cannot load."""
    if request.param == "gearbox":
        return lambda folders: round_trip("copy", folders)
    copy = request.getfixturevalue("copy_in_litert")
    return lambda folders: {folder: said for folder in folders if (said := copy(folder))}


def failures(results):
    return [f"{folder}: {said}" for folder, said in results.items() if said != "ok"]


def test_whole_models_give_the_same_bits(round_trip, models):
    results = round_trip("whole", models)
    for folder, model in models.items():
        is_inlined = folder.name.startswith("composite") and folder.name not in CALLED_COMPOSITES
        if calls_subgraphs(model) and not is_inlined:
            assert "it calls other subgraphs" in results.pop(folder), folder
    assert failures(results) == []


def test_slices_give_the_same_bits(round_trip, models):
    uncut = CALLERS | {"READ_VARIABLE", "HASHTABLE"}  # Resources stay in their interpreter.
    chosen = [
        folder
        for folder, model in models.items()
        if primary(model).OperatorsLength() > 1 and not op_names(model) & uncut
    ]
    assert chosen
    assert failures(round_trip("slices", chosen)) == []


def test_nodes_that_litert_prepared_give_the_same_bits(round_trip, copy_in_litert, models):
    chosen = [folder for folder, model in models.items() if not calls_subgraphs(model)]
    copied = {folder: said for folder in chosen if (said := copy_in_litert(folder, prepare=1))}
    assert len(copied) > 0.9 * len(chosen)
    assert failures(copied) == []
    assert failures(round_trip("compare", copied)) == []


def plain(value):
    """A table of the schema's object API as dictionaries and lists."""
    if hasattr(value, "Pack"):
        return {name: plain(field) for name, field in vars(value).items()}
    if isinstance(value, list | np.ndarray):
        return [plain(item) for item in value]
    return value


def parse(path):
    return plain(schema.ModelT.InitFromPackedBuf(path.read_bytes()))


def with_options(name, table):
    """A model of one node, which could not be prepared."""
    suffix, tag, _ = find_options_table(name)

    def edit(model):
        setattr(model.subgraphs[0].operators[0], f"builtinOptions{suffix}Type", tag)
        setattr(model.subgraphs[0].operators[0], f"builtinOptions{suffix}", table)

    # From this version on, a host shows quant_spec.
    version = 15 if name == "FULLY_CONNECTED" else 1
    return serialize(Graph(op(name, floats(2, 3), version=version)), edit=edit)


def variations(kind):
    """For each field, a table in which it alone is changed. Lists and names all differ."""
    for changed in vars(kind()):
        table = kind()
        for position, (field, value) in enumerate(vars(kind()).items()):
            if value is None:
                value = field if kind is schema.VarHandleOptionsT else [position + 1, position + 9]
            elif field == "idxOutType":  # LiteRT reads any other type as int32.
                value = schema.TensorType.INT64
            elif field == changed:
                value = not value if isinstance(value, bool) else value + 1
            setattr(table, field, value)
        yield changed, table


def test_every_field_of_every_option_is_kept(copy_all, tmp_path):
    folders = [
        save(tmp_path / name / field, with_options(name, table))
        for caller, name in ROWS
        if not caller
        for field, table in variations(find_options_table(name)[2])
    ]
    results = copy_all(folders)
    assert len(results) > 0.9 * len(folders)
    assert failures(results) == []
    for folder in results:
        before, after = (
            parse(folder / file)["subgraphs"][0]["operators"][0]
            for file in ("model.tflite", "copy.tflite")
        )
        for union in ("builtinOptions", "builtinOptions2"):
            assert after[union] == before[union], folder


def test_an_op_with_options_that_are_not_written_is_refused(round_trip, tmp_path):
    folders = []
    for name in set(OP_NAMES.values()) - {name for caller, name in ROWS if not caller}:
        try:
            table = find_options_table(name)[2]()
        except ValueError:
            continue
        if vars(table) and name not in CALLERS:
            folders.append(save(tmp_path / name, with_options(name, table)))
    assert folders
    for folder, said in round_trip("copy", folders).items():
        assert "options that Gearbox does not read" in said, folder


def test_a_resource_cannot_cross_a_cut(round_trip, tmp_path):
    handle = op("VAR_HANDLE", out="resource", shared_name="v")
    value = floats(2)
    assign = op("ASSIGN_VARIABLE", handle, value, out=[])
    graph = Graph(op("READ_VARIABLE", handle, out="float32"), effects=[assign])
    folder = save(tmp_path / "model", serialize(graph), [value.data])
    assert round_trip("whole", [folder]) == {folder: "ok"}
    assert "is a resource" in round_trip("slices", [folder])[folder]


def test_blocks_keep_their_shape(copy_all, tmp_path):
    blocks = {"block_scales": const(floats(2, 2)), "block_shape": (1, 32)}
    weights = const(quantized(2, 64, type="int4", scale=None), name="weights", **blocks)
    folder = save(tmp_path / "model", serialize(Graph(op("Unknown", weights, out="float32"))))
    assert copy_all([folder]) == {folder: "ok"}
    tensors = parse(folder / "copy.tflite")["subgraphs"][0]["tensors"]
    details = next(t for t in tensors if t["name"] == b"weights")["quantization"]["details"]
    assert details["blockShape"] == [1, 32]
    assert tensors[details["scales"]]["shape"] == [2, 2]


def test_tensors_and_operators_are_described_as_before(copy_all, tmp_path):
    scales = const(floats(2, 2, type="float16", name="scales"))
    node = op(
        "Unknown",
        quantized(1, 3, zero_point=-3, shape_signature=(-1, 3), name="per-tensor"),
        None,
        const(quantized(3, 2, scale=[0.5, 0.25], zero_point=[1, 2], axis=1, name="per-channel")),
        const(quantized(2, 64, type="int4", scale=None), block_size=32, block_scales=scales),
        const(quantized(2, 2, scale=None), name="multi-axis"),
        const(np.diag(np.arange(1, 5, dtype="float32")), sparse_blocks=(2, 2)),
        variable(3, name="state"),
        out="float32",
        custom_options=b"abc",
        intermediates=[Tensor("int16", scale=0.125)],
    )

    def edit(model):
        tensors = {tensor.name: tensor for tensor in model.subgraphs[0].tensors}
        blockwise = next(t for t in tensors.values() if t.type == schema.TensorType.INT4)
        blockwise.quantization.quantizedDimension = 1
        details = schema.MultiAxisQuantizationT()
        details.scales, details.zeroPoints = list(tensors).index("scales"), -1
        details.quantizedDimensions = [0, 1]
        quantization = tensors["multi-axis"].quantization = schema.QuantizationParametersT()
        quantization.detailsType = schema.QuantizationDetails.MultiAxisQuantization
        quantization.details = details

    def describe(path):
        model = parse(path)
        graph = model["subgraphs"][0]
        for tensor in graph["tensors"]:
            tensor["buffer"] = model["buffers"][tensor["buffer"]]["data"]
            del tensor["hasRank"]
            for level in (tensor["sparsity"] or {}).get("dimMetadata", []):
                del level["arrayIndicesType"]  # The C ABI shows all widths as int.
        return model["operatorCodes"], graph["tensors"], graph["operators"]

    folder = save(
        tmp_path / "model",
        serialize(Graph(op("ADD", node, node, version=2, pot_scale_int16=False)), edit=edit),
    )
    assert copy_all([folder]) == {folder: "ok"}
    assert describe(folder / "copy.tflite") == describe(folder / "model.tflite")

    file = np.fromfile(folder / "copy.tflite", "uint8")
    root = schema.Model.GetRootAs(file)
    buffers = [root.Buffers(i).DataAsNumpy() for i in range(1, root.BuffersLength())]
    assert {(data.ctypes.data - file.ctypes.data) % 16 for data in buffers} == {0}
