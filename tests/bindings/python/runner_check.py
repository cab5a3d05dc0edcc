"""gearbox.Runner, from the installed wheel."""

import gc
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gearbox
from tests.bindings import support
from tests.bindings.support import CORPUS, Case, case_name, doubling, echo, entries
from tests.conformance.graph import Graph, Tensor, op
from tests.conformance.serialize import serialize
from tests.support import bundles

X = np.arange(6, dtype=np.float32).reshape(2, 3)
XNNPACK = {"name": "xnnpack", "tflite_settings": {"delegate": "XNNPACK"}}
CPU = {"name": "plain", "tflite_settings": {"disable_default_delegates": True}}
FOR_EVER = 2**31 - 1


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    """Makes a policy that prefers a vendor's delegate with these options."""
    library = support.compile_delegate(tmp_path_factory.mktemp("vendor"))

    def policy(options, **fields):
        candidate = {"name": "vendor", "external": {"path": library, "options": options}}
        return {"policy_version": 1, "candidates": [candidate, XNNPACK], **fields}

    return policy


@pytest.mark.parametrize("folder", CORPUS, ids=case_name)
def test_the_corpus(folder):
    case = Case(folder)
    shapes = dict(enumerate(array.shape for array in case.inputs))
    with gearbox.Runner(case.model, signature=case.signature, input_shapes=shapes) as runner:
        case.check(runner.run(*case.inputs))


def test_inputs_and_outputs_go_by_position_or_by_name():
    runner = gearbox.Runner(entries())
    assert_array_equal(runner.run(X), [2 * X])
    assert_array_equal(runner.run({"x": X})["y"], 2 * X)
    x = runner.inputs["x"]
    assert (x.name, x.dtype, x.shape, x.declared_shape) == ("x", np.float32, (2, 3), (-1, 3))
    assert runner.inputs[0] is x
    with pytest.raises(KeyError, match=r"no 'z' among \['x'\]"):
        runner.inputs["z"]
    with pytest.raises(gearbox.InvalidError, match=r"are \['x'\], and not \['z'\]"):
        runner.run({"z": X})
    with pytest.raises(gearbox.InvalidError, match="but 2 were given"):
        runner.run(X, X)


def test_signatures():
    runner = gearbox.Runner(entries())
    assert runner.signature_keys == ["double", "echo", "real"]
    real = runner.signature("real")
    assert (real.inputs[0].scale, real.inputs[0].zero_point) == (0.5, -3)
    [words] = runner.signature("echo").run(["é", b"a\0"])
    assert words.tolist() == ["é".encode(), b"a\0"]
    del runner
    assert real.run([7])[0] == 5


@pytest.mark.parametrize("rows", [2, 1000, 100_000])
def test_results_are_the_callers_and_inputs_are_left_alone(rows):
    runner = gearbox.Runner(entries())
    first, second = np.random.default_rng(0).random((2, rows, 3), np.float32)
    first.flags.writeable = False
    kept = second.copy()
    results = [runner.run(x)[0] for x in (first, second, first[:1], second)]
    runner.close()
    for result, x in zip(results, (first, kept, first[:1], kept), strict=True):
        assert_array_equal(result, 2 * x)
    assert_array_equal(second, kept)


def test_large_arrays_are_not_copied():
    """A page of the runner's own tensors would become resident if it were written."""

    def resident():
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    x = np.ones((4 << 20, 3), np.float32)
    runner = gearbox.Runner(entries(), input_shapes={0: x.shape})
    before = resident()
    [y] = runner.run(x)
    assert resident() - before < 1.5 * y.nbytes
    assert (y == 2).all()


def test_every_layout_of_an_array_gives_the_same():
    runner = gearbox.Runner(entries())
    x = np.random.default_rng(0).random((2000, 3), np.float32)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    layouts = [np.asfortranarray(x), np.repeat(x, 2, axis=0)[::2], x.astype(">f4"), unaligned]
    for same in [x, *layouts, x.astype(np.float64), x.tolist(), pickle.loads(pickle.dumps(x))]:
        assert_array_equal(runner.run(same)[0], 2 * x)
    assert runner.run(x[:0])[0].shape == (0, 3)


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("float32", np.uint8([1, 2]), "is float32, and not uint8"),
        ("int8", np.uint8([1, 2]), "is int8, and not uint8"),
        ("int32", [1.5, 2], "is int32, and not float64"),
        ("int8", [1, 200], "values from -128 to 127"),
        ("int4", np.int8([1, 8]), "values from -8 to 7"),
        ("bool", [1, 2], "is bool, and not int64"),
        ("float32", ["a", "b"], "is float32, and not <U1"),
        ("float32", None, "is float32, and not object"),
        ("string", [1, 2], "holds strings, and not int"),
        ("float32", [1.0, 2, 3], r"has the shape \(2,\), and not \(3,\)"),
        ("float32", [[1.0, 2]], r"has the shape \(2,\), and not \(1, 2\)"),
    ],
)
def test_a_value_whose_meaning_would_change_is_refused(kind, value, message):
    with pytest.raises(gearbox.InvalidError, match=f"^input 0 .*{message}"):
        gearbox.Runner(echo(kind, 2)).run(value)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("int4", np.int8([-8, 7, -1])),
        ("uint4", np.uint8([0, 15, 9])),
        ("int2", np.int8([-2, 1, 0, -1, 1])),
        ("bool", np.array([True, False])),
        ("float16", np.float16([1.5, -2])),
        ("bfloat16", np.array([1.5, -2], ml_dtypes.bfloat16)),
        ("int64", np.int64([2**62 + 1])),
        ("complex64", np.complex64([1 + 2j])),
    ],
)
def test_types(kind, values):
    [result] = gearbox.Runner(echo(kind, len(values))).run(values)
    assert_array_equal(result, values, strict=True)


def test_packed_values_are_in_the_order_that_kernels_read():
    stored = Tensor("int4", (3,), scale=0.5)
    runner = gearbox.Runner(serialize(Graph(op("DEQUANTIZE", stored, out="float32"))))
    assert_array_equal(runner.run([-8, 7, 1])[0], [-4, 3.5, 0.5])


def test_a_fixed_dimension_changes_only_when_asked():
    runner = gearbox.Runner(entries())
    runner.inputs[0].resize((1, 2))
    runner.allocate()
    assert runner.outputs[0].shape == (1, 2)
    assert_array_equal(runner.run([[1, 2]])[0], [[2, 4]])
    for shape in [(-1, 2), (2**32 + 1, 2), (1.5, 2)]:
        with pytest.raises(gearbox.InvalidError, match="is no shape"):
            runner.inputs[0].resize(shape)


def test_an_output_whose_shape_depends_on_the_data():
    runner = gearbox.Runner(support.count_up())
    for count in [3, 5000, 5000, 90_000, 2000, 0]:
        assert_array_equal(runner.run(count)[0], np.arange(count))


def test_variables_last_until_they_are_reset():
    runner = gearbox.Runner(support.counter())
    assert [runner.run([[2]])[0].item() for _ in range(3)] == [2, 4, 6]
    runner.reset_state()
    assert runner.run([[2]])[0].item() == 2


def test_what_is_carried_over_is_left_out_of_a_run():
    runner = gearbox.Runner(support.accumulator())
    assert len(runner.run([1, 2], [0, 0])) == 2
    with pytest.raises(gearbox.InvalidError, match="is not carried over"):
        runner.inputs["before"].read_state()
    runner.carry_over(runner.outputs["total"], runner.inputs["before"])
    runner.run([1, 2])
    assert runner.run({"x": [1, 2]})["twice"].tolist() == [4, 8]
    assert runner.inputs["before"].read_state().tolist() == [2, 4]
    runner.inputs["before"].write_state([10, 10])
    assert_array_equal(runner.run([1, 2]), [[22, 24]])
    other = gearbox.Runner(support.accumulator())
    with pytest.raises(gearbox.InvalidError, match="must belong to this runner"):
        runner.carry_over(runner.outputs["total"], other.inputs["before"])


def test_settings_are_a_dict_a_path_or_bytes(tmp_path):
    policy = {"policy_version": 1, "candidates": [CPU]}
    path = tmp_path / "é.json"
    path.write_text(json.dumps(policy))
    for settings in [policy, path, str(path), path.read_bytes()]:
        assert gearbox.Runner(entries(), settings).record()["candidate"] == "plain"


def test_errors_have_kinds(tmp_path):
    with pytest.raises(gearbox.UnavailableError, match="absent"):
        gearbox.Runner(tmp_path / "absent.tflite")
    with pytest.raises(gearbox.InvalidError):
        gearbox.Runner(b"no model at all")
    with pytest.raises(gearbox.InvalidError, match="holds a NUL"):
        gearbox.Runner("model\0.tflite")
    with pytest.raises(gearbox.UnsupportedError, match="Unknown"):
        gearbox.Runner(serialize(Graph(op("Unknown", Tensor(shape=(1,))))))
    with pytest.raises(gearbox.OverLimitError):
        gearbox.Runner(entries()).inputs[0].resize((2**30, 3))
    with pytest.raises(ValueError, match="delegat"):
        gearbox.Runner(entries(), {"delegat": "GPU"})
    with pytest.raises(TypeError, match="no option 'thread'"):
        gearbox.Runner(entries(), thread=2)
    with pytest.raises(gearbox.InvalidError, match=r"as in 'app\.tier'"):
        gearbox.Runner(entries(), attributes={"tier": "free"})


def test_a_closed_runner_refuses_everything():
    with gearbox.Runner(entries()) as runner:
        real, x = runner.signature("real"), runner.inputs[0]
        runner.run(X)
    runner.close()
    for call in [lambda: runner.run(X), lambda: real.run([1]), runner.record, lambda: x.shape]:
        with pytest.raises(gearbox.InvalidError, match="the runner is closed"):
            call()


def test_a_runner_ends_with_its_last_reference():
    gc.disable()
    try:
        runner = gearbox.Runner(entries(), on_event=print)
        runner.signature("echo").run(["a", "b"])
        session = weakref.ref(runner._session)
        del runner
        assert session() is None
    finally:
        gc.enable()


def test_runs_leak_no_reference():
    runner, x = gearbox.Runner(entries()), np.ones((2000, 3), np.float32)
    runner.run(x)
    before = sys.getrefcount(x), sys.getallocatedblocks()
    for _ in range(2000):
        runner.run(x)
    assert sys.getrefcount(x) == before[0]
    assert sys.getallocatedblocks() < before[1] + 500


@pytest.mark.parametrize("options", ["crash:create", "crash:apply", "crash:invoke", "offset:1"])
def test_the_process_survives_a_bad_delegate(vendor, options):
    events = []
    runner = gearbox.Runner(doubling(), vendor(options), on_event=events.append)
    assert_array_equal(runner.run(X)[0], 2 * X)
    assert runner.record()["verdicts"][0]["isolated"]
    assert (events[0]["kind"], events[0]["candidate"]) == ("validated", "vendor")
    assert events[0]["outcome"] == ("crashed" if "crash" in options else "wrong")
    assert (events[-1]["kind"], events[-1]["candidate"]) == ("selected", "xnnpack")


def test_a_failure_in_a_run_falls_back_with_the_callers_arrays(vendor):
    x = np.ones((5000, 3), np.float32)
    policy = vendor("fail:invoke", validation={"enabled": False})
    runner = gearbox.Runner(doubling(), policy, input_shapes={0: x.shape})
    assert runner.record()["candidate"] == "vendor"
    assert_array_equal(runner.run(x)[0], 2 * x)
    assert runner.record()["candidate"] == "xnnpack"


def test_samples_reach_validation(vendor):
    events = []
    gearbox.Runner(doubling(), vendor(""), samples=[[X], [X[0]]], on_event=events.append)
    assert [event["kind"] for event in events] == ["warning", "validated", "selected"]
    assert "sample 1 is not used" in events[0]["reason"]


def test_a_listener_may_call_the_runner_and_may_fail(caplog):
    seen, runners = queue.SimpleQueue(), []

    def on_event(event):
        seen.put(runners[0].run(X)[0])

    runners.append(gearbox.Runner(entries(), on_event=on_event))
    assert "on_event failed" in caplog.text
    runners[0].replace_settings({"policy_version": 1, "candidates": [CPU]})
    assert_array_equal(seen.get(timeout=30), 2 * X)
    runners[0].close()


def test_attributes_decide_again():
    rule = {"when": [{"variable": "app.saving", "equals": "true"}], "deny": ["xnnpack"]}
    policy = {"policy_version": 1, "candidates": [XNNPACK, CPU], "rules": [rule]}
    runner = gearbox.Runner(entries(), policy, attributes={"app.saving": True})
    assert runner.record()["candidate"] == "plain"
    runner.update_attributes({"app.saving": None})
    runner.trim_memory()
    assert_array_equal(runner.run(X)[0], 2 * X)
    assert runner.record()["candidate"] == "xnnpack"


def test_other_threads_go_on_during_a_run_and_can_cancel_it():
    runner, is_over = gearbox.Runner(support.loop()), threading.Event()

    def cancel():
        while not is_over.wait(0.01):
            runner.cancel()

    thread = threading.Thread(target=cancel)
    thread.start()
    try:
        with pytest.raises(gearbox.CancelledError):
            runner.run(FOR_EVER, timeout=60)
    finally:
        is_over.set()
        thread.join()
    with pytest.raises(gearbox.DeadlineExceededError):
        runner.run(FOR_EVER, timeout=0.01)
    assert runner.run(5)[0] == 5


def test_a_signal_interrupts_the_wait_for_another_threads_run():
    runner, outcomes = gearbox.Runner(support.loop()), []

    def run_until_cancelled():
        with pytest.raises(gearbox.CancelledError) as raised:
            runner.run(FOR_EVER, timeout=60)
        outcomes.append(raised.type)

    def run_until_interrupted():
        threading.Timer(0.5, signal.raise_signal, [signal.SIGUSR1]).start()
        while thread.is_alive():
            runner.run(np.array(1, np.int32))

    # SIGINT itself is ignored in a job that a script has put in the background.
    handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    thread = threading.Thread(target=run_until_cancelled)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            run_until_interrupted()
        assert not outcomes
    finally:
        signal.signal(signal.SIGUSR1, handler)
        while thread.is_alive():
            runner.cancel()
            thread.join(0.01)
    assert outcomes == [gearbox.CancelledError]


def test_threads_may_share_a_runner_even_while_it_is_closed():
    runner, problems = gearbox.Runner(entries()), []

    def work(rows):
        x = np.full((rows, 3), rows, np.float32)
        try:
            while True:
                assert_array_equal(runner.run(x)[0], 2 * x)
                runner.record()
        except Exception as error:
            problems.append(str(error))

    threads = [threading.Thread(target=work, args=[rows]) for rows in (1, 700, 3000)]
    for thread in threads:
        thread.start()
    time.sleep(0.3)
    runner.close()
    for thread in threads:
        thread.join()
    assert problems == ["the runner is closed"] * 3


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_goes_on_using_the_runner():
    runner = gearbox.Runner(entries(), threads=2)
    runner.run(X)
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(0 if (runner.run(X)[0] == 2 * X).all() else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_python_exits_with_a_runner_open_and_a_validation_under_way(vendor, tmp_path):
    (tmp_path / "model.tflite").write_bytes(doubling())
    (tmp_path / "policy.json").write_text(json.dumps(vendor("", startup="INSTANT"), default=str))
    script = "import gearbox; r = gearbox.Runner('model.tflite', 'policy.json', on_event=id)"
    assert support.run(sys.executable, "-c", script, cwd=tmp_path, timeout=60).stderr == ""


def test_a_model_outlives_its_bytes_and_its_bundle():
    bundle = gearbox.Bundle(bundles.zipped({"a.tflite": entries(), "labels.txt": b"one\0two"}))
    assert bundle.names == ["a.tflite", "labels.txt"]
    assert bundle.read("labels.txt") == b"one\0two"
    with pytest.raises(gearbox.Error, match="absent"):
        bundle.read("absent")
    contents = bytearray(entries())
    runners = [gearbox.Runner(bundle.model()), gearbox.Runner(contents)]
    contents[:] = bytes(len(contents))
    del bundle
    gc.collect()
    for runner in runners:
        assert_array_equal(runner.run(X)[0], 2 * X)


def test_an_experiments_events_are_exported_and_acknowledged(tmp_path):
    experiment = {"key": "trial", "arms": [{"name": "first"}, {"name": "second"}]}
    policy = {"policy_version": 1, "candidates": [XNNPACK], "experiments": [experiment]}
    options = {"arms": {"trial": "second"}, "dimensions": {"version": 3.2}, "state_dir": tmp_path}
    with gearbox.Runner(entries(), policy, **options) as runner:
        runner.run(X)
        runner.log_metric("taps", 4, better="higher", per_device="total")
    lines = gearbox.export_events(tmp_path)
    assert all(word in lines for word in ['"second"', "3.2", "taps:higher:total"])
    gearbox.acknowledge_events(tmp_path, lines)
    assert gearbox.export_events(tmp_path) == ""


def test_a_stored_update_is_used_by_the_next_runner(tmp_path):
    shipped = {"policy_version": 1, "revision": 1, "candidates": [XNNPACK]}
    update = {"policy_version": 1, "revision": 2, "candidates": [CPU]}
    assert gearbox.store_update(update, shipped, state_dir=tmp_path) == "stored"
    assert gearbox.store_update(update, shipped, state_dir=tmp_path) == "already_held"
    assert gearbox.Runner(entries(), shipped, state_dir=tmp_path).record()["candidate"] == "plain"
    assert gearbox.export_update_events(tmp_path) != ""


def test_crashes_of_the_process_lead_to_a_quarantine(vendor, tmp_path):
    (tmp_path / "model.tflite").write_bytes(doubling())
    policy = json.dumps(vendor("crash:apply", validation={"enabled": False}), default=str)
    script = f"import gearbox; gearbox.Runner('model.tflite', {policy.encode()}, state_dir='.')"
    command = [sys.executable, "-c", script]
    statuses = [subprocess.run(command, cwd=tmp_path).returncode for _ in range(3)]
    assert statuses == [-signal.SIGABRT, 0, 0]  # Its second chance is in a child.
    assert [found["candidate"] for found in gearbox.list_quarantines(tmp_path)] == ["vendor"]
    gearbox.clear_quarantines(tmp_path, "vendor")
    assert gearbox.list_quarantines(tmp_path) == []
