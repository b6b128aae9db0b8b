"""What each node says, and the room that takes. assets/nodes.js draws by the same measures."""

import re
from collections.abc import Mapping
from functools import lru_cache
from math import ceil
from typing import NamedTuple

from irdump.dumpers.html.tables import Rows
from irdump.dumpers.pictures import shortened
from irdump.model import Operand, Operation, Shape, Value
from irdump.notation.literals import format_type, printable
from irdump.notation.short import short_text, short_value

_HEAD, _ROW, _PORT_HEIGHT, _BLOCK_HEIGHT = 26, 15, 24, 74
# The mean width of a character, in pixels.
_TITLE, _NOTE, _CODE, _EDGE = 7.6, 5.8, 6.4, 6.1
_CAPITAL = 2.4
_MOST_ROWS_OF_A_KIND = 4
_LONGEST_VALUE, _LONGEST_TYPE = 22, 28
# An exporter's counter, such as `onnx::MatMul_812`, says nothing: `weight` and `bias` do.
_LAST_WORD = re.compile(r"(?:^|[./_])([A-Za-z]+(?:_[A-Za-z]+)?)$")


class Face(NamedTuple):
    title: str
    note: str
    rows: Rows
    width: int
    height: int


def operation_face(
    operation: Operation, title: str, note: str, constants: Rows, attributes: Rows
) -> Face:
    """Return the operator, with a row for each constant, short attribute and subgraph."""
    rows = _at_most(list(constants), "constants") + _at_most(list(attributes), "attributes")
    if operation.subgraphs:
        callees = sorted(operation.subgraphs.items())
        named = [(shortened(role, 16), shortened(name, _LONGEST_VALUE)) for role, name in callees]
        rows += _at_most(named, "subgraphs")
    if operation.backward_step is not None:
        rows.append(("backward step", str(operation.backward_step)))
    elif operation.phase == "backward":
        rows.append(("phase", "backward"))
    note = "" if note.lower() == title.lower() else note
    return _card(title, note, tuple(rows), bool(operation.subgraphs))


def _at_most(rows: list[tuple[str, str]], noun: str) -> list[tuple[str, str]]:
    if len(rows) <= _MOST_ROWS_OF_A_KIND:
        return rows
    kept = _MOST_ROWS_OF_A_KIND - 1
    return [*rows[:kept], (f"{len(rows) - kept:,} more {noun}", "")]


@lru_cache(maxsize=4096)
def _card(title: str, note: str, rows: Rows, can_open: bool) -> Face:
    title, note = shortened(title, 40), shortened(note, 22)
    head = _title_width(title) + (_NOTE * len(note) + 12 if note else 0) + (22 if can_open else 0)
    widths = [head, *(_NOTE * len(key) + _CODE * len(value) + 10 for key, value in rows)]
    height = _HEAD + (_ROW * len(rows) + 5 if rows else 0)
    return Face(title, note, rows, max(64, ceil(max(widths)) + 20), height)


@lru_cache(maxsize=4096)
def block_face(title: str, copies: int) -> Face:
    """Return the face of a closed block. The page adds its totals."""
    title, note = shortened(title, 44), f"\N{MULTIPLICATION SIGN} {copies:,}" if copies else ""
    width = _title_width(title) + _title_width(note) + 58
    return Face(title, note, (), max(220, ceil(width)), _BLOCK_HEIGHT)


def port_face(title: str, note: str) -> Face:
    title, note = shortened(title, 28), shortened(note, 28)
    return Face(title, note, (), ceil(_CODE * len(title) + _NOTE * len(note)) + 34, _PORT_HEIGHT)


@lru_cache(maxsize=4096)
def label_width(label: str) -> int:
    return ceil(_EDGE * len(label)) + 10 if label else 0


@lru_cache(maxsize=4096)
def short_type(dtype: str | None, shape: Shape | None) -> str:
    """Return a type that fits an edge: `f32[batc…,12,sequ…]` where the names are long."""
    text = format_type(dtype, shape)
    if len(text) > _LONGEST_TYPE:
        text = re.sub(r"(?<=[\[,])([^\W\d]\w{4})\w{2,}", r"\1…", text)
    return shortened(text, _LONGEST_TYPE + 12)


def _title_width(text: str) -> float:
    return _TITLE * len(text) + _CAPITAL * sum(map(str.isupper, text))


def constant_row(constant: Operand) -> tuple[str, str]:
    word = _LAST_WORD.search((constant.made_from or constant.name or "")[-40:])
    name = shortened(word[1], 14) if word and constant.role == "parameter" else ""
    if constant.value is not None and not (name and constant.shape):
        value = short_value(constant.value, ",")
        if len(value) <= _LONGEST_VALUE:
            return name or "const", value
    typed = short_type(constant.dtype, constant.shape) or f"%{constant.id}"
    return name or ("weight" if constant.role == "parameter" else "const"), typed


def attribute_rows(attributes: Mapping[str, Value]) -> Rows:
    """Return the attributes that are short."""
    spelled = (
        (short_text(printable(key), 19), short_value(value, ","))
        for key, value in sorted(attributes.items())
    )
    return tuple((key, value) for key, value in spelled if len(value) <= _LONGEST_VALUE)
