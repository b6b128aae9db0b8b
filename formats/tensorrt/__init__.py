"""The JSON of TensorRT's engine inspector, and the profiles of `trtexec`."""

import re
from typing import Any

from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

REMEDY = (
    "build the engine with `trtexec --profilingVerbosity=detailed --exportLayerInfo=layers.json"
    " --exportProfile=profile.json --separateProfileRun`"
)
TABLE_TITLE = "=== Profile ("

_EXPORTED = r'\[\s*\{\s*"count"\s*:[^,}]{0,40}\}\s*(\]|,[^\]]{0,400}?"(name|averageMs)")'
_LOG_MARK = "TensorRT.trtexec"


def engine_of(document: dict[str, Any]) -> dict[str, Any] | None:
    """Return the inspector's object, which tools may have put under a key of their own."""
    for candidate in (document, *document.values()):
        if isinstance(candidate, dict) and isinstance(layers := candidate.get("Layers"), list):
            is_detailed = layers and isinstance(layers[0], dict) and "LayerType" in layers[0]
            # Older releases list no bindings.
            is_bare = len(candidate) == 1 and set(map(type, layers)) == {str}
            if (
                is_detailed
                or (is_bare and candidate is document)
                or "Bindings" in candidate
                or "I/O Tensors" in candidate
            ):
                return candidate
    return None


def is_exported_profile(source: Source) -> bool:
    return '"count"' in source.opening and bool(re.search(_EXPORTED, source.opening))


def is_profile(source: Source) -> bool:
    is_log = _LOG_MARK in source.opening or TABLE_TITLE in source.opening
    return is_exported_profile(source) or (is_log and TABLE_TITLE in source.text)


def detect(source: Source) -> bool:
    return engine_of(source.json) is not None or is_profile(source)


def read(source: Source) -> Module:
    from irdump.formats.tensorrt.layers import read_engine, timed_names
    from irdump.formats.tensorrt.profiles import read_times

    if engine_of(source.json) is None and is_profile(source):
        return timed_names(read_times(source))
    return read_engine(source)


def explain(source: Source) -> str | None:
    """Return the remedy for an engine, and for what trtexec writes that has no layers in it."""
    if source.is_binary and source.head.startswith((b"ftrt", b"ptrt")):
        return f"is a TensorRT engine, which only TensorRT can open; {REMEDY}, and give layers.json"
    if '"startEnqMs"' in source.opening:
        return f"has trtexec's times of whole runs, and none of layers; {REMEDY}"
    if _LOG_MARK in source.opening:
        return f"is a log of trtexec with no profile in it; {REMEDY}, and give layers.json"
    return None


ADAPTER = Adapter("TensorRT's layer information (JSON) or profile", detect, read, explain=explain)
