"""One side of a comparison: its normal form as a graph for the matcher, and in a report's words."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import inf

import numpy as np

from irdump.analysis.compare.changes import Place
from irdump.analysis.compare.conversions.constants import sample
from irdump.errors import IrdumpError
from irdump.model import Graph, Operand, Operation, Value
from irdump.model.scopes import scope_text, shared_scope
from irdump.model.walks import postorder
from irdump.operators.meanings import Pooling, Product, Resize
from irdump.structure.net import Net
from irdump.transforms.normal.graphs import Normal
from irdump.transforms.normal.nodes import INPUT, UNKNOWN, Node, NoNormalForm, View

OUTPUT = "output"

_TERMS = {"contract": "matmul", "convolve": "convolution", "copy": "rearrangement"}
_CLIPS = {(0.0, inf): "relu", (0.0, 6.0): "relu6"}
_ANCHOR_LENGTH = 32
_LEAST_ANCHOR = 8
_ALIKE = 0.97


class Side:
    def __init__(self, normal: Normal, outputs: Sequence[View]) -> None:
        """Each output gets a node of its own, so that it is compared like any other edge."""
        self.normal = normal
        self.ends = [
            Node(OUTPUT, view.size, view.dtype, (view,), (("position", at),))
            for at, view in enumerate(outputs)
        ]
        roots = [*self.ends, *(effect.node for effect in normal.shared.effects)]
        self.nodes = list(postorder(roots, computed_operands))
        """Those that are no constants. The matcher knows each by its position here."""
        self.numbers = {node: number for number, node in enumerate(self.nodes)}

    def net(self, anchors: Mapping[View, str]) -> Net:
        """Return the dataflow. A constant is an operand of each reader's own."""
        operands = [Operand(number) for number in range(len(self.nodes))]
        operations = []
        # Layers look alike, so each node is told apart by its weight, or else by the next one.
        words: dict[Node, str] = {}
        for node in reversed(self.nodes if anchors else ()):
            own = [anchors[view] for view in node.operands if view in anchors]
            if word := min(own, default=words.get(node)):
                words[node] = word
                for above in computed_operands(node):
                    words[above] = min(word, words.get(above, word))
        for number, node in enumerate(self.nodes):
            inputs: list[int | None] = []
            for view in node.operands:
                inputs.append(self.numbers.get(view.node, len(operands)))
                if view.is_constant:
                    operands.append(
                        Operand(len(operands), role="constant", digest=anchors.get(view))
                    )
            attrs: dict[str, Value] = {name: str(value) for name, value in node.attrs}
            attrs["weight"] = None if node.kind == INPUT else words.get(node)
            # The steps of a recurrent layer multiply one input by one weight.
            attrs["start"] = node.operands[0].offset if node.kind == "contract" else None
            operations.append(Operation(number, node.kind, None, inputs, [number], attrs))
        outputs: list[int | None] = [self.numbers[end] for end in self.ends]
        return Net(
            Graph(outputs=outputs, operands=operands, operations=operations), True, False, {}
        )

    @cached_property
    def constants(self) -> list[View]:
        views = (view for node in self.nodes for view in node.operands if view.is_constant)
        return [view for view in dict.fromkeys(views) if view.distinct > 1]

    @cached_property
    def unsure(self) -> set[Node]:
        """The unknown nodes, and all that follow from one. How they lie is an accident."""
        nodes: set[Node] = set()
        for node in self.nodes:
            if node.kind == UNKNOWN or not nodes.isdisjoint(computed_operands(node)):
                nodes.add(node)
        return nodes

    def term(self, node: Node) -> str:
        """Return what a report calls the node."""
        meanings = [self.normal.meanings.get(origin.id) for origin in node.origins]
        constants = [view for view in node.operands if view.is_constant]
        if node.kind == UNKNOWN and node.origins:
            return node.origins[-1].type
        if any(isinstance(meaning, Resize) for meaning in meanings):
            return "resize"
        if node.kind == "clip":
            low, high = (self.normal.terms.uniform(view) or 0.0 for view in constants)
            return _CLIPS.get((low, high), "clip")
        if node.kind in ("add", "mul") and constants:
            array = constants[0].node.array
            if node.kind == "add" and array is not None and (array == -inf).any():
                return "mask"
            if constants[0].distinct > 1:
                return "bias" if node.kind == "add" else "scale"
            summed = node.operands[0].node
            if summed.kind == "reduce_sum" and summed.operands[0].node.kind == "power":
                return "epsilon"
        if node.is_constant:
            return "constant"
        return _TERMS.get(node.kind, node.kind)

    def facts(self, operations: Iterable[Operation]) -> dict[str, object]:
        """Return the settings of the source's operations, by name."""
        every = (self.normal.facts.get(operation.id, {}) for operation in operations)
        return {name: value for facts in every for name, value in facts.items()}

    def operations(self, node: Node) -> list[Operation]:
        """Return the source's operations for a node. The one that says most about it is last."""
        if node.kind == OUTPUT:
            return self.leading_to(node.operands[0].node)

        def says_most(origin: Operation) -> bool:
            return isinstance(self.normal.meanings.get(origin.id), Product | Pooling)

        return sorted(node.origins, key=says_most)

    def leading_to(self, node: Node) -> list[Operation]:
        """Return the operation that gave the node, or a later one whose settings left no node."""
        later = [at for at in self.passing.get(node, ()) if self.normal.facts.get(at.id)]
        return later[-1:] or (self.operations(node)[-1:] if node.kind != INPUT else [])

    @cached_property
    def passing(self) -> dict[Node, list[Operation]]:
        """For each node, the source's operations whose results are views of it."""
        passing: dict[Node, list[Operation]] = {}
        for operation in self.normal.graph.operations:
            for result in operation.outputs:
                if result in self.normal.views:
                    passing.setdefault(self.normal.views[result].node, []).append(operation)
        return passing

    def place(self, operations: Iterable[Operation], weights: Sequence[Operand] = ()) -> Place:
        """Return where those operations are. With weights, it names those in their place."""
        listed = list({id(operation): operation for operation in operations}.values())
        # A subgraph's weight has no id in the main graph.
        weights = [at for at in weights if self.normal.graph.operand(at.id) is at]
        ids = [] if weights else [operation.id for operation in listed]
        scopes = [operation.scope for operation in listed if operation.scope]
        scope = scope_text(shared_scope(scopes) or scopes[-1]) if scopes else None
        location = next((at.location for at in reversed(listed) if at.location), None)
        return Place(
            self.normal.graph.name, ids, [at.id for at in weights], scope or None, location
        )


def computed_operands(node: Node) -> list[Node]:
    return [view.node for view in node.operands if not view.is_constant]


def anchors(a: Side, b: Side) -> dict[View, str]:
    """Return a word for each weight. Weights that start alike, but for a factor, have the same."""
    groups: dict[int, tuple[list[View], list[object]]] = {}
    for view in (*a.constants, *b.constants):
        if view.distinct < _LEAST_ANCHOR or view.node.absence:
            continue
        try:
            first = sample(view, _ANCHOR_LENGTH)[:_ANCHOR_LENGTH].astype(np.float64)
        except (IrdumpError, NoNormalForm):
            continue
        if np.isfinite(first).all() and (first := first - first.mean()).any():
            views, rows = groups.setdefault(view.distinct, ([], []))
            views.append(view)
            rows.append(
                np.resize(first / np.linalg.norm(first), min(view.distinct, _ANCHOR_LENGTH))
            )
    words = {}
    for size, (views, rows) in groups.items():
        matrix = np.array(rows)
        for view, row in zip(views, matrix, strict=True):
            words[view] = f"{size}:{int(np.argmax(np.abs(matrix @ row) > _ALIKE))}"
    return words
