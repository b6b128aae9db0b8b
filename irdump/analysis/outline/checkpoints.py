"""The outline of a checkpoint, which follows the names of its tensors."""

from collections.abc import Hashable
from dataclasses import replace

from irdump.analysis.outline.totals import Outline
from irdump.model import Graph, Operand, byte_size
from irdump.model.checkpoints import natural_order
from irdump.model.scopes import Scope, module_path
from irdump.notation.literals import format_type
from irdump.structure.blocks.trees import MAX_DEPTH, group_name

_Tensors = list[tuple[Scope, Operand]]


def named_outline(graph: Graph) -> Outline:
    """Return the tree of modules. Each leaf is a tensor, whose name ends with its type."""
    operands = sorted(graph.operands, key=lambda operand: natural_order(operand.name or ""))
    return _row(graph.name, [(module_path(each.name or ""), each) for each in operands], 0)[0]


def _row(name: str, tensors: _Tensors, depth: int) -> tuple[Outline, Hashable]:
    """Return the row of the tensors under a name, and a key that rows of equal contents share."""
    inner: dict[str, _Tensors] = {}
    row, equal = Outline(name), dict[Hashable, list[Outline]]()
    for path, operand in tensors:
        if len(path) > depth + 1 and depth < MAX_DEPTH:
            inner.setdefault(path[depth], []).append((path, operand))
            continue
        size = byte_size(operand)
        leaf = Outline(".".join(path[depth:]), weight_bytes=size or 0, unsized=int(size is None))
        equal.setdefault(format_type(operand.dtype, operand.shape), []).append(leaf)
    for part, members in inner.items():
        block, key = _row(part, members, depth + 1)
        equal.setdefault(key, []).append(block)
    for key, rows in equal.items():
        title = group_name([same.name for same in rows])
        block = replace(rows[0], name=f"{title} {key}".strip() if type(key) is str else title)
        block.repeats = len(rows)
        row.add(block)
        row.blocks.append(block)
    return row, tuple([(key, *[same.name for same in rows]) for key, rows in equal.items()])
