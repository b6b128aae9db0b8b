"""The products of linalg, and those that are lowered to vectors or to scalar loops.

A `linalg.generic` is a product if it reduces, and its body adds a product of two different inputs
to an output. It then costs one multiply-accumulate at each point of its loops:

    (i, j, k) -> (i, k), (k, j), (i, j)        out += a * b        i * j * k
"""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from math import prod

from irdump.model import Graph, Operation
from irdump.model.index import present
from irdump.model.walks import reach
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Rule
from irdump.operators.meanings import Contraction, Convolution, Formula, Layout, Meaning

MULTIPLICATIONS = ("arith.mulf", "arith.muli", "complex.mul")

_ADDITIONS = ("arith.addf", "arith.addi", "complex.add")
_CASTS = ("arith.extf", "arith.extsi", "arith.extui", "arith.truncf", "arith.trunci")
_MATMUL = re.compile(
    r"linalg\.(?:quantized_)?(?:batch_)?(reduce_)?(matmul|matvec|vecmat|mmt4d|dot)(?:_transpose_([ab]))?"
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
    match = _MAP.fullmatch(text)
    if not match:
        raise Unknown("malformed")
    loops, results = (part.replace(" ", "").split(",") if part else [] for part in match.groups())
    numbers = {name: number for number, name in enumerate(loops)}
    return len(loops), list(map(numbers.get, results))


ITERATIONS = Formula(iterations)


@lru_cache(maxsize=1 << 12)
def named_product(name: str) -> Rule | None:
    """Return the rule for a named operation of linalg, if it is a product."""
    if matmul := _MATMUL.fullmatch(name):
        axes = (-3, -1) if matmul[2] == "mmt4d" else (-2,) if matmul[3] == "a" else (-1,)
        return partial(_matmul, (0, *axes) if matmul[1] else axes)
    if convolution := _CONVOLUTION.fullmatch(name):
        # The filter's letters, as `Layout` has them. A depthwise one has a group for each channel.
        letters = str.maketrans("fmcdhw", "oog012" if convolution[1] else "ooi012")
        layout = Layout(None, (convolution[2] or "*").translate(letters), None)
        return Convolution(layout, groups=None, result=-1, residual=-1)
    return ITERATIONS if name in ("linalg.contract", "vector.contract") else None


def _matmul(axes: tuple[int, ...], call: Call) -> Meaning:
    """The last input is what the product is added to, and has the shape of the result."""
    if "indexing_maps" in call.operation.attrs:
        return ITERATIONS
    return Contraction(contracted=(axes, None), bias=-1, result=-1)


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
