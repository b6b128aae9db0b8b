"""The operations of ATB. Only runner text has types, so those of most files are inferred."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from irdump.model import Value
from irdump.operators.atb.meanings import MEANINGS
from irdump.operators.dialect import Dialect

if TYPE_CHECKING:
    from irdump.operators.inference.sites import Results, ShapeRule, Site

_DEFAULTS: dict[str, Value] = {
    "enAccum": False,
    "matmulType": 0,
    "mulsParam": {"varAttr": 0.0},
    "outDataType": "ACL_DT_UNDEFINED",
    "outTensorType": "ACL_DT_UNDEFINED",
    "quantMode": 0,
    "quantParam": {"asymmetric": False, "inputOffset": 0, "inputScale": 1.0},
    "quantType": 0,
    "splitSizes": [],
    "transposeA": False,
}


class Atb(Dialect):
    description = "ATB's operations"
    table = MEANINGS
    stated_defaults = _DEFAULTS

    @cached_property
    def shape_rules(self) -> Mapping[str, "ShapeRule"]:
        from irdump.operators.atb.shape_rules import RULES

        return RULES

    def result_types(self, site: "Site") -> "Results":
        from irdump.operators.atb.dtypes import require_one_dtype, result_dtypes

        if site.call.operation.subgraphs:
            return super().result_types(site)
        implied = result_dtypes(site)
        site.dtypes = [old or new for old, new in zip(site.dtypes, implied, strict=False)]
        # Runner text shows that ATB set the node up, with whatever reshape functions it has.
        results = [site.call.graph.operand(at or 0) for at in site.call.operation.outputs]
        if results and all(at and at.shape and None not in at.shape for at in results):
            return []
        require_one_dtype(site)
        return super().result_types(site)
