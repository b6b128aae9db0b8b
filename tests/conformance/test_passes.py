"""`passes` on whole dump folders and logs, against the counts that were recorded with them."""

import json
from pathlib import Path

import pytest

import irdump

from support import samples

pytestmark = pytest.mark.conformance


@pytest.mark.parametrize("truth", samples("xla/samples/passes/expected.json"))
def test_dump_folder(truth):
    result = irdump.passes(truth.parent, trace="copy.1")
    assert {
        Path(entry.file).name: (
            entry.operations,
            *(entry.types.get(kind, 0) for kind in ("copy", "fusion")),
        )
        for entry in result.passes
    } == {
        name: (row["instructions"], row["copies"], row["fusions"])
        for name, row in json.loads(truth.read_text()).items()
    }
    assert (result.origin, result.is_sure) == ("layout-assignment", True)
    assert irdump.passes(truth.parent, trace="copy.32").origin == "copy-insertion"


@pytest.mark.filterwarnings("ignore::irdump.IrdumpWarning")
@pytest.mark.parametrize("truth", samples("mlir/samples/*.dumps.json"))
def test_log(truth):
    result = irdump.passes(truth.with_name(truth.name.replace(".dumps.json", ".log")))
    assert [(entry.symbol, entry.operations, entry.types) for entry in result.passes] == [
        (row["symbol"], row["operations"], row["histogram"])
        for row in json.loads(truth.read_text())
    ]


@pytest.mark.parametrize("log", samples("mlir/samples/passes_tosa.log"))
def test_allocations_are_traced_to_bufferization(log):
    for name in ("alloc_6", "alloc_9", "alloc_11"):
        last = irdump.passes(log, trace=name).history[-1]
        assert (last.name, last.what) == ("one-shot-bufferize", "made")
    changes = [
        change for entry in irdump.passes(log, op="memref.alloc").passes for change in entry.changes
    ]
    assert not [change for change in changes if "result shape" in change]
