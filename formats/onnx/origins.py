"""Where a node came from: its scope, and its line of Python."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from irdump.decoding.torch_traces import origin_of_trace
from irdump.model import Operand, Operation
from irdump.model.scopes import Scope, module_path

_NAME_SCOPES = "pkg.torch.onnx.name_scopes"
_STACK_TRACE = "pkg.torch.onnx.stack_trace"
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"

_QUOTED = re.compile(r"'([^']*)'")
# onnxruntime appends each fusion to a node's name: `/norm/Mul/LayerNormFusion/`.
_FUSION = re.compile(r"/+[A-Za-z]*Fusion(?:/|$|_token_)")


class Scopes(dict[str, Scope]):
    """The scope of each path, such as `/encoder/layer.0`, made on first use."""

    def fill(self, operations: list[Operation], operands: list[Operand]) -> None:
        """Give each operation all but the last part of its name, or else of its result's."""
        for operation in operations:
            name = operation.name or ""
            if "/" not in name:
                result = operation.outputs[0] if operation.outputs else None
                name = "" if result is None else operands[result].name or ""
            if ";" in name or "Fusion" in name:
                name = _before_fusing(name)
            operation.scope = self[name.rpartition("/")[0]]

    def __missing__(self, path: str) -> Scope:
        parts: list[str] = []
        for part in filter(None, path.split("/")):
            # The TorchScript exporter writes the children of a Sequential as `layer1/layer1.0`.
            if parts and part.rpartition(".")[0] == parts[-1]:
                parts.pop()
            parts.append(part)
        self[path] = scope = tuple(parts)
        return scope


def _before_fusing(name: str) -> str:
    """Return the name of the first node that went into this one. TensorFlow joins them by `;`."""
    return _FUSION.split(name.partition(";")[0], maxsplit=1)[0]


def set_origin(operation: Operation, notes: Mapping[str, Any]) -> None:
    """Fill in what PyTorch's exporters recorded. The older one puts the stack in the doc string."""
    metadata = notes.get("metadata", {})
    if _NAME_SCOPES in metadata:
        # The last item is the node's own name, and the one before it is its module's whole path.
        operation.scope = _innermost_module(metadata[_NAME_SCOPES].rpartition(",")[0])
    if trace := metadata.get(_STACK_TRACE, notes.get("doc")):
        operation.location, operation.stack = origin_of_trace(trace)


@lru_cache(maxsize=1 << 12)
def _innermost_module(listed: str) -> Scope:
    paths = _QUOTED.findall(listed)
    return module_path(paths[-1]) if paths and paths[-1] != _NO_MODULE else ()
