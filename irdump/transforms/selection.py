"""Cuts a part out of a module, as a sound module of its own."""

import re
from collections.abc import Iterable, Set
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from irdump.errors import UsageError
from irdump.model import LINKS, Graph, Module, Operand, Operation
from irdump.model.checkpoints import is_checkpoint
from irdump.model.collector import paused_collector
from irdump.model.index import Index, phases, present, reads
from irdump.model.names import matching
from irdump.model.nesting import Nesting
from irdump.model.scopes import Scope, module_path
from irdump.model.walks import reach
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote
from irdump.structure.lifetimes import Lifetimes, Span
from irdump.transforms.editing import CUT, INNER_NAME, with_incidental
from irdump.transforms.origins import frames, matching_frames, matching_scopes

Patterns = str | Iterable[str]

_is_id = re.compile(r"[%@]-?[0-9]{1,20}").fullmatch


class Seeds(NamedTuple):
    """What a pattern names in one graph: operand ids, and positions of operations."""

    operands: set[int]
    operations: set[int]


@paused_collector()
def select(
    module: Module,
    *,
    around: Patterns = (),
    radius: int = 2,
    upstream: Patterns = (),
    downstream: Patterns = (),
    op: Patterns = (),
    backend: Patterns = (),
    phase: Patterns = (),
    graph: Patterns = (),
    scope: Patterns = (),
    source: Patterns = (),
) -> Module:
    """Return the operations that meet every criterion given, with the subgraphs that they call.

    `around`, `upstream` and `downstream` take `%7`, `@3`, a name or a glob; `source` takes
    `FILE[:LINE]`, and the others a name or a glob. Each takes one or several. Ids are kept, and cut
    edges become inputs and outputs.
    """
    if scope and is_checkpoint(module):
        module = _tensors_in(module, _listed(scope))
        rest: dict[str, Any] = {"op": op, "backend": backend, "phase": phase, "source": source}
        return select(module, around=around, upstream=upstream, downstream=downstream, **rest)
    names = _matching(_listed(graph), [part.name for part in module.graphs], "graph is named")
    graphs = [part for part in module.graphs if part.name in names or not graph]
    operations = [operation for part in graphs for operation in part.operations]
    filters: dict[str, Set[object]] = {
        field: _matching(
            _listed(patterns),
            {
                name
                for part in graphs
                for operation in part.operations
                for name in _named(part, operation, field)
            },
            f"operation has the {field}",
        )
        for field, patterns in (("type", op), ("backend", backend), ("phase", phase))
        if patterns
    }
    in_scope = _in_scopes(module, graphs, _listed(scope)) if scope else None
    if source:
        filters["source"] = matching_frames(_listed(source), operations)
    walks = {
        walk: _seeds(graphs, _listed(patterns))
        for walk, patterns in (("around", around), ("up", upstream), ("down", downstream))
        if patterns
    }
    parts = {}
    is_filtered = bool(filters or scope)
    for part in graphs:
        index = Index(part)
        chosen = {
            position
            for position, operation in enumerate(part.operations)
            if _passes(part, operation, filters)
            and (in_scope is None or (part.name, position) in in_scope)
        }
        lone: set[int] = set()
        for walk, seeds in walks.items():
            chosen &= _walk(index, seeds[part.name], walk, radius)
            lone = seeds[part.name].operands if len(walks) == 1 and not is_filtered else set()
        if not (walks or is_filtered):
            parts[part.name] = part
        elif chosen or lone:
            parts[part.name] = _cut(index, chosen, lone)
    if not parts:
        hint = "; to go from A to B, use --downstream A --upstream B" * bool(
            upstream and downstream
        )
        raise UsageError(f"no operation meets all of these criteria{hint}")
    return _with_callees(module, parts, names)


def _tensors_in(module: Module, patterns: list[str]) -> Module:
    """Return the tensors of a checkpoint whose names lie in those scopes, with their scales."""
    operands = module.main.operands
    paths = {each.id: module_path(each.name or "") for each in operands}
    scopes = matching_scopes(patterns, paths.values())
    ids = {operand_id for operand_id, path in paths.items() if path in scopes}
    entries = [(each.quantization or {}).values() for each in operands if each.id in ids]
    scales = {entry for listed in entries for entry in listed if isinstance(entry, str)}
    kept = [each for each in operands if each.id in ids or each.name in scales]
    return replace(module, graphs=[replace(module.main, operands=kept)])


def _in_scopes(module: Module, graphs: list[Graph], patterns: list[str]) -> set[tuple[str, int]]:
    """Return the graph and position of each operation in those scopes or blocks of the outline."""
    stated = {
        (graph.name, position): operation.scope
        for graph in graphs
        for position, operation in enumerate(graph.operations)
    }

    @cache
    def outlined() -> dict[tuple[str, int], Scope]:
        from irdump.structure.blocks.trees import block_paths, block_trees
        from irdump.transforms.inference import with_shapes

        trees = block_trees(with_shapes(module))
        return {
            (graph.name, position): path
            for graph in graphs
            for position, path in block_paths(trees[graph.name]).items()
        }

    chosen: set[tuple[str, int]] = set()
    for pattern in patterns:
        try:
            paths, matches = stated, matching_scopes([pattern], stated.values())
        except UsageError:
            paths, matches = outlined(), matching_scopes([pattern], outlined().values())
        chosen.update(place for place, path in paths.items() if path in matches)
    return chosen


def _passes(graph: Graph, operation: Operation, filters: dict[str, Set[object]]) -> bool:
    return not any(filters[field].isdisjoint(_named(graph, operation, field)) for field in filters)


def _named(graph: Graph, operation: Operation, field: str) -> list[Any]:
    if field == "source":
        return [*frames(operation)]
    return [*phases(graph, operation)] if field == "phase" else [getattr(operation, field)]


def _listed(patterns: Patterns) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns)


def _matching(patterns: list[str], candidates: Iterable[str | None], what: str) -> set[str]:
    """Return the candidates that the patterns name, or raise for a pattern that names none."""
    names = {name for name in candidates if name is not None}
    chosen: set[str] = set()
    for pattern in patterns:
        matches = matching(pattern, names)
        if not matches:
            raise UsageError(f"no {what} {quote(pattern)}{_nearest(pattern, names)}")
        chosen |= matches
    return chosen


def _nearest(pattern: str, names: set[str]) -> str:
    if pattern.isdigit():
        return f"; write %{pattern} for an operand or @{pattern} for an operation"
    if "," in pattern and names.issuperset(pattern.split(",")):
        return "; repeat the option to give several"
    containing = sorted((name for name in names if pattern.lower() in name.lower()), key=_by_length)
    if containing:
        return f"; did you mean {' or '.join(map(quote, containing[:3]))}?"
    listed = ", ".join(map(quote, sorted(names)[:8])) + (", ..." if len(names) > 8 else "")
    return suggestion(pattern, names, 3) or (f"; there are {listed}" if names else "")


def _by_length(name: str) -> tuple[int, str]:
    return len(name), name


def _seeds(graphs: list[Graph], patterns: list[str]) -> dict[str, Seeds]:
    """Return what the patterns name in each graph. An id is looked for only in the first."""
    records: list[Operand | Operation] = []
    for graph in graphs:
        records += [*graph.operands, *graph.operations]
    known = {record.name for record in records}
    texts = [pattern for pattern in patterns if not _is_id(pattern)]
    texts = [text if text in known else text.removeprefix("%") for text in texts]
    names = _matching(texts, known, "operand or operation is named")
    seeds = {
        graph.name: Seeds(
            {operand.id for operand in graph.operands if operand.name in names},
            {at for at, operation in enumerate(graph.operations) if operation.name in names},
        )
        for graph in graphs
    }
    first = graphs[0]
    for pattern in filter(_is_id, patterns):
        number = int(pattern[1:])
        if pattern[0] == "%" and first.operand(number):
            seeds[first.name].operands.add(number)
        elif pattern[0] == "@" and first.operation(number):
            positions = (at for at, other in enumerate(first.operations) if other.id == number)
            seeds[first.name].operations.update(positions)
        else:
            raise UsageError(f"graph {quote(first.name)} has no {pattern}")
    return seeds


def _walk(index: Index, seeds: Seeds, direction: str, radius: int) -> set[int]:
    writers = {at for seed in seeds.operands for at in index.writers.get(index.origin(seed), ())}
    readers = {
        position
        for position, operation in enumerate(index.graph.operations)
        if any(
            read in seeds.operands or index.origin(read) in seeds.operands
            for read in reads(operation)
        )
    }
    if direction == "up":
        return reach(writers | seeds.operations, index.producers.__getitem__)
    if direction == "down":
        return reach(readers | seeds.operations, index.consumers.__getitem__)

    def neighbours(position: int) -> list[int]:
        return index.producers[position] + index.consumers[position]

    # An operand lies between operations, so those that touch it are already one step away.
    near = reach(writers | readers, neighbours, radius - 1) if radius else writers
    return near | reach(seeds.operations, neighbours, radius)


def _cut(index: Index, chosen: set[int], lone: set[int]) -> Graph:
    graph = index.graph
    operations = [graph.operations[position] for position in sorted(chosen)]
    written = {result for operation in operations for result in present(operation.outputs)}
    kept = written | lone
    entering = set(map(index.origin, lone)) - written
    leaving = written.intersection(map(index.origin, present(graph.outputs)))
    for position, operation in enumerate(graph.operations):
        for read in reads(operation):
            is_inside = index.producer(read, position) in chosen
            if position in chosen:
                kept.add(read)
                if not is_inside:
                    entering.add(index.origin(read))
            elif is_inside:
                leaving.add(index.origin(read))

    def source(operand_id: int) -> list[int]:
        is_bare_view = index.origin(operand_id) != operand_id
        return present([index.operands[operand_id].view_of]) if is_bare_view else []

    kept = reach(kept, source)
    # What was never defined stays undefined, so that a broken graph does not look mended.
    new_inputs = (entering - index.given) & index.writers.keys() & index.operands.keys()
    inputs: list[int | None] = [end for end in graph.inputs if end in kept]
    inputs += sorted(new_inputs)
    outputs: list[int | None] = [end for end in graph.outputs if end in written]
    new_outputs = leaving.difference(outputs)
    lifetimes = Lifetimes(graph) if any(operand.placements for operand in graph.operands) else None

    # A view that leaves would keep the memory that it lies on alive to the end.
    cut_off = new_inputs.union(map(lifetimes.root, new_outputs) if lifetimes else ())
    graph_inputs = set(graph.inputs)
    operands = []
    for operand in map(index.operands.__getitem__, kept & index.operands.keys()):
        operand = replace(operand, role="input" if operand.id in new_inputs else operand.role)
        for link in LINKS:
            if getattr(operand, link) in index.operands and getattr(operand, link) not in kept:
                setattr(operand, link, None)
        owner = lifetimes.root(operand.id) if lifetimes else operand.id
        if lifetimes and (operand.id in cut_off or owner != operand.id):
            _state_lifetime(operand, lifetimes.spans.get(owner, []), graph)
        if operand.id in new_inputs or operand.id in new_outputs:
            operand = with_incidental(operand, CUT)
        # Without its operation, a constant looks like a stored one, whose name counts.
        is_bared = operand.id in entering and operand.id in index.writers
        if operand.role not in ("parameter", "state") and operand.id not in graph_inputs:
            is_inner = is_bared or CUT in operand.incidental
            operand = with_incidental(operand, INNER_NAME) if is_inner else operand
        operands.append(operand)
    outputs += sorted(new_outputs)
    return replace(graph, inputs=inputs, outputs=outputs, operands=operands, operations=operations)


def _state_lifetime(operand: Operand, spans: list[Span], graph: Graph) -> None:
    """State a cut edge's lifetime, or it would seem to last throughout and overlap others."""
    stated = [place for place in operand.placements if place.first is not None or place.holds]
    if not stated and len(spans) == 1 and operand.view_of is None and graph.derived(_is_scheduled):
        first, last = spans[0].first, spans[0].last
        stated = [replace(place, first=first, last=last) for place in operand.placements]
    operand.placements = stated


def _is_scheduled(graph: Graph) -> bool:
    return any(operation.step is not None for operation in graph.operations)


def _with_callees(module: Module, parts: dict[str, Graph], asked_for: set[str]) -> Module:
    """Return a module of the parts and of what they call. `asked_for` were chosen by name."""
    nesting = Nesting(module)
    calls = nesting.callees
    direct = [
        name
        for part in parts.values()
        for operation in part.operations
        for name in operation.subgraphs.values()
        if name in calls
    ]
    whole = reach(direct, calls.__getitem__)
    graphs = [
        _standing_alone(part, name in nesting.top_level, name in asked_for)
        for name, part in parts.items()
        if name not in whole
    ]
    graphs += [graph for graph in module.graphs if graph.name in whole]
    used = {
        place.arena for part in graphs for operand in part.operands for place in operand.placements
    }
    return replace(
        module, graphs=graphs, arenas=[arena for arena in module.arenas if arena.name in used]
    )


def _standing_alone(graph: Graph, was_top: bool, is_asked_for: bool) -> Graph:
    """Return the graph as it is without a caller: its captures are inputs."""
    ends = set() if was_top else {*graph.inputs, *graph.outputs}
    captures = [operand.id for operand in graph.operands if operand.role == "capture"]

    def freed(operand: Operand) -> Operand:
        if operand.role == "capture":
            return with_incidental(replace(operand, role="input", outer=None), CUT, INNER_NAME)
        is_inner = operand.id in ends and operand.role not in ("parameter", "state")
        return with_incidental(operand, INNER_NAME) if is_inner else operand

    operands = list(map(freed, graph.operands))
    graph = replace(graph, inputs=[*graph.inputs, *captures], operands=operands)
    return graph if was_top or is_asked_for else with_incidental(graph, INNER_NAME)
