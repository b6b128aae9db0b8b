"""`run`: has a model's own runtime record its tensors. No other module executes a model."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

from irdump.analysis.numbers.inputs import Inputs, as_stored, completed, fed_operands, given_inputs
from irdump.analysis.numbers.real import Array
from irdump.analysis.numbers.recording import Recording
from irdump.api.reading import load
from irdump.api.registry import adapters
from irdump.api.values import Values, open_arrays
from irdump.decoding.array_files import read_npz, write_npz
from irdump.errors import RunError, UsageError
from irdump.model import Module
from irdump.notation.literals import format_type, printable
from irdump.notation.short import short_text
from irdump.plugin.interfaces import Runtime
from irdump.transforms.dimensions import bind_dimensions

_LONGEST_COMPLAINT = 1200
_QUIET = {"ORT_DISABLE_TELEMETRY": "1", "TF_CPP_MIN_LOG_LEVEL": "2"}


def run(
    source: object, inputs: Values | None = None, *, dimensions: Mapping[str, int] | None = None
) -> Mapping[str, Array]:
    """Return the inputs and all the results of the main graph, by the names of their operands.

    `source` is a model's path, an `onnx.ModelProto` or an `ExportedProgram`. Inputs that are not
    given are seeded, at the sizes in `dimensions`. It raises `RunError` if the runtime fails.
    """
    with model_file(source) as path:
        module = load(path)
        sized = bind_dimensions(module, dimensions) if dimensions else module
        return run_file(path, sized, inputs).arrays


@contextmanager
def model_file(source: object) -> Iterator[str]:
    """Yield the path of a model, which for a live one is that of a copy."""
    if isinstance(source, str | os.PathLike):
        yield os.fsdecode(source)
        return
    if isinstance(source, bytes | Module) or hasattr(source, "read"):
        raise UsageError("a runtime needs the model's path, or its framework's own object")
    saver = import_module(runtime_of(load(source), "<model>").module)
    with tempfile.TemporaryDirectory() as folder:
        yield saver.saved(source, folder)


def runtime_of(module: Module, name: str) -> Runtime:
    """Return the runtime of the module's format, or raise with the reason that there is none."""
    format = module.format or ""
    runtime = adapters[format].runtime if format in adapters else None
    if runtime is None:
        able = ", ".join(each for each in adapters.built_in if adapters[each].runtime)
        raise UsageError(
            f"{printable(name)}: irdump runs only {able} files;"
            " record this one with its own runtime, and give that to --values"
        )
    if find_spec(runtime.package) is None:
        raise UsageError(
            f"{printable(name)}: running it needs {runtime.name};"
            f" install the extra with `pip install 'irdump[{runtime.extra}]'`"
        )
    return runtime


def run_file(path: str, module: Module, inputs: Values | None) -> Recording:
    """Return a run of the file, which that module is from, on those inputs or on seeded ones."""
    runtime_of(module, path)
    model = Recording(module, {})
    arrays = None if inputs is None else open_arrays(inputs)
    given = given_inputs(model, arrays, arrays.name) if arrays else {}
    with started(path, model, completed(model, given)) as finish:
        return finish()


@contextmanager
def started(path: str, model: Recording, inputs: Inputs) -> Iterator[Callable[[], Recording]]:
    """Start the runtime in a child process, and yield a function that waits for what it records.

    A crash there harms nothing, and the child does not outlive the block.
    """
    name, stored = printable(path), as_stored(model, inputs)
    if not os.path.isfile(path):  # noqa: PTH113
        raise UsageError(f"{name}: a runtime needs the model as a file")
    results = tempfile.TemporaryFile()  # noqa: SIM115 - the arrays are read from it later

    def finish() -> Recording:
        if not (status := child.wait()):
            return Recording(model.module, read_npz(results, name))
        results.close()
        log.seek(0)
        said = log.read().decode(errors="replace").rpartition("\f")[2].strip()
        how = f"crashed ({signal.strsignal(-status)})" if status < 0 else "failed"
        said = said and f": {short_text(said, _LONGEST_COMPLAINT)}"
        runtime = runtime_of(model.module, path)
        raise RunError(f"{name}: {runtime.name} {how}{said}{_chosen_sizes(model, stored)}")

    # It imports what this process would, and nothing from the folder that it starts in.
    environment = os.environ | _QUIET | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", "irdump.api.recorder", os.path.abspath(path)]  # noqa: PTH100
    with tempfile.TemporaryFile() as fed, tempfile.TemporaryFile() as log:
        write_npz(((str(number), array) for number, array in stored.items()), fed)
        fed.seek(0)
        child = subprocess.Popen(command, stdin=fed, stdout=results, stderr=log, env=environment)
        with child:
            try:
                yield finish
            finally:
                child.kill()


def _chosen_sizes(model: Recording, inputs: Inputs) -> str:
    """Return a line with the shapes of the inputs whose sizes the model leaves open, or ""."""
    chosen = " ".join(
        f"{operand.name}={format_type(None, inputs[operand.id].shape)}"
        for operand in fed_operands(model.graph)
        if operand.shape != inputs[operand.id].shape
    )
    remedy = "--dim, --shape or --inputs gives other sizes"
    return chosen and f"\nIt ran with {short_text(chosen)}; {remedy}"
