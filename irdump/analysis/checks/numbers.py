"""The rules on the numbers of a run. They apply where operands have a `range`."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from irdump.model import Graph, Module, Operand, Operation
from irdump.model.dtypes import F16_OVERFLOW, is_float
from irdump.model.index import CONSTANT_ROLES, Index, data_reads, present
from irdump.model.ranges import MASKING, MINUS_INF, NAN, PLUS_INF, bounds
from irdump.model.walks import postorder, reach
from irdump.notation.brief import named
from irdump.notation.ranges import WORDS, range_text
from irdump.notation.short import short_list, short_number
from irdump.operators import dialect_of
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import (
    Attention,
    Constant,
    Elementwise,
    Movement,
    Product,
    Quantize,
    ShapeOf,
    Softmax,
)
from irdump.plugin.interfaces import Finding

RULES = ("not_finite", "f16_overflow")

# These pick among their arguments, so an infinite one is only a bound or a filler.
_PICKING = ("where", "clip", "min", "max")
_COMPARING = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def findings(module: Module) -> Iterator[Finding]:
    for graph in module.graphs:
        if any(operand.range is not None for operand in graph.operands):
            run = _Run(graph, dialect_of(module))
            yield from run.origins()
            yield from run.overflows()


class _Seen(NamedTuple):
    """The finite range of a tensor, and what else it holds."""

    low: float
    high: float
    kinds: frozenset[str]


def _of_numbers(value: object) -> _Seen | None:
    floats = [
        each for each in (value if isinstance(value, list) else [value]) if type(each) is float
    ]
    finite = list(filter(math.isfinite, floats))
    kinds = (
        NAN if math.isnan(x) else PLUS_INF if x > 0 else MINUS_INF
        for x in floats
        if not math.isfinite(x)
    )
    return (
        _Seen(min(finite, default=0), max(finite, default=0), frozenset(kinds)) if floats else None
    )


def _seen(operand: Operand) -> _Seen | None:
    if operand.range is not None:
        low, high = bounds(operand) or (0, 0)
        return _Seen(low, high, frozenset(operand.not_finite or ()))
    if operand.value is not None:
        return _of_numbers(operand.value) or _Seen(0, 0, frozenset())
    return None


class _Run:
    """Follows what is not finite, and what is a mask, through the operations."""

    def __init__(self, graph: Graph, dialect: Dialect) -> None:
        self.graph, self.index = graph, graph.derived(Index)
        self.meanings, self.dtypes = dialect.meanings(graph), dialect.dtypes(graph)
        self.seen = {each.id: seen for each in graph.operands if (seen := _seen(each))}
        self.order = list(postorder(range(len(graph.operations)), self.index.producers.__getitem__))
        self.masks = {each.id for each in graph.operands if self._is_stated_mask(each)}
        for position in self.order:
            self.masks.update(self._masks_made(position))

    def _is_stated_mask(self, operand: Operand) -> bool:
        """Return whether it is given, and holds a very low number and at most one other."""
        seen = self.seen.get(operand.id)
        if seen is None or not (
            operand.role in CONSTANT_ROLES or operand.id not in self.index.writers
        ):
            return False
        if seen.kinds:
            return seen.kinds == {MINUS_INF} and (seen.low == seen.high or operand.role == "input")
        return seen.low <= MASKING and seen.high in (seen.low, 0)

    def _masks_made(self, position: int) -> Iterator[int]:
        """Yield the results whose very low numbers, or infinities, are there on purpose."""
        operation, meaning = self.graph.operations[position], self.meanings[position]
        if isinstance(meaning, Product):
            return
        reads = data_reads(operation)
        literals: list[object] = list(operation.attrs.values())
        literals += [meaning.value] if isinstance(meaning, Constant) else []
        stated = list(filter(None, map(_of_numbers, literals)))
        is_fed = not self.masks.isdisjoint(reads)
        is_fed |= any(MINUS_INF in seen.kinds or seen.low <= MASKING for seen in stated)
        allowed = {MINUS_INF} if is_fed else set()
        if self._function(position) in _PICKING or isinstance(meaning, Constant | Movement):
            scalars = [self.seen[read] for read in reads if self._is_literal(read)]
            allowed |= {PLUS_INF} & {kind for seen in stated + scalars for kind in seen.kinds}
            allowed.update(*map(self._kinds, self.masks.intersection(reads)))
        for result in present(operation.outputs):
            seen = self.seen.get(result)
            if seen is None:
                yield from [result] * is_fed
            elif (seen.kinds == {MINUS_INF} and self._is_logarithm_of_mask(position, result)) or (
                allowed and seen.kinds <= allowed and (seen.kinds or seen.low <= MASKING)
            ):
                yield result

    def _is_literal(self, operand_id: int) -> bool:
        operand = self.index.operands.get(operand_id)
        return operand is not None and operand.value is not None and operand_id in self.seen

    def _is_logarithm_of_mask(self, position: int, result: int) -> bool:
        """Return whether it is a logarithm whose minus infinities all end in a softmax."""
        if self._function(position) != "log":
            return False
        operations = self.graph.operations

        def carriers(at: int) -> list[int]:
            return self.index.consumers[at] if any(map(self._kinds, operations[at].outputs)) else []

        ends = [at for at in reach([position], carriers) if not carriers(at)]
        return all(isinstance(self.meanings[at], Softmax | Attention | ShapeOf) for at in ends)

    def _function(self, position: int) -> str | None:
        meaning = self.meanings[position]
        return meaning.function if isinstance(meaning, Elementwise) else None

    def _kinds(self, operand_id: int | None) -> frozenset[str]:
        seen = None if operand_id is None else self.seen.get(operand_id)
        return seen.kinds if seen else frozenset()

    def _is_faulty(self, operand_id: int | None) -> bool:
        return bool(self._kinds(operand_id)) and operand_id not in self.masks

    def origins(self) -> Iterator[Finding]:
        """Yield each operation that makes a NaN or an infinity, and lies after none that does.

        One that does lie after another counts if that one's has died out and its own never does.
        """
        operations = self.graph.operations
        sources: dict[int | None, set[int]] = {}
        """For a tensor that is faulty, or may be, the operations where that began."""
        is_after: dict[int, bool] = {}
        starts = []
        for position in self.order:
            operation = operations[position]
            reads = [] if isinstance(self.meanings[position], ShapeOf) else data_reads(operation)
            carried = set().union(*[sources.get(read, ()) for read in reads])
            is_after[position] = any(
                is_after.get(at) for at in self.index.producers[position] if reads
            )
            made = [out for out in present(operation.outputs) if self._is_faulty(out)]
            if made and not carried and (reads or made[0] not in self.index.constants):
                starts.append((position, made[0], is_after[position]))
                carried, is_after[position] = {position}, True
                # A bad weight or input is one fault, however many read it.
                sources |= {read: carried for read in reads if self._is_faulty(read)}
            for result in present(operation.outputs) if carried else ():
                if result in made or result not in self.seen:
                    sources[result] = {min(carried)}
        lasting = set().union(*[sources.get(end, ()) for end in self.graph.outputs])
        is_output_sound = not any(map(self._is_faulty, self.graph.outputs))
        for position, result, is_later in starts:
            if not is_later or (position in lasting and not is_output_sound):
                message = self._origin_text(position, self.index.operands[result])
                if is_output_sound and all(end in self.seen for end in self.graph.outputs):
                    message += "; the outputs are finite, but may be wrong"
                yield self._finding("not_finite", "error", message, operations[position], result)

    def _origin_text(self, position: int, result: Operand) -> str:
        operation = self.graph.operations[position]
        counts = result.not_finite or {}
        held = " and ".join(f"{counts[kind]:,} {WORDS[kind]}" for kind in WORDS if kind in counts)
        reads = list(
            filter(None, map(self.index.operands.get, dict.fromkeys(data_reads(operation))))
        )
        inputs = short_list(reads, lambda read: f"%{read.id} {self._range(read)}")
        cause = self._cause(position, result, reads)
        return (
            f"{operation.type} is the first to give {held or 'what is not finite'}"
            f"{inputs and ', from '}{inputs}{cause and ': '}{cause}"
        )

    def _range(self, operand: Operand) -> str:
        if operand.range is not None:
            return f"in {range_text([operand]) or 'nothing'}"
        if isinstance(operand.value, int | float):
            return f"= {short_number(operand.value)}"
        if seen := _of_numbers(operand.value):
            ranged = Operand(
                0, range=[seen.low, seen.high], not_finite=dict.fromkeys(seen.kinds, 1)
            )
            return f"in {range_text([ranged])}"
        return "(not recorded)" if operand.value is None else "(a constant)"

    def _cause(self, position: int, result: Operand, reads: list[Operand]) -> str:
        meaning, function = self.meanings[position], self._function(position)
        seen = [self.seen[read.id] for read in reads if read.id in self.seen]
        if given := [read for read in reads if self._is_faulty(read.id)]:
            return f"the {given[0].role or 'input'} {named(given[0])} is not finite to begin with"
        if any(read.id not in self.seen and read.id in self.index.writers for read in reads):
            return "it may have begun earlier, where nothing was recorded"
        if any(each.kinds for each in seen):
            if isinstance(meaning, Softmax | Attention):
                return "a row is masked whole"
            return "0 times the infinity of a mask is NaN" if function == "mul" else ""
        if seen and function in ("sqrt", "rsqrt", "log", "log2", "log10") and seen[0].low <= 0:
            return "its argument is below zero" if seen[0].low < 0 else "its argument is zero"
        if seen and function in ("div", "reciprocal") and 0 in (seen[-1].low, seen[-1].high):
            return "it divides by zero"
        is_half = self.dtypes.get(result.id) == "f16" and NAN not in self._kinds(result.id)
        return "f16 ends at 65504, so keep this in f32" if is_half else ""

    def overflows(self) -> Iterator[Finding]:
        """Yield each operation of an `f32` model that gives or takes what `f16` cannot hold."""
        is_half = any(self.dtypes.get(result) in ("f16", "bf16") for result in self.index.writers)
        if is_half or any(isinstance(meaning, Quantize) for meaning in self.meanings):
            return
        for position in self.order:
            operation, function = self.graph.operations[position], self._function(position)
            if isinstance(self.meanings[position], ShapeOf) or not operation.inputs:
                continue
            reads = [] if function in (*_PICKING, *_COMPARING) else data_reads(operation)
            reads = [read for read in reads if self._is_wide(read)]
            if made := self._unmasked(filter(self._is_wide, present(operation.outputs))):
                message = f"gives {self._peak(made[0])}"
            elif made := self._unmasked(reads):
                message = f"takes {self._peak(made[0])}"
            elif (made := reads) and function == "mul" and self._is_literal(reads[0]):
                message = f"multiplies by {self._peak(made[0])}, and 0 times infinity is NaN"
            else:
                continue
            message = f"{operation.type} {message}; keep it in f32"
            yield self._finding("f16_overflow", "warning", message, operation, made[0])

    def _unmasked(self, operand_ids: Iterable[int]) -> list[int]:
        return [
            at for at in operand_ids if at not in self.masks or self.seen[at].high >= F16_OVERFLOW
        ]

    def _is_wide(self, operand_id: int) -> bool:
        seen, dtype = self.seen.get(operand_id), self.dtypes.get(operand_id)
        is_real = (
            seen is not None and type(seen.low) is float and (dtype is None or is_float(dtype))
        )
        return seen is not None and is_real and max(-seen.low, seen.high) >= F16_OVERFLOW

    def _peak(self, operand_id: int) -> str:
        seen = self.seen[operand_id]
        peak = short_number(max(seen.low, seen.high, key=abs))
        return f"{peak} in %{operand_id}, which is beyond f16"

    def _finding(
        self, rule: str, severity: str, message: str, operation: Operation, operand_id: int
    ) -> Finding:
        return Finding(rule, severity, message, self.graph.name, operation.id, operand_id)
