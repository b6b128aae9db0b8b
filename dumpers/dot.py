"""A module as a Graphviz picture: its operations or, down to a depth, its outline's blocks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

from irdump.dumpers.pictures import FONT, NEUTRAL, PALETTE
from irdump.dumpers.pictures.flow import Flow
from irdump.dumpers.pictures.markup import text
from irdump.dumpers.pictures.operations import Picture
from irdump.model import Module
from irdump.plugin.interfaces import DumpOptions, Emitter

# In a picture of blocks, a smaller subgraph, such as a fusion, is only its caller's node.
_FEWEST_IN_A_SUBGRAPH = 16


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    if options.depth is not None:
        return block_sources(module)(options.depth)
    colours = _colours(module)
    graphs = enumerate(module.graphs)
    return _source([Picture(Flow(graph), f"g{at}", colours) for at, graph in graphs], colours)


def block_sources(module: Module) -> Callable[[int], Iterator[str]]:
    """Return a function from a depth to the lines of that picture. A call counts as one level."""
    from irdump.dumpers.pictures.blocks import BlockPicture
    from irdump.dumpers.pictures.numbering import Numbering
    from irdump.dumpers.pictures.totals import Totals
    from irdump.structure.blocks.trees import block_trees

    numbering = Numbering(module, block_trees(module))
    totals, colours = Totals(numbering), _colours(module)
    levels: dict[str, int] = {}
    for graph in numbering.costs.graphs:
        caller = numbering.callers.get(graph.name)
        levels[graph.name] = levels[caller[0]] + 1 if caller else 0

    def lines(depth: int) -> Iterator[str]:
        pictures = [
            BlockPicture(numbered, totals, colours, depth - levels[name])
            for name, numbered in numbering.graphs.items()
            if not levels[name]
            or (levels[name] < depth and len(numbered.graph.operations) >= _FEWEST_IN_A_SUBGRAPH)
        ]
        return _source(pictures, colours)

    return lines


def _colours(module: Module) -> dict[str, str]:
    """Return a colour for each backend."""
    backends = {operation.backend for graph in module.graphs for operation in graph.operations}
    return dict(zip(sorted(filter(None, backends)), cycle(PALETTE)))


def _source(pictures: Sequence[Picture], colours: dict[str, str]) -> Iterator[str]:
    yield "digraph irdump {\n"
    yield f'  graph [fontname="{FONT}", fontsize=11, compound=true, nodesep=0.3, ranksep=0.3]\n'
    yield f'  node [fontname="{FONT}", fontsize=11, shape=box, style="rounded,filled",'
    yield f' fillcolor="{NEUTRAL}", color="#666666", margin="0.12,0.06", height=0.3]\n'
    yield f'  edge [fontname="{FONT}", fontsize=9, color="#666666", arrowsize=0.7]\n'
    if colours:
        cells = "".join(f'<td bgcolor="{colours[name]}">{text(name)}</td>' for name in colours)
        legend = f'<table border="0" cellpadding="4"><tr><td>backend</td>{cells}</tr></table>'
        yield f"  labelloc=t\n  label=<{legend}>\n"
    for picture in pictures:
        if len(pictures) > 1:
            yield f"  subgraph cluster_{picture.prefix} {{\n"
            yield f'  label=<graph {text(picture.graph.name)}>; labeljust=l; color="#999999"\n'
        yield from picture.lines()
        if len(pictures) > 1:
            yield "  }\n"
    yield from dict.fromkeys(_calls(pictures))
    yield "}\n"


def _calls(pictures: Sequence[Picture]) -> Iterator[str]:
    """Yield an edge from each operation to each of its subgraphs that is drawn."""
    by_name = {picture.graph.name: picture for picture in pictures}
    for picture in pictures:
        for position, operation in enumerate(picture.graph.operations):
            for role, name in sorted(operation.subgraphs.items()):
                if (callee := by_name.get(name)) and callee.entry:
                    border = "" if callee is picture else f"lhead=cluster_{callee.prefix}, "
                    edge = f"{picture.owner(position)} -> {callee.entry}"
                    style = f"{border}style=dotted, minlen=2"
                    yield f"  {edge} [{style}, label=<&nbsp;{text(role)}>]\n"


EMITTER = Emitter("a picture, as Graphviz source", write, (".dot", ".gv"), wants_shapes=True)
