"""Writes a module of shapes.py as an ExecuTorch program."""

from shapes import DIMENSIONS, operations, with_plan

from flatbuffer_writer import RawVector, flatbuffer


def write(module, path):
    """Write each graph as a method, since ExecuTorch has no calls."""
    kernels = sorted({operation.type for operation in operations(module)})

    def tensor(operand):
        fields = {0: 6, 2: [*DIMENSIONS], 3: RawVector("B", 0, 1)}
        if operand.placements:
            fields[6] = {0: 1, 1: operand.placements[0].offset}
        return {0: 5, 1: fields}

    def instruction(operation):
        # The result is both the `out` argument and the return value.
        return {
            0: 1,
            1: {0: kernels.index(operation.type), 1: operation.inputs + 2 * operation.outputs},
        }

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
