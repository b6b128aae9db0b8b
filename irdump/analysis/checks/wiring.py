"""The rules on what a graph's operations read and write."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from irdump.model import CALL, Graph, Module, Operation
from irdump.model.checkpoints import is_checkpoint
from irdump.model.index import Index, data_reads, present, reads
from irdump.model.walks import cycles, shortest_cycle
from irdump.notation.brief import named
from irdump.operators import dialect_of
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import Attention, Normalization, Pooling, Recurrence
from irdump.plugin.interfaces import Finding

RULES = (
    "input_id_range",
    "output_id_range",
    "read_before_write",
    "never_written",
    "step_order",
    "reassigned",
    "write_in_place",
    "read_after_overwrite",
    "unused_input",
    "unused_internal",
)

_LONGEST_PATH_SHOWN = 10


def findings(module: Module) -> Iterator[Finding]:
    imposed = {
        name
        for graph in module.graphs
        for operation in graph.operations
        if operation.subgraphs
        for role, name in operation.subgraphs.items()
        if role != CALL
    }
    graphs = [Wiring(graph, has_own_inputs=graph.name not in imposed) for graph in module.graphs]
    for wiring in graphs:
        yield from wiring.findings()
    used_storage = {name for wiring in graphs for name in wiring.used_storage()}
    dialect = dialect_of(module)
    allows_unused = dialect.allows_unused or is_checkpoint(module)
    for wiring in graphs:
        for finding in wiring.leftovers(used_storage):
            is_warning = finding.severity == "warning"
            if not (is_warning and (allows_unused or _is_by_product(finding, wiring, dialect))):
                yield finding


def _is_by_product(unused: Finding, wiring: "Wiring", dialect: Dialect) -> bool:
    """Return whether it is a result that comes unasked, such as the mean of a normalisation."""
    writer = wiring.last_writer.get(unused.operand or 0) if unused.operation is not None else None
    if writer is None or writer.outputs[0] == unused.operand:
        return False
    meaning = dialect.meaning(Call(wiring.graph, writer, wiring.operands))
    return isinstance(meaning, Attention | Normalization | Pooling | Recurrence)


def shown_path(steps: list[str]) -> str:
    """Return `a -> b -> c`, with the middle of a long path left out."""
    if len(steps) > _LONGEST_PATH_SHOWN:
        steps = [*steps[:6], f"({len(steps) - 8} more)", *steps[-2:]]
    return " -> ".join(steps)


class Wiring:
    """Runs through the operations in order, marking which operands have a value and are used."""

    def __init__(self, graph: Graph, *, has_own_inputs: bool) -> None:
        """The inputs of a loop's body or a branch are its holder's choice, and may go unused."""
        self.graph = graph
        self.imposed = set() if has_own_inputs else set(graph.inputs)
        self.index = graph.derived(Index)
        self.operands = self.index.operands
        # Under single assignment an operation may be what defines an input or a constant.
        fed = self._fed() if graph.single_assignment else set()
        self.valued = (self.index.given & self.operands.keys()) - fed
        self.last_writer: dict[int, Operation] = {}
        self.used: set[int | None] = set()
        # One cause gives one finding, so an operand that has been blamed is not blamed again.
        self.blamed: set[int] = set()
        self.cycle_of: dict[int, list[int]] | None = None

    def _fed(self) -> set[int]:
        """Return what is given by an operation that takes nothing but ordering tokens."""
        tokens = {operand.id for operand in self.graph.operands if operand.dtype == "token"}
        return {
            given
            for given in self.index.given
            for position in self.index.writers.get(given, ())
            if tokens.issuperset(present(self.graph.operations[position].inputs))
        }

    def findings(self) -> Iterator[Finding]:
        graph = self.graph
        yield from self._steps()
        for operand_id in present(graph.inputs):
            yield from self._dangling("input_id_range", "the graph's input", operand_id, None)
        valued, operands = self.valued, self.operands
        for position, operation in enumerate(graph.operations):
            needed = [*operation.inputs, *operation.dependencies]
            self.used.update(needed)
            if not valued.issuperset(needed):
                yield from self._reads(position, operation)
            for written in operation.outputs:
                if written is not None:
                    if written in valued or written not in operands:
                        yield from self._write(operation, written)
                    if written in operands:
                        valued.add(written)
                    self.last_writer[written] = operation
        for operand_id in present(graph.outputs):
            yield from self._dangling("output_id_range", "the graph's output", operand_id, None)
        yield from self._overwritten_reads()

    def _steps(self) -> Iterator[Finding]:
        """The other rules go by the order of the list, so the steps must agree with it."""
        scheduled = [operation for operation in self.graph.operations if operation.step is not None]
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
        return named(self.operands[operand_id])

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
            if read not in self.operands:
                yield from self._dangling("input_id_range", "the input", read, operation)
            if origin in self.valued or read in self.valued:
                continue
            if origin in self.blamed or origin not in self.operands:
                continue
            writer = self.index.writer(origin, position)
            # A kernel is handed its scratch memory as an input, and fills it itself.
            if writer is None and self.operands[origin].role == "workspace":
                continue
            self.blamed.add(origin)
            if writer is None:
                cause = "which is never defined"
            else:
                cause = "" if is_misplaced else self._why_later(position, writer)
                is_misplaced = is_misplaced or bool(cause)
            if cause:
                message = f"reads {self._label(origin)}, {cause}"
                yield self._finding("read_before_write", "error", message, operation, origin)

    def _why_later(self, reader: int, writer: int) -> str:
        """Return why the writer comes after the reader, or nothing for a reported cycle."""
        operations, consumers = self.graph.operations, self.index.consumers.__getitem__
        if self.cycle_of is None:
            groups = cycles(range(len(operations)), consumers)
            self.cycle_of = {position: group for group in groups for position in group}
        group = self.cycle_of.get(reader)
        if group is None or group is not self.cycle_of.get(writer):
            return f"which @{operations[writer].id} writes later: the operations are unsorted"
        if not group:
            return ""
        path = [f"@{operations[step].id}" for step in shortest_cycle(reader, group, consumers)]
        group.clear()
        return f"which depends on this operation's own result: the cycle is {shown_path(path)}"

    def _write(self, operation: Operation, written: int) -> Iterator[Finding]:
        """Yield the finding for a write to what is no operand, or has a value already."""
        severity = "error" if self.graph.single_assignment else "warning"
        if written not in self.operands:
            yield from self._dangling("output_id_range", "the output", written, operation)
        elif written in operation.inputs:
            self.used.discard(written)
            message = f"writes {self._label(written)} in place"
            yield self._finding("write_in_place", severity, message, operation, written)
        # A writer that needs the earlier value adds a part to it, and overwrites nothing.
        elif self.graph.single_assignment or written not in operation.dependencies:
            earlier = self.last_writer.get(written)
            before = f"@{earlier.id} wrote" if earlier else "had a value from the start"
            message = f"writes {self._label(written)} again, which {before}"
            yield self._finding("reassigned", severity, message, operation, written)

    def _overwritten_reads(self) -> Iterator[Finding]:
        """Without a schedule, a runtime is free to put the update after the read."""
        updates = {
            operand.id: operand.updates
            for operand in self.graph.operands
            if operand.updates in self.operands and operand.updates != operand.id
        }
        lost: dict[int | None, tuple[Operation, int]] = {}
        for operation in self.graph.operations if updates else ():
            if operation.step is None:
                continue
            for read in data_reads(operation):
                if read in lost:
                    writer, result = lost.pop(read)
                    message = (
                        f"reads {self._label(read)} after @{writer.id} has overwritten it with"
                        f" {self._label(result)}; read that, or run this operation first"
                    )
                    yield self._finding("read_after_overwrite", "error", message, operation, read)
            for written in present(operation.outputs):
                lost.pop(written, None)
                if written in updates:
                    lost[updates[written]] = operation, written

    @cached_property
    def _wanted(self) -> set[int | None]:
        """What is read or is an output, once all operations have been run through."""
        direct = self.used.union(self.graph.outputs)
        views = [operand.id for operand in self.graph.operands if operand.view_of is not None]
        return direct.union(self.index.origin(view) for view in views if view in direct)

    def used_storage(self) -> set[str]:
        """Return the names of the stored bytes that some operand of this graph is used for."""
        shared = [operand for operand in self.graph.operands if operand.storage]
        return {str(operand.storage) for operand in shared if operand.id in self._wanted}

    def leftovers(self, used_storage: set[str]) -> Iterator[Finding]:
        """Yield what is never written or never used."""
        outputs = set(self.graph.outputs)
        sound = self._wanted & self.valued
        for operand in self.graph.operands:
            if operand.id in sound:
                continue
            label, writer = self._label(operand.id), self.last_writer.get(operand.id)
            origin = self.index.origin(operand.id)
            if origin in self.blamed or origin not in self.operands:
                continue
            has_value = operand.id in self.valued or origin in self.valued
            is_excused = (
                operand.id in self._wanted
                or operand.id in self.imposed
                or operand.storage in used_storage
            )
            # Model files often list tensors that nothing touches. A declared slot must be filled.
            is_slot = not self.graph.single_assignment and operand.role != "workspace"
            if not has_value and (operand.id in outputs or is_slot):
                noun = "the output " if operand.id in outputs else ""
                message = f"{noun}{label} is never written"
                yield self._finding("never_written", "error", message, None, operand.id)
            elif is_excused or operand.role in ("workspace", "state"):
                continue
            elif operand.id in self.index.given:
                message = f"the {operand.role or 'input'} {label} is never used"
                yield self._finding("unused_input", "warning", message, None, operand.id)
            elif operand.updates is None and operand.gradient_of is None:
                message = f"{'the result ' if writer else ''}{label} is never used"
                yield self._finding("unused_internal", "warning", message, writer, operand.id)
