"""The window that a convolution or a pooling slides over an image, and the order of their axes."""

from collections.abc import Sequence
from typing import NamedTuple

from irdump.operators.calls import Unknown
from irdump.operators.expressions import Size

Numbers = tuple[int, ...] | None
Padding = tuple[tuple[int, int], ...] | str | None

NAMED_PADDINGS: dict[str | None, Padding] = {"same": "same_upper", "valid": ()}


class Window(NamedTuple):
    """Each tuple has an entry for each spatial axis, or is empty where it changes nothing."""

    size: Numbers = ()
    """Empty for a convolution, whose weight has it."""
    strides: Numbers = ()
    dilations: Numbers = ()
    padding: Padding = ()
    """The amounts before and after, or `same_upper` or `same_lower` for as much as fits."""
    image_dilations: Numbers = ()
    """How far apart the elements of the image are set, with holes between them."""
    rounds_up: bool = False
    """Whether a last window that only partly fits gives a result too."""


class Layout(NamedTuple):
    """A label for each axis of a convolution's tensors. None where the order is not known.

    `b` is the batch, `f` the features, `o` and `i` a weight's outputs and inputs, and `g` its
    groups. Digits are spatial axes, and `*` is all of them in order.
    """

    image: str | None = "bf*"
    weight: str | None = "oi*"
    result: str | None = "bf*"


CHANNELS_FIRST = Layout()
CHANNELS_LAST = Layout("b*f", "o*i", "b*f")


def window(
    strides: Numbers = (),
    dilations: Numbers = (),
    padding: Padding = (),
    *,
    size: Numbers = (),
    image_dilations: Numbers = (),
    rounds_up: bool = False,
) -> Window:
    """Return the window, with all ones and all zeros left out so that equal windows are equal."""
    if isinstance(padding, tuple) and not any(map(any, padding)):
        padding = ()
    ones = unless_all(strides, 1), unless_all(dilations, 1)
    return Window(size, *ones, padding, unless_all(image_dilations, 1), rounds_up)


def unless_all(numbers: Numbers, neutral: int) -> Numbers:
    """Return the numbers, or none of them if each is the one that changes nothing."""
    return () if numbers and numbers.count(neutral) == len(numbers) else numbers


def sides(before: Numbers, after: Numbers) -> Padding:
    """Return a pair for each axis. An empty side is all zeros."""
    if before is None or after is None or (before and after and len(before) != len(after)):
        return None
    return tuple(zip(before or [0] * len(after), after or [0] * len(before), strict=True))


def pairs(amounts: Numbers) -> Padding:
    """Return `((1, 2), (3, 4))` for `(1, 2, 3, 4)`."""
    return None if amounts is None else sides(amounts[::2], amounts[1::2])


def labelled(labels: str | None, shape: Sequence[Size]) -> list[tuple[str, Size]]:
    """Return each size with its label, where `*` has become `0`, `1` and so on."""
    before, star, after = (labels or "").partition("*")
    spatial = len(shape) - len(before) - len(after)
    if labels is None or spatial < 0 or (spatial and not star):
        raise Unknown("malformed")
    return list(zip([*before, *map(str, range(spatial)), *after], shape, strict=True))


def starred(labels: str) -> str:
    """Return `b*f` for `b01f`, and labels whose spatial axes are in another order as they are."""
    digits = "0123456789"[: sum(map(str.isdigit, labels))]
    return labels.replace(digits, "*") if digits else labels
