"""Finds operations by where they come from: their scope, or a line of the source."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from irdump.errors import UsageError
from irdump.model import Operation
from irdump.model.scopes import Scope, folded_names, scope_text
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote

_MOST_SUGGESTED = 3
_RANGE = r"[0-9]{1,3}(?:\.\.[0-9]{1,3})?"
_FOLDED = re.compile(rf"\{{({_RANGE}(?:,{_RANGE})*)\}}")


def matching_scopes(patterns: Iterable[str], operations: Iterable[Operation]) -> set[Scope]:
    """Return the operations' scopes that are, or lie inside, one that a pattern names.

    `.` and `/` are alike. A pattern that names nothing from the root is tried at every level, so
    `layers.3` finds `model/layers.3`.
    """
    scopes = {operation.scope for operation in operations} - {()}
    # With a dot at the end, so that `layer.1` does not match `layer.10`.
    dotted = {scope: _dotted(scope_text(scope)) for scope in scopes}
    chosen: set[Scope] = set()
    for pattern in (spelled for given in patterns for spelled in _unfolded(given, dotted.values())):
        glob = _dotted(pattern.strip("/"))
        # Names may hold brackets, so the pattern is tried as plain text first.
        literal = glob.replace("[", "[[]")
        for attempt in (f"{literal}*", f"{glob}*", f"*.{literal}*", f"*.{glob}*"):
            if matches := {scope for scope in scopes if fnmatchcase(dotted[scope], attempt)}:
                chosen |= matches
                break
        else:
            raise UsageError(f"no scope matches {quote(pattern)}{_nearest(pattern, scopes)}")
    return chosen


def _unfolded(pattern: str, paths: Iterable[str]) -> list[str]:
    """Return a pattern for each number of `layer.{0..3,5}`, as reports write equal blocks."""
    braces = _FOLDED.search(pattern)
    if not braces or any(braces[0] in path for path in paths):
        return [pattern]
    ranges = [list(map(int, part.split(".."))) for part in braces[1].split(",")]
    numbers = [number for ends in ranges for number in range(ends[0], ends[-1] + 1)]
    return [pattern.replace(braces[0], str(number), 1) for number in numbers] or [pattern]


def _dotted(path: str) -> str:
    return f"{path.replace('/', '.')}."


def _nearest(pattern: str, scopes: set[Scope]) -> str:
    from difflib import SequenceMatcher

    if not scopes:
        return "; the source gives no operation a scope"
    wanted = _dotted(pattern.replace("*", "").strip("/"))
    matcher = SequenceMatcher(b=wanted, autojunk=False)

    def distance(path: str) -> tuple[float, int, str]:
        # The pattern most likely stands for the end of a path.
        matcher.set_seq1(_dotted(path)[-len(wanted) - 2 :])
        return -matcher.ratio(), len(path), path

    paths = {scope_text(scope[:end]) for scope in scopes for end in range(1, len(scope) + 1)}
    nearest = sorted(paths, key=distance)[:_MOST_SUGGESTED]
    return f"; the nearest are {', '.join(map(quote, nearest))}"


def frames(operation: Operation) -> tuple[str, ...]:
    """Return every `file:line` that is known to have led to the operation."""
    return (*operation.stack, operation.location) if operation.location else operation.stack


def matching_frames(patterns: Iterable[str], operations: Iterable[Operation]) -> set[str]:
    """Return the frames that a `FILE[:LINE]` names. FILE is the end of a path, or a glob."""
    stacks = {frames(operation) for operation in operations}
    places = {frame: _file_and_line(frame) for stack in stacks for frame in stack}
    chosen: set[str] = set()
    for pattern in patterns:
        wanted, wanted_line = _file_and_line(pattern)
        in_file = {frame for frame, (file, _) in places.items() if _is_same_file(file, wanted)}
        matches = {frame for frame in in_file if wanted_line in (None, places[frame][1])}
        if not matches:
            names = {file.rpartition("/")[2] for file, _ in places.values()}
            if in_file:
                lines = {places[frame][1] or 0 for frame in in_file}
                near = sorted(lines, key=lambda line: (abs(line - (wanted_line or 0)), line))
                hint = f"; the nearest lines are {', '.join(map(str, sorted(near[:5])))}"
            elif names:
                listed = ", ".join(map(quote, folded_names(sorted(names))[:8]))
                hint = suggestion(wanted, names, _MOST_SUGGESTED) or f"; there are {listed}"
            else:
                hint = "; the source gives no operation a location"
            raise UsageError(f"no operation comes from {quote(pattern)}{hint}")
        chosen |= matches
    return chosen


def _file_and_line(frame: str) -> tuple[str, int | None]:
    file, _, line = frame.replace("\\", "/").rpartition(":")
    is_number = file and line.isascii() and line.isdigit() and len(line) < 10
    return (file, int(line)) if is_number else (frame.replace("\\", "/"), None)


def _is_same_file(file: str, wanted: str) -> bool:
    """Either may have the longer path: the model was often exported on another machine."""
    wanted = wanted.removeprefix("./")
    ends_alike = f"/{file}".endswith(f"/{wanted}") or wanted.endswith(f"/{file.lstrip('/')}")
    return ends_alike or fnmatchcase(f"/{file}", f"*/{wanted}")
