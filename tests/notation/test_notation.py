import struct

import pytest

import irdump
from irdump import Graph, Operand, Operation, Placement, Ref
from irdump.notation.literals import format_type, format_value

GRAPH = Graph(
    kind="lowered",
    inputs=[0],
    outputs=[3],
    operands=[
        Operand(0, "features", "f32", ("batch", 8), "input"),
        Operand(3, "fc1", "f32", (1, 16), placements=[Placement("cpu", 0)]),
    ],
    operations=[Operation(0, "Dense", None, [0, None, 7], [3], {"act": "RELU"}, backend="cpu")],
)
LINE = '%3: f32[1,16] "fc1" = @0_Dense(%0, %?, %7!) {act=RELU} on cpu, %3 at cpu+0'


def test_library_calls():
    assert (irdump.format_operand_brief(3), irdump.format_operand_brief(None)) == ("%3", "%?")
    assert irdump.format_operand(GRAPH, 3) == '%3: f32[1,16] "fc1"'
    assert (irdump.format_operand(GRAPH, 7), irdump.format_operand(GRAPH, None)) == ("%7!", "%?")
    assert irdump.format_operation(GRAPH, 0) == LINE
    assert irdump.dump_graph(GRAPH) == "{\n  %3 = @0_Dense(%0, %?, %7)\n}\n"
    with pytest.raises(irdump.UsageError, match="no operation @5"):
        irdump.format_operation(GRAPH, 5)


def test_text_of_one_graph_reads_back():
    text = irdump.dump_lowered_graph(GRAPH)
    assert text.splitlines()[0] == 'lowered graph "main" (%0) -> (%3) {'
    assert irdump.loads(text).main == GRAPH


def test_lookups_follow_added_records():
    graph = Graph(operands=[Operand(0)])
    assert irdump.format_operand(graph, 1) == "%1!"
    graph.operands.append(Operand(1, "late"))
    assert irdump.format_operand(graph, 1) == '%1 "late"'


def test_names_replace_ids_only_where_they_are_unique():
    operands = [Operand(0, "a/b"), Operand(1, "twin"), Operand(2, "twin"), Operand(3, "two words")]
    module = irdump.Module(graphs=[Graph(inputs=[0, 1, 3], operands=operands)])
    assert '(%a/b, %1, %"two words")' in irdump.dumps(module, names=True)


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (2.0, "2.0"),
        (-0.0, "-0.0"),
        (0.1, "0.1"),
        (single(0.1), "0.1f"),
        (single(1e-45), "1e-45f"),
        (float("-inf"), "-inf"),
        ("inf", '"inf"'),
        ("SAME", "SAME"),
        ('权重 "a"\n\x9b', '"权重 \\"a\\"\\n\\u009b"'),
        (b'\x00"\xff', 'b"\\x00\\"\\xff"'),
        ([Ref(1), True, None], "[$1, true, none]"),
        ({"b": 1, "a": {}}, "{a={}, b=1}"),
    ],
)
def test_values(value, text):
    assert format_value(value) == text


def test_each_kind_of_shape_prints_differently():
    shapes = [None, (), (0,), (None,), ("n",), ("3",), ("?",), ("2*n",)]
    assert [format_type("f32", shape) for shape in shapes] == [
        *("f32", "f32[]", "f32[0]", "f32[?]", "f32[n]", 'f32["3"]', 'f32["?"]', "f32[2*n]")
    ]
