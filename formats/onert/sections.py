"""What the sections of a log say, before they are joined."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from irdump.formats.native.graph_dumper import Block, Call, Ids

Dimensions = tuple[int | None, ...]


class Inferred(NamedTuple):
    """One line of shape inference."""

    operand: int
    shape: Dimensions
    is_dynamic: bool


@dataclass(slots=True)
class Info:
    """What lowering says of one operand. The shape is the model file's."""

    shape: Dimensions | None = None
    is_constant: bool = False
    size: int | None = None
    backend: str | None = None


@dataclass(slots=True)
class Lowering:
    """One subgraph on its way through the passes. These sections never give its number."""

    before: Block | None = None
    after: Block | None = None
    is_training: bool = False
    backends: dict[int, str] = field(default_factory=dict)
    copied_from: dict[int, int] = field(default_factory=dict)
    """For each operand that a pass added, the one that it stands for."""
    infos: dict[int, Info] = field(default_factory=dict)
    inferred: dict[int, Inferred] = field(default_factory=dict)
    signature: tuple[list[int], list[int]] | None = None

    @property
    def block(self) -> Block:
        """Return the latest dump, unless it is cut short and an earlier one is not."""
        dumps = [dump for dump in (self.after, self.before) if dump]
        return next((dump for dump in dumps if dump.is_closed), dumps[0])

    def original(self, operand_id: int) -> int:
        """Return the operand that a pass made this one from, or else this one."""
        return self.copied_from.get(operand_id, operand_id)


@dataclass(slots=True)
class Claim:
    operand: int
    size: int
    offset: int | None
    first: int
    last: int | None = None


@dataclass(slots=True)
class Plan:
    """The claims and releases of one memory planner. Each is one tick of its clock."""

    claims: list[Claim] = field(default_factory=list)
    clock: int = 0
    held: dict[int, deque[Claim]] = field(default_factory=dict)

    def claim(self, operand: int, size: int, offset: int | None) -> None:
        claim = Claim(operand, size, offset, self.clock)
        self.claims.append(claim)
        self.held.setdefault(operand, deque()).append(claim)
        self.clock += 1

    def release(self, operand: int) -> None:
        if self.held.get(operand):
            self.held[operand].popleft().last = self.clock
            self.clock += 1


@dataclass(slots=True)
class Allocation:
    """One block of memory, with the planner's lines before it and the tensors' after it."""

    plan: Plan = field(default_factory=Plan)
    planned: dict[int, list[int]] = field(default_factory=dict)
    """Each operand's offsets, by the planner."""
    size: int = 0
    base: int | None = None
    label: str | None = None
    addressed: dict[int, list[int]] = field(default_factory=dict)
    """Each operand's offsets, by its addresses."""


class Branch(NamedTuple):
    """An operation that runs subgraphs. The log gives its operands and not its number."""

    inputs: Ids
    outputs: Ids
    targets: dict[str, int]


@dataclass(slots=True)
class Executor:
    """The order and the memory of one numbered subgraph."""

    number: int
    parts: list[tuple[str | None, Block]] = field(default_factory=list)
    """Each backend's part of the graph."""
    branches: list[Branch] = field(default_factory=list)
    forward: list[Call] = field(default_factory=list)
    backward: list[Call] = field(default_factory=list)
    jobs: dict[int, int] = field(default_factory=dict)
    """The operation of each job, where a dataflow executor takes the place of a linear order."""
    training_plans: dict[str, Plan] = field(default_factory=dict)
    allocations: list[Allocation] = field(default_factory=list)

    @property
    def calls(self) -> list[Call]:
        return [call for _, part in self.parts for call in part.calls]


@dataclass(slots=True)
class Compilation:
    options: dict[str, str] = field(default_factory=dict)
    subgraph_count: int = 0
    plain_copies: set[tuple[int, int]] = field(default_factory=set)
    """The input and output of each Permute that only gives a graph output its own operand."""
    lowerings: list[Lowering] = field(default_factory=list)
    inferred: list[Inferred] = field(default_factory=list)
    executors: list[Executor] = field(default_factory=list)


@dataclass(slots=True)
class Log:
    compilations: list[Compilation] = field(default_factory=list)
    loose_blocks: list[Block] = field(default_factory=list)
    """Blocks under no heading."""
    jobs_run: list[int] = field(default_factory=list)
    has_ended: bool = False
    unread: list[int] = field(default_factory=list)
    """Where in the text lines with a known tag could not be read."""
