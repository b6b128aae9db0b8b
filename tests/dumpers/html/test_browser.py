"""Opens pages from disk in each browser and uses them. Any console error or request fails."""

import random
import sys
from itertools import count

import pytest
from browsers import NAMES, launch
from pages import NASTY, layers, tangle

import irdump
from irdump import Arena, Graph, Module, Operand, Operation, Placement
from irdump.dumpers.html import diff_page, notebook_frame
from irdump.plugin.interfaces import DumpOptions

from support import FIXTURES, parsed, run

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module", params=NAMES)
def browser(request):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if not (started := launch(playwright, request.param)):
            pytest.skip(f"{request.param} is not on the PATH")
        yield started
        started.close()


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=15_000)
    return expect


@pytest.fixture
def visit(browser, tmp_path):
    """A function that writes a module's page, or the given text, and returns it opened."""
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    faults, files, numbers = [], set(), count()
    context.on("console", lambda message: faults.append(message.text))
    context.on("weberror", lambda error: faults.append(error.error.stack))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda request: request.url in files or faults.append(request.url))

    def opened(content, view=""):
        path = tmp_path / f"{next(numbers)}.html"
        text = content if isinstance(content, str) else irdump.dumps(content, "html")
        path.write_text(text, encoding="utf-8")
        files.add(path.as_uri())
        page = context.new_page()
        page.goto(f"{path.as_uri()}#{view}")
        if text.startswith("<!doctype"):
            page.wait_for_selector("body[data-kind]")
        return page

    yield opened
    context.close()
    assert not faults


def node(page, text):
    return page.locator(".node", has_text=text)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def double_click(element):
    """Playwright's reaches Firefox as two single clicks, so there the event is added."""
    if element.page.context.browser.browser_type.name == "chromium":
        element.dblclick()
    else:
        element.click()
        element.dispatch_event("dblclick")


def path_of(page):
    return page.locator("#path .link")


def test_open_blocks_follow_an_edge_and_go_back(visit, expect):
    page = visit(layers(6))
    expect(node(page, "layer.{0..5}")).to_contain_text("48 ops · 768 B · 192 MACs")
    double_click(node(page, "layer.{0..5}"))
    node(page, "attention").first.locator(".opener").click()
    expect(path_of(page)).to_have_text(["main", "layer.0", "attention"])
    expect(node(page, "MatMul")).to_contain_text("f32[4,4]")

    page.locator('.edge[data-target="v5"] text').click()
    expect(page.locator("#panel h2")).to_have_text("%5 f32[1,4]")
    page.locator("#panel").get_by_role("button", name="MatMul @4").click()
    expect(path_of(page)).to_have_text(["main", "layer.0", "mlp"])
    expect(page.locator("#panel")).to_contain_text("net.py:13")
    expect(page.locator("#listing [aria-selected=true]")).to_contain_text("%7 = MatMul(%5")

    page.go_back()
    expect(path_of(page)).to_have_text(["main", "layer.0", "attention"])
    page.get_by_label("Next copy").click()
    expect(path_of(page)).to_have_text(["main", "layer.1", "attention"])
    path_of(page).first.click()
    page.locator("#tree .row", has_text="layer.4").click()
    expect(path_of(page)).to_have_text(["main", "layer.4"])


def test_search_across_closed_blocks_and_a_link_that_restores_the_view(visit, expect):
    page = visit(layers(6))
    for query, matches in [("layer.3 matmul", 2), ("LAYER.2/mlp.weight", 1), ("softmax", 6)]:
        page.fill("#search", query)
        expect(page.locator("#results .row")).to_have_count(matches)
    expect(node(page, "layer.{0..5}")).to_contain_text("6 matches")
    press(page, "Enter n")
    expect(page.locator("#match-count")).to_have_text("2 of 6 matches")

    again = visit(layers(6), page.url.partition("#")[2])
    expect(path_of(again)).to_have_text(["main", "layer.1", "attention"])
    expect(again.locator(".node.selected")).to_contain_text("Softmax @10")
    again.fill("#search", "%7")
    press(again, "Enter")
    expect(again.locator(".edge.selected")).to_have_attribute("data-target", "v7")


def test_keys_walk_the_graph(visit, expect):
    page = visit(layers(2))
    title = page.locator("#panel h2")
    press(page, "ArrowDown Enter ArrowDown Enter ArrowDown")
    expect(title).to_have_text("MatMul @0")
    press(page, "u u u u")
    expect(title).to_have_text("MatMul @4")
    press(page, "p a")
    expect(page.locator(".node.operation")).to_have_count(7)
    press(page, "Escape Escape Escape")
    expect(page.locator(".node.selected")).to_contain_text("layer.{0..1}")
    press(page, "?")
    expect(page.locator("#help")).to_contain_text("To a producer")


def test_pan_zoom_and_fit(visit):
    page = visit(layers(2))
    block = node(page, "layer.{0..1}")
    start = block.bounding_box()
    page.mouse.move(400, 200)
    page.mouse.down()
    page.mouse.move(450, 230)
    page.mouse.up()
    assert block.bounding_box()["x"] == pytest.approx(start["x"] + 50, abs=1)
    press(page, "+")
    assert block.bounding_box()["width"] == pytest.approx(start["width"] * 1.25, abs=1)
    page.get_by_label("Fit").click()
    assert block.bounding_box() == pytest.approx(start, abs=1)


def test_overview_moves_through_a_picture_that_does_not_fit(visit, expect):
    page = visit(tangle(100, random.Random(0)))
    output = node(page, "output")
    expect(output).not_to_be_in_viewport()
    overview = page.locator(".overview")
    size = overview.bounding_box()
    overview.click(position={"x": size["width"] / 2, "y": size["height"] - 2})
    expect(output).to_be_in_viewport()
    press(page, "f")
    expect(overview).to_be_hidden()


def test_each_colouring_has_words_a_legend_and_totals(visit, expect):
    page = visit(layers(6))
    for colour, badge, legend in [
        ("backend", "cpu 36 · gpu 12", "gpu12"),
        ("precision", "f32 48", "f3248"),
        ("macs", "192 · 100%", "of 192"),
        ("time", "72 ms · 100%", "of 72 ms"),
    ]:
        page.select_option("#colour", colour)
        expect(page.locator(".block .badge")).to_have_text(badge)
        expect(page.locator("#legend")).to_contain_text(legend)


def test_peak_shows_what_is_live(visit, expect):
    module = irdump.load(FIXTURES / "lowered.json")
    (memory,) = irdump.memory(module).graphs
    page = visit(module)
    page.click("#show-memory")
    expect(page.locator("#peak")).to_have_text("Peak 3 KiB")
    page.click("#peak")
    expect(page.locator("#panel")).to_contain_text(f"{memory.peak_bytes:,} bytes")
    expect(page.locator("#panel .live .link")).to_have_text([f"%{at}" for at in memory.live])
    expect(page.locator(".edge.live").first).to_be_attached()
    page.select_option("#chart-choice", label='Plan of arena "ruy"')
    expect(page.locator("#peak")).to_have_text("Arena's peak 2 KiB")
    expect(page.locator("#plot .tensor").first).to_have_text("%3")


def test_findings_are_listed_and_marked(visit, expect):
    module = layers(2)
    module.format = None
    module.main.operations[9].inputs.append(999)
    page = visit(module)
    expect(page.locator(".block .pill.error")).to_have_count(1)
    page.get_by_role("button", name="Findings").click()
    page.locator("#findings .row", has_text="%999").click()
    expect(page.locator(".node.selected .pill.error")).to_have_count(1)
    expect(page.locator("#panel .finding").first).to_contain_text("%999")


def test_subgraph_opens_like_a_block_and_leads_back_to_its_caller(visit, expect):
    body = parsed("input %0", "%9 = Inner(%0)").main
    body.name = "body"
    module = parsed("input %0", "%1 = A(%0) graphs(call=body)", "%9 = B(%1) graphs(call=body)")
    module.graphs.append(body)
    page = visit(module)
    double_click(page.locator('.node[data-target="o1"]'))
    expect(path_of(page)).to_have_text(["main", "body"])
    expect(node(page, "Inner")).to_be_visible()
    press(page, "Escape")
    expect(page.locator("#panel h2")).to_have_text("B @1")


def test_without_graphviz_a_large_graph_is_still_drawn(visit, expect, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.setitem(sys.modules, "pygraphviz", None)
        text = irdump.dumps(tangle(2000, random.Random(0)), "html")
    page = visit(text)
    expect(page.locator("#notice")).to_contain_text("`pictures` extra")
    page.fill("#search", "@1500")
    press(page, "Enter")
    expect(page.locator(".node.selected")).to_be_in_viewport()
    expect(page.locator("#listing [aria-selected=true]")).to_contain_text("%1501 =")
    assert page.locator("#listing .row").count() < 100


def test_diff_shows_each_change_before_and_after(visit, expect):
    a, b = layers(3), layers(3)
    for operation in b.main.operations:
        operation.type = "Gelu" if operation.type == "Erf" else operation.type
    b.main.operations[2].attrs = {"axis": 0}
    page = visit("".join(diff_page(irdump.diff(a, b), ("old.onnx", "new.onnx"))))
    expect(page.locator("#changes .row")).to_have_count(2)
    page.locator("#changes .row", has_text="Gelu").click()
    expect(page.locator("#before .node.changed")).to_contain_text("Erf @5")
    expect(page.locator("#after .node.changed")).to_contain_text("Gelu @5")
    expect(page.locator("#after .node", has_text="Tanh")).to_be_visible()
    page.get_by_label("Next occurrence").click()
    expect(page.locator("#after-lines")).to_contain_text("@13_Gelu(%17)")
    page.locator("#before .node.changed").click()
    expect(page.locator("#panel h2")).to_have_text("Erf @13")
    page.go_back()
    page.go_back()
    expect(page.locator("#after .node.changed")).to_contain_text("Gelu @5")


def test_diff_of_equal_modules_says_so(visit, expect):
    page = visit("".join(diff_page(irdump.diff(layers(1), layers(1)))))
    press(page, "n ArrowRight ArrowDown f")
    expect(page.locator("#change")).to_have_text("No difference")


def onnx(*lines, inputs=(0,)):
    module = parsed(*lines)
    module.format, module.attrs = "onnx", {"opsets": {"ai.onnx": 17}}
    module.main.inputs = list(inputs)
    return module


def test_costs_shapes_and_memory_follow_the_sizes_that_the_reader_gives(visit, expect):
    module = onnx(
        "input %0: f32[batch,2,length]",
        "parameter %1: f32[4,2,3]",
        "%2 = Conv(%0, %1) {strides=[2]}",
        "%3 = Transpose(%2) {perm=[0, 2, 1]}",
        "%9 = MatMul(%3, %2)",
    )
    page = visit(module, "memory=on&select=v2")
    expect(page.locator("#sizes label")).to_have_text(["batch", "length"])
    expect(page.locator("#macs code")).to_contain_text("about batch * length * (")
    for sizes in ({"batch": 1, "length": 128}, {"batch": 3, "length": 10}):
        for name, size in sizes.items():
            page.get_by_role("spinbutton", name=name).focus()
            press(page, f"End Backspace Backspace Backspace {' '.join(str(size))}")
        bound = irdump.bind_dimensions(module, sizes)
        shape = ",".join(map(str, irdump.with_shapes(bound).main.operand(2).shape))
        page.locator('.edge[data-target="v2"]').first.dispatch_event("click")
        expect(page.locator("#panel")).to_contain_text(f"[{shape}] at batch={sizes['batch']}")
        page.click("#peak")
        peak = irdump.memory(bound).graphs[0].peak_bytes
        expect(page.locator("#panel")).to_contain_text(f"in all{peak:,} bytes")
        path_of(page).first.click()
        expect(page.locator("#panel")).to_contain_text(f"MACs{irdump.summarize(bound).macs:,} (")
    again = visit(module, page.url.partition("#")[2])
    expect(again.locator("#macs b")).to_have_text("480 MACs")
    again.get_by_role("button", name="Defaults").click()
    expect(again.get_by_role("spinbutton", name="length")).to_have_value("128")


@pytest.mark.parametrize(("unknown", "badge"), [(1, "≥ 32 · 50%"), (5, "≥ 32")])
def test_partial_macs_are_marked_and_too_few_have_no_shares(visit, expect, unknown, badge):
    module = layers(2)
    others = [operation for operation in module.main.operations if operation.type != "MatMul"]
    for operation in others[:unknown]:
        operation.type = "Mystery"
    page = visit(module, "colour=macs")
    expect(page.locator("#legend")).to_contain_text("of ≥ 64")
    expect(page.locator("#tree .amount").first).to_have_text("≥ 64")
    expect(node(page, "layer.0").first.locator(".badge")).to_have_text(badge)


def test_panel_leads_with_the_users_line_and_folds_the_notes_away(visit, expect):
    page = visit(irdump.load(FIXTURES / "examples/net.onnx"), "find=softmax")
    press(page, "n")
    expect(page.locator("#panel > dl")).to_contain_text("sourcenet.py:17")
    assert "stack_trace" not in page.locator("#panel").inner_text()
    page.locator("#panel summary").click()
    expect(page.get_by_text("stack_trace")).to_be_visible()


def test_ranges_of_weights_and_of_a_run(visit, expect):
    module = irdump.load(FIXTURES / "numbers/mlp.onnx")
    weight = max(irdump.weights(module), key=lambda stats: stats.bytes)
    page = visit(module, f"select=v{weight.operand}&colour=weights")
    expect(page.locator("#panel")).to_contain_text(f"range{weight.min:.3g}..{weight.max:.3g}")
    expect(page.locator(".node .badge").first).to_contain_text("..")
    half = irdump.load(FIXTURES / "numbers/mlp_f16.onnx")
    page = visit(irdump.with_values(half, FIXTURES / "numbers/mlp_f16.npz"), "colour=values")
    expect(page.locator(".node .badge", has_text="inf").first).to_be_visible()


def test_search_by_backend_phase_and_source_line(visit, expect):
    module = layers(3)
    for operation in module.main.operations[-5:]:
        operation.phase = "backward"
    page = visit(module)
    for query, matches in [("gpu", 6), ("backward", 5), ("net.py:13", 12), ("backward gpu", 1)]:
        page.fill("#search", query)
        expect(page.locator("#match-count")).to_contain_text(f"{matches} match")


def test_keys_return_to_the_picture(visit, expect):
    page = visit(layers(2))
    title = page.locator("#panel h2")
    page.keyboard.type("/softmax")
    press(page, "Enter u")
    expect(title).to_have_text("Reshape @3")
    expect(page.locator("#search")).to_have_value("softmax")
    page.locator("#results .row").last.click()
    press(page, "ArrowUp")
    expect(title).to_have_text("Transpose @9")
    page.locator("#colour").dispatch_event("pointerdown")
    page.locator("#colour").focus()
    page.select_option("#colour", "macs")
    press(page, "ArrowUp")
    expect(title).to_have_text("MatMul @8")
    press(page, "/ Escape")
    expect(page.locator("#match-count")).to_be_empty()
    expect(page.locator(".node.match")).to_have_count(0)
    expect(page.locator("#tree")).to_be_visible()


def test_down_retraces_every_step_of_up_and_reaches_the_output(visit, expect):
    lines = ["input %0", "%1 = A(%0)", "%2 = Aside(%1)", "%3 = B(%1)", "%4 = Astray(%3)"]
    page = visit(parsed(*lines, "%5 = C(%3)", "%9 = D(%5)"), "select=o4")
    press(page, "ArrowUp ArrowUp ArrowDown ArrowDown")
    expect(page.locator("#panel h2")).to_have_text("C @4")
    press(page, "ArrowDown ArrowDown")
    expect(page.locator(".node.selected")).to_contain_text("output")


@pytest.mark.parametrize(
    "constant", ["constant %1: i64[1] = [{}]", "constant %1: i64[1] = Constant(), %1 = [{}]"]
)
def test_changed_constant_is_marked_and_its_user_is_not(visit, expect, constant):
    a, b = (onnx("input %0", constant.format(size), "%9 = Reshape(%0, %1)") for size in (4, -1))
    page = visit("".join(diff_page(irdump.diff(a, b))))
    for side in ("#before", "#after"):
        expect(page.locator(f"{side} .node.changed")).to_have_count(1)
        user = page.locator(f"{side} .node", has_text="Reshape")
        expect(user).to_have_class("node operation")


def test_diff_filters_by_layer_and_keys_stay_in_the_picture(visit, expect):
    a, b = layers(3), layers(3)
    for operation in b.main.operations:
        operation.type = "Gelu" if operation.type == "Erf" else operation.type
    page = visit("".join(diff_page(irdump.diff(a, b))))
    page.fill("#search", "layer.2 gelu")
    expect(page.locator("#changes .row")).to_contain_text("1 of 3")
    expect(page.locator("#after .node.changed")).to_contain_text("Gelu @21")
    press(page, "Enter" + " ArrowUp" * 9)
    expect(page.locator("#after .node.selected")).to_be_in_viewport()
    expect(page.locator("#panel h2")).to_have_text("Reshape @19")
    page.fill("#search", "layer.7")
    expect(page.locator("#no-changes")).to_be_visible()


def test_diff_of_two_runs_shows_the_error_of_each_pair(visit, expect):
    a, b = (FIXTURES / "numbers" / name for name in ("mlp", "mlp_int8"))
    values = {"values_a": f"{a}.npz", "values_b": f"{b}.npz"}
    numbers = irdump.diff_runs(f"{a}.onnx", f"{b}.onnx", **values)
    flags = ["--values-a", values["values_a"], "--values-b", values["values_b"], "-f", "html"]
    page = visit(run("diff", f"{a}.onnx", f"{b}.onnx", *flags).stdout)
    level = f"{numbers.first.sqnr_db:.1f} dB"
    expect(page.locator("#changes .row").first).to_contain_text(f"{level} out")
    expect(page.locator("#change")).to_contain_text(numbers.first.causes[0])
    for side in ("#before", "#after"):
        expect(page.locator(f"{side} .edge text", has_text=level).first).to_be_visible()
    page.fill("#search", "paired")
    expect(page.locator("#change .pager")).to_contain_text(f"1 of {len(numbers.tensors)}")


def nasty_module():
    entries = {NASTY: NASTY}
    operands = [
        Operand(at, NASTY, NASTY, (NASTY,), None, NASTY, entries, NASTY, size=8, notes=entries)
        for at in range(7)
    ]
    for operand in operands:
        operand.placements = [Placement(NASTY, 8 * operand.id)]
    operations = [
        Operation(at, NASTY, NASTY, [at], [at + 1], entries, {NASTY: NASTY}, backend=NASTY)
        for at in range(6)
    ]
    for operation in operations[1:]:
        operation.scope, operation.location, operation.notes = (NASTY,), NASTY, entries
    graph = Graph(NASTY, "plain", [0], [6], operands, operations, entries)
    return Module(NASTY, NASTY, entries, [graph], [Arena(NASTY, 64)])


def test_names_stay_text(visit, expect):
    module = nasty_module()
    page = visit(module, "memory=on&select=o1&tab=findings")
    expect(page.locator("#panel h2")).to_have_text(f"{NASTY} @1")
    assert page.title() == NASTY
    page.fill("#search", NASTY)
    press(page, "Enter n n a c c m m")
    page.click("#peak")
    diff = visit("".join(diff_page(irdump.diff(module, layers(1)), (NASTY, NASTY))))
    press(diff, "n n n")
    expect(diff.locator("#before-title")).to_contain_text(NASTY)
    assert page.locator("img").count() == diff.locator("img").count() == 0


@pytest.mark.parametrize(
    "view",
    [
        "block=99999&select=o99999&around=v99999&via=7.x.-1&memory=99&step=1e9&colour=x&tab=x",
        "block=-1&select=__proto__&around=b0&colour=constructor&find=%25&memory=on&step=-5",
    ],
)
def test_wrong_address_shows_the_top(visit, expect, view):
    expect(path_of(visit(layers(2), view))).to_have_text(["main"])


# Clicks, double-clicks and presses at random. The page's own errors fail the test.
WANDER = """async ([seed, steps]) => {
  const choose = (items) => items[(seed = (seed * 48271) % 2147483647) % items.length];
  const keys = "ArrowUp ArrowDown ArrowLeft ArrowRight Enter Enter Escape n N a c m f s".split(" ");
  const visited = new Set();
  for (let step = 0; step < steps; step++) {
    const kinds = [".node", ".edge", ".row", ".twist", "#panel button", "main button", "#plot *"];
    const element = choose([...document.querySelectorAll(choose(kinds)), document.body]);
    const action = choose(["click", "click", "dblclick", "keydown", "keydown"]);
    const Kind = action === "keydown" ? KeyboardEvent : MouseEvent;
    element.dispatchEvent(new Kind(action, { bubbles: true, cancelable: true, key: choose(keys) }));
    if (step % 25 === 0) {
      search.value = choose(["", "a", "%1", "@0", "."]);
      search.dispatchEvent(new Event("input"));
    }
    visited.add(location.hash);
    await new Promise((resolve) => setTimeout(resolve));
  }
  return visited.size;
}"""


@pytest.mark.parametrize(
    "name", ["examples/net.onnx", "onert/while_loop_v02.log", "trainable.json", "sequence.json"]
)
def test_wandering_through_a_page_and_its_diff(visit, name):
    module = irdump.load(FIXTURES / name)
    for content in (module, "".join(diff_page(irdump.diff(module, nasty_module())))):
        assert visit(content).evaluate(WANDER, [1, 150]) > 5


def test_dark_and_narrow(visit, expect, browser):
    page = visit(layers(2))
    # Playwright cannot set Firefox's preference.
    if browser.browser_type.name == "chromium":
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(27, 29, 34)")
        page.emulate_media(color_scheme="light")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.click("#theme")
    page.set_viewport_size({"width": 380, "height": 700})
    page.fill("#search", "erf")
    page.locator("#results .row").last.click()
    expect(page.locator(".node.selected")).to_be_in_viewport()
    page.get_by_role("button", name="Details").click()
    expect(page.locator("#panel h2")).to_be_in_viewport()
    assert page.evaluate("document.body.scrollWidth") == 380
    page.locator("#panes").get_by_role("button", name="Findings").click()
    expect(page.locator("#findings")).to_be_visible()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(27, 29, 34)")


def test_in_a_notebook(visit, expect):
    frame = visit(notebook_frame(layers(2), DumpOptions())).frame_locator("iframe")
    double_click(node(frame, "layer.{0..1}"))
    double_click(node(frame, "mlp").first)
    expect(path_of(frame)).to_have_text(["main", "layer.0", "mlp"])
