"""The dialects of MLIR that borrow another's operators: ATen's, ONNX's and TFLite's.

An operation is restated as its own format would give it, and that format's dialect is asked.
"""

from functools import cache
from typing import TYPE_CHECKING

from irdump.model import Module, Operation, Ref, Value
from irdump.operators import dialect_of
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import Constant, Formula, Meaning, Other, Product
from irdump.operators.mlir.values import Values

if TYPE_CHECKING:
    from irdump.operators.inference.sites import Results, Site

BORROWED = ("torch.aten.", "torch.prims.", "torch.quantized.", "torch.operator", "onnx.", "tfl.")
_NONE = ("!torch.none", "none")
# What onnx-mlir adds to ONNX's operators.
_PLAIN = ("NoValue", "EntryPoint", "Return", "Yield")
_TFLITE_CONSTANTS = ("pseudo_const", "pseudo_qconst", "pseudo_sparse_const", "external_const")
_TFLITE_NAMES = {"basic_lstm": "LSTM"}


class Borrowed:
    def __init__(self, values: Values) -> None:
        self.values = values
        self._dialect = cache(lambda name: dialect_of(Module("mlir", dialect=name)))

    def meaning(self, call: Call) -> Meaning | None:
        name = call.operation.type
        name = str(call.peek("name")) if name == "torch.operator" else name
        if name.startswith("onnx."):
            return self._of_onnx(call, name.removeprefix("onnx."))
        if name.startswith("tfl."):
            return self._of_tflite(call, name.removeprefix("tfl."))
        return self._of_aten(call, name.removeprefix("torch."))

    def onnx_result_types(self, site: "Site") -> "Results":
        """Return what ONNX's own rules give, some of which go beyond the meanings."""
        site.call = self._restated(site.call, site.call.operation.type.removeprefix("onnx."))
        return self._dialect("onnx").result_types(site)

    def _of_onnx(self, call: Call, name: str) -> Meaning | None:
        dialect: Dialect = self._dialect("onnx")
        return Other() if name in _PLAIN else dialect.meaning(self._restated(call, name))

    def _of_tflite(self, call: Call, name: str) -> Meaning | None:
        """The converter's names are the builtin operators', and its attributes their options."""
        if name in _TFLITE_CONSTANTS:
            return Constant()
        restated = self._restated(call, _TFLITE_NAMES.get(name, name.upper()))
        if name == "mirror_pad":
            restated.operation.attrs["mode"] = str(call.peek("mode")).rstrip(">").split()[-1]
        dialect: Dialect = self._dialect("tflite")
        return Other() if name in ("no_value", "yield") else dialect.meaning(restated)

    def _restated(self, call: Call, name: str) -> Call:
        operands = map(call.operands.get, call.operation.inputs)
        inputs = [given.id if given and given.dtype not in _NONE else None for given in operands]
        attrs = {key.removeprefix("torch.onnx."): call.peek(key) for key in call.operation.attrs}
        restated = Operation(call.operation.id, name, None, inputs, call.operation.outputs, attrs)
        return call._replace(operation=restated)

    def _of_aten(self, call: Call, name: str) -> Meaning | None:
        """Each argument is an operand here, and becomes an attribute `argN` as in a `.pte` file."""
        given = call.operation.inputs
        inputs = list(given)

        def argument(operand_id: int | None, position: int | None = None) -> Value:
            graph, producer = self.values.producer(call.graph, operand_id)
            operand = call.operands.get(operand_id)
            if operand and operand.dtype in _NONE:
                return None
            if producer and producer.type == "torch.constant.str":
                return producer.attrs.get("value")
            if producer and producer.type == "torch.prim.ListConstruct" and position is not None:
                is_near = graph is call.graph
                return [
                    argument(at) if is_near else self.values.constant(graph, at)
                    for at in producer.inputs
                ]
            value = self.values.constant(call.graph, operand_id)
            if value is not None and operand and (operand.dtype or "").startswith("!torch."):
                return value
            if position is None:
                inputs.append(operand_id)
            return Ref(len(inputs) - 1 if position is None else position)

        attrs = {f"arg{at}": argument(operand_id, at) for at, operand_id in enumerate(given)}
        outputs = call.operation.outputs
        restated = call._replace(
            operation=Operation(call.operation.id, name, None, inputs, outputs, attrs)
        )
        dialect: Dialect = self._dialect("aten")
        meaning = dialect.meaning(restated)
        if meaning is None or len(inputs) == len(given):
            return meaning
        # The members of a list are no inputs of this operation, so no record can name them.
        if isinstance(meaning, Product):
            product = meaning
            factors = tuple(at for at in product.factors if at < len(given))
            return Formula(lambda _: product.macs(restated), factors)
        return Other(is_view=meaning.is_view and len(outputs) == 1)
