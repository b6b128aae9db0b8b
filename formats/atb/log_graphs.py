"""Makes a graph of each block in a log, with what other records say of it beyond doubt."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from typing import Any

from irdump.errors import ReadError
from irdump.formats.atb.descriptors import describe_tensor
from irdump.formats.atb.empty_tensors import key_of
from irdump.formats.atb.graphs import Graphs
from irdump.formats.atb.log_records import Block, Log, Path, Runner
from irdump.formats.atb.operations import describe
from irdump.model import CALL, Graph
from irdump.notation.literals import counted
from irdump.plugin.source import Source

Pieces = dict[int, dict[str, Any]]


def read_log(source: Source) -> list[Graph]:
    """Return a graph for each block in the log, callers before what they call."""
    log = Log(source.text)
    if not log.blocks:
        raise _refusal(log, source)
    runners = [runner for runner in log.runners.values() if not _tie_runner(runner)]
    candidates = Candidates(log.blocks)
    untied = [key for key, pieces in log.pieces.items() if not candidates.tie(*key, pieces)]
    if left_out := len(runners) + len(untied) + log.broken_pieces:
        source.warn(
            f"left out {counted(left_out, 'description')} of types or shapes:"
            " each is damaged, or fits no logged graph, or fits several that differ"
        )

    maker = Graphs(source)
    graphs: dict[Block, Graph] = {}
    calls = _calls(log.blocks)
    for block in _callers_first(log.blocks, calls):
        graphs[block] = _graph(block, maker)
    for block, callees in calls.items():
        for position, callee in callees.items():
            block.operations[position].subgraphs[CALL] = graphs[callee].name
    if not source.text.endswith("\n"):
        source.warn("the last line has no line end, so the log may be cut short")
    elif any(block.level == "info" and _lacks_writers(block) for block in log.blocks):
        source.warn("a graph that ATB accepted leaves tensors unwritten, so it may be cut short")
    return list(graphs.values())


def _refusal(log: Log, source: Source) -> ReadError:
    """Return the error for a log with no block, which says what it holds instead."""
    if log.runners or log.pieces:
        return ReadError(
            f"holds only ATB's {'runner text' if log.runners else 'JSON for single nodes'}, which"
            " does not say how nodes are joined; give the whole log, with the `inTensorNum:`"
            " records from where the graphs are created"
        )
    source.raise_json_error()
    return ReadError(
        "holds no ATB graph: no JSON with `opName` or `modelName`, and no `inTensorNum:` record;"
        " ATB logs a graph that it accepts only with ASCEND_GLOBAL_LOG_LEVEL=1"
    )


def _tie_runner(runner: Runner) -> bool:
    """Give the runner's types to the block with the same addresses, and return whether one fits."""
    block = runner.block
    if block is None or block.path is not None:
        return False
    if (len(runner.types), len(runner.tensors)) != (len(block.operations), sum(block.counts)):
        return False
    nodes = list(zip(block.operations, runner.types, runner.addresses, strict=True))
    # ATB wraps a user's own operation after it logs the block, so that one address differs.
    if any(op.notes.get("address") != at and name != "PluginOperation" for op, name, at in nodes):
        return False
    block.path, block.runner = runner.path, runner
    for operation, name, _ in nodes:
        operation.type, operation.name = name, name + runner.path.child(operation.id).steps
    return True


class Candidates:
    """Finds the block that a graph's JSON pieces describe.

    Pieces hold no address. Unless runner text has told where the graph is, all that they give
    is its name and how many tensors each node has. That will do if the blocks that fit are
    alike, as the layers of a model are.
    """

    def __init__(self, blocks: list[Block]) -> None:
        self.by_path = {block.path: block for block in blocks if block.path}
        fitting: dict[Hashable, list[Block]] = defaultdict(list)
        for block in blocks:
            if not (block.path or block.is_rejected):
                fitting[_outline(block)].append(block)
        self.alike = {
            outline: deque(group)
            for outline, group in fitting.items()
            if len(set(map(_content, group))) == 1
        }

    def tie(self, thread: str, owner: str, pieces: Pieces) -> bool:
        """Describe a block's operations by the pieces, and return whether any block fits."""
        nodes = [pieces.get(position, {}) for position in range(len(pieces))]
        # The first node's `opName` is its type, its graph's path and `_0`.
        steps = str(nodes[0].get("opName")).removeprefix(str(nodes[0].get("opType")))[:-2]
        sizes = [(node.get("inTensorNum"), node.get("outTensorNum")) for node in nodes]
        if not owner.endswith(steps) or any(type(n) is not int for pair in sizes for n in pair):
            return False
        path, outline = Path(thread, steps), (owner.removesuffix(steps), *sizes)
        block = self.by_path.get(path) or self._take(outline)
        if block is None or _outline(block) != outline:
            return False
        block.path, self.by_path[path] = path, block
        for operation, node in zip(block.operations, nodes, strict=True):
            describe(operation, node, f"the JSON of {owner!a:.80} node[{operation.id}]")
        return True

    def _take(self, outline: Hashable) -> Block | None:
        group = self.alike.get(outline)
        if not group:
            return None
        # Only their addresses differ, and which addresses go with these pieces is not known.
        if len(group) > 1 and "address" in group[0].operations[0].notes:
            for block in group:
                for operation in block.operations:
                    operation.notes.clear()
        return group.popleft()


def _outline(block: Block) -> Hashable:
    """Return a key that a block and its pieces share: the name, and each node's tensor counts."""
    return (block.name, *[(len(node.inputs), len(node.outputs)) for node in block.operations])


def _content(block: Block) -> Hashable:
    """Return a key that is equal for blocks that differ only in their addresses."""
    wiring = [(*node.inputs, *node.outputs) for node in block.operations]
    return (block.counts, *wiring, *sorted(block.may_be_empty.items()))


def _calls(blocks: list[Block]) -> dict[Block, dict[int, Block]]:
    """Return, for each block, the blocks that its nodes stand for, by position."""
    by_path = {block.path: block for block in blocks}
    calls: dict[Block, dict[int, Block]] = {block: {} for block in blocks}
    for block in blocks:
        for position, operation in enumerate(block.operations):
            callee = by_path.get(block.path.child(position)) if block.path else None
            if callee and callee.name == operation.type:
                calls[block][position] = callee
    return calls


def _callers_first(blocks: list[Block], calls: dict[Block, dict[int, Block]]) -> Iterator[Block]:
    called = {callee for callees in calls.values() for callee in callees.values()}
    pending = [block for block in reversed(blocks) if block not in called]
    while pending:
        block = pending.pop()
        yield block
        pending += reversed(calls[block].values())


def _graph(block: Block, maker: Graphs) -> Graph:
    graph = maker.new(block.name or "unnamed")
    graph.operations = block.operations
    maker.number_tensors(graph, block.counts, None)
    if block.is_rejected:
        graph.attrs["rejected"] = True
    for side, positions in block.may_be_empty.items():
        if positions:
            graph.attrs[key_of(side)] = list(positions)
    if block.runner:
        for operand in graph.operands:
            describe_tensor(operand, *block.runner.tensors[operand.id])
    return graph


def _lacks_writers(block: Block) -> bool:
    """Return whether some output or internal tensor has no node that writes it."""
    inputs, outputs, internals = block.counts
    written = {tensor for operation in block.operations for tensor in operation.outputs}
    return sum(tensor is not None and tensor >= inputs for tensor in written) < outputs + internals
