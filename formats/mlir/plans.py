"""Decodes each distinct form of an operation once."""

from typing import NamedTuple

from irdump.formats.mlir.attributes import Attributes, Decoder
from irdump.formats.mlir.constants import Kept, Literal
from irdump.formats.mlir.custom import CustomReader, full_name
from irdump.formats.mlir.dialects import row_of
from irdump.formats.mlir.dialects.rows import UNKNOWN
from irdump.formats.mlir.doubts import Doubts
from irdump.formats.mlir.forms import (
    Argument,
    Form,
    open_form,
    read_generic,
    read_label,
)
from irdump.formats.mlir.statements import Statement
from irdump.formats.mlir.types import Type
from irdump.model import GraphBuilder, Value

Builder = GraphBuilder[str]

_VALUE_KEYS = ("value", "values", "torch.onnx.value")


class Plan(NamedTuple):
    """A form, with all that is the same for each of its operations worked out."""

    form: Form
    attrs: dict[str, Value]
    constant: Kept | None
    """What is kept of its only result."""
    stored: list[tuple[str, Type, Kept]]
    """Its other large tensors, each with the name of its attribute."""
    calls: bool
    """Whether it names a function that it runs."""
    plain: Type | None
    """The type of its result, if it has exactly one and needs no more than the usual steps."""


class Planner:
    """Keeps the plans of one skeleton, by the text of their statements."""

    def __init__(self, decoder: Decoder, doubts: Doubts) -> None:
        self.decoder, self.doubts = decoder, doubts
        self.plans: dict[object, Plan] = {}
        self._indexed: set[str] = set()
        """The texts whose plan depends on which of their names are equal."""
        self._labels: dict[str, list[Argument]] = {}

    def plan(self, statement: Statement, builder: Builder | None) -> Plan:
        text, names, labelled = statement.text, statement.names, statement.labelled()
        key: object = (text, labelled) if labelled else text
        if text in self._indexed:
            key = (text, *map({name: at for at, name in enumerate(names)}.get, names))
        if key in self.plans:
            return self.plans[key]
        form = open_form(text, self.decoder)
        row = None if form.is_generic else row_of(full_name(form.type))
        is_unknown = row is UNKNOWN
        if row and row.quirk == "indexed" and text not in self._indexed:
            self._indexed.add(text)
            return self.plan(statement, builder)
        if form.is_generic:
            read_generic(form, self.decoder)
        else:
            unscoped = _unscoped(statement, builder) if is_unknown and not all(labelled) else ()
            reader = CustomReader(form, self.decoder, statement, unscoped)
            reader.read()
            if is_unknown:
                self.doubts.unknown.add(form.type)
            if Type() in form.types:
                self.doubts.untyped.add(form.type)
            if reader.lacks_body:
                self.doubts.bodiless.add(form.type)
        plan = self._complete(form)
        # There the reading depends on which names are in scope.
        if not (is_unknown and labelled):
            self.plans[key] = plan
        return plan

    def label(self, statement: Statement) -> list[Argument]:
        if statement.text not in self._labels:
            self._labels[statement.text] = read_label(statement.text, self.decoder)
        return self._labels[statement.text]

    def values(self, attrs: Attributes | None) -> dict[str, Value]:
        return {key: self.decoder.plain(value) for key, value in (attrs or {}).items()}

    def _complete(self, form: Form) -> Plan:
        """Return the plan. A constant's value and any large tensor leave the attributes."""
        attrs, constant, stored = dict(form.attrs), None, []
        is_source = len(form.results) == 1 and not form.inputs
        for key, attribute in form.attrs.items():
            is_value = is_source and key in _VALUE_KEYS and constant is None
            if isinstance(attribute, Literal):
                kept = self.decoder.constants.read(attribute)
                if is_value:
                    constant = kept
                elif key == "initial_value" or (kept.value is None and kept.splat is None):
                    stored.append((key, attribute.type, kept))
                else:
                    continue
                del attrs[key]
                if kept.splat is not None:
                    attrs["splat"] = kept.splat
            elif is_value and ".const" in form.type and isinstance(attribute, int | float):
                constant = Kept(attribute)
                del attrs[key]
        calls = bool(references(attrs))
        is_plain = len(form.types) == 1 and not (stored or calls or form.successors or form.regions)
        plain = form.types[0] if is_plain and isinstance(form.types[0], Type) else None
        return Plan(form, self.values(attrs), constant, stored, calls, plain)


def references(attrs: Attributes | dict[str, Value]) -> list[tuple[str, str]]:
    """Return the key and the symbol for each function that an operation runs."""
    named = []
    for key in ("callee", "decomposition", "entry_points", "called_computations"):
        value = attrs.get(key)
        symbols = value if isinstance(value, list) else [value]
        named += [(key, name) for name in symbols if isinstance(name, str) and name[:1] == "@"]
    return named


def is_function(plan: Plan, statement: Statement) -> bool:
    """Return whether it defines a function. A declaration does not."""
    return "function_type" in plan.attrs and "sym_name" in plan.attrs and any(statement.regions)


def _unscoped(statement: Statement, builder: Builder | None) -> set[int]:
    """Return the positions of the names that no enclosing region defines."""
    unscoped = set(range(len(statement.names)))
    while builder is not None:
        unscoped = {position for position in unscoped if statement.names[position] not in builder}
        builder = builder.parent
    return unscoped
