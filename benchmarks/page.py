"""The page: from the command to the first graph beside Netron, and at 100,000 operations.

Needs playwright, netron, and chromium on the PATH. Prints two Markdown tables. Netron serves on
loopback, with its telemetry and its check of its own age turned off.
"""

import argparse
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from measure import IRDUMP, cost
from playwright.sync_api import sync_playwright

import irdump

sys.path.append(str(Path(__file__).parents[1] / "tests/helpers"))
from browsers import launch

FIRST_GRAPH = ".picture .node"
# Milliseconds from an action to the frame that shows its result.
TIMED = """async () => {
  const start = performance.now();
  %s;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""
SEARCH = "search.value = %r; search.dispatchEvent(new Event('input'))"
PRESS = "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: %r, bubbles: true}))"
OPEN = "document.querySelector('.node.block')?.dispatchEvent(new Event('dblclick'))"


@contextmanager
def blank_page():
    with sync_playwright() as playwright:
        browser = launch(playwright, "chromium")
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


def show_in_irdump(page, model, folder):
    subprocess.run([IRDUMP, model, "-o", folder / "page.html"], check=True)
    page.goto((folder / "page.html").as_uri())
    page.wait_for_selector(FIRST_GRAPH)


@contextmanager
def netron_showing(page, model, netron):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}/"

    def as_from_source(route):
        """Serve Netron's page without a version or date, so that it reports and checks nothing."""
        text = re.sub(r'<meta name="(version|date)"[^>]*>', "", route.fetch().text())
        route.fulfill(body=text, content_type="text/html")

    command = [netron, model, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            server.stderr.readline()
            # Without this cookie it would look up the user's country.
            page.context.add_cookies([{"name": "consent", "value": "1", "url": address}])
            page.route(address, as_from_source, times=1)
            page.goto(address)
            page.wait_for_selector("body.default .graph-node")
            yield
        finally:
            server.terminate()


def beside_netron(model, netron, folder, runs):
    def with_irdump(page):
        show_in_irdump(page, model, folder)

    def with_netron(page):
        with netron_showing(page, model, netron):
            pass

    def seconds(show):
        with blank_page() as page:
            start = time.perf_counter()
            show(page)
            return time.perf_counter() - start

    rounds = [(seconds(with_irdump), seconds(with_netron)) for _ in range(runs + 1)][1:]
    ours, theirs = map(median, zip(*rounds, strict=True))
    print("| From the command to the first graph | irdump | Netron | Ratio |\n|---|---|---|---|")
    print(f"| {model.name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.2f} |\n", flush=True)


def generated(count, has_scopes):
    """Return layers of 100 operations, all wired differently, so that no layout is shared."""
    chance = random.Random(0)
    graph = irdump.Graph(inputs=[0], outputs=[count])
    graph.operands = [irdump.Operand(at, f"t{at}", "f32", (1, 64)) for at in range(count + 1)]
    for at in range(count):
        kind = chance.choice(["Relu", "Tanh", "Sigmoid", "Add", "Mul"])
        inputs = [at, chance.randint(max(0, at - 8), at)] if kind in ("Add", "Mul") else [at]
        scope = (f"stage.{at // 2000}", f"layer.{at // 100 % 20}") if has_scopes else ()
        name = "/".join((*scope, f"{kind}_{at}"))
        graph.operations.append(irdump.Operation(at, kind, name, inputs, [at + 1], scope=scope))
    return irdump.Module(graphs=[graph])


def at_scale(models, folder):
    print(
        "| Model | Writing | Of the listing | Size | Opening | Search | A key | Opening a block |"
    )
    print("|---|---|---|---|---|---|---|---|")
    output = folder / "page.html"
    for title, model in models:
        start = time.perf_counter()
        written = cost([IRDUMP, model, "-o", output])
        writing = f"{time.perf_counter() - start:.1f} s ({written.seconds:.1f} s of CPU)"
        ratio = written.seconds / cost([IRDUMP, model]).seconds
        with blank_page() as page:
            start = time.perf_counter()
            page.goto(output.as_uri())
            page.wait_for_selector(FIRST_GRAPH)
            opening = time.perf_counter() - start
            page.wait_for_timeout(1000)
            entering = max(page.evaluate(TIMED % OPEN) for _ in range(3))
            queries = ("a", "relu", "%4321", "layer.7 add")
            searching = max(page.evaluate(TIMED % (SEARCH % query)) for query in queries)
            page.evaluate(TIMED % (SEARCH % "a"))
            keys = ("n", "n", "ArrowDown", "ArrowUp", "Escape")
            pressing = max(page.evaluate(TIMED % (PRESS % key)) for key in keys)
        print(
            f"| {title} | {writing} | {ratio:.1f} x | {output.stat().st_size / 1e6:.1f} MB"
            f" | {opening:.1f} s | {searching:.0f} ms | {pressing:.0f} ms | {entering:.0f} ms |",
            flush=True,
        )


def large_models(corpus, folder):
    yield "`chain_100k.onnx`", corpus / "chain_100k.onnx"
    for count, has_scopes in ((100_000, True), (100_000, False), (5_000, True)):
        irdump.dump(generated(count, has_scopes), folder / "model.json")
        yield f"{count:,} random, {'with' if has_scopes else 'no'} scopes", folder / "model.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that corpus.py fills")
    parser.add_argument("--netron", default=str(Path(sys.executable).with_name("netron")))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["netron", "scale"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only != "scale":
            beside_netron(options.corpus / "minilm.onnx", options.netron, folder, options.runs)
        if options.only != "netron":
            at_scale(large_models(options.corpus, folder), folder)


if __name__ == "__main__":
    main()
