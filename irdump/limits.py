"""How much input irdump takes. Each limit is far above what real graphs need."""

from irdump.errors import ReadError

MAX_TEXT_BYTES = 2 << 30
"""A text, JSON or msgpack file, or a stream. A model file is mapped and may be of any size."""

MAX_RANK = 256

MAX_ELEMENTS = 1 << 58
"""A larger tensor prints, and counts as unsized. So a size in bytes always fits in 64 bits."""

MAX_VALUE_DEPTH = 100
"""Lists and maps inside one attribute. Code may recurse over values because of this limit."""

TOO_DEEP = f"is nested deeper than the limit of {MAX_VALUE_DEPTH}"

MAX_GRAPH_DEPTH = 1000
"""Graphs written inside graphs."""

MAX_EXPANSION = 1000
"""How many times larger than its file a graph may be, through compression or shared parts."""

MAX_GZIP_RATIO = 500
"""Deflate cannot pass 1,032, so `MAX_EXPANSION` alone would hardly stop a bomb."""

RECORD_BYTES = 1000
"""What to spend on a record that an adapter makes at no cost in the size of the file."""

MAX_FLATTENED_OPERATIONS = 5_000_000

MAX_DRAWN_OPERATIONS = 2000
MAX_DRAWN_EDGES = 6000
MAX_LAYOUT_SECONDS = 60
"""Graphviz takes more than linear time, and nobody reads a larger picture."""

# Small files would otherwise reach the limit with amounts that harm nobody.
_FREE_BYTES = 100_000


class Budget:
    """How much more may be made from one input. Everything that expands it draws on the same."""

    def __init__(self, file_size: int) -> None:
        self._left: float = file_size + _FREE_BYTES

    def add(self, file_size: int) -> None:
        """Count a side file as part of the input."""
        self._left += file_size

    def spend(self, size: int, place: str | None = None, *, times: int = MAX_EXPANSION) -> None:
        """Count bytes that are about to be read or made, and raise `ReadError` past the limit.

        `times` is the limit if nothing else is spent. Give a lower one for bytes that each become
        much more in memory.
        """
        self._left -= size / times
        if self._left < 0:
            raise ReadError(f"expands over {times} times its size, which is the limit", place)
