"""Exports timm's networks and pretrained transformers through litert-torch, for compare_litert.py.

    python benchmarks/export/torch_models.py FOLDER NAME...

It needs an environment of its own, with litert-torch 0.10, ai-edge-quantizer 0.10, transformers 5
and timm 1.0. A NAME is a model, or one of the sets `timm`, `transformers`, `held_out_timm` and
`held_out_transformers`. timm's networks get seeded random weights; the others are downloaded.

Each model gives NAME_f32.tflite, its quantised forms, and NAME.npz with an input as arr_0, arr_1...
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import litert_torch
import numpy as np
import timm
import torch
import transformers
from ai_edge_quantizer import quantizer, recipe

RECIPES = {
    "dyn8": recipe.dynamic_wi8_afp32,
    "dyn4b32": recipe.dynamic_wi4b32_afp32,
    "wo8": recipe.weight_only_wi8_afp32,
    "static8": recipe.static_wi8_ai8,
}
SENTENCE = "A slow train crossed the valley just before the rain began."


@dataclass
class Network:
    """`forward` takes the inputs and gives one tensor, with the weights of `module`."""

    module: Any
    forward: Callable[..., Any]
    inputs: tuple[Any, ...]

    def traceable(self) -> Any:
        wrapper = torch.nn.Module()
        wrapper.inner = self.module
        wrapper.forward = lambda *inputs: self.forward(*inputs)
        return wrapper.eval()


def image_classifier(name: str) -> Network:
    module = timm.create_model(name, num_classes=10)
    # Some networks start a block's last scale at zero, and the converter would drop the block.
    for key, parameter in module.named_parameters():
        if not key.endswith("bias") and not parameter.any():
            parameter.uniform_(0.1, 0.3)
    return Network(module, module, (torch.randn(1, *module.default_cfg["input_size"]),))


def tokenize(repository: str, length: int) -> tuple[Any, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    tokens = tokenizer(SENTENCE, padding="max_length", max_length=length, return_tensors="pt")
    return tokens["input_ids"], tokens["attention_mask"]


def minilm() -> Network:
    """A sentence's embedding: the mean of its tokens' states, at unit length."""
    repository = "sentence-transformers/all-MiniLM-L6-v2"
    module = transformers.AutoModel.from_pretrained(repository)

    def forward(ids: Any, mask: Any) -> Any:
        states = module(input_ids=ids, attention_mask=mask).last_hidden_state
        present = mask.unsqueeze(-1).float()
        mean = torch.sum(states * present, dim=1) / torch.clamp(present.sum(dim=1), min=1e-9)
        return torch.nn.functional.normalize(mean)

    return Network(module, forward, tokenize(repository, 128))


def distilbert() -> Network:
    repository = "distilbert/distilbert-base-uncased"
    module = transformers.AutoModel.from_pretrained(repository)

    def forward(ids: Any, mask: Any) -> Any:
        return module(input_ids=ids, attention_mask=mask).last_hidden_state

    return Network(module, forward, tokenize(repository, 64))


def whisper() -> Any:
    return transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")


def whisper_encoder() -> Network:
    """On 30 seconds of a noisy tone."""
    module = whisper().model.encoder
    sound = 0.2 * torch.sin(0.1 * torch.arange(480000)) + 0.02 * torch.randn(480000)
    features = transformers.WhisperFeatureExtractor()(sound.numpy(), sampling_rate=16000)
    mel = torch.tensor(np.asarray(features["input_features"]))
    return Network(module, lambda mel: module(mel).last_hidden_state, (mel,))


def whisper_decoder() -> Network:
    """The logits of 32 tokens, without a cache."""
    module, encoder = whisper(), whisper_encoder()
    ids = torch.full((1, 32), module.config.pad_token_id)
    ids[0, 0] = module.config.decoder_start_token_id

    def forward(ids: Any, audio: Any) -> Any:
        decoded = module.model.decoder(input_ids=ids, encoder_hidden_states=audio, use_cache=False)
        return module.proj_out(decoded.last_hidden_state)

    return Network(module, forward, (ids, encoder.forward(*encoder.inputs)))


# By name: what makes the network, and its quantised forms.
Models = dict[str, tuple[Callable[[], Network], str]]


def from_timm(*names: str, forms: str = "") -> Models:
    return {name: (partial(image_classifier, name), forms) for name in names}


SETS: dict[str, Models] = {
    "timm": from_timm(
        "mobilenetv4_conv_small", "tf_efficientnetv2_b0", "convnext_atto", "hgnetv2_b0",
        "poolformer_s12", "resnet18", "mobilevit_xxs",
    ),
    "transformers": {
        "minilm": (minilm, "dyn8 dyn4b32 wo8 static8"),
        "whisper_enc": (whisper_encoder, "dyn8"),
        "whisper_dec": (whisper_decoder, "dyn8"),
        **from_timm("vit_tiny_patch16_224", forms="dyn8 static8"),
    },
    "held_out_timm": from_timm(
        "regnety_004", "repvit_m0_9", "fastvit_t8", "ghostnetv2_100", "efficientformerv2_s0"
    ),
    "held_out_transformers": {"distilbert": (distilbert, "dyn8")},
}  # fmt: skip


def export(network: Network, forms: list[str], folder: Path, name: str) -> None:
    plain = folder / f"{name}_f32.tflite"
    litert_torch.convert(network.traceable(), network.inputs).export(str(plain))
    # The converted model takes int32 where PyTorch takes int64.
    arrays = [(x if x.is_floating_point() else x.int()).numpy() for x in network.inputs]
    np.savez(folder / f"{name}.npz", *arrays)
    samples = {"serving_default": [{f"args_{at}": array for at, array in enumerate(arrays)}]}
    for form in forms:
        job = quantizer.Quantizer(str(plain), RECIPES[form]())
        result = job.quantize(job.calibrate(samples) if job.need_calibration else None)
        (folder / f"{name}_{form}.tflite").write_bytes(result.quantized_model)


def main() -> None:
    choices = SETS | {name: {name: one} for each in SETS.values() for name, one in each.items()}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=choices, metavar="NAME")
    parser.add_argument("--batch", type=int, default=1, help="the inputs' leading size")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    torch.set_grad_enabled(False)
    for choice in args.names:
        for name, (make, forms) in choices[choice].items():
            torch.manual_seed(0)
            network = make()
            network.inputs = tuple(x.repeat_interleave(args.batch, 0) for x in network.inputs)
            export(network, forms.split(), args.folder, name)


if __name__ == "__main__":
    main()
