"""Puts operands in their true order, where a custom form prints them in another.

Each operand has a kind, by where it is printed:

    foo.op await(%0) => @f[%1](%2, %3[%4 to %5 for %6]) : tensor<?xf32>{%7} in !t{%8} -> !t{%9}
               await    workload values  bases starts ends lengths      dims       sizes   >sizes

Inside `keyword(...)` the kind is that keyword, and before `=>` it is `await`. A row lists kinds:
`workload values+bases sizes`. A `+` keeps two kinds in their printed order, and `starts.1` means
those of the second such place alone. Kinds that are not listed come last.
"""

import re
from collections import Counter
from collections.abc import Iterator

OPERAND = re.compile(r"(?<!loc)%([0-9]++)")

_PLACE = re.compile(
    r"affine_map<[^>]*+>[^>]*+>|(?P<arrow>->)"
    r"|(?:resource<[\w*]++>|(?<!>))(?P<sizes>\{%[^{}]*+\})|(?P<dims>\{%[^{}]*+\})"
    r"|(?P<bases>%[0-9]++) ?\[(?P<starts>[^\]tf]*+)(?:to (?P<ends>[^\]f]*+))?"
    r"(?:for (?P<lengths>[^\]]*+))?\]"
    r"|\b(?P<keyword>\w++)(?: ?[:=] ?(?:%[0-9]++|\[[^\[\]]*+\])|\((?:[^()]|\([^()]*+\))*+\))"
    r"|(?P<workload>\[[^\[\]]*+\])|(?P<await>%[0-9]++) ?=>|(?P<values>(?<!loc)%[0-9]++)"
)


def ordered(text: str, order: str) -> list[int]:
    """Return the operands of a text in that order, or as printed if it is empty."""
    if not order:
        return list(map(int, OPERAND.findall(text)))
    ranks = {kind: rank for rank, kinds in enumerate(order.split()) for kind in kinds.split("+")}
    seen: Counter[str] = Counter()
    ranked = []
    for kind, place in _places(text, ranks):
        rank = ranks.get(f"{kind}.{seen[kind]}", ranks.get(kind, len(ranks)))
        ranked += [(rank, int(name)) for name in OPERAND.findall(place)]
        seen[kind] += 1
    return [name for _, name in sorted(ranked)]


def _places(text: str, wanted: dict[str, int]) -> Iterator[tuple[str, str]]:
    """Yield each kind with the text that holds its operands."""
    side, position = "", 0
    while match := _PLACE.search(text, position):
        position = match.end()
        if match["arrow"]:
            side = ">"
        elif keyword := match["keyword"]:
            if keyword in wanted:
                yield keyword, match[0]
            else:
                position = match.end("keyword")
        else:
            for kind, place in match.groupdict().items():
                if place:
                    yield (side + kind if kind in ("dims", "sizes") else kind), place
