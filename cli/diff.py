"""`irdump diff`."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import irdump
from irdump.cli.console import FAULT_OR_DIFFERENCE, progress
from irdump.cli.inputs import (
    FILE,
    ignore_option,
    options,
    read,
    reading_options,
    rewritten,
    run_options,
)
from irdump.cli.outputs import emit, report_format, report_options, wants_color
from irdump.model import Module
from irdump.model.checkpoints import is_checkpoint

if TYPE_CHECKING:
    from irdump.api.run_diffs import Side

EXAMPLES = """\b
Examples:
  irdump diff model.onnx optimized.onnx
  irdump diff model.pt2 model.tflite
  irdump diff model.onnx quantized.onnx --by meaning -o diff.html
  irdump diff model.safetensors model-q4.gguf
  irdump diff model.onnx model_int8.onnx --run
  irdump diff golden.txt model.tflite --ignore weights
  irdump diff onert.log onert.log --stage-a before --stage-b after
  irdump diff passes.log passes.log --dump-a 16 --dump-b 17
  irdump diff old.onnx new.onnx --profile-a old.json --profile-b new.json --slower
"""

# Options of reading that each side can have for itself.
SIDED = {
    "stage": ("before|after", "onert: the stage of {}."),
    "dump": ("N|PASS", "mlir, fx: the dump of {}, if it is a pass log."),
    "profile": ("FILE", "The profile of {}."),
    "values": ("PATH", "Compare numbers, with this record of a run of {}."),
    "runs": ("N", "The group of runs in the profile of {}."),
}


@click.command("diff", epilog=EXAMPLES)
@click.argument("a", type=FILE)
@click.argument("b", type=FILE)
@click.option(
    "--by",
    type=click.Choice(["meaning", "structure"]),
    help="Compare what they compute, or their operations as written. By default, the first across"
    " formats and the second within one.",
)
@ignore_option
@click.option("--each", is_flag=True, help="List every occurrence, not one example of each.")
@click.option("--slower", is_flag=True, help="Compare times: what got slower, and what faster.")
@run_options
@click.option(
    "--min-sqnr",
    type=float,
    metavar="DB",
    help="With numbers, what the outputs must keep. By default it follows from the precision.",
)
@options(
    *(
        click.option(
            f"--{name}-{side}",
            metavar=metavar,
            type=click.IntRange(1) if metavar == "N" else str,
            help=text.format(side.upper()),
        )
        for name, (metavar, text) in SIDED.items()
        for side in "ab"
    )
)
@report_options("html")
@reading_options
def command(
    a: str,
    b: str,
    by: str | None,
    ignore: tuple[str, ...],
    each: bool,
    slower: bool,
    run: bool,
    inputs: str | None,
    min_sqnr: float | None,
    format: str | None,
    output: str | None,
    **reading: Any,
) -> None:
    """Explain how B differs from A. The status is 1 if it does."""
    from irdump.dumpers.reports.documents import as_json, diff_json
    from irdump.structure.fields import ignored_names

    if a == b == "-":
        raise click.UsageError("only one side can be standard input")
    format = report_format(format, output, "html")
    if slower and format == "html":
        raise click.UsageError("--slower writes text or json, not html")
    if run or reading["values_a"] or reading["values_b"]:
        refused = {"--slower": slower, "--ignore": ignore}
        refused |= {"--flatten": reading["flatten"], "--fold-constants": reading["fold_constants"]}
        for name in filter(refused.get, refused):
            raise click.UsageError(f"a comparison of numbers does not go with {name}")
        from irdump.api.run_diffs import compared

        sides = _sides_to_run(a, b, run, inputs, reading)
        with progress("running both" if run else "comparing"):
            structure, numbers = compared(sides[0], sides[1], inputs, min_sqnr, by)
        if format == "html":
            emit(_page(a, b, structure, numbers), output)
        else:
            emit(_runs_report(structure, numbers, format, wants_color(output), each), output)
        sys.exit(0 if numbers.agree else FAULT_OR_DIFFERENCE)
    if inputs or min_sqnr is not None:
        raise click.UsageError("--inputs and --min-sqnr need --run")
    left, right = _read_both(a, b, reading)
    if slower:
        from irdump.analysis.compare.times import diff_times
        from irdump.dumpers.reports.times import size_notes, times_text

        with progress("comparing"):
            times = diff_times(left, right)
        report = (
            as_json(times)
            if format == "json"
            else times_text(times, size_notes(left, right), wants_color(output), each)
        )
        emit(report, output)
        return
    with progress("comparing"):
        result = irdump.diff(left, right, ignore=ignore, by=by)
    has_weights = "weights" not in ignored_names(ignore)
    if format != "html" and has_weights and any(map(is_checkpoint, (left, right))):
        emit(_weights_report(result, format, wants_color(output), each), output)
    elif format == "json":
        emit(diff_json(result), output)
    elif format == "html":
        emit(_page(a, b, result), output)
    else:
        emit([result.text(each=each)], output, is_listing=True)
    if not result.equal:
        sys.exit(FAULT_OR_DIFFERENCE)


def _page(
    a: str, b: str, result: "irdump.Diff", numbers: "irdump.RunDiff | None" = None
) -> Iterator[str]:
    from irdump.dumpers.html import diff_page

    # Two files of one name are told apart by their folders.
    names = os.path.basename(a), os.path.basename(b)  # noqa: PTH119
    return diff_page(result, names if all(names) and names[0] != names[1] else (a, b), numbers)


def _sides_to_run(
    a: str, b: str, run: bool, inputs: str | None, reading: dict[str, Any]
) -> list["Side"]:
    """Return each model with its values, if it has any and so need not be run."""
    from irdump.api.run_diffs import Side

    values = [reading[f"values_{side}"] or reading["values"] for side in "ab"]
    if not (run or all(values)):
        raise click.UsageError("give --run, or the values of both sides")
    if inputs and all(values):
        raise click.UsageError("with the values of both sides, nothing runs on --inputs")
    reading |= dict.fromkeys(("values", "values_a", "values_b"))
    return list(map(Side, _read_both(a, b, reading), (a, b), values))


def _runs_report(
    structure: "irdump.Diff", numbers: "irdump.RunDiff", format: str, color: bool, each: bool
) -> list[str]:
    from irdump.dumpers.reports.divergence import details
    from irdump.dumpers.reports.documents import diff_json
    from irdump.dumpers.reports.tables import render

    if format == "json":
        return diff_json(structure, numbers=numbers)
    return render(details(numbers, each), color)


def _weights_report(result: "irdump.Diff", format: str, color: bool, each: bool) -> list[str]:
    """Return how far apart the weights are, which is all that a checkpoint can be asked."""
    from irdump.analysis.numbers.checkpoints import diff_weights_with
    from irdump.dumpers.reports.checkpoints import details
    from irdump.dumpers.reports.documents import diff_json
    from irdump.dumpers.reports.tables import render

    with progress("reading the weights") as tell:
        numbers = diff_weights_with(*result.modules, tell)
    if format == "json":
        return diff_json(result, numbers=numbers)
    return render(details(numbers, result, each), color)


def _read_both(a: str, b: str, reading: dict[str, Any]) -> list[Module]:
    """Return the two modules. A name of `--dim` needs to be known on one side only."""
    from irdump.transforms.dimensions import bindable_names, check_dimension_names
    from irdump.transforms.input_types import input_names

    sides = [{name: reading.pop(f"{name}_{side}") for name in SIDED} for side in "ab"]
    as_read: dict[str, Any] = reading | {
        "dimensions": {},
        "shapes": {},
        "infer_shapes": False,
        "flatten": False,
        "fold_constants": False,
    }
    keywords = [as_read | {key: own[key] for key in own if own[key]} for own in sides]
    read_side = partial(read, digests=False, is_one_of_several=True)
    modules = [read_side(file, **own) for file, own in zip((a, b), keywords, strict=True)]
    # Times compare only at equal sizes, so a side that has the choice follows the other.
    for side, file in ((1, b), (0, a)) if any(module.run_groups for module in modules) else ():
        from irdump.analysis.timing import group_like

        own, number = keywords[side], group_like(modules[side], modules[1 - side])
        is_free = not own["runs"] and "-" not in (file, own["profile"])
        if is_free and number and not modules[side].run_groups[number - 1].is_shown:
            own["runs"] = number
            modules[side] = read_side(file, **own)
    sizes = reading["dimensions"]
    known = [bindable_names(module) if sizes else set() for module in modules]
    check_dimension_names(sizes, known[0] | known[1])
    shapes, ends = reading["shapes"], [input_names(module).keys() for module in modules]
    both = ends[0] | ends[1]
    with progress("rewriting"):
        return [
            rewritten(
                module,
                {name: sizes[name] for name in sizes if name in names},
                reading["flatten"],
                reading["fold_constants"],
                shapes={
                    name: shapes[name] for name in shapes if name in inputs or name not in both
                },
                infer_shapes=reading["infer_shapes"],
            )
            for module, names, inputs in zip(modules, known, ends, strict=True)
        ]
