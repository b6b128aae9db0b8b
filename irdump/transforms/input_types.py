"""Gives a model's inputs whole shapes or types, for files whose sizes have no names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from irdump.errors import UsageError
from irdump.limits import MAX_RANK
from irdump.model import Dimension, Graph, Module, Operand, element_bits
from irdump.model.index import CONSTANT_ROLES, present
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import quote
from irdump.notation.short import short_list
from irdump.transforms.dimensions import bind_dimensions

_TYPE = re.compile(r"(?:(\w*)\[(.*)\]|([^\[\]]*))")
_SIZE = re.compile(r"[0-9]{1,18}|[^\W\d]\w*")


def bind_shapes(module: Module, shapes: Mapping[str, str | Sequence[int | str]]) -> Module:
    """Return the module with those shapes for its inputs, which go by name or as `%0`.

    A shape is a sequence of sizes, or text such as `1,3,224,224` or `f16[1,seq,4096]`. A symbol
    that it gives a size to has that size everywhere. Any other tensor of the main graph that has no
    shape, such as a weight that a dump only names, takes one too.
    """
    inputs = input_names(module)
    by_name = _names([at for at in module.main.operands if at.shape is None]) | inputs
    typed: dict[int, Operand] = {}
    sizes: dict[str, int] = {}
    is_resized = False
    for name, given in shapes.items():
        if name not in by_name:
            listed = short_list(list({at.id: name for name, at in inputs.items()}.values()), quote)
            hint = suggestion(name, by_name) or f"; the inputs are {listed or 'none'}"
            raise UsageError(f"no input is named {quote(name)}{hint}")
        operand = by_name[name]
        dtype, shape = _parsed(name, given)
        if operand.shape is not None and len(operand.shape) != len(shape):
            raise UsageError(f"{quote(name)} has {len(operand.shape)} dimensions, not {len(shape)}")
        for old, new in zip(operand.shape or (), shape, strict=False):
            is_resized |= isinstance(old, int) and old != new
            if isinstance(old, str) and isinstance(new, int) and sizes.setdefault(old, new) != new:
                raise UsageError(f"{quote(old)} is given as both {sizes[old]} and {new}")
        typed[operand.id] = replace(operand, dtype=dtype or operand.dtype, shape=shape, size=None)
    module = bind_dimensions(module, sizes) if sizes else module
    graphs = [_unstated(graph) for graph in module.graphs] if is_resized else module.graphs.copy()
    operands = [typed.get(operand.id, operand) for operand in graphs[0].operands]
    return replace(module, graphs=[replace(graphs[0], operands=operands), *graphs[1:]])


def input_names(module: Module) -> dict[str, Operand]:
    """Return the model's inputs by each name that `bind_shapes` takes."""
    return _names(list(filter(None, map(module.main.operand, present(module.main.inputs)))))


def _names(operands: list[Operand]) -> dict[str, Operand]:
    """A name that varies between runs is only a note, and will do here."""
    noted = {str(at.notes["name"]): at for at in operands if "name" in at.notes}
    named = {at.name: at for at in operands if at.name}
    return noted | {f"%{at.id}": at for at in operands} | named


def _parsed(
    name: str, given: str | Sequence[int | str]
) -> tuple[str | None, tuple[Dimension, ...]]:
    text = given.replace(" ", "") if isinstance(given, str) else ",".join(map(str, given))
    match = _TYPE.fullmatch(text)
    parts = (match[2] or match[3] or "").split(",") if match else [text]
    parts = [] if parts == [""] else parts
    if not match or len(parts) > MAX_RANK or not all(map(_SIZE.fullmatch, parts)):
        raise UsageError(f"{quote(text)} is no shape for {quote(name)}; write 1,3,8 or f16[1,3,8]")
    if match[1] and not element_bits(match[1]):
        raise UsageError(f"{quote(match[1])} is no element type; write f32, f16, i64 or the like")
    return match[1] or None, tuple(int(part) if part.isdigit() else part for part in parts)


def _unstated(graph: Graph) -> Graph:
    """Return the graph without the sizes of its results, which were for other inputs."""
    written = {output for operation in graph.operations for output in operation.outputs}
    operands = [
        replace(operand, shape=operand.shape and (None,) * len(operand.shape), size=None)
        if operand.id in written and operand.role not in (*CONSTANT_ROLES, "input")
        else operand
        for operand in graph.operands
    ]
    return replace(graph, operands=operands)
