import shutil
from xml.etree import ElementTree

import pytest

import irdump
from irdump import Graph, Module, Operand, Operation, Placement
from irdump.dumpers.reports.plan import plan_svg

from support import FIXTURES, parsed

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")

NASTY = '<script>&amp;"\\N\x1b'


def elements(svg, tag):
    return ElementTree.fromstring(svg).findall(f".//{{*}}{tag}")


def texts(svg):
    return [each.text.strip() for each in elements(svg, "text")]


def nasty_module():
    operands = [
        Operand(at, NASTY, size=64, placements=[Placement(NASTY, 64 * at)]) for at in range(2)
    ]
    operation = Operation(0, NASTY, NASTY, [0], [1], {NASTY: NASTY}, {NASTY: "b"}, backend=NASTY)
    graphs = [Graph(name, "plain", [0], [1], operands, [operation]) for name in (NASTY, "b")]
    return Module(graphs=graphs)


@needs_graphviz
def test_graph_has_a_node_for_each_operation_and_end_with_constants_folded():
    svg = irdump.dumps(irdump.load(FIXTURES / "lowered.json"), "svg")
    classes = [each.get("class") for each in elements(svg, "g")]
    assert (classes.count("node"), classes.count("edge")) == (12, 13)
    assert {"cpu", "ruy", "%3 [1,8,8,4]", "%1 [4,3,3,3]"} <= set(texts(svg))


@needs_graphviz
def test_subgraphs_and_the_backward_pass_are_clusters():
    loop = irdump.dumps(irdump.load(FIXTURES / "onert/while_loop_v02.log"), "svg")
    assert [each.get("class") for each in elements(loop, "g")].count("cluster") == 3
    joint = parsed("input %0", "%1 = A(%0) phase forward", "%9 = B(%1) phase backward")
    assert "backward" in texts(irdump.dumps(joint, "svg"))


@needs_graphviz
def test_names_stay_text_through_graphviz():
    svg = irdump.dumps(nasty_module(), "svg")
    assert '<script>&amp;"\\N\\u001b' in texts(svg) and not elements(svg, "script")


def test_names_stay_text_in_the_plan():
    svg = "".join(plan_svg(nasty_module()))
    assert '<script>&amp;"\\N\\u001b' in texts(svg) and not elements(svg, "script")


def test_svg_without_graphviz_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(irdump.WriteError, match="needs Graphviz"):
        irdump.dumps(parsed("input %0"), "svg")


def test_svg_of_too_large_a_graph_suggests_a_selection():
    module = Module(graphs=[Graph(operations=[Operation(at, "A") for at in range(2001)])])
    with pytest.raises(irdump.WriteError, match="--around"):
        irdump.dumps(module, "svg")


def test_plan_has_a_box_to_scale_for_each_tensor():
    svg = "".join(plan_svg(irdump.load(FIXTURES / "lowered.json")))
    boxes = {box[0].text.split()[0]: box for box in elements(svg, "rect") if len(box)}
    assert boxes.keys() == {f"%{each}" for each in (3, 6, 7, 8, 11, 12, 13, 18, 22)}
    assert float(boxes["%3"].get("height")) == pytest.approx(
        2 * float(boxes["%11"].get("height")), 0.01
    )
    assert float(boxes["%6"].get("y")) < float(boxes["%3"].get("y"))


def test_without_a_plan_live_bytes_are_drawn():
    svg = "".join(plan_svg(parsed("input %0: u8[10]", "%1: u8[30] = A(%0)", "%9 = B(%1)")))
    assert (
        'graph "main": peak of 40 bytes at step 0; a lower bound, with 1 tensor unsized'
        in texts(svg)
    )
