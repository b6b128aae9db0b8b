"""A network is exported from PyTorch, edited in one line, and exported again."""

import difflib
import warnings

import pytest

import irdump

pytestmark = [pytest.mark.conformance, pytest.mark.torch]


def exported(name, edited, exporter, folder):
    import torch

    from torch_networks import build

    network, inputs = build(name, edited=edited)
    path = folder / f"{name}_{edited}.{'pt2' if exporter == 'pt2' else 'onnx'}"
    with warnings.catch_warnings(action="ignore"):
        if exporter == "pt2":
            torch.export.save(torch.export.export(network, inputs), path)
        else:
            torch.onnx.export(network, inputs, path, dynamo=exporter == "dynamo", verbose=False)
    return irdump.load(path, digests=True)


@pytest.mark.parametrize("exporter", ["pt2", "torchscript", "dynamo"])
@pytest.mark.parametrize("name", ["cnn", "encoder"])
def test_one_line_is_one_change(name, exporter, tmp_path):
    modules = [exported(name, edited, exporter, tmp_path) for edited in (False, True)]
    for ignore in ((), "weights"):
        result = irdump.diff(*modules, ignore=ignore)
        assert [(change.kind, change.count) for change in result.changes] == [("added", 1)], (
            result.text()
        )
        texts = (
            irdump.dumps(irdump.canonical(side, ignore=ignore)).splitlines() for side in modules
        )
        lines = [line for line in difflib.unified_diff(*texts, n=0) if line[0] in "+-"][2:]
        assert 0 < len(lines) < 20, "\n".join(lines)
