"""Gives operands the types that a profile saw, where the model does not state them."""

from collections.abc import Iterator
from dataclasses import replace

from irdump.model import Graph, Module, Operand, RunGroup
from irdump.model.index import present
from irdump.plugin.profiles import Profile, TensorType
from irdump.transforms.annotation.pairs import Pairing, has_type, is_upright, pair_up
from irdump.transforms.dimensions import bind_dimensions


def with_profiled_types(module: Module, pairings: dict[str, Pairing]) -> Module:
    """Return the module with those types, and with each symbol that had one size bound to it."""
    seen = {name: dict(_sightings(pairing)) for name, pairing in pairings.items()}
    sizes = _symbol_sizes(module, seen.get(module.main.name, {}))
    if sizes:
        module = bind_dimensions(module, sizes)
        module.profiled_dimensions = sizes
    callers = module.callers()
    graphs: dict[str, Graph] = {}
    for graph in module.graphs:
        types = seen.get(graph.name, {})
        if graph.name in callers and (caller := graphs.get(callers[graph.name].name)):
            for operand in graph.operands:
                if operand.outer is not None and (outer := caller.operand(operand.outer)):
                    types.setdefault(operand.id, (outer.dtype, outer.shape))
        operands = [
            _typed(operand, types[operand.id]) if operand.id in types else operand
            for operand in graph.operands
        ]
        graphs[graph.name] = replace(graph, operands=operands)
    return replace(module, graphs=list(graphs.values()))


def in_symbols(module: Module, profiles: list[Profile], groups: list[RunGroup]) -> list[RunGroup]:
    """Return the groups, named by the sizes of the model's symbols if those tell them apart."""
    names = []
    for profile in profiles if groups else ():
        pairing = pair_up(module.main, profile.timings, profile.is_sequential)
        sizes = _symbol_sizes(module, dict(_sightings(pairing)))
        names.append(" ".join(f"{symbol}={sizes[symbol]}" for symbol in sorted(sizes)))
    are_telling = all(names) and len(set(names)) == len(names)
    return [
        replace(group, sizes=name if are_telling else f"{name} {group.sizes}".lstrip())
        for group, name in zip(groups, names, strict=True)
    ]


def _sightings(pairing: Pairing) -> Iterator[tuple[int, TensorType]]:
    """Yield each operand that is surely one of the profile's tensors, with that tensor's type.

    In a graph from before optimising that is true only of the inputs: an operation can keep its
    name and run in another layout.
    """
    graph = pairing.graph
    fed = {op.id for op in graph.operands if op.role == "input" and op.shape is not None}
    for timing, operation in pairing.pairs:
        if not has_type(timing, operation):
            continue
        inputs, outputs = present(operation.inputs), present(operation.outputs)
        # What a profile leaves out shifts the rest, though never a first input that is fed.
        if len(inputs) != len(timing.inputs):
            inputs = [operand_id for operand_id in inputs[:1] if operand_id in fed]
        for operand_id, tensor in zip(inputs, timing.inputs, strict=False):
            if pairing.is_complete or (
                operand_id in fed and is_upright(graph.operand(operand_id), tensor)
            ):
                yield operand_id, tensor
        if pairing.is_complete and len(outputs) == len(timing.outputs):
            yield from zip(outputs, timing.outputs, strict=True)


def _symbol_sizes(module: Module, seen: dict[int, TensorType]) -> dict[str, int]:
    """Return the size of each symbol of the main graph's inputs that had the same one always."""
    sizes: dict[str, set[object]] = {}
    for operand_id, tensor in seen.items():
        operand = module.main.operand(operand_id)
        if operand and operand.role == "input" and is_upright(operand, tensor):
            for symbol, size in zip(operand.shape or (), tensor[1] or (), strict=True):
                if isinstance(symbol, str) and symbol != "?":
                    sizes.setdefault(symbol, set()).add(size)
    return {
        symbol: size
        for symbol, (size, *others) in sizes.items()
        if isinstance(size, int) and not others
    }


def _typed(operand: Operand, tensor: TensorType) -> Operand:
    """Return the operand with what it lacks of that type. What the model states stands."""
    dtype, shape = tensor
    if operand.shape is not None:
        if shape is None or len(shape) != len(operand.shape):
            return operand
        shape = tuple(
            stated if isinstance(stated, int) or size is None else size
            for stated, size in zip(operand.shape, shape, strict=True)
        )
    elif operand.dtype and "<" in operand.dtype:
        return operand
    dtype = operand.dtype or dtype
    is_same = (dtype, shape) == (operand.dtype, operand.shape)
    return operand if is_same else replace(operand, dtype=dtype, shape=shape)
