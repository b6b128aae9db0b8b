"""Writes a module of shapes.py as `print(graph)` does in FX."""

from writers import listed


def write(module, path):
    graph = module.main
    lines = [f"%t{given} : [num_users=1] = placeholder[target=t{given}]" for given in graph.inputs]
    for operation in graph.operations:
        target, arguments = f"torch.{operation.type.lower()}", listed(operation.inputs, "%t")
        lines.append(
            f"%t{operation.outputs[0]} : [num_users=1] = call_function[target={target}]"
            f"(args = ({arguments},), kwargs = {{}})"
        )
    path.write_text("\n    ".join(["graph():", *lines, f"return ({listed(graph.outputs, 't')},)"]))
