"""OpenVINO's IR, which is XML with its weights in a `.bin`, and its execution graph."""

import re
from contextlib import suppress

from irdump.errors import MissingFileError
from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

_ROOT = r"(?m)(^|>)[ \t]*+<net\s[^<]*?\bversion\s*="
_DECLARED_ROOT = "<!DOCTYPE net"


def detect(source: Source) -> bool:
    text = source.opening
    return _DECLARED_ROOT in text or ("<net" in text and bool(re.search(_ROOT, text)))


def read(source: Source) -> Module:
    from irdump.formats.openvino.nets import read_net

    return read_net(source)


def explain(source: Source) -> str | None:
    """Return the remedy for a `.bin` that lies beside its XML. It has no signature of its own."""
    if source.name.endswith(".bin") and source.path:
        name = source.path.with_suffix(".xml").name
        with suppress(MissingFileError):
            if detect(model := source.sibling(name)):
                return f"holds the weights of an OpenVINO model, and no graph; give {model.name}"
    return None


ADAPTER = Adapter("OpenVINO's IR or execution graph (XML)", detect, read, explain=explain)
