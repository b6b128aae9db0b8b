"""The one JSON loader, for JSON as real producers write it and users save it."""

import mmap
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from irdump.errors import ReadError
from irdump.notation.excerpts import error_at, skipped_lines

if TYPE_CHECKING:
    from json import JSONDecodeError

# A literal first character makes the search of a large listing many times faster than `(?m)^`.
_LINE_OF_OBJECT = r'\n[ \t]*(\{\s*")(?=[^"\n]*+(?:"|\Z))'
_FIRST_OBJECT = r'[ \t]*(\{\s*")'
_LIST_START = r'(?m)^[ \t]*\[\s*(?=\{\s*")'
_OPENS_AS_LIST = rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"'
_UP_TO_A_BROKEN_STRING = r'(?:[^"]++|"(?:[^"\\\n\x1b]++|\\.)*+")*+'
_SURROGATES = r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)"


class Records(NamedTuple):
    """The items of a JSON list of objects, such as a trace."""

    items: list[Any]
    is_cut: bool = False
    """Whether the text ends before the list does. The items are then those that are whole."""
    warning: str | None = None


def load_json(
    data: bytes | mmap.mmap, text: Callable[[], str]
) -> tuple[dict[str, Any] | None, str | None]:
    """Return the JSON object in the data, if there is one, and a warning of what surrounds it."""
    if data[:100].lstrip().startswith(b"{"):
        with suppress(orjson.JSONDecodeError), memoryview(data) as view:
            return orjson.loads(view), None
    elif re.match(_OPENS_AS_LIST, data):
        return None, None
    return _load_leniently(text())


def load_records(text: str) -> Records:
    """Return the JSON list of objects in the text, which may be cut short or among log lines."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(items := orjson.loads(text), list):
            return Records(items)
    from json import JSONDecodeError

    text, decode = _lenient_decoder(text)
    start = re.search(_LIST_START, text)
    if not start:
        raise ReadError("holds no JSON list of objects")
    separator = re.compile(r"\s*(,?)\s*(\]?)").match
    items, end, last = [], start.end(), len(text.rstrip())
    try:
        while end < last:
            item, end = decode(text, end)
            items.append(item)
            after = separator(text, end)
            assert after
            end = after.end()
            if after[2]:
                if re.compile(_LIST_START).search(text, end):
                    raise error_at(text, end, "holds several JSON lists; give each its own file")
                return Records(items, False, _warning(text, start.start(), end))
            if not after[1] and end < last:
                raise error_at(text, end, "invalid JSON: expecting ',' or ']'")
    except JSONDecodeError as error:
        # A cut may fall inside a word or an escape, a few characters after the fault.
        if not _is_cut(text, error) and re.compile(r"[\]}]").search(text, error.pos):
            raise _invalid(text, error) from error
    except RecursionError as error:
        raise error_at(text, end, "the JSON is nested too deeply") from error
    return Records(items, True)


def escape_raw_strings(text: str, pattern: str) -> str:
    """Return the text with each match as a JSON string of its first group.

    This mends the output of a producer that puts names between quotes without escaping them.
    """
    return re.sub(pattern, lambda raw: orjson.dumps(raw[1]).decode(), text)


def _integer(digits: str) -> int | float:
    """Return the number, as a float past 64 bits. So does orjson, and adapters see one thing."""
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else float(digits)


def _lenient_decoder(text: str) -> tuple[str, Callable[[str, int], tuple[Any, int]]]:
    """Return the text to decode, and a function that gives the value at a position and its end.

    It takes what orjson refuses: Python's bare NaN and Infinity, and raw control characters.
    """
    from json import JSONDecoder

    if "\\ud" in text or "\\uD" in text:
        # Half a surrogate pair is no character, and is kept as its escape like any invalid text.
        text = re.sub(_SURROGATES, lambda match: f"\\{match[1]}" if match[1] else match[0], text)
    return text, JSONDecoder(strict=False, parse_int=_integer).raw_decode


def _warning(text: str, start: int, end: int) -> str | None:
    """Return what to say of the JSON in that range, which the lenient decoder has taken."""
    sound = re.compile(_UP_TO_A_BROKEN_STRING).match(text, start, end)
    if sound and sound.end() < end:
        line = text.count("\n", 0, sound.end()) + 1
        cause = "a string holds a line break or a colour code"
        return f"line {line}: {cause}; if the text was wrapped or coloured, names in it are wrong"
    return skipped_lines(text, start, end)


def _is_cut(text: str, error: "JSONDecodeError") -> bool:
    return error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")


def _invalid(text: str, error: "JSONDecodeError") -> ReadError:
    is_cut = _is_cut(text, error)
    cause = "the JSON is cut short" if is_cut else f"invalid JSON: {error.msg.lower()}"
    return error_at(text, error.pos, cause)


def _load_leniently(text: str) -> tuple[dict[str, Any] | None, str | None]:
    """Return the largest object. Log lines around it, and small records there, are passed over."""
    find_start = re.compile(_LINE_OF_OBJECT).search
    if not (re.match(_FIRST_OBJECT, text) or find_start(text)):
        return None, None
    from json import JSONDecodeError

    text, decode = _lenient_decoder(text)
    objects: list[tuple[int, int, dict[str, Any]]] = []
    start = re.match(_FIRST_OBJECT, text) or find_start(text)
    while start:
        try:
            document, end = decode(text, start.start(1))
        except JSONDecodeError as error:
            raise _invalid(text, error) from error
        except RecursionError as error:
            raise error_at(text, start.start(1), "the JSON is nested too deeply") from error
        objects.append((start.start(1), end, document))
        start = find_start(text, end)
    first, end, document = max(objects, key=lambda span: span[1] - span[0])
    for position, _, other in objects:
        if other is not document and other.keys() & document.keys():
            cause = "holds several JSON objects of one kind; save each to a file of its own"
            raise error_at(text, max(position, first), cause)
    if text[end : end + 100].lstrip().startswith((",", "]", "}")):
        raise error_at(text, end, "expected one JSON object, not a list of them or a part of one")
    return document, _warning(text, first, end)
