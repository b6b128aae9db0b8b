"""The meanings of ATen's operators that no stored conversion has, judged by PyTorch."""

import pytest
from interpreter import NotUnderstood, agree, outputs_of

import irdump

pytestmark = [pytest.mark.torch, pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]


def rarer(x, index):
    """`x` is `[2, 4, 6, 8]`, and `index` has three positions."""
    import torch
    from torch.nn import functional

    with torch.no_grad():
        frozen = x.cos()
    return (
        frozen,
        x.diff(2, 2, x[:, :, :1]),
        x.repeat_interleave(3, 1),
        x.movedim((0, 3), (2, 0)),
        torch.outer(x[0, 0, 0], x[1, 1, :, 1]),
        functional.glu(x, 1),
        functional.channel_shuffle(x, 2),
        x.slice_scatter(x[:, :, :2] * 2, 2, 1, 3),
        x.select_scatter(x[:, 0] * 2, 1, -1),
        x[:, index],
        x[:, index, :, index],
        x[:, :, index[:, None], index],
        x.index_put((index % 2, index), x[0, :3], accumulate=True),
        x.index_copy(1, index, x[:, :3] * 2),
        x.scatter_add(3, index.expand(2, 4, 6, 3), x[..., :3]),
        *x.max(2),
        x.std((1, 2), correction=0),
        x.logsumexp(1),
        torch.baddbmm(x[0, :, :, :6], x[0], x[1].mT, beta=0.5, alpha=2),
        torch.tensordot(x, x, ([1, 3], [1, 3])),
        torch.div(x * 9, 2, rounding_mode="floor") + torch.add(x, x.abs(), alpha=3),
        functional.rms_norm(x, (8,), x[0, 0, 0], 0.1),
        functional.celu(x, 2.0),
        functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        functional.adaptive_avg_pool2d(x, (4, 3)),
        functional.conv2d(x, x[:, :, :2, :4], padding="same"),
        functional.conv_transpose2d(x, x[0, :, None, :3, :2], None, 2, 1, (1, 0), 2, (1, 2)),
        functional.interpolate(x, scale_factor=1.5, mode="bicubic"),
        functional.interpolate(x, (5, 11), mode="nearest-exact"),
        functional.interpolate(x, (5, 11)),
        torch.ops.aten.upsample_nearest2d.default(x, [9, 11], 1.6, 1.45),
        torch.ops.aten.upsample_bilinear2d.default(x, [9, 11], False, 1.6, 1.45),
        torch.ops.aten._weight_norm(x, x[:1, :1, :, :1], 2),
        *x.tensor_split(3, 3),
        torch.addbmm(x[0, 0, :, :6], x[0], x[1].mT, beta=0.5, alpha=2),
        functional.pad(x, (2, 1, 0, 0), mode="circular"),
        functional.scaled_dot_product_attention(
            x, x[:, :2], x[:, 2:], x[0, 0, :, :6] > -1, enable_gqa=True
        ),
    )


def test_each_gives_pytorch_s_output():
    import torch

    class Rarer(torch.nn.Module):
        forward = staticmethod(rarer)

    torch.manual_seed(0)
    inputs = torch.randn(2, 4, 6, 8), torch.tensor([3, 0, 2])
    module = irdump.load(torch.export.export(Rarer(), inputs))
    outputs = outputs_of(module, [given.numpy() for given in inputs])
    assert [output for output in outputs if isinstance(output, NotUnderstood)] == []
    pairs = enumerate(zip(outputs, rarer(*inputs), strict=True))
    assert [at for at, (ours, theirs) in pairs if not agree(ours, theirs.numpy())] == []
