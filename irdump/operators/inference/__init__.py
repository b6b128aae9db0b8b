"""The types of an operation's results, once for each kind of meaning."""

from collections.abc import Generator

from irdump.operators.inference import arithmetic, control, movements, products, slicing
from irdump.operators.inference.sites import ShapeRule, Site, Type
from irdump.operators.meanings import Meaning

_RULES: dict[type, ShapeRule] = {
    **arithmetic.RULES,
    **control.RULES,
    **movements.RULES,
    **products.RULES,
    **slicing.RULES,
}


def shape_rule(meaning: Meaning | None) -> ShapeRule | None:
    """Return the rule for that kind of record, or None."""
    return _RULES.get(type(meaning))


def by_meaning(meaning: Meaning | None, site: Site) -> list[Type]:
    """Return what the general rule gives, for a meaning that runs no subgraph."""
    rule = shape_rule(meaning)
    results = rule(meaning, site) if rule else []
    return [] if isinstance(results, Generator) else list(results)
