"""Models of one TFLite operator whose scales or zero points have one edit, and LiteRT's verdicts.

`python tflite_scales.py N` prints a JSON row for one in N of them. It forks for each model, since
some kernels abort.
"""

import json
import os
import resource
import sys
from itertools import islice
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "scripts"))

import flatbuffers
import generate_tflite_kernels as kernels
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType

import irdump

FUSING = ("ADD", "SUB", "MUL", "DIV", "AVERAGE_POOL_2D", "CONV_2D", "FULLY_CONNECTED")
RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6


def runs(model):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        kernels.run(model, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
        os._exit(0)
    finally:
        os._exit(1)


def typed_calls():
    """Yield each operator's call in each quantised type, and with the options that matter here."""
    for call in kernels.read_calls():
        data = [at for at, tensor in enumerate(call.tensors) if tensor.variable == "T"]
        weights = [at for at, tensor in enumerate(call.tensors) if tensor.variable == "w"]
        typed = [call.retyped(dtype, data) for dtype in ("i8", "u8", "i16") if data]
        yield from typed
        if call.operator in FUSING:
            yield typed[0]._replace(options=f"{call.options} fusedActivationFunction={RELU6}")
        if call.operator in ("ADD", "SUB"):
            yield typed[2]._replace(options=f"{call.options} potScaleInt16=False")
        if call.operator == "SVDF":
            dtypes = zip(call.tensors, ("i8", "i8", "i16", "i32", "i16", "i8"), strict=True)
            tensors = [tensor._replace(dtype=dtype) for tensor, dtype in dtypes]
            options = f"{call.options} fusedActivationFunction={RELU}"
            yield call.with_tensors(tensors)._replace(options=options)
        if weights := [1] if call.operator == "EMBEDDING_LOOKUP" else weights:
            yield from (call.retyped(dtype, weights) for dtype in ("i8", "i4"))


def sound_models():
    for call in typed_calls():
        models = (kernels.model_bytes(call, variant) for variant in (0, 2, 3))
        if model := next(filter(runs, models), None):
            dtypes = " ".join(tensor.dtype for tensor in call.tensors)
            yield f"{call.operator}({dtypes}) {call.options}", model


def edits(tensor):
    """Yield a name, and the scales, zero points and axis that take the place of the tensor's."""
    [scale], [point] = tensor.quantization.scale, tensor.quantization.zeroPoint
    for factor in (1.0005, 1.3, 2, 2**-9, 2**9, 2**-23, 2**21):
        yield f"scale x {factor}", [scale * factor], [point], 0
    for offset in (1, 40_000):
        yield f"zero point + {offset}", [scale], [point + offset], 0
    yield "no scale", None, None, 0
    for axis in {0, len(tensor.shape) - 1} if len(tensor.shape) else ():
        count = tensor.shape[axis]
        yield f"scales along {axis}", [scale] * count, [point] * count, axis


def requantized(sound, positions, scales, points, axis):
    model = schema.ModelT.InitFromPackedBuf(sound)
    for at in positions:
        model.subgraphs[0].tensors[at].quantization = kernels.record(
            "QuantizationParameters", scale=scales, zeroPoint=points, quantizedDimension=axis
        )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def all_edits(sound):
    """Yield the name of each edit of the model, and its arguments for `requantized`."""
    tensors = schema.ModelT.InitFromPackedBuf(sound).subgraphs[0].tensors
    yield "as it is", ([], None, None, 0)
    yield "no scales at all", (range(len(tensors)), None, None, 0)
    for at, tensor in enumerate(tensors):
        for name, *quantization in edits(tensor) if tensor.quantization else ():
            yield f"%{at} {name}", ([at], *quantization)


def main(step):
    cases = ((name, sound, *edit) for name, sound in sound_models() for edit in all_edits(sound))
    for name, sound, edit, arguments in islice(cases, 0, None, step):
        model = requantized(sound, *arguments)
        findings = irdump.check(irdump.loads(model))
        errors = [finding.message for finding in findings if finding.severity == "error"]
        row = {"call": name, "edit": edit, "runs": runs(model), "errors": errors}
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
