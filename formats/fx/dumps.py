"""The stages of each frame as dumps for `passes`."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial

from irdump.formats.fx.assembly import read_stage
from irdump.formats.fx.frames import IN_PYTHON, SCHEDULES, Stage, compilations
from irdump.formats.fx.trails import follow
from irdump.model import Module
from irdump.plugin.dumps import Dump
from irdump.plugin.frames import Frame
from irdump.plugin.source import Source


def dumps(source: Source) -> Iterator[Dump | Frame]:
    # A dump is opened again for the one after it, and is known again by its source.
    @lru_cache(maxsize=2)
    def opened(number: str) -> Source:
        return Source(name=source.name, live=read_stage(stages[number], source))

    stages = {stage.number: stage for frame in compilations(source) for stage in frame.stages}
    for frame in compilations(source):
        yield frame.listed()
        for earlier, stage in zip([None, *frame.stages], frame.stages, strict=False):
            yield Dump(
                stage.title,
                partial(opened, stage.number),
                stage.number,
                file=stage.parts[0].file or source.name,
                module=frame.name,
                is_first=not earlier or earlier.aside != stage.aside,
                census=_scheduled if stage.name in SCHEDULES else None,
                translation=_translation(earlier, stage) if earlier else None,
                follow=partial(follow, frame, source),
            )


def _translation(earlier: Stage, stage: Stage) -> str | None:
    """Return what the stage does, or None where a diff with the earlier one tells that."""
    if stage.name == earlier.name or (earlier.name, stage.name) == ("joint", "aot"):
        return None
    if stage.name == "joint":
        return "decomposed, with the backward pass added"
    if stage.name == "kernels":
        return "written as calls of kernels"
    if stage.name in SCHEDULES and earlier.name not in SCHEDULES:
        return "lowered to loops and library calls"
    if stage.name == "aot" or (earlier.name in IN_PYTHON) != (stage.name in IN_PYTHON):
        return "decomposed into functional ATen operators"
    if stage.lacks_backward and not earlier.lacks_backward:
        return "only the forward pass: torch compiles the backward pass when it first runs"
    return None


def _scheduled(module: Module) -> Counter[str]:
    """Return a schedule's nodes by type. A fused kernel is one, without the loops inside it."""
    graphs = (graph for graph in module.graphs if graph.name in ("main", "backward"))
    return Counter(operation.type for graph in graphs for operation in graph.operations)
