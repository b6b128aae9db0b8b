"""objdump for machine-learning graphs. What `__all__` lists is the public interface."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from irdump.analysis.compare.canonical import canonical
    from irdump.analysis.compare.changes import Agreement, Change, Occurrence, Pair, Place
    from irdump.analysis.compare.diff import Diff, diff
    from irdump.analysis.compare.times import TimeChange, TimeDiff, diff_times
    from irdump.analysis.memory.peaks import Memory, memory
    from irdump.analysis.numbers.checkpoints import WeightDiff, diff_weights
    from irdump.analysis.numbers.divergence import RunDiff, TensorDistance
    from irdump.analysis.numbers.weights import WeightStats, weights
    from irdump.analysis.outline.totals import Outline, outline
    from irdump.analysis.passes.timeline import Pass, Passes
    from irdump.analysis.summary import Summary, summarize
    from irdump.api.checking import check
    from irdump.api.passes import passes
    from irdump.api.reading import load, loads
    from irdump.api.run_diffs import diff_runs
    from irdump.api.running import run
    from irdump.api.values import with_values
    from irdump.api.writing import dump, dumps
    from irdump.decoding.arrays import numbers
    from irdump.errors import (
        InternalError,
        IrdumpError,
        IrdumpWarning,
        MissingFileError,
        ReadError,
        RunError,
        UsageError,
        WriteError,
    )
    from irdump.model import Arena, Graph, GraphBuilder, Module, Operand, Operation, Placement, Ref
    from irdump.notation.brief import dump_graph, format_operand_brief
    from irdump.notation.full import dump_lowered_graph, format_operand, format_operation
    from irdump.operators.dialect import Dialect
    from irdump.plugin.dumps import Dump, Part
    from irdump.plugin.frames import Event, Frame
    from irdump.plugin.interfaces import Adapter, DumpOptions, Emitter, Finding, Option
    from irdump.plugin.profiles import Profile, ProfileReader, Timing
    from irdump.plugin.source import Source
    from irdump.transforms.dimensions import bind_dimensions
    from irdump.transforms.flattening import flatten
    from irdump.transforms.folding import fold_constants, fused_name
    from irdump.transforms.inference import with_shapes
    from irdump.transforms.input_types import bind_shapes
    from irdump.transforms.selection import select

# Each name is imported on first use, because the command and every pytest run import this file.
_HOMES = {
    "analysis.compare.canonical": "canonical",
    "analysis.compare.changes": "Agreement Change Occurrence Pair Place",
    "analysis.compare.diff": "Diff diff",
    "analysis.compare.times": "TimeChange TimeDiff diff_times",
    "analysis.memory.peaks": "Memory memory",
    "analysis.numbers.checkpoints": "WeightDiff diff_weights",
    "analysis.numbers.divergence": "RunDiff TensorDistance",
    "analysis.numbers.weights": "WeightStats weights",
    "analysis.outline.totals": "Outline outline",
    "plugin.frames": "Event Frame",
    "analysis.passes.timeline": "Pass Passes",
    "analysis.summary": "Summary summarize",
    "api.checking": "check",
    "api.passes": "passes",
    "api.reading": "load loads",
    "api.run_diffs": "diff_runs",
    "api.running": "run",
    "api.values": "with_values",
    "api.writing": "dump dumps",
    "decoding.arrays": "numbers",
    "errors": (
        "InternalError IrdumpError IrdumpWarning MissingFileError ReadError RunError UsageError"
        " WriteError"
    ),
    "model": "Arena Graph GraphBuilder Module Operand Operation Placement Ref",
    "notation.brief": "dump_graph format_operand_brief",
    "notation.full": "dump_lowered_graph format_operand format_operation",
    "operators.dialect": "Dialect",
    "plugin.dumps": "Dump Part",
    "plugin.interfaces": "Adapter DumpOptions Emitter Finding Option",
    "plugin.profiles": "Profile ProfileReader Timing",
    "plugin.source": "Source",
    "transforms.dimensions": "bind_dimensions",
    "transforms.flattening": "flatten",
    "transforms.folding": "fold_constants fused_name",
    "transforms.inference": "with_shapes",
    "transforms.input_types": "bind_shapes",
    "transforms.selection": "select",
}

__all__ = [
    "Adapter",
    "Agreement",
    "Arena",
    "Change",
    "Dialect",
    "Diff",
    "Dump",
    "DumpOptions",
    "Emitter",
    "Event",
    "Finding",
    "Frame",
    "Graph",
    "GraphBuilder",
    "InternalError",
    "IrdumpError",
    "IrdumpWarning",
    "Memory",
    "MissingFileError",
    "Module",
    "Occurrence",
    "Operand",
    "Operation",
    "Option",
    "Outline",
    "Pair",
    "Part",
    "Pass",
    "Passes",
    "Place",
    "Placement",
    "Profile",
    "ProfileReader",
    "ReadError",
    "Ref",
    "RunDiff",
    "RunError",
    "Source",
    "Summary",
    "TensorDistance",
    "TimeChange",
    "TimeDiff",
    "Timing",
    "UsageError",
    "WeightDiff",
    "WeightStats",
    "WriteError",
    "bind_dimensions",
    "bind_shapes",
    "canonical",
    "check",
    "diff",
    "diff_runs",
    "diff_times",
    "diff_weights",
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
    "numbers",
    "outline",
    "passes",
    "run",
    "select",
    "summarize",
    "weights",
    "with_shapes",
    "with_values",
]

if not TYPE_CHECKING:

    def _notebook_page(module: "Module") -> str:
        """Return the module's page, which a notebook shows in its place."""
        return import_module("irdump.api.writing").notebook_html(module)

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(import_module(f"irdump.{home}"), name)
                # The model knows no page, and importing it with this file would slow start-up.
                if model := sys.modules.get("irdump.model.records"):
                    model.Module._repr_html_ = _notebook_page
                return globals()[name]
        raise AttributeError(f"module 'irdump' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
