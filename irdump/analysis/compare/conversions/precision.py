"""Gathers the changes of precision, so that each kind is told once."""

from collections.abc import Hashable, Mapping
from functools import cached_property

from irdump.analysis.compare.changes import Change, Changes, Occurrence, Place
from irdump.analysis.compare.conversions.constants import tolerance
from irdump.analysis.compare.conversions.sides import Side
from irdump.model.dtypes import code_bits
from irdump.notation.literals import counted
from irdump.transforms.normal.graphs import Rounding
from irdump.transforms.normal.nodes import INPUT, Node, coarsest, family

Kind = tuple[str, str]


def _name(dtype: str | None) -> str:
    """Return `int8` for all integers of 8 bits, and for the wider biases that go with them."""
    if dtype is None or family(dtype) == "float":
        return dtype or "f32"
    bits = code_bits(dtype) or 8
    return f"int{bits if bits < 32 else 8}"


class Precisions:
    def __init__(self, a: Side, b: Side, ignored: set[str]) -> None:
        self.a, self.b, self.ignored = a, b, ignored
        self._weights: dict[Kind, dict[Hashable, tuple[float, Occurrence]]] = {}
        self._values: dict[Kind, list[Occurrence]] = {}
        ones, others = a.normal.terms.precisions, b.normal.terms.precisions
        self._own = coarsest(ones - others), coarsest(others - ones)
        """The coarsest type of constants that only A has, and that only B has."""

    def explains(self, error: float) -> bool:
        """Return whether a number may be off by that share as one side has coarser constants."""
        if error > 2 * max(map(tolerance, self._own)):
            return False
        self._values.setdefault((_name(self._own[0]), _name(self._own[1])), [])
        return True

    def add_weight(self, old: str | None, new: str | None, error: float, where: Occurrence) -> None:
        weights = self._weights.setdefault((_name(old), _name(new)), {})
        key = *where.a.operands, None, *where.b.operands
        if error >= weights.get(key, (0, None))[0]:
            weights[key] = error, where

    def report(self, partners: Mapping[Node, Node], changes: Changes) -> None:
        self._compare_values(partners)
        for kind in {**self._weights, **self._values}:
            is_integer = any(name.startswith("int") for name in kind)
            if ("quantization" if is_integer else "dtype") in self.ignored:
                continue
            weights = sorted(self._weights.get(kind, {}).values(), key=lambda entry: -entry[0])
            values = self._values.get(kind, [])
            occurrences = [where for _, where in weights] + values
            occurrences = occurrences or [Occurrence(Place(), Place())]
            for occurrence in occurrences:
                occurrence.old, occurrence.new = kind
            counts = (len(weights), "weight"), (len(values), "computed value")
            detail = " and ".join(counted(*entry) for entry in counts if entry[0]) or "some factors"
            if kind[0] == kind[1]:
                detail += ", with other scales or in other places"
            error = weights[0][0] if weights else None
            if error is not None:
                detail += f"; the worst weight is off by {100 * error:.2g}% of its largest number"
            change = Change("changed", "precision", len(occurrences), [], [], occurrences, "tensor")
            change.detail, change.error = detail, error
            changes.add(("precision", kind), change)

    def _compare_values(self, partners: Mapping[Node, Node]) -> None:
        """Note each computed value that one side rounds as the other does not."""
        a, b = self.a, self.b
        sides = _by_place(a, partners), _by_place(b, {node: node for node in b.nodes})
        names = [{_name(rounding.dtype) for rounding in side.values()} for side in sides]
        # Where both compute in one float type, it is the same which values each has a name for.
        usual = [coarsest(name for name in own if not name.startswith("int")) for own in names]
        for at, side in enumerate((a, b)):
            for key, rounding in sides[at].items():
                name = _name(rounding.dtype)
                is_shared = name in names[1 - at]
                is_usual = is_shared and not rounding.parameters and self._throughout <= {name}
                if is_usual or key in sides[1 - at]:
                    continue
                opposite = name if is_shared else usual[1 - at] or "f32"
                place = side.place(filter(None, [rounding.operation]))
                kind = (opposite, name) if at else (name, opposite)
                self._values.setdefault(kind, []).append(Occurrence.on_one_side(at, place))

    @cached_property
    def _throughout(self) -> set[str]:
        """The types in which both sides compute their products or, without any, all else."""
        nodes = [node for side in (self.a, self.b) for node in side.nodes if node.kind != INPUT]
        products = [node for node in nodes if node.kind in ("contract", "convolve")]
        return {node.dtype for node in products or nodes}


def _by_place(side: Side, in_b: Mapping[Node, Node]) -> dict[Hashable, Rounding]:
    """Return the side's roundings by their node in B, their type and their scales."""
    return {
        (in_b.get(at.node), _name(at.dtype), *[f"{number:.5g}" for number in at.parameters]): at
        for at in side.normal.shared.roundings
    }
