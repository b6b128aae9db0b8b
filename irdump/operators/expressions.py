"""Sizes as expressions in a model's symbols, such as `past+seq` and `(height+1)//2`.

An expression is a polynomial with integer coefficients. What is no polynomial, a quotient or a
`min` or `max`, is an atom in it. Each has one normal form, so equal text means an equal value, and
whatever comes to a number is an `int`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from keyword import iskeyword
from math import gcd, prod
from typing import Self

# A cache, and a count of what the data holds, can be empty. Any other size is at least 1.
_MAY_BE_ZERO = re.compile(r"(?i)past|cache|^n_|^u[0-9]+$")
_DEEPEST_PROOF = 4
_MOST_TERMS_IN_A_PROOF = 24


class Atom(str):
    """A symbol, or `//`, `min` or `max` of its arguments. As a string it is its own text."""

    kind: str
    arguments: tuple[Size, ...]
    symbols: frozenset[str]
    least: int | None
    """A number that it is never under."""

    @classmethod
    def of(cls, text: str, kind: str, arguments: tuple[Size, ...], least: int | None) -> Self:
        atom = cls(text)
        atom.kind, atom.arguments, atom.least = kind, arguments, least
        atom.symbols = frozenset().union(*map(symbols_of, arguments))
        return atom


class Expression:
    """A size that is no number. Make one with `symbol` and arithmetic."""

    __slots__ = ("terms", "text")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = dict(
            sorted(terms.items(), key=lambda term: (term[1] < 0, -len(term[0]), term))
        )
        self.text = "".join(_term_text(*term) for term in self.terms.items()).removeprefix("+")

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __add__(self, other: Size) -> Size:
        return total((self, other)) if other else self

    def __mul__(self, other: Size) -> Size:
        return self if other == 1 else _product(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return _quotient(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return _quotient(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self

    @property
    def atom(self) -> Atom | None:
        """The atom that it consists of, or None."""
        [(monomial, coefficient), *others] = self.terms.items()
        return monomial[0] if len(monomial) == 1 == coefficient and not others else None


Size = int | Expression
Monomial = tuple[Atom, ...]


@lru_cache(maxsize=1 << 12)
def symbol(name: str) -> Expression:
    """Return the size of that name. One that is no identifier is written in quotes."""
    text = name if name.isidentifier() and not iskeyword(name) else repr(name)
    atom = Atom.of(text, "symbol", (), 0 if _MAY_BE_ZERO.search(name) else 1)
    atom.symbols = frozenset([name])
    return Expression({(atom,): 1})


def terms_of(size: Size) -> Mapping[Monomial, int]:
    """Return the coefficient of each product of atoms."""
    return size.terms if isinstance(size, Expression) else {(): size} if size else {}


def from_terms(terms: Mapping[Monomial, int]) -> Size:
    kept = {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}
    return Expression(kept) if any(kept) else kept.get((), 0)


def symbols_of(size: Size) -> frozenset[str]:
    """Return the names of the symbols in it."""
    return frozenset().union(*[atom.symbols for monomial in terms_of(size) for atom in monomial])


def total(sizes: Iterable[Size]) -> Size:
    """Return the sum, in time that is linear in the number of terms."""
    terms: Counter[Monomial] = Counter()
    for size, count in Counter(sizes).items():
        for monomial, coefficient in terms_of(size).items():
            terms[monomial] += coefficient * count
    return from_terms(terms)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def substituted(size: Size, values: Mapping[str, Size]) -> Size:
    """Return the size with those symbols replaced. It may raise `ZeroDivisionError`."""
    if isinstance(size, int) or values.keys().isdisjoint(symbols_of(size)):
        return size

    def value(atom: Atom) -> Size:
        arguments = [substituted(argument, values) for argument in atom.arguments]
        if atom.kind == "symbol":
            return values.get(min(atom.symbols), Expression({(atom,): 1}))
        return (
            arguments[0] // arguments[1] if atom.kind == "//" else _extreme(atom.kind, *arguments)
        )

    return total([product(map(value, atoms)) * factor for atoms, factor in size.terms.items()])


def least(*sizes: Size) -> Size:
    return _extreme("min", *sizes)


def most(*sizes: Size) -> Size:
    return _extreme("max", *sizes)


def simplest(*sizes: Size) -> Size:
    """Return the one to show, of sizes that must be equal: a number, or else the shortest."""
    return min(sizes, key=lambda size: 0 if isinstance(size, int) else len(size.text))


def common_factor(size: Size) -> Monomial:
    """Return the atoms that every term has."""
    [shared, *others] = [Counter(monomial) for monomial in terms_of(size)] or [Counter[Atom]()]
    for other in others:
        shared &= other
    return tuple(sorted(shared.elements()))


def at_least(size: Size, other: Size) -> bool:
    """Return whether the first is sure to be no less than the second, at any sizes."""
    return _is_never_negative(size - other, _DEEPEST_PROOF)


def _term_text(monomial: Monomial, coefficient: int) -> str:
    is_alone = len(monomial) == 1 == coefficient
    factors = [f"({atom})" if atom.kind == "//" and not is_alone else atom for atom in monomial]
    number = [str(abs(coefficient))] if abs(coefficient) != 1 or not monomial else []
    return ("-" if coefficient < 0 else "+") + "*".join(number + factors)


@lru_cache(maxsize=1 << 12)
def _product(one: Size, other: Size) -> Size:
    terms: Counter[Monomial] = Counter()
    for left, factor in terms_of(one).items():
        for right, coefficient in terms_of(other).items():
            terms[tuple(sorted(left + right))] += factor * coefficient
    return from_terms(terms)


@lru_cache(maxsize=1 << 12)
def _quotient(numerator: Size, denominator: Size) -> Size:
    if isinstance(denominator, Expression):
        exact = _exact_quotient(numerator, denominator)
        return _quotient_atom(*_cancelled(numerator, denominator)) if exact is None else exact
    if denominator <= 0:
        return _quotient(-numerator, -denominator) if denominator else 1 // denominator
    terms = terms_of(numerator)
    # The multiples of the denominator go outside: (2*a+b+5)//2 is a+2+(b+1)//2.
    whole = {atoms: factor // denominator for atoms, factor in terms.items() if not atoms}
    whole |= {atoms: n // denominator for atoms, n in terms.items() if n % denominator == 0}
    rest = {atoms: n - whole.get(atoms, 0) * denominator for atoms, n in terms.items()}
    common = gcd(denominator, *(factor for atoms, factor in rest.items() if atoms))
    inside = from_terms({atoms: factor // common for atoms, factor in rest.items()})
    if isinstance(inside, int):
        return from_terms(whole)
    for atoms, factor in inside.terms.items():
        if factor == 1 == len(atoms) and atoms[0].kind == "//":
            inner, divisor = atoms[0].arguments
            if isinstance(divisor, int):
                others = inside - Expression({atoms: 1})
                return from_terms(whole) + (inner + others * divisor) // (
                    divisor * denominator // common
                )
    return from_terms(whole) + _quotient_atom(inside, denominator // common)


def _quotient_atom(numerator: Size, denominator: Size) -> Size:
    def bracketed(size: Size) -> str:
        is_plain = isinstance(size, int) or (size.atom and size.atom.kind != "//")
        return str(size) if is_plain else f"({size})"

    lowest = _lower_bound(numerator) if at_least(denominator, 0) else None
    if lowest is not None:
        lowest = lowest // denominator if isinstance(denominator, int) else min(lowest, 0)
    text = f"{bracketed(numerator)}//{bracketed(denominator)}"
    return Expression({(Atom.of(text, "//", (numerator, denominator), lowest),): 1})


def _cancelled(numerator: Size, denominator: Size) -> tuple[Size, Size]:
    """Return both without the factors that they share."""
    shared = Counter(common_factor(numerator)) & Counter(common_factor(denominator))
    common = gcd(*terms_of(numerator).values(), *terms_of(denominator).values())

    def divided(size: Size) -> Size:
        return from_terms(
            {
                tuple(sorted((Counter(atoms) - shared).elements())): factor // common
                for atoms, factor in terms_of(size).items()
            }
        )

    return divided(numerator), divided(denominator)


def _exact_quotient(numerator: Size, denominator: Size) -> Size | None:
    """Return what the denominator goes into the numerator as polynomials, or None."""
    numerator, denominator = _cancelled(numerator, denominator)
    if isinstance(denominator, int):
        return numerator // denominator

    def leading(size: Size) -> tuple[Monomial, int]:
        return min(terms_of(size).items(), key=lambda term: (-len(term[0]), term[0]))

    divisor, factor = leading(denominator)
    result: Size = 0
    for _ in range(_MOST_TERMS_IN_A_PROOF):
        if numerator == 0:
            return result
        atoms, coefficient = leading(numerator)
        if Counter(divisor) - Counter(atoms):
            break
        left = tuple(sorted((Counter(atoms) - Counter(divisor)).elements()))
        if coefficient % factor:
            break
        step = from_terms({left: coefficient // factor})
        result, numerator = result + step, numerator - step * denominator
    return None


@lru_cache(maxsize=1 << 12)
def _extreme(kind: str, *sizes: Size) -> Size:
    options: set[Size] = set()
    for size in sizes:
        atom = size.atom if isinstance(size, Expression) else None
        options.update(atom.arguments if atom and atom.kind == kind else [size])
    kept: list[Size] = []
    beats = at_least if kind == "max" else lambda one, other: at_least(other, one)
    for option in sorted(options, key=lambda size: (len(str(size)), str(size))):
        if not any(beats(other, option) for other in kept):
            kept = [other for other in kept if not beats(option, other)] + [option]
    if len(kept) == 1:
        return kept[0]
    kept.sort(key=lambda size: (isinstance(size, int), str(size)))
    bounds = [bound for bound in map(_lower_bound, kept) if bound is not None]
    is_bounded = bool(bounds) if kind == "max" else len(bounds) == len(kept)
    lowest = (max if kind == "max" else min)(bounds) if is_bounded else None
    return Expression(
        {(Atom.of(f"{kind}({','.join(map(str, kept))})", kind, (*kept,), lowest),): 1}
    )


def _lower_bound(size: Size) -> int | None:
    """Return its value with each atom at its least, if it only grows from there."""
    lowest = 0
    for atoms, factor in terms_of(size).items():
        bounds = [atom.least for atom in atoms if atom.least is not None]
        if atoms and (factor < 0 or len(bounds) < len(atoms) or (atoms[1:] and min(bounds) < 0)):
            return None
        lowest += factor * prod(bounds)
    return lowest


@lru_cache(maxsize=1 << 14)
def _is_never_negative(size: Size, depth: int) -> bool:
    """Each step of the proof puts a bound in the place of one quotient, `min` or `max`."""
    if (lowest := _lower_bound(size)) is not None and lowest >= 0:
        return True
    if isinstance(size, int) or not depth or len(size.terms) > _MOST_TERMS_IN_A_PROOF:
        return False
    shared = common_factor(size)
    if shared and all((atom.least or 0) >= 0 and atom.least is not None for atom in shared):
        return _is_never_negative(size // Expression({shared: 1}), depth)
    compound = [term for term in size.terms.items() if len(term[0]) == 1 and term[0][0].arguments]
    if not compound:
        return False
    (atom,), factor = max(compound, key=lambda term: len(term[0][0]))
    rest = size - Expression({(atom,): factor})
    if atom.kind != "//":
        holds = any if (atom.kind == "max") == (factor > 0) else all
        return holds(_is_never_negative(rest + at * factor, depth - 1) for at in atom.arguments)
    numerator, divisor = atom.arguments
    if isinstance(divisor, Expression):
        return False
    bound = numerator - (divisor - 1) if factor > 0 else numerator
    # The size is an integer, so it is enough that it stays above -1.
    return _is_never_negative(rest * divisor + bound * factor + divisor - 1, depth - 1)
