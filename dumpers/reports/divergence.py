"""The report of `diff --run`."""

import math
from collections.abc import Iterator

from irdump.analysis.numbers.distance import EXACT_DB
from irdump.analysis.numbers.divergence import EXPLAINED, RunDiff, TensorDistance
from irdump.dumpers.reports.tables import Table
from irdump.notation.literals import counted
from irdump.notation.short import short_list, short_number

_LONGEST_PLACE = 64
# A smaller fall does not stand out from its like, and under this level there is no room for one.
_CLEAR_FALL_DB, _NOISY_DB = 10, 15


def details(result: RunDiff, each: bool = False) -> Iterator[Table | str]:
    """Yield the verdict, where the error enters and why, and the operations that add most."""
    yield "\n".join([*verdict(result), *_entry(result)])
    ranked = result.ranked()
    rows = [
        (
            _short_place(tensor),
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
    inputs = ", on seeded inputs" * result.is_seeded
    yield f"{counted(len(result.tensors), 'pair')} of tensors{inputs}; {bar}"
    levels = sorted(tensor.sqnr_db for tensor in result.tensors) or [EXACT_DB]
    low = levels[len(levels) // 4]
    if 0 < low < _NOISY_DB and all(tensor.added_db < _NOISY_DB for tensor in ranked):
        yield (
            f"A quarter of the pairs are under {math.ceil(low)} dB, and that much noise can hide a"
            " fault.\n`diff --by meaning` compares the operations and the weights themselves."
        )


def verdict(result: RunDiff) -> Iterator[str]:
    outputs = [each for each in result.tensors if each.is_output]
    outputs.sort(key=lambda each: each.sqnr_db)
    wrong = [each for each in outputs if _label(each) in result.differing_outputs]
    if outputs:
        listed = short_list(wrong or outputs, _output_text)
        caveat = ", but a tensor on the way does not" if result.first and not wrong else ""
        yield f"outputs {'differ' if wrong else 'agree'}: {listed}{caveat}"
    if result.unpaired_outputs or not outputs:
        listed = short_list(result.unpaired_outputs, str) or "there are none"
        yield f"outputs not compared, for want of a recorded partner of their size: {listed}"


def _output_text(output: TensorDistance) -> str:
    text, centered = f"{_label(output)} {decibel_text(output.sqnr_db)}", output.centered_db
    return text if centered is None else f"{text} ({decibel_text(centered)} about its mean)"


def _entry(result: RunDiff) -> Iterator[str]:
    """Yield where the error enters or, if it does not, where a NaN or an infinity does."""
    lost = (each for each in result.tensors if each.max_abs == math.inf)
    if tensor := result.first or next(lost, None):
        if not result.first:
            what = "a NaN or an infinity, which dies out, arises"
        elif tensor.added_db < _CLEAR_FALL_DB and len(result.ranked()) > 2:
            what = "the error builds up over many operations, and most"
        else:
            what = "the error enters"
        levels = f"{decibel_text(tensor.in_db)} in, {decibel_text(tensor.sqnr_db)} out"
        yield f"{what} at {place_text(tensor)}: {levels}"
        yield from (f"  {cause}" for cause in tensor.causes)
        if tensor.location:
            yield f"  at {tensor.location}"


def _label(tensor: TensorDistance) -> str:
    return tensor.b_name or f"%{tensor.b}"


def place_text(tensor: TensorDistance) -> str:
    if tensor.type is None:
        return f"the input {_label(tensor)}"
    if tensor.scope:
        return f"{tensor.scope} {tensor.type}"
    return f"{tensor.type} for {tensor.a_name or _label(tensor)}"


def _short_place(tensor: TensorDistance) -> str:
    """Return the place cut at its start, since the number of its layer is nearer the end."""
    place = place_text(tensor)
    return place if len(place) <= _LONGEST_PLACE else f"...{place[3 - _LONGEST_PLACE :]}"


def _ids(tensor: TensorDistance) -> str:
    numbers = tensor.a_operation, tensor.b_operation
    return ", ".join("-" if number is None else f"@{number}" for number in numbers)


def decibel_text(level: float) -> str:
    if abs(level) < EXACT_DB:
        return f"{level:.1f} dB"
    return "exact" if level > 0 else "lost"
