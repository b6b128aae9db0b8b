"""Writes a module of shapes.py as a jaxpr, with each callee as a shared one."""

from writers import listed


def _jaxpr(graph):
    lines = [f"{{ lambda ; {' '.join(f'v{given}:f32[1,16]' for given in graph.inputs)}. let"]
    for operation in graph.operations:
        primitive = operation.type.lower()
        for name in operation.subgraphs.values():
            primitive = f"jit[name={name} jaxpr={name}]"
        arguments = " ".join(f"v{given}" for given in operation.inputs)
        lines.append(f"    v{operation.outputs[0]}:f32[1,16] = {primitive} {arguments}")
    return "\n".join([*lines, f"  in ({listed(graph.outputs, 'v')},) }}"])


def write(module, path):
    shared = [f"let {graph.name} = {_jaxpr(graph)} in\n" for graph in module.graphs[1:]]
    path.write_text("".join([*shared, _jaxpr(module.main), "\n"]))
