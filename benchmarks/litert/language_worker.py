"""LiteRT's side of compare_language_models.py; benchmarks/language_worker.cc is Gearbox's.

The arguments of both are MODEL PREFILL_SIGNATURE THREADS TASK. The tasks are:

- prefill: one run of that signature, at the start of the cache.
- decode: one run at position 64. Like the next, it gives new caches and leaves the old ones.
- decode-full: one run at the last position, so that no key is masked.
- generate: a prompt of 16 tokens, and then the likeliest token 64 times. The caches are updated in
  place, which in LiteRT means giving an output the buffer of its input.
"""

import sys
import time

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.options import CpuOptions, Options
from ai_edge_litert.tensor_buffer import TensorBuffer

from benchmarks.litert.measuring import Launch

PROMPT_TOKENS = 16
GENERATED_TOKENS = 64


class Signature:
    def __init__(self, model: CompiledModel, key: str, caches: dict[str, TensorBuffer] | None):
        """`caches` are both its inputs and its outputs. It adds any that are missing."""
        self.model, self.index = model, model.get_signature_index(key)
        names = model.get_signature_by_index(self.index)
        details = model.get_input_tensor_details(key)
        self.count = int(np.prod(details["tokens"]["shape"]))
        self.length = max(details["kv_cache_k_0"]["shape"][1:3])
        self.inputs = {}
        for name in names["inputs"]:
            if caches is not None and name in caches:
                self.inputs[name] = caches[name]
                continue
            self.inputs[name] = model.create_input_buffer_by_name(key, name)
            if name.startswith("kv_cache_"):
                self.inputs[name].write(np.full(details[name]["shape"], 0.1, np.float32))
                if caches is not None:
                    caches[name] = self.inputs[name]
        self.outputs = {
            name: (caches or {}).get(name) or model.create_output_buffer_by_name(key, name)
            for name in names["outputs"]
        }

    def set_inputs(self, position: int, first_token: int) -> None:
        steps = np.arange(self.count, dtype=np.int32)
        self.inputs["tokens"].write(steps + first_token)
        self.inputs["input_pos"].write(steps + position)
        if "mask" in self.inputs:
            is_seen = np.arange(self.length) <= (steps + position)[:, None]
            self.inputs["mask"].write(np.where(is_seen, np.float32(0), np.float32(-np.inf)))

    def run(self) -> float:
        inputs, outputs = list(self.inputs.values()), list(self.outputs.values())
        start = time.perf_counter()
        self.model.run_by_index(self.index, inputs, outputs)
        return time.perf_counter() - start


def main(path: str, prefill_key: str, threads: str, task: str) -> None:
    launch = Launch()
    options = Options(cpu_options=CpuOptions(num_threads=int(threads)))
    model = CompiledModel.from_file(path, options=options)
    if task != "generate":
        entry = Signature(model, prefill_key if task == "prefill" else "decode", None)
        positions = {"prefill": 0, "decode": min(64, entry.length // 2)}
        entry.set_inputs(positions.get(task, entry.length - 1), 1)
        launch.serve(entry.run)
        return

    caches: dict[str, TensorBuffer] = {}
    decode, prefill = Signature(model, "decode", caches), Signature(model, prefill_key, caches)
    words = int(np.prod(model.get_output_tensor_details("decode")["logits"]["shape"]))

    def generate() -> float:
        """Only the runs are timed, so that Python costs LiteRT nothing."""
        prefill.set_inputs(0, 1)
        seconds, token = prefill.run(), 1
        for step in range(GENERATED_TOKENS):
            decode.set_inputs(PROMPT_TOKENS + step, token)
            seconds += decode.run()
            token = int(np.argmax(decode.outputs["logits"].read(words, np.float32)))
        return seconds

    launch.serve(generate)


if __name__ == "__main__":
    main(*sys.argv[1:])
