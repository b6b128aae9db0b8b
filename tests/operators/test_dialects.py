"""What holds for every dialect."""

import json
import random
from collections.abc import Generator
from contextlib import suppress

import pytest

import irdump
from irdump import Graph, Module, Operand, Operation, Ref
from irdump.operators import dialect_of
from irdump.operators.calls import Unknown, calls
from irdump.operators.dialect import dialects
from irdump.operators.inference.sites import Mismatch, Site, Type, Undecided
from irdump.operators.meanings import FUNCTIONS, Elementwise, Product
from irdump.transforms.inference.symbols import stated_type

from support import errors

SHAPES = [None, (), (0,), (3,), (2, "n"), (3, 3), (1, 2, 3), (1, 2, 3, 4), (1, None, 2, 2, 2)]
VALUES = [None, True, 3, -7, 0.5, "x", "a,...b->", [], [0, 1], [9], ["x", []], [[1, 2]], {}, Ref(1)]


class Anything(dict):
    """Attributes that have a value under about half of all names."""

    def __init__(self, draw):
        self.draw = draw
        self.absent = set()

    def __contains__(self, name):
        if name not in self.absent and not super().__contains__(name):
            if self.draw.random() < 0.5:
                self.absent.add(name)
            else:
                self[name] = self.draw.choice(VALUES)
        return super().__contains__(name)

    def get(self, name, default=None):
        return self[name] if name in self else default  # noqa: SIM401


def senseless(operator, draw):
    """A graph of one operation with any inputs, outputs and attributes."""
    operands = [
        Operand(at, dtype="f32", shape=draw.choice(SHAPES), role=draw.choice([None, "constant"]))
        for at in range(8)
    ]
    for operand in operands:
        operand.value = draw.choice(VALUES) if operand.role else None
    inputs = [draw.choice([None, 99, *range(6)]) for _ in range(draw.randrange(7))]
    operation = Operation(0, operator, None, inputs, [6, 7][: draw.randrange(3)], Anything(draw))
    return Graph(operands=operands, operations=[operation])


@pytest.mark.parametrize("name", dialects.built_in)
def test_a_senseless_operation_has_a_meaning_or_none_and_nothing_worse(name):
    dialect, draw = dialect_of(Module("json", dialect=name)), random.Random(0)
    for operator in sorted(dialect.table) * 12:
        [call] = calls(senseless(operator, draw))
        meaning = dialect.meaning(call)
        hash(meaning)
        dialect.telling_attributes(call)
        if isinstance(meaning, Elementwise):
            assert meaning.function in FUNCTIONS
        if isinstance(meaning, Product):
            try:
                assert not str(meaning.macs(call)).startswith("-")
            except Unknown as unknown:
                assert unknown.reason


@pytest.mark.parametrize("name", dialects.built_in)
def test_a_senseless_operation_has_result_types_or_none_and_nothing_worse(name):
    dialect, draw = dialect_of(Module("json", dialect=name)), random.Random(0)
    for operator in sorted({*dialect.table, *dialect.shape_rules}) * 12:
        [call] = calls(senseless(operator, draw))
        operands = [call.input(at) for at in range(len(call.operation.inputs))]
        inputs = [stated_type(operand) if operand else Type() for operand in operands]
        inputs = [Type() if None in (type.shape or ()) else type for type in inputs]
        site = Site(call, inputs, [None] * len(call.operation.outputs))
        with suppress(Undecided, Mismatch, ZeroDivisionError):
            results = dialect.result_types(site)
            assert isinstance(results, Generator) or all(type(at) is Type for at in results)


def lowered(dialect, operator="MatMul"):
    shapes = [[2, 8], [8, 4], [2, 4]]
    graph = {
        "name": "main",
        "inputs": [0, 1],
        "outputs": [2],
        "operands": [{"id": at, "dtype": "f32", "shape": shapes[at]} for at in range(3)],
        "operations": [{"id": 0, "type": operator, "inputs": [0, 1], "outputs": [2]}],
    }
    return irdump.loads(json.dumps({"irdump": 1, "dialect": dialect, "graphs": [graph]}))


def test_a_json_file_gets_the_costs_and_checks_of_the_dialect_that_it_names():
    assert irdump.summarize(lowered("onnx")).macs == 64
    assert not errors(lowered("onnx"))
    assert [finding.rule for finding in errors(lowered("onnx", "Relu"))] == ["input_count"]
    assert irdump.summarize(lowered(None)).macs is None


def test_an_unknown_dialect_is_named_and_costs_are_then_unknown():
    with pytest.warns(irdump.IrdumpWarning, match='dialect "acme"'):
        module = lowered("acme")
    assert irdump.summarize(module).macs is None
