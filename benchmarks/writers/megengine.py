"""Writes a module of shapes.py as a MegEngine profile."""

import json

from shapes import BYTES, DIMENSIONS, with_plan


def write(module, path):
    graph, node = with_plan(module).main, 'CompNode("cpu0:0" from "cpu0:0")'
    layout = {"dtype": "Float32", "shape": DIMENSIONS, "stride": [16, 1]}
    shape_tag = {"deps": [], "inferred_result": DIMENSIONS, "infer_type": "CONST"}
    value_tag = {"deps": [], "inferred_result": None, "infer_type": "NO_DESC"}
    variables, chunks, operators, times = {}, {}, {}, {}
    for operand in graph.operands:
        key, chunk = str(operand.id), f"chk{operand.id}"
        address = next((2**32 + place.offset for place in operand.placements), BYTES * operand.id)
        plan = {"offset_byte": 0, "layout": layout, "mem_chunk_id": chunk}
        variables[key] = {"id": key, "name": operand.name, "comp_node": node, "flag": []}
        variables[key] |= {"node_type": "var", "mem_plan": plan, "dev_ptr": address}
        variables[key]["static_infer_tags"] = {"SHAPE": shape_tag, "VALUE": value_tag}
        chunks[chunk] = {"id": chunk, "owner_var": key, "size": BYTES, "dev_ptr": address}
    for operation in graph.operations:
        key = str(len(variables) + operation.id)
        operators[key] = {
            "id": key,
            "name": operation.type,
            "type": operation.type,
            "node_type": "operator",
        }
        operators[key] |= {
            "input": [*map(str, operation.inputs)],
            "output": [*map(str, operation.outputs)],
        }
        times[key] = {
            node: {"start": operation.id, "kern": operation.id, "end": operation.id + 0.5}
        }
    dump = {"comp_seq": [*operators], "mem_chunk": chunks, "var": variables, "operator": operators}
    path.write_text(json.dumps({"profiler": {"device": times}, "graph_exec": dump}))
