"""The memory charts: each arena's plan, and the live bytes of each graph."""

from collections.abc import Iterator

from irdump.analysis.default_sizes import at_default_sizes
from irdump.analysis.memory.peaks import tensor_blocks
from irdump.dumpers.html.document import Facts
from irdump.dumpers.html.tables import amount
from irdump.dumpers.pictures import shortened
from irdump.dumpers.pictures.numbering import Numbered, Numbering
from irdump.dumpers.reports.tables import format_size
from irdump.notation.literals import counted, quote
from irdump.operators import dialect_of
from irdump.structure.lifetimes import Block, Lifetimes, collisions, planned_blocks


def charts(numbering: Numbering) -> list[Facts]:
    """Return the curves, and then the plans, largest first."""
    plans = sorted(_plans(numbering), key=lambda plan: -plan["top"])
    return [*_curves(numbering), *plans]


def _plans(numbering: Numbering) -> Iterator[Facts]:
    dialect = numbering.costs.dialect
    sizes = {arena.name: arena.size for arena in numbering.module.arenas}
    for (arena, timeline), blocks in planned_blocks(numbering.module).items():
        # An arena with one tensor, such as an argument's own buffer, has no plan worth drawing.
        if len(blocks) < 2:
            continue
        size = max(sizes.get(arena) or 0, *(block.offset + block.size for block in blocks))
        colliding = {id(block) for pair in collisions(blocks) for block in pair}
        summary = (
            f"{format_size(size)} for {counted(len(blocks), 'tensor')}, drawn at their offsets"
        )
        if colliding:
            summary += f"; {len(colliding):,} overlap, and have a dashed outline"
        numbered = numbering.graphs[blocks[0].graph.name]
        # Lifetimes that the source states may be on a clock of its own.
        is_stated = any(block.is_stated for block in blocks)
        yield _chart(numbering, numbered, blocks) | {
            "title": shortened(
                f"Plan of arena {quote(arena)}{f' in {timeline}' if timeline else ''}", 60
            ),
            "summary": summary,
            "isPlan": True,
            "top": amount(size),
            "collisions": [at for at, block in enumerate(blocks) if id(block) in colliding],
            "steps": [] if is_stated else _steps(numbered, Lifetimes(numbered.graph, dialect)),
        }


def _curves(numbering: Numbering) -> Iterator[Facts]:
    module, sizes = at_default_sizes(numbering.module, numbering.costs.default_sizes)
    dialect = dialect_of(module) if sizes else numbering.costs.dialect
    graphs = {graph.name: graph for graph in module.graphs}
    for name, numbered in numbering.graphs.items():
        if dialect.is_kernel(graphs[name]):
            continue
        lifetimes = Lifetimes(graphs[name], dialect)
        blocks = tensor_blocks(lifetimes)
        if not blocks:
            continue
        summary = "Tensors that are live at each step, without the weights"
        empty = (block.tensor for block in blocks if not block.size)
        if unsized := {tensor for tensor in empty if lifetimes.size(tensor) is None}:
            summary = (
                f"A lower bound, with {counted(len(unsized), 'tensor')} unsized;"
                " `irdump memory` says how to size them"
            )
        yield _chart(numbering, numbered, blocks) | {
            "title": shortened(f"Live bytes of {numbered.graph.name}", 60),
            "summary": summary,
            "isPlan": False,
            "collisions": [],
            "steps": _steps(numbered, lifetimes),
        }


def _chart(numbering: Numbering, numbered: Numbered, blocks: list[Block]) -> Facts:
    """Return what a plan and a curve have in common."""
    return {
        "graph": numbered.number,
        "first": amount(min(block.first for block in blocks)),
        "last": amount(max(block.last for block in blocks)),
        "tensors": [
            (
                numbering.graphs[block.graph.name].values[block.operand.id],
                amount(block.size),
                amount(block.first),
                amount(block.end),
                amount(block.offset),
            )
            for block in blocks
        ],
    }


def _steps(numbered: Numbered, lifetimes: Lifetimes) -> list[tuple[float, int]]:
    numbers = {
        id(operation): number
        for number, operation in enumerate(lifetimes.graph.operations, numbered.first_operation)
    }
    return [(amount(step), numbers[id(operation)]) for step, operation, _ in lifetimes.steps]
