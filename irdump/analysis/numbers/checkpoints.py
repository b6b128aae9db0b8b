"""How far each weight of one module is from its counterpart in another, whatever their graphs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from irdump.analysis.numbers.distance import EXACT_DB, Distance
from irdump.analysis.numbers.real import Array, RealWeight
from irdump.analysis.numbers.stored import stored_tensors
from irdump.errors import EncodingError, UsageError
from irdump.model import Module
from irdump.model.checkpoints import natural_order
from irdump.model.reprs import short_repr

_SAMPLE = 512
_BLOCK_ELEMENTS = 1 << 16
_WIDEST_HEAD = 512
TRANSPOSED, INTERLEAVED = "transposed", "interleaved"


@dataclass(slots=True)
class WeightDistance:
    a_name: str
    b_name: str
    a_dtype: str | None
    b_dtype: str | None
    sqnr_db: float | None = None
    max_abs: float | None = None
    arrangement: str | None = None
    """How B's elements lie, where that is not as A's do."""
    is_real: bool = True
    """False if either holds integers that no scale is known for."""
    unread: str | None = None
    """Why there are no figures."""


@dataclass(slots=True, repr=False)
class WeightDiff:
    tensors: list[WeightDistance] = field(default_factory=list)
    only_a: list[str] = field(default_factory=list)
    only_b: list[str] = field(default_factory=list)
    first: None = None
    """Weights have no order for an error to enter in."""

    __repr__ = short_repr


def diff_weights(a: Module, b: Module) -> WeightDiff:
    """Return the distances of the weights, which pair by name, or else by their numbers."""
    return diff_weights_with(a, b, lambda share: None)


def diff_weights_with(a: Module, b: Module, tell: Callable[[float], None]) -> WeightDiff:
    """Return `diff_weights`, and tell what share of the work is done as it goes on."""
    tell(0)
    left, right = _by_name(a), _by_name(b)
    pairs: dict[str, tuple[str, str | None]] = {
        name: (name, None)
        for name in right
        if name in left and _sizes(left[name]) == _sizes(right[name])
    }
    result = WeightDiff()
    with np.errstate(all="ignore"):
        for arrangement in (None, TRANSPOSED):
            taken = {name for name, _ in pairs.values()}
            rest_a = {name: left[name] for name in left if name not in taken}
            rest_b = {name: right[name] for name in right if name not in pairs}
            for name_a, name_b in _nearest(rest_a, rest_b, arrangement):
                pairs[name_b] = name_a, arrangement
        for name_b in filter(pairs.__contains__, right):
            name_a, arrangement = pairs[name_b]
            one, other = left[name_a], right[name_b]
            record = WeightDistance(name_a, name_b, one.codes.dtype, other.codes.dtype)
            record.arrangement, record.is_real = arrangement, one.is_real and other.is_real
            try:
                _measure(record, one, other)
            except (EncodingError, UsageError) as error:
                record.unread = str(error)
            result.tensors.append(record)
            tell(len(result.tensors) / len(pairs))
    taken = {name for name, _ in pairs.values()}
    result.only_a = [name for name in left if name not in taken]
    result.only_b = [name for name in right if name not in pairs]
    return result


def _by_name(module: Module) -> dict[str, RealWeight]:
    named: dict[str, RealWeight] = {}
    for weight in stored_tensors(module):
        operand = weight.operand
        is_literal = operand.role == "constant" and operand.value is not None
        if not (is_literal or weight.is_scale):
            name = operand.name if operand.name not in named else None
            named[name or f"{weight.graph.name}:%{operand.id}"] = weight.real
    return {name: named[name] for name in sorted(named, key=natural_order)}


def _sizes(weight: RealWeight) -> tuple[int, ...]:
    """Return its shape without the axes of one element."""
    return tuple([size for size in weight.shape if size != 1])


def _nearest(
    left: dict[str, RealWeight], right: dict[str, RealWeight], arrangement: str | None
) -> Iterator[tuple[str, str]]:
    """Yield the pairs whose first rows are nearest, where they are near at all."""
    groups: dict[tuple[int, ...], tuple[list[str], list[str]]] = {}
    for name, weight in right.items():
        groups.setdefault(_sizes(weight), ([], []))[1].append(name)
    for name, weight in left.items():
        sizes = _sizes(weight)[::-1] if arrangement else _sizes(weight)
        if sizes in groups and (len(sizes) == 2 or not arrangement):
            groups[sizes][0].append(name)
    for sizes, (names_a, names_b) in groups.items():
        if not names_a or 0 in sizes:
            continue
        width = min(math.prod(sizes[1:] or sizes), _SAMPLE)
        rows_a = np.stack([_sample(left[name], width, bool(arrangement)) for name in names_a])
        rows_b = np.stack([_sample(right[name], width, False) for name in names_b])
        # A short row of one sign, such as a norm's, is near to many by chance.
        allowed = np.square(rows_b).sum(1) / (2 if width >= 32 else 100)
        surest = np.argsort([_errors(rows_a, row).min() for row in rows_b], kind="stable")
        for at in surest:
            errors = _errors(rows_a, rows_b[at])
            if errors[best := errors.argmin()] <= allowed[at]:
                rows_a[best] = np.nan
                yield names_a[best], names_b[at]


def _errors(rows: Array, row: Array) -> Array:
    """Return the squared distance of each of the rows from that one."""
    squares: Array = np.square(rows - row).sum(1)
    return np.where(np.isnan(squares), np.inf, squares)


def _sample(weight: RealWeight, width: int, is_column: bool) -> Array:
    """Return the start of the first row or column, or NaN where it cannot be read."""
    try:
        rows = weight.rows(_sizes(weight)[1], width) if is_column else weight.rows(width, 1)
        first = next(rows)
    except (EncodingError, UsageError):
        return np.full(width, np.nan)
    return (first[:, 0] if is_column else first[0]).astype(np.float64)


def _measure(record: WeightDistance, one: RealWeight, other: RealWeight) -> None:
    is_plain = not (record.arrangement or one.coding or other.coding)
    digests = one.operand.digest, other.operand.digest
    if is_plain and record.a_dtype == record.b_dtype and digests[0] and digests[0] == digests[1]:
        record.sqnr_db, record.max_abs = EXACT_DB, 0.0
        return
    sizes, distance = _sizes(other), Distance()
    width = sizes[-1] if len(sizes) > 1 else 1
    is_renamed_matrix = len(sizes) == 2 and all(sizes) and record.a_name != record.b_name
    half = _half_head(one, other) if is_renamed_matrix and not record.arrangement else 1
    count = max(_BLOCK_ELEMENTS // (2 * half * width or 1), 1) * 2 * half
    references = one.rows(width, count)
    if record.arrangement == TRANSPOSED:
        whole = one.array().reshape(sizes[::-1]).T
        references = (whole[at : at + count] for at in range(0, len(whole), count))
    for reference, block in zip(references, other.rows(width, count), strict=True):
        if half > 1:
            record.arrangement = INTERLEAVED
            reference = reference.reshape(-1, 2, half, width).swapaxes(1, 2)
        distance.add(reference, block)
    record.sqnr_db, record.max_abs = distance.sqnr_db, distance.max_abs


def _half_head(one: RealWeight, other: RealWeight) -> int:
    """Return half the rows of a head if B takes its halves in turns, and otherwise 1.

    Converters do that to queries and keys, to suit another form of the rotary embedding.
    """
    rows, width = _sizes(other)
    second = next(other.rows(width, 2))[1].astype(np.float64)
    errors = _errors(next(one.rows(width, _WIDEST_HEAD // 2 + 1)), second)
    half = int(errors.argmin())
    return half if half > 1 and errors[half] < errors[1] / 2 and not rows % (2 * half) else 1
