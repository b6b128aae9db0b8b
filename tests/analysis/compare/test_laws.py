"""If A and B are equal, so are they after any rewrites. All but selection hide no difference."""

import copy
import warnings
from random import Random

import pytest

import irdump
from irdump import Module, Operand, Operation

from random_graphs import ARITY, disguised, random_module
from support import FIXTURES, errors


def random_program(random):
    """A graph with constants, symbolic sizes and dependencies, which calls another one twice."""
    main, callee = (random_module(random, random.randint(3, 12)).main for _ in range(2))
    callee.name, callee.outputs = "f", callee.operations[-1].outputs[:1]
    for _ in range(2):
        earlier = [operand.id for operand in main.operands]
        main.operands.append(result := Operand(len(earlier), dtype="f32", shape=(2,)))
        call = Operation(len(main.operations), "Call", None, [random.choice(earlier)], [result.id])
        call.subgraphs = {"call": "f"}
        call.dependencies = random.sample(earlier, random.randint(0, 1))
        main.operations.append(call)
        main.outputs.append(result.id)
    main.operands[0].shape = ("n", "unk__1")
    for graph in (main, callee):
        for operand in graph.operands:
            if operand.role == "parameter":
                operand.digest = f"{graph.name}{operand.id}"
                operand.name = operand.name or f"val_{operand.id}"
        if random.random() < 0.4:
            for step, operation in enumerate(graph.operations):
                operation.step = step
    return Module(graphs=[main, callee])


def exported_again(module, random):
    """The same program with other ids, lines and counters, and another name for its subgraph."""
    module = copy.deepcopy(disguised(module, random))
    module.graphs[1].name = "g"
    for graph in module.graphs:
        for operand in graph.operands:
            if (operand.name or "").startswith("val_"):
                operand.name = f"val_{random.randrange(1000)}"
            operand.shape = tuple("unk__7" if size == "unk__1" else size for size in operand.shape)
        for operation in graph.operations:
            operation.subgraphs = dict.fromkeys(operation.subgraphs, "g")
    module.graphs[1].operand(module.graphs[1].inputs[0]).name = "argument"
    return module


REWRITES = {
    "flatten": irdump.flatten,
    "fold": irdump.fold_constants,
    "dim": lambda module: irdump.bind_dimensions(module, {"n": 3, "?": 5}),
}


def canonical_text(module, **options):
    return irdump.dumps(irdump.canonical(module, **options))


@pytest.mark.parametrize("seed", range(40))
def test_equal_programs_stay_equal_through_any_rewrites(seed):
    random = Random(seed)
    a = random_program(random)
    b = exported_again(a, random)
    types = random.sample([*ARITY, "Call"], 4)
    rewrites = {
        **REWRITES,
        "select": lambda module: irdump.select(module, op=[f"{name}*" for name in types]),
        "downstream": lambda module: irdump.select(module, downstream="w0"),
    }
    for name in random.sample(sorted(rewrites), len(rewrites)):
        try:
            a = rewrites[name](a)
        except irdump.UsageError:
            continue
        b = rewrites[name](b)
        assert irdump.diff(a, b).equal, name
        assert canonical_text(a) == canonical_text(b), name
        assert irdump.diff(irdump.loads(canonical_text(a)), b).equal, name


@pytest.mark.parametrize("seed", range(40))
def test_rewrites_hide_no_difference(seed):
    random = Random(seed)
    a = random_program(random)
    position = random.randrange(2)
    graph = a.graphs[position]
    # Calls and constants themselves are gone afterwards, with whatever else was said of them.
    computing = [found for found in graph.operations if found.inputs and not found.subgraphs]
    b = copy.deepcopy(a)
    victim = b.graphs[position].operation(random.choice(computing).id)
    match random.choice(["type", "attr", "backend", "weight", "name"]):
        case "type":
            victim.type = "Exp"
        case "backend":
            victim.backend = "npu"
        case "weight" if weights := [w for w in b.main.operands if w.role == "parameter"]:
            random.choice(weights).digest = "other"
        case "name" if weights := [w for w in b.main.operands if w.role == "parameter"]:
            random.choice(weights).name = "other"
        case _:
            victim.attrs["axis"] = 7
    b = exported_again(b, random)
    for name in random.sample(sorted(REWRITES), len(REWRITES)):
        with warnings.catch_warnings(action="error"):
            a, b = REWRITES[name](a), REWRITES[name](b)
        assert not irdump.diff(a, b).equal, name
        assert canonical_text(a) != canonical_text(b), name


@pytest.mark.parametrize(
    "name",
    ["onnx/functions.onnx", "onnx/control_flow.onnx", "xla/control.cpu_after_optimizations.txt"],
)
def test_real_model_and_its_canonical_form_stay_equal_and_sound(name):
    a = irdump.load(FIXTURES / name, digests=True)
    b = irdump.loads(canonical_text(a))
    types = sorted({operation.type for graph in a.graphs for operation in graph.operations})

    def select(module):
        return irdump.select(module, op=types[::2])

    for rewrite in (irdump.flatten, irdump.fold_constants, select):
        assert canonical_text(rewrite(a)) == canonical_text(rewrite(b))
        assert errors(irdump.canonical(rewrite(a))) == []
