"""The `.ptd` files beside a program, which hold weights by their keys."""

import struct
from collections.abc import Callable
from functools import cached_property

from irdump.decoding.flatbuffer import File
from irdump.decoding.stored import Recoded, Stored, raw, stored_in
from irdump.decoding.weights import set_contents
from irdump.errors import ReadError
from irdump.formats.executorch.schema import DATA_FILE, NAMED_DATA, SEGMENT
from irdump.model import Contents, Operand
from irdump.model.contents import Absent
from irdump.notation.literals import quote
from irdump.plugin.source import Source

# The identifier, the header's magic, and where the segments start.
_HEADER = struct.Struct("<4x4s4s20xQ")


class Keyed(Recoded):
    """A weight in a data file, which irdump 0.2 did not open."""

    __slots__ = ()

    def former_digest(self) -> None:
        return None


class DataFiles:
    """A program names none. Its own is `NAME.ptd`, or else each that is named after no program."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def attach(self, operand: Operand, key: str, decoded: Callable[[Stored], Contents]) -> None:
        """Give the weight a handle on the bytes with that key, if exactly one file has them."""
        places = [entries[key] for entries in self._files if key in entries]
        if len(places) > 1:
            message = f"several .ptd files hold {quote(key)}; name the right one after this file"
            self.source.warn_once("data files", message)
            operand.contents = Absent(f"{self.source.name}: {message}")
        elif not places:
            message = f"the .ptd file that holds {quote(key)} is missing"
            operand.contents = Absent(f"{self.source.name}: {message}")
        else:
            [place] = places
            contents = decoded(stored_in(operand, place.holder, place.start, place.size))
            set_contents(operand, self.source, Keyed([contents], Contents.chunks))

    @cached_property
    def _files(self) -> list[dict[str | None, Stored]]:
        if (path := self.source.path) is None:
            return []
        own = path.with_suffix(".ptd")
        beside = sorted(path.parent.glob("*.ptd"))
        unclaimed = [file for file in beside if not file.with_suffix(".pte").exists()]
        return [self._entries(file.name) for file in ([own] if own in beside else unclaimed)]

    def _entries(self, name: str) -> dict[str | None, Stored]:
        try:
            return _read(File(self.source.sibling(name)))
        except ReadError as error:
            self.source.warn(f"the weight file {quote(name)} is left out: {error.cause}")
            return {}


def _read(file: File) -> dict[str | None, Stored]:
    file.check_range(0, _HEADER.size, "the header")
    identifier, magic, base = _HEADER.unpack_from(file.data)
    if (identifier, magic) != (b"FT01", b"FH01"):
        raise ReadError("it is not an ExecuTorch data file")
    root = file.root()
    # Early releases put other fields first.
    if root.has_slots_from(len(DATA_FILE)):
        raise ReadError("it has an early layout; export it again")
    [segments], [named] = map(root.table_vectors, (DATA_FILE.segments, DATA_FILE.named_data))
    offsets, sizes = segments.scalars(SEGMENT.offset, "Q"), segments.scalars(SEGMENT.size, "Q")
    stored = {}
    for index, (offset, size) in enumerate(zip(offsets, sizes, strict=True)):
        file.check_range(base + offset, size, "a segment")
        stored[index] = raw(file.data, base + offset, size)
    keys, indices = named.strings(NAMED_DATA.key), named.scalars(NAMED_DATA.segment_index, "I")
    return {key: stored[at] for key, at in zip(keys, indices, strict=True) if at in stored}
