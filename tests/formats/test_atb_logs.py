import re

import pytest

import irdump

from support import FIXTURES, errors, load_quietly

pytestmark = pytest.mark.filterwarnings("error")

FOLDER = FIXTURES / "atb"
FLAT = (FOLDER / "log_flat.log").read_text()
DECODER = (FOLDER / "log_decoder_layer.log").read_text()
RUNNER = (FOLDER / "log_runner_graph_constructed.log").read_text()
CREATION, PIECES = re.split(r"(?<=OutTensorPerms:0\n)", FLAT)
OTHER_PIECES = PIECES.replace("Operation_0", "Operation_1").replace('Type":9', 'Type":15')
# The same graph as in FLAT, with the addresses and the thread of RUNNER.
RUN_CREATION = (
    CREATION.replace("0x55b756cd7b70", "0xaaaad0c01230")
    .replace("0x55b756cd8520", "0xaaaad0c03450")
    .replace("13851", "4242")
)


def record(message, level="error"):
    return f"[2026-01-15 09:30:00.1] [{level}] [7] [graph_operation.cpp:1] {message}\n"


def rejected(reason, counts="inTensorNum:1, outTensorNum:1, internalTensorNum:0"):
    header = record(f"invalid param, graph param is invalid, graph:{counts}")
    return f"{record(reason)}{header}node[0]: operation:0x10, inTensorIds:[0], outTensorIds:[1]\n"


def kinds(module):
    return [graph.operations[0].attrs.get("elewiseType") for graph in module.graphs]


def test_log_with_pieces_equals_the_raw_json():
    raw = irdump.load(FOLDER / "raw_decoder_layer.json")
    assert irdump.dumps(irdump.loads(DECODER)) == irdump.dumps(raw)


def test_blocks_alone_give_a_graph_each():
    module = irdump.loads(re.sub(r".*json string.*\n", "", DECODER))
    assert [graph.name for graph in module.graphs] == ["Attention", "Mlp", "Decoder_layer"]
    assert {op.type for graph in module.graphs for op in graph.operations} == {"?"}
    assert errors(module) == []


def test_tensors_that_may_be_empty():
    module = irdump.loads(FLAT.replace("Perms:0,0,0", "Perms:0,1,1").replace(":0\n", ":1\n"))
    assert module.main.attrs == {"inputs_may_be_empty": [1, 2], "outputs_may_be_empty": [0]}


def test_blocks_that_are_alike_take_pieces_and_lose_their_addresses():
    module = irdump.loads(CREATION + RUN_CREATION + PIECES + OTHER_PIECES)
    assert kinds(module) == ["ELEWISE_MUL", "ELEWISE_SUB"]
    assert not any(op.notes for graph in module.graphs for op in graph.operations)
    assert errors(module) == []


def test_pieces_that_fit_blocks_that_differ_are_left_out():
    with pytest.warns(irdump.IrdumpWarning, match="left out 1 description"):
        module = irdump.loads(CREATION + CREATION.replace("[4, 2]", "[2, 4]") + PIECES)
    assert kinds(module) == [None, None]


def test_runner_text_tells_such_blocks_apart():
    pieces = PIECES.replace("13851", "4242")
    module = irdump.loads(CREATION.replace("[4, 2]", "[2, 4]") + RUN_CREATION + pieces + RUNNER)
    assert kinds(module) == [None, "ELEWISE_MUL"]


def test_runner_text_gives_types_and_the_shapes_of_the_first_setup():
    first = RUNNER.replace("[1]:dtype: float16, format: nd", "[1]:dtype: int8, format: fractal_nz")
    first = first.replace(
        "[2]:dtype: float16, format: nd, shape:[2, 2]", "[2]:dtype: float, format: nd, shape:[]"
    )
    graph = irdump.loads(RUN_CREATION + first + RUNNER.replace("2, 2", "1, 2")).main
    assert [(tensor.dtype, tensor.shape, tensor.layout) for tensor in graph.operands[:3]] == [
        ("f16", (2, 2), None),
        ("i8", (2, 2), "fractal_nz"),
        ("f32", None, None),
    ]
    assert [op.name for op in graph.operations] == ["ElewiseOperation_0_0", "ElewiseOperation_0_1"]


def test_runner_text_of_another_graph_is_left_out():
    with pytest.warns(irdump.IrdumpWarning, match="left out 1 description"):
        assert irdump.loads(FLAT + RUNNER) == irdump.loads(FLAT)


@pytest.mark.parametrize(
    ("log", "rule"),
    [
        ((FOLDER / "log_rejected.log").read_text(), "read_before_write"),
        ((FOLDER / "log_null_operation.log").read_text(), "null_operation"),
        (rejected(" node[0].inTensorIds.size: 1 != operation.inputNum: 2"), "input_count"),
        (rejected(" node[0].outTensorIds.size: 1 != operation.outputNum: 3"), "output_count"),
        (rejected("GraphParam.name: ../a b is invalid."), "bad_name"),
        (
            rejected("", "inTensorNum:1, outTensorNum:1, internalTensorNum:21845"),
            "too_many_tensors",
        ),
    ],
)
def test_rejected_graph_fails_check_from_the_default_log_level(log, rule):
    module = irdump.loads(re.sub(r".*\[info\].*\n", "", log))
    assert module.main.attrs["rejected"] is True
    assert [finding.rule for finding in errors(module)] == [rule]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + DECODER.replace("\n", "\r\n"),
        DECODER.replace("\n", "\n\nloading weights\n"),
        DECODER.replace("\n", "\n" + record("inTensorNum:3 for this call", "info")),
        re.sub("(?m)^(?=.)", "worker-1  | ", DECODER),
        f'{{"level": "info"}}\n{DECODER}',
    ],
    ids=["windows", "other lines", "other records", "prefixed", "json record"],
)
def test_same_graphs_however_saved(saved):
    assert irdump.loads(saved) == irdump.loads(DECODER)


@pytest.mark.parametrize("end", ["node[1]: op", "node[1]", "[4]\n", '"opName"'])
def test_cut_is_reported(end):
    with pytest.warns(irdump.IrdumpWarning) as caught:
        irdump.loads(FLAT[: FLAT.index(end) + len(end)])
    assert "may be cut short" in str(caught[-1].message)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (RUNNER, "only ATB's runner text"),
        (PIECES, "only ATB's JSON for single nodes"),
        (FLAT[: FLAT.index("[4, 2]")], "line 5.*damaged or cut short"),
        (re.sub(r"(?m)^node\[0\].*\n", "", FLAT), r"line 4.*expected node\[0\]"),
        (FLAT[FLAT.index("node[0]") :], "line 1.*`inTensorNum:` line before this node"),
    ],
)
def test_refusal_names_the_cause(log, cause):
    with pytest.raises(irdump.ReadError, match=cause):
        load_quietly(log.encode())
