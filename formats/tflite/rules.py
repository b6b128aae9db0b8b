"""The check of quantisation whose scales lie in another tensor."""

from collections.abc import Iterator

from irdump.model import Graph, Module, Operand, Shape, Value, element_count
from irdump.model.dtypes import is_float
from irdump.notation.brief import named
from irdump.notation.literals import counted, format_type
from irdump.plugin.interfaces import Finding


def scale_findings(module: Module) -> Iterator[Finding]:
    """Yield an error for each tensor whose scales do not fit its blocks or its axes."""
    for graph in module.graphs:
        for tensor, scales in _scaled_tensors(graph):
            if fault := _fault(tensor, scales):
                message = f"{named(tensor)} {fault}"
                yield Finding("quantization", "error", message, graph.name, None, tensor.id)


def _scaled_tensors(graph: Graph) -> Iterator[tuple[Operand, Operand]]:
    """Yield each such tensor once, with its scales, which its operation has as a dependency."""
    seen = set()
    for operation in graph.operations:
        if not operation.dependencies:
            continue
        needed = filter(None, map(graph.operand, operation.dependencies))
        floats = [operand for operand in needed if is_float(operand.dtype)]
        # A tensor names its scales only where the operation needs those of several.
        by_name: dict[Value, list[Operand]] = {None: floats}
        for operand in floats:
            by_name.setdefault(operand.name or operand.id, []).append(operand)
        for operand_id in operation.inputs + operation.outputs:
            tensor = None if operand_id is None or operand_id in seen else graph.operand(operand_id)
            if tensor and tensor.quantization and "block_size" in tensor.quantization:
                seen.add(operand_id)
                name = tensor.quantization.get("scales")
                own = by_name.get(name, []) if isinstance(name, str | int | None) else []
                if len(own) == 1:
                    yield tensor, own[0]


def _fault(tensor: Operand, scales: Operand) -> str | None:
    entries, shape = tensor.quantization or {}, tensor.shape or ()
    block_size, axes = entries["block_size"], entries.get("quantized_dimensions")
    if not isinstance(block_size, int) or block_size < 0:
        return f"has the block size {block_size!r}, which must be a number from 0 up"
    if shape and isinstance(axes, list) and not all(_is_axis(axis, shape) for axis in axes):
        return f"is quantised along the axes {axes}, and is {format_type(None, shape)}"
    wanted, count = _scale_count(tensor, block_size), element_count(scales.shape)
    if wanted is not None and count is not None and wanted != count:
        unit = f"in blocks of {block_size}" if block_size else f"along the axes {axes}"
        return (
            f"is {format_type(None, shape)}, which {unit} takes {counted(wanted, 'scale')},"
            f" and {named(scales)} has {count}"
        )
    values = scales.value if isinstance(scales.value, list) else [scales.value]
    if 0 in values:
        return f"has a scale of zero: element {values.index(0)} of {named(scales)}"
    return None


def _is_axis(axis: Value, shape: Shape) -> bool:
    return isinstance(axis, int) and 0 <= axis < len(shape)


def _scale_count(tensor: Operand, block_size: int) -> int | None:
    """Return how many scales the tensor takes, or None where the schema does not say."""
    entries, shape = tensor.quantization or {}, tensor.shape
    if not shape or not isinstance(last := shape[-1], int):
        return None
    if isinstance(axes := entries.get("quantized_dimensions"), list):
        return None if block_size else element_count(tuple(shape[axis] for axis in axes))
    if block_size and entries.keys().isdisjoint(("block_shape", "quantized_dimension")):
        return element_count((*shape[:-1], -(-last // block_size)))
    return None
