"""What a profile reader is, built in or from a plugin, and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from irdump.errors import UsageError
from irdump.model import Module, RunGroup, Shape
from irdump.notation.literals import counted, format_type, quote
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
    calls: int = 1
    """How often it ran, in all runs together."""

    def median(self, without: Iterable["Timing"] = ()) -> float:
        """Return the median over the runs, after taking off the time of those inner operations."""
        from statistics import median  # Slow to import, and detection imports this file.

        own = dict(self.seconds)
        for inner in without:
            for run in inner.seconds.keys() & own.keys():
                own[run] -= inner.seconds[run]
        return max(0.0, round(median(own.values()), 12))


class Profile(NamedTuple):
    """The times of one model's runs, which all had the same sizes."""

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
    is_whole: bool = True
    """False where it stops in the middle of its only run."""
    omits: str = ""
    """What the profiler did not time, with the remedy, where this is surely the graph that ran."""
    fitted: "Callable[[Module], list[Profile]] | None" = None
    """In place of `timings`, for a file of many graphs: returns the profiles of that module."""


class ProfileReader(NamedTuple):
    """Reads the profiles of one runtime."""

    description: str
    detect: Callable[[Source], bool]
    """Whether the content is such a profile. It should be cheap."""
    read: Callable[[Source], Profile | list[Profile]]
    """For runs at different sizes, it returns a profile of each size, in the order of the file."""


def choose_runs(profiles: list[Profile], number: int | None) -> tuple[Profile, list[RunGroup]]:
    """Return the profile with that number, from 1, or else the one that took longest in all.

    With it comes a group for each profile, if there are several.
    """
    if number is not None and not 1 <= number <= len(profiles):
        raise UsageError(
            f"there is no group {number}: the profile has {counted(len(profiles), 'group')} of runs"
        )
    shown = max(profiles, key=_total) if number is None else profiles[number - 1]
    groups = [
        RunGroup(sizes, profile.runs or 1, _total(profile), profile is shown)
        for profile, sizes in zip(profiles, _telling_tensors(profiles), strict=True)
    ]
    return shown, groups if groups[1:] else []


def _total(profile: Profile) -> float:
    """Return the seconds in operations, over all the runs."""
    return round(sum(sum(timing.seconds.values()) for timing in profile.timings), 12)


def _telling_tensors(profiles: list[Profile]) -> list[str]:
    """Return, for each profile, the first tensor whose size is not the same in them all."""
    tensors = [_tensors(profile) for profile in profiles] if profiles[1:] else [{}]
    for place in tensors[0]:
        types = [each.get(place) for each in tensors]
        if len(set(types)) > 1:
            name, side, _ = place
            return [f"{format_type(*type)} {side} {quote(name)}" if type else "?" for type in types]
    return ["?"] * len(profiles)


def _tensors(profile: Profile) -> dict[tuple[str, str, int], TensorType]:
    """Return the type of each tensor, by its operation's name, its side and its position."""
    timings = list(profile.timings)
    for timing in timings:
        timings += [inner for graph in timing.subgraphs for inner in graph]
    return {
        (timing.name, side, position): tensor
        for timing in timings
        for side, tensors in (("into", timing.inputs), ("from", timing.outputs))
        for position, tensor in enumerate(tensors)
    }
