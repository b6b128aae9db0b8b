"""Builds records as the parser completes each rule of grammar.lark, so that no tree is kept."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from lark import Token, Transformer

from irdump.decoding.grammars import Fault
from irdump.errors import ReadError
from irdump.formats.native.contents import content_of
from irdump.formats.native.document import read_record
from irdump.formats.text import spellings
from irdump.formats.text.assembly import (
    Head,
    OperationLine,
    PlainLines,
    assemble_graph,
    link_captures,
)
from irdump.formats.text.plain_lines import read_plain_lines
from irdump.limits import TOO_DEEP
from irdump.model import (
    Arena,
    Graph,
    Module,
    Operand,
    Operation,
    Placement,
    Ref,
    RunGroup,
    UnplacedTime,
    Value,
)
from irdump.model.fields import later_fields
from irdump.model.values import is_too_deep
from irdump.notation.literals import KEYWORD_VALUES

Children = list[Any]
Pair = tuple[str, Any]

_OPERATION_FIELDS = frozenset(Operation.__match_args__)


class Result(NamedTuple):
    """What the end of an operation's line says of one of its outputs."""

    reference: Token
    details: list[Pair]


def _pair(key: str, convert: Callable[[Any], Any] = lambda child: child) -> Any:
    """A rule that gives one field from its only child."""
    return lambda self, children: (key, convert(children[0]))


def _flag(key: str, value: object) -> Any:
    return lambda self, children: (key, value)


def _typed(key: str, *types: type) -> Any:
    """A rule that takes any value in the grammar, and only some in the model."""

    def rule(self: object, children: Children) -> Pair:
        keyword, value = children
        parts = value if type(value) is list and list in types else [value]
        if not all(type(part) in types and type(part) is not list for part in parts):
            raise Fault(keyword, f"this is no valid {key}")
        return key, float(value) if float in types else value

    return rule


def _later_field(record: type) -> Any:
    """A rule for `NAME VALUE`, which the field's declaration checks."""

    def rule(self: object, children: Children) -> Pair:
        name, value = str(children[0]), children[1]
        if name not in later_fields(record):
            raise Fault(children[0], "this is not part of irdump's notation")
        content = content_of(record, name)
        if not content.accepts([value]):
            raise Fault(children[0], content.mismatch(name, value)[1])
        return name, content.convert(value) if content.convert else value

    return rule


class Records(Transformer[Token, Any]):
    parse_clauses: Callable[[str], OperationLine]
    """Set by the parser that has plain lines."""

    origin = _pair("format")
    canonical = _flag("canonical", True)
    producer = _pair("producer", spellings.name)
    attr = _pair("attrs")
    note = _pair("notes")
    scheduled = _flag("scheduled", True)
    multiple_assignment = _flag("single_assignment", False)

    constant = _pair("value")
    layout = _pair("layout")
    size = _pair("size", int)
    digest = _pair("digest")
    external = _pair("external")
    quantization = _pair("quantization")
    holds = _pair("holds")
    element = _typed("element", int, list)
    live = _pair("live", lambda token: [None if s == "?" else int(s) for s in token.split("..")])

    attrs = _pair("attrs")
    stream = _typed("stream", int, str)
    phase = _pair("phase")
    unscheduled = _flag("unscheduled", True)
    seconds = _typed("seconds", int, float)
    backend = _pair("backend")
    notes = _pair("notes")
    module_field = _later_field(Module)
    graph_field = _later_field(Graph)
    operand_field = _later_field(Operand)
    operation_field = _later_field(Operation)

    def start(self, children: Children) -> tuple[Module, int | None]:
        """The module, and how many graphs the text says that it has."""
        module, stated_count = Module(), None
        for child in children:
            for key, value in child if type(child) is list else [child]:
                if key in ("attrs", "notes"):
                    getattr(module, key).update([value])
                elif key in ("graphs", "arenas", "unplaced", "run_groups"):
                    getattr(module, key).append(value)
                elif key == "graph_count":
                    stated_count = value
                else:
                    setattr(module, key, value)
        link_captures(module)
        return module, stated_count

    def graph_count(self, children: Children) -> Pair:
        return "graph_count", int(children[1])

    def header(self, children: Children) -> Children:
        return children[1:]

    def arena(self, children: Children) -> Pair:
        return "arenas", Arena(spellings.name(children[0]), *map(int, children[1:]))

    def module_record(self, children: Children) -> Pair:
        keyword, entries = children
        try:
            if keyword == "run_group":
                return "run_groups", read_record(RunGroup, entries, "run_group")
            return "unplaced", read_record(UnplacedTime, entries, "unplaced")
        except ReadError as error:
            raise Fault(keyword, str(error)) from error

    def graph(self, children: Children) -> Pair:
        kind = str(children.pop(0)) if children[0].type == "KIND" else "plain"
        name, inputs, outputs, *lines = children
        return "graphs", assemble_graph(spellings.name(name), kind, inputs, outputs, lines)

    def operand(self, children: Children) -> Head:
        head = _head(children[0])
        _describe(head.operand, children[1:])
        return head

    def result(self, children: Children) -> Result:
        return Result(children[0], children[1:])

    def operation(self, children: Children) -> OperationLine:
        count = 0
        while children[count].type == "HEAD":
            count += 1
        call = children[count].lstrip("= \t")
        number, _, name = call[1:].partition("_") if call[0] == "@" else ("", "", call)
        operation = Operation(int(number or 0), spellings.name(name))
        # An output that is listed many times is one declaration, and so is described only once.
        declared: dict[str, Head] = {}
        heads = [declared.setdefault(token.value, _head(token)) for token in children[:count]]
        line = OperationLine(operation, bool(number), heads, children[count + 1])
        for clause in children[count + 2 :]:
            if type(clause) is Result:
                line.results.append(clause)
            else:
                _set_clause(line, clause)
        if line.results:
            _describe_results(declared.values(), line.results)
        return line

    def clauses(self, children: Children) -> OperationLine:
        line = OperationLine(Operation(0, ""), True, [], Token("", ""))
        for clause in children:
            _set_clause(line, clause)
        return line

    def plain_lines(self, children: Children) -> PlainLines:
        return read_plain_lines(children[0], self.parse_clauses)

    def named(self, children: Children) -> Pair:
        spelled = children[0].strip().removeprefix("named").lstrip()
        return ("is_named_alike", True) if spelled == "alike" else ("name", spellings.name(spelled))

    def dependencies(self, children: Children) -> Pair:
        return "needs", children[0]

    def subgraphs(self, children: Children) -> Pair:
        keyword, names = children
        if not all(type(name) is str for name in names.values()):
            raise Fault(keyword, "expected the names of graphs")
        return "subgraphs", names

    def counter(self, children: Children) -> Pair:
        return str(children[0]), int(children[1])

    def link(self, children: Children) -> Pair:
        # The token stands in for the id until the whole graph has been read.
        return str(children[0]), children[1]

    def placement(self, children: Children) -> Pair:
        arena, offset, *pairs = children
        fields = dict(pairs)
        first, last = fields.pop("live", (None, None))
        return "placements", Placement(arena, int(offset), first=first, last=last, **fields)

    def entries(self, children: Children) -> dict[str, Value]:
        return dict(children)

    def entry(self, children: Children) -> Pair:
        name, value = children
        return name, value

    def name(self, children: Children) -> str:
        return spellings.name(children[0])

    def number(self, children: Children) -> Value:
        return spellings.number(children[0])

    def numbers(self, children: Children) -> Value:
        return [spellings.number(number) for number in children[0][1:-1].split(", ")]

    def word(self, children: Children) -> Value:
        return KEYWORD_VALUES.get(children[0], str(children[0]))

    def byte_string(self, children: Children) -> Value:
        return spellings.byte_string(children[0])

    def input_ref(self, children: Children) -> Value:
        return Ref(int(children[0]))

    def attribute_ref(self, children: Children) -> Value:
        return Ref(children[0])

    def sequence(self, children: Children) -> Value:
        return _within_depth(children[0], children[1:])

    def mapping(self, children: Children) -> Value:
        return _within_depth(*children)


def _set_clause(line: OperationLine, clause: Pair) -> None:
    setattr(line.operation if clause[0] in _OPERATION_FIELDS else line, *clause)


def _head(token: Token) -> Head:
    role, reference, dtype, shape, name = spellings.declaration(token)
    operand = Operand(0, name, dtype, shape, None if role == "operand" else role)
    return Head(token, spellings.reference(reference), reference[-1] == "!", operand)


def _within_depth(bracket: Token, value: Value) -> Value:
    if is_too_deep(value):
        raise Fault(bracket, f"this {TOO_DEEP}")
    return value


def _describe(operand: Operand, details: list[Pair]) -> None:
    operand.placements = [value for key, value in details if key == "placements"]
    for key, value in details:
        if key != "placements":
            setattr(operand, key, value)


def _describe_results(heads: Iterable[Head], results: list[Result]) -> None:
    operands: dict[spellings.Reference, list[Operand]] = {}
    for head in heads:
        # Under --names a result is declared by id and referred to by name.
        for key in {head.reference, head.operand.name} - {None}:
            operands.setdefault(key, []).append(head.operand)
    for token, details in results:
        described = operands.get(spellings.reference(token))
        if not described:
            raise Fault(token, f"{token} is not an output of this operation")
        for operand in described:
            _describe(operand, details)
