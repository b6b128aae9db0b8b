"""The report of `weights`."""

from collections.abc import Callable, Iterator

from irdump.analysis.numbers.weights import ODDITIES, WeightStats
from irdump.dumpers.reports.tables import Table, format_count, format_size
from irdump.model import element_bits, element_count
from irdump.notation.literals import counted, format_type
from irdump.notation.short import short_middle, short_number
from irdump.operators.made_up import is_made_up

_LONGEST_NAME = 64
_FEWEST_IN_A_WEIGHT = 256

# The words for each kind, how grave a tensor's case is, and how that is told.
_KINDS: dict[str, tuple[str, Callable[[WeightStats], float], Callable[[WeightStats], str]]] = {
    "nan": ("NaN", lambda w: w.nan or 0, lambda w: f"{w.nan:,} of {_count(w):,}"),
    "infinity": ("infinity", lambda w: w.inf or 0, lambda w: f"{w.inf:,} of {_count(w):,}"),
    "all_zero": ("all zero", lambda w: _count(w), lambda w: format_type(w.dtype, w.shape)),
    "f16_overflow": (
        "too large for f16",
        lambda w: w.peak,
        lambda w: f"reaches {short_number(max(w.min or 0, w.max or 0, key=abs))}",
    ),
    "f16_underflow": (
        "zero in f16",
        lambda w: _count(w),
        lambda w: f"reaches only {short_number(w.peak)}",
    ),
    "uneven_channels": (
        "uneven channels",
        lambda w: w.channel_ratio or 0,
        lambda w: f"the widest is {short_number(round(w.channel_ratio or 0, 0))} x the usual",
    ),
    "outlier": (
        "outlier",
        lambda w: w.deviations,
        lambda w: f"{w.deviations:,.0f} standard deviations out",
    ),
    "duplicate": (
        "duplicate",
        lambda w: w.bytes or 0,
        lambda w: f"equals {short_middle(w.duplicate_of or '', _LONGEST_NAME)}",
    ),
}


def details(tensors: list[WeightStats], top: int) -> Iterator[Table | str]:
    """Yield the totals, the gravest few of each oddity, and the `top` largest tensors."""
    size = format_size(sum(tensor.bytes or 0 for tensor in tensors))
    elements = format_count(sum(map(_count, tensors)))
    yield f"{counted(len(tensors), 'tensor')}, {elements} elements, {size}"
    odd = [row for kind in ODDITIES for row in _odd_rows(kind, tensors, max(top // 3, 1))]
    unread = [tensor for tensor in tensors if tensor.unread]
    unscaled = list(filter(_lacks_scale, tensors))
    clean = f"Nothing is odd{' in those that were decoded' * bool(unread or unscaled)}."
    yield Table(("odd", "tensor", ""), odd) if odd else clean
    largest = sorted(tensors, key=lambda tensor: -(tensor.bytes or 0))[:top]
    header = ("largest", "type", "size ", "min ", "max ", "mean ", "std ", "zeros ")
    yield Table(header, list(map(_row, largest)))
    notes = []
    if unread:
        notes.append(f"No figures for {counted(len(unread), 'tensor')}; {unread[0].unread}.")
    if unscaled:
        dtypes = " and ".join(dict.fromkeys(str(tensor.dtype) for tensor in unscaled))
        notes.append(
            f"No scale is known for {counted(len(unscaled), 'tensor')} of {dtypes}. The counts and"
            " figures are of the stored integers, and each may pack several weights."
        )
    if len(tensors) > top:
        notes.append("--top N shows more, and --format json all.")
    if notes:
        yield "\n".join(notes)


def _lacks_scale(tensor: WeightStats) -> bool:
    """Return whether it holds bare integers, and may be a weight and no table of indices."""
    is_bare = not (tensor.is_real or tensor.unread or tensor.dtype == "bool")
    is_narrow = (element_bits(tensor.dtype) or 0) <= 32
    return is_bare and is_narrow and _count(tensor) >= _FEWEST_IN_A_WEIGHT


def _count(tensor: WeightStats) -> int:
    return element_count(tensor.shape) or 0


def _name(tensor: WeightStats) -> str:
    """Return its name, and where it is used if the name says nothing."""
    name, scope = tensor.label, tensor.scope or ""
    if scope not in name and (not tensor.name or is_made_up(name.removesuffix("_quantized"))):
        name = f"{name} in {scope}"
    return short_middle(name, _LONGEST_NAME)


def _odd_rows(kind: str, tensors: list[WeightStats], most: int) -> Iterator[tuple[str, str, str]]:
    words, gravity, told = _KINDS[kind]
    cases = sorted((tensor for tensor in tensors if kind in tensor.odd), key=gravity, reverse=True)
    shown = cases if len(cases) == most + 1 else cases[:most]
    for at, tensor in enumerate(shown):
        yield "" if at else words, _name(tensor), told(tensor)
    if len(cases) > len(shown):
        yield "", f"and {len(cases) - len(shown):,} more", ""


def _row(tensor: WeightStats) -> tuple[object, ...]:
    figures = (tensor.min, tensor.max, tensor.mean, tensor.std)
    return (
        _name(tensor),
        format_type(tensor.dtype, tensor.shape),
        None if tensor.bytes is None else format_size(tensor.bytes),
        *[None if figure is None else short_number(figure) for figure in figures],
        None if tensor.zeros is None else f"{tensor.zeros / (_count(tensor) or 1):.1%}",
    )
