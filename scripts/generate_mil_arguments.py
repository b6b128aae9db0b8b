"""Writes irdump/operators/mil/arguments.txt from the operators of the installed coremltools."""

from pathlib import Path

from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry

TARGET = Path(__file__).parent.parent / "irdump/operators/mil/arguments.txt"


def table() -> str:
    """Return a line for each operator: its name, and its arguments in any opset, newest first."""
    # The converter has another operator for this, and changes it as it writes the file.
    operators = {"write_state": ["input", "data"]}
    for name, versions in SSAOpRegistry.core_ops.items():
        newest_first = [versions[opset] for opset in sorted(versions, reverse=True)]
        declared = (key for version in newest_first for key in version.input_spec.input_types)
        operators[name] = [key for key in dict.fromkeys(declared) if not key.startswith("_")]
    lines = (" ".join([name, *operators[name]]) for name in sorted(operators) if name[0] != "_")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(table())
