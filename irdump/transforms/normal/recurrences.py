"""Unrolls a recurrent layer, as the converters that have no such operator do."""

from collections.abc import Sequence

from irdump.operators.meanings import Cells, Recurrence
from irdump.transforms.normal.control import TOO_LONG
from irdump.transforms.normal.nodes import NoNormalForm, View
from irdump.transforms.normal.products import matmul
from irdump.transforms.normal.steps import Step, Terms

_MOST_STEPS = 4096


class Cell:
    """One direction of one layer."""

    def __init__(
        self,
        terms: Terms,
        cells: Cells,
        weights: list[View],
        recurrent: list[View],
        biases: list[View],
    ) -> None:
        self.terms, self.cells, gates = terms, cells, cells.gates
        self.weights = dict(zip(gates, weights, strict=True))
        self.recurrent = dict(zip(gates, recurrent, strict=True))
        self.biases = dict(zip(gates, biases, strict=False))
        # With fewer than two runs of biases, those for the state are of the last gates.
        self.recurrent_biases = dict(zip(gates[::-1], biases[len(gates) :][::-1], strict=False))

    def run(self, x: View, states: list[View], times: range) -> tuple[View, list[View]]:
        """Return all hidden states, and the last states. `x` is `[time, batch, width]`."""
        terms, hidden = self.terms, {}
        inputs = {
            gate: self._linear(x, self.weights[gate], self.biases.get(gate))
            for gate in self.weights
        }
        for time in times:
            now = {
                gate: terms.slice(view, {0: range(time, time + 1)}) for gate, view in inputs.items()
            }
            states = self._next(now, states)
            hidden[time] = states[0]
        return terms.concatenate([hidden[time] for time in sorted(hidden)], 0), states

    def _linear(self, x: View, weight: View, bias: View | None) -> View:
        product = matmul(self.terms, x, weight, (-1, -1))
        return self.terms.add(product, bias) if bias else product

    def _next(self, inputs: dict[str, View], states: list[View]) -> list[View]:
        apply, add, mul, hidden = self.terms.apply, self.terms.add, self.terms.mul, states[0]

        def fed_back(gate: str, state: View = hidden) -> View:
            return self._linear(state, self.recurrent[gate], self.recurrent_biases.get(gate))

        def gated(gate: str, function: str = "sigmoid") -> View:
            return apply(function, add(fed_back(gate), inputs[gate]))

        if "c" in inputs:
            memory = add(mul(gated("f"), states[1]), mul(gated("i"), gated("c", "tanh")))
            return [mul(gated("o"), apply("tanh", memory)), memory]
        if "h" in inputs:
            return [gated("h", self.cells.function)]
        reset = gated("r")
        kept = (
            mul(fed_back("n"), reset)
            if self.cells.resets_late
            else fed_back("n", mul(hidden, reset))
        )
        new = apply("tanh", add(inputs["n"], kept))
        return [add(mul(apply("sub", hidden, new), gated("z")), new)]


def recurrence(step: Step, meaning: Recurrence) -> list[View]:
    terms, cells, x = step.terms, meaning.cells, step.tensor(0)
    if cells is None or meaning.time_axis is None or x.rank != 3:
        raise NoNormalForm("irdump does not know all that its cell does")
    x = terms.transpose(x, (1, 0, 2)) if meaning.time_axis else x
    (length, batch, _), width = x.shape, step.tensor(cells.recurrent[0]).shape[-1]
    if cells.lengths is not None and terms.uniform(step.tensor(cells.lengths)) != length:
        raise NoNormalForm("its sequences may differ in length")
    weights, recurrent = (
        _gates(step, listed, width, 1) for listed in (cells.weights, cells.recurrent)
    )
    biases, count = _gates(step, cells.biases, width, 0), len(weights) // len(cells.gates)
    if count * length > _MOST_STEPS:
        raise NoNormalForm(TOO_LONG)
    sizes = {"d": count, "b": batch, "h": width}
    initial = [
        terms.filled(0, (count, batch, width), x.dtype)
        if position is None
        else _relabelled(terms, step.tensor(position), cells.state_axes, "d b h", sizes)
        for position in cells.states
    ]
    ways = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[meaning.direction or ""]
    finals: list[list[View]] = []
    while len(finals) < count:
        halves = []
        for way in ways:
            at = len(finals)
            own = [
                listed[at * len(listed) // count : (at + 1) * len(listed) // count]
                for listed in (weights, recurrent, biases)
            ]
            states = [terms.slice(state, {0: range(at, at + 1)}) for state in initial]
            hidden, states = Cell(terms, cells, *own).run(x, states, range(length)[::way])
            halves.append(hidden)
            finals.append(states)
        x = terms.concatenate(halves, 2)
    lasts = [terms.concatenate(states, 0) for states in zip(*finals, strict=True)]
    return [
        _relabelled(terms, x, "t b dh", cells.result_axes, sizes | {"t": length, "d": len(ways)}),
        *[_relabelled(terms, last, "d b h", cells.state_axes, sizes) for last in lasts],
    ]


def _gates(step: Step, positions: Sequence[int], width: int, rank: int) -> list[View]:
    """Return the part of each gate in those tensors: matrices for the rank 1, and else vectors."""
    parts = []
    for tensor in map(step.tensor, positions):
        rows = step.terms.joined(tensor, range(tensor.rank - rank), *[[-1]] * rank)
        starts = range(0, rows.shape[0], width)
        parts += [step.terms.slice(rows, {0: range(start, start + width)}) for start in starts]
    return parts


def _relabelled(terms: Terms, view: View, old: str, new: str, sizes: dict[str, int]) -> View:
    letters = old.replace(" ", "")
    view = terms.reshape(view, [sizes[letter] for letter in letters])
    return terms.joined(view, *[list(map(letters.index, word)) for word in new.split()])
