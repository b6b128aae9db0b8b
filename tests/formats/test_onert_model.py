"""The `model` option of the onert adapter."""

import pytest

import irdump

from support import FIXTURES, assert_round_trips, errors

pytestmark = pytest.mark.filterwarnings("error")

LOGS = FIXTURES / "onert"


def joined(name, model, **options):
    return irdump.load(LOGS / f"{name}.log", model=LOGS / f"{model}.circle", **options)


@pytest.mark.parametrize(("stage", "output"), [("before", 19), ("after", 22)])
def test_adds_names_dtypes_values_and_attributes(stage, output):
    module = joined("cnn_ruy", "cnn", stage=stage)
    graph = module.main
    assert irdump.format_operand(graph, 0) == '%0: f32[1,8,8,3] "image"'
    assert irdump.format_operand(graph, output) == f'%{output}: f32[1,5] "t19"'
    assert (graph.operand(14).value, graph.operand(16).size) == ([1, 96], 1920)
    assert graph.operation(0).type == "Conv2D"
    assert graph.operation(0).attrs["fused_activation_function"] == "RELU"
    assert errors(module) == []
    assert_round_trips(module)


def test_adds_quantisation_and_leaves_the_model_alone():
    model = irdump.load(LOGS / "cnn.circle")
    model.main.operand(3).quantization = {"scale": [0.5]}
    operand = irdump.load(LOGS / "cnn.log", model=model).main.operand(3)
    assert operand.quantization == {"scale": [0.5]}
    operand.quantization["scale"].clear()
    assert model.main.operand(3).quantization == {"scale": [0.5]}


def test_a_copied_constant_has_the_digest_of_its_source():
    graph = joined("shared_constant", "shared_constant", digests=True).main
    source = irdump.load(LOGS / "shared_constant.circle", digests=True).main.operand(1)
    assert source.digest and graph.operand(4).digest == graph.operand(1).digest == source.digest


def test_a_constant_output_keeps_its_value_ahead_of_the_permute():
    graph = joined("odd_io", "odd_io").main
    assert (len(graph.operand(8).value), graph.operand(7).value) == (2, None)
    assert {operand.dtype for operand in graph.operands} == {"f32"}


def test_each_subgraph_takes_from_its_own_and_merged_operators_are_named():
    condition = joined("while_loop_v02", "while_loop").graphs[1]
    assert condition.operation(0).attrs == {"operator": "LESS"}
    assert (condition.operand(5).dtype, condition.operand(2).value) == ("bool", [3.0])


def test_training_keeps_its_batch_size_and_its_frozen_weights():
    graph = joined("mlp_train_last2", "mlp").main
    assert irdump.format_operand(graph, 3) == '%3: f32[2,16] "t3"'
    assert (graph.operand(1).role, graph.operand(4).role) == ("constant", "parameter")
    assert graph.operand(9).dtype is None


def test_a_bare_block_learns_its_shapes_and_which_operands_are_weights():
    text = irdump.dumps(irdump.load(LOGS / "cnn.log"), "brief")
    graph = irdump.loads(text, "onert", model=LOGS / "cnn.circle").main
    assert (graph.inputs, graph.operand(14).value) == ([0], [1, 96])
    assert irdump.format_operand(graph, graph.outputs[0]).endswith('f32[1,5] "t19"')


def test_one_model_of_a_package_adds_to_its_own_graph():
    with pytest.warns(irdump.IrdumpWarning) as caught:
        module = joined("nnpackage_two_models", "mlp")
    assert "adds nothing to 1 graph" in str(caught[-1].message)
    assert [graph.operand(0).dtype for graph in module.graphs] == ["f32", None]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda graph: setattr(graph.operation(2), "type", "MUL"), "@2_Add.*@2_MUL"),
        (lambda graph: graph.operation(2).inputs.reverse(), r"Add\(%3, %6\).*ADD\(%6, %3\)"),
        (lambda graph: graph.operations.pop(), "the model lacks the log's .*Softmax"),
        (lambda graph: graph.operations.append(irdump.Operation(10, "ABS")), "the log lacks"),
        (lambda graph: setattr(graph.operand(7), "shape", (1, 4, 4, 4)), r"%7 is \[1,8,8,4\]"),
        (lambda graph: setattr(graph.operand(1), "size", 108), "%1 has 432 bytes"),
    ],
)
def test_a_model_that_differs_is_refused(change, cause):
    model = irdump.load(LOGS / "cnn.circle")
    change(model.main)
    with pytest.raises(irdump.ReadError, match=f"does not match the log: .*{cause}"):
        irdump.load(LOGS / "cnn_ruy.log", model=model)


def test_a_model_with_too_few_subgraphs_is_refused():
    model = irdump.load(LOGS / "while_loop.circle")
    model.graphs.pop()
    with pytest.raises(irdump.ReadError, match="has only 2 subgraphs"):
        irdump.load(LOGS / "while_loop_v02.log", model=model)


def test_another_format_is_refused():
    with pytest.raises(irdump.UsageError, match="TFLite or Circle, not onert"):
        irdump.load(LOGS / "cnn.log", model=LOGS / "cnn.log")


def test_copies_of_one_weight_share_their_storage():
    graph = joined("shared_constant", "shared_constant").main
    assert {operand.id for operand in graph.operands if operand.storage == "tensor_0_1"} == {1, 4}


def test_adds_scopes():
    model = irdump.load(LOGS / "mlp.circle")
    model.main.operations[0].scope = ("net", "dense")
    assert irdump.load(LOGS / "mlp_bump.log", model=model).main.operation(0).scope == (
        "net",
        "dense",
    )
