"""One state of a program among the many that a compiler writes as its passes run."""

from collections.abc import Callable
from typing import NamedTuple

from irdump.plugin.source import Source


class Dump(NamedTuple):
    """The program after one pass."""

    name: str
    open: Callable[[], Source]
