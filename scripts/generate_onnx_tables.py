"""Writes irdump/operators/onnx/tables.json from the `onnx` and `onnxruntime` packages.

To take in newer operators, upgrade those packages and run this file. The layout of the result is
described in irdump/operators/onnx/tables.py.
"""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import _pybind_state as runtime

from irdump.model import dtype_name

TARGET = Path(__file__).parent.parent / "irdump" / "operators" / "onnx" / "tables.json"

UNBOUNDED = 2**31 - 1
CONTAINERS = {"seq": "sequence", "sparse_tensor": "sparse"}


class Slot(NamedTuple):
    """An input or output. The two packages name its fields differently."""

    name: str
    variable: str
    mark: str
    types: list[str]


def spelled(onnx_type):
    """Return `sequence<f32>` for `seq(tensor(float))`."""
    bare = re.sub(r"\btensor\((\w+)\)", r"\1", onnx_type.replace(" ", ""))
    named = re.sub(r"\w+", lambda word: CONTAINERS.get(word[0]) or dtype_name(word[0]), bare)
    return named.replace("(", "<").replace(")", ">")


def slot(parameter):
    is_onnx = hasattr(parameter, "type_str")
    variable = parameter.type_str if is_onnx else parameter.typeStr
    is_homogeneous = parameter.is_homogeneous if is_onnx else parameter.isHomogeneous
    marks = {"Single": "", "Optional": "?", "Variadic": "*" if is_homogeneous else "+"}
    return Slot(
        parameter.name.replace(" ", "_"),
        spelled(variable) if "(" in variable else variable,
        marks[parameter.option.name],
        sorted(map(spelled, parameter.types)),
    )


def attribute_row(attribute):
    """Return its kind, with `!` if it is required, and then its default if it has one."""
    # onnxruntime's enum lacks the newer kinds, and only its numbers are right.
    kind = onnx.AttributeProto.AttributeType.Name(int(attribute.type)).lower()
    default = onnx.AttributeProto.FromString(attribute._default_value)
    if attribute.required or not default.type or "tensor" in kind:
        return [kind + "!" * attribute.required]
    return [kind, helper.get_attribute_value(default)]


def refusal(schema, is_onnx, outputs, attributes):
    """Return what the producer says of a node with that many outputs and those attributes."""
    inputs = [f"x{index}" for index in range(schema.min_input)]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(schema.name, inputs, results, domain=schema.domain, **attributes)
    opsets = {"": 17} | {schema.domain: schema.since_version}
    try:
        if is_onnx:
            context = onnx.checker.C.CheckerContext()
            context.ir_version, context.opset_imports = onnx.IR_VERSION, opsets
            onnx.checker.check_node(node, context)
        else:
            # No operator takes this type, so the runtime stops before its shape inference.
            typed = helper.make_map_type_proto(2, helper.make_tensor_type_proto(2, None))
            declared = [helper.make_value_info(name, typed) for name in inputs]
            imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
            graph = helper.make_graph([node], "probe", declared, [])
            model = helper.make_model(graph, opset_imports=imports, ir_version=8)
            onnxruntime.InferenceSession(model.SerializeToString())
    except Exception as error:
        return str(error)
    return ""


def version_row(schema, is_onnx, type_sets):
    row = {"since": schema.since_version}
    if not is_onnx:
        row["runtime_only"] = True
    if schema.deprecated:
        return row | {"removed": True}
    inputs, outputs = list(map(slot, schema.inputs)), list(map(slot, schema.outputs))
    for side, slots in (("inputs", inputs), ("outputs", outputs)):
        row[side] = " ".join(f"{slot.name}:{slot.variable}{slot.mark}" for slot in slots)
    counts = (schema.min_input, schema.max_input, schema.min_output, schema.max_output)
    row["counts"] = [None if count == UNBOUNDED else count for count in counts]
    row["types"] = {
        slot.variable: type_sets.setdefault(" ".join(slot.types), len(type_sets))
        for slot in inputs + outputs
    }
    names = sorted(schema.attributes)
    row["attributes"] = {name: attribute_row(schema.attributes[name]) for name in names}
    # Neither package exposes these two facts, so they are found by asking.
    if "Unrecognized attribute" not in refusal(schema, is_onnx, schema.min_output, {"a0": 0}):
        row["any_attribute"] = True
    between = range(schema.min_output + 1, min(schema.max_output, len(outputs))) if is_onnx else ()
    if gaps := [count for count in between if "not in allowed" in refusal(schema, True, count, {})]:
        row["refused_output_counts"] = gaps
    return row


def generate():
    """Return the tables as JSON, with one version of an operator on each line."""
    onnxruntime.set_default_logger_severity(4)
    schemas = {}
    for is_onnx, listed in (
        (False, runtime.get_all_operator_schema()),
        (True, onnx.defs.get_all_schemas_with_history()),
    ):
        for schema in listed:
            schemas[schema.domain, schema.name, schema.since_version] = schema, is_onnx
    type_sets, operators, newest = {}, {}, {}
    for (domain, name, since), (schema, is_onnx) in sorted(schemas.items()):
        row = json.dumps(
            version_row(schema, is_onnx, type_sets), separators=(",", ":"), default=bytes.decode
        )
        operators.setdefault(f"{domain}.{name}" if domain else name, []).append(row)
        newest[domain or "ai.onnx"] = max(since, newest.get(domain or "ai.onnx", 0))
    sources = {"onnx": onnx.__version__, "onnxruntime": onnxruntime.__version__}
    types = ",\n".join(map(json.dumps, type_sets))
    rows = ",\n".join(
        f'"{name}":[\n' + ",\n".join(versions) + "]" for name, versions in operators.items()
    )
    head = f'"sources":{json.dumps(sources)},\n"newest":{json.dumps(newest)}'
    head += f',\n"ir_version":{onnx.IR_VERSION}'
    return f'{{{head},\n"types":[\n{types}],\n"operators":{{\n{rows}}}}}\n'


if __name__ == "__main__":
    TARGET.write_text(generate(), encoding="utf-8", newline="\n")
