"""Writes irdump/operators/aten/defaults.json from the schemas of the installed torch."""

import json
from pathlib import Path

import torch

TARGET = Path(__file__).parent.parent / "irdump/operators/aten/defaults.json"
# An exported `x[:]` has 0 and this for the ends that its schema leaves as None.
OPEN_END = 2**63 - 1


def is_plain(argument: torch.Argument) -> bool:
    """Return whether a file spells the default as the schema does. An enum's is a number there."""
    is_enum = any(name in str(argument.real_type) for name in ("Format", "Layout", "ScalarType"))
    return argument.has_default_value() and (argument.default_value is None or not is_enum)


def schemas() -> dict[str, torch.FunctionSchema]:
    """Return the schema of each overload of ATen, without those that only TorchScript has."""
    named = {
        f"{schema.name}.{schema.overload_name}".removesuffix("."): schema
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith("aten::")
    }
    return {name: schema for name, schema in named.items() if torch._C._dispatch_has_kernel(name)}


def table() -> str:
    """Return JSON with a line for each overload: `"aten.add.Tensor": {"alpha": [2, 1]}`."""
    lines = set()
    for name, schema in schemas().items():
        defaults = {
            argument.name: [position, argument.default_value]
            for position, argument in enumerate(schema.arguments)
            if is_plain(argument)
        }
        if schema.name in ("aten::slice", "aten::slice_copy"):
            defaults["start"][1], defaults["end"][1] = 0, OPEN_END
        entries = json.dumps(defaults, separators=(",", ":"))
        lines.add(f'"{name.replace("::", ".")}":{entries}')
    return "{\n" + ",\n".join(sorted(lines)) + "\n}\n"


if __name__ == "__main__":
    TARGET.write_text(table())
