"""`load` and `loads`: from a file, stream or live object to a module."""

import mmap
import os
import stat
import struct
from collections import Counter
from typing import Any

from irdump.collector import paused_collector
from irdump.detection import detect
from irdump.errors import ReadError, UsageError
from irdump.limits import MAX_RANK, MAX_TEXT_BYTES
from irdump.model import Module
from irdump.notation.literals import printable, quote
from irdump.registry import adapters
from irdump.source import Source

# What damage that an adapter did not foresee comes out as.
_DAMAGE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error)


def load(
    source: object, format: str | None = None, *, digests: bool = False, **options: object
) -> Module:
    """Read a path, a binary stream, or a live object such as an `onnx.ModelProto`.

    The format is detected from the content unless it is given. `digests` also hashes the
    weights. Other keywords go to the adapter, such as `stage` and `model` for onert.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return loads(source, format, digests=digests, **options)
    if isinstance(source, str | os.PathLike):
        opened = _open(os.fsdecode(source), digests)
    elif hasattr(source, "read"):
        name = getattr(source, "name", None)
        name = name if isinstance(name, str) else "<stream>"
        opened = Source(_read_stream(source, name), name, digests=digests)
    else:
        opened = Source(name=f"<{type(source).__name__}>", live=source, digests=digests)
    return _read(opened, format, options)


def loads(
    data: bytes | bytearray | memoryview | str,
    format: str | None = None,
    *,
    digests: bool = False,
    **options: object,
) -> Module:
    """Read the content of a file. The other arguments are those of `load`."""
    content = data.encode(errors="backslashreplace") if isinstance(data, str) else bytes(data)
    return _read(Source(content, digests=digests), format, options)


def _open(path: str, digests: bool) -> Source:
    name = printable(path)
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - importing pathlib slows the start
            status = os.fstat(file.fileno())
            if not (stat.S_ISREG(status.st_mode) and status.st_size):
                return Source(_read_stream(file, name), name, digests=digests)
            # Mapped, so that weights which nobody asks for stay on the disk.
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise _in_file(ReadError((error.strerror or str(error)).lower()), name) from error
    return Source(data, name, file=path, digests=digests)


def _read_stream(stream: Any, name: str) -> bytes:
    pieces = []
    size = 0
    while piece := stream.read(1 << 20):
        pieces.append(piece.encode() if isinstance(piece, str) else piece)
        size += len(piece)
        if size > MAX_TEXT_BYTES:
            cause = f"is over the limit of {MAX_TEXT_BYTES >> 30} GiB for a stream; give a path"
            raise _in_file(ReadError(cause), name)
    return b"".join(pieces)


def _read(source: Source, format: str | None, options: dict[str, object]) -> Module:
    try:
        with paused_collector():
            format = format or detect(source)
            keywords = _keywords(source, format, options)
            module = adapters[format].read(source, **keywords)
            _check_identity(module)
    except ReadError as error:
        _in_file(error, source.name)
        raise
    except RecursionError as error:
        raise _in_file(ReadError("is nested too deeply"), source.name) from error
    except _DAMAGE as error:
        cause = f"is damaged, or a kind of {format or 'file'} that irdump does not know"
        raise _in_file(ReadError(f"{cause} ({error!r:.200})"), source.name) from error
    return module


def _keywords(source: Source, format: str, options: dict[str, object]) -> dict[str, object]:
    declared = adapters[format].options
    keywords = {}
    for key, value in options.items():
        if value is None:
            continue
        if key not in declared:
            takers = [name for name in adapters if key in adapters[name].options]
            hint = f"it is for {' and '.join(takers)}" if takers else "no format does"
            raise UsageError(f"{source.name}: {format} input takes no option {quote(key)}; {hint}")
        must_load = declared[key] is Module and not isinstance(value, Module)
        keywords[key] = load(value, digests=source.digests) if must_load else value
    return keywords


def _check_identity(module: Module) -> None:
    """A graph may be broken in any way but this: each id or name stands for one thing."""
    if not module.graphs:
        raise ReadError("holds no graph")
    _check_unique([graph.name for graph in module.graphs], "graphs are named", None)
    _check_unique([arena.name for arena in module.arenas], "arenas are named", None)
    for graph in module.graphs:
        place = f"graph {quote(graph.name)}"
        graph.__post_init__()  # An adapter may have added operands in any order.
        _check_unique([operand.id for operand in graph.operands], "operands have the id", place)
        _check_unique([each.id for each in graph.operations], "operations have the id", place)
        for operand in graph.operands:
            if operand.shape and len(operand.shape) > MAX_RANK:
                cause = f"the rank of %{operand.id} is over the limit of {MAX_RANK}"
                raise ReadError(cause, place)


def _check_unique(keys: list[int] | list[str], what: str, place: str | None) -> None:
    if len(set(keys)) < len(keys):
        key, count = Counter[int | str](keys).most_common(1)[0]
        raise ReadError(f"{count} {what} {quote(key) if isinstance(key, str) else key}", place)


def _in_file(error: ReadError, name: str) -> ReadError:
    error.file = error.file or name
    return error
