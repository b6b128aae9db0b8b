"""Which version of an operator a model's imports select, and what changed in the others."""

from collections.abc import Mapping
from itertools import pairwise

from irdump.notation.literals import quote
from irdump.operators.onnx import STANDARD_DOMAIN
from irdump.operators.onnx.tables import (
    newest_opsets,
    operator_names,
    split_type,
    version_at,
    versions,
)
from irdump.operators.schemas import Fault, Lookup, Schema, nearest_operator

_SUCCESSORS = {
    "Upsample": "Resize",
    "Scatter": "ScatterElements",
    "DynamicSlice": "Slice",
    "Crop": "Slice",
    "ai.onnx.ml.TreeEnsembleClassifier": "ai.onnx.ml.TreeEnsemble",
    "ai.onnx.ml.TreeEnsembleRegressor": "ai.onnx.ml.TreeEnsemble",
}


def look_up(operator: str, opsets: Mapping[str, int]) -> Lookup:
    """Return the operator's schema under those imports, or why it has none."""
    domain, name = split_type(operator)
    if domain not in opsets:
        fault = missing_import(domain)
        # onnxruntime imports the domains that it has, at their newest, if the model imports any.
        if not opsets or domain not in newest_opsets() or "preview" in domain:
            return Lookup(None, fault)
        schema, worse = look_up(operator, {domain: newest_opsets()[domain]})
        is_error = worse is not None and worse.severity == "error"
        return Lookup(schema, worse if is_error else fault._replace(severity="warning"))
    opset, history, newest = opsets[domain], versions(operator), newest_opsets().get(domain)
    if newest is None or (opset > newest and _is_onnx(domain)):
        cause = f"its opset {opset} is newer than {newest}" if newest else "it is a custom domain"
        message = f"the operators of {quote(domain)} are unchecked, since {cause}"
        return Lookup(None, Fault("unchecked_operator", "warning", message, is_told_once=True))
    if not history:
        return Lookup(None, _unknown(domain, name))
    version = version_at(operator, opset)
    later = [
        entry.since
        for entry in history
        if entry.since > opset and entry.schema and entry.is_runtime_only != _is_onnx(domain)
    ]
    imported = f"this model imports {opset}"
    if version is None:
        since = min(later, default=history[0].since)
        message = (
            f"{operator} came with opset {since}; {imported}, so export it at {since} or later"
        )
        return Lookup(None, Fault("operator_version", "error", message))
    if version.schema is None:
        remedy = f"use {_SUCCESSORS[operator]}" if operator in _SUCCESSORS else "replace it"
        remedy = f"export it at {later[0]} or later" if later else remedy
        message = f"{operator} left the opset at {version.since}; {imported}, so {remedy}"
        return Lookup(None, Fault("operator_version", "error", message))
    if version.is_runtime_only and _is_onnx(domain):
        cause = f"came with opset {later[0]}, and {imported}" if later else "is not in ONNX"
        message = f"{operator} {cause}: onnxruntime runs it, and other tools refuse it"
        return Lookup(version.schema, Fault("operator_version", "warning", message, True))
    return Lookup(version.schema)


def missing_import(domain: str) -> Fault:
    message = f"the domain {quote(domain)} is not imported; add it to opset_import"
    return Fault("missing_import", "error", message, is_told_once=True)


def _is_onnx(domain: str) -> bool:
    return domain.startswith(STANDARD_DOMAIN)


def _unknown(domain: str, name: str) -> Fault:
    known = list(map(split_type, operator_names()))
    if homes := [home for home, other in known if other == name]:
        hint = f"; it is in {quote(homes[0])}, so give the node that domain"
    else:
        hint = nearest_operator(name, [other for home, other in known if home == domain])
    ending = hint or "; a custom one needs a domain of its own"
    return Fault(
        "unknown_operator", "error", f"{quote(domain)} has no operator {quote(name)}{ending}"
    )


def other_opsets(operator: str, opset: int, rule: str, subject: str) -> str | None:
    """Return how another opset explains a finding: "`axes` became an input at opset 18; ..."."""
    history = [(version.since, version.schema) for version in versions(operator) if version.schema]
    for (_, old), (since, new) in pairwise(history):
        if change := _change(old, new, since > opset, rule, subject):
            return f"{change} opset {since}; this model imports {opset}"
    return None


def _change(old: Schema, new: Schema, is_ahead: bool, rule: str, subject: str) -> str | None:
    """Return what changed from one version to the next, if it bears on the finding."""
    old_names, new_names = old.attributes or {}, new.attributes or {}
    moved = [
        slot.name for slot in new.inputs if slot.name in old_names and slot.name not in new_names
    ]
    if rule == "input_count":
        count, most = int(subject), old.most_inputs
        fits_old = old.least_inputs <= count and (most is None or count <= most)
        fits_new = new.least_inputs <= count <= (new.most_inputs or count)
        if fits_old != fits_new and fits_new == is_ahead:
            return f"`{moved[0]}` became an input at" if moved else "its inputs changed at"
    elif rule == "element_type":
        name, _, dtype = subject.partition(" ")
        slots = [*new.inputs, *new.outputs] if is_ahead else []
        if any(slot.name == name and dtype in slot.dtypes for slot in slots):
            return "it does from"
    elif subject in moved and is_ahead == (rule == "missing_attribute"):
        return f"`{subject}` became an input at"
    elif rule == "unknown_attribute" and (subject in new_names) == is_ahead != (
        subject in old_names
    ):
        return f"`{subject}` {'came with' if is_ahead else 'was dropped at'}"
    return None
