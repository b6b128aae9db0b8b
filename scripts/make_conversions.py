"""Converts the networks of tests/helpers/converted_networks.py with each real converter.

    python scripts/make_conversions.py fixtures/conversions [NETWORK or FILE ...]

fixtures/conversions/README.md lists the packages that it needs.
"""

import re
import sys
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
from converted_networks import NETWORKS, build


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


def tflite(network, inputs, path):
    import litert_torch

    litert_torch.convert(network, inputs).export(str(path))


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
    "model.mlir": stablehlo,
    "model.hlo": hlo,
}

if __name__ == "__main__":
    folder, *chosen = sys.argv[1:]
    for file in [file for file in CONVERTERS if file in chosen] or CONVERTERS:
        for name in [name for name in NETWORKS if name in chosen] or NETWORKS:
            Path(folder, name).mkdir(parents=True, exist_ok=True)
            CONVERTERS[file](*build(name), Path(folder, name, file))
