"""Reads the arguments of a printed node. Nothing is evaluated.

`print_readable` writes them as Python: `x, [1, 0], approximate = 'tanh'`. `print(graph)` marks
values and leaves strings bare: `(%x, [1, 0]), kwargs = {approximate: tanh}`.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from irdump.formats.frameworks.torch_arguments import Use
from irdump.formats.fx.excerpts import Malformed
from irdump.limits import MAX_VALUE_DEPTH
from irdump.model import dtype_name, element_bits

_STRING = r"'(?:[^'\\]|\\.)*+'" + r'|"(?:[^"\\]|\\.)*+"'
# A comma parts two arguments only with a space or a bracket after it, for `ij,jk` is one.
_TOKENS = re.compile(
    rf"(?:(\w++)(?: = |=|: )|({_STRING}): )?"
    rf"(?:([\w.]*+[(\[{{])|([)\]}}])|({_STRING}|<[^<>]*+>|(?:[^,()\[\]{{}}]|,(?=[^ )\]]))++))"
    r",? ?"
).findall
_INTEGER = re.compile(r"-?[0-9]{1,30}").fullmatch
_FLOAT = re.compile(r"-?(?:[0-9]++(?:\.[0-9]*+(?:e[-+]?[0-9]++)?|e[-+]?[0-9]++)|inf|nan)").fullmatch
_CONSTANTS = {"None": None, "True": True, "False": False, "Ellipsis": "..."}
_ESCAPES = {"n": "\n", "t": "\t"}
_WORDS = ("strided", "sparse_", "channels_last", "contiguous_format", "preserve_format")
_NO_LITERAL = object()


def arguments(
    text: str, values: Mapping[str, Any], undefined: Callable[[str], Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Return the positional and the named arguments. A tuple is a list.

    `values` has what each name stands for, and `undefined` is asked about any other bare word.
    """
    listed: list[Any] = []
    named: dict[str, Any] = {}
    outer: list[tuple[list[Any], dict[str, Any], str, str]] = []
    for key, quoted_key, opening, closing, word in _TOKENS(text):
        key = key or quoted_key[1:-1]
        if word:
            value = values.get(word) or literal(word)
            if value is _NO_LITERAL:
                value = undefined(word)
        elif opening:
            if len(outer) >= MAX_VALUE_DEPTH // 4:
                raise Malformed("an argument is nested too deeply")
            outer.append((listed, named, key, opening))
            listed, named = [], {}
            continue
        elif closing and outer:
            inner = listed, named
            listed, named, key, opening = outer.pop()
            value = inner[0] if opening in "([" and not inner[1] else _built(opening, *inner)
        else:
            raise Malformed("closes a bracket that is not open")
        if key:
            named[key] = value
        else:
            listed.append(value)
    if outer:
        raise Malformed("leaves a bracket open; the text may be cut short")
    return listed, named


def _built(opening: str, listed: list[Any], named: dict[str, Any]) -> Any:
    """Return a map, or what a constructor makes: `slice(1, 2)` gives `{"slice": [1, 2]}`."""
    name = opening[:-1]
    if name in ("device", "torch.device"):
        parts = [*listed, *named.values()]
        if all(type(part) in (str, int) for part in parts):
            return ":".join(map(str, parts))
    if name == "torch.Size" and len(listed) == 1:
        return listed[0]
    contents = [*listed, named] if listed and named else named or listed
    return {name: contents} if name else contents or ({} if opening == "{" else [])


@lru_cache(maxsize=1 << 14)
def literal(word: str) -> Any:
    if _INTEGER(word):
        return int(word)
    if _FLOAT(word):
        return float(word)
    if word in _CONSTANTS:
        return _CONSTANTS[word]
    if word[0] in "'\"" and word[1:].endswith(word[0]):
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])
    if not word.startswith("torch."):
        return _NO_LITERAL
    name = word.removeprefix("torch.")
    if element_bits(dtype_name(name)):
        return dtype_name(name)
    return name if name.startswith(_WORDS) else word.removeprefix("torch.ops.")


def uses(value: Any) -> list[Use]:
    """Return the values of the graph that an argument holds, at any depth."""
    if type(value) in (list, dict):
        parts = value.values() if type(value) is dict else value
        return [use for part in parts for use in uses(part)]
    return [value] if type(value) is Use else []
