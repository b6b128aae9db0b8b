"""Writes a module of shapes.py as Inductor's schedule, with each call as a fused kernel."""

_LAYOUT = "FixedLayout('cpu', torch.float32, size=[1, 16], stride=[16, 1])"


def _node(name, reads, written):
    dependencies = ", ".join(f"MemoryDep('{read}', c0, {{c0: 16}})" for read in reads)
    return f"""{name}: SchedulerNode(ComputedBuffer)
{name}.writes = [MemoryDep('{written}', c0, {{c0: 16}})]
{name}.unmet_dependencies = [{dependencies}]
{name}.outputs = [
    {written}.layout = {_LAYOUT}
    {written}.users = [NodeUser(node=OUTPUT, can_inplace=False, is_weak=False)]
]
class {name}_loop_body:
    def body(self, ops):
        relu = ops.relu(load)
        return store
"""


def write(module, path):
    pieces = []
    for operation in module.main.operations:
        name, written = f"op{operation.id}", f"buf{operation.outputs[0]}"
        reads = [f"buf{given}" for given in operation.inputs]
        if operation.subgraphs:
            pieces += [
                f"{name}: FusedSchedulerNode(SchedulerNode,SchedulerNode)\n",
                f"{name}.snodes[0] =\n{_node(f'{name}_0', reads, f'{written}_0')}",
                f"{name}.snodes[1] =\n{_node(f'{name}_1', [f'{written}_0'], written)}",
            ]
        else:
            pieces.append(_node(name, reads, written))
    path.write_text("".join(pieces))
