"""Scopes, from the names that OpenVINO's converters give to layers."""

import re

from irdump.formats.frameworks.onnx_names import Scopes
from irdump.model import Graph, Operation
from irdump.model.index import Index, present
from irdump.model.scopes import Scope, module_path, shared_scope
from irdump.model.walks import reach

# From PyTorch a name is `__module.encoder.layer.0/aten::linear/MatMul`.
_MODULE = "__module."
_is_numbered = re.compile(r"(?:^|[_.:])[0-9]").search


def set_scopes(graph: Graph, scopes: Scopes) -> None:
    """Give each operation the scope in its name, or else the one that its users share.

    OpenVINO's own rewrites make layers with names such as `Convert_512`, a weight's
    decompression among them, and leave the old name on the last layer of what they replace. A
    layer that was renamed after an output has no users. It may lie in any module, so it gets no
    scope unless it only finishes the work of its producer. Nor does one that its author named.
    """
    operations = graph.operations
    for operation in operations:
        operation.scope = _named_scope(operation, scopes)
    if not any(operation.scope for operation in operations):
        return
    index = Index(graph)
    computed = reach(
        (at for given in present(graph.inputs) for at in index.readers.get(given, ())),
        index.consumers.__getitem__,
    )
    for position in reversed(range(len(operations))):
        name, has_users = operations[position].name or "", bool(index.consumers[position])
        is_authors = name and has_users and position in computed and not _is_numbered(name)
        if "/" not in name and not operations[position].scope and not is_authors:
            users = [operations[user].scope for user in index.consumers[position]]
            producers = [operations[producer] for producer in index.producers[position]]
            if not users and _finishes(operations[position], producers):
                users = [producer.scope for producer in producers if producer.scope]
            operations[position].scope = shared_scope(users)


def _finishes(operation: Operation, producers: list[Operation]) -> bool:
    """Return whether it converts or stores a result, or adds a bias to a product or a scaling."""
    if operation.type == "Add":
        types = [producer.type for producer in producers if producer.type != "Convert"]
        return len(types) == 1 and (types[0] in ("MatMul", "Multiply") or "Convolution" in types[0])
    return operation.type in ("Assign", "Convert", "MemoryOutput", "Reorder")


def _named_scope(operation: Operation, scopes: Scopes) -> Scope:
    fused = operation.notes.get("originalLayersNames")
    for name in [operation.name or "", *(map(str, fused) if isinstance(fused, list) else ())]:
        if name.startswith(_MODULE):
            return module_path(name.removeprefix(_MODULE).partition("/")[0])
        if "/" in name and not name.startswith(("aten::", "prim::")):
            return scopes.of_name(name)
    return ()
