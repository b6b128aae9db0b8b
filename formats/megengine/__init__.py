"""MegEngine's JSON dump of a compiled graph, bare or inside a profile."""

import re
from contextlib import suppress

from irdump.errors import ReadError
from irdump.limits import MAX_TEXT_BYTES
from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

_MODEL_MAGIC = (b"MGBC", b"MGBS", b"mgbtest0", b"mgb0001", b"mgb0000a")
_OPENING = rb'\{\s*"(graph_exec|profiler|opr_footprint|operator|var|mem_chunk|comp_seq)":'
_KEYS = ("graph_exec", "comp_seq", "operator", "var")
_LARGE_BYTES = 1 << 20


def detect(source: Source) -> bool:
    if _is_large_dump(source):
        return True
    # A tokenizer's vocabulary has such words too, with a number for each.
    keys = {key for key in _KEYS if type(source.json.get(key, 0)) is not int}
    return "graph_exec" in keys or "comp_seq" in keys or keys >= {"operator", "var"}


def read(source: Source) -> Module:
    from irdump.formats.megengine.sequence import read_sequence
    from irdump.formats.megengine.tables import StreamedTables, Tables

    if _is_large_dump(source):
        # Where this fails, the whole document is needed: to forgive the fault, or to name it.
        with suppress(ReadError):
            return read_sequence(StreamedTables(source.data), source)
    return read_sequence(Tables(source.read_json()), source)


def _is_large_dump(source: Source) -> bool:
    """Return whether it is a large dump, by its first key, so that it need not be parsed whole."""
    is_large = _LARGE_BYTES < len(source.data) <= MAX_TEXT_BYTES
    return is_large and bool(re.match(_OPENING, source.head))


def explain(source: Source) -> str | None:
    """Return what the file is, if it is one of those that get mistaken for a graph dump."""
    # The newer model format is a FlatBuffer behind its length, so its identifier is at byte 8.
    if source.is_binary and (source.head.startswith(_MODEL_MAGIC) or source.head[8:12] == b"mgv2"):
        return (
            "is a MegEngine binary model (.mge), not a graph dump; write one with"
            " `load_and_run MODEL.mge --profile profile.json` and give that"
        )
    if "traceEvents" in source.json:
        cause = "is a Chrome trace, which has times and no graph"
        remedy = "; use MegEngine's `trace(profiling=True)`, and save its `get_profile()` as JSON"
        # Many other profilers write this format.
        return cause + remedy if source.data.find(b"CompNode(", 0) >= 0 else cause
    if source.json.keys() >= {"opr", "chunk"}:
        return (
            "is MegEngine's StaticMemoryInfo.json, which has a memory plan and no graph; give the"
            " graph.json beside it, or for the plan too a profile from `load_and_run --profile`"
        )
    return None


ADAPTER = Adapter("MegEngine's graph dump or profile (JSON)", detect, read, explain=explain)
