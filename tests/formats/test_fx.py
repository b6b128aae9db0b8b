"""FX graphs, held to what torch's own objects said when they were recorded."""

import gzip
import json
import re
import warnings
from functools import cache
from itertools import zip_longest

import pytest
from hypothesis import given
from hypothesis import strategies as st

import irdump
from irdump.api.reading import open_source
from irdump.errors import SeveralGraphsError
from irdump.formats.fx.frames import compilations
from irdump.formats.fx.literals import arguments
from irdump.formats.fx.tensors import annotated

from fx_facts import disagreements
from support import FIXTURES, errors, lines_of, load_quietly, run

FX = FIXTURES / "fx"
FOLDER = FX / "torch_compile_debug"


@cache
def truth(case):
    return json.loads(gzip.decompress((FX / f"{case}.truth.json.gz").read_bytes()))


def graph_of(*body, inputs='x: "f32[4, 8]"'):
    lines = ["class GraphModule(torch.nn.Module):", f"    def forward(self, {inputs}):"]
    return irdump.loads("\n".join([*lines, *(f"        {line}" for line in body), ""]), "fx")


@pytest.mark.parametrize("case", ["step", "training", "decoder", "frames", "control"])
def test_each_graph_of_a_log_is_the_live_one(case):
    path = next(FX.glob(f"{case}.log*"))
    stages = [stage for frame in compilations(open_source(path)) for stage in frame.stages]
    graphs = [stage for stage in stages if stage.name in ("dynamo", "joint", "aot", "post_grad")]
    parts = [part for stage in graphs for part in stage.parts]
    parts.sort(key=lambda part: part.start)
    for part, (title, facts) in zip(parts, truth(case)["graphs"], strict=True):
        text = part.text()
        assert title in text
        assert disagreements(facts, irdump.loads(text)) == [], title


def test_printed_program_and_its_nodes_are_the_live_ones():
    [(_, facts)] = truth("printed")["graphs"]
    assert disagreements(facts, irdump.load(FX / "exported.txt"), has_strides=False) == []
    assert disagreements(facts, irdump.load(FX / "nodes.txt"), has_types=False) == []


def test_witness_notices_another_graph():
    [(_, facts)] = truth("printed")["graphs"]
    text = (FX / "exported.txt").read_text().replace("dim(max_pool2d,", "dim(relu_,")
    assert len(disagreements(facts, irdump.loads(text), has_strides=False)) == 1


def test_printed_program_equals_its_archive():
    printed, saved = irdump.load(FX / "exported.txt"), irdump.load(FX / "exported.pt2")
    result = irdump.diff(printed, saved)
    assert result.equal, result.text()
    assert result.weights_not_compared == 9
    edited = irdump.loads((FX / "exported.txt").read_text().replace("1e-05", "0.001"))
    assert [change.field for change in irdump.diff(edited, saved).changes] == ["attrs.eps"]


@pytest.mark.parametrize(
    ("path", "stage"),
    [
        *(("training.log.gz", stage) for stage in ("joint", "aot", "post_grad", "kernels")),
        *(("decoder.log.gz", stage) for stage in ("joint", "aot", "post_grad", "kernels")),
        *(("training.trace.log.gz", stage) for stage in ("joint", "aot", "kernels")),
        ("step.log", "aot"),
    ],
)
def test_step_costs_and_saves_what_torch_does(path, stage):
    facts, module = truth(path.partition(".")[0]), irdump.load(FX / path, dump=stage)
    assert 2 * irdump.summarize(module).macs == facts["flops"]
    assert sorted(saved.bytes for saved in irdump.memory(module).graphs[0].saved) == facts["saved"]
    assert {operation.phase for operation in module.main.operations} == {"forward", "backward"}
    for gradient in (o for o in module.main.operands if o.gradient_of is not None):
        assert gradient.shape == module.main.operand(gradient.gradient_of).shape
    weights = {operand.id for operand in module.main.operands if operand.role == "parameter"}
    assert {operand.gradient_of for operand in module.main.operands} == {None, *weights}
    assert irdump.check(module) == []


def test_saved_tensors_name_the_line_that_made_them():
    source = (FIXTURES.parent / "tests/helpers/compiled_networks.py").read_text().split("\n")
    module = irdump.load(FX / "step.log", dump="aot")
    lines = {
        module.main.operand(saved.operand).name: source[int(saved.location.split(":")[1]) - 1]
        for saved in irdump.memory(module).graphs[0].saved
        if saved.location
    }
    assert "functional.gelu" in lines["gelu"]
    assert "self.up" in lines["addmm"]
    assert "self.norm" in lines["getitem"]


@pytest.mark.parametrize("stage", ["dynamo", "aot", "post_grad", "kernels"])
def test_log_trace_and_folder_hold_the_same(stage):
    log, trace = (irdump.load(FX / f"training{n}.log.gz", dump=stage) for n in ("", ".trace"))
    assert irdump.diff(log, trace).equal
    folder = irdump.load(FOLDER, dump=stage)
    assert {change.field for change in irdump.diff(log, folder).changes} <= {"strides"}


@pytest.mark.parametrize("inside", ["run", "run/torchinductor"])
def test_any_folder_on_the_way_down_opens(inside):
    assert irdump.summarize(load_quietly(FOLDER / inside)).macs == 12288


def test_folder_of_a_trace_opens(tmp_path):
    log = gzip.decompress((FX / "training.trace.log.gz").read_bytes())
    (tmp_path / "dedicated_log_torch_trace_x.log").write_bytes(log)
    assert irdump.summarize(load_quietly(tmp_path)).macs == 12288


def test_without_dynamos_graph_the_weights_are_still_known():
    lines = (FX / "step.log").read_text().splitlines(keepends=True)
    module = irdump.loads("".join(line for line in lines if "__graph_code" not in line))
    roles = [operand.role for operand in module.main.operands[:7]]
    assert roles == ["parameter", "parameter", "input", *["parameter"] * 4]


def test_saved_values_pair_by_position_where_a_pass_renamed_them():
    forward, mark, backward = (FX / "step.log").read_text().partition("Backward graph")
    renamed = re.sub(r"(?<![.\w])gelu\b", "other", forward.partition("Forward graph")[2])
    text = f"{forward.partition('Forward graph')[0]}Forward graph{renamed}{mark}{backward}"
    original = irdump.load(FX / "step.log", dump="aot")
    assert irdump.diff(irdump.loads(text, dump="aot"), original).equal


def test_each_layers_products_lie_in_its_scope():
    # Forward, and the gradients of the input and of the weight, for 12 tokens.
    module = irdump.load(FX / "decoder.log.gz", dump="aot")
    for scope, weights in [("layers.1.attention.qkv", 16 * 48), ("layers.0.mlp.up", 16 * 32)]:
        assert irdump.summarize(irdump.select(module, scope=scope)).macs == 3 * 12 * weights
    dynamo = irdump.load(FX / "decoder.log.gz", dump="dynamo").main
    scopes = [op.scope for op in dynamo.operations if "attention" in op.type]
    assert scopes == [("layers.0", "attention"), ("layers.1", "attention")]


def test_dynamic_size_is_bound_like_any_other():
    module = irdump.load(FX / "frames.log.gz", dump="0/1:aot")
    assert irdump.check(module) == []
    assert irdump.summarize(irdump.bind_dimensions(module, {"s77": 6})).macs == 6 * 8 * 8


@pytest.mark.parametrize("stage", ["dynamo", "aot", "kernels"])
def test_branches_and_loops_are_subgraphs(stage):
    module = irdump.load(FX / "control.log.gz", dump=stage)
    roles = {op.type: set(op.subgraphs) for op in module.main.operations if op.subgraphs}
    assert roles["higher_order.cond"] == {"then", "else"}
    assert roles["higher_order.while_loop"] == {"cond", "body"}
    assert irdump.summarize(module).macs == 2 * 4 * 8 * 8
    assert irdump.memory(module).graphs[0].unsized == 0


def test_ranks_whose_lines_alternate_are_told_apart():
    lines = (FX / "ranks.log").read_text().splitlines(keepends=True)
    ranks = [[line for line in lines if line.startswith(f"[rank{rank}]")] for rank in (0, 1)]
    mixed = [line for pair in zip_longest(*ranks, fillvalue="") for line in (*pair, "step 1\n")]
    text = "".join(f"2026-04-12T10:00:{at % 60:02}.1Z {line}" for at, line in enumerate(mixed))
    for rank in (0, 1):
        module = irdump.loads(text, dump=f"rank{rank}:aot")
        assert module == irdump.load(FX / "ranks.log", dump=f"rank{rank}:aot")
        assert irdump.summarize(module).macs == (2 + rank) * 2 * 16 * 32


@pytest.mark.parametrize(
    "older",
    [
        lambda line: line.replace("    # File", "     # File"),
        lambda line: line.rstrip(),
        lambda line: re.sub(
            r"^\S+ \S+ \d+ \S+ (\S+) \[(\w+)\]",
            r"[2023-10-10 10:00:00,123] \1 torch.x.\2: [INFO]",
            line,
        ),
    ],
    ids=["comments indented further", "no spaces at line ends", "prefix of torch 2.1"],
)
def test_other_ways_to_write_a_log(older):
    text = "\n".join(map(older, (FX / "step.log").read_text().split("\n")))
    assert irdump.loads(text, dump="aot") == irdump.load(FX / "step.log", dump="aot")


def test_log_of_many_graphs_opens_with_their_list():
    result = run(FX / "frames.log.gz")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "  19 dynamo, 20 aot, 21 post_grad" in result.stdout
    for command in (["summary"], ["dump", "--format", "json"], ["dump", "--dump", "aot"]):
        refused = run(*command, FX / "frames.log.gz")
        assert (refused.exit_code, refused.stdout) == (2, "")
        assert "frame 1/1" in refused.stderr
    with pytest.raises(SeveralGraphsError):
        irdump.load(FX / "frames.log.gz")


def test_dump_is_a_number_a_frame_or_a_stage():
    modules = [irdump.load(FX / "frames.log.gz", dump=name) for name in (20, "1/1", "1/1:aot")]
    assert [module.notes for module in modules] == [{"frame": "1/1", "stage": "aot"}] * 3
    with pytest.raises(irdump.UsageError, match='no graph is "25"'):
        irdump.load(FX / "frames.log.gz", dump=25)
    with pytest.warns(irdump.IrdumpWarning, match="this is aot"):
        irdump.load(FX / "step.log")


def test_attempt_that_dynamo_gave_up_is_set_aside():
    log = (FX / "step.log").read_text()
    first = log.partition("aot_config id")[0].rpartition("\n")[0]
    [frame] = irdump.passes(f"{first}\n{log.replace('[0/0]', '[0/0_1]')}".encode()).frames
    assert list(frame.stages.values()) == ["dynamo", "aot", "dynamo.abandoned"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("1 - x", "aten.rsub.Scalar(%0) {other=1}"),
        ("2 * x", "aten.mul.Tensor(%0) {other=2}"),
        ("x > -inf", "aten.gt.Scalar(%0) {other=-inf}"),
        ("~x", "aten.bitwise_not.default(%0)"),
        ("x.view(2, -1)", "aten.view.default(%0) {size=[2, -1]}"),
        ("x.half()", "aten.to.dtype(%0) {dtype=f16}"),
        ("x.T", "aten.numpy_T.default(%0)"),
        ("x.sum(axis = 1)", "aten.sum.dim_IntList(%0) {dim=[1]}"),
        (
            "torch.functional.einsum('ij,kj', x, x)",
            'aten.einsum.default(%0, %0) {equation="ij,kj"}',
        ),
        (
            "torch.nn.functional.dropout(x, 0.1, False, False)",
            "aten.dropout.default(%0) {p=0.1, train=false}",
        ),
        ("torch.nn.functional.silu(x, inplace = True)", "aten.silu_.default(%0), %1 updates %0"),
        ("torch.linalg.norm(x)", "aten.linalg_norm.default(%0)"),
        (
            "torch.ops.mine.op.default(x, 'a, (b', k = {'z': None})",
            'mine.op.default(%0) {arg1="a, (b", k={z=none}}',
        ),
        (
            "torch.ops.aten.index.Tensor(x, [None, x])",
            "aten.index.Tensor(%0, %0) {indices=[none, $1]}",
        ),
    ],
)
def test_python_is_given_as_the_aten_operator(code, expected):
    module = graph_of(f'y: "f32[4, 8]" = {code};  x = None', "return (y,)")
    assert lines_of(module)[-1].partition("@0_")[2] == expected


def test_index_is_a_view_unless_it_gathers():
    def peak(index):
        module = graph_of(f'y: "f32[2, 8]" = x[{index}];  x = None', "return (y,)")
        return irdump.memory(module).graphs[0].peak_bytes

    assert (peak("slice(None, 2, None)"), peak("[0, 1]")) == (128, 128 + 64)


def test_unknown_product_is_not_counted_as_free():
    module = graph_of('y: "f32[4, 4]" = torch.linalg.multi_dot([x, x])', "return (y,)")
    assert irdump.summarize(module).macs is None


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("f32[s0, s1, 8][8*s1, 8, 1]cuda:0", ("f32", ("s0", "s1", 8), None, "cuda:0")),
        ("b8[2, s0 + 1][Max(1, s0 + 1), 1]cpu", ("bool", (2, "s0+1"), None, None)),
        ("bf16[((s0 - 1)//2) + 1, 4][1, s0]cpu", ("bf16", ("(s0-1)//2+1", 4), (1, "s0"), None)),
        ("DTensor(f16[8][1]cpu, S(0))", ("f16", (8,), None, None)),
        ("Sym(u0 >= 0)", ("bool", (), None, None)),
        ("Sym(zuf0)", ("f64", (), None, None)),
    ],
)
def test_types(annotation, expected):
    assert annotated(annotation)[:4] == expected


LITERALS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | st.text(" ,=:'\"()[]{}\\<>ab\n"),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(LITERALS, max_size=3), LITERALS)
def test_what_python_prints_reads_back(positional, keyword):
    text = ", ".join([*map(repr, positional), f"key = {keyword!r}"])
    assert arguments(text, {}, pytest.fail) == (positional, {"key": keyword})


def test_nothing_is_run(tmp_path):
    mark = tmp_path / "mark"
    call = f"open('{mark}', 'w')"
    with warnings.catch_warnings(action="ignore"):
        assert graph_of(f'y: "f32[{call}]" = {call}', "return (y,)").main.operations
        code = (FX / "output_code.txt").read_text().replace("args.clear()", call)
        assert irdump.loads(code).main.operations
    assert not mark.exists()


def test_source_of_a_model_is_not_taken_for_a_graph():
    with pytest.raises(irdump.ReadError, match="no format"):
        irdump.loads("class Net(torch.nn.Module):\n    def forward(self, x):\n        return x\n")


def test_fault_is_told_with_its_line_in_the_log():
    lines = (FX / "step.log").read_text().split("\n")
    at = next(at for at, line in enumerate(lines) if "gelu_backward.default" in line)
    lines[at] = lines[at].replace("default(", "default([")
    with pytest.raises(irdump.ReadError, match=f"line {at + 1}: leaves a bracket open"):
        irdump.loads("\n".join(lines), dump="aot")
    with pytest.raises(irdump.ReadError, match="may be cut short"):
        irdump.loads("\n".join(lines[:at]), dump="aot")


def test_fault_in_one_stage_does_not_bring_up_another():
    log = (FX / "step.log").read_text().replace("gelu_backward.default(", "gelu_backward.default([")
    with pytest.raises(irdump.ReadError, match="bracket"), warnings.catch_warnings(action="ignore"):
        irdump.loads(log)


def test_broken_graph_prints():
    with pytest.warns(irdump.IrdumpWarning, match='uses "z"'):
        module = graph_of('y: "f32[4, 8]" = torch.ops.aten.add.Tensor(x, z)', "return (y,)")
    assert errors(module)


@pytest.mark.parametrize(
    "name", ["step.log", "exported.txt", "ir_post_fusion.txt", "output_code.txt"]
)
def test_lines_that_a_terminal_has_padded_read_the_same(name):
    text = (FX / name).read_text(encoding="utf-8")
    assert irdump.loads(text.replace("\n", "  \n")) == irdump.loads(text)
