"""The text of `input_output_alias`, `buffer_donor` and `output_to_operand_aliasing`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from irdump.operators.sharing import Path

_ALIAS = re.compile(r"\{([0-9,\s]*+)\}\s*+:\s*+\(\s*+([0-9]{1,18})\s*+,\s*+\{([0-9,\s]*+)\}")
_DONOR = re.compile(r"\(\s*+([0-9]{1,18})\s*+,\s*+\{([0-9,\s]*+)\}")
_INDEX = re.compile("[0-9]{1,18}")


def parse_aliases(text: object) -> list[tuple[Path, int, Path]]:
    """Return `[((1,), 0, ())]` for `{ {1}: (0, {}) }`: the result's element 1 is input 0."""
    return [
        (_path(output), int(number), _path(element))
        for output, number, element in _ALIAS.findall(text if isinstance(text, str) else "")
    ]


def parse_donors(text: object) -> list[tuple[int, Path]]:
    """Return `[(0, (1,))]` for `{ (0, {1}) }`: element 1 of input 0 is donated."""
    donors = _DONOR.findall(text if isinstance(text, str) else "")
    return [(int(number), _path(element)) for number, element in donors]


def _path(text: str) -> Path:
    return tuple(map(int, _INDEX.findall(text)))
