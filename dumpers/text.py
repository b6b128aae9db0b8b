"""The full text of a module."""

from collections.abc import Iterable, Iterator
from itertools import chain

from irdump.dumpers.document import record
from irdump.model import Module
from irdump.model.fields import NOTES, PLAIN
from irdump.model.versions import lowest_version, module_fields_used
from irdump.notation.full import GraphText, Labels, entry_lines, format_field
from irdump.notation.literals import format_value, quote, word
from irdump.plugin.interfaces import DumpOptions, Emitter


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    return chain(_header(module, options), chain.from_iterable(_graphs(module, options)))


def _header(module: Module, options: DumpOptions) -> Iterator[str]:
    origin = "" if module.format is None else f" from {word(module.format)}"
    version = lowest_version(module, NOTES if options.notes else PLAIN)
    yield f"irdump {version}{origin}{' canonical' if module.canonical else ''}\n"
    # Without a count, text that is cut between two graphs would look whole.
    if len(module.graphs) > 1:
        yield f"graphs {len(module.graphs)}\n"
    if module.producer is not None:
        yield f"producer {quote(module.producer)}\n"
    for field in module_fields_used(module):
        if field.form != "records":
            yield f"{format_field(module, field)}\n"
    for time in module.unplaced:
        yield f"unplaced {format_value(record(time))}\n"
    for group in module.run_groups:
        yield f"run_group {format_value(record(group))}\n"
    yield from entry_lines("attr", module.attrs)
    if options.notes:
        yield from entry_lines("note", module.notes)
    for arena in module.arenas:
        yield f"arena {quote(arena.name)}{'' if arena.size is None else f' {arena.size}'}\n"


def _graphs(module: Module, options: DumpOptions) -> Iterator[Iterable[str]]:
    # Canonical text has no ids, so a capture gives the name that its value has in the caller.
    callers = module.callers() if module.canonical else {}
    calling = {graph.name: graph for graph in callers.values()}
    labels = {name: Labels(graph, by_name=True) for name, graph in calling.items()}
    for graph in module.graphs:
        outer = labels[callers[graph.name].name] if graph.name in callers else None
        yield ["\n"]
        yield GraphText(
            graph, notes=options.notes, names=options.names, ids=not module.canonical, outer=outer
        ).lines()


EMITTER = Emitter("full operation text", write, (".txt", ".text", ".ir"), listing=True)
