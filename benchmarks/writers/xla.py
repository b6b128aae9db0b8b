"""Writes a module of shapes.py as XLA's dump."""

from shapes import BYTES

from writers import callee_of, listed


def _computation(graph):
    prefix = f"%{graph.name}."
    yield f"{'ENTRY ' if graph.name == 'main' else ''}%{graph.name} {{"
    for position, given in enumerate(graph.inputs):
        yield f"  {prefix}{given} = f32[1,16]{{1,0}} parameter({position})"
    for operation in graph.operations:
        root = "ROOT " if operation is graph.operations[-1] else ""
        call = f"{operation.type.lower()}({listed(operation.inputs, prefix)})"
        callee = f", to_apply=%g{callee_of(operation)}" if operation.subgraphs else ""
        yield f"  {root}{prefix}{operation.outputs[0]} = f32[1,16]{{1,0}} {call}{callee}"
    yield "}"


def write(module, path):
    """Write the HLO text, and beside it a plan in which nothing shares bytes."""
    graphs = module.graphs[::-1]
    names = [
        f"{graph.name}.{value}"
        for graph in graphs
        for value in graph.inputs + [operation.outputs[0] for operation in graph.operations]
    ]
    files = {
        "": ["HloModule scaling, is_scheduled=true"]
        + [line for graph in graphs for line in _computation(graph)],
        "-buffer-assignment": ["BufferAssignment:", f"allocation 0: size {BYTES * len(names)}:"]
        + [
            f" value: <{at} {name} @0> (size={BYTES},offset={BYTES * at}): f32[1,16]"
            for at, name in enumerate(names)
        ],
        "-live-range": ["HloLiveRange:", "InstructionSequence:"]
        + [f"{at}:{name}" for at, name in enumerate(names)]
        + ["BufferLiveRange:"]
        + [f"{name}{{}}:{at}-{len(names)}" for at, name in enumerate(names)],
    }
    for suffix, lines in files.items():
        path.with_stem(path.stem + suffix).write_text("\n".join([*lines, ""]))
