"""The autograd graph behind a live `torch.Tensor`."""

from collections.abc import Iterable, Mapping

from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source


def detect(source: Source) -> bool:
    return source.holds("torch", "Tensor")


def read(
    source: Source, parameters: Mapping[str, object] | Iterable[tuple[str, object]] = ()
) -> Module:
    """Return the graph. `parameters` names its leaves, as `model.named_parameters()` does."""
    from irdump.formats.autograd.walk import read_tensor

    return read_tensor(source, dict(parameters))


ADAPTER = Adapter(
    "the autograd graph of a live torch.Tensor", detect, read, options={"parameters": dict}
)
