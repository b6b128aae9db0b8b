"""What a profile reader is, built in or from a plugin, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from irdump.model import Shape
from irdump.plugin.source import Source

TensorType = tuple[str | None, Shape | None]
"""A dtype and a shape. A dimension that changed from call to call is None."""


class Timing(NamedTuple):
    """What a profile says of one operation."""

    name: str
    seconds: Mapping[int, float]
    """For each run that reached it, the time of all its calls, with that of its subgraphs."""
    type: str | None = None
    """As the model spells it. A domain in front may be left out."""
    backend: str | None = None
    position: int | None = None
    """Where it stood in the graph that the runtime loaded, not counting constants.

    An operation that the runtime made has a number past the end.
    """
    may_be_unnamed: bool = False
    """Whether `name` is what the runtime would make up for an operation that has none."""
    inputs: Sequence[TensorType] = ()
    """In order, though some may be left out. So may some `outputs`."""
    outputs: Sequence[TensorType] = ()
    subgraphs: Sequence[Sequence["Timing"]] = ()
    """The operations of each different graph that ran inside it."""

    def median(self, without: Iterable["Timing"] = ()) -> float:
        """Return the median over the runs, after taking off the time of those inner operations."""
        from statistics import median  # Slow to import, and detection imports this file.

        own = dict(self.seconds)
        for inner in without:
            for run in inner.seconds.keys() & own.keys():
                own[run] -= inner.seconds[run]
        return max(0.0, round(median(own.values()), 12))


class Profile(NamedTuple):
    """The times of one model's runs."""

    timings: Sequence[Timing]
    """The operations of the main graph, in the order in which they started."""
    remedy: str = ""
    """How to save the graph that really ran, as an imperative phrase."""
    is_sequential: bool = True
    """False where threads raced, so that the order is chance and identifies nothing."""
    final_format: str | None = None
    """A format whose graphs run as they are. One of those must have just these operations."""
    runs: int | None = None
    """How many runs were measured, where that is known."""


class ProfileReader(NamedTuple):
    """Reads the profiles of one runtime."""

    description: str
    detect: Callable[[Source], bool]
    """Whether the content is such a profile. It should be cheap."""
    read: Callable[[Source], Profile]
