"""Reads the weights that `load` left where they lie, to give them digests."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from irdump.decoding.weights import Summary, Unread, contents_of, set_small_value
from irdump.model import Contents, Graph, Module, Operand, Operation
from irdump.structure.fields import lacks_digest

R = TypeVar("R", Graph, Module, Operation)


def with_digests(module: Module) -> Module:
    """Return the module with a digest for each constant and blob that has only a handle."""
    known: dict[Hashable, Contents] = {}

    def operand(original: Operand) -> Operand:
        contents = original.contents
        if not contents or not lacks_digest(original) or contents.absence():
            return original
        contents = contents.hashed(known)
        copy = replace(original, contents=contents, digest=contents.digest())
        if isinstance(original.contents, Unread):
            set_small_value(copy, original.contents)
        return copy

    def value(original: Any) -> Any:
        if isinstance(original, Summary):
            contents = contents_of(original.tensor)
            if contents is None or contents.absence():
                return original
            # Attributes are compared as they stand, with those in the files of earlier releases.
            return {**original, "digest": contents.hashed(known).former_digest()}
        if isinstance(original, dict):
            return {key: value(part) for key, part in original.items()}
        return list(map(value, original)) if isinstance(original, list) else original

    def record(original: R) -> R:
        has_summaries = original.attrs and any(_summaries(original.attrs))
        return replace(original, attrs=value(original.attrs)) if has_summaries else original

    graphs = [
        replace(
            record(graph),
            operands=[operand(each) if each.contents else each for each in graph.operands],
            operations=list(map(record, graph.operations)),
        )
        for graph in module.graphs
    ]
    return replace(record(module), graphs=graphs)


def with_former_digests(module: Module) -> Module:
    """Return the module with the digests that irdump 0.2 gave to those constants that have one."""

    def former(operand: Operand) -> Operand:
        if not (operand.contents and operand.digest):
            return operand
        return replace(operand, digest=operand.contents.former_digest())

    graphs = [replace(graph, operands=list(map(former, graph.operands))) for graph in module.graphs]
    return replace(module, graphs=graphs)


def absences(module: Module) -> list[str]:
    """Return the reason for each weight that the model has, and that cannot be read."""
    tensors = [operand for graph in module.graphs for operand in graph.operands if operand.contents]
    for graph in module.graphs:
        for operation in graph.operations:
            if operation.attrs:
                tensors += [summary.tensor for summary in _summaries(operation.attrs)]
    reasons = (
        tensor.contents.absence() for tensor in tensors if tensor.contents and lacks_digest(tensor)
    )
    return list(filter(None, reasons))


def _summaries(attrs: dict[str, Any]) -> Iterator[Summary]:
    waiting = list(attrs.values())
    while waiting:
        value = waiting.pop()
        if type(value) is Summary:
            yield value
        elif type(value) is dict:
            waiting += value.values()
        elif type(value) is list:
            waiting += value
