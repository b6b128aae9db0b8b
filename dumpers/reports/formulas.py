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

_MOST_TERMS, _MOST_SIZES = 6, 8
# With each symbol a multiple of this, strides divide it evenly.
_ROUND = 2**20 * 3**4 * 5**3 * 7**2
_LEAST_SHARE = 0.01


def rounded_formula(size: Size, sizes: dict[str, int]) -> str:
    """Return it factored, with short numbers. `sizes` decides which terms are too small to show."""
    names = identifiers(symbols_of(size))
    terms: Mapping[Monomial, float] = terms_of(size)
    kinds = {atom.kind for atoms in terms for atom in atoms}
    is_rough = kinds - {"symbol"} == {"//"}
    if is_rough:
        scaled = substituted(size, {name: symbol(name) * _ROUND for name in names})
        terms = {atoms: factor / _ROUND ** len(atoms) for atoms, factor in terms_of(scaled).items()}
    if is_rough or len(terms) > _MOST_TERMS:
        probe = {name: max(number, 1) for name, number in sizes.items()}
        weights = {at: abs(terms[at]) * at_sizes(from_terms({at: 1}), probe) for at in terms}
        kept = sorted(terms, key=lambda atoms: -weights[atoms])[:_MOST_TERMS]
        least = _LEAST_SHARE * max(weights.values(), default=0)
        terms, is_rough = {at: terms[at] for at in kept if weights[at] >= least}, True
    shared = Counter(common_factor(from_terms(dict.fromkeys(terms, 1))) if len(terms) > 1 else ())

    def factors(atoms: Counter[Atom]) -> list[str]:
        texts = [formula_text(from_terms({(atom,): 1}), names) for atom in atoms.elements()]
        return [
            f"({text})" if "//" in text and text[:4] not in ("min(", "max(") else text
            for text in texts
        ]

    text = ""
    for atoms in sorted(terms, key=lambda atoms: (terms[atoms] < 0, len(atoms), atoms)):
        factor, others = abs(terms[atoms]), factors(Counter(atoms) - shared)
        number = format_count(factor).strip() if factor >= 1000 else f"{factor:.3g}"
        text += " - " if terms[atoms] < 0 else " + "
        text += " * ".join([number] * (factor != 1 or not others) + others)
    text = text.removeprefix(" + ").strip()
    text = " * ".join([*factors(shared), f"({text})"]) if shared else text
    return "about " * is_rough + short_text(text, 240)


def sizes_text(sizes: Mapping[str, int]) -> str:
    """Return `batch=1, seq=128`."""
    named = [f"{short_text(name, 40)}={size}" for name, size in sizes.items()]
    return ", ".join(named[:_MOST_SIZES]) + ", ..." * (len(named) > _MOST_SIZES)
