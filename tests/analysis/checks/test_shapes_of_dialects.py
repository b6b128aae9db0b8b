"""The rules on sizes hold in every dialect with meanings."""

import pytest

import irdump

from support import FIXTURES, errors

SIZES = FIXTURES / "sizes"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("concat_shapes.tflite", "cannot join [1,4,13] and [1,6,12] along axis 1"),
        ("window.xml", "has a window of 7 on a size of 6"),
        ("channels.xml", "it takes 3 channels, and has 5"),
    ],
)
def test_what_the_runtime_refuses_is_one_error(name, cause):
    [finding] = irdump.check(irdump.load(SIZES / name))
    assert (finding.rule, finding.severity) == ("shape_mismatch", "error")
    assert cause in finding.message


@pytest.mark.parametrize(("name", "macs"), [("net.xml", 3888), ("onnx_dialect.mlir", 3528)])
def test_sound_twin_is_clean_and_counted(name, macs):
    module = irdump.load(SIZES / name)
    assert (irdump.check(module), irdump.summarize(module).macs) == ([], macs)


def test_onnx_dialect_is_held_to_the_rules_of_onnx():
    text = (SIZES / "onnx_dialect.mlir").read_text().replace("1x2x9x9", "1x3x9x9")
    [finding] = errors(irdump.loads(text))
    assert "it takes 2 channels, and has 3" in finding.message


@pytest.mark.parametrize(
    ("operation", "attributes", "cause"),
    [
        ("stablehlo.add", "", "3 and 5 differ"),
        ("stablehlo.concatenate", "{dimension = 0 : i64}", "cannot join [2,3] and [2,5]"),
        ("stablehlo.dot", "", "the inner sizes 3 and 2 differ"),
        ("onnx.MatMul", "", "the inner sizes 3 and 2 differ"),
    ],
)
def test_mlir_operands_that_do_not_fit(operation, attributes, cause):
    a, b = "tensor<2x3xf32>", "tensor<2x5xf32>"
    module = irdump.loads(f"""func.func @f(%a: {a}, %b: {b}) -> {b} {{
      %c = "{operation}"(%a, %b) {attributes} : ({a}, {b}) -> {b}
      return %c : {b}
    }}""")
    [finding] = errors(module)
    assert finding.rule == "shape_mismatch" and cause in finding.message
