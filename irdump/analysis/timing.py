"""Where the time of a profiled run went: by operation, type, scope and backend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from irdump.analysis.cost import Costs
from irdump.model import UNKNOWN_TYPE, Module, Operation
from irdump.model.scopes import scope_text
from irdump.operators.expressions import Size


@dataclass(slots=True)
class Timing:
    """Of one operation, or of the `count` that share a type, scope or backend.

    `type` is what they share.
    """

    type: str
    count: int = 0
    seconds: float = 0.0
    share: float = 0.0
    flops_per_second: float | None = None
    graph: str | None = None
    operation: int | None = None
    macs_per_second: float | None = None
    """Over those whose multiply-accumulates are known."""


class Timed(NamedTuple):
    graph: str
    operation: Operation
    seconds: float
    macs: int | None = None


class Times:
    """The operations that have a time. Each has its own, without that of its subgraphs."""

    def __init__(self, module: Module, costs: Costs) -> None:
        self.timed = [
            # A rate at sizes that did not run would be false.
            Timed(
                graph.name,
                operation,
                operation.seconds,
                _bound(macs, costs.run_formulas[graph.name]),
            )
            for graph in module.graphs
            for operation, macs in zip(graph.operations, costs.formulas[graph.name], strict=True)
            if operation.seconds is not None
        ]
        self.total = sum(timed.seconds for timed in self.timed)
        self.unplaced = [
            Timed("", Operation(0, time.type or UNKNOWN_TYPE, backend=time.backend), time.seconds)
            for time in module.unplaced
        ]
        """What the profile has and the model lacks, such as copies that the runtime inserted."""

    def by(self, key: Callable[[Operation], str | None], *, unplaced: bool = False) -> list[Timing]:
        """Return a timing for each value of the key, slowest first."""
        extra = self.unplaced if unplaced else []
        total = self.total + sum(timed.seconds for timed in extra)
        groups: dict[str, list[Timed]] = {}
        for timed in self.timed + extra:
            if (name := key(timed.operation)) is not None:
                groups.setdefault(name, []).append(timed)
        timings = [_timing(name, group, total) for name, group in groups.items()]
        return sorted(timings, key=lambda timing: (-timing.seconds, timing.type))

    def slowest(self, top: int) -> list[Timing]:
        timings = []
        for timed in sorted(self.timed, key=lambda timed: -timed.seconds)[:top]:
            timings.append(timing := _timing(timed.operation.type, [timed], self.total))
            timing.graph, timing.operation = timed.graph, timed.operation.id
        return timings

    def whole(self) -> Timing:
        return _timing("", self.timed, self.total)


def _bound(macs: Size | None, runs: Size) -> int | None:
    whole = None if macs is None else macs * runs
    return whole if isinstance(whole, int) else None


def unplaced_seconds(module: Module) -> float | None:
    """Return the time of the profile that belongs to no operation, or None if there is none."""
    return round(sum(time.seconds for time in module.unplaced), 12) if module.unplaced else None


def shown_sizes(module: Module) -> str:
    """Return the sizes that the module's times are of, such as `seq=128`. It may be empty."""
    bound = " ".join(f"{name}={size}" for name, size in sorted(module.profiled_dimensions.items()))
    return next((group.sizes for group in module.run_groups if group.is_shown), bound)


def group_like(module: Module, other: Module) -> int | None:
    """Return the number of the module's group of runs that had the sizes shown of the other."""
    wanted, sizes = shown_sizes(other), [group.sizes for group in module.run_groups]
    return sizes.index(wanted) + 1 if wanted in sizes else None


def _timing(name: str, group: list[Timed], total: float) -> Timing:
    seconds = sum(timed.seconds for timed in group)
    counted = [timed for timed in group if timed.macs is not None]
    return Timing(
        name,
        len(group),
        seconds,
        share=total and seconds / total,
        flops_per_second=_rate(sum(timed.operation.flops or 0 for timed in group), seconds),
        macs_per_second=_rate(
            sum(timed.macs or 0 for timed in counted), sum(timed.seconds for timed in counted)
        ),
    )


def _rate(work: int, seconds: float) -> float | None:
    return min(work, 1e300) / seconds if work and seconds else None


def layer_of(operation: Operation) -> str | None:
    """Return the scope down to its first numbered part, `encoder/layer.3`, or else two parts."""
    scope = operation.scope
    depth = next((at for at, name in enumerate(scope, 1) if name[-1:].isdigit()), 2)
    return scope_text(scope[:depth]) or None
