"""Finds the stored tensors of a module, each with what its graph says of it."""

from collections.abc import Iterator
from typing import NamedTuple

from irdump.analysis.numbers.real import RealWeight
from irdump.model import Graph, Module, Operand, Operation
from irdump.model.index import CONSTANT_ROLES
from irdump.operators import dialect_of
from irdump.operators.calls import calls
from irdump.operators.codings import codings, scale_ids
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import Contraction, Conversion, Convolution


class Weight(NamedTuple):
    graph: Graph
    real: RealWeight
    user: Operation | None
    channel_axis: int | None
    """The axis along which a product's outputs lie, where it is the weight of one."""
    is_scale: bool
    """Whether it holds the scales or the zero points of another tensor."""

    @property
    def operand(self) -> Operand:
        return self.real.operand


def stored_tensors(module: Module) -> Iterator[Weight]:
    """Yield each weight, constant and initial state. Of tied ones, only the first."""
    dialect = dialect_of(module)
    seen = set()
    for graph in module.graphs:
        coded, axes = codings(graph, dialect), _channel_axes(graph, dialect)
        scales = scale_ids(coded)
        for operand in graph.operands:
            is_held = operand.contents is not None or operand.value is not None
            is_stored = operand.role in CONSTANT_ROLES or (operand.role == "state" and is_held)
            is_untyped_literal = operand.dtype is None and operand.value is not None
            if not is_stored or is_untyped_literal or operand.view_of is not None:
                continue
            if operand.storage is not None:
                place = operand.contents and operand.contents.key()
                if (tie := (operand.storage, operand.dtype, operand.shape, place)) in seen:
                    continue
                seen.add(tie)
            is_bare_matrix = not graph.operations and len(operand.shape or ()) > 1
            yield Weight(
                graph,
                RealWeight(operand, coded.get(operand.id)),
                next(iter(graph.users(operand.id)), None),
                axes.get(operand.id, 0 if is_bare_matrix else None),
                operand.id in scales,
            )


def _channel_axes(graph: Graph, dialect: Dialect) -> dict[int | None, int]:
    axes: dict[int | None, int] = {}
    for call, meaning in reversed(list(zip(calls(graph), dialect.meanings(graph), strict=True))):
        weight = axis = None
        if isinstance(meaning, Contraction) and meaning.right is not None:
            weight, summed = call.input(meaning.right), meaning.contracted[1] or ()
            rank = len(call.stated_shape(meaning.right))
            axis = 0 if -1 in summed or rank - 1 in summed else -1 if summed else None
        elif isinstance(meaning, Convolution) and isinstance(meaning.weight, int):
            weight, labels = call.input(meaning.weight), meaning.layout.weight or ""
            if (at := labels.find("g" if "g" in labels else "o")) >= 0:
                axis = at - len(labels) if "*" in labels[:at] else at
        elif isinstance(meaning, Conversion) and call.operation.outputs:
            weight, axis = call.input(0), axes.get(call.operation.outputs[0])
        if weight and axis is not None:
            axes[weight.id] = axis
    return axes
