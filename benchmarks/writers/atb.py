"""Writes a module of shapes.py as an ATB dump."""

import json

from writers import callee_of


def write(module, path):
    def described(graph):
        # ATB numbers the inputs first, then the outputs, then the rest.
        order = dict.fromkeys(
            graph.inputs + graph.outputs + [operand.id for operand in graph.operands]
        )
        ids = {old: new for new, old in enumerate(order)}
        nodes = [
            {"opType": operation.type, "inTensorNum": len(operation.inputs), "outTensorNum": 1}
            | {"inTensorIds": [ids[read] for read in operation.inputs]}
            | {"outTensorIds": [ids[operation.outputs[0]]]}
            | (described(module.graphs[callee_of(operation)]) if operation.subgraphs else {})
            for operation in graph.operations
        ]
        ends = {"inTensorNum": len(graph.inputs), "outTensorNum": len(graph.outputs)}
        internal = len(ids) - sum(ends.values())
        return ends | {"opType": "Layer", "internalTensorNum": internal, "nodes": nodes}

    path.write_text(json.dumps(described(module.main)))
