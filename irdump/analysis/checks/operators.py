"""The rules that hold each operation to its operator's schema, which the dialect supplies."""

from collections.abc import Hashable, Iterator, Sequence

from irdump.model import Graph, Module
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import counted, quote
from irdump.notation.short import short_list
from irdump.operators import Call, calls, dialect_of
from irdump.operators.schemas import Dtypes, Fault, Schema, SchemaDialect, Slot, slot_at
from irdump.plugin.interfaces import Finding

RULES = (
    "unknown_operator",
    "unchecked_operator",
    "operator_version",
    "missing_import",
    "input_count",
    "output_count",
    "unknown_attribute",
    "missing_attribute",
    "attribute_kind",
    "attribute_value",
    "element_type",
    "type_mismatch",
    "shape_mismatch",
)

_KINDS = {"int": "an int", "list": "an empty list"}


def findings(module: Module) -> Iterator[Finding]:
    dialect = dialect_of(module)
    # The canonical form may have had its attributes or types left out.
    if isinstance(dialect, SchemaDialect) and not module.canonical:
        checker = Checker(dialect)
        for graph in module.graphs:
            yield from checker.findings(graph)


class Checker:
    def __init__(self, dialect: SchemaDialect) -> None:
        self.dialect = dialect
        self.told: set[Fault] = set()
        # A large graph repeats a few signatures, and each is judged once.
        self.judged: dict[Hashable, list[Fault]] = {}

    def findings(self, graph: Graph) -> Iterator[Finding]:
        dialect = self.dialect
        dtypes = dict(dialect.dtypes(graph))
        for call in calls(graph):
            operation = call.operation
            schema, fault = dialect.lookup(graph, operation)
            faults = [fault] if fault else []
            if schema:
                inputs = tuple(map(dtypes.get, operation.inputs))
                outputs = tuple(map(dtypes.get, operation.outputs))
                faults += self._faults(call, schema, inputs, outputs)
            for fault in faults:
                if fault in self.told:
                    continue
                if fault.is_told_once:
                    self.told.add(fault)
                if fault.rule in ("element_type", "type_mismatch"):
                    # One cause gives one finding, so its readers are not judged by this type.
                    dtypes.update(dict.fromkeys(operation.outputs))
                severity = dialect.severity(call, fault)
                yield Finding(fault.rule, severity, fault.message, graph.name, operation.id)

    def _faults(self, call: Call, schema: Schema, inputs: Dtypes, outputs: Dtypes) -> list[Fault]:
        operation = call.operation
        is_plain = not (
            None in operation.inputs or None in operation.outputs or operation.subgraphs
        )
        attrs = repr(operation.attrs) if operation.attrs else None
        key = (id(schema), operation.type, call.graph.name, inputs, outputs, attrs)
        faults = self.judged.get(key) if is_plain else None
        if faults is None:
            faults = [*self._counts(call, schema)]
            # With an operand too few or too many, the others may be in the wrong slots.
            faults = faults or [*self._types(call, schema, inputs, outputs)]
            faults += self._attributes(call, schema)
            if is_plain:
                self.judged[key] = faults
        return faults or [*self.dialect.faults(call, schema)]

    def _error(self, call: Call, rule: str, subject: str, cause: str, otherwise: str = "") -> Fault:
        """Return a fault that ends with the dialect's remedy, or else with the one given."""
        remedy = self.dialect.remedy(call, rule, subject)
        ending = f": {remedy}" if remedy else otherwise
        return Fault(rule, "error", f"{call.operation.type} {cause}{ending}")

    def _counts(self, call: Call, schema: Schema) -> Iterator[Fault]:
        operation = call.operation
        for noun, ids, slots, least, most in (
            ("input", operation.inputs, schema.inputs, schema.least_inputs, schema.most_inputs),
            (
                "output",
                operation.outputs,
                schema.outputs,
                schema.least_outputs,
                schema.most_outputs,
            ),
        ):
            rule, count = f"{noun}_count", len(ids)
            if count < least or (most is not None and count > most):
                names = f" ({short_list([slot.name for slot in slots], str)})" if slots else ""
                verb = "takes" if noun == "input" else "gives"
                cause = f"{verb} {_range(least, most, noun)}{names}, and has {count}"
                yield self._error(call, rule, str(count), cause)
            elif noun == "output" and count in schema.refused_output_counts:
                cause = f"cannot give {counted(count, noun)}; give {least} or {most}"
                yield self._error(call, rule, str(count), cause)
            else:
                omitted = [slot_at(slots, at) for at, given in enumerate(ids) if given is None]
                for name in dict.fromkeys(slot.name for slot in omitted if not slot.is_optional):
                    cause = f"needs its {noun} `{name}`, which is left out"
                    yield Fault(rule, "error", f"{operation.type} {cause}")

    def _attributes(self, call: Call, schema: Schema) -> Iterator[Fault]:
        declared = schema.attributes
        if declared is None:
            return
        kinds = self.dialect.attribute_kinds(call, schema)
        for name, kind in sorted(kinds.items()):
            if name not in declared:
                if not schema.takes_any_attribute:
                    listed = ", ".join(f"`{other}`" for other in declared) or "none"
                    hint = suggestion(name, declared.keys() - kinds.keys()) or f"; it has {listed}"
                    cause = f"has no attribute {quote(name)}"
                    yield self._error(call, "unknown_attribute", name, cause, hint)
            elif kind and (wanted := declared[name].kind) and not _is_kind(kind, wanted):
                cause = f"takes {_kind_text(wanted)} for `{name}`, and has {_kind_text(kind)}"
                yield self._error(call, "attribute_kind", name, cause)
        for name, attribute in declared.items():
            if attribute.is_required and name not in kinds:
                hint = f"; give it {_kind_text(attribute.kind)}" if attribute.kind else ""
                cause = f"needs the attribute `{name}`"
                yield self._error(call, "missing_attribute", name, cause, hint)

    def _types(
        self, call: Call, schema: Schema, inputs: Dtypes, outputs: Dtypes
    ) -> Iterator[Fault]:
        faults = [*self._side(call, "take", schema.inputs, inputs)]
        if faults:
            yield from faults
            return
        expected = self.dialect.result_dtypes(call, schema, inputs)
        for position, (stated, dtype) in enumerate(zip(outputs, expected, strict=False)):
            if stated and dtype and stated != dtype:
                cause = (
                    f"gives {dtype} for `{slot_at(schema.outputs, position).name}`, which is"
                    f" declared as {stated}; correct the declared type, or add a cast"
                )
                yield Fault("type_mismatch", "error", f"{call.operation.type} {cause}")
                return
        yield from self._side(call, "give", schema.outputs, outputs)

    def _side(
        self, call: Call, verb: str, slots: Sequence[Slot], dtypes: Dtypes
    ) -> Iterator[Fault]:
        """Yield the faults among the inputs or the outputs, at most one for each variable."""
        first: dict[str, tuple[str, str]] = {}
        blamed: set[str] = set()
        for position, dtype in enumerate(dtypes):
            slot = slot_at(slots, position)
            group = slot.variable or slot.name
            if dtype is None or group in blamed:
                continue
            name = f"`{slot.name}`" if position < len(slots) else f"`{slot.name}`[{position}]"
            if slot.dtypes and dtype not in slot.dtypes:
                blamed.add(group)
                cause = f"does not {verb} {dtype} for {name}"
                hint = f"; it {verb}s {short_list(sorted(slot.dtypes, key=_by_width), str)}"
                yield self._error(call, "element_type", f"{slot.name} {dtype}", cause, hint)
            elif slot.variable and first.setdefault(group, (name, dtype))[1] != dtype:
                blamed.add(group)
                other_name, other = first[group]
                cause = f"needs one type for {other_name} and {name}, and has {other} and {dtype}"
                message = f"{call.operation.type} {cause}; cast one to the other's"
                yield Fault("type_mismatch", "error", message)


def _range(least: int, most: int | None, noun: str) -> str:
    """Return `2 inputs`, `2 to 3 inputs` or `at least 1 input`."""
    if most is None:
        return f"at least {counted(least, noun)}"
    return counted(most, noun) if least == most else f"{least} to {most} {noun}s"


def _is_kind(kind: str, wanted: str) -> bool:
    return kind == wanted or (kind == "list" and wanted.endswith("s"))


def _kind_text(kind: str) -> str:
    return _KINDS.get(kind) or (f"a list of {kind}" if kind.endswith("s") else f"a {kind}")


def _by_width(dtype: str) -> tuple[str, int, str]:
    return dtype[0], len(dtype), dtype
