"""The bytes that one run must read from memory, which bound a decoder's speed."""

from irdump.analysis.cost import Costs, stored_weights
from irdump.model import Graph, Module, Operand, byte_size, element_bits, true_shape
from irdump.model.index import Index, present
from irdump.operators.expressions import Size, product, total
from irdump.operators.meanings import Gather, Other
from irdump.operators.size_text import is_open, stated_size

_LOOKUPS = (Gather, Other)


def bytes_read(module: Module, costs: Costs) -> Size | None:
    """Return the bytes of the inputs and of the weights, each read once, or None if unknown.

    Of a table that is only looked up in, just the rows that are picked count.
    """
    main = module.main
    inputs = [at for at in map(main.operand, present(main.inputs)) if at and at.role == "input"]
    sizes = [symbolic_bytes(operand) for operand in inputs]
    whole = {graph.name: _read_whole(graph, costs) for graph in module.graphs}
    for sharers in stored_weights(module):
        picked = [
            None if operand.id in whole[graph.name] else _picked(graph, operand, costs)
            for graph, operand in sharers
        ]
        is_table = all(rows is not None for rows in picked)
        sizes += picked if is_table else [byte_size(sharers[0][1])]
    return None if None in sizes else total(size or 0 for size in sizes)


def symbolic_bytes(operand: Operand, dtype: str | None = None) -> Size | None:
    """Return the bytes of the operand, or of its elements in another type, in its symbols."""
    shape, bits = true_shape(operand), element_bits(dtype or operand.dtype)
    sizes = [size for size in map(stated_size, shape or ()) if size is not None]
    if shape is None or len(sizes) < len(shape) or not isinstance(bits, int):
        return None if dtype else byte_size(operand)
    size = (product(sizes) * bits + 7) // 8
    return None if is_open(size) else size


def _read_whole(graph: Graph, costs: Costs) -> set[int | None]:
    """Return the ids that are read by an operation which is sure to be no lookup."""
    pairs = zip(graph.operations, costs.dialect.meanings(graph), strict=True)
    return {read for at, meaning in pairs if type(meaning) not in _LOOKUPS for read in at.inputs}


def _picked(graph: Graph, table: Operand, costs: Costs) -> Size | None:
    """Return the bytes that are gathered from the operand, or None if anything else reads it."""
    meanings, sizes = costs.dialect.meanings(graph), []
    for position in graph.derived(Index).readers.get(table.id, ()):
        operation, meaning = graph.operations[position], meanings[position]
        is_lookup = isinstance(meaning, Gather) and table.id in operation.inputs[meaning.data :][:1]
        # The fused embedding of a transformer takes a row of each of its tables for each token.
        is_embedding = isinstance(meaning, Other) and meaning.function == "embed_and_normalize"
        is_lookup |= is_embedding and len(table.shape or ()) == 2
        result = graph.operand(operation.outputs[0] or 0) if operation.outputs else None
        dtype = costs.packed.get((graph.name, table.id), table.dtype)
        if not is_lookup or not result or (size := symbolic_bytes(result, dtype)) is None:
            return None
        sizes.append(size)
    return total(sizes)
