"""The operations that multiply and accumulate, and how many times each does.

Sizes are taken from the result wherever it has them, which covers broadcasting, strides, padding
and packed weights.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from irdump.operators.calls import Call, Integer, Port, Unknown
from irdump.operators.expressions import Size, least, product, simplest
from irdump.operators.meanings.base import Meaning
from irdump.operators.meanings.einsum import einsum_macs
from irdump.operators.meanings.windows import (
    CHANNELS_FIRST,
    Layout,
    Window,
    labelled,
)

Axes = tuple[int, ...]


class Product(Meaning):
    """An operation that has multiply-accumulates."""

    @property
    def factors(self) -> tuple[int, ...]:
        """The positions of the inputs that are multiplied. Their types give its precision."""
        return (0, 1)

    def macs(self, call: Call) -> Size:
        """Return the multiply-accumulates of one run, or raise `Unknown`."""
        raise NotImplementedError


class Packing(NamedTuple):
    """A weight whose bytes hold a row of narrow integers for each column, low bits first."""

    bits: int | None
    block: int | None
    """How many elements of a row share a scale."""
    scales: int
    zero_points: int | None
    """None for the middle of the range."""


class Contraction(Product):
    """`scale * left x right + bias_scale * bias`: a matrix product or a linear layer."""

    left: int = 0
    right: int | None = 1
    """None where the operation keeps its weight to itself."""
    contracted: tuple[Axes | None, Axes | None] = ((-1,), (-2,))
    """The axes of each side that are summed over. None for a side that is packed or flattened."""
    batch: tuple[Axes, Axes] | None = None
    """The axes that both sides and the result share. None for the leading ones, broadcast."""
    bias: int | None = None
    scale: float | None = 1.0
    bias_scale: float | None = 1.0
    result: Port = None
    packing: Packing | None = None

    @property
    def factors(self) -> tuple[int, ...]:
        return _inputs(self.left, self.right)

    def macs(self, call: Call) -> Size:
        """Each element of the result sums over the contracted axes of either side."""
        depths: list[Size] = []
        for side, axes in zip((self.left, self.right), self.contracted, strict=True):
            # Of two sizes in symbols, the second may be the plainer.
            if side is not None and axes is not None and not any(type(at) is int for at in depths):
                if depths and not call.stated_shape(side):
                    continue
                shape = call.shape(side)
                if not all(-len(shape) <= axis < len(shape) for axis in axes):
                    raise Unknown("malformed")
                depths.append(product(map(shape.__getitem__, set(axes))))
        if depths:
            return product(call.shape(self.result)) * simplest(*depths)
        # However the left side lies, each of its elements meets each column.
        return product(call.shape(self.left, 1)) * call.shape(self.result, 1)[-1]


class Einsum(Product):
    """Sums products of two or more inputs, as `ij,jk->ik` says."""

    equation: str
    operands: tuple[int, ...]
    path: tuple[int, ...] = ()
    """The pairs in the order in which they are multiplied, where that was optimised."""

    @property
    def factors(self) -> tuple[int, ...]:
        return self.operands[:2]

    def macs(self, call: Call) -> Size:
        return einsum_macs(self.equation, list(map(call.shape, self.operands)), self.path)


class Convolution(Product):
    """Slides a weight over an image. A gradient has the port None at the tensor that it is for."""

    layout: Layout = CHANNELS_FIRST
    window: Window | None = None
    groups: int | None = 1
    is_transposed: bool = False
    """Whether each element of the image is spread over a window of the result."""
    output_padding: tuple[int, ...] | None = ()
    image: Port = 0
    weight: Port = 1
    result: Port = None
    bias: int | None = None
    residual: int | None = None
    """An input that is added to the result, ahead of the activation."""
    is_reversed: bool = False
    """Whether the weight is flipped along spatial axes before it is slid."""
    may_spread: bool = False
    """Whether the dialect writes a transposed one like this too, with holes and wide padding."""

    @property
    def factors(self) -> tuple[int, ...]:
        return _inputs(self.image, self.weight, self.result)[:2]

    def macs(self, call: Call) -> Size:
        """Each element of the result, or of a transposed one's image, meets one filter."""
        if self.may_spread:
            return self._macs_either_way(call)
        port, labels, shared = (self.result, self.layout.result, "og")
        if self.is_transposed:
            port, labels, shared = (self.image, self.layout.image, "ig")
        shape, weight = call.shape(port, 1), call.shape(self.weight, 1)
        if self.layout.weight is None:
            return _without(labelled(labels, shape), "f") * product(weight)
        return product(shape) * _without(labelled(self.layout.weight, weight), shared)

    def _macs_either_way(self, call: Call) -> Size:
        """Each axis counts as an ordinary or as a transposed convolution, whichever is less."""
        shapes = map(call.shape, (self.image, self.weight, self.result))
        tensors = list(map(labelled, self.layout, shapes))
        spatial = [
            [size for label, size in sorted(axes, key=itemgetter(0)) if label.isdigit()]
            for axes in tensors
        ]
        holes = self.window and self.window.image_dilations
        spatial.append(list(holes or [1] * len(spatial[0])))
        ranks = {len(part) for part in self.window or () if isinstance(part, tuple) and part}
        if holes is None or len(ranks.union(map(len, spatial))) > 1 or min(holes, default=1) < 1:
            raise Unknown("malformed")
        total = product(size for label, size in tensors[1] if label == "i")
        total *= product(size for label, size in tensors[2] if not label.isdigit())
        for image, kernel, result, spread in zip(*spatial, strict=True):
            total *= least(result * -(-kernel // spread), image * kernel)
        return total


class Attention(Product):
    """`softmax(scale * query x key + mask) x value`. No mask lowers its count."""

    query: int = 0
    key: int = 1
    """The query's position again, where one input holds all three."""
    value: int = 2
    key_axis: int = -2
    """The axis along which the keys follow one another."""
    past: int | None = None
    """A cache of earlier keys, `[..., length, width]`, which the new ones are added to.

    That of the values is the next input or, with a `projection`, the other half of this one.
    """
    gives_cache: bool = False
    """Whether the further results are the next step's cache."""
    last_keys: int | None = None
    """For each item of the batch, where its last new key goes. Without it, after all the cache."""
    total_keys: Integer = None
    """With `last_keys`, the length that the cache grows to if it is shorter."""
    angles: int | None = None
    """The cosines of each place, by which queries and new keys are turned. The sines follow."""
    interleaves: bool = False
    """Whether neighbours are turned together, and not the two halves of a head."""
    keys: int | None = None
    """How many keys each query meets, where the operation states it."""
    projection: int | None = None
    """A weight that first makes the queries, keys and values out of the one input."""
    bias: int | None = None
    """What is added to the queries, the keys and the values, end to end."""
    mask: int | None = None
    """Added to the scores, or true where a key counts."""
    padding: int | None = None
    """For each item of the batch, ones for the keys that count, or else their number."""
    padding_score: float | None = None
    """What is added to the scores of the other keys."""
    is_causal: bool = False
    scale: float | None = None
    """None for the inverse root of a head's width."""
    heads: tuple[int | None, int | None] | None = None
    """The heads of the queries and of the keys, where no axis holds them."""
    is_gradient: bool = False
    """Whether this is the backward pass, which takes the result's gradient at `result`."""
    result: Port = None

    @property
    def factors(self) -> tuple[int, ...]:
        return (self.query, self.key if self.projection is None else self.projection)

    def macs(self, call: Call) -> Size:
        """Each element of the queries, and then of the result, meets each key."""
        query, result = call.shape(self.query, 2), call.shape(self.result, 1)
        queries = product(result if self.key == self.query else query)
        projected: Size = 0
        if self.projection is not None:
            weight = call.shape(self.projection, 2)
            projected = product(query[:-1]) * product(weight)
            # Queries and keys are equally wide, and the values are as wide as the result.
            queries = product(query[:-1]) * ((weight[-1] - result[-1]) // 2)
        # The backward pass makes the scores again, and takes two gradients of each product.
        per_key = (
            3 * queries + 2 * product(result) if self.is_gradient else queries + product(result)
        )
        return projected + per_key * self._key_count(call)

    def _key_count(self, call: Call) -> Size:
        if self.keys is not None:
            return self.keys
        new = call.shape(self.key, max(-self.key_axis, self.key_axis + 1))[self.key_axis]
        return new + (0 if self.past is None else call.shape(self.past, 2)[-2])


class Cells(NamedTuple):
    """Where the tensors of a recurrence are.

    Each list of tensors, laid end to end, has every gate of every direction of every layer.
    """

    gates: str
    """Their order: of `ifco` for an LSTM, `rzn` for a GRU, and `h` for a plain cell."""
    weights: tuple[int, ...]
    recurrent: tuple[int, ...]
    biases: tuple[int, ...]
    """A direction may have two runs of gates: for its input, and for its state."""
    states: tuple[int | None, ...]
    """The first hidden state, and an LSTM's first cell state. None for zeros."""
    result_axes: str = "t b dh"
    """Time, batch, direction and hidden width. The letters of one word share an axis."""
    state_axes: str = "d b h"
    """Those of the states, which are the results after the first."""
    lengths: int | None = None
    function: str = "tanh"
    """That of a plain cell."""
    resets_late: bool = True
    """Whether a GRU's reset gate comes after the product with its state."""


class Recurrence(Product):
    """Runs a cell over the vectors of its first input."""

    cell: str | None
    """`lstm`, `gru`, `rnn` or `svdf`."""
    weights: tuple[int, ...]
    """The matrices of all its gates, directions and layers."""
    direction: str | None = "forward"
    """Or `reverse`, or `bidirectional`."""
    time_axis: int | None = None
    """None for a single step, or where the operation does not say."""
    cells: Cells | None = None
    """None where the cell is not the usual one."""

    @property
    def factors(self) -> tuple[int, ...]:
        return (0, *self.weights[:1])

    def macs(self, call: Call) -> Size:
        """Each vector meets each weight once."""
        if not self.weights:
            raise Unknown("malformed")
        weights = sum(product(call.shape(position, 2)) for position in self.weights)
        return product(call.shape(0, 1)[:-1]) * weights


class Formula(Product):
    """A rare product that brings a count of its own."""

    count: Callable[[Call], Size]
    multiplied: tuple[int, ...] = (0, 1)

    @property
    def factors(self) -> tuple[int, ...]:
        return self.multiplied

    def macs(self, call: Call) -> Size:
        if isinstance(count := self.count(call), int) and count < 0:
            raise Unknown("malformed")
        return count


class Uncounted(Product):
    """A product that the file says too little about. `reason` is as for `Unknown`."""

    reason: str = "operator"
    multiplied: tuple[int, ...] = (0, 1)

    @property
    def factors(self) -> tuple[int, ...]:
        return self.multiplied

    def macs(self, call: Call) -> Size:
        raise Unknown(self.reason)


def matrix_product(call: Call) -> Contraction:
    """Return the meaning of `[..., M, K] x [..., K, N]` where no attribute tells of transposes."""
    left, right, result = map(call.stated_shape, (0, 1, None))
    if len(right) == 1:
        return Contraction(contracted=(None, (-1,)))
    is_transposed = len(left) > 1 and len(result) > 1 and left[-2] != result[-2]
    return Contraction(contracted=((-2 if is_transposed else -1,), None))


def matrix_axes(
    call: Call, is_left_transposed: object, is_right_transposed: object, right: int = 1
) -> tuple[Axes, Axes]:
    """Return the contracted axes of a matrix product. A vector has only one to offer."""
    left_axis = -2 if is_left_transposed and len(call.stated_shape(0)) != 1 else -1
    right_axis = -1 if is_right_transposed or len(call.stated_shape(right)) == 1 else -2
    return (left_axis,), (right_axis,)


def _inputs(*ports: Port) -> tuple[int, ...]:
    return tuple([port for port in ports if isinstance(port, int)])


def _without(axes: list[tuple[str, Size]], labels: str) -> Size:
    """Return the product of the sizes of the axes that have none of those labels."""
    return product([size for label, size in axes if label not in labels])
