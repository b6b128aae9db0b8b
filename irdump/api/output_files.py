"""Opens a path for output so that nothing is destroyed, and nothing is left half written."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from irdump.errors import WriteError
from irdump.notation.literals import printable

_MOST_LINKS = 40


@contextmanager
def output_file(path: str) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path` once the block has ended without an error.

    A device, a pipe or a stream of this process, such as `/dev/stdout`, is written to instead.
    """
    # `Path` drops a last slash, and would make a file of `out/new/`.
    if os.path.basename(path) in ("", "."):  # noqa: PTH119
        raise WriteError(f"{printable(path)}: names a folder; add the name of a file")
    try:
        try:
            mode = Path(path).stat().st_mode
        except FileNotFoundError:
            mode = None
        descriptor = _own_descriptor(path)
        if descriptor is not None or (mode is not None and not stat.S_ISREG(mode)):
            # Opening `/dev/stdout` anew would cut the file that the shell appends to.
            with (
                os.fdopen(os.dup(descriptor), "wb") if descriptor else Path(path).open("ab") as file
            ):
                yield file
            return
        # A folder's permissions alone would let the file be replaced, and root may write anything.
        if mode is not None and not (mode & 0o222 and os.access(path, os.W_OK)):
            raise WriteError(f"{printable(path)}: cannot be written: it is read-only")
        target = Path(path).resolve()
        scratch = target.with_name(f".irdump-{os.urandom(6).hex()}.tmp")
        try:
            with scratch.open("xb") as file:
                if mode is not None:
                    scratch.chmod(mode)
                yield file
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise WriteError(f"{printable(path)}: cannot be written: {reason}") from error


def _own_descriptor(path: str) -> int | None:
    """Return the number of the open file that the path leads to through `/dev/fd`, or None."""
    step, descriptors = Path(path).absolute(), Path("/dev/fd").resolve()
    for _ in range(_MOST_LINKS):
        if step.name.isascii() and step.name.isdigit() and step.parent.resolve() == descriptors:
            return int(step.name[:9])
        if not step.is_symlink():
            break
        step = step.parent / step.readlink()
    return None
