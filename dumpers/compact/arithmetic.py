"""Writes a run of element-wise operations as formulas. A layer norm of nine operations becomes:

%2 = %0 - ReduceMean(%0, axes=[-1])
%7 = %2 / Sqrt(ReduceMean(%2 ** 2.0, axes=[-1]) + 1e-12)
%9 = %7 * weight f32[384] + bias f32[384]
"""

import re
from collections.abc import Iterator
from itertools import islice

from irdump.dumpers.compact.lines import CompactText
from irdump.model.dtypes import is_float
from irdump.model.index import present
from irdump.model.scopes import Scope
from irdump.model.walks import components
from irdump.operators.calls import Input, Scalar
from irdump.operators.meanings import Elementwise, Reduction
from irdump.structure.blocks.trees import Block

_FEWEST_SIGNS, _MOST_ON_A_LINE = 4, 5
# Each with how tightly it binds.
_SIGNS = {"add": ("+", 1), "sub": ("-", 1), "mul": ("*", 2), "div": ("/", 2), "pow": ("**", 3)}
_TIGHTEST = 4
_SIGNED = re.compile(r"[^\[ ]*(?<![0-9]e)[-+*/][^ ]*")


class Arithmetic:
    """The formulas of one graph. None reaches beyond a block or a line of the source."""

    def __init__(self, text: CompactText, tree: Block) -> None:
        self.text, self.operations = text, text.graph.operations
        self.meanings = text.dialect.meanings(text.graph)
        self.steps: set[int] = set()
        """The positions of the operations that are part of a formula."""
        self.nested: dict[int | None, int] = {}
        """The results that are written inside their only reader, with their producers."""
        self._outputs = set(map(text.index.origin, present(text.graph.outputs)))
        # Where a tensor is overwritten it matters when it is read, and a range needs a line.
        if text.graph.single_assignment and all(
            operand.updates is None and operand.range is None for operand in text.graph.operands
        ):
            for run in self._runs(tree):
                self._nest(run)

    def line(self, position: int, scope: Scope) -> str:
        """Return the operation's line, with all that is nested in it."""
        if position not in self.steps:
            return self.text.line(position, scope)
        result = self.text.label(self.operations[position].outputs[0])
        return f"{result} = {self._formula(position, scope)[0]}"

    def _runs(self, tree: Block) -> Iterator[list[int]]:
        """Yield the connected steps of each block, where they have enough signs."""
        index, blocks = self.text.index, [tree]
        for block in blocks:
            blocks += block.blocks
            steps = set(filter(self._is_step, block.operations))
            if len(steps) >= _FEWEST_SIGNS:
                near = {
                    at: steps.intersection(index.producers[at] + index.consumers[at])
                    for at in steps
                }
                for run in components(steps, near.__getitem__):
                    if any(islice(filter(None, map(self._signed, run)), _FEWEST_SIGNS - 1, None)):
                        yield sorted(run)

    def _is_step(self, position: int) -> bool:
        operation = self.operations[position]
        if not isinstance(self.meanings[position], Elementwise | Reduction):
            return False
        results = [self.text.index.operands.get(at) for at in present(operation.outputs)]
        is_one_float = len(operation.outputs) == 1 and any(
            result and is_float(result.dtype) for result in results
        )
        return is_one_float and not operation.subgraphs and self.text.is_listed(position)

    def _nest(self, run: list[int]) -> None:
        index, sizes = self.text.index, dict[int, int]()
        for position in run:
            operation, size = self.operations[position], 1
            for producer in filter(sizes.__contains__, index.producers[position]):
                inner = self.operations[producer]
                result = inner.outputs[0]
                if (
                    index.consumers[producer] == [position]
                    and operation.inputs.count(result) == 1
                    and result not in self._outputs
                    and (inner.scope, inner.location) == (operation.scope, operation.location)
                    and size + sizes[producer] <= _MOST_ON_A_LINE
                ):
                    self.nested[result] = producer
                    size += sizes[producer]
            sizes[position] = size
        self.steps.update(run)

    def _signed(self, position: int) -> tuple[str, int, tuple[Scalar, ...]] | None:
        """Return its sign, how tightly that binds and its two sides, if they say all it does."""
        meaning, count = self.meanings[position], len(self.operations[position].inputs)
        if not isinstance(meaning, Elementwise) or meaning.function not in _SIGNS:
            return None
        inputs = tuple(map(Input, range(count)))
        sides = meaning.arguments or inputs
        is_plain = meaning == Elementwise(meaning.function, meaning.arguments)
        has_all = {side for side in sides if not isinstance(side, int | float)} == set(inputs)
        fits = is_plain and has_all and len(sides) == 2
        return (*_SIGNS[meaning.function], sides) if fits else None

    def _formula(self, position: int, scope: Scope) -> tuple[str, int]:
        """Return the text of an operation, and how tightly its outermost sign binds."""
        inputs = self.operations[position].inputs

        def term(read: int | None) -> tuple[str, int]:
            if read in self.nested:
                return self._formula(self.nested[read], scope)
            return _term(self.text.argument(read, scope))

        if not (signed := self._signed(position)):
            return self.text.call(position, inputs, lambda read: term(read)[0]), _TIGHTEST
        sign, binding, sides = signed
        texts = []
        for is_right, side in enumerate(sides):
            text, own = term(inputs[side.position]) if isinstance(side, Input) else _term(str(side))
            is_loose = own < binding or (own == binding and (is_right or sign == "**"))
            texts.append(f"({text})" if is_loose else text)
        return f" {sign} ".join(texts), binding


def _term(text: str) -> tuple[str, int]:
    """Return a value with how tightly it binds: `-1.0` and `seq+1` need brackets beside a sign."""
    return text, 0 if _SIGNED.fullmatch(text) else _TIGHTEST
