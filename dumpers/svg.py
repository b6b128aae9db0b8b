"""The DOT picture, laid out by Graphviz. A large model is drawn as its outline's blocks."""

import re
from collections.abc import Iterator

from irdump.dumpers import dot
from irdump.errors import WriteError
from irdump.limits import MAX_DRAWN_EDGES, MAX_DRAWN_OPERATIONS, MAX_LAYOUT_SECONDS
from irdump.model import Module
from irdump.plugin.interfaces import DumpOptions, Emitter

_MOST_OPERATIONS_DRAWN_SINGLY = 200
_MOST_NODES_AT_A_GLANCE = 60
_DEEPEST_DEFAULT = 6
_NODE = re.compile(r"^  \w+ \[label=", re.MULTILINE)
_EDGE = re.compile(r"^  \w+ -> ", re.MULTILINE)
_EDGE_LABEL = re.compile(r"^(  \w+ -> \w+) \[label=.*\]$", re.MULTILINE)
_ADVICE = (
    "give a lower --depth, select a part with --scope, --around, --upstream, --downstream or"
    " --graph, or use --format html"
)


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    from irdump.dumpers.pictures import graphviz

    if not graphviz.is_installed():
        raise WriteError(f"svg needs Graphviz: {graphviz.INSTALL_ADVICE}; or use --format dot")
    operations = sum(len(graph.operations) for graph in module.graphs)
    is_large = operations > _MOST_OPERATIONS_DRAWN_SINGLY and options.depth is None
    source = _at_a_glance(module) if is_large else "".join(dot.write(module, options))
    nodes, edges = len(_NODE.findall(source)), len(_EDGE.findall(source))
    if nodes > MAX_DRAWN_OPERATIONS or edges > MAX_DRAWN_EDGES:
        raise WriteError(
            f"{nodes:,} nodes and {edges:,} edges are too many to lay out (the limits are"
            f" {MAX_DRAWN_OPERATIONS:,} and {MAX_DRAWN_EDGES:,}); {_ADVICE}"
        )
    if graphviz.is_tangled(nodes, edges):
        source = _EDGE_LABEL.sub(r'\1 [color="#66666650"]', source)
        source = source.replace("{\n", "{\n  splines=line; nslimit=2; mclimit=0.1\n", 1)
    (picture,), failure = graphviz.draw([source], "svg", MAX_LAYOUT_SECONDS)
    if picture is None:
        late = f"Graphviz took over {MAX_LAYOUT_SECONDS} seconds; {_ADVICE}"
        raise WriteError(f"Graphviz failed: {failure}" if failure else late)
    yield picture


def _at_a_glance(module: Module) -> str:
    """Return the deepest picture of blocks that can still be taken in at once."""
    lines = dot.block_sources(module)
    source = "".join(lines(1))
    for depth in range(2, _DEEPEST_DEFAULT + 1):
        deeper = "".join(lines(depth))
        if deeper == source or len(_NODE.findall(deeper)) > _MOST_NODES_AT_A_GLANCE:
            break
        source = deeper
    return source


EMITTER = Emitter("a picture, through Graphviz", write, (".svg",), wants_shapes=True)
