"""The element types of results that follow from an attribute, or from what a container holds."""

from collections.abc import Callable

from irdump.model import Value
from irdump.operators.calls import Call
from irdump.operators.onnx.dtypes import DTYPES
from irdump.operators.schemas import Dtypes, plain_dtype

Rule = Callable[[Call, Dtypes], str | None]
"""Returns the type of the first result, from the types of the inputs."""


def _dtype(value: Value) -> str | None:
    if isinstance(value, dict):
        return _dtype(value.get("dtype"))
    name = DTYPES.get(value) if isinstance(value, int) else value
    return name if isinstance(name, str) and name in DTYPES.values() else None


def _attribute(name: str, otherwise: str | Rule | None = None) -> Rule:
    def rule(call: Call, inputs: Dtypes) -> str | None:
        if value := call.operation.attrs.get(name):
            return _dtype(value)
        return otherwise(call, inputs) if callable(otherwise) else otherwise

    return rule


def _input(position: int, if_left_out: str | None = None) -> Rule:
    def rule(call: Call, inputs: Dtypes) -> str | None:
        return if_left_out if call.input(position) is None else inputs[position]

    return rule


def _inside(container: str, held: Rule) -> Rule:
    return lambda call, inputs: (dtype := held(call, inputs)) and f"{container}<{dtype}>"


def _content(container: str) -> Rule:
    def rule(call: Call, inputs: Dtypes) -> str | None:
        dtype = inputs[0] if inputs else None
        is_held = dtype and dtype.startswith(f"{container}<")
        return dtype[len(container) + 1 : -1] if dtype and is_held else None

    return rule


def _declared(call: Call, inputs: Dtypes) -> str | None:
    declared = call.operation.attrs.get("type")
    return plain_dtype(declared) if isinstance(declared, str) else _input(0)(call, inputs)


RESULTS: dict[str, Rule] = {
    "Cast": _attribute("to"),
    "BitCast": _attribute("to"),
    "ConstantOfShape": _attribute("value", "f32"),
    "QuantizeLinear": _attribute("output_dtype", _input(2, "u8")),
    "DequantizeLinear": _attribute("output_dtype", _input(1)),
    "DequantizePacked": _attribute("output_dtype", "f32"),
    "Multinomial": _attribute("dtype", "i32"),
    **dict.fromkeys(("RandomNormal", "RandomUniform"), _attribute("dtype", "f32")),
    **dict.fromkeys(
        ("Bernoulli", "EyeLike", "RandomNormalLike", "RandomUniformLike"),
        _attribute("dtype", _input(0)),
    ),
    **dict.fromkeys(
        ("BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"),
        _attribute("output_datatype", "f32"),
    ),
    "SequenceEmpty": _inside("sequence", _attribute("dtype", "f32")),
    **dict.fromkeys(("SequenceConstruct", "SplitToSequence"), _inside("sequence", _input(0))),
    **dict.fromkeys(("SequenceAt", "ConcatFromSequence"), _content("sequence")),
    "Optional": _inside("optional", _declared),
    "OptionalGetElement": _content("optional"),
    # onnxruntime's own schemas of these give the result a variable of its own.
    **dict.fromkeys(("LayerNormalization", "SimplifiedLayerNormalization"), _input(1)),
    "com.microsoft.QAttention": _input(2),
    "com.microsoft.MatMulIntegerToFloat": _input(2),
    "com.microsoft.QuantizeLinear": _input(2, "u8"),
    "com.microsoft.QGemm": _input(8, "f32"),
}
