"""Looks at text from outside its brackets."""

import re

from irdump.formats.mlir.skeleton import Malformed
from irdump.limits import MAX_VALUE_DEPTH

# A pair with no bracket inside is one token. `->`, `=>` and `<=` hold no bracket.
_PLAIN = r"[^<>()\[\]{}]*+"
BRACKET = (
    rf"(?P<pair><(?!=){_PLAIN}(?<![-=])>|\({_PLAIN}\)|\[{_PLAIN}\])"
    r"|(?P<open>[(\[{]|<(?!=))|(?P<close>[)\]}]|>(?<![-=]>))"
)
_BRACKET = re.compile(BRACKET)
_OPENERS = {")": "(", "]": "[", "}": "{", ">": "<"}


def track(opened: list[str], bracket: str) -> None:
    """Push an opening bracket, or pop for a closing one. A `>` that closes nothing compares."""
    if bracket not in _OPENERS:
        if len(opened) == MAX_VALUE_DEPTH:
            raise Malformed(f"nests brackets deeper than the limit of {MAX_VALUE_DEPTH}")
        opened.append(bracket)
    elif opened and opened[-1] == _OPENERS[bracket]:
        opened.pop()
    elif bracket != ">":
        still_open = f", while `{opened[-1]}` is open" if opened else ""
        raise Malformed(f"unexpected `{bracket}`{still_open}")


def surface(text: str) -> str:
    """Return `f(~~~~) : t<~>` for `f(a, b) : t<c>`: offsets stay, and what is inside is hidden."""
    pieces: list[str] = []
    opened: list[str] = []
    shown = 0
    for token in _BRACKET.finditer(text):
        was_outside = not opened
        if token.lastgroup != "pair":
            track(opened, token[0])
        if was_outside and token.lastgroup != "close":
            pieces.append(text[shown : token.start() + 1])
            shown = token.start() + 1
        if not opened and not (was_outside and token.lastgroup == "close"):
            pieces.append("~" * (token.end() - 1 - shown))
            shown = token.end() - 1
    if opened:
        raise Malformed(f"`{opened[-1]}` is never closed")
    return "".join(pieces) + text[shown:]


def split(text: str) -> list[str]:
    """Return the parts between the commas that are outside all brackets."""
    if "," not in text:
        return [text.strip()] if text.strip() else []
    parts, start = [], 0
    for hidden in surface(text).split(","):
        parts.append(text[start : start + len(hidden)].strip())
        start += len(hidden) + 1
    return parts


def cut(text: str, found: re.Match[str], group: int | str = 0) -> str:
    """Return the text that a match on its surface covers. Empty for a group that took no part."""
    return text[found.start(group) : found.end(group)]
