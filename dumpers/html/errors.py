"""What a diff of two runs adds to its page: the error of each paired tensor."""

from collections.abc import Iterator, Sequence

from irdump.analysis.compare.changes import Place
from irdump.analysis.numbers.divergence import EXPLAINED, RunDiff, TensorDistance
from irdump.dumpers.html.comparison import Side
from irdump.dumpers.html.document import Facts
from irdump.dumpers.reports.divergence import decibel_text, place_text, verdict
from irdump.model.index import present
from irdump.notation.literals import printable
from irdump.notation.short import short_number


def add_errors(facts: Facts, sides: Sequence[Side], numbers: RunDiff) -> None:
    """Give each paired value its error, and list where the error enters ahead of the changes."""
    for tensor in numbers.tensors:
        for model, side, at in zip(facts["models"], sides, (tensor.a, tensor.b), strict=True):
            values = side.numbering.graphs[side.numbering.module.main.name].values
            if at in values:
                model["values"][values[at]]["error"] = _error(tensor)
    facts["changes"][:0] = _entries(sides, numbers)
    facts["conclusion"] = printable("; ".join([*verdict(numbers), facts["conclusion"]]))


def _entries(sides: Sequence[Side], numbers: RunDiff) -> Iterator[Facts]:
    others = [tensor for tensor in numbers.ranked()[:EXPLAINED] if tensor is not numbers.first]
    for tensor in [numbers.first, *others] if numbers.first else others:
        levels = f"{decibel_text(tensor.in_db)} in, {decibel_text(tensor.sqnr_db)} out"
        yield {
            "kind": "error_enters" if tensor is numbers.first else "error_grows",
            "heading": printable(f"{place_text(tensor)}: {levels}"),
            "occurrences": [_occurrence(sides, tensor)],
        }
    if numbers.tensors:
        yield {
            "kind": "paired",
            "heading": "Every pair of tensors, with its error",
            "occurrences": [_occurrence(sides, tensor) for tensor in numbers.tensors],
        }


def _error(tensor: TensorDistance) -> str:
    return f"{decibel_text(tensor.sqnr_db)}, at most {short_number(tensor.max_abs)} off"


def _occurrence(sides: Sequence[Side], tensor: TensorDistance) -> Facts:
    ends = (tensor.a_operation, tensor.a), (tensor.b_operation, tensor.b)
    places = []
    for side, (operation, operand) in zip(sides, ends, strict=True):
        graph = side.numbering.module.main.name
        place = Place(graph, present([operation]), [operand], tensor.scope, tensor.location)
        places.append(side.place(place, [], in_full=False))
    remarks = [f"{place_text(tensor)}: {_error(tensor)}", *tensor.causes]
    return {"sides": places, "remarks": list(map(printable, remarks)), "isPair": True}
