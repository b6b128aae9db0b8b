"""Turns the tensor names of layer and model JSON back into ATB's ids."""

from collections import Counter
from typing import Any

from irdump.decoding.json_fields import items
from irdump.formats.atb.graphs import add_tensor
from irdump.model import Graph, Operand, Operation

LISTS = {
    "input": "inTensors",
    "output": "outTensors",
    "internal": "internalTensors",
    "weight": "weightTensors",
    "kCache": "kCacheTensors",
    "vCache": "vCacheTensors",
}
"""Each kind of tensor as names spell it, and its list, in the order of their ids."""


class NamedTensors:
    """The tensors of one graph.

    A nested graph uses its caller's names, so one name can fill several slots: inputs that
    share a placeholder, or the input and the output of a call that works in place.
    """

    def __init__(self, graph: Graph, owner: dict[str, Any], place: str) -> None:
        self.graph = graph
        self.ids: dict[str, int] = {}
        self.unwritten: dict[str, list[int]] = {}
        self.is_ambiguous = False
        self.input_slots = Counter(items(owner, "inTensors", str, place))
        for kind, key in LISTS.items():
            for name in items(owner, key, str, place):
                operand_id = self._add(name, kind)
                if kind == "output":
                    self.unwritten.setdefault(name, []).append(operand_id)
        for slots in self.unwritten.values():
            slots.reverse()

    def wire(self, operation: Operation, node: dict[str, Any], place: str) -> None:
        for name in items(node, "inTensors", str, place):
            self.is_ambiguous |= self.input_slots[name] > 1
            operation.inputs.append(self._id(name))
        for name in items(node, "outTensors", str, place):
            if slots := self.unwritten.get(name):
                self.ids[name] = slots.pop()
            operation.outputs.append(self._id(name))

    def _id(self, name: str) -> int:
        return self.ids[name] if name in self.ids else self._add(name, "internal")

    def _add(self, name: str, kind: str) -> int:
        operand = Operand(len(self.graph.operands), name)
        add_tensor(self.graph, operand, kind)
        self.ids.setdefault(name, operand.id)
        return operand.id


def lists_from_names(model: dict[str, Any]) -> dict[str, list[str]]:
    """Return the lists of tensors that a trimmed model lacks, from names like `Bloom_weight_7`."""
    names = {
        name
        for at, node in enumerate(items(model, "nodes", dict, ""))
        for key in ("inTensors", "outTensors")
        for name in items(node, key, str, f"nodes[{at}]")
    }
    in_order = sorted(names, key=lambda name: (len(name), name))
    prefixes = {key: f"{model['modelName']}_{kind}_" for kind, key in LISTS.items()}
    return {
        key: [name for name in in_order if name.startswith(prefix)]
        for key, prefix in prefixes.items()
    }
