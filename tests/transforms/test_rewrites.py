"""`flatten`, `fold_constants`, `fused_name` and `bind_dimensions`."""

import pytest

import irdump
from irdump import Graph, Module, Operand, Operation

from support import FIXTURES, errors, lines_of, parsed

NESTED = """graph "main" (%0) -> (%2) {
  scheduled
  input %0
  %1 = @0_Block(%0) {slope=0.5} graphs(call=block) on npu stream 2
  %2 = @1_Block(%1) graphs(call=block)
}
graph "block" (%0) -> (%2) {
  attr defaults={slope=0.25}
  input %0
  %1 "hidden" = @0_Leaky(%0) {alpha=$slope, beta=$absent}
  %2 = @1_Neg(%1) on cpu
}"""


def test_flatten_inlines_each_call_with_its_arguments_backend_and_stream():
    flat = irdump.flatten(irdump.loads(NESTED))
    assert lines_of(flat) == [
        "scheduled",
        "input %0",
        '%3 "hidden" = @2_Leaky(%0) {alpha=0.5} on npu stream 2',
        "%1 = @3_Neg(%3) on cpu stream 2",
        '%4 "hidden" = @4_Leaky(%1) {alpha=0.25}',
        "%2 = @5_Neg(%4) on cpu",
    ]


def test_flatten_copies_a_branch_that_captures_from_an_inlined_graph():
    branching = NESTED.replace("@1_Neg(%1) on cpu", "@1_If() graphs(then=branch) needs(%1)")
    branch = '\ngraph "branch" () -> (%1) {\ncapture %0 outer %1\n%1 = Neg(%0)\n}'
    flat = irdump.flatten(irdump.loads(branching + branch))
    assert [graph.operand(0).outer for graph in flat.graphs[1:]] == [3, 4]
    assert errors(flat) == []


def test_flatten_keeps_an_argument_that_is_passed_through():
    flat = irdump.flatten(
        irdump.loads(NESTED.replace('"block" (%0) -> (%2)', '"block" (%0) -> (%0)'))
    )
    assert (flat.main.operand(1).view_of, flat.main.operand(2).view_of) == (0, 1)
    assert errors(flat) == []


def test_flatten_leaves_recursion_and_says_so():
    module = irdump.loads(NESTED.replace("on cpu", "graphs(call=block)"))
    with pytest.warns(irdump.IrdumpWarning, match='"block" are not inlined'):
        assert len(irdump.flatten(module).graphs) == 2


def test_flatten_keeps_the_order_that_a_callee_states():
    callee = "scheduled\ninput %0\n%1 = A(%0) step {}\n%2 = B(%0) step {}\n%3 = C(%1, %2) step 2"
    text = 'graph "main" (%0) -> (%1) {{\ninput %0\n%1 = F(%0) graphs(call=f)\n}}\n'
    text += f'graph "f" (%0) -> (%3) {{{{\n{callee}\n}}}}'
    flats = [irdump.flatten(irdump.loads(text.format(*steps))).main for steps in ("01", "10")]
    assert [[(inner.type, inner.step) for inner in flat.operations] for flat in flats] == [
        [("A", 0), ("B", 1), ("C", 2)],
        [("B", 0), ("A", 1), ("C", 2)],
    ]


def test_flatten_stretches_a_stated_lifetime_over_the_inlined_steps():
    planned = NESTED.replace(
        "input %0\n  %1 = @0_B", "input %0 at a+0 size 4 live 0..1\n  %1 = @0_B"
    )
    planned = planned.replace("graphs(call=block)\n}", "graphs(call=block), %2 at a+4 size 4\n}")
    (placement,) = irdump.flatten(irdump.loads(planned)).main.operand(0).placements
    assert (placement.first, placement.last) == (0, 3)


def test_flatten_nests_relative_scopes_under_the_call_and_leaves_absolute_ones():
    module = irdump.loads(NESTED)
    first, second = module.main.operations
    first.scope, first.location = ("model", "layer.0"), "model.py:3"
    second.scope = ("mlp", "up")
    leaky = module.graphs[1].operations[0]
    leaky.scope, leaky.location = ("mlp",), "mlp.py:9"
    inlined = irdump.flatten(module).main.operations
    assert [(inner.scope, inner.location, inner.stack) for inner in inlined] == [
        (("model", "layer.0", "mlp"), "mlp.py:9", ("model.py:3", "mlp.py:9")),
        (("model", "layer.0"), "model.py:3", ()),
        (("mlp",), "mlp.py:9", ()),
        (("mlp", "up"), None, ()),
    ]


def test_flatten_counts_a_weight_once_however_often_it_is_inlined():
    text = NESTED.replace("@1_Neg(%1) on cpu", "@1_Mul(%1, %5)\nparameter %5: f32[100] 400 bytes")
    flat = irdump.flatten(irdump.loads(text))
    weights = [operand for operand in flat.main.operands if operand.role == "parameter"]
    assert [weight.storage for weight in weights] == ["block/5", "block/5"]


def test_flatten_keeps_the_value_of_a_constant_that_is_returned_and_drops_the_return():
    text = NESTED.replace("%2 = @1_Neg(%1) on cpu", "constant %2 = Constant(), %2 = 7\nreturn(%2)")
    flat = irdump.flatten(irdump.loads(f"irdump 1 from mlir\n{text}")).main
    assert (flat.operand(1).value, flat.operand(1).role) == (7, "constant")
    assert "return" not in [operation.type for operation in flat.operations]


def nested_calls(depth, calls):
    def graph(level):
        subgraphs = {"call": f"g{level + 1}"} if level < depth else {}
        operations = [
            Operation(at, "Op", None, [at], [at + 1], {}, subgraphs) for at in range(calls)
        ]
        return Graph(
            f"g{level}", "plain", [0], [calls], [Operand(at) for at in range(calls + 1)], operations
        )

    return Module(graphs=[graph(level) for level in range(depth + 1)])


def test_flatten_goes_deeper_than_the_recursion_limit():
    assert len(irdump.flatten(nested_calls(3000, 1)).main.operations) == 1


def test_flatten_refuses_calls_that_multiply_without_end():
    with pytest.raises(irdump.UsageError, match="limit"):
        irdump.flatten(nested_calls(60, 2))


WEIGHTS = parsed(
    "scheduled",
    'input %0 "x"',
    'parameter %1 "b"',
    'parameter %2, parameter %3 = @0_Holder() named "Z"',
    "constant %4 = 2.0",
    "%5 = @1_Mul(%1, %4, %1)",
    '%6 "folded" = @2_Add(%5, %2, %3)',
    "%7 = @3_Random()",
    '%9 "y" = @4_Conv(%0, %6, %7)',
)


def test_fused_name_lists_each_source_once_in_byte_order():
    assert irdump.fused_name(WEIGHTS.main, 6) == "fuse(Z,b):folded@6"
    assert irdump.fused_name(WEIGHTS.main, 0) == "fuse():x@0"
    with pytest.raises(irdump.UsageError, match="no operand %77"):
        irdump.fused_name(WEIGHTS.main, 77)


def test_fused_name_of_every_operand_of_a_long_chain():
    operands = [Operand(0, "w", role="parameter"), *(Operand(at) for at in range(1, 20_001))]
    operations = [Operation(at, "Add", None, [at, 0], [at + 1]) for at in range(20_000)]
    graph = Graph(operands=operands, operations=operations)
    names = [irdump.fused_name(graph, operand.id) for operand in reversed(operands)]
    assert names[0] == "fuse(w):@20000"


def test_fused_name_from_the_end_of_a_chain_with_many_weights():
    weights = [Operand(at, f"w{at:03}", role="parameter") for at in range(100)]
    operations = [Operation(at, "Add", None, [at + 99, at % 99], [at + 100]) for at in range(3000)]
    graph = Graph(operands=[*weights, *map(Operand, range(100, 3100))], operations=operations)
    for position in reversed(range(3000)):
        names = [weight.name for weight in weights[: min(position + 1, 99)] + weights[-1:]]
        assert (
            irdump.fused_name(graph, position + 100) == f"fuse({','.join(names)}):@{position + 100}"
        )


@pytest.mark.parametrize(
    ("kind", "is_folded"),
    [
        ("RandomUniformLike", False),
        ("RANDOM_STANDARD_NORMAL", False),
        ("aten.randn_like.default", False),
        ("aten.bernoulli.p", False),
        ("stablehlo.rng", False),
        ("Dropout", False),
        ("stablehlo.uniform_quantize", True),
        ("LayerNormalization", True),
        ("Range", True),
    ],
)
def test_fold_leaves_what_draws_random_numbers(kind, is_folded):
    direct = parsed("parameter %0", f"%9 = {kind}(%0)")
    called = irdump.loads(
        'graph "main" () -> (%1) {\nparameter %0\n%1 = F(%0) graphs(call=f)\n}\n'
        f'graph "f" (%0) -> (%1) {{\ninput %0\n%1 = {kind}(%0)\n}}'
    )
    for module in (direct, called):
        assert (irdump.fold_constants(module).main.operations == []) == is_folded


def test_folding_and_the_canonical_form_keep_a_plan_sound():
    module = irdump.load(FIXTURES / "lowered.json")
    for operation in module.main.operations:
        for walk in ("upstream", "downstream", "around"):
            part = irdump.select(module, **{walk: f"@{operation.id}"})
            assert errors(irdump.canonical(part)) == errors(irdump.fold_constants(part)) == []


def test_selected_view_does_not_keep_its_source_alive():
    module = irdump.load(FIXTURES / "executorch/dynamic_portable.pte")
    assert errors(irdump.select(module, op=["*et_view*", "aten::cat*"])) == []


def test_fold_leaves_only_what_runs():
    assert lines_of(irdump.fold_constants(WEIGHTS)) == [
        "scheduled",
        'input %0 "x"',
        'constant %6 "fuse(Z,b):folded@6" digest "folded=be523041"',
        "%7 = @3_Random()",
        '%9 "y" = @4_Conv(%0, %6, %7)',
    ]


def test_fold_leaves_a_weight_that_is_trained():
    module = parsed("parameter %0", "%1 = Transpose(%0)", "%9 = Grad(%1), %9 gradient_of %0")
    assert len(irdump.fold_constants(module).main.operations) == 2


@pytest.mark.parametrize(
    ("dimension", "bound"),
    [
        ("n", 6),
        ("2*n+1", 13),
        ("n//4", 1),
        ("floor(n/4)+min(n,2)", 3),
        ("Mod(n, 4)**2", 4),
        ("n/4", "6/4"),
        ("n*m", "6*m"),
        ("nn", "nn"),
        ("n**n**n", "6**6**6"),
        ("exit(n)", "exit(6)"),
        (None, None),
    ],
)
def test_bind_works_out_arithmetic_and_nothing_else(dimension, bound):
    module = Module(graphs=[Graph(operands=[Operand(0, shape=(dimension, "n", 3))])])
    assert irdump.bind_dimensions(module, {"n": 6}).main.operand(0).shape == (bound, 6, 3)


def test_bind_reaches_unnamed_dimensions_and_composite_types():
    module = parsed("input %0: f32[?,n]", "input %1: sequence<f32[n,2]>")
    assert lines_of(irdump.bind_dimensions(module, {"n": 4, "?": 1})) == [
        "input %0: f32[1,4]",
        "input %1: sequence<f32[4,2]>",
    ]


def test_bind_refuses_a_name_that_no_dimension_has():
    with pytest.raises(irdump.UsageError, match='did you mean "batch_size"'):
        irdump.bind_dimensions(parsed("input %0: f32[batch_size]"), {"batch": 1})


def test_bind_notes_a_guess_and_takes_a_made_up_name_for_unknown():
    module = parsed("input %0: f32[unk__3,n]")
    guessed = irdump.bind_dimensions(module, {"?": 2})
    assert (guessed.main.operand(0).shape, guessed.guessed_size) == ((2, "n"), 2)
    assert irdump.bind_dimensions(module, {"unk__3": 2}).notes == {}


def test_bind_says_when_a_size_comes_out_negative():
    with pytest.warns(irdump.IrdumpWarning, match='"n-5" comes to a negative size, -4'):
        bound = irdump.bind_dimensions(parsed('input %0: f32[n,"n-5"]'), {"n": 1})
    assert bound.main.operand(0).shape == (1, "1-5")


def test_bind_agrees_with_the_sizes_of_a_profile():
    module = parsed("input %0: f32[4]")
    module.profiled_dimensions = {"n": 4}
    assert irdump.bind_dimensions(module, {"n": 4}) == module
    with pytest.raises(irdump.UsageError, match="the profile ran with n=4"):
        irdump.bind_dimensions(module, {"n": 5})
