"""The functions of `Elementwise`, on numpy arrays."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irdump.transforms.normal.nodes import Array

Function = Callable[..., Any]


def _each(function: Callable[[float], float]) -> Function:
    """Return a function that numpy lacks."""
    vectorized = np.frompyfunc(function, 1, 1)
    return lambda x: np.asarray(vectorized(x), x.dtype)


_erfc = _each(math.erfc)


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _softplus(x: Array) -> Any:
    return np.logaddexp(x, 0)


def _elu(x: Array, alpha: Any) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(x))


def _gelu_tanh(x: Array) -> Any:
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def _trunc_div(a: Array, b: Array) -> Any:
    return np.trunc(a / b) if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _logical(bitwise: Function, logical: Function) -> Function:
    return lambda *given: (bitwise if given[0].dtype.kind == "i" else logical)(*given)


_NUMPYS = """abs acos=arccos acosh=arccosh add asin=arcsin asinh=arcsinh atan=arctan atan2=arctan2
    atanh=arctanh cbrt ceil cos cosh div=true_divide equal exp expm1 floor floor_div=floor_divide
    fmod greater greater_equal is_finite=isfinite is_inf=isinf is_nan=isnan less less_equal log
    log10 log1p log2 max=maximum min=minimum mod mul=multiply neg=negative not_equal pow=power
    reciprocal round=rint shift_left=left_shift shift_right=right_shift sign sin sinh sqrt square
    sub=subtract tan tanh trunc where"""

FUNCTIONS: dict[str, Function] = {
    **{
        name: getattr(np, spelling or name)
        for name, _, spelling in (entry.partition("=") for entry in _NUMPYS.split())
    },
    "add_scaled": lambda a, b, factor: a + factor * b,
    "and": _logical(np.bitwise_and, np.logical_and),
    "celu": lambda x, alpha: alpha * _elu(x / alpha, 1),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "elu": _elu,
    "erf": _each(math.erf),
    "erfc": _erfc,
    "gelu": lambda x: x * _erfc(x * -math.sqrt(0.5)) / 2,
    "gelu_tanh": _gelu_tanh,
    "hard_sigmoid": lambda x, slope, offset: np.clip(x * slope + offset, 0, 1),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "identity": lambda x: x,
    "leaky_relu": lambda x, slope: np.where(x > 0, x, slope * x),
    "mish": lambda x: x * np.tanh(_softplus(x)),
    "not": _logical(np.invert, np.logical_not),
    "or": _logical(np.bitwise_or, np.logical_or),
    "relu": lambda x: np.maximum(x, 0),
    "round_away": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "selu": lambda x, alpha, gamma: gamma * _elu(x, alpha),
    "sigmoid": _sigmoid,
    "silu": lambda x, beta=1: x * _sigmoid(beta * x),
    "softplus": _softplus,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "squared_difference": lambda a, b: np.square(a - b),
    "thresholded_relu": lambda x, least: np.where(x < least, 0, x),
    "trunc_div": _trunc_div,
    "xor": _logical(np.bitwise_xor, np.logical_xor),
}
