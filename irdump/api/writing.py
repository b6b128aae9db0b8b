"""`dump` and `dumps`: from a module to a file, stream or string."""

import io
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

from irdump.api.registry import emitters
from irdump.errors import UsageError
from irdump.model import Module
from irdump.model.collector import paused_collector
from irdump.notation.literals import printable
from irdump.plugin.interfaces import DumpOptions, Emitter

# Unbuffered output would otherwise cost a system call a line.
_PIECES_PER_WRITE = 1024

# Text under one of these names would be a surprise, and might replace a model.
_FOREIGN_EXTENSIONS = (
    ".png",
    ".jpg",
    ".pdf",
    ".onnx",
    ".ort",
    ".tflite",
    ".circle",
    ".pt2",
    ".pte",
    ".bpte",
    ".mlmodel",
    ".mlpackage",
    ".safetensors",
    ".gguf",
)


def dumps(
    module: Module,
    format: str = "text",
    *,
    notes: bool = False,
    names: bool = False,
    depth: int | None = None,
) -> str:
    """Return the module in a text format."""
    if emitters[format].binary:
        raise UsageError(f"{format} is not text; use dump() with a path or a binary stream")
    buffer = io.StringIO()
    dump(module, buffer, format, notes=notes, names=names, depth=depth)
    return buffer.getvalue()


def dump(
    module: Module,
    target: str | os.PathLike[str] | IO[bytes] | IO[str],
    format: str | None = None,
    *,
    notes: bool = False,
    names: bool = False,
    depth: int | None = None,
) -> None:
    """Write the module to a stream, or to a path that is replaced only once all is written.

    Without a format, the path's extension chooses one; the default is `text`.
    """
    is_path = isinstance(target, str | os.PathLike)
    emitter = emitters[format or (format_of(str(target)) if is_path else "text")]
    if emitter.binary and isinstance(target, io.TextIOBase):
        raise UsageError(f"{format} is not text; use a path or a binary stream")
    write(emitted(emitter, module, DumpOptions(notes, names, depth)), target)


def emitted(
    emitter: Emitter, module: Module, options: DumpOptions
) -> Iterable[str] | Iterable[bytes]:
    """Return the emitter's output, piece by piece."""
    if emitter.wants_findings:
        from irdump.api.checking import checked_with_shapes

        typed, findings = checked_with_shapes(module)
        module, options = (
            typed if emitter.wants_shapes else module,
            options._replace(findings=findings),
        )
    elif emitter.wants_shapes:
        from irdump.transforms.inference import with_shapes

        module = with_shapes(module, for_costs=True)
    return emitter.write(module, options)


def notebook_html(module: Module) -> str:
    """Return the module's page in a frame of its own."""
    from irdump.api.checking import checked_with_shapes
    from irdump.dumpers.html import notebook_frame

    typed, findings = checked_with_shapes(module)
    return notebook_frame(typed, DumpOptions(findings=findings))


def format_of(path: str) -> str:
    """Return the output format that a file name asks for."""
    lowered = path.lower()
    for name in emitters:
        if lowered.endswith(emitters[name].extensions):
            return name
    if lowered.endswith(_FOREIGN_EXTENSIONS):
        raise UsageError(
            f"{printable(path)}: irdump does not write that kind of file; use .txt, .json or,"
            " for a picture, .svg, or choose with --format"
        )
    return "text"


def write(
    pieces: Iterable[str] | Iterable[bytes], target: str | os.PathLike[str] | IO[Any]
) -> None:
    """Write text as UTF-8 with `\\n` line ends, whatever the locale and platform."""
    if isinstance(target, str | os.PathLike):
        from irdump.api.output_files import output_file

        with output_file(os.fspath(target)) as file:
            write(pieces, file)
        return
    encode = not isinstance(target, io.TextIOBase) and not hasattr(target, "encoding")
    remaining: Iterator[Any] = iter(pieces)
    with paused_collector():
        while batch := list(islice(remaining, _PIECES_PER_WRITE)):
            joined = batch[0][:0].join(batch)
            if encode and isinstance(joined, str):
                joined = joined.encode(errors="backslashreplace")
            target.write(joined)
