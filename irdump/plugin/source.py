"""One input, as adapters see it."""

import mmap
import os
import re
import stat
import sys
import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

from irdump.errors import IrdumpWarning, MissingFileError, ReadError
from irdump.limits import MAX_TEXT_BYTES, Budget
from irdump.notation.literals import printable
from irdump.plugin.files import map_file
from irdump.plugin.unpacking import unpacked

if TYPE_CHECKING:
    from pathlib import Path

HEAD_BYTES = 4096
_OPENING_BYTES = 1 << 18

# Control characters other than white space and the escape that colours logs.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_OPENS_AS_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"')


class Source:
    """The bytes of a file or stream, a folder, or a live object of some framework.

    `text` and `json` are worked out once and shared, so every adapter can afford to look.
    """

    def __init__(
        self,
        data: bytes | mmap.mmap = b"",
        name: str = "<data>",
        *,
        file: str | None = None,
        live: object = None,
        digests: bool = False,
        is_folder: bool = False,
    ) -> None:
        self.data = data
        self.name = name
        self.live = live
        self.digests = digests
        self.is_folder = is_folder
        self.origins = True
        """False where nothing will read scopes and locations, so an adapter may skip that work."""
        self.is_profiled = False
        """True where a profile will be joined, so that an adapter picks the graph that ran."""
        self.head = data[:HEAD_BYTES]
        self.budget = Budget(len(data))
        self.kept: dict[object, Any] = {}
        """What an adapter's `detect` worked out for its `read`, under a key of its own."""
        self._file = file
        self._warned: set[str] = set()
        self._siblings_counted: set[str] = set()
        self._json_error: ReadError | None = None
        self._json_warning: str | None = None

    @property
    def path(self) -> "Path | None":
        """Return where the file or folder lies, or None for a stream or a live object."""
        from pathlib import Path

        return None if self._file is None else Path(self._file)

    @property
    def unpacked_path(self) -> "Path | None":
        """`path` without a last `.gz`. Side files are named after this."""
        path = self.path
        return path.with_suffix("") if path and path.suffix == ".gz" else path

    def sibling(self, name: str) -> "Source":
        """Return the file at that relative path, from this file's folder or from this folder.

        It never leaves the folder by `..`, and by a link only to where the model itself is stored.
        Where there is no such file it raises `MissingFileError`. Each result holds an open file,
        so do not keep thousands.
        """
        if self.path is None:
            raise MissingFileError("cannot be found, since the model was not given by its path")
        start = self.path if self.is_folder else self.path.parent
        try:
            folder = start.resolve()
            path = folder.joinpath(name).resolve()
            is_inside = path.is_relative_to(folder) or _is_stored_with(self.path, folder, name)
            if name.startswith(("/", os.sep)) or not is_inside:
                raise MissingFileError("is not a path within the model's folder, and is not opened")
            if not stat.S_ISREG(path.stat().st_mode):
                raise MissingFileError("is not a regular file, and is not opened")
        except (OSError, RuntimeError, ValueError) as error:  # Also a loop of links, and a NUL.
            raise MissingFileError("is missing") from error
        try:
            data = map_file(str(path))
        except OSError as error:
            raise MissingFileError(f"cannot be read: {error.strerror}") from error
        shown = str(start / name)
        sibling = Source(data, printable(shown), file=shown, digests=self.digests)
        sibling.budget = self.budget
        if str(path) not in self._siblings_counted:
            self._siblings_counted.add(str(path))
            self.budget.add(len(data))
        return sibling

    def unpacked(self) -> "Source":
        """Return the same file without its gzip and in UTF-8. Not for a file of raw weights."""
        try:
            data = unpacked(self.data)
        except ReadError as error:
            error.file = self.name
            raise
        if data is self.data:
            return self
        plain = Source(data, self.name, file=self._file, digests=self.digests)
        plain.budget = self.budget
        return plain

    @cached_property
    def is_binary(self) -> bool:
        if _OPENS_AS_JSON.match(self.head):
            return False
        # A stray control character does not stop a log from being one.
        stray = len(_CONTROL.findall(self.head))
        return stray * 100 > len(self.head) or bool(_CONTROL.match(self.head))

    @cached_property
    def text(self) -> str:
        """Return the content with `\\n` for every line end. Empty for a binary file."""
        if self.is_binary:
            return ""
        self._check_size()
        return _decoded(self.data)

    @cached_property
    def opening(self) -> str:
        """Return the start of `text`, for `detect`. It has room for a log before the dump."""
        return "" if self.is_binary else _decoded(self.data[:_OPENING_BYTES])

    def with_text(self, text: str) -> "Source":
        """Return the same file with other content."""
        other = Source(text.encode(), self.name, file=self._file, digests=self.digests)
        other.origins = self.origins
        return other

    @cached_property
    def json(self) -> dict[str, Any]:
        """Return the JSON object in the content, for `detect`. Empty if it is missing or broken."""
        if self.is_binary:
            return {}
        from irdump.plugin.json_loader import load_json

        self._check_size()
        try:
            document, self._json_warning = load_json(self.data, lambda: self.text)
        except ReadError as error:
            self._json_error = error
            return {}
        return document or {}

    def read_json(self) -> dict[str, Any]:
        """Return `json`, or raise with the reason that there is none. Warn of text around it."""
        document = self.json
        self.raise_json_error()
        if not document:
            raise ReadError("holds no JSON object with anything in it")
        if self._json_warning:
            self.warn(self._json_warning)
        return document

    def raise_json_error(self) -> None:
        if self._json_error:
            raise self._json_error

    def holds(self, module: str, class_name: str) -> bool:
        """Return whether the live object is of that class. Nothing is imported for this."""
        return isinstance(self.live, getattr(sys.modules.get(module), class_name, ()))

    def warn(self, message: str) -> None:
        warnings.warn(f"{self.name}: {message}", IrdumpWarning, stacklevel=2)

    def warn_once(self, kind: str, message: str) -> None:
        """Warn, unless there was a warning of that kind. A fault may recur thousands of times."""
        if kind not in self._warned:
            self._warned.add(kind)
            self.warn(message)

    def _check_size(self) -> None:
        if len(self.data) > MAX_TEXT_BYTES:
            raise ReadError(f"is over the limit of {MAX_TEXT_BYTES >> 30} GiB for text")


def _is_stored_with(model: "Path", folder: "Path", name: str) -> bool:
    """Return whether the name is that of a link in the folder, to where the model itself lies.

    That is under the folder of the model's real path, as for onnxruntime. In a Hugging Face cache
    it is `blobs/` beside `snapshots/`, whose entries may be links into the cache's own `blobs/`.
    """
    link = folder / name
    if ".." in link.parts or not link.parent.resolve().is_relative_to(folder):
        return False
    stores = [] if model.is_dir() else [model.resolve().parent]
    for above in folder.parents:
        if above.name == "snapshots":
            stores += [above.parent / "blobs", above.parent.parent / "blobs"]
    return any(map(link.resolve().is_relative_to, stores))


def _decoded(data: bytes | mmap.mmap) -> str:
    text = str(data, "utf-8-sig", "backslashreplace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
