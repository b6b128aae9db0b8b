"""The one JSON loader, for JSON as real producers write it and users save it."""

import mmap
import re
from collections.abc import Callable
from typing import Any

import orjson

from irdump.notation.excerpts import error_at, skipped_lines

_OBJECT_START = r'(?m)^[ \t]*(\{\s*")'
_SURROGATES = r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)"


def load_json(
    data: bytes | mmap.mmap, text: Callable[[], str]
) -> tuple[dict[str, Any] | None, str | None]:
    """The JSON object in the data, if there is one, and a warning about what surrounds it."""
    try:
        with memoryview(data) as view:
            document = orjson.loads(view)
    except orjson.JSONDecodeError:
        return _load_leniently(text())
    return document if isinstance(document, dict) else None, None


def _integer(digits: str) -> int | float:
    """Past 64 bits it becomes a float, as in orjson, so that adapters see one thing either way."""
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else float(digits)


def _load_leniently(text: str) -> tuple[dict[str, Any] | None, str | None]:
    """Takes what orjson refuses.

    That is Python's bare NaN and Infinity, MegEngine's raw control characters, and log lines
    around the object. Small JSON records among those lines are passed over with them.
    """
    if "{" not in text:
        return None, None
    import json

    if "\\ud" in text or "\\uD" in text:
        # Half a surrogate pair is no character, and is kept as its escape like any invalid text.
        text = re.sub(_SURROGATES, lambda found: f"\\{found[1]}" if found[1] else found[0], text)
    decode = json.JSONDecoder(strict=False, parse_int=_integer).raw_decode
    find_start = re.compile(_OBJECT_START).search
    found: list[tuple[int, int, dict[str, Any]]] = []
    end = 0
    while start := find_start(text, end):
        try:
            document, end = decode(text, start.start(1))
        except json.JSONDecodeError as error:
            cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            cause = "the JSON is cut short" if cut else f"invalid JSON: {error.msg.lower()}"
            raise error_at(text, error.pos, cause) from error
        except RecursionError as error:
            raise error_at(text, start.start(1), "the JSON is nested too deeply") from error
        found.append((start.start(1), end, document))
    if not found:
        return None, None
    first, end, document = max(found, key=lambda each: each[1] - each[0])
    for position, _, other in found:
        if other is not document and other.keys() & document.keys():
            cause = "holds several JSON objects of one kind; save each to a file of its own"
            raise error_at(text, max(position, first), cause)
    if text[end : end + 100].lstrip(" \t").startswith((",", "]", "}")):
        raise error_at(text, end, "expected one JSON object, not a list of them or a part of one")
    return document, skipped_lines(text, first, end)
