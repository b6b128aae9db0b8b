"""The brief text of a module: a block for each graph."""

from collections.abc import Iterator

from irdump.model import Module
from irdump.notation.brief import brief_lines
from irdump.notation.literals import quote
from irdump.plugin.interfaces import DumpOptions, Emitter


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    for graph in module.graphs:
        if len(module.graphs) > 1:
            yield f"// graph {quote(graph.name)}\n"
        yield from brief_lines(graph)


EMITTER = Emitter("ids and operation types, as onert prints them", write, (".brief",), listing=True)
