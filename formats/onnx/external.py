"""Tensors whose bytes lie in another file."""

import mmap
import os
import stat
from collections.abc import Mapping

from irdump.decoding.protobuf.messages import Messages
from irdump.decoding.protobuf.wire import Data
from irdump.limits import MAX_EXPANSION
from irdump.model import Value
from irdump.notation.literals import quote

_MOST_DIGITS = 18


def stated_place(stated: Mapping[str, str]) -> dict[str, Value]:
    """The `external_data` of a tensor, which writes numbers as text."""
    place: dict[str, Value] = dict(stated)
    for key in ("offset", "length"):
        digits = stated.get(key, "")
        if digits.isascii() and digits.isdigit() and len(digits) <= _MOST_DIGITS:
            place[key] = int(digits)
    return place


class ExternalFiles:
    """Finds weight files in the model's folder, and never anywhere else."""

    def __init__(self, messages: Messages) -> None:
        self.messages = messages
        self._files: dict[str, tuple[str, int] | None] = {}
        self._bytes_read: dict[str, int] = {}

    def find(self, place: Mapping[str, Value], size: int | None) -> tuple[str, int, int] | None:
        """The path, offset and length, or else a warning. `size` is what the shape calls for."""
        location = str(place.get("location", ""))
        if location not in self._files:
            self._files[location] = self._file(location)
        file = self._files[location]
        if file is None:
            return None
        path, file_size = file
        offset, length = place.get("offset", 0), place.get("length", size)
        if isinstance(offset, int):
            length = file_size - offset if length is None else length
            if isinstance(length, int) and 0 <= length <= file_size - offset:
                return path, offset, length
        self._warn(location, "does not hold all the bytes that the model places in it")
        return None

    def open(self, path: str, offset: int, length: int) -> tuple[Data, int, int] | None:
        """What `find` found, mapped."""
        if not length:
            return b"", 0, 0
        try:
            with open(path, "rb") as file:  # noqa: PTH123 - importing pathlib slows the start
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            self._warn(path, f"cannot be read: {error.strerror}")
            return None
        self._bytes_read[path] = self._bytes_read.get(path, 0) + length
        if self._bytes_read[path] > MAX_EXPANSION * len(data):
            self._warn(path, f"would be read over {MAX_EXPANSION} times, which is the limit")
            return None
        return data, offset, length

    def _file(self, location: str) -> tuple[str, int] | None:
        model = self.messages.source.path
        if model is None:
            if self.messages.source.digests:
                self._warn(location, "cannot be found, since the model was not given by its path")
            return None
        try:
            folder = model.parent.resolve()
            path = folder.joinpath(location).resolve()
            if location.startswith(("/", os.sep)) or not path.is_relative_to(folder):
                self._warn(location, "is not a path within the model's folder, and is not opened")
                return None
            status = path.stat()
        except (OSError, RuntimeError, ValueError):  # The last two: a loop of links, and a NUL.
            self._warn(location, "is missing; the graph is complete without it")
            return None
        if not stat.S_ISREG(status.st_mode):
            self._warn(location, "is not a regular file, and is not opened")
            return None
        return str(path), status.st_size

    def _warn(self, location: str, problem: str) -> None:
        self.messages.warn(problem, f"the weight file {quote(location)} {problem}")
