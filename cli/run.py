"""`irdump run`."""

import click

import irdump
from irdump.cli.console import progress, say
from irdump.cli.inputs import debug_option, inputs_option, rewritten, size_options
from irdump.cli.outputs import output_option
from irdump.notation.literals import counted, printable

EXAMPLES = """\b
Examples:
  irdump run model.onnx -o values.npz --dim sequence_length=128
  irdump run model.tflite --inputs image.npy -o values.npz
  irdump model.tflite --values values.npz -f compact
"""


@click.command("run", epilog=EXAMPLES)
@click.argument("file", type=click.Path(readable=False))
@inputs_option
@output_option("Write the tensors to this .npz file.")
@size_options
@debug_option
def command(
    file: str,
    inputs: str | None,
    output: str | None,
    dimensions: dict[str, int],
    shapes: dict[str, str],
) -> None:
    """Run the model with its own runtime, and write every tensor to an .npz file."""
    from irdump.analysis.numbers.recording import stamp_of
    from irdump.api.output_files import output_file
    from irdump.api.running import run_file
    from irdump.decoding.array_files import write_npz

    if output is None:
        raise click.UsageError("give the file for the tensors: -o values.npz")
    with progress(f"running {file}"):
        module = rewritten(irdump.load(file), dimensions, False, False, shapes=shapes)
        with output_file(output) as target:
            arrays = run_file(file, module, inputs).arrays
            write_npz(arrays.items(), target, stamp_of(module))
    if others := len(module.graphs) - 1:
        graphs = counted(others, "other graph")
        say("warning", f"{printable(file)}: the tensors inside {graphs} are left out")
    say("note", f"wrote {counted(len(arrays), 'tensor')} to {output}")
