"""The types of an operation's results, once for each kind of meaning."""

from irdump.operators.inference import arithmetic, control, movements, products, slicing
from irdump.operators.inference.sites import Results, ShapeRule, Site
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


def by_meaning(meaning: Meaning | None, site: Site) -> Results:
    """Return what the rule for that kind of record gives, for a rule that builds on it."""
    rule = shape_rule(meaning)
    return rule(meaning, site) if rule else []
