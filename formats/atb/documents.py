"""ATB's raw JSON, which numbers tensors, and the probe's layer and model JSON, which name them."""

from typing import Any

from irdump.decoding.json_fields import items, optional, required
from irdump.errors import ReadError
from irdump.formats.atb.graphs import Graphs
from irdump.formats.atb.operations import describe
from irdump.formats.atb.rules import COUNTS, MODEL, NULL_OPERATION
from irdump.formats.atb.tensor_names import LISTS, NamedTensors, lists_from_names
from irdump.model import CALL, UNKNOWN_TYPE, Graph, Operation
from irdump.notation.literals import counted
from irdump.plugin.source import Source

Node = dict[str, Any]

_UINT32 = range(1 << 32)


def read_document(root: Node, source: Source) -> list[Graph]:
    """Return the root graph, and then each nested one after the graph that calls it."""
    maker = Graphs(source)
    is_raw, is_model = "inTensorNum" in root, "modelName" in root
    main = maker.new(required(root, "modelName" if is_model else "opType", str, ""))
    if is_model:
        main.attrs[MODEL] = True
        if root.keys().isdisjoint(LISTS.values()):
            source.warn("the model lists no tensors, so their names give their roles")
            root = root | lists_from_names(root)
    elif name := optional(root, "opName", str, ""):
        main.notes["opName"] = name

    graphs = []
    ambiguous = 0
    pending = [(main, root, "")]
    while pending:
        graph, owner, place = pending.pop()
        graphs.append(graph)
        is_plain = not (is_model or _is_graph(owner))
        nodes = [(_alone(owner, maker), "")] if is_plain else _nodes(owner, place)
        nested = []
        for step, (node, node_place) in enumerate(nodes):
            operation = Operation(step, UNKNOWN_TYPE, step=step)
            describe(operation, node, node_place)
            graph.operations.append(operation)
            if _is_graph(node):
                callee = maker.new(required(node, "opType", str, node_place))
                operation.subgraphs[CALL] = callee.name
                nested.append((callee, node, node_place))
        pending += reversed(nested)
        if is_raw:
            _wire_by_id(graph, nodes)
            owner = owner | {"internalTensorNum": 0} if is_plain else owner
            counts = [_count(owner, key, place) for key in COUNTS.values()]
            maker.number_tensors(graph, counts, place or None)
        else:
            tensors = NamedTensors(graph, owner, place)
            for operation, (node, node_place) in zip(graph.operations, nodes, strict=True):
                tensors.wire(operation, node, node_place)
            ambiguous += tensors.is_ambiguous
    if not is_model:
        _set_aside_numbered_names(main)
    if ambiguous:
        source.warn(
            f"in {counted(ambiguous, 'nested graph')}, one tensor fills several inputs and the file"
            " does not say which a node reads; the first is shown"
        )
    return graphs


def _is_graph(node: Node) -> bool:
    return "nodes" in node or "internalTensorNum" in node or node.get("param") == ""


def _nodes(owner: Node, place: str) -> list[tuple[Node, str]]:
    """Return a graph's nodes, each with its place in the document."""
    within = f"{place}.nodes" if place else "nodes"
    nodes = items(owner, "nodes", dict, place)
    return [(node, f"{within}[{at}]") for at, node in enumerate(nodes)]


def _alone(root: Node, maker: Graphs) -> Node:
    """Return a root that is a plain operation as the one node of a graph with the same tensors."""
    if "inTensorNum" not in root:
        return root
    inputs, outputs = _count(root, "inTensorNum", ""), _count(root, "outTensorNum", "")
    maker.reserve(inputs + outputs, None)
    ids = list(range(inputs + outputs))
    return root | {"inTensorIds": ids[:inputs], "outTensorIds": ids[inputs:]}


def _wire_by_id(graph: Graph, nodes: list[tuple[Node, str]]) -> None:
    for operation, (node, place) in zip(graph.operations, nodes, strict=True):
        if node.keys() <= {"inTensorIds", "outTensorIds"}:
            operation.attrs[NULL_OPERATION] = True
        for side, ids in (("in", operation.inputs), ("out", operation.outputs)):
            ids += _ids(node, f"{side}TensorIds", place)
            key = f"{side}TensorNum"
            if key in node and _count(node, key, place) != len(ids):
                operation.attrs[key] = node[key]


def _count(node: Node, key: str, place: str) -> int:
    count = required(node, key, int, place)
    if count not in _UINT32:
        raise ReadError(f'"{key}" is not an unsigned 32-bit count', place or None)
    return count


def _ids(node: Node, key: str, place: str) -> list[int]:
    required(node, key, list, place)
    ids = items(node, key, int, place)
    if not all(tensor_id in _UINT32 for tensor_id in ids):
        raise ReadError("expected unsigned 32-bit tensor ids", f"{place}.{key}")
    return ids


def _set_aside_numbered_names(main: Graph) -> None:
    """Move names such as `Mlp_7_input_0` to the notes.

    They hold a process-wide counter, which `diff` would take for a change.
    """
    for kind, ids in (("input", main.inputs), ("output", main.outputs)):
        for position, operand_id in enumerate(ids):
            operand = None if operand_id is None else main.operand(operand_id)
            if operand and operand.name == f"{main.notes.get('opName')}_{kind}_{position}":
                operand.notes["name"], operand.name = operand.name, None
