"""The one model that every adapter fills and every analysis and emitter reads."""

from irdump.model.names import UniqueNames
from irdump.model.records import (
    CALL,
    KINDS,
    LINKS,
    ROLES,
    UNKNOWN_TYPE,
    VERSION,
    Arena,
    Graph,
    Module,
    Operand,
    Operation,
    Placement,
)
from irdump.model.sizes import byte_size, element_bits, element_count
from irdump.model.values import Dimension, Ref, Shape, Value, exact

__all__ = [
    "CALL",
    "KINDS",
    "LINKS",
    "ROLES",
    "UNKNOWN_TYPE",
    "VERSION",
    "Arena",
    "Dimension",
    "Graph",
    "Module",
    "Operand",
    "Operation",
    "Placement",
    "Ref",
    "Shape",
    "UniqueNames",
    "Value",
    "byte_size",
    "element_bits",
    "element_count",
    "exact",
]
