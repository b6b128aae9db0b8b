"""The text of `input_output_alias` and `output_to_operand_aliasing`."""

import re

from irdump.operators.sharing import Path

_ALIAS = re.compile(r"\{([0-9,\s]*+)\}\s*+:\s*+\(\s*+([0-9]{1,18})\s*+,\s*+\{([0-9,\s]*+)\}")
_INDEX = re.compile("[0-9]{1,18}")


def parse_aliases(text: object) -> list[tuple[Path, int, Path]]:
    """Return `[((1,), 0, ())]` for `{ {1}: (0, {}) }`: the result's element 1 is input 0."""
    return [
        (_path(output), int(number), _path(element))
        for output, number, element in _ALIAS.findall(text if isinstance(text, str) else "")
    ]


def _path(text: str) -> Path:
    return tuple(map(int, _INDEX.findall(text)))
