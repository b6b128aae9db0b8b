"""What the declaration of a field says, beyond its name, type and default.

A field is declared once, in records.py. The readers check it by its type, the writers and the
JSON Schema follow from that too, and `About` tells comparisons what to do with it.
"""

from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from irdump.model.values import Shape, Value

Entries = dict[str, Value]

# A field of a type that is not here needs a row, and one in the readers' table of the same names.
_FORMS: dict[Any, str] = {
    int: "integer",
    str: "string",
    bool: "boolean",
    float: "number",
    int | str: "label",
    list[int | None]: "ids",
    list[int]: "integers",
    int | list[int]: "path",
    tuple[str, ...]: "strings",
    Shape: "shape",
    dict[str, str]: "names",
    dict[str, int]: "sizes",
    Entries: "entries",
    Value: "value",
}
_OPTIONAL_FORMS = {known | None: form for known, form in _FORMS.items()}

Compared = Literal["by value", "by structure", "never"]

SHORT, PLAIN, NOTES = range(3)
"""How much a text says: a line in a report, a listing, and a listing with `--notes`."""


class About(NamedTuple):
    """The part of a field's declaration that stands in `Annotated`."""

    compared: Compared = "by value"
    """Ids and names go by structure: they mean something only once two graphs are paired."""
    ignored_with: tuple[str, ...] = ()
    """The names under which `--ignore` blanks it."""
    choices: tuple[str, ...] = ()
    since: int = 1
    """The first format version that has it."""
    detail: int = SHORT
    """The least detailed text that has it."""


class Field(NamedTuple):
    """One field of a record, with all that its declaration says."""

    name: str
    type: Any
    form: str
    """How documents hold it: a name from `_FORMS`, or `records` for a list of records."""
    default: Any
    """The value, or the class that makes one, where the source says nothing. May be `MISSING`."""
    about: About

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    def blank(self) -> Any:
        """Return the value that stands for "not given"."""
        return self.default() if callable(self.default) else self.default


@cache
def fields_of(record: Any) -> dict[str, Field]:
    """Return the fields that a record class is saved with, by name and in their order."""
    declared = {}
    for field in filter(attrgetter("compare"), fields(record)):
        is_annotated = get_origin(field.type) is Annotated
        kind, about = get_args(field.type) if is_annotated else (field.type, About())
        default = field.default if field.default_factory is MISSING else field.default_factory
        declared[field.name] = Field(field.name, kind, _form(kind), default, about)
    return declared


def _form(kind: Any) -> str:
    if get_origin(kind) is list and is_dataclass(get_args(kind)[0]):
        return "records"
    return _FORMS.get(kind) or _OPTIONAL_FORMS[kind]


@cache
def later_fields(record: type) -> dict[str, Field]:
    """Return the fields that came after format version 1."""
    return {name: field for name, field in fields_of(record).items() if field.about.since > 1}


@cache
def sieve(record: type, names: tuple[str, ...]) -> Callable[[Iterable[Any]], list[Any]]:
    """Return a function that keeps those records which set any of the fields.

    A pass over a large graph costs more for its reach through memory than for what it reads, so
    this is compiled, as a dataclass's methods are, to test all the fields in one.
    """
    declared = fields_of(record)
    tests = [f"at.{name}{' is not None' * (declared[name].default is None)}" for name in names]
    # Python 3.11 would not speed up a comprehension until its test had passed several times.
    loop = f"for at in records:\n  if {' or '.join(tests) or False}: kept.append(at)\n  continue"
    compiled: dict[str, Callable[[Iterable[Any]], list[Any]]] = {}
    exec(f"def sift(records):\n kept = []\n {loop}\n return kept", compiled)
    return compiled["sift"]
