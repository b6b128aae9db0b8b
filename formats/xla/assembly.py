"""Puts the graphs of a module together: their order, the schedule and donation."""

import re
from collections import Counter
from operator import attrgetter

from irdump.errors import ReadError
from irdump.formats.xla.computations import Built, Computations, tuple_element
from irdump.formats.xla.metadata import Frames
from irdump.formats.xla.parser import parse
from irdump.formats.xla.plan import add_plan
from irdump.formats.xla.program import INLINE, Computation, Program
from irdump.formats.xla.shapes import Type, parse_type
from irdump.formats.xla.values import attribute_value
from irdump.model import Graph, Module, UniqueNames
from irdump.model.walks import postorder
from irdump.notation.literals import quote
from irdump.operators.hlo.aliases import parse_aliases
from irdump.plugin.source import Source

# Options of the compiler and aids to debugging, which say nothing of what is computed.
_NOTED = ("allow_spmd_sharding_propagation", "debug_attributes", "origin_recovery_table")

_ARRAY = re.compile(r"(?<!\w)\w++\[(?:[0-9]{1,18}+,?+){0,256}+\](?:\{[^{}]*+\})?")


def read_module(source: Source, starts: list[int]) -> Module:
    """Return the file's first module, followed by the graphs of any others."""
    names = UniqueNames()
    first, *others = parse(source, starts)
    module, built = _module(source, first, names)
    if ("is_scheduled", "true") in first.attributes and source.unpacked_path and not others:
        add_plan(source, source.unpacked_path.stem, module, built)
    for program in others:
        other, _ = _module(source, program, names)
        other.main.attrs |= other.attrs
        other.main.notes |= {"module": other.notes.pop("name", None), **other.notes}
        module.graphs += other.graphs
    return module


def _module(source: Source, program: Program, names: UniqueNames) -> tuple[Module, list[Built]]:
    module = Module("xla", notes={"name": program.name} if program.name else {})
    header = dict(program.attributes)
    is_scheduled = header.pop("is_scheduled", None) == "true"
    for key, text in header.items():
        kept = module.notes if _is_noted(key, text) else module.attrs
        kept[key] = attribute_value(key, text)

    computations = _with_inline(program.computations)
    built = list(
        map(Computations(source, Frames(program.tables, source.origins)).build, computations)
    )
    # Without `ENTRY`, XLA takes the last computation.
    marked = [at for at, computation in enumerate(computations) if computation.is_entry]
    built.insert(0, built.pop(marked[0] if marked else -1))
    is_dump = program.tables or "allow_spmd_sharding_propagation_to_output" in header
    if not marked and (is_dump or not _fits(built[0], header.get("entry_computation_layout"))):
        raise ReadError("has no ENTRY computation; XLA prints it last, so the text is cut short")
    if not marked and program.attributes:
        last = quote(built[0].graph.name)
        source.warn(f"has no ENTRY computation, so it may be cut short; {last} is taken for it")
    _name_graphs(source, built, names)
    module.graphs = _callers_first(built)

    _label(built, is_scheduled)
    _mark_donations(module.main, header.get("input_output_alias", ""))
    for operand in module.main.operands:
        # XLA numbers the names of instructions, so that of the result means nothing.
        if operand.id in module.main.outputs[:1] and operand.role is None:
            operand.role = "temporary"
    return module, built


def _is_noted(key: str, text: str) -> bool:
    if key == "entry_computation_layout":
        # With default layouts it only repeats the shapes of the entry.
        return not any(type.layout for type in _arrays(text))
    return key.startswith(_NOTED)


def _arrays(text: str) -> list[Type]:
    return [parse_type(array.replace(",]", "]")) for array in _ARRAY.findall(text)]


def _fits(entry: Built, layout: str | None) -> bool:
    """Return whether the graph has the shapes that the header gives the entry, if it gives any."""
    ends = [entry.types[at] for at in entry.graph.inputs + entry.graph.outputs if at is not None]
    while any(type.depth for type in ends):
        ends = [part for type in ends for part in (type.elements if type.depth else [type])]
    static = [type[:2] for type in ends if type.size is not None]
    return layout is None or static == [type[:2] for type in _arrays(layout)]


def _with_inline(computations: list[Computation]) -> list[Computation]:
    """Return the computations, each after those that are written inside it."""
    by_identity = {id(computation): computation for computation in computations}

    def inline(identity: int) -> list[int]:
        inner = {id(computation): computation for computation in by_identity[identity].inline}
        by_identity.update(inner)
        return list(inner)

    return [by_identity[identity] for identity in postorder(list(by_identity), inline)]


def _name_graphs(source: Source, built: list[Built], names: UniqueNames) -> None:
    """Give each graph a name that is unique in the file, and make the calls follow."""
    taken: dict[str, str] = {}
    for graph, _, _ in built:
        if graph.name in taken:
            message = f"computations share the name {quote(graph.name)}; calls get the first"
            source.warn_once("computations", message)
        written, graph.name = graph.name, names.take(graph.name.partition(INLINE)[0])
        taken.setdefault(written, graph.name)
    for _, _, callers in built:
        for operation in callers:
            for role, name in operation.subgraphs.items():
                operation.subgraphs[role] = taken.get(name, name)


def _callers_first(built: list[Built]) -> list[Graph]:
    """Return the entry, then each graph soon after its last caller, in the order of the calls."""
    waiting = {graph.name: graph for graph, _, _ in built}
    callees = {
        graph.name: [name for operation in callers for name in operation.subgraphs.values()]
        for graph, _, callers in built
    }
    calls = Counter(name for names in callees.values() for name in names)
    stack = [name for name in reversed(waiting) if not calls[name]]
    stack.append(built[0].graph.name)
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


def _label(built: list[Built], is_scheduled: bool) -> None:
    """Set steps and kinds. A fused computation becomes one kernel, so its lines are no schedule."""
    fused = {
        name
        for _, _, callers in built
        for operation in callers
        if operation.type == "fusion"
        for name in operation.subgraphs.values()
    }
    for graph, _, _ in built:
        if is_scheduled and graph.name not in fused:
            graph.kind = "sequence"
            for step, operation in enumerate(graph.operations):
                operation.step = step
        if "backward" in map(attrgetter("phase"), graph.operations):
            graph.kind = built[0].graph.kind = "trainable"


def _mark_donations(entry: Graph, aliases: str) -> None:
    """Set `updates`: `{1}: (0, {}, may-alias)` says that element 1 overwrites parameter 0.

    An element with no instruction of its own is only in the module's `input_output_alias`.
    """
    taken_out: dict[tuple[int | None, str], int] = {}
    owners: dict[int | None, int] = {}
    for operation, result in zip(entry.operations, entry.operands, strict=False):
        if operation.type == "get-tuple-element" and operation.inputs:
            taken_out[operation.inputs[0], str(operation.attrs.get("index"))] = result.id
        if result.view_of is not None and entry.operands[result.view_of].shape is not None:
            owners[result.id] = owners.get(result.view_of, result.view_of)

    for output_path, number, parameter_path in parse_aliases(aliases):
        output = entry.outputs[0] if entry.outputs else None
        for index in output_path:
            output = tuple_element(entry, output, index)
        donated = entry.inputs[number] if number < len(entry.inputs) else None
        for index in parameter_path:
            donated = taken_out.get((donated, str(index)))
        output = owners.get(output, output)
        if output is not None and output != donated:
            entry.operands[output].updates = donated
