"""The scope and the line of Python that a node came from."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from irdump.formats.frameworks.onnx_names import Scopes
from irdump.formats.frameworks.torch_traces import origin_of_trace
from irdump.model import Module, Operation
from irdump.model.scopes import Scope, module_path

_NAME_SCOPES = "pkg.torch.onnx.name_scopes"
_STACK_TRACE = "pkg.torch.onnx.stack_trace"
_FOLDED_FROM = "pkg.onnxscript.optimizer.folded_from"
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"

_QUOTED = re.compile(r"'([^']*)'")


def set_origins(module: Module) -> None:
    """Give each operation the scope in its name, unless its exporter recorded one."""
    scopes = Scopes()
    for graph in module.graphs:
        scopes.fill(graph.operations, graph.operands)
        for operation in graph.operations:
            if operation.notes:
                _set_recorded(operation, operation.notes)
        for operand in graph.operands:
            if operand.notes and operand.role == "parameter":
                operand.made_from = _only_source(operand.notes)


def _only_source(notes: Mapping[str, Any]) -> str | None:
    """Return the weight that it was folded from. The exporter's own constants have no dot."""
    sources = _QUOTED.findall(notes.get("metadata", {}).get(_FOLDED_FROM, ""))
    weights: list[str] = [name for name in sources if "." in name]
    return weights[0] if len(weights) == 1 else None


def _set_recorded(operation: Operation, notes: Mapping[str, Any]) -> None:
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
