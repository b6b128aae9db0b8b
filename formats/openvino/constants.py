"""The contents of constants, which lie in the `.bin` beside the XML."""

from functools import cached_property

from irdump.decoding import weights
from irdump.decoding.ties import Place, Ties
from irdump.errors import MissingFileError, ReadError
from irdump.formats.openvino.document import integer
from irdump.formats.openvino.layers import Layer
from irdump.model import Operand
from irdump.notation.literals import quote
from irdump.plugin.source import Source

# Their elements are packed otherwise than from the low bit of each byte.
_UNDECODED = ("u1", "u2", "u3", "u6")


class Constants:
    """Reads small values, and steps over the rest."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.ties = Ties()
        """OpenVINO stores equal constants once."""
        self._location = source.path.with_suffix(".bin").name if source.path else None
        self._problem = "cannot be found, since the model was not given by its path"
        self._digests: dict[tuple[int, int], str] = {}

    def fill(self, operand: Operand, layer: Layer) -> None:
        offset, size = [
            integer(layer.data.get(key), key, layer.place) for key in ("offset", "size")
        ]
        if offset < 0 or size < 0:
            raise ReadError("its offset or size is negative", layer.place)
        operand.external = {"location": self._location} if self._location else {}
        operand.external |= {"offset": offset, "length": size}
        if size:
            self.ties.add(operand, Place(self._location, offset, offset + size))
        file = self._file if size else Source()
        if file is None:
            operand.size = size
            if self._location:
                operand.notes["weight_file"] = self._problem
        elif size and offset + size > len(file.data):
            operand.size = size
            operand.notes["stored_bytes"] = max(len(file.data) - offset, 0)
            self._warn("does not hold all the bytes that the model places in it")
        else:
            self._read(operand, file, offset, size)

    def _read(self, operand: Operand, file: Source, offset: int, size: int) -> None:
        if operand.dtype in _UNDECODED:
            operand.size = size
        else:
            weights.set_contents(operand, file.data, offset, size, digests=False)
        if self.source.digests:
            if (offset, size) not in self._digests:
                self.source.budget.spend(size)
                self._digests[offset, size] = weights.digest(
                    weights.chunks(file.data, offset, size)
                )
            operand.digest = self._digests[offset, size]

    @cached_property
    def _file(self) -> Source | None:
        try:
            return self.source.sibling(self._location or "")
        except MissingFileError as error:
            self._problem = error.cause
            self._warn(f"{error.cause}; the graph is complete but for the values of its constants")
            return None

    def _warn(self, problem: str) -> None:
        name = f" {quote(self._location)}" if self._location else ""
        self.source.warn_once("weights", f"the weight file{name} {problem}")
