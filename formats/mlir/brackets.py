"""Looks at text from outside its brackets."""

import re

from irdump.formats.mlir.skeleton import Malformed

MAX_DEPTH = 64
"""Brackets inside brackets, regions aside. Values that are made of them stay within their limit."""

# A pair with no bracket inside is one token. `->`, `=>` and `<=` hold no bracket.
_PLAIN = r"[^<>()\[\]{}]*+"
_PAIR = rf"<(?!=){_PLAIN}(?<![-=])>|\({_PLAIN}\)|\[{_PLAIN}\]"
_SINGLE = r"(?P<open>[(\[{]|<(?!=))|(?P<close>[)\]}]|>(?<![-=]>))"
BRACKET = rf"(?=[<>()\[\]{{}}])(?:(?P<pair>{_PAIR})|{_SINGLE})"
_BRACKET = re.compile(BRACKET)
_next_single = re.compile(
    rf"(?:[^<>()\[\]{{}}]++|{_PAIR}|\{{{_PLAIN}\}}|(?<=[-=])>|<=)*+(?:{_SINGLE})"
).match
_OPENERS = {")": "(", "]": "[", "}": "{", ">": "<"}


def track(opened: list[str], bracket: str) -> None:
    """Push an opening bracket, or pop for a closing one. A `>` that closes nothing compares."""
    if bracket not in _OPENERS:
        if len(opened) == MAX_DEPTH:
            raise Malformed(f"nests brackets deeper than the limit of {MAX_DEPTH}")
        opened.append(bracket)
    elif opened and opened[-1] == _OPENERS[bracket]:
        opened.pop()
    elif bracket != ">":
        still_open = f", while `{opened[-1]}` is open" if opened else ""
        raise Malformed(f"unexpected `{bracket}`{still_open}")


def surface(text: str) -> str:
    """Return `f(~~~~) : t<~>` for `f(a, b) : t<c>`: offsets stay, and what is inside is hidden."""
    pieces: list[str] = []
    shown = position = 0
    while token := _BRACKET.search(text, position):
        if token.lastgroup == "close":
            track([], token[0])
            position = token.end()
            continue
        position = token.end() if token.lastgroup == "pair" else closing(text, token.start())
        pieces += (text[shown : token.start() + 1], "~" * (position - token.start() - 2))
        shown = position - 1
    return "".join(pieces) + text[shown:]


def closing(text: str, start: int) -> int:
    """Return the offset after the bracket that closes the one at `start`."""
    opened = [text[start]]
    position = start + 1
    while opened:
        token = _next_single(text, position)
        if not token or not token.lastgroup:
            raise Malformed(f"a `{opened[-1]}` here is never closed")
        track(opened, token[token.lastgroup])
        position = token.end()
    return position


def split(text: str) -> list[str]:
    """Return the parts between the commas that are outside all brackets."""
    if "," not in text:
        return [text.strip()] if text.strip() else []
    parts, start = [], 0
    for hidden in surface(text).split(","):
        parts.append(text[start : start + len(hidden)].strip())
        start += len(hidden) + 1
    return parts


def cut(text: str, match: re.Match[str], group: int | str = 0) -> str:
    """Return the text that a match on its surface covers. Empty for a group that took no part."""
    return text[match.start(group) : match.end(group)]
