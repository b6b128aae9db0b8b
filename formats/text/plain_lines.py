"""Reads a run of the commonest lines as one token, which is several times faster than lark.

A plain line has one numbered result and numbered inputs, as irdump spaces them. Its type and its
clauses still go through the grammar, once for each distinct spelling. grammar.lark is the
definition: where anything here fails, the text is read again without this file.
"""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import lru_cache
from typing import Any

from lark import Token

from irdump.decoding.grammars import Fault
from irdump.formats.text import spellings
from irdump.formats.text.assembly import OperationLine, PlainLines
from irdump.model import ROLES, Operand, Operation

_ID = "[0-9]{1,18}+"
_SIZE = rf"(?:{_ID}|[A-Za-z_][A-Za-z0-9_]*+|\?)"
_LINE = (
    rf"(?:({'|'.join(ROLES)}) )?%({_ID})"
    rf"((?:: [a-z][a-z0-9]*+(?:\[(?:{_SIZE}(?:,{_SIZE})*+)?\])?)?)"
    r'( "[^"\\\n]*+")?'
    rf" = @({_ID})_([A-Za-z_][A-Za-z0-9_.]*+)\((?:%({_ID}(?:, %{_ID})*+))?\)([^%\n]*+)(?=\n)"
)
_UNGROUPED = re.sub(r"(?<!\\)\((?!\?)", "(?:", _LINE)
# Bounded, so that the pieces of one run stay small.
GRAMMAR = rf"""
%extend graph_line: PLAIN_LINES _NL -> plain_lines
PLAIN_LINES.4: /{_UNGROUPED}(?:\n  {_UNGROUPED}){{0,1000}}/
clauses: clause* _NL
"""

_split_lines = re.compile(_LINE).findall
_BLANK = Operation(0, "")


def read_plain_lines(token: Token, clauses_of: Callable[[str], OperationLine]) -> PlainLines:
    """Return the records of the lines. `clauses_of` parses what follows a line's inputs."""
    read = PlainLines([], [], set())
    settings: dict[str, tuple[OperationLine, list[tuple[str, Any]]]] = {}
    for role, result, typed, quoted, number, type, inputs, rest in _split_lines(f"{token}\n"):
        dtype, shape = _tensor_type(typed)
        operand = Operand(int(result), quoted[2:-1] if quoted else None, dtype, shape, role or None)
        clauses, named, name = rest.rpartition(' named "')
        if (
            named
            and name.find('"') == len(name) - 1 >= 0
            and "\\" not in name
            and "//" not in clauses
        ):
            name = name[:-1]
        else:
            clauses, name = rest, None
        reads: list[int | None] = list(map(int, inputs.split(", %"))) if inputs else []
        operation = Operation(int(number), type, name, reads, [operand.id])
        if clauses:
            if clauses not in settings:
                line = clauses_of(clauses)
                settings[clauses] = line, _fields_set(line.operation)
            line, values = settings[clauses]
            for field, value in values:
                setattr(operation, field, _copied(value) if isinstance(value, dict) else value)
            operation.name = operation.name if name is None else name
            if line.is_named_alike:
                operation.name = operand.name
            if line.unscheduled:
                read.unscheduled.add(operation.id)
            if line.is_named_alike and not quoted:
                raise Fault(token, '"named alike" needs a result with a name')
        read.operands.append(operand)
        read.operations.append(operation)
    return read


@lru_cache(maxsize=4096)
def _tensor_type(typed: str) -> tuple[Any, Any]:
    return spellings.declaration(f"%0{typed}")[2:4]


def _fields_set(operation: Operation) -> list[tuple[str, Any]]:
    pairs = ((field.name, getattr(operation, field.name)) for field in fields(Operation))
    return [(name, value) for name, value in pairs if value != getattr(_BLANK, name)]


def _copied(value: Any) -> Any:
    """Each record gets lists and maps of its own, since callers may edit them."""
    if isinstance(value, dict):
        return {key: _copied(item) for key, item in value.items()}
    return list(map(_copied, value)) if isinstance(value, list) else value
