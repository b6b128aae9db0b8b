"""Where an operation came from: the names and the source positions in its `loc(...)`.

    loc("jit(f)/attention/dot"(callsite("project"("m.py":31:8) at "f"("m.py":36:4))))

Here the path is `jit(f)/attention/dot`, and the frames are `m.py:31` and its caller `m.py:36`.
Of `fused[...]`, the first part that says anything is taken.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from irdump.formats.frameworks import jax_names
from irdump.formats.mlir.skeleton import STRING, unescape
from irdump.model.scopes import Scope
from irdump.model.walks import postorder

MAX_FRAMES = 64
"""Each operation gets its own stack and path, so endless ones would take quadratic room."""

_ALIAS = re.compile(r"#[\w$.-]++")
_TOKEN = re.compile(
    rf"fused\s*+<(?:{STRING}|[^\"\[]){{0,200}}>"
    rf"|(#[\w$.-]++)|({STRING})(?:\s*+:\s*+([0-9]++))?|([\[\],])"
)


class Place(NamedTuple):
    name: str | None = None
    """The outermost name. For an argument it is the Python path."""
    paths: tuple[str, ...] = ()
    """The names with a `/`, innermost first. An inlined operation has its callers' too."""
    frames: tuple[str, ...] = ()
    """Each `file:line`, innermost first."""


class Origin(NamedTuple):
    """The fields of an operation that its location gives."""

    scope: Scope = ()
    location: str | None = None
    stack: tuple[str, ...] = ()
    phase: str | None = None


class Locations:
    """Reads the locations of one skeleton, each distinct one once."""

    def __init__(self, texts: list[str], aliases: Mapping[str, str]) -> None:
        self.missing: str | None = None
        """The first alias that is used and not defined."""
        self._texts = texts
        self._aliases = aliases
        self._places: dict[str, Place] = {}
        self._seen: set[str] = set()
        self._origins: dict[str, Origin] = {}

    def place(self, number: str) -> Place:
        """Return what the location with that number says."""
        is_known = number.isdigit() and len(number) < 20 and int(number) < len(self._texts)
        text = self._texts[int(number)] if is_known else ""
        for inner in postorder([text], self._referred, self._seen):
            self._places[inner] = self._read(inner)
        return self._places[text]

    def origin(self, number: str) -> Origin:
        if number not in self._origins:
            frames, path = self.place(number).frames, self._path(number)
            self._origins[number] = Origin(
                jax_names.scope(path),
                next((frame for frame in frames if not jax_names.is_framework(frame)), None),
                frames[::-1] if len(frames) > 1 else (),
                jax_names.phase(path),
            )
        return self._origins[number]

    def callee_scope(self, number: str) -> Scope:
        """Return the scope inside what a call at that location runs."""
        return jax_names.scope(f"{self._path(number)}/")

    def _path(self, number: str) -> str:
        place = self.place(number)
        return "/".join(reversed(place.paths)) or place.name or ""

    def _referred(self, text: str) -> list[str]:
        """Return the texts of the aliases in a location."""
        aliases = _ALIAS.findall(text)
        return [self._aliases[alias] for alias in aliases if alias in self._aliases]

    def _read(self, text: str) -> Place:
        name: str | None = None
        paths: list[str] = []
        frames: list[str] = []
        # For each open `fused[`, how much had been found before it.
        marks: list[int] = []
        skipped_depth = 0
        for alias, string, line, mark in _TOKEN.findall(text):
            count = len(paths) + len(frames)
            if mark == "[":
                marks.append(count)
            elif mark == "]" and marks:
                skipped_depth = 0 if skipped_depth == len(marks) else skipped_depth
                marks.pop()
            elif skipped_depth:
                continue
            elif mark == "," and marks and count > marks[-1]:
                skipped_depth = len(marks)
            elif alias:
                self.missing = self.missing or (None if alias in self._aliases else alias)
                inner = self._places.get(self._aliases.get(alias, ""), _NOWHERE)
                name = name or inner.name
                paths += inner.paths
                frames += inner.frames
            elif line:
                frames.append(f"{unescape(string[1:-1])}:{line}")
            elif string:
                label = unescape(string[1:-1])
                name = name or label
                paths += [label] if "/" in label else []
        return Place(name, tuple(paths[:MAX_FRAMES]), tuple(frames[:MAX_FRAMES]))


_NOWHERE = Place()
