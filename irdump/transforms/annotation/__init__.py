"""Joins a profile to the graph that ran, which fills `seconds`, `backend` and `step`.

An operation's `seconds` is its own time in one run of the model, without that of the operations in
its subgraphs that have times. So the plain sum over all graphs is the total.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from irdump.errors import ReadError
from irdump.model import Graph, Module, Operation, UnplacedTime, Value
from irdump.model.index import Index
from irdump.model.nesting import Nesting
from irdump.model.walks import postorder
from irdump.notation.literals import counted, quote
from irdump.plugin.profiles import Profile, Timing
from irdump.transforms.annotation.pairs import Pairing, computing, has_type, is_all_renamed, pair_up
from irdump.transforms.annotation.shapes import with_profiled_types
from irdump.transforms.annotation.siblings import of_longer_model, of_shorter_model


def annotate(module: Module, profile: Profile, warn: Callable[[str], None]) -> Module:
    """Return the module with the profile's facts, or raise `ReadError` if it is another model's."""
    timings = [timing for timing in profile.timings if timing.seconds]
    if not timings:
        raise ReadError("holds no time of any operation; run the model before profiling ends")
    main = pair_up(module.main, timings, profile.is_sequential)
    if not main.is_complete:
        # An engine has a graph for each range of sizes that it was built for, and runs one.
        others = list(Nesting(module).top_level.values())[1:]
        fitting = (pair_up(graph, timings, profile.is_sequential) for graph in others)
        main = next((pairing for pairing in fitting if pairing.is_complete), main)
    placed = {id(timing) for timing, _ in main.pairs}
    unplaced = [timing for timing in timings if id(timing) not in placed]
    remedy = f"; {profile.remedy}" if profile.remedy else ""
    is_final = module.format is not None and module.format == profile.final_format
    if cause := _refusal(main, unplaced, is_final, profile.is_whole):
        raise ReadError(f"is not a profile of this model: {cause}{remedy}")

    pairings, timed = _time_graphs(module, main)
    arranged = _in_stated_order if profile.omits else _reordered
    graphs = [arranged(graph, timed.get(graph.name, [])) for graph in module.graphs]
    notes = module.notes | ({} if profile.runs is None else {"profiled_runs": profile.runs})
    times = [
        UnplacedTime(timing.median(), timing.type or None, timing.name or None, timing.backend)
        for timing in unplaced
    ]
    if profile.omits:
        warn(profile.omits)
    elif unplaced or not main.is_complete:
        warn(_shortfall(main, unplaced) + ("" if main.is_complete else remedy))
    return with_profiled_types(
        replace(module, graphs=graphs, notes=notes, unplaced=times), pairings
    )


def _refusal(
    main: Pairing, unplaced: list[Timing], must_be_complete: bool, is_whole: bool
) -> str | None:
    """Return why the profile cannot be this graph's, or None."""
    if main.conflict or main.is_complete:
        return main.conflict
    if not main.pairs and not is_all_renamed(main.graph, unplaced):
        return f"the model has none of its operations, such as {quote(unplaced[0].name)}"
    if must_be_complete and unplaced:
        return f"the model has no {quote(unplaced[0].name)}"
    if must_be_complete:
        paired = {operation.id for _, operation in main.pairs}
        missing = next(op for op in computing(main.graph) if op.id not in paired)
        return f"it has no {quote(missing.name or missing.type)}"
    return of_longer_model(main, unplaced) or (
        of_shorter_model(main, unplaced) if is_whole else None
    )


def _time_graphs(
    module: Module, main: Pairing
) -> tuple[dict[str, Pairing], dict[str, list[Operation]]]:
    """Return, for each graph that ran, its pairing and its timed operations in their order."""
    graphs = module.graphs_by_name()
    pairings = {main.graph.name: main}
    timed: dict[str, list[Operation]] = {}
    waiting = [main]
    for pairing in waiting:
        timed[pairing.graph.name] = operations = []
        for step, (timing, operation) in enumerate(pairing.pairs):
            callees = [graphs[name] for name in operation.subgraphs.values() if name in graphs]
            notes = {} if has_type(timing, operation) else {"ran_as": timing.type}
            inner: list[Timing] = []
            calls = dict.fromkeys(operation.subgraphs.values(), 0)
            for timings in timing.subgraphs:
                callee = _subgraph_pairing(
                    callees, [inside for inside in timings if inside.seconds]
                )
                if callee and pairings.setdefault(callee.graph.name, callee) is callee:
                    waiting.append(callee)
                    inner += [inside for inside, _ in callee.pairs]
                    calls[callee.graph.name] = timings[0].calls
            if len(inner) < sum(map(len, timing.subgraphs)):
                notes["time"] = "includes operations inside it that could not be placed"
                calls = {}
            facts = replace(operation, step=step, seconds=timing.median(without=inner))
            facts.backend = timing.backend or operation.backend
            facts.notes = operation.notes | notes
            facts.runs = _runs(operation, calls, timing.calls) if timing.subgraphs else None
            operations.append(facts)
    return pairings, timed


def _runs(operation: Operation, calls: dict[str, int], own: int) -> dict[str, Value] | None:
    """Return how often each subgraph ran on average, unless that is only now and then."""
    roles = ((role, calls.get(name, -1)) for role, name in operation.subgraphs.items())
    return {role: round(count / own) for role, count in roles if count == 0 or count >= own} or None


def _subgraph_pairing(graphs: list[Graph], timings: Sequence[Timing]) -> Pairing | None:
    """Return the pairing with the only graph that fits. Nothing in a profile names a branch."""
    pairings = [pair_up(graph, timings, is_sequential=True) for graph in graphs]
    fitting = [pairing for pairing in pairings if pairing.pairs and not pairing.conflict]
    if len(fitting) > 1:
        fitting = [pairing for pairing in fitting if len(pairing.pairs) == len(timings)]
    return fitting[0] if len(fitting) == 1 else None


def _in_stated_order(graph: Graph, timed: list[Operation]) -> Graph:
    """Return the graph with those times. The operations that have none ran too, in their places."""
    by_id = {operation.id: operation for operation in timed}
    operations = [
        replace(by_id[op.id], step=op.step) if op.id in by_id else replace(op, seconds=None)
        for op in graph.operations
    ]
    return replace(graph, operations=operations)


def _reordered(graph: Graph, timed: list[Operation]) -> Graph:
    """Return the graph in the order of running, with each other operation before its users."""
    by_id = {operation.id: operation for operation in timed}
    operations = [by_id.get(op.id) or _untimed(op) for op in graph.operations]
    if not timed:
        return replace(graph, operations=operations)
    positions = {operation.id: position for position, operation in enumerate(operations)}
    order = [positions[operation.id] for operation in timed]
    if order != sorted(order) and graph.single_assignment:
        producers = graph.derived(Index).producers
        order = list(postorder([*order, *range(len(operations))], producers.__getitem__))
        operations = [operations[position] for position in order]
    _drop_early_steps(operations)
    return replace(graph, operations=operations)


def _drop_early_steps(operations: list[Operation]) -> None:
    """Take the step from each operation that this graph needs sooner than it ran.

    That happens where the runtime rewired the graph, as by giving a user its own copy of it.
    """
    kept: list[Operation] = []
    for operation in reversed(operations):
        if operation.step is not None and kept and operation.step > (kept[-1].step or 0):
            operation.step = None
        elif operation.step is not None:
            kept.append(operation)
    for step, operation in enumerate(reversed(kept)):
        operation.step = step


def _untimed(operation: Operation) -> Operation:
    """Return the operation without what an earlier profile said of it."""
    is_bare = operation.seconds is None and operation.step is None
    return operation if is_bare else replace(operation, seconds=None, step=None)


def _shortfall(main: Pairing, unplaced: list[Timing]) -> str:
    """Return how much of the time was placed, and what became of the rest."""
    placed = sum(timing.median() for timing, _ in main.pairs)
    total = placed + sum(timing.median() for timing in unplaced)
    percent = round(100 * placed / total) if total else 100
    count = len(main.pairs) + len(unplaced)
    told = (
        f"placed {min(percent, 99) if unplaced else percent}% of the time,"
        f" on {len(main.pairs)} of the {counted(count, 'operation')} that ran"
    )
    if main.is_complete:
        return f"{told}; the others cannot be told apart, so give each a name of its own"
    untimed = len(computing(main.graph)) - len(main.pairs)
    slowest = max(unplaced, key=Timing.median, default=None)
    rest = f" (the slowest of the rest is {quote(slowest.name)})" if slowest else ""
    return (
        f"{told}{rest}. This is not the graph that ran: {untimed} of its operations have no time,"
        " and one that has may include others that were fused into it"
    )
