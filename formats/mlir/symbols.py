"""Links each call to the graph of its function, and hands the caller's origin on to it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from irdump.formats.mlir.locations import MAX_FRAMES
from irdump.formats.mlir.plans import references
from irdump.model import CALL, Graph, Operation
from irdump.model.scopes import Scope, shared_scope
from irdump.model.walks import cycles, postorder

Path = tuple[int | str, ...]
"""The symbols that something lies in, outermost first. A number stands for a nameless module."""

_PART = re.compile(r'@(?:"([^"]*+)"|([^:]++))')
_ROLES = {"callee": CALL, "decomposition": CALL, "entry_points": "dispatch"}


class _Reference(NamedTuple):
    operation: Operation
    path: Path
    caller: Graph | None
    scope: Scope
    """The scope that the callee's own are relative to."""


class Symbols:
    """The functions of a file, and the operations that name them."""

    def __init__(self) -> None:
        self.members: dict[int, list[Graph]] = {}
        """For a function's `id`, its graph and those of all the regions in it."""
        self._numbers = count()
        self._whole: set[int | str] = set()
        self._functions: dict[Path, Graph] = {}
        self._declared: set[Path] = set()
        self._branching: set[str] = set()
        self._references: list[_Reference] = []
        self._calls: dict[str, list[_Reference]] = {}

    def open_root(self, is_whole: bool) -> Path:
        """Return the path of a new outermost module. One that is not whole may lack callees."""
        root = next(self._numbers)
        self._whole.update([root] if is_whole else [])
        return (root,)

    def enter(self, path: Path, name: str | None) -> Path:
        return (*path, next(self._numbers) if name is None else name)

    @staticmethod
    def spell(path: Path) -> str:
        return "::".join(part for part in path if isinstance(part, str))

    def define(self, path: Path, graph: Graph, is_branching: bool) -> None:
        self._functions.setdefault(path, graph)
        # IREE's `@executable::@export` means the function of that name in a nameless module there.
        if len(path) > 3 and isinstance(path[-2], int):
            self._functions.setdefault((*path[:-2], path[-1]), graph)
        self._branching.update([graph.name] if is_branching else [])

    def declare(self, path: Path) -> None:
        self._declared.add(path)

    def refer(self, operation: Operation, path: Path, caller: Graph | None, scope: Scope) -> None:
        self._references.append(_Reference(operation, path, caller, scope))

    def main(self) -> Graph | None:
        """Return `main`, or else the first outermost function that is public and never called."""
        outermost = [
            graph
            for path, graph in self._functions.items()
            if len(path) == 2 or all(isinstance(part, int) for part in path[:-1])
        ]
        return min(outermost, key=self._rank, default=None)

    def _rank(self, graph: Graph) -> tuple[bool, ...]:
        is_hidden = graph.notes.get("visibility") != "public"
        return graph.name != "main", is_hidden, graph.name in self._calls

    def link(self) -> None:
        """Turn each reference into a subgraph. One within a recursion stays an attribute."""
        resolved = [(reference, list(self._targets(reference))) for reference in self._references]
        callees: dict[str, list[str]] = {graph.name: [] for graph in self._functions.values()}
        for reference, targets in resolved:
            if reference.caller and reference.caller.name in callees:
                callees[reference.caller.name] += [name for _, name in targets if name in callees]
        groups = cycles(callees, callees.__getitem__)
        recursion = {name: number for number, group in enumerate(groups) for name in group}
        for reference, targets in resolved:
            operation, caller = reference.operation, reference.caller
            own = recursion.get(caller.name) if caller else None
            if not targets or any(recursion.get(name, -1) == own for _, name in targets):
                continue
            for position, (key, name) in enumerate(targets):
                role = _ROLES.get(key, "called")
                role = "callee" if role == CALL and name in self._branching else role
                operation.subgraphs[f"{role}{position}" if len(targets) > 1 else role] = name
                operation.attrs.pop(key, None)
                self._calls.setdefault(name, []).append(reference)
        graphs = {graph.name: graph for graph in self._functions.values()}
        # Callers come first, so that each call has its full origin by the time it is handed on.
        prefixes: dict[str, Scope] = {}
        for name in reversed(list(postorder(callees, callees.__getitem__))):
            if calls := self._calls.get(name):
                prefixes[name] = shared_scope(
                    [
                        _within(prefixes.get(call.caller.name, ()), call.scope)
                        if call.caller
                        else call.scope
                        for call in calls
                    ]
                )
                operations = [call.operation for call in calls]
                _hand_on(prefixes[name], operations, self.members[id(graphs[name])])

    def _targets(self, reference: _Reference) -> Iterator[tuple[str, str]]:
        """Yield the key and the graph's name for each symbol, unless one is defined elsewhere."""
        targets = []
        for key, symbol in references(reference.operation.attrs):
            parts = [quoted or bare for quoted, bare in _PART.findall(symbol)]
            paths = [(*reference.path, *parts), (reference.path[0], *parts)]
            graph = next((self._functions[path] for path in paths if path in self._functions), None)
            is_elsewhere = reference.path[0] not in self._whole or key != "callee"
            if graph is None and (is_elsewhere or not self._declared.isdisjoint(paths)):
                return
            # A name that leads nowhere is kept, so that `check` reports it.
            targets.append((key, graph.name if graph else symbol))
        yield from targets


@lru_cache(maxsize=1 << 12)
def _within(outer: Scope, scope: Scope) -> Scope:
    """Return a scope in full. Old versions of JAX write it so, and new ones from the call on."""
    return scope if scope[: len(outer)] == outer else (outer + scope)[:MAX_FRAMES]


def _hand_on(scope: Scope, calls: list[Operation], graphs: list[Graph]) -> None:
    """Complete the origins in a function with what all its calls agree on."""
    first = calls[0]
    phase = first.phase if all(call.phase == first.phase for call in calls) else None
    location = first.location if all(call.location == first.location for call in calls) else None
    stack = first.stack if all(call.stack == first.stack for call in calls) else ()
    for graph in graphs if scope or phase or location else ():
        for operation in graph.operations:
            operation.scope = _within(scope, operation.scope)
            operation.phase = phase if phase == "backward" else operation.phase or phase
            if operation.location is None:
                operation.location, operation.stack = location, stack
