"""Joining a profile to a graph: what is placed, what is left out, and what is refused."""

import json
import os
import shutil
import subprocess
import sys
import warnings
from itertools import permutations
from random import Random

import pytest

import irdump
from irdump.plugin.profiles import Profile, Timing
from irdump.transforms.annotation import annotate

from damage import damaged, exercise
from onnxruntime_truth import assert_profiled, read_truth
from support import FIXTURES, assert_round_trips, errors, load_quietly, parsed, run

FOLDER = FIXTURES / "onnxruntime"
ROUNDS = int(os.environ.get("IRDUMP_DAMAGE_ROUNDS", "6"))
RAN = ["control", "unnamed", "odd_names_v1_19", "fallback_webgpu"]
CHAIN = [
    'input %0: f32[batch,4] "x"',
    'parameter %1: f32[4,8] "w"',
    '%2 = @0_MatMul(%0, %1) named "m"',
    '%3 = @1_Relu(%2) named "r"',
    '%9 = @2_Tanh(%3) named "t"',
]

pytestmark = pytest.mark.filterwarnings("error::irdump.IrdumpWarning")


def profiled(model, profile):
    return irdump.load(FOLDER / model, profile=FOLDER / f"{profile}.profile.json")


def timing(name, *seconds, **facts):
    return Timing(name, dict(enumerate(seconds or [1.0])), **facts)


def joined(module, *timings, **facts):
    """The module with those timings, and the warnings."""
    told = []
    return annotate(module, Profile(timings, **facts), told.append), told


def times(graph):
    return {operation.id: operation.seconds for operation in graph.operations}


@pytest.mark.parametrize("name", RAN)
def test_graph_that_ran_agrees_with_the_runtime(name):
    module = profiled(f"{name}.optimized.onnx", name)
    assert_profiled(module, read_truth(FOLDER / f"{name}.profile.json"))
    assert not module.unplaced
    assert errors(module) == []
    assert_round_trips(module)


def test_ort_file_gets_the_same_times_as_the_onnx_file():
    def by_name(module):
        operations = [operation for graph in module.graphs for operation in graph.operations]
        return sorted((op.name, op.type, op.seconds or 0, op.step or 0) for op in operations)

    onnx, ort = profiled("control.optimized.onnx", "control"), profiled("control.ort", "control")
    assert by_name(ort) == by_name(onnx)


def test_loop_is_not_counted_twice():
    events = json.loads((FOLDER / "control.profile.json").read_text())
    first_run = events[: [event["name"] for event in events].index("model_run") + 1]
    profile = json.dumps(first_run).encode()
    module = irdump.load(FOLDER / "control.optimized.onnx", profile=profile)
    total = sum(op.seconds or 0 for graph in module.graphs for op in graph.operations)
    assert total == pytest.approx((56 + 340 + 34 + 6) / 1e6)  # The four nodes of the main graph.


def test_model_before_optimising_says_how_much_was_placed():
    with pytest.warns(irdump.IrdumpWarning, match="88% .* 8 of the 9 .*optimized_model_filepath"):
        module = profiled("unnamed.onnx", "unnamed")
    ran = profiled("unnamed.optimized.onnx", "unnamed").main
    by_result = {ran.operand(op.outputs[0]).name: op for op in ran.operations}
    timed = [operation for operation in module.main.operations if operation.seconds is not None]
    assert len(timed) == 8
    for operation in timed:
        assert (
            operation.seconds == by_result[module.main.operand(operation.outputs[0]).name].seconds
        )
    [fused] = [operation for operation in ran.operations if operation.name]
    assert irdump.summarize(module).unplaced_seconds == fused.seconds
    assert errors(module) == []


@pytest.mark.parametrize(
    ("profile", "unplaced"),
    [
        ("fallback_webgpu", "Transpose Conv Transpose MemcpyToHost MemcpyFromHost"),
        ("fallback_openvino", "OpenVINO-EP-subgraph_1 OpenVINO-EP-subgraph_2"),
    ],
)
def test_copies_and_partitions_that_the_model_lacks_are_kept(profile, unplaced):
    with pytest.warns(irdump.IrdumpWarning, match="not the graph that ran"):
        module = profiled("fallback.onnx", profile)
    assert [entry.type for entry in module.unplaced] == unplaced.split()
    assert "CPUExecutionProvider" not in {entry.backend for entry in module.unplaced}
    assert module.main.find("/det/Det")[0].backend == "CPUExecutionProvider"


@pytest.mark.parametrize(("model", "profile"), list(permutations(RAN, 2)))
def test_profile_of_another_model_is_refused(model, profile):
    with pytest.raises(irdump.ReadError, match=r"profile\.json: is not a profile of this model"):
        profiled(f"{model}.optimized.onnx", profile)


def test_same_names_at_other_places_are_another_model():
    timings = [timing("m", position=0), timing("other", position=1), timing("t", position=2)]
    with pytest.raises(irdump.ReadError, match='"other" where the model has Relu "r"'):
        joined(parsed(*CHAIN), *timings)


@pytest.mark.parametrize("inputs", [[(2, 5), (4, 8)], [(2, 4), (4, 16)], [(3, 5)]])
def test_same_names_with_other_sizes_are_another_model(inputs):
    first = timing("m", inputs=[("f32", shape) for shape in inputs])
    with pytest.raises(irdump.ReadError, match='"m" ran with a tensor'):
        joined(parsed(*CHAIN), first, timing("r"), timing("t"))


def test_stated_result_must_fit_unless_it_is_an_output():
    lines = [
        "input %0: f32[4]",
        '%1: f32[4] = @0_A(%0) named "a"',
        '%9: f32[4] = @1_B(%1) named "b"',
    ]
    other = [("f32", (7,))]
    assert joined(parsed(*lines), timing("a"), timing("b", outputs=other))[1] == []
    with pytest.raises(irdump.ReadError, match='"a" ran with a tensor'):
        joined(parsed(*lines), timing("a", outputs=other), timing("b"))


def test_median_is_over_the_runs_that_reached_it():
    assert timing("a", 9.0, 1.0, 2.0).median() == 2.0
    assert timing("a", 9.0, 1.0, 2.0, 3.0).median() == 2.5
    assert Timing("a", {2: 5.0}).median() == 5.0
    assert timing("a", 9.0, 5.0, 6.0).median(without=[Timing("b", {0: 8.0, 2: 2.0})]) == 4.0


def test_fusion_that_keeps_its_name_is_told():
    module, [warning] = joined(parsed(*CHAIN), timing("m", type="FusedMatMul"), timing("t"))
    assert "100% of the time" in warning
    assert "1 of its operations" in warning
    assert times(module.main) == {0: 1.0, 1: None, 2: 1.0}
    assert module.main.operations[0].notes == {"ran_as": "FusedMatMul"}


UNNAMED = ["input %0", "%1 = @0_Relu(%0)", "%2 = @1_Relu(%0)", "%9 = @2_Add(%1, %2)"]


def unnamed(kind, position, seconds):
    return timing(f"{kind}_{position}", seconds, type=kind, position=position, may_be_unnamed=True)


def test_unnamed_operations_go_by_position_where_nothing_was_rewritten():
    timings = [unnamed("Relu", 1, 1.0), unnamed("Relu", 0, 2.0), unnamed("Add", 2, 3.0)]
    module, _ = joined(parsed(*UNNAMED), *timings)
    assert [(op.id, op.step, op.seconds) for op in module.main.operations] == [
        (1, 0, 1.0),
        (0, 1, 2.0),
        (2, 2, 3.0),
    ]


def test_unnamed_operations_go_by_order_only_where_that_is_no_chance():
    timings = [unnamed("Relu", 4, 1.0), unnamed("Relu", 0, 2.0), unnamed("Add", 7, 3.0)]
    module, told = joined(parsed(*UNNAMED), *timings)
    assert (times(module.main), told) == ({0: 1.0, 1: 2.0, 2: 3.0}, [])
    module, [warning] = joined(parsed(*UNNAMED), *timings, is_sequential=False)
    assert times(module.main) == {0: None, 1: None, 2: 3.0}
    assert "cannot be told apart" in warning
    assert irdump.summarize(module).unplaced_seconds == 3.0


def test_branches_that_look_alike_leave_their_time_with_the_caller():
    branch = 'graph "{}" () -> (%0) {{\n%0 = @0_RandomUniform() named "draw"\n}}\n'
    choice = '%1 = @0_If(%0) graphs(else=a, then=b) named "if"'
    main = f'graph "main" (%0) -> (%1) {{\ninput %0\n{choice}\n}}\n'
    module = irdump.loads(main + branch.format("a") + branch.format("b"))
    module, _ = joined(module, timing("if", 5.0, subgraphs=[[timing("draw", 4.0)]]))
    assert list(map(times, module.graphs)) == [{0: 5.0}, {0: None}, {0: None}]
    assert "could not be placed" in module.main.operations[0].notes["time"]


def test_model_whose_operations_were_all_replaced_is_told_by_its_input():
    fused = timing("fused", position=3, inputs=[("f32", (2, 4))])
    module, [warning] = joined(parsed(*CHAIN), fused)
    assert warning.startswith("placed 0% of the time")
    assert irdump.summarize(module).unplaced_seconds == 1.0
    with pytest.raises(irdump.ReadError, match="the model has none of its operations"):
        joined(parsed(*CHAIN), fused._replace(inputs=[("f32", (2, 5))]))


def test_operation_that_ran_later_than_this_graph_needs_it_has_no_step():
    module, _ = joined(parsed(*CHAIN), timing("t"), timing("m"))
    assert [operation.step for operation in module.main.operations] == [None, None, 0]
    assert times(module.main) == {0: 1.0, 1: None, 2: 1.0}


def test_shapes_that_the_model_lacks_come_from_the_profile():
    rows, result = ("f32", (2, 4)), ("f32", (2, 8))
    original = parsed(*CHAIN)
    original.format = "onnx"
    timings = [timing(name, inputs=[result], outputs=[result]) for name in "mrt"]
    module, _ = joined(original, timings[0]._replace(inputs=[rows]), *timings[1:])
    assert [operand.shape for operand in module.main.operands] == [(2, 4), (4, 8), *[(2, 8)] * 3]
    assert irdump.summarize(module).macs == 2 * 4 * 8
    assert module.profiled_dimensions == {"batch": 2}
    assert original == irdump.loads(irdump.dumps(original)) != module
    assert original.main.operands[0].shape == ("batch", 4)


def test_only_the_inputs_get_shapes_in_a_model_before_optimising():
    first = timing("m", inputs=[("f32", (2, 4))], outputs=[("f32", (8, 2))])
    module, _ = joined(parsed(*CHAIN), first, timing("fused"))
    assert [operand.shape for operand in module.main.operands] == [(2, 4), (4, 8), *[None] * 3]


def test_dimension_that_changed_between_runs_stays_open():
    first = timing("m", inputs=[("f32", (None, 4))], outputs=[("f32", (None, 8))])
    module, _ = joined(parsed(*CHAIN), first, timing("r"), timing("t"))
    assert [module.main.operand(number).shape for number in (0, 2)] == [("batch", 4), (None, 8)]


def test_second_profile_replaces_the_first():
    module, _ = joined(parsed(*CHAIN), timing("m"), timing("r"), timing("gone"))
    module, _ = joined(module, timing("m", 2.0), timing("t", 3.0))
    assert times(module.main) == {0: 2.0, 1: None, 2: 3.0}
    assert not module.unplaced


@pytest.mark.parametrize("seed", range(30))
def test_each_time_of_a_random_run_lands_on_its_own_operation(seed):
    random = Random(seed)
    reads = [random.randrange(number + 1) for number in range(12)]
    lines = [f"%{number + 1} = @{number}_Relu(%{read})" for number, read in enumerate(reads)]
    order, ready = [], [number for number, read in enumerate(reads) if read == 0]
    while ready:
        order.append(ready.pop(random.randrange(len(ready))))
        ready += [number for number, read in enumerate(reads) if read == order[-1] + 1]
    ran = [number for number in order if seed % 2 or number == 0 or random.random() < 0.7]
    timings = [unnamed("Relu", number, float(number)) for number in ran]
    module, _ = joined(parsed("input %0", *lines), *timings)
    assert times(module.main) == {n: float(n) if n in ran else None for n in range(12)}
    assert [op.id for op in module.main.operations if op.step is not None] == ran
    assert errors(module) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"[1, 2]", "is no profile that irdump knows"),
        ((FOLDER / "fallback.onnx").read_bytes(), r"is a graph \(onnx\) and not a profile"),
        (b'[{"cat": "Session", "name": "model_loading_uri", "ts": 1}]', "holds no time"),
    ],
    ids=["empty", "other", "model", "never run"],
)
def test_file_that_is_no_profile_is_named(content, message):
    with pytest.raises(irdump.ReadError, match=message):
        irdump.load(FOLDER / "fallback.onnx", profile=content)


@pytest.mark.parametrize("command", ["dump", "summary", "outline", "check", "memory"])
def test_every_command_takes_a_profile(command):
    model = FOLDER / "fallback_webgpu.optimized.onnx"
    with warnings.catch_warnings(action="default"):
        result = run(command, model, "--profile", FOLDER / "fallback_webgpu.profile.json")
        assert result.exit_code == 0, result.output
        assert run(command, model, "--profile", FOLDER / "unnamed.profile.json").exit_code == 2


def test_loads_takes_a_profile():
    content, profile = (FOLDER / "control.ort").read_bytes(), FOLDER / "control.profile.json"
    assert irdump.loads(content, profile=profile) == profiled("control.ort", "control")


PLUGIN = """
from irdump.plugin.profiles import Profile, ProfileReader, Timing

def read(source):
    rows = map(str.split, source.text.splitlines()[1:])
    return Profile([Timing(name, {0: float(time)}, backend="npu") for name, time in rows])

READER = ProfileReader("my times", lambda source: source.head.startswith(b"times"), read)
"""


def test_reader_from_a_plugin(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(
        "[irdump.profiles]\nmine=mine:READER"
    )
    (tmp_path / "model").write_text(irdump.dumps(parsed(*CHAIN)))
    (tmp_path / "times").write_text("times\nm 0.5\nr 0.25\nt 0.125\n")
    command = [sys.executable, "-m", "irdump", "model", "--profile", "times"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert '@1_Relu(%2) on npu seconds 0.25 named "r"' in done.stdout


@pytest.mark.parametrize(
    ("model", "profile"),
    [
        ("onnxruntime/control.optimized.onnx", "onnxruntime/control.profile.json"),
        ("onnxruntime/control.ort", "onnxruntime/control.profile.json"),
        ("onnxruntime/unnamed.onnx", "onnxruntime/unnamed.profile.json"),
        ("tensorrt/engine.layers.json", "tensorrt/engine.profile.json"),
        ("tensorrt/engine.layers.json", "tensorrt/engine.log"),
    ],
)
def test_damage_to_the_profile_or_its_model(model, profile, tmp_path):
    paths = [tmp_path / "model", tmp_path / "profile"]
    assert load_quietly(FIXTURES / model, profile=FIXTURES / profile)
    for seed in range(ROUNDS * 2):
        for path, name in zip(paths, (model, profile), strict=True):
            shutil.copyfile(FIXTURES / name, path)
        victim = paths[seed % 3 > 0]
        victim.write_bytes(damaged(victim.read_bytes(), Random(f"{profile} {seed}")))
        exercise(paths[0], profile=paths[1])


def generated(**options):
    return irdump.load(
        FOLDER / "generate.onnx", profile=FOLDER / "generate.profile.json", **options
    )


def test_runs_at_different_sizes_are_never_mixed():
    events = json.loads((FOLDER / "generate.profile.json").read_text())
    products = [event["dur"] / 1e6 for event in events if event["name"] == "up_kernel_time"]
    prefill, steps = generated(), generated(runs=2)
    assert prefill.main.operations[0].seconds == products[0]
    assert steps.main.operations[0].seconds == sorted(products[1:])[2]
    assert [irdump.summarize(each).macs for each in (prefill, steps)] == [20000 * 1024, 1024]
    groups = [(group.sizes, group.runs, group.is_shown) for group in steps.run_groups]
    assert groups == [("seq=20000", 1, False), ("seq=1", 5, True)]
    total = sum(event["dur"] for event in events if event["cat"] == "Node") / 1e6
    assert sum(group.seconds for group in steps.run_groups) == pytest.approx(total)
    assert_round_trips(steps)
    with pytest.raises(irdump.UsageError, match="has 2 groups"):
        generated(runs=3)


def test_profile_alone_has_its_groups_too():
    module = irdump.load(FOLDER / "generate.profile.json", runs=2)
    assert times(module.main) == times(generated(runs=2).main)
    assert module.run_groups[1].sizes == 'f32[1,32] into "up"'


def test_runs_that_differ_only_inside_a_branch_are_apart():
    events = []
    for start, size in ((0, 8), (100, 2), (200, 8)):
        inner = {"op_name": "Neg", "input_type_shape": [{"float": [size]}]}
        for depth, (name, args) in enumerate(
            [
                ("neg_kernel_time", inner),
                ("SequentialExecutor::Execute", None),
                ("if_kernel_time", {"op_name": "If"}),
                ("SequentialExecutor::Execute", None),
                ("model_run", None),
            ]
        ):
            event = {"cat": "Node" if args else "Session", "name": name, "args": args or {}}
            events.append(event | {"ts": start + 10 - depth, "dur": size + 2 * depth})
    groups = irdump.loads(json.dumps(events)).run_groups
    assert [(group.sizes, group.runs) for group in groups] == [
        ('f32[8] into "neg"', 2),
        ('f32[2] into "neg"', 1),
    ]


def test_slower_compares_runs_of_one_size():
    model, profile = FOLDER / "generate.onnx", FOLDER / "generate.profile.json"
    command = "diff", model, model, "--profile", profile, "--slower"
    for side in "ab":
        heading, sizes = run(*command, f"--runs-{side}", "2").stdout.splitlines()[:2]
        assert (heading.endswith("1.00 x"), sizes.startswith("sizes: seq=1;")) == (True, True)
    assert "seq=20000 -> seq=1" in run(*command, "--runs-a", "1", "--runs-b", "2").stdout


def stack(depth, is_named):
    lines = ['input %0: f32[1,4] "x"', 'parameter %50: f32[4,4] "w"']
    for at in range(depth):
        name = f' named "/layer.{at}/MatMul"' if is_named else ""
        lines.append(f"%{at + 1} = @{at}_MatMul(%{at}, %50){name}")
    timings = [
        timing(
            f"/layer.{at}/MatMul" if is_named else f"MatMul_{at}",
            type="MatMul",
            position=at,
            may_be_unnamed=not is_named,
        )
        for at in range(depth)
    ]
    return parsed(*lines, signature=f"(%0) -> (%{depth})"), timings


@pytest.mark.parametrize("is_named", [True, False])
def test_profile_of_a_sibling_with_other_layers_is_refused(is_named):
    (short, short_timings), (long, long_timings) = stack(2, is_named), stack(4, is_named)
    with pytest.raises(irdump.ReadError, match=r'the model has no "(layer.2|MatMul_2)"'):
        joined(short, *long_timings)
    with pytest.raises(irdump.ReadError, match=r"it ends before .* \(@2\)"):
        joined(long, *short_timings)
    cut_short, _ = joined(long, *short_timings, is_whole=False)
    assert list(times(cut_short.main).values()) == [1.0, 1.0, None, None]


def test_what_a_runtime_makes_of_the_last_layer_is_no_sibling():
    module, timings = stack(3, is_named=True)
    made = timing("/layer.2/MatMul/Fused", position=3), timing("Memcpy_token_7", position=4)
    assert len(joined(module, *timings[:2], *made)[0].unplaced) == 2
