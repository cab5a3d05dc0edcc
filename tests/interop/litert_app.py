"""An app on stock LiteRT that loads the plug-in. It has its own process, which may die."""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Launch:
    status: int
    log: str
    # For each run, the outputs or the text of the error.
    results: list
    # How many nodes the plug-in put in the plan.
    partitions: int


def launch(plug_in, folder, model, runs, options, default_delegates=False):
    """Each of `runs` is a list of inputs. One of another shape resizes the model."""
    environment = dict(os.environ)
    if b"__asan_init" in plug_in.read_bytes():
        ask = [os.environ.get("CC", "clang-19"), "-print-file-name=libclang_rt.asan-x86_64.so"]
        environment["LD_PRELOAD"] = subprocess.check_output(ask, text=True).strip()
        environment["ASAN_OPTIONS"] = "detect_leaks=0:exitcode=99:handle_segv=0"
    job = pickle.dumps((str(plug_in), model, runs, options, default_delegates))
    command = [sys.executable, "-P", Path(__file__).resolve()]
    done = subprocess.run(
        command, input=job, cwd=folder, env=environment, capture_output=True, timeout=300
    )
    results, partitions = pickle.loads(done.stdout) if done.stdout else ([], 0)
    return Launch(done.returncode, done.stderr.decode(), results, partitions)


def run_once(interpreter, inputs):
    details = interpreter.get_input_details()
    for detail, array in zip(details, inputs, strict=True):
        interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for detail, array in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def main():
    from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

    plug_in, model, runs, options, default_delegates = pickle.load(sys.stdin.buffer)
    resolver = "AUTO" if default_delegates else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    interpreter = Interpreter(
        model_content=model,
        experimental_delegates=[load_delegate(plug_in, options)],
        experimental_op_resolver_type=OpResolverType[resolver],
    )
    partitions = sum(op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details())
    results = []
    for inputs in runs:
        try:
            results.append(run_once(interpreter, inputs))
        except RuntimeError as error:
            results.append(str(error))
    assert interpreter.get_tensor_details()  # The plug-in adds some that have no type.
    del interpreter
    pickle.dump((results, partitions), sys.stdout.buffer)


if __name__ == "__main__":
    main()
