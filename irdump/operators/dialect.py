"""The questions that analyses ask of an operator. A dialect answers most of them with tables."""

from collections.abc import Callable, Container, Mapping
from types import MappingProxyType
from typing import NamedTuple

from irdump.model import CALL, Graph, Module, Operation, Value
from irdump.operators.calls import Call
from irdump.operators.sharing import Sharing


class Product(NamedTuple):
    """A matrix product, convolution, attention or recurrent cell."""

    macs: Callable[[Call], int]
    """Returns its multiply-accumulates, or raises `Unknown`."""
    factors: tuple[int, ...] = (0, 1)
    """The positions of the inputs that are multiplied. Their types give its precision."""


class Runs(NamedTuple):
    """How often a subgraph runs for one run of the operation that holds it."""

    times: int
    is_stated: bool = True
    """False for a loop with no stated trip count, and for a branch."""


class Dialect(Sharing):
    """The facts about one module's operators. This base class knows none."""

    products: Mapping[str, Product] = MappingProxyType({})
    conversions: Mapping[str, str] = MappingProxyType({})
    """Operators that change only the element type: `cast`, `quantize` or `dequantize`."""
    rearrangements: Container[str] = ()
    """Operators that only move the elements of their first input, such as a transpose."""
    shape_queries: Container[str] = ()
    """Operators that read the shape of their input and none of its elements."""
    transfers: Container[str] = ()
    """Operators that copy a tensor from one backend to another."""
    allows_unused = False
    """Whether a sound graph may have inputs and results that nothing reads."""

    def __init__(self, module: Module) -> None:
        self.module = module

    def title(self, operation: Operation) -> str:
        """Return the operation's type as a picture shows it, without what says nothing."""
        return operation.type

    def is_return(self, operation: Operation) -> bool:
        """Return whether it only hands its inputs back as the outputs of its graph."""
        return False

    def knows(self, operation: Operation) -> bool:
        """Return whether it is a listed product or surely none. A custom kernel is neither."""
        return self.operator(operation) in self.products

    def product(self, call: Call) -> Product | None:
        """Return how to count the operation, if it multiplies and accumulates."""
        return self.products.get(self.operator(call.operation))

    def precision(self, call: Call) -> str | None:
        """Return the dtype that a product is computed in, where its factors do not tell it."""
        return None

    def dtypes(self, graph: Graph) -> Mapping[int | None, str | None]:
        """Return each operand's element type by its id: the stated one, or one that follows."""
        return {operand.id: operand.dtype for operand in graph.operands}

    def integer_weights(self, graph: Graph) -> set[int | None]:
        """Return the ids of the quantised weights and biases, which are no shapes or axes."""
        found: set[int | None] = set()
        for operation in graph.operations:
            operator = self.operator(operation)
            if self.conversions.get(operator) == "dequantize":
                found.update(operation.inputs)
            elif product := self.products.get(operator):
                found.update(operation.inputs[max(product.factors, default=0) + 1 :])
        return found

    def runs(self, call: Call, role: str) -> Runs:
        """Return how often the operation runs its subgraph of that role."""
        return Runs(1, is_stated=role == CALL)

    def is_fallback_backend(self, backend: str) -> bool:
        """Return whether the runtime gives that backend whatever the others do not take."""
        return False

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        """Return the attribute values that say nothing: defaults, and what the types imply."""
        return {}


def words(text: str) -> frozenset[str]:
    """Return the set of the words in the text, as long tables of operators are written."""
    return frozenset(text.split())
