"""Writes a module of shapes.py as `TORCH_LOGS` prints a graph."""

from writers import listed

_PREFIX = "V0412 10:00:00.123000 77 torch/_inductor/compile_fx.py:1385] [0/0] [__aot_graphs] "
_TYPE = '"f32[1, 16][16, 1]cpu"'


def _class(graph, indent):
    parameters = ", ".join(f"t{given}: {_TYPE}" for given in graph.inputs)
    lines = [f"class {graph.name}(torch.nn.Module):", f"    def forward(self, {parameters}):"]
    for operation in graph.operations:
        arguments, target = listed(operation.inputs, "t"), operation.type.lower()
        call = f"torch.ops.aten.{target}.default({arguments})"
        if operation.type == "Concat":
            call = f"torch.ops.aten.cat.default([{arguments}])"
        for name in operation.subgraphs.values():
            call = f"self.{name}({arguments})"
        lines.append(f"        t{operation.outputs[0]}: {_TYPE} = {call}")
    return [indent + line for line in [*lines, f"        return ({listed(graph.outputs, 't')},)"]]


def write(module, path):
    lines = ["TRACED GRAPH", " ===== Forward graph 0 =====", *_class(module.main, "")]
    lines += [line for graph in module.graphs[1:] for line in _class(graph, "    ")]
    path.write_text("".join(f"{_PREFIX}{line}\n" for line in lines))
