"""A live FX graph and a graph that irdump read, both as plain data that can be compared.

Each value has its name, type and strides, and the names of the values that it is computed from.
"""

import operator


def live_facts(module):
    """Return the facts of a `GraphModule` and of those inside it, from torch's own records."""
    import torch

    def value_of(node):
        return node.meta.get("val", node.meta.get("example_value"))

    def is_element(node):
        return node.target is operator.getitem and not isinstance(
            value_of(node.args[0]), torch.Tensor
        )

    facts = []
    for inner in module.modules():
        if not isinstance(inner, torch.fx.GraphModule):
            continue
        values = {}
        for node in inner.graph.nodes:
            if isinstance(tensor := value_of(node), torch.Tensor) and node.op != "output":
                maker = node.args[0] if is_element(node) else node
                reads = [
                    source.name
                    for source in maker.all_input_nodes
                    if isinstance(value_of(source), torch.Tensor)
                ]
                is_aten = isinstance(maker.target, torch._ops.OpOverload)
                values[node.name] = {
                    "operator": str(maker.target) if is_aten else None,
                    "reads": sorted(reads),
                    "dtype": str(tensor.dtype).removeprefix("torch."),
                    "shape": [str(size).replace(" ", "") for size in tensor.shape],
                    "strides": None if tensor.is_contiguous() else list(map(str, tensor.stride())),
                }
        facts.append(values)
    return facts


def disagreements(facts, module, has_types=True, has_strides=True):
    """Return what the module says otherwise than the facts do."""
    from irdump.model import dtype_name

    if len(facts) != len(module.graphs):
        return [f"{len(module.graphs)} graphs for {len(facts)}"]
    graphs, faults = list(module.graphs), []
    for values in facts:
        tries = [
            list(_faults(values, graph, dtype_name, has_types, has_strides)) for graph in graphs
        ]
        best = min(range(len(graphs)), key=lambda at: len(tries[at]))
        faults += tries[best]
        del graphs[best]
    return faults


def _faults(values, graph, dtype_name, has_types, has_strides):
    names = {operand.id: operand.printed_name or operand.name for operand in graph.operands}
    operands = {names[operand.id]: operand for operand in graph.operands}
    for name, expected in values.items():
        if (operand := operands.get(name)) is None:
            yield f"{name} is missing"
            continue
        maker = graph.producer(operand.id)
        reads = {names[given] for given in maker.inputs if given is not None} if maker else set()
        actual = expected | {"reads": sorted(reads & values.keys())}
        if expected["operator"]:
            actual["operator"] = maker and maker.type
        if has_types:
            is_same = operand.dtype == dtype_name(expected["dtype"])
            actual["dtype"] = expected["dtype"] if is_same else operand.dtype
            actual["shape"] = operand.shape if operand.shape is None else [*map(str, operand.shape)]
        if has_types and has_strides:
            actual["strides"] = operand.strides and [str(step) for step in operand.strides]
            expected["strides"] = expected["strides"] and [
                step.replace(" ", "") for step in expected["strides"]
            ]
        if actual != expected:
            yield f"{name}: {actual} for {expected}"
