"""The child process of a run. It reads the inputs and writes the arrays on its standard streams."""

import os
import sys
import warnings
from importlib import import_module
from itertools import chain

from irdump.analysis.numbers.recording import array_names
from irdump.api.detection import detect
from irdump.api.reading import open_source, read_source
from irdump.api.registry import adapters
from irdump.decoding.array_files import read_npz, write_npz
from irdump.errors import UsageError


def record(path: str) -> None:
    # Runtimes print, and that must not land among the arrays.
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    source = open_source(path)
    source.origins = False
    format = detect(source)
    if (runtime := adapters[format].runtime) is None:
        raise UsageError("this is a listing of a model; give the model's own file")
    module = read_source(source, format, {})
    inputs = {int(key): array for key, array in read_npz(sys.stdin.buffer, "inputs").items()}
    tensors = import_module(runtime.module).tensors(source, module, inputs)
    names = array_names(module.main)
    arrays = ((names.pop(at), array) for at, array in chain(inputs.items(), tensors) if at in names)
    with results:
        write_npz(arrays, results)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The parent has read the file too, and has said it all.
    try:
        record(sys.argv[1])
    except Exception as error:
        # The parent shows what follows the form feed.
        sys.exit(f"\f{error or repr(error)}")
    # Tearing a runtime down takes time, and can hang.
    os._exit(0)
