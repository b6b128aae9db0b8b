"""Inlines the subgraphs that are plain calls."""

import warnings
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

from irdump.errors import IrdumpWarning, UsageError
from irdump.limits import MAX_FLATTENED_OPERATIONS
from irdump.model import CALL, LINKS, Graph, Module, Operand, Operation, Ref, UniqueNames, Value
from irdump.model.collector import paused_collector
from irdump.model.index import CONSTANT_ROLES, present
from irdump.model.nesting import Nesting
from irdump.model.walks import cycles
from irdump.notation.literals import quote
from irdump.operators import dialect_of
from irdump.structure.fields import BY_VALUE
from irdump.structure.net import Net, nets
from irdump.transforms.comparable import comparable
from irdump.transforms.editing import arenas_in_steps, retimed
from irdump.transforms.origins import frames

# Scopes and stacks grow with the depth of calls, and no reader needs more than this.
_DEEPEST_ORIGIN = 200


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
    is_relative: bool = False
    """Whether its operations' scopes and stacks start at the call, and not at the model."""
    steps: dict[int, int] = field(default_factory=dict)
    """For each of its own steps, the first step that this has become."""


def flatten(module: Module) -> Module:
    """Return a module in which each plain call is replaced by the operations of its subgraph.

    Inlined records get new ids above the caller's own.
    """
    with paused_collector():
        return replace(module, graphs=Flattener(module).run())


class Flattener:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.dialect = dialect_of(module)
        nesting = Nesting(module)
        self.graphs, calls = nesting.graphs, nesting.callees
        self.recursive = {name for group in cycles(calls, calls.__getitem__) for name in group}
        self.names = UniqueNames()
        for name in self.graphs:
            self.names.take(name)
        self.left: dict[str, None] = {}
        self.arenas = arenas_in_steps(module)
        self.weights: dict[tuple[str, int], list[Operand]] = {}
        """The copies that inlining has made of each weight."""

        sizes: dict[str, int] = {}
        self.timed: set[str] = set()
        """The graphs that have steps, or will have once their calls are inlined."""
        for graph in nesting.callees_first:
            name, operations = graph.name, graph.operations
            size = len(operations) + len(graph.operands) // 2
            size += sum(sizes.get(callee, 0) for callee in calls[name])
            sizes[name] = min(size, MAX_FLATTENED_OPERATIONS + 1)
            if any(
                operation.step is not None or operation.subgraphs.get(CALL) in self.timed
                for operation in operations
            ):
                self.timed.add(name)
        tops = nesting.top_level.values()
        if sum(sizes[graph.name] for graph in tops) > MAX_FLATTENED_OPERATIONS:
            raise UsageError(
                f"flattening would pass the limit of {MAX_FLATTENED_OPERATIONS:,} operations;"
                " choose a part with --graph"
            )
        self.queue = deque((graph, Frame(self._outermost(graph))) for graph in tops)
        self.queued = set(nesting.top_level)

    def run(self) -> list[Graph]:
        done = []
        while self.queue:
            done.append(self._expand(*self.queue.popleft()))
        for (name, operand_id), copies in self.weights.items():
            for copy in copies if len(copies) > 1 or name in self.queued else ():
                copy.storage = copy.storage or f"{name}/{operand_id}"
        if self.left:
            warnings.warn(
                f"calls to {', '.join(map(quote, list(self.left)[:5]))} are not inlined: the graph"
                " is missing or recursive, or its inputs and outputs do not match the call's",
                IrdumpWarning,
                stacklevel=3,
            )
        return done

    @cached_property
    def _nets(self) -> dict[str, Net]:
        return nets(comparable(self.module))

    def _outermost(self, graph: Graph) -> Iterator[Operation]:
        has_calls = any(CALL in operation.subgraphs for operation in graph.operations)
        return iter(self._ordered(graph, has_calls and graph.name in self.timed))

    def _ordered(self, graph: Graph, gets_steps: bool) -> list[Operation]:
        """Return the operations. The order of lines is an accident, and must not become steps."""
        steps = [operation.step for operation in graph.operations]
        if not gets_steps or steps == list(range(len(steps))):
            return graph.operations
        return [graph.operations[node] for node in self._nets[graph.name].run_order()]

    def _expand(self, graph: Graph, top: Frame) -> Graph:
        flat = replace(graph, operations=[])
        operands = {operand.id: operand for operand in graph.operands}
        mentioned = [
            operand_id
            for operation in graph.operations
            for operand_id in present(operation.inputs + operation.outputs)
        ]
        operand_ids = count(max([-1, *operands, *mentioned]) + 1)
        operation_ids = count(max((operation.id for operation in graph.operations), default=-1) + 1)
        is_inlining = any(map(self._inlinable, graph.operations))
        next_step = 0
        stack = [top]
        while stack:
            frame = stack[-1]
            original = next(frame.operations, None)
            if original is None:
                stack.pop()
                continue
            operation = _translated(original, frame)
            step = next_step
            if original.step is not None:
                # Operations that share a step go on sharing it.
                step = frame.steps.setdefault(original.step, step)
            if callee := self._inlinable(operation):
                stack.append(self._enter(callee, operation, frame, operands, operand_ids))
                flat.single_assignment &= callee.single_assignment
                continue
            if frame.call:
                operation.id = next(operation_ids)
            if operation.step is not None and is_inlining:
                operation.step, next_step = step, max(next_step, step + 1)
            operation.subgraphs = {
                role: self._kept(name, frame) for role, name in operation.subgraphs.items()
            }
            flat.operations.append(operation)
        if self.arenas and top.steps and is_inlining:
            old = sorted(top.steps)
            starts = [*map(top.steps.__getitem__, old), next_step]
            for operand in graph.operands:
                operands[operand.id] = retimed(
                    operands[operand.id],
                    self.arenas,
                    lambda first: starts[bisect_left(old, first)],
                    lambda last: max(0, starts[bisect_right(old, last)] - 1),
                )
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
        captures = frame.call and any(operand.outer is not None for operand in graph.operands)
        if name in self.queued:
            if name in self.recursive or not (captures or frame.arguments):
                return name
            name = self.names.take(name)
        self.queued.add(name)
        operands = [
            operand if operand.outer is None else replace(operand, outer=frame.ids[operand.outer])
            for operand in graph.operands
        ]
        top = Frame(self._outermost(graph), arguments=frame.arguments)
        self.queue.append((replace(graph, name=name, operands=operands), top))
        return name

    def _enter(
        self,
        callee: Graph,
        call: Operation,
        caller: Frame,
        operands: dict[int, Operand],
        free_ids: Iterator[int],
    ) -> Frame:
        """Add the callee's own operands to `operands`, and return the frame for its operations."""
        ids = Ids(dict.fromkeys(callee.inputs))
        ids.update(zip(callee.inputs, call.inputs, strict=False))
        captures = {
            operand.id: caller.ids[operand.outer]
            for operand in callee.operands
            if operand.outer is not None
        }
        ids.update(captures.items())
        ids[None] = None
        given = set(ids)
        for inner, copy in _copy_operands(callee, call, ids, operands, free_ids):
            if copy.role in CONSTANT_ROLES and copy.value is None:
                self.weights.setdefault((callee.name, inner), []).append(copy)

        # What the callee captures is now read directly. The call's other dependencies pass on.
        captured = set(captures.values())
        call.dependencies = [need for need in call.dependencies if need not in captured]
        defaults = callee.attrs.get("defaults")
        arguments = {**(defaults if isinstance(defaults, Mapping) else {}), **call.attrs}
        ordered = self._ordered(callee, call.step is not None or callee.name in self.timed)
        operations = (inner for inner in ordered if not self._is_border(inner, callee, given))
        roots = {operation.scope[:1] for operation in callee.operations}
        is_relative = bool(call.scope) and call.scope[:1] not in roots
        return Frame(operations, ids, call, arguments, is_relative)

    def _is_border(self, operation: Operation, callee: Graph, given: set[int | None]) -> bool:
        """Return whether it only stands for an input or the outputs, and so is not inlined."""
        if operation.outputs:
            return not operation.inputs and given.issuperset(operation.outputs)
        return operation.inputs == callee.outputs and self.dialect.is_return(operation)


def _copy_operands(
    callee: Graph, call: Operation, ids: Ids, operands: dict[int, Operand], free_ids: Iterator[int]
) -> list[tuple[int, Operand]]:
    """Complete `ids` and `operands` for one call. Return each copy, with its id in the callee."""
    written = {result for operation in callee.operations for result in operation.outputs}
    results, passed_through = set(), []
    for inner, outer in zip(callee.outputs, call.outputs, strict=False):
        if outer is not None and inner not in ids and inner in written:
            ids[inner] = outer
            results.add(inner)
        elif outer is not None:
            passed_through.append((inner, outer))
    own = [operand for operand in callee.operands if operand.id not in ids]
    ids.update({operand.id: next(free_ids) for operand in own})
    # An id that dangles in the callee must not come to mean one of the caller's operands.
    for operation in callee.operations:
        for operand_id in present(operation.inputs + operation.outputs):
            if operand_id not in ids:
                ids[operand_id] = next(free_ids)
    copies = [(operand.id, replace(operand, id=ids[operand.id] or 0)) for operand in own]
    for _, copy in copies:
        for link in LINKS:
            setattr(copy, link, ids[getattr(copy, link)])
        operands[copy.id] = copy
    for operand in callee.operands:
        if operand.id in results and (outer := ids[operand.id]) in operands:
            operands[outer] = _completed(operands[outer], operand)
    for inner, outer in passed_through:
        if outer in operands and ids[inner] != outer:
            operands[outer] = replace(operands[outer], view_of=ids[inner])
    return copies


def _completed(outer: Operand, inner: Operand) -> Operand:
    """Return a call's result with what only the callee says of it, such as a constant's value."""
    missing = {
        name: getattr(inner, name)
        for name in BY_VALUE[Operand]
        if getattr(outer, name) is None and getattr(inner, name) is not None
    }
    if outer.role is None and inner.role == "constant":
        missing["role"] = inner.role
    return replace(outer, **missing) if missing else outer


def _translated(operation: Operation, frame: Frame) -> Operation:
    """Return a copy of the operation in the outermost graph's terms."""
    ids, call = frame.ids, frame.call
    copy = replace(
        operation,
        inputs=[ids[read] for read in operation.inputs],
        outputs=[ids[result] for result in operation.outputs],
        dependencies=present(ids[need] for need in operation.dependencies),
    )
    if frame.arguments is not None:
        copy.attrs = dict(_bound(operation.attrs, frame.arguments))
    if call is None:
        return copy
    copy.dependencies = list(dict.fromkeys(copy.dependencies + call.dependencies))
    for inherited in ("backend", "stream", "phase", "step"):
        if getattr(copy, inherited) is None:
            setattr(copy, inherited, getattr(call, inherited))
    if frame.is_relative or not copy.scope:
        copy.scope = (call.scope + copy.scope)[:_DEEPEST_ORIGIN]
    if copy.location is None:
        copy.location, copy.stack = call.location, call.stack
    elif frame.is_relative and call.location and frames(copy)[0] != frames(call)[0]:
        outer, inner = call.stack or (call.location,), copy.stack or (copy.location,)
        copy.stack = (outer + inner)[-_DEEPEST_ORIGIN:]
    return copy


def _bound(attrs: dict[str, Value], arguments: Mapping[str, Value]) -> Iterator[tuple[str, Value]]:
    """Yield the attributes. One that refers to what the call leaves out is left out too."""
    for key, value in attrs.items():
        if not (isinstance(value, Ref) and isinstance(value.target, str)):
            yield key, value
        elif value.target in arguments:
            yield key, arguments[value.target]
