"""The picture of `memory`: offset against step for each arena, or else live bytes against step."""

from collections.abc import Iterator

from irdump.analysis.default_sizes import at_default_sizes
from irdump.analysis.memory.peaks import live_bytes, peak, tensor_blocks
from irdump.dumpers.pictures import FONT, PALETTE, label
from irdump.dumpers.reports.formulas import sizes_text
from irdump.dumpers.reports.tables import format_bytes
from irdump.errors import WriteError
from irdump.model import Module
from irdump.notation.literals import counted, quote
from irdump.operators import dialect_of
from irdump.structure.lifetimes import Block, Lifetimes, collisions, planned_blocks

_WIDTH, _LEFT, _RIGHT = 900, 84, 24
_TITLE, _AXIS = 40, 44
_CHARACTER_WIDTH, _LINE_HEIGHT = 6.2, 11
_ALARM = "#c02020"


def plan_svg(module: Module, name: str | None = None) -> list[str]:
    """Return a panel for each arena, or the curve of one graph: the named or the main one."""
    module, defaults = at_default_sizes(module)
    graph = module.graph(name)
    sizes = {arena.name: arena.size for arena in module.arenas}
    timelines = {} if graph else planned_blocks(module)
    # An arena with one tensor, such as an argument's own buffer, has no plan worth drawing.
    planned = {key: blocks for key, blocks in timelines.items() if len(blocks) > 1} or timelines
    position = {name: at for at, name in enumerate(sizes)}
    ordered = sorted(planned.items(), key=lambda entry: position.get(entry[0][0], len(position)))
    panels = [_arena(*key, sizes.get(key[0]), blocks) for key, blocks in ordered]
    panels = panels or [_curve(Lifetimes(graph or module.main, dialect_of(module)), defaults)]
    body, top = [], 0
    for panel in panels:
        body += [f'<g transform="translate(0 {top})">\n', *panel.elements, "</g>\n"]
        top += _TITLE + panel.height + _AXIS
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}"'
        f' viewBox="0 0 {_WIDTH} {top}" font-family="{FONT}" font-size="11">\n'
        '<rect width="100%" height="100%" fill="white"/>\n'
    )
    return [opening, *body, "</svg>\n"]


class Panel:
    """A titled frame with steps along the bottom and bytes up the side."""

    def __init__(
        self, title: str, blocks: list[Block], most_bytes: int, height: int, side: str
    ) -> None:
        if most_bytes >= 1 << 64:
            raise WriteError("the tensors are too large to draw")
        self.height = height
        self.first = min((block.first for block in blocks), default=0)
        self.steps = max(1, max((block.last for block in blocks), default=0) + 1 - self.first)
        self.most_bytes = max(1, most_bytes)
        bottom = _TITLE + height
        is_stated = any(block.is_stated for block in blocks)
        self.elements = [
            f'<text x="{_LEFT}" y="26" font-size="13" font-weight="bold">'
            f"{label(title, 130)}</text>\n",
            f'<text transform="translate(16 {_TITLE + height // 2}) rotate(-90)"'
            f' text-anchor="middle" fill="#555">{side}</text>\n',
            f'<text x="{(_LEFT + _WIDTH - _RIGHT) // 2}" y="{bottom + 32}" text-anchor="middle"'
            f' fill="#555">{"time, as the source counts it" if is_stated else "step"}</text>\n',
        ]
        for count in _ticks(self.most_bytes, height // 40, (1, 2, 4, 8), 16):
            y = self.y(count)
            self.elements += [
                f'<path d="M{_LEFT} {y:.1f}H{_WIDTH - _RIGHT}" stroke="#e4e4e4"/>\n',
                f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{_round(count)}</text>\n',
            ]
        for step in _ticks(self.steps - 1, 20, (1, 2, 5), 10):
            x = self.x(self.first + step + 0.5)
            text = f'<text x="{x:.1f}" y="{bottom + 16}" text-anchor="middle">{self.first + step}'
            self.elements.append(f"{text}</text>\n")
        frame = f'x="{_LEFT}" y="{_TITLE}" width="{_WIDTH - _LEFT - _RIGHT}" height="{height}"'
        self.elements.append(f'<rect {frame} fill="none" stroke="#999"/>\n')

    def x(self, step: float) -> float:
        return _LEFT + (step - self.first) / self.steps * (_WIDTH - _LEFT - _RIGHT)

    def y(self, count: int) -> float:
        return _TITLE + self.height * (1 - count / self.most_bytes)


def _round(count: int) -> str:
    for shift, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >= 1 << shift:
            return f"{count / (1 << shift):g} {unit}"
    return f"{count} B"


def _ticks(highest: int, most: int, factors: tuple[int, ...], base: int) -> range:
    strides = (factor * base**power for power in range(64) for factor in factors)
    return range(0, highest + 1, next(stride for stride in strides if highest // stride <= most))


def _arena(name: str, graph: str | None, size: int | None, blocks: list[Block]) -> Panel:
    used = max(block.offset + block.size for block in blocks)
    title = f"arena {quote(name)}{f' in graph {quote(graph)}' if graph else ''}"
    title += f": {format_bytes(used if size is None else size)}, lower bound {peak(blocks)[1]:,}"
    height = min(420, 120 + 24 * len(blocks))
    panel = Panel(title, blocks, max(used, size or 0), height, "offset")
    colliding = {id(block) for pair in collisions(blocks) for block in pair}
    labels: list[str] = []
    for at, block in enumerate(blocks):
        left, right = (
            panel.x(block.first),
            panel.x(block.last + (0.5 if block.is_handed_over else 1)),
        )
        top, bottom = panel.y(block.offset + block.size), panel.y(block.offset)
        outline = (
            f'"{_ALARM}" stroke-width="2"'
            if id(block) in colliding
            else '"#555" stroke-width="0.6"'
        )
        words = [f"%{block.operand.id}", block.operand.name, block.holds, f"{block.size:,} B"]
        texts = [word for word in words if word]
        panel.elements.append(
            f'<rect x="{left:.1f}" y="{top:.1f}" width="{max(right - left, 0.5):.1f}"'
            f' height="{max(bottom - top, 1):.1f}" fill="{PALETTE[at % len(PALETTE)]}"'
            f' fill-opacity="0.85" stroke={outline}><title>{label(" ".join(texts), 200)}, offset'
            f" {block.offset:,}, steps {block.first} to {block.last}</title></rect>\n"
        )
        labels += _box_label(texts, left, top, right, bottom)
    panel.elements += labels
    return panel


def _box_label(
    texts: list[str], left: float, top: float, right: float, bottom: float
) -> Iterator[str]:
    """Yield as much of the label as fits. A box too flat for any has its id just above it."""
    room = int((right - left) / _CHARACTER_WIDTH)
    lines = max(1, int((bottom - top) / (_LINE_HEIGHT + 1)))
    if room < len(texts[0]):
        return
    if lines == 1 and bottom - top >= _LINE_HEIGHT and len(" ".join(texts)) <= room:
        texts = [" ".join(texts)]
    shown = [text for text in texts if len(text) <= room or room >= 12][:lines]
    y = (top + bottom) / 2 - (len(shown) - 1) * _LINE_HEIGHT / 2 + 4
    y = y if bottom - top >= _LINE_HEIGHT - 2 else top - 2
    for at, text in enumerate(shown):
        place = f'x="{(left + right) / 2:.1f}" y="{y + at * _LINE_HEIGHT:.1f}"'
        yield f'<text {place} text-anchor="middle" font-size="10">{label(text, room)}</text>\n'


def _curve(lifetimes: Lifetimes, defaults: dict[str, int]) -> Panel:
    graph, blocks = lifetimes.graph, tensor_blocks(lifetimes)
    peak_step, peak_bytes = peak(blocks)
    title = f"graph {quote(graph.name)}: peak of {format_bytes(peak_bytes)} at step {peak_step}"
    title += f", with {sizes_text(defaults)}" if defaults else ""
    if unsized := len({block.tensor for block in blocks if lifetimes.size(block.tensor) is None}):
        title += f"; a lower bound, with {counted(unsized, 'tensor')} unsized"
    panel = Panel(title, blocks, peak_bytes + peak_bytes // 12, 320, "live bytes")
    steps = "".join(
        f"H{panel.x(step):.1f}V{panel.y(count):.1f}" for step, count in live_bytes(blocks)
    )
    panel.elements += [
        f'<path d="M{_LEFT} {panel.y(0):.1f}{steps}Z" fill="{PALETTE[0]}" stroke="#3a6ea5"/>\n',
        f'<circle cx="{panel.x(peak_step + 0.5):.1f}" cy="{panel.y(peak_bytes):.1f}" r="3.5"'
        f' fill="{_ALARM}"/>\n',
    ]
    return panel
