import json
import shutil
from random import Random

import pytest

import irdump

from support import FIXTURES, load_quietly, parsed, run

XLA = FIXTURES / "passes/xla"
LOG = FIXTURES / "passes/tosa.log"


def function(name, *operations, indent=""):
    lines = [f"func.func @{name}(%v0: f32) -> f32 {{"]
    lines += [f"  %v{at + 1} = {kind} %v{at} : f32" for at, kind in enumerate(operations)]
    lines += [f"  return %v{len(operations)} : f32", "}"]
    return "".join(f"{indent}{line}\n" for line in lines)


def module(**functions):
    bodies = (function(name, *kinds, indent="  ") for name, kinds in functions.items())
    return f"module {{\n{''.join(bodies)}}}\n"


def log(*dumps):
    return "".join(
        f"// -----// IR Dump {title} //----- //\n{text}\n" for title, text in dumps
    ).encode()


def outline(result):
    return [(entry.name, entry.symbol, entry.changed) for entry in result.passes]


START = ("After Start (start)", module(f=["math.exp"], g=["math.sin"]))


def test_counts_of_a_dump_folder():
    expected = json.loads((FIXTURES / "passes/xla.expected.json").read_text())
    report = json.loads(run("passes", XLA, "-f", "json").stdout)
    assert {
        entry["file"].rpartition("/")[2]: (entry["operations"], entry["types"].get("copy", 0))
        for entry in report["passes"]
    } == {name: (row["instructions"], row["copies"]) for name, row in expected.items()}


def test_counts_of_a_log_are_mlirs_own():
    expected = json.loads((FIXTURES / "passes/tosa.dumps.json").read_text())
    assert [(entry.symbol, entry.types) for entry in irdump.passes(LOG).passes] == [
        (row["symbol"], row["histogram"]) for row in expected
    ]


def test_trace_names_the_pass_that_inserted_a_copy():
    fused = irdump.passes(XLA, trace="copy.1")
    assert (fused.origin, fused.is_sure) == ("layout-assignment", True)
    assert [(event.name, event.what) for event in fused.history if event.what != "changed"] == [
        ("layout-assignment", "made"),
        ("fusion", "moved"),
    ]
    report = json.loads(run("passes", XLA, "--trace", "%copy.18", "-f", "json").stdout)
    assert (report["origin"], report["history"][-1]["what"]) == ("copy-insertion", "gone")


def test_op_follows_one_type():
    lines = run("passes", XLA, "--op", "copy").stdout.splitlines()
    assert ["0034", "layout-assignment", "1", "+1"] in [line.split() for line in lines]
    assert "did you mean" in run("passes", XLA, "--op", "cpy").stderr


def test_folder_with_several_modules(tmp_path):
    for path in sorted(XLA.iterdir())[:2]:
        shutil.copy(path, tmp_path)
        shutil.copy(path, tmp_path / path.name.replace("0000.jit_train_step", "0007.jit_other"))
    listed = irdump.passes(tmp_path)
    assert (listed.passes, list(listed.modules.values())) == ([], [2, 2])
    assert "module_0007.jit_other" in run("passes", tmp_path).stdout
    for pattern in ("jit_other", "module_0007", "*oth*"):
        assert irdump.passes(tmp_path, module=pattern).module == "module_0007.jit_other"
    with pytest.raises(irdump.UsageError, match="there are module_0000"):
        irdump.passes(tmp_path, module="nope")


def test_change_at_the_start_of_a_pipeline_belongs_to_the_pass_around_it(tmp_path):
    before, after = sorted(XLA.iterdir())[:2]
    for name, path in {
        "0000.outer.after_pipeline-start.before_wrapper": before,
        "0001.inner.after_pipeline-start.before_dce": after,
        "0002.outer.after_wrapper.before_pipeline-end": after,
    }.items():
        shutil.copy(path, tmp_path / f"module_0000.f.{name}.txt")
    assert [entry.name for entry in irdump.passes(tmp_path).passes if entry.changed] == ["wrapper"]


def test_files_of_one_module_go_by_their_numbers():
    assert outline(irdump.passes(sorted(XLA.iterdir(), reverse=True))) == outline(
        irdump.passes(XLA)
    )


def test_first_dump_of_the_whole_is_not_compared_with_the_parts_before_it():
    result = irdump.passes(log(("After CSE (cse)", function("f", "math.exp")), START))
    assert [(entry.is_first, entry.changed) for entry in result.passes] == [(True, False)] * 2


def test_files_and_modules_in_order(tmp_path):
    files = [FIXTURES / f"compare/reexport_{side}.onnx" for side in "aab"]
    result = irdump.passes(*files, trace="clamp")
    assert [entry.changes for entry in result.passes] == [[], [], ["added 1 x Clip"]]
    assert result.origin == "reexport_b.onnx"
    for number, path in zip((8, 9, 10), files, strict=True):
        shutil.copy(path, tmp_path / f"{number}.onnx")
    assert [entry.name for entry in irdump.passes(tmp_path).passes if entry.changed] == ["10.onnx"]
    assert irdump.passes(list(map(irdump.load, files))).passes[2].gained == {"Clip": 1}


def test_trace_says_when_it_cannot_be_sure():
    ends = "(%0) -> (%1, %2)"
    first = parsed("input %0", "%1 = Neg(%0)", "%2 = Abs(%0)", signature=ends)
    second = parsed("input %0", "%1 = Neg(%0)", "%2 = Neg(%0)", signature=ends)
    third = irdump.loads(
        'graph "main" (%0) -> (%1, %1) {\ninput %0\n%1 = Fusion(%0) graphs(call=f)\n}\n'
        'graph "f" (%0) -> (%1) {\ninput %0\n%1 "merged" = Neg(%0)\n}'
    )
    assert not irdump.passes(first, second, third, trace="merged").is_sure
    assert irdump.passes(first, third, trace="merged").is_sure


@pytest.mark.parametrize(
    ("second", "origin"),
    [("%2 = Fusion(%1) graphs(call=f)", "made"), ("%2 = Abs(%1)", "present")],
    ids=["still called", "inlined"],
)
def test_twin_of_an_operation_in_a_callee_is_new_unless_the_call_is_gone(second, origin):
    def dump(*lines):
        body = "\n".join(lines)
        return irdump.loads(
            f'graph "main" (%0) -> (%2, %3) {{\ninput %0\n{body}\n'
            '%3 "other" = Call(%0) graphs(call=g)\n}\n'
            'graph "g" (%0) -> (%1) {\ninput %0\n%1 "inner" = Fusion(%0) graphs(call=f)\n}\n'
            'graph "f" (%0) -> (%1) {\ninput %0\n%1 "old" = Copy(%0)\n}'
        )

    dumps = dump("%2 = Fusion(%0) graphs(call=f)"), dump('%1 "new" = Copy(%0)', second)
    assert irdump.passes(*dumps, trace="new").history[0].what == origin


def test_dumps_of_one_function_go_into_the_whole():
    text = log(
        START,
        ("After CSE (cse)", function("f", "math.exp")),
        ("After CSEPass: cse{a=1}", function("g", "math.cos")),
        ("After End (end)", module(f=["math.exp"], g=["math.cos"])),
    )
    assert outline(irdump.passes(text)) == [
        ("start", None, False),
        ("cse", "f", False),
        ("cse", "g", True),
        ("end", None, False),
    ]
    assert irdump.loads(text, dump=3) == irdump.loads(text, dump="end")
    assert irdump.loads(text, dump=2) == irdump.loads(text, dump="start")
    with pytest.warns(irdump.IrdumpWarning, match="holds 4 dumps"):
        assert irdump.loads(text) == irdump.loads(text, dump=4)
    with pytest.raises(irdump.UsageError, match='none of 4 dumps is "5"'):
        irdump.loads(text, dump=5)


def test_nested_module_is_not_taken_for_the_whole():
    def nested(kind):
        inner = "".join(f"  {line}\n" for line in module(k=[kind]).splitlines())
        return f"module {{\n{inner}{function('main', 'math.exp', indent='  ')}}}\n"

    text = log(
        ("After A (a)", nested("math.sin")),
        ("After B (b)", module(k=["math.cos"])),
        ("After C (c)", nested("math.cos")),
    )
    assert [entry.changed for entry in irdump.passes(text).passes] == [False, True, False]


def test_change_seen_before_a_pass_belongs_to_the_one_before_that():
    text = log(
        ("Before A (a)", module(f=["math.exp"])),
        ("Before B (b)", function("f", "math.exp")),
        ("Before C (c)", module(f=["math.log"])),
        ("After C (c)", module(f=["math.log"])),
        ("Before Z (z)", module(f=["math.sin"])),
    )
    changed = [entry.name for entry in irdump.passes(text).passes if entry.changed]
    assert changed == ["b", "(before z)"]


def test_module_scope_and_failed_pass():
    failed = """\
"func.func"() <{function_type = () -> (), sym_name = "f"}> ({
  "func.return"() : () -> ()
}) : () -> ()
"""
    text = log(
        START,
        ("After CSE (cse) ('func.func' operation: @f)", module(f=["math.log"], g=["math.sin"])),
        ("After Lower Failed (lower)", failed),
    )
    result = irdump.passes(text)
    assert outline(result)[1:] == [("cse", None, True), ("lower", "f", True)]
    assert [entry.failed for entry in result.passes] == [False, False, True]


def test_log_as_people_save_it():
    noisy = LOG.read_text().replace("\n// -----//", "\nwarning: a line of the log {\n// -----//")
    saved = ("\ufeff$ iree-opt model.mlir\n" + noisy + "Segmentation fault\n").replace("\n", "\r\n")
    assert irdump.passes(saved.encode()) == irdump.passes(LOG)


def test_log_that_ends_in_a_crash_gives_all_that_came_before():
    cut = LOG.read_bytes()[:-400] + b"\nPLEASE submit a bug report\nStack dump:\n"
    *sound, last = irdump.passes(cut).passes
    assert sound == irdump.passes(LOG).passes[:-1]
    assert (last.operations, last.error) == (None, "is cut short, as by a crash")
    assert load_quietly(cut) == irdump.load(LOG, dump=11)


def test_equal_text_is_not_parsed_and_progress_is_told():
    read, told = [], []
    text = log(*[START] * 50, ("After X (x)", module(f=["math.log"], g=["math.sin"])))
    irdump.passes(text, rewrite=lambda found: read.append(found) or found, progress=told.append)
    assert (len(read), len(told), told[-1]) == (2, 51, "dump 51: x")


def test_any_two_dumps_are_compared_and_a_value_is_traced_from_any():
    result = run("diff", LOG, LOG, "--dump-a", 9, "--dump-b", "tosa-to-tensor")
    assert result.stdout.startswith("rewritten 2 x tosa.reshape -> tensor.collapse_shape")
    assert irdump.passes(LOG, trace="%collapsed", until=10).origin == "tosa-to-tensor"
    assert "no dump has the number 99" in run("passes", LOG, "--dump", 99).stderr


@pytest.mark.filterwarnings("ignore::irdump.IrdumpWarning")
@pytest.mark.parametrize("seed", range(10))
def test_damaged_log_is_read_or_refused(seed):
    random = Random(seed)
    lines = LOG.read_bytes().splitlines(keepends=True)
    for _ in range(4):
        at = random.randrange(len(lines))
        lines[at] = random.choice([b"", lines[at][: random.randrange(60)], random.choice(lines)])
    result = irdump.passes(b"".join(lines), trace="@0")
    assert all(entry.operations or entry.error for entry in result.passes)


def mlir_dump(*lines):
    body = "\n".join(lines)
    return irdump.loads(f"func.func @main(%c: f32) {{\n{body}\nreturn\n}}", "mlir")


def allocation(number, size):
    return (
        f"%alloc_{number} = memref.alloc() : memref<{size}xf32>\n"
        f"linalg.fill ins(%c : f32) outs(%alloc_{number} : memref<{size}xf32>)"
    )


def test_a_printers_names_are_no_identity():
    kept = [allocation(number, number + 1) for number in range(12)]
    before = mlir_dump(*kept, allocation(12, 50))
    after = mlir_dump(*kept, allocation(12, 99), allocation(13, 50))
    for name, what in (("alloc_12", "made"), ("alloc_13", "present")):
        assert [event.what for event in irdump.passes(before, after, trace=name).history] == [what]


def test_operations_are_followed_into_basic_blocks():
    body = (
        "%alloc = memref.alloc() : memref<f32>",
        "%0 = arith.negf %c : f32",
        "memref.store %0, %alloc[] : memref<f32>",
    )
    before = mlir_dump("scf.execute_region {", *body, "scf.yield", "}")
    after = mlir_dump("cf.br ^bb1", "^bb1:", *body)
    later = mlir_dump("cf.br ^bb1", "^bb1:", "cf.br ^bb2", "^bb2:", *body)
    for name in ("alloc", "0"):
        history = irdump.passes(before, after, later, trace=name).history
        assert [event.what for event in history] == ["present", "moved"]


def test_allocations_whose_readers_were_rewritten_pair_by_their_types():
    def dump(sizes, reader):
        allocations = (f"%{at} = memref.alloc() : memref<{at}xf32>" for at in sizes)
        readers = (f'"{reader}"(%c, %{at}) : (f32, memref<{at}xf32>) -> ()' for at in sizes)
        return mlir_dump(*allocations, *readers)

    changes = irdump.diff(dump(range(1, 9), "test.old"), dump([2, 3, 5, 7], "test.new")).changes
    assert changes
    assert "shape" not in [change.field for change in changes]
