"""The ATen dialect against torch: its counter of operations, its views, and its schemas."""

import copy
import io
from runpy import run_path

import pytest

import irdump
from irdump.formats.frameworks.torch_arguments import READ_KEYWORDS
from irdump.model import Operation
from irdump.operators import dialect_of
from irdump.operators.aten.products import PRODUCTS
from irdump.operators.calls import calls

from support import ROOT, errors

pytestmark = [pytest.mark.conformance, pytest.mark.torch, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


def wrapped(function):
    import torch

    return type("Model", (torch.nn.Module,), {"forward": lambda _, *inputs: function(*inputs)})()


def macs(program):
    summary = irdump.summarize(irdump.load(program))
    assert summary.macs_unknown == 0
    return summary.macs


@pytest.mark.parametrize("name", ["cnn", "encoder", "decoder"])
def test_networks_cost_half_of_what_torch_counts(torch, name):
    from torch_networks import build, counted_macs

    network, inputs = build(name)
    program, saved = torch.export.export(network, inputs), io.BytesIO()
    torch.export.save(program, saved)
    module = irdump.loads(saved.getvalue())
    assert errors(module) == []
    assert (
        macs(saved.getvalue())
        == macs(program.run_decompositions())
        == counted_macs(network, inputs)
    )
    assert {operation.location.rpartition(":")[0] for operation in module.main.operations} == {
        str(ROOT / "tests/helpers/torch_networks.py")
    }


def test_products_cost_half_of_what_torch_counts(torch):
    from torch_networks import counted_macs

    nn, functional = torch.nn, torch.nn.functional
    cases = [
        (torch.matmul, (2, 1, 3, 4), (5, 4, 6)),
        (torch.baddbmm, (1, 6), (2, 3, 4), (2, 4, 6)),
        (lambda a, b: torch.tensordot(a, b, ([0, -1], [1, 0])), (2, 3, 4), (4, 2, 5)),
        (lambda a, b: torch.einsum("...ij,jk", a, b), (2, 7, 3, 4), (4, 5)),
        (lambda a, b: torch.einsum("abc,bd->d", a, b), (2, 3, 4), (3, 5)),
        (lambda a, b: torch.einsum("ab,ab->ab", a, b), (2, 3), (2, 3)),
        (lambda *factors: torch.einsum("ij,jk,kl->il", *factors), (9, 2), (2, 8), (8, 3)),
        (lambda x, w: functional.conv1d(x, w, padding="same", groups=2), (4, 9), (6, 2, 3)),
        (
            lambda x, w: functional.conv_transpose3d(x, w, stride=2),
            (2, 3, 2, 3, 4),
            (3, 5, 1, 2, 3),
        ),
        (functional.scaled_dot_product_attention, (2, 3, 4, 5), (2, 3, 6, 5), (2, 3, 6, 7)),
        (nn.GRU(4, 6, 2, bidirectional=True), (5, 3, 4)),
        (nn.LSTM(4, 6, 2, batch_first=True, proj_size=3), (5, 3, 4)),
        (nn.RNN(4, 6, bias=False), (5, 4)),
        (nn.LSTMCell(4, 6), (3, 4)),
        (nn.GRUCell(4, 6), (3, 4)),
        (nn.MultiheadAttention(8, 2), (3, 2, 8), (5, 2, 8), (5, 2, 8)),
    ]
    for number, (function, *shapes) in enumerate(cases):
        model = function if isinstance(function, nn.Module) else wrapped(function)
        inputs = tuple(map(torch.randn, shapes))
        expected = counted_macs(copy.deepcopy(model), inputs)
        assert macs(torch.export.export(model, inputs)) == expected, number


def test_fused_layers_cost_as_much_as_their_parts(torch):
    from torch_networks import counted_macs

    layer = torch.nn.TransformerEncoderLayer(8, 2, 20, 0, batch_first=True)
    heads, x = layer.self_attn, torch.randn(3, 5, 8)
    projections = heads.in_proj_weight, heads.in_proj_bias, *heads.out_proj.parameters()
    norms = *layer.norm1.parameters(), *layer.norm2.parameters()
    linears = *layer.linear1.parameters(), *layer.linear2.parameters()

    def attention(x, *weights):
        return torch._native_multi_head_attention(x, x, x, 8, 2, *weights)[0]

    def encoder(x, *weights):
        options = False, False, 1e-5
        return torch._transformer_encoder_layer_fwd(x, 8, 2, *weights[:4], *options, *weights[4:])

    for function, weights, parts, inputs in (
        (attention, projections, heads, (x, x, x)),
        (encoder, projections + norms + linears, layer, (x,)),
    ):
        detached = [weight.detach() for weight in weights]
        assert macs(torch.export.export(wrapped(function), (x, *detached))) == counted_macs(
            parts, inputs
        )


def test_a_backward_pass_costs_half_of_what_torch_counts(torch):
    from torch.export.experimental import _export_forward_backward

    from torch_networks import counted_macs

    class Loss(torch.nn.Sequential):
        def forward(self, x):
            return super().forward(x).sum()

    # Torch counts the gradient of a grouped weight as if there were no groups, so none are here.
    model = Loss(torch.nn.Conv2d(3, 4, 3), torch.nn.ConvTranspose2d(4, 2, 2), torch.nn.Linear(5, 3))
    x = torch.randn(2, 3, 6, 6)
    joint = _export_forward_backward(torch.export.export(model, (x,)))
    assert macs(joint) == counted_macs(lambda x: model(x).backward(), (x,))


def test_bodies_count_as_often_as_they_run(torch):
    from torch._higher_order_ops.map import map as map_rows
    from torch._higher_order_ops.scan import scan

    def forward(rows, weight):
        mapped = map_rows(lambda row, weight: row @ weight, rows, weight)
        last, _ = scan(lambda held, row: (held @ weight, row + 1), rows[0].clone(), rows)
        with torch.no_grad():
            return mapped, last @ weight

    program = torch.export.export(wrapped(forward), (torch.randn(7, 2, 3), torch.randn(3, 3)))
    assert macs(program) == (7 + 7 + 1) * 2 * 3 * 3


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_views_are_the_results_that_torch_does_not_copy(torch, is_dynamic):
    def forward(x):
        turned = x.transpose(0, 1)
        return (
            *(x.reshape(-1), turned.reshape(-1), turned.reshape(6, -1, 2, 2), turned.flatten(1)),
            *(turned.contiguous(), x.to(torch.float32), x.half(), x.to(torch.float32, copy=True)),
            *(x[:, 1:], x[0], *x.chunk(2, -1), x.expand(2, -1, -1, -1), x.clone(), x.mT, x[None]),
            *(torch.dropout(x, 0.5, False), torch.dropout(x, 0.5, True), x.detach(), x + 1),
        )

    x = torch.randn(5, 6, 4)
    shapes = {"inputs": ({0: torch.export.Dim.DYNAMIC},)} if is_dynamic else None
    module = irdump.load(torch.export.export(wrapped(forward), (x,), dynamic_shapes=shapes))
    dialect, on_input = dialect_of(module), set(module.main.inputs)
    for call in calls(module.main):
        inputs, outputs = call.operation.inputs, call.operation.outputs
        on_input |= {
            outputs[share.output]
            for share in dialect.shares(call)
            if inputs[share.input] in on_input
        }
    storage = x.untyped_storage().data_ptr()
    assert [output in on_input for output in module.main.outputs] == [
        result.untyped_storage().data_ptr() == storage for result in forward(x)
    ]


def test_nothing_that_torch_counts_is_taken_to_cost_nothing(torch):
    from torch.utils.flop_counter import flop_registry

    dialect = dialect_of(irdump.Module("pt2"))
    for packet in flop_registry:
        name = f"higher_order.{packet.name()}" if hasattr(packet, "py_impl") else str(packet)
        assert name in PRODUCTS or not dialect.rule(Operation(0, name)), name


def test_tables_are_current(torch):
    script = run_path(str(ROOT / "scripts/generate_aten_defaults.py"))
    assert script["table"]() == script["TARGET"].read_text()
    keywords = {
        (argument.name, bool(argument.alias_info and argument.alias_info.is_write))
        for schema in script["schemas"]().values()
        for argument in schema.arguments
        if argument.kwarg_only and "Tensor" in str(argument.type)
    }
    assert {name for name, is_written in keywords if not is_written} == {*READ_KEYWORDS, "indices"}
    assert READ_KEYWORDS.isdisjoint(name for name, is_written in keywords if is_written)
