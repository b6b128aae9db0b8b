"""What `metadata={...}` says: where an instruction came from, and the phase of training."""

import re
from collections.abc import Iterable

from irdump.formats.xla.values import STRING, attribute_value
from irdump.model import Value

# Each instruction gets its own stack, so an endless one would take quadratic room.
MAX_FRAMES = 32

_ROW = re.compile(rf"([0-9]++)[ \t]++({STRING}|\{{[^{{}}]*+\}})")
_is_differentiated = re.compile(r"(?<!\w)jvp\(").search


def phase(op_name: Value) -> str | None:
    """Under a gradient JAX names the two passes `jvp(...)` and `transpose(jvp(...))`."""
    if not isinstance(op_name, str) or "jvp(" not in op_name:
        return None
    if "transpose(jvp(" in op_name:
        return "backward"
    return "forward" if _is_differentiated(op_name) else None


class Frames:
    """The four tables that a `stack_frame_id` leads through."""

    def __init__(self, tables: Iterable[str]) -> None:
        self.tables = {
            table.split(maxsplit=1)[0]: {
                int(number): attribute_value("", row) for number, row in _ROW.findall(table)
            }
            for table in tables
        }
        # XLA prints each parent one too high, which makes the first frame its own parent.
        self.excess = int(self._field("StackFrames", 1, "parent_frame_id") == 1)
        self.stacks: dict[int, tuple[str | None, list[str]]] = {}

    def notes(self, text: str) -> dict[str, Value]:
        """The metadata, with `source` for the position whichever way the version gives it."""
        metadata = attribute_value("metadata", text)
        if not isinstance(metadata, dict):
            return {"metadata": metadata} if metadata else {}
        notes: dict[str, Value] = metadata
        if "source_file" in notes and "source_line" in notes:
            notes["source"] = f"{notes.pop('source_file')!s}:{notes.pop('source_line')!s}"
        if isinstance(frame := notes.get("stack_frame_id"), int):
            if frame not in self.stacks:
                self.stacks[frame] = self._stack(frame)
            source, stack = self.stacks[frame]
            if source:
                del notes["stack_frame_id"]
                notes.update(source=source, stack=list(stack))
        return notes

    def _stack(self, frame: int) -> tuple[str | None, list[str]]:
        """`file:line` of the frame, and a line for it and each of its callers."""
        source = None
        stack: list[str] = []
        while location := self._field("StackFrames", frame, "file_location_id"):
            if len(stack) == MAX_FRAMES:
                stack.append("...")
                break
            file, function, line, column = (
                self._field("FileLocations", location, key)
                for key in ("file_name_id", "function_name_id", "line", "column")
            )
            position = f"{self._name('FileNames', file)}:{line}"
            source = source or position
            stack.append(f"{position}:{column} in {self._name('FunctionNames', function)}")
            parent = self._field("StackFrames", frame, "parent_frame_id") - self.excess
            frame = parent if parent < frame else 0
        return source, stack

    def _field(self, table: str, number: int, key: str) -> int:
        """0 for what is missing, as in XLA."""
        row = self.tables.get(table, {}).get(number)
        value = row.get(key) if isinstance(row, dict) else None
        return value if isinstance(value, int) else 0

    def _name(self, table: str, number: int) -> str:
        return str(self.tables.get(table, {}).get(number, "?"))
