"""What Python writes into the page. test_browser.py uses the page itself."""

import random
import re
import sys
from collections import Counter
from html import unescape
from itertools import accumulate, combinations

import orjson
import pytest
from hypothesis import given, settings
from pages import NASTY, facts_of, layers, tangle

import irdump
from irdump.dumpers.html import diff_page, explorer, notebook_frame
from irdump.dumpers.pictures import graphviz
from irdump.dumpers.pictures.parts import MOST_NODES
from irdump.plugin.interfaces import DumpOptions

from strategies import modules
from support import FIXTURES, fixture_files, fixture_id, load_quietly, parsed, run

needs_graphviz = pytest.mark.skipif(not graphviz.is_installed(), reason="Graphviz is not installed")


def model_of(module, seconds=0):
    typed = irdump.with_shapes(module, for_costs=True)
    facts = explorer.facts(typed, "title", irdump.check(module), seconds)
    return orjson.loads(orjson.dumps(facts))["models"][0]


def titles(model, part=0):
    return [
        model["faces"][node["face"]]["title"] for node in model["parts"][part]["scene"]["nodes"]
    ]


def part_named(model, name):
    return next(at for at, part in enumerate(model["parts"]) if part["name"] == name)


def peak_of(chart):
    changes = Counter()
    for _, size, first, end, _ in chart["tensors"]:
        changes.update({first: size, end: -size} if first < end else {})
    return max(accumulate(changes[step] for step in sorted(changes)), default=0)


def assert_everything_is_reachable(model):
    """Each operation is a node of exactly one picture, and each block a node of another."""
    scenes = [part["scene"] for part in model["parts"] if "scene" in part]
    shown = Counter(node["target"] for scene in scenes for node in scene["nodes"])
    read = {
        producer
        for operation in model["operations"]
        for _, producer in operation["inputs"] + operation.get("needs", [])
    }
    for at, operation in enumerate(model["operations"]):
        assert shown[f"o{at}"] == 1 if "face" in operation else at in read
    for at, part in enumerate(model["parts"]):
        if "scene" in part and part["kind"] != "graph":
            assert shown[f"b{at}"] + shown[f"b{part['parent']}"] >= 1
    assert all(sum("values" not in node for node in s["nodes"]) <= MOST_NODES for s in scenes)


@pytest.mark.parametrize("path", fixture_files(), ids=fixture_id)
def test_each_fixture_has_every_operation_and_the_figures_of_summary(path):
    module = load_quietly(path)
    model = model_of(module)
    assert_everything_is_reachable(model)
    tops = [model["parts"][graph["part"]] for graph in model["graphs"] if graph["caller"] < 0]
    totals = [model["totals"][part["totals"]] for part in tops]
    assert sum(total["operations"] for total in totals) == len(model["operations"])
    assert sum(total.get("macs", 0) for total in totals) == sum(
        irdump.summarize(module).macs_by_type.values()
    )
    curves = [peak_of(chart) for chart in model["charts"] if not chart["isPlan"]]
    peaks = [graph.peak_bytes for graph in irdump.memory(module).graphs if graph.peak_bytes]
    assert list(filter(None, curves)) == peaks


@given(modules)
@settings(max_examples=12)
def test_any_module_has_a_page_and_a_diff(module):
    assert_everything_is_reachable(model_of(module))
    assert facts_of("".join(diff_page(irdump.diff(module, layers(1)))))["changes"]


def test_equal_layers_are_one_node_with_their_totals():
    model = model_of(layers(6))
    assert titles(model) == ["layer.{0..5}", "x", "%60"]
    total = model["totals"][model["parts"][part_named(model, "layer.{0..5}")]["totals"]]
    assert (total["operations"], total["weights"], total["macs"]) == (48, 12 * 64, 12 * 16)
    assert total["seconds"] == pytest.approx(12 * 6e-3)
    assert total["counts"]["backend"] == [["cpu", 36], ["gpu", 12]]


def test_commonest_operators_are_exact_through_deep_calls():
    graphs = []
    for depth in range(40):
        own = [f"%{at + 1} = T{(depth + at) % 13}(%{at})" for at in range(depth % 5)]
        call = f"%9 = Call{depth}(%0) graphs(call=g{depth + 1})" if depth < 39 else "%9 = End(%0)"
        graphs.append(parsed("input %0", "parameter %8: u8[3]", *own, call).main)
        graphs[-1].name = f"g{depth}"
    model = model_of(irdump.Module(graphs=graphs))
    for depth, graph in enumerate(model["graphs"]):
        total = model["totals"][model["parts"][graph["part"]]["totals"]]
        counts = Counter(op.type for inner in graphs[depth:] for op in inner.operations)
        ranked = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
        assert total["counts"]["type"] == list(map(list, ranked[:8]))
        assert (total["operations"], total["weights"]) == (counts.total(), 3 * (40 - depth))


def test_time_of_a_loop_includes_its_body():
    folder = FIXTURES / "onnxruntime"
    module = irdump.load(folder / "control.optimized.onnx", profile=folder / "control.profile.json")
    model = model_of(module)
    assert model["totals"][0]["seconds"] == pytest.approx(irdump.outline(module).seconds)
    loop = next(operation for operation in model["operations"] if operation["type"] == "Loop")
    assert loop["seconds"] == pytest.approx((43 + 51 + 9 + 6.5) * 1e-6)


def test_ports_say_where_values_come_from_and_go():
    model = model_of(layers(3))
    scene = model["parts"][part_named(model, "layer.1")]["scene"]
    notes = [model["faces"][node["face"]]["note"] for node in scene["nodes"]]
    assert notes == ["", "", "from layer.0", "to layer.2"]
    assert [(edge[0], edge[1], edge[3]) for edge in scene["edges"]] == [
        (0, 1, "f32[1,4]"),
        (2, 0, "f32[1,4]"),
        (1, 3, "f32[1,4]"),
    ]


def test_copies_with_something_between_them_are_drawn_singly():
    module = layers(3)
    for operation in module.main.operations:
        if operation.type == "Tanh":
            operation.scope = ()
    shown = titles(model_of(module))
    assert shown[:4] == ["layer.0", "Tanh", "layer.1", "Tanh"]


def test_loose_operations_and_a_wrapper_do_not_hide_the_layers():
    module = layers(120)
    graph = module.main
    for operation in graph.operations:
        operation.scope = ("model", *operation.scope)
    graph.operations[:0] = [irdump.Operation(-1 - at, f"Stray{at}") for at in range(200)]
    model = model_of(module)
    assert titles(model)[:2] == ["rest of main", "model/layer.{0..119}"]
    assert_everything_is_reachable(model)


@pytest.mark.parametrize("seed", range(3))
def test_large_block_is_split(seed):
    model = model_of(tangle(700, random.Random(seed)))
    assert_everything_is_reachable(model)
    assert any(part["kind"] == "range" for part in model["parts"])


@needs_graphviz
def test_equal_blocks_share_a_layout_in_which_no_boxes_overlap():
    model = model_of(layers(40), seconds=60)
    assert len(model["layouts"]) <= 4 and all(model["layouts"])
    for layout in model["layouts"]:
        assert all(layout["paths"])
        for (x, y, width, height), (u, v, across, down) in combinations(layout["boxes"], 2):
            assert x + width <= u or u + across <= x or y + height <= v or v + down <= y


@needs_graphviz
def test_out_of_time_the_page_says_so():
    model = model_of(layers(2), seconds=0)
    assert not any(model["layouts"]) and "seconds ran out" in model["notice"]


def test_without_graphviz_the_page_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    (model,) = facts_of(irdump.dumps(layers(2), "html"))["models"]
    assert "`pictures` extra" in model["notice"] and titles(model)


def test_per_channel_scales_and_weights_are_cut():
    module = layers(1)
    weight = module.main.operands[1]
    weight.quantization = {"scale": [0.25 + channel for channel in range(4096)]}
    model = model_of(module)
    rows = dict(model["tables"][model["values"][1]["details"]])
    assert rows["quantised scale"] == "[0.25, 1.25, 2.25, ... 4,096 in all]"


def test_findings_point_at_their_operation():
    model = model_of(parsed("input %0", "%1 = A(%0)", "%9 = B(%1, %7!)"))
    first = model["findings"][0]
    assert (first["severity"], first["target"]) == ("error", "o1")


def test_page_is_one_file_with_the_same_bytes_each_time(tmp_path):
    path = tmp_path / "page.html"
    assert run(FIXTURES / "lowered.json", "--backend", "ruy", "-o", path).exit_code == 0
    page = path.read_text(encoding="utf-8")
    assert "<title>lowered.json</title>" in page
    assert re.findall(r"https?://[^\"]*", page) == ["http://www.w3.org/2000/svg"]
    assert {operation["backend"] for operation in facts_of(page)["models"][0]["operations"]} == {
        "ruy"
    }
    assert run(FIXTURES / "lowered.json", "--backend", "ruy", "-f", "html").stdout == page


def test_notebook_frame_holds_the_page_as_an_attribute():
    frame = notebook_frame(layers(1), DumpOptions(title=NASTY))
    assert frame.count("<") == 2 and 'sandbox="allow-scripts"' in frame
    assert facts_of(unescape(frame))["models"][0]["title"] == NASTY


def test_diff_shows_where_an_added_operation_would_be(tmp_path):
    a, b = tmp_path / "a.json", tmp_path / "b.json"
    irdump.dump(parsed("input %0", "%1 = A(%0)", "%9 = C(%1)"), a)
    irdump.dump(parsed("input %0", "%1 = A(%0)", "%2 = B(%1)", "%9 = C(%2)"), b)
    result = run("diff", a, b, "-o", tmp_path / "diff.html")
    assert result.exit_code == 1
    (change,) = facts_of((tmp_path / "diff.html").read_text(encoding="utf-8"))["changes"]
    before, after = change["occurrences"][0]["sides"]
    assert (change["kind"], change["heading"]) == ("added", "B")
    assert (before["targets"], before["context"], after["targets"]) == ([], ["o0", "o1"], ["o1"])
