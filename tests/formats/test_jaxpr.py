"""Printed jaxprs, held to the live ones and to the StableHLO of the same functions."""

import json

import pytest

import irdump
from irdump.model import dtype_name

from support import FIXTURES, as_bytes, lines_of

JAXPR = FIXTURES / "jaxpr"
NAMES = [path.stem for path in sorted(JAXPR.glob("*.txt"))]


def assert_same(module, graph, facts):
    variables = [
        operand for operand in graph.operands if operand.role != "constant" or operand.name
    ]
    numbers = {operand.id: at for at, operand in enumerate(variables)}
    for operation, (primitive, inputs, types, inner) in zip(
        graph.operations, facts["equations"], strict=True
    ):
        assert operation.type == primitive
        results = [graph.operand(result) for result in operation.outputs]
        stated = [(dtype_name(dtype), tuple(shape)) for dtype, shape in types]
        if primitive == "swap" and not results:  # The printer leaves out a result that is dropped.
            taken = len([at for at in numbers if at < max(operation.inputs) + 1])
            numbers = {at: n + (n >= taken) for at, n in numbers.items()}
        else:
            assert [(result.dtype, result.shape) for result in results] == stated
        if primitive in ("get", "swap"):  # A literal index is part of an attribute.
            inputs = [number for number in inputs if number is not None]
        assert [numbers.get(given) for given in operation.inputs] == inputs
        for name, held in zip(operation.subgraphs.values(), inner, strict=True):
            assert_same(module, module.graph(name), held)
    assert [numbers.get(result) for result in graph.outputs] == facts["outputs"]


@pytest.mark.parametrize("name", NAMES)
def test_equations_are_the_live_ones(name):
    module = irdump.load(JAXPR / f"{name}.txt")
    assert_same(module, module.main, json.loads((JAXPR / f"{name}.truth.json").read_text()))
    assert irdump.check(module) == []


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"oddities"}))
def test_costs_what_its_stablehlo_does(name):
    ours, theirs = (
        irdump.summarize(irdump.load(JAXPR / f"{name}{end}")) for end in (".txt", ".mlir")
    )
    assert ours.macs == theirs.macs > 0


def test_shared_jaxpr_is_one_graph():
    module = irdump.load(JAXPR / "control.txt")
    assert [op.subgraphs for op in module.main.operations if op.type == "jit"] == [
        {"call": "mix"}
    ] * 2


def test_source_info_gives_lines_scopes_and_phases():
    source = (FIXTURES.parent / "tests/helpers/jaxpr_programs.py").read_text().split("\n")
    graph = irdump.load(JAXPR / "encoder.txt").main
    products = [operation for operation in graph.operations if operation.type == "dot_general"]
    assert all(" @ " in source[int(op.location.split(":")[1]) - 1] for op in products)
    forward = [operation.scope[0] for operation in products if operation.phase == "forward"]
    assert forward == ["layer_0"] * 4 + ["layer_1"] * 4
    assert {operation.phase for operation in products[8:]} == {"backward"}


@pytest.mark.parametrize(
    "text",
    [
        "{ lambda ; a:f32[2]. let b:f32[2] = mul a 2.0; c:f32[2] = sin b in (c,) }",
        "jaxpr: { lambda ; a:f32[2]. let\n    b:f32[2] = mul a 2.0\n    c:f32[2] = sin b\n  in (c,) }",
        "{ \x1b[34;1mlambda \x1b[39;22m; a. let b = mul a 2.0; c = sin b \x1b[34;1min \x1b[39;22m(c,) }",
        "INFO:root:{ lambda ; a:f32[2]{V:i}. let b:~f32[2] = mul a 2.0; c:f32[2@x] = sin b in (c,) }",
    ],
)
def test_other_ways_to_print_one(text):
    graph = irdump.loads(text).main
    assert [(op.type, op.inputs, op.outputs) for op in graph.operations] == [
        ("mul", [0, 1], [2]),
        ("sin", [2], [3]),
    ]
    assert graph.operand(1).value == 2.0


def test_symbolic_sizes():
    text = "{ lambda ; a:f32[b,4]. let c:f32[floordiv(b, 2),2*b + 1] = foo a in (c,) }"
    assert "f32[3,13]" in lines_of(irdump.bind_dimensions(irdump.loads(text), {"b": 6}))[-1]


def test_unknown_primitive_is_not_counted_as_free():
    text = "{ lambda ; a:f32[2,2]. let b:f32[2,2] = pallas_call[grid=(2,)] a in (b,) }"
    assert irdump.summarize(irdump.loads(text)).macs is None


def test_deep_nesting_needs_no_recursion():
    def nested(depth):
        return "{ lambda ; a:f32[]. let b:f32[] = jit[jaxpr=" * depth + (
            "{ lambda ; a:f32[]. let in (a,) }" + "] a in (b,) }" * depth
        )

    assert len(irdump.loads(nested(900)).graphs) == 901
    with pytest.raises(irdump.ReadError, match="deeper than the limit"):
        irdump.loads(nested(1001))


@pytest.mark.parametrize("format", ["text", "json", "msgpack"])
def test_saved_module_that_quotes_a_jaxpr_is_not_taken_for_one(format):
    module = irdump.load(JAXPR / "control.txt")
    module.attrs["source"] = "x" * 5000 + "\n" + (JAXPR / "control.txt").read_text()
    assert irdump.loads(as_bytes(module, format)) == module


def test_fault_has_its_place():
    with pytest.raises(irdump.ReadError, match="line 2, column 20: expected a variable"):
        irdump.loads("{ lambda ; a:f32[2]. let\n    b:f32[2] = sin ?\n  in (b,) }")
