"""The memory plan that lies beside an HLO module."""

import json
import random
import shutil

import pytest

import irdump
from irdump.errors import IrdumpWarning, ReadError
from irdump.model import Placement

from support import FIXTURES, errors

pytestmark = pytest.mark.filterwarnings("error::irdump.errors.IrdumpWarning")

XLA = FIXTURES / "xla"
NAMES = ["control", "jax0430_train", "mlp_train", "multi_output", "mutation"]
ASSIGNMENT, RANGES = "-buffer-assignment", "-live-range"


def file(name, suffix="", folder=XLA):
    return folder / f"{name}.cpu_after_optimizations{suffix}.txt"


def placements(module):
    return [
        (operand, placement)
        for graph in module.graphs
        for operand in graph.operands
        for placement in operand.placements
    ]


@pytest.fixture
def changed(tmp_path):
    """Loads `control` with one of its three files rewritten, or removed for None."""

    def load(suffix, change):
        for ending in ("", ASSIGNMENT, RANGES):
            shutil.copy(file("control", ending), tmp_path)
        target = file("control", suffix, tmp_path)
        if change is None:
            target.unlink()
        else:
            target.write_bytes(change(target.read_text(encoding="utf-8")).encode())
        return irdump.load(file("control", folder=tmp_path))

    return load


@pytest.mark.parametrize("name", NAMES)
def test_arenas_add_up_to_the_memory_analysis(name):
    memory = json.loads((XLA / f"{name}.expected.json").read_text())["memory"]
    arenas = irdump.load(file(name)).arenas
    purposes = {"argument": ".parameter", "output": ".output", "alias": ".parameter.output"}
    for key, purpose in {**purposes, "temp": ".temp"}.items():
        total = sum(arena.size for arena in arenas if purpose in arena.name)
        assert total == memory[f"{key}_size_in_bytes"]


def test_arenas_add_up_to_the_total():
    report = file("mutation", f"{ASSIGNMENT}-values").read_text()
    assert f"used: {sum(arena.size for arena in irdump.load(file('mutation')).arenas)} " in report
    old = file("jax0430_train", ASSIGNMENT).read_text()
    assert f"used: {sum(arena.size for arena in irdump.load(file('jax0430_train')).arenas)} " in old


def test_a_tuple_has_a_placement_for_its_table_and_for_each_element():
    found = [
        at for operand, at in placements(irdump.load(file("control"))) if operand.name == "while.4"
    ]
    assert found == [
        Placement("alloc11.temp", 256, 16, holds="pointers", first=29, last=31),
        Placement("alloc11.temp", 64, 4, element=0, first=29, last=30),
        Placement("alloc0.output", 0, 32, element=1, first=29, last=33),
    ]


@pytest.mark.parametrize("name", ["control", "jax0430_train", "mlp_train"])
def test_overlap_fires_when_a_value_moves_onto_a_live_one(name):
    module = irdump.load(file(name))
    placed = placements(module)
    pairs = [
        (one, other)
        for operand, one in placed
        for neighbour, other in placed
        if one is not other
        and one.arena == other.arena
        and max(one.first, other.first) < min(one.last, other.last)
    ]
    for one, other in random.Random(0).sample(pairs, 10):
        offset, one.offset = one.offset, other.offset
        assert "overlap" in {finding.rule for finding in errors(module)}
        one.offset = offset
    assert errors(module) == []


def test_overlap_fires_on_an_edited_file(changed):
    before = "<56 copy.11 @0> (size=4,offset=64)"
    module = changed(ASSIGNMENT, lambda text: text.replace(before, before.replace("=64", "=0")))
    assert [finding.rule for finding in errors(module)] == ["overlap"]


@pytest.mark.parametrize(
    ("suffix", "change"),
    [
        (ASSIGNMENT, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")),
        (RANGES, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")),
        (ASSIGNMENT, lambda text: text.replace(": size", ": 0x7f00aa, size")),
    ],
)
def test_spelling_changes_nothing(changed, suffix, change):
    assert changed(suffix, change) == irdump.load(file("control"))


def test_a_module_alone_has_no_plan_and_no_warning(changed):
    assert changed(ASSIGNMENT, None) == irdump.loads(file("control").read_text())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _: file("mutation", ASSIGNMENT).read_text(), 'does not match.*names "cache.1"'),
        (lambda text: text.replace("f32[8]{0}", "f32[16]{0}"), "does not match.*another shape"),
        (lambda text: text[: text.index("(size=8")], "cut short at line 35"),
        (lambda text: text[: text.index("allocation 11")], 'no place for "tuple.16"'),
        (lambda _: "", "holds no buffer assignment"),
    ],
)
def test_a_wrong_assignment_costs_the_plan(changed, change, message):
    with pytest.warns(IrdumpWarning, match=f"{ASSIGNMENT}.txt .*{message}"):
        module = changed(ASSIGNMENT, change)
    assert module == irdump.loads(file("control").read_text())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "is missing"),
        (lambda _: file("mutation", RANGES).read_text(encoding="utf-8"), "does not match"),
        (lambda text: text.replace("3:tuple.5", "9:tuple.5"), "another schedule"),
        (lambda text: text[: text.index("    while.4{}:")], "is cut short"),
    ],
)
def test_without_lifetimes_shared_offsets_are_notes(changed, change, message):
    with pytest.warns(IrdumpWarning, match=f"{RANGES}.txt .*{message}.* 29 offsets"):
        module = changed(RANGES, change)
    assert module.arenas == irdump.load(file("control")).arenas
    assert module.main.operand(4).notes == {"at": ["alloc11.temp+64 size 4"]}
    assert errors(module) == []


def test_live_ranges_that_lack_only_their_last_line_are_cut_short(changed):
    with pytest.warns(IrdumpWarning, match=f"{RANGES}.txt is cut short"):
        changed(RANGES, lambda text: text[: text.index("\n  Live ranges at")])


def test_values_inside_an_unprinted_asynchronous_computation(tmp_path):
    file("m", folder=tmp_path).write_text(
        "HloModule m, is_scheduled=true\nENTRY e {\na = ((), s8[]) iota-start()\n}"
    )
    file("m", ASSIGNMENT, tmp_path).write_text(
        "BufferAssignment:\nallocation 0: size 1, color 1, maybe-live-out:\n"
        " value: <0 inner @1> (size=1,offset=0): s8[]\n"
        " value: <1 a{1} @1> (size=1,offset=0): s8[]\n"
        "HloLiveRange (max 2):\n 0:inner\n 1:a\n BufferLiveRange:\n inner{}:0-1\n a{1}:1-2\n"
    )
    with pytest.warns(IrdumpWarning, match="1 value that the text does not show"):
        [(_, placement)] = placements(irdump.load(file("m", folder=tmp_path)))
    assert placement == Placement("alloc0.output.color1", 0, 1, element=1, first=1, last=2)


@pytest.mark.parametrize("path", sorted(XLA.glob("*_optimizations-*")), ids=lambda path: path.name)
def test_a_side_file_names_the_file_to_give(path):
    with pytest.raises(ReadError, match=f"give {path.name.split('-')[0]}.txt,"):
        irdump.load(path)
