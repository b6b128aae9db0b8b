from dataclasses import replace

import pytest

import irdump
from irdump import Graph, GraphBuilder, Operand, Operation
from irdump.model import dtype_name
from irdump.model.scopes import folded_names, module_path, scope_of_name

from support import FIXTURES, parsed


@pytest.fixture
def graph():
    return parsed(
        'input %0 "x"',
        "operand %5 view_of %1",
        '%1 "a[0]" = @0_Relu(%0)',
        '%2 "a0" = @1_Mul(%1, %1) named "logits"',
        '%9 "logits" = @2_Add(%2, %5) needs(%1)',
    ).main


def test_producers_and_users(graph):
    producers = [graph.producer(number) for number in (0, 1, 5, 9, 77)]
    assert [producer and producer.type for producer in producers] == [
        None,
        "Relu",
        "Relu",
        "Add",
        None,
    ]
    assert [user.type for user in graph.users(1)] == ["Mul", "Add"]
    assert graph.users(9) == graph.users(77) == []


def test_find_takes_a_name_before_a_glob(graph):
    assert graph.find("logits") == [graph.operand(9), graph.operation(1)]
    assert graph.find("a[0]") == [graph.operand(1)]
    assert graph.find("a*") == [graph.operand(1), graph.operand(2)]
    assert graph.find("nothing") == []


def test_module_finds_a_graph_by_name():
    module = irdump.load(FIXTURES / "version1/module.json")
    assert (module.graph("branch"), module.graph("other")) == (module.graphs[1], None)


def test_graph_by_name_follows_every_change_of_the_list():
    module = irdump.Module(graphs=[irdump.Graph(name) for name in "abca"])
    a, b, c, _ = module.graphs
    assert module.graph("a") is module.graphs_by_name()["a"] is a
    assert list(module.graphs_by_name()) == ["a", "b", "c"]
    module.graph("b").name = "renamed"
    assert module.graph("renamed") is b and module.graph("b") is None
    module.graphs[2] = copy = replace(c)
    assert module.graph("c") is copy
    module.graphs.reverse()
    assert module.graph("c") is copy
    del module.graphs[1:]
    assert module.graph("c") is module.graph(None) is None


def test_replaced_record_is_seen_at_once(graph):
    assert irdump.format_operation(graph, 0) == '%1 "a[0]" = @0_Relu(%0)'
    assert graph.producer(1).type == "Relu"
    graph.operands[1] = replace(graph.operands[1], name="b", dtype="i8")
    graph.operations[0] = replace(graph.operations[0], type="Tanh")
    assert irdump.format_operand(graph, 1) == '%1: i8 "b"'
    assert irdump.format_operation(graph, 0) == '%1: i8 "b" = @0_Tanh(%0)'
    assert (graph.producer(1).type, graph.users(0)[0].type) == ("Tanh", "Tanh")


def test_added_record_is_seen_at_once_and_rewiring_after_forget(graph):
    assert graph.users(9) == []
    graph.operations.append(Operation(3, "Exp", inputs=[9]))
    assert graph.users(9) == [graph.operation(3)]
    graph.operation(3).inputs = [0]
    graph.forget()
    assert graph.users(9) == []


def test_reprs_are_short():
    module = irdump.load(FIXTURES / "onnx/encoder.onnx")
    results = [module, module.main, irdump.summarize(module), irdump.outline(module)]
    results += [irdump.memory(module), irdump.diff(module, parsed("input %0"))]
    assert [type(result) for result in results if len(repr(result)) > 1500] == []
    assert repr(Operand(3, "x", shape=())) == "Operand(id=3, name='x', shape=())"


def test_builder_captures_at_every_level_and_leaves_unknown_names_undefined():
    outer = GraphBuilder(Graph("main"), omitted=[""])
    outer.add_input("x", dtype="f32")
    loop = outer.add_operation("Loop", [""], ["y"], subgraphs={"body": "body"})
    body = outer.nested(Graph("body"), loop)
    branch = body.add_operation("If", [], ["z"], subgraphs={"then": "then"})
    then = body.nested(Graph("then"), branch)
    then.add_operation("Add", ["x", "x", "lost"], ["sum"])
    assert (loop.inputs, loop.dependencies, branch.dependencies) == ([None], [0], [1])
    assert body.find("x") == Operand(1, "x", "f32", role="capture", outer=0)
    assert then.graph.operands == [
        Operand(0, "x", "f32", role="capture", outer=1),
        Operand(1, "lost"),
        Operand(2, "sum"),
    ]


def test_dtype_names():
    spellings = "Float32 FP16 float s8 UInt4 bfloat16 float8_e5m2 complex64 pred string"
    assert [dtype_name(spelling) for spelling in spellings.split()] == [
        "f32", "f16", "f32", "i8", "u4", "bf16", "f8e5m2", "c64", "bool", "string",
    ]  # fmt: skip


def test_scopes_from_names():
    assert module_path("model.layers.3.mlp.0") == ("model", "layers.3", "mlp.0")
    assert scope_of_name("/encoder/layer.0/MatMul") == ("encoder", "layer.0")
    assert scope_of_name("/Cast") == scope_of_name(None) == ()
    names = [f"layer.{number}/fc1" for number in (0, 1, 2, 5, 10)]
    assert folded_names([*names, "head"]) == ["layer.{0..2,5,10}/fc1", "head"]
