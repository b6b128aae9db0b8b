"""Faults that only the source shows. An adapter records them, and `check` reports them."""

from irdump.model.records import Graph, Operand, Operation
from irdump.model.values import Value


def add_fault(record: Graph | Operand | Operation, kind: str, detail: Value = True) -> None:
    """Record a fault. docs/json.md lists the kinds, and the detail that each one has."""
    record.faults = {**(record.faults or {}), kind: detail}


def fault_detail(record: Graph | Operand | Operation, kind: str) -> Value:
    """Return the detail of that kind of fault, or None if the record has no such fault."""
    return record.faults.get(kind) if record.faults else None
