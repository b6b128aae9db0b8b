"""Joins the lines of a graph: declares operands, resolves references and counts steps."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple

from lark import Token

from irdump.decoding.grammars import Fault
from irdump.formats.text import spellings
from irdump.model import LINKS, Graph, Module, Operand, Operation
from irdump.model.index import present


class Head(NamedTuple):
    """A declaration. The operand has no id yet."""

    token: Token
    reference: spellings.Reference
    is_dangling: bool
    operand: Operand


@dataclass(slots=True)
class OperationLine:
    operation: Operation
    is_numbered: bool
    heads: list[Head]
    arguments: Token
    results: list[Any] = field(default_factory=list)
    needs: Token | None = None
    unscheduled: bool = False
    is_named_alike: bool = False


class PlainLines(NamedTuple):
    """Operations and their results, whose ids and inputs need no resolving."""

    operands: list[Operand]
    operations: list[Operation]
    unscheduled: set[int]


class Scope:
    """The operands of one graph. Those declared by name alone are numbered as they come."""

    def __init__(self, heads: list[Head], plain: list[Operand], place: Token) -> None:
        self.operands = {operand.id: operand for operand in plain}
        self.plain_count = len(self.operands)
        ids_by_name: dict[str, int] = {}
        if plain and (
            any(isinstance(head.reference, str) for head in heads)
            or (
                len(self.operands) < len(plain)
                and any(self.operands[operand.id] != operand for operand in plain)
            )
        ):
            raise Fault(place, "the order of these declarations matters")
        taken = {head.reference for head in heads}
        free_ids = (number for number in count() if number not in taken)
        for token, key, is_dangling, operand in heads:
            if key is None or is_dangling:
                continue
            if isinstance(key, str):
                operand.name = key
                key = ids_by_name[key] if key in ids_by_name else next(free_ids)
            operand.id = key
            first = self.operands.get(key)
            if first is None:
                self.operands[key] = operand
                if operand.name is not None:
                    ids_by_name.setdefault(operand.name, key)
            elif first is not operand and first != operand:
                raise Fault(token, "this operand is declared differently on an earlier line")

    @cached_property
    def ids_by_name(self) -> dict[str | None, list[int]]:
        ids: dict[str | None, list[int]] = {}
        for operand in self.operands.values():
            ids.setdefault(operand.name, []).append(operand.id)
        return ids

    def resolve(self, key: spellings.Reference, token: Token) -> int | None:
        if not isinstance(key, str):
            return key
        ids = self.ids_by_name.get(key, [])
        if len(ids) != 1:
            raise Fault(token, f"{len(ids) or 'no'} operands are named {key!a}")
        return ids[0]

    def one(self, token: Token) -> int | None:
        return self.resolve(spellings.reference(token), token)

    def all(self, token: Token) -> list[int | None]:
        keys = spellings.references(token)
        return [key if type(key) is int else self.resolve(key, token) for key in keys]


def assemble_graph(name: str, kind: str, inputs: Token, outputs: Token, lines: list[Any]) -> Graph:
    graph = Graph(name, kind)
    heads: list[Head] = []
    operations: list[OperationLine | PlainLines] = []
    plain: list[Operand] = []
    scheduled = False
    for line in lines:
        if type(line) is OperationLine:
            heads += line.heads
            operations.append(line)
        elif type(line) is PlainLines:
            plain += line.operands
            operations.append(line)
        elif type(line) is Head:
            heads.append(line)
        elif line[0] in ("attrs", "notes"):
            getattr(graph, line[0]).update([line[1]])
        elif line[0] == "scheduled":
            scheduled = True
        else:
            setattr(graph, *line)

    scope = Scope(heads, plain, inputs)
    graph.inputs, graph.outputs = scope.all(inputs), scope.all(outputs)
    graph.operands = list(scope.operands.values())
    # Plain lines come first, and have no links.
    for operand in graph.operands[scope.plain_count :]:
        for link in LINKS:
            if (token := getattr(operand, link)) is not None:
                setattr(operand, link, scope.one(token))

    graph.operands.sort(key=attrgetter("id"))

    next_step = 0
    for line in operations:
        if isinstance(line, PlainLines):
            added, unscheduled = line.operations, line.unscheduled
        else:
            added = [_resolved(line, scope, len(graph.operations))]
            unscheduled = {line.operation.id} if line.unscheduled else set()
        for operation in added if scheduled else ():
            if operation.id not in unscheduled:
                operation.step = next_step if operation.step is None else operation.step
                next_step = operation.step + 1
        graph.operations += added
    return graph


def _resolved(line: OperationLine, scope: Scope, position: int) -> Operation:
    operation = line.operation
    if not line.is_numbered:
        operation.id = position
    operation.inputs = scope.all(line.arguments)
    operation.outputs = [scope.resolve(head.reference, head.token) for head in line.heads]
    if line.is_named_alike:
        operation.name = line.heads[0].operand.name if line.heads else None
        if operation.name is None:
            raise Fault(line.arguments, '"named alike" needs a first result with a name')
    if line.needs:
        operation.dependencies = present(scope.all(line.needs))
    return operation


def link_captures(module: Module) -> None:
    """Resolve each `outer`, which may name an operand of a graph that comes later."""
    callers = module.callers()
    for graph in module.graphs:
        for operand in graph.operands:
            token: Any = operand.outer
            if token is None:
                continue
            key = spellings.reference(token)
            if isinstance(key, str):
                ids = callers[graph.name].derived(_ids_by_name) if graph.name in callers else {}
                if key not in ids:
                    raise Fault(token, f"the calling graph has no operand named {key!a}")
                key = ids[key]
            operand.outer = key


def _ids_by_name(graph: Graph) -> dict[str | None, int]:
    return {operand.name: operand.id for operand in graph.operands}
