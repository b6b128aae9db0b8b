"""One region as a graph. Its blocks lie one after another, and its terminators are operations."""

import re
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from irdump.formats.mlir.constants import ELIDED, Kept
from irdump.formats.mlir.forms import (
    SUCCESSOR,
    Argument,
    Form,
    Typed,
)
from irdump.formats.mlir.locations import Locations
from irdump.formats.mlir.plans import Builder, Plan, Planner, is_function
from irdump.formats.mlir.skeleton import Malformed
from irdump.formats.mlir.statements import Block, Statement
from irdump.formats.mlir.types import Type
from irdump.model import Operand, Operation, Value

_is_return = re.compile(r"(?:return|yield|\.condition|\.fetch)$").search


class Holder(NamedTuple):
    """An operation that has regions or names a symbol. A function has no `Operation`."""

    plan: Plan
    statement: Statement
    operation: Operation | None


class RegionReader:
    """Fills the graphs of one skeleton, one region at a time."""

    def __init__(self, planner: Planner, locations: Locations) -> None:
        self.planner = planner
        self.locations = locations
        self.offset = 0
        """Where the statement at hand starts, for errors."""
        self.resource_users: dict[str, list[Operand]] = {}

    def fill(self, builder: Builder, blocks: list[Block]) -> list[Holder]:
        """Add the blocks to the graph, and return the operations that lead to other graphs."""
        holders: list[Holder] = []
        numbers = _block_numbers(blocks) if len(blocks) > 1 else {}
        graph = builder.graph
        for number in _block_order(blocks, numbers):
            label, statements = blocks[number]
            if label:
                self.offset = label.offset
                self.add_arguments(builder, self.planner.label(label), label.names, number)
            first = len(graph.operations)
            holders += self._operations(builder, statements, numbers)
            for operation in graph.operations[first:] if number else ():
                operation.attrs["block"] = number
            last = graph.operations[-1] if len(graph.operations) > first else None
            if last and not last.outputs and _is_return(last.type):
                graph.outputs = list(last.inputs)
        return holders

    def add_arguments(
        self, builder: Builder, arguments: Sequence[Argument], names: list[str], block: int = 0
    ) -> None:
        graph = builder.graph
        for position, argument in enumerate(arguments):
            type = _resolved(argument.type, builder.parent, names)
            operand = builder.define(names[argument.name], _operand(type, "input"))
            if block:
                operand.notes["block"] = block
                rename(operand, f"bb{block}.arg{position}")
                continue
            graph.inputs.append(operand.id)
            if argument.location is not None and builder.parent is None:
                place = self.locations.place(names[argument.location])
                if place.name and not place.frames:
                    rename(operand, place.name)

    def _operations(
        self, builder: Builder, statements: list[Statement], blocks: dict[str, int]
    ) -> Iterator[Holder]:
        """Add the operations of one block. Every line of a file passes here."""
        plans, origin = self.planner.plans, self.locations.origin
        operations, operands = builder.graph.operations, builder.graph.operands
        for statement in statements:
            text, names, offset, _ = statement
            if (plan := plans.get(text)) is None:
                self.offset = offset if offset >= 0 else self.offset
                plan = self.planner.plan(statement, builder)
                if is_function(plan, statement):
                    yield Holder(plan, statement, None)
                    continue
            form, attrs, constant, _, calls, plain = plan
            inputs = [builder[names[position]] for position in form.inputs]
            operation = Operation(len(operations), form.type, None, inputs, [], attrs.copy())
            operations.append(operation)
            if form.location is not None:
                place = origin(names[form.location])
                operation.scope, operation.location, operation.stack, operation.phase = place
            if plain and (name := names[0]) not in builder:
                builder[name] = result_id = len(operands)
                dtype, shape, layout, quantization = plain
                result = Operand(result_id, name, dtype, shape, None, layout, quantization)
                operands.append(result)
                operation.outputs.append(result_id)
                if constant:
                    self._store(result, constant)
                continue
            self.offset = offset if offset >= 0 else self.offset
            self._results(builder, plan, names, operation)
            if form.successors:
                operation.attrs["successors"] = _successors(form, blocks)
            if form.regions or calls:
                yield Holder(plan, statement, operation)

    def _results(
        self, builder: Builder, plan: Plan, names: list[str], operation: Operation
    ) -> None:
        form = plan.form
        for position, ((at, suffix), type) in enumerate(zip(form.results, form.types, strict=True)):
            name = names[at] + suffix
            # A name that is defined twice stays one operand, so that `check` reports it.
            result = builder.find(name)
            if result is None or result.role == "capture":
                result = builder.define(name)
            fields = _resolved(type, builder, names)
            result.dtype, result.shape, result.layout, result.quantization = fields
            if form.results[position + 1 : position + 2] == [(at, "#1")]:
                result.name = f"{name}#0"
            if isinstance(type, int) and type not in form.inputs:
                result.updates = builder[names[type]]
            if plan.constant:
                self._store(result, plan.constant)
            operation.outputs.append(result.id)
        for key, type, kept in plan.stored:
            tensor = builder.define(f"{operation.id} {key}", _operand(type, None))
            self._store(tensor, kept)
            tensor.name, tensor.printed_name = str(plan.attrs.get("sym_name", key)), None
            operation.dependencies.append(tensor.id)

    def _store(self, operand: Operand, kept: Kept) -> None:
        operand.value, operand.size, operand.contents, operand.digest, splat, resource = kept
        is_stored = resource or (operand.value is None and splat is None)
        operand.role = "parameter" if is_stored else "constant"
        if is_stored:
            rename(operand, None if resource == ELIDED else resource)
        if resource:
            self.resource_users.setdefault(resource, []).append(operand)


def rename(operand: Operand, name: str | None) -> None:
    """Give an operand a name that lasts, and keep the printed one beside it.

    `diff` compares the names of inputs, outputs and weights, and the printer makes those up anew.
    """
    if operand.name != name and operand.printed_name is None:
        operand.printed_name = operand.name
    operand.name = name


def _operand(type: Type, role: str | None) -> Operand:
    return Operand(0, None, type.dtype, type.shape, role, type.layout, type.quantization)


def _resolved(type: Typed, builder: Builder | None, names: list[str]) -> Type:
    if isinstance(type, Type):
        return type
    # A capture has only a part of the type.
    while builder is not None:
        other = builder.find(names[type])
        if other and other.role != "capture":
            return Type(other.dtype, other.shape, other.layout, other.quantization)
        builder = builder.parent
    return Type()


def _block_numbers(blocks: list[Block]) -> dict[str, int]:
    labels = (block.label and SUCCESSOR.match(block.label.text) for block in blocks)
    return {label[0]: number for number, label in enumerate(labels) if label}


def _successors(form: Form, blocks: dict[str, int]) -> list[Value]:
    for name in form.successors:
        if name not in blocks:
            raise Malformed(f"branches to {name}, and its region has no such block")
    return [blocks[name] for name in form.successors]


def _block_order(blocks: list[Block], numbers: dict[str, int]) -> list[int]:
    """Return the printed order, but with a block after the one that first leads to it.

    A value's block lies on every way to its uses, so its definition then comes before them.
    """
    if len(blocks) < 2:
        return list(range(len(blocks)))
    order, waiting, seen = [], [0], {0}
    while waiting:
        order.append(heappop(waiting))
        for statement in blocks[order[-1]].statements[-1:]:
            for number in {
                numbers.get(name, 0) for name in SUCCESSOR.findall(statement.text)
            } - seen:
                seen.add(number)
                heappush(waiting, number)
    return order + [number for number in range(len(blocks)) if number not in seen]
