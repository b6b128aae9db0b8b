"""A module as a Graphviz picture."""

from collections.abc import Iterator
from itertools import cycle
from textwrap import wrap

from irdump.dumpers.pictures import FONT, NEUTRAL, PALETTE, label
from irdump.model import Graph, Module, Operand, Operation
from irdump.model.index import CONSTANT_ROLES, Index, present
from irdump.notation.literals import format_entries, format_type, format_value
from irdump.plugin.interfaces import DumpOptions, Emitter

_MOST_CONSTANTS_SHOWN = 6
_BACKWARD = "#b03030"


def write(module: Module, options: DumpOptions) -> Iterator[str]:
    backends = sorted(
        {op.backend for graph in module.graphs for op in graph.operations if op.backend}
    )
    colours = dict(zip(backends, cycle(PALETTE)))
    yield "digraph irdump {\n"
    yield f'  graph [fontname="{FONT}", fontsize=11, compound=true, nodesep=0.3, ranksep=0.3]\n'
    yield f'  node [fontname="{FONT}", fontsize=11, shape=box, style="rounded,filled",'
    yield f' fillcolor="{NEUTRAL}", color="#666666", margin="0.12,0.06", height=0.3]\n'
    yield f'  edge [fontname="{FONT}", fontsize=9, color="#666666", arrowsize=0.7]\n'
    if colours:
        cells = "".join(f'<td bgcolor="{colours[name]}">{_text(name)}</td>' for name in backends)
        legend = f'<table border="0" cellpadding="4"><tr><td>backend</td>{cells}</tr></table>'
        yield f"  labelloc=t\n  label=<{legend}>\n"
    pictures = [Picture(graph, f"g{at}", colours) for at, graph in enumerate(module.graphs)]
    for picture in pictures:
        if len(pictures) > 1:
            yield f"  subgraph cluster_{picture.prefix} {{\n"
            yield f'  label=<graph {_text(picture.graph.name)}>; labeljust=l; color="#999999"\n'
        yield from picture.lines()
        if len(pictures) > 1:
            yield "  }\n"
    by_name = {picture.graph.name: picture for picture in pictures}
    for picture in pictures:
        for at, operation in enumerate(picture.graph.operations):
            for role, name in sorted(operation.subgraphs.items()):
                if (callee := by_name.get(name)) and callee.entry:
                    border = "" if callee is picture else f"lhead=cluster_{callee.prefix}, "
                    edge = f"{picture.prefix}_op{at} -> {callee.entry}"
                    style = f"{border}style=dotted, minlen=2"
                    yield f"  {edge} [{style}, label=<&nbsp;{_text(role)}>]\n"
    yield "}\n"


class Picture:
    """The nodes and edges of one graph. Node names are numbers, so that no name can be syntax."""

    def __init__(self, graph: Graph, prefix: str, colours: dict[str, str]) -> None:
        self.graph, self.prefix, self.colours = graph, prefix, colours
        self.index = Index(graph)
        self.sources: dict[int, str] = {}
        self.entry: str | None = None
        # An operation that only gives a constant is folded into its users, like the constant.
        self.drawn = [
            position
            for position, operation in enumerate(graph.operations)
            if operation.subgraphs
            or not (operation.outputs and self.index.consumers[position])
            or not all(self._constant(each) for each in operation.outputs)
        ]
        self._drawn = set(self.drawn)

    def lines(self) -> Iterator[str]:
        graph = self.graph
        for operand_id in present(graph.inputs):
            if not self._constant(operand_id) and self.index.producer(operand_id, 0) is None:
                yield from self._source(operand_id)
        backward = [at for at in self.drawn if graph.operations[at].phase == "backward"]
        if backward:
            yield f"  subgraph cluster_{self.prefix}_backward {{\n"
            yield f'  label=backward; labeljust=l; style=dashed; color="{_BACKWARD}"\n'
            yield from map(self._node, backward)
            yield "  }\n"
        yield from (self._node(at) for at in self.drawn if graph.operations[at].phase != "backward")
        for at in self.drawn:
            operation = graph.operations[at]
            for style, operand_ids in (
                ("", operation.inputs),
                (", style=dashed", operation.dependencies),
            ):
                for operand_id in present(operand_ids):
                    if not self._constant(operand_id):
                        yield from self._edge(operand_id, at, f"{self.prefix}_op{at}", style)
        for at, operand_id in enumerate(present(graph.outputs)):
            node = f"{self.prefix}_out{at}"
            yield self._terminal(node, "output", operand_id)
            yield from self._edge(operand_id, len(graph.operations), node, "")

    def _constant(self, operand_id: int | None) -> Operand | None:
        operand = None if operand_id is None else self.index.operands.get(operand_id)
        if operand is None or operand.role not in CONSTANT_ROLES:
            return None
        writers = self.index.writers.get(operand.id, ())
        return None if any(self.graph.operations[at].inputs for at in writers) else operand

    def _node(self, position: int) -> str:
        operation = self.graph.operations[position]
        node = f"{self.prefix}_op{position}"
        self.entry = self.entry or node
        rows = [f"<b>{_text(operation.type)}</b> {_small(f'@{operation.id}')}"]
        rows += map(_small, self._details(operation))
        style = f', fillcolor="{self.colours[operation.backend]}"' if operation.backend else ""
        if operation.backward_step is not None:
            rows.append(_small(f"backward step {operation.backward_step}", _BACKWARD))
        if operation.backward_step is not None or operation.phase == "backward":
            style += f', color="{_BACKWARD}"'
        return f"  {node} [label=<{_stacked(rows)}>{style}]\n"

    def _details(self, operation: Operation) -> Iterator[str]:
        if operation.name:
            yield _text(operation.name)
        if operation.attrs:
            spelled = format_entries(operation.attrs)[:400]
            yield from map(_text, wrap(spelled, 44, max_lines=4, placeholder=" ..."))
        constants = list(filter(None, map(self._constant, operation.inputs)))
        for operand in constants[:_MOST_CONSTANTS_SHOWN]:
            is_literal = operand.value is not None and len(format_value(operand.value)) <= 24
            what = f"= {format_value(operand.value)}" if is_literal else operand.name or ""
            yield f"{_text(_typed(operand))} {_text(what, 32)}".rstrip()
        if len(constants) > _MOST_CONSTANTS_SHOWN:
            yield f"and {len(constants) - _MOST_CONSTANTS_SHOWN} more constants"

    def _terminal(self, node: str, noun: str, operand_id: int) -> str:
        operand = self.index.operands.get(operand_id)
        self.entry = self.entry or node
        name = operand.name if operand and operand.name else f"%{operand_id}"
        colour = f', color="{_BACKWARD}"' if noun == "undefined" else ""
        return f"  {node} [label=<{noun} <b>{_text(name)}</b>>, fillcolor=white{colour}]\n"

    def _source(self, operand_id: int) -> Iterator[str]:
        if operand_id not in self.sources:
            node = self.sources[operand_id] = f"{self.prefix}_in{len(self.sources)}"
            operand = self.index.operands.get(operand_id)
            noun = operand and operand.role
            yield self._terminal(
                node,
                noun or ("input" if operand_id in self.index.given else "undefined"),
                operand_id,
            )

    def _edge(self, operand_id: int, reader: int, target: str, style: str) -> Iterator[str]:
        writer = self.index.producer(operand_id, reader)
        if writer in self._drawn:
            source = f"{self.prefix}_op{writer}"
        else:
            yield from self._source(self.index.origin(operand_id))
            source = self.sources[self.index.origin(operand_id)]
        operand = self.index.operands.get(operand_id)
        text = _text(_typed(operand)) if operand else f"%{operand_id}!"
        yield f"  {source} -> {target} [label=<&nbsp;{text}&nbsp;>{style}]\n"


def _typed(operand: Operand) -> str:
    return f"%{operand.id} {format_type(operand.dtype, operand.shape)}".rstrip()


def _text(text: str, longest: int = 48) -> str:
    """Graphviz expands `\\N` and the like even in markup, and refuses an empty element."""
    return label(text, longest).replace("\\", "\\\\") or " "


def _small(markup: str, colour: str = "#444444") -> str:
    return f'<font point-size="9" color="{colour}">{markup}</font>'


def _stacked(rows: list[str]) -> str:
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="0">{cells}</table>'


EMITTER = Emitter("a picture, as Graphviz source", write, (".dot", ".gv"))
