"""Puts the graphs of a module together: their order, the schedule and donation."""

import re
from collections import Counter

from irdump.formats.xla.computations import GraphBuilder, tuple_element
from irdump.formats.xla.metadata import Frames
from irdump.formats.xla.parser import parse
from irdump.formats.xla.plan import add_plan
from irdump.formats.xla.shapes import array_type
from irdump.formats.xla.values import attribute_value
from irdump.model import Graph, Module, UniqueNames
from irdump.notation.literals import quote
from irdump.plugin.source import Source

# Options of the compiler and aids to debugging, which say nothing of what is computed.
_NOTED = ("allow_spmd_sharding_propagation", "debug_attributes", "origin_recovery_table")

_ARRAY = re.compile(r"(?<!\w)\w++\[[0-9,]{0,999}+\]\{[^{}]*+\}")
_ALIAS = re.compile(r"\{([0-9, ]*+)\}: *+\(([0-9]{1,18}), *+\{([0-9, ]*+)\}")


def read_module(source: Source, start: int) -> Module:
    program, text = parse(source, start)
    module = Module("xla", notes={"name": program.name} if program.name else {})
    header = {key: text[span].strip() for key, span in program.attributes.items()}
    is_scheduled = header.pop("is_scheduled", None) == "true"
    for key, value in header.items():
        kept = module.notes if _is_noted(key, value) else module.attrs
        kept[key] = attribute_value(key, value)

    builder = GraphBuilder(source, text, Frames(program.tables))
    names = UniqueNames()
    built = []
    for computation in sorted(program.computations, key=lambda each: not each.is_entry):
        name = names.take(computation.name)
        if name != computation.name:
            message = f"computations share the name {quote(computation.name)}; calls get the first"
            builder.warn("computations", message)
        built.append((builder.graph(name, computation), computation))
    module.graphs = _callers_first([graph for graph, _ in built])

    _label(module, is_scheduled)
    _mark_donations(module.main, header.get("input_output_alias", ""))
    for operand in module.main.operands:
        # XLA numbers the names of instructions, so that of the result means nothing.
        if operand.id in module.main.outputs[:1] and operand.role is None:
            operand.role = "temporary"
    if is_scheduled and source.path:
        add_plan(source, source.path, module, built)
    return module


def _is_noted(key: str, text: str) -> bool:
    if key == "entry_computation_layout":
        # With default layouts it only repeats the shapes of the entry.
        return not any(array_type(array).layout for array in _ARRAY.findall(text))
    return key.startswith(_NOTED)


def _callers_first(graphs: list[Graph]) -> list[Graph]:
    """The entry, then each graph soon after the last of its callers, in the order of the calls."""
    waiting = {graph.name: graph for graph in graphs}
    callees = {
        graph.name: [name for each in graph.operations for name in each.subgraphs.values()]
        for graph in graphs
    }
    calls = Counter(name for names in callees.values() for name in names)
    stack = [graph.name for graph in reversed(graphs) if not calls[graph.name]]
    stack.append(graphs[0].name)
    ordered = []
    while stack:
        if graph := waiting.pop(stack.pop(), None):
            ordered.append(graph)
            for name in reversed(callees[graph.name]):
                calls[name] -= 1
                if not calls[name]:
                    stack.append(name)
    # What is left calls itself.
    return ordered + list(waiting.values())


def _label(module: Module, is_scheduled: bool) -> None:
    """Steps and kinds. A fused computation becomes one kernel, so its lines are no schedule."""
    fused = {
        name
        for graph in module.graphs
        for operation in graph.operations
        if operation.type == "fusion"
        for name in operation.subgraphs.values()
    }
    for graph in module.graphs:
        if is_scheduled and graph.name not in fused:
            graph.kind = "sequence"
            for step, operation in enumerate(graph.operations):
                operation.step = step
        if any(operation.phase == "backward" for operation in graph.operations):
            graph.kind = module.main.kind = "trainable"


def _mark_donations(entry: Graph, aliases: str) -> None:
    """`{1}: (0, {}, may-alias)` says that element 1 of the result overwrites parameter 0.

    An element with no instruction of its own is only in the module's `input_output_alias`.
    """
    taken_out: dict[tuple[int | None, str], int] = {}
    owners: dict[int | None, int] = {}
    for operation, result in zip(entry.operations, entry.operands, strict=False):
        if operation.type == "get-tuple-element" and operation.inputs:
            taken_out[operation.inputs[0], str(operation.attrs.get("index"))] = result.id
        if result.view_of is not None and entry.operands[result.view_of].shape is not None:
            owners[result.id] = owners.get(result.view_of, result.view_of)

    for output_index, number, parameter_index in _ALIAS.findall(aliases):
        output = entry.outputs[0] if entry.outputs else None
        for index in re.findall("[0-9]{1,18}", output_index):
            output = tuple_element(entry, output, int(index))
        donated = entry.inputs[int(number)] if int(number) < len(entry.inputs) else None
        for index in re.findall("[0-9]{1,18}", parameter_index):
            donated = taken_out.get((donated, index))
        output = owners.get(output, output)
        if output is not None and output != donated:
            entry.operands[output].updates = donated
