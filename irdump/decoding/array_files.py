"""Named arrays in an `.npz` file, an `.npy` file or a folder of them. Nothing is unpickled."""

import io
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from irdump.errors import ReadError
from irdump.notation.literals import quote

Array = NDArray[Any]
_Opener = Callable[[], IO[bytes]]

_DAMAGE = (
    BadZipFile,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
    zlib.error,
)


class Arrays(Mapping[str, Array]):
    """Each is read when it is asked for."""

    def __init__(
        self, name: str, readers: dict[str, Callable[[], Array]], stamp: bytes = b""
    ) -> None:
        self.name, self._readers = name, readers
        self.stamp = stamp
        """What tells the model that they were recorded from, if their writer left that."""

    def __getitem__(self, key: str) -> Array:
        return self._readers[key]()

    def __contains__(self, key: object) -> bool:
        return key in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)


def read_npz(file: Path | IO[bytes], name: str) -> Arrays:
    try:
        archive = ZipFile(file)
    except _DAMAGE as error:
        raise _error(name, "is cut short or damaged", None) from error
    members = {member: partial(archive.open, member) for member in archive.namelist()}
    return Arrays(name, _readers(name, members), archive.comment)


def read_folder(folder: Path, name: str) -> Arrays:
    """Return its arrays, each named by its path in the folder."""
    paths = sorted(folder.rglob("*.npy"))
    members = {path.relative_to(folder).as_posix(): partial(io.FileIO, path) for path in paths}
    return Arrays(name, _readers(name, members))


def read_npy(content: bytes, name: str) -> Arrays:
    """Return the one array, named as its file is."""
    return Arrays(name, _readers(name, {f"{Path(name).stem}.npy": partial(io.BytesIO, content)}))


def write_npz(arrays: Iterable[tuple[str, Array]], file: IO[bytes], stamp: bytes = b"") -> None:
    """Write each array as it comes, so that its maker may then change or drop it."""
    with ZipFile(file, "w") as archive:
        archive.comment = stamp
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _readers(file: str, members: Mapping[str, _Opener]) -> dict[str, Callable[[], Array]]:
    return {
        member.removesuffix(".npy"): partial(_read, file, member, opener)
        for member, opener in members.items()
        if member.endswith(".npy")
    }


def _read(file: str, member: str, opener: _Opener) -> Array:
    try:
        with opener() as stream:
            array: Array = np.lib.format.read_array(stream, allow_pickle=False)
    except MemoryError as error:  # numpy takes the room that a header claims before it reads.
        raise _error(file, "is damaged, or too large for the memory", quote(member)) from error
    except _DAMAGE as error:
        is_pickle = "allow_pickle" in str(error)
        cause = "is a pickle, which irdump never opens" if is_pickle else "is cut short or damaged"
        raise _error(file, cause, quote(member)) from error
    # numpy saves `bfloat16`, which it does not know, as two bytes of no type.
    if array.dtype == np.dtype("V2"):
        array = np.left_shift(array.view("<u2"), 16, dtype=np.uint32).view(np.float32)
    if array.dtype.kind not in "biufc":
        raise _error(file, f"holds {array.dtype}, and not numbers", quote(member))
    return array


def _error(file: str, cause: str, place: str | None) -> ReadError:
    error = ReadError(cause, place)
    error.file = file
    return error
