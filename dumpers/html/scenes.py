"""The picture of each closed part: its nodes, the edges between them, and its ports.

A link between two operations climbs from both ends until they meet in one picture. There it is an
edge. In each picture on the way it leaves a port:

    main:       [attention] --%7--> [output]
    attention:  MatMul --> (%7 to output)
    output:     (%7 from attention) --> Add
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from irdump.dumpers.html.document import Facts
from irdump.dumpers.html.faces import Face, block_face, label_width, port_face
from irdump.dumpers.html.layouts import Sketch
from irdump.dumpers.html.records import Records
from irdump.dumpers.pictures.numbering import Numbered
from irdump.dumpers.pictures.parts import Node, Part
from irdump.model.index import present

# With more ports than this, those that touch the same nodes become one.
_MOST_SINGLE_PORTS = 8
_MOST_PORTS = 80


@dataclass(slots=True)
class Port:
    nodes: set[int] = field(default_factory=set)
    others: dict[Node | None, None] = field(default_factory=dict)
    """What lies at the far end, in the picture where the link is an edge."""


@dataclass(slots=True)
class Scene:
    part: Part
    depth: int
    edges: dict[tuple[int, int], dict[int, None]] = field(default_factory=dict)
    entries: dict[int, Port] = field(default_factory=dict)
    exits: dict[int, Port] = field(default_factory=dict)


class Place(NamedTuple):
    """A node of a scene."""

    scene: Scene
    node: int


class Scenes:
    """The scenes of one graph."""

    def __init__(self, numbered: Numbered, records: Records, faces: list[Face]) -> None:
        """`faces` are those of the operations, by their index."""
        self.numbered, self.records, self.faces = numbered, records, faces
        outside = Place(Scene(numbered.root, -1), 0)
        self.places: dict[Node | None, Place] = {None: outside}
        self.scenes = [Scene(numbered.root, 0)]
        for scene in self.scenes:
            for at, node in enumerate(scene.part.nodes):
                self.places[node] = Place(scene, at)
                if isinstance(node, Part):
                    self.scenes.append(Scene(node, scene.depth + 1))
        flow = numbered.flow
        for operand_id in present(numbered.graph.inputs):
            if operand_id not in flow.constants and flow.source(operand_id, 0) is None:
                self.scenes[0].entries.setdefault(operand_id, Port())
        for link in flow.links:
            self._connect(*link)

    def _connect(self, operand_id: int, source: Node | None, target: Node | None) -> None:
        crossed: list[tuple[Port, bool]] = []
        start, end = self.places[source], self.places[target]
        while start.scene is not end.scene:
            is_exit = start.scene.depth >= end.scene.depth
            scene, node = start if is_exit else end
            ports = scene.exits if is_exit else scene.entries
            port = ports.get(operand_id) or ports.setdefault(operand_id, Port())
            port.nodes.add(node)
            crossed.append((port, is_exit))
            around = scene.part if scene.depth else None
            source, target = (around, target) if is_exit else (source, around)
            start, end = self.places[source], self.places[target]
        if source is not None:
            start.scene.edges.setdefault((start.node, end.node), {})[operand_id] = None
        elif not crossed:
            self.scenes[0].exits.setdefault(operand_id, Port())
        for port, is_exit in crossed:
            port.others[target if is_exit else source] = None

    def pictures(self) -> Iterator[tuple[Scene, Facts, Sketch]]:
        """Yield each scene for the page, and its shape for Graphviz. Groups have no picture."""
        for scene in self.scenes:
            if scene.part.kind != "copies":
                yield scene, *self._picture(scene)

    def _picture(self, scene: Scene) -> tuple[Facts, Sketch]:
        numbers = self.numbered.values
        drawn = [self._node(node) for node in scene.part.nodes]
        edges = [(*ends, list(operand_ids)) for ends, operand_ids in sorted(scene.edges.items())]
        for ports, is_exit in ((scene.entries, False), (scene.exits, True)):
            for operand_ids in _bundled(ports):
                touching: dict[int, list[int]] = {}
                for operand_id in operand_ids:
                    for node in ports[operand_id].nodes:
                        touching.setdefault(node, []).append(operand_id)
                edges += [
                    (node, len(drawn), carried) if is_exit else (len(drawn), node, carried)
                    for node, carried in sorted(touching.items())
                ]
                values = [numbers[operand_id] for operand_id in operand_ids]
                face = self._port_face(operand_ids, ports, is_exit)
                drawn.append(
                    ({"target": f"v{values[0]}", "values": values, "isExit": is_exit}, face)
                )
        labelled: set[tuple[int, int]] = set()
        lines = []
        for source, target, operand_ids in edges:
            values = [numbers[operand_id] for operand_id in operand_ids]
            label = "" if (source, values[0]) in labelled else self._label(values)
            labelled.add((source, values[0]))
            lines.append((source, target, values, label))
        nodes = [facts | {"face": self.records.faces[face]} for facts, face in drawn]
        sketch = Sketch(
            heights=tuple(face.height for _, face in drawn),
            edges=tuple((source, target) for source, target, _ in edges),
            widths=[face.width for _, face in drawn],
            labels=[label_width(label) for *_, label in lines],
        )
        return {"nodes": nodes, "edges": lines}, sketch

    def _node(self, node: Node) -> tuple[Facts, Face]:
        numbered = self.numbered
        if isinstance(node, int):
            at = numbered.first_operation + node
            return {"target": f"o{at}"}, self.faces[self.records.operations[at]["face"]]
        copies = len(node.parts) if node.kind == "copies" else 0
        return {"target": f"b{numbered.parts[node]}"}, block_face(numbered.titles[node], copies)

    def _label(self, values: list[int]) -> str:
        label: str = self.records.values[values[0]]["label"]
        if len(values) == 1:
            return label
        return f"{label} +{len(values) - 1:,}" if label else f"{len(values):,} values"

    def _port_face(self, operand_ids: list[int], ports: dict[int, Port], is_exit: bool) -> Face:
        value = self.records.values[self.numbered.values[operand_ids[0]]]
        others = [other for operand_id in operand_ids for other in ports[operand_id].others]
        inside = list(dict.fromkeys(other for other in others if other is not None))
        title = f"%{value['id']}"
        if inside:
            more = f" +{len(inside) - 1}" if inside[1:] else ""
            note = f"{'to' if is_exit else 'from'} {self._name(inside[0])}{more}"
        else:
            title = value.get("name") or title
            note = "output" if is_exit else value.get("role", "undefined")
        return port_face(f"{title} +{len(operand_ids) - 1:,}" if operand_ids[1:] else title, note)

    def _name(self, node: Node) -> str:
        if isinstance(node, Part):
            return node.name
        return self.records.numbering.costs.dialect.title(self.numbered.graph.operations[node])


def _bundled(ports: dict[int, Port]) -> list[list[int]]:
    """Return the operands of each port to draw, in an order that equal blocks share."""
    if len(ports) < 2:
        return [[operand_id] for operand_id in ports]
    ordered = sorted(ports, key=lambda operand_id: sorted(ports[operand_id].nodes))
    if len(ports) <= _MOST_SINGLE_PORTS:
        return [[operand_id] for operand_id in ordered]
    bundles: dict[frozenset[int], list[int]] = {}
    for operand_id in ordered:
        bundles.setdefault(frozenset(ports[operand_id].nodes), []).append(operand_id)
    return list(bundles.values()) if len(bundles) <= _MOST_PORTS else [ordered]
