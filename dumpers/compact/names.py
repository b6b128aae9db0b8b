"""The short names of weights: `query.weight` for `encoder.layer.0.query.weight`."""

import re
from functools import lru_cache

from irdump.model.scopes import Scope
from irdump.notation.literals import printable
from irdump.operators.meanings import Contraction, Convolution, Meaning

LONGEST_NAME = 32
# An exporter's counter, such as `onnx::MatMul_812` or `val_7`, tells a reader nothing.
_COUNTER = re.compile(r"[^.]*::[^.]*|[A-Za-z_%]*[0-9]+|")
_NAME_PART = re.compile(r"[^./_]+[./_]*")
_MODULE_NAME = re.compile(r"[^./]+[./]*")


def is_telling(name: str | None) -> bool:
    return not _COUNTER.fullmatch(name or "")


def name_by_use(meaning: Meaning | None, slot: int, scope: Scope) -> str:
    """Return `query.weight` for that input of a product in the scope `query`, or else ""."""
    if not isinstance(meaning, Contraction | Convolution):
        return ""
    use = "weight" if slot in meaning.factors else "bias" if slot == meaning.bias else ""
    return use and f"{scope[-1]}.{use}"


def short_name(name: str, scope: Scope) -> str:
    """Return the name without the start that the scope already says."""
    # Underscores part modules only where a converter has put them for the dots.
    parts = (_MODULE_NAME if "." in name else _NAME_PART).findall(name)
    start, words = 0, _words(scope)
    while start + 1 < len(parts) and (parts[start].rstrip("./_") in words or parts[start] == "p_"):
        start += 1
    # An index stays with its list.
    while start and parts[start][0].isdigit():
        start -= 1
    short = printable("".join(parts[start:]))
    if len(short) <= LONGEST_NAME:
        return short
    end = short[3 - LONGEST_NAME :]
    return "..." + re.sub(r"^[^./]*[./](?=.*[./])", "", end)


@lru_cache(maxsize=1024)
def _words(scope: Scope) -> frozenset[str]:
    path = "/".join(scope)
    parts = _NAME_PART.findall(path) + _MODULE_NAME.findall(path)
    return frozenset(part.rstrip("./_") for part in parts)
