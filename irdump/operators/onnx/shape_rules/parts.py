"""What the rules for ONNX's operators are put together from."""

from collections.abc import Mapping

from irdump.operators.expressions import Size
from irdump.operators.inference.sites import Results, ShapeRule, Site, Type, Undecided


def rules(groups: Mapping[str, ShapeRule], prefix: str = "") -> dict[str, ShapeRule]:
    """Return a table with a row for each word of each key."""
    return {prefix + name: rule for names, rule in groups.items() for name in names.split()}


def shaped(*sizes: Size | None) -> Type:
    """Return a type of that shape, whose element type is left to the operator's schema."""
    return Type(None, sizes)


def like(*positions: int) -> ShapeRule:
    """Return the rule for results that have the shapes of those inputs."""
    return lambda meaning, site: [Type(None, site.type(position).shape) for position in positions]


def broadcast(meaning: object, site: Site) -> Results:
    return [shaped(*site.broadcast(map(site.shape, range(len(site.inputs)))))]


def positive(site: Site, name: str, default: int | None = None) -> int:
    """Return an attribute that counts something, or raise `Undecided`."""
    number = site.call.integer(name, default)
    if number is None or number < 1:
        raise Undecided
    return number


def listed(site: Site, *names: str) -> int:
    """Return how many entries those attributes have together."""
    return sum(len(value) for value in map(site.call.peek, names) if isinstance(value, list))


def replaced(shape: tuple[Size | None, ...], axis: int, *sizes: Size | None) -> Type:
    """Return a type of that shape, with those sizes in the place of one axis."""
    return shaped(*shape[:axis], *sizes, *shape[axis:][1:])
