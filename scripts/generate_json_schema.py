"""Writes irdump/schema.json from the model's declarations. A test shows that it is current."""

import json
from pathlib import Path
from typing import Any, get_args

from irdump.limits import MAX_RANK
from irdump.model import (
    VERSION,
    Arena,
    Graph,
    Module,
    Operand,
    Operation,
    Placement,
    RunGroup,
    UnplacedTime,
)
from irdump.model.fields import Field, fields_of

TARGET = Path(__file__).parent.parent / "irdump/schema.json"

Json = dict[str, Any]


def ref(name: str) -> Json:
    return {"$ref": f"#/$defs/{name}"}


def array(items: Json) -> Json:
    return {"type": "array", "items": items}


def closed(properties: Json, required: list[str]) -> Json:
    return {
        "type": "object",
        "required": required,
        "additionalProperties": False,
        "properties": properties,
    }


def tag(key: str, content: Json) -> Json:
    return closed({key: content}, [key])


FORMS: dict[str, Json] = {
    "integer": {"type": "integer"},
    "string": {"type": "string"},
    "boolean": {"type": "boolean"},
    "number": {"anyOf": [{"type": "number"}, ref("float")]},
    "label": {"type": ["integer", "string"]},
    "ids": array({"type": ["integer", "null"]}),
    "integers": array({"type": "integer"}),
    "path": {"type": ["integer", "array"], "items": {"type": "integer"}},
    "strings": array({"type": "string"}),
    "shape": array({"type": ["integer", "string", "null"]}) | {"maxItems": MAX_RANK},
    "names": {"type": "object", "additionalProperties": {"type": "string"}},
    "sizes": {"type": "object", "additionalProperties": {"type": "integer"}},
    "entries": ref("entries"),
    "value": ref("value"),
}
LOOKS_TAGGED = {"minProperties": 1, "maxProperties": 1, "propertyNames": {"pattern": "^\\$"}}
VALUES = {
    "entries": {"type": "object", "additionalProperties": ref("value")},
    "float": tag("$float", {"enum": ["nan", "inf", "-inf"]}),
    "value": {
        "anyOf": [
            {"type": ["null", "boolean", "number", "string"]},
            array(ref("value")),
            ref("float"),
            tag("$int", {"type": "string", "pattern": "^-?[0-9]+$"}),
            tag("$bytes", {"type": "string", "pattern": "^([0-9a-fA-F]{2})*$"}),
            tag("$ref", FORMS["label"]),
            tag("$map", ref("entries")),
            ref("entries") | {"not": LOOKS_TAGGED},
        ]
    },
}


def field_schema(field: Field) -> Json:
    if field.about.choices:
        return {"enum": list(field.about.choices)}
    if field.form == "records":
        return array(ref(get_args(field.type)[0].__name__.lower()))
    return dict(FORMS[field.form])


def schema() -> Json:
    records = {
        record.__name__.lower(): closed(
            {name: field_schema(field) for name, field in fields_of(record).items()},
            [name for name, field in fields_of(record).items() if field.is_required],
        )
        for record in (Module, Graph, Operand, Operation, Arena, Placement, RunGroup, UnplacedTime)
    }
    module = records["module"]
    module["required"] = ["graphs"]
    module["properties"]["irdump"] = {"enum": list(range(1, VERSION + 1))}
    module["properties"]["graphs"]["minItems"] = 1
    # The reader numbers the operations that have no id.
    records["operation"]["required"].remove("id")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"irdump, format versions 1 to {VERSION}",
        "description": "A module, or one bare graph. docs/json.md explains each key.",
        "anyOf": [ref("module"), ref("graph") | {"required": ["operations"]}],
        "$defs": records | VALUES,
    }


if __name__ == "__main__":
    TARGET.write_text(json.dumps(schema(), indent=1) + "\n", encoding="utf-8")
