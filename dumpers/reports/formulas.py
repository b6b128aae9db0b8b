"""Formulas for the eye: `batch * seq * (10.6 M + 4.6 k * seq)`."""

from collections import Counter
from collections.abc import Mapping

from irdump.analysis.default_sizes import at_sizes
from irdump.dumpers.reports.tables import format_count
from irdump.notation.short import short_text
from irdump.operators.expressions import (
    Atom,
    Monomial,
    Size,
    common_factor,
    from_terms,
    substituted,
    symbol,
    symbols_of,
    terms_of,
)
from irdump.operators.size_text import formula_text, identifiers

Terms = Mapping[Monomial, float]

_MOST_TERMS, _MOST_RANKED, _MOST_SIZES = 6, 60, 8
# With each symbol a multiple of this, strides divide it evenly.
_ROUND = 2**20 * 3**4 * 5**3 * 7**2
_LEAST_SHARE = 0.01


def rounded_formula(size: Size, sizes: dict[str, int]) -> str:
    """Return it factored, with short numbers. `sizes` decides which terms are too small to show."""
    names = identifiers(symbols_of(size))
    terms: Terms = terms_of(size)
    is_rough = any(atom.kind == "//" for atoms in terms for atom in atoms)
    if is_rough:
        terms = _without_rounding(size)
    if is_rough or len(terms) > _MOST_TERMS:
        terms, is_rough = _leading(terms, sizes), True
    shared = Counter(common_factor(from_terms(dict.fromkeys(terms, 1))) if len(terms) > 1 else ())
    text = ""
    for atoms in sorted(terms, key=lambda atoms: (terms[atoms] < 0, len(atoms), atoms)):
        factor, others = abs(terms[atoms]), _factors(Counter(atoms) - shared, names)
        number = format_count(factor).strip() if factor >= 1000 else f"{factor:.3g}"
        text += " - " if terms[atoms] < 0 else " + "
        text += " * ".join([number] * (factor != 1 or not others) + others)
    text = text.removeprefix(" + ").strip() or "0"
    text = " * ".join([*_factors(shared, names), f"({text})"]) if shared else text
    return "about " * is_rough + short_text(text, 240)


def _without_rounding(size: Size) -> Terms:
    """Return the terms with `(height+1)//2` as half of `height`."""
    scaled = {name: symbol(name) * _ROUND for name in symbols_of(size)}
    try:
        terms = terms_of(substituted(size, scaled))
    except ZeroDivisionError:
        return terms_of(size)
    if any(atom.arguments for atoms in terms for atom in atoms):
        return terms_of(size)
    return {atoms: factor / _ROUND ** len(atoms) for atoms, factor in terms.items()}


def _leading(terms: Terms, sizes: dict[str, int]) -> Terms:
    """Return the largest terms at those sizes, and those that no other outgrows at larger ones."""
    probe = {name: max(number, 1) for name, number in sizes.items()}
    weights = {at: abs(terms[at]) * at_sizes(from_terms({at: 1}), probe) for at in terms}
    ranked = sorted(terms, key=lambda atoms: -weights[atoms])[:_MOST_RANKED]
    powers = list(map(Counter, ranked))
    kept = [
        atoms
        for atoms, own in zip(ranked, powers, strict=True)
        if weights[atoms] >= _LEAST_SHARE * weights[ranked[0]]
        or not any(own < other for other in powers)
    ]
    return {atoms: terms[atoms] for atoms in kept[:_MOST_TERMS]}


def _factors(atoms: Counter[Atom], names: dict[str, str]) -> list[str]:
    factors = []
    for atom, power in atoms.items():
        text = formula_text(from_terms({(atom,): 1}), names)
        factors.append((f"({text})" if atom.kind == "//" else text) + f"**{power}" * (power > 1))
    return factors


def sizes_text(sizes: Mapping[str, int]) -> str:
    """Return `batch=1, seq=128`."""
    named = [f"{short_text(name, 40)}={size}" for name, size in sizes.items()]
    return ", ".join(named[:_MOST_SIZES]) + ", ..." * (len(named) > _MOST_SIZES)
