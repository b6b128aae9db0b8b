"""XLA's HLO text, with the memory plan that a dump folder holds beside it."""

import re

from irdump.errors import ReadError
from irdump.model import Module
from irdump.notation.literals import printable
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

# A logger may have put its prefix before the header. XLA also takes a module without one.
_HEADER = r"(?m)HloModule(?<![^\s]HloModule)[ \t]++%?[\w.-]++[ \t]*+(?:,|//|$)"
_ENTRY = r"(?m)^[ \t]*+ENTRY %?[\w.-]++ (?:\(.*)?\{[ \t]*+$"

_MLIR = r'(?m)^[ \t]*+(?:func\.func |"func\.func"\()'
_SIDE_SUFFIX = r"-(?:buffer-assignment(?:-values)?|live-range|memory-usage-report)(?=\.txt$)"


def detect(source: Source) -> bool:
    return _start(source.text) is not None


def read(source: Source) -> Module:
    start = _start(source.text)
    if start is None:
        raise ReadError("holds no HLO module, which begins with `HloModule NAME`")

    from irdump.formats.xla.assembly import read_module

    return read_module(source, start)


def _start(text: str) -> int | None:
    if "HloModule" in text and (header := re.search(_HEADER, text)):
        return header.start()
    return 0 if "ENTRY " in text and re.search(_ENTRY, text) else None


def _is_mlir(source: Source) -> bool:
    is_bytecode = source.head.startswith(b"ML\xefR")
    return is_bytecode or ("func.func" in source.text and bool(re.search(_MLIR, source.text)))


def _is_side_file(source: Source) -> bool:
    openings = ("BufferAssignment:", "HloLiveRange (", "Memory Space: ", "Total bytes used: ")
    return source.text[:4096].lstrip().startswith(openings)


def explain(source: Source) -> str | None:
    if _is_mlir(source):
        dialect = "StableHLO" if "stablehlo." in source.text else "MLIR, such as StableHLO"
        return (
            f"is {dialect}, which irdump does not read; give it HLO text: in JAX,"
            ' `lowered.as_text("hlo")` or `lowered.compile().as_text()`, or a file from'
            " XLA_FLAGS=--xla_dump_to=FOLDER"
        )
    if _is_side_file(source):
        name, count = re.subn(_SIDE_SUFFIX, "", source.path.name if source.path else "")
        wanted = printable(name) if count else "the module's *after_optimizations.txt"
        return (
            f"is a report on an HLO module's memory, and holds no graph; give {wanted},"
            " and irdump reads the plan that lies beside it"
        )
    return None


ADAPTER = Adapter("XLA's HLO text, with the memory plan beside it", detect, read, explain=explain)
