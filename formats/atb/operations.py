"""What a JSON node says of its operation: the type, the name and the parameters."""

from typing import Any

from irdump.decoding.json_fields import kept, optional
from irdump.model import UNKNOWN_TYPE, Operation

_POINTERS = ("hcclComm", "event")


def _numbered(prefix: str, names: str) -> dict[int, str]:
    return {number: f"{prefix}_{name}" for number, name in enumerate(names.split())}


_DTYPES = {
    -1: "ACL_DT_UNDEFINED",
    0: "ACL_FLOAT",
    1: "ACL_FLOAT16",
    2: "ACL_INT8",
    3: "ACL_INT32",
    4: "ACL_UINT8",
    6: "ACL_INT16",
    7: "ACL_UINT16",
    8: "ACL_UINT32",
    9: "ACL_INT64",
    10: "ACL_UINT64",
    11: "ACL_DOUBLE",
    12: "ACL_BOOL",
    27: "ACL_BF16",
}
_ENUMS = {
    "elewiseType": _numbered(
        "ELEWISE",
        "UNDEFINED CAST MULS COS SIN NEG QUANT LOGICAL_NOT ADD MUL REALDIV LOGICAL_AND LOGICAL_OR"
        " LESS GREATER SUB EQUAL QUANT_PER_CHANNEL DEQUANT_PER_CHANNEL DYNAMIC_QUANT TANH",
    ),
    "activationType": _numbered(
        "ACTIVATION",
        "UNDEFINED RELU GELU FAST_GELU SWISH LOG SWIGLU_FORWARD SWIGLU_BACKWARD SIGMOID"
        " FASTER_GELU_FORWARD",
    ),
    "outDataType": _DTYPES,
    "outTensorType": _DTYPES,
}


def describe(operation: Operation, node: dict[str, Any], place: str) -> None:
    """Give the operation the node's type, name and parameters."""
    # An operation that cannot describe itself has only a `name`.
    type_name = optional(node, "opType", str, place) or optional(node, "name", str, place)
    operation.type = type_name or UNKNOWN_TYPE
    operation.name = optional(node, "opName", str, place)
    parameters = node.get("param")
    if parameters is None or parameters == "":
        return
    if not isinstance(parameters, dict):
        parameters = {"param": parameters}
    kept(parameters, f"{place}.param" if place else "param")
    for key, value in parameters.items():
        if key in _POINTERS and type(value) is int:
            operation.notes[key] = hex(value)
        elif key in _ENUMS and type(value) is int:
            operation.attrs[key] = _ENUMS[key].get(value, value)
        else:
            operation.attrs[key] = value
