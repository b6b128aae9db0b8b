"""What PyTorch's two ONNX exporters write, beside what PyTorch itself says of the network."""

from importlib import import_module

import pytest

import irdump

from support import errors

pytestmark = [
    pytest.mark.conformance,
    pytest.mark.torch,
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
]


def exported(network, inputs, path, **options):
    import_module("torch").onnx.export(network, inputs, path, **options)
    return irdump.load(path, infer_shapes=True)


# The older exporter does not take the decoder's grouped heads. Opset 23 has an Attention operator.
@pytest.mark.parametrize(
    ("name", "dynamo", "opset"),
    [
        ("cnn", False, 17),
        ("cnn", True, 20),
        ("encoder", False, 17),
        ("encoder", True, 20),
        ("decoder", True, 20),
        ("decoder", True, 23),
    ],
)
def test_macs_are_half_of_the_flop_counter(name, dynamo, opset, tmp_path):
    networks = import_module("torch_networks")
    network, inputs = networks.build(name)
    module = exported(network, inputs, tmp_path / "model.onnx", dynamo=dynamo, opset_version=opset)
    assert irdump.summarize(module).macs == networks.counted_macs(network, inputs)
    assert errors(module) == []


def test_both_exporters_give_the_same_scopes_and_lines(tmp_path):
    nn = import_module("torch").nn

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Tanh(), nn.Sequential(nn.Sigmoid()))

        def forward(self, x):
            return -self.layers(x)

    line = f"{__file__}:{Network.forward.__code__.co_firstlineno + 1}"
    inputs = (import_module("torch").ones(2),)
    for options in ({"dynamo": False, "verbose": True}, {"dynamo": True}):
        module = exported(Network().eval(), inputs, tmp_path / "model.onnx", **options)
        assert [(found.type, found.scope, found.location) for found in module.main.operations] == [
            ("Tanh", ("layers.0",), line),
            ("Sigmoid", ("layers.1.0",), line),
            ("Neg", (), line),
        ]
