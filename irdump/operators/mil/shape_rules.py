"""The result types of the MIL operators that their meanings do not give."""

from irdump.operators.inference.sites import Results, ShapeRule, Site, Type


def _palette(meaning: object, site: Site) -> Results:
    """Up to iOS 17 it states the shape of its packed indices. Later, entries may be vectors."""
    if shape := site.call.integers("shape"):
        return [Type(None, shape)]
    return [Type(None, site.shape())] if site.shape(1, 2)[-1] == 1 else []


RULES: dict[str, ShapeRule] = {"constexpr_lut_to_dense": _palette}
