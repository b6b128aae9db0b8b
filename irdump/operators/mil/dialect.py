"""The operators of MIL, the language of Core ML's programs."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from irdump.model import Module, Operation, Value
from irdump.operators.calls import Call
from irdump.operators.codings import Codings
from irdump.operators.dialect import Rule, neutral_lists
from irdump.operators.meanings import Other
from irdump.operators.mil import operators
from irdump.operators.mil.codings import shown_codings
from irdump.operators.mil.meanings import mil_meanings
from irdump.operators.schemas import SchemaDialect

if TYPE_CHECKING:
    from irdump.operators.inference.sites import ShapeRule


# An option of one of these names has this default for every operator that lets it be left out.
_DEFAULTS: dict[str, Value] = {
    **dict.fromkeys(("ceil_mode", "exclude_padding_from_average", "interleave"), False),
    **dict.fromkeys(("keep_dims", "validate_indices"), False),
    "batch_dims": 0,
    "groups": 1,
}
# The same, for options with a value for each axis.
_DEFAULT_ELEMENTS = {
    **dict.fromkeys(("begin_mask", "end_mask", "squeeze_mask"), False),
    "dilations": 1,
    "stride": 1,
    "strides": 1,
    "pad": 0,
}


class Mil(SchemaDialect):
    description = "the operators of Core ML's programs"
    is_exact = True
    harmless = ("shape",)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.table = mil_meanings(operators())

    def operator_names(self) -> Collection[str]:
        return operators()

    def rule(self, operation: Operation) -> Rule | None:
        return self.table.get(operation.type, Other() if operation.type in operators() else None)

    @cached_property
    def shape_rules(self) -> Mapping[str, "ShapeRule"]:
        from irdump.operators.mil.shape_rules import RULES

        return RULES

    def codings(self, call: Call) -> Codings:
        return shown_codings(call)

    def defaults(self, call: Call) -> Mapping[str, Value]:
        if call.operation.type == "cast":
            return {"dtype": call.peek("dtype")}
        is_pad = call.operation.type == "pad"
        return _DEFAULTS | ({} if is_pad else neutral_lists(call, _DEFAULT_ELEMENTS))
