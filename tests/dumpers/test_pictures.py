import shutil
import sys
from xml.etree import ElementTree

import pytest

import irdump
from irdump import Graph, Module, Operand, Operation, Placement
from irdump.dumpers.pictures import graphviz
from irdump.dumpers.reports.plan import plan_svg

from support import FIXTURES, parsed

needs_graphviz = pytest.mark.skipif(not graphviz.is_installed(), reason="Graphviz is not installed")

NASTY = '<script>&amp;"\\N\x1b'


def elements(svg, tag):
    return ElementTree.fromstring(svg).findall(f".//{{*}}{tag}")


def texts(svg):
    return [text.text.strip() for text in elements(svg, "text")]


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
    classes = [group.get("class") for group in elements(svg, "g")]
    assert (classes.count("node"), classes.count("edge")) == (12, 13)
    assert {"cpu", "ruy", "%3 [1,8,8,4]", "%1 [4,3,3,3]"} <= set(texts(svg))


@needs_graphviz
def test_subgraphs_and_the_backward_pass_are_clusters():
    loop = irdump.dumps(irdump.load(FIXTURES / "onert/while_loop_v02.log"), "svg")
    assert [group.get("class") for group in elements(loop, "g")].count("cluster") == 3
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
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(irdump.WriteError, match="needs Graphviz"):
        irdump.dumps(parsed("input %0"), "svg")


@needs_graphviz
def test_svg_of_too_large_a_graph_suggests_a_selection():
    module = Module(graphs=[Graph(operations=[Operation(at, "A") for at in range(2001)])])
    with pytest.raises(irdump.WriteError, match="--around"):
        irdump.dumps(module, "svg", depth=9)


def layers(count):
    """Return a chain of equal layers, each with an `attention` and an `mlp` of four operations."""
    scopes = [(f"layer.{n}", name) for n in range(count) for name in ("attention", "mlp")]
    types = {"attention": "ABCD", "mlp": "EFGH"}
    steps = [(scope, type) for scope in scopes for type in types[scope[1]]]
    operations = [
        Operation(at, type, None, [at], [at + 1], scope=scope)
        for at, (scope, type) in enumerate(steps)
    ]
    operands = [Operand(at, None, "f32", (4,)) for at in range(len(steps) + 1)]
    return Module(graphs=[Graph("main", "plain", [0], [len(steps)], operands, operations)])


@needs_graphviz
@pytest.mark.parametrize(
    "depth, nodes, shown, hidden",
    [
        (0, 3, "main", "layer.{0..49}"),
        (1, 3, "400 operations", "attention"),
        (2, 4, "attention", "A"),
        (3, 10, "A", "4 operations"),
        (None, 10, "layer.{0..49}", "layer.1"),
    ],
)
def test_large_model_is_drawn_as_blocks_down_to_the_depth(depth, nodes, shown, hidden):
    svg = irdump.dumps(layers(50), "svg", depth=depth)
    classes = [group.get("class") for group in elements(svg, "g")]
    assert (classes.count("node"), classes.count("edge")) == (nodes, nodes - 1)
    assert shown in texts(svg) and hidden not in texts(svg)


@needs_graphviz
def test_tangle_has_all_its_edges_and_no_labels():
    operations = [Operation(at, "A", None, list(range(at + 1)), [at + 1]) for at in range(20)]
    operands = [Operand(at, None, "f32", (4,)) for at in range(21)]
    module = Module(graphs=[Graph("main", "plain", [0], [], operands, operations)])
    svg = irdump.dumps(module, "svg")
    assert [group.get("class") for group in elements(svg, "g")].count("edge") == 210
    assert "f32" not in svg


def test_dot_has_every_operation_unless_given_a_depth():
    assert irdump.dumps(layers(50), "dot").count("<b>A</b>") == 50
    assert irdump.dumps(layers(50), "dot", depth=3).count("<b>A</b>") == 1


@needs_graphviz
def test_names_stay_text_in_blocks():
    module = layers(2)
    for operation in module.main.operations:
        operation.scope = (NASTY, *operation.scope)
    module.main.name = NASTY
    assert '<script>&amp;"\\N\\u001b' in texts(irdump.dumps(module, "svg", depth=0))


def test_per_channel_scales_make_no_long_label():
    scales = [0.001 * channel for channel in range(1, 4097)]
    weight = Operand(0, role="constant", quantization={"scale": scales}, value=scales)
    operation = Operation(0, "Dequantize", None, [0], [1], {"scales": scales})
    source = irdump.dumps(Module(graphs=[Graph(operands=[weight], operations=[operation])]), "dot")
    assert "4,096" in source and max(map(len, source.splitlines())) < 600


@pytest.mark.parametrize("engine", [pytest.param("pygraphviz", marks=pytest.mark.browser), "dot"])
def test_either_engine_draws_and_goes_on_after_a_failure(engine, monkeypatch):
    if engine == "pygraphviz":
        monkeypatch.setenv("PATH", "")
    elif shutil.which("dot"):
        monkeypatch.setitem(sys.modules, "pygraphviz", None)
    else:
        pytest.skip("dot is not installed")
    sources = ["digraph { a }", "digraph { -> }", "digraph { b }"]
    (first, broken, last), failure = graphviz.draw(sources, "plain", 60)
    assert "node a " in first and broken is None and "node b " in last and failure


@needs_graphviz
def test_graphviz_is_stopped_when_its_time_is_up():
    assert graphviz.draw(["digraph { a }"], "plain", 1e-4) == ([None], None)


def test_plan_has_a_box_to_scale_for_each_tensor():
    svg = "".join(plan_svg(irdump.load(FIXTURES / "lowered.json")))
    boxes = {box[0].text.split()[0]: box for box in elements(svg, "rect") if len(box)}
    assert boxes.keys() == {f"%{number}" for number in (3, 6, 7, 8, 11, 12, 13, 18, 22)}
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
