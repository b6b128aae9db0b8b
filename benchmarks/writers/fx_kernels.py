"""Writes a module of shapes.py as Inductor's `output_code.py`."""

from writers import listed

_SIZES = "(1, 16), (16, 1)"


def write(module, path):
    graph = module.main
    lines = [
        "# AOT ID: ['0_inference']",
        "cpp_fused_relu_0 = async_compile.cpp_pybinding([], '''",
        "void  kernel(const float* in_ptr0, float* out_ptr0)''')",
        "def call(args):",
        f"    {listed(graph.inputs, 'buf')}, = args",
    ]
    for operation in graph.operations:
        result, arguments = f"buf{operation.outputs[0]}", listed(operation.inputs, "buf")
        if operation.type == "Concat":
            lines.append(f"    {result} = torch.ops.aten.cat.default([{arguments}])")
        else:
            lines.append(f"    {result} = empty_strided_cpu({_SIZES}, torch.float32)")
            lines.append(f"    cpp_fused_relu_0({arguments}, {result})")
    lines += [f"    return ({listed(graph.outputs, 'buf')}, )", "def get_args():"]
    lines += [f"    buf{at} = rand_strided({_SIZES}, dtype=torch.float32)" for at in graph.inputs]
    path.write_text("\n".join([*lines, ""]))
