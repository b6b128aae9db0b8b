"""Writes a module of shapes.py as each producer would, with as many operations."""

import json
import sys
from pathlib import Path
from zipfile import ZipFile

from shapes import BYTES, DIMENSIONS, operations, with_plan

# It needs no package, and the benchmark's environment has none for ExecuTorch.
sys.path.append(str(Path(__file__).parent.parent / "tests/helpers"))
from flatbuffer_writer import RawVector, flatbuffer


def _listed(ids, prefix="%"):
    return ", ".join(f"{prefix}{operand_id}" for operand_id in ids)


def _callee(operation):
    """The position of the graph that it calls, or None."""
    return int(operation.subgraphs["call"][1:]) if operation.subgraphs else None


def _onert_calls(graph):
    return [
        f"{_listed(call.outputs)} = @{call.id}_{call.type}({_listed(call.inputs)})"
        for call in graph.operations
    ]


def _onert_block(graph):
    origins = [f"Origin(%{operand.id}): {operand.id}" for operand in graph.operands]
    return [f"[GraphDumper] {line}" for line in ["{", *_onert_calls(graph), *origins, "}"]]


def _onert_lowering(graph):
    yield from (
        f"[ManualScheduler] backend for @{operation.id}: cpu" for operation in graph.operations
    )
    yield "[LoweredGraph] dump before mandatory passes"
    yield from _onert_block(graph)
    for operand in graph.operands:
        yield f"[Lower] Operand %{operand.id} Info"
        yield "[Lower] - Shape : { 1 16 }"
        yield "[Lower] - LowerInfo : Def { cpu } Uses { cpu }"
    yield "[LoweredGraph] Dump after all the passes"
    yield from (f"[LoweredGraph] Graph Input : %{read}" for read in graph.inputs)
    yield from (f"[LoweredGraph] Graph Output : %{result}" for result in graph.outputs)
    yield from _onert_block(graph)


def _onert_executor(number, graph, arena):
    yield f"[LIR] Executor generation of Subgraph {number}"
    for each in filter(_callee, graph.operations):
        yield f"[LIR] - Inputs : Callee subgraph ({_callee(each)}) Inputs({_listed(each.inputs)})"
        yield f"[LIR] - Output : Outputs({_listed(each.outputs)})"
    yield "[ExecutorFactory] createBackendContexts: partial graph for backend=cpu"
    yield from _onert_block(graph)
    yield from (f"[Linearize] {call}" for call in _onert_calls(graph))
    for operand in graph.operands:
        for place in operand.placements:
            yield f"[FF_PLANNER] claim(%{operand.id}): [+{place.offset}, {place.size}sz]"
    yield f"[ALLOC] allocation capacity: {arena.size}"


def onert(module, path):
    lines = ["[Compiler] ==== Compiler Options ===="]
    for graph in with_plan(module).graphs:
        lines += _onert_lowering(graph)
    for graph in module.graphs:
        lines += [
            f"[StaticShapeInferer] %{operand.id}, Static, shape : {{1 16}}"
            for operand in graph.operands
        ]
    for number, graph in enumerate(module.graphs):
        lines += _onert_executor(number, graph, module.arenas[number])
    path.write_text("\n".join([*lines, "[Execution] Execution finished\n"]))


def megengine(module, path):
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
    for each in graph.operations:
        key = str(len(variables) + each.id)
        operators[key] = {"id": key, "name": each.type, "type": each.type, "node_type": "operator"}
        operators[key] |= {"input": [*map(str, each.inputs)], "output": [*map(str, each.outputs)]}
        times[key] = {node: {"start": each.id, "kern": each.id, "end": each.id + 0.5}}
    dump = {"comp_seq": [*operators], "mem_chunk": chunks, "var": variables, "operator": operators}
    path.write_text(json.dumps({"profiler": {"device": times}, "graph_exec": dump}))


def atb(module, path):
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
            | (described(module.graphs[_callee(operation)]) if operation.subgraphs else {})
            for operation in graph.operations
        ]
        ends = {"inTensorNum": len(graph.inputs), "outTensorNum": len(graph.outputs)}
        internal = len(ids) - sum(ends.values())
        return ends | {"opType": "Layer", "internalTensorNum": internal, "nodes": nodes}

    path.write_text(json.dumps(described(module.main)))


def _chainerx_dump(graph):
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
                pending += [(each, f"{indent}    ") for each in reversed(creator.inputs)]


def chainerx(module, path):
    """There are no calls, so each graph is a dump of its own."""
    path.write_text("".join(line for graph in module.graphs for line in _chainerx_dump(graph)))


def onnx(module, path):
    from onnx import TensorProto, helper

    def described(graph):
        names = [f"{graph.name}/{operand.name}" for operand in graph.operands]
        values = [helper.make_tensor_value_info(n, TensorProto.FLOAT, DIMENSIONS) for n in names]
        nodes = [
            helper.make_node(
                operation.type,
                [names[read] for read in operation.inputs],
                [names[operation.outputs[0]]],
                body=described(module.graphs[_callee(operation)]) if operation.subgraphs else None,
            )
            for operation in graph.operations
        ]
        inputs, outputs = (
            [values[operand_id] for operand_id in ids] for ids in (graph.inputs, graph.outputs)
        )
        return helper.make_graph(nodes, graph.name, inputs, outputs, value_info=values)

    path.write_bytes(helper.make_model(described(module.main)).SerializeToString())


def tflite(module, path):
    codes = {"Relu": 19, "Tanh": 28, "Concat": 2, "Call": 31}

    def operator(each):
        call_options = {3: 16, 4: {0: _callee(each)}} if each.subgraphs else {}
        return {0: [*codes].index(each.type), 1: each.inputs, 2: each.outputs} | call_options

    def subgraph(graph):
        tensors = [{0: [*DIMENSIONS], 3: operand.name} for operand in graph.operands]
        operators = [*map(operator, graph.operations)]
        return {0: tensors, 1: graph.inputs, 2: graph.outputs, 3: operators, 4: graph.name}

    model = {1: [{0: code} for code in codes.values()], 2: [*map(subgraph, module.graphs)], 4: [{}]}
    path.write_bytes(flatbuffer(model, b"TFL3"))


def executorch(module, path):
    """There are no calls, so each graph is a method."""
    kernels = sorted({each.type for each in operations(module)})

    def tensor(operand):
        fields = {0: 6, 2: [*DIMENSIONS], 3: RawVector("B", 0, 1)}
        if operand.placements:
            fields[6] = {0: 1, 1: operand.placements[0].offset}
        return {0: 5, 1: fields}

    def instruction(each):
        # The result is both the `out` argument and the return value.
        return {0: 1, 1: {0: kernels.index(each.type), 1: each.inputs + 2 * each.outputs}}

    def method(graph, arena):
        return {
            0: graph.name,
            2: [*map(tensor, graph.operands)],
            3: graph.inputs,
            4: graph.outputs,
            5: [{2: [*map(instruction, graph.operations)]}],
            6: [{0: f"aten::{kernel}", 1: "out"} for kernel in kernels],
            8: RawVector("q", 0, arena.size),
        }

    methods = [*map(method, with_plan(module).graphs, module.arenas)]
    path.write_bytes(flatbuffer({1: methods}, b"ET12"))


def pt2(module, path):
    meta = {"dtype": 7, "sizes": [{"as_int": each} for each in DIMENSIONS], "layout": 7}

    def tensors(ids):
        return [{"as_tensor": {"name": f"t{operand_id}"}} for operand_id in ids]

    def node(each):
        arguments = tensors(each.inputs)
        if len(arguments) > 1:
            arguments = [{"as_tensors": [one["as_tensor"] for one in arguments]}]
        if each.subgraphs:
            callee = module.graphs[_callee(each)]
            arguments.append({"as_graph": {"name": callee.name, "graph": described(callee)}})
        inputs = [{"name": f"a{at}", "arg": one, "kind": 1} for at, one in enumerate(arguments)]
        target = f"torch.ops.aten.{each.type}.default"
        return {"target": target, "inputs": inputs, "outputs": tensors(each.outputs)}

    def described(graph):
        return {
            "inputs": tensors(graph.inputs),
            "outputs": tensors(graph.outputs),
            "nodes": [*map(node, graph.operations)],
            "tensor_values": {operand.name: meta for operand in graph.operands},
        }

    graph = described(module.main)
    signature = {
        f"{end}_specs": [{f"user_{end}": {"arg": each}} for each in graph[f"{end}s"]]
        for end in ("input", "output")
    }
    program = {
        "schema_version": {"major": 8, "minor": 20},
        "graph_module": {"graph": graph, "signature": signature},
    }
    with ZipFile(path, "w") as archive:
        archive.writestr("model/archive_format", "pt2")
        archive.writestr("model/models/model.json", json.dumps(program))


def _xla_computation(graph):
    prefix = f"%{graph.name}."
    yield f"{'ENTRY ' if graph.name == 'main' else ''}%{graph.name} {{"
    for position, each in enumerate(graph.inputs):
        yield f"  {prefix}{each} = f32[1,16]{{1,0}} parameter({position})"
    for each in graph.operations:
        root = "ROOT " if each is graph.operations[-1] else ""
        call = f"{each.type.lower()}({_listed(each.inputs, prefix)})"
        callee = f", to_apply=%g{_callee(each)}" if each.subgraphs else ""
        yield f"  {root}{prefix}{each.outputs[0]} = f32[1,16]{{1,0}} {call}{callee}"
    yield "}"


def xla(module, path):
    """With a plan beside it, in which nothing shares bytes. Inputs are instructions too."""
    graphs = module.graphs[::-1]
    names = [
        f"{graph.name}.{each}"
        for graph in graphs
        for each in graph.inputs + [operation.outputs[0] for operation in graph.operations]
    ]
    files = {
        "": ["HloModule scaling, is_scheduled=true"]
        + [line for graph in graphs for line in _xla_computation(graph)],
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
