"""`passes`: from a dump folder, a log or a row of files to what each pass did."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache, partial
from operator import attrgetter

from irdump.analysis.passes.lineage import Lineage
from irdump.analysis.passes.timeline import Passes, Timeline
from irdump.api.detection import detect
from irdump.api.reading import blaming, open_source, read_source
from irdump.api.registry import adapters
from irdump.errors import IrdumpWarning, NotAGraphError, ReadError, UsageError
from irdump.model import Module, UniqueNames
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote
from irdump.plugin.dumps import Dump
from irdump.plugin.frames import Frame
from irdump.plugin.source import Source
from irdump.structure.fields import ignored_names

_RANK = attrgetter("rank")
_ALIKE_WARNINGS = 24
"""Warnings that begin with this many equal characters are of one kind."""


def passes(
    source: object,
    *more: object,
    module: str | None = None,
    op: str | Iterable[str] = (),
    trace: str | None = None,
    until: str | int | None = None,
    ignore: str | Iterable[str] = (),
    format: str | None = None,
    rewrite: Callable[[Module], Module] | None = None,
    progress: Callable[[str], object] | None = None,
    **options: object,
) -> Passes:
    """Return what each pass changed, from a dump folder, a pass log, or several files in order.

    `module` chooses among the modules of a folder, by a glob. `op` keeps the changes that involve
    those types. `trace` names an operation or value to follow back to the pass that made it, and
    `until` the number of the last dump to read. `rewrite` is applied to each dump, and `progress`
    is told of each. `ignore` is as for `diff`, and the other keywords are those of `load`.
    """
    sources = [*source, *more] if isinstance(source, list | tuple) else [source, *more]
    ignored = ignored_names(ignore)
    patterns = [op] if isinstance(op, str) else list(op)
    lineage = Lineage(trace) if trace else None
    reader = _Reader(format, options, rewrite, digests="weights" not in ignored)
    timeline = Timeline(reader.read, ignored, follower(patterns), lineage)
    result = Passes(timeline.passes)
    follow = None
    for dump in _of_one_module(reader.dumps(sources), module, result):
        if follow := trace and dump.follow:
            timeline.lineage = None
        if progress:
            progress(f"dump {len(timeline.passes) + 1:,}: {dump.name}")
        timeline.add(dump)
        if until is not None and timeline.passes[-1].dump.lstrip("0") == str(until).lstrip("0"):
            break
    else:
        if until is not None and result.passes:
            raise UsageError(f"no dump has the number {until}")
    result.frames = [frame for frame in reader.frames if _is_named(frame.name, module)]
    if not result.passes:
        if not result.modules and not result.frames:
            raise UsageError("there is no dump to read")
        return result
    _check(result, patterns)
    if follow and trace:
        with blaming(result.passes[0].file or "the log"):
            result.traced, result.history = follow(trace)
        result.origin = result.history[0].name
        result.is_sure = result.history[-1].is_sure
    elif lineage:
        result.traced, origin, result.is_sure, result.history = lineage.trace()
        result.origin = origin.name
    return result


def follower(patterns: list[str]) -> Callable[[str], bool] | None:
    """Return a test for the types that fit any of these globs, or None if there are none."""

    @cache
    def follows(name: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)

    return follows if patterns else None


def _check(result: Passes, patterns: list[str]) -> None:
    """Raise if nothing could be read, or if a type to follow is in no dump."""
    if all(entry.operations is None for entry in result.passes):
        first = result.passes[0]
        raise ReadError(f"no dump can be read; the first: {first.error}", first.file)
    types = {name for entry in result.passes for name in entry.types}
    for pattern in patterns:
        if pattern not in types and not any(fnmatchcase(name, pattern) for name in types):
            hint = suggestion(pattern, types, 3)
            raise UsageError(f"no dump has an operation of the type {quote(pattern)}{hint}")


def _of_one_module(dumps: Iterator[Dump], wanted: str | None, result: Passes) -> Iterator[Dump]:
    """Yield the dumps of the module that is wanted, and none if that leaves a choice."""
    first = next(dumps, None)
    if first is None or first.module is None:
        if wanted is not None:
            raise UsageError("--module is for a folder that holds the dumps of several modules")
        yield from filter(None, [first])
        yield from dumps
        return
    listed = [first, *dumps]
    counts = Counter(dump.module for dump in listed if dump.module)
    if wanted is None and len(counts) > 1 and max(counts.values()) == 1 and not first.follow:
        yield from listed  # One file of each is a row of files to compare.
        return
    names = [name for name in counts if _is_named(name, wanted)]
    if not names:
        listing = ", ".join(list(counts)[:8]) + ", ..." * (len(counts) > 8)
        raise UsageError(f"no module matches {quote(str(wanted))}; there are {listing}")
    result.modules = {name: counts[name] for name in names}
    if len(names) == 1:
        result.module = names[0]
        ranked = iter(sorted((dump for dump in listed if dump.module == names[0]), key=_RANK))
        # Other files keep their places between them.
        yield from (
            next(ranked) if dump.module else dump
            for dump in listed
            if dump.module in (None, result.module)
        )


def _is_named(module: str, wanted: str | None) -> bool:
    """`module_0007.jit_step` is also known as `module_0007` and as `jit_step`."""
    return any(fnmatchcase(part, wanted or "*") for part in (module, *module.split(".", 1)))


class _Reader:
    def __init__(
        self,
        format: str | None,
        options: dict[str, object],
        rewrite: Callable[[Module], Module] | None,
        digests: bool,
    ) -> None:
        self.format, self.options, self.rewrite, self.digests = format, options, rewrite, digests
        self.frames: list[Frame] = []
        self._names = UniqueNames()
        self._warned: set[str] = set()

    def dumps(self, given: Iterable[object]) -> Iterator[Dump]:
        """Yield the dumps in each source. A file that no adapter cuts up is one dump."""
        for entry in given:
            source = open_source(entry, self.digests)
            with blaming(source.name):
                dumps = self._cut(source)
                if dumps is not None:
                    for dump in dumps:
                        if isinstance(dump, Frame):
                            self.frames.append(dump)
                        else:
                            yield dump
                elif source.is_folder and not _is_model(source):
                    yield from self.dumps(_files_in(source))
                else:
                    file = None if source.path is None else str(source.path)
                    name = self._names.take(source.path.name if source.path else source.name)
                    # A path is opened again when its turn comes, so that few files are open.
                    opened = cache(partial(open_source, file, self.digests))
                    yield Dump(name, opened if file else partial(_same, source), file=file)

    def _cut(self, source: Source) -> Iterable[Dump | Frame] | None:
        for name in [self.format] if self.format else adapters:
            cut = adapters[name].dumps
            if cut and (dumps := cut(source)) is not None:
                return dumps
        return None

    def read(self, source: Source) -> Module:
        """Return the module in a dump. A warning that every dump would give is given once."""
        if isinstance(source.live, Module):
            module = source.live
        else:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", IrdumpWarning)
                module = read_source(source, self.format, self.options)
            for warning in caught:
                kind = str(warning.message).removeprefix(source.name)[:_ALIKE_WARNINGS]
                if kind not in self._warned:
                    self._warned.add(kind)
                    warnings.warn(warning.message, stacklevel=2)
        return self.rewrite(module) if self.rewrite else module


def _same(source: Source) -> Source:
    return source


def _is_model(folder: Source) -> bool:
    try:
        return bool(detect(folder))
    except NotAGraphError:
        return False


def _files_in(folder: Source) -> list[str]:
    """Return the paths of the files in a folder, with `9.mlir` before `10.mlir`."""

    def natural(path: str) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split("([0-9]+)", path)]

    with os.scandir(str(folder.path)) as entries:
        paths = [entry.path for entry in entries if entry.is_file() and entry.name[0] != "."]
    return sorted(paths, key=natural)
