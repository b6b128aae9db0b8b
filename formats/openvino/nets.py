"""A whole file, as `src/core/xml_util` of OpenVINO 2024.6 to 2026.5 writes it (IR version 11)."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from irdump.errors import ReadError
from irdump.formats.frameworks.onnx_names import Scopes
from irdump.formats.openvino import execution
from irdump.formats.openvino.bodies import bodies, port_maps
from irdump.formats.openvino.constants import Constants
from irdump.formats.openvino.document import integer, parse
from irdump.formats.openvino.graphs import GraphReader
from irdump.formats.openvino.layers import Layer, read_layers
from irdump.formats.openvino.scopes import set_scopes
from irdump.formats.openvino.values import runtime_info
from irdump.limits import MAX_GRAPH_DEPTH
from irdump.model import Graph, Module, UniqueNames
from irdump.model.index import present
from irdump.plugin.source import Source

_OLDEST, _NEWEST = 10, 11


class Part(NamedTuple):
    """The net or a body."""

    graph: Graph
    layers: dict[int, Layer]
    bodies: list[tuple[Layer, str, "Part"]]
    """Each with the layer that holds it, and its role there."""
    depth: int


def read_net(source: Source) -> Module:
    net = parse(source)
    version = integer(net.get("version"), "the version", "<net>")
    if version < _OLDEST:
        raise ReadError(f"is IR version {version}, from before 2020; convert the model with `ovc`")
    if version > _NEWEST:
        source.warn(f"is IR version {version}, and is read as version {_NEWEST}")
    parts = _parts(net, source)
    is_executed = any("execOrder" in layer.data for layer in parts[0].layers.values())
    constants, scopes = Constants(source), Scopes()
    # Bodies come first, as they tell whether a result of their layer is a scalar.
    for part in reversed(parts):
        part.graph.kind = "lowered" if is_executed else "plain"
        reader = GraphReader(part.graph, part.layers, constants, is_executed)
        reader.read({layer.id for layer, _, body in part.bodies if _has_open_rank(body.graph)})
        for layer, role, body in part.bodies:
            if (operation := reader.operations.get(layer.id)) is None:
                raise ReadError(f"a {layer.type} cannot have a body", layer.place)
            operation.subgraphs[role] = body.graph.name
            operation.attrs |= port_maps(layer, role, body.layers)
        if source.origins:
            set_scopes(part.graph, scopes)
        if is_executed:
            _note_other_times(part, reader)
    module = Module("openvino", None, {"ir_version": version}, [part.graph for part in parts])
    constants.ties.name_shared(module)
    _set_runtime_info(module, net)
    return module


def _parts(net: Element, source: Source) -> list[Part]:
    """Return the net and then its bodies, each after the graph that holds it."""
    names = UniqueNames()
    parts = [Part(Graph(names.take(net.get("name") or "main")), read_layers(net, source), [], 0)]
    for part in parts:
        for layer in part.layers.values():
            for role, element in bodies(layer):
                if part.depth >= MAX_GRAPH_DEPTH:
                    raise ReadError(f"nests graphs deeper than the limit of {MAX_GRAPH_DEPTH}")
                layers = read_layers(element, source)
                parts.append(Part(Graph(names.take(role)), layers, [], part.depth + 1))
                part.bodies.append((layer, role, parts[-1]))
    return parts


def _has_open_rank(graph: Graph) -> bool:
    return any(graph.operands[output].shape is None for output in present(graph.outputs))


def _note_other_times(part: Part, reader: GraphReader) -> None:
    """Keep the times of the layers that became operands, which a device spends on copies."""
    others = [layer for layer in part.layers.values() if layer.id not in reader.operations]
    if total := sum(execution.seconds(layer) or 0 for layer in others):
        part.graph.notes["input_and_output_seconds"] = total


def _set_runtime_info(module: Module, net: Element) -> None:
    stated = net.find("rt_info")
    module.notes = {} if stated is None else runtime_info(stated)
    for key in ("Runtime_version", "OpenVINO Runtime"):
        if isinstance(version := module.notes.get(key), str):
            module.producer = f"OpenVINO {version}"
            del module.notes[key]
