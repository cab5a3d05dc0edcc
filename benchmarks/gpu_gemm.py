"""Compares the GPU delegate's 1x1 convolution and GEMM with CLBlast's SGEMM on the same device.

    ./dev bazel build //tools:gearbox
    ./dev python -m benchmarks.gpu_gemm

Both sides are timed by the wall clock and take turns. Gearbox's time is a whole invocation, with
its upload, bias and download; CLBlast's is the call and the wait, on data that is already there, in
the better of its two layouts for the weights. A ratio below 1 means that Gearbox is faster.
"""

import argparse
import ctypes
import os
import re
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.gpu_support import add_common_flags, describe_device, run_json, write_settings
from tests.conformance.graph import Graph, const, floats, op
from tests.conformance.serialize import serialize

# Name, rows, input channels, output channels. A square number of rows is an image.
CONVOLUTIONS = [
    ("MobileNetV2 112x112", 112 * 112, 32, 16),
    ("MobileNetV2 112x112", 112 * 112, 16, 96),
    ("MobileNetV2 56x56", 56 * 56, 144, 24),
    ("MobileNetV2 28x28", 28 * 28, 32, 192),
    ("MobileNetV2 14x14", 14 * 14, 576, 96),
    ("MobileNetV2 7x7", 7 * 7, 320, 1280),
    ("MobileNetV1 14x14", 14 * 14, 512, 512),
]
PRODUCTS = [
    ("MobileNetV2 classifier", 1, 1280, 1000),
    ("BERT-tiny", 128, 128, 512),
    ("BERT-base attention", 128, 768, 768),
    ("BERT-base up", 128, 768, 3072),
    ("BERT-base down", 128, 3072, 768),
]

Array = NDArray[np.float32]
Pointer = ctypes.c_void_p
Size = ctypes.c_size_t
ALL_DEVICES, DEVICE_NAME, COPY_READ_WRITE = 0xFFFFFFFF, 0x102B, 0x21
ROW_MAJOR, AS_IS, TRANSPOSED = 101, 111, 112


def check(code: int, call: str) -> None:
    if code != 0:
        raise SystemExit(f"{call} failed with {code}")


class ClBlast:
    """CLBlast on the OpenCL device with this name, as `gearbox devices` spells it."""

    def __init__(self, name: str) -> None:
        self.cl = ctypes.CDLL("libOpenCL.so.1")
        self.blast = ctypes.CDLL("libclblast.so.1")
        device = self.find(name)
        self.context = self.create("clCreateContext", None, 1, ctypes.byref(device), None, None)
        self.queue = self.create("clCreateCommandQueue", self.context, device, ctypes.c_uint64(0))

    def find(self, name: str) -> Pointer:
        platforms, devices, count = (Pointer * 32)(), (Pointer * 32)(), ctypes.c_uint()
        check(self.cl.clGetPlatformIDs(32, platforms, ctypes.byref(count)), "clGetPlatformIDs")
        for platform in platforms[: count.value]:
            kinds = ctypes.c_uint64(ALL_DEVICES)
            if self.cl.clGetDeviceIDs(Pointer(platform), kinds, 32, devices, ctypes.byref(count)):
                continue
            for device in map(Pointer, devices[: count.value]):
                text = ctypes.create_string_buffer(1024)
                self.cl.clGetDeviceInfo(device, DEVICE_NAME, Size(1024), text, None)
                if re.sub("[ -]", "_", text.value.decode().strip().lower()) == name:
                    return device
        raise SystemExit(f"OpenCL has no device called {name}")

    def create(self, call: str, *arguments: Any) -> Pointer:
        function, code = getattr(self.cl, call), ctypes.c_int()
        function.restype = Pointer
        made = Pointer(function(*arguments, ctypes.byref(code)))
        check(code.value, call)
        return made

    def buffer(self, array: Array) -> Pointer:
        flags, data = ctypes.c_uint64(COPY_READ_WRITE), array.ctypes.data_as(Pointer)
        return self.create("clCreateBuffer", self.context, flags, Size(array.nbytes), data)

    def multiply(
        self, x: Array, weights: Array, transposed: bool, runs: int
    ) -> tuple[float, Array]:
        """The median seconds for x times the transpose of weights, and the product."""
        right = weights if transposed else np.ascontiguousarray(weights.T)
        result = np.zeros((len(x), len(weights)), np.float32)
        a, b, c = buffers = [self.buffer(array) for array in (x, right, result)]
        arguments = [
            *(ROW_MAJOR, AS_IS, TRANSPOSED if transposed else AS_IS),
            *map(Size, (*result.shape, x.shape[1])),
            *(ctypes.c_float(1), a, Size(0), Size(x.shape[1]), b, Size(0), Size(right.shape[1])),
            *(ctypes.c_float(0), c, Size(0), Size(result.shape[1]), ctypes.byref(self.queue), None),
        ]
        times = []
        for _ in range(1 + runs):
            start = time.perf_counter()
            check(self.blast.CLBlastSgemm(*arguments), "CLBlastSgemm")
            check(self.cl.clFinish(self.queue), "clFinish")
            times.append(time.perf_counter() - start)
        place = (Size(0), Size(result.nbytes), result.ctypes.data_as(Pointer))
        check(self.cl.clEnqueueReadBuffer(self.queue, c, 1, *place, 0, None, None), "reading")
        for buffer in buffers:
            self.cl.clReleaseMemObject(buffer)
        return statistics.median(times[1:]), result


def write_model(
    folder: Path, rows: int, depth: int, units: int, is_image: bool
) -> tuple[Array, Array]:
    """Saves model.tflite and input.npy. Returns the input and the weights, as matrices."""
    side = round(rows**0.5)
    x = floats(*((1, side, side) if is_image else (rows,)), depth)
    weights = const(floats(units, *((1, 1) if is_image else ()), depth))
    bias = const(np.zeros(units, np.float32))
    if is_image:
        result = op("CONV_2D", x, weights, bias, stride_h=1, stride_w=1)
    else:
        result = op("FULLY_CONNECTED", x, weights, bias)
    (folder / "model.tflite").write_bytes(serialize(Graph(result)))
    np.save(folder / "input.npy", x.data)
    return x.data.reshape(rows, depth), weights.data.reshape(units, depth)


def race(
    flags: argparse.Namespace, rival: ClBlast, folder: Path, x: Array, weights: Array
) -> tuple[float, float]:
    """The median seconds of Gearbox and of CLBlast, whose products must agree."""
    command = [
        "bench",
        folder / "model.tflite",
        "--settings",
        write_settings(folder, tune=flags.tune),
    ]
    command += ["--input", folder / "input.npy", "--output-dir", folder, "--runs", flags.runs]
    ours, theirs = [], []
    for _ in range(flags.rounds):
        report = run_json(flags.gearbox, *command)
        if report["delegated_nodes"] != 1:
            raise SystemExit("the GPU delegate refused the node")
        ours.append(report["median_us"] / 1e6)
        tries = [rival.multiply(x, weights, layout, flags.runs) for layout in (False, True)]
        theirs.append(min(seconds for seconds, _ in tries))
    product = tries[0][1]
    found = np.load(folder / "output_0.npy").reshape(product.shape)
    np.testing.assert_allclose(found, product, rtol=0, atol=1e-4 * np.abs(product).max())
    return statistics.median(ours), statistics.median(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_common_flags(parser)
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (default: 3)")
    parser.add_argument("--runs", type=int, default=5, help="timed runs in a turn (default: 5)")
    flags = parser.parse_args()
    os.environ["GEARBOX_GPU_API"] = "opencl"
    rival = ClBlast(describe_device(flags.gearbox))
    print("| Layer | M, K, N | Gearbox ms | GFLOP/s | CLBlast ms | GFLOP/s | Ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for layer in CONVOLUTIONS + PRODUCTS:
            name, rows, depth, units = layer
            x, weights = write_model(folder, rows, depth, units, layer in CONVOLUTIONS)
            ours, theirs = race(flags, rival, folder, x, weights)
            work = 2e-9 * rows * depth * units
            sides = " | ".join(f"{1e3 * time:.2f} | {work / time:.1f}" for time in (ours, theirs))
            print(
                f"| {name} | {rows}, {depth}, {units} | {sides} | {ours / theirs:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
