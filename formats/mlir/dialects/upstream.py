"""MLIR's own dialects but linalg, and torch."""

import re

from irdump.formats.mlir.attributes import Attributes
from irdump.formats.mlir.dialects.rows import (
    CALL,
    INDEX,
    SYMBOL,
    UNKNOWN,
    Printed,
    Row,
    always,
    element,
    first,
    mask,
)


def _cases(attrs: Attributes) -> None:
    """Turn `[default: , 1: , 5: ]` into the values of the cases."""
    cases = attrs.get("case_values")
    if isinstance(cases, list):
        labels = (re.match(r"-?[0-9]{1,19}", str(case)) for case in cases)
        attrs["case_values"] = [int(label[0]) for label in labels if label]


def _function_type(printed: Printed) -> list[str | int]:
    taken, given = (", ".join(map(str, printed.after(sign))) for sign in (":", "->"))
    return [f"({taken}) -> {given}" if len(printed.after("->")) == 1 else f"({taken}) -> ({given})"]


_BOUNDS = {
    "=": "staticLowerBound",
    "to": "staticUpperBound",
    "in": "staticUpperBound",
    "step": "staticStep",
}
_VALUE = Row(words=("value",))
_SLICE = ("static_offsets", "static_sizes", "static_strides")
_SHAPES = {
    "dim rank": INDEX,
    "collapse_shape": Row(words=("reassociation",)),
    "expand_shape": Row(words=("reassociation",), names={"output_shape": "static_output_shape"}),
}
_PACK = Row(order="values padding_value inner_tiles")
_SCF, _AFFINE = Row(terminator="scf.yield"), Row(terminator="affine.yield")

TABLES: dict[str, dict[str, Row]] = {
    "builtin": {"module": SYMBOL},
    "func": {"call": CALL, "constant": _VALUE._replace(results=_function_type)},
    "arith": {
        "constant": Row(lambda printed: first(printed) or ["i1"], words=("value",)),
        "cmpi cmpf": Row(mask, words=("predicate",)),
        "addi subi muli shli trunci": Row(names={"overflow": "overflowFlags"}),
        "mulsi_extended mului_extended": Row(first),
    },
    "math": {
        "isnan isinf isfinite isnormal": Row(mask),
        "fpowi sincos": Row(first),
    },
    "quant": {},
    "cf": {"assert": Row(words=("msg",)), "switch": Row(words=("case_values",), adjust=_cases)},
    "scf": {
        "for": _SCF,
        "if": _SCF._replace(roles=("then", "else")),
        "while": Row(roles=("cond", "body")),
        "parallel": Row(terminator="scf.reduce"),
        "forall": Row(names=_BOUNDS, terminator="scf.forall.in_parallel"),
        "index_switch": _SCF._replace(
            roles=("default", "branch{}"), quirk="default", names={"case": "cases"}
        ),
    },
    "affine": {
        "for": _AFFINE._replace(names={"=": "lower_bound", "to": "upper_bound", "step": "step"}),
        "if": _AFFINE._replace(words=("condition",), roles=("then", "else")),
        "parallel": _AFFINE._replace(names={"=": "lower_bounds", "to": "upper_bounds"}),
        "apply min max": INDEX._replace(words=("map",)),
        "delinearize_index linearize_index": INDEX,
        "load": Row(element, words=("indices",), quirk="indexed"),
        "store vector_load vector_store prefetch": Row(words=("indices",), quirk="indexed"),
    },
    "tensor": {
        **_SHAPES,
        "extract": Row(element),
        "extract_slice insert_slice parallel_insert_slice": Row(words=_SLICE),
        "pad": Row(names={"low": "static_low", "high": "static_high"}, flags=("nofold",)),
        "pack unpack": _PACK,
    },
    "memref": {
        **_SHAPES,
        "load generic_atomic_rmw": Row(element),
        "subview": Row(words=_SLICE),
        "global": Row(words=("sym_name",), names={"=": "initial_value"}, flags=("constant",)),
        "get_global": Row(words=("name",)),
        "alloca_scope": Row(terminator="memref.alloca_scope.return"),
    },
    "bufferization": {
        "*": UNKNOWN,
        "alloc_tensor clone to_tensor to_buffer dealloc_tensor": Row(),
    },
    "vector": {
        "*": UNKNOWN,
        "transfer_read load broadcast splat shape_cast transpose reduction multi_reduction": Row(),
        "contract insert fma store bitcast create_mask constant_mask yield print step": Row(),
        "extract_strided_slice insert_strided_slice from_elements maskedload maskedstore": Row(),
        "transfer_write": Row(lambda printed: printed.after(":")[-1:]),
        "extract": Row(first),
    },
    "tosa": {
        "cond_if": Row(roles=("then", "else"), terminator="tosa.yield"),
        "while_loop": Row(roles=("cond", "body"), terminator="tosa.yield"),
    },
    "ml_program": {
        "*": UNKNOWN,
        "global": Row(words=("sym_name", "initial_value"), flags=("mutable",)),
        "global_load global_load_const global_store": Row(words=("global",)),
    },
    "torch_c": {"*": UNKNOWN, "to_builtin_tensor from_builtin_tensor": Row()},
    "torch": {
        "constant.int": _VALUE._replace(results=always("!torch.int")),
        "constant.float": _VALUE._replace(results=always("!torch.float")),
        "constant.number": _VALUE._replace(results=always("!torch.number")),
        "constant.bool": _VALUE._replace(results=always("!torch.bool")),
        "constant.str": _VALUE._replace(results=always("!torch.str")),
        "constant.device": _VALUE._replace(results=always("!torch.Device")),
        "constant.none": Row(always("!torch.none")),
        "vtensor.literal tensor.literal": _VALUE,
        "operator": Row(words=("name",)),
        "prim.If": Row(roles=("then", "else")),
        "symbolic_int": Row(words=("symbol_name",)),
        "nn_module": Row(terminator="torch.nn_module_terminator"),
        "class_type": SYMBOL._replace(terminator="torch.class_type_terminator"),
    },
}
