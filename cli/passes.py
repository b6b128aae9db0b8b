"""`irdump passes`."""

from functools import partial
from typing import Any

import click

from irdump.cli.console import progress
from irdump.cli.inputs import FILE, ignore_option, rewritten, source_options, standard_input
from irdump.cli.outputs import emit, report_format, report_options

EXAMPLES = """\b
Examples:
  irdump passes xla_dump/ --module jit_train_step --op copy
  irdump passes xla_dump/ --module jit_train_step --trace copy.21
  irdump passes mlir_passes.log
  irdump passes exported.onnx simplified.onnx optimized.onnx

\b
To list one dump of a log, or compare two:
  irdump mlir_passes.log --dump 17
  irdump diff mlir_passes.log mlir_passes.log --dump-a 16 --dump-b 17
"""


@click.command("passes", epilog=EXAMPLES)
@click.argument("sources", nargs=-1, required=True, type=FILE)
@click.option("--module", metavar="GLOB", help="Choose among the modules of a dump folder.")
@click.option("--op", metavar="TYPE", multiple=True, help="Follow the operations of one type.")
@click.option("--trace", metavar="X", help="Follow X back to the pass that made it.")
@click.option("--dump", "until", metavar="N", help="Stop at this dump, and look for X there.")
@click.option("--each", is_flag=True, help="List every pass and every change.")
@ignore_option
@report_options()
@click.option("--profile", hidden=True)
@click.option("--runs", hidden=True)
@source_options
def command(
    sources: tuple[str, ...],
    op: tuple[str, ...],
    each: bool,
    format: str | None,
    output: str | None,
    source_format: str | None,
    adapter_options: dict[str, str],
    dimensions: dict[str, int],
    shapes: dict[str, str],
    infer_shapes: bool,
    flatten: bool,
    fold_constants: bool,
    **given: Any,
) -> None:
    """Tell what each pass did, from an XLA dump folder, an MLIR pass log, or files in order."""
    from irdump.api.passes import follower, passes
    from irdump.dumpers.reports.passes import passes_json, passes_text

    if given.pop("profile", None) or given.pop("runs", None):
        raise click.UsageError("a profile is of one graph, and `passes` reads many")
    keywords = {key: value for key, value in given.items() if value not in (None, False)}
    rewrite = partial(
        rewritten,
        dimensions=dimensions,
        flatten=flatten,
        fold_constants=fold_constants,
        shapes=shapes,
        infer_shapes=infer_shapes,
    )
    activity = {"now": "reading"}
    with progress(lambda: activity["now"]):
        result = passes(
            [standard_input() if source == "-" else source for source in sources],
            op=op,
            format=source_format,
            rewrite=rewrite,
            progress=partial(activity.__setitem__, "now"),
            **adapter_options | keywords,
        )
    if report_format(format, output) == "json":
        emit(passes_json(result), output)
    else:
        emit(passes_text(result, follower(list(op)), each), output)
