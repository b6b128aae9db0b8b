"""Compares the fields of two records that have been paired."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from irdump.analysis.compare.narrowing import losses
from irdump.model import Operand, Operation, Shape, exact
from irdump.model.dtypes import is_float
from irdump.model.index import CONSTANT_ROLES
from irdump.notation.full import format_placement
from irdump.notation.literals import format_type, format_value
from irdump.structure.fields import BY_VALUE, folded_parts, lacks_digest

ABSENT = "(none)"

_values = {kind: attrgetter(*fields, *fields[:1]) for kind, fields in BY_VALUE.items()}
_CONTENTS = ("size", "value", "digest")


class Difference(NamedTuple):
    field: str
    old: str
    new: str
    is_one_sided: bool = False


def are_plainly_equal(one: Operand | Operation, other: Operand | Operation) -> bool:
    """Return True for most equal pairs, quickly. `==` cannot judge numbers: see `exact`."""
    if _values[type(one)](one) != _values[type(one)](other):
        return False
    if isinstance(one, Operand):
        return one.role not in CONSTANT_ROLES and one.value is None and not one.quantization
    return not one.attrs or repr(one.attrs) == repr(getattr(other, "attrs", None))


def differences(one: Any, other: Any) -> Iterator[Difference]:
    """Yield each field that differs. A map, such as `attrs`, gives a difference for each key."""
    for field in BY_VALUE[type(one)]:
        old, new = getattr(one, field), getattr(other, field)
        if exact(old) == exact(new):
            continue
        if field == "attrs":
            yield from entry_differences(field, old, new)
        else:
            yield Difference(field, _spelled(field, old), _spelled(field, new))


def entry_differences(field: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Difference]:
    for key in sorted(old.keys() | new.keys()):
        if key not in old or key not in new or uncompared_blobs(old[key], new[key]) is None:
            values = (format_value(side[key]) if key in side else ABSENT for side in (old, new))
            yield Difference(f"{field}.{key}", next(values), next(values))


def uncompared_blobs(old: Any, new: Any) -> int | None:
    """Return None if two values differ, or else how many blobs in them have one digest only."""
    if exact(old) == exact(new):
        return 0
    lacking = 0
    if isinstance(old, dict) and isinstance(new, dict):
        keys = old.keys() & new.keys()
        if old.keys() ^ new.keys() == {"digest"} and keys & {"size", "value"}:
            lacking = "value" not in keys
        elif old.keys() != new.keys():
            return None
        counts = [uncompared_blobs(old[key], new[key]) for key in keys]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        counts = list(map(uncompared_blobs, old, new))
    else:
        return None
    return None if None in counts else lacking + sum(filter(None, counts))


def operation_differences(one: Operation, other: Operation) -> list[Difference]:
    changed = list(differences(one, other))
    # Another type has other attributes, and the two lines show them.
    if one.type != other.type:
        return [difference for difference in changed if not difference.field.startswith("attrs.")]
    return changed


def operand_differences(one: Operand, other: Operand) -> list[Difference]:
    changed = {difference.field: difference for difference in differences(one, other)}
    if "dtype" in changed and None in (one.dtype, other.dtype):
        changed["dtype"] = changed["dtype"]._replace(is_one_sided=True)
    if "shape" in changed and _agree(one.shape, other.shape):
        changed["shape"] = changed["shape"]._replace(is_one_sided=True)
    is_retyped = any(
        not changed[field].is_one_sided for field in changed.keys() & {"dtype", "shape"}
    )
    is_constant = one.role in CONSTANT_ROLES and other.role in CONSTANT_ROLES
    may_lack: tuple[str, ...] = _CONTENTS if is_constant or _is_state_unread(one, other) else ()
    # Small state has its elements in place of a size.
    may_lack = may_lack or ("size",) * (one.role == other.role == "state")
    # The contents give one difference at most, and none where one side lacks them.
    for field in _CONTENTS:
        is_lacking = field in may_lack and None in (getattr(one, field), getattr(other, field))
        if is_retyped or is_lacking:
            changed.pop(field, None)
    if "digest" in changed and ("size" in changed or not _digests_differ(one, other)):
        del changed["digest"]
    return [*changed.values(), *(loss_differences(one, other) if is_constant else ())]


def loss_differences(one: Operand, other: Operand) -> list[Difference]:
    """Return what a constant lost, if the other one is it in another float type."""
    if one.dtype == other.dtype or not (is_float(one.dtype) and is_float(other.dtype)):
        return []
    lost = losses(one, other)
    return [Difference(kind, format_value(old), format_value(new)) for kind, old, new in lost]


def _digests_differ(one: Operand, other: Operand) -> bool:
    """Return whether two unequal digests tell of a difference that nothing else does."""
    parts, other_parts = folded_parts(one.digest), folded_parts(other.digest)
    if not (parts and other_parts):
        return one.value is None or other.value is None
    if "weights" in parts and "weights" in other_parts:
        return True
    return parts | {"weights": ""} != other_parts | {"weights": ""}


def _is_state_unread(one: Operand, other: Operand) -> bool:
    """Return whether both are state, and just one has its initial elements or their digest."""
    are_read = [side.value is not None or side.digest is not None for side in (one, other)]
    return one.role == other.role == "state" and are_read[0] != are_read[1]


def has_uncompared_contents(one: Operand, other: Operand) -> bool:
    if one.role not in CONSTANT_ROLES or other.role not in CONSTANT_ROLES:
        return _is_state_unread(one, other)
    is_lacking = lacks_digest(one) or lacks_digest(other)
    return is_lacking and (one.value is None or other.value is None)


def _agree(one: Shape | None, other: Shape | None) -> bool:
    """Return whether the shapes differ only in what one of them does not know."""
    if one is None or other is None:
        return True
    pairs = zip(one, other, strict=False)
    return len(one) == len(other) and all(a is None or b is None or a == b for a, b in pairs)


def _spelled(field: str, value: Any) -> str:
    if value is None or (field == "placements" and not value):
        return ABSENT
    if field == "shape":
        return format_type(None, value)
    if field == "placements":
        return ", ".join(map(format_placement, value))
    return format_value(value)
