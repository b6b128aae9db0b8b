"""What each kind of node computes. irdump needs this for constants, and its tests for the rest."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from irdump.decoding.arrays import numbers
from irdump.model import Operand, element_count
from irdump.model.walks import postorder
from irdump.transforms.normal.functions import FUNCTIONS
from irdump.transforms.normal.nodes import STORED, Array, Node, NoNormalForm, View, family
from irdump.transforms.normal.strides import composed, reach

# A few bytes can ask for a constant of any size, so it may be only so much larger than its weights.
_FREE_ELEMENTS, _MOST_GROWTH = 1 << 26, 16
_DEEPEST_PART = 12


class Evaluator:
    """Keeps what it has read and computed, so it should not outlive a comparison of two tensors."""

    def __init__(self, given: dict[Node, Array] | None = None) -> None:
        self._arrays = given or {}

    def numbers(self, view: View, depth: int = 0) -> Array:
        """Return the view's elements. Of a large element-wise node, only those are computed."""
        node = view.node
        is_part = node.array is None and node not in self._arrays and view.size < node.count
        if is_part and node.kind in FUNCTIONS and depth < _DEEPEST_PART:
            parts = [part for operand in node.operands if (part := through(view, operand))]
            if len(parts) == len(node.operands):
                arrays = [self.numbers(part, depth + 1) for part in parts]
                return _scaled(_computed(node, arrays), view)
        return _viewed(self.flat(node), view)

    def flat(self, node: Node) -> Array:
        """Return all the elements of a node."""
        arrays = self._arrays

        def lacking(node: Node) -> list[Node]:
            is_known = node.array is not None or node in arrays
            return [] if is_known else [operand.node for operand in node.operands]

        for step in postorder([node], lacking):
            if step.array is not None:
                arrays[step] = step.array
            elif step.kind == STORED:
                if step not in arrays:
                    arrays[step] = numbers(step.weights[0]).reshape(-1)
            elif step not in arrays:
                check_size(max([step.count, *[view.size for view in step.operands]]), step.weights)
                operands = [_viewed(arrays[view.node], view) for view in step.operands]
                arrays[step] = _computed(step, operands).reshape(-1)
        return arrays[node]


def check_size(count: float, weights: Sequence[Operand] = ()) -> None:
    """Raise `NoNormalForm` for a constant that is too large to compute from those weights."""
    stored = sum(element_count(weight.shape) or 0 for weight in weights)
    if count > max(_FREE_ELEMENTS, _MOST_GROWTH * stored):
        raise NoNormalForm("a constant is too large to compute")


def through(view: View, operand: View) -> View | None:
    """Return the part of a flat operand that goes into the view, where strides can say it."""
    layout = composed(view.offset, view.axes, operand.runs)
    return layout and operand._replace(offset=operand.offset + layout[0], axes=layout[1])


def numpy_type(dtype: str) -> Any:
    """Return the type that numbers are computed in."""
    wide = {"bool": np.bool_, "int": np.int64, "float": np.float32}
    return np.float64 if dtype == "f64" else wide[family(dtype)]


def _viewed(flat: Array, view: View) -> Array:
    if not view.size:
        return np.zeros(view.shape, numpy_type(view.dtype))
    runs = [run for axis in view.axes for run in axis]
    low, high = reach(runs)
    if view.offset + low < 0 or view.offset + high >= flat.size:
        raise NoNormalForm("it reaches outside a tensor")
    strides = [stride * flat.strides[0] for _, stride in runs]
    array = as_strided(flat[view.offset :], [size for size, _ in runs], strides, writeable=False)
    return _scaled(array.reshape(view.shape), view)


def _scaled(array: Array, view: View) -> Array:
    with np.errstate(all="ignore"):
        array = array.astype(numpy_type(view.dtype), copy=False)
        return array if view.factor == 1 else np.asarray(array * array.dtype.type(view.factor))


def _computed(node: Node, operands: list[Array]) -> Array:
    function = FUNCTIONS.get(node.kind) or _KINDS[node.kind]
    with np.errstate(all="ignore"):
        return np.asarray(function(*operands, **dict(node.attrs)), numpy_type(node.dtype))


def _narrow(array: Array, to: str) -> Any:
    if to != "bf16":
        return array.astype(f"{to[0]}{int(to[1:]) // 8}")
    bits = array.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def _contract(left: Array, right: Array) -> Any:
    """The operands are `[batch, rows, summed]` and `[batch, summed, columns]`."""
    # For one row, BLAS would keep every core spinning for work that waits on memory.
    return np.einsum("bms,bsn->bmn", left, right) if left.shape[1] == 1 else left @ right


def _softmax(rows: Array) -> Any:
    powers = np.exp(rows - rows.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def _log_softmax(rows: Array) -> Any:
    lowered = rows - rows.max(1, keepdims=True)
    return lowered - np.log(np.exp(lowered).sum(1, keepdims=True))


def _under_windows(image: Array, fill: Any, **window: Any) -> Iterator[tuple[Any, Array]]:
    """Yield each place in the window, and the elements that come to lie there as it slides."""
    size, padding = window["size"], window["padding"]
    lead = image.ndim - len(size)
    image = _pad(image, fill, (*[(0, 0)] * lead, *padding), (*[1] * lead, *window["spacing"]))
    for place in product(*map(range, size)):
        spans = zip(
            image.shape[lead:], place, size, window["dilation"], window["stride"], strict=True
        )
        cuts: list[Any] = [
            slice(at * dilation, length - (count - 1 - at) * dilation, stride)
            for length, at, count, dilation, stride in spans
        ]
        yield place, image[(..., *cuts)]


def _pad(array: Array, fill: Any, padding: Any, spacing: Any) -> Array:
    """The amounts are for the leading axes."""
    sizes = [(size - 1) * step + 1 for size, step in zip(array.shape, spacing, strict=False)]
    wide = [
        size + max(low, 0) + max(high, 0) for size, (low, high) in zip(sizes, padding, strict=True)
    ]
    padded = np.full((*wide, *array.shape[len(wide) :]), fill, array.dtype)
    spans = zip(padding, sizes, spacing, strict=True)
    inside = [slice(max(low, 0), max(low, 0) + size, step) for (low, _), size, step in spans]
    padded[tuple(inside)] = array
    ends = zip(padding, wide, strict=True)
    return padded[(*[slice(-min(low, 0), size + min(high, 0)) for (low, high), size in ends],)]


def _convolve(image: Array, weight: Array, groups: int, **window: Any) -> Any:
    """The image is `[batch, features, ...]`, and the weight `[outputs, inputs, ...]`."""
    grouped = weight.reshape(groups, -1, *weight.shape[1:])
    total: Any = 0
    for place, part in _under_windows(image, 0, **window):
        total = total + grouped[(..., *place)] @ part.reshape(
            len(image), groups, weight.shape[1], -1
        )
    return total


def _pool(combine: Any, rows: Array, fill: Any, **window: Any) -> Any:
    return reduce(combine, (part for _, part in _under_windows(rows, fill, **window)))


def _lowest(array: Array) -> Any:
    return -np.inf if array.dtype.kind == "f" else np.iinfo(np.int64).min


def _scatter(data: Array, updates: Array, *coordinates: Array, reduction: str) -> Array:
    result = data.copy()
    if reduction == "replace":
        result[coordinates] = updates
    else:
        _COMBINATIONS[reduction].at(result, coordinates, updates)
    return result


def _ranked(rows: Array, k: int, is_largest: bool) -> Array:
    return np.argsort(-rows if is_largest else rows, 1, kind="stable")[:, :k]


def _position(find: Callable[..., Any]) -> Callable[..., Any]:
    return lambda rows, prefers_last: (
        rows.shape[1] - 1 - find(rows[:, ::-1], 1) if prefers_last else find(rows, 1)
    )


def _along_rows(combine: Any) -> Callable[..., Any]:
    return lambda rows: combine(rows, 1)


def _unpacked(array: Array) -> Any:
    return array.reshape(-1)[0]


_COMBINATIONS: dict[str, Any] = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "all": np.logical_and,
}
_KINDS: dict[str, Callable[..., Any]] = {
    "copy": lambda array: array,
    "power": lambda array, exponent: array**exponent,
    "narrow": _narrow,
    "contract": _contract,
    "convolve": _convolve,
    "max_pool": lambda rows, **window: _pool(np.maximum, rows, _lowest(rows), **window),
    "sum_pool": lambda rows, **window: _pool(np.add, rows, 0, **window),
    # Each of these works along the rows of a matrix.
    **{f"reduce_{name}": _along_rows(each.reduce) for name, each in _COMBINATIONS.items()},
    "argmax": _position(np.argmax),
    "argmin": _position(np.argmin),
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "cumsum": _along_rows(np.cumsum),
    "cumprod": _along_rows(np.cumprod),
    "top_k": lambda rows, **how: np.take_along_axis(rows, _ranked(rows, **how), 1),
    "top_k_indices": _ranked,
    "concatenate": lambda *parts: np.concatenate(parts),
    "pad": lambda array, fill, padding, spacing: _pad(array, _unpacked(fill), padding, spacing),
    # The data has an axis for each tensor of coordinates, and then one for all the rest.
    "gather": lambda data, *coordinates: data[coordinates],
    "scatter": _scatter,
}
