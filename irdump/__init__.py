"""objdump for machine-learning graphs. What `__all__` lists is the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from irdump.analysis.compare.canonical import canonical
    from irdump.analysis.compare.diff import diff
    from irdump.analysis.dimensions import bind_dimensions
    from irdump.analysis.flattening import flatten
    from irdump.analysis.folding import fold_constants, fused_name
    from irdump.analysis.memory import memory
    from irdump.analysis.selection import select
    from irdump.analysis.summary import summarize
    from irdump.checking import check
    from irdump.errors import IrdumpError, IrdumpWarning, ReadError, UsageError, WriteError
    from irdump.interfaces import Adapter, DumpOptions, Emitter, Finding
    from irdump.model import Arena, Graph, Module, Operand, Operation, Placement, Ref
    from irdump.notation.brief import dump_graph, format_operand_brief
    from irdump.notation.full import dump_lowered_graph, format_operand, format_operation
    from irdump.reading import load, loads
    from irdump.source import Source
    from irdump.writing import dump, dumps

# Each name is imported on first use, because the command and every pytest run import this file.
_HOMES = {
    "analysis.compare.canonical": "canonical",
    "analysis.compare.diff": "diff",
    "analysis.dimensions": "bind_dimensions",
    "analysis.flattening": "flatten",
    "analysis.folding": "fold_constants fused_name",
    "analysis.memory": "memory",
    "analysis.selection": "select",
    "analysis.summary": "summarize",
    "checking": "check",
    "errors": "IrdumpError IrdumpWarning ReadError UsageError WriteError",
    "interfaces": "Adapter DumpOptions Emitter Finding",
    "model": "Arena Graph Module Operand Operation Placement Ref",
    "notation.brief": "dump_graph format_operand_brief",
    "notation.full": "dump_lowered_graph format_operand format_operation",
    "reading": "load loads",
    "source": "Source",
    "writing": "dump dumps",
}

__all__ = [
    "Adapter",
    "Arena",
    "DumpOptions",
    "Emitter",
    "Finding",
    "Graph",
    "IrdumpError",
    "IrdumpWarning",
    "Module",
    "Operand",
    "Operation",
    "Placement",
    "ReadError",
    "Ref",
    "Source",
    "UsageError",
    "WriteError",
    "bind_dimensions",
    "canonical",
    "check",
    "diff",
    "dump",
    "dump_graph",
    "dump_lowered_graph",
    "dumps",
    "flatten",
    "fold_constants",
    "format_operand",
    "format_operand_brief",
    "format_operation",
    "fused_name",
    "load",
    "loads",
    "memory",
    "select",
    "summarize",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = found = getattr(import_module(f"irdump.{home}"), name)
                return found
        raise AttributeError(f"module 'irdump' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
