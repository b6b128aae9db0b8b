"""The text of a diff: a heading for each change, and the lines of an example under it."""

from collections import Counter
from collections.abc import Iterator

from irdump.analysis.compare.changes import Change, Occurrence, Place
from irdump.model import Graph, Module
from irdump.notation.full import GraphText
from irdump.notation.literals import counted, printable, quote

_TYPES_SHOWN = 12
_LONGEST_VALUE = 100
_FIELD_WORDS = {"arenas": "size", "step": "order", "backward_step": "backward order"}


def diff_lines(
    changes: list[Change], a: Module, b: Module, uncompared: int, each: bool
) -> Iterator[str]:
    graphs_a, graphs_b = ({graph.name: graph for graph in side.graphs} for side in (a, b))
    for change in changes:
        caveat = " (attributes vary; see --each)" if change.attributes_vary and not each else ""
        yield f"{printable(_heading(change))}{caveat}\n"
        is_alike = _values(change) is not None
        for occurrence in change.occurrences if each else change.occurrences[:1]:
            if change.field and not is_alike:
                yield f"    {_from_to(occurrence)}\n"
            yield from _lines("-", occurrence.a, a, graphs_a, each)
            yield from _lines("+", occurrence.b, b, graphs_b, each)
    total = sum(change.count for change in changes)
    yield (
        f"{counted(total, 'change')} of {counted(len(changes), 'kind')}"
        if changes
        else "no difference"
    )
    if uncompared:
        yield f"; {counted(uncompared, 'weight')} not compared, for want of a digest on both sides"
    yield "\n"


def _heading(change: Change) -> str:
    start = f"{change.kind:<9} {change.count} x"
    if change.is_one_sided:
        return f"{start} a dtype or shape that only one side knows"
    if change.kind == "changed":
        values = _values(change)
        field = _FIELD_WORDS.get(change.field or "", change.field)
        return f"{start} {change.subject} {field}{f': {values}' if values else ''}"
    if change.kind == "rewritten":
        before, after = (
            _types(each) or "stored constant" for each in (change.before, change.after)
        )
        return f"{start} {before} -> {after}"
    return f"{start} {_types(change.before + change.after) or change.subject}"


def _values(change: Change) -> str | None:
    """`old -> new`, if that is the same for every occurrence."""
    first = change.occurrences[0]
    is_alike = all((each.old, each.new) == (first.old, first.new) for each in change.occurrences)
    return _from_to(first) if is_alike and not change.is_one_sided else None


def _from_to(occurrence: Occurrence) -> str:
    values = (value or "" for value in (occurrence.old, occurrence.new))
    return " -> ".join(
        v if len(v) <= _LONGEST_VALUE else f"{v[:_LONGEST_VALUE]}..." for v in values
    )


def _types(types: list[str]) -> str:
    if len(types) < 2:
        return "".join(types)
    if len(types) > _TYPES_SHOWN:
        types = [name if n == 1 else f"{n} {name}" for name, n in Counter(types).items()]
    return f"{{{', '.join(types[:_TYPES_SHOWN])}{', ...' if types[_TYPES_SHOWN:] else ''}}}"


def _lines(
    sign: str, place: Place, module: Module, graphs: dict[str, Graph], whole: bool
) -> Iterator[str]:
    """The lines of a place, or only the last, which gives a rewrite's result."""
    if place.graph is None:
        return
    graph = graphs[place.graph]
    text = graph.derived(_canonical_text if module.canonical else GraphText)
    where = f"  // in {quote(graph.name)}" if graph is not module.main else ""
    operations = list(filter(None, map(graph.operation, place.operations)))
    results = {each for operation in operations for each in operation.outputs}
    operands = [each for each in place.operands if each not in results]
    lines = [
        text.operand(text.operands[each]) if each in text.operands else text.labels[each]
        for each in operands
    ]
    lines += map(text.operation, operations)
    if not (place.operands or place.operations) and where:
        yield f"  {sign} graph {quote(graph.name)}\n"
    for line in lines if whole else lines[-1:]:
        yield f"  {sign} {line}{where}\n"


def _canonical_text(graph: Graph) -> GraphText:
    return GraphText(graph, ids=False)
