"""Inductor's schedules and kernels, their times, and `passes` over a compilation."""

import gzip
import json
import os
import warnings
from contextlib import suppress
from random import Random
from statistics import median

import pytest

import irdump
from irdump.analysis.cost import Costs
from irdump.api.reading import open_source
from irdump.formats.fx.frames import compilations

from damage import damaged, exercise
from support import FIXTURES, lines_of, load_quietly, run

FX = FIXTURES / "fx"
FOLDER = FX / "torch_compile_debug"
ROUNDS = int(os.environ.get("IRDUMP_DAMAGE_ROUNDS", "6"))

# Written for these tests, in the manner of the code for a GPU.
TRITON = """# AOT ID: ['0_inference']
triton_poi_fused_addmm_relu_0 = async_compile.triton('triton_poi_fused_addmm_relu_0', '''
@triton_heuristics.pointwise(triton_meta={'signature': {'in_out_ptr0': '*fp16', 'in_ptr0': '*fp16'}})
def triton_poi_fused_addmm_relu_0(in_out_ptr0, in_ptr0, xnumel, XBLOCK : tl.constexpr):
    pass
''', device_str='cuda')

def call(args):
    arg0_1, arg1_1, arg2_1 = args
    with torch.cuda._DeviceGuard(0):
        torch.cuda.set_device(0)
        buf0 = empty_strided_cuda((4, 2), (2, 1), torch.float16)
        extern_kernels.mm(arg0_1, arg1_1, out=buf0)
        buf1 = buf0; del buf0  # reuse
        # Topologically Sorted Source Nodes: [linear, relu], Original ATen: [aten.addmm, aten.relu]
        stream0 = get_raw_stream(0)
        triton_poi_fused_addmm_relu_0.run(buf1, arg2_1, 8, stream=stream0)
    return (buf1, )

def get_args():
    arg0_1 = rand_strided((4, 8), (8, 1), device='cuda:0', dtype=torch.float16)
    arg1_1 = rand_strided((8, 2), (2, 1), device='cuda:0', dtype=torch.float16)
    arg2_1 = rand_strided((2, ), (1, ), device='cuda:0', dtype=torch.float16)
"""


def unpacked(name):
    return gzip.decompress((FX / name).read_bytes())


def truth(case):
    return json.loads(unpacked(f"{case}.truth.json.gz"))


@pytest.mark.parametrize("case", ["training", "decoder", "frames", "control"])
def test_schedule_is_the_schedulers_own(case):
    frames = compilations(open_source(FX / f"{case}.log.gz"))
    fused = (stage for frame in frames for stage in frame.stages if stage.name == "post_fusion")
    parts = sorted((part for stage in fused for part in stage.parts), key=lambda part: part.start)
    for part, nodes in zip(parts, truth(case)["schedules"], strict=True):
        module = irdump.loads(part.text().removeprefix("AFTER FUSION\n"))
        graph = module.main
        kernels = {kernel.name: kernel for kernel in graph.operations}
        assert kernels.keys() == {node["name"] for node in nodes}
        for node in nodes:
            kernel = kernels[node["name"]]
            inside = module.graph(kernel.subgraphs.get("call"))
            members = inside.operations if inside else [kernel]
            written = [(inside or graph).operand(at).name for op in members for at in op.outputs]
            assert [member.name for member in members] == node["members"]
            assert sorted(written) == node["writes"]
            assert sorted(graph.operand(at).name for at in kernel.inputs) == node["reads"]
            assert (kernel.backend == "library") <= node["is_extern"]
            assert (kernel.backend == "generated") <= (not node["is_extern"])
        assert irdump.check(module) == []


def test_fusion_only_groups_the_nodes():
    before, after = (irdump.load(FOLDER, dump=stage) for stage in ("pre_fusion", "post_fusion"))
    assert [graph.name for graph in before.graphs] == ["main", "backward"]
    assert {graph.kind for graph in after.graphs} == {"sequence"}
    for one, other in zip(before.graphs, irdump.flatten(after).graphs, strict=True):
        assert sorted(op.type for op in one.operations) == sorted(
            op.type for op in other.operations
        )
    assert irdump.memory(after).graphs[0].unsized == 0
    assert irdump.summarize(after).macs is None


def test_kernels_for_a_gpu():
    module = irdump.loads(TRITON)
    assert lines_of(module)[-1] == (
        'temporary %4: f16[4,2] "buf1" = @1_triton_poi(%3, %2) {fused=[addmm, relu]} on generated'
        ' named "triton_poi_fused_addmm_relu_0", %4 updates %3'
    )
    assert irdump.summarize(module).macs == 4 * 8 * 2
    assert Costs(irdump.loads(TRITON.replace("_poi_", "_tem_"))).macs["main"] == [64, None]


@pytest.mark.parametrize("source", [FX / "training.log.gz", FX / "training.trace.log.gz", FOLDER])
def test_kernels_have_the_profilers_times(source):
    module = load_quietly(source, profile=FX / "training.profile.json.gz")
    kernels, events = module.main.operations, truth("training")["events"]
    assert len(events) == 3 * len(kernels)
    for at, kernel in enumerate(kernels):
        names, microseconds = zip(*events[at :: len(kernels)], strict=True)
        assert names[0].endswith(kernel.name.removeprefix("extern_kernels."))
        assert kernel.seconds == pytest.approx(median(microseconds) / 1e6, abs=2e-9)


def test_profile_goes_to_the_frame_that_ran():
    profile = FX / "frames.profile.json.gz"
    module = irdump.load(FX / "frames.log.gz", dump="0/1", profile=profile)
    assert all(kernel.seconds for kernel in module.main.operations)
    assert irdump.summarize(module).macs == 6 * 8 * 8
    for log, dump in [("frames.log.gz", "0/0"), ("training.log.gz", "0/0")]:
        with pytest.raises(irdump.ReadError, match="not a profile of this model"):
            irdump.load(FX / log, dump=dump, profile=profile)
    with pytest.raises(irdump.ReadError, match="--dump kernels"):
        irdump.load(FX / "frames.log.gz", dump="0/1:aot", profile=profile)


def test_trace_without_cpp_kernels_says_how_to_get_them():
    trace = json.loads(unpacked("training.profile.json.gz"))
    trace["traceEvents"] = [e for e in trace["traceEvents"] if "cpp_fused" not in e["name"]]
    with pytest.warns(irdump.IrdumpWarning, match="no time for 6 operations.*KERNEL_PROFILE=1"):
        module = irdump.load(FOLDER, dump="kernels", profile=json.dumps(trace).encode())
    assert {op.backend for op in module.main.operations if op.seconds} == {"library"}
    assert irdump.memory(module) == irdump.memory(irdump.load(FOLDER, dump="kernels"))


def test_time_on_a_gpu_is_that_of_the_kernels_that_a_call_started():
    events = [
        ("user_annotation", "## Call CompiledFxGraph x ##", 0, 100, 1),
        ("cpu_op", "aten::mm", 1, 50, 2),
        ("cpu_op", "aten::inner", 2, 10, 3),
        ("cpu_op", "triton_poi_fused_addmm_relu_0", 60, 30, 4),
        *(("kernel", "on the device", 200, time, link) for time, link in [(7, 2), (1, 3), (2, 4)]),
    ]
    listed = [
        {
            "ph": "X",
            "cat": kind,
            "name": name,
            "ts": start,
            "dur": time,
            "args": {"External id": at},
        }
        for kind, name, start, time, at in events
    ]
    profile = json.dumps({"schemaVersion": 1, "traceEvents": listed}).encode()
    kernels = irdump.loads(TRITON, profile=profile).main.operations
    assert [kernel.seconds for kernel in kernels] == [8e-6, 2e-6]


@pytest.mark.parametrize("log", ["frames.log.gz", "frames.trace.log.gz"])
def test_passes_lists_frames_with_their_reasons(log):
    frames = irdump.passes(FX / log).frames
    assert [frame.name for frame in frames] == ["0/0", "1/0", "0/1", "1/1"]
    assert [len(frame.breaks) for frame in frames] == [1, 0, 1, 0]
    assert frames[0].breaks[0].startswith("compiled_networks.py:81: Failed to trace builtin")
    mismatch = "tensor 'x' size mismatch at index 0. expected 4, actual 6"
    assert [f.recompiled for f in frames] == [[], [], [f"0/0: {mismatch}"], [f"1/0: {mismatch}"]]
    report = json.loads(run("passes", FX / log, "--module", "0/1", "--format", "json").stdout)
    assert [entry["name"] for entry in report["passes"]] == [*frames[2].stages.values()]
    assert report["frames"][0]["recompiled"] == frames[2].recompiled


def test_log_of_reasons_alone():
    lines = unpacked("frames.log.gz").splitlines(keepends=True)
    log = b"".join(line for line in lines if b"__recompiles" in line or b"__graph_breaks" in line)
    assert [frame.stages for frame in irdump.passes(log).frames] == [{}] * 3
    with pytest.raises(irdump.ReadError, match="`irdump passes` lists"):
        irdump.loads(log)


@pytest.mark.parametrize(
    ("source", "is_recorded"),
    [(FOLDER, True), (FX / "training.trace.log.gz", True), (FX / "training.log.gz", False)],
)
@pytest.mark.parametrize(
    ("node", "kernel"),
    [
        ("normal", "cpp_fused_native_layer_norm_0, @0"),
        ("wide", "extern_kernels.addmm, @1"),
        ("gelu", "cpp_fused_gelu_1, @2"),
        ("linear_1", "extern_kernels.addmm, @3"),
        ("square", "cpp_fused_add_mean_pow_2, @4"),
    ],
)
def test_trace_ends_in_the_kernel(source, is_recorded, node, kernel):
    result = irdump.passes(source, trace=node)
    first, *_, last = result.history
    assert (first.name, last.what) == ("dynamo", "runs")
    assert f"{last.operation}, {last.detail}".startswith(kernel)
    assert result.is_sure == (is_recorded or "extern" in kernel)


def test_trace_keeps_to_its_own_layer():
    module = irdump.load(FX / "decoder.log.gz", dump="dynamo")
    kernels = irdump.load(FX / "decoder.log.gz", dump="kernels").main
    [product] = [
        op for op in module.main.operations if op.scope == ("layers.1", "attention", "out")
    ]
    name = module.main.operand(product.outputs[0]).name
    [last] = [
        e for e in irdump.passes(FX / "decoder.log.gz", trace=name).history if e.what == "runs"
    ]
    kernel = kernels.operation(int(last.detail.partition(",")[0][1:]))
    assert kernels.operand(kernel.inputs[0]).name == "layers.1.attention.out.bias"


@pytest.mark.parametrize("name", ["training.log.gz", "training.trace.log.gz", "control.log.gz"])
def test_damaged_stage(name):
    """Damage to a whole log seldom falls in the stage that is read."""
    log = unpacked(name).decode()
    for stage in compilations(open_source(FX / name))[0].stages[:7]:
        for seed in range(ROUNDS // 3):
            part = Random(seed).choice(stage.parts)
            broken = damaged(log[part.start : part.end].encode(), Random(f"{stage.number} {seed}"))
            data = log[: part.start].encode() + broken + log[part.end or len(log) :].encode()
            with suppress(irdump.UsageError):
                exercise(data, dump=stage.number)
    with warnings.catch_warnings(action="ignore"), suppress(irdump.ReadError, irdump.UsageError):
        irdump.passes(data, trace="*")


def test_damaged_profile():
    data = unpacked("training.profile.json.gz")
    for seed in range(ROUNDS):
        with suppress(irdump.ReadError):
            load_quietly(FX / "output_code.txt", profile=damaged(data, Random(seed)))


def test_library_call_does_not_run_the_nodes_that_only_made_its_arguments():
    # Inductor names in a call's comment what it was computed from through views.
    log = unpacked("training.log.gz")
    edited = log.replace(b"Source Nodes: [linear_1]", b"Source Nodes: [active, linear_1]")
    assert edited != log
    assert irdump.passes(edited, trace="gelu").history[-1].operation == "cpp_fused_gelu_1"


def test_log_that_ends_before_the_backward_pass_is_compiled():
    log = unpacked("training.log.gz")
    log = log[: log.rindex(b"\n", 0, log.rindex(b"TRACED GRAPH\n")) + 1]
    [post_grad] = [entry for entry in irdump.passes(log).passes if entry.name == "post_grad"]
    assert [change.partition(":")[0] for change in post_grad.changes] == ["only the forward pass"]
    with pytest.warns(irdump.IrdumpWarning, match="forward pass only"):
        irdump.loads(log, dump="kernels")


def test_fusion_leaves_fewer_nodes_and_nothing_falls_back():
    log = FX / "decoder.log.gz"
    counts = {entry.name: entry.operations for entry in irdump.passes(log).passes}
    assert counts["post_fusion"] < counts["pre_fusion"]
    assert not irdump.summarize(irdump.load(log, dump="post_fusion")).fallbacks


def test_list_of_frames_has_short_paths_and_each_break_once():
    log = unpacked("frames.log.gz").replace(b" compiled_networks.py", b" /home/me/net/net.py")
    report = run("passes", "-", input=log).stdout
    assert "frame 0/0  net.py:79" in report and "/home" not in report
    assert report.count("graph break: as in frame 0/0") == 1


def test_summary_counts_the_gradients_among_the_outputs():
    module = load_quietly(FX / "training.log.gz")
    count = sum(operand.gradient_of is not None for operand in module.main.operands)
    assert f"\noutput {count} gradients\n" in run("summary", FX / "training.log.gz").stdout


def test_trace_follows_a_line_that_also_makes_what_the_backward_pass_saves():
    history = irdump.passes(FX / "decoder.log.gz", trace="layer_norm").history
    assert [event.what for event in history] == ["present", *["lowered"] * 3, "runs"]
    assert "native_layer_norm" in history[-1].operation


def test_trace_may_follow_a_line_of_a_log():
    code, trace = FX / "output_code.txt", unpacked("training.profile.json.gz")
    assert load_quietly(code, profile=b"saved:\n" + trace) == load_quietly(code, profile=trace)
