"""The rules on what an operand holds: its bytes, its quantisation and its shape."""

import math
from collections.abc import Iterator
from dataclasses import replace

from irdump.model import Graph, Module, Operand, Value, byte_size, fault_detail
from irdump.model.index import present
from irdump.notation.brief import named
from irdump.notation.literals import counted, format_type, format_value, quote
from irdump.plugin.interfaces import Finding

RULES = ("stored_size", "weight_file", "quantization", "stale_shape")

_STORED_ROLES = ("constant", "parameter", "state")


def findings(module: Module) -> Iterator[Finding]:
    unopened: dict[tuple[str, str], list[tuple[Graph, Operand]]] = {}
    for graph in module.graphs:
        stale = []
        for operand in graph.operands:
            if operand.role in _STORED_ROLES and (message := _stored_size(operand)):
                yield Finding("stored_size", "error", message, graph.name, None, operand.id)
            if operand.quantization and (message := _quantization(operand, operand.quantization)):
                message = f"{named(operand)} {message}"
                yield Finding("quantization", "error", message, graph.name, None, operand.id)
            if operand.faults and (cause := operand.faults.get("weight_file")):
                file = str((operand.external or {}).get("location", ""))
                unopened.setdefault((file, str(cause)), []).append((graph, operand))
            if operand.inferred_shape is not None:
                stale.append(operand)
        yield from _stale_shapes(graph, stale)
    yield from _weight_files(unopened)


def _stored_size(operand: Operand) -> str | None:
    """Some formats pad their buffers, so a larger size is a fault only where the adapter says."""
    refused = fault_detail(operand, "stored_bytes")
    if refused is None and (operand.size is None or operand.layout or operand.view_of is not None):
        return None
    held = refused if isinstance(refused, int) else operand.size
    is_dense = operand.layout is None or operand.size is None
    needed = byte_size(replace(operand, size=None, placements=[]) if is_dense else operand)
    if held is None or needed is None or held == needed or (refused is None and held > needed):
        return None
    file = (operand.external or {}).get("location")
    where = f" in {quote(file)}" if isinstance(file, str) else ""
    return (
        f"{named(operand)} has {held} bytes{where}, and"
        f" {format_type(operand.dtype, operand.shape)} calls for {needed}"
    )


def _weight_files(
    unopened: dict[tuple[str, str], list[tuple[Graph, Operand]]],
) -> Iterator[Finding]:
    """A model that keeps each tensor in a file of its own gets one finding too."""
    by_cause: dict[str, list[str]] = {}
    for file, cause in unopened:
        by_cause.setdefault(cause, []).append(file)
    for cause, files in by_cause.items():
        graph, operand = unopened[files[0], cause][0]
        others = f", like {counted(len(files) - 1, 'other')}" if files[1:] else ""
        count = sum(len(unopened[file, cause]) for file in files)
        file = f"the weight file {quote(files[0])}" if files[0] else f"the data of {named(operand)}"
        message = f"{file} {cause}{others}; a runtime needs that for {counted(count, 'tensor')}"
        yield Finding("weight_file", "warning", message, graph.name, None, operand.id)


def _quantization(operand: Operand, entries: dict[str, Value]) -> str | None:
    scales, zero_points, axis = entries.get("scale"), entries.get("zero_point"), entries.get("axis")
    shape = operand.shape
    if isinstance(scales, list) and len(scales) > 1:
        if isinstance(zero_points, list) and len(zero_points) not in (1, len(scales)):
            return f"has {len(scales)} scales and {len(zero_points)} zero points"
        if isinstance(axis, int) and shape is not None:
            typed = format_type(operand.dtype, shape)
            if not 0 <= axis < len(shape):
                fitting = [at for at, size in enumerate(shape) if size == len(scales)]
                hint = f"; its {len(scales)} scales fit axis {fitting[0]}" if fitting else ""
                return f"is quantised along axis {axis}, which {typed} does not have{hint}"
            if isinstance(shape[axis], int) and shape[axis] != len(scales):
                return f"has {len(scales)} scales, and axis {axis} of {typed} has {shape[axis]}"
    for position, scale in enumerate(scales if isinstance(scales, list) else [scales]):
        if isinstance(scale, int | float) and not 0 < scale < math.inf:
            where = f" for channel {position}" if isinstance(scales, list) else ""
            return f"has a scale of {format_value(scale)}{where}; it must be above zero and finite"
    return None


def _stale_shapes(graph: Graph, stale: list[Operand]) -> Iterator[Finding]:
    """One wrong shape is often followed by many. Only those with sound inputs get a finding."""
    stale_ids = {operand.id for operand in stale}
    later = 0
    firsts = []
    for operand in stale:
        producer = graph.producer(operand.id)
        if producer and not stale_ids.isdisjoint(present(producer.inputs)):
            later += 1
        else:
            firsts.append(operand)
    more = f", and {later} more after it" if later else ""
    for operand in firsts or stale[:1]:
        message = (
            f"{named(operand)} is stated as {format_type(None, operand.shape)} and inferred as"
            f" {format_type(None, operand.inferred_shape)}; delete or correct the stale shape{more}"
        )
        more = ""
        yield Finding("stale_shape", "error", message, graph.name, None, operand.id)
