"""An app that knows only LiteRT's C API, and loads libtensorflowlite_c.so as bindings do.

    litert_host.py LIBRARY [--vendor PATH OPTIONS] CASE...

Runs cases of the corpus, and prints each one's decision record with the faults of its outputs.
"""

import argparse
import ctypes as c
import json
import os
import sys
from pathlib import Path

import numpy as np

SHARED = Path(os.environ.get("GEARBOX_SHARED", Path(__file__).resolve().parents[3] / "shared"))
TYPES = {1: "f4", 2: "i4", 3: "u1", 4: "i8", 6: "?", 7: "i2", 8: "c8", 9: "i1", 10: "f2"}
TYPES |= {11: "f8", 12: "c16", 13: "u8", 16: "u4", 17: "u2"}


class ExternalOptions(c.Structure):
    _fields_ = (
        ("lib_path", c.c_char_p),
        ("count", c.c_int),
        ("keys", c.c_char_p * 256),
        ("values", c.c_char_p * 256),
        ("insert", c.c_void_p),
    )


class Handle(c.c_void_p):
    """ctypes turns a plain c_void_p into an int, which it then passes in 32 bits."""


class Api:
    def __init__(self, path):
        self.library = c.CDLL(str(path))

    def call(self, result, name, *arguments):
        function = getattr(self.library, name if name[:7] == "Gearbox" else "TfLite" + name)
        function.restype = result
        return function(*arguments)

    def get(self, name, *arguments):
        handle = self.call(Handle, name, *arguments)
        assert handle, name
        return handle

    def do(self, name, *arguments):
        assert self.call(c.c_int, name, *arguments) == 0, name

    def read(self, tensor):
        rank = self.call(c.c_int, "TensorNumDims", tensor)
        shape = [self.call(c.c_int, "TensorDim", tensor, axis) for axis in range(rank)]
        array = np.empty(shape, TYPES[self.call(c.c_int, "TensorType", tensor)])
        self.do("TensorCopyToBuffer", tensor, Handle(array.ctypes.data), c.c_size_t(array.nbytes))
        return array

    def vendor_delegate(self, path, options):
        given = self.call(ExternalOptions, "ExternalDelegateOptionsDefault", path)
        pairs = [pair.split(b":") for pair in options.split(b";") if pair]
        for key, value in pairs:
            self.do("ExternalDelegateOptionsInsert", c.byref(given), key, value)
        return self.get("ExternalDelegateCreate", c.byref(given))

    def run(self, model_path, inputs, signature=None, vendor=None):
        """The outputs, and the decision record."""
        model = self.get("ModelCreateFromFile", os.fsencode(model_path))
        options = self.get("InterpreterOptionsCreate")
        if vendor:
            delegate = self.vendor_delegate(*map(os.fsencode, vendor))
            self.call(None, "InterpreterOptionsAddDelegate", options, delegate)
        interpreter = self.get("InterpreterCreate", model, options)
        self.call(None, "InterpreterOptionsDelete", options)
        self.call(None, "ModelDelete", model)

        kind, entry = "Interpreter", interpreter
        if signature:
            kind = "SignatureRunner"
            entry = self.get("InterpreterGetSignatureRunner", interpreter, signature.encode())

        def keys(side):
            if not signature:
                return range(self.call(c.c_int, f"{kind}Get{side}TensorCount", entry))
            count = self.call(c.c_size_t, f"{kind}Get{side}Count", entry)
            return [self.call(c.c_char_p, f"{kind}Get{side}Name", entry, i) for i in range(count)]

        for key, array in zip(keys("Input"), inputs, strict=True):
            dims = (c.c_int * array.ndim)(*array.shape)
            self.do(f"{kind}ResizeInputTensor", entry, key, dims, array.ndim)
        self.do(f"{kind}AllocateTensors", entry)
        for key, array in zip(keys("Input"), inputs, strict=True):
            tensor = self.get(f"{kind}GetInputTensor", entry, key)
            self.do("TensorCopyFromBuffer", tensor, array.tobytes(), c.c_size_t(array.nbytes))
        self.do(f"{kind}Invoke", entry)
        outputs = [self.read(self.get(f"{kind}GetOutputTensor", entry, k)) for k in keys("Output")]
        record = json.loads(self.call(c.c_char_p, "GearboxInterpreterRecord", interpreter))

        if signature:
            self.call(None, "SignatureRunnerDelete", entry)
        self.call(None, "InterpreterDelete", interpreter)
        if vendor:
            self.call(None, "ExternalDelegateDelete", delegate)
        return outputs, record


def run_case(api, case, vendor):
    """`case` is a folder of the corpus, or a model whose input is in the .npy file beside it."""
    if case.is_file():
        outputs, record = api.run(case, [np.load(case.with_suffix(".npy"))], vendor=vendor)
        return record | {"output": outputs[0].tolist()}
    sys.path.insert(0, str(SHARED / "tools"))
    import check_corpus

    meta = json.loads((case / "case.json").read_text())
    inputs = check_corpus.load_inputs(case, meta)
    outputs, record = api.run(case / "model.tflite", inputs, meta.get("signature"), vendor)
    faults = [
        check_corpus.compare(output, check_corpus.load_array(case, f"expected_{i}"), tolerance)
        for i, (output, tolerance) in enumerate(zip(outputs, meta["tolerance"], strict=True))
    ]
    return record | {"faults": [f"{case.name}: {fault}" for fault in faults if fault]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("--vendor", nargs=2)
    parser.add_argument("cases", nargs="+", type=Path)
    args = parser.parse_args()
    for each in args.cases:
        print(json.dumps(run_case(Api(args.library), each, args.vendor)), flush=True)
