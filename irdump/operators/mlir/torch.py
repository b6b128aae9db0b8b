"""The torch dialect, whose operations are ATen's or, under `torch.operator`, ONNX's.

Each is restated as its own format would give it, and that format's dialect is asked.
"""

from functools import cached_property

from irdump.model import Module, Operation, Value
from irdump.operators import dialect_of
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect, Product
from irdump.operators.mlir.values import Values

_ONNX = "torch.onnx."
# The dialect's other operations are constants, lists, control flow and changes of type.
_BORROWED = ("torch.aten.", "torch.prims.", "torch.quantized.", "torch.operator")


class Torch:
    def __init__(self, values: Values) -> None:
        self.values = values

    @cached_property
    def aten(self) -> Dialect:
        return dialect_of(Module("pt2"))

    @cached_property
    def onnx(self) -> Dialect:
        return dialect_of(Module("onnx"))

    def restated(self, operation: Operation) -> tuple[Dialect, Operation]:
        """Return the dialect that knows the operator, and a bare operation of its name there."""
        name = operation.type
        name = str(operation.attrs.get("name")) if name == "torch.operator" else name
        if name.startswith("onnx."):
            return self.onnx, Operation(operation.id, name.removeprefix("onnx."))
        return self.aten, Operation(operation.id, name.removeprefix("torch."))

    def knows(self, operation: Operation) -> bool:
        if not operation.type.startswith(_BORROWED):
            return True
        dialect, restated = self.restated(operation)
        return dialect.knows(restated)

    def product(self, call: Call) -> Product | None:
        if not call.operation.type.startswith(_BORROWED):
            return None
        dialect, operation = self.restated(call.operation)
        if dialect.operator(operation) not in dialect.products:
            return None
        operation.outputs = call.operation.outputs
        (self._as_onnx if dialect is self.onnx else self._as_aten)(call, operation)
        restated = call._replace(operation=operation)
        product = dialect.product(restated)
        if product is None:
            return None
        inputs = call.operation.inputs
        factors = [operation.inputs[at] for at in product.factors if at < len(operation.inputs)]
        positions = tuple(inputs.index(factor) for factor in factors if factor in inputs)
        return Product(lambda _: product.macs(restated), positions)

    def _as_onnx(self, call: Call, operation: Operation) -> None:
        for key, value in call.operation.attrs.items():
            if key.startswith(_ONNX):
                operation.attrs[key.removeprefix(_ONNX)] = value
        for operand in map(call.operands.get, call.operation.inputs):
            operation.inputs.append(
                operand.id if operand and operand.dtype != "!torch.none" else None
            )

    def _as_aten(self, call: Call, operation: Operation) -> None:
        """Keep the tensors as inputs, and make an attribute `argN` of each other argument."""
        for position, operand_id in enumerate(call.operation.inputs):
            graph, producer = self.values.producer(call.graph, operand_id)
            value: Value = self.values.constant(call.graph, operand_id)
            if self._is_tensor(call, operand_id):
                operation.inputs.append(operand_id)
            elif producer and producer.type == "torch.prim.ListConstruct":
                members = producer.inputs if graph is call.graph else []
                operation.inputs += [member for member in members if self._is_tensor(call, member)]
                value = [self.values.constant(graph, member) for member in producer.inputs]
            elif producer and producer.type == "torch.constant.str":
                operation.attrs["equation"] = producer.attrs.get("value")
            operation.attrs[f"arg{position}"] = value

    @staticmethod
    def _is_tensor(call: Call, operand_id: int | None) -> bool:
        operand = call.operands.get(operand_id)
        return operand is not None and not (operand.dtype or "").startswith("!torch.")
