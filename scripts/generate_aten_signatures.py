"""Writes formats/fx/signatures.json from the installed torch. signatures.py explains the lines."""

import inspect
import json
import re
from pathlib import Path

import torch
import torch._inductor.inductor_prims
import torch.ao.quantization.fx._decomposed
import torch.distributed._functional_collectives

TARGET = Path(__file__).parent.parent / "formats/fx/signatures.json"
SPACES = ("aten", "prims", "_c10d_functional", "quantized_decomposed")
KINDS = {
    "Tensor": "T",
    "List[Tensor]": "L",
    "List[int]": "I",
    "int": "i",
    "bool": "b",
    "float": "f",
    "number": "f",
    "ScalarType": "d",
    **dict.fromkeys(("str", "Device", "Layout", "MemoryFormat"), "s"),
}


def literal(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda _: None).replace('"', "'")


def parameter(argument: torch.Argument) -> str:
    spelled = re.sub(r"Optional\[(\w+(\[\w+\])?)\]", r"\1", str(argument.real_type))
    spelled = spelled.replace("SymInt", "int").replace("Optional[Tensor]", "Tensor")
    kind = KINDS.get(spelled.replace("SymBool", "bool"), "x")
    is_enum = kind in "ds" and isinstance(argument.default_value, int)
    default = f"={literal(None if is_enum else argument.default_value)}"
    length = argument.N if kind == "I" and argument.N else ""
    return f"{argument.name}:{kind}{length}{default * argument.has_default_value()}"


def signature(schema: torch.FunctionSchema) -> str:
    words = [parameter(argument) for argument in schema.arguments if not argument.kwarg_only]
    if keywords := [parameter(argument) for argument in schema.arguments if argument.kwarg_only]:
        words += ["*", *keywords]
    is_several = any(isinstance(result.type, torch.ListType) for result in schema.returns)
    return " ".join([str(2 if is_several else min(len(schema.returns), 2)), *words])


def python_signature(function: object) -> str | None:
    parameters = inspect.signature(function).parameters.values()
    if any(entry.kind != entry.POSITIONAL_OR_KEYWORD for entry in parameters):
        return None
    return " ".join(
        [
            "1",
            *(
                f"{entry.name}:x"
                + f"={literal(entry.default)}" * (entry.default is not entry.empty)
                for entry in parameters
            ),
        ]
    )


def table() -> str:
    """Return JSON with a line for each operator, and its overloads in the order to try them."""
    operators: dict[str, dict[str, str]] = {}
    for schema in torch._C._jit_get_all_schemas():
        name = f"{schema.name}.{schema.overload_name}".removesuffix(".")
        is_out = any(argument.is_out for argument in schema.arguments)
        is_wanted = schema.name.partition("::")[0] in SPACES and not is_out
        if is_wanted and torch._C._dispatch_has_kernel(name):
            overloads = operators.setdefault(schema.name.replace("::", "."), {})
            overloads[schema.overload_name or "default"] = signature(schema)
    for name, function in vars(torch.nn.functional).items():
        is_own = inspect.isfunction(function) and function.__module__ == "torch.nn.functional"
        if is_own and name[0] != "_" and (line := python_signature(function)):
            operators[f"functional.{name}"] = {"default": line}
    lines = []
    for name, overloads in sorted(operators.items()):
        order = sorted(overloads, key=lambda key: (key not in ("Tensor", "default"), key))
        entries = json.dumps({key: overloads[key] for key in order}, separators=(",", ":"))
        lines.append(f'"{name}":{entries}')
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    TARGET.write_text(table())
