"""What all meanings have in common, and those of control flow."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple, Self, dataclass_transform

from irdump.model import CALL
from irdump.model.reprs import short_repr
from irdump.operators.calls import Integers, Scalar
from irdump.operators.expressions import Size


class Runs(NamedTuple):
    """How often a subgraph runs for one run of the operation that holds it."""

    times: Size
    is_stated: bool = True
    """False for a loop with no stated trip count, and for a branch."""
    is_bound: bool = False
    """Whether it may run fewer times."""


class Quantized(NamedTuple):
    """The inputs that say which numbers the integers of a tensor stand for."""

    tensor: int | None
    """None for the result."""
    scale: int | None
    zero_point: int | None


@dataclass_transform(frozen_default=True)
class Frozen:
    """Each subclass is a frozen dataclass. These methods are shared, which makes imports quick."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))

    __repr__ = short_repr


class Meaning(Frozen):
    """What an operation does, in the same terms for every dialect.

    A field that names a tensor holds its position among the inputs. Axes may count from the end.
    An operation on quantised tensors means what it does to the numbers that they stand for.
    """

    _: KW_ONLY
    is_view: bool = False
    """Whether all results lie on the memory of the first input."""
    activation: str | None = None
    """The function of `Elementwise` that is fused on to the first result."""
    activation_arguments: tuple[Scalar, ...] = ()
    quantized: tuple[Quantized, ...] = ()
    """Where scales are inputs. A bias of integers has the product of its factors' scales."""
    is_partial: bool = False
    """Whether the numbers rest on more than the record says. Its types and MACs still hold."""

    def exact_if(self, condition: object) -> Self:
        """Return this meaning, marked as partial unless the condition holds."""
        return self if condition else replace(self, is_partial=True)

    def then(self, function: str | None, *arguments: Scalar) -> Self:
        """Return this meaning with that activation fused in."""
        if function is None:
            return self
        return replace(self, activation=function, activation_arguments=arguments)

    def runs(self, role: str) -> Runs:
        """Return how often the operation runs its subgraph of that role."""
        return Runs(1, is_stated=role == CALL)


class Other(Meaning):
    """An operation that no other record describes, and that is sure to hold no product."""

    function: str | None = None
    """A name that dialects share, such as `cumsum`, `top_k` or `rotary`.

    `like_first` says only that the result has the type of the first input.
    """
    arguments: tuple[Integers | Scalar, ...] = ()


class Invocation(Meaning):
    """Runs each of its subgraphs once."""

    def runs(self, role: str) -> Runs:
        return Runs(1)


class Branch(Meaning):
    """Runs the subgraph that its first input picks: `then` or `else`, or `branch0` and so on."""


class Loop(Meaning):
    """Runs its body `trips` times, and a subgraph in the role `cond` once more."""

    trips: int | None = None
    may_stop: bool = False
    """Whether a condition that it computes can end it sooner."""
    inputs: str | None = None
    """A letter for each input, in the order in which its subgraphs take them. None if not known.

    `c` is carried from trip to trip, and `r` gives each trip a row. `f` is the same on every trip,
    as are `b`, which only the body takes, and `t`, which only `cond` does. `n` is the most trips,
    and stands for their counter. `g` is carried too, says whether to go on, and is no result.
    The body gives what is carried, and then the rows of any further results.
    """
    is_reversed: bool = False
    """Whether it takes and gives the last rows first."""

    def runs(self, role: str) -> Runs:
        if self.trips is None:
            return Runs(1, is_stated=False)
        return Runs(max(self.trips, 0) + (role == "cond"), is_bound=self.may_stop)
