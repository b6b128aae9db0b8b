"""What shape arithmetic comes to, so that a listing can show `[batch,12,32]` in its place."""

import re
from collections.abc import Mapping

from irdump.notation.literals import printable
from irdump.notation.short import MOST_ITEMS
from irdump.operators.dialect import Dialect
from irdump.operators.inference.sites import Element, Type
from irdump.operators.meanings import ShapeOf
from irdump.operators.ratios import Ratio

Values = Mapping[int, str]
"""The text of each small tensor whose elements are known, by its id."""

_LONGEST_VALUE = 76


def small_values(dialect: Dialect) -> dict[str, Values]:
    """Return them for each graph of the dialect's module, if that holds any shape arithmetic."""
    module = dialect.module
    values: dict[str, Values] = {graph.name: {} for graph in module.graphs}
    if not any(ShapeOf in map(type, dialect.meanings(graph)) for graph in module.graphs):
        return values
    from irdump.transforms.inference.modules import inferred

    walked: set[str] = set()
    for walk in inferred(module, dialect).walks:
        name = walk.graph.name
        texts = {
            operand_id: text
            for operand_id, known in walk.types.items()
            if known.elements and operand_id is not None and (text := _text(known))
        }
        # A graph that is called in several ways shows what holds in all of them.
        values[name] = dict(texts.items() & values[name].items()) if name in walked else texts
        walked.add(name)
    return values


def _text(known: Type) -> str | None:
    from irdump.transforms.inference.symbols import is_passing

    elements = known.elements or ()
    if len(elements) > MOST_ITEMS or any(at is None or is_passing(at) for at in elements):
        return None
    text = ",".join(_element_text(element, known.dtype) for element in elements)
    text = text if known.shape == () else f"[{text}]"
    return printable(text) if len(text) <= _LONGEST_VALUE else None


def _element_text(element: Element, dtype: str | None) -> str:
    if isinstance(element, Ratio):
        parts = [str(element.numerator), str(element.denominator)]
        bracketed = [part if re.fullmatch(r"\w+", part) else f"({part})" for part in parts]
        return parts[0] if element.denominator == 1 else "/".join(bracketed)
    if isinstance(element, float):
        return f"{element:.8g}"
    is_truth = dtype == "bool" and isinstance(element, int)
    return str(bool(element)).lower() if is_truth else str(element)
