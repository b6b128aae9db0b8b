"""`diff_runs`: gives two models the same inputs, and compares what they compute."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import NamedTuple

from irdump.analysis.compare.diff import Diff, diff
from irdump.analysis.numbers.divergence import RunDiff, divergence
from irdump.analysis.numbers.inputs import Inputs, fed_operands, given_inputs
from irdump.analysis.numbers.pairing import paired_inputs, structural_pairs
from irdump.analysis.numbers.recording import Recording
from irdump.analysis.numbers.shared_inputs import check_same_inputs, shared_inputs
from irdump.api.reading import load
from irdump.api.running import model_file, runtime_of, started
from irdump.api.values import Values, open_arrays, recording_of
from irdump.errors import UsageError
from irdump.model import Module
from irdump.transforms.digests import absences
from irdump.transforms.dimensions import bind_dimensions, check_dimension_names, dimension_names


class Side(NamedTuple):
    """A model, with the values of its run or else the path to run it from."""

    module: Module
    path: str
    values: Values | None


def diff_runs(
    a: object,
    b: object,
    *,
    inputs: Values | None = None,
    values_a: Values | None = None,
    values_b: Values | None = None,
    dimensions: Mapping[str, int] | None = None,
    min_sqnr_db: float | None = None,
) -> RunDiff:
    """Return whether B's outputs agree with A's, and where the error enters if they do not.

    Each model is what `run` takes, and is run unless its values are given. Then it may also be a
    module. `min_sqnr_db` replaces the bar that follows from the models' precision.
    """
    with ExitStack() as stack:
        sides = []
        for source, values in ((a, values_a), (b, values_b)):
            path = stack.enter_context(model_file(source)) if values is None else ""
            module = source if isinstance(source, Module) else load(path or source)
            sides.append(Side(module, path, values))
        sizes, known = dimensions or {}, [dimension_names(side.module) for side in sides]
        check_dimension_names(sizes, known[0] | known[1])
        for at, names in enumerate(known):
            if own := {name: sizes[name] for name in sizes if name in names}:
                sides[at] = sides[at]._replace(module=bind_dimensions(sides[at].module, own))
        return compared(sides[0], sides[1], inputs, min_sqnr_db)[1]


def compared(
    a: Side, b: Side, inputs: Values | None, min_sqnr_db: float | None, by: str | None = None
) -> tuple[Diff, RunDiff]:
    """Return the diff of the two structures, and that of the two runs."""
    runs = []
    for side in (a, b):
        if side.values is None:
            runtime_of(side.module, side.path)
            runs.append(Recording(side.module, {}))
        else:
            runs.append(recording_of(side.module, side.values))
    is_unread = absences(a.module) or absences(b.module)
    structure = diff(a.module, b.module, ignore=["weights"] if is_unread else [], by=by)
    ends = paired_inputs(runs[0], runs[1], structural_pairs(structure))
    if a.values is None or b.values is None:
        fed = shared_inputs(runs[0], runs[1], ends, *_given(runs, inputs))
        with ExitStack() as stack:
            waiting = {
                at: stack.enter_context(started(side.path, runs[at], fed[at]))
                for at, side in enumerate((a, b))
                if side.values is None
            }
            for at, finish in waiting.items():
                runs[at] = finish()
    is_recorded = a.values is not None or b.values is not None
    if is_recorded:
        check_same_inputs(runs[0], runs[1], ends)
    numbers = divergence(runs[0], runs[1], structure, min_sqnr_db)
    numbers.is_seeded = inputs is None and not is_recorded
    return structure, numbers


def _given(runs: list[Recording], inputs: Values | None) -> tuple[int | None, Inputs]:
    """Return the side that inputs are given for, if any, and those inputs."""
    if inputs is not None:
        arrays = open_arrays(inputs)
        try:
            return 0, given_inputs(runs[0], arrays, arrays.name)
        except UsageError as error:
            try:
                return 1, given_inputs(runs[1], arrays, arrays.name)
            except UsageError:
                raise error from None
    for side, run in enumerate(runs):
        if run.keys:
            held = {operand.id: run.real(operand.id) for operand in fed_operands(run.graph)}
            if any(array is None for array in held.values()):
                raise UsageError(f"the values of {'AB'[side]} lack its inputs; give --inputs")
            return side, {number: array for number, array in held.items() if array is not None}
    return None, {}
