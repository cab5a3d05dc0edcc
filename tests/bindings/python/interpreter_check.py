"""gearbox.interpreter, beside LiteRT's own module."""

import inspect
import json

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from numpy.testing import assert_allclose, assert_array_equal

from gearbox import interpreter as ours
from tests.bindings import support
from tests.bindings.support import CORPUS, DEMO, Case, case_name, entries
from tests.conformance.graph import Graph, Tensor, const, op
from tests.conformance.serialize import serialize

X = np.arange(6, dtype=np.float32).reshape(2, 3)
both = pytest.mark.parametrize("api", [litert, ours], ids=["litert", "gearbox"])


def plain(value):
    """For comparing, with the types of arrays."""
    if isinstance(value, dict):
        return [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, list):
        return [plain(item) for item in value]
    return (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value


def allocated(api, model=None, **options):
    interpreter = api.Interpreter(model_content=model or entries(), **options)
    interpreter.allocate_tensors()
    return interpreter


def double(interpreter):
    interpreter.set_tensor(0, X)
    interpreter.invoke()
    return interpreter.get_tensor(1)


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    return support.compile_delegate(tmp_path_factory.mktemp("vendor"))


def test_every_public_name_is_there_with_the_same_parameters():
    def parameters(function):
        return [
            (p.name, getattr(p.default, "name", p.default))
            for p in inspect.signature(function).parameters.values()
            if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)
        ]

    defined = [
        n for n, v in vars(litert).items() if getattr(v, "__module__", "") == litert.__name__
    ]
    assert sorted(name for name in defined if name[0] != "_") == sorted(ours.__all__)
    assert parameters(ours.load_delegate) == parameters(litert.load_delegate)
    for name in ["Delegate", "Interpreter", "InterpreterWithCustomOps", "SignatureRunner"]:
        for method, function in inspect.getmembers(getattr(litert, name), inspect.isfunction):
            if method[0] != "_" or method in ("__init__", "__call__"):
                assert parameters(getattr(getattr(ours, name), method)) == parameters(function)
    members = [{m.name: m.value for m in api.OpResolverType} for api in (ours, litert)]
    assert members[0] == members[1]


@pytest.mark.parametrize("folder", CORPUS, ids=case_name)
def test_the_corpus(folder):
    case = Case(folder)
    interpreter = ours.Interpreter(model_path=case.model)
    if case.signature:
        names = interpreter.get_signature_list()[case.signature]["inputs"]
        inputs = dict(zip(names, case.inputs, strict=True))
        case.check(list(interpreter.get_signature_runner(case.signature)(**inputs).values()))
        return
    inputs = list(zip(interpreter.get_input_details(), case.inputs, strict=True))
    for detail, array in inputs:
        interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for detail, array in inputs:
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    case.check([interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()])


MODELS = [DEMO, *(folder for folder in CORPUS if folder.parent.name == "models")]


@pytest.mark.parametrize("folder", MODELS, ids=case_name)
def test_a_model_is_described_as_litert_describes_it(folder):
    actual, expected = (api.Interpreter(folder / "model.tflite") for api in (ours, litert))
    for name in ["get_input_details", "get_output_details", "get_signature_list", "num_subgraphs"]:
        assert plain(getattr(actual, name)()) == plain(getattr(expected, name)())
    assert plain(actual._get_ops_details()) == plain(expected._get_ops_details())
    # LiteRT's kernels add tensors of their own after the model's.
    tensors = actual.get_tensor_details()
    assert plain(tensors) == plain(expected.get_tensor_details()[: len(tensors)])
    written = {index for node in actual._get_ops_details() for index in node["outputs"]}
    weights = [node["inputs"][1] for node in actual._get_ops_details() if "CONV" in node["op_name"]]
    for index in set(weights[:3]) - written:
        assert_array_equal(actual.get_tensor(index), expected.get_tensor(index), strict=True)


@both
def test_a_path_in_bytes_and_more_threads_than_a_runner_takes(api):
    interpreter = api.Interpreter(bytes(DEMO / "model.tflite"), num_threads=300)
    interpreter.allocate_tensors()
    assert interpreter._get_op_details(0)["op_name"] == "CONV_2D"


@both
def test_resizing(api):
    interpreter = api.Interpreter(model_content=entries())
    for rows in [4, 3000, 1]:
        interpreter.resize_tensor_input(0, [rows, 3], strict=True)
        assert interpreter.get_input_details()[0]["shape"].tolist() == [rows, 3]
        interpreter.allocate_tensors()
        assert interpreter.get_output_details()[0]["shape"].tolist() == [rows, 3]
        interpreter.set_tensor(np.int32(0), np.ones((3, rows), np.float32).T)
        interpreter.invoke()
        assert_array_equal(interpreter.get_tensor(1), np.full((rows, 3), 2))
    with pytest.raises(RuntimeError):
        interpreter.resize_tensor_input(0, [1, 4], strict=True)
    interpreter.resize_tensor_input(0, np.array([1, 4]))


@both
def test_views(api):
    interpreter = allocated(api)
    source, result = interpreter.tensor(0), interpreter.tensor(1)
    for factor in [1, 5]:
        source()[:] = factor * X
        interpreter.invoke()
        assert_array_equal(result(), 2 * factor * X)


def test_a_view_stays_readable_when_its_tensor_moves_and_when_the_interpreter_is_gone():
    interpreter = ours.Interpreter(model_content=entries())
    interpreter.resize_tensor_input(0, [100_000, 3])
    old = interpreter.tensor(0)()
    old[:] = 7
    interpreter.resize_tensor_input(0, [200_000, 3])
    new = interpreter.tensor(0)()
    new[:] = 8
    del interpreter
    assert (old.sum(), new.sum()) == (7 * 300_000, 8 * 600_000)


@both
def test_signatures(api):
    interpreter = api.Interpreter(model_content=entries())
    echo = interpreter.get_signature_runner("echo")
    assert echo.get_input_details()["words"]["dtype"] is np.bytes_
    assert echo(words=np.array(["a", "é"]))["echoed"].tolist() == [b"a", "é".encode()]
    for rows in [1, 2]:
        assert_array_equal(
            interpreter.get_signature_runner("double")(x=X[:rows])["y"], 2 * X[:rows]
        )
    assert_array_equal(interpreter.get_tensor(1), 2 * X)
    real = interpreter.get_signature_runner("real")
    assert real(stored=np.int8([7]))["real"] == 5
    assert interpreter.get_tensor(real.get_output_details()["real"]["index"], 2) == 5


@both
def test_variables(api):
    interpreter = allocated(api, support.counter())
    [source], [total] = interpreter.get_input_details(), interpreter.get_output_details()
    totals = []
    for step in range(3):
        if step == 2:
            interpreter.reset_all_variables()
        interpreter.set_tensor(source["index"], np.float32([[2]]))
        interpreter.invoke()
        totals.append(interpreter.get_tensor(total["index"]).item())
    assert totals == [2, 4, 2]


@both
@pytest.mark.filterwarnings("ignore:Warning. Enabling")
def test_preserving_all_tensors(api):
    squares = op("SQUARE", Tensor(shape=(2, 3)), out=Tensor(name="squares"))
    model = serialize(Graph(op("SQRT", op("MUL", squares, const([4.0])))))
    interpreter = allocated(api, model, experimental_preserve_all_tensors=True)
    indices = {detail["name"]: detail["index"] for detail in interpreter.get_tensor_details()}
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], X)
    interpreter.invoke()
    [output] = interpreter.get_output_details()
    assert_array_equal(interpreter.get_tensor(indices["squares"]), X * X)
    assert_allclose(interpreter.get_tensor(output["index"]), 2 * X, rtol=1e-6)
    if api is ours:
        with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
            allocated(ours, model).get_tensor(indices["squares"])


@both
@pytest.mark.parametrize(
    ("error", "mistake"),
    [
        (ValueError, lambda api: api.Interpreter()),
        (ValueError, lambda api: api.Interpreter("absent.tflite")),
        (ValueError, lambda api: api.Interpreter("a.tflite", entries())),
        (ValueError, lambda api: api.Interpreter(model_content=b"no model at all")),
        (ValueError, lambda api: allocated(api, num_threads=0)),
        (ValueError, lambda api: allocated(api, experimental_op_resolver_type=1)),
        (ValueError, lambda api: allocated(api).set_tensor(0, X.astype(np.float64))),
        (ValueError, lambda api: allocated(api).set_tensor(0, X.ravel())),
        (ValueError, lambda api: allocated(api).set_tensor(0, X[:1])),
        (ValueError, lambda api: allocated(api).set_tensor(99, X)),
        (ValueError, lambda api: allocated(api).get_tensor(99)),
        (ValueError, lambda api: allocated(api).get_tensor(0, 99)),
        (ValueError, lambda api: allocated(api).get_tensor_details(3)),
        (ValueError, lambda api: allocated(api).get_signature_runner()),
        (ValueError, lambda api: allocated(api).get_signature_runner("absent")),
        (ValueError, lambda api: allocated(api).get_signature_runner("double")(z=X)),
        (ValueError, lambda api: allocated(api).resize_tensor_input(0, [[1, 3]])),
        (TypeError, lambda api: api.Interpreter(model_content="model.tflite")),
        (RuntimeError, lambda api: allocated(api, serialize(Graph(op("Odd", Tensor(shape=(1,))))))),
        (OSError, lambda api: api.load_delegate("libabsent.so")),
    ],
)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_mistakes_raise_the_same(api, error, mistake):
    with pytest.raises(error):
        mistake(api)


@both
def test_a_delegate_is_used(api, vendor, tmp_path):
    delegate = api.load_delegate(str(vendor), {"log": tmp_path / "log"})
    interpreter = allocated(api, support.doubling(), experimental_delegates=[delegate])
    (tmp_path / "log").write_text("")
    assert_array_equal(double(interpreter), 2 * X)
    assert "invoke" in (tmp_path / "log").read_text()


def test_a_delegate_says_that_it_has_no_device(vendor):
    with pytest.raises(ValueError, match=r"vendor.*told to fail"):
        ours.load_delegate(str(vendor), {"fail": "create"})


@pytest.mark.parametrize("options", [{"crash": "create"}, {"crash": "invoke"}, {"offset": 1}])
def test_the_process_survives_a_bad_delegate(vendor, options, caplog):
    delegates = [ours.load_delegate(vendor, options)]
    interpreter = allocated(ours, support.doubling(), experimental_delegates=delegates)
    outcome = interpreter.runner.record()["verdicts"][0]["outcome"]
    assert outcome == ("crashed" if "crash" in options else "wrong")
    assert_array_equal(double(interpreter), 2 * X)
    assert interpreter.runner.record()["candidate"] == "xnnpack"
    assert "not using delegate-0" in caplog.text


def test_what_chooses_the_back_end(tmp_path, monkeypatch):
    def back_end(**options):
        return allocated(ours, **options).runner.record()["delegate"]

    assert back_end() == "xnnpack"
    assert back_end(experimental_op_resolver_type=ours.OpResolverType.BUILTIN_REF) == "cpu"
    (tmp_path / "settings.json").write_text(json.dumps({"disable_default_delegates": True}))
    monkeypatch.setenv("GEARBOX_SETTINGS", str(tmp_path / "settings.json"))
    assert back_end() == "cpu"
    assert back_end(settings={"delegate": "XNNPACK"}) == "xnnpack"


@pytest.mark.parametrize("field", ["inputs", "outputs"])
def test_a_model_with_an_index_out_of_range_is_refused(field):
    def edit(model):
        setattr(model.subgraphs[0], field, [99])

    model = serialize(Graph(op("ABS", Tensor(shape=(1,)))), edit=edit)
    interpreter = ours.Interpreter(model_content=model)
    with pytest.raises(ValueError, match="99"):
        interpreter.get_input_details() + interpreter.get_output_details()
    with pytest.raises(ValueError, match="99"):
        interpreter.allocate_tensors()
