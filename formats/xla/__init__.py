"""XLA's HLO text, with the memory plan that a dump folder holds beside it."""

import re
from collections.abc import Iterator

from irdump.errors import ReadError
from irdump.model import Module
from irdump.notation.literals import printable
from irdump.plugin.dumps import Dump
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

# A logger may have put its prefix before the header.
_HEADER = (
    r"(?m)HloModule(?<![^\s]HloModule)[ \t]++%?[\w.-]++:?[ \t]*+"
    r"(?:,|/[/*]|$|ENTRY\b|%?[\w.-]++[ \t]*+\{)"
)
_IN_COMMENT = r"(?:^|\s)//"
# XLA also takes a module without a header, and even without an entry.
_ENTRY = r"(?m)^[ \t]*+ENTRY[ \t]++%?[\w.-]++\s*+[({]"
_COMMENTS = r"(?:\s++|//.*+|/\*[^*]*+\*/)*+"
_COMPUTATION = (
    rf"{_COMMENTS}%?[\w.-]++\s*+(?:\([^{{\n]*+)?\{{{_COMMENTS}"
    r"(?:ROOT )?%?[\w.-]++\s*+=\s*+\(*+[a-z][a-z0-9]*+\["
)
_SIDE_SUFFIX = r"-(?:buffer-assignment(?:-values)?|live-range|memory-usage-report)(?=\.txt$)"


def detect(source: Source) -> bool:
    return _start(source.text) is not None


def read(source: Source) -> Module:
    start = _start(source.text)
    if start is None:
        raise ReadError("holds no HLO module, which begins with `HloModule NAME`")

    from irdump.formats.xla.assembly import read_module

    return read_module(source, [start, *(at for at in _headers(source.text) if at > start)])


def _start(text: str) -> int | None:
    if "{" in text[: 1 << 16] and re.match(_COMPUTATION, text[: 1 << 16]):
        return 0
    header = next(_headers(text), None)
    has_entry = text.find("ENTRY", 0, header) >= 0 and re.search(_ENTRY, text[:header])
    return 0 if has_entry and (header is None or re.match(_COMMENTS + "ENTRY", text)) else header


def _headers(text: str) -> Iterator[int]:
    """Yield where each `HloModule NAME` begins, but for those in the comments of a test."""
    for header in re.finditer(_HEADER, text) if "HloModule" in text else ():
        before = text[max(0, header.start() - 1000) : header.start()].rpartition("\n")[2]
        if not re.search(_IN_COMMENT, before):
            yield header.start()


def _dumps(source: Source) -> list[Dump] | None:
    from irdump.formats.xla.dumps import in_folder

    return in_folder(source)


def explain(source: Source) -> str | None:
    if source.is_folder and _dumps(source):
        return "is a folder of XLA's dumps; give one file in it, or see all with `irdump passes`"
    openings = ("BufferAssignment:", "HloLiveRange (", "Memory Space: ", "Total bytes used: ")
    if not source.text[:4096].lstrip().startswith(openings):
        return None
    name, count = re.subn(_SIDE_SUFFIX, "", source.path.name if source.path else "")
    wanted = printable(name) if count else "the module's *after_optimizations.txt"
    return (
        f"is a report on an HLO module's memory, and holds no graph; give {wanted},"
        " and irdump reads the plan that lies beside it"
    )


ADAPTER = Adapter(
    "XLA's HLO text, with the memory plan beside it", detect, read, explain=explain, dumps=_dumps
)
