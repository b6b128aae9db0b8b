"""Every recorded onert run, against its own lines, its dot files and its model file."""

import json
import lzma
import re

import pytest

import irdump

from support import assert_round_trips, errors, load_quietly, samples

pytestmark = pytest.mark.conformance

every_log = pytest.mark.parametrize("path", samples("onert/samples/*/onert.log"))


def squeezed(text):
    """The operation lines, with no spaces."""
    return [line.split("]")[-1].replace(" ", "") for line in text.splitlines() if "@" in line]


@every_log
@pytest.mark.parametrize(("stage", "heading"), [("before", "dump before"), ("after", "Dump after")])
def test_operations_are_those_of_the_dumps(path, stage, heading):
    module = load_quietly(path, stage=stage)
    dumps = re.findall(rf"(?s){heading}.*?\{{\n(.*?)\}}\n", path.read_text())
    ours = [sorted(squeezed(irdump.dump_graph(graph))) for graph in module.graphs]
    assert sorted(ours) == sorted(sorted(squeezed(dump)) for dump in dumps)
    assert_round_trips(module)
    # onert ignores a buffer that follows the flatbuffer, so that run reads an undefined operand.
    expected = ["read_before_write"] if path.parent.name == "extended_buffer" else []
    assert [finding.rule for finding in errors(module)] == expected


@every_log
def test_backends_are_those_of_the_dot_files(path):
    graphs = {graph.name: graph for graph in load_quietly(path).graphs}
    for dot in path.parent.glob("after_lower*.dot"):
        model, number = re.fullmatch(r"after_lower_(?:model-(\d+)-)?subg-(\d+)", dot.stem).groups()
        name = ("main" if number == "0" else f"subgraph_{number}") + ("#2" if model == "1" else "")
        ours = [(str(op.id), op.type, op.backend) for op in graphs.pop(name).operations]
        theirs = re.findall(r'label="(\d+) : (.*)\n\[(\w+)\]', dot.read_text())
        assert sorted(ours) == sorted(theirs)
    assert not graphs


@every_log
def test_order_and_arenas_are_those_of_the_log(path):
    module, text = load_quietly(path), path.read_text()
    orders = []
    for section in text.split("Executor generation")[1:]:
        forward = section.partition("backwarding order")[0]
        orders.append([int(number) for number in re.findall(r"Linearize +\].*?@(\d+)_", forward)])
    if jobs := dict(re.findall(r"Create a job (\d+) with Operation +@(\d+)", text)):
        orders = [[int(jobs[job]) for job in re.findall(r"(?:Run job|Assigning fn) (\d+)", text)]]
    ours = [[op.id for op in graph.operations if op.step is not None] for graph in module.graphs]
    assert sorted(ours) == sorted(orders)

    backward = re.findall(r"Linearize +\].*?@(\d+)_", text.partition("backwarding order")[2])
    steps = {operation.id: operation.backward_step for operation in module.main.operations}
    assert [steps[int(number)] for number in backward] == list(range(len(backward)))

    used = re.findall(r"capacity: (\d+)\n.*\n(?=.*TENSOR|(?:.*ALLOC.*\n){2}.*TRAINABLE)", text)
    assert sorted(arena.size for arena in module.arenas) == sorted(map(int, used))
    placements = sum(
        len(operand.placements) for graph in module.graphs for operand in graph.operands
    )
    assert placements == text.count("TENSOR ")


@every_log
def test_only_crashes_and_packages_warn(path, recwarn):
    irdump.load(path)
    assert len(recwarn) == (path.parent.name in ("custom_op", "nnpackage_two_models"))


@every_log
def test_its_own_model_matches(path):
    model = path.parent / json.loads((path.parent / "case.json").read_text())["model"]
    for file in sorted(model.glob("*.circle")) if model.is_dir() else [model]:
        module = load_quietly(path, model=file, digests=True)
        typed = [
            graph for graph in module.graphs if any(operand.dtype for operand in graph.operands)
        ]
        assert len(typed) == len(irdump.load(file).graphs)
        for graph in typed:
            for operand in graph.operands:
                if operand.dtype and operand.placements and graph.kind == "lowered":
                    assert operand.placements[0].size in (None, irdump.model.byte_size(operand))
        assert_round_trips(module)


@pytest.mark.parametrize("path", samples("onert/large/*.log.xz"))
def test_a_long_chain(path):
    module = irdump.loads(lzma.decompress(path.read_bytes()))
    assert [operation.step for operation in module.main.operations] == list(range(3000))
    assert errors(module) == []


@pytest.mark.parametrize("path", samples("onert/op_names_*.json"))
def test_every_operator_name_is_recognised(path):
    names = json.loads(path.read_text())
    known = {ours: name for ours, name in names.items() if name and not name.startswith("(")}
    assert len(known) > 90
    for builtin, name in known.items():
        operation = irdump.Operation(0, builtin.removeprefix("CUSTOM:"), outputs=[0])
        graph = irdump.Graph(operands=[irdump.Operand(0, "y")], operations=[operation])
        model = irdump.Module("circle", graphs=[graph])
        module = irdump.loads(f"{{\n%0 = @0_{name}()\n}}", "onert", model=model)
        assert module.main.operand(0).name == "y"
