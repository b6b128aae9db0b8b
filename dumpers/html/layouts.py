"""Has Graphviz lay out each distinct picture once.

Graphviz gets boxes and arrows and no text. So pictures with the same wiring share a layout,
whatever their names: each box is as wide as the widest that it stands for.
"""

from collections.abc import Iterator
from typing import NamedTuple

from irdump.dumpers.html.document import Facts
from irdump.dumpers.pictures import graphviz

LAYOUT_SECONDS = 8
"""For all the blocks of one page. The page lays out what is left by itself, more roughly."""

_POINTS_PER_INCH = 72
_LABEL_HEIGHT = 12
_ROUGH = "This block is laid out roughly"
# The limits bound the passes that a tangled block would spend seconds on.
_OPENING = (
    "digraph { graph [nodesep=0.3, ranksep=%s, nslimit=20, mclimit=0.5]"
    ' node [shape=box, fixedsize=true, label=""] edge [dir=none]\n'
)


class Sketch(NamedTuple):
    """The sizes of a picture's nodes and labels, in pixels, and the nodes that each edge joins."""

    heights: tuple[int, ...]
    edges: tuple[tuple[int, int], ...]
    widths: list[int]
    labels: list[int]


class Layouts:
    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._sketches: list[Sketch] = []

    def add(self, sketch: Sketch) -> int:
        """Return the number of the sketch's layout. Those added first are laid out first."""
        number = self._numbers.setdefault((sketch.heights, sketch.edges), len(self._sketches))
        if number == len(self._sketches):
            self._sketches.append(sketch)
        shared = self._sketches[number]
        if shared != sketch:
            shared.widths[:] = map(max, shared.widths, sketch.widths)
            shared.labels[:] = map(max, shared.labels, sketch.labels)
        return number

    def facts(self, seconds: float) -> Facts:
        """Return the layouts, with None for any that is missing, and a notice that says why."""
        layouts: list[Facts | None] = [None] * len(self._sketches)
        if not graphviz.is_installed():
            advice = (
                f"For Graphviz's drawings, {graphviz.INSTALL_ADVICE}, and write the page again."
            )
            notice = f"{_ROUGH}, because the page was written without Graphviz. {advice}"
            return {"layouts": layouts, "notice": notice}
        wanted = [
            (number, sketch)
            for number, sketch in enumerate(self._sketches)
            if sketch.edges and not graphviz.is_tangled(len(sketch.widths), len(sketch.edges))
        ]
        drawn = graphviz.draw(["".join(_source(sketch)) for _, sketch in wanted], "plain", seconds)
        for (number, sketch), output in zip(wanted, drawn.outputs, strict=True):
            layouts[number] = _layout(sketch, output) if output else None
        causes = f"it has too many edges, or Graphviz's {seconds} seconds ran out first"
        if drawn.failure:
            causes += f", or Graphviz failed ({drawn.failure:.200})"
        advice = "Select a node to bring out its edges, or press Around."
        return {"layouts": layouts, "notice": f"{_ROUGH}: {causes}. {advice}"}


def _spine(sketch: Sketch) -> set[int]:
    """Return the nodes of the longest path, which Graphviz is to keep straight."""
    paths: dict[int, tuple[int, ...]] = {}
    for source, target in sorted(sketch.edges):
        if source < target:
            longer = (*paths.get(source, (source,)), target)
            paths[target] = max(longer, paths.get(target, ()), key=len)
    longest: tuple[int, ...] = max(paths.values(), key=len, default=())
    return set(longest)


def _source(sketch: Sketch) -> Iterator[str]:
    # A label takes a rank of its own, which adds to the gap.
    yield _OPENING % (0.3 if any(sketch.labels) else 0.36)
    spine = _spine(sketch)
    for node, size in enumerate(zip(sketch.widths, sketch.heights, strict=True)):
        width, height = (length / _POINTS_PER_INCH for length in size)
        group = ", group=spine" if node in spine else ""
        yield f"{node} [width={width:.3f}, height={height:.3f}{group}]\n"
    for (source, target), width in zip(sketch.edges, sketch.labels, strict=True):
        room = f'border="0" fixedsize="true" width="{width}" height="{_LABEL_HEIGHT}"'
        label = f" [label=<<table {room}><tr><td></td></tr></table>>]" if width else ""
        yield f"{source} -> {target}{label}\n"
    yield "}\n"


def _layout(sketch: Sketch, plain: str) -> Facts:
    """Read Graphviz's `plain` format, which is in inches and counts upwards from the bottom."""
    header, *lines = map(str.split, plain.replace("\\\n", "").strip().splitlines())
    width, height = (float(length) * _POINTS_PER_INCH for length in header[2:4])

    def point(x: str, y: str) -> tuple[int, int]:
        return round(float(x) * _POINTS_PER_INCH), round(height - float(y) * _POINTS_PER_INCH)

    boxes = [(0, 0, 0, 0)] * len(sketch.widths)
    paths = [""] * len(sketch.edges)
    labels: list[tuple[int, int] | None] = [None] * len(sketch.edges)
    numbers = {ends: number for number, ends in enumerate(sketch.edges)}
    for kind, *words in lines:
        if kind == "node":
            node, (x, y) = int(words[0]), point(*words[1:3])
            across, down = sketch.widths[node], sketch.heights[node]
            boxes[node] = (x - across // 2, y - down // 2, across, down)
        elif kind == "edge":
            edge, end = numbers[int(words[0]), int(words[1])], 3 + 2 * int(words[2])
            start, *curve = (f"{x} {y}" for x, y in map(point, words[3:end:2], words[4:end:2]))
            paths[edge] = f"M{start}C{' '.join(curve)}"
            if sketch.labels[edge] and words[end + 2 :]:
                x, y = point(*words[-4:-2])
                labels[edge] = (x - sketch.labels[edge] // 2 + 6, y)
    size = {"width": round(width), "height": round(height)}
    return size | {"boxes": boxes, "paths": paths, "labels": labels}
