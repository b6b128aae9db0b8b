"""The operations that compute numbers, and hold no product."""

from typing import ClassVar, Literal

from irdump.operators.calls import Input, Integer, Integers, Scalar
from irdump.operators.meanings.base import Meaning
from irdump.operators.meanings.windows import Window

FUNCTIONS = frozenset(
    """abs acos acosh add add_scaled and asin asinh atan atan2 atanh cbrt ceil celu clip complex cos
    cosh div elu equal erf erfc exp expm1 floor floor_div fmod gelu gelu_tanh greater greater_equal
    hard_sigmoid hard_swish identity imag is_finite is_inf is_nan leaky_relu less less_equal log
    log10 log1p log2 max min mish mod mul neg not not_equal or pow real reciprocal relu round
    round_away rsqrt selu shift_left shift_right sigmoid sign silu sin sinh softplus softsign sqrt
    square squared_difference sub tan tanh thresholded_relu trunc trunc_div where xor""".split()
)
"""What `Elementwise` computes. These take more than their name says:

    add_scaled(a, b, factor)   clip(x, low, high)          elu(x, alpha)      celu(x, alpha)
    leaky_relu(x, slope)       selu(x, alpha, gamma)       silu(x, beta)      where(mask, a, b)
    hard_sigmoid(x, slope, offset)                         thresholded_relu(x, least)

`mod` has the sign of the divisor and `fmod` that of the dividend. `div` truncates where its result
is an integer. `round` takes halves to the even number. An open end of `clip` is infinite.
"""


class Elementwise(Meaning):
    """Each element of the result comes from the elements at its place, with broadcasting."""

    function: str
    """One of `FUNCTIONS`."""
    arguments: tuple[Scalar, ...] = ()
    """Empty where they are the inputs, in order."""
    vector_axis: int | None = None
    """The axis of the first at which a lower-ranked argument starts, if they do not end alike."""


def of_first(function: str, *arguments: Scalar) -> Elementwise:
    """Return the function of the first input and of those further arguments."""
    return Elementwise(function, (Input(0), *arguments))


class Reduction(Meaning):
    """Combines the elements along some axes."""

    function: str | None
    """`sum`, `mean`, `prod`, `max`, `min`, `any`, `all`, `argmax`, `argmin`, `l1`, `l2`,
    `sum_square`, `log_sum`, `log_sum_exp`, `variance` or `deviation`. None for a subgraph's own."""
    axes: Integers | Literal["all"] = "all"
    keeps_axes: bool = False
    """Whether each stays in the result, with the size 1."""
    correction: Scalar = 0
    """What a variance takes off the count that it divides by."""
    prefers_last: bool = False
    """Whether `argmax` and `argmin` give the last of equal elements."""
    initial: Scalar = None
    """One more element that is combined with the rest."""


class Softmax(Meaning):
    """`exp(scale * x)` over its sum along an axis, or the logarithm of that."""

    axis: Integer = -1
    is_log: bool = False
    scale: float | None = 1.0
    flattens: bool = False
    """Whether all the axes from `axis` on count as one."""


class Normalization(Meaning):
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias`."""

    kind: Literal["batch", "instance", "group", "layer", "rms"]
    """`rms` subtracts no mean."""
    axis: int | None
    """For `layer` and `rms`, the first axis that is averaged over. Otherwise that of features."""
    epsilon: Scalar
    scale: int | None = None
    bias: int | None = None
    statistics: tuple[int, int] | None = None
    """The stored mean and variance, where they are not computed."""
    groups: Integer = None
    addends: tuple[int, ...] = ()
    """The inputs that are added to the first beforehand."""


class Pooling(Meaning):
    """Combines the elements under each place of a window."""

    function: str | None
    """`max`, `mean`, `sum` or `l2`. None for a subgraph's own."""
    window: Window | None = None
    """None where the windows are fitted to `fitted_size`."""
    layout: str = "bf*"
    """As in `Layout`. With `*` alone, the window has every axis."""
    fitted_size: Integers = ()
    """The spatial sizes of the result. Empty for 1 on every axis."""
    counts_padding: bool = False
    """Whether a mean divides by the whole window, where a part of it is padding."""
    initial: Scalar = None
    """One more element that is combined with the rest."""


class Conversion(Meaning):
    """Changes only the element type of its first input."""

    kind: ClassVar[str]


class Cast(Conversion):
    kind = "cast"
    dtype: str | None = None
    """None where only the result says it."""


class Quantization(Conversion):
    """`real = (integer - zero_point) * scale`. With no scale, it is the tensor's or is computed."""

    scale: Scalar = None
    zero_point: Scalar = None
    axis: Integer = None
    """The axis along which several scales lie."""
    block: Integer = 0
    """How many elements along it share a scale, where that is not one."""


class Quantize(Quantization):
    kind = "quantize"
    levels: int | None = None
    """Where it gives floats: so many steps, from the range of inputs 1 and 2 to that of 3 and 4."""
    limits: Integers = ()
    """The lowest and the highest integer, where the operation states them."""


class Dequantize(Quantization):
    kind = "dequantize"
    is_palette: bool = False
    """Whether the integers are positions in the second input, which lists the numbers."""


class Constant(Meaning):
    """Gives the stored contents of its result, or else `value` in every place."""

    value: Scalar = None
    shape: Integers = None
    """None where the result, or an input that it is to be like, has it."""


class Range(Meaning):
    """Counts from `start` to before `stop`. With no `stop`, it counts along the result's `axis`."""

    start: Scalar = 0
    stop: Scalar = None
    step: Scalar = 1
    axis: int | None = 0


class ShapeOf(Meaning):
    """Reads the shape of its input, and none of its elements."""

    gives: Literal["sizes", "size", "count", "rank"] | None = "sizes"
    """The sizes from `start` to before `end`, the size at `start`, the elements or the axes."""
    start: Integer = 0
    end: int | None = None
