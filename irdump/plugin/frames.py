"""What a compiler's log tells besides its dumps: its frames, and what became of an operation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from irdump.model import Module
from irdump.model.paths import ShortPaths
from irdump.notation.literals import printable


@dataclass(slots=True)
class Frame:
    """One piece of a program that was compiled by itself. `Adapter.dumps` may yield these too."""

    name: str
    """The `module` of its dumps."""
    location: str | None = None
    """The `file:line` of its first operation."""
    stages: dict[str, str] = field(default_factory=dict)
    """The name of each of its dumps, by the dump's number."""
    recompiled: list[str] = field(default_factory=list)
    """Why what had been compiled before would not do."""
    breaks: list[str] = field(default_factory=list)
    """Where and why the compiler had to end the graph."""


@dataclass(slots=True)
class Event:
    """Something that a pass did to the operation, or to the one that it replaced."""

    name: str
    """The pass."""
    dump: str
    what: str
    """`present` in the first dump, `made`, `moved`, `cloned`, `renamed`, `changed` or `gone`.

    From one stage of a frame to the next it is `lowered`, and in the end `runs`.
    """
    type: str
    operation: str | None
    """Its name from then on."""
    graph: str
    detail: str | None = None
    is_sure: bool = True


def frame_lines(frames: Iterable[Frame]) -> Iterator[str]:
    """Yield the list of the frames, as it is shown."""
    short, first = ShortPaths(Module()).text, dict[str, str]()
    for frame in frames:
        lines = [f"frame {frame.name}{f'  {frame.location}' if frame.location else ''}"]
        lines += [f"  recompiled: {reason}" for reason in frame.recompiled]
        # A break is logged again for each function that the call passes through.
        for reason in frame.breaks:
            is_new = first.setdefault(reason, frame.name) == frame.name
            lines.append(f"  graph break: {reason if is_new else f'as in frame {first[reason]}'}")
        stages = ", ".join(f"{number} {name}" for number, name in frame.stages.items())
        yield from (printable(short(line)) for line in [*lines, f"  {stages or 'no graph'}"])
