"""The contents of constants, which lie in the `.bin` beside the XML."""

from functools import partial

from irdump.decoding import weights
from irdump.decoding.stored import Recoded, stored_in, translated
from irdump.decoding.ties import Place, Ties
from irdump.decoding.weight_files import WeightFiles
from irdump.errors import ReadError
from irdump.formats.openvino.document import integer
from irdump.formats.openvino.layers import Layer
from irdump.model import Operand
from irdump.plugin.source import Source

# Releases of OpenVINO differ in how they pack these. The handles follow that of 2026.5.
_UNSHOWN = ("u1", "u2", "u3", "u6")
_bits_reversed = partial(translated, bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256)))
_LOSS = "no constant has a value, not even an axis"


class Constants:
    """Reads small values, and steps over the rest."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.ties = Ties()
        """OpenVINO stores equal constants once."""
        path = source.unpacked_path
        self._location = path.with_suffix(".bin").name if path else None
        self._files = WeightFiles(source, _LOSS)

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
        location = self._location or ""
        file = self._files.file(location, operand) if size else Source()
        if file is None:
            operand.size = size
            if not self._location:
                self._source.warn_once("values", f"is not given by its path, so {_LOSS}")
        elif size and offset + size > len(file.data):
            operand.size = size
            self._files.note_shortage(location, len(file.data) - offset, operand)
        elif operand.dtype in _UNSHOWN:
            stored = stored_in(operand, file.data, offset, size)
            operand.size = size
            contents = Recoded([stored], _bits_reversed) if operand.dtype == "u1" else stored
            weights.set_contents(operand, self._source, contents)
        else:
            weights.set_stored(operand, self._source, file.data, offset, size)
