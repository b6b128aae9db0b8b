"""Walks a graph, and keeps what each of its operands has become."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from math import prod
from typing import Any, NamedTuple

from irdump.errors import IrdumpError
from irdump.model import Module, Operand, Operation, true_shape
from irdump.model.dtypes import code_bits, is_float
from irdump.model.index import Index, present
from irdump.model.walks import postorder
from irdump.operators import dialect_of
from irdump.operators.calls import Call, Unknown
from irdump.operators.meanings import Contraction, Meaning, Other, ShapeOf
from irdump.transforms.normal.lowering import lowered
from irdump.transforms.normal.nodes import INPUT, UNKNOWN, Array, Node, NoNormalForm, View, family
from irdump.transforms.normal.quantization import dequantized, saturated, spread_over
from irdump.transforms.normal.steps import Step, Terms

# What an operation that makes no sense leads to, somewhere in the arithmetic of its shapes.
_NONSENSE = (ArithmeticError, LookupError, TypeError, ValueError, MemoryError, Unknown)
_MOST_SHOWN = 64


class Rounding(NamedTuple):
    """A computed value that is held in another type than f32."""

    node: Node
    dtype: str
    parameters: tuple[Any, ...]
    operation: Operation | None
    """None for an input."""


class Normal:
    """The normal form of a module's main graph, whose calls must have been inlined.

    What irdump cannot account for becomes a node of the kind `unknown`, with its `reason`.
    """

    def __init__(self, module: Module, inputs: Mapping[int, "Fed | Array"]) -> None:
        """`inputs` has, for the id of each input, how it is fed or else its numbers."""
        self.module, self.graph, self.dialect = module, module.main, dialect_of(module)
        self.terms = Terms()
        self.views: dict[int, View] = {}
        self.facts: dict[int, dict[str, object]] = {}
        """The settings of each operation, by its id."""
        self.meanings: dict[int, Meaning | None] = {}
        self.roundings: list[Rounding] = []
        self.effects: list[View] = []
        """An unknown node for each change that the graph makes to its inputs or its state."""
        self._index = self.graph.derived(Index)
        self._known: dict[Any, Operand] = {}
        """The operands with the shapes and values that have been worked out."""
        self._operands = ChainMap(self._known, self._index.operands)
        self._changed = {operand.updates for operand in self.graph.operands} | {
            *self._index.writers
        }
        self._serials = count()
        self._owners: dict[int, int] = {}
        self._sharers: dict[int, list[int]] = {}
        self._tuples: dict[int | None, list[View]] = {}
        self.shapeless: set[Node] = set()
        """The unknown nodes whose shape is unknown too, so that nothing behind them is lowered."""
        for operand_id, fed in inputs.items():
            self._feed(self._index.operands[operand_id], fed)
        for position in self._order():
            self._lower(self.graph.operations[position])
        self.terms.origins = ()
        ends = (self._tuples.get(end) or [self._view(end)] for end in self.graph.outputs)
        self.outputs = [view for views in ends for view in views]
        """A tuple counts as its elements."""

    def _feed(self, operand: Operand, fed: "Fed | Array") -> None:
        terms, dtype = self.terms, "f32" if operand.quantization else operand.dtype or "f32"
        if not isinstance(fed, Fed):
            view = terms.literal(fed, dtype) if fed.size else terms.empty(fed.shape, dtype)
        elif fed.shape is None:
            view = self._unknown(operand, "the file does not state its shape")
        else:
            node = terms.node(INPUT, [], prod(fed.shape), dtype, (("position", fed.position),))
            view = terms.whole(node, fed.shape) if node.count else terms.empty(fed.shape, dtype)
            view = terms.transpose(view, fed.order) if fed.order else view
        self._define(operand, view)
        self._note_rounding(None, operand, view, None)

    def _order(self) -> list[int]:
        """Return the operations that the outputs need, and those that may have effects."""
        graph, index = self.graph, self._index
        if not graph.single_assignment:
            return list(range(len(graph.operations)))
        ends = present(index.producer(end, len(graph.operations)) for end in present(graph.outputs))
        updating = (index.writers.get(at.id, ()) for at in graph.operands if at.updates is not None)
        ends += [position for writers in updating for position in writers]
        ends += [at for at, operation in enumerate(graph.operations) if not operation.outputs]
        needed = list(postorder(ends, index.producers.__getitem__))
        is_sorted = all(above < at for at in needed for above in index.producers[at])
        return sorted(needed) if is_sorted else needed

    def _view(self, operand_id: int | None) -> View:
        if operand_id in self.views:
            return self.views[operand_id]
        operand = self._operands.get(operand_id) or Operand(-1)
        origin = self._index.origin(operand.id)
        try:
            if origin != operand.id and origin not in (None, operand_id):
                source = self._view(origin)
                shape = _sizes(operand)
                view = source if shape is None else self.terms.reshape(source, shape)
            else:
                view = self._stored(operand)
        except (NoNormalForm, IrdumpError, *_NONSENSE) as error:
            view = self._unknown(operand, _reason(error))
        self._define(operand, view)
        return view

    def _stored(self, operand: Operand) -> View:
        terms, shape, scaling = self.terms, _sizes(operand), operand.quantization
        is_kept = operand.role == "state" and operand.id not in self._changed
        has_numbers = operand.contents or operand.value is not None
        if operand.id not in self._index.constants and not (is_kept and has_numbers):
            is_state = operand.role == "state"
            raise NoNormalForm(
                "irdump does not follow state" if is_state else "nothing computes it"
            )
        dtype = operand.dtype or "?"
        if shape is None or dtype[0] == "c" or not (code_bits(dtype) or dtype == "index"):
            raise NoNormalForm("irdump does not compute with its type")
        view = terms.stored(operand, shape, dtype)
        if not scaling:
            return view
        if "scale" in scaling:
            parts = [terms.literal(scaling.get(key, 0), "f32") for key in ("scale", "zero_point")]
        else:
            # The scales of blocks, and then any zero points, are tensors that its reader needs.
            needs = self.graph.users(operand.id)[0].dependencies
            parts = sorted(map(self._view, needs), key=lambda part: not part.is_float)
            if [part.is_float for part in parts] not in ([True], [True, False]):
                raise NoNormalForm("its scales are not at hand")
        axis = scaling.get("axis")
        scale, zero_point, *_ = (
            spread_over(terms, part, view, axis if isinstance(axis, int) else None)
            for part in [*parts, terms.scalar(0)]
        )
        return dequantized(terms, view, scale, zero_point)

    def _unknown(self, operand: Operand, reason: str, operands: Sequence[View] = ()) -> View:
        shape = _sizes(operand)
        attrs = ("reason", reason), ("operand", operand.id), ("serial", next(self._serials))
        dtype = "f32" if operand.quantization else operand.dtype or "f32"
        node = self.terms.node(UNKNOWN, operands, prod(shape or ()), dtype, attrs)
        if shape is None or not node.count:
            self.shapeless.add(node)
        return self.terms.whole(node, shape or ())

    def _define(self, operand: Operand, view: View) -> None:
        self.views[operand.id] = view
        if view.node in self.shapeless:
            return
        known = replace(
            operand, shape=view.shape, inferred_shape=None, dtype=operand.dtype or view.dtype
        )
        # A dialect reads axes and sizes off constants, so it is shown those that were folded too.
        if view.is_constant and view.size <= _MOST_SHOWN and view.node.array is not None:
            numbers = self.terms.known(view).reshape(-1).tolist()
            known.role, known.value = "constant", numbers if view.rank else numbers[0]
        self._known[operand.id] = known

    def _lower(self, operation: Operation) -> None:
        results = [self._operands.get(result) for result in operation.outputs]
        is_given = all(result and result.id in self._index.given for result in results)
        if (
            is_given and not operation.inputs and not operation.subgraphs
        ) or self.dialect.is_return(operation):
            return
        self.terms.origins = (operation,)
        inputs = [None if read is None else self._view(read) for read in operation.inputs]
        call = Call(self.graph, operation, self._operands)
        step = Step(self.terms, call, partial(self._read, inputs))
        meaning = self.dialect.meaning(call) if self.dialect.is_exact else None
        if isinstance(meaning, Other) and self._passes_tuple(operation, meaning, inputs):
            return
        if not results:
            self._note_effect(operation, meaning, [view for view in inputs if view])
            return
        reason = "irdump does not compute that result"
        try:
            views = lowered(step, meaning)
            views = [
                self._as_stated(view, result, meaning) if view and result else None
                for view, result in zip(views, results, strict=False)
            ]
        except (NoNormalForm, IrdumpError, *_NONSENSE) as error:
            views, reason = [], _reason(error)
        self.facts[operation.id], self.meanings[operation.id] = step.facts, meaning
        for position, result in enumerate(results):
            if result:
                view = views[position] if position < len(views) else None
                view = view or self._unknown(result, reason, [at for at in inputs if at])
                self._note_writes(operation, result, view, meaning)
                self._define(result, view)
                self._note_rounding(operation, result, view, None if position else step.rounding)

    def _note_effect(
        self, operation: Operation, meaning: Meaning | None, inputs: list[View]
    ) -> None:
        """An operation without results stores, jumps or asserts. Checks of sizes do not count."""
        is_check = isinstance(meaning, ShapeOf) or all(view.is_constant for view in inputs)
        if operation.subgraphs or not is_check:
            self.effects.append(
                self._unknown(Operand(-1), "irdump does not follow its effect", inputs)
            )

    def _read(self, inputs: list[View | None], position: int) -> View:
        view = inputs[position]
        if view is None or view.node in self.shapeless:
            raise NoNormalForm("")  # The reason lies further up.
        return view

    def _passes_tuple(
        self, operation: Operation, meaning: Other, inputs: list[View | None]
    ) -> bool:
        """Return whether it only makes a tuple of tensors or takes one out, which is then done."""
        result = self._operands.get(operation.outputs[0]) if operation.outputs else None
        is_nested = any(read in self._tuples for read in operation.inputs)
        if result and meaning.function == "tuple" and not is_nested:
            self._tuples[result.id] = [view for view in inputs if view]
            self.views[result.id] = self._unknown(result, "irdump does not follow this tuple")
            return True
        if result and meaning.function == "element" and is_nested:
            origin = self._index.origin(operation.inputs[0] or 0)
            elements = dict(enumerate(self._tuples.get(origin, ())))
            if isinstance(at := meaning.arguments[0], int) and at in elements:
                self._define(result, elements[at])
                return True
        return False

    def _as_stated(self, view: View, result: Operand, meaning: Meaning | None) -> View:
        """Return the view in the result's stated type. Its shape must be the stated one."""
        stated = true_shape(result)
        if isinstance(meaning, Contraction) and meaning.contracted[0] is None:
            view = self.terms.reshape(view, _sizes(result) or view.shape)
        if stated is not None and view.size == 1 and prod(_sizes(result) or [0]) == 1:
            view = self.terms.reshape(view, _sizes(result) or ())
        sizes = zip(stated or (), view.shape, strict=False)
        if stated is not None and (
            len(stated) != view.rank
            or any(type(one) is int and one != other for one, other in sizes)
        ):
            raise NoNormalForm(f"its result is not of the stated shape, but {list(view.shape)}")
        if result.quantization and result.dtype:
            return saturated(self.terms, view, result.quantization.get("zero_point"), result.dtype)
        dtype = result.dtype or view.dtype
        if not view.is_float:
            return self.terms.cast(view, dtype)
        # The integers that stand for a quantised tensor stay floats, and are left unrounded.
        return view.typed(dtype) if family(dtype) == "float" else view

    def _note_rounding(
        self,
        operation: Operation | None,
        result: Operand,
        view: View,
        rounding: tuple[str, tuple[Any, ...]] | None,
    ) -> None:
        if result.quantization and result.dtype:
            numbers = [result.quantization.get(key, 0) for key in ("scale", "zero_point")]
            rounding = (
                result.dtype,
                tuple(
                    at for each in numbers for at in (each if isinstance(each, list) else [each])
                ),
            )
        elif rounding is None and is_float(view.dtype) and view.dtype != "f32":
            rounding = view.dtype, ()
        if rounding and not view.is_constant:
            self.roundings.append(Rounding(view.node, *rounding, operation))

    def _note_writes(
        self, operation: Operation, result: Operand, view: View, meaning: Meaning | None
    ) -> None:
        """A write in place changes every view of that memory, which the dataflow does not show."""
        source = operation.inputs[0] if meaning and meaning.is_view and operation.inputs else None
        source = source if result.updates is None else result.updates
        if source is None and result.role not in ("state", "input"):
            return
        owner = result.id if source is None else self._owners.get(source, source)
        self._owners[result.id] = owner
        sharers = self._sharers.setdefault(owner, [owner])
        if result.updates is not None or source is None:
            held = self._operands.get(owner)
            if held and owner in self._index.given:
                self.effects.append(
                    self._unknown(result, "it writes to an input or to state", [view])
                )
            for sharer in sharers:
                if stale := self._operands.get(sharer):
                    self.views[sharer] = self._unknown(stale, "it is changed in place", [view])
            sharers.clear()
        sharers.append(result.id)


class Fed(NamedTuple):
    """Which of the inputs that two graphs share an input is."""

    position: int
    shape: tuple[int, ...] | None
    order: tuple[int, ...] = ()
    """For each of its own axes, that of `shape`, where they are in another order."""


def _sizes(operand: Operand) -> list[int] | None:
    shape = true_shape(operand)
    sizes = [size for size in shape or () if type(size) is int and size >= 0]
    return sizes if shape is not None and len(sizes) == len(shape) else None


def _reason(error: Exception) -> str:
    return "it makes no sense to irdump" if isinstance(error, _NONSENSE) else str(error)
