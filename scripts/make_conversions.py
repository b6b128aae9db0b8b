"""Converts the networks of tests/helpers/converted_networks.py with each real converter.

    python scripts/make_conversions.py FOLDER [NETWORK ...]

fixtures/conversions/README.md lists the packages that it needs.
"""

import gzip
import os
import re
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from converted_networks import NETWORKS, build

# Its converter refuses these.
NOT_IN_TFLITE = ("transposed",)


def exported(network, inputs):
    """Return the program, with no folder of this machine in its stack traces."""
    program = torch.export.export(network, inputs)
    for node in program.graph.nodes:
        if trace := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(r'"[^"]*/(helpers/|(?=site-packages))', '"', trace)
    return program


def outputs(network, inputs, path):
    results = network(*inputs)
    np.savez_compressed(path, *inputs, *(results if isinstance(results, tuple) else [results]))


def pt2(network, inputs, path):
    torch.export.save(exported(network, inputs), path)


def onnx(network, inputs, path):
    torch.onnx.export(exported(network, inputs), verbose=False).save(path, external_data=False)


def traced_onnx(network, inputs, path):
    torch.onnx.export(network, inputs, path, dynamo=False, opset_version=14)


def optimized_onnx(network, inputs, path):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.optimized_model_filepath = str(path)
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    onnxruntime.InferenceSession(path.with_name("traced.onnx"), settings, ["CPUExecutionProvider"])


def quantized_onnx(how, network, inputs, path):
    """Quantise traced.onnx with onnxruntime: `static` or `dynamic` int8, or 4-bit `blocks`."""
    from onnxruntime import quantization
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    source = str(path.with_name("traced.onnx"))
    if how == "blocks":
        quantizer = MatMulNBitsQuantizer(source, block_size=16)
        quantizer.process()
        quantizer.model.save_model_to_file(str(path), False)
    elif how == "dynamic":
        quantization.quantize_dynamic(source, path)
    else:
        from onnx import load

        feeds = iter([{load(source).graph.input[0].name: inputs[0].numpy()}])
        quantization.quantize_static(
            source, path, SimpleNamespace(get_next=partial(next, feeds, None))
        )


def tflite(network, inputs, path):
    import litert_torch

    if hasattr(network, "exhibits"):
        network.exhibits = [name for name in network.exhibits if name not in NOT_IN_TFLITE]
    litert_torch.convert(network, inputs).export(str(path))


def tflite_as_mlir(network, inputs, path):
    from litert_converter import model_utils_ext
    from litert_converter.tools.model_utils.transform import get_ir_context

    content = path.with_name("model.tflite").read_bytes()
    path.write_text(str(model_utils_ext.flatbuffer_to_mlir(content, get_ir_context(None))))


def quantized_tflite(network, inputs, path):
    from ai_edge_quantizer import Quantizer, recipe

    quantizer = Quantizer(str(path.with_name("model.tflite")), recipe.static_wi8_ai8())
    ranges = quantizer.calibrate({"serving_default": [{"args_0": inputs[0].numpy()}]})
    path.write_bytes(quantizer.quantize(ranges).quantized_model)


def pte(network, inputs, path, partitioners=()):
    from executorch.exir import to_edge_transform_and_lower

    edge = to_edge_transform_and_lower(exported(network, inputs), partitioner=list(partitioners))
    path.write_bytes(edge.to_executorch().buffer)


def xnnpack(network, inputs, path):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    pte(network, inputs, path, [XnnpackPartitioner()])


def lowered(network, inputs):
    """Return JAX's lowering of the network, with the weights as constants."""
    import jax
    from torchax.export import exported_program_to_jax

    weights, function = exported_program_to_jax(exported(network, inputs))
    return jax.jit(lambda *given: function(weights, given)).lower(*[x.numpy() for x in inputs])


def stablehlo(network, inputs, path):
    path.write_text(lowered(network, inputs).as_text())


def hlo(network, inputs, path):
    from jaxlib import _hlo

    options = _hlo.HloPrintOptions.short_parsable()
    options.print_large_constants = True
    computation = lowered(network, inputs).compiler_ir("hlo")
    path.write_text(computation.as_hlo_module().to_string(options))


def openvino(network, inputs, path, is_half=False):
    import openvino

    shapes = [given.shape for given in inputs]
    model = openvino.convert_model(network, example_input=inputs, input=shapes)
    openvino.save_model(model, path, compress_to_fp16=is_half)


def coreml(network, inputs, path, is_half=False):
    import coremltools

    coremltools.convert(
        torch.jit.trace(network, inputs),
        inputs=[coremltools.TensorType(shape=x.shape, dtype=x.numpy().dtype) for x in inputs],
        compute_precision=coremltools.precision("float16" if is_half else "float32"),
        minimum_deployment_target=coremltools.target.iOS17,
        skip_model_load=True,
    ).save(str(path))


CONVERTERS = {
    "outputs.npz": outputs,
    "model.pt2": pt2,
    "model.onnx": onnx,
    "traced.onnx": traced_onnx,
    "optimized.onnx": optimized_onnx,
    "model.xml": openvino,
    "model.mlpackage": coreml,
    "model.pte": pte,
    "xnnpack.pte": xnnpack,
    "model.tflite": tflite,
    "tflite.mlir": tflite_as_mlir,
    "model.mlir": stablehlo,
    "model.hlo": hlo,
}

# These are made of some networks only.
NARROWER = {
    "half.xml": (partial(openvino, is_half=True), "cnn decoder"),
    "half.mlpackage": (partial(coreml, is_half=True), "depthwise vit"),
    "static.onnx": (partial(quantized_onnx, "static"), "cnn vit"),
    "dynamic.onnx": (partial(quantized_onnx, "dynamic"), "decoder"),
    "blocks.onnx": (partial(quantized_onnx, "blocks"), "decoder"),
    "static.tflite": (quantized_tflite, "cnn depthwise"),
}


def convert(name, folder):
    """Write each conversion of that network, and then compress those that are single files."""
    folder.mkdir(parents=True)
    narrower = {file: make for file, (make, names) in NARROWER.items() if name in names.split()}
    for file, make in (CONVERTERS | narrower).items():
        make(*build(name), folder / file)
    compress(folder)


def compress(folder):
    for path in list(folder.iterdir()):
        if path.suffix not in (".bin", ".mlpackage", ".npz"):
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
            path.unlink()


if __name__ == "__main__":
    for name in sys.argv[2:] or NETWORKS:
        convert(name, Path(sys.argv[1], name))
