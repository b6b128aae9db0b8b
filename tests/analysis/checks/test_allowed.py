"""`check --allow-ops`."""

import pytest
from onnx_text import onnx_module

import irdump

from support import FIXTURES, parsed, run

MIXED = onnx_module(
    "input %0",
    "%1 = @0_Gelu(%0)",
    "%2 = @1_com.microsoft.Gelu(%1)",
    "%9 = @2_com.microsoft.Gelu(%2)",
    opset=20,
    **{"com.microsoft": 1},
)


def found(module, names, rule="operator_not_allowed"):
    findings = irdump.check(module, allow_ops=names)
    return [finding.message for finding in findings if finding.rule == rule]


def refused(module, names):
    return [message.split()[0] for message in found(module, names)]


def test_findings_are_grouped_by_type_with_the_commonest_first():
    assert found(MIXED, []) == [
        "com.microsoft.Gelu is not on the list: 2 operations, of which this is the first",
        "Gelu is not on the list: 1 operation",
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gelu", []),
        ("ai.onnx.GELU", ["com.microsoft.Gelu"]),
        ("onnx::Gelu", ["com.microsoft.Gelu"]),
        ("com.microsoft:Gelu", ["Gelu"]),
        ("acme.Gelu", ["com.microsoft.Gelu", "Gelu"]),
        ("# Gelu", ["com.microsoft.Gelu", "Gelu"]),
    ],
)
def test_a_domain_narrows_a_name(name, expected):
    assert refused(MIXED, [name]) == expected


def test_overloads_and_prefixes_of_other_formats():
    module = irdump.load(FIXTURES / "pt2/cnn.pt2")
    names = ["conv2d", "aten::relu", "aten.linear.default", "torch.ops.aten.add", "batch_norm"]
    assert refused(module, names) == ["aten.max_pool2d.default", "aten.flatten.using_ints"]


def test_name_that_is_no_operator_gets_a_warning():
    (message,) = found(MIXED, ["Gelu", "Conv", "Sofmax"], "allowed_name")
    assert message.endswith('"Sofmax", which is no operator; did you mean "Softmax"?')
    no_table = parsed("input %0", "%9 = @0_Softmax(%0)")
    (message,) = found(no_table, ["Conv", "Sofmax"], "allowed_name")
    assert message.endswith('did you mean "Softmax"?')


def test_function_is_judged_by_its_body_unless_it_is_listed():
    module = irdump.load(FIXTURES / "onnx/functions.onnx")
    assert "LeakyRelu" in refused(module, []) and "demo.Block" not in refused(module, [])
    assert "LeakyRelu" not in refused(module, ["Activate"])


def test_list_as_people_type_it(tmp_path):
    listed = tmp_path / "npu.txt"
    model = FIXTURES / "onnx/encoder.onnx"
    text = "\ufeff# NPU 2\r\n\r\n add # fused\r\nMATMUL, Mul\r\n- 'Div'\r\nSub // slow\r\nPow\r\n"
    listed.write_bytes(f"{text}Sqrt\r\nReduceMean\r\nTranspose\r\nSoftmax".encode())
    result = run("check", model, "--allow-ops", listed)
    assert result.exit_code == 1
    assert "Erf is not on the list: 2" in result.stdout and "1 error, 0 warnings" in result.stdout
    listed.write_text(text, encoding="utf-16")
    assert "Sqrt is not on the list" in run("check", model, "--allow-ops", listed).stdout
    listed.write_bytes(bytes(range(32)))
    assert run("check", model, "--allow-ops", listed).exit_code == 2


@pytest.mark.parametrize(
    ("file", "silent", "reported"),
    [
        ("mlir/by_hand.mlir", {"func.return", "arith.constant", "scf.yield"}, "linalg.matmul"),
        ("xla/mutation.stablehlo.mlir", {"func.return", "stablehlo.constant"}, "stablehlo.add"),
        ("xla/control.as_hlo_text.txt", {"parameter", "constant"}, "while"),
        ("onnx/functions.onnx", {"Constant"}, "Mul"),
    ],
)
def test_what_stands_for_a_constant_or_an_end_needs_no_kernel(file, silent, reported):
    module = irdump.load(FIXTURES / file)
    assert silent <= {operation.type for graph in module.graphs for operation in graph.operations}
    assert silent.isdisjoint(refused(module, [])) and reported in refused(module, [])


def test_work_on_constants_and_work_with_no_input_or_result_need_kernels():
    module = parsed(
        "parameter %0",
        "%1 = @0_Widen(%0)",
        "%9 = @1_Iota()",
        "@2_Store(%1)",
        signature="() -> (%9)",
    )
    assert refused(module, []) == ["Widen", "Iota", "Store"]
