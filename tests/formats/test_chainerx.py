import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irdump

from chainerx_truth import assert_equals_truth
from support import FIXTURES, load_quietly

FOLDER = FIXTURES / "chainerx"
SPLIT = (FOLDER / "split.txt").read_text()


def array(address, rank=0, name="x"):
    return f"ArrayNode<{name} {address:#x} rank={rank} shape=(2,) dtype=float32>"


def text_of(content):
    return irdump.dumps(irdump.loads(content))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.txt")), ids=lambda path: path.stem)
def test_equals_chainerx_objects_and_has_no_finding(path):
    module = load_quietly(path)
    assert_equals_truth(module, json.loads(path.with_suffix(".truth.json").read_text()))
    assert irdump.check(module) == []


def test_addresses_and_default_names_stay_out_of_the_text():
    # The base-62 names, lowest digit first, of 62 + 11 and of 62 * 62 + 36.
    one = f"{array(73, name='b1000000000')}\n    body=0x10\n"
    other = f"{array(3880, name='A0100000000')}\n    body=(gone)\n"
    assert text_of(one) == text_of(other)
    assert irdump.loads(one).main.operands[0].notes["name"] == "b1000000000"


def test_given_name_of_the_default_length_is_kept():
    module = irdump.loads(f"{array(73, name='activations')}\n    body=0x10\n")
    assert module.main.operands[0].name == "activations"


def test_dumps_with_the_same_addresses_stay_apart():
    first, second = irdump.loads(SPLIT * 2).graphs
    assert (first.operands, first.operations) == (second.operands, second.operations)


def test_chain_deeper_than_the_recursion_limit():
    depth, lines = 1100, []
    for level in range(depth + 1):
        indent, rank = "    " * level, depth - level
        lines += [f"{indent}{array(2 * level, rank)}", f"{indent}    body=(gone)"]
        lines += [f"{indent}  Op<exp {2 * level + 1:#x} rank={rank}>"] * bool(rank)
    graph = irdump.loads("\n".join(lines) + "\n").main
    assert [(op.inputs, op.outputs) for op in graph.operations] == [
        ([number], [number + 1]) for number in range(depth)
    ]


@settings(derandomize=True, max_examples=50)
@given(st.text(st.characters(exclude_categories=["Cc", "Cs"])))
def test_any_name_is_kept(name):
    name = f"{name} 0x1 rank=0 shape=() dtype=float32>"
    module = irdump.loads(f"{array(5, name=name)}\n    body=0x10\n", "chainerx")
    assert module.main.operands[0].name == name


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SPLIT.replace("\n", "\r\n"),
        SPLIT.replace("\n", "  \n\n"),
        re.sub("(?m)^(?=.)", "      ", SPLIT),
        f"epoch 1\n(null)\n{SPLIT}done\n  body=none\n",
        SPLIT.replace("  Op<multiply", "another thread\n  Op<multiply"),
    ],
    ids=["windows", "blank lines", "indented", "lines around", "line within"],
)
def test_same_graph_however_saved(saved):
    assert load_quietly(saved.encode()) == irdump.loads(SPLIT)


def test_other_lines_are_reported():
    with pytest.warns(irdump.IrdumpWarning, match="passed over 11 lines"):
        irdump.load(FOLDER / "leak_report.txt")


@pytest.mark.filterwarnings("error")
def test_cut_is_noticed_unless_it_follows_a_whole_input():
    unnoticed = []
    for end in range(SPLIT.index(" rank=") + 6, len(SPLIT)):
        with suppress(irdump.ReadError, irdump.IrdumpWarning):
            irdump.loads(SPLIT[:end])
            unnoticed.append(SPLIT[:end].splitlines()[-1].strip())
    assert unnoticed == ["body=0x564222ee0950"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  Op<multiply", "   Op<multiply", "line 3.*fits no array"),
        ("    body=0x564222ee2110\n", "", "line 2.*out of place"),
        ("body=(gone)\n", "body=(gone)\n            grad=<shape=() dtype=float32>\n", "of place"),
        ("Op<exp 0x564222ee0ed0 rank=1", "Op<exp 0x564222ee0ed0 rank=7", "rank differs"),
        ("Op<exp", "Oq<exp", "line 9.*expected `ArrayNode"),
        ("0x564222ee1990", "0x564222ee1ea0", "in full twice"),
        ("12d0\n      Op<split", "12d0\n      Op<slice", "operation at .* differently"),
        (
            "(2, 6) dtype=float32>\n            body",
            "(6,) dtype=float32>\n            body",
            "array at",
        ),
        ("ArrayNode<mz", "[info] ArrayNode<mz", "only spaces may come before"),
        (SPLIT.partition("\n")[0], "", "start of the dump is missing"),
    ],
)
def test_damage_is_named(old, new, cause):
    with pytest.raises(irdump.ReadError, match=cause):
        irdump.loads(SPLIT.replace(old, new))


def test_array_under_itself_is_refused():
    lines = [array(1, 1), "    body=(gone)", "  Op<exp 0x2 rank=1>", f"    {array(1, 1)}", ""]
    with pytest.raises(irdump.ReadError, match="no `body=` line"):
        irdump.loads("\n".join(lines))
