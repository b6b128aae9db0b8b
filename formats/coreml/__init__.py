"""Holds the place of the coreml adapter."""

from irdump.errors import ReadError
from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source


def read(source: Source) -> Module:
    raise ReadError("this format is not read yet")


ADAPTER = Adapter("not read yet", lambda source: False, read)
