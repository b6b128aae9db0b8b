"""What HLO's operators cost."""

import json

import pytest

import irdump

from support import FIXTURES


def summary(shapes, instruction):
    lines = [f"p{at} = {shape} parameter({at})" for at, shape in enumerate(shapes.split())]
    return irdump.summarize(
        irdump.loads("\n".join(["ENTRY e {", *lines, f"y = {instruction}", "}"]))
    )


def library(shape, target, config=None, more=""):
    config = f", backend_config={json.dumps(config)}" if config else ""
    return f'{shape} custom-call(p0, p1, p1), custom_call_target="{target}"{config}{more}'


def onednn_convolution(excess):
    def listed(*numbers):
        return [str(number + excess) for number in numbers]

    data = {"data": {"feature_dim": "2", "spatial_dims": listed(1)}}
    taps = {"input_feature_dim": "1", "output_feature_dim": "2", "spatial_dims": listed(0)}
    window = {"pad_left": listed(1), "strides": listed(1), "window_dilations": listed(1)}
    parts = {"input": data, "output": data, "kernel": {"filter": taps}, "window": window}
    return library("f32[2,4,7]", "__onednn$convolution", {"onednn_conv_config": parts})


GEMM = {"dot_dimension_numbers": {"lhs_contracting_dimensions": ["0"]}}
RAGGED = {
    "dot_dimension_numbers": {"rhs_contracting_dimensions": ["1"]},
    "rhs_group_dimensions": ["0"],
}
GROUPED = {"grouped_gemm_backend_config": {"ragged_dot_dimension_numbers": RAGGED}}
SCORES = {
    "cudnn_fmha_backend_config": {"intermediate_tensor_shape": {"dimensions": ["2", "3", "7"]}}
}
INNER = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
WINDOW = ", window={size=3 pad=1_1}, dim_labels=b0f_0io->b0f"
IMAGE, KERNEL, RESULT = "f32[2,4,5]", "f32[3,5,7]", "f32[2,4,7]"
CONVOLVED = 2 * 4 * 3 * 5 * 7


@pytest.mark.parametrize(
    ("shapes", "instruction", "macs"),
    [
        ("f32[2,3] f32[3,5]", f"f32[2,5] dot(p0, p1), {INNER}", 30),
        ("f32[2,3] f32[3,5]", f"((f32[2,3], f32[3,5]), f32[2,5]) dot-start(p0, p1), {INNER}", 30),
        ("f32[2,4] f32[4,5]", f"f32[2,5] scaled-dot(p0, p1, p0, p1), {INNER}", 40),
        (
            "f32[6,3] f32[2,3,5] s32[2]",
            "f32[6,5] ragged-dot(p0, p1, p2), rhs_contracting_dims={1}, rhs_group_dims={0}",
            90,
        ),
        ("f32[3,6] f32[6,5] s32[2]", f"f32[2,3,5] ragged-dot(p0, p1, p2), {INNER}", 90),
        ("f32[6,3] f32[2,3,5]", library("f32[6,5]", "__cublas$lt$groupedMatmul", GROUPED), 90),
        ("f32[3,2] f32[3,5]", library("f32[2,5]", "__cublas$gemm", GEMM), 30),
        (
            "f32[3,2] f32[3,5]",
            library("(f32[2,5], s8[99])", "__cublas$lt$matmul", {"gemm_backend_config": GEMM}),
            30,
        ),
        ("f32[2,3] f32[3,5]", library("f32[2,5]", "__onednn$matmul"), 30),
        (
            "f32[3,2] f32[3,5]",
            library("f32[2,5]", "__onednn$matmul", {"onednn_matmul_config": {"transpose_a": True}}),
            30,
        ),
        (f"{IMAGE} {KERNEL}", f"{RESULT} convolution(p0, p1){WINDOW}", CONVOLVED),
        (f"{IMAGE} {KERNEL}", library(RESULT, "__cudnn$convForward", more=WINDOW), CONVOLVED),
        (f"{RESULT} {KERNEL}", library(IMAGE, "__cudnn$convBackwardInput", more=WINDOW), CONVOLVED),
        (
            f"{IMAGE} {RESULT}",
            library(KERNEL, "__cudnn$convBackwardFilter", more=WINDOW),
            CONVOLVED,
        ),
        (f"{IMAGE} {KERNEL}", onednn_convolution(0), CONVOLVED),
        (f"{IMAGE} {KERNEL}", onednn_convolution(1), CONVOLVED),
        ("f16[2,3,8] f16[2,7,8]", library("f16[2,3,8]", "__cudnn$fmhaSoftmax", SCORES), 2 * 42 * 8),
        ("f16[2,3,8] f16[2,7,8]", library("()", "__cudnn$fmhaSoftmaxBackward", SCORES), 5 * 42 * 8),
        ("f32[9] f32[9]", library("f32[2]", "TopK"), 0),
    ],
)
def test_macs(shapes, instruction, macs):
    found = summary(shapes, instruction)
    assert (found.macs, found.macs_unknown) == (macs, 0)


@pytest.mark.parametrize(
    "instruction",
    [
        library("f32[2,5]", "tpu_custom_call"),
        library("f32[2,5]", "__cublas$gemm"),
        f"f32[<=2,5] dot(p0, p1), {INNER}",
        "f32[2,5] dot(p0, p1), lhs_contracting_dims={9}",
        f"f32[2,5] convolution(p0, p1){WINDOW}",
    ],
)
def test_what_cannot_be_counted_is_unknown(instruction):
    assert summary("f32[2,3] f32[3,5]", instruction).macs_unknown == 1


@pytest.mark.parametrize(
    ("window", "result", "taps"),
    [
        ("size=3 pad=1_1", 4, 4 * 3),
        ("size=3 stride=2 pad=0_1", 2, 2 * 3),
        # Transposed ones, in which each of the 4 elements is spread over the 3 taps.
        ("size=3 pad=2_2", 6, 4 * 3),
        ("size=3 pad=1_2 lhs_dilate=2", 8, 4 * 3),
        # How a TPU writes a batched product: each result meets one element.
        ("size=3 stride=2 lhs_dilate=3", 4, 4),
    ],
)
def test_a_convolution_costs_what_it_does_in_other_dialects(window, result, taps):
    line = f"f32[2,{result},7] convolution(p0, p1), window={{{window}}}, dim_labels=b0f_0io->b0f"
    assert summary(f"{IMAGE} {KERNEL}", line).macs == 2 * taps * 5 * 7


def test_a_loop_counts_by_the_trip_count_that_the_compiler_states():
    module = irdump.load(FIXTURES / "xla/loop.gpu_after_optimizations.txt")
    assert irdump.summarize(module).macs == 4 * 8 * 256 * 256


@pytest.mark.parametrize(("direction", "trips"), [("LT", 4), ("NE", 1)])
def test_a_loop_counts_by_its_counter(direction, trips):
    state = "p = (s32[], f32[2,2]) parameter(0)"
    module = irdump.loads(f"""ENTRY e {{
        w = while(tuple(s32[] constant(1), f32[2,2] parameter(0))),
        condition={{ {state} c = compare(p#0, s32[] constant(8)), direction={direction} }},
        body={{ {state} d = dot(p#1, p#1), {INNER} t = tuple(add(p#0, s32[] constant(2)), d) }}
    }}""")
    assert irdump.summarize(module).macs == trips * 8
