"""TensorFlow Lite (LiteRT) models, and Circle, which is Samsung ONE's extension of that schema."""

from collections.abc import Iterable

from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Finding, Runtime
from irdump.plugin.source import Source

_FORMATS = {b"TFL3": "tflite", b"CIR0": "circle"}


def detect(source: Source) -> bool:
    return source.head[4:8] in _FORMATS and source.is_binary


def read(source: Source) -> Module:
    from irdump.formats.tflite.graphs import read_model

    return read_model(source, _FORMATS.get(source.head[4:8], "tflite"))


def _check_scales(module: Module) -> Iterable[Finding]:
    from irdump.formats.tflite.rules import scale_findings

    return scale_findings(module)


ADAPTER = Adapter(
    "a TFLite (LiteRT) or Circle model",
    detect,
    read,
    rules={"quantization": _check_scales},
    runtime=Runtime("LiteRT", "ai_edge_litert", "litert", "irdump.formats.tflite.runtime"),
)
