"""Compares irdump's inferred shapes with real runs of real models. Prints a Markdown table.

Usage: real_models.py FOLDER [NAME...]

It downloads or exports into the folder what is not there yet. The exports have few layers and
random weights, and need torch, transformers and diffusers.
"""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy
import onnx
import onnxruntime

from onnx_runs import Witness

MINILM, KOKORO = "Xenova/all-MiniLM-L6-v2", "onnx-community/Kokoro-82M-v1.0-ONNX"
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
LAYERS, HEADS, WIDTH = 2, 2, 16


def download(repository, file, path):
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download(repository, file), path)


def optimize(source, level, path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(path), 4
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    onnxruntime.InferenceSession(made(path.parent, source), options)


def fuse(path):
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(
        str(made(path.parent, "minilm")), "bert", 12, 384, opt_level=0
    ).save_model_to_file(str(path))


def to_four_bits(path):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(made(path.parent, "llama")), block_size=16)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def export(network, call, feeds, axes, path, dynamo=False):
    """`call` takes the network and the tensors. `axes` has the labels of each one's sizes."""
    import torch

    class Whole(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = network

        def forward(self, *tensors):
            return call(self.model, *tensors)

    labels = {
        name: {axis: label for axis, label in enumerate(text.split(",")) if label}
        for name, text in zip(feeds, axes, strict=True)
    }
    dynamic = {"dynamic_shapes": (tuple(labels.values()),)} if dynamo else {"dynamic_axes": labels}
    tensors = tuple(map(torch.from_numpy, feeds.values()))
    options = {"input_names": list(feeds), "dynamo": dynamo, "external_data": False, **dynamic}
    torch.onnx.export(Whole().eval(), tensors, path, opset_version=18, **options)


def decoder_step(network, ids, mask, *past):
    from transformers import DynamicCache

    cache = DynamicCache()
    for layer in range(LAYERS):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    result = network(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True)
    return result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def llama(path, dynamo=False):
    """The mask has the label that exporters of decoders give it."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=256,
        hidden_size=4 * WIDTH,
        intermediate_size=128,
        num_hidden_layers=LAYERS,
        num_attention_heads=4,
        num_key_value_heads=HEADS,
        attn_implementation="eager",
    )
    axes = ["batch,seq", "batch,total" if dynamo else "batch,past + 1"]
    axes += ["batch,,past"] * 2 * LAYERS
    export(LlamaForCausalLM(config), decoder_step, step(2, 3, 5), axes, path, dynamo)


def whisper(path):
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    config = WhisperConfig(encoder_layers=1, decoder_layers=1, d_model=48, max_source_positions=50)
    export(
        WhisperForConditionalGeneration(config),
        lambda network, audio, ids: network(audio, decoder_input_ids=ids, use_cache=False).logits,
        speech(2, 3),
        ["batch", "batch,seq"],
        path,
        dynamo=True,
    )


def detr(path):
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    backbone = ResNetConfig(depths=[1] * 4, hidden_sizes=[32, 64, 64, 128], out_features=["stage4"])
    config = DetrConfig(backbone_config=backbone, encoder_layers=1, decoder_layers=1, d_model=64)
    export(
        DetrForObjectDetection(config),
        lambda network, pixels: network(pixels).to_tuple()[:2],
        image(2, 96, 128),
        ["batch,,height,width"],
        path,
    )


def unet(path):
    from diffusers import UNet2DConditionModel

    network = UNet2DConditionModel(
        block_out_channels=(32, 64),
        layers_per_block=1,
        cross_attention_dim=32,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
    )
    export(
        network,
        lambda network, *tensors: network(*tensors).sample,
        latents(2, 16, 24, 5),
        ["batch,,height,width", "batch", "batch,tokens"],
        path,
    )


def ids(*shape):
    return numpy.random.default_rng(0).integers(1, 100, shape)


def noise(*shape):
    return numpy.random.default_rng(0).standard_normal(shape, numpy.float32)


def text(*shape):
    ones = numpy.ones(shape, numpy.int64)
    return {"input_ids": ids(*shape), "attention_mask": ones, "token_type_ids": 0 * ones}


def step(batch, length, past):
    mask = numpy.ones((batch, past + length), numpy.int64)
    names = [f"past.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
    cache = {name: noise(batch, HEADS, past, WIDTH) for name in names}
    return {"input_ids": ids(batch, length), "attention_mask": mask, **cache}


def speech(batch, length):
    return {"input_features": noise(batch, 80, 100), "input_ids": ids(batch, length)}


def image(batch, height, width):
    return {"pixel_values": noise(batch, 3, height, width)}


def latents(batch, height, width, tokens):
    sample, states = noise(batch, 4, height, width), noise(batch, tokens, 32)
    return {"sample": sample, "timestep": noise(batch), "encoder_hidden_states": states}


def phonemes(batch, length):
    lengths, scales = numpy.full(batch, length), numpy.array([0.6, 1, 0.8], numpy.float32)
    return {"input": ids(batch, length), "input_lengths": lengths, "scales": scales}


def styled(length):
    speed = numpy.ones(1, numpy.float32)
    return {"input_ids": ids(1, length), "style": noise(1, 256) / 10, "speed": 2 * speed}


TEXTS = [text(1, 7), text(3, 20)]
STEPS = [step(1, 6, 0), step(3, 1, 9), step(2, 4, 7)]
IMAGES = [image(1, 75, 101), image(3, 160, 64)]
MODELS = {
    "minilm": (partial(download, MINILM, "onnx/model.onnx"), TEXTS),
    "minilm_quantized": (partial(download, MINILM, "onnx/model_quantized.onnx"), TEXTS),
    "minilm_optimized": (partial(optimize, "minilm", "ORT_ENABLE_EXTENDED"), TEXTS),
    "minilm_fused": (fuse, TEXTS),
    "llama": (llama, STEPS),
    "llama_dynamo": (partial(llama, dynamo=True), STEPS),
    "llama_4_bits": (to_four_bits, STEPS),
    "whisper": (whisper, [speech(1, 1), speech(3, 9)]),
    "whisper_optimized": (
        partial(optimize, "whisper", "ORT_ENABLE_EXTENDED"),
        [speech(1, 1), speech(3, 9)],
    ),
    "detr": (detr, IMAGES),
    "detr_blocked": (partial(optimize, "detr", "ORT_ENABLE_ALL"), IMAGES),
    "unet": (unet, [latents(1, 8, 12, 7), latents(3, 20, 10, 2)]),
    "piper": (partial(download, *PIPER), [phonemes(1, 3), phonemes(2, 12)]),
    "kokoro": (partial(download, KOKORO, "onnx/model.onnx"), [styled(3), styled(7)]),
    "kokoro_quantized": (
        partial(download, KOKORO, "onnx/model_quantized.onnx"),
        [styled(3), styled(7)],
    ),
}
"""For each name, what writes the model to a path, and the inputs to run it on."""


def made(folder, name):
    path = folder / f"{name}.onnx"
    if not path.exists():
        MODELS[name][0](path)
    return path


def verdicts(path):
    witness = Witness(onnx.load(path))
    return [verdict for feeds in MODELS[path.stem][1] for verdict in witness.verdicts(feeds)]


def main(folder, *names):
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [made(Path(folder), name) for name in names or MODELS]
    print("| model | tensors | wrong | unknown | sizes that depend on the data |")
    print("| --- " * 5 + "|")
    for path in paths:
        counts, *lists = zip(*verdicts(path), strict=True)
        wrong, unknown, by_data = (max(names, key=len) for names in lists)
        print(f"| {path.stem} | {counts[0]:,} | {len(wrong)} | {len(unknown)} | {len(by_data)} |")
        for line in filter(None, (wrong[:5], unknown[:5], by_data[:10])):
            print(*line, sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
