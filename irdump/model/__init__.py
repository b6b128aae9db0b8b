"""The one model that every adapter fills and every analysis and emitter reads."""

from irdump.model.builder import GraphBuilder
from irdump.model.contents import Contents
from irdump.model.dtypes import dtype_name, element_bits
from irdump.model.faults import add_fault, fault_detail
from irdump.model.names import UniqueNames
from irdump.model.records import (
    CALL,
    KINDS,
    LINKS,
    ROLES,
    UNKNOWN_TYPE,
    Arena,
    Graph,
    Module,
    Operand,
    Operation,
    Placement,
    RunGroup,
    UnplacedTime,
)
from irdump.model.sizes import byte_size, element_count, true_shape
from irdump.model.values import Dimension, Ref, Shape, Value, exact
from irdump.model.versions import VERSION

__all__ = [
    "CALL",
    "KINDS",
    "LINKS",
    "ROLES",
    "UNKNOWN_TYPE",
    "VERSION",
    "Arena",
    "Contents",
    "Dimension",
    "Graph",
    "GraphBuilder",
    "Module",
    "Operand",
    "Operation",
    "Placement",
    "Ref",
    "RunGroup",
    "Shape",
    "UniqueNames",
    "UnplacedTime",
    "Value",
    "add_fault",
    "byte_size",
    "dtype_name",
    "element_bits",
    "element_count",
    "exact",
    "fault_detail",
    "true_shape",
]
