import pytest
from operations import single

import irdump

from support import run

HEAD = "irdump 1 from onnx\nattr opsets={ai.onnx=17}\n"


def onnx(*lines, more=""):
    return HEAD + "\n".join(['graph "main" (%0) -> (%9) {', *lines, "}", more])


def summary(*lines, more=""):
    return irdump.summarize(irdump.loads(onnx(*lines, more=more)))


PRODUCT = """graph "f" (%0) -> (%1) {
  input %0: f32[4,4]
  %1: f32[4,4] = MatMul(%0, %0)
}"""


def test_graph_counts_once_for_each_call():
    calls = ["%1 = local.f(%0) graphs(call=f)", "%9 = local.f(%1) graphs(call=f)"]
    found = summary("input %0", *calls, more=PRODUCT)
    assert (found.macs, found.macs_by_type, found.macs_unknown) == (128, {"MatMul": 128}, 0)


def test_loop_counts_by_its_stated_trips_and_otherwise_once_which_is_said():
    stated = summary("constant %0: i64[] = 5", "%9 = Loop(%0, %?) graphs(body=f)", more=PRODUCT)
    assert stated.macs == 5 * 64
    text = onnx("input %0: i64[]", "%9 = Loop(%0, %?) graphs(body=f)", more=PRODUCT)
    assert irdump.summarize(irdump.loads(text)).macs == 64
    assert "Counted as run once" in run("summary", "-", input=text).stdout


def test_what_cannot_be_counted_is_never_zero():
    text = onnx("input %0: f32", "%1 = MatMul(%0, %0)", "%9 = com.example.Fused(%1)")
    found = irdump.summarize(irdump.loads(text))
    assert (found.macs, found.macs_unknown) == (None, 2)
    report = run("summary", "-", input=text).stdout
    assert "--shape %0=SIZES" in report
    assert "does not know" in report


def test_dequantised_factors_count_by_their_integers_and_the_rest_stayed_float():
    found = summary(
        "input %0: f32[2,4]",
        "parameter %1: i8[8,4]",
        "parameter %2: f32[] = 0.5",
        "parameter %3: f32[8,2]",
        "%4: u8[2,4] = QuantizeLinear(%0, %2)",
        "%5: f32[2,4] = DequantizeLinear(%4, %2)",
        "%6: f32[8,4] = DequantizeLinear(%1, %2)",
        "%7: f32[4,8] = Transpose(%6)",
        "%8: f32[2,8] = MatMul(%5, %7)",
        "%10: f32[2,8] = Cast(%8) {to=f32}",
        "%9: f32[2,2] = @20_MatMul(%10, %3)",
    )
    assert found.macs_by_dtype == {"u8": 64, "f32": 32}
    assert [(product.operation, product.share) for product in found.float_products] == [(20, 1 / 3)]
    assert found.conversions == {"dequantize": 2, "quantize": 1}


def test_shared_storage_counts_once():
    weights = [f"parameter %{number}: f32[8,4] storage w" for number in (1, 2)]
    assert summary(*weights).weights[0].bytes == 128


def test_time_by_scope_and_backend_with_the_rate():
    found = summary(
        "input %0: f32[4,4]",
        "%1: f32[4,4] = MatMul(%0, %0) on CUDAExecutionProvider seconds 0.5 scope [m, layer.0, a]",
        "%2 = MemcpyToHost(%1) on CUDAExecutionProvider seconds 0.25",
        "%9 = Erf(%2) on CPUExecutionProvider seconds 0.25 scope [m, layer.0, b]",
    )
    assert [(row.type, row.seconds) for row in found.slowest_scopes] == [("m/layer.0", 0.75)]
    assert found.seconds_by_backend == {"CUDAExecutionProvider": 0.75, "CPUExecutionProvider": 0.25}
    assert (found.fallbacks, [row.type for row in found.transfers]) == (
        {"Erf": 1},
        ["MemcpyToHost"],
    )
    assert (found.macs_per_second, found.slowest_types[0].macs_per_second) == (64, 128)


BODY = """graph "b" (%0, %1, %2) -> (%4, %3) {
  input %0: i64[]
  input %1: bool[]
  input %2: f32[4,4]
  %3: f32[4,4] = MatMul(%2, %2)
  %4: bool[] = CONDITION
}"""


@pytest.mark.parametrize(
    ("condition", "is_bound"), [("Identity(%1)", False), ("Less(%0, %0)", True)]
)
def test_trips_are_only_a_bound_where_the_loop_computes_its_condition(condition, is_bound):
    lines = ["input %0: f32[4,4]", "constant %1: i64[] = 9", "%9 = Loop(%1, %?, %0) graphs(body=b)"]
    text = onnx(*lines, more=BODY.replace("CONDITION", condition))
    totals = irdump.summarize(irdump.loads(text))
    assert (sum(totals.macs_by_type.values()), totals.macs_is_bound) == (9 * 64, is_bound)
    assert ("at most 576 MACs" in run("summary", "-", input=text).stdout) == is_bound
    assert ("at most" in run("outline", "-", input=text).stdout) == is_bound


def test_packed_weights_count_as_what_they_hold():
    totals = summary(
        "input %0: f32[1,64]",
        "parameter %1: u8[16,2,16]",
        "parameter %2: f32[32]",
        "%9: f32[1,16] = com.microsoft.MatMulNBits(%0, %1, %2) {K=64, N=16, bits=4, block_size=32}",
    )
    assert (totals.weights[0].dtype, totals.weights[0].elements) == ("u4", 1024)
    assert (totals.weights[0].bytes, totals.macs_by_dtype) == (512, {"f32/u4": 1024})


def test_a_small_known_part_has_no_shares():
    custom = ["%2 = acme.Mix(%1)", "%9 = acme.Mix(%2)"]
    text = onnx("input %0: f32[4,4]", "%1: f32[4,4] = MatMul(%0, %0)", *custom)
    assert [
        product.share for product in irdump.summarize(irdump.loads(text)).costliest_operations
    ] == [None]
    assert "100.0%" not in run("summary", "-", input=text).stdout


def test_openvino_counts_a_depthwise_convolution_that_is_fused_on_in_its_stated_precision():
    module = single(
        "Convolution",
        "f32[1,16,320,320] f32[96,16,1,1] f32[96] f32[96,1,1,3,3] f32[96]",
        "f32[1,96,160,160]",
        "openvino",
        runtimePrecision="bf16",
    )
    module.main.kind = "lowered"
    assert irdump.summarize(module).macs_by_dtype == {"bf16": 179_404_800}
