"""The linalg dialect. A named operation does not print its scalar body, so that is written here."""

import re

from irdump.formats.mlir.attributes import Attributes
from irdump.formats.mlir.dialects.rows import Printed, Row, inside
from irdump.formats.mlir.types import element_text

# The scalar operation for floats, and that for integers.
_ADD, _MULTIPLY = ("arith.addf", "arith.addi"), ("arith.mulf", "arith.muli")
_BINARY = {
    "add": _ADD,
    "sum": _ADD,
    "mul": _MULTIPLY,
    "sub": ("arith.subf", "arith.subi"),
    "div": ("arith.divf", "arith.divsi"),
    "max": ("arith.maximumf", "arith.maxsi"),
    "min": ("arith.minimumf", "arith.minsi"),
}
_MATH = ("exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf")
_UNARY = {**{name: f"math.{name}" for name in _MATH}, "abs": "math.absf", "negf": "arith.negf"}
_CONTRACTION = re.compile(
    r"(?:batch_(?:reduce_)?)?(?:matmul|matvec|vecmat|mmt4d)(?:_transpose_[ab])?|dot|contract"
    r"|(?:depthwise_)?conv_[123]d(?:_[a-z]{3,}_[a-z]{2,})?"
)
_POOLING = re.compile(r"pooling_[a-z]++_(sum|max|min)")
_SCALAR = re.compile(r"(b?f|i)(8|16|32|64)")


class _Body:
    """The lines of a block whose arguments are `%in0`, `%in1`, ... and `%out`."""

    def __init__(self, inputs: list[str], output: str) -> None:
        self.inputs, self.output = inputs, output
        arguments = [f"%in{at}: {type}" for at, type in enumerate(inputs)]
        self.lines = [f"^bb0({', '.join([*arguments, f'%out: {output}'])})"]
        self.is_known = True

    def emit(self, operation: str, *operands: str, type: str | None = None) -> str:
        name = f"%{len(self.lines) - 1}"
        self.lines.append(f"{name} = {operation} {', '.join(operands)} : {type or self.output}")
        return name

    def apply(self, operations: tuple[str, str], *operands: str) -> str:
        self.is_known &= bool(_SCALAR.fullmatch(self.output))
        return self.emit(operations[self.output.startswith("i")], *operands)

    def cast(self, position: int) -> str:
        """Return that input in the type of the output, taking integers for signed."""
        name, type = f"%in{position}", self.inputs[position]
        old, new = _SCALAR.fullmatch(type), _SCALAR.fullmatch(self.output)
        if type == self.output or not old or not new:
            self.is_known &= type == self.output
            return name
        widens = int(old[2]) < int(new[2])
        operation = {
            (True, True): "extsi" if widens else "trunci",
            (True, False): "sitofp",
            (False, True): "fptosi",
            (False, False): "extf" if widens else "truncf",
        }[old[1] == "i", new[1] == "i"]
        self.is_known &= old[2] != new[2] or operation != "truncf"
        return self.emit(f"arith.{operation}", name, type=f"{type} to {self.output}")


def _body(name: str, printed: Printed, attrs: Attributes) -> list[str] | None:
    inputs, outputs = (
        [element_text(str(type)) or str(type) for type in printed.lists.get(keyword, [])]
        for keyword in ("ins", "outs")
    )
    if len(outputs) != 1 or "unsigned" in str(attrs.get("cast")):
        return None
    body = _Body(inputs, outputs[0])
    result = _compute(name.removeprefix("linalg."), body, attrs)
    is_known = result and body.is_known
    return [*body.lines, f"linalg.yield {result} : {body.output}"] if is_known else None


def _compute(name: str, body: _Body, attrs: Attributes) -> str | None:
    """Add the operation's scalar steps to the body, and return the name of their result."""
    inputs = [f"%in{at}" for at in range(len(body.inputs))]
    if name in ("map", "reduce"):
        # `linalg.map { arith.addf }` reads as a dictionary with one key.
        scalar = next((key for key in attrs if attrs[key] is True and "." in key), None)
        if not scalar or {*body.inputs} - {body.output}:
            return None
        del attrs[scalar]
        return body.emit(scalar, *(inputs if name == "map" else ["%out", *inputs]))
    if len(inputs) == 1 and name in ("fill", "copy", "transpose", "broadcast"):
        return body.cast(0)
    if len(inputs) == 1 and name in _UNARY:
        return body.emit(_UNARY[name], *inputs)
    if len(inputs) != 2:
        return None
    if _CONTRACTION.fullmatch(name):
        return body.apply(_ADD, "%out", body.apply(_MULTIPLY, body.cast(0), body.cast(1)))
    if pooling := _POOLING.fullmatch(name):
        return body.apply(_BINARY[pooling[1]], "%out", body.cast(0))
    return body.apply(_BINARY[name], *inputs) if name in _BINARY else None


TABLES: dict[str, dict[str, Row]] = {
    "linalg": {
        "*": Row(inside("outs"), body=_body),
        "generic yield": Row(),
        "index": Row(words=("dim",)),
        "softmax": Row(),
        "winograd_filter_transform winograd_input_transform winograd_output_transform": Row(),
        "pack unpack": Row(order="values padding_value inner_tiles"),
    }
}
