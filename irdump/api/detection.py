"""Tells the format of an input from its content, or says what else the input is."""

import re
from collections.abc import Iterable
from itertools import chain

from irdump.api.registry import (
    LAST_FORMATS,
    OPENINGS,
    SEARCHED_FORMATS,
    SIGNED_FORMATS,
    TELLTALES,
    adapters,
)
from irdump.errors import NotAGraphError, ReadError
from irdump.plugin.source import Source

# Files that people mistake for a model, by how they begin.
_WRONG_FILES = {
    rb"(\xef\xbb\xbf)?\s*\Z": "is empty; check that the step which writes it finished",
    rb"version https://git-lfs": "is a Git LFS pointer, not the model; run `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)": (
        "is an HTML page, not the model; download it again from the link to the raw file"
    ),
    rb"\xfd7zXZ": "is compressed with xz; unpack it first: `xz -dc FILE | irdump -`",
    rb"\x28\xb5\x2f\xfd": "is compressed with zstd; unpack it first: `zstd -dc FILE | irdump -`",
    rb"(?s)PK\x03\x04.{26}[^/]*/(data\.pkl|data/0|code/__torch__)|\x80\x02\x8a\x0a": (
        "is a torch.save checkpoint or TorchScript archive, a pickle that irdump never opens;"
        " save the graph with torch.export.save"
    ),
    rb"PK\x03\x04": "is a zip archive of something else; unpack it and give the model in it",
}


def detect(source: Source) -> str:
    """Return the name of the adapter for this input."""
    opened = [name for opening, name in OPENINGS.items() if source.head.startswith(opening)]
    told = (name for word, name in TELLTALES.items() if word in source.opening)
    for name in chain(opened, SIGNED_FORMATS, told):
        if adapters[name].detect(source):
            return name
    claims = [name for name in SEARCHED_FORMATS if adapters[name].detect(source)]
    claims = claims or [name for name in LAST_FORMATS if adapters[name].detect(source)]
    claims = claims or [name for name in adapters.plugins if adapters[name].detect(source)]
    if len(claims) > 1:
        raise ReadError(f"could be read as {' or '.join(claims)}; choose one with --from")
    if not claims:
        raise _refusal(source)
    return claims[0]


def explanation(source: Source, names: Iterable[str]) -> NotAGraphError | None:
    """Return the error from the first of those adapters that can explain the file, or None."""
    for name in names:
        explain = adapters[name].explain
        if explain and (cause := explain(source)):
            return NotAGraphError(cause)
    return None


def wrong_file(source: Source) -> NotAGraphError | None:
    """Return what a file is that no adapter takes, with the remedy, where that is known."""
    if known := explanation(source, adapters):
        return known
    for pattern, cause in _WRONG_FILES.items():
        if not source.is_folder and source.live is None and re.match(pattern, source.head):
            return NotAGraphError(cause)
    return None


def _refusal(source: Source) -> ReadError:
    if known := wrong_file(source):
        return known
    if source.is_folder:
        return NotAGraphError("is a directory, and no model that irdump knows; give a file in it")
    if source.live is not None:
        return NotAGraphError("is not a path, a binary stream or an object that irdump reads")
    source.raise_json_error()
    if source.json:
        keys = ", ".join(map(ascii, sorted(source.json)[:6]))
        return NotAGraphError(
            f"is JSON, but no graph that irdump knows (its keys: {keys});"
            " a graph of your own needs the key 'operations'"
        )
    return NotAGraphError("is in no format that irdump knows; `irdump formats` lists them")
