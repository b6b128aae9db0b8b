"""Models that were exported again, options that must compose, and goldens of the first release."""

import difflib
import json

import pytest

import irdump
from irdump import Operand
from irdump.model import UnplacedTime
from irdump.operators.made_up import is_made_up

from random_graphs import with_operation_inserted
from support import FIXTURES, parsed, run

PAIRS = FIXTURES / "compare"


def load(name):
    return irdump.load(PAIRS / name, digests=True)


def counts(a, b, **options):
    return [(change.kind, change.count) for change in irdump.diff(a, b, **options).changes]


def changed_lines(a, b, **options):
    texts = (irdump.dumps(irdump.canonical(side, **options)).splitlines() for side in (a, b))
    return [line for line in difflib.unified_diff(*texts, n=0) if line[0] in "+-"][2:]


@pytest.mark.parametrize("ignore", [(), "weights"])
def test_one_clamp_added_and_exported_again_is_one_change(ignore):
    a, b = load("reexport_a.onnx"), load("reexport_b.onnx")
    (change,) = irdump.diff(a, b, ignore=ignore).changes
    assert (change.kind, change.count, change.after) == ("added", 1, ["Clip"])
    assert len(changed_lines(a, b, ignore=ignore)) == 7


@pytest.mark.parametrize("kind", ["Add", "Mul", "Sigmoid"])
def test_insertion_beside_its_like_in_a_stack_of_nameless_layers(kind):
    a = irdump.load(PAIRS / "reexport_a.onnx")
    for operation in a.main.operations[:18]:
        b = with_operation_inserted(a, operation.outputs[0], kind)
        if kind != "Sigmoid":
            b.main.operands.append(Operand(999, "val_99", "f32", (), "parameter", value=3.0))
            max(b.main.operations, key=lambda found: found.id).inputs.append(999)
        assert counts(a, b) == [("added", 1)], operation.id
        assert len(changed_lines(a, b)) < 20, operation.id


def test_layers_renumbered_by_an_insertion_pair_by_structure():
    def stack(*kinds):
        lines = ["input %0"]
        for at, kind in enumerate(kinds):
            lines += [f'parameter %{50 + at}: f32[2,2] "{at}.weight"'] * (kind == "Dense")
            lines.append(f"%{at + 1} = {kind}(%{at}{f', %{50 + at}' * (kind == 'Dense')})")
        return parsed(*lines, signature=f"(%0) -> (%{len(kinds)})")

    layers = ("Dense", "Relu") * 4
    found = irdump.diff(stack(*layers), stack("Tanh", "Exp", *layers)).changes
    assert [(change.field, change.count) for change in found] == [(None, 1), ("name", 4)]


@pytest.mark.parametrize(
    "name",
    ["812", "val_7", "onnx::MatMul_812", "add_3", "linear", "linear_2_min", "arith.constant4"],
)
def test_counter_is_no_name_but_its_weight_still_counts(name):
    def model(name, digest):
        return parsed("input %0", f'parameter %1 "{name}" digest "{digest}"', "%9 = Mul(%0, %1)")

    assert counts(model(name, "aa"), model("val_1", "aa")) == []
    assert changed_lines(model(name, "aa"), model("val_1", "aa")) == []
    assert counts(model(name, "aa"), model("val_1", "bb")) == [("changed", 1)]
    assert f"{name} -> weight" in str(
        irdump.diff(model(name, "aa"), model("weight", "aa"))
    ).replace('"', "")


@pytest.mark.parametrize("name", ["weight_2", "fc1.bias", "layers.3", "output_0", "mean", "w1"])
def test_name_that_someone_chose_counts(name):
    assert not is_made_up(name)


@pytest.mark.parametrize(
    ("a", "b", "options", "status"),
    [
        ("unk_a.onnx", "unk_b.onnx", [], 0),
        ("fold_a.onnx", "fold_op.onnx", ["--fold-constants"], 1),
        ("fold_a.onnx", "fold_weight.onnx", ["--fold-constants"], 1),
        ("fold_a.onnx", "fold_renamed.onnx", ["--fold-constants"], 0),
        ("fold_a.onnx", "fold_op.onnx", ["--fold-constants", "--ignore", "weights"], 1),
        ("fold_a.onnx", "fold_weight.onnx", ["--fold-constants", "--ignore", "weights"], 0),
        ("flat_a.json", "flat_b.json", ["--flatten"], 0),
        ("dep_a.json", "dep_b.json", ["--flatten"], 1),
        ("dim.onnx", "dimfixed.onnx", ["--dim", "n=6"], 0),
        ("dimfixed.onnx", "dim.onnx", ["--dim", "n=6"], 0),
        ("dim.onnx", "dimfixed.onnx", ["--dim", "m=6"], 2),
    ],
)
def test_options_compose(a, b, options, status):
    assert run("diff", PAIRS / a, PAIRS / b, *options).exit_code == status


def test_folded_weight_without_a_digest_is_said_to_be_uncompared():
    def folded(kind, digest):
        weight = f"parameter %1: f32[99] {digest}"
        return irdump.fold_constants(
            parsed("input %0", weight, f"%2 = {kind}(%1)", "%9 = Add(%0, %2)")
        )

    result = irdump.diff(folded("Neg", ""), folded("Neg", 'digest "aa"'))
    assert (result.equal, result.weights_not_compared) == (True, 1)
    assert not irdump.diff(folded("Neg", ""), folded("Abs", "")).equal


def test_selections_of_equal_graphs_have_the_same_canonical_bytes():
    a, b = (run(PAIRS / f"sel_{side}.onnx", "--op", "Sub", "--canonical").stdout for side in "ab")
    assert a == b
    assert "Sub(%~in0, %~in1)" in a


def test_selection_equals_its_own_text():
    part = irdump.select(load("sel_b.onnx"), op="Sub")
    assert irdump.diff(irdump.loads(irdump.dumps(part)), part).equal


@pytest.mark.parametrize("golden", sorted(PAIRS.glob("release/*")), ids=lambda path: path.name)
def test_golden_of_the_first_release_passes(golden):
    source = golden.name.removesuffix(".txt").removesuffix(".no_weights").replace("-", "/")
    ignore = ["weights"] if "no_weights" in golden.name else []
    module = irdump.load(FIXTURES / source, digests=True)
    assert irdump.diff(irdump.load(golden), module, ignore=ignore).equal


def test_goldens_of_rewrites_from_the_first_release_pass(ir_regression, tmp_path):
    rewritten = {
        "fold_a": irdump.fold_constants(load("fold_a.onnx")),
        "sel_b": irdump.select(load("sel_b.onnx"), op="Sub"),
    }
    for name, module in rewritten.items():
        (golden := tmp_path / f"{name}.txt").write_bytes(
            (PAIRS / f"{name}.release.txt").read_bytes()
        )
        ir_regression.check(module, ignore=[], fullpath=golden)


def layers(activation):
    lines = [f"%{at + 1} = {('Dense', activation)[at % 2]}(%{at})" for at in range(8)]
    module = parsed("input %0", *lines, signature="(%0) -> (%8)")
    for at, operation in enumerate(module.main.operations):
        operation.scope, operation.location = (f"layer.{at // 2}", "mlp"), f"model.py:{7 + at % 2}"
        operation.seconds = 0.001
    return module


def test_change_in_every_layer_is_told_once_with_its_place(tmp_path):
    result = irdump.diff(layers("Relu"), layers("Gelu"))
    assert result.text().splitlines()[:2] == [
        "changed   4 x Relu type: Relu -> Gelu",
        "    in layer.{0..3}/mlp at model.py:8",
    ]
    assert "    in layer.2/mlp at model.py:8\n" in result.text(each=True)
    assert len(repr(result)) < 600
    for name in ("Relu", "Gelu"):
        irdump.dump(layers(name), tmp_path / f"{name}.json")
    report = json.loads(
        run("diff", tmp_path / "Relu.json", tmp_path / "Gelu.json", "-f", "json").stdout
    )
    (change,) = report["changes"]
    assert (change["scopes"], change["locations"]) == (["layer.{0..3}/mlp"], ["model.py:8"])
    assert change["occurrences"][3]["b"]["scope"] == "layer.3/mlp"


def test_what_got_slower(tmp_path):
    a = layers("Relu")
    b = with_operation_inserted(layers("Relu"), 2, "Copy")
    b.main.operation(4).seconds, b.main.operation(0).seconds = 0.004, 0.0005
    b.main.operation(8).seconds = 0.002
    times = irdump.diff_times(a, b)
    rows = [(row.name, row.before, row.after) for row in times.operations]
    assert rows[:2] == [("Dense", 0.001, 0.004), ("Copy", None, 0.002)]
    assert rows[-1] == ("Dense", 0.001, 0.0005)
    assert sum(row.gain for row in times.operations) == pytest.approx(times.after - times.before)
    assert (times.blocks[0].name, times.blocks[0].gain) == ("layer.2", pytest.approx(0.003))
    irdump.dump(a, tmp_path / "a.json")
    irdump.dump(b, tmp_path / "b.json")
    command = ("diff", tmp_path / "a.json", tmp_path / "b.json", "--slower")
    assert run(*command).stdout.splitlines()[3].endswith("@4 layer.2/mlp model.py:7")
    assert json.loads(run(*command, "-f", "json").stdout)["operations"][0]["b"]["operations"] == [4]
    with pytest.raises(irdump.UsageError, match="second model has no times"):
        irdump.diff_times(a, parsed("input %0", "%9 = Relu(%0)"))


def timed_chain(steps):
    lines = [f"%{at + 1} = {type}(%{at}) seconds {time}" for at, (type, time) in enumerate(steps)]
    return parsed("input %0", *lines, signature=f"(%0) -> (%{len(steps)})")


def slower_rows(a, b, folder):
    for name, module in (("a.json", a), ("b.json", b)):
        irdump.dump(module, folder / name)
    report = run("diff", folder / "a.json", folder / "b.json", "--slower").stdout
    return [row.split("  ")[0] for row in report.split("\n\n")[1].splitlines()[1:]]


def test_a_network_that_was_rewritten_whole_is_told_by_type(tmp_path):
    fast = timed_chain([("Reorder", 0.001), *[("blocked.Conv", 0.01)] * 20, ("Reshape", 1e-6)])
    slow = timed_chain([*[("Conv", 0.02), ("Relu", 0.001)] * 20, ("Reshape", 2e-6)])
    assert slower_rows(fast, slow, tmp_path) == [
        "{20 blocked.Conv} -> {20 Conv}",
        "{20 Relu}",
        "and 2 more; see --each",
    ]
    times = irdump.diff_times(fast, slow)
    assert sum(row.gain for row in times.operations) == pytest.approx(times.after - times.before)


def test_a_small_loss_in_every_layer_outweighs_one_larger_loss(tmp_path):
    before = timed_chain([("Norm", 0.001)] * 12 + [("Head", 0.001)])
    after = timed_chain([("Norm", 0.002)] * 12 + [("Head", 0.004)])
    assert slower_rows(before, after, tmp_path) == ["12 x Norm", "Head"]


def test_time_that_was_not_placed_is_compared_too():
    a, b = (timed_chain([("Conv", 0.5), ("Relu", 0.25)]) for _ in "ab")
    b.main.operations[0].seconds = None
    b.unplaced = [UnplacedTime(0.75, "Conv"), UnplacedTime(2.0, "Memcpy")]
    times = irdump.diff_times(a, b)
    rows = [(row.name, row.gain) for row in times.operations]
    assert (times.after, rows) == (3.0, [("Memcpy", 2.0), ("Conv", 0.25), ("Relu", 0.0)])


def test_wording_of_a_compilers_passes():
    def between(first, second):
        files = [next(FIXTURES.glob(f"passes/xla/*.{number}.*")) for number in (first, second)]
        return run("diff", *files).stdout

    assert "-> {4 fusion}" in between("0041", "0042")
    assert "- graph" not in between("0045", "0046")
    calls = "input %0\n%1 = F(%0) graphs(call=f)\n%2 = F(%1) graphs(call={})"
    main = 'graph "main" (%0) -> (%2) {{\n' + calls + "\n}}\n"
    callee = 'graph "{}" (%0) -> (%1) {{\ninput %0\n%1 = Neg(%0)\n}}\n'
    shared = main.format("f") + callee.format("f")
    cloned = main.format("g") + callee.format("f") + callee.format("g")
    assert "no difference; 2 -> 3 graphs" in str(irdump.diff(*map(irdump.loads, (shared, cloned))))
