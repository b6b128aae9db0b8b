"""JAX's primitives."""

from functools import cached_property, partial

from irdump.model import Graph, Module
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect, Rule, rows, words
from irdump.operators.jaxpr.liveness import needed
from irdump.operators.jaxpr.primitives import PRIMITIVES, letters, own_reduction
from irdump.operators.meanings import Loop, Meaning, Other, Product, Runs


class Jaxpr(Dialect):
    description = "JAX's primitives"
    is_exact = True
    allows_unused = True
    stated_defaults = dict.fromkeys(
        "dimensions fill_value out_sharding policy precision preferred_element_type sharding"
        " strides".split()
    ) | dict.fromkeys("indices_are_sorted reverse unique_indices weak_type".split(), False)
    implied = ("new_dtype", "new_sizes", "shape")
    harmless = words("""
        computation consts copy_semantics devices dtype fill_value index_dtype indices_are_sorted
        mode name out_sharding precision preferred_element_type sharding srcs unique_indices
        update_consts weak_type
    """)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        own: dict[str, Rule] = {
            "while": self._while,
            "reduce reduce_window": partial(own_reduction, self),
        }
        self.table = PRIMITIVES | rows(own)

    @cached_property
    def _needed(self) -> set[tuple[str, int]]:
        return needed(self.module)

    def _is_dropped(self, call: Call) -> bool:
        """Return whether no result depends on it. JAX drops those before it compiles."""
        is_own = self.module.graph(call.graph.name) is call.graph
        return is_own and (call.graph.name, call.operation.id) not in self._needed

    def meaning(self, call: Call) -> Meaning | None:
        meaning = super().meaning(call)
        return Other() if isinstance(meaning, Product) and self._is_dropped(call) else meaning

    def runs(self, call: Call, meaning: Meaning | None, role: str) -> Runs:
        return Runs(0) if self._is_dropped(call) else super().runs(call, meaning, role)

    def _while(self, call: Call) -> Meaning:
        inputs = letters(call, "c", t="cond_nconsts", b="body_nconsts")
        return Loop(self._trips(call), inputs=inputs)

    def _trips(self, call: Call) -> int | None:
        """Return those of a `while` that counts `i < N` from a literal by a literal, or None."""
        cond, body = (
            self.module.graph(call.operation.subgraphs.get(at)) for at in ("cond", "body")
        )
        shared = call.integer("cond_nconsts"), call.integer("body_nconsts")
        if not cond or not body or shared[0] is None or shared[1] is None:
            return None
        counter, stop = _stepped(cond, 0, "lt")
        carried = cond.inputs[shared[0] :]
        if counter is None or counter not in carried:
            return None
        position = carried.index(counter)
        same, step = _stepped(body, position, "add")
        first = call.input(shared[0] + shared[1] + position)
        start = first.value if first else None
        is_counter = [same] == body.inputs[shared[1] + position :][:1]
        if (
            is_counter
            and type(start) is int
            and type(stop) is int
            and type(step) is int
            and step > 0
        ):
            return max(0, -((start - stop) // step))
        return None


def _stepped(graph: Graph, output: int, primitive: str) -> tuple[int | None, object]:
    """Return the variable and the literal of that primitive, if it gives that output."""
    result = graph.outputs[output] if output < len(graph.outputs) else None
    producer = None if result is None else graph.producer(result)
    if not producer or producer.type != primitive or len(producer.inputs) != 2:
        return None, None
    variable, literal = producer.inputs
    operand = None if literal is None else graph.operand(literal)
    return variable, operand and operand.value
