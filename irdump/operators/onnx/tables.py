"""The schemas in tables.json, which scripts/generate_onnx_tables.py writes.

Each operator has a row for each version, oldest first:

    {"since": 13, "inputs": "A:T B:T C:T?", "outputs": "Y:T", "counts": [2, 3, 1, 1],
     "types": {"T": 5}, "attributes": {"alpha": ["float", 1.0], "to": ["int!"]}}

A slot is `name:variable`. It ends in `?` if it is optional, in `*` if it repeats with one type and
in `+` if with any. `counts` has the least and most inputs and outputs, and `types` points into the
list of sets of element types. An attribute has its kind, `!` if it is required, and its default.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from irdump.operators.onnx import STANDARD_DOMAIN
from irdump.operators.onnx.dtypes import named_dtype
from irdump.operators.schemas import Attribute, Schema, Slot


class Version(NamedTuple):
    since: int
    schema: Schema | None
    """None if the operator left the opset here."""
    is_runtime_only: bool
    """Whether onnxruntime defines it and ONNX does not."""


@cache
def _tables() -> Any:
    return json.loads(Path(__file__).with_name("tables.json").read_bytes())


def operator_names() -> dict[str, Any]:
    """Return a mapping whose keys are the operators: `Relu`, `com.microsoft.BiasGelu`."""
    operators: dict[str, Any] = _tables()["operators"]
    return operators


def newest_opsets() -> dict[str, int]:
    """Return the last version of each domain that the tables hold."""
    newest: dict[str, int] = _tables()["newest"]
    return newest


def newest_ir_version() -> int:
    """Return the last version of ONNX's file layout that the tables' sources know."""
    version: int = _tables()["ir_version"]
    return version


def split_type(operator: str) -> tuple[str, str]:
    """Return the domain and the name: `("ai.onnx", "Relu")` for `Relu`."""
    domain, _, name = operator.rpartition(".")
    return domain or STANDARD_DOMAIN, name


def versions(operator: str) -> list[Version]:
    """Return the versions of the operator, oldest first, or none if it is unknown."""
    return _versions(operator) if operator in operator_names() else []


def version_at(operator: str, opset: int) -> Version | None:
    """Return the version that an import of that opset selects, or None."""
    return next(
        (version for version in reversed(versions(operator)) if version.since <= opset), None
    )


@cache
def _versions(operator: str) -> list[Version]:
    return [
        Version(row["since"], None if "removed" in row else _schema(row), "runtime_only" in row)
        for row in operator_names()[operator]
    ]


def _schema(row: Any) -> Schema:
    attributes = {
        name: Attribute(kind.rstrip("!"), "!" in kind, named_dtype(name, next(iter(rest), None)))
        for name, (kind, *rest) in row["attributes"].items()
    }
    least_inputs, most_inputs, least_outputs, most_outputs = row["counts"]
    return Schema(
        least_inputs,
        most_inputs,
        least_outputs,
        most_outputs,
        inputs=[_slot(spelled, row["types"], "?+") for spelled in row["inputs"].split()],
        outputs=[_slot(spelled, row["types"], "?*+") for spelled in row["outputs"].split()],
        attributes=attributes,
        takes_any_attribute="any_attribute" in row,
        refused_output_counts=row.get("refused_output_counts", ()),
    )


def _slot(spelled: str, types: dict[str, int], optional_marks: str) -> Slot:
    name, _, marked = spelled.rpartition(":")
    variable = marked.rstrip("?*+")
    dtypes = frozenset(_tables()["types"][types[variable]].split())
    return Slot(name, dtypes, None if "+" in marked else variable, marked[-1] in optional_marks)
