"""The autograd graph of a live tensor."""

import pytest

import irdump

from support import assert_round_trips, errors

pytestmark = pytest.mark.torch


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


def read(tensor, **options):
    module = irdump.load(tensor, **options)
    assert errors(module) == []
    assert_round_trips(module)
    return module.main


def test_listing(torch):
    layer = torch.nn.Linear(8, 4, bias=False)
    x = torch.ones(2, 8, requires_grad=True)
    loss = (layer(x).softmax(-1) * torch.ones(4)).sum()
    assert irdump.dump_lowered_graph(read(loss, parameters=layer.named_parameters())) == (
        'graph "main" (%0) -> (%6) {\n'
        "  input %0: f32[2,8]\n"
        '  parameter %1: f32[4,8] "weight" 128 bytes\n'
        "\n"
        "  %2: f32[8,4] = @0_TBackward0(%1)\n"
        "  %3: f32[2,4] = @1_MmBackward0(%0, %2)\n"
        "  %4: f32[2,4] = @2_SoftmaxBackward0(%3) {dim=-1}\n"
        "  %5: f32[2,4] = @3_MulBackward0(%4, %?)\n"
        "  %6: f32[] = @4_SumBackward0(%5)\n"
        "}\n"
    )


def test_results_of_one_node_are_told_apart(torch):
    first, _, last = torch.ones(6, requires_grad=True).split([1, 2, 3])
    graph = read(torch.cat([last, first, last]))
    split, cat = graph.operations
    assert [graph.operand(result).shape for result in split.outputs] == [(1,), (2,), (3,)]
    assert cat.inputs == [split.outputs[at] for at in (2, 0, 2)]
    assert read(last).outputs == [split.outputs[2]]


def test_parameters_have_values_and_digests(torch):
    weight = torch.nn.Parameter(torch.tensor([[1.0, 2.0], [3.0, 4.0]], dtype=torch.bfloat16).t())
    before = read(weight.sum(), digests=True).operands[0]
    assert (before.dtype, before.value) == ("bf16", [1.0, 3.0, 2.0, 4.0])
    weight.data += 1
    assert read(weight.sum(), digests=True).operands[0].digest != before.digest


def test_reading_runs_nothing_and_works_after_backward(torch):
    unpacked = []
    x = torch.ones(3, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t, lambda t: unpacked.append(t) or t):
        loss = x.exp()[torch.tensor([0, 1])].sum()
    before = read(loss)
    assert before.operations[0].notes == {"saved_tensors": ["result"]}
    assert unpacked == []
    loss.backward()
    assert read(loss) == before


def test_custom_function_with_a_result_that_is_no_tensor(torch):
    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return "label", x * 2

    graph = read(Twice.apply(torch.ones(2, requires_grad=True))[1])
    assert graph.operations[0].type == "TwiceBackward"
    results = [graph.operand(result) for result in graph.operations[0].outputs]
    assert [(result.dtype, result.shape) for result in results] == [(None, None), ("f32", (2,))]


def test_real_layers_give_the_same_text_on_every_run(torch):
    def text():
        layers = torch.nn.Conv1d(4, 4, 1), torch.nn.TransformerEncoderLayer(8, 2, 16)
        x = torch.nn.LSTM(8, 8)(torch.nn.Sequential(*layers)(torch.rand(2, 4, 8)))[0].clone()
        x[0] += 1
        graph = read(x.to(torch.float64).to_sparse().sum())
        return [irdump.format_operation(graph, operation.id) for operation in graph.operations]

    assert text() == text()


def test_long_chain(torch):
    x = torch.ones(1, requires_grad=True)
    for _ in range(5000):
        x = x + x
    assert len(irdump.load(x).main.operations) == 5000


def test_tensor_without_a_graph(torch):
    with pytest.raises(irdump.ReadError, match="has no grad_fn"):
        irdump.load(torch.ones(2))
