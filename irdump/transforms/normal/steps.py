"""One operation on its way into the normal form: its tensors and numbers, and its functions."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import inf

from irdump.model import true_shape
from irdump.model.dtypes import code_bits
from irdump.operators.calls import Call, Input, Integer, Integers, Scalar
from irdump.transforms.normal.algebra import promoted
from irdump.transforms.normal.arrangements import Arrangements
from irdump.transforms.normal.curves import Curves, recognised
from irdump.transforms.normal.functions import FUNCTIONS
from irdump.transforms.normal.nodes import (
    ODD_TYPE,
    NoNormalForm,
    View,
    check_type,
    family,
    significant_bits,
)

UNSTATED = "the file does not say all that it does"
NOT_KNOWN = "irdump does not know what it computes"
PARTLY_KNOWN = "irdump does not know all that it computes"

_PREDICATES = "equal less is_finite is_inf is_nan".split()
_COMMUTATIVE = "and or xor equal max min".split()
_OF_INTEGERS = """abs add add_scaled and ceil clip floor floor_div fmod identity max min mod mul neg
    not or pow relu round shift_left shift_right sign square sub trunc trunc_div where xor equal
    not_equal less less_equal greater greater_equal div""".split()
_EXPONENTS = {"square": 2.0, "sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1.0}


class Terms(Arrangements):
    """Adds the functions of `Elementwise` and the casts."""

    def __init__(self) -> None:
        super().__init__()
        self.unquantized: dict[tuple[View, View, View], View] = {}
        """What was quantised to those integers, with that scale and that zero point."""
        self._curves = Curves()

    def apply(self, function: str, *given: View | float) -> View:
        """Return the function of those tensors and numbers."""
        if function not in FUNCTIONS:
            raise NoNormalForm("irdump does not compute with complex numbers")
        views = [
            view if isinstance(view, View) else self.scalar(view, _type_of(view)) for view in given
        ]
        if len(views) != 2 and function in ("add", "max", "min"):
            return reduce(partial(self.apply, function), views)
        if function not in _OF_INTEGERS and not views[0].is_float:
            views[0] = views[0].typed("f32")
        result = self._spelled(function, views)
        return result if result.is_constant else self._as_curve(function, views, result)

    def _as_curve(self, function: str, views: list[View], result: View) -> View:
        """Return the result as one known function, if it ends a chain that amounts to that."""
        numbers = [self.uniform(view) for view in views]
        if any(view.is_constant and at is None for view, at in zip(views, numbers, strict=True)):
            return result
        arguments = [view if at is None else at for view, at in zip(views, numbers, strict=True)]
        if any(isinstance(view, View) and view.shape != result.shape for view in arguments):
            return result
        samples = self._curves.follow(function, arguments)
        earlier = {
            root: values for root, values in samples.items() if [root] != views[:1] or views[1:]
        }
        if result.is_float and (curve := recognised(earlier)):
            constants = [self.scalar(argument) for argument in curve.arguments]
            whole = self._spelled(curve.function, [curve.root, *constants])
            whole.node.origins = whole.node.origins or result.node.origins
            result = whole.times(curve.factor)
        self._curves.keep(result, samples)
        return result

    def _spelled(self, function: str, views: list[View]) -> View:
        """Return the function in terms of the fewest others."""
        x, dtype = views[0], promoted(views)
        is_float, number = family(dtype) == "float", self.uniform(views[-1])
        minus_one = self.scalar(-1, "i64")
        match function, views:
            case "identity", _:
                return x
            case "add", [_, y]:
                return self.add(x, y)
            case "sub", [_, y]:
                return self.add(x, self.mul(y.typed(dtype), minus_one))
            case "add_scaled", [_, y, factor]:
                return self.add(x, self.mul(y, factor))
            case "mul", [_, y]:
                return self.mul(x, y)
            case "neg", _:
                return self.mul(x, minus_one)
            case "div", [_, y] if not is_float:
                return self.pointwise("trunc_div", views, dtype)
            case "div", [_, y] if x.is_constant and y.is_constant:
                return self.pointwise("div", [x.typed(dtype), y.typed(dtype)], dtype)
            case "div", [_, y]:
                inverse = self.scalar(1 / number) if number else self.power(y.typed(dtype), -1)
                return self.mul(x, inverse)
            case "square", _:
                return self.mul(x, x)
            case "sqrt" | "rsqrt" | "reciprocal", _:
                return self.power(x, _EXPONENTS[function])
            case "pow", _ if is_float and number is not None:
                return self.power(self.alike(views)[0].typed(dtype), number)
            case "squared_difference", _:
                return self.power(self._spelled("sub", views), 2)
            case "log", _:
                return self.logarithm(x)
            case "log1p", _:
                return self.logarithm(self.add(x, self.scalar(1)))
            case "expm1", _:
                return self.add(self.pointwise("exp", [x], dtype), minus_one)
            case "relu", _:
                return self._spelled("max", [x, self.scalar(0, dtype)])
            case "clip", [_, low, high]:
                for kind, bound, neutral in (("max", low, -inf), ("min", high, inf)):
                    if self.uniform(bound) != neutral:
                        x = self._spelled(kind, [x, bound.typed(x.dtype)])
                return x
            case "max" | "min", _ if is_float:
                x, y = self.ordered(*views)
                if (limit := self.uniform(y)) is None or x.is_constant:
                    return self.pointwise(function, [x, y], dtype)
                return self.clip(x, *((limit, inf) if function == "max" else (-inf, limit)))
            case "hard_sigmoid", [_, slope, offset]:
                return self.clip(self.add(self.mul(x, slope), offset), 0, 1)
            case "leaky_relu", [_, slope] if number is None:
                return self.where(
                    self._spelled("greater", [x, self.scalar(0)]), x, self.mul(x, slope)
                )
            case "leaky_relu", _ if number in (0, -1):
                return self._spelled("abs" if number else "relu", [x])
            case "thresholded_relu", _:
                return self.where(self._spelled("less", views), self.scalar(0), x)
            case "selu", [_, alpha, gamma]:
                return self.mul(self._spelled("elu", [x, alpha]), gamma)
            case "celu", [_, alpha]:
                return self.mul(
                    self._spelled("elu", [self._spelled("div", views), self.scalar(1)]), alpha
                )
            case "silu", [_, beta] if number != 1:
                return self.mul(x, self._spelled("sigmoid", [self.mul(x, beta)]))
            case "silu", _:
                return self.pointwise("silu", [x], dtype)
            case "where", [_, one, other]:
                return self.where(self.cast(x, "bool"), one, other)
            case "not", _:
                return self.negation(x)
            case "not_equal", _:
                return self.negation(self._spelled("equal", views))
            case "greater" | "less_equal" | "greater_equal", [_, y]:
                # Only NaN makes `a <= b` differ from `not b < a`.
                less = self._spelled("less", [x, y] if function == "greater_equal" else [y, x])
                return less if function == "greater" else self.negation(less)
            case "ceil" | "floor" | "round" | "trunc", _ if not is_float:
                return x
        if function in _COMMUTATIVE:
            views = self.ordered(*views)
            if dtype == "bool" and self.uniform(views[1]) == {"and": 1, "or": 0}.get(function, 2):
                return views[0]
        operands = [self.compacted(view).typed(dtype) for view in views]
        return self.pointwise(function, operands, "bool" if function in _PREDICATES else dtype)

    def cast(self, x: View, dtype: str) -> View:
        """Return the view in another type. A cast that only rounds makes no node."""
        old, new, bits = family(x.dtype), family(dtype), code_bits(dtype) or 64
        check_type(dtype)
        if new == "bool" and old != "bool":
            if x.node.dtype == "bool" and x.factor:
                return x.unit().typed(dtype)
            return self._spelled("not_equal", [x, self.scalar(0, x.dtype)])
        if new == "int" and old == "float":
            is_integer = family(x.node.dtype) != "float" and x.factor == 1
            x = x if is_integer else self.pointwise("trunc", [x], "i64")
        is_narrowed = new == "int" and old != "bool" and bits < 32 and x.dtype != dtype
        is_rounded = new == old == "float" and significant_bits(dtype) < significant_bits(x.dtype)
        if is_narrowed or (x.is_constant and is_rounded and dtype != "f32"):
            if dtype not in ("i8", "u8", "i16", "u16", "f16", "bf16"):
                raise NoNormalForm(ODD_TYPE)
            x = self.pointwise("narrow", [x], dtype, (("to", dtype),))
        return x.typed(dtype)


def _type_of(number: float) -> str:
    return "bool" if isinstance(number, bool) else "i64" if isinstance(number, int) else "f32"


class Step:
    """Every accessor raises `NoNormalForm` for what the record leaves open."""

    def __init__(self, terms: Terms, call: Call, read: Callable[[int], View]) -> None:
        self.terms, self.call, self._read = terms, call, read
        self.tensors: dict[int, View] = {}
        """The inputs that have been asked for."""
        self.facts: dict[str, object] = {}
        """What a report calls the operation's settings, by name."""
        self.rounding: tuple[str, tuple[float, ...]] | None = None
        """The type, and the scales and zero points, that it quantises its result to."""

    def tensor(self, position: object) -> View:
        if not isinstance(position, int) or self.call.input(position) is None:
            raise NoNormalForm(UNSTATED)
        if position not in self.tensors:
            self.tensors[position] = self._read(position)
        return self.tensors[position]

    def every_tensor(self) -> list[View]:
        return list(map(self.tensor, range(len(self.call.operation.inputs))))

    def value(self, scalar: Scalar) -> View:
        if isinstance(scalar, int | float):
            return self.terms.scalar(scalar, _type_of(scalar))
        return self.tensor(scalar and scalar.position)

    def numbers(self, given: Sequence[Scalar] | Input | None) -> list[float]:
        entries = [given] if given is None or isinstance(given, Input) else given
        listed: list[float] = []
        for entry in entries:
            if isinstance(entry, int | float):
                listed.append(entry)
            else:
                listed += self.terms.known(self.value(entry)).reshape(-1).tolist()
        return listed

    def number(self, given: Scalar) -> float:
        [number] = self.numbers([given])
        return number

    def integers(self, given: Integers) -> list[int]:
        return list(map(int, self.numbers(given)))

    def integer(self, given: Integer | float) -> int:
        return int(self.number(given))

    def axes(self, given: Integers, rank: int) -> list[int]:
        """Return the axes, counted from the front. A scalar has the axis 0 here."""
        return [range(rank or 1)[axis] for axis in self.integers(given)]

    def axis(self, given: Integer, rank: int) -> int:
        return range(rank or 1)[self.integer(given)]

    def result_shape(self, position: int = 0) -> list[int]:
        """Return the stated shape of a result, with -1 for each size that is no number."""
        result = self.call.output(position)
        if result is None or (shape := true_shape(result)) is None:
            raise NoNormalForm("the file does not state the shape of its result")
        return [size if isinstance(size, int) else -1 for size in shape]

    def result_dtype(self, default: str | None = None) -> str:
        """Return the stated type of the first result. A quantised one stands for floats."""
        result = self.call.output()
        dtype = "f32" if result and result.quantization else (result and result.dtype) or default
        if not dtype:
            raise NoNormalForm("the file does not state the type of its result")
        return dtype
