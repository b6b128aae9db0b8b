"""Puts the facts, the styles and the scripts into one file."""

import re
import zlib
from base64 import b64encode
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import orjson

from irdump.dumpers.pictures import label
from irdump.model.walks import postorder

Facts = dict[str, Any]
"""A record as assets/facts.js describes it."""

# The default level takes three times as long, for a page that is a tenth smaller.
_COMPRESSION = 3
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def page(title: str, facts: Facts) -> str:
    """Return the page. The facts are in base64, where no name can end the script around them."""
    return Template(_asset("page.html")).substitute(
        title=label(title, 200),
        style=_asset("page.css") + _asset("picture.css"),
        script=_script(),
        facts=b64encode(zlib.compress(orjson.dumps(facts), _COMPRESSION)).decode(),
    )


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _script() -> str:
    """Return the modules as one, each after those that it imports.

    A page on disk may not import files. So top-level names must differ between the modules.
    """
    order = postorder(["main.js"], lambda name: _IMPORT.findall(_asset(name)))
    return "\n".join(_IMPORT.sub("", _asset(name)) for name in order)
