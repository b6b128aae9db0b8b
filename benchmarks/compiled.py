"""Writes a log of 20 MB and a graph of 100,000 nodes, by repeating a recorded transformer's."""

import gzip
import re
import sys
from pathlib import Path

RECORDED = Path(__file__).parent.parent / "fixtures/fx/decoder.log.gz"


def log(recorded, size):
    """Return the log again and again, each time as another frame."""
    copies = range(-(-size // len(recorded)))
    return "".join(recorded.replace("[0/0]", f"[{frame}/0]") for frame in copies)


def graph(recorded, nodes):
    """Return the forward graph with its body repeated, each time with new names."""
    text = recorded.partition("===== Forward graph 0 =====")[2].partition("TRACED GRAPH")[0]
    _, header, *body = [line.partition("[__aot_graphs] ")[2] for line in text.split("\n")[1:]]
    end = next(at for at, line in enumerate(body) if line.lstrip().startswith("return "))
    layer = "\n".join(body[:end])
    names = re.findall(r"(?m)^ +(\w+)(?::| =)", layer)
    pieces = re.split(rf"(?<![\w.])({'|'.join(names)})\b(?![.(])", layer)
    lines = ["class GraphModule(torch.nn.Module):", header]
    copies = -(-nodes // len(names))
    for copy in range(copies):
        renamed = (f"{text}_c{copy}" if at % 2 else text for at, text in enumerate(pieces))
        lines.append("".join(renamed))
    return "\n".join([*lines, f"        return ({names[-1]}_c{copies - 1},)\n"])


if __name__ == "__main__":
    text = gzip.decompress(RECORDED.read_bytes()).decode()
    Path(sys.argv[1]).write_text(log(text, 20_000_000))
    Path(sys.argv[2]).write_text(graph(text, 100_000))
