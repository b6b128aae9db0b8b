"""Picks out of a log the records that speak of graphs.

A block gives a graph's wiring and no types. A JSON piece gives one node's type and parameters.
Runner text gives a graph's types and shapes, and no wiring.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from irdump.errors import ReadError
from irdump.formats.atb.descriptors import DESCRIPTOR
from irdump.formats.atb.rules import NULL_OPERATION
from irdump.model import UNKNOWN_TYPE, Operation
from irdump.notation.excerpts import error_at

_NUMBER = r"([0-9]{1,10})"
_IDS = r"\[((?:[0-9]{1,10}(?:, [0-9]{1,10})*+)?)\]"

# Each record that matters, by the text that gives it away, and the pattern from there on.
_RECORDS = {
    "start check ": ("name", r"(.*) graph\."),
    "] graph: ": ("name", r"(.*) check failed\."),
    "GraphParam.name: ": ("name", r"(.*) is invalid\."),
    "TensorIds.size: ": ("count", rf"[0-9]+ != operation\.(in|out)putNum: {_NUMBER}"),
    "inTensorNum:": ("block", rf"{_NUMBER}, outTensorNum:{_NUMBER}, internalTensorNum:{_NUMBER}"),
    "]: operation:": ("node", rf"([\w()]+), inTensorIds:{_IDS}, outTensorIds:{_IDS}"),
    " emptyInTensorPerms:": ("inputs", r"([01,]*)"),
    " emptyOutTensorPerms:": ("outputs", r"([01,]*)"),
    "] json string:": ("piece", r"(.*\})"),
    " runner graph:": ("runner", r""),
    "Tensors[": ("runner_tensor", rf"[0-9]+\]:{DESCRIPTOR}"),
    "] opeation:": ("runner_node", r"(\w+), operationName:([^,]*),"),
}
_find_mark = re.compile("|".join(map(re.escape, _RECORDS))).search
_PATTERNS = {mark: (kind, re.compile(pattern)) for mark, (kind, pattern) in _RECORDS.items()}
_find_prefix = re.compile(r"\[([a-z]+)\] \[([0-9]+)\] \[").search
_find_position = re.compile(rf"node\[{_NUMBER}(?:\]\.(?:in|out))?$").search
_match_runner = re.compile(r"(.*)Runner(_[0-9_]+):[0-9]+").fullmatch


class Path(NamedTuple):
    """Where an operation is: `_1_4` is node 4 of the second top-level one that was set up.

    The thread keeps apart the processes that write to one stream.
    """

    thread: str
    steps: str

    def child(self, position: int) -> "Path":
        return Path(self.thread, f"{self.steps}_{position}")


@dataclass(slots=True, eq=False)
class Block:
    """One graph. The records before its header begin to fill it."""

    name: str | None = None
    level: str | None = None
    is_rejected: bool = False
    counts: tuple[int, ...] = ()
    operations: list[Operation] = field(default_factory=list)
    declared: dict[int, tuple[str, int]] = field(default_factory=dict)
    may_be_empty: dict[str, tuple[int, ...]] = field(default_factory=dict)
    path: Path | None = None
    runner: "Runner | None" = None


@dataclass(slots=True)
class Runner:
    """The text that ATB logs as it sets a graph up."""

    path: Path
    tensors: list[tuple[str, ...]] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    addresses: list[str] = field(default_factory=list)
    block: Block | None = None
    """The latest block before it that has one of its addresses."""


class Log:
    """The blocks, runners and pieces of a log, which it finds as it is made."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.blocks: list[Block] = []
        self.runners: dict[Path, Runner] = {}
        self.pieces: dict[tuple[str, str], dict[int, dict[str, Any]]] = defaultdict(dict)
        """By thread and the name of the graph, then by position."""
        self.broken_pieces = 0
        self._coming: dict[str, Block] = defaultdict(Block)
        self._latest: dict[str, Block] = {}
        self._by_address: dict[str, Block] = {}
        self._runner: Runner | None = None
        self._position = 0
        while mark := _find_mark(text, self._position):
            start = text.rfind("\n", 0, mark.start()) + 1
            end = text.find("\n", mark.end())
            end = len(text) if end < 0 else end
            kind, pattern = _PATTERNS[mark[0]]
            self._position = start
            self._record(kind, text[start : mark.start()], pattern.match(text, mark.end(), end))
            self._position = end

    def _record(self, kind: str, before: str, fields: re.Match[str] | None) -> None:
        prefix = _find_prefix(before)
        level, thread = prefix.groups() if prefix else (None, "")
        if fields is None:
            if kind == "node":
                raise self._error("this line of a graph is damaged or cut short")
            self.broken_pieces += kind == "piece"
            return
        match kind:
            case "name":
                self._coming[thread].name = fields[1] or "GraphOperation"
            case "count" if position := _find_position(before):
                count = (f"{fields[1]}TensorNum", int(fields[2]))
                self._coming[thread].declared[int(position[1])] = count
            case "block":
                block = self._latest[thread] = self._coming.pop(thread, Block())
                block.level, block.counts = level, tuple(map(int, fields.groups()))
                block.is_rejected = before.endswith("graph param is invalid, graph:")
                self.blocks.append(block)
            case "node":
                self._node(before, fields)
            case "inputs" | "outputs" if thread in self._latest:
                self._permissions(self._latest[thread], _last_word(before), kind, fields[1])
            case "piece":
                self._piece(thread, before, fields[1])
            case "runner":
                self._begin_runner(thread, _last_word(before))
            case "runner_tensor" if self._runner and not prefix and not self._runner.types:
                self._runner.tensors.append(fields.groups())
            case "runner_node" if self._runner:
                self._runner.addresses.append(fields[1])
                self._runner.types.append(fields[2])
                self._runner.block = self._runner.block or self._by_address.get(fields[1])

    def _node(self, before: str, fields: re.Match[str]) -> None:
        # These lines have no prefix: they continue the record of the last header.
        position = _find_position(before)
        if not self.blocks or not position:
            raise self._error("the `inTensorNum:` line before this node is missing or damaged")
        block = self.blocks[-1]
        step = len(block.operations)
        if int(position[1]) != step:
            raise self._error(f"expected node[{step}]; lines are missing, or two logs are mixed")
        operation = Operation(step, UNKNOWN_TYPE, step=step)
        address, inputs, outputs = fields.groups()
        operation.inputs += map(int, inputs.replace(",", " ").split())
        operation.outputs += map(int, outputs.replace(",", " ").split())
        if address in ("0", "0x0", "(nil)"):
            operation.attrs[NULL_OPERATION] = True
        else:
            operation.notes["address"] = address
            self._by_address[address] = block
        if step in block.declared:
            operation.attrs.update([block.declared[step]])
        block.operations.append(operation)

    def _permissions(self, block: Block, name: str, side: str, flags: str) -> None:
        allowed = flags.split(",") if flags else []
        fits = len(allowed) == block.counts[side == "outputs"] and block.name in (name, None)
        if fits and not block.is_rejected and side not in block.may_be_empty:
            block.name = name
            block.may_be_empty[side] = tuple(at for at, flag in enumerate(allowed) if flag == "1")

    def _piece(self, thread: str, before: str, content: str) -> None:
        position = _find_position(before)
        try:
            piece = orjson.loads(content)
        except orjson.JSONDecodeError:
            piece = None
        if position and isinstance(piece, dict):
            # A nested graph's nodes have pieces of their own.
            piece.pop("nodes", None)
            self.pieces[thread, _last_word(before[: position.start()])][int(position[1])] = piece
        else:
            self.broken_pieces += 1

    def _begin_runner(self, thread: str, name: str) -> None:
        """Start a runner, unless its operation has one: the text comes again with every setup."""
        self._runner = None
        if (runner_name := _match_runner(name)) and (
            path := Path(thread, runner_name[2])
        ) not in self.runners:
            self._runner = self.runners[path] = Runner(path)

    def _error(self, cause: str) -> ReadError:
        return error_at(self.text, self._position, cause)


def _last_word(text: str) -> str:
    return text.rstrip().rpartition(" ")[2]
