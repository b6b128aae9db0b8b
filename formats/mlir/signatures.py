"""Puts the attributes of a function, its arguments and its results where they belong."""

import re
from collections.abc import Iterator, Mapping, Sequence

from irdump.formats.mlir.graphs import rename
from irdump.model import Graph, Operand, Value
from irdump.model.index import present

# These name a value in the source program, and say nothing of what is computed.
_NOTED = ("jax.arg_info", "jax.result_info", "mlir.argument_name")
_is_numbered = re.compile(r"(?:arg)?[0-9]++").fullmatch
_STRUCTURAL = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")


def describe_function(graph: Graph, attrs: Mapping[str, Value], printed: Sequence[Value]) -> None:
    """Fill in the graph's attributes. `printed` holds those that stood beside each argument."""
    graph.attrs.update({key: value for key, value in attrs.items() if key not in _STRUCTURAL})
    graph.notes["visibility"] = attrs.get("sym_visibility", "public")
    _settle_names(graph)
    for position, operand, key, value in _entries(
        graph, graph.inputs, attrs.get("arg_attrs", printed)
    ):
        if key != "tf.aliasing_output" or not _donate(graph, operand, value):
            _keep(graph, f"arg{position}", operand, key, value)
    for position, operand, key, value in _entries(graph, graph.outputs, attrs.get("res_attrs")):
        _keep(graph, f"result{position}", operand, key, value)


def _settle_names(graph: Graph) -> None:
    """Number the arguments from 0, as the generic form does not, and mark results as unnamed."""
    for position, operand in enumerate(graph.operands[: len(graph.inputs)]):
        if _is_numbered(operand.name or "") and operand.printed_name is None:
            rename(operand, f"arg{position}")
    for operand_id in present(graph.outputs):
        result = graph.operands[operand_id]
        if result.role == "constant":
            rename(result, None)
        result.role = result.role or "temporary"


def _entries(
    graph: Graph, operand_ids: list[int | None], dictionaries: Value
) -> Iterator[tuple[int, Operand, str, Value]]:
    listed = dictionaries if isinstance(dictionaries, list) else []
    for position, (operand_id, entries) in enumerate(zip(operand_ids, listed, strict=False)):
        if operand_id is not None and isinstance(entries, dict):
            for key, value in entries.items():
                yield position, graph.operands[operand_id], key, value


def _keep(graph: Graph, owner: str, operand: Operand, key: str, value: Value) -> None:
    if key in _NOTED:
        operand.notes[key] = value
    else:
        graph.attrs[f"{owner}.{key}"] = value


def _donate(graph: Graph, argument: Operand, position: Value) -> bool:
    """Let that result overwrite the argument, and return whether it can be said so."""
    if not isinstance(position, int) or not 0 <= position < len(graph.outputs):
        return False
    result = graph.operands[graph.outputs[position] or 0]
    if result.role != "temporary" or result.updates is not None:
        return False
    result.updates = argument.id
    return True
