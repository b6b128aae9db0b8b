"""A fault is seeded in PyTorch's side of each real conversion, and `diff` must name just that."""

import pytest
from conversions import FILES, converted, recorded

import irdump

pytestmark = [pytest.mark.torch, pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]

# Each fault, with words of its report and the scope that it lies in.
FAULTS = [
    ("cnn", "padding", "convolution padding: [[0, 0], [0, 0]] -> [[1, 1], [1, 1]]", "stem"),
    ("cnn", "stride", "convolution stride: [1, 1] -> [2, 2]", "down"),
    ("cnn", "ceil_mode", "1 x max_pool ", "pool"),
    ("cnn", "batch_epsilon", "0.001", "stem"),
    ("cnn", "resize_mode", "upsample_nearest2d", "up"),
    ("cnn", "activation", "added     1 x relu", ""),
    ("cnn", "bias", "added     1 x bias", "head"),
    ("cnn", "residual", "added     1 x add", ""),
    ("cnn", "softmax_axis", "1 x softmax ", ""),
    ("depthwise", "relu6", "relu -> relu6", "depthwise.2"),
    ("vit", "epsilon", "epsilon: 1e-06 -> 1e-05", "layers.1/attention_norm"),
    ("vit", "gelu", "gelu_tanh -> gelu", "layers.1/gelu"),
    ("vit", "attention_scale", " scale: ", "layers.1"),
    ("vit", "layer", "added     1 x {", ""),
    ("vit", "transposed", "as if transposed", "layers.1/output"),
    ("vit", "number", "1 of 192 numbers differ", "layers.1/up"),
    ("decoder", "rms_epsilon", "epsilon: 1e-06 -> 1e-05", "layers.1/attention_norm"),
    ("decoder", "operands", "concatenate layout", "layers.1"),
    ("decoder", "mask", "1 x mask", "layers.1"),
    ("decoder", "exchanged", "those of another weight", "layers.1/key"),
    ("lstm", "step", "added     1 x {", "lstm"),
    ("lstm", "number", "1 of 36 numbers differ", "lstm"),
]


@pytest.mark.parametrize(("name", "fault", "words", "scope"), FAULTS, ids=[at[1] for at in FAULTS])
def test_the_report_is_the_fault_and_little_else(name, fault, words, scope):
    import torch

    from converted_networks import build

    network, inputs = build(name, fault)
    output = network(*inputs).numpy()
    # Nothing reaches 6 on this input, so running the models would miss that fault.
    assert (output != recorded(name)[1][0]).any() or fault == "relu6"
    a = irdump.load(torch.export.export(network, inputs))
    for file in FILES:
        result = irdump.diff(a, converted(name, file), by="meaning")
        text = result.text()
        assert 1 <= sum(change.count for change in result.changes) <= 3, text
        [change] = result.changes
        assert words in text, text
        assert "converted_networks.py:" in change.locations[0], text
        assert not scope or any(where.startswith(scope) for where in change.scopes), text
        assert "\n  - " in text, text
        assert "\n  + " in text, text
