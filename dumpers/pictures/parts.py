"""The outline's blocks, arranged so that each makes a picture worth looking at.

A closed part is one node in its parent's picture and has a picture of its own. An open part has
none: its nodes are drawn among its parent's. Parts with next to nothing inside are open, and a
part with too many nodes is split into ranges:

    main                                    the picture of main
      embeddings
      encoder          open: one node       embeddings -> encoder/layer.{0..5} x 6 -> MatMul -> Add
        layer.{0..5}   copies
          layer.0 ...
      pooler           open: MatMul, Add
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from irdump.dumpers.pictures.flow import Flow
from irdump.model.walks import reach
from irdump.structure.blocks.trees import Block, folded

MOST_NODES = 150
"""In one picture. Graphviz lays out that many in a moment."""
_RANGE_NODES = 60
_MOST_OPEN_OPERATIONS = 3
_MOST_OPEN_IN_COPIES = 9
_MOST_UNFOLDED = 32
_FEWEST_STRAYS = 8
_BULK = 0.75
_MOST_NODES_UNWRAPPED = 40


@dataclass(slots=True, eq=False)
class Part:
    """A block, a group of equal blocks, or a range of a block that is too large."""

    name: str
    kind: Literal["block", "copies", "range"]
    operations: list[int] = field(default_factory=list)
    """The positions that lie directly in it."""
    parts: list["Part"] = field(default_factory=list)
    block: Block | None = None
    is_open: bool = False
    first: int = 0
    last: int = 0
    size: int = 0
    """How many drawn operations it holds."""
    nodes: list["int | Part"] = field(default_factory=list)
    """What its picture shows, in order: positions of operations, and closed parts."""

    @property
    def is_slight(self) -> bool:
        """Whether a picture of its own would show next to nothing."""
        is_flat = all(isinstance(node, int) for node in self.nodes)
        return len(self.nodes) <= (_MOST_OPEN_OPERATIONS if is_flat else 1)

    def walk(self) -> Iterator["Part"]:
        """Yield it and all the parts inside it, each before its own parts."""
        stack = [self]
        while stack:
            yield (part := stack.pop())
            stack += reversed(part.parts)

    def positions(self) -> list[int]:
        """Return all the positions inside it."""
        return [position for part in self.walk() for position in part.operations]


Node = int | Part


def titles(root: Part) -> dict[Part, str]:
    """Return each part's name, after any small open blocks around it: `encoder/layer.0`."""
    names = {root: root.name}
    prefixes = {root: ""}
    for part in root.walk():
        for child in part.parts:
            names[child] = prefixes[part] + child.name
            if not child.is_open:
                prefixes[child] = ""
            elif child.kind == "block" and child.is_slight:
                prefixes[child] = f"{names[child]}/"
            else:
                prefixes[child] = prefixes[part]
    return names


def part_tree(flow: Flow, tree: Block) -> Part:
    """Return the part that stands for all of the graph, given its tree of blocks."""
    root = _from_block(tree)
    root.name = flow.graph.name
    blocks = [root]
    for part in blocks:
        assert part.block
        for group in folded(part.block.blocks):
            copies = [_from_block(block) for block in group.blocks]
            part.parts.append(Part(group.name, "copies", [], copies) if copies[1:] else copies[0])
            blocks += copies
    for part in reversed(blocks):
        for child in part.parts:
            _decide(child, flow)
        _unfold_interleaved(part, flow)
        _gather(part, flow)
        _bundle_strays(part, flow)
        _split(part, flow)
    _unwrap(root)
    return root


def _unwrap(root: Part) -> None:
    """Open the blocks that hold nearly all of the graph, so that its first picture shows layers."""
    while blocks := [node for node in root.nodes if isinstance(node, Part)]:
        wrapper = max(blocks, key=lambda block: block.size)
        others = [node for node in root.nodes if node is not wrapper]
        is_crowded = others and len(others) + len(wrapper.nodes) > _MOST_NODES_UNWRAPPED
        if wrapper.kind != "block" or wrapper.size < _BULK * root.size or is_crowded:
            return
        wrapper.is_open = True
        root.nodes = sorted(others + wrapper.nodes, key=_first)


def _from_block(block: Block) -> Part:
    return Part(block.name, "block", list(block.operations), block=block)


def _first(node: Node) -> int:
    return node if isinstance(node, int) else node.first


def _last(node: Node) -> int:
    return node if isinstance(node, int) else node.last


def _shown(member: Node, flow: Flow) -> list[Node]:
    """Return the nodes that stand for an operation or a part in its parent's picture."""
    if isinstance(member, int):
        return [member] if flow.is_drawn[member] else []
    return member.nodes if member.is_open else [member]


def _gather(part: Part, flow: Flow) -> None:
    """Work out its nodes and its extent from its operations and parts."""
    members: list[Node] = [*part.operations, *part.parts]
    part.nodes = sorted((node for member in members for node in _shown(member, flow)), key=_first)
    part.size = sum(1 if isinstance(node, int) else node.size for node in part.nodes)
    part.first = min(map(_first, part.nodes or members), default=0)
    part.last = max(map(_last, part.nodes or members), default=0)


def _decide(part: Part, flow: Flow) -> None:
    """Open the part if a picture of its own would show next to nothing."""
    if part.kind == "block":
        part.is_open = part.is_slight
        return
    model = part.parts[0]
    is_flat = all(isinstance(node, int) for node in model.nodes)
    is_small = len(part.parts) * len(model.nodes) <= _MOST_OPEN_IN_COPIES
    part.is_open = is_flat and is_small and model.is_slight
    for copy in part.parts:
        copy.is_open = part.is_open
    _gather(part, flow)


def _unfold_interleaved(part: Part, flow: Flow) -> None:
    """Open the groups with something between two copies: one node for them would draw a loop."""
    groups = [
        child
        for child in part.parts
        if child.kind == "copies" and not child.is_open and len(child.parts) <= _MOST_UNFOLDED
    ]
    if not groups or len(part.parts) + len(part.operations) == 1:
        return
    members: list[Node] = [*part.operations]
    for child in part.parts:
        members += child.parts if child.kind == "copies" else [child]
    owners = {
        position: member
        for member in members
        for position in ([member] if isinstance(member, int) else member.positions())
    }
    later: dict[Node, set[Node]] = {member: set() for member in members}
    for position, member in owners.items():
        for consumer in flow.index.consumers[position] if flow.is_drawn[position] else ():
            if consumer in owners and _first(owners[consumer]) > _first(member):
                later[member].add(owners[consumer])
    for group in groups:
        if _is_interleaved(set(group.parts), later):
            group.is_open = True
            for copy in group.parts:
                copy.is_open = copy.is_slight
            _gather(group, flow)


def _is_interleaved(copies: set[Node], later: dict[Node, set[Node]]) -> bool:
    """Return whether a path leaves one copy and comes back to another."""
    end = max(map(_first, copies))
    outside = {node for copy in copies for node in later[copy]} - copies
    reached = reach(outside, lambda node: later[node] if _first(node) < end else ())
    return not reached.isdisjoint(copies)


def _range(members: Sequence[Node], flow: Flow) -> Part:
    part = Part("", "range")
    for member in members:
        if isinstance(member, int):
            part.operations.append(member)
        else:
            part.parts.append(member)
    _gather(part, flow)
    operations = flow.graph.operations
    part.name = f"@{operations[part.first].id} to @{operations[part.last].id}"
    if part.parts and not part.operations and part.parts[0].kind != "range":
        part.name = f"{part.parts[0].name} to {part.parts[-1].name}"
    part.is_open = part.is_slight
    return part


def _bundle_strays(part: Part, flow: Flow) -> None:
    """Where blocks hold the bulk, put the loose operations between them into ranges.

    Those that follow the same block go together, so that no range makes a loop with a block. If
    that leaves too many, they all go together: a loop is better than layers hidden in ranges.
    """
    loose = sorted(position for position in part.operations if flow.is_drawn[position])
    if len(loose) < _FEWEST_STRAYS or len(loose) > (1 - _BULK) * part.size:
        return
    follows: dict[int, int] = {}
    for number, child in enumerate(part.parts):
        follows |= {position: number for position in child.positions() if flow.is_drawn[position]}
    strays: dict[int, list[int]] = {}
    for position in loose:
        before = (follows.get(producer, -1) for producer in flow.index.producers[position])
        follows[position] = max(before, default=-1)
        strays.setdefault(follows[position], []).append(position)
    bundles = {number: group for number, group in strays.items() if len(group) >= _FEWEST_STRAYS}
    if len(part.nodes) - sum(len(group) - 1 for group in bundles.values()) > MOST_NODES:
        bundles = {-1: loose}
    for number, positions in sorted(bundles.items(), reverse=True):
        bundle = _range(positions, flow)
        bundle.name = f"rest of {part.name}" if number < 0 else f"after {part.parts[number].name}"
        _split(bundle, flow)
        part.parts.insert(number + 1, bundle)
    bundled = {position for positions in bundles.values() for position in positions}
    part.operations = [position for position in part.operations if position not in bundled]
    _gather(part, flow)


def _split(part: Part, flow: Flow) -> None:
    """While it has too many nodes, put its members into ranges."""
    while len(part.nodes) > MOST_NODES:
        members: list[Node] = [*part.operations]
        for child in part.parts:
            members += child.parts if child.kind == "copies" and child.is_open else [child]
        members.sort(key=_first)
        part.operations, part.parts = [], []
        start = 0
        while start < len(members):
            end = _cut(members, start, flow)
            part.parts.append(_range(members[start:end], flow))
            start = end
        _gather(part, flow)


def _cut(members: list[Node], start: int, flow: Flow) -> int:
    """Return where the range that begins at `start` ends: where the fewest links cross."""
    candidates = []
    count = 0
    for end in range(start, len(members)):
        if count >= _RANGE_NODES * 2 // 3:
            candidates.append(end)
        if count >= _RANGE_NODES:
            return min(reversed(candidates), key=lambda at: flow.widths[_first(members[at])])
        count += len(_shown(members[end], flow))
    return len(members)
