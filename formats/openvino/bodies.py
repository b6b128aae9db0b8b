"""The bodies of `Loop`, `TensorIterator` and `If`, and how their ports map to the layer's.

The file ties a port's id to a layer's id. Here both become positions, which `diff` can compare:

    <input external_port_id="3" internal_layer_id="1"/>      {outer=3, inner=1}
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from irdump.errors import ReadError
from irdump.formats.openvino.document import children, integer
from irdump.formats.openvino.layers import Layer
from irdump.formats.openvino.values import attribute
from irdump.model import Value

_ENDS = ("external_port_id", "internal_layer_id")
_PREFIXES = {"body": "", "then": "then_", "else": "else_"}


def bodies(layer: Layer) -> Iterator[tuple[str, Element]]:
    """Yield the role and the element of each graph inside the layer."""
    for role, prefix in _PREFIXES.items():
        if (body := layer.element.find(f"{prefix}body")) is not None:
            yield role, body


def port_maps(layer: Layer, role: str, inner: dict[int, Layer]) -> dict[str, Value]:
    """Return `input_map`, `output_map` and `back_edges` for the body of that role."""
    prefix = _PREFIXES[role]
    parameters, results = _positions(inner, "Parameter"), _positions(inner, "Result")
    maps: dict[str, Value] = {}
    for side, ports, ends in (
        ("input", layer.inputs, parameters),
        ("output", layer.outputs, results),
    ):
        entries = [tie for tie in children(layer.element, f"{prefix}port_map") if tie.tag == side]
        maps[f"{prefix}{side}_map"] = _ties(layer, entries, list(ports), ends)
    back_edges = [
        [_inner(layer, edge, "from-layer", results), _inner(layer, edge, "to-layer", parameters)]
        for edge in children(layer.element, "back_edges")
    ]
    return maps | {"back_edges": sorted(back_edges)} if back_edges else maps


def _positions(layers: dict[int, Layer], type: str) -> dict[int, int]:
    numbers = [layer.id for layer in layers.values() if layer.type == type]
    return {number: position for position, number in enumerate(numbers)}


def _ties(layer: Layer, entries: list[Element], ports: list[int], ends: dict[int, int]) -> Value:
    stated = [integer(entry.get(_ENDS[0]), _ENDS[0], layer.place) for entry in entries]
    positions = {port: position for position, port in enumerate(ports)}
    # Older releases give the positions of the outputs of an If in place of their ids.
    if layer.type == "If" and not positions.keys() >= set(stated):
        positions = {position: position for position in range(len(ports))}
    ties = []
    for entry, port in zip(entries, stated, strict=True):
        if port != -1 and port not in positions:
            raise ReadError(f"its port map names the port {port}, which it lacks", layer.place)
        order = positions.get(port, -1), _inner(layer, entry, _ENDS[1], ends)
        tie: dict[str, Value] = {} if port == -1 else {"outer": order[0]}
        tie["inner"] = order[1]
        tie |= {key: attribute(key, text) for key, text in entry.items() if key not in _ENDS}
        ties.append((order, tie))
    return [tie for _, tie in sorted(ties, key=lambda pair: pair[0])]


def _inner(layer: Layer, entry: Element, key: str, positions: dict[int, int]) -> int:
    number = integer(entry.get(key), key, layer.place)
    if number not in positions:
        cause = f"its {key} {number} is not the Parameter or Result of its body that it must be"
        raise ReadError(cause, layer.place)
    return positions[number]
