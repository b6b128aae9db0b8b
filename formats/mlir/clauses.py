"""Sorts what a custom form prints, outside its regions, into types and attributes.

    foo.op %0, LT axis(1) dims = [0] {note = 2} : tensor<4xf32> to tensor<4xi1>

`axis`, `dims` and `note` name their values. `LT` gets its name from the dialect's row, and without
one it is kept in the attribute `syntax`. The types go to `Printed`, each group with its connector.
"""

import re
from collections.abc import Iterator

from irdump.formats.mlir.attributes import Attributes, Decoder
from irdump.formats.mlir.brackets import cut, split, surface
from irdump.formats.mlir.constants import NUMBER
from irdump.formats.mlir.dialects.rows import UNKNOWN, Group, Printed, Row
from irdump.formats.mlir.statements import REGION
from irdump.formats.mlir.types import SCALAR
from irdump.model import Value

_TYPE = rf"(?:![\w$.-]++|tensor|memref|vector|complex|tuple|none|{SCALAR})(?![\w.])(?: ?<~*+>)?"
# IREE's results may be `tensor<4xf32> in !stream.resource<*>`, `%0 as !stream.resource<*>` or `%0`.
_TIED = (
    rf"(?:({_TYPE}) in )?(?:(?:%[0-9]++ as )?({_TYPE})|(?:(?<=-> )|(?<= in )|^)%([0-9]++)(?!\[|::))"
)
_SYMBOL = r'@(?:[\w$.-]++|"[0-9]++")'
_WORD = r"[A-Za-z_][\w$.]*+"
_GROUP = r"\(~*+\)|\[~*+\]|\{~*+\}|<~*+>"
_VALUE = (
    rf'{_SYMBOL}(?:::{_SYMBOL})*+|"[0-9]++"|{NUMBER}(?!\w)|%[0-9]++|{_TYPE}'
    rf"|(?:#[\w$.-]++|dense_resource|dense|sparse|array|affine_map|affine_set) ?<~*+>"
    rf"|\[~*+\](?: ?(?:x|->) ?\[~*+\])++|{_GROUP}|[#\w$.]++"
)
_CLAUSE = re.compile(
    rf"(?P<connector>:|->|=>|\b(?:to|into|from|as)\b) ?(?P<types>{_TIED}(?: ?, ?{_TIED})*+"
    rf"|(?<!to )(?<!to)(?<!from)(?<!as)\(~*+\))"
    rf"|(?P<key>{_WORD}) ?(?:=|:(?! ?\()) ?(?!>|{_TYPE})(?P<assigned>{_VALUE})"
    rf"|(?P<typed_key>{_WORD}) ?= ?(?P<assigned_type>{_TYPE})"
    rf"|(?!{_TYPE}|dense|sparse|array|affine_)"
    rf"(?P<keyword>{_WORD}) ?(?P<listed>\(~*+\)|\[~*+\]|<~*+>)"
    rf"|loc%[0-9]++|(?P<value>{_VALUE}|[-=]>|[^ ,])"
)
_one_type = re.compile(_TIED).fullmatch
_is_type = re.compile(_TYPE).fullmatch
_follows = re.compile(rf" ?: ?({_TYPE})").match
# Operands and nothing else that tells, but for their types.
_WIRES = r"(?:%[0-9]++|[, ]|\b(?:for|to|init ?:|r[ow]|wo)(?!\w))"
_is_wiring = re.compile(rf"(?:{_WIRES}|[][()])*+|{_WIRES}*+:(?P<types>.*)").fullmatch
_VISIBILITIES = ("public", "private", "nested")
_FILLERS = frozenset(
    f"""{REGION} = => -> : attributes to into from in step for as
    across reducer cond do else default""".split()
)


class Clauses:
    """Fills `attrs` and `printed` from the text of one operation."""

    def __init__(self, decoder: Decoder, row: Row, attrs: Attributes, printed: Printed) -> None:
        self.decoder, self.row, self.attrs, self.printed = decoder, row, attrs, printed
        self._words: Iterator[str] = iter(row.words)
        self._left: list[str] = []
        self._repeated: dict[str, list[Value]] = {}
        self._has_results = False

    def read(self, text: str) -> None:
        if self.row is UNKNOWN and REGION in text and re.match(r"[a-z ]*@", text):
            self._words = iter(["sym_name"])
        self._read(text, self.printed.groups)
        printed = self.printed
        if printed.after(":") and not printed.inputs and not printed.result_count:
            self.attrs.setdefault(
                "type", self.decoder.text(", ".join(map(str, printed.after(":"))))
            )
        if self._left:
            self.attrs["syntax"] = self.decoder.text(" ".join(self._left))

    def _read(self, text: str, groups: list[Group]) -> None:
        hidden, row = surface(text), self.row
        pending = None
        for match in _CLAUSE.finditer(hidden):
            kind = match.lastgroup
            value = cut(text, match, kind or 0)
            following = _follows(hidden, match.end())
            # A value's type follows it, or else it is the one printed last, as in a global.
            last = groups[-1].types[-1] if groups and groups[-1].types else None
            type = cut(text, following, 1) if following else last if isinstance(last, str) else None
            if kind == "types":
                self._types(match["connector"], value, groups)
            elif kind in ("assigned", "assigned_type"):
                key = match["key"] or match["typed_key"]
                self._set(row.names.get(key, key), value, type)
            elif kind == "listed":
                self._listed(match["keyword"], value)
            elif kind and pending:
                self._set(pending, value, type)
            elif kind and _is_type(match[0]) and groups:
                groups.append(Group("", [value]))
                self._left.append(value)
            elif kind and value not in row.names:
                self._unnamed(value, type)
            pending = row.names.get(value) if kind == "value" and not pending else None
            if value == REGION and any(group.connector == "->" for group in groups):
                self._has_results = True

    def _types(self, connector: str, text: str, groups: list[Group]) -> None:
        if self._has_results and connector == "->":
            return
        types = self._type_list(text[1:-1] if text[0] == "(" else text)
        if types is None:
            self._left += [connector, text]
        groups.append(Group(connector, types or []))

    def _type_list(self, text: str) -> list[str | int] | None:
        """Return the types in `a, b in c, %0`, or None if one of them is no type."""
        types: list[str | int] = []
        for part in split(text):
            parsed = _one_type(surface(part))
            if not parsed:
                return None
            types.append(int(parsed[3]) if parsed[3] else cut(part, parsed, 2))
            if parsed[1]:
                self._set("encoding", cut(part, parsed, 1), None)
        return types

    def _set(self, key: str, text: str, type: str | None) -> None:
        if text[0] == "%":
            return
        # In `alignment = 64 : memref<f32>` the type is the result's.
        is_typed = key.endswith("value") or not text.lstrip("-").isdigit()
        if text[0] == "(":
            parts = split(text[1:-1])
            value = self.decoder.attribute(parts[0] if len(parts) == 1 else f"[{text[1:-1]}]")
        elif text[0] == "<":
            value = self.decoder.enclosed(text[1:-1])
        else:
            value = self.decoder.attribute(text, type if is_typed else None)
        if key == "sym_name" and isinstance(value, str):
            value = value.removeprefix("@").strip('"')
        if key in self.attrs:
            # A keyword may recur, as `case` does.
            values = self._repeated.setdefault(key, [self.decoder.plain(self.attrs[key])])
            values.append(self.decoder.plain(value))
            value = values
        self.attrs[key] = value

    def _listed(self, keyword: str, group: str) -> None:
        """Take `keyword(...)`, `keyword[...]` or `keyword<...>`."""
        wiring = _is_wiring(group[1:-1])
        if wiring and ("%" in group or (group == "()" and keyword not in self.row.names)):
            self.printed.lists[keyword] = self._type_list(wiring["types"] or "") or []
        elif keyword == "attributes":
            self._unnamed(group, None)
        else:
            self._set(self.row.names.get(keyword, keyword), group, None)

    def _unnamed(self, text: str, type: str | None) -> None:
        decoder, inner = self.decoder, text[1:-1].strip()
        word = decoder.text(text).strip('"') if text[0] == '"' and len(text) < 12 else text
        if text in _FILLERS or text[0] == "%":
            return
        if text[0] == "{" and decoder.is_dictionary(text):
            self.attrs.update(decoder.entries(inner))
        elif text[0] == "<" and inner.startswith("{") and decoder.is_dictionary(inner):
            self.attrs.update(decoder.entries(inner[1:-1]))
        elif text[0] == "<" and "=" in inner and decoder.is_dictionary(text):
            self.attrs.update(decoder.entries(inner))
        elif text[0] in "([<" and _is_wiring(inner) and ("%" in inner or text[0] == "("):
            if text[0] == "[" and self.row.words[:1] == ("static_offsets",):
                self._set(next(self._words, "syntax"), text, None)
        elif text[0] == "(":
            self._read(inner, [])
        elif word in _VISIBILITIES and "sym_visibility" not in self.attrs:
            self.attrs["sym_visibility"] = word
        elif text in self.row.flags:
            self.attrs[text] = True
        elif key := next(self._words, None):
            self._set(key, text, type)
        elif text != "[]" and not (text[0] == "{" and _is_wiring(inner)):
            self._left.append(text)
