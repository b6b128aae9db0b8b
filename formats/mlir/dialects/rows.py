"""What a row of a dialect's table can say, where the general method does not suffice."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from irdump.formats.mlir.attributes import Attributes
from irdump.formats.mlir.types import element_text, with_element


class Group(NamedTuple):
    """Types that are printed together, and the word or sign before them."""

    connector: str
    types: list[str | int]
    """An integer is a tied result, as in `-> %x`: the position of the name whose type it has."""


class Printed(NamedTuple):
    """The types in an operation's text."""

    result_count: int
    inputs: list[int]
    groups: list[Group]
    """Those outside all brackets, in order. They end with the first region that has an arrow."""
    lists: dict[str, list[str | int]]
    """Those in brackets after a keyword: `outs(%a : tensor<4xf32>)`."""

    def after(self, *connectors: str) -> list[str | int]:
        """Return the last group that follows one of these, or an empty list."""
        typed = [group.types for group in self.groups if group.connector in connectors]
        return typed[-1] if typed else []

    def has(self, *connectors: str) -> bool:
        return any(group.connector in connectors for group in self.groups)


Rule = Callable[[Printed], list[str | int]]
"""Returns the result types. If there are not as many as results, none is taken."""


def general(printed: Printed) -> list[str | int]:
    """Return the last types after `->`, or else after `:`, `to` or `into`; then those of `=>`."""
    connectors = ("->",) if printed.has("->") else (":", "to", "into")
    awaited = [type for group in printed.groups if group.connector == "=>" for type in group.types]
    return (printed.after(*connectors) + awaited)[-printed.result_count :]


def cautious(printed: Printed) -> list[str | int]:
    """Return the types that can hardly be meant otherwise. One after `:` may be an operand's."""
    if printed.has("->", "=>"):
        return printed.after("->") + printed.after("=>")
    if printed.groups and printed.groups[-1].connector in ("to", "into"):
        return printed.groups[-1].types
    return [] if printed.inputs or len(printed.groups) > 1 else printed.after(":")


def first(printed: Printed) -> list[str | int]:
    """Return the first type that is printed, for every result."""
    return printed.groups[0].types[:1] * printed.result_count if printed.groups else []


def mask(printed: Printed) -> list[str | int]:
    """Return the first type with `i1` for its elements."""
    return [with_element(str(type), "i1") for type in first(printed)]


def element(printed: Printed) -> list[str | int]:
    """Return the element type of the first type."""
    return [element_type for type in first(printed) if (element_type := element_text(str(type)))]


def always(*types: str) -> Rule:
    """Return a rule that gives these types. The last one repeats for any further results."""
    return lambda printed: [*types, *types[-1:] * (printed.result_count - len(types))]


def inside(keyword: str) -> Rule:
    """Return a rule that takes the types in `keyword(... : types)`, unless there is an arrow."""
    return lambda printed: printed.after("->") or printed.lists.get(keyword, [])


class Row(NamedTuple):
    """How one operation's custom form departs from the general method."""

    results: Rule = general
    order: str = ""
    """The kinds of operand in their true order, if that is not as printed. See orders.py."""
    words: tuple[str, ...] = ()
    """The names of the attributes that are printed without one, in order."""
    names: Mapping[str, str] = MappingProxyType({})
    """The attribute for a keyword. Its value is what follows, with or without `=`."""
    flags: tuple[str, ...] = ()
    """Keywords that are attributes by themselves."""
    adjust: Callable[[Attributes], None] | None = None
    """Turns the attributes that were found into those of the generic form."""
    roles: tuple[str, ...] = ()
    """The roles of the regions. The last may hold `{}`, for a number from 0."""
    terminator: str | None = None
    """The operation that ends each region, and is not printed where it has no operands."""
    body: Callable[[str, Printed, Attributes], list[str] | None] | None = None
    """Returns the lines of a region that is not printed, or None where they are not known."""
    quirk: str | None = None
    """`shared`: all regions have the same arguments. `paired`: arguments are printed in pairs,
    and meant as all the first and then all the second. `default`: the last region is the first.
    `indexed`: a value that recurs in the brackets is one operand, and symbols come last."""


UNKNOWN = Row(cautious, quirk="shared")
"""The row of an operation that no table speaks for. A file with one gets a warning."""
INDEX = Row(always("index"))
SYMBOL = Row(words=("sym_name",))
CALL = Row(words=("callee",))
