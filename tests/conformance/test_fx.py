"""What the installed torch prints, beside its live graphs, its archives and its counter."""

import runpy

import pytest

import irdump

from fx_facts import disagreements, live_facts
from support import ROOT

pytestmark = pytest.mark.torch


def cases():
    import torch

    import compiled_networks as networks

    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    return {
        "cnn": (networks.Convolutional().eval(), torch.randn(2, 3, 8, 8)),
        "decoder": (networks.Decoder(), torch.randint(50, (2, 6))),
        "encoder": (torch.nn.TransformerEncoder(layer, 2), torch.randn(3, 5, 16)),
    }


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("name", ["cnn", "decoder", "encoder"])
def test_printed_program_is_the_live_one_and_the_saved_one(name, is_dynamic):
    import torch

    model, given = cases()[name]
    sizes = [{0: torch.export.Dim.AUTO}] if is_dynamic else None
    program = torch.export.export(model, (given,), dynamic_shapes=sizes)
    printed, facts = irdump.loads(f"{program}\n"), live_facts(program.graph_module)
    assert disagreements(facts, printed, has_strides=False) == []
    assert disagreements(facts, irdump.loads(str(program.graph)), has_types=False) == []
    result = irdump.diff(printed, irdump.load(program), ignore="weights")
    assert result.equal, result.text()


@pytest.mark.parametrize("name", ["cnn", "decoder", "encoder"])
def test_dynamos_graph_is_the_live_one_and_costs_what_the_export_does(name):
    import torch

    def backend(module, _):
        text = module.print_readable(False, include_stride=True, include_device=True, colored=True)
        seen.append((irdump.loads(text), live_facts(module)))
        return module

    model, given = cases()[name]
    seen = []
    torch.compiler.reset()
    torch.compile(model, backend=backend, fullgraph=True)(given)
    [(printed, facts)] = seen
    assert disagreements(facts, printed) == []
    exported = irdump.load(torch.export.export(model, (given,)))
    assert irdump.summarize(printed).macs == irdump.summarize(exported).macs > 0


def test_signatures_are_those_of_the_installed_torch():
    script = runpy.run_path(str(ROOT / "scripts/generate_aten_signatures.py"))
    table = script["table"]().splitlines()
    assert set(script["TARGET"].read_text().splitlines()) <= set(table)
