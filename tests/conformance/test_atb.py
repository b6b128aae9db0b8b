"""ATB's own verdicts, every recorded sample, and real Bloom-7B files."""

import json

import pytest

import irdump

from support import as_bytes, assert_round_trips, errors, load_quietly, samples

pytestmark = pytest.mark.conformance


def as_atb_reports(finding, expected):
    """The finding in the terms of a recorded one, which gives a node only for some rules."""
    found = {"rule": finding.rule, "graph": finding.graph, "slot": expected.get("slot")}
    found |= {"node": finding.operation, "tensor": finding.operand}
    return {key: found[key] for key in expected}


@pytest.mark.parametrize("format", [None, "json", "text"])
@pytest.mark.parametrize("path", samples("atb/validation_cases.json"))
def test_verdicts(path, format):
    cases = json.loads(path.read_text())["cases"]
    assert len(cases) == 35
    for case in cases:
        module = irdump.loads(json.dumps(case["graph"]))
        module = irdump.loads(as_bytes(module, format)) if format else module
        findings = irdump.check(module)
        if case["verdict"] == "accepted":
            assert len(findings) == len(case["warnings"]), case["id"]
        else:
            found = [as_atb_reports(finding, case["error"]) for finding in errors(module)]
            assert case["error"] in found, case["id"]
        warnings = [finding for finding in findings if finding.severity == "warning"]
        for expected in case["warnings"]:
            assert expected in [as_atb_reports(warning, expected) for warning in warnings], case[
                "id"
            ]


@pytest.mark.parametrize("path", samples("atb/samples/*_*"))
def test_sample(path):
    if "runner" in path.name:
        with pytest.raises(irdump.ReadError, match="only ATB's runner text"):
            irdump.load(path)
        return
    module = irdump.load(path)
    assert_round_trips(module)
    faults = {"log_rejected": ["read_before_write"], "log_null_operation": ["null_operation"]}
    assert [finding.rule for finding in errors(module)] == faults.get(path.stem, [])


@pytest.mark.parametrize("path", samples("atb/samples/raw_*.json"))
def test_forms_agree(path):
    raw = irdump.load(path)
    others = list(path.parent.glob(f"l*_{path.stem.removeprefix('raw_')}.*"))
    assert others
    for other in map(irdump.load, others):
        assert irdump.diff(raw, other).equal
        for ours, theirs in zip(raw.graphs, other.graphs, strict=True):
            assert (ours.name, ours.inputs, ours.outputs) == (
                theirs.name,
                theirs.inputs,
                theirs.outputs,
            )
            assert irdump.dump_graph(ours) == irdump.dump_graph(theirs)
            assert [op.attrs for op in ours.operations] == [op.attrs for op in theirs.operations]


@pytest.mark.parametrize("path", samples("atb/public/*.json"))
def test_real_model_keeps_every_node_and_name(path):
    module = load_quietly(path)
    assert_round_trips(module)
    graphs = {graph.name: graph for graph in module.graphs}
    pending = [(json.loads(path.read_text()), module.main)]
    for owner, graph in pending:
        for node, operation in zip(owner["nodes"], graph.operations, strict=True):
            assert (operation.type, operation.name) == (node["opType"], node["opName"])
            assert [graph.operand(tensor).name for tensor in operation.inputs] == node["inTensors"]
            assert [graph.operand(tensor).name for tensor in operation.outputs] == node[
                "outTensors"
            ]
            if "nodes" in node:
                pending.append((node, graphs[operation.subgraphs["call"]]))
    assert len(pending) == len(graphs)


@pytest.mark.parametrize("path", samples("atb/public/*_full.json"))
def test_whole_real_model(path):
    module = load_quietly(path)
    assert sum(len(graph.operations) for graph in module.graphs) == 616
    assert sum(operand.role == "parameter" for operand in module.main.operands) == 486
    assert errors(module) == []
    assert errors(irdump.flatten(module)) == []
