"""Works out the types that a file leaves out, in the model's own symbols."""

from irdump.model import Module, element_bits
from irdump.model.collector import paused_collector


def with_shapes(module: Module, *, for_costs: bool = False) -> Module:
    """Return the module with every type that follows from its inputs.

    Where a stated size is stale, the operand gets an `inferred_shape`. With `for_costs`, a graph
    that is called with different sizes gets a copy for each, so that every call can be counted.
    """
    from irdump.operators import dialect_of

    dialect = dialect_of(module)
    if not dialect.table or (not dialect.restates_shapes and _is_typed(module)):
        return module
    from irdump.transforms.inference.modules import inferred

    with paused_collector():
        return inferred(module, dialect).module(for_costs)


def _is_typed(module: Module) -> bool:
    """Return whether no operand lacks a size, but for those that are no tensors."""
    return not any(
        None in operand.shape if operand.shape is not None else _is_tensor(operand.dtype)
        for graph in module.graphs
        for operand in graph.operands
    )


def _is_tensor(dtype: str | None) -> bool:
    return dtype is None or element_bits(dtype) is not None
