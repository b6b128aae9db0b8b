"""Runs a `.pt2` file in this process, where PyTorch is imported already."""

import irdump
from irdump.analysis.numbers.inputs import as_stored, completed
from irdump.analysis.numbers.recording import Recording
from irdump.api.reading import open_source
from irdump.formats.pt2.runtime import tensors


def in_process(path):
    """Return the module, and the inputs and the results that the child of `run` would record."""
    import torch

    module = irdump.load(path)
    model = Recording(module, {})
    inputs = as_stored(model, completed(model, {}))
    with torch.enable_grad(), torch.random.fork_rng():
        results = {at: array.copy() for at, array in tensors(open_source(path), module, inputs)}
    return module, inputs, results
