"""What a reading leaves open. Each kind makes one warning, however often it occurs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from irdump.notation.literals import printable, quote

_GENERIC = "--mlir-print-op-generic"
_MOST_NAMED = 4


@dataclass
class Doubts:
    unknown: set[str] = field(default_factory=set)
    """Operations in a custom form that no table speaks for."""
    untyped: set[str] = field(default_factory=set)
    bodiless: set[str] = field(default_factory=set)
    undefined: str | None = None
    """The first resource or alias of a location that is used, and is not in the file."""
    first_skipped_line: int = 0
    skipped_lines: int = 0

    def warnings(self) -> Iterator[str]:
        if self.skipped_lines:
            others = f", as are {self.skipped_lines - 1:,} more" if self.skipped_lines > 1 else ""
            yield f"line {self.first_skipped_line} is no MLIR, and is skipped{others}"
        if self.undefined:
            yield f"{quote(self.undefined)} is used and never defined; is the file cut short?"
        if self.unknown:
            yield (
                f"the custom form of {_some(self.unknown)} is unknown, so operand order and types"
                " are by the general rule, and doubtful types are left out;"
                f" print the file with {_GENERIC} for an exact reading"
            )
        if untyped := self.untyped - self.unknown:
            yield f"no result type was found for {_some(untyped)}; {_GENERIC} prints every type"
        if self.bodiless:
            yield f"the body of {_some(self.bodiless)} is left out; {_GENERIC} prints it"


def _some(names: set[str]) -> str:
    more = len(names) - _MOST_NAMED
    shown = printable(", ".join(name[:80] for name in sorted(names)[:_MOST_NAMED]))
    return f"{shown} and {more:,} more" if more > 0 else shown
