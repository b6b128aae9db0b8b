"""Lets a file that irdump 0.2 or 0.1 wrote equal the model that it was written from.

They hashed some constants as their formats spell them, and kept the decimals of narrow floats.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from irdump.model import Graph, Module, Operand, Value
from irdump.model.dtypes import code_bits, is_float
from irdump.structure.fields import folded_parts
from irdump.transforms.digests import with_former_digests


def in_like_terms(a: Module, b: Module) -> tuple[Module, Module]:
    """Return the modules, with the former digests in one if the other was saved with those."""
    return _rounded(_as_saved_in(a, b)), _rounded(_as_saved_in(b, a))


def with_nothing_incidental(module: Module) -> Module:
    """Return the module as 0.1 put it in a golden file, with the names that its rewrites gave."""
    graphs = [
        replace(
            graph,
            incidental=(),
            operands=[replace(operand, incidental=()) for operand in graph.operands],
        )
        for graph in module.graphs
    ]
    return replace(module, graphs=graphs)


def as_loaded_then(module: Module) -> Module:
    """Return the module as 0.2 had it: with the former digests, and no handle to give more."""
    graphs = [
        replace(graph, operands=[replace(operand, contents=None) for operand in graph.operands])
        for graph in with_former_digests(module).graphs
    ]
    return replace(module, graphs=graphs)


def _as_saved_in(module: Module, saved: Module) -> Module:
    """Return the module with whichever kind of digests has more in common with the saved ones."""
    stated = _digests(operand for operand in _operands(saved) if operand.contents is None)
    if not stated or not (lacking := stated - _digests(_operands(module))):
        return module
    former = with_former_digests(module)
    return former if (stated - _digests(_operands(former))).total() < lacking.total() else module


def _operands(module: Module) -> Iterator[Operand]:
    return (operand for graph in module.graphs for operand in graph.operands if operand.digest)


def _digests(operands: Iterable[Operand]) -> Counter[str | None]:
    return Counter(
        part
        for operand in operands
        if operand.value is None
        for part in folded_parts(operand.digest).values() or [operand.digest]
    )


def _rounded(module: Module) -> Module:
    """Return the module with each narrow float that it shows as its type holds it."""
    dtypes = {operand.dtype for graph in module.graphs for operand in graph.operands}
    narrow = {
        dtype
        for dtype in dtypes
        if dtype == "tf32" or (is_float(dtype) and (code_bits(dtype) or 0) <= 8)
    }
    if not narrow:
        return module
    return replace(module, graphs=[_rounded_graph(graph, narrow) for graph in module.graphs])


def _rounded_graph(graph: Graph, narrow: set[str | None]) -> Graph:
    dtypes: dict[int | None, str | None] = {
        operand.id: operand.dtype for operand in graph.operands if operand.dtype in narrow
    }
    operands = [
        replace(operand, value=_held(operand.dtype, operand.value))
        if operand.value is not None and operand.id in dtypes
        else operand
        for operand in graph.operands
    ]
    operations = list(graph.operations)
    for at, operation in enumerate(operations):
        if "splat" in operation.attrs and operation.outputs and operation.outputs[0] in dtypes:
            splat = _held(dtypes[operation.outputs[0]], operation.attrs["splat"])
            operations[at] = replace(operation, attrs=operation.attrs | {"splat": splat})
    return replace(graph, operands=operands, operations=operations)


def _held(dtype: str | None, value: Value) -> Value:
    from irdump.decoding.elements import rounded

    if isinstance(value, list):
        return [_held(dtype, element) for element in value]
    with suppress(ValueError):
        if isinstance(value, float | str):
            return rounded(str(dtype), float(value))
    return value
