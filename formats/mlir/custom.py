"""Reads an operation's custom form with no definition of its syntax.

Every `%value` is an operand, in order, unless it names an argument of a region. The result types
are the last ones that are printed. What is left are attributes. A dialect's row corrects each step.
"""

import re
from collections.abc import Container

from irdump.formats.mlir.attributes import Decoder
from irdump.formats.mlir.brackets import cut, split, surface
from irdump.formats.mlir.clauses import Clauses
from irdump.formats.mlir.dialects import row_of
from irdump.formats.mlir.dialects.orders import OPERAND, ordered
from irdump.formats.mlir.dialects.rows import UNKNOWN, Printed
from irdump.formats.mlir.forms import NAME, SUCCESSOR, Argument, Form, Region, read_argument
from irdump.formats.mlir.skeleton import Malformed, split_names
from irdump.formats.mlir.statements import REGION, Block, Statement

_BARE = {
    "module": "builtin.module",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
    **{name: f"func.{name}" for name in ("func", "return", "call", "call_indirect", "constant")},
}
_SIGNATURE = re.compile(
    r'(?P<name>@(?:[\w$.-]++|"[0-9]++")) ?\((?P<arguments>~*+)\)'
    r"(?: ?-> ?(?P<results>\(~*+\)|(?:%[0-9]++ as )?[%!\w$.-]++(?:<~*+>)?))?"
)
_SIZES = re.compile(r"\{ ?%[0-9]++(?: ?, ?%[0-9]++)*+ ?\}")
_ARROW = re.compile(r"-> ?(?:(?:tensor<~*+> in )?%[0-9]++(?!\[|::)|\(~*+\))")
# A list in parentheses, or the induction variable of a loop.
_BINDING = re.compile(
    r"(?<!\w)(?P<keyword>\w*+) ?\((?P<listed>~*+)\)(?P<ranges> ?= ?(?=\()| in (?=\())?"
    r"|(?<!-> )%(?P<variable>[0-9]++) ?(?==(?!>) ?(?:%(?P<start>[0-9]++))?)"
)
_ASSIGNED = re.compile(r"%([0-9]++) ?= ?(%([0-9]++).*)")
_RENAMED = re.compile(r"(%[0-9]++) as (%[0-9]++ ?:.*)")
_TYPED = re.compile(r"%([0-9]++) ?:")
_SYMBOL = re.compile(r"symbol\(%([0-9]++)")
_OPERAND_LISTS = ("ins", "outs", "inits")
_TIED_DIALECTS = ("flow", "stream", "hal", "util")


def full_name(name: str) -> str:
    """Return `func.return` for `return`."""
    return _BARE.get(name, name)


class CustomReader:
    """Fills in one form.

    `unscoped` holds the positions of the names that nothing defines so far: in an unknown dialect,
    those are the arguments of the regions.
    """

    def __init__(
        self, form: Form, decoder: Decoder, statement: Statement, unscoped: Container[int]
    ) -> None:
        form.type = full_name(form.type)
        self.form, self.decoder, self.row = form, decoder, row_of(form.type)
        self.names, self.labelled, self.unscoped = statement.names, statement.labelled(), unscoped
        self.lacks_body = False
        """Whether the operation has a region that is neither printed nor known."""

    def read(self) -> None:
        form, decoder = self.form, self.decoder
        decoder.operands = {}
        segments = form.text.split(REGION)
        arguments: list[list[Argument]] = [[] for _ in segments]
        if form.type.endswith((".func", ".named_sequence", "vm.import")):
            segments[0] = self._signature(segments[0], arguments[0])
        for position, is_labelled in enumerate(self.labelled):
            if not is_labelled or "=" in segments[position]:
                segments[position] = self._bindings(segments[position], arguments[position])
        text = REGION.join(segments)
        if self.row.quirk == "indexed":
            text = self._merge_indices(text)
        form.successors = SUCCESSOR.findall(text)
        bare = SUCCESSOR.sub("", _SIZES.sub("", text))
        form.inputs = inputs = self._inputs(text, bare)
        decoder.operands = {name: position for position, name in enumerate(inputs)}
        printed = Printed(len(form.results), inputs, [], {})
        Clauses(decoder, self.row, form.attrs, printed).read(bare)
        if form.type in ("builtin.module", "func.func") and "syntax" in form.attrs:
            raise Malformed(f"this {form.type} has the stray text {form.attrs['syntax']!r:.40}")
        if self.row.adjust:
            self.row.adjust(form.attrs)
        types = self.row.results(printed) if form.results else []
        if len(types) == len(form.results):
            form.types = [type if isinstance(type, int) else decoder.type(type) for type in types]
        else:
            form.types = [decoder.type(None)] * len(form.results)
        form.regions = self._regions(arguments[:-1]) or self._unprinted(printed)

    def _signature(self, text: str, arguments: list[Argument]) -> str:
        """Take a function's name and signature, and return the rest of the text."""
        match = _SIGNATURE.search(surface(text))
        if not match:
            raise Malformed("expected a function's name and arguments: `@name(...)`")
        decoder, attrs = self.decoder, self.form.attrs
        listed, results = cut(text, match, "arguments"), cut(text, match, "results") or "()"
        attrs["sym_name"] = decoder.text(match["name"][1:]).strip('"')
        if self.labelled:
            arguments += (read_argument(argument, decoder) for argument in split(listed))
            # A function may give its types here, and its names in a label.
            arguments[:] = [argument for argument in arguments if argument.name >= 0]
            attrs["function_type"] = ""
            if "{" in results and results[0] == "(":
                given = [
                    read_argument(result, decoder).attrs or {} for result in split(results[1:-1])
                ]
                attrs["res_attrs"] = [
                    {key: decoder.plain(value) for key, value in entries.items()}
                    for entries in given
                ]
        else:
            types = re.sub(r"%[0-9]++ ?: ?| ?loc%[0-9]++", "", listed)
            attrs["function_type"] = decoder.text(f"({types}) -> {results}")
        return f"{text[: match.start()]} {text[match.end() :]}"

    def _bindings(self, text: str, arguments: list[Argument]) -> str:
        """Take the arguments that are printed ahead of a region, and return the rest."""
        pieces, shown = [], 0
        index = self.decoder.type(None if self.row is UNKNOWN else "index")
        for match in _BINDING.finditer(surface(text)):
            if match["variable"]:
                start, end, rest = *match.span(), ""
                type = int(match["start"]) if match["start"] and index.dtype else index
                arguments.append(Argument(int(match["variable"]), type))
            elif match["keyword"] in _OPERAND_LISTS or text.endswith("->", 0, match.start()):
                continue
            elif match["ranges"] and all(map(NAME.fullmatch, split(cut(text, match, "listed")))):
                start, end, rest = *match.span("listed"), ""
                arguments += [Argument(int(name), index) for name in NAME.findall(text, start, end)]
            else:
                start, end = match.span("listed")
                parts = [self._binding(part, arguments) for part in split(text[start:end])]
                rest = ", ".join(filter(None, parts))
            pieces += [text[shown:start], rest]
            shown = end
        text = "".join(pieces) + text[shown:]
        loose = [name for name in map(int, OPERAND.findall(text)) if name in self.unscoped]
        arguments += [Argument(name, self.decoder.type(None)) for name in loose]
        return OPERAND.sub(lambda name: "" if int(name[1]) in self.unscoped else name[0], text)

    def _binding(self, text: str, arguments: list[Argument]) -> str:
        """Take `%a = %b`, `%b as %a: type` or `%a: type`, and return the operands in it."""
        if assigned := _ASSIGNED.fullmatch(text):
            type = self.decoder.type(None) if self.row is UNKNOWN else int(assigned[3])
            arguments.append(Argument(int(assigned[1]), type))
            return assigned[2]
        if renamed := _RENAMED.fullmatch(text):
            arguments.append(read_argument(_SIZES.sub("", renamed[2]), self.decoder))
            return renamed[1] + "".join(_SIZES.findall(text))
        typed = _TYPED.match(text)
        if typed and (self.row is not UNKNOWN or int(typed[1]) in self.unscoped):
            arguments.append(read_argument(text, self.decoder))
            return ""
        return text

    def _inputs(self, text: str, bare: str) -> list[int]:
        """Return the operands in their true order. In `-> %x` the result only overwrites `%x`."""
        tied = set()
        if self.form.type.startswith(_TIED_DIALECTS) and "->" in bare:
            results = (cut(bare, arrow) for arrow in _ARROW.finditer(surface(bare)))
            tied = {int(name) for result in results for name in OPERAND.findall(result)}
        inputs = [name for name in dict.fromkeys(ordered(text, self.row.order)) if name not in tied]
        if self.row.quirk == "indexed":
            inputs.sort(key=set(map(int, _SYMBOL.findall(text))).__contains__)
        return inputs

    def _merge_indices(self, text: str) -> str:
        """Return `%0[%1 + %2, %1]` for `%0[%1 + %2, %3]`, if the names 1 and 3 are the same."""
        head, bracket, rest = text.partition("[")
        first: dict[tuple[bool, str], str] = {}

        def merged(match: re.Match[str]) -> str:
            is_symbol = rest.endswith("symbol(", 0, match.start())
            return first.setdefault((is_symbol, self.names[int(match[1])]), match[0])

        return head + bracket + OPERAND.sub(merged, rest)

    def _regions(self, arguments: list[list[Argument]]) -> list[Region]:
        row = self.row
        regions = []
        for position, printed in enumerate(arguments):
            own = printed
            if row.quirk == "shared":
                own = own or arguments[0]
            elif row.quirk == "paired":
                own = own[::2] + own[1::2]
            regions.append(Region(position, () if self.labelled[position] else own, row.terminator))
        return regions[-1:] + regions[:-1] if row.quirk == "default" else regions

    def _unprinted(self, printed: Printed) -> list[Region]:
        lines = self.row.body and self.row.body(self.form.type, printed, self.form.attrs)
        if not lines:
            self.lacks_body = self.row.body is not None
            return []
        label, *operations = (Statement(*split_names(line), -1) for line in lines)
        return [Region([Block(label, operations)])]
