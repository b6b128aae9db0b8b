"""What the text of an operation says, apart from its names. Operations that read alike share it.

In the text that the decoders see, each `%` has its position among the statement's names:
`%0 = foo.op %1, %2 : i32 loc%3`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from irdump.formats.mlir.attributes import Attributes, Decoder
from irdump.formats.mlir.brackets import cut, split, surface
from irdump.formats.mlir.skeleton import Malformed
from irdump.formats.mlir.statements import IDENTIFIER, REGION, Block
from irdump.formats.mlir.types import Type
from irdump.limits import RECORD_BYTES

NAME = re.compile(r"%([0-9]++)")
SUCCESSOR = re.compile(r"\^[\w$.-]++")

_HEAD = re.compile(rf'(?:(%[^=]*+)= ?)?({IDENTIFIER}|"[0-9]++") ?(.*?)(?: ?loc%([0-9]++))?')
_RESULT = re.compile(r"%([0-9]++)(?: ?: ?([0-9]{1,9}))?")
_ARGUMENT = re.compile(r"(?:%([0-9]++) ?: ?)?(.+?)(?: ?(\{~*+\}))?(?: ?loc%([0-9]++))?")
# The same, where it can be told without looking for brackets. A function may have thousands.
_PLAIN_ARGUMENT = re.compile(r"(?:%([0-9]++): )?([^ {%]++)(?: (\{[^{}]*+\}))?(?: loc%([0-9]++))?")
_GENERIC = re.compile(
    r"\((?P<inputs>~*+)\) ?(?:\[(?P<successors>~*+)\] ?)?(?:<(?P<properties>~*+)> ?)?"
    r"(?:\((?P<regions>~*+)\) ?)?(?:\{(?P<attributes>~*+)\} ?)?"
    r": ?\((?P<taken>~*+)\) ?-> ?(?P<given>\(~*+\)|[!\w$.-]++(?: ?<~*+>)?)"
)

Typed = Type | int
"""A type, or the position of a name that has it."""


class Argument(NamedTuple):
    name: int
    type: Typed
    location: int | None = None
    attrs: Attributes | None = None


class Region(NamedTuple):
    """How one region of an operation is to be read."""

    blocks: int | list[Block]
    """Its position among the printed regions, or the blocks that the custom form leaves out."""
    arguments: Sequence[Argument] = ()
    """Those that are printed ahead of the region, in place of a label."""
    terminator: str | None = None
    """The last operation, which is not printed where it has no operands."""


@dataclass(slots=True)
class Form:
    type: str
    text: str
    """What follows the operation's name."""
    is_generic: bool
    location: int | None
    results: list[tuple[int, str]]
    """For each result, the position of its name and a suffix such as `#1`."""
    types: Sequence[Typed] = ()
    inputs: Sequence[int] = ()
    attrs: Attributes = field(default_factory=dict)
    successors: Sequence[str] = ()
    regions: Sequence[Region] = ()


def numbered(text: str) -> str:
    first, *rest = text.split("%")
    return first + "".join(map("%{}{}".format, count(), rest))


def open_form(text: str, decoder: Decoder) -> Form:
    """Return a form with what every operation prints alike: its results, name and location."""
    head = _HEAD.fullmatch(numbered(decoder.expanded(text)))
    if not head:
        raise Malformed("expected an operation")
    results = []
    for position, size in _RESULT.findall(head[1] or ""):
        decoder.budget.spend(int(size or 0) * RECORD_BYTES)
        results += [(int(position), f"#{at}" if at else "") for at in range(int(size or 1))]
    is_generic = head[2][0] == '"'
    name = decoder.skeleton.string(head[2]) if is_generic else head[2]
    return Form(name, head[3], is_generic, int(head[4]) if head[4] else None, results)


def read_generic(form: Form, decoder: Decoder) -> None:
    """Fill in the form of `"name"(operands) [successors] <{...}> (regions) {...} : type`."""
    text = form.text
    parts = _GENERIC.fullmatch(surface(text))
    if not parts:
        raise Malformed('expected the generic form, `"name"(operands) ... : (types) -> types`')
    operands = [NAME.fullmatch(operand) for operand in split(cut(text, parts, "inputs"))]
    form.inputs = [int(operand[1]) for operand in operands if operand]
    if len(form.inputs) != len(operands):
        raise Malformed("expected only values between this operation's parentheses")
    given = cut(text, parts, "given")
    form.types = [
        decoder.type(type) for type in (split(given[1:-1]) if given[0] == "(" else [given])
    ]
    if len(form.types) != len(form.results):
        # MLIR lets results go unnamed only all together.
        if form.results:
            raise Malformed(f"names {len(form.results)} results, and gives {len(form.types)} types")
        form.types = ()
    decoder.operands = {}
    properties = cut(text, parts, "properties").strip()
    if properties.startswith("{"):
        form.attrs = decoder.entries(properties[1:-1])
    elif properties:
        form.attrs = {"properties": decoder.value(properties)}
    form.attrs.update(decoder.entries(cut(text, parts, "attributes")))
    form.successors = SUCCESSOR.findall(cut(text, parts, "successors"))
    form.regions = [Region(position) for position in range(text.count(REGION))]


def read_argument(text: str, decoder: Decoder) -> Argument:
    """Return what `%0: type {attributes} loc%1` says. Where there is no name, it is -1."""
    parts = _PLAIN_ARGUMENT.fullmatch(text) or _ARGUMENT.fullmatch(surface(text))
    if not parts:
        raise Malformed("expected an argument")
    braces = cut(text, parts, 3)
    attrs = decoder.entries(braces[1:-1]) if braces and "%" not in braces else None
    location = int(parts[4]) if parts[4] else None
    return Argument(int(parts[1] or -1), decoder.type(cut(text, parts, 2)), location, attrs)


def read_label(text: str, decoder: Decoder) -> list[Argument]:
    """Return the arguments of `^bb1(%: i32, %: f32)`."""
    listed = numbered(decoder.expanded(text)).partition("(")[2][:-1]
    arguments = [read_argument(argument, decoder) for argument in split(listed)]
    if any(argument.name < 0 for argument in arguments):
        raise Malformed("expected `%name: type` for each argument of this block")
    return arguments
