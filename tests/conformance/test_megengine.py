"""Recorded MegEngine 1.13 dumps, against the dumps' own fields and MegEngine's debug logs."""

import json
import lzma
import re

import pytest

import irdump
from irdump.formats.megengine.sequence import read_sequence
from irdump.formats.megengine.tables import StreamedTables
from irdump.plugin.source import Source

from support import assert_round_trips, errors, load_quietly, samples

pytestmark = pytest.mark.conformance

DUMPS = [
    case
    for case in samples("megengine/samples/**/*.json")
    if not re.search("not_a_graph|StaticMemoryInfo", case.id or "")
]
FOLDER = samples("megengine/samples")

# The size of each arena, and its size without reuse as a percentage of that.
_FIGURES = re.compile(r"^(CompNode.*?\)) .*?(\d+)bytes.*\( *([\d.]+)%\)", re.M)
_RANGE = re.compile(r"static storage on (CompNode.*?\)):.*?addr_range=\[(0x\w+), (0x\w+)")


@pytest.mark.parametrize("path", DUMPS)
def test_reads_checks_and_round_trips(path):
    dump = json.loads(path.read_bytes(), strict=False)
    dump = dump.get("graph_exec", dump)
    module = load_quietly(path)
    graph = module.main
    assert {str(operation.id) for operation in graph.operations} == dump["operator"].keys()
    assert [str(op.id) for op in graph.operations if op.step is not None] == dump["comp_seq"]
    for key, var in dump["var"].items():
        if shape := var["static_infer_tags"]["SHAPE"]["inferred_result"]:
            assert graph.operand(int(key)).shape == tuple(shape)
    assert graph.inputs
    assert graph.outputs
    assert errors(module) == []
    assert_round_trips(module)


@pytest.mark.parametrize("path", [case for case in DUMPS if "control_char" not in (case.id or "")])
def test_pieces_give_what_the_whole_gives(path, monkeypatch):
    monkeypatch.setattr("irdump.formats.megengine.tables._PIECE_BYTES", 1)
    source = Source(path.read_bytes())
    source.warn = [].append
    assert read_sequence(StreamedTables(source.data), source) == load_quietly(path)


@pytest.mark.parametrize("path", [case for case in DUMPS if "second_run" not in (case.id or "")])
def test_arenas_are_in_megengines_log(path):
    """A log covers several graphs, so an arena is found by its address. Second runs have none."""
    folder = next(parent for parent in path.parents if parent.name == "samples")
    logged = set()
    for log in folder.glob("memlog/*.txt"):
        text = log.read_text()
        logged.update(
            (int(start, 16), int(size), upper)
            for node, size, upper in _FIGURES.findall(text)
            for other, start, end in _RANGE.findall(text)
            if (other, int(end, 16) - int(start, 16)) == (node, int(size))
        )
    module = load_quietly(path)
    for arena in irdump.memory(module).arenas:
        start = next(
            operand.notes["address"] - placement.offset
            for operand in module.main.operands
            for placement in operand.placements
            if placement.arena == arena.name and operand.view_of is None
        )
        upper = f"{100 * arena.without_reuse / arena.size:.2f}"
        assert (start, arena.size, upper) in logged
        assert arena.lower_bound <= arena.size


@pytest.mark.parametrize("folder", FOLDER)
def test_device_time_equals_that_of_profile_analyze(folder):
    graph = irdump.load(folder / "train_step.profile.json").main
    assert sum(operation.seconds or 0 for operation in graph.operations) == pytest.approx(
        0.040752, abs=1e-9
    )


@pytest.mark.parametrize("path", samples("megengine/samples/*_second_run*.json"))
def test_two_runs_differ_only_in_times(path):
    first, second = (
        re.sub(r" seconds \S+", "", irdump.dumps(irdump.load(run_path)))
        for run_path in (path.with_name(path.name.replace("_second_run", "")), path)
    )
    assert first == second


@pytest.mark.parametrize("path", samples("megengine/samples/*.mge"))
def test_binary_model_is_named(path):
    with pytest.raises(irdump.ReadError, match="MegEngine binary model"):
        irdump.load(path)


@pytest.mark.parametrize("path", samples("megengine/large/*.xz"))
def test_large_profile(path):
    module = irdump.loads(lzma.decompress(path.read_bytes()))
    assert (len(module.main.operations), len(module.main.operands)) == (102_002, 119_002)
    assert errors(module) == []
