"""The whole model as JSON, one operand or operation a line."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from irdump.dumpers.document import graph_head, module_head, record
from irdump.errors import WriteError
from irdump.model import Module, Operand, Operation
from irdump.notation.literals import printable
from irdump.plugin.interfaces import DumpOptions, Emitter


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    yield f'{encode(module_head(module))[:-1]},"graphs":['
    for position, graph in enumerate(module.graphs):
        yield f"{',' if position else ''}\n {encode(graph_head(graph))[:-1]}"
        yield from _lines("operands", graph.operands)
        yield from _lines("operations", graph.operations)
        yield "}"
    yield "\n]}\n"


def _lines(key: str, items: Sequence[Operand | Operation]) -> Iterator[str]:
    yield f',\n  "{key}":['
    for position, item in enumerate(items):
        yield f"{',' if position else ''}\n   {encode(record(item))}"
    yield "\n  ]" if items else "]"


def encode(document: Any) -> str:
    try:
        text = orjson.dumps(document).decode()
    except orjson.JSONEncodeError as error:
        raise WriteError(f"JSON cannot hold {document!a:.200}: {error}") from error
    # orjson leaves DEL and the C1 controls bare, and terminals act on them.
    return printable(text)


EMITTER = Emitter("the whole model", write, (".json",))
