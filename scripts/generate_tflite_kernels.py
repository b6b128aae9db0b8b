"""Writes irdump/operators/tflite/kernels.json, by asking the kernels of `ai-edge-litert`.

TFLite's schema does not say what an operator takes: each kernel checks that as it runs. So this
script starts from one call that works (tflite_calls.txt), changes one thing at a time, and notes
which of the changed models LiteRT still runs:

    ADD(f32, f32) -> f32            runs
    ADD(bool, bool) -> bool         refused: ADD takes no bool
    ADD(f32, i32) -> f32            refused: its inputs have one type
    ADD(f32, f32, f32) -> f32       refused: it takes at most two

To take in a newer LiteRT, upgrade that package and run this file.
"""

import json
import math
import os
import re
import resource
import struct
from ast import literal_eval
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import flatbuffers
import ml_dtypes
import numpy
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from irdump.model import dtype_name, element_bits
from irdump.model.dtypes import is_float

CALLS = Path(__file__).with_name("tflite_calls.txt")
TARGET = Path(__file__).parent.parent / "irdump" / "operators" / "tflite" / "kernels.json"

TYPE_CODES = {
    dtype_name(name): code for name, code in vars(schema.TensorType).items() if name.isupper()
}
DTYPES = [dtype for dtype in TYPE_CODES if dtype not in ("resource", "variant")]
FIRST_DTYPES = {"T": "f32", "U": "f32", "I": "i32", "J": "i32", "K": "i32", "B": "bool"}
NUMPY_TYPES = {
    dtype_name(numpy.dtype(kind).name): kind
    for kind in [
        *"?bBhHiIlLefdFD",
        ml_dtypes.bfloat16,
        ml_dtypes.float8_e4m3fn,
        ml_dtypes.float8_e5m2,
    ]
}
# Some kernels take an integer type only as plain numbers, and some only with one certain scale.
QUANTIZATIONS = {
    "i8": [(1 / 128, 0), None, (1 / 256, -128), (1 / 16, 127)],
    "u8": [(1 / 128, 128), None, (1 / 256, 0), (1 / 16, 255)],
    "i16": [(1 / 32768, 0), None, (1 / 4096, 0)],
    **{dtype: [(1 / 128, 0), None] for dtype in ("i4", "u4", "i2", "f8e4m3fn", "f8e5m2")},
}
# What to mix with each of the common types, to see whether a kernel minds.
WRONG_DTYPES = {"f32": ("i32", "f16"), "i8": ("u8", "i16"), "i16": ("i8",)}
# Options whose default of 0 no kernel takes.
OPTIONS = {"blockSize": 2, "beta": 1.0, "max": 1.0, "numBits": 8} | dict.fromkeys(
    ("strideW", "strideH", "strideD", "filterWidth", "filterHeight", "depthMultiplier"), 1
)
# The least and most inputs and outputs of kernels that no short call can try, from their source.
STATED_COUNTS = {
    "ASSIGN_VARIABLE": [2, 2, 0, 0],
    "BIDIRECTIONAL_SEQUENCE_LSTM": [48, 48, 1, 2],
    "BIDIRECTIONAL_SEQUENCE_RNN": [12, 12, 1, 2],
    "CALL_ONCE": [0, 0, 0, 0],
    "DENSIFY": [1, 1, 1, 1],
    "EMBEDDING_LOOKUP_SPARSE": [5, 5, 1, 1],
    "HASHTABLE": [0, 0, 1, 1],
    "HASHTABLE_FIND": [3, 3, 1, 1],
    "HASHTABLE_IMPORT": [3, 3, 0, 0],
    "HASHTABLE_LOOKUP": [3, 3, 2, 2],
    "HASHTABLE_SIZE": [1, 1, 1, 1],
    "IF": [1, None, 0, None],
    "LSH_PROJECTION": [2, 3, 1, 1],
    "LSTM": [5, 24, 1, 4],
    "READ_VARIABLE": [1, 1, 1, 1],
    "SKIP_GRAM": [1, 1, 1, 1],
    "UNIDIRECTIONAL_SEQUENCE_LSTM": [20, 24, 1, 1],
}
OPERAND = re.compile(r"(\w+):(\w+)(?:\((\w+)\))?(\[[\d,]*\])?(?:=([^*]+))?(\*?)")


class Tensor(NamedTuple):
    name: str
    variable: str
    dtype: str
    shape: list
    values: list | None
    is_variadic: bool


class Call(NamedTuple):
    operator: str
    inputs: list
    outputs: list
    options: str = ""
    version: int = 1

    @property
    def tensors(self):
        return self.inputs + self.outputs

    def with_tensors(self, tensors):
        count = len(self.inputs)
        return self._replace(inputs=tensors[:count], outputs=tensors[count:])

    def retyped(self, dtype, positions):
        """Return the call with that type at those positions, which count on through the outputs."""
        tensors = self.tensors
        is_data = tensors[positions[0]].variable == "T"
        for at, tensor in enumerate(tensors):
            if at in positions:
                tensors[at] = tensor._replace(dtype=dtype)
            elif is_data and tensor.variable in "wbtr":
                tensors[at] = tensor._replace(dtype=_following(tensor, dtype))
        return self.with_tensors(tensors)


def _following(tensor, dtype):
    """Return the type that a filter, bias, result or real part has with data of that type."""
    if tensor.variable == "r":
        return "f64" if dtype == "c128" else "f32"
    if is_float(dtype) or tensor.variable == "t":
        return dtype
    if tensor.variable == "w":
        return "u8" if dtype == "u8" else "i8"
    return "i64" if dtype == "i16" else "i32"


def read_calls():
    """Yield a `Call` for each operator that tflite_calls.txt lists."""
    text = re.sub(r"(?m)^#.*|\n +", " ", CALLS.read_text(encoding="utf-8"))
    for line in filter(str.strip, text.splitlines()):
        operators, inputs, outputs, options = re.fullmatch(
            r"(.*?):(.*)->([^{]*)(?:{(.*)})?", line
        ).groups("")
        for operator in operators.split():
            yield Call(
                operator, [*map(_tensor, inputs.split())], [*map(_tensor, outputs.split())], options
            )


def _tensor(text):
    name, variable, dtype, shape, values, mark = OPERAND.fullmatch(text).groups()
    return Tensor(
        name,
        variable,
        dtype or FIRST_DTYPES.get(variable, "f32"),
        literal_eval(shape or "[2,2,2,4]"),
        values and literal_eval(f"[{values}]"),
        bool(mark),
    )


def record(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def contents(tensor):
    """Return the bytes of a constant, or None for a tensor that the model takes as an input."""
    count = math.prod(tensor.shape)
    if tensor.dtype == "string":
        start = 4 * (count + 2)
        return struct.pack(f"<{count + 2}i", count, *range(start, start + count + 1)) + b"a" * count
    if tensor.dtype not in NUMPY_TYPES:
        return (
            bytes([0x11]) * ((count * element_bits(tensor.dtype) + 7) // 8)
            if tensor.values
            else None
        )
    return (
        tensor.values
        and numpy.resize(tensor.values, count).astype(NUMPY_TYPES[tensor.dtype]).tobytes()
    )


def model_bytes(call, variant):
    """Return a model of that one call. `variant` chooses among the `QUANTIZATIONS`."""
    tensors, buffers, indices = [], [record("Buffer")], []
    for at, tensor in enumerate(call.tensors):
        indices.append(-1 if tensor is None else len(tensors))
        if tensor is None:
            continue
        tensors.append(
            record("Tensor", shape=tensor.shape, type=TYPE_CODES[tensor.dtype], name=tensor.name)
        )
        if at < len(call.inputs) and (data := contents(tensor)):
            tensors[-1].buffer = len(buffers)
            buffers.append(record("Buffer", data=numpy.frombuffer(data, "u1")))
        tensors[-1].isVariable = tensor.variable == "s"
        choices = QUANTIZATIONS.get(tensor.dtype, [None])
        quantization = choices[variant % len(choices)]
        if tensor.variable == "b" and not is_float(tensor.dtype):
            quantization = (1 / 128 / (32768 if tensor.dtype == "i64" else 128), 0)
        if quantization:
            scale, zero_point = quantization
            tensors[-1].quantization = record(
                "QuantizationParameters", scale=[scale], zeroPoint=[zero_point]
            )
    inputs, outputs = indices[: len(call.inputs)], indices[len(call.inputs) :]
    operator = record("Operator", inputs=inputs, outputs=outputs)
    if call.options:
        kind, *settings = call.options.split()
        options = record(f"{kind}Options")
        vars(options).update({key: OPTIONS[key] for key in vars(options) if key in OPTIONS})
        for key, value in (setting.split("=") for setting in settings):
            setattr(options, key, tensors[-1].type if value == "out" else literal_eval(value))
        operator.builtinOptions = options
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
    given = [index for index in inputs if index >= 0 and not tensors[index].buffer]
    graph = record("SubGraph", tensors=tensors, inputs=given, outputs=outputs, operators=[operator])
    number = getattr(schema.BuiltinOperator, call.operator)
    code = record(
        "OperatorCode",
        builtinCode=number,
        deprecatedBuiltinCode=min(number, 127),
        version=call.version,
    )
    builder = flatbuffers.Builder()
    model = record("Model", version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run(model, resolver):
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for index in interpreter._interpreter.InputIndices():
        with suppress(ValueError, RuntimeError):  # Not every type has a numpy form.
            interpreter.tensor(index)().fill(1)
    interpreter.invoke()


def runs(call):
    """Return whether LiteRT runs the call, on its own kernels or on XNNPACK's.

    This happens in a process of its own, since some kernels crash on what they do not expect.
    """
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        variants = max(
            len(QUANTIZATIONS.get(tensor.dtype, [None])) for tensor in call.tensors if tensor
        )
        for variant in range(variants):
            model = model_bytes(call, variant)
            for resolver in (OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO):
                with suppress(ValueError, RuntimeError):
                    run(model, resolver)
                    os._exit(0)
    finally:
        os._exit(1)


def newest_version(operator):
    """Return the highest version that has a kernel, or 0. The lookup precedes every other check."""
    newest = 0
    for number in range(1, 32):
        try:
            Interpreter(model_content=model_bytes(Call(operator, [], [], version=number), 0))
        except ValueError as error:
            if "Didn't find op" in str(error):
                if newest:
                    break
                continue
        newest = number
    return newest


def counts(call, side):
    """Return the least and the most inputs or outputs. The most is None where more do no harm."""
    tensors = getattr(call, side)
    if tensors and tensors[-1].is_variadic:
        return [len(tensors) - 1, None]
    least = len(tensors)
    while least and runs(call._replace(**{side: tensors[: least - 1]})):
        least -= 1
    takes_more = runs(call._replace(**{side: tensors + (tensors or call.tensors)[-1:]}))
    return [least, None if takes_more else len(tensors)]


def slots(call):
    """Return `[name, variable, is_optional]` for each tensor, and the types of each variable.

    A tensor has no variable where the kernel does not mind its type.
    """
    types, bound = {}, set()
    for variable in dict.fromkeys(tensor.variable for tensor in call.tensors):
        if not variable.isupper():
            continue
        positions = [at for at, tensor in enumerate(call.tensors) if tensor.variable == variable]
        taken = [dtype for dtype in DTYPES if runs(call.retyped(dtype, positions))]
        types[variable] = " ".join(taken) if len(taken) < len(DTYPES) else ""
        for at in positions:
            # The first tensor is the one whose type a kernel goes by.
            if at == positions[0] or not _takes_another_type(call, positions, at, taken):
                bound.add(at)
    described = []
    for at, tensor in enumerate(call.tensors):
        omitted = [None if other == at else given for other, given in enumerate(call.inputs)]
        is_optional = at < len(call.inputs) and runs(call._replace(inputs=omitted))
        described.append([tensor.name, tensor.variable if at in bound else None, is_optional])
    return described, types


def _takes_another_type(call, positions, at, taken):
    """Return whether the tensor at `at` may differ in type from the others of its variable."""
    for dtype in [dtype for dtype in WRONG_DTYPES if dtype in taken] or taken[:1]:
        agreed = call.retyped(dtype, positions)
        for other in WRONG_DTYPES.get(dtype, ("f32",)):
            tensors = agreed.tensors
            tensors[at] = tensors[at]._replace(dtype=other)
            if runs(call.with_tensors(tensors)):
                return True
    return False


def kernel(call):
    """Return the entry for one operator."""
    if not runs(call):
        raise SystemExit(f"LiteRT does not run the call of {call.operator}; mend {CALLS.name}")
    described, types = slots(call)
    entry = {
        "counts": counts(call, "inputs") + counts(call, "outputs"),
        "inputs": described[: len(call.inputs)],
        "outputs": described[len(call.inputs) :],
        "types": types,
    }
    # Many kernels overwrite the type of their result, or pay no heed to it.
    variables, wanted = [tensor.variable for tensor in call.inputs], call.outputs[0].variable
    if wanted.isupper() and wanted in variables and entry["outputs"][0][1] is None:
        entry["like"] = variables.index(wanted)
    return entry


def generate(calls):
    """Return the table, with an operator on each line."""
    names = [name for name in vars(schema.BuiltinOperator) if name.isupper()]
    names = [name for name in names if name not in ("CUSTOM", "PLACEHOLDER_FOR_GREATER_OP_CODES")]
    kernels = {name: {"version": newest_version(name)} for name in sorted(names)}
    for call in calls:
        kernels[call.operator] |= kernel(call._replace(version=kernels[call.operator]["version"]))
    for name, stated in STATED_COUNTS.items():
        kernels[name]["counts"] = stated
    lines = ",\n".join(
        f'"{name}":{json.dumps(entry, separators=(",", ":"))}' for name, entry in kernels.items()
    )
    return f'{{"release":"{version("ai-edge-litert")}","kernels":{{\n{lines}\n}}}}\n'


if __name__ == "__main__":
    TARGET.write_text(generate(read_calls()), encoding="utf-8", newline="\n")
