"""The five kinds of line in a dump, and their fields."""

import re
import string
from typing import NamedTuple

from irdump.model import Shape, dtype_name

ARRAY, BODY, GRADIENT, OPERATION, NULL = "array", "body", "gradient", "operation", "null"

_ADDRESS = r"(?P<address>(?:0x)?[0-9A-Fa-f]{1,16})"
_NODE = rf"(?P<name>.*) {_ADDRESS} rank=(?P<rank>\d{{1,18}})"
_TYPE = r"shape=\((?P<shape>(?:\d{1,18}(?:, \d{1,18})*+,?)?)\) dtype=(?P<dtype>\w+)"

# A name is printed with no quoting, so it takes all that the fields on its right leave.
_PATTERNS = {
    "A": (ARRAY, re.compile(rf"ArrayNode<{_NODE} {_TYPE}>", re.ASCII)),
    "O": (OPERATION, re.compile(rf"Op<{_NODE}>", re.ASCII)),
    "b": (BODY, re.compile(rf"body=(?:{_ADDRESS}|\(gone\))")),
    "g": (GRADIENT, re.compile(rf"grad=<{_TYPE}>", re.ASCII)),
    "(": (NULL, re.compile(r"\(null\)")),
}
_BASE_62 = string.digits + string.ascii_lowercase + string.ascii_uppercase


class Line(NamedTuple):
    """One line of a dump. `position` is where its content starts in the text."""

    kind: str
    fields: re.Match[str]
    position: int
    indent: int

    @property
    def rank(self) -> int:
        """Return the depth in the graph, which is not the number of dimensions."""
        return int(self.fields["rank"])

    @property
    def dtype(self) -> str:
        return dtype_name(self.fields["dtype"])

    @property
    def shape(self) -> Shape:
        return tuple(map(int, self.fields["shape"].replace(",", " ").split()))

    @property
    def has_default_name(self) -> bool:
        """Return whether the name is only the address again: in base 62, lowest digit first."""
        name, rest = self.fields["name"], int(self.fields["address"], 16)
        # These are the lengths for 32-bit and 64-bit pointers.
        if len(name) not in (6, 11):
            return False
        for char in name:
            rest, digit = divmod(rest, 62)
            if char != _BASE_62[digit]:
                return False
        return not rest


def parse_line(content: str, position: int, indent: int) -> Line | None:
    """Return the line, or None where it is of none of the five kinds."""
    if content[0] not in _PATTERNS:
        return None
    kind, pattern = _PATTERNS[content[0]]
    fields = pattern.fullmatch(content)
    return Line(kind, fields, position, indent) if fields else None
