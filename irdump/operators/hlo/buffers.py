"""Which results of HLO lie in the buffers of their operands.

It follows XLA's dataflow analysis, xla/hlo/analysis/hlo_dataflow_analysis.cc.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from irdump.model import CALL, Graph, Module, Operand, Operation
from irdump.model.index import call_graph
from irdump.model.walks import postorder
from irdump.operators.calls import Call, calls
from irdump.operators.dialect import Dialect
from irdump.operators.hlo.aliases import parse_aliases, parse_donors
from irdump.operators.hlo.opcodes import ELEMENTWISE, FORWARDING
from irdump.operators.hlo.tiles import element_layouts, tile_padding
from irdump.operators.hlo.tuples import tuple_elements
from irdump.operators.sharing import Element, Path, Share

_IN_PLACE = ("dynamic-update-slice", "scatter")
_PER_ELEMENT = ELEMENTWISE | {"convert", "bitcast-convert"}
# The element of a start's tuple that holds its operands, and that which its done returns.
_OPERANDS_AT = {"copy-start": 1, "all-gather-start": 0, "collective-permute-start": 0, "send": 0}
_RESULT_AT: dict[str, Path] = {"copy-done": (0,), "all-reduce-done": ()}
_RUN_WHOLE = ("call", "while", "conditional")


class Buffers(Dialect):
    selections = ("get-tuple-element",)
    parameters = ("parameter",)
    has_captures = False

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.graphs = module.graphs_by_name()
        self._passed_on: dict[str, list[Share]] = {}
        self._traced: set[str] = set()

    def elements(self, operand: Operand) -> Sequence[Element] | None:
        elements = tuple_elements(operand.dtype)
        if elements is None or not (layouts := element_layouts(operand.layout)):
            return elements
        return [
            array._replace(padding=tile_padding(array.dtype, array.shape, layouts.get(array.path)))
            for array in elements
        ]

    def padding(self, operand: Operand) -> int:
        return tile_padding(operand.dtype, operand.shape, operand.layout) if operand.layout else 0

    def shares(self, call: Call) -> list[Share]:
        operation = call.operation
        opcode, count = operation.type, len(operation.inputs)
        if opcode == "tuple":
            return [Share(0, position, (position,)) for position in range(count)]
        if opcode == "get-tuple-element":
            index = operation.attrs.get("index")
            return [Share(0, 0, (), (index,))] if isinstance(index, int) else []
        if opcode in FORWARDING or opcode == "while" or opcode == "dynamic-update-slice":
            return [Share(0, 0)]
        if opcode == "scatter":
            # Several arrays, then the indices, then as many updates.
            return [Share(0, at, (at,) if count > 3 else ()) for at in range(count // 2)]
        aliases = parse_aliases(operation.attrs.get("output_to_operand_aliasing"))
        stated = [Share(0, number, output, element) for output, number, element in aliases]
        return [*self._asynchronous(operation), *self._through_callee(operation), *stated]

    def _asynchronous(self, operation: Operation) -> Iterator[Share]:
        """Yield the shares of an operation that XLA has split into a `-start` and a `-done`.

        The start's result is a tuple of its operands and the future result, which keeps those
        buffers live in between. The done's result is that element of the tuple.
        """
        opcode, count = operation.type, len(operation.inputs)
        if opcode in _OPERANDS_AT:
            at, is_many = _OPERANDS_AT[opcode], opcode == "all-gather-start" and count > 1
            for position in range(count if is_many else 1):
                yield Share(0, position, (at, position) if is_many else (at,))
        elif opcode == "recv-done":
            yield Share(0, 0, (0,), (0,))
        elif opcode.endswith("-start") and opcode != "all-reduce-start":
            yield from (Share(0, position, (0, position)) for position in range(count))
        elif opcode.endswith("-update"):
            yield Share(0, 0)
        elif opcode.endswith("-done") and opcode != "send-done":
            yield Share(0, 0, (), _RESULT_AT.get(opcode, (1,)))

    def _through_callee(self, operation: Operation) -> list[Share]:
        """Return what the called computation passes from its parameters to its result."""
        is_start = operation.type in ("async-start", "fusion-start", "call-start")
        if not is_start and CALL not in operation.subgraphs:
            return []
        name = next(iter(operation.subgraphs.values()), "")
        if name in self.graphs and name not in self._passed_on:
            # Callees go first, so that a deep chain of calls is no deep recursion.
            for callee in list(postorder([name], self._callees.__getitem__, self._traced)):
                self._passed_on[callee] = list(self._trace(self.graphs[callee]))
        prefix = (1,) if is_start else ()
        passed = self._passed_on.get(name, [])
        return [share._replace(output_path=prefix + share.output_path) for share in passed]

    @cached_property
    def _callees(self) -> dict[str, list[str]]:
        return call_graph(self.module)

    def _trace(self, graph: Graph) -> Iterator[Share]:
        """Yield each array of the graph's result that is the buffer of a parameter."""
        is_kernel = self.is_kernel(graph)
        if is_kernel and not any(operation.type in _IN_PLACE for operation in graph.operations):
            return
        # For each array: its parameter, its path there, and whether it was updated on the way.
        sources: dict[tuple[int | None, Path], tuple[int, Path, bool]] = {
            (operand_id, path): (position, path, False)
            for position, operand_id in enumerate(graph.inputs)
            for path in _paths(graph, operand_id)
        }
        for call in calls(graph):
            operation = call.operation
            shares = {share.output_path: share for share in self.shares(call)}
            for path in _paths(graph, operation.outputs[0]) if shares and operation.outputs else ():
                for length in range(len(path) + 1):
                    share = shares.get(path[:length])
                    if share is None or share.input >= len(operation.inputs):
                        continue
                    read = (operation.inputs[share.input], share.input_path + path[length:])
                    if source := sources.get(read):
                        is_updated = source[2] or operation.type in _IN_PLACE
                        sources[operation.outputs[0], path] = (*source[:2], is_updated)
        for path in _paths(graph, graph.outputs[0]) if graph.outputs else ():
            # A kernel copies what it does not update.
            if (source := sources.get((graph.outputs[0], path))) and (source[2] or not is_kernel):
                yield Share(0, source[0], path, source[1])

    def reuses(self, call: Call) -> list[Share]:
        operation, result = call.operation, call.output()
        positions: Sequence[int] = range(len(operation.inputs))
        if operation.type == "fusion" and operation.subgraphs.get(CALL) in self.graphs:
            positions = self.graphs[operation.subgraphs[CALL]].derived(_read_per_element)
        elif operation.type not in (*_PER_ELEMENT, "sort", "all-reduce", "all-reduce-start"):
            return []
        paths = _paths(call.graph, result.id) if result else []
        if operation.type != "fusion" and paths != [()]:
            return [Share(0, position, (position,)) for position in positions]
        return [Share(0, position, path) for path in paths[:16] for position in positions]

    def joins(self, call: Call) -> bool:
        return call.operation.attrs.get("custom_call_target") == "ConcatBitcast"

    def carries(self, graph: Graph) -> list[Share]:
        if ("while", "body") in self._uses.get(graph.name, ()):
            return [Share(0, 0)]
        aliases = parse_aliases(self._header(graph).get("input_output_alias"))
        return [Share(0, number, output, element) for output, number, element in aliases]

    def donated(self, graph: Graph) -> list[tuple[int, Path]]:
        return parse_donors(self._header(graph).get("buffer_donor"))

    def _header(self, graph: Graph) -> Mapping[str, object]:
        # The entry of a later module in the file has its header among its own attributes.
        return self.module.attrs if graph is self.module.main else graph.attrs

    def is_kernel(self, graph: Graph) -> bool:
        """A fusion's body is a kernel, and so are reducers and comparators."""
        return graph.name in self._uses and not any(
            opcode.removesuffix("-start") in (*_RUN_WHOLE, "async")
            for opcode, _ in self._uses[graph.name]
        )

    @cached_property
    def _uses(self) -> dict[str, set[tuple[str, str]]]:
        """For each called graph, the opcodes that call it and its roles there."""
        uses: dict[str, set[tuple[str, str]]] = {}
        for graph in self.module.graphs:
            for operation in graph.operations:
                for role, name in operation.subgraphs.items():
                    uses.setdefault(name, set()).add((operation.type, role))
        return uses


def _paths(graph: Graph, operand_id: int | None) -> list[Path]:
    """Return the path of each array in the operand."""
    operand = None if operand_id is None else graph.operand(operand_id)
    elements = tuple_elements(operand.dtype) if operand else None
    return [()] if elements is None else [element.path for element in elements]


def _read_per_element(fused: Graph) -> list[int]:
    """Return the positions of the parameters that reach the result only element by element."""
    mixed: set[int | None] = set()
    for operation in reversed(fused.operations):
        keeps_places = operation.type in _PER_ELEMENT or operation.type in ("bitcast", "tuple")
        if not keeps_places or not mixed.isdisjoint(operation.outputs):
            mixed.update(operation.inputs)
    return [position for position, operand_id in enumerate(fused.inputs) if operand_id not in mixed]
