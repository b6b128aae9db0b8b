"""Finds operations by where they come from: their scope, or a line of the source."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import accumulate, chain, filterfalse
from operator import attrgetter

from irdump.errors import UsageError
from irdump.model import Operation
from irdump.model.scopes import Scope, folded_names, scope_text
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote

_MOST_SUGGESTED = 3
_RANGE = r"[0-9]{1,18}(?:\.\.[0-9]{1,18})?"
_NUMBERS = re.compile(rf"\{{({_RANGE}(?:,{_RANGE})*)\}}")
_NAME = r"(?:[^{},]|\{[0-9.,]++\})++"
_NAMES = re.compile(rf"(?!{_NUMBERS.pattern})\{{{_NAME}(?:,{_NAME})++\}}")
_DIGITS = re.compile(r"[0-9]{1,18}")
# Stands for a number of a range, in both the glob and the path.
_SLOT = "\0"


def matching_scopes(patterns: Iterable[str], candidates: Iterable[Scope]) -> set[Scope]:
    """Return the scopes that are, or lie inside, one that a pattern names.

    `.` and `/` are alike. A pattern that names nothing from the root is tried at every level, so
    `layers.3` finds `model/layers.3`. `layer.{0..3,5}` and `{query,key}` name several.
    """
    scopes = set(candidates) - {()}
    # With a dot at the end, so that `layer.1` does not match `layer.10`.
    dotted = {scope: _dotted(scope_text(scope)) for scope in scopes}
    selected: set[Scope] = set()
    waiting = list(patterns)[::-1]
    while waiting:
        pattern = waiting.pop()
        # Names may hold braces, so the pattern is tried without its lists first.
        if matches := _matches(pattern, [], dotted):
            selected.update(scope for scope, _ in matches)
        elif names := _NAMES.search(pattern):
            listed = re.findall(_NAME, names[0][1:-1])[::-1]
            waiting += [pattern.replace(names[0], name, 1) for name in listed]
        else:
            selected |= _numbered(pattern, dotted)
    return selected


class _Ranges:
    """The numbers of `0..3,5`, which are never listed."""

    def __init__(self, text: str) -> None:
        ends = (list(map(int, part.split(".."))) for part in text.split(","))
        self.ranges = sorted((range(e[0], e[-1] + 1) for e in ends), key=attrgetter("start"))
        self._reach = list(accumulate((numbers.stop for numbers in self.ranges), max))

    def __contains__(self, number: int) -> bool:
        begun = bisect_right(self.ranges, number, key=attrgetter("start"))
        return begun > 0 and number < self._reach[begun - 1]

    def first_outside(self, numbers: set[int]) -> int | None:
        return next(filterfalse(numbers.__contains__, chain(*self.ranges)), None)


def _numbered(pattern: str, dotted: dict[Scope, str]) -> set[Scope]:
    """Return the scopes that a pattern with ranges names. Each of its numbers must name one."""
    lists = list(_NUMBERS.finditer(pattern))
    ranges = [_Ranges(listed[1]) for listed in lists]
    matches = _matches(_NUMBERS.sub(_SLOT, pattern), ranges, dotted) if ranges else []
    for at, listed in enumerate(lists if matches else ()):
        missing = ranges[at].first_outside({numbers[at] for _, numbers in matches})
        if missing is not None:
            pattern, matches = f"{pattern[: listed.start()]}{missing}{pattern[listed.end() :]}", []
            break
    if not matches:
        raise UsageError(f"no scope matches {quote(pattern)}{_nearest(pattern, set(dotted))}")
    return {scope for scope, _ in matches}


def _matches(
    pattern: str, ranges: list[_Ranges], dotted: dict[Scope, str]
) -> list[tuple[Scope, tuple[int, ...]]]:
    """Return each scope that the pattern names, with the numbers that fill its slots."""
    paths = [(scope, path, tuple[int, ...]()) for scope, path in dotted.items()]
    for allowed in ranges:
        paths = [
            (scope, f"{path[: digits.start()]}{_SLOT}{path[digits.end() :]}", (*numbers, number))
            for scope, path, numbers in paths
            for digits in _DIGITS.finditer(path, path.rfind(_SLOT) + 1)
            if (number := int(digits[0])) in allowed
        ]
    glob = _dotted(pattern.strip("/"))
    # Names may hold brackets, so the pattern is tried as plain text first.
    literal = glob.replace("[", "[[]")
    for attempt in dict.fromkeys((f"{literal}*", f"{glob}*", f"*.{literal}*", f"*.{glob}*")):
        if matches := [(s, numbers) for s, path, numbers in paths if fnmatchcase(path, attempt)]:
            return matches
    return []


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
