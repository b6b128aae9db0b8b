"""Walks a graph, and keeps what each of its operands has become."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, zip_longest
from math import prod
from typing import Any, NamedTuple

from irdump.errors import IrdumpError
from irdump.model import Graph, Module, Operand, Operation
from irdump.model.dtypes import is_float
from irdump.model.index import Index, present
from irdump.model.walks import postorder
from irdump.operators import dialect_of
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import Branch, Loop, Meaning, Other, ShapeOf
from irdump.transforms.inference import with_shapes
from irdump.transforms.normal.control import TOO_LONG, TUPLE, Value, branched, unrolled
from irdump.transforms.normal.lowering import lowered
from irdump.transforms.normal.nodes import INPUT, UNKNOWN, Array, Node, NoNormalForm, View
from irdump.transforms.normal.operands import as_stated, own_rounding, real_dtype, sizes_of, stored
from irdump.transforms.normal.steps import PARTLY_KNOWN, UNSTATED, Step, Terms
from irdump.transforms.normal.writes import Memory, Remake

# What an operation that makes no sense leads to, somewhere in the arithmetic of its shapes.
_NONSENSE = (ArithmeticError, LookupError, TypeError, ValueError, MemoryError, Unknown)
_MOST_SHOWN = 64
_MOST_UNROLLED, _DEEPEST = 50_000, 16


class Rounding(NamedTuple):
    """A computed value that is held in another type than f32."""

    node: Node
    dtype: str
    parameters: tuple[Any, ...]
    operation: Operation | None
    """None for an input."""


@dataclass(slots=True)
class Shared:
    """What a graph has in common with each run of a subgraph under it."""

    dialect: Dialect
    terms: Terms = field(default_factory=Terms)
    roundings: list[Rounding] = field(default_factory=list)
    effects: list[View] = field(default_factory=list)
    """An unknown node for each change that the graph makes to its inputs or its state."""
    shapeless: set[Node] = field(default_factory=set)
    """The unknown nodes whose shape is unknown too, so that nothing behind them is lowered."""
    reasons: set[str] = field(default_factory=set)
    """Why operations have no normal form."""
    serials: Iterator[int] = field(default_factory=count)
    unrolled: int = 0
    """How many operations the runs of subgraphs have had."""


def normal_form(module: Module, inputs: Mapping[int, "Fed | Array"]) -> "Normal":
    """Return that of the main graph, whose calls must have been inlined.

    `inputs` has, for the id of each input, how it is fed or else its numbers.
    """
    normal = _lowered_main(module, inputs)
    # Shapes come with the normal form. Inference is needed only to get past an unknown node.
    is_stuck = any(node.attr("reason") != TUPLE for node in normal.shared.shapeless)
    return _lowered_main(with_shapes(module), inputs) if is_stuck else normal


def _lowered_main(module: Module, inputs: Mapping[int, "Fed | Array"]) -> "Normal":
    normal = Normal(module.main, Shared(dialect_of(module)))
    for operand_id, fed in inputs.items():
        normal.feed(operand_id, fed)
    ends = normal.run()
    normal.outputs = [view for end in ends for view in (end if isinstance(end, list) else [end])]
    return normal


class Normal:
    """The normal form of the main graph, or of one run of a subgraph.

    What irdump cannot account for becomes a node of the kind `unknown`, with its `reason`.
    """

    def __init__(self, graph: Graph, shared: Shared, holders: tuple[Operation, ...] = ()) -> None:
        """`holders` are the operations that it runs inside, from the main graph's on."""
        self.graph, self.shared, self.terms, self._holders = graph, shared, shared.terms, holders
        self.views: dict[int, View] = {}
        """What each operand held when it was made."""
        self.outputs: list[View] = []
        """A tuple counts as its elements."""
        self.facts: dict[int, dict[str, object]] = {}
        """The settings of each operation, by its id."""
        self.meanings: dict[int, Meaning | None] = {}
        self._index = graph.derived(Index)
        self._known: dict[Any, Operand] = {}
        """The operands with the shapes and values that have been worked out."""
        self._operands = ChainMap(self._known, self._index.operands)
        self._changed = {*self._index.writers, *(operand.updates for operand in graph.operands)}
        self._memories: dict[int | None, Memory] = {}
        self._tuples: dict[int | None, list[View]] = {}

    def feed(self, operand_id: int, fed: "Fed | Array") -> None:
        terms, operand = self.terms, self._index.operands[operand_id]
        dtype = real_dtype(operand)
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

    def run(self) -> list[Value]:
        """Lower the operations, and return the outputs."""
        for position in self._order():
            self._lower(self.graph.operations[position])
        self.terms.origins = self._holders[:1]
        return list(map(self._value, self.graph.outputs))

    def _run_inside(self, holder: Operation, role: str, inputs: Sequence[Value]) -> list[Value]:
        """Return the outputs of a subgraph, whose nodes are put down to the main graph's holder."""
        graph = self._subgraph(holder, role)
        self.shared.unrolled += 1 + len(graph.operations)
        if self.shared.unrolled > _MOST_UNROLLED or len(self._holders) == _DEEPEST:
            raise NoNormalForm(TOO_LONG)
        inner = Normal(graph, self.shared, (*self._holders, holder))
        captures = [(at.id, self._value(at.outer)) for at in graph.operands if at.outer is not None]
        for operand_id, value in (*zip(present(graph.inputs), inputs, strict=True), *captures):
            inner._define(inner._index.operands[operand_id], value)
        return list(map(self._shaped, inner.run()))

    def _subgraph(self, holder: Operation, role: str) -> Graph:
        if graph := self.shared.dialect.module.graph(holder.subgraphs.get(role)):
            return graph
        raise NoNormalForm(UNSTATED)

    def _followed(self, operation: Operation, meaning: Branch | Loop) -> list[Value]:
        """Return the results of a branch or a loop."""
        if meaning.is_partial:
            raise NoNormalForm(PARTLY_KNOWN)
        inputs = [None if at is None else self._shaped(self._value(at)) for at in operation.inputs]
        run, roles = partial(self._run_inside, operation), operation.subgraphs
        if isinstance(meaning, Loop):
            return unrolled(self.terms, run, meaning, "cond" in roles, inputs)
        arities = {role: len(self._subgraph(operation, role).inputs) for role in roles}
        return branched(self.terms, run, arities, inputs)

    def _shaped(self, value: Value) -> Value:
        """Return the value, or raise `NoNormalForm` with the first reason why it has no shape."""
        shapeless = self.shared.shapeless
        views = value if isinstance(value, list) else [value]
        for node in postorder(
            [view.node for view in views if view.node in shapeless],
            lambda node: [view.node for view in node.operands if view.node in shapeless],
        ):
            raise NoNormalForm(node.attr("reason") or UNSTATED)
        return value

    def _value(self, operand_id: int | None) -> Value:
        origin = operand_id and self._index.origin(operand_id)
        return self._tuples.get(origin) or self._view(operand_id)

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
        memory = self._memories.get(operand_id)
        is_stale = memory is not None and operand_id not in memory.fresh
        if operand_id in self.views and not is_stale:
            return self.views[operand_id]
        operand = self._index.operands.get(-1 if operand_id is None else operand_id) or Operand(-1)
        if memory and is_stale:
            view = memory.read(operand.id)
            view = view or self._unknown(operand, "it is changed in place", [memory.last_update])
            self._show(operand, view)
            return view
        origin = self._index.origin(operand.id)
        try:
            if origin != operand.id and origin not in (None, operand_id):
                source = self._view(origin)
                shape = sizes_of(operand)
                view = source if shape is None else self.terms.reshape(source, shape)
                self._share(operand.id, origin, partial(self.terms.reshape, shape=view.shape))
            else:
                view = self._stored(operand)
        except (NoNormalForm, IrdumpError, *_NONSENSE) as error:
            view = self._unknown(operand, _reason(error))
        self._define(operand, view)
        return view

    def _stored(self, operand: Operand) -> View:
        is_kept = operand.role == "state" and operand.id not in self._changed
        has_numbers = operand.contents or operand.value is not None
        if operand.id not in self._index.constants and not (is_kept and has_numbers):
            is_state = operand.role == "state"
            raise NoNormalForm(
                "irdump does not follow state" if is_state else "nothing computes it"
            )
        # The scales of blocks, and then any zero points, are tensors that its reader needs.
        has_blocks = operand.quantization and "scale" not in operand.quantization
        needs = self.graph.users(operand.id)[0].dependencies if has_blocks else ()
        return stored(self.terms, operand, list(map(self._view, needs)))

    def _unknown(self, operand: Operand, reason: str, operands: Sequence[View] = ()) -> View:
        shape, serial = sizes_of(operand), next(self.shared.serials)
        own_id = -1 if self._holders else operand.id
        attrs = ("reason", reason), ("operand", own_id), ("serial", serial)
        node = self.terms.node(UNKNOWN, operands, prod(shape or ()), real_dtype(operand), attrs)
        if shape is None or not node.count:
            self.shared.shapeless.add(node)
        return self.terms.whole(node, shape or ())

    def _define(self, operand: Operand, view: Value) -> None:
        if isinstance(view, list):
            self._tuples[operand.id] = view
            view = self._unknown(operand, TUPLE)
        self.views[operand.id] = view
        self._show(operand, view)

    def _show(self, operand: Operand, view: View) -> None:
        """Let the dialect see the shape and the value that have been worked out."""
        self._known.pop(operand.id, None)
        if view.node in self.shared.shapeless:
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
        dialect, results = self.shared.dialect, list(map(self._operands.get, operation.outputs))
        is_given = all(result and result.id in self._index.given for result in results)
        only_declares = is_given and not operation.inputs and not operation.subgraphs
        if only_declares or dialect.is_return(operation):
            return
        self.terms.origins = self._holders[:1] or (operation,)
        inputs = [None if read is None else self._view(read) for read in operation.inputs]
        call, read = Call(self.graph, operation, self._operands), [at for at in inputs if at]
        step = Step(self.terms, call, partial(self._read, inputs))
        meaning = dialect.meaning(call) if dialect.is_exact else None
        if isinstance(meaning, Other) and self._passes_tuple(operation, meaning, read):
            return
        if not results:
            # It stores, jumps or asserts. Checks of sizes do not count.
            is_check = isinstance(meaning, ShapeOf) or all(view.is_constant for view in read)
            if operation.subgraphs or not is_check:
                effect = self._unknown(Operand(-1), "irdump does not follow its effect", read)
                self.shared.effects.append(effect)
            return
        reason = "irdump does not compute that result"
        try:
            values: Sequence[Value | None] = (
                self._followed(operation, meaning)
                if isinstance(meaning, Branch | Loop)
                else self._lowered(step, meaning)
            )
            values = [
                as_stated(self.terms, value, at, meaning)
                if isinstance(value, View) and at
                else value
                for value, at in zip(values, results, strict=False)
            ]
        except (NoNormalForm, IrdumpError, *_NONSENSE) as error:
            values, reason = [], _reason(error)
            self.shared.reasons.add(reason)
        if reason and self._holders:
            reason = f"{operation.type} inside it: {reason}"
        self.facts[operation.id], self.meanings[operation.id] = step.facts, meaning
        for position, (result, value) in enumerate(zip_longest(results, values)):
            if result:
                self._define(result, value or self._unknown(result, reason, read))
                view = self.views[result.id]
                if result.updates is not None or result.role in ("state", "input"):
                    self._write(result, view, meaning)
                elif meaning and meaning.is_view and operation.inputs[:1] not in ([], [None]):
                    remake = partial(self._remade, call, inputs, meaning, position)
                    self._share(result.id, operation.inputs[0] or 0, remake)
                else:
                    self._memories.pop(result.id, None)
                self._note_rounding(operation, result, view, None if position else step.rounding)

    def _lowered(self, step: Step, meaning: Meaning | None) -> list[View | None]:
        views = lowered(step, meaning)
        if names := self.shared.dialect.passed_over(step.call):
            raise NoNormalForm(f"irdump does not know what its attribute {names[0]} does")
        return views

    def _read(self, inputs: list[View | None], position: int) -> View:
        view = inputs[position]
        if view is None or view.node in self.shared.shapeless:
            raise NoNormalForm("")  # The reason lies further up.
        return view

    def _passes_tuple(self, operation: Operation, meaning: Other, inputs: list[View]) -> bool:
        """Return whether it only makes a tuple of tensors or takes one out, which is then done."""
        result = self._operands.get(operation.outputs[0]) if operation.outputs else None
        if not result or meaning.function not in ("tuple", "element"):
            return False
        tuples = [value for value in map(self._value, operation.inputs) if isinstance(value, list)]
        if meaning.function == "tuple" and not tuples:
            self._define(result, inputs)
            return True
        at = meaning.arguments[0] if meaning.arguments else None
        if tuples and isinstance(at, int) and at in range(len(tuples[0])):
            self._define(result, tuples[0][at])
            return True
        return False

    def _note_rounding(
        self,
        operation: Operation | None,
        result: Operand,
        view: View,
        rounding: tuple[str, tuple[Any, ...]] | None,
    ) -> None:
        rounding = own_rounding(result) or rounding
        if rounding is None and is_float(view.dtype) and view.dtype != "f32":
            rounding = view.dtype, ()
        if rounding and not view.is_constant:
            origin = self._holders[0] if self._holders else operation
            self.shared.roundings.append(Rounding(view.node, rounding[0], rounding[1], origin))

    def _memory(self, operand_id: int) -> Memory:
        if operand_id not in self._memories:
            self._memories[operand_id] = Memory(self.terms, operand_id, self._view(operand_id))
        return self._memories[operand_id]

    def _share(self, viewer: int, source: int, remake: Remake) -> None:
        memory = self._memories[viewer] = self._memory(source)
        memory.fresh[viewer] = source, remake

    def _remade(
        self, call: Call, inputs: list[View | None], meaning: Meaning, position: int, source: View
    ) -> View | None:
        """Return that result of a view operation on another source, or None."""
        step = Step(self.terms, call, partial(self._read, [source, *inputs[1:]]))
        with suppress(NoNormalForm, IrdumpError, *_NONSENSE):
            return lowered(step, meaning)[position]
        return None

    def _write(self, result: Operand, update: View, meaning: Meaning | None) -> None:
        """Put the result in the memory of the operand that it updates."""
        target = result.id if result.updates is None else result.updates
        memory = self._memory(target)
        if memory.owner in self._index.given:
            effect = self._unknown(result, "it writes to an input or to state", [update])
            self.shared.effects.append(effect)
        memory.last_update = update
        is_shaped = self.shared.shapeless.isdisjoint(at.node for at in (memory.whole, update) if at)
        # A view in place, such as a transpose, changes the operand and not its memory.
        is_moved = meaning and meaning.is_view and update != self._view(target)
        with suppress(NoNormalForm, *_NONSENSE):
            memory.write(target, update if is_shaped and not is_moved else None)
        self._share(result.id, target, lambda layout: layout)


class Fed(NamedTuple):
    """Which of the inputs that two graphs share an input is."""

    position: int
    shape: tuple[int, ...] | None
    order: tuple[int, ...] = ()
    """For each of its own axes, that of `shape`, where they are in another order."""


def _reason(error: Exception) -> str:
    return "it makes no sense to irdump" if isinstance(error, _NONSENSE) else str(error)
