"""irdump beside its peers, from a file to the whole listing. Prints a Markdown table."""

import argparse
import lzma
import shutil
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
    "infer_shapes": "import onnx; onnx.shape_inference.infer_shapes(onnx.load(FILE))",
    "onnx-ir": "import onnx_ir; print(onnx_ir.load(FILE))",
    "LiteRT's analyzer": (
        "from ai_edge_litert import _pywrap_analyzer_wrapper as analyzer;"
        " print(analyzer.ModelAnalyzer(FILE, True, False))"
    ),
    "jaxlib's HLO parser": (
        "from jaxlib import _hlo; print(_hlo.hlo_module_from_text(open(FILE).read()).to_string())"
    ),
    "jaxlib's MLIR parser": """
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext as jax_dialects
from jaxlib.mlir.dialects import chlo, stablehlo
registry = ir.DialectRegistry()
jax_dialects.register_dialects(registry)
with ir.Context() as context:
    context.append_dialect_registry(registry)
    chlo.register_dialect(context)
    stablehlo.register_dialect(context)
    print(ir.Module.parse(open(FILE).read()).operation.get_asm())
""",
    "a numpy loop": """
import json, numpy as np
mapped = np.memmap(FILE, mode="r")
start = 8 + int(mapped[:8].view("<u8")[0])
for name, entry in json.loads(bytes(mapped[8:start])).items():
    x = mapped[start:][slice(*entry["data_offsets"])].view("f4")
    counts = map(np.count_nonzero, (x == 0, np.isnan(x), np.isinf(x)))
    print(name, x.min(), x.max(), x.mean(), x.std(), *counts)
""",
    "read and split": "open(FILE).read().split('\\n')",
    "ast.parse": "import ast; ast.parse(open(FILE).read())",
    "Polygraphy": """
import numpy as np
from polygraphy import constants
from polygraphy.backend.onnx import BytesFromOnnx, ModifyOutputs, OnnxFromPath
from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
from polygraphy.comparator import Comparator
marked = [ModifyOutputs(OnnxFromPath(path), constants.MARK_ALL) for path in sys.argv[1:]]
runners = [OnnxrtRunner(SessionFromOnnx(BytesFromOnnx(model))) for model in marked]
ones, tokens = np.ones((1, 32), "i8"), np.random.default_rng(0).integers(30522, size=(1, 32))
feed = {"input_ids": tokens, "attention_mask": ones, "token_type_ids": ones}
Comparator.compare_accuracy(Comparator.run(runners, [feed]))
""",
    "json.load alone": "import json; json.load(open(FILE))",
}

REAL_DUMPS = {
    "megengine": ("MegEngine profile", "json.load alone", 1.0, 1638),
    "hlo": ("HLO dump", "jaxlib's HLO parser", 1.0),
    "mlir": ("MLIR dump", "jaxlib's MLIR parser", 1.0),
}

LOAD = "import irdump, sys; irdump.load(sys.argv[1])"
DIGESTS = "import irdump, sys; [irdump.load(file, digests=True) for file in sys.argv[1:]]"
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


def unpacked(file, scratch):
    if file.suffix != ".xz":
        return file
    # In pieces, since a child's peak memory starts from that of this process.
    with lzma.open(file) as packed, (scratch / file.stem).open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    return scratch / file.stem


def rows(corpus, dumps, scratch):
    def against(work, file, peer, *targets):
        program = f"import sys; FILE = sys.argv[1]\n{PEERS[peer]}"
        theirs = [sys.executable, "-W", "ignore", "-c", program, file]
        return Row(work, [IRDUMP, file], peer, theirs, *targets)

    chain = corpus / "chain_100k.onnx"
    lowered = Path(__file__).parent.parent / "fixtures/lowered.json"
    yield against("lowered.json", lowered, "imports alone", 1.5)
    yield against("MiniLM, 90 MB", corpus / "minilm.onnx", "printable_graph", 0.5, 64)
    yield against("1.5 GiB of weights", corpus / "heavy.onnx", "printable_graph", 0.1, 64)
    yield against("ONNX, 100,000 nodes", chain, "to_text", 1.0, 0.6)
    yield against("ONNX, 1,000,000 nodes", corpus / "chain_1m.onnx", "to_text", 1.0, 0.6)
    yield against("ONNX, 100,000 nodes", chain, "onnx-ir", 0.2)
    tflite = corpus / "chain_100k.tflite"
    yield against("TFLite, 100,000 operators", tflite, "LiteRT's analyzer", 1.5)
    weights = against("weights, 1.5 GiB", corpus / "heavy.safetensors", "a numpy loop", 1.5, 300)
    yield weights._replace(ours=[IRDUMP, "weights", corpus / "heavy.safetensors"])
    log, graph = scratch / "torch.log", scratch / "graph.py"
    subprocess.run(
        [sys.executable, Path(__file__).with_name("compiled.py"), log, graph], check=True
    )
    yield against("torch.compile's log, 20 MB, listed", log, "read and split", 3)
    read = against("FX graph, 100,000 nodes, read", graph, "ast.parse", 1.5)
    yield read._replace(ours=[sys.executable, "-c", LOAD, graph])

    both = [corpus / "minilm.onnx", corpus / "minilm_quantized.onnx"]
    runs = against("diff --run, MiniLM and its int8 form", both[0], "Polygraphy", 1)
    yield runs._replace(ours=[IRDUMP, "diff", *both, "--run"], theirs=[*runs.theirs, both[1]])
    for option, (work, *peer_and_targets) in REAL_DUMPS.items():
        if dumps[option]:
            file = unpacked(dumps[option], scratch)
            yield against(f"{work}, {file.stat().st_size / 1e6:.3g} MB", file, *peer_and_targets)
    for name, extension, target in (
        ("JSON", "json", 1),
        ("msgpack", "msgpack", 1),
        ("text", "txt", 2),
    ):
        converted = scratch / f"chain.{extension}"
        subprocess.run([IRDUMP, chain, "-o", converted], check=True)
        work = f"our {name}, 100,000 operations"
        yield Row(work, [IRDUMP, converted], "irdump on the ONNX file", [IRDUMP, chain], target)
    for command, target in (("check", 2), ("summary", 2), ("outline", 3)):
        work = f"{command}, 100,000 operations"
        yield Row(work, [IRDUMP, command, chain], "irdump printing it", [IRDUMP, chain], target)
    minilm = against("summary of MiniLM", corpus / "minilm.onnx", "infer_shapes", 0.25, 40)
    yield minilm._replace(ours=[IRDUMP, "summary", corpus / "minilm.onnx"])
    ours, typed = ([IRDUMP, "summary", file] for file in (corpus / "untyped_100k.onnx", chain))
    yield Row("summary, 100,000 nodes with no types", ours, "summary of the typed file", typed, 2)
    files = [corpus / f"exported_minilm.{extension}" for extension in ("pt2", "onnx")]
    theirs = [sys.executable, "-c", DIGESTS, *files]
    # The two largest tensors are the word embeddings, of 45 MiB on each side.
    work, beside = "diff by meaning, MiniLM's .pt2 and .onnx", "reading both with digests"
    yield Row(work, [IRDUMP, "diff", *files], beside, theirs, 3, 290)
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
    costs = [f"{cost.seconds:.3f} s, {cost.mebibytes:,.0f} MiB" for cost in (ours, theirs)]
    cells = row.work, costs[0], row.beside, costs[1], f"{ratio:.2f} x", target
    return f"| {' | '.join(cells)} | {'met' if is_met else 'missed'} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that corpus.py filled")
    for option, (work, *_) in REAL_DUMPS.items():
        parser.add_argument(
            f"--{option}", type=Path, help=f"a large {work}, for its row; may be .xz"
        )
    parser.add_argument("--seconds", type=float, default=30, help="for each row")
    parser.add_argument("--only", default="", help="only the rows whose work or peer holds this")
    arguments = parser.parse_args()
    print("| work | irdump | beside | its cost | time ratio | target | |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(arguments.corpus, vars(arguments), Path(scratch)):
            if arguments.only in row.work or arguments.only in row.beside:
                statuses = (0, 1) if "diff" in row.ours else (0,)
                costs = in_turn([row.ours, row.theirs], arguments.seconds, statuses)
                print(report(row, *costs), flush=True)


if __name__ == "__main__":
    main()
