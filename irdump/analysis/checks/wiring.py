"""The rules on what a graph's operations read and write."""

from collections.abc import Iterator
from itertools import pairwise

from irdump.model import Graph, Operation
from irdump.model.index import Index, present, reads
from irdump.model.walks import cycles, shortest_cycle
from irdump.notation.literals import quote
from irdump.plugin.interfaces import Finding

RULES = (
    "input_id_range",
    "output_id_range",
    "read_before_write",
    "never_written",
    "step_order",
    "reassigned",
    "write_in_place",
    "unused_input",
    "unused_internal",
)

_LONGEST_PATH_SHOWN = 10


def shown_path(steps: list[str]) -> str:
    if len(steps) > _LONGEST_PATH_SHOWN:
        steps = [*steps[:6], f"({len(steps) - 8} more)", *steps[-2:]]
    return " -> ".join(steps)


class Wiring:
    """Runs through the operations in order, marking which operands have a value and are used."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.index = Index(graph)
        self.operands = self.index.operands
        # Under single assignment an operation may be what defines an input or a constant.
        self.valued = self.index.given - (self._fed() if graph.single_assignment else set())
        self.last_writer: dict[int, Operation] = {}
        self.used: set[int] = set()
        # One cause gives one finding, so an operand that has been blamed is not blamed again.
        self.blamed: set[int] = set()
        self.cycle_of: dict[int, list[int]] | None = None

    def _fed(self) -> set[int]:
        """The outputs of operations that take nothing but ordering tokens, and bring values in."""
        tokens = {operand.id for operand in self.graph.operands if operand.dtype == "token"}
        return {
            written
            for operation in self.graph.operations
            if tokens.issuperset(present(operation.inputs))
            for written in present(operation.outputs)
        }

    def findings(self) -> Iterator[Finding]:
        graph = self.graph
        yield from self._steps()
        for operand_id in present(graph.inputs):
            yield from self._dangling("input_id_range", "the graph's input", operand_id, None)
        for position, operation in enumerate(graph.operations):
            yield from self._reads(position, operation)
            yield from self._writes(operation)
        for operand_id in present(graph.outputs):
            yield from self._dangling("output_id_range", "the graph's output", operand_id, None)
        yield from self._leftovers()

    def _steps(self) -> Iterator[Finding]:
        """The other rules go by the order of the list, so the steps must agree with it."""
        scheduled = [each for each in self.graph.operations if each.step is not None]
        for earlier, later in pairwise(scheduled):
            if (later.step or 0) <= (earlier.step or 0):
                message = f"has step {later.step}, and is listed after step {earlier.step}"
                yield Finding("step_order", "error", message, self.graph.name, later.id)
                return

    def _finding(
        self, rule: str, severity: str, message: str, operation: Operation | None, operand_id: int
    ) -> Finding:
        operation_id = None if operation is None else operation.id
        return Finding(rule, severity, message, self.graph.name, operation_id, operand_id)

    def _label(self, operand_id: int) -> str:
        name = self.operands[operand_id].name
        return f"%{operand_id} {quote(name)}" if name else f"%{operand_id}"

    def _dangling(
        self, rule: str, noun: str, operand_id: int, operation: Operation | None
    ) -> Iterator[Finding]:
        if operand_id not in self.operands and operand_id not in self.blamed:
            self.blamed.add(operand_id)
            message = f"{noun} %{operand_id} names no operand"
            yield self._finding(rule, "error", message, operation, operand_id)

    def _reads(self, position: int, operation: Operation) -> Iterator[Finding]:
        is_misplaced = False
        for read in reads(operation):
            origin = self.index.origin(read)
            self.used.update((read, origin))
            if read not in self.operands:
                yield from self._dangling("input_id_range", "the input", read, operation)
            if origin in self.valued or read in self.valued:
                continue
            if origin in self.blamed or origin not in self.operands:
                continue
            self.blamed.add(origin)
            writer = self.index.writer(origin, position)
            if writer is None:
                cause = "which is never defined"
            else:
                cause = "" if is_misplaced else self._why_later(position, writer)
                is_misplaced = is_misplaced or bool(cause)
            if cause:
                message = f"reads {self._label(origin)}, {cause}"
                yield self._finding("read_before_write", "error", message, operation, origin)

    def _why_later(self, reader: int, writer: int) -> str:
        """Why the writer comes after the reader. Empty for a cycle that has been reported."""
        operations, consumers = self.graph.operations, self.index.consumers.__getitem__
        if self.cycle_of is None:
            groups = cycles(range(len(operations)), consumers)
            self.cycle_of = {position: group for group in groups for position in group}
        group = self.cycle_of.get(reader)
        if group is None or group is not self.cycle_of.get(writer):
            return f"which @{operations[writer].id} writes later: the operations are unsorted"
        if not group:
            return ""
        path = [f"@{operations[each].id}" for each in shortest_cycle(reader, group, consumers)]
        group.clear()
        return f"which depends on this operation's own result: the cycle is {shown_path(path)}"

    def _writes(self, operation: Operation) -> Iterator[Finding]:
        severity = "error" if self.graph.single_assignment else "warning"
        for written in present(operation.outputs):
            if written not in self.operands:
                yield from self._dangling("output_id_range", "the output", written, operation)
            elif written in self.valued and written in operation.inputs:
                self.used.discard(written)
                message = f"writes {self._label(written)} in place"
                yield self._finding("write_in_place", severity, message, operation, written)
            elif written in self.valued:
                earlier = self.last_writer.get(written)
                before = f"@{earlier.id} wrote" if earlier else "had a value from the start"
                message = f"writes {self._label(written)} again, which {before}"
                yield self._finding("reassigned", severity, message, operation, written)
            self.valued.add(written)
            self.last_writer[written] = operation

    def _leftovers(self) -> Iterator[Finding]:
        outputs = set(present(self.graph.outputs))
        wanted = self.used | outputs | set(map(self.index.origin, outputs))
        for operand in self.graph.operands:
            label, writer = self._label(operand.id), self.last_writer.get(operand.id)
            origin = self.index.origin(operand.id)
            if origin in self.blamed or origin not in self.operands:
                continue
            has_value = operand.id in self.valued or origin in self.valued
            # Model files often list tensors that nothing touches. A declared slot must be filled.
            if not has_value and (operand.id in outputs or not self.graph.single_assignment):
                noun = "the output " if operand.id in outputs else ""
                message = f"{noun}{label} is never written"
                yield self._finding("never_written", "error", message, None, operand.id)
            elif operand.id in wanted or operand.role in ("workspace", "state"):
                continue
            elif operand.id in self.index.given:
                message = f"the {operand.role or 'input'} {label} is never used"
                yield self._finding("unused_input", "warning", message, None, operand.id)
            elif operand.updates is None and operand.gradient_of is None:
                message = f"{'the result ' if writer else ''}{label} is never used"
                yield self._finding("unused_internal", "warning", message, writer, operand.id)
