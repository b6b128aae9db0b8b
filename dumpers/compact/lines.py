"""Lines for the eye: the operator early, small constants inline, and shape arithmetic folded in."""

import re
from collections.abc import Callable
from functools import cached_property

from irdump.dumpers.compact.names import LONGEST_NAME, is_telling, name_by_use, short_name
from irdump.dumpers.compact.values import Values
from irdump.model import Graph, Operand, Operation, Ref, Value, true_shape
from irdump.model.index import Index, present
from irdump.model.names import Numbers
from irdump.model.scopes import Scope
from irdump.notation.literals import format_type, printable, word
from irdump.notation.short import short_list, short_text, short_value
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect
from irdump.operators.meanings import Conversion, Meaning, Reshape, ShapeOf, Shuffle, Transpose

_LONGEST_TYPE = 72
_LONGEST_INLINE = 40
_LONGEST_EXPRESSION = 76
_LONGEST_ATTRIBUTE = 48
_RECASTS = (Conversion, Shuffle, Transpose)


class CompactText:
    """Writes the lines of one graph. Operations go by their position."""

    def __init__(
        self, graph: Graph, dialect: Dialect, values: Values, callee: Callable[[str], str] = str
    ) -> None:
        """`values` are from `small_values`, and `callee` gives the name of a called graph."""
        self.graph, self.dialect, self.callee = graph, dialect, callee
        self.index = graph.derived(Index)
        self._constants = self.index.constants
        self.varying: set[int] = set()
        """The constants to show by name, since their values differ between folded copies."""
        self._expressions: dict[int, str] = {}
        """For a value that is computed from shapes alone, how."""
        self._sources: dict[int, int] = {}
        """For such a value, the first tensor whose shape it uses."""
        self._values: dict[int, str] = {}
        """For such a value, what it comes to, where that is known."""
        self._recast: dict[int, tuple[int, str]] = {}
        """For a weight that is only copied, converted or transposed: the stored one, and how."""
        self._telling: dict[int, dict[str, Value]] = {}
        self._plain_settings: dict[int, str] = {}
        self._spellings: dict[int, tuple[str, str | None, str]] = {}
        """For a constant: its name, its value if that is short, and its type."""
        self._meanings = dialect.meanings(graph)
        for position, meaning in enumerate(self._meanings):
            operation = graph.operations[position]
            if values and self._note_value(operation, meaning, values):
                continue
            if self._expressions or isinstance(meaning, ShapeOf):
                self._note_shape_arithmetic(position, meaning)
            if isinstance(meaning, _RECASTS):
                self._note_recast(operation, meaning)
        self._inlinable = {*self._constants, *self._expressions, *self._recast}

    @cached_property
    def likes(self) -> list[int]:
        """For each operation, a number that those share which differ only in names and wiring.

        A large graph has few, so what follows from them is worked out once for each.
        """
        types, likes = Numbers[object](), Numbers[object]()
        typed: dict[int | None, int] = {
            at.id: types[at.dtype, true_shape(at), at.role, at.value is None or repr(at.value)]
            for at in self.graph.operands
        }
        return [
            likes[
                operation.type,
                repr(operation.attrs) if operation.attrs else None,
                repr(operation.subgraphs) if operation.subgraphs else None,
                len(operation.inputs),
                *map(typed.get, operation.inputs + operation.outputs),
            ]
            for operation in self.graph.operations
        ]

    def telling_attributes(self, position: int) -> dict[str, Value]:
        """Return the operation's attributes that are neither implied nor at their default."""
        if (like := self.likes[position]) not in self._telling:
            call = Call(self.graph, self.graph.operations[position], self.index.operands)
            self._telling[like] = self.dialect.telling_attributes(call)
        return self._telling[like]

    def is_listed(self, position: int) -> bool:
        """Return False for an operation that appears inside the lines of its users instead."""
        operation = self.graph.operations[position]
        if self._inlinable.isdisjoint(operation.outputs):
            return True
        results = present(operation.outputs)
        if results and all(at in self._values and at not in self._needed for at in results):
            return not any(map(self.index.readers.__contains__, results))
        if len(results) != 1 or results[0] in self._needed:
            return True
        result = results[0]
        is_inline = (
            result in self._constants or result in self._expressions or result in self._recast
        )
        return not (is_inline and result in self.index.readers)

    def is_sizing(self, position: int) -> bool:
        """Return whether the operation is shape arithmetic that has no line of its own."""
        results = self.graph.operations[position].outputs
        return not self.is_listed(position) and self._recast.keys().isdisjoint(results)

    def line(self, position: int, implied: Scope | None = None) -> str:
        """Return `%136 = MatMul(%135, query.weight f32[384,384])`.

        Weights lose the start of their name that the scope `implied` already says. The default is
        the operation's own scope.
        """
        operation = self.graph.operations[position]
        results = short_list(operation.outputs, self.label)
        if len(operation.outputs) == 1 and operation.outputs[0] in self._expressions:
            return f"{results} = {self._expressions[operation.outputs[0]]}"
        scope = operation.scope if implied is None else implied
        # An operation that only holds a constant shows it as its argument.
        reads = operation.inputs or [out for out in operation.outputs if out in self._constants]
        call = self.call(position, reads, lambda read: self.argument(read, scope))
        return f"{results} = {call}" if results else call

    def types(self, position: int) -> str:
        """Return the types of the operation's results, where they are known."""
        results = map(self.index.operands.get, present(self.graph.operations[position].outputs))
        known = [text for result in results if result and (text := type_text(result))]
        return short_text(short_list(known, str), _LONGEST_TYPE)

    def label(self, operand_id: int | None) -> str:
        if operand_id is None:
            return "_"
        return f"%{operand_id}" if operand_id in self.index.operands else f"%{operand_id}!"

    def argument(self, operand_id: int | None, scope: Scope = ()) -> str:
        """Return `%7`, a small constant's value, or a weight's short name and type."""
        if operand_id in self._values and operand_id not in self._needed:
            return self._values[operand_id]
        if operand_id in self._recast and operand_id not in self._needed:
            stored, change = self._recast[operand_id]
            weight, copy = self._constants[stored], self.index.operands[operand_id]
            # An exporter stores equal weights once, and each copy keeps its own name.
            is_twin = not change and weight.role == "parameter" and "." in (copy.name or "")
            if is_twin and not self.graph.operations[self.index.writers[copy.id][0]].scope:
                return f"{short_name(copy.name or '', scope)} {type_text(weight)}"
            return f"{self.argument(stored, scope)} {change}".rstrip()
        operand = self._constants.get(operand_id)
        if operand is None:
            return self.label(operand_id)
        if operand.id not in self._spellings:
            spelling = self._name(operand), _inline_value(operand), type_text(operand)
            self._spellings[operand.id] = spelling
        name, value, typed = self._spellings[operand.id]
        name = name and short_name(name, scope)
        is_named_weight = name and operand.shape and operand.dtype not in ("i32", "i64")
        if value and operand_id not in self.varying and not is_named_weight:
            return value
        return f"{name} {typed}".strip() or self.label(operand_id)

    def _name(self, constant: Operand) -> str:
        """Return the name of a weight or, for one that an exporter only numbered, its use."""
        if constant.role != "parameter":
            return ""
        if is_telling(name := constant.made_from or constant.name or ""):
            return name
        readers = self.index.readers.get(constant.id, [])
        if len(readers) != 1 or not (reader := self.graph.operations[readers[0]]).scope:
            return ""
        slot = reader.inputs.index(constant.id) if constant.id in reader.inputs else -1
        return name_by_use(self._meanings[readers[0]], slot, reader.scope)

    def call(
        self, position: int, reads: list[int | None], show: Callable[[int | None], str]
    ) -> str:
        """Return `Softmax(%7, axis=3)`, with each input as `show` writes it."""
        operation, like = self.graph.operations[position], self.likes[position]
        if (settings := self._plain_settings.get(like)) is None:
            settings, referred = self._settings(position, reads, show)
            if referred:
                reads = [read for at, read in enumerate(reads) if at not in referred]
            else:
                self._plain_settings[like] = settings
        while reads and reads[-1] is None:
            reads = reads[:-1]
        arguments = short_list(reads, show)
        listed = f"{arguments}, {settings}" if arguments and settings else arguments or settings
        return f"{printable(self.dialect.title(operation))}({listed})"

    def _settings(
        self, position: int, reads: list[int | None], show: Callable[[int | None], str]
    ) -> tuple[str, set[int]]:
        """Return the attributes and subgraphs, and the inputs that show there: `size=[%2,64]`."""
        referred: set[int] = set()

        def spelled(value: Value) -> str:
            if (
                isinstance(value, Ref)
                and type(value.target) is int
                and 0 <= value.target < len(reads)
            ):
                referred.add(value.target)
                return show(reads[value.target])
            if isinstance(value, list):
                return f"[{short_list(value, spelled, ',')}]"
            return _number_text(short_value(value, ","))

        attrs = [
            f"{word(key)}={short_text(spelled(value), _LONGEST_ATTRIBUTE)}"
            for key, value in sorted(self.telling_attributes(position).items())
        ]
        attrs += [
            f"{word(role)}={word(self.callee(name))}"
            for role, name in sorted(self.graph.operations[position].subgraphs.items())
        ]
        return short_list(attrs, str), referred

    def _note_recast(self, operation: Operation, meaning: Conversion | Shuffle | Transpose) -> None:
        match operation.inputs, operation.outputs:
            case [int(read), *others], [int(result)] if (
                (read in self._constants or read in self._recast)
                and result in self.index.operands
                and len(self.index.writers[result]) == 1
                and result not in self._constants
            ):
                stored, earlier = self._recast.get(read, (read, ""))
                old, new = self.index.operands[stored], self.index.operands[result]
                if isinstance(meaning, Conversion):
                    is_plain = old.shape and new.dtype and not others
                    change = f"as {format_type(new.dtype, None)}"
                elif isinstance(meaning, Shuffle):
                    is_plain, change = meaning.function == "copy" and meaning.is_view, ""
                else:
                    is_plain = len(old.shape or ()) == 2 and _swaps_two(meaning)
                    change = "transposed"
                if is_plain and len(earlier) < LONGEST_NAME:
                    self._recast[result] = stored, f"{earlier} {change}".strip()

    def _note_value(self, operation: Operation, meaning: Meaning | None, values: Values) -> bool:
        """Return whether it is shape arithmetic whose results are known."""
        inputs, results = present(operation.inputs), present(operation.outputs)
        if operation.subgraphs or not (inputs and results) or not values.keys() >= set(results):
            return False
        if any(len(self.index.writers[result]) > 1 for result in results):
            return False
        sources = [self._sources[read] for read in inputs if read in self._sources]
        is_integer = all(self.index.operands[at].dtype in ("i32", "i64") for at in results)
        if not (sources or is_integer or isinstance(meaning, ShapeOf)):
            return False
        for result in results:
            self._expressions[result] = self._values[result] = values[result]
            self._sources[result] = [*sources, *inputs][0]
        return True

    def _note_shape_arithmetic(self, position: int, meaning: Meaning | None) -> None:
        operation = self.graph.operations[position]
        inputs, results = present(operation.inputs), present(operation.outputs)
        if len(operation.outputs) != 1 or not (inputs and results) or operation.subgraphs:
            return
        if len(self.index.writers[results[0]]) > 1:
            return
        known = self._expressions
        if isinstance(meaning, ShapeOf):
            source = inputs[0]
        else:
            sources = [self._sources[read] for read in inputs if read in known]
            if not sources or not all(read in known or self._is_small(read) for read in inputs):
                return
            source = sources[0]
        result = self.index.operands.get(results[0])
        if result and len(result.shape or ()) > 1:
            return
        # A view keeps the sizes as they are. A slice or a reversal must stay in sight.
        if isinstance(meaning, Reshape | Shuffle) and meaning.is_view and inputs[0] in known:
            text = known[inputs[0]]
        else:
            text = self.call(position, operation.inputs, self._inlined)
        if len(text) > _LONGEST_EXPRESSION:
            text = f"{printable(operation.type)}(...sizes of {self.label(source)})"
        known[results[0]], self._sources[results[0]] = text, source

    def _inlined(self, operand_id: int | None) -> str:
        if operand_id is not None and operand_id in self._expressions:
            return self._expressions[operand_id]
        return self.argument(operand_id)

    def _is_small(self, operand_id: int) -> bool:
        return operand_id in self._constants and self._constants[operand_id].value is not None

    @cached_property
    def _needed(self) -> set[int | None]:
        """The outputs, and the results of shape arithmetic that other operations read."""
        needed = set(self.graph.outputs)
        for operation in self.graph.operations:
            needed.update(operation.dependencies)
            if not (operation.outputs and operation.outputs[0] in self._expressions):
                needed.update(
                    read
                    for read in operation.inputs
                    if read in self._expressions and read not in self._values
                )
        return needed


def type_text(operand: Operand) -> str:
    return short_text(format_type(operand.dtype, operand.shape), _LONGEST_TYPE)


def _inline_value(operand: Operand) -> str | None:
    value = "" if operand.value is None else _number_text(short_value(operand.value, ","))
    return value if len(value) <= _LONGEST_INLINE else None


def _swaps_two(meaning: Transpose) -> bool:
    """Return whether it is sure to transpose a matrix, and not to leave it as it is."""
    if meaning.swapped:
        return meaning.swapped[0] % 2 != meaning.swapped[1] % 2
    return meaning.permutation in ("reversed", (1, 0), (-1, -2))


def _number_text(text: str) -> str:
    """Return the text without the `f` that marks a 32-bit float, which only a reader needs."""
    return text if '"' in text else re.sub(r"(?<![\w.])(-?[0-9][0-9.e+-]*)f\b", r"\1", text)
