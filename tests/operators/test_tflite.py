import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from operations import single

import irdump
from irdump import Operand, Operation
from irdump.operators import dialect_of
from irdump.operators.calls import calls
from irdump.operators.tflite import TFLite
from irdump.operators.tflite.meanings import MEANINGS

from support import FIXTURES, ROOT, errors

LSTM = " ".join(["f32[2,5,3]", *["f32[4,3]"] * 4, *["f32[4,4]"] * 4, *["-"] * 15])
COUPLED_LSTM = " ".join(["f32[2,3]", "-", *["f32[4,3]"] * 3, "-", *["f32[4,6]"] * 3, *["-"] * 7])
BOTH_WAYS = " ".join([*LSTM.split()[:18], *LSTM.split()[1:18], *["-"] * 13])
GENERAL = {
    **{f"{tensor}_batch_dimension": 0 for tensor in ("input", "output")},
    **{f"{tensor}_feature_dimension": 3 for tensor in ("input", "output", "kernel_output")},
    **{f"{tensor}_spatial_dimensions": [1, 2] for tensor in ("input", "output")},
    "kernel_input_feature_dimension": 2,
    "kernel_spatial_dimensions": [0, 1],
}


@pytest.mark.parametrize(
    ("operator", "inputs", "output", "attrs", "macs"),
    [
        ("CONV_2D", "f32[1,8,8,6] f32[4,3,3,3]", "f32[1,4,4,4]", {}, 64 * 27),
        ("DEPTHWISE_CONV_2D", "f32[1,8,8,3] f32[1,3,3,6]", "f32[1,8,8,6]", {}, 384 * 9),
        ("CONV_3D", "f32[1,4,4,4,2] f32[3,3,3,2,5]", "f32[1,2,2,2,5]", {}, 40 * 54),
        ("TRANSPOSE_CONV", "i32[4] f32[5,2,2,3] f32[1,4,4,3]", "f32[1,8,8,5]", {}, 48 * 20),
        (
            "CONV_3D_TRANSPOSE",
            "i32[5] f32[2,2,2,5,3] f32[1,2,2,2,3]",
            "f32[1,4,4,4,5]",
            {},
            24 * 40,
        ),
        ("Convolution2DTransposeBias", "f32[1,4,4,3] f32[5,2,2,3]", "f32[1,8,8,5]", {}, 48 * 20),
        ("FULLY_CONNECTED", "f32[2,3,4] f32[5,12]", "f32[2,5]", {}, 10 * 12),
        ("BATCH_MATMUL", "f32[1,3,4] f32[7,4,5]", "f32[7,3,5]", {}, 105 * 4),
        ("BATCH_MATMUL", "f32[4,3] f32[4,5]", "f32[3,5]", {"adj_x": True}, 15 * 4),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", LSTM, "f32[2,5,4]", {}, 10 * 4 * 4 * (3 + 4)),
        ("BIDIRECTIONAL_SEQUENCE_LSTM", BOTH_WAYS, "f32[2,5,8]", {}, 2 * 10 * 4 * 4 * (3 + 4)),
        ("LSTM", f"{COUPLED_LSTM} f32[6,4]", "f32[2,6]", {}, 2 * (3 * 4 * (3 + 6) + 24)),
        ("LSTM", "f32[2,3] f32[2,4] f32[16,7] f32[16] f32[2,4]", "f32[2,4]", {}, 2 * 16 * 7),
        ("RNN", "f32[2,3] f32[4,3] f32[4,4] f32[4] f32[2,4]", "f32[2,4]", {}, 2 * 4 * (3 + 4)),
        ("SVDF", "f32[2,3] f32[8,3] f32[8,5]", "f32[2,4]", {}, 2 * 8 * (3 + 5)),
        ("GRU", "f32[5,1,3] f32[12,4] f32[12] f32[12,3]", "f32[1,1,4]", {}, 5 * 12 * (3 + 4)),
        ("BCQ_FULLY_CONNECTED", "f32[6,2]", "f32[4,2]", {"weights_hidden_size": 6}, 8 * 6),
        (
            "STABLEHLO_DOT_GENERAL",
            "f32[2,3,4] f32[2,4,5]",
            "f32[2,3,5]",
            {"lhs_contracting_dimensions": [2]},
            30 * 4,
        ),
        ("STABLEHLO_CONVOLUTION", "f32[1,8,8,6] f32[3,3,3,4]", "f32[1,4,4,4]", GENERAL, 64 * 27),
        (
            "STABLEHLO_CONVOLUTION",
            "f32[1,4,4,3] f32[2,2,3,5]",
            "f32[1,8,8,5]",
            GENERAL | {"lhs_dilation": [2, 2]},
            48 * 20,
        ),
        (
            "odml.scaled_dot_product_attention",
            "f32[1,3,4,8] f32[1,7,2,8] f32[1,7,2,8]",
            "f32[1,3,4,8]",
            {},
            2 * 3 * 4 * 7 * 8,
        ),
    ],
)
def test_macs(operator, inputs, output, attrs, macs):
    summary = irdump.summarize(single(operator, inputs, output, **attrs))
    assert (summary.macs, summary.macs_unknown) == (macs, 0)


def test_macs_are_those_that_pytorch_counted_before_the_conversion():
    assert irdump.summarize(irdump.load(FIXTURES / "tflite/torch_cnn.tflite")).macs == 8844


def test_composite_counts_by_its_decomposition():
    module = single("STABLEHLO_COMPOSITE", "f32[2,4] f32[5,4]", "f32[2,5]")
    module.graphs.append(single("FULLY_CONNECTED", "f32[2,4] f32[5,4]", "f32[2,5]").main)
    module.graphs[1].name, module.main.operations[0].subgraphs = "inner", {"call": "inner"}
    summary = irdump.summarize(module)
    assert (summary.macs_by_type, summary.macs_unknown) == ({"FULLY_CONNECTED": 40}, 0)


@pytest.mark.parametrize(
    ("operator", "inputs", "unknown"),
    [
        ("FULLY_CONNECTED", "f32[2,4] -", 1),
        ("ethos-u", "u8[4]", 1),
        ("FlexEinsum", "f32[4]", 1),
        ("BUILTIN_999", "f32[4]", 1),
        ("TFLite_Detection_PostProcess", "f32[4]", 0),
        ("SOFTMAX", "f32[?,4]", 0),
    ],
)
def test_what_cannot_be_counted_is_said(operator, inputs, unknown):
    assert irdump.summarize(single(operator, inputs, "f32[?,5]")).macs_unknown == unknown


@pytest.mark.parametrize(
    ("data", "weights", "dtype"),
    [("f32", "f32", "f32"), ("f32", "i8", "i8"), ("f32", "i4", "i8/i4"), ("i16", "i8", "i16")],
)
def test_precision(data, weights, dtype):
    module = single("FULLY_CONNECTED", f"{data}[2,4] {weights}[5,4]", f"{data}[2,5]")
    assert irdump.summarize(module).macs_by_dtype == {dtype: 40}


@given(
    st.sampled_from([*MEANINGS, "STABLEHLO_DOT_GENERAL", "STABLEHLO_CONVOLUTION"]),
    st.lists(st.sampled_from(["-", "f32[]", "i8[0,2]", "f32[?,2]", "f32[1,2,3,4]"]), max_size=5),
    st.sampled_from(["", "f32[2]", "f32[1,2,3,4]"]),
    st.sampled_from([None, 9, "x", [9], ["x"]]),
)
def test_broken_product_is_counted_or_said_to_be_unknown(operator, inputs, output, value):
    names = ("lhs_contracting_dimensions", "lhs_dilation", "output_feature_dimension", "adj_x")
    module = single(operator, " ".join(inputs), output, **dict.fromkeys(names, value))
    summary = irdump.summarize(module)
    assert summary.macs_unknown == 1 or not summary.macs_formula.startswith("-")
    irdump.check(module)


@pytest.mark.parametrize(
    ("operator", "inputs", "outputs", "rule", "message"),
    [
        ("ADD", "f32[2]", "f32[2]", "input_count", "takes 2 inputs"),
        ("RELU", "f32[2]", "f32[2] f32[2]", "output_count", "gives 1 output"),
        ("ADD", "f32[2] -", "f32[2]", "input_count", "`right`, which is left out"),
        ("ADD", "f32[2] i32[2]", "f32[2]", "type_mismatch", "i32"),
        ("SOFTMAX", "i32[2]", "i32[2]", "element_type", "i32"),
        ("GATHER", "f32[2] f32[2]", "f32[2]", "element_type", "`indices`"),
        ("ADD", "f32[2,3] f32[2]", "f32[2,3]", "shape_mismatch", "cannot broadcast"),
        ("FULLY_CONNECTED", "f32[2,3] f32[5,4]", "f32[2,5]", "shape_mismatch", "depths differ"),
        ("FULLY_CONNECTED", "i8[2,4] f32[5,4]", "i8[2,5]", "type_mismatch", "quantise the filter"),
        ("BUILTIN_999", "f32[2]", "f32[2]", "unknown_operator", "no operator of LiteRT"),
    ],
)
def test_what_a_kernel_refuses(operator, inputs, outputs, rule, message):
    [finding] = errors(single(operator, inputs, outputs))
    assert (finding.rule, message in finding.message) == (rule, True), finding.message


@pytest.mark.parametrize(
    ("operator", "inputs", "outputs", "format"),
    [
        ("FULLY_CONNECTED", "f32[2,4] i8[5,4] -", "f32[2,5]", "tflite"),
        ("SOFTMAX", "i8[2]", "i16[2]", "tflite"),
        ("ADD", "f32[2,?] f32[2,1]", "f32[2,3]", "tflite"),
        ("CONV_2D", "f32[1,8,8,6] f32[4,3,3,3] f32[4]", "f32[1,4,4,4]", "tflite"),
        ("SOFTMAX", "f64[2]", "f64[2]", "circle"),
        ("RMS_NORM", "f32[2] f32[2]", "f32[2]", "circle"),
    ],
)
def test_what_a_kernel_takes(operator, inputs, outputs, format):
    assert irdump.check(single(operator, inputs, outputs, format)) == []


def test_result_type_that_the_kernel_overrides_is_a_warning_and_blames_no_reader():
    module = single("ADD", "u8[2] u8[2]", "f32[2]")
    module.main.operations.append(Operation(1, "MUL", inputs=[2, 0], outputs=[3]))
    module.main.operands.append(Operand(3, None, "u8", (2,)))
    module.main.outputs.append(3)
    first = irdump.check(module)[0]
    assert (first[:2], first.operation, errors(module)) == (("type_mismatch", "warning"), 0, [])


def test_version_that_is_newer_than_the_runtime():
    module = single("RELU", "f32[2]", "f32[2]")
    module.main.operations[0].version = 40
    [finding] = errors(module)
    assert (finding.rule, "version 40 of RELU" in finding.message) == ("operator_version", True)


def test_custom_operators_are_said_once_to_be_unchecked():
    module = single("First", "f32[2]", "f32[2]")
    module.main.operations += [
        Operation(1, "Second", inputs=[1]),
        Operation(2, "First", inputs=[1]),
    ]
    [finding] = irdump.check(module)
    assert finding[:2] == ("unchecked_operator", "warning")
    assert finding.message.endswith("First, Second")


def test_defaults_leave_what_says_something():
    module = irdump.load(FIXTURES / "tflite/torch_cnn.tflite")
    stem = next(call for call in calls(module.main) if call.operation.type == "CONV_2D")
    shown = dialect_of(module).telling_attributes(stem)
    assert shown == {"padding": "VALID", "stride_h": 2, "stride_w": 2}


def test_neutral_options_are_fields_of_the_schema():
    tables = json.loads((ROOT / "formats/tflite/tables.json").read_bytes()).values()
    unions = [
        table.get(union, {}) for table in tables for union in ("BuiltinOptions", "BuiltinOptions2")
    ]
    names = {field[0] for union in unions for fields in union.values() for field in fields}
    assert TFLite.stated_defaults.keys() <= names
