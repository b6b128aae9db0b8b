"""The scopes in the names of ONNX nodes, which onnxruntime's files and profiles keep."""

import re

from irdump.model import Operand, Operation
from irdump.model.scopes import Scope, shared_scope

# onnxruntime appends each rewrite to a node's name: `/norm/Mul/LayerNormFusion/`, `dq/duplicated`.
_REWRITE = re.compile(r"/+(?:[A-Za-z]*Fusion|duplicated)(?:/|$|_token_)")


class Scopes(dict[str, Scope]):
    """The scope of each path, such as `/encoder/layer.0`, made on first use."""

    def fill(self, operations: list[Operation], operands: list[Operand]) -> None:
        """Give each operation all but the last part of its name, or else of its result's."""
        for operation in operations:
            name = operation.name or ""
            if "/" not in name:
                result = operation.outputs[0] if operation.outputs else None
                name = "" if result is None else operands[result].name or ""
            if ";" in name or "Fusion" in name or "/duplicated" in name:
                name = _before_fusing(name)
            operation.scope = self[name.rpartition("/")[0]]
        _move_quantizers(operations)

    def of_name(self, name: str) -> Scope:
        """Return `("encoder", "layer.0")` for `/encoder/layer.0/MatMul`."""
        return self[_before_fusing(name).rpartition("/")[0]]

    def __missing__(self, path: str) -> Scope:
        parts: list[str] = []
        for part in filter(None, path.split("/")):
            # The TorchScript exporter writes the children of a Sequential as `layer1/layer1.0`.
            if parts and part.rpartition(".")[0] == parts[-1]:
                parts.pop()
            parts.append(part)
        self[path] = scope = tuple(parts)
        return scope


def _move_quantizers(operations: list[Operation]) -> None:
    """Put each dynamic quantiser with its users. Its name is that of the layer before."""
    quantizers = {
        operation.outputs[0]: operation
        for operation in operations
        if operation.type == "DynamicQuantizeLinear" and operation.outputs
    }
    users: dict[int | None, list[Scope]] = {}
    for operation in operations if quantizers else ():
        for read in quantizers.keys() & operation.inputs:
            users.setdefault(read, []).append(operation.scope)
    for result, scopes in users.items():
        quantizers[result].scope = shared_scope(scopes) or quantizers[result].scope


def _before_fusing(name: str) -> str:
    """Return the name of the first node that went into this one. TensorFlow joins them by `;`."""
    return _REWRITE.split(name.partition(";")[0], maxsplit=1)[0]
