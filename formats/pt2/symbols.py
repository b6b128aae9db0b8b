"""Turns SymPy's constructor text, `Mul(Integer(2), Symbol('s0'))`, into `2*s0`. Nothing is run."""

import re
from fractions import Fraction
from typing import NamedTuple

from irdump.limits import MAX_VALUE_DEPTH

# How tightly a term binds. One with a leading minus counts as a sum.
_RELATION, _SUM, _PRODUCT, _POWER, _ATOM = range(5)

_TOKEN = re.compile(
    r"\s*(?:\w++=-?\w++|(?P<call>\w++)\(|(?P<close>\))|'(?P<quoted>[\w.+-]++)'|(?P<bare>-?\w++)),?"
)
_INFIX = {
    "FloorDiv": ("//", _PRODUCT),
    "CleanDiv": ("//", _PRODUCT),
    "Mod": ("%", _PRODUCT),
    "PythonMod": ("%", _PRODUCT),
    "Rational": ("/", _PRODUCT),
    "IntTrueDiv": ("/", _PRODUCT),
    "FloatTrueDiv": ("/", _PRODUCT),
    "Pow": ("**", _POWER),
    "PowByNatural": ("**", _POWER),
    "FloatPow": ("**", _POWER),
    "Equality": ("==", _RELATION),
    "Unequality": ("!=", _RELATION),
    "GreaterThan": (">=", _RELATION),
    "LessThan": ("<=", _RELATION),
    "StrictGreaterThan": (">", _RELATION),
    "StrictLessThan": ("<", _RELATION),
}
_FUNCTIONS = {
    "Min": "min",
    "Max": "max",
    "CeilToInt": "ceil",
    "ceiling": "ceil",
    "FloorToInt": "floor",
    "TruncToInt": "trunc",
    "RoundToInt": "round",
}
_TRANSPARENT = ("Symbol", "Integer", "Identity", "ToFloat")


class _Term(NamedTuple):
    text: str
    binding: int

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def readable(text: str) -> str | None:
    """Return the expression as Python writes it, or None if it is not constructor text."""
    calls: list[tuple[str, list[_Term]]] = [("", [])]
    position = 0
    while (token := _TOKEN.match(text, position)) and len(calls) <= MAX_VALUE_DEPTH:
        position = token.end()
        if token["call"]:
            calls.append((token["call"], []))
        elif token["close"]:
            if len(calls) == 1:
                return None
            term = _applied(*calls.pop())
            calls[-1][1].append(term)
        elif atom := token["quoted"] or token["bare"]:
            calls[-1][1].append(_atom(atom))
    is_whole = position == len(text) and len(calls) == len(calls[0][1]) == 1
    return calls[0][1][0].text if is_whole else None


def _atom(text: str) -> _Term:
    return _Term(text, _SUM if text.startswith("-") else _ATOM)


def _applied(name: str, terms: list[_Term]) -> _Term:
    if name in _TRANSPARENT and len(terms) == 1:
        return terms[0]
    if name == "Float" and len(terms) == 1:
        return _float(terms[0])
    if name == "Add" and terms:
        texts = [term.within(_SUM) for term in terms]
        signed = (text if text.startswith("-") else f"+{text}" for text in texts)
        return _Term("".join(signed).removeprefix("+"), _SUM)
    if name == "Mul" and len(terms) > 1:
        return _product(terms)
    if name in _INFIX and len(terms) == 2:
        sign, binding = _INFIX[name]
        left = terms[0].within(binding if binding == _PRODUCT else binding + 1)
        return _Term(f"{left}{sign}{terms[1].within(binding + 1)}", binding)
    return _Term(f"{_FUNCTIONS.get(name, name)}({','.join(term.text for term in terms)})", _ATOM)


def _product(terms: list[_Term]) -> _Term:
    factors = [term.within(_POWER) for term in terms]
    first = terms[0].text
    if not (first.startswith("-") and first[1:].isdigit()):
        return _Term("*".join(factors), _PRODUCT)
    rest = "*".join(factors[1:])
    return _Term(f"-{rest}" if first == "-1" else f"{first}*{rest}", _SUM)


def _float(term: _Term) -> _Term:
    """Return a scale factor as an integer or a short ratio, so that sizes stay integers."""
    try:
        ratio = Fraction(repr(float(term.text)))
    except ValueError:
        return term
    if max(abs(ratio.numerator), ratio.denominator) > 1000:
        return _atom(repr(float(term.text)))
    parts = [_atom(str(part)) for part in ratio.as_integer_ratio()]
    return parts[0] if ratio.denominator == 1 else _applied("Rational", parts)
