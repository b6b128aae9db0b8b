"""What the ONNX dialect says of operators. Each count is worked out from the definition."""

import pytest
from onnx_text import onnx_module

import irdump
from irdump.formats.frameworks.onnx_names import Scopes
from irdump.operators import dialect_of
from irdump.operators.calls import Unknown, calls
from irdump.operators.onnx.meanings import MEANINGS
from irdump.operators.onnx.products import PRODUCTS, UNCOUNTED
from irdump.operators.onnx.tables import operator_names

from support import FIXTURES

MS = "com.microsoft."


def last_call(*lines, **options):
    module = onnx_module(*lines, **options)
    return dialect_of(module), list(calls(module.main))[-1]


def macs(type, inputs, output, attrs=""):
    """The shapes are written like `2,3`, with `-` for an input that is left out."""
    shapes = list(enumerate(inputs.split()))
    declared = [f"input %{at}: f32[{shape}]" for at, shape in shapes if shape != "-"]
    read = ", ".join("%?" if shape == "-" else f"%{at}" for at, shape in shapes)
    line = f"%99: f32[{output}] = @0_{type}({read}) {attrs and f'{{{attrs}}}'}"
    dialect, call = last_call(*declared, line)
    return dialect.meaning(call).macs(call)


@pytest.mark.parametrize(
    ("type", "inputs", "output", "attrs", "expected"),
    [
        ("MatMul", "7,1,2,3 4,3,5", "7,4,2,5", "", 7 * 4 * 2 * 3 * 5),
        ("MatMul", "3 3", "", "", 3),
        ("Gemm", "3,2 5,3", "2,5", "transA=1, transB=1", 2 * 3 * 5),
        (f"{MS}FusedMatMul", "3,7,2 7,3,5", "7,2,5", "transA=1, transBatchA=1", 7 * 2 * 3 * 5),
        (f"{MS}MatMulNBits", "2,64 5,2,16 10", "2,5", "K=64, N=5", 2 * 64 * 5),
        ("QLinearMatMul", "2,3 1 1 3,5 1 1 1 1", "2,5", "", 2 * 3 * 5),
        ("Einsum", "7,2,3 7,5,3", "7,2,5", 'equation="bqd,bkd->bqk"', 7 * 2 * 3 * 5),
        ("Conv", "1,8,9,9 6,4,3,3", "1,6,7,7", "group=2", 6 * 7 * 7 * 4 * 9),
        ("Conv", "1,8,9 8,1,3", "1,8,7", "group=8", 8 * 7 * 3),
        ("ConvTranspose", "1,8,4,4 8,3,2,2", "1,6,8,8", "group=2", 8 * 4 * 4 * 3 * 4),
        ("QLinearConv", "1,2,5 1 1 4,2,3 1 1 1 1", "1,4,3", "", 4 * 3 * 2 * 3),
        (f"{MS}nchwc.Conv", "1,8,4,4 16,8,1,1", "1,16,4,4", "", 16 * 4 * 4 * 8),
        ("LSTM", "5,2,3 2,16,3 2,16,4", "5,2,2,4", "", 5 * 2 * 2 * 4 * 4 * (3 + 4)),
        ("GRU", "5,2,3 1,12,3 1,12,4", "5,1,2,4", "", 5 * 2 * 3 * 4 * (3 + 4)),
        ("Attention", "1,4,5,8 1,2,7,8 1,2,7,6", "1,4,5,6", "", 4 * 5 * 7 * (8 + 6)),
        ("Attention", "1,5,32 1,5,16 1,5,16 - 1,2,9,8 1,2,9,8", "1,5,32", "", 4 * 5 * 14 * 16),
        (f"{MS}Attention", "2,5,8 8,24", "2,5,8", "", 2 * 5 * (8 * 24 + 2 * 5 * 8)),
        (f"{MS}MultiHeadAttention", "2,5,8 2,7,8 2,7,6", "2,5,6", "", 2 * 5 * 7 * (8 + 6)),
        (f"{MS}MultiHeadAttention", "2,5,4,3,2", "2,5,8", "", 2 * 5 * 5 * (8 + 8)),
        (f"{MS}GroupQueryAttention", "1,1,32 1,1,16 1,1,16 1,2,9,8", "1,1,32", "", 2 * 32 * 10),
        (f"{MS}MoE", "5,8 5,4 4,16,8 - 4,8,16", "5,8", "k=2", 5 * 2 * 2 * 16 * 8),
        (f"{MS}QMoE", "5,8 5,4 4,16,4 4,16 - 4,8,8 4,8", "5,8", "k=2", 5 * 2 * 2 * 16 * 8),
        ("ai.onnx.ml.LinearRegressor", "5,2", "5,1", "coefficients=[1.0, 2.0]", 5 * 2),
    ],
)
def test_macs(type, inputs, output, attrs, expected):
    assert macs(type, inputs, output, attrs) == expected


def test_a_symbol_gives_a_formula_and_an_unknown_size_is_never_zero():
    assert str(macs("MatMul", "n,3 3,5", "n,5")) == "15*n"
    with pytest.raises(Unknown) as raised:
        macs("MatMul", "?,3 3,5", "?,5")
    assert raised.value.reason == "dimension"


@pytest.mark.parametrize("type", sorted(PRODUCTS))
def test_malformed_product_is_counted_or_unknown(type):
    for inputs in ("- -", "2 2", "2,2 - 2", "2,2,2 2,2,2 2,2,2 2 2 2 2 2 2"):
        try:
            assert macs(type, inputs, "2") >= 0
        except Unknown as unknown:
            assert unknown.reason == "malformed"


def test_every_listed_operator_exists_and_others_are_not_known():
    assert {*MEANINGS, *UNCOUNTED} <= operator_names().keys()
    for type, is_known in (("Relu", True), ("acme.Mix", False), (f"{MS}PagedAttention", False)):
        dialect, call = last_call("input %0", f"%9 = @0_{type}(%0)")
        assert (dialect.meaning(call) is not None) is is_known


def test_precision_is_carried_forward_and_into_subgraphs():
    lines = ["input %0: f32", "%1 = @0_Cast(%0) {to=f16}", "%9 = @1_MatMul(%1, %1)"]
    dialect, call = last_call(*lines)
    assert dialect.precision(call, dialect.meaning(call)) == "f16"
    module = irdump.load(FIXTURES / "onnx/control_flow.onnx")
    assert all(all(dialect_of(module).dtypes(graph).values()) for graph in module.graphs)


@pytest.mark.parametrize(
    ("first", "line", "expected"),
    [
        ("parameter %0: i64[] = 7", "Loop(%0, %?)", (7, True)),
        ("parameter %0: i64[] = 9223372036854775807", "Loop(%0, %?)", (1, False)),
        ("input %0: i64[]", "Loop(%0, %?)", (1, False)),
        ("input %0: f32[3,5]", "Scan(%0) {num_scan_inputs=1, scan_input_axes=[1]}", (5, True)),
    ],
)
def test_trip_counts(first, line, expected):
    dialect, call = last_call(first, f"%9 = @0_{line}")
    assert dialect.meaning(call).runs("body")[:2] == expected


def test_defaults():
    line = "%9 = @0_Conv(%0, %0) {group=1, pads=[0, 1], strides=[1, 1]}"
    dialect, call = last_call("input %0", line)
    assert dialect.telling_attributes(call) == {"pads": [0, 1]}


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("/encoder/layer.0/attention/self/MatMul", "encoder layer.0 attention self"),
        ("/features/features.1/conv/conv.0/conv.0.0/Conv", "features.1 conv.0.0"),
        ("/norm/Mul/LayerNormFusion/", "norm"),
        ("/fc/MatMul/MatMulAddFusion_token_3", "fc"),
        ("model/dense/MatMul;model/dense/BiasAdd", "model dense"),
        ("/Relu", ""),
        ("/fc/Add_output_0_DequantizeLinear/duplicated", "fc"),
        ("fc.bias_DequantizeLinear/duplicated_token_29", ""),
        ("/duplicated_heads/Relu", "duplicated_heads"),
    ],
)
def test_scope_of_a_name(name, scope):
    graph = onnx_module(f'@0_Relu() named "{name}"').main
    Scopes().fill(graph.operations, graph.operands)
    assert Scopes().of_name(name) == graph.operations[0].scope == tuple(scope.split())


@pytest.mark.parametrize(("last", "dtype"), [(", %?, %1, %0", "u8"), ("", "f32")])
def test_qgemm_gives_the_type_of_its_last_zero_point(last, dtype):
    line = f"%2 = @0_{MS}QGemm(%0, %1, %0, %0, %1, %0{last})"
    dialect, call = last_call("input %0: u8", "input %1: f32", line, **{"com.microsoft": 1})
    assert dialect.dtypes(call.graph)[2] == dtype
