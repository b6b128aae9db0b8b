"""What `metadata={...}` says: where an instruction came from, and the phase of training."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from irdump.formats.frameworks.jax_names import is_framework, phase, scope
from irdump.formats.xla.values import STRING, attribute_value
from irdump.model import Value
from irdump.model.scopes import Scope

# Each frame has a stack of its own, so endless ones would take quadratic room.
MAX_FRAMES = 128
MAX_NOTED_FRAMES = 32

_ROW = re.compile(rf"([0-9]++)[ \t]++({STRING}|\{{[^{{}}]*+\}})")
_usual = re.compile(r'\{op_name="([^"\\]*+)" stack_frame_id=([0-9]{1,18})\}').fullmatch


class Origin(NamedTuple):
    """The fields of an operation that its metadata fills."""

    notes: dict[str, Value]
    phase: str | None = None
    scope: Scope = ()
    location: str | None = None
    stack: tuple[str, ...] = ()


class _Stack(NamedTuple):
    positions: tuple[str, ...]
    """`file:line` for a frame and each of its callers, outermost first."""
    location: str | None
    note: list[str]


class Frames:
    """The four tables that a `stack_frame_id` leads through."""

    def __init__(self, tables: Iterable[str], has_origins: bool) -> None:
        self.has_origins = has_origins
        self.tables = {
            table.split(maxsplit=1)[0]: {
                int(number): attribute_value("", row) for number, row in _ROW.findall(table)
            }
            for table in tables
        }
        # XLA prints each parent one too high, which makes the first frame its own parent.
        self.excess = int(self._field("StackFrames", 1, "parent_frame_id") == 1)
        self.stacks: dict[int, _Stack] = {}
        self.places: dict[int, tuple[str, str]] = {}

    def origin(self, text: str) -> Origin:
        """Return what the metadata says. The note `source` is the position, in every version."""
        # Layers differ in their metadata, so its usual form is worth a shortcut.
        usual = _usual(text)
        notes: Value = (
            {"op_name": usual[1], "stack_frame_id": int(usual[2])}
            if usual
            else attribute_value("metadata", text)
        )
        if not isinstance(notes, dict):
            return Origin({"metadata": notes} if notes else {})
        name = name if isinstance(name := notes.get("op_name"), str) else ""
        if not self.has_origins:
            return Origin({}, phase(name))
        location, positions = None, tuple[str, ...]()
        if "source_file" in notes and "source_line" in notes:
            location = f"{notes.pop('source_file')!s}:{notes.pop('source_line')!s}"
            notes["source"] = location
        if isinstance(frame := notes.get("stack_frame_id"), int):
            stack = self._stack(frame)
            if stack.positions:
                del notes["stack_frame_id"]
                notes.update(source=stack.positions[-1], stack=stack.note)
                location, positions = stack.location, stack.positions
        return Origin(notes, phase(name), scope(name), location, positions if positions[1:] else ())

    def _stack(self, frame: int) -> _Stack:
        if frame not in self.stacks:
            places = list(islice(self._callers(frame), MAX_FRAMES))
            positions = [position for position, _ in places]
            own = (position for position in positions if not is_framework(position))
            note = [line for _, line in places[:MAX_NOTED_FRAMES]]
            note += ["..."] if places[MAX_NOTED_FRAMES:] else []
            location = next(own, positions[0] if positions else None)
            self.stacks[frame] = _Stack(tuple(reversed(positions)), location, note)
        return self.stacks[frame]

    def _callers(self, frame: int) -> Iterator[tuple[str, str]]:
        """Yield `file:line` and `file:line:column in function` for the frame and those above it."""
        while place := self._field("StackFrames", frame, "file_location_id"):
            if place not in self.places:
                file, function, line, column = (
                    self._field("FileLocations", place, key)
                    for key in ("file_name_id", "function_name_id", "line", "column")
                )
                position = f"{self._name('FileNames', file)}:{line}"
                in_full = f"{position}:{column} in {self._name('FunctionNames', function)}"
                self.places[place] = position, in_full
            yield self.places[place]
            parent = self._field("StackFrames", frame, "parent_frame_id") - self.excess
            frame = parent if parent < frame else 0

    def _field(self, table: str, number: int, key: str) -> int:
        """Return a number from a row, and 0 for what is missing, as XLA does."""
        row = self.tables.get(table, {}).get(number)
        value = row.get(key) if isinstance(row, dict) else None
        return value if isinstance(value, int) else 0

    def _name(self, table: str, number: int) -> str:
        return str(self.tables.get(table, {}).get(number, "?"))
