"""Writes a module of shapes.py as ChainerX's dump."""


def _dump(graph):
    creators = {operation.outputs[0]: operation for operation in graph.operations}
    ranks = dict.fromkeys(graph.inputs, 0)
    for result, creator in creators.items():
        ranks[result] = 1 + max(ranks[read] for read in creator.inputs)
    pending, seen = [(graph.outputs[-1], "")], set()
    while pending:
        array, indent = pending.pop()
        rank = f"rank={ranks[array]}"
        yield f"{indent}ArrayNode<t{array} {2 * array:#x} {rank} shape=(1, 16) dtype=float32>\n"
        if array not in seen:
            seen.add(array)
            yield f"{indent}    body=(gone)\n"
            if creator := creators.get(array):
                yield f"{indent}  Op<{creator.type} {2 * array + 1:#x} {rank}>\n"
                pending += [(read, f"{indent}    ") for read in reversed(creator.inputs)]


def write(module, path):
    """Write each graph as a dump of its own, since ChainerX has no calls."""
    path.write_text("".join(line for graph in module.graphs for line in _dump(graph)))
