"""Tells which blocks are equal, whatever the order of their operations in the file.

A block is a small graph whose nodes are its own operations and its inner blocks. Written out node
by node, with each edge as the place of its producer, it is a text that holds the whole structure:

    0: MatMul(outside 0)    1: Relu(0)    2: Add(1, outside 0)

Equal texts mean equal blocks, so unequal blocks never fold. Most copies list their operations in
the same order, and their texts agree at once. Where the labels agree and the texts do not, the
nodes of both are sorted by what surrounds them, and the texts are compared again.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from irdump.model.names import Numbers
from irdump.structure.blocks.wiring import Edge
from irdump.structure.symmetry import distinguish

_MOST_SORTED_NODES = 5000

Reference = tuple[int, int, int]
"""A node, an operation inside it and a result of that; or -1 and the number of an outside value."""
Text = tuple[tuple[int, tuple[Reference, ...]], ...]


class Node(NamedTuple):
    """An operation, or a block that has been signed."""

    label: int
    inputs: Sequence[Edge]
    positions: Sequence[int]


class Signatures:
    """Gives equal blocks one number, and lists the nodes of each in the order of the first."""

    def __init__(self, numbers: Numbers[Hashable]) -> None:
        self._numbers = numbers
        self._known: dict[Text, tuple[int, list[int] | None]] = {}
        self._first_with_labels: dict[tuple[int, ...], Text | None] = {}
        self._sorted: dict[Text, tuple[int, list[int]]] = {}

    def sign(self, nodes: list[Node]) -> tuple[Node, list[int] | None]:
        """Return the block as a node, and the new order of its nodes if they need one."""
        text, inputs = _written(nodes)
        signature, order = self._known.get(text) or self._learn(text)
        if order:
            nodes = [nodes[at] for at in order]
            _, inputs = _written(nodes)
        return Node(signature, inputs, [at for node in nodes for at in node.positions]), order

    def _learn(self, text: Text) -> tuple[int, list[int] | None]:
        learnt: tuple[int, list[int] | None] = self._numbers["block", len(self._known)], None
        labels = tuple(sorted(label for label, _ in text))
        if labels not in self._first_with_labels:
            self._first_with_labels[labels] = text
        elif len(text) <= _MOST_SORTED_NODES:
            if first := self._first_with_labels[labels]:
                self._first_with_labels[labels] = None
                self._match(first, self._known[first][0])
            learnt = self._match(text, learnt[0])
        self._known[text] = learnt
        return learnt

    def _match(self, text: Text, signature: int) -> tuple[int, list[int]]:
        """Return the signature of the first block that sorts to this text, and its order."""
        order = _sorted_nodes(text)
        signature, first_order = self._sorted.setdefault(
            _reordered(text, order), (signature, order)
        )
        return signature, [own for _, own in sorted(zip(first_order, order, strict=True))]


def _written(nodes: list[Node]) -> tuple[Text, list[Edge]]:
    """Return the text of a block, and the values that it takes from outside, in order of use."""
    places = {
        position: (at, offset)
        for at, node in enumerate(nodes)
        for offset, position in enumerate(node.positions)
    }
    outside = Numbers[Edge]()
    text = []
    for label, inputs, _ in nodes:
        references = []
        for edge in inputs:
            if place := places.get(edge[0]):
                references.append((*place, edge[1]))
            else:
                references.append((-1, outside[edge], 0))
        text.append((label, tuple(references)))
    return tuple(text), list(outside)


def _sorted_nodes(text: Text) -> list[int]:
    """Return the nodes in an order that only their labels and their edges decide."""
    edges = (
        (at, hash((slot, *result)), node)
        for at, (_, references) in enumerate(text)
        for slot, (node, *result) in enumerate(references)
        if node >= 0
    )
    colours = distinguish({at: label for at, (label, _) in enumerate(text)}, edges)
    return sorted(colours, key=colours.__getitem__)


def _reordered(text: Text, order: list[int]) -> Text:
    places = {node: at for at, node in enumerate(order)}
    outside = Numbers[int]()
    return tuple(
        (
            label,
            tuple(
                (places[node], offset, slot) if node >= 0 else (-1, outside[offset], 0)
                for node, offset, slot in references
            ),
        )
        for label, references in map(text.__getitem__, order)
    )
