"""The report of `diff --run`."""

from collections.abc import Iterator

from irdump.analysis.numbers.distance import EXACT_DB
from irdump.analysis.numbers.divergence import EXPLAINED, RunDiff, TensorDistance
from irdump.dumpers.reports.tables import Table
from irdump.notation.literals import counted
from irdump.notation.short import short_list, short_middle, short_number

_LONGEST_PLACE = 56


def details(result: RunDiff, each: bool = False) -> Iterator[Table | str]:
    """Yield the verdict, where the error enters and why, and the operations that add most."""
    yield "\n".join([*verdict(result), *_entry(result.first)])
    ranked = result.ranked()
    rows = [
        (
            short_middle(place_text(tensor), _LONGEST_PLACE),
            _ids(tensor),
            decibel_text(tensor.in_db),
            decibel_text(tensor.sqnr_db),
            f"{tensor.added_db:.1f} dB",
            short_number(tensor.max_abs),
        )
        for tensor in (result.tensors if each else ranked[:EXPLAINED])
    ]
    title = "tensor from" if each else "adds most error"
    yield Table((title, "A, B", "in ", "out ", "added ", "max error "), rows)
    bar = f"outputs agree from {result.min_sqnr_db:g} dB; the narrowest type is {result.precision}"
    yield f"{counted(len(result.tensors), 'pair')} of tensors; {bar}"


def verdict(result: RunDiff) -> Iterator[str]:
    outputs = sorted(
        (each for each in result.tensors if each.is_output), key=lambda each: each.sqnr_db
    )
    wrong = [each for each in outputs if _label(each) in result.differing_outputs]
    if outputs:
        listed = short_list(
            wrong or outputs, lambda each: f"{_label(each)} {decibel_text(each.sqnr_db)}"
        )
        caveat = ", but a tensor on the way does not" if result.first and not wrong else ""
        yield f"outputs {'differ' if wrong else 'agree'}: {listed}{caveat}"
    if result.unpaired_outputs or not outputs:
        listed = short_list(result.unpaired_outputs, str) or "there are none"
        yield f"outputs not compared, for want of a recorded partner of their size: {listed}"


def _entry(first: TensorDistance | None) -> Iterator[str]:
    if first:
        levels = f"{decibel_text(first.in_db)} in, {decibel_text(first.sqnr_db)} out"
        yield f"the error enters at {place_text(first)}: {levels}"
        yield from (f"  {cause}" for cause in first.causes)
        if first.location:
            yield f"  at {first.location}"


def _label(tensor: TensorDistance) -> str:
    return tensor.b_name or f"%{tensor.b}"


def place_text(tensor: TensorDistance) -> str:
    if tensor.type is None:
        return f"the input {_label(tensor)}"
    return (
        f"{tensor.scope} {tensor.type}"
        if tensor.scope
        else f"{tensor.type} for {tensor.a_name or _label(tensor)}"
    )


def _ids(tensor: TensorDistance) -> str:
    numbers = tensor.a_operation, tensor.b_operation
    return ", ".join("-" if number is None else f"@{number}" for number in numbers)


def decibel_text(level: float) -> str:
    if abs(level) < EXACT_DB:
        return f"{level:.1f} dB"
    return "exact" if level > 0 else "lost"
