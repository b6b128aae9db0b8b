"""Gives each operand the range that it had in a run."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from irdump.analysis.numbers.inputs import fed_operands, input_sizes
from irdump.analysis.numbers.real import RealWeight
from irdump.analysis.numbers.recording import Recording
from irdump.analysis.numbers.tally import Tally
from irdump.errors import EncodingError, UsageError
from irdump.model import Module, Operand
from irdump.model.contents import Splat
from irdump.model.ranges import MINUS_INF, NAN, PLUS_INF
from irdump.operators.codings import Coding
from irdump.transforms.dimensions import bind_dimensions, dimension_names


def with_ranges(recording: Recording) -> Module:
    """Return the module with the ranges of its recorded and its stored tensors, at their sizes."""
    module, graph = recording.module, recording.graph
    with np.errstate(all="ignore"):
        operands = [_ranged(recording, operand) for operand in graph.operands]
    module = replace(module, graphs=[replace(graph, operands=operands), *module.graphs[1:]])
    fed = {
        each.id: recording.held(each) for each in fed_operands(graph) if each.id in recording.keys
    }
    sizes, known = input_sizes(graph, fed), dimension_names(module)
    sizes = {symbol: size for symbol, size in sizes.items() if symbol in known}
    return bind_dimensions(module, sizes) if sizes else module


def _ranged(recording: Recording, operand: Operand) -> Operand:
    tally = Tally()
    if operand.id in recording.keys:
        if (array := recording.real(operand.id)) is None:
            return operand
        tally.add_range(array)
        return _with_tally(operand, tally)
    return with_stored_range(operand, recording.codings.get(operand.id))


def with_stored_range(operand: Operand, coding: Coding | None) -> Operand:
    """Return a weight with the range of its real numbers, or as it is if they cannot be read."""
    tally = Tally()
    if (contents := operand.contents) and operand.value is None:
        stored = operand
        if isinstance(contents, Splat):
            stored = replace(operand, shape=(), contents=Splat(contents.dtype, 1, contents.code))
        with suppress(EncodingError, UsageError):
            for block in RealWeight(stored, coding).blocks():
                tally.add_range(block)
            return _with_tally(operand, tally)
    return operand


def _with_tally(operand: Operand, tally: Tally) -> Operand:
    ends = [end if type(end) is int else float(f"{end:.5g}") + 0 for end in (tally.low, tally.high)]
    counts = {NAN: tally.nan, PLUS_INF: tally.plus_inf, MINUS_INF: tally.minus_inf}
    return replace(
        operand,
        range=ends if tally.finite else [],
        not_finite={kind: count for kind, count in counts.items() if count} or None,
    )
