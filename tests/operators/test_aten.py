"""The ATen dialect, on recorded programs. The conformance tests hold it against torch itself."""

import pytest

import irdump
from irdump.model import Graph, Module, Operand, Operation
from irdump.operators import dialect_of
from irdump.operators.calls import calls
from irdump.operators.meanings.einsum import einsum_macs

from support import FIXTURES, run

CNN = 8 * 8 * 4 * (3 + 4) * 9 + 64 * 4


def single(type, inputs, output, **attrs):
    """A module of one operation on tensors of those shapes."""
    operands = [Operand(at, None, "f32", shape) for at, shape in enumerate([*inputs, output])]
    operation = Operation(0, type, None, list(range(len(inputs))), [len(inputs)], attrs)
    return Module("executorch", graphs=[Graph(operands=operands, operations=[operation])])


@pytest.mark.parametrize(
    ("name", "by_dtype"),
    [
        ("pt2/cnn.pt2", {"f32": CNN}),
        ("executorch/cnn_portable.pte", {"f32": CNN}),
        ("executorch/cnn_xnnpack.pte", {"f32": CNN}),
        ("executorch/quant.pte", {"i8": 8 * 4 + 4 * 2}),
    ],
)
def test_a_network_costs_the_same_in_every_container(name, by_dtype):
    summary = irdump.summarize(irdump.load(FIXTURES / name))
    assert (summary.macs_by_dtype, summary.macs_unknown) == (by_dtype, 0)


@pytest.mark.parametrize(
    ("type", "inputs", "output", "attrs", "macs"),
    [
        ("XNNDepthwiseConv2d", [(1, 5, 5, 4), (1, 3, 3, 8)], (1, 3, 3, 8), {}, 9 * 8 * 9),
        ("XNNConvTranspose2d", [(1, 3, 3, 4), (6, 2, 2, 2)], (1, 6, 6, 6), {}, 9 * 4 * 3 * 4),
        ("aten::convolution.out", [(1, 4, 3), (4, 3, 2)], (1, 6, 6), {"arg6": True}, 12 * 6),
        ("cortex_m::quantized_conv2d.out", [(1, 4, 5, 5), (8, 1, 1, 4)], (1, 8, 5, 5), {}, 800),
        ("llama::custom_sdpa.out", [(1, 2, 4, 8), *[(1, 64, 2, 8)] * 2], (1, 2, 4, 8), {}, 8192),
        ("higher_order.out_dtype", [(2, 3), (3, 4)], (2, 4), {"arg0": "aten.mm.default"}, 24),
    ],
)
def test_products(type, inputs, output, attrs, macs):
    assert irdump.summarize(single(type, inputs, output, **attrs)).macs == macs


@pytest.mark.parametrize(
    ("type", "attrs", "is_known"),
    [
        ("aten.upsample_bilinear2d.vec", {}, True),
        ("aten.cummax.default", {}, True),
        ("executorch_prim::et_view", {}, True),
        ("aten.linalg_multi_dot.default", {}, False),
        ("my::op.out", {}, False),
        ("XNNNode99", {}, False),
        ("DelegateCall", {}, False),
        ("higher_order.with_effects", {"op": "aten._print.default"}, True),
        ("higher_order.auto_functionalized_v2", {"op": "my.op.default"}, False),
    ],
)
def test_what_might_hide_a_product_is_not_known(type, attrs, is_known):
    assert irdump.summarize(single(type, [(2,)], (2,), **attrs)).macs_unknown == (not is_known)


def test_defaults_go_by_name_or_by_position():
    for type, attrs in (
        ("aten.conv2d.default", {"stride": [1, 1], "groups": 2}),
        ("aten::addmm.out", {"arg3": 1, "groups": 2}),
    ):
        module = single(type, [], (), **attrs)
        assert dialect_of(module).telling_attributes(next(calls(module.main))) == {"groups": 2}


def test_a_list_of_allowed_operators(tmp_path):
    names = tmp_path / "allowed.txt"
    names.write_text("aten::embedding\naten.linear.default\naten.mul.Tensor\nXNNAdd\naten.tnah\n")
    output = run("check", FIXTURES / "pt2/tied.pt2", "--allow-ops", names).output
    assert 'did you mean "aten.tanh"' in output
    assert "aten.tanh.default is not on the list" in output
    assert "1 error, 1 warning" in output


def test_einsum_takes_its_pairs_in_the_stated_order():
    shapes = [(9, 2), (2, 8), (8, 3)]
    assert einsum_macs("ij,jk,kl->il", shapes) == 9 * 2 * 8 + 9 * 8 * 3
    assert einsum_macs("ij,jk,kl->il", shapes, [1, 2, 0, 1]) == 2 * 8 * 3 + 9 * 2 * 3
