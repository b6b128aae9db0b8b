import difflib
from random import Random

import pytest

import irdump

from random_graphs import disguised, edited, random_module, with_operation_inserted
from support import FIXTURES, lines_of, parsed


def text(module, **options):
    return irdump.dumps(irdump.canonical(module, **options))


@pytest.mark.parametrize("seed", range(150))
def test_same_graph_gives_the_same_bytes_and_an_edit_does_not(seed):
    random = Random(seed)
    module = random_module(random, random.randint(1, 25))
    assert text(module) == text(disguised(module, random))
    assert irdump.diff(module, irdump.canonical(module)).equal
    assert text(module) != text(edited(module, random)[0])


def test_temporaries_are_named_after_the_nearest_weight():
    module = parsed(
        'input %0 "x"',
        'parameter %5: f32[20] "fc.w" digest "ab" notes(address=1)',
        'constant %6 "c7" = @3_Constant(), %6 = 2.0',
        '%1 "t1" = @9_MatMul(%0, %5) seconds 0.5 named "n"',
        "%2 = @8_Mul(%1, %6)",
        "%3 = @7_Mul(%2, %2)",
        '%9 "y" = @6_Relu(%3)',
    )
    assert lines_of(irdump.canonical(module), notes=True) == [
        "input %x",
        'parameter %fc.w: f32[20] digest "ab"',
        "%fc.w~MatMul = MatMul(%x, %fc.w)",
        "constant %fc.w~Constant = Constant(), %fc.w~Constant = 2.0",
        "%fc.w~Mul = Mul(%fc.w~MatMul, %fc.w~Constant)",
        "%fc.w~Mul#2 = Mul(%fc.w~Mul, %fc.w~Mul)",
        "%y = Relu(%fc.w~Mul#2)",
    ]


def test_repeated_and_marked_names_stay_distinct_and_are_not_lost():
    module = parsed(
        'input %0 "w~Add"',
        'parameter %1 "w"',
        'parameter %2 "w"',
        "%3 = Add(%1, %2)",
        "%9 = Add(%0, %3)",
    )
    form = irdump.canonical(module)
    assert len({operand.name for operand in form.main.operands}) == 5
    assert irdump.diff(module, irdump.loads(irdump.dumps(form))).equal


def test_insertion_changes_only_nearby_lines():
    module = irdump.load(FIXTURES / "onnx/encoder.onnx")
    before = text(module).splitlines()
    for operation in module.main.operations:
        after = text(with_operation_inserted(module, operation.outputs[0])).splitlines()
        changed = [line for line in difflib.ndiff(before, after) if line[0] in "+-"]
        assert 0 < len(changed) <= 20


def test_stated_order_is_kept():
    lines = ("%1 = A(%0)", "%2 = B(%0)")
    texts = {
        text(parsed("scheduled", "input %0", *order, "%9 = C(%1, %2)"))
        for order in (lines, lines[::-1])
    }
    assert len(texts) == 2


def test_order_of_dependencies_does_not_count():
    start = ("input %0", "%1 = Shape(%0)", "%2 = Size(%0)")
    texts = {text(parsed(*start, f"%9 = Fill(%0) needs({ids})")) for ids in ("%1, %2", "%2, %1")}
    assert len(texts) == 1


def test_many_identical_dead_branches():
    lines = [f"%{at} = Relu(%1)\n%{at + 1} = Tanh(%{at})" for at in range(10, 2010, 2)]
    module = parsed("input %0", "%1 = Neg(%0)", "%9 = Exp(%0)", *lines)
    assert text(module) == text(disguised(module, Random(0)))


@pytest.mark.parametrize("is_ring", [False, True])
def test_long_row_of_equal_heads_with_no_output(is_ring):
    heads = 2000
    lines = [f"%{at} = Relu(%0)" for at in range(1, heads + 1)]
    lines += [f"%{heads + at} = Sub(%{at}, %{at % heads + 1})" for at in range(1, heads + is_ring)]
    module = parsed("input %0", *lines, signature="(%0) -> ()")
    assert text(module) == text(disguised(module, Random(0)))


def test_rings_of_different_sizes_are_told_apart():
    rings = [(1, 2, 3), (4, 5, 6), (7, 8, 9, 10, 11, 12)]
    lines = [f"%{head} = Relu(%0)" for ring in rings for head in ring]
    lines += [
        f"%{20 + head} = Sub(%{head}, %{ring[at - 1]})"
        for ring in rings
        for at, head in enumerate(ring)
    ]
    module = parsed("input %0", *lines, signature="(%0) -> ()")
    assert len({text(disguised(module, Random(seed))) for seed in range(20)}) == 1


def nested_regions(depth):
    lines = ['graph "g0" (%0) -> (%2) {', '  input %0 "x"']
    for level in range(1, depth + 1):
        lines += ["  %1 = @0_Relu(%0)", f"  %2 = @1_If(%0) graphs(then=g{level}) needs(%1)", "}"]
        lines += [f'graph "g{level}" () -> (%{2 * (level < depth)}) {{', "  capture %0 outer %1"]
    return irdump.loads("\n".join([*lines, "}"]))


def test_names_do_not_grow_with_the_depth_of_regions():
    texts = [irdump.dumps(irdump.canonical(nested_regions(depth))) for depth in (20, 200)]
    assert len(texts[1]) < 11 * len(texts[0])
    assert "%x~Relu~outer~Relu~outer " in texts[0]
    assert irdump.diff(irdump.loads(texts[1]), nested_regions(200)).equal
