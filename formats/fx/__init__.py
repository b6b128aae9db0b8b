"""What `torch.compile` prints: FX graphs, Inductor's schedules, and the code that calls kernels."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Option
from irdump.plugin.source import Source

if TYPE_CHECKING:
    from irdump.plugin.dumps import Dump
    from irdump.plugin.frames import Frame


def detect(source: Source) -> bool:
    from irdump.formats.fx.frames import compilations

    return bool(compilations(source))


def read(source: Source, dump: str | int | None = None) -> Module:
    from irdump.formats.fx.frames import chosen

    stage = chosen(source, None if dump is None else str(dump))
    if stage.lacks_backward:
        source.warn(f"has {stage.name} for the forward pass only; backward() had not run yet")

    from irdump.formats.fx.assembly import read_stage

    return read_stage(stage, source)


def _dumps(source: Source) -> Iterable["Dump | Frame"] | None:
    from irdump.formats.fx.frames import compilations

    # A file of one graph is one dump like any other, in a row of files.
    if all(frame.is_bare for frame in compilations(source)):
        return None
    from irdump.formats.fx.dumps import dumps

    return dumps(source)


ADAPTER = Adapter(
    "torch.compile: printed FX graphs, TORCH_LOGS, TORCH_TRACE and torch_compile_debug/",
    detect,
    read,
    options={"dump": Option(str, "The graph of a log to read.", "N|FRAME:STAGE")},
    dumps=_dumps,
)
