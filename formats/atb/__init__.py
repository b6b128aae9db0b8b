"""Graph operations of Huawei's Ascend Transformer Boost: three kinds of JSON, and logs."""

from typing import Any

from irdump.formats.atb.rules import RULES
from irdump.model import Module
from irdump.plugin.interfaces import Adapter
from irdump.plugin.source import Source

_LOG_MARKS = (b", internalTensorNum:", b" runner graph:", b"] json string:{")


def _is_graph(document: dict[str, Any]) -> bool:
    is_model = "modelName" in document and ("nodes" in document or "inTensors" in document)
    return is_model or "inTensorNum" in document or {"opName", "opType"} <= document.keys()


def detect(source: Source) -> bool:
    if source.is_binary:
        return False
    if _is_graph(source.json):
        return True
    return any(source.data.find(mark, 0) >= 0 for mark in _LOG_MARKS)


def read(source: Source) -> Module:
    if _is_graph(source.json):
        from irdump.formats.atb.documents import read_document
        from irdump.formats.atb.empty_tensors import note_permissions

        return note_permissions(Module("atb", graphs=read_document(source.read_json(), source)))
    from irdump.formats.atb.log_graphs import read_log

    return Module("atb", graphs=read_log(source))


def explain(source: Source) -> str | None:
    if source.json.keys() >= {"name", "type", "children"}:
        return (
            "looks like msit's model_tree.json, a tree of PyTorch modules with no tensors;"
            " ATB's graphs are the JSON files in the dump's `model` and `layer` folders"
        )
    return None


ADAPTER = Adapter(
    "ATB graphs: raw, layer and model JSON, and logs",
    detect,
    read,
    rules=RULES,
    explain=explain,
)
