"""The layers of one graph, joined by its edges."""

from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from irdump.errors import ReadError
from irdump.formats.openvino.document import children, integer
from irdump.model import UNKNOWN_TYPE
from irdump.model.walks import postorder
from irdump.notation.literals import quote
from irdump.plugin.source import Source

Tensor = tuple[int, int]
"""The id of a layer, and that of one of its ports."""


@dataclass(slots=True)
class Layer:
    id: int
    type: str
    element: Element
    data: dict[str, str]
    inputs: dict[int, Tensor] = field(default_factory=dict)
    """By port, in order. A port that no edge leads to stands for itself."""
    outputs: dict[int, Element] = field(default_factory=dict)

    @property
    def name(self) -> str | None:
        return self.element.get("name") or None

    @property
    def place(self) -> str:
        return f"layer {self.id} {quote(self.name or '')}"


def read_layers(graph: Element, source: Source) -> dict[int, Layer]:
    """Return the layers of a net or a body by their ids, in the order of the file."""
    if graph.find("layers") is None:
        raise ReadError(f"<{graph.tag}> has no <layers>")
    layers: dict[int, Layer] = {}
    for element in children(graph, "layers"):
        layer = _layer(element)
        if layers.setdefault(layer.id, layer) is not layer:
            raise ReadError(f"two layers have the id {layer.id}", layer.place)
    joined: set[Tensor] = set()
    for position, edge in enumerate(children(graph, "edges")):
        start, start_port, end, end_port = [
            integer(edge.get(key), key, f"edge {position}")
            for key in ("from-layer", "from-port", "to-layer", "to-port")
        ]
        if end not in layers or end_port not in layers[end].inputs:
            target = f"input port {end_port} of layer {end}"
            source.warn_once("edge", f"left out an edge to {target}, which does not exist")
        elif (end, end_port) in joined:
            raise ReadError(f"two edges lead to its port {end_port}", layers[end].place)
        else:
            joined.add((end, end_port))
            layers[end].inputs[end_port] = start, start_port
    return layers


def _layer(element: Element) -> Layer:
    number = integer(element.get("id"), "its id", f"layer {quote(element.get('name', ''))}")
    data = element.find("data")
    type = element.get("type") or UNKNOWN_TYPE
    layer = Layer(number, type, element, {} if data is None else data.attrib)
    place = f"layer {number}"
    inputs, outputs = children(element, "input"), children(element, "output")
    input_ids = [integer(port.get("id"), "a port's id", place) for port in inputs]
    output_ids = [integer(port.get("id"), "a port's id", place) for port in outputs]
    # Negative, so that it is no output's id in a file that numbers each side from 0.
    layer.inputs = {port: (number, -1 - abs(port)) for port in input_ids}
    layer.outputs = dict(zip(output_ids, outputs, strict=True))
    if len(layer.inputs) + len(layer.outputs) < len(inputs) + len(outputs):
        raise ReadError("two of its ports have one id", layer.place)
    return layer


def producers_first(layers: dict[int, Layer]) -> list[Layer]:
    """Return the layers in the order of the file, but for moving a producer before its users."""

    def producers(number: int) -> list[int]:
        return [start for start, _ in layers[number].inputs.values() if start in layers]

    return [layers[number] for number in postorder(layers, producers)]
