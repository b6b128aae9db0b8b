"""What `diff` reports, and the grouping of equal changes into one entry."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import TYPE_CHECKING, Any

from irdump.analysis.compare.narrowing import LOSSES
from irdump.model import Module
from irdump.model.paths import ShortPaths
from irdump.model.reprs import short_repr
from irdump.model.scopes import folded_names

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(slots=True)
class Place:
    """Where a change lies on one side. `graph` is None for the module itself."""

    graph: str | None = None
    operations: list[int] = dataclass_field(default_factory=list)
    operands: list[int] = dataclass_field(default_factory=list)
    scope: str | None = None
    """Such as `encoder/layer.0/attention`, where the source says."""
    location: str | None = None


@dataclass(slots=True)
class Occurrence:
    """`old` and `new` spell the field's two values, where one field changed."""

    a: Place
    b: Place
    old: str | None = None
    new: str | None = None

    @staticmethod
    def on_one_side(side: int, place: Place) -> "Occurrence":
        """Return an occurrence in A for the side 0, and in B for 1."""
        return Occurrence(Place(), place) if side else Occurrence(place, Place())

    @property
    def origin(self) -> Place:
        """The side that tells where this is in the source: the new one, unless the old is surer."""
        return max(self.b, self.a, key=_certainty)


def _certainty(place: Place) -> tuple[bool, bool]:
    return bool(place.scope or place.location), bool(place.operations)


@dataclass(slots=True, repr=False)
class Change:
    """`count` equal changes. `before` and `after` are the operation types of the first."""

    kind: str
    field: str | None
    count: int
    before: list[str]
    after: list[str]
    occurrences: list[Occurrence]
    subject: str
    """What changed, in a word or two: an operation type, a role, `graph`."""
    is_one_sided: bool = False
    """The values do not conflict: only one side knows them."""
    attributes: Hashable = dataclass_field(default=None, repr=False)
    """Those of the first occurrence's operations, for a rewrite."""
    attributes_vary: bool = False
    detail: str | None = None
    """By meaning: how the first occurrence's numbers differ, or why it was not compared."""
    error: float | None = None
    """Of a change of precision: the worst weight's error, as a share of its largest number."""

    __repr__ = short_repr

    @property
    def scopes(self) -> list[str]:
        """Where the occurrences are, with numbered layers as one: `encoder/layer.{0..5}/mlp`."""
        return folded_names(filter(None, (one.origin.scope for one in self.occurrences)))

    @property
    def locations(self) -> list[str]:
        """The source lines of the occurrences, each once."""
        locations = (one.origin.location for one in self.occurrences)
        return list(dict.fromkeys(filter(None, locations)))


@dataclass(slots=True, frozen=True)
class Pair:
    """Two operands that are the same tensor: `a` in A's main graph, and `b` in B's."""

    a: int
    b: int
    a_name: str | None
    b_name: str | None
    shape: tuple[int, ...]
    """That of `a`, at the sizes that the comparison took."""
    split: tuple[int, ...] = ()
    """The shape in which `permutation` gives `b` the order of `a`. Empty where it has that."""
    permutation: tuple[int, ...] = ()
    scale: float = 1.0
    """The numbers of `b` over those of `a`, where a converter has moved a factor past them."""

    def aligned(self, values: "NDArray[Any]") -> "NDArray[Any]":
        """Return the values of `b` as `a` would hold them."""
        moved = values.reshape(self.split).transpose(self.permutation) if self.split else values
        return (moved if self.scale == 1 else moved / self.scale).reshape(self.shape)


@dataclass(slots=True)
class Agreement:
    """How much a comparison by meaning accounts for. Operations are those of the normal form."""

    paired_operations: int
    operations: int
    paired_weights: int
    weights: int
    rounding: float
    """The largest difference that was put down to folding in f32, as `Change.error` is given."""
    remarks: list[str]
    sizes: dict[str, int]
    """Those that were chosen for what the inputs leave open."""


# What a compiler decides is listed before what follows from it.
_CONSEQUENCES = ("shape", "size", "step", "backward_step", "placements", "arenas")


class Changes:
    """Collects occurrences, and puts those with the same key into one change."""

    def __init__(self) -> None:
        self._grouped: dict[Hashable, Change] = {}

    def add(self, key: Hashable, change: Change) -> None:
        first = self._grouped.setdefault(key, change)
        if first is not change:
            first.occurrences += change.occurrences
            first.count += change.count
            first.attributes_vary |= first.attributes != change.attributes
            if first.subject != change.subject and change.kind == "changed":
                first.subject = "operation"

    def listed(self) -> list[Change]:
        return sorted(self._grouped.values(), key=_rank)


def _rank(change: Change) -> tuple[bool, bool, bool, int, int]:
    first = change.occurrences[0]
    if first.a.graph is None and first.b.graph is None:
        level = 2
    else:
        is_of_operations = change.subject == "operation" or change.subject in change.before
        level = 0 if is_of_operations or change.kind != "changed" else 1
    is_consequence = change.field in _CONSEQUENCES
    size = change.count * max(1, len(change.before), len(change.after))
    return change.field not in LOSSES, change.is_one_sided, is_consequence, level, -size


def shorten_locations(
    pairs: Iterable[tuple[Place | None, Place | None]], a: Module, b: Module
) -> None:
    """Give each pair of places, in those two modules, the paths that reports show."""
    sides = ShortPaths(a), ShortPaths(b)
    for pair in pairs:
        for place, paths in zip(pair, sides, strict=True):
            if place:
                place.location = paths.location(place.location)
