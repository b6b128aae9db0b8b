import json
from itertools import count, groupby
from random import Random

import pytest

import irdump
from irdump import Operand, Operation
from irdump.structure.blocks.periods import stretches
from irdump.structure.blocks.trees import block_trees

from layered_graphs import network, shuffled, stripped
from support import fixture_files, fixture_id, load_quietly, parsed, run


def rows(module):
    return [(row.name, row.repeats) for row in irdump.outline(module).blocks]


def repeats(module):
    return [row.repeats for row in irdump.outline(module).blocks if row.macs and row.operations > 4]


def test_equal_layers_fold_with_the_figures_of_one():
    root = irdump.outline(network())
    assert rows(network()) == [("embed", 1), ("layers.{0..3}", 4), ("head", 1)]
    layer = root.blocks[1]
    assert (layer.operations, layer.weight_bytes, layer.macs) == (7, 2 * 4 * 8 * 16, 2 * 8 * 16)
    assert [inner.name for inner in layer.blocks] == ["up", "down"]
    assert irdump.outline(network(), depth=1).blocks[1].blocks == []


def rewired():
    module = network()
    subtraction = [op for op in module.main.operations if op.type == "Sub"][2]
    subtraction.inputs.reverse()
    return module


def with_attribute():
    module = network()
    [op for op in module.main.operations if op.type == "Relu"][2].attrs["alpha"] = 1
    return module


@pytest.mark.parametrize(
    "module",
    [
        network(activation=lambda layer: "Tanh" if layer == 2 else "Relu"),
        network(width=lambda layer: 16 + (layer == 2)),
        rewired(),
        with_attribute(),
    ],
    ids=["type", "shape", "wiring", "attribute"],
)
def test_layer_that_differs_is_shown_apart(module):
    assert rows(module)[1:3] == [("layers.{0..1,3}", 3), ("layers.2", 1)]
    assert max(repeats(stripped(module))) <= 3


@pytest.mark.parametrize("seed", range(12))
def test_layers_are_found_in_any_order_with_names_or_without(seed):
    module = shuffled(network(6), Random(seed))
    assert ("layers.{0..5}", 6) in rows(module)
    assert repeats(stripped(module)) == [6]


@pytest.mark.parametrize("seed", range(6))
def test_equal_blocks_list_corresponding_operations(seed):
    module = shuffled(network(), Random(seed))
    operations = module.main.operations
    layers = [block for block in block_trees(module)["net"].blocks if "layers" in block.name]
    assert len({tuple(operations[at].type for at in layer.walk()) for layer in layers}) == 1


@pytest.mark.parametrize("which", [0, -1])
def test_extra_operations_on_the_first_or_last_copy_stay_outside(which):
    module = stripped(network(6))
    graph = module.main
    source = [op for op in graph.operations if op.type == "Relu"][which].outputs[0]
    graph.operands += [Operand(900), Operand(901)]
    graph.operations += [
        Operation(900, "Abs", None, [source], [900]),
        Operation(901, "Exp", None, [900], [901]),
    ]
    graph.outputs.append(901)
    assert repeats(module) == [6]


def test_layers_of_different_sizes_are_found_and_not_folded():
    module = stripped(network(5, width=lambda layer: 16 + layer))
    assert repeats(module) == [1] * 5


def test_operation_without_a_scope_joins_the_layer_around_it():
    module = network()
    [op for op in module.main.operations if op.type == "Relu"][1].scope = ()
    assert ("layers.{0..3}", 4) in rows(module)


def test_weight_that_layers_share_counts_once_around_them():
    module = network()
    for operand in module.main.find("*.up.weight"):
        operand.storage = "up"
    root = irdump.outline(module)
    assert (root.blocks[1].repeats, root.blocks[1].weight_bytes) == (4, 512)
    assert root.weight_bytes == 256 + 512 + 4 * 512


def test_time_is_the_mean_of_the_copies():
    module = network(2)
    for operation in module.main.operations:
        operation.seconds = {("layers.0", "up"): 1.0, ("layers.1", "up"): 2.0}.get(operation.scope)
    root = irdump.outline(module)
    assert (root.seconds, root.blocks[0].seconds, root.blocks[1].blocks[0].seconds) == (
        3.0,
        None,
        1.5,
    )


@pytest.mark.parametrize("path", fixture_files(), ids=fixture_id)
def test_totals_are_those_of_summary(path):
    module = load_quietly(path)
    root, summary = irdump.outline(module), irdump.summarize(module)
    assert (root.operations, root.macs, root.macs_unknown) == (
        summary.operations,
        summary.macs,
        summary.macs_unknown,
    )
    assert root.weight_bytes == sum(weights.bytes for weights in summary.weights)
    assert root.seconds == pytest.approx(summary.seconds)
    waiting = [root]
    for row in waiting:
        assert sum(inner.operations * inner.repeats for inner in row.blocks) <= row.operations
        waiting += row.blocks


@pytest.mark.parametrize("seed", range(40))
def test_stretches_agree_with_a_plain_search(seed):
    random = Random(seed)
    text = "".join(random.choice(["a", "b", "ab", "abc", "abcabc"]) for _ in range(12))
    expected = {}
    for period in range(1, len(text)):
        places = range(len(text) - period)
        for is_equal, run_of in groupby(places, lambda at, p=period: text[at] == text[at + p]):
            if is_equal and len(matched := list(run_of)) >= period:
                expected.setdefault((matched[0], matched[-1] + 1 + period), period)
    assert {(start, end): period for start, end, period in stretches(text)} == expected


def test_report_fits_a_screen_and_says_what_it_left_out():
    text = irdump.dumps(network(200, width=lambda layer: 9 + layer), "json")
    lines = run("outline", "-", input=text).stdout.splitlines()
    assert 50 < len(lines) < 60
    assert "more blocks" in "".join(lines)
    assert lines[-1].startswith("Left out: ")
    assert len(run("outline", "-", "--depth", 1, input=text).stdout.splitlines()) >= 203


def test_json_and_scope():
    text = irdump.dumps(network(), "json")
    root = json.loads(run("outline", "-", "--scope", "layers.2", "-f", "json", input=text).stdout)
    assert root.keys() >= {"name", "repeats", "blocks", "operations", "weight_bytes", "seconds"}
    assert (root["macs"], [row["name"] for row in root["blocks"]]) == (256, ["layers.2"])


def test_unknown_cost_is_not_zero():
    module = parsed("input %0", "%9 = Mystery(%0)")
    assert (irdump.outline(module).macs, irdump.outline(module).macs_unknown) == (None, 1)


@pytest.mark.parametrize("dtype", [None, "f32"])
def test_last_layer_folds_where_only_the_ends_have_shapes(dtype):
    module = network()
    graph = module.main
    graph.outputs = graph.operations.pop().inputs
    for operand in graph.operands:
        if operand.role is None and operand.id not in graph.outputs:
            operand.dtype, operand.shape = dtype, None
    assert ("layers.{0..3}", 4) in rows(module)


def test_layers_fold_where_inference_stops_in_the_first():
    module = network()
    for operand in module.main.operands[14:]:
        operand.shape = operand.shape if operand.role else None
    layers = [block for block in block_trees(module)["net"].blocks if "layers" in block.name]
    assert (len(layers), len({layer.signature for layer in layers})) == (4, 1)


def chain(*steps, times=3):
    """A graph with no names in which those operators repeat. `Conv/w` reads a weight too."""
    lines = ["irdump 3 from onnx", 'graph "g" (%0) -> () {', "input %0"]
    for at, step in enumerate(steps * times):
        type, _, weight = step.partition("/")
        lines += [f"parameter %{1000 + at}: f32[4,4]"] * bool(weight)
        lines.append(f"%{at + 1} = {type}(%{at}{f', %{1000 + at}' * bool(weight)})")
    return irdump.loads("\n".join([*lines, "}"]))


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ("Conv/w BatchNormalization/w Relu", "conv-norm-act"),
        ("MatMul/w Erf MatMul/w LayerNormalization/w", "mlp"),
        ("MatMul/w MatMul/w Softmax MatMul/w MatMul/w Relu MatMul/w", "attention-mlp"),
        ("Transpose Sin Cos", "Sin+Cos+Transpose"),
    ],
)
def test_block_without_a_scope_is_named_from_what_it_holds_and_can_be_selected(steps, name):
    module, length = chain(*steps.split()), len(steps.split())
    assert rows(module) == [(f"{name}.{{0..2}}", 3)]
    chosen = irdump.select(module, scope=f"{name}.1").main.operations
    assert chosen == module.main.operations[length : 2 * length]
    assert len(irdump.select(module, scope=rows(module)[0][0]).main.operations) == 3 * length
    with pytest.raises(irdump.UsageError, match="nearest"):
        irdump.select(module, scope=f"{name}.3")


def traced(shares_weights):
    """A tracer's scopes for a layer that is called three times, and calls `act` twice in each."""
    module = chain("MatMul/w", "Relu", "MatMul/w", "Relu")
    for at, operation in enumerate(module.main.operations):
        name = ["up", "act", "down", "act"][at % 4]
        call = at // (2 if name == "act" else 4)
        operation.scope = ("layer", f"{name}_{call}" if call else name)
        if shares_weights and operation.inputs[1:]:
            operation.inputs[1] = 1000 + at % 4
    return module


def test_layer_that_is_called_again_with_the_same_weights_folds():
    (layer,) = irdump.outline(traced(True)).blocks
    assert (layer.name, layer.weight_bytes) == ("layer", 128)
    assert [(row.name, row.repeats, row.operations) for row in layer.blocks] == [
        ("call.{0..2}", 3, 4)
    ]
    chosen = irdump.select(traced(True), scope="layer/call.1").main.operations
    assert [operation.id for operation in chosen] == [4, 5, 6, 7]
    assert "call" not in str([row.name for row in irdump.outline(traced(False)).blocks[0].blocks])


def mobile(is_scoped):
    """Residual blocks that grow, each third with a shortcut as long as its two convolutions."""
    lines, ids = ["irdump 3 from onnx", 'graph "g" (%0) -> () {', "input %0"], count(1)

    def layer(type, *reads, width=None):
        scope, reads = f" scope [layer_{len(lines)}]" * is_scoped, list(reads)
        for _ in range(2 * bool(width)):
            lines.append(f"parameter %{(stored := next(ids))}: f16[{width},1,1,1]")
            lines.append(f"%{(packed := next(ids))} = Neg(%{stored}){scope}")
            lines.append(f"%{(weight := next(ids))} = Cast(%{packed}){scope}")
            reads.append(weight)
        lines.append(f"%{(result := next(ids))} = {type}(%{', %'.join(map(str, reads))}){scope}")
        return result

    last = layer("Relu", layer("Abs", layer("Abs", 0)))
    for block in range(9):
        main = layer("Conv", layer("Conv", last, width=block + 1), width=block + 1)
        shortcut = last if block % 3 else layer("Pad", layer("MaxPool", last))
        last = layer("Relu", layer("Add", shortcut, main))
    return irdump.loads("\n".join([*lines, "}"]))


@pytest.mark.parametrize("is_scoped", [False, True])
def test_residual_blocks_are_found_past_shortcuts_and_a_scope_for_each_layer(is_scoped):
    assert rows(mobile(is_scoped)) == [(f"conv-act.{block}", 1) for block in range(9)]


def test_small_scopes_that_are_the_layers_keep_their_names():
    module = chain("MatMul/w", "Relu", times=40)
    for at, operation in enumerate(module.main.operations):
        operation.scope = (f"dense.{at // 2}",)
    assert rows(module) == [("dense.{0..39}", 40)]
