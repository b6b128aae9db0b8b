"""Writes formats/tflite/tables.json from the `ai-edge-litert` and `circle-schema` packages.

To take in a newer schema, upgrade those packages and run this file.
"""

import inspect
import json
import re
import sys
from ast import literal_eval
from importlib import import_module
from pathlib import Path

TARGET = Path(__file__).parent.parent / "formats" / "tflite" / "tables.json"

PACKAGES = {"tflite": "ai_edge_litert.schema_py_generated", "circle": "circle_schema.v0_10.circle"}
UNIONS = ("BuiltinOptions", "BuiltinOptions2", "QuantizationDetails")

# The generated classes do not say which enum a field holds.
ENUM_OF_FIELD = {
    "algorithm": "RngAlgorithm",
    "combiner": "CombinerType",
    "compare_type": "StablehloComparisonType",
    "comparison_direction": "StablehloComparisonDirection",
    "composite_attributes_format": "CustomOptionsFormat",
    "fused_activation_function": "ActivationFunctionType",
    "idx_out_type": "TensorType",
    "in_data_type": "TensorType",
    "kernel_type": "LSTMKernelType",
    "key_dtype": "TensorType",
    "out_data_type": "TensorType",
    "out_type": "TensorType",
    "output_type": "TensorType",
    "padding": "Padding",
    "precision_config": "StablehloPrecisionConfig",
    "quantized_bias_type": "TensorType",
    "reduce_function": "ReduceWindowFunction",
    "value_dtype": "TensorType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "LSHProjectionOptions.type": "LSHProjectionType",
    "MirrorPadOptions.mode": "MirrorPadMode",
    "RoPEOptions.mode": "RoPEMode",
    "StablehloConvolutionOptions.padding": None,
    "StablehloReduceWindowOptions.padding": None,
}
STRUCT_CODES = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Uint64": "Q",
    "Float32": "f",
}


def generated_class(package, name):
    """Return a class that flatc wrote, into one module or into a module of its own."""
    module = import_module(package)
    return getattr(
        import_module(f"{package}.{name}") if hasattr(module, "__path__") else module, name
    )


def members(package, enum):
    """Return the names of an enum by number."""
    constants = vars(generated_class(package, enum)).items()
    return {str(number): name for name, number in constants if not name.startswith("_")}


def fields(package, table):
    """Yield `[name, slot, type, default, enum]` for each field, from the text of its accessor."""
    accessors = generated_class(package, table)
    builders = vars(sys.modules[accessors.__module__])
    for builder in builders:
        if not builder.startswith(f"{table}Add"):
            continue
        accessor = builder.removeprefix(f"{table}Add")
        text = inspect.getsource(getattr(accessors, accessor))
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", accessor).lower()
        slot = int(re.search(r"_tab\.Offset\((\d+)\)", text)[1]) // 2 - 2
        if "_tab.String(" in text:
            type, default = "string", None
        else:
            type = STRUCT_CODES[re.search(r"_tab\.Get\([\w.]+\.(\w+)Flags", text)[1]]
            default = literal_eval(text.split()[-1])
            if "_tab.Vector(" in text:
                type, default = f"[{type}]", None
        enum = ENUM_OF_FIELD.get(f"{table}.{name}", ENUM_OF_FIELD.get(name))
        if type == "b" and enum is None:
            raise SystemExit(f"{table}.{name} looks like an enum; add it to ENUM_OF_FIELD")
        yield [name, slot, type, default, enum]


def schema(package):
    """Return each enum as names by number, and each union as lists of fields by tag."""
    tables = {}
    enums = {"BuiltinOperator", "TensorType"}
    for union in UNIONS:
        tags = members(package, union).items()
        tables[union] = {tag: list(fields(package, name)) for tag, name in tags if tag != "0"}
        enums.update(field[-1] for table in tables[union].values() for field in table if field[-1])
    return {enum: members(package, enum) for enum in sorted(enums)} | tables


def generate():
    """Return TFLite's tables, and the entries in which Circle's differ, one entry a line."""
    tflite, circle = schema(PACKAGES["tflite"]), schema(PACKAGES["circle"])
    changes = {
        name: {key: row for key, row in table.items() if tflite.get(name, {}).get(key) != row}
        for name, table in circle.items()
    }
    changes = {name: table for name, table in changes.items() if table}
    return spelled({"tflite": tflite, "circle": changes}) + "\n"


def spelled(value):
    """Return JSON with each entry of a map on a line of its own."""
    if not isinstance(value, dict):
        return json.dumps(value, separators=(",", ":"))
    entries = ",\n".join(f'"{key}":{spelled(entry)}' for key, entry in value.items())
    return f"{{\n{entries}\n}}"


if __name__ == "__main__":
    TARGET.write_text(generate(), encoding="utf-8", newline="\n")
