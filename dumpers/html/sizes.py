"""The model's symbols and the formulas in them, which assets/sizes.js works out for the reader."""

from irdump.analysis.cost import Costs
from irdump.dumpers.html.document import Facts
from irdump.dumpers.html.tables import amount
from irdump.dumpers.pictures import shortened
from irdump.model.names import Numbers
from irdump.operators.expressions import Atom, Size, symbol, terms_of


class Formulas:
    """Numbers formulas and their parts. Each refers only to those before it."""

    def __init__(self, costs: Costs) -> None:
        self._costs = costs
        self._steps: list[list[object]] = []
        self._numbers: dict[Size | Atom, int] = {}
        self._symbols: Numbers[str] = Numbers()

    def number(self, size: Size) -> int:
        if size not in self._numbers:
            terms = [
                [amount(factor), *map(self._atom, atoms)]
                for atoms, factor in terms_of(size).items()
            ]
            self._add(size, ["sum", *terms])
        return self._numbers[size]

    def _atom(self, atom: Atom) -> int:
        if atom not in self._numbers:
            is_symbol = atom.kind == "symbol"
            arguments = [self._symbols[min(atom.symbols)]] if is_symbol else []
            self._add(atom, [atom.kind, *arguments, *map(self.number, atom.arguments)])
        return self._numbers[atom]

    def _add(self, key: Size | Atom, step: list[object]) -> None:
        self._numbers[key] = len(self._steps)
        self._steps.append(step)

    def facts(self) -> Facts:
        """Return all that have been numbered, and their symbols with the default sizes."""
        sizes = [
            (shortened(name, 60), amount(self._costs.at_default(symbol(name))))
            for name in self._symbols
        ]
        return {"formulas": self._steps, "sizes": sizes}
