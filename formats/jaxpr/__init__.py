"""A jaxpr, as `print(jax.make_jaxpr(f)(x))` or its `pretty_print` writes it."""

import re

from irdump.errors import ReadError
from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

# Words may stand before it, as `print("jaxpr:", jaxpr)` puts them. A quote would make it a string.
_START = r"""(?m)^[^\n"'{]*?((?:let \S++ = )?\{ lambda [^;]*+;)"""


def detect(source: Source) -> bool:
    return "lambda " in source.text and _start(_plain(source)) is not None


def read(source: Source) -> Module:
    from irdump.formats.jaxpr.parser import read_module

    text = _plain(source)
    if (start := _start(text)) is None:
        raise ReadError("holds no jaxpr, which begins with `{ lambda`")
    return read_module(source, text, start)


def _plain(source: Source) -> str:
    from irdump.decoding.logs import unlogged

    return (unlogged(source) or source).text


def _start(text: str) -> int | None:
    at = text.find("{ lambda ")
    opening = re.compile(_START).match(text, text.rfind("\n", 0, at) + 1) if at >= 0 else None
    return opening.start(1) if opening else None


ADAPTER = Adapter("A printed jaxpr", detect, read)
