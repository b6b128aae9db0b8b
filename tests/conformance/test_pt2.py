"""Recorded `.pt2` files against torch's account of them, and against what torch loads."""

import json
import struct

import pytest

import irdump
from irdump.model.contents import digest_of

from pt2_facts import assert_agrees
from support import FIXTURES, assert_round_trips, errors, samples

pytestmark = pytest.mark.conformance

SAMPLES = samples("pytorch/samples/*.pt2")


@pytest.mark.parametrize("path", SAMPLES)
def test_agrees_with_recorded_facts(path):
    module = irdump.load(path, digests=True)
    assert_agrees(module, json.loads(path.with_suffix(".expected.json").read_text()))
    assert errors(module) == []
    assert_round_trips(module)


@pytest.mark.torch
@pytest.mark.parametrize(
    "path", [*SAMPLES, FIXTURES / "pt2/tied.pt2", FIXTURES / "pt2/named_outs.pt2"]
)
def test_agrees_with_what_torch_loads(path):
    import torch

    program = torch.export.load(path)
    graph = irdump.load(path, digests=True).main
    operands = {
        operand.notes.get("placeholder", operand.name): operand for operand in graph.operands
    }
    writers = {result: operation for operation in graph.operations for result in operation.outputs}
    for node in program.graph.nodes:
        value = node.meta.get("val")
        if not isinstance(value, torch.Tensor):
            continue
        operand = operands[node.name]
        assert list(map(str, operand.shape)) == [str(x).replace(" ", "") for x in value.shape]
        if isinstance(node.target, torch._ops.OpOverload):
            operation = writers[operand.id]
            assert operation.type == str(node.target)
            assert set(operation.inputs) - {None} == {
                operands[read.name].id for read in node.all_input_nodes
            }
    digests = {operand.name: operand.digest for operand in graph.operands if operand.digest}
    stored = {**program.state_dict, **program.constants}
    assert digests == {name: digest_of([packed(tensor)]) for name, tensor in stored.items()}


def packed(tensor):
    code = {"torch.float32": "f", "torch.int64": "q", "torch.bool": "?"}[str(tensor.dtype)]
    return struct.pack(f"<{tensor.numel()}{code}", *tensor.flatten().tolist())
