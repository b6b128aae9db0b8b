"""Core ML's ML Programs: `.mlpackage` and `.mlmodelc` folders, `.mlmodel` and `model.mil` files."""

import re

from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

# A specification opens with its version and its description, as many other protobuf files do.
_SPECIFICATION = rb"\x08[\x01-\x3f]\x12"
PROGRAM_TEXT = r"(?m)^[ \t]*+program\s*\(\s*[0-9]+\.[0-9]"


def _may_be_model(source: Source) -> bool:
    is_text = "program" in source.opening and re.search(PROGRAM_TEXT, source.opening)
    return bool(source.is_folder or is_text or re.match(_SPECIFICATION, source.head))


def detect(source: Source) -> bool:
    if not _may_be_model(source):
        return False
    from irdump.formats.coreml.files import holds_program

    return holds_program(source)


def explain(source: Source) -> str | None:
    if not _may_be_model(source):
        is_manifest = b'"itemInfoEntries"' in source.head and "rootModelIdentifier" in source.json
        return "is the manifest of a Core ML package; give its folder" if is_manifest else None
    from irdump.formats.coreml.files import other_model

    return other_model(source)


def read(source: Source) -> Module:
    from irdump.formats.coreml.modules import read_module

    return read_module(source)


ADAPTER = Adapter(
    "a Core ML program (.mlpackage, .mlmodel, .mlmodelc, model.mil)", detect, read, explain=explain
)
