"""The log of onert, the runtime of Samsung ONE, for inference and for training."""

from irdump.decoding.logs import without_colours
from irdump.errors import UsageError
from irdump.formats.native.graph_dumper import is_tagged
from irdump.model import Module
from irdump.notation.literals import quote
from irdump.plugin.interfaces import Adapter, Option
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    return is_tagged(without_colours(source.text))


def read(source: Source, stage: str = "after", model: Module | None = None) -> Module:
    from irdump.formats.onert.assembly import assemble

    if stage not in ("before", "after"):
        raise UsageError(f"there is no stage {quote(str(stage))}; use before or after")
    return assemble(source, stage, model)


ADAPTER = Adapter(
    "an onert log of inference or training",
    detect,
    read,
    {
        "stage": Option(str, "Before or after lowering.", "before|after"),
        "model": Option(Module, "Take names and types from this model."),
    },
)
