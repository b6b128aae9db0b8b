"""The DOT picture, laid out by Graphviz."""

from collections.abc import Iterator

from irdump.dumpers import dot
from irdump.errors import WriteError
from irdump.limits import MAX_DRAWN_EDGES, MAX_DRAWN_OPERATIONS, MAX_LAYOUT_SECONDS
from irdump.model import Module
from irdump.plugin.interfaces import DumpOptions, Emitter

_ADVICE = "select a part with --around, --upstream, --downstream or --graph, or use --format dot"


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    import subprocess

    operations = [operation for graph in module.graphs for operation in graph.operations]
    edges = sum(len(each.inputs) + len(each.dependencies) for each in operations)
    if len(operations) > MAX_DRAWN_OPERATIONS or edges > MAX_DRAWN_EDGES:
        raise WriteError(
            f"{len(operations):,} operations and {edges:,} edges are too many to lay out (the"
            f" limits are {MAX_DRAWN_OPERATIONS:,} and {MAX_DRAWN_EDGES:,}); {_ADVICE}"
        )
    source = "".join(dot.write(module, options)).encode()
    try:
        done = subprocess.run(
            ["dot", "-Tsvg"], input=source, capture_output=True, timeout=MAX_LAYOUT_SECONDS
        )
    except FileNotFoundError as error:
        raise WriteError(
            "svg needs Graphviz, and its `dot` program is not on the PATH; install it"
            " (`apt install graphviz`, `brew install graphviz`), or use --format dot"
        ) from error
    except subprocess.TimeoutExpired as error:
        raise WriteError(f"Graphviz took over {MAX_LAYOUT_SECONDS} seconds; {_ADVICE}") from error
    if done.returncode:
        raise WriteError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
    yield done.stdout.decode()


EMITTER = Emitter("a picture, through Graphviz", write, (".svg",))
