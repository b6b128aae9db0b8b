"""Training methods. Three methods that return constants say what such a method's outputs are."""

from irdump.decoding.flatbuffer import File
from irdump.model import Graph, Operand, Value
from irdump.notation.literals import quote


def mark_training(file: File, methods: dict[str, Graph]) -> None:
    for name, graph in methods.items():
        kinds = ("gradients_index", "parameters_index", "fqn")
        helpers = [methods.get(f"__et_training_{kind}_{name}") for kind in kinds]
        match [_constants(helper) for helper in helpers if helper]:
            case [[int(gradients)], [int(parameters)], names] if (
                0 <= gradients <= parameters == gradients + len(names) <= len(graph.outputs)
            ):
                file.spend(sum(len(str(parameter)) for parameter in names))
                _mark(graph, gradients, names)
            case [_, *_]:
                message = f"the methods that describe the training of {quote(name)} do not fit it"
                file.warn("training", message)


def _constants(graph: Graph) -> list[Value]:
    return [operand.value if operand else None for operand in _outputs(graph)]


def _outputs(graph: Graph) -> list[Operand | None]:
    return [None if output is None else graph.operand(output) for output in graph.outputs]


def _mark(graph: Graph, first_gradient: int, names: list[Value]) -> None:
    """Link the outputs: the loss and the user's own, then gradients, then their parameters."""
    graph.kind = "trainable"
    outputs = _outputs(graph)
    gradients, parameters = outputs[first_gradient:], outputs[first_gradient + len(names) :]
    for name, gradient, parameter in zip(names, gradients, parameters, strict=False):
        if gradient and parameter:
            parameter.name, parameter.role = str(name), "parameter"
            gradient.gradient_of = parameter.id
    results = {
        result.id if result.view_of is None else result.view_of
        for result in outputs[:first_gradient]
        if result
    }
    _mark_phases(graph, results)


def _mark_phases(graph: Graph, results: set[int]) -> None:
    """Start the backward phase at the seed gradient, if that follows the last result."""
    operations = graph.operations
    writers = (at for at, writer in enumerate(operations) if not results.isdisjoint(writer.outputs))
    seed = max(writers, default=len(operations)) + 1
    if seed < len(operations) and operations[seed].type.startswith("aten::full_like"):
        for at, operation in enumerate(operations):
            operation.phase = "forward" if at < seed else "backward"
