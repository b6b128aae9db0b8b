"""One graph in DOT, with a node for each operation."""

from collections.abc import Iterator
from textwrap import wrap

from irdump.dumpers.pictures.flow import Flow
from irdump.dumpers.pictures.markup import small, stacked, text
from irdump.model import Operand, Operation
from irdump.model.index import present
from irdump.notation.literals import format_type
from irdump.notation.short import short_entries, short_value

_MOST_CONSTANTS_SHOWN = 6
_BACKWARD = "#b03030"


class Picture:
    """The nodes and edges of one graph. Node names are numbers, so that no name can be syntax."""

    def __init__(self, flow: Flow, prefix: str, colours: dict[str, str]) -> None:
        self.flow, self.graph, self.prefix, self.colours = flow, flow.graph, prefix, colours
        self.sources: dict[int, str] = {}
        self.entry: str | None = None
        """The first node, which the edge from a caller aims at."""

    def owner(self, position: int) -> str:
        """Return the name of the node that stands for an operation."""
        return f"{self.prefix}_op{position}"

    def lines(self) -> Iterator[str]:
        """Yield a line for each node and each edge."""
        graph, flow = self.graph, self.flow
        for operand_id in present(graph.inputs):
            if operand_id not in flow.constants and flow.index.producer(operand_id, 0) is None:
                yield from self._source(operand_id)
        drawn = [position for position, is_drawn in enumerate(flow.is_drawn) if is_drawn]
        backward = [at for at in drawn if graph.operations[at].phase == "backward"]
        if backward:
            yield f"  subgraph cluster_{self.prefix}_backward {{\n"
            yield f'  label=backward; labeljust=l; style=dashed; color="{_BACKWARD}"\n'
            yield from map(self.node, backward)
            yield "  }\n"
        yield from (self.node(at) for at in drawn if graph.operations[at].phase != "backward")
        for position in drawn:
            operation = graph.operations[position]
            reads = [(read, "") for read in present(operation.inputs)]
            reads += [(read, ", style=dashed") for read in operation.dependencies]
            for operand_id, style in reads:
                if operand_id not in flow.constants:
                    yield from self._edge(operand_id, position, self.owner(position), style)
        for number, operand_id in enumerate(present(graph.outputs)):
            node = f"{self.prefix}_out{number}"
            yield self.terminal(node, "output", self.name(operand_id))
            yield from self._edge(operand_id, len(graph.operations), node, "")

    def node(self, position: int) -> str:
        """Return the line of an operation."""
        operation, node = self.graph.operations[position], f"{self.prefix}_op{position}"
        self.entry = self.entry or node
        rows = [f"<b>{text(operation.type)}</b> {small(f'@{operation.id}')}"]
        rows += map(small, self._details(operation))
        style = f', fillcolor="{self.colours[operation.backend]}"' if operation.backend else ""
        if operation.backward_step is not None:
            rows.append(small(f"backward step {operation.backward_step}", _BACKWARD))
        if operation.backward_step is not None or operation.phase == "backward":
            style += f', color="{_BACKWARD}"'
        return f"  {node} [label=<{stacked(rows)}>{style}]\n"

    def terminal(self, node: str, noun: str, name: str) -> str:
        """Return the line of an input, an output, or a value that nothing defines."""
        self.entry = self.entry or node
        colour = f', color="{_BACKWARD}"' if noun == "undefined" else ""
        return f"  {node} [label=<{noun} <b>{text(name)}</b>>, fillcolor=white{colour}]\n"

    def name(self, operand_id: int) -> str:
        operand = self.flow.index.operands.get(operand_id)
        return operand.name if operand and operand.name else f"%{operand_id}"

    def role(self, operand_id: int) -> str:
        """Return the word for a value that no drawn operation writes."""
        operand = self.flow.index.operands.get(operand_id)
        is_given = operand_id in self.flow.index.given
        return (operand and operand.role) or ("input" if is_given else "undefined")

    def edge_label(self, operand_id: int) -> str:
        operand = self.flow.index.operands.get(operand_id)
        return text(_typed(operand)) if operand else f"%{operand_id}!"

    def _details(self, operation: Operation) -> Iterator[str]:
        if operation.name:
            yield text(operation.name)
        if operation.attrs:
            spelled = short_entries(operation.attrs)[:400]
            yield from map(text, wrap(spelled, 44, max_lines=4, placeholder=" ..."))
        constants = self.flow.constants_of(operation)
        for operand in constants[:_MOST_CONSTANTS_SHOWN]:
            value = short_value(operand.value)
            is_literal = operand.value is not None and len(value) <= 24
            what = f"= {value}" if is_literal else operand.name or ""
            yield f"{text(_typed(operand))} {text(what, 32)}".rstrip()
        if len(constants) > _MOST_CONSTANTS_SHOWN:
            yield f"and {len(constants) - _MOST_CONSTANTS_SHOWN} more constants"

    def _source(self, operand_id: int) -> Iterator[str]:
        if operand_id not in self.sources:
            node = self.sources[operand_id] = f"{self.prefix}_in{len(self.sources)}"
            yield self.terminal(node, self.role(operand_id), self.name(operand_id))

    def _edge(self, operand_id: int, reader: int, target: str, style: str) -> Iterator[str]:
        writer = self.flow.source(operand_id, reader)
        if writer is None:
            origin = self.flow.index.origin(operand_id)
            yield from self._source(origin)
        source = self.sources[origin] if writer is None else self.owner(writer)
        label = f"&nbsp;{self.edge_label(operand_id)}&nbsp;"
        yield f"  {source} -> {target} [label=<{label}>{style}]\n"


def _typed(operand: Operand) -> str:
    return f"%{operand.id} {format_type(operand.dtype, operand.shape)}".rstrip()
