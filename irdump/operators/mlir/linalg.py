"""The products of linalg, and those that are lowered to vectors or to scalar loops.

A `linalg.generic` is a product if it reduces, and its body adds a product of two different inputs
to an output. It then costs one multiply-accumulate at each point of its loops:

    (i, j, k) -> (i, k), (k, j), (i, j)        out += a * b        i * j * k
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from math import isqrt, prod

from irdump.model import Graph, Operation
from irdump.model.index import present
from irdump.model.walks import reach
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Product

MULTIPLICATIONS = ("arith.mulf", "arith.muli", "complex.mul")

_ADDITIONS = ("arith.addf", "arith.addi", "complex.add")
_CASTS = ("arith.extf", "arith.extsi", "arith.extui", "arith.truncf", "arith.trunci")
_MATMUL = re.compile(
    r"linalg\.(?:quantized_)?(batch_(?!reduce))?(?:batch_reduce_)?"
    r"(?:matmul|matvec|vecmat|mmt4d|dot)(?:_transpose_[ab])?"
)
_CONVOLUTION = re.compile(r"linalg\.(depthwise_)?conv_[123]d(?:_[a-z]++_([a-z]++))?(?:_q)?")
_MAP = re.compile(r"affine_map ?< ?\(([^()]*+)\)(?: ?\[[^\]]*+\])? ?-> ?\((.*)\) ?>")


def iterations(call: Call) -> int:
    """Return the points of the loops. Each loop runs along some axis of an operand."""
    sizes: dict[int, int] = {}
    count = 0
    for position, text in enumerate(call.attr("indexing_maps", list[object]())):
        count, axes = _loops(str(text))
        shape = call.input_shape(position, len(axes)) if axes else ()
        sizes.update({loop: shape[axis] for axis, loop in enumerate(axes) if loop is not None})
    if not count or len(sizes) < count:
        raise Unknown("malformed")
    return prod(sizes.values())


@lru_cache(maxsize=1 << 12)
def _loops(text: str) -> tuple[int, list[int | None]]:
    """Return `(3, [0, None])` for `(i, j, k) -> (i, j + k)`: the loops, and that of each axis."""
    found = _MAP.fullmatch(text)
    if not found:
        raise Unknown("malformed")
    loops, results = (part.replace(" ", "").split(",") if part else [] for part in found.groups())
    numbers = {name: number for number, name in enumerate(loops)}
    return len(loops), list(map(numbers.get, results))


ITERATIONS = Product(iterations)


@lru_cache(maxsize=1 << 12)
def named_product(name: str) -> Product | None:
    """Return how to count a named operation of linalg, if it is a product."""
    if matmul := _MATMUL.fullmatch(name):
        return Product(lambda call: _matmul(call, bool(matmul[1])))
    if convolution := _CONVOLUTION.fullmatch(name):
        # The letters of the filter's axes that the result has too.
        kept = "cm" if convolution[1] else "fg"
        return Product(lambda call: _convolution(call, convolution[2], kept))
    return ITERATIONS if name in ("linalg.contract", "vector.contract") else None


def _matmul(call: Call, is_batched: bool) -> int:
    """The three operands hold M*K, K*N and M*N elements, however their axes are arranged."""
    if "indexing_maps" in call.operation.attrs:
        return iterations(call)
    result = call.input_shape(-1, is_batched)
    batch = max(result[0], 1) if is_batched else 1
    return isqrt(prod(call.input_shape(0)) * prod(call.input_shape(1)) * prod(result) // batch)


def _convolution(call: Call, layout: str | None, kept: str) -> int:
    filter = call.input_shape(1)
    letters = layout or "w" * len(filter)
    if len(letters) != len(filter):
        raise Unknown("malformed")
    summed = [size for letter, size in zip(letters, filter, strict=True) if letter not in kept]
    return prod(call.input_shape(-1)) * prod(summed)


def is_contraction(operation: Operation, body: Graph) -> bool:
    """Return whether a `linalg.generic` with that body is a product."""
    kinds = operation.attrs.get("iterator_types")
    if not isinstance(kinds, list) or "reduction" not in kinds:
        return False
    first_output = len(body.inputs) - len(body.outputs)
    inputs, outputs = set(body.inputs[:first_output]), set(body.inputs[first_output:])
    for step in body.operations:
        if step.type in MULTIPLICATIONS and len(step.inputs) == 2:
            left, right = (_sources(body, factor) & inputs for factor in step.inputs)
            is_summed = any(addend in outputs for _, addend in _additions(body, step))
            if left and right and left != right and is_summed:
                return True
    return False


def is_accumulation(graph: Graph, multiplication: Operation) -> bool:
    """Return whether a loop's body adds this product to what it carries, or loads and stores."""
    for addition, addend in _additions(graph, multiplication):
        load = graph.producer(addend)
        if addend in graph.inputs[1:] and not set(addition.outputs).isdisjoint(graph.outputs):
            return True
        if _is_carried_by_branch(graph, addition, addend):
            return True
        for store in graph.users(addition.outputs[0] or 0) if load and addition.outputs else ():
            if load and load.type.endswith(".load") and store.inputs[1:] == load.inputs:
                return True
    return False


def _is_carried_by_branch(graph: Graph, addition: Operation, addend: int) -> bool:
    """Return whether it adds to a block's argument and hands the sum on. An index is a counter."""
    argument = graph.operand(addend)
    # The arguments of later blocks are inputs that the graph does not list.
    if not argument or argument.role != "input" or addend in graph.inputs:
        return False
    if argument.dtype == "index":
        return False
    users = (user for total in present(addition.outputs) for user in graph.users(total))
    return any("successors" in user.attrs for user in users)


def _additions(graph: Graph, multiplication: Operation) -> Iterator[tuple[Operation, int]]:
    """Yield each addition of the product, with what it is added to."""

    def casts(operand_id: int) -> list[int]:
        users = [user for user in graph.users(operand_id) if user.type in _CASTS]
        return [result for user in users for result in present(user.outputs)]

    for product in reach(present(multiplication.outputs), casts, radius=2):
        for user in graph.users(product):
            if user.type in _ADDITIONS:
                yield from ((user, addend) for addend in present(user.inputs) if addend != product)


def _sources(graph: Graph, operand_id: int | None) -> set[int]:
    """Return the operands that a scalar is made of, in the few steps that dequantising takes."""

    def inputs(result: int) -> list[int]:
        producer = graph.producer(result)
        return present(producer.inputs) if producer else []

    return reach(present([operand_id]), inputs, radius=8)
