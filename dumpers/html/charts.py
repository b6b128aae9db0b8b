"""The memory charts: each arena's plan, and the live bytes of each graph."""

from collections.abc import Iterator

from irdump.analysis.memory.peaks import live_bytes, peak, tensor_blocks
from irdump.dumpers.html.document import Facts
from irdump.dumpers.html.tables import amount
from irdump.dumpers.pictures import shortened
from irdump.dumpers.pictures.numbering import Numbered, Numbering
from irdump.dumpers.reports.tables import format_size
from irdump.notation.literals import counted
from irdump.structure.lifetimes import Block, Lifetimes, collisions, planned_blocks


def charts(numbering: Numbering) -> list[Facts]:
    """Return the plans, largest first, and then the curves."""
    plans = sorted(_plans(numbering), key=lambda plan: -plan["top"])
    return plans + list(_curves(numbering))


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
            "title": shortened(f"Plan of {arena}{f' in {timeline}' if timeline else ''}", 60),
            "summary": summary,
            "isPlan": True,
            "top": amount(size),
            "collisions": [at for at, block in enumerate(blocks) if id(block) in colliding],
            "steps": [] if is_stated else _steps(numbered, Lifetimes(numbered.graph, dialect)),
        }


def _curves(numbering: Numbering) -> Iterator[Facts]:
    dialect = numbering.costs.dialect
    for numbered in numbering.graphs.values():
        if dialect.is_kernel(numbered.graph):
            continue
        lifetimes = Lifetimes(numbered.graph, dialect)
        blocks = tensor_blocks(lifetimes)
        if not blocks:
            continue
        summary = "Tensors that are live at each step, without the weights"
        if unsized := {block.tensor for block in blocks if lifetimes.size(block.tensor) is None}:
            summary = (
                f"A lower bound, with {counted(len(unsized), 'tensor')} unsized;"
                " `irdump memory` says how to size them"
            )
        yield _chart(numbering, numbered, blocks) | {
            "title": shortened(f"Live bytes of {numbered.graph.name}", 60),
            "summary": summary,
            "isPlan": False,
            "top": amount(peak(blocks)[1]),
            "collisions": [],
            "steps": _steps(numbered, lifetimes),
        }


def _chart(numbering: Numbering, numbered: Numbered, blocks: list[Block]) -> Facts:
    """Return what a plan and a curve have in common."""
    return {
        "graph": numbered.number,
        "first": amount(min(block.first for block in blocks)),
        "last": amount(max(block.last for block in blocks)),
        "peak": amount(peak(blocks)[0]),
        "curve": [(amount(step), amount(count)) for step, count in live_bytes(blocks)],
        "tensors": [
            (
                numbering.graphs[block.graph.name].values[block.operand.id],
                *map(amount, (block.size, block.first, block.end, block.offset)),
            )
            for block in blocks
        ],
    }


def _steps(numbered: Numbered, lifetimes: Lifetimes) -> list[tuple[float, int]]:
    numbers = {
        id(operation): number
        for number, operation in enumerate(numbered.graph.operations, numbered.first_operation)
    }
    return [(amount(step), numbers[id(operation)]) for step, operation, _ in lifetimes.steps]
