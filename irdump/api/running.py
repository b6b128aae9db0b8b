"""`run`: has a model's own runtime record its tensors. No other module executes a model."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import IO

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
        return run_file(
            path, bind_dimensions(module, dimensions) if dimensions else module, inputs
        ).arrays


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
    runtime = (
        adapters[module.format].runtime if module.format and module.format in adapters else None
    )
    if runtime is None:
        able = ", ".join(format for format in adapters.built_in if adapters[format].runtime)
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
    with started(path, model, completed(model, given)) as child:
        return child.recording()


class Child:
    """A runtime at work in a process of its own, where a crash harms nothing."""

    def __init__(self, path: str, module: Module, inputs: Inputs, log: IO[bytes]) -> None:
        self.name, self.module, self.inputs, self.log = printable(path), module, inputs, log
        self.runtime = runtime_of(module, path)
        if path == "-" or not os.path.isfile(path):  # noqa: PTH113
            raise UsageError(f"{self.name}: a runtime needs the model as a file")
        self.results = tempfile.TemporaryFile()  # noqa: SIM115 - the arrays are read from it later
        # It imports what this process would, and nothing from the folder that it starts in.
        environment = os.environ | _QUIET | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-m", "irdump.api.recorder", os.path.abspath(path)]  # noqa: PTH100
        with tempfile.TemporaryFile() as fed:
            write_npz(((str(number), array) for number, array in inputs.items()), fed)
            fed.seek(0)
            self.process = subprocess.Popen(
                command, stdin=fed, stdout=self.results, stderr=log, env=environment
            )

    def recording(self) -> Recording:
        """Wait for it, and return what it recorded."""
        status = self.process.wait()
        if not status:
            return Recording(self.module, read_npz(self.results, self.name))
        self.results.close()
        self.log.seek(0)
        said = self.log.read().decode(errors="replace").rpartition("\f")[2].strip()
        how = f"crashed ({signal.strsignal(-status)})" if status < 0 else "failed"
        said = short_text(said, _LONGEST_COMPLAINT)
        raise RunError(
            f"{self.name}: {self.runtime.name} {how}{said and ': '}{said}{self._sizes()}"
        )

    def _sizes(self) -> str:
        chosen = [
            f"{operand.name}={format_type(None, self.inputs[operand.id].shape)}"
            for operand in fed_operands(self.module.main)
            if operand.shape != self.inputs[operand.id].shape
        ]
        listed = short_text(" ".join(chosen))
        return (
            f"\nIt ran with {listed}; --dim, --shape or --inputs gives other sizes"
            if chosen
            else ""
        )


@contextmanager
def started(path: str, model: Recording, inputs: Inputs) -> Iterator[Child]:
    """Yield the child that runs the file, which does not outlive the block."""
    with tempfile.TemporaryFile() as log:
        child = Child(path, model.module, as_stored(model, inputs), log)
        with child.process:
            try:
                yield child
            finally:
                child.process.kill()
