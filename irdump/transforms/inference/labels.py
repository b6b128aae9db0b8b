"""Finds what the labels of a model's inputs stand for, where they are no sizes of their own.

Exporters label a decoder's mask `past + 1` or `total`, however many tokens it is run with.
"""

import re
from collections.abc import Iterable

from irdump.model import Graph
from irdump.model.index import present
from irdump.operators.expressions import Expression, Size, symbol, symbols_of, total
from irdump.operators.inference.sites import Tie, Type
from irdump.operators.size_text import dimension_of, size_of
from irdump.transforms.inference.symbols import Symbols

_TOTAL = re.compile(r"(?i)total($|_seq|_len)")
_PAST = re.compile(r"(?i)past|cache")


def compound_labels(main: Graph) -> dict[str, Size]:
    """Return a symbol of its own for each size of an input that is written as arithmetic."""
    operands = filter(None, map(main.operand, present(main.inputs)))
    texts = {size for operand in operands for size in operand.shape or () if isinstance(size, str)}
    return {text: symbol(text) for text in texts if size_of(text) != symbol(text)}


def solved_labels(symbols: Symbols, ties: Iterable[Tie]) -> dict[str, Size]:
    """Return the size that the model needs a label to be, where it needs one.

    A plain name counts as a label where it must be the sum of other inputs' sizes.
    """
    solved: dict[str, Size] = {}
    plain, free = symbols.given - symbols.labels.keys(), set(symbols.given)
    for tie in ties:
        for one, other in ((tie.one, tie.other), (tie.other, tie.one)):
            atom, names = one.atom if isinstance(one, Expression) else None, symbols_of(other)
            options = atom.arguments if atom and atom.kind == "min" else (one,)
            for name in map(str, map(dimension_of, options)) if atom and names <= plain else ():
                is_label = name in symbols.labels or _is_sum(other)
                if is_label and name in free and name not in names:
                    solved[name] = other
                    # No label is put in terms of another.
                    plain.discard(name)
                    free -= {name, *names}
    return solved


def mask_labels(symbols: Symbols, outputs: Iterable[Type]) -> dict[str, Size]:
    """Return the length of the cache that the model gives, for `past + 1` and for `total`."""
    lengths = {size for type in outputs for size in type.shape or () if size and _is_sum(size)}
    if len(lengths) != 1 or not (names := symbols_of(length := lengths.pop())) <= symbols.given:
        return {}
    steps = {symbol(name) + 1 for name in names if _PAST.search(name)}
    labels = [
        name for name in symbols.given - names if _TOTAL.match(name) or size_of(name) in steps
    ]
    return dict.fromkeys(labels if steps else (), length)


def _is_sum(size: Size) -> bool:
    names = symbols_of(size)
    return len(names) > 1 and size == total(map(symbol, names))
