"""ONNX Runtime's profiles, and its `.ort` models."""

import re

from irdump.errors import UsageError
from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Option
from irdump.plugin.source import Source

_IDENTIFIER = b"ORTM"
_TRACE = r'(?m)^[ \t]*\[\s*\{\s*"'
_EVENT = r'"cat"\s*:\s*"(Session|Node)"'


def is_profile(source: Source) -> bool:
    text = source.opening
    return '"cat"' in text and bool(re.search(_EVENT, text) and re.search(_TRACE, text))


def detect(source: Source) -> bool:
    return source.head[4:8] == _IDENTIFIER or is_profile(source)


def read(source: Source, runs: int | None = None) -> Module:
    if source.head[4:8] == _IDENTIFIER:
        from irdump.formats.onnxruntime.model_file import read_model

        if runs is not None:
            raise UsageError("--runs is for a profile")
        return read_model(source)
    from irdump.formats.onnxruntime.bare_profile import bare_module
    from irdump.formats.onnxruntime.events import read_events

    return bare_module(read_events(source), runs)


ADAPTER = Adapter(
    "ONNX Runtime's .ort model, or its profile alone",
    detect,
    read,
    {"runs": Option(int, "Of a profile with runs at different sizes, take this group.", "N")},
)
