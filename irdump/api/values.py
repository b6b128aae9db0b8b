"""`with_values`: ties the arrays of a run, from a file or in memory, to a module."""

import io
import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from irdump.analysis.numbers.ranges import with_ranges
from irdump.analysis.numbers.recording import Recording
from irdump.api.reading import open_source, read_source
from irdump.decoding.array_files import Array, Arrays, read_folder, read_npy, read_npz
from irdump.decoding.arrays import numbers
from irdump.errors import EncodingError, NotAGraphError, ReadError, UsageError
from irdump.model import Module, Operand
from irdump.model.checkpoints import is_checkpoint
from irdump.plugin.source import Source

Values = Mapping[str, Any] | str | os.PathLike[str]
"""Arrays by name, or the path of an `.npz`, `.npy` or safetensors file, or a folder of `.npy`."""


def with_values(module: Module, values: Values) -> Module:
    """Return the module with the `range` and the `not_finite` counts of each tensor of a run.

    It raises `UsageError` if the values are another model's.
    """
    return with_ranges(recording_of(module, values))


def recording_of(module: Module, values: Values) -> Recording:
    arrays = open_arrays(values)
    recording = Recording(module, arrays)
    recording.verify(arrays.name, arrays.stamp)
    return recording


def open_arrays(values: Values) -> Arrays:
    if isinstance(values, Arrays):
        arrays = values
    elif isinstance(values, Mapping):
        arrays = Arrays("<arrays>", {key: partial(np.asarray, values[key]) for key in values})
    else:
        arrays = _in_file(open_source(values))
    if not arrays:
        raise UsageError(f"{arrays.name}: holds no arrays")
    return arrays


def _in_file(source: Source) -> Arrays:
    if source.is_folder and source.path:
        return read_folder(source.path, source.name)
    if source.head.startswith(b"PK"):
        path = None if isinstance(source.data, bytes) else source.path
        return read_npz(path or io.BytesIO(source.data), source.name)
    if source.head.startswith(b"\x93NUMPY"):
        return read_npy(bytes(source.data), source.name)
    try:
        module = read_source(source, None, {})
    except NotAGraphError:
        module = Module()
    if not is_checkpoint(module):
        raise UsageError(f"{source.name}: is no .npz, .npy or safetensors file, nor a folder")
    tensors = module.main.operands
    return Arrays(source.name, {str(each.name): partial(_held, source, each) for each in tensors})


def _held(source: Source, tensor: Operand) -> Array:
    """Return its numbers. Where they cannot be read that is an error, and no gap in the record."""
    try:
        return numbers(tensor)
    except (EncodingError, UsageError) as error:
        raise ReadError(f"{source.name}: {error}") from error
