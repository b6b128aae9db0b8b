"""The ranges of the stored weights, which a page shows unless they would take long to read."""

from irdump.model import Operand, byte_size, element_count
from irdump.operators.dialect import Dialect

_MOST_BYTES, _MOST_TENSORS = 1 << 30, 5000
_WIDE = ("f16", "bf16", "f32", "f64")


def weight_ranges(dialect: Dialect) -> dict[int, Operand] | None:
    """Return a copy of each weight with its `range`, by its `id`, or None for too many."""
    stored = [
        (graph, operand)
        for graph in dialect.module.graphs
        # A checkpoint has no picture to show them in.
        for operand in (graph.operands if graph.operations else ())
        if operand.contents and operand.value is None and operand.range is None
    ]
    size = sum(max(byte_size(at) or 0, element_count(at.shape) or 0) for _, at in stored)
    if len(stored) > _MOST_TENSORS or size > _MOST_BYTES:
        return None
    if not stored:
        return {}
    import numpy as np

    from irdump.analysis.numbers.ranges import with_stored_range
    from irdump.operators.codings import codings

    # Finding the scales takes a walk of the graph, which wide floats have no need of.
    quantized = {graph.name: graph for graph, at in stored if at.dtype not in _WIDE}
    coded = {name: codings(graph, dialect) for name, graph in quantized.items()}
    with np.errstate(all="ignore"):
        return {
            id(operand): with_stored_range(operand, coded.get(graph.name, {}).get(operand.id))
            for graph, operand in stored
        }
