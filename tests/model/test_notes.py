"""Notes are for people: no answer depends on them, or on the format that a module was saved in."""

from copy import copy
from dataclasses import replace

import orjson
import pytest

import irdump
from irdump.dumpers.html import explorer

from support import (
    FIXTURES,
    as_bytes,
    assert_round_trips,
    fixture_files,
    fixture_id,
    load_quietly,
    parsed,
    readable_diff,
    run,
)

pytestmark = pytest.mark.filterwarnings("ignore::irdump.IrdumpWarning")


def profiled(model, profile):
    folder = FIXTURES / "onnxruntime"
    return lambda: irdump.load(folder / model, profile=folder / profile)


def part(name, **selection):
    return lambda: irdump.select(irdump.load(FIXTURES / name), **selection)


MODULES = {
    **{fixture_id(path): lambda path=path: load_quietly(path) for path in fixture_files()},
    # The first was saved after --infer-shapes.
    **{
        f"migrated {name}": lambda name=name: irdump.load(FIXTURES / "version2/notes" / name)
        for name in ("stale.json", "faults.txt", "version.txt", "strides.txt")
    },
    "unplaced times": profiled("fallback.onnx", "fallback_webgpu.profile.json"),
    "numbered profile": profiled("control.ort", "control.profile.json"),
    "guessed size": lambda: irdump.bind_dimensions(
        parsed("input %0: u8[?]", "%9: u8[?] = @0_A(%0) notes(address=8)"), {"?": 7}
    ),
    "cut edges": part("onnx/encoder.onnx", around="@20", radius=2),
    "subgraph alone": part("onnx/control_flow.onnx", op="Add"),
    "folded": lambda: irdump.fold_constants(irdump.load(FIXTURES / "onnx/encoder.onnx")),
}


def records(module):
    yield module
    for graph in module.graphs:
        yield from (graph, *graph.operands, *graph.operations)


def without(module, **blanks):
    graphs = [
        replace(
            graph, operands=[*map(copy, graph.operands)], operations=[*map(copy, graph.operations)]
        )
        for graph in module.graphs
    ]
    bare = replace(module, graphs=graphs)
    for record in records(bare):
        for name, blank in blanks.items():
            if hasattr(record, name):
                setattr(record, name, blank)
    return bare


def page_figures(module):
    """All that the page holds, but the tables of details and of notes."""
    [model] = explorer.facts(module, "", [])["models"]
    tables = model.pop("tables")
    for record in (
        model,
        *model["graphs"],
        *model["operations"],
        *model["values"],
        *model["parts"],
    ):
        record.pop("details", None)
        record.pop("notes", None)
        for key in record.keys() & {"attributes", "source"}:
            record[key] = tables[record[key]]
    return orjson.loads(orjson.dumps(model))


def reports(module, other, monkeypatch):
    monkeypatch.setattr("irdump.dumpers.pictures.graphviz.is_installed", lambda: False)
    monkeypatch.setattr("irdump.load", lambda *_, **__: module)
    results = [
        run(command, "-", "-f", format)
        for command in ("summary", "outline", "memory", "check")
        for format in ("text", "json")
    ]
    assert {result.exit_code for result in results} <= {0, 1}
    difference = readable_diff(module, other)
    return [
        *(result.output for result in results),
        irdump.dumps(module, "compact"),
        irdump.dumps(irdump.canonical(module)),
        difference.text(),
        difference.changes,
        page_figures(module),
    ]


@pytest.mark.parametrize("name", MODULES)
def test_reports_are_the_same_without_notes(name, monkeypatch):
    module = MODULES[name]()
    bare = without(module, notes={})
    assert readable_diff(module, bare).equal
    if bare != module:
        shorter = replace(bare.main, operations=bare.main.operations[1:])
        other = replace(bare, graphs=[shorter, *bare.graphs[1:]])
        assert reports(bare, other, monkeypatch) == reports(module, other, monkeypatch)


@pytest.mark.parametrize("name", MODULES)
def test_each_format_keeps_all_that_reports_read(name):
    module = MODULES[name]()
    assert_round_trips(module)
    # Plain text leaves out where things came from in the source, and nothing else but notes.
    names = {"printed_name": None, "made_from": None}
    kept = without(module, notes={}, scope=(), location=None, stack=(), **names)
    assert irdump.loads(as_bytes(module, "text")) == kept
