"""MLIR as text, in the generic form and in the custom forms: StableHLO, TOSA, linalg and more."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from irdump.errors import ReadError
from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Option
from irdump.plugin.source import Source

if TYPE_CHECKING:
    from irdump.plugin.dumps import Dump

# What a file's first operation looks like: a module, a function, another symbol with a region,
# an operation in the generic form, one that defines a value, or an alias. LLVM's metadata,
# `!0 = !DIFile(` and `!llvm.ident = !{`, is no alias.
_OPENING = (
    r"(?:(?:builtin\.)?module\s*+(?:@[^\s{]++\s*+)?(?:attributes\s*+)?\{"
    r"|[a-z_]++\.[a-z_.]++\s++(?:\"?(?:public|private|nested|constant)\"?\s++){0,2}@[\w\"]"
    r'|(?:%[\w$.:, %-]++=\s*+)?"[a-z_]\w*+\.[\w.]++"\([%)]'
    r"|%[\w$.:-]++ = [a-z_]++\.[\w.]++ [^\n:]*+: "
    r"|[#!][A-Za-z_][\w.]*+ = (?:loc\(|affine_|[#!]\w|tensor<))"
)
_TELLTALES = ("\nmodule", '\n"builtin.module"', "\nfunc.func")


def detect(source: Source) -> bool:
    text = source.opening
    # JSON and XML are common, and seldom worth the search. A log may open with either.
    if text.lstrip()[:1] in "{<" and not any(word in text for word in _TELLTALES):
        return False
    if " IR Dump " in text and _dumps(source):
        return True
    opening = re.search(rf"(?m)^[ \t]*+{_OPENING}", text)
    # HLO may quote a kernel's MLIR.
    return opening is not None and "HloModule " not in text[: opening.start()]


def read(source: Source, dump: str | int | None = None) -> Module:
    from irdump.formats.mlir.assembly import read_module
    from irdump.formats.mlir.dumps import chosen

    if source.is_binary:
        raise ReadError("is a binary file, and no MLIR text")
    return read_module(chosen(_plain(source), None if dump is None else str(dump)))


def _dumps(source: Source) -> Iterable["Dump"] | None:
    from irdump.formats.mlir.dumps import in_log

    return in_log(_plain(source))


def _plain(source: Source) -> Source:
    """Return the source without a logger's marks, if they stand before MLIR.

    Otherwise they stay, and tell the logger's own lines from operations.
    """
    from irdump.decoding.logs import COLOUR, PREFIX, unlogged

    is_marked = re.search(rf"(?m){COLOUR}|^{PREFIX}(?://|{_OPENING})", source.opening)
    return (is_marked and unlogged(source)) or source


def explain(source: Source) -> str | None:
    if not source.head.startswith(b"ML\xefR"):
        return None
    if b"vhlo" in source.head:
        return (
            "is MLIR bytecode, a portable StableHLO artifact; convert it to text:"
            " `stablehlo-translate --deserialize FILE | irdump -`"
        )
    return (
        "is MLIR bytecode; convert it to text with a tool that knows its dialects, such as"
        " stablehlo-opt or iree-opt: `mlir-opt --mlir-print-debuginfo FILE | irdump -`"
    )


ADAPTER = Adapter(
    "MLIR text: StableHLO, TOSA, linalg and any other",
    detect,
    read,
    options={"dump": Option(str, "The dump of a pass log to read.", "N|PASS")},
    explain=explain,
    dumps=_dumps,
)
