"""Inlines the subgraphs that are plain calls."""

import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from irdump.errors import IrdumpWarning, UsageError
from irdump.limits import MAX_FLATTENED_OPERATIONS
from irdump.model import CALL, LINKS, Graph, Module, Operand, Operation, Ref, UniqueNames, Value
from irdump.model.collector import paused_collector
from irdump.model.index import call_graph, present
from irdump.model.walks import cycles, postorder
from irdump.notation.literals import quote
from irdump.transforms.editing import top_level


class Ids(dict[int | None, int | None]):
    """From a graph's operand ids to those of the graph that it is inlined into."""

    def __missing__(self, operand_id: int | None) -> int | None:
        return operand_id


@dataclass(slots=True)
class Frame:
    """One graph that is being written out, for one call."""

    operations: Iterator[Operation]
    ids: Ids = field(default_factory=Ids)
    call: Operation | None = None
    arguments: Mapping[str, Value] | None = None
    """What each `Ref` to an attribute of the call stands for."""


def flatten(module: Module) -> Module:
    """A module in which each plain call is replaced by the operations of its subgraph.

    Inlined records get new ids above the caller's own.
    """
    with paused_collector():
        return replace(module, graphs=Flattener(module).run())


class Flattener:
    def __init__(self, module: Module) -> None:
        self.graphs = {graph.name: graph for graph in module.graphs}
        calls = call_graph(module)
        self.recursive = {name for group in cycles(calls, calls.__getitem__) for name in group}
        self.names = UniqueNames()
        for name in self.graphs:
            self.names.take(name)
        self.queue = deque((graph, Frame(iter(graph.operations))) for graph in top_level(module))
        self.queued = {graph.name for graph, _ in self.queue}
        self.left: dict[str, None] = {}

        sizes: dict[str, int] = {}
        for name in postorder(calls, calls.__getitem__):
            size = len(self.graphs[name].operations) + len(self.graphs[name].operands) // 2
            size += sum(sizes.get(callee, 0) for callee in calls[name])
            sizes[name] = min(size, MAX_FLATTENED_OPERATIONS + 1)
        if sum(sizes[name] for name in self.queued) > MAX_FLATTENED_OPERATIONS:
            raise UsageError(
                f"flattening would pass the limit of {MAX_FLATTENED_OPERATIONS:,} operations;"
                " choose a part with --graph"
            )

    def run(self) -> list[Graph]:
        done = []
        while self.queue:
            done.append(self._expand(*self.queue.popleft()))
        if self.left:
            warnings.warn(
                f"calls to {', '.join(map(quote, list(self.left)[:5]))} are not inlined: the graph"
                " is missing or recursive, or its inputs and outputs do not match the call's",
                IrdumpWarning,
                stacklevel=3,
            )
        return done

    def _expand(self, graph: Graph, top: Frame) -> Graph:
        flat = replace(graph, operations=[])
        operands = {operand.id: operand for operand in graph.operands}
        mentioned = [each for op in graph.operations for each in present(op.inputs + op.outputs)]
        operand_ids = count(max([-1, *operands, *mentioned]) + 1)
        operation_ids = count(max((op.id for op in graph.operations), default=-1) + 1)
        steps = count()
        stack = [top]
        while stack:
            frame = stack[-1]
            operation = next(frame.operations, None)
            if operation is None:
                stack.pop()
                continue
            operation = _translated(operation, frame)
            if callee := self._inlinable(operation):
                stack.append(_enter(callee, operation, frame, operands, operand_ids))
                flat.single_assignment &= callee.single_assignment
                continue
            if frame.call:
                operation.id = next(operation_ids)
            if operation.step is not None:
                operation.step = next(steps)
            operation.subgraphs = {
                role: self._kept(name, frame) for role, name in operation.subgraphs.items()
            }
            flat.operations.append(operation)
        return replace(flat, operands=list(operands.values()))

    def _inlinable(self, operation: Operation) -> Graph | None:
        if operation.subgraphs.keys() != {CALL}:
            return None
        name = operation.subgraphs[CALL]
        callee = self.graphs.get(name)
        if (
            callee
            and name not in self.recursive
            and len(operation.inputs) <= len(callee.inputs)
            and len(operation.outputs) <= len(callee.outputs)
        ):
            return callee
        self.left[name] = None
        return None

    def _kept(self, name: str, frame: Frame) -> str:
        """Queue a subgraph that stays one. It is copied where it depends on an inlined call."""
        graph = self.graphs.get(name)
        if graph is None:
            return name
        captures = frame.call and any(each.outer is not None for each in graph.operands)
        if name in self.queued:
            if name in self.recursive or not (captures or frame.arguments):
                return name
            name = self.names.take(name)
        self.queued.add(name)
        operands = [
            each if each.outer is None else replace(each, outer=frame.ids[each.outer])
            for each in graph.operands
        ]
        top = Frame(iter(graph.operations), arguments=frame.arguments)
        self.queue.append((replace(graph, name=name, operands=operands), top))
        return name


def _enter(
    callee: Graph, call: Operation, caller: Frame, operands: dict[int, Operand], free: Iterator[int]
) -> Frame:
    """Add the callee's own operands to `operands`, and give the frame for its operations."""
    ids = Ids(dict.fromkeys(callee.inputs))
    ids.update(zip(callee.inputs, call.inputs, strict=False))
    ids.update(
        {each.id: caller.ids[each.outer] for each in callee.operands if each.outer is not None}
    )
    ids[None] = None
    given = set(ids)
    written = {each for operation in callee.operations for each in operation.outputs}
    passed_through = []
    for inner, outer in zip(callee.outputs, call.outputs, strict=False):
        if outer is not None and inner not in ids and inner in written:
            ids[inner] = outer
        elif outer is not None:
            passed_through.append((inner, outer))
    own = [operand for operand in callee.operands if operand.id not in ids]
    ids.update({operand.id: next(free) for operand in own})
    # An id that dangles in the callee must not come to mean one of the caller's operands.
    for operation in callee.operations:
        for each in present(operation.inputs + operation.outputs):
            if each not in ids:
                ids[each] = next(free)
    for operand in own:
        copy = replace(operand, id=ids[operand.id] or 0)
        for link in LINKS:
            setattr(copy, link, ids[getattr(operand, link)])
        operands[copy.id] = copy
    for inner, outer in passed_through:
        if outer in operands and ids[inner] != outer:
            operands[outer] = replace(operands[outer], view_of=ids[inner])

    defaults = callee.attrs.get("defaults")
    arguments = {**(defaults if isinstance(defaults, Mapping) else {}), **call.attrs}
    # An operation that only stands for an input has no part in the caller.
    operations = (
        each
        for each in callee.operations
        if each.inputs or not each.outputs or not given.issuperset(each.outputs)
    )
    return Frame(operations, ids, call, arguments)


def _translated(operation: Operation, frame: Frame) -> Operation:
    """A copy of the operation in the outermost graph's terms."""
    ids, call = frame.ids, frame.call
    copy = replace(
        operation,
        inputs=[ids[each] for each in operation.inputs],
        outputs=[ids[each] for each in operation.outputs],
        dependencies=present(ids[each] for each in operation.dependencies),
    )
    if frame.arguments is not None:
        copy.attrs = dict(_bound(operation.attrs, frame.arguments))
    if call:
        copy.step = call.step
        for inherited in ("backend", "stream", "phase"):
            if getattr(copy, inherited) is None:
                setattr(copy, inherited, getattr(call, inherited))
    return copy


def _bound(attrs: dict[str, Value], arguments: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
    """An attribute that refers to one which the call leaves out is left out too."""
    for key, value in attrs.items():
        if not (isinstance(value, Ref) and isinstance(value.target, str)):
            yield key, value
        elif value.target in arguments:
            yield key, arguments[value.target]
