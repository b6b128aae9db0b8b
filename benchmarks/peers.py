"""irdump beside its peers, from a file to the whole listing. Prints a Markdown table."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from measure import IRDUMP, in_turn

PEERS = {
    "imports alone": "import click, orjson, dataclasses",
    "printable_graph": "import onnx; print(onnx.helper.printable_graph(onnx.load(FILE).graph))",
    "to_text": "import onnx; print(onnx.printer.to_text(onnx.load(FILE)))",
    "onnx-ir": "import onnx_ir; print(onnx_ir.load(FILE))",
    "LiteRT's analyzer": (
        "from ai_edge_litert import _pywrap_analyzer_wrapper as analyzer;"
        " print(analyzer.ModelAnalyzer(FILE, True, False))"
    ),
    "json.load alone": "import json; json.load(open(FILE))",
}

EDIT = """
import irdump, sys
module = irdump.load(sys.argv[1])
module.main.operations[50_002].type = "Sigmoid"
irdump.dump(module, sys.argv[2])
"""


class Row(NamedTuple):
    work: str
    ours: list
    beside: str
    theirs: list
    time_target: float
    memory_target: float | None = None
    """A ratio below 1, and otherwise MiB."""


def rows(corpus, megengine, scratch):
    def against(work, file, peer, *targets):
        program = f"import sys; FILE = sys.argv[1]\n{PEERS[peer]}"
        theirs = [sys.executable, "-W", "ignore", "-c", program, file]
        return Row(work, [IRDUMP, file], peer, theirs, *targets)

    chain = corpus / "chain_100k.onnx"
    lowered = Path(__file__).parent.parent / "fixtures/lowered.json"
    yield against("lowered.json", lowered, "imports alone", 1.5)
    yield against("MiniLM, 90 MB", corpus / "minilm.onnx", "printable_graph", 0.5, 64)
    yield against("1.5 GiB of weights", corpus / "heavy.onnx", "printable_graph", 0.1, 64)
    yield against("ONNX, 100,000 nodes", chain, "to_text", 1.3, 0.7)
    yield against("ONNX, 100,000 nodes", chain, "onnx-ir", 0.2)
    tflite = corpus / "chain_100k.tflite"
    yield against("TFLite, 100,000 operators", tflite, "LiteRT's analyzer", 2.5)
    if megengine:
        work = f"MegEngine profile, {megengine.stat().st_size / 1e6:.0f} MB"
        yield against(work, megengine, "json.load alone", 1.0, 1638)
    for name, extension, target in (
        ("JSON", "json", 1),
        ("msgpack", "msgpack", 1),
        ("text", "txt", 8),
    ):
        converted = scratch / f"chain.{extension}"
        subprocess.run([IRDUMP, chain, "-o", converted], check=True)
        work = f"our {name}, 100,000 operations"
        yield Row(work, [IRDUMP, converted], "irdump on the ONNX file", [IRDUMP, chain], target)
    original, edited = scratch / "chain.json", scratch / "edited.json"
    subprocess.run([sys.executable, "-c", EDIT, original, edited], check=True)
    ours = [IRDUMP, "diff", original, edited]
    yield Row("diff, 100,000 operations", ours, "irdump printing one", [IRDUMP, original], 6)


def report(row, ours, theirs):
    ratio = ours.seconds / theirs.seconds
    target, is_met = f"{row.time_target:g} x", ratio <= row.time_target
    if limit := row.memory_target:
        target += f", {limit:g} x memory" if limit < 1 else f", {limit:,} MiB"
        is_met &= ours.mebibytes <= (limit * theirs.mebibytes if limit < 1 else limit)
    costs = [f"{each.seconds:.3f} s, {each.mebibytes:,.0f} MiB" for each in (ours, theirs)]
    cells = row.work, costs[0], row.beside, costs[1], f"{ratio:.2f} x", target
    return f"| {' | '.join(cells)} | {'met' if is_met else 'missed'} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that corpus.py filled")
    parser.add_argument("--megengine", type=Path, help="a large MegEngine profile, for its row")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", help="only the rows whose work or peer holds this")
    arguments = parser.parse_args()
    print("| work | irdump | beside | its cost | time ratio | target | |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(arguments.corpus, arguments.megengine, Path(scratch)):
            if arguments.only in row.work or arguments.only in row.beside:
                statuses = (0, 1) if "diff" in row.ours else (0,)
                costs = in_turn([row.ours, row.theirs], arguments.runs, statuses)
                print(report(row, *costs), flush=True)


if __name__ == "__main__":
    main()
