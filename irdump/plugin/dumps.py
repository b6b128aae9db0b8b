"""One state of a program among the many that a compiler writes as its passes run."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from irdump.model import Module
from irdump.plugin.source import Source

if TYPE_CHECKING:
    from irdump.plugin.frames import Event


class Part(NamedTuple):
    """Says that a dump holds only the symbol that its pass ran on, such as one function."""

    symbol: str
    earlier: Source | None
    """The same symbol as it stood until then, or None if no dump has shown it."""
    whole: Callable[[], Source]
    """Returns the whole program, with this part in its place."""


class Dump(NamedTuple):
    """The program at one pass. `Adapter.dumps` yields these in order, and parses none."""

    name: str
    open: Callable[[], Source]
    label: str | None = None
    """What the user knows it by, if that is not its position: the number in a file's name."""
    file: str | None = None
    """Its own file, if it has one."""
    module: str | None = None
    """Which program it is of, where a folder holds several."""
    rank: tuple[int, ...] = ()
    """Its place among the dumps of that module, since files may be given in any order."""
    step: str | None = None
    """Says more of the moment: a step within the pass, or `before`."""
    changed_by: str | None = None
    """The pass that made any change that is first seen here, if that is not `name`."""
    part: Part | None = None
    is_first: bool = False
    """Whether it is the first of the whole program, after dumps that showed only parts."""
    has_failed: bool = False
    fault: str | None = None
    """Why it cannot be read, where that is known without reading it."""
    census: Callable[[Module], Counter[str]] | None = None
    """Returns the operations by type as the compiler counts them, if irdump counts otherwise."""
    translation: str | None = None
    """What its stage does, where it writes the program in other operators. No diff would help."""
    follow: Callable[[str], "tuple[str, list[Event]]"] | None = None
    """Returns the line of an operation and what became of it, where the compiler records that."""
