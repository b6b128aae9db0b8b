"""`weights`: what each stored tensor holds, and what is odd about it."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from irdump.analysis.numbers.real import Array, RealWeight
from irdump.analysis.numbers.stored import Weight, stored_tensors
from irdump.analysis.numbers.tally import Tally
from irdump.decoding.weights import MAX_KEPT_ELEMENTS, contents_of
from irdump.errors import EncodingError, UsageError
from irdump.model import Contents, Module, Shape, byte_size, element_count
from irdump.model.contents import Splat
from irdump.model.dtypes import F16_OVERFLOW, F16_UNDERFLOW, is_float
from irdump.model.reprs import short_repr
from irdump.model.scopes import scope_text

ODDITIES = (
    "nan",
    "infinity",
    "all_zero",
    "f16_overflow",
    "f16_underflow",
    "uneven_channels",
    "outlier",
    "duplicate",
)
"""The gravest first."""

# With one 8-bit scale for the tensor, half the channels would get 8 levels a side or fewer.
_UNEVEN = 16
# The same scale would put a whole standard deviation within 2 levels.
_OUTLYING = 64


@dataclass(slots=True, repr=False)
class WeightStats:
    """The range and the moments are of the finite elements, and None where there are none."""

    name: str | None
    dtype: str | None
    shape: Shape | None
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    zeros: int | None = None
    nan: int | None = None
    inf: int | None = None
    bytes: int | None = None
    graph: str = ""
    operand: int = 0
    scope: str | None = None
    """That of the first operation that reads it."""
    is_real: bool = False
    """False for integers that no scale is known for, whose figures are as they are stored."""
    channel_ratio: float | None = None
    """The largest magnitude in any output channel, over that in the median channel."""
    duplicate_of: str | None = None
    odd: list[str] = field(default_factory=list)
    unread: str | None = None
    """Why there are no figures."""

    __repr__ = short_repr

    @property
    def label(self) -> str:
        return self.name or f"%{self.operand}"

    @property
    def peak(self) -> float:
        return max(abs(self.min or 0), abs(self.max or 0))

    @property
    def deviations(self) -> float:
        """How many standard deviations the furthest element lies from the mean."""
        mean = self.mean or 0
        return max((self.max or 0) - mean, mean - (self.min or 0)) / self.std if self.std else 0


def weights(module: Module) -> list[WeightStats]:
    """Return the figures of each stored tensor's real numbers, in the order of the module."""
    return weights_with(module, lambda share: None)


def weights_with(module: Module, tell: Callable[[float], None]) -> list[WeightStats]:
    """Return `weights`, and tell what share of the work is done as it goes on."""
    tensors = list(stored_tensors(module))
    total = sum(element_count(weight.real.shape) or 0 for weight in tensors) or 1
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        tell(done / total)

    tell(0)
    handles: dict[Hashable, Contents] = {}
    with np.errstate(all="ignore"):
        records = [_measured(weight, handles, advance) for weight in tensors]
    _mark_duplicates(records, tensors)
    return records


def _measured(
    weight: Weight, handles: dict[Hashable, Contents], advance: Callable[[int], None]
) -> WeightStats:
    operand, real = weight.operand, weight.real
    record = WeightStats(
        operand.name,
        real.codes.dtype,
        real.shape if real.codes is not operand else operand.shape,
        bytes=byte_size(operand),
        graph=weight.graph.name,
        operand=operand.id,
        scope=(weight.user and scope_text(weight.user.scope)) or None,
        is_real=real.is_real or weight.is_scale,
    )
    if operand.contents:
        operand.contents.hashed(handles)  # This holds the file to the limit on expansion.
    has_one_scale = real.coding.is_per_tensor if real.coding else is_float(operand.dtype)
    channels = _Channels(real, weight.channel_axis if has_one_scale else None)
    tally, copies = Tally(), 1
    if isinstance(splat := operand.contents, Splat) and splat.count and not real.coding:
        # A few characters can state any number of equal elements.
        real = RealWeight(replace(operand, shape=(), contents=Splat(splat.dtype, 1, splat.code)))
        channels, copies = _Channels(real, None), splat.count
    try:
        for block in real.blocks():
            tally.add(block)
            channels.add(block)
            advance(block.size * copies)
    except (EncodingError, UsageError) as error:
        record.unread = str(error)
        return record
    tally.repeat(copies)
    record.zeros, record.nan, record.inf = tally.zeros, tally.nan, tally.plus_inf + tally.minus_inf
    if tally.finite:
        record.min, record.max = tally.low, tally.high
        record.mean, record.std = tally.mean, tally.std
    record.channel_ratio = channels.ratio()
    if record.is_real:
        odd = _oddities(record, tally, has_one_scale)
        record.odd = [kind for kind in odd if kind in ("nan", "infinity") or not weight.is_scale]
    return record


def _oddities(record: WeightStats, tally: Tally, has_one_scale: bool) -> list[str]:
    is_mask = not (tally.plus_inf or tally.nan) and tally.low >= tally.high
    is_finite = not (record.nan or record.inf)
    is_uneven = (record.channel_ratio or 0) >= _UNEVEN
    holds = {
        "nan": record.nan,
        "infinity": record.inf and not is_mask,
        "all_zero": is_finite and tally.zeros == tally.finite > 1,
        "f16_overflow": tally.peak >= F16_OVERFLOW,
        "f16_underflow": 0 < tally.peak <= F16_UNDERFLOW,
        "uneven_channels": is_uneven,
        "outlier": record.deviations >= _OUTLYING and has_one_scale and not is_uneven,
    }
    return [kind for kind in holds if holds[kind]]


class _Channels:
    """Gathers the largest magnitude in each channel along an axis."""

    def __init__(self, real: RealWeight, axis: int | None) -> None:
        rank = len(real.shape)
        self.axis = axis % rank if axis is not None and rank > 1 and -rank <= axis < rank else None
        self.real, self.rows = real, 0
        self.peaks: dict[int, float] = {}
        self.columns: Array | None = None

    def add(self, block: Array) -> None:
        if self.axis is None:
            return
        is_by_row = self.axis < self.real.leading
        peaks = np.maximum(block.max(int(is_by_row)), -block.min(int(is_by_row)))
        if is_by_row:
            channels = self.real.places(self.rows, len(block))[self.axis]
            for channel, peak in zip(channels.tolist(), peaks.tolist(), strict=True):
                self.peaks[channel] = max(peak, self.peaks.get(channel, 0))
        else:
            self.columns = peaks if self.columns is None else np.maximum(self.columns, peaks)
        self.rows += len(block)

    def ratio(self) -> float | None:
        peaks = np.array(list(self.peaks.values()))
        if self.columns is not None and self.axis is not None:
            shape, leading = self.real.shape, self.real.leading
            by_channel = np.moveaxis(self.columns.reshape(shape[leading:]), self.axis - leading, 0)
            peaks = by_channel.reshape(shape[self.axis], -1).max(1)
        peaks = np.sort(peaks[np.isfinite(peaks) & (peaks > 0)])
        return float(peaks[-1]) / float(peaks[(peaks.size - 1) // 2]) if peaks.size > 1 else None


def _mark_duplicates(records: list[WeightStats], tensors: list[Weight]) -> None:
    """Only tensors with equal figures are hashed, so most are read once."""
    alike: dict[Hashable, list[tuple[WeightStats, Contents]]] = {}
    for record, weight in zip(records, tensors, strict=True):
        is_varied = record.is_real and not weight.is_scale and record.min != record.max
        is_large = math.prod(weight.real.shape) > MAX_KEPT_ELEMENTS
        if is_varied and is_large and (contents := contents_of(weight.operand)):
            key = record.dtype, record.shape, record.min, record.max, record.zeros, record.nan
            alike.setdefault((*key, f"{record.std:.4g}"), []).append((record, contents))
    for group in alike.values():
        firsts: dict[str, WeightStats] = {}
        for record, contents in group if group[1:] else ():
            if (first := firsts.setdefault(contents.digest(), record)) is not record:
                record.duplicate_of = first.label
                record.odd.append("duplicate")
