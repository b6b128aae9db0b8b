"""`irdump run`."""

import warnings
from typing import Any

import click

from irdump.cli.console import progress, say
from irdump.cli.inputs import FILE, inputs_option, read, source_options
from irdump.cli.outputs import output_option
from irdump.errors import IrdumpWarning
from irdump.notation.literals import counted, printable

EXAMPLES = """\b
Examples:
  irdump run model.onnx -o values.npz --dim sequence_length=128
  irdump run model.tflite --inputs image.npz -o values.npz
  irdump model.tflite --values values.npz -f compact
"""


@click.command("run", epilog=EXAMPLES)
@click.argument("file", type=FILE)
@inputs_option
@output_option
@source_options
def command(file: str, inputs: str | None, output: str | None, **reading: Any) -> None:
    """Run the model with its own runtime, and write every tensor to an .npz file."""
    from irdump.analysis.numbers.recording import stamp_of
    from irdump.api.output_files import output_file
    from irdump.api.running import run_file
    from irdump.decoding.array_files import write_npz

    if output is None:
        raise click.UsageError("give the file for the tensors: -o values.npz")
    if reading["flatten"] or reading["fold_constants"]:
        raise click.UsageError("a model runs as it is, without --flatten and --fold-constants")
    module = read(file, **reading)
    with progress(f"running {file}"), output_file(output) as target:
        arrays = run_file(file, module, inputs).arrays
        write_npz(arrays.items(), target, stamp_of(module))
    if inner := len(module.graphs) - 1:
        message = (
            f"{printable(file)}: the tensors inside {counted(inner, 'other graph')} are left out"
        )
        warnings.warn(message, IrdumpWarning, stacklevel=1)
    say("note", f"wrote {counted(len(arrays), 'tensor')} to {output}")
