"""`load` and `loads`: from a file, stream or live object to a module."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from irdump.api.detection import detect, explanation
from irdump.api.registry import adapters
from irdump.errors import (
    ForeignOptionError,
    InternalError,
    IrdumpError,
    NotAGraphError,
    ReadError,
    UsageError,
)
from irdump.limits import MAX_RANK
from irdump.model import Graph, Module
from irdump.model.collector import paused_collector
from irdump.notation.literals import printable, quote
from irdump.plugin.files import map_file, read_stream
from irdump.plugin.source import Source


def load(
    source: object,
    format: str | None = None,
    *,
    digests: bool = False,
    profile: object = None,
    origins: bool = True,
    infer_shapes: bool = False,
    **options: object,
) -> Module:
    """Return the module in a path, a binary stream, or a live object such as a `ModelProto`.

    The format is detected from the content unless it is given. `digests` hashes the weights
    now, and not when they are compared. `profile` is the path, stream or bytes of a runtime's
    profile, which gives the operations their times, backends and order, and `runs` picks among its
    groups of runs. `origins=False` lets the adapter leave out scopes and locations, which is a
    little faster. `infer_shapes` applies `with_shapes`. Other keywords go to the adapter, such as
    `stage` and `model` for onert.
    """
    opened = open_source(source, digests)
    opened.origins = origins
    return _with_shapes_if(infer_shapes, _profiled(opened, format, options, profile))


def loads(
    data: bytes | bytearray | memoryview | str,
    format: str | None = None,
    *,
    digests: bool = False,
    profile: object = None,
    infer_shapes: bool = False,
    **options: object,
) -> Module:
    """Return the module in the content of a file. The other arguments are those of `load`."""
    content = data.encode(errors="backslashreplace") if isinstance(data, str) else bytes(data)
    module = _profiled(open_source(content, digests), format, options, profile)
    return _with_shapes_if(infer_shapes, module)


def _with_shapes_if(is_wanted: bool, module: Module) -> Module:
    if not is_wanted:
        return module
    from irdump.transforms.inference import with_shapes

    return with_shapes(module)


def _profiled(
    model: Source, format: str | None, options: dict[str, object], profile: object
) -> Module:
    if profile is None:
        return read_source(model, format, options)
    from irdump.api.profiles import with_profile

    runs = options.pop("runs", None)
    if not (runs is None or str(runs).isdecimal()):
        raise UsageError(f"runs is the number of a group, not {quote(str(runs))}")
    model.is_profiled = True
    module = read_source(model, format, options)
    source = open_source(profile)
    with blaming(source.name), paused_collector():
        return _forgiving(
            partial(with_profile, module, None if runs is None else int(str(runs))), source
        )


def open_source(given: object, digests: bool = False) -> Source:
    """Return the `Source` for anything that `load` takes."""
    return _as_given(given, digests).unpacked()


def _as_given(given: object, digests: bool) -> Source:
    if isinstance(given, bytes | bytearray | memoryview):
        return Source(bytes(given), digests=digests)
    if isinstance(given, str | os.PathLike):
        path = os.fsdecode(given)
        name = printable(path)
        with blaming(name):
            try:
                return Source(map_file(path), name, file=path, digests=digests)
            except IsADirectoryError:
                return Source(name=name, file=path, digests=digests, is_folder=True)
            except OSError as error:
                raise ReadError((error.strerror or str(error)).lower()) from error
    if hasattr(given, "read"):
        stated = getattr(given, "name", None)
        name = stated if isinstance(stated, str) else "<stream>"
        try:
            return Source(read_stream(given), name, digests=digests)
        except ReadError as error:
            error.file = name
            raise
    return Source(name=f"<{type(given).__name__}>", live=given, digests=digests)


def read_source(source: Source, format: str | None, options: dict[str, object]) -> Module:
    """Return the module in a source, through the adapter that is named or else detected."""
    with blaming(source.name), paused_collector():
        return _forgiving(partial(_read, format, options), source)


def _read(format: str | None, options: dict[str, object], source: Source) -> Module:
    name = format or detect(source)
    adapter = adapters[name]
    if format and not adapter.detect(source) and (refusal := explanation(source, [name])):
        raise refusal
    module = adapter.read(source, **_keywords(source, name, options))
    _check_identity(module)
    if module.dialect and module.dialect != module.implied_dialect:
        _check_dialect(module.dialect, source)
    if source.digests:
        from irdump.transforms.digests import with_digests

        return with_digests(module)
    return module


def _check_dialect(name: str, source: Source) -> None:
    from irdump.operators.dialect import dialects

    if name not in dialects:
        source.warn(
            f"names the dialect {quote(name)}, so none of its operators is known;"
            f" install its plugin, or name one of {', '.join(dialects)}"
        )


def _forgiving(read: Callable[[Source], Module], source: Source) -> Module:
    """Return what is read from the source or, failing that, from it without stray marks.

    They stay at first, since some formats are logs and take their meaning from them.
    """
    try:
        return read(source)
    except ReadError as error:
        from irdump.decoding.logs import trimmed, unlogged

        if bare := trimmed(source):
            with suppress(ReadError):
                return read(bare)
        if plain := not error.is_final and unlogged(source):
            with suppress(NotAGraphError):
                return read(plain)
        raise


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Put the file's name on a `ReadError`, and report any unforeseen exception as a bug."""
    try:
        yield
    except ReadError as error:
        error.file = error.file or file
        raise
    except RecursionError as error:
        too_deep = ReadError("is nested too deeply")
        too_deep.file = file
        raise too_deep from error
    except (IrdumpError, MemoryError, OSError, Warning):
        raise
    except Exception as error:
        raise InternalError(f"{file}: {InternalError.describe(error)}") from error


def _keywords(source: Source, format: str, options: dict[str, object]) -> dict[str, object]:
    adapter = adapters[format]
    keywords = {}
    for key, value in options.items():
        if value is None:
            continue
        if key not in adapter.options:
            takers = [name for name in adapters if key in adapters[name].options]
            hint = f"it is for {' and '.join(takers)}" if takers else "no format does"
            message = f"{source.name}: {format} input takes no option {quote(key)}; {hint}"
            raise ForeignOptionError(message, key) if takers else UsageError(message)
        must_load = adapter.option(key).type is Module and not isinstance(value, Module)
        keywords[key] = load(value, digests=source.digests) if must_load else value
    return keywords


def _check_identity(module: Module) -> None:
    """Raise `ReadError` if there is no graph, or if an id or a name stands for two things."""
    if not module.graphs:
        raise ReadError("holds no graph")
    _check_unique([graph.name for graph in module.graphs], "graphs are named", None)
    _check_unique([arena.name for arena in module.arenas], "arenas are named", None)
    for graph in module.graphs:
        if _is_in_order(graph):
            graph.forget()
            continue
        place = f"graph {quote(graph.name)}"
        graph.__post_init__()  # An adapter may have added operands in any order.
        _check_unique([operand.id for operand in graph.operands], "operands have the id", place)
        operation_ids = [operation.id for operation in graph.operations]
        _check_unique(operation_ids, "operations have the id", place)
        for operand in graph.operands:
            if operand.shape and len(operand.shape) > MAX_RANK:
                cause = f"the rank of %{operand.id} is over the limit of {MAX_RANK}"
                raise ReadError(cause, place)


def _is_in_order(graph: Graph) -> bool:
    """Return whether the ids rise and the ranks are within the limit, in one pass for each list."""
    last = -1
    for operand in graph.operands:
        if operand.id <= last or (operand.shape and len(operand.shape) > MAX_RANK):
            return False
        last = operand.id
    last = -1
    for operation in graph.operations:
        if operation.id <= last:
            return False
        last = operation.id
    return True


def _check_unique(keys: list[int] | list[str], what: str, place: str | None) -> None:
    if len(set(keys)) < len(keys):
        key, count = Counter[int | str](keys).most_common(1)[0]
        raise ReadError(f"{count} {what} {quote(key) if isinstance(key, str) else key}", place)
