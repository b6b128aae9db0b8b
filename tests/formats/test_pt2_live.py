"""Programs that torch exports here and now, in memory and as the files that it saves."""

import io
import struct

import pytest

import irdump
from irdump.model import Ref
from irdump.model.contents import digest_of
from irdump.transforms.dimensions import bind_dimensions

from support import assert_round_trips, errors

pytestmark = pytest.mark.torch


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


def export(forward, arguments, members=None, **options):
    """The program of a module with that `forward`, and those parameters, buffers and children."""
    import torch

    model = type("Model", (torch.nn.Module,), {"forward": forward})()
    for name, member in (members or {}).items():
        setattr(model, name, member)
    return torch.export.export(model, arguments, **options)


def read(program):
    """Its module, which must be sound, and the same from memory and from the file."""
    import torch

    saved = io.BytesIO()
    torch.export.save(program, saved)
    for digests in (False, True):
        module = irdump.load(program, digests=digests)
        assert module == irdump.loads(saved.getvalue(), digests=digests)
    assert errors(module) == []
    assert_round_trips(module)
    return module


def named(graph, name):
    return next(operand for operand in graph.operands if operand.name == name)


def test_weights_are_read_in_row_order_whatever_their_storage(torch):
    base = torch.arange(240.0)
    tensors = {
        "whole": base,
        "part": base[7:11],
        "gapped": base[1:9:2],
        "turned": base[:6].reshape(2, 3).t(),
        "channels_last": base.reshape(2, 5, 4, 6).permute(0, 3, 1, 2),
        "spread": base[:3].expand(40, 3),
        "scalar": base[5],
        "empty": torch.zeros(0, 3),
    }
    members = {name: torch.nn.Buffer(tensor) for name, tensor in tensors.items()}
    graph = read(export(lambda self, x: x + self.whole, (base,), members)).main
    for name, tensor in tensors.items():
        elements = tensor.flatten().tolist()
        operand = named(graph, name)
        assert operand.digest == digest_of([struct.pack(f"<{len(elements)}f", *elements)]), name
        small = elements if tensor.dim() else elements[0]
        assert operand.value == (small if len(elements) <= 16 else None), name
        assert operand.storage == (None if name == "empty" else "whole"), name


def test_parts_of_one_storage_that_do_not_meet_are_not_tied(torch):
    rows, columns = torch.randn(6, 20), torch.randn(20, 6)
    parts = {"top": rows[:3], "bottom": rows[3:], "turned": rows[3:].t()}
    parts |= {"sides": columns[:, ::5], "middle": columns[:, 1:5]}
    members = {name: torch.nn.Buffer(part) for name, part in parts.items()}
    graph = read(export(lambda self, x: x + self.top, (rows[0].clone(),), members)).main
    assert [named(graph, name).storage for name in parts] == [None, "bottom", "bottom", None, None]


def test_dtypes(torch):
    names = {
        "bfloat16": "bf16",
        "float16": "f16",
        "float8_e4m3fn": "f8e4m3fn",
        "float8_e5m2fnuz": "f8e5m2fnuz",
        "float8_e8m0fnu": "f8e8m0",
        "uint16": "u16",
        "uint64": "u64",
        "int8": "i8",
    }
    pair = torch.tensor([1.0, 2.0])
    members = {f"w_{name}": torch.nn.Buffer(pair.to(getattr(torch, name))) for name in names}
    graph = read(export(lambda self, x: x + 1, (pair,), members)).main
    found = [(operand.dtype, operand.value) for operand in graph.operands[: len(names)]]
    assert found == [(dtype, [1, 2]) for dtype in names.values()]


def test_weights_are_not_pickled(torch, monkeypatch):
    program = torch.export.export(torch.nn.Linear(64, 64), (torch.ones(1, 64),))
    monkeypatch.delattr(torch, "save")
    assert named(irdump.load(program).main, "weight").size == 64 * 64 * 4


def test_model_on_the_meta_device(torch):
    with torch.device("meta"):
        graph = read(torch.export.export(torch.nn.Linear(2, 2), (torch.ones(1, 2),))).main
    bias = named(graph, "bias")
    assert (bias.value, bias.size, bias.digest, bias.backend) == (None, 8, None, "meta")
    assert graph.operations[0].backend == "meta"


def test_symbolic_sizes_come_to_the_real_ones(torch):
    def forward(self, x):
        pooled = torch.nn.functional.max_pool2d(self.conv(x), 2)
        return pooled, pooled.flatten(1), torch.cat([x, x], 2)[:, :, 3:], x[:, :, :9]

    auto = torch.export.Dim.AUTO
    members = {"conv": torch.nn.Conv2d(1, 2, 3, stride=2)}
    example = (torch.ones(2, 1, 20, 24),)
    program = export(forward, example, members, dynamic_shapes=({2: auto, 3: auto},))
    module = read(program)
    height, width = named(module.main, "x").shape[2:]
    graph = bind_dimensions(module, {height: 37, width: 50}).main
    real = [tuple(result.shape) for result in program.module()(torch.ones(2, 1, 37, 50))]
    assert [graph.operand(result).shape for result in graph.outputs] == real


def test_backward_pass_opens_with_the_seed(torch):
    from torch.export.experimental import _export_forward_backward

    # The sigmoid saves the loss itself, in a node that comes after it.
    members = {"fc": torch.nn.Linear(3, 2)}
    program = export(lambda self, x: (self.fc(x).sum().sigmoid(),), (torch.ones(1, 3),), members)
    graph = read(_export_forward_backward(program)).main
    gradients = [graph.operand(result).gradient_of for result in graph.outputs[1:]]
    assert [graph.operand(gradient).name for gradient in gradients] == ["fc.weight", "fc.bias"]
    backward = [operation.type for operation in graph.operations if operation.phase == "backward"]
    assert backward[0] == "aten.full_like.default"


def test_nested_graphs(torch):
    from torch._higher_order_ops import map as map_rows

    def forward(self, x):
        def inner(row):
            return torch.cond(row.sum() > 0, torch.sin, torch.cos, (row,))

        with torch.autocast("cpu", torch.bfloat16):
            x = x @ x
        return map_rows(inner, x)

    module = read(export(forward, (torch.ones(3, 3),)))
    calls = [op for graph in module.graphs for op in graph.operations if op.subgraphs]
    assert [sorted(call.subgraphs) for call in calls] == [["body"], ["body"], ["else", "then"]]
    assert calls[0].attrs["dtype"] == "bf16"


def test_program_that_torch_cannot_save(torch):
    program = export(lambda self, x: x + 1, (torch.ones(2),))
    next(iter(program.graph.find_nodes(op="output"))).prev.meta["custom"] = {"key": object()}
    with pytest.raises(irdump.ReadError, match="torch cannot serialize this program"):
        irdump.load(program)


def test_effects_are_chained_by_tokens(torch):
    def forward(self, x):
        torch.ops.aten._print("here")
        return x + 1

    program = export(forward, (torch.ones(2),))
    assert [operation.step for operation in read(program).main.operations] == [0, 1]
    graph = read(program.run_decompositions()).main
    assert graph.operations[0].attrs["op"] == "aten._print.default"
    assert [graph.operand(ends[0]).dtype for ends in (graph.inputs, graph.outputs)] == ["token"] * 2


def test_out_argument_is_updated(torch):
    program = export(lambda self, x, y: torch.add(x, x, out=y), (torch.ones(2), torch.ones(2)))
    graph = read(program).main
    assert graph.operations[0].attrs == {"out": Ref(2)}
    assert graph.operand(graph.outputs[0]).updates == named(graph, "y").id


def test_reordering_independent_lines_is_no_difference(torch):
    def one(self, x):
        a, b = x.sin() + 1, x.cos() + 2
        return a, b

    def other(self, x):
        b, a = x.cos() + 2, x.sin() + 1
        return a, b

    first, second = (irdump.load(export(network, (torch.ones(2),))) for network in (one, other))
    assert first != second
    assert irdump.canonical(first) == irdump.canonical(second)


def test_several_programs_in_one_archive(torch):
    from torch.export.pt2_archive._package import package_pt2

    layers = {"encoder": torch.nn.Linear(2, 1), "decoder": torch.nn.Linear(2, 1)}
    programs = {name: torch.export.export(layers[name], (torch.ones(2),)) for name in layers}
    saved = io.BytesIO()
    package_pt2(saved, exported_programs=programs)
    found = {
        graph.name: named(graph, "bias").value for graph in irdump.loads(saved.getvalue()).graphs
    }
    assert found == {name: layer.bias.tolist() for name, layer in layers.items()}


def test_checkpoint_is_named_as_one(torch):
    saved = io.BytesIO()
    torch.save(torch.nn.Linear(2, 2).state_dict(), saved)
    with pytest.raises(irdump.ReadError, match=r"torch\.save checkpoint"):
        irdump.loads(saved.getvalue())
