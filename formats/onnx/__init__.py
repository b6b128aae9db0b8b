"""ONNX models, from a file or a live `onnx.ModelProto`."""

from collections.abc import Iterable
from functools import partial

from irdump.decoding.protobuf.wire import LENGTH, VARINT, field_at
from irdump.errors import ReadError
from irdump.model import Module
from irdump.plugin.interfaces import Adapter, Finding, Runtime
from irdump.plugin.source import Source

_IR_VERSION, _PRODUCER, _GRAPH = 1 << 3 | VARINT, 2 << 3 | LENGTH, 7 << 3 | LENGTH
_MODEL_TAGS = {_IR_VERSION, 5 << 3 | VARINT} | {
    number << 3 | LENGTH for number in (2, 3, 4, 6, 7, 8, 14, 20, 25, 26)
}
_GRAPH_OPENINGS = {number << 3 | LENGTH for number in (1, 2, 5, 10, 11, 12, 13, 14, 15)}
_LONGEST_PRODUCER = 255


def detect(source: Source) -> bool:
    return source.holds("onnx", "ModelProto") or (_opens_as_model(source.head) and source.is_binary)


def _opens_as_model(head: bytes) -> bool:
    """Return whether the fields that lead up to the graph are a model's. ONNX has no signature."""
    position = 0
    try:
        while position < len(head):
            tag, start, position = field_at(head, position)
            if tag == _GRAPH and start < min(position, len(head)):
                return head[start] in _GRAPH_OPENINGS
            # A SavedModel and a Core ML model also open with a version, and then a long field 2.
            if tag not in _MODEL_TAGS or (
                tag == _PRODUCER and position - start > _LONGEST_PRODUCER
            ):
                return False
    except ReadError:
        return False
    # A long doc string or the end of the file came first.
    return len(head) > 2 and head[0] == _IR_VERSION


def read(source: Source) -> Module:
    from irdump.formats.onnx.modules import read_module

    return read_module(source)


def _own_rule(rule: str, module: Module) -> Iterable[Finding]:
    from irdump.formats.onnx import rules

    return rules.RULES[rule](module)


ADAPTER = Adapter(
    "an ONNX model",
    detect,
    read,
    {},
    {
        rule: partial(_own_rule, rule)
        for rule in ("duplicate_name", "shadowed_name", "declared_type", "ir_version")
    },
    runtime=Runtime("onnxruntime", "onnxruntime", "onnxruntime", "irdump.formats.onnx.runtime"),
)
