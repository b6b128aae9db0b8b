"""What loggers, CI systems and terminals add to the lines of a dump."""

import re

from irdump.plugin.source import Source

COLOUR = r"\x1b\[[0-9;]*+[mK]"

_TIME = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]++)?"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_PREFIXES = (
    rf"{_DATE}[T ]{_TIME}Z?:?|\[{_DATE}[T ]{_TIME}Z?\]",  # CI systems
    r"\[(?:rank|default)[0-9]++\]:",  # torchrun
    rf"[IWEF][0-9]{{4}} {_TIME} ++[0-9]++ [\w./-]++:[0-9]++\]",  # glog and Abseil
    r"(?:DEBUG|INFO|WARNING|ERROR):[\w.]++:",  # Python's logging
)
PREFIX = f"(?:(?:{'|'.join(_PREFIXES)}) ?)++"


def without_colours(text: str) -> str:
    return re.sub(COLOUR, "", text)


def unlogged(source: Source) -> Source | None:
    """Return the source without colours and prefixes, or None if it opens with none of those."""
    if not re.search(f"(?m){COLOUR}|^{PREFIX}", source.opening):
        return None
    return source.with_text(re.sub(f"(?m)^{PREFIX}", "", without_colours(source.text)))


def trimmed(source: Source) -> Source | None:
    """Return the source without blanks at the ends of its lines, or None if the first has none."""
    if not source.opening.partition("\n")[0].endswith((" ", "\t")):
        return None
    return source.with_text("\n".join(line.rstrip(" \t") for line in source.text.split("\n")))
