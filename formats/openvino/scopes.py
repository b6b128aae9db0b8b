"""Scopes, from the names that OpenVINO's converters give to layers."""

from irdump.formats.frameworks.onnx_names import Scopes
from irdump.model import Graph, Operation
from irdump.model.index import Index
from irdump.model.scopes import Scope, module_path, shared_scope

# From PyTorch a name is `__module.encoder.layer.0/aten::linear/MatMul`.
_MODULE = "__module."


def set_scopes(graph: Graph, scopes: Scopes) -> None:
    """Give each operation the scope in its name, or else the one that its users share.

    OpenVINO's own rewrites make layers with names such as `Convert_512`, a weight's
    decompression among them, and leave the old name on the last layer of what they replace. A
    layer that was renamed after an output has no users. It may lie in any module, so it gets no
    scope unless it only finishes the work of its producer.
    """
    operations = graph.operations
    for operation in operations:
        operation.scope = _named_scope(operation, scopes)
    if not any(operation.scope for operation in operations):
        return
    index = Index(graph)
    for position in reversed(range(len(operations))):
        if "/" not in (operations[position].name or "") and not operations[position].scope:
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
