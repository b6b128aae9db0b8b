"""Each graph as a tree, from the outputs back to the inputs, as ChainerX prints its graphs."""

from collections.abc import Iterator

from irdump.model import Graph, Module
from irdump.model.index import Index, present
from irdump.model.paths import ShortPaths
from irdump.model.walks import postorder, reach
from irdump.notation.full import GraphText
from irdump.notation.literals import quote
from irdump.plugin.interfaces import DumpOptions, Emitter

# Past this depth the indent stops growing and a number gives the depth. Otherwise the output
# would grow with the square of a chain's length.
_DEEPEST_INDENT = 40


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    module = ShortPaths(module).module(module) if options.notes else module
    for position, graph in enumerate(module.graphs):
        if position:
            yield "\n"
        yield f"graph {quote(graph.name)}\n"
        yield from _tree(graph, options)


def _tree(graph: Graph, options: DumpOptions) -> Iterator[str]:
    index = Index(graph)
    text = GraphText(graph, notes=options.notes, names=options.names, short=True)
    operations = graph.operations
    expanded: set[int] = set()

    def producer(operand_id: int | None, reader: int) -> int | None:
        return None if operand_id is None else index.producer(operand_id, reader)

    def lines(operand_id: int | None, writer: int | None) -> Iterator[str]:
        stack = [(operand_id, writer, 0)]
        while stack:
            operand_id, writer, depth = stack.pop()
            indent = "  " * min(depth + 1, _DEEPEST_INDENT)
            indent += f"[{depth}] " if depth >= _DEEPEST_INDENT else ""
            operand = text.operands.get(operand_id)
            if writer is None:
                yield f"{indent}{text.operand(operand) if operand else text.labels[operand_id]}\n"
                continue
            operation = operations[writer]
            if writer in expanded:
                head = text.head(operand) if operand else text.labels[operand_id]
                yield f"{indent}{head}  // from @{operation.id}, above\n"
                continue
            arguments = [*operation.inputs, *operation.dependencies]
            if arguments and options.depth is not None and depth >= options.depth:
                yield f"{indent}{text.operation(operation)}  // not expanded\n"
                continue
            expanded.add(writer)
            yield f"{indent}{text.operation(operation)}\n"
            stack += [(read, producer(read, writer), depth + 1) for read in reversed(arguments)]

    last_writers = [producer(output, len(operations)) for output in graph.outputs]
    for output, last_writer in zip(graph.outputs, last_writers, strict=True):
        yield from lines(output, last_writer)
    # What reaches no output would go unseen, so it hangs from roots of its own.
    reached = reach(present(last_writers), index.producers.__getitem__)
    heading = ["  // these reach no output\n"] if graph.outputs else []
    for position in reversed(range(len(operations))):
        if position not in reached:
            reached.update(list(postorder([position], index.producers.__getitem__, reached)))
            yield from heading
            heading = []
            yield from lines(None, position)


EMITTER = Emitter("from each output back to the inputs, indented", write, (".tree",), listing=True)
