"""Brief text and untagged GraphDumper blocks."""

import pytest
from hypothesis import example, given

import irdump
from irdump import Graph, Module, Operation
from irdump.api.registry import adapters
from irdump.plugin.source import Source

from strategies import modules
from support import FIXTURES, errors

pytestmark = pytest.mark.filterwarnings("error")

BLOCK = "{\n  %2 = @0_Mul(%0, %1)\n  %7 = @1_FullyConnected(%2, %4, %?)\n}\n"
TYPES = ["My Op.v2(x)", "a(%1) = @2_b(", '"quoted"', " padded ", "", "[ GraphDumper ] {", "// x"]


def brief(text, format=None):
    return irdump.dumps(irdump.loads(text, format), "brief")


def claims(text):
    return [name for name in ("brief", "onert") if adapters[name].detect(Source(text.encode()))]


@given(modules)
@example(Module(graphs=[Graph()]))
@example(Module(graphs=[Graph("[ GraphDumper ] {"), Graph("")]))
@example(Module(graphs=[Graph(operations=[Operation(-at, t) for at, t in enumerate(TYPES)])]))
@example(Module(graphs=[Graph(operations=[Operation(2**63 - 1, "A", inputs=[-(2**63)])])]))
def test_brief_text_reads_back(module):
    text = irdump.dumps(module, "brief")
    assert brief(text) == text
    types = [
        [operation.type for operation in graph.operations] for graph in irdump.loads(text).graphs
    ]
    assert types == [[operation.type for operation in graph.operations] for graph in module.graphs]


@pytest.mark.parametrize(
    "text",
    [
        (FIXTURES / "brief" / "padded.txt").read_text(),
        BLOCK.replace(", ", ","),
        BLOCK.replace("\n", "\r\n"),
        BLOCK.replace("\n", "  \n\n\t"),
        BLOCK.replace("%", "\x1b[36m%"),
        f"\ufeff// a comment\n{BLOCK.strip()}",
    ],
)
@pytest.mark.parametrize("format", [None, "onert"])
def test_spacing_does_not_matter(text, format):
    assert brief(text, format) == BLOCK


def test_loose_ends_make_the_signature_and_no_role_is_invented():
    module = irdump.loads(BLOCK)
    assert (module.main.inputs, module.main.outputs) == ([0, 1, 4], [7])
    assert {operand.role for operand in module.main.operands} == {None}
    assert irdump.check(module) == []


def test_check_finds_a_misordered_block():
    module = irdump.loads("{\n %2 = @1_B(%1)\n %1 = @0_A(%0)\n}")
    assert [finding.rule for finding in errors(module)] == ["read_before_write"]


def test_origins_give_operands_and_notes():
    graph = irdump.loads("{\n  Origin(  %4):    1\n  Origin(  %0):    0\n}").main
    assert [(operand.id, operand.notes) for operand in graph.operands] == [
        (0, {}),
        (4, {"origin": 1}),
    ]


def test_unnamed_blocks_get_unique_names():
    assert [graph.name for graph in irdump.loads(BLOCK * 2).graphs] == ["main", "main#2"]


def test_other_lines_are_passed_over():
    with pytest.warns(irdump.IrdumpWarning, match="passed over 5 lines"):
        assert brief(f"starting\n{{\n  level: 3\n}}\n{BLOCK}done\n") == BLOCK


@pytest.mark.parametrize("line", ["%9 = @2_Relu(%x)", f"%9 = @2_Relu(%{2**63})", "oops"])
def test_a_damaged_line_is_reported(line):
    with pytest.warns(irdump.IrdumpWarning, match="1 line that cannot be read, from line 4"):
        assert brief(BLOCK.replace("}", f"{line}\n}}")) == BLOCK


def test_an_unclosed_block_is_reported():
    with pytest.warns(irdump.IrdumpWarning, match="stops short"):
        assert brief(BLOCK.removesuffix("}\n")) == BLOCK


def test_text_with_no_block_is_refused():
    with pytest.raises(irdump.ReadError, match="holds no block"):
        irdump.loads("%1 = @0_A(%0)\n", "brief")


def test_tags_decide_between_brief_and_onert():
    tagged = "".join(f"[   GraphDumper  ] {line}\n" for line in BLOCK.splitlines())
    assert claims(BLOCK) == claims(f"GraphDumper says:\n{BLOCK}") == ["brief"]
    assert claims(tagged) == claims(tagged + BLOCK) == ["onert"]
    assert claims("int main()\n{\n}\n") == claims("graph {\n  %1 = @0_A(%0)\n}") == []
    assert brief(tagged) == BLOCK
