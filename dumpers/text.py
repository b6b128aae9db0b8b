"""The full text of a module."""

from collections.abc import Iterable, Iterator
from itertools import chain

from irdump.model import Module
from irdump.model.fields import NOTES, PLAIN
from irdump.model.versions import lowest_version, module_fields_used
from irdump.notation.full import (
    GraphText,
    Labels,
    Unusual,
    entry_lines,
    format_field,
    unusual_records,
)
from irdump.notation.literals import format_value, quote, word
from irdump.plugin.interfaces import DumpOptions, Emitter

SIFTED_FROM = 1000
"""The number of operations from which telling the plain ones apart saves time."""


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    detail = NOTES if options.notes else PLAIN
    is_large = sum(len(graph.operations) for graph in module.graphs) >= SIFTED_FROM
    unusual = [unusual_records(graph, detail, is_sifted=is_large) for graph in module.graphs]
    used = [field for at in unusual for field in at.operand_fields + at.operation_fields]
    header = _header(module, lowest_version(module, detail, used), options)
    return chain(header, chain.from_iterable(_graphs(module, unusual, options)))


def _header(module: Module, version: int, options: DumpOptions) -> Iterator[str]:
    origin = "" if module.format is None else f" from {word(module.format)}"
    yield f"irdump {version}{origin}{' canonical' if module.canonical else ''}\n"
    # Without a count, text that is cut between two graphs would look whole.
    if len(module.graphs) > 1:
        yield f"graphs {len(module.graphs)}\n"
    if module.producer is not None:
        yield f"producer {quote(module.producer)}\n"
    for field in module_fields_used(module):
        if field.form != "records":
            yield f"{format_field(module, field)}\n"
    if module.unplaced or module.run_groups:
        from irdump.dumpers.document import record

        yield from (f"unplaced {format_value(record(time))}\n" for time in module.unplaced)
        yield from (f"run_group {format_value(record(group))}\n" for group in module.run_groups)
    yield from entry_lines("attr", module.attrs)
    if options.notes:
        yield from entry_lines("note", module.notes)
    for arena in module.arenas:
        yield f"arena {quote(arena.name)}{'' if arena.size is None else f' {arena.size}'}\n"


def _graphs(
    module: Module, unusual: list[Unusual], options: DumpOptions
) -> Iterator[Iterable[str]]:
    # Canonical text has no ids, so a capture gives the name that its value has in the caller.
    callers = module.callers() if module.canonical else {}
    calling = {graph.name: graph for graph in callers.values()}
    labels = {name: Labels(graph, by_name=True) for name, graph in calling.items()}
    for graph, records in zip(module.graphs, unusual, strict=True):
        outer = labels[callers[graph.name].name] if graph.name in callers else None
        yield ["\n"]
        yield GraphText(
            graph,
            notes=options.notes,
            names=options.names,
            ids=not module.canonical,
            outer=outer,
            unusual=records,
        ).lines()


EMITTER = Emitter("full operation text", write, (".txt", ".text", ".ir"), listing=True)
