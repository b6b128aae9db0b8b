"""Every HLO sample against XLA's own parser and the live executable."""

import json
from collections import Counter

import pytest

import irdump
from irdump.errors import ReadError
from irdump.formats.xla import ADAPTER
from irdump.plugin.source import Source

from support import assert_round_trips, errors, samples

pytestmark = [
    pytest.mark.conformance,
    pytest.mark.filterwarnings("error::irdump.errors.IrdumpWarning"),
]

PURPOSES = {
    "argument": ".parameter",
    "output": ".output",
    "alias": ".parameter.output",
    "temp": ".temp",
}


def expected(path):
    return json.loads(path.with_name(f"{path.name.split('.')[0]}.expected.json").read_text())


@pytest.mark.parametrize(
    "path", samples("xla/samples/*_optimizations.txt") + samples("xla/samples/*_text.txt")
)
def test_instructions(path):
    is_optimised = "after" in path.name or "compiled" in path.name
    facts = expected(path)["after_optimizations" if is_optimised else "before_optimizations"]
    module = irdump.load(path, digests=True)
    assert module.notes["name"] == facts["module"]
    assert sum(len(graph.operations) for graph in module.graphs) == facts["instructions"]
    assert {graph.name for graph in module.graphs} == facts["computations"].keys()
    for graph in module.graphs:
        computation = facts["computations"][graph.name]
        assert Counter(operation.type for operation in graph.operations) == computation["histogram"]
        assert (
            sum(len(operation.inputs) for operation in graph.operations)
            == computation["operand_edges"]
        )
        assert len(graph.inputs) == computation["histogram"].get("parameter", 0)
        steps = {operation.step: graph.operand(operation.id).name for operation in graph.operations}
        assert (None not in steps) == (is_optimised and not computation["fused"])
        if "schedule" in computation:
            assert steps == dict(enumerate(computation["schedule"]))
    assert errors(module) == []
    assert_round_trips(module)


@pytest.mark.parametrize("path", samples("xla/samples/*after_optimizations.txt"))
def test_memory_plan(path):
    module = irdump.load(path)
    for key, purpose in PURPOSES.items():
        total = sum(arena.size for arena in module.arenas if purpose in arena.name)
        assert total == expected(path)["memory"][f"{key}_size_in_bytes"]

    reports = "".join(side.read_text() for side in path.parent.glob(f"{path.stem}-buffer-*"))
    assert f"Total bytes used: {sum(arena.size for arena in module.arenas)} " in reports

    operands = [operand for graph in module.graphs for operand in graph.operands]
    # XLA gives no lifetime to a constant of a reducer, which runs outside the schedule.
    computed = [operand for operand in operands if operand.role != "constant"]
    assert all(at.first is not None for operand in computed for at in operand.placements)
    donated = [
        module.main.operand(operand.updates) for operand in operands if operand.updates is not None
    ]
    aliased = expected(path)["memory"]["alias_size_in_bytes"]
    assert sum(operand.placements[0].size for operand in donated) == aliased


@pytest.mark.parametrize("path", samples("xla/samples/jax0121/*after_optimizations.txt"))
def test_dumps_for_each_platform_check_clean_and_peak_within_their_total(path):
    module = irdump.load(path)
    memory = irdump.memory(module)
    assert irdump.check(module) == []
    assert all((arena.waste or 0) >= 0 for arena in memory.arenas)
    total = sum(arena.size for arena in module.arenas)
    assert 0 < max(graph.peak_bytes for graph in memory.graphs) <= total


@pytest.mark.parametrize("path", samples("xla/samples/jax0121/[!c]*.gpu_after_optimizations.txt"))
def test_each_platform_gives_a_program_the_same_macs(path):
    # `conv` is left out: the TPU's compiler moves space into the batch, which adds work.
    others = [path.with_name(path.name.replace("gpu", platform)) for platform in ("cpu", "tpu")]
    assert len({irdump.summarize(irdump.load(dump)).macs for dump in [path, *others]}) == 1


@pytest.mark.parametrize("path", samples("xla/samples/*.compiled_as_text.txt"))
def test_the_dump_equals_the_text_of_the_executable(path):
    dump = path.with_name(path.name.replace("compiled_as_text", "cpu_after_optimizations"))
    from_dump = irdump.loads(dump.read_bytes())
    assert irdump.dumps(from_dump, "json") == irdump.dumps(irdump.load(path), "json")


@pytest.mark.parametrize("path", samples("xla/samples/*.mlir"))
def test_stablehlo_is_not_claimed(path):
    assert not ADAPTER.detect(Source(path.read_bytes()))


@pytest.mark.parametrize("path", samples("xla/samples/*_optimizations-*.txt"))
def test_side_files_name_their_module(path):
    with pytest.raises(ReadError, match=f"give {path.name.split('-')[0]}.txt"):
        irdump.load(path)


@pytest.mark.parametrize("path", samples("xla/samples/jax0121/conv.tpu_after_optimizations.txt"))
def test_padded_sizes_are_those_of_the_buffer_assignment(path):
    module = irdump.load(path)
    memory = irdump.memory(module)
    whole = [life for life in memory.graphs[0].lifetimes if life.element is None]
    assert any(life.padding_bytes for life in whole)
    for life in whole:
        assert {place.size for place in module.main.operand(life.operand).placements} == {
            life.bytes
        }
    assert memory.graphs[0].peak_bytes >= max(arena.lower_bound for arena in memory.arenas)
