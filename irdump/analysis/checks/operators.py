"""The rules that hold each operation to its operator's schema, which the dialect supplies."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

from irdump.model import Graph, Module, Operand
from irdump.model.index import present
from irdump.notation.excerpts import suggestion
from irdump.notation.literals import counted, quote
from irdump.notation.short import short_list
from irdump.operators import dialect_of
from irdump.operators.calls import Call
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

    def findings(self, graph: Graph) -> Iterator[Finding]:
        """A large graph repeats a few signatures, and one that was sound is not judged again."""
        dtypes = dict(self.dialect.dtypes(graph))
        operands: dict[int | None, Operand] = {operand.id: operand for operand in graph.operands}
        kind = _kinds(graph, dtypes).get
        sound: set[Hashable] = set()
        for operation in graph.operations:
            attrs = repr(operation.attrs) if operation.attrs else ""
            key = (
                operation.type,
                operation.version,
                *map(kind, operation.inputs),
                attrs,
                *map(kind, operation.outputs),
            )
            is_plain = not (operation.subgraphs or operation.faults or operation.dependencies)
            if is_plain and key in sound:
                continue
            call = Call(graph, operation, operands)
            faults = [fault for fault in self._faults(call, dtypes) if fault not in self.told]
            if is_plain and not faults and all(map(dtypes.__contains__, present(operation.inputs))):
                sound.add(key)
            for fault in faults:
                if fault.is_told_once:
                    self.told.add(fault)
                if fault.rule in ("element_type", "type_mismatch"):
                    # One cause gives one finding, so its readers are not judged by this type.
                    for output in operation.outputs:
                        dtypes.pop(output, None)
                severity = self.dialect.severity(call, fault)
                yield Finding(fault.rule, severity, fault.message, graph.name, operation.id)

    def _faults(self, call: Call, dtypes: Mapping[int | None, str | None]) -> list[Fault]:
        operation = call.operation
        schema, fault = self.dialect.lookup(call.graph, operation)
        faults: list[Fault] = []
        if schema:
            inputs, outputs = (
                [*map(dtypes.get, ids)] for ids in (operation.inputs, operation.outputs)
            )
            # With an operand too few or too many, the others may be in the wrong slots.
            faults += [*self._counts(call, schema)] or self._types(call, schema, inputs, outputs)
            faults += self._attributes(call, schema)
            faults = faults or [*self.dialect.faults(call, schema)]
        return [fault, *faults] if fault else faults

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


def _kinds(graph: Graph, dtypes: Mapping[int | None, str | None]) -> dict[int | None, int]:
    """Return a number for each operand, which is equal for those that no rule tells apart."""
    numbers: dict[Hashable, int] = {}
    kinds: dict[int | None, int] = {None: -1}
    for operand in graph.operands:
        key: Hashable = dtypes[operand.id], operand.shape, operand.inferred_shape, operand.role
        if operand.value is not None or operand.quantization or operand.layout:
            key = key, repr((operand.value, operand.quantization, operand.layout))
        kinds[operand.id] = numbers.setdefault(key, len(numbers))
    return kinds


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
