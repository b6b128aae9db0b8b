"""The tensors between layers. Equal names are the edges, and one name can have several types."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from irdump.decoding.json_fields import items, optional, required
from irdump.model import Graph, GraphBuilder, Operand, Shape, dtype_name, element_count

_DTYPE = re.compile(
    r"(?i)\b(b?fp?[0-9]+|u?int[0-9]+|b?float[0-9]*|half|double|bool|e8m0|(float|double)complex)\b"
)
_OWN_NAMES = {
    "fp8": "f8e4m3fn",
    "fp4": "f4e2m1",
    "e8m0": "f8e8m0",
    "floatcomplex": "c64",
    "doublecomplex": "c128",
}


class Tensor(NamedTuple):
    """A tensor as one layer reads or writes it."""

    name: str
    dtype: str | None
    shape: Shape | None
    layout: str | None
    location: str | None


def dtype_in(text: str) -> str | None:
    """Return `f16` for `Row major linear FP16 format`, and for `Half`."""
    match = _DTYPE.search(text)
    return (_OWN_NAMES.get(match[0].lower()) or dtype_name(match[0])) if match else None


def read_tensors(layer: dict[str, Any], key: str, place: str) -> list[Tensor]:
    return [
        _tensor(stated, f"{place}.{key}[{position}]")
        for position, stated in enumerate(items(layer, key, dict, place))
    ]


def _tensor(stated: dict[str, Any], place: str) -> Tensor:
    both = optional(stated, "Format/Datatype", str, place) or ""
    layout = optional(stated, "Format", str, place) or both
    sizes = [None if size == -1 else size for size in items(stated, "Dimensions", int, place)]
    return Tensor(
        required(stated, "Name", str, place),
        dtype_in(optional(stated, "Datatype", str, place) or both),
        tuple(sizes) if "Dimensions" in stated else None,
        None if _DTYPE.fullmatch(layout) else layout or None,
        optional(stated, "Location", str, place),
    )


class Tensors:
    """Gives each name one operand, and a view for each other type that it is read in.

    Reshapes and concatenations take no layer. A reshape is a read with other dimensions, and a
    concatenation is several layers that write to one name, each with the dimensions of its part:

        a copy -> cat [1,3]      b copy -> cat [1,61]      cat [1,64] -> next layer
    """

    def __init__(self, graph: Graph, reads: list[Tensor], writes: list[Tensor]) -> None:
        self.builder: GraphBuilder[str | Tensor] = GraphBuilder(graph, spell=_name)
        self.reads, self.writes = _by_name(reads), _by_name(writes)
        graph.single_assignment = len(self.writes) == len(writes)

    def whole(self, name: str) -> Operand:
        """Return the operand of that name."""
        return self.builder.find(name) or self._define(name, self._whole_type(name))

    def read(self, tensor: Tensor) -> Operand:
        """Return the operand of that name, or the view of it that has this type."""
        whole = self.whole(tensor.name)
        # The graph compiler's layers state no layout.
        is_alike = tensor.layout in (None, whole.layout) or whole.layout is None
        if is_alike and (tensor.dtype, tensor.shape) == (whole.dtype, whole.shape):
            return whole
        view = self.builder.find(tensor) or self._define(tensor, tensor)
        view.view_of = whole.id
        return view

    def _whole_type(self, name: str) -> Tensor:
        reads, writes = self.reads.get(name, []), self.writes.get(name, [])
        if len(writes) == 1:
            return writes[0]
        largest = max([*writes, *reads], key=lambda tensor: element_count(tensor.shape) or 0)
        # Parts that nothing reads together do not tell along which axis they lie.
        is_known = not writes or any(tensor.shape == largest.shape for tensor in reads)
        return largest if is_known else largest._replace(shape=None)

    def _define(self, key: str | Tensor, tensor: Tensor) -> Operand:
        operand = Operand(0, None, tensor.dtype, tensor.shape, layout=tensor.layout)
        if tensor.location not in (None, "Device"):
            operand.notes["Location"] = tensor.location
        return self.builder.define(key, operand)


def _name(key: str | Tensor) -> str:
    return key if isinstance(key, str) else key.name


def _by_name(tensors: list[Tensor]) -> dict[str, list[Tensor]]:
    namesakes = defaultdict(list)
    for tensor in tensors:
        namesakes[tensor.name].append(tensor)
    return dict(namesakes)
