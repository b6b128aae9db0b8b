"""Which operations a list of operator types leaves out, such as the list of an accelerator."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from irdump.model import CALL, Graph, Module, Operation
from irdump.model.index import Index
from irdump.model.walks import reach
from irdump.notation.literals import counted, quote, word
from irdump.operators import dialect_of
from irdump.operators.constants import is_literal
from irdump.operators.dialect import Dialect
from irdump.operators.schemas import SchemaDialect, nearest_operator
from irdump.plugin.interfaces import Finding

RULES = ("operator_not_allowed", "allowed_name")

Parts = tuple[str, ...]

_COMMENT = re.compile(r"#|//")
_SEPARATOR = re.compile(r"\s*[.:]+\s*")
_DECORATION = " \t\r\ufeff\"'`*-"


def listed_names(lines: Iterable[str]) -> list[str]:
    """Return the names on the lines, without comments, quotes, bullets and commas."""
    uncommented = (_COMMENT.split(line)[0] for text in lines for line in text.splitlines())
    names = (name.strip(_DECORATION) for line in uncommented for name in re.split("[,;]", line))
    return list(dict.fromkeys(filter(None, names)))


def findings(module: Module, lines: Iterable[str]) -> Iterator[Finding]:
    """Yield a warning for each name that is no operator, then an error for each type left out."""
    dialect = dialect_of(module)
    names = Names(module, dialect)
    listed = {name: names.spellings_of_listed(name) for name in listed_names(lines)}
    allowed = {spelling for spellings in listed.values() for spelling in spellings}
    refused_types = {type for type, spelt in names.present.items() if allowed.isdisjoint(spelt)}
    meaningful = {spelling for name in names.known for spelling in _tails(name)}
    meaningful.update(*names.present.values())
    for name, spellings in listed.items():
        if meaningful.isdisjoint(spellings) and (cause := names.doubt(name, refused_types)):
            message = f"the list of allowed operators has {quote(name)}, which {cause}"
            yield Finding("allowed_name", "warning", message, module.main.name)

    refused: dict[str, list[tuple[Graph, Operation]]] = {}
    for graph in _graphs_that_run(module, refused_types):
        for operation in _working(graph, dialect):
            if operation.type in refused_types and not _calls_own_definition(operation):
                refused.setdefault(operation.type, []).append((graph, operation))
    for type, uses in sorted(refused.items(), key=lambda entry: -len(entry[1])):
        graph, first = uses[0]
        message = f"{word(type)} is not on the list: {counted(len(uses), 'operation')}"
        message += ", of which this is the first" if uses[1:] else ""
        yield Finding("operator_not_allowed", "error", message, graph.name, first.id)


class Names:
    """The ways to write an operator: in any case, and with or without its domain or overload."""

    def __init__(self, module: Module, dialect: Dialect) -> None:
        schemas = dialect if isinstance(dialect, SchemaDialect) else SchemaDialect(module)
        self.known, self.implied = schemas.operator_names(), schemas.implied_domains
        examples = {op.type: op for graph in module.graphs for op in graph.operations}
        self.present = {
            type: _tails(dialect.operator(operation)) | _tails(type, least=2)
            for type, operation in examples.items()
        }
        """The spellings of each type in the module."""

    def doubt(self, name: str, refused_types: set[str]) -> str | None:
        """Return what to say of a name that fits nothing. With no table, only a slip is sure."""
        if self.known:
            return f"is no operator{nearest_operator(name, self.known)}"
        last_parts = {_parts(type)[-1]: type for type in sorted(refused_types)}
        near = get_close_matches(_parts(name)[-1][:100], last_parts, n=1, cutoff=0.85)
        return f"no operation has; did you mean {quote(last_parts[near[0]])}?" if near else None

    def spellings_of_listed(self, name: str) -> set[Parts]:
        """Return what it stands for. `ai.onnx.Gelu` is the bare `Gelu` and no other domain's."""
        parts = _parts(name)
        return {parts} | {
            ("", *parts[start:])
            for start in range(1, len(parts))
            if not self.implied or ".".join(parts[:start]) in self.implied
        }


def _parts(name: str) -> Parts:
    return tuple(_SEPARATOR.split(name.lower()))


def _tails(name: str, least: int = 1) -> set[Parts]:
    """Return `a.b.c`, `b.c` and `c`, and the whole after an empty part for an implied domain."""
    parts = _parts(name)
    return {("", *parts), parts} | {parts[start:] for start in range(len(parts) - least + 1)}


def _working(graph: Graph, dialect: Dialect) -> Iterator[Operation]:
    """Yield the operations that need a kernel: not those that stand for a constant or an end."""
    index = graph.derived(Index)
    declared = {*index.constants, *graph.inputs}
    for operation in graph.operations:
        if operation.subgraphs:
            yield operation
        elif operation.outputs:
            is_declaration = not operation.inputs and declared.issuperset(operation.outputs)
            if not (is_declaration or is_literal(operation)):
                yield operation
        else:
            is_last = operation is graph.operations[-1] and operation.inputs == graph.outputs
            if not (is_last or dialect.is_return(operation)):
                yield operation


def _calls_own_definition(operation: Operation) -> bool:
    """A runtime that lacks such an operator runs the graph that defines it."""
    return operation.subgraphs.get(CALL, "").partition(":")[0] == operation.type


def _graphs_that_run(module: Module, refused_types: set[str]) -> list[Graph]:
    """Return all graphs but the definitions of operators that are allowed as a whole."""
    called = module.callers()
    callees = {
        graph.name: [
            name
            for operation in graph.operations
            for name in operation.subgraphs.values()
            if operation.type in refused_types or not _calls_own_definition(operation)
        ]
        for graph in module.graphs
    }
    starts = [module.main.name, *(name for name in callees if name not in called)]
    running = reach(starts, lambda name: callees.get(name, ()))
    return [graph for graph in module.graphs if graph.name in running]
