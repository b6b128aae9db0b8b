"""Sorts the records of a log into frames and their stages, and chooses one of those."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import count

from irdump.errors import NotAGraphError, SeveralGraphsError, UsageError
from irdump.formats.fx.excerpts import Excerpt
from irdump.formats.fx.records import (
    BREAK,
    PROVENANCE,
    RECOMPILATION,
    Record,
    break_reason,
    recompilation_reasons,
    records,
)
from irdump.model import UniqueNames
from irdump.notation.literals import counted, quote
from irdump.plugin.frames import Frame, frame_lines
from irdump.plugin.source import Source

IN_PYTHON = ("dynamo", "before_pre_grad", "pre_grad")
"""The stages that still have the calls of the user's code."""
SCHEDULES = ("pre_fusion", "post_fusion")
# Where no stage is asked for. The first of these has the backward pass, and source lines.
_PREFERRED = ("aot", "post_grad", "joint", "dynamo", "kernels", "post_fusion")


@dataclass(slots=True)
class Stage:
    name: str
    frame: "Compilation"
    parts: list[Excerpt]
    """One graph, or the forward and the backward one."""
    aside: str = ""
    """For a stage off the frame's main line: the branch or loop that it is for, or `abandoned`."""
    number: str = ""

    @property
    def title(self) -> str:
        return f"{self.name}.{self.aside}" if self.aside else self.name

    @property
    def lacks_backward(self) -> bool:
        """Whether Inductor has yet to compile a backward pass that AOTAutograd made."""
        aot = self.frame.only("aot")
        is_later = self.title in ("post_grad", *SCHEDULES, "kernels")
        return is_later and aot is not None and len(self.parts) < len(aot.parts)


@dataclass(slots=True)
class Compilation:
    """What a log has of one frame."""

    name: str
    stages: list[Stage] = field(default_factory=list)
    messages: list[Record] = field(default_factory=list)
    attempts: set[str] = field(default_factory=set)
    """Those of Dynamo's attempts that gave a graph."""
    abandoned: int = 0
    """How many stages came before the latest of those."""
    unpaired: dict[tuple[str, str], list[Stage]] = field(default_factory=dict)

    @property
    def is_bare(self) -> bool:
        """Whether it is one graph, of which nothing more is said."""
        return not self.name.strip("?") and len(self.stages) == 1 and not self.messages

    def only(self, name: str) -> Stage | None:
        """Return the stage of that name, unless there are none or several."""
        stages = [stage for stage in self.stages if stage.title == name]
        return stages[0] if len(stages) == 1 else None

    def said(self, kind: str) -> list[Excerpt]:
        """Return the messages of that kind."""
        return [record.excerpt for record in self.messages if record.kind == kind]

    def add(self, record: Record) -> None:
        if record.kind in (BREAK, RECOMPILATION, PROVENANCE):
            self.messages.append(record)
            return
        if record.kind == "dynamo":
            # Dynamo starts again where a later stage asks it to.
            for stage in self.stages[self.abandoned :] if self.attempts else ():
                stage.aside = "abandoned"
            self.abandoned = len(self.stages)
            self.unpaired.clear()
            self.attempts.add(record.attempt)
        subgraph = _subgraph(record.excerpt) if record.kind in SCHEDULES else ""
        # Backward passes are compiled in the order in which they run, which is the reverse.
        waiting = self.unpaired.setdefault((record.kind, subgraph), [])
        if (
            waiting
            and record.excerpt.has("tangents_")
            and not waiting[-1].parts[0].has("tangents_")
        ):
            waiting.pop().parts.append(record.excerpt)
        else:
            self.stages.append(Stage(record.kind, self, [record.excerpt], subgraph))
            waiting.append(self.stages[-1])

    def listed(self) -> Frame:
        """Return what the list of frames says of it."""
        comment = self.stages[0].parts[0].line_from("# File: ") if self.stages else ""
        location = re.match(r".*?:[0-9]+", comment)
        recompiled = (
            reason for text in self.said(RECOMPILATION) for reason in recompilation_reasons(text)
        )
        return Frame(
            self.name,
            location[0] if location else None,
            {stage.number: stage.title for stage in self.stages},
            list(recompiled),
            list(dict.fromkeys(map(break_reason, self.said(BREAK)))),
        )


def _subgraph(schedule: Excerpt) -> str:
    """Return `true_graph_0` where the first node is `true_graph_0_op0`, and "" for `op0`."""
    first = re.search(r"(?m)^(\w+): ", schedule.text(1000))
    return re.split(r"(?:^|_)(?:op|buf)[0-9]", first[1], maxsplit=1)[0] if first else ""


def compilations(source: Source) -> list[Compilation]:
    """Return the frames in a text or a folder. They are kept, since detection asks first."""
    if compilations not in source.kept:
        if source.is_folder:
            from irdump.formats.fx.folders import in_folder

            source.kept[compilations] = _sorted(list(in_folder(source)))
        else:
            source.kept[compilations] = _sorted(records(source))
    frames: list[Compilation] = source.kept[compilations]
    return frames


def _sorted(logged: list[Record]) -> list[Compilation]:
    frames: list[Compilation] = []
    latest: dict[tuple[str, str], Compilation] = {}
    names = UniqueNames()
    for record in logged:
        frame = latest.get((record.process, record.frame))
        # Ids start again after a reset. Where there are none, a message precedes its graph.
        opens = record.kind == "dynamo" or (
            record.kind in (BREAK, RECOMPILATION) and not record.frame
        )
        if frame is None or (opens and record.attempt in frame.attempts):
            frame = latest[record.process, record.frame] = Compilation(
                names.take(record.frame or "?")
            )
            frames.append(frame)
        frame.add(record)
    numbers = count(1)
    for frame in frames:
        groups: dict[str, list[Stage]] = {"": []}
        for stage in frame.stages:
            groups.setdefault(stage.aside, []).append(stage)
        frame.stages = [stage for group in groups.values() for stage in group]
        for stage in frame.stages:
            stage.number = str(next(numbers))
    return frames


def chosen(source: Source, wanted: str | None) -> Stage:
    """Return the stage with that number, or the one that `FRAME:STAGE` or either part names."""
    frames = compilations(source)
    stages = [stage for frame in frames for stage in frame.stages]
    if not stages and frames:
        raise NotAGraphError(
            "tells of graph breaks or recompilations, which `irdump passes` lists, and holds no"
            " graph; add graph_code or aot_graphs to TORCH_LOGS"
        )
    if not stages:
        raise NotAGraphError("holds no graph that FX or Inductor printed")
    if wanted is not None and not (stages := [s for s in stages if _is_called(s, wanted)]):
        listing = "\n".join(frame_lines(frame.listed() for frame in frames))
        raise UsageError(f"{source.name}: no graph is {quote(wanted)}; there are\n{listing}")
    if len(stages) == 1:
        return stages[0]
    frame = stages[0].frame
    if all(stage.frame is frame for stage in stages):
        for name in ("kernels",) * source.is_profiled + _PREFERRED:
            if (stage := frame.only(name)) and any(stage is other for other in stages):
                if wanted is None:
                    others = ", ".join(f"{other.number} {other.title}" for other in stages)
                    source.warn(f"holds {others}; this is {stage.title}, and --dump chooses")
                return stage
    shown = {id(stage.frame) for stage in stages}
    listed = (frame.listed() for frame in frames if wanted is None or id(frame) in shown)
    fitting = "" if wanted is None else f" that are {quote(wanted)}"
    raise SeveralGraphsError(
        f"holds {counted(len(stages), 'graph')}{fitting}; choose with --dump N or FRAME:STAGE",
        excerpt="\n".join(frame_lines(listed)),
    )


def _is_called(stage: Stage, wanted: str) -> bool:
    def is_frame(pattern: str) -> bool:
        name = stage.frame.name
        return any(fnmatchcase(part, pattern) for part in (name, *name.split(".", 1)))

    frame, has_both, title = wanted.rpartition(":")
    if has_both:
        return title == stage.title and is_frame(frame)
    return wanted in (stage.number, stage.title) or is_frame(wanted)
