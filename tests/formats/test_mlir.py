"""The MLIR adapter, against the facts of MLIR's bindings and on small texts."""

import hashlib
import json
import math
import re
import struct
from random import Random

import pytest

import irdump
from irdump import IrdumpWarning, ReadError

from mlir_truth import Score
from support import FIXTURES, errors

FOLDER = FIXTURES / "mlir"
FILES = sorted(FOLDER.glob("*.mlir"))

pytestmark = pytest.mark.filterwarnings("error::irdump.IrdumpWarning")


def function(*lines, arguments="", after="", **options):
    text = "\n".join(["module {", f"func.func @main({arguments}) {{", *lines, "}", "}", after])
    return irdump.loads(text, **options)


def named(graph, name):
    (found,) = graph.find(name)
    return found


def truth(path):
    return json.loads(path.with_name(f"{path.name.split('.')[0]}.truth.json").read_text())


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_operations_operands_and_types_are_those_of_the_bindings(path):
    module = irdump.load(path)
    score = Score(module, truth(path))
    assert (score.wrong, score.left_out) == ([], [])
    assert len(score.pairs) == sum(len(graph.operations) for graph in module.graphs)
    assert irdump.check(module) == []


def test_score_notices_a_swap_and_a_wrong_type():
    module = irdump.load(FOLDER / "tosa_cnn.mlir")
    module.main.operations[3].inputs.reverse()
    module.main.operands[-1].dtype = "f16"
    kinds = [fault[1] for fault in Score(module, truth(FOLDER / "tosa_cnn.mlir")).wrong]
    assert kinds == ["type", "operands"]


@pytest.mark.parametrize("name", ["control_debug", "linalg_cnn", "cf_blocks", "iree_stream"])
def test_lines_may_break_at_any_space(name):
    text = (FOLDER / f"{name}.mlir").read_text()
    whole, random = irdump.loads(text), Random(name)

    def broken(token):
        is_broken = token[0] == " " and random.random() < 0.3
        return random.choice(["\n", "\r\n  ", " // a {comment\n"]) if is_broken else token[0]

    assert irdump.loads(re.sub(r'"(?:[^"\\]|\\.)*"|//.*| ', broken, text)) == whole


def test_operations_may_share_a_line():
    text = (FOLDER / "linalg_cnn.mlir").read_text()
    aliases, start, rest = text.partition("module")
    assert irdump.loads(aliases + start + rest.replace("\n", " ")) == irdump.loads(text)


@pytest.mark.parametrize(
    ("text", "dtype", "shape", "layout"),
    [
        ("tensor<?x4xbf16>", "bf16", (None, 4), None),
        ("tensor<i1>", "bool", (), None),
        ("tensor<*xui8>", "u8", None, None),
        ("tensor<0x3xcomplex<f64>>", "c128", (0, 3), None),
        ("tensor<2xf8E4M3FN, #foo.bar<[1, 2]>>", "f8e4m3fn", (2,), "#foo.bar<[1, 2]>"),
        ("memref<4xindex, strided<[1]>, 3>", "index", (4,), "memref, strided<[1]>, 3"),
        ("vector<2x[4]xsi16>", "i16", (2, "4*vscale"), "vector"),
        ("f32", "f32", (), None),
        ("!torch.vtensor<[?,8],si64>", "i64", (None, 8), None),
        ("!torch.vtensor<*,f32>", "f32", None, None),
        ("!torch.tensor<[],unk>", None, (), None),
        ("!stablehlo.token", "token", None, None),
        ("!torch.list<int>", "!torch.list<int>", None, None),
        ('!foo.bar<"a > b">', '!foo.bar<"a > b">', None, None),
        ("(i32) -> i32", "(i32) -> i32", None, None),
    ],
)
def test_types(text, dtype, shape, layout):
    operand = function("return", arguments=f"%x: {text}").main.operands[0]
    assert (operand.dtype, operand.shape, operand.layout) == (dtype, shape, layout)


def test_quantised_types():
    graph = irdump.load(FOLDER / "quantized.mlir").main
    weight, image = named(graph, "cst"), named(graph, "0")
    assert (image.dtype, image.quantization) == ("i8", {"scale": 0.0235, "zero_point": -128})
    assert weight.quantization == {
        "scale": [0.01, 0.02, 0.005],
        "zero_point": [0, 0, 0],
        "axis": 1,
        "storage_range": [-127, 127],
    }


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        ("dense<[[1, -2], [3, 4]]> : tensor<2x2xi8>", [1, -2, 3, 4]),
        ("dense<0.5> : tensor<3xf32>", [0.5] * 3),
        ("dense<0xFF800000> : tensor<f32>", -math.inf),
        ("dense<1.000980e-01> : tensor<bf16>", 0.10009765625),
        ("dense<[true, false]> : tensor<2xi1>", [True, False]),
        ("dense<(1.0,-2.0)> : tensor<complex<f32>>", [1.0, -2.0]),
        ('dense<"0x0100FFFF"> : tensor<2xi16>', [1, -1]),
        ("dense<> : tensor<0xf32>", []),
        ("7 : index", 7),
        ("true", True),
    ],
)
def test_small_constants(literal, value):
    operand = function(f"%c = arith.constant {literal}").main.operands[0]
    assert (operand.role, operand.value, operand.size) == ("constant", value, None)


def test_a_weight_has_one_digest_however_it_is_written():
    numbers = [at / 4 for at in range(200)]
    raw = struct.pack("<200f", *numbers)
    module = function(
        f"%a = arith.constant dense<{numbers}> : tensor<200xf32>",
        f'%b = arith.constant dense<"0x{raw.hex()}"> : tensor<200xf32>',
        "%c = arith.constant dense_resource<w> : tensor<200xf32>",
        "%d = arith.constant dense_resource<w> : tensor<200xf32>",
        "%e = arith.constant dense_resource<__elided__> : tensor<200xf32>",
        after=f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{raw.hex()}" }} }} #-}}',
        digests=True,
    )
    digest = hashlib.sha256(raw).hexdigest()[:16]
    operands = module.main.operands
    assert {(operand.role, operand.size) for operand in operands} == {("parameter", 800)}
    assert [operand.digest for operand in operands] == [digest] * 4 + [None]
    assert [operand.storage for operand in operands] == [None, None, "w", "w", None]


def test_a_changed_splat_is_a_difference():
    one, two = (function(f"%c = arith.constant dense<{at}> : tensor<99xi32>") for at in (1, 2))
    assert one.main.operations[0].attrs == {"splat": 1}
    assert not irdump.diff(one, two).equal


def test_a_global_holds_its_weight():
    blob = "00" * 400
    module = irdump.loads(f'memref.global constant @w : memref<100xf32> = dense<"0x{blob}">')
    assert [(weight.name, weight.size) for weight in module.main.operands] == [("w", 400)]
    assert module.main.operations[0].attrs["type"] == "memref<100xf32>"


def test_a_blob_in_an_unknown_attribute_is_not_copied():
    text = '"foo.op"() {{code = #foo.object<"0x{}">}} : () -> ()'
    one, two = (irdump.loads(text.format(byte * 9000)) for byte in ("00", "01"))
    assert len(irdump.dumps(one)) < 200
    assert not irdump.diff(one, two).equal


def test_generic_attributes():
    (operation,) = irdump.loads(
        r""""foo.op"() <{a = 1 : i32, b = array<i64: 1, 2>, c = "%x // \22\C3\A9"}> {flag, "a key" =
        [1.5 : f32, {n = @a::@b}], m = affine_set<(d0) : (d0 - 1 >= 0)>, p = dense<[[1], [2]]> :
        tensor<2x1xi64>, e = #stablehlo<precision HIGH>,
        r = #stablehlo.dot<lhs = [0]>} : () -> ()"""
    ).main.operations
    assert operation.attrs == {
        "a": 1,
        "b": [1, 2],
        "c": '%x // "é',
        "flag": True,
        "a key": [1.5, {"n": "@a::@b"}],
        "m": "affine_set<(d0) : (d0 - 1 >= 0)>",
        "p": [[1], [2]],
        "e": "HIGH",
        "r": {"lhs": [0]},
    }


@pytest.mark.parametrize(
    ("text", "attrs"),
    [
        (
            "stablehlo.compare LT, %x, %x, SIGNED : (i32, i32) -> i1",
            {"comparison_direction": "LT", "compare_type": "SIGNED"},
        ),
        (
            "stablehlo.slice %x [0:4, 1:9:2] : (i32) -> i32",
            {"start_indices": [0, 1], "limit_indices": [4, 9], "strides": [1, 2]},
        ),
        ("tosa.argmax %x axis(1) : (i32) -> i32", {"axis": 1}),
        ("memref.alloc() alignment = 64 : memref<f32>", {"alignment": 64}),
        ("arith.addi %x, %x overflow<nsw> : i32", {"overflowFlags": "nsw"}),
        ("affine.load %x[%x + 1, 0] : memref<2x2xf32>", {"indices": ["$1 + 1", 0]}),
        (
            "tensor.extract_slice %x[%x] [2] [1] : tensor<4xf32> to tensor<2xf32>",
            {"static_offsets": [irdump.Ref(1)], "static_sizes": [2], "static_strides": [1]},
        ),
        ("vector.reduction <add>, %x : vector<4xf32> into f32", {"syntax": "<add>"}),
    ],
)
def test_custom_attributes(text, attrs):
    found = function(f"%r = {text}", arguments="%x: i32").main.operations[0].attrs
    assert repr(found) == repr(attrs)


@pytest.mark.parametrize(
    "text",
    [
        "linalg.pack %a inner_tiles = [%c] into %b : tensor<?xf32> -> tensor<?x?xf32>",
        "flow.tensor.update %d, %a[%c] : tensor<?xi8>{%e} -> %a as tensor<?xi8>{%b}",
        "stream.async.fill %f, %a[%c to %d for %e] : i8 -> %a as !stream.resource<*>{%b}",
        "stream.async.slice %a[%c to %d] : !stream.resource<*>{%b} -> !stream.resource<*>{%e}",
        "stream.async.call @main(%a[%c to %d for %e]) : (!stream.resource<*>{%b}) -> %a{%f}",
        "hal.tensor.import wait(%c) => %a : !hal.buffer_view -> tensor<?xf16>{%b}",
    ],
)
def test_operands_that_are_printed_out_of_order(text):
    """The names are alphabetical in the order that IREE 3.14 gives."""
    graph = function(f"%r = {text}", arguments=", ".join(f"%{n}: index" for n in "abcdef")).main
    names = [graph.operand(operand_id).name for operand_id in graph.operations[0].inputs]
    assert names == sorted(set(re.findall(r"%(\w)", text)))


def test_affine_indices_are_distinct_operands_with_symbols_last():
    graph = function(
        "%0 = affine.load %m[symbol(%n) + %i, %i + %j] : memref<9x9xf32>",
        "%1 = affine.load %m[symbol(%n) + %i, %j + %i] : memref<9x9xf32>",
        arguments="%m: memref<9x9xf32>, %i: index, %j: index, %n: index",
    ).main
    assert [operation.inputs for operation in graph.operations] == [[0, 1, 2, 3]] * 2
    assert graph.operations[1].attrs == {"indices": ["symbol($3) + $1", "$2 + $1"]}


def test_an_unknown_dialect_is_declared_once_and_gets_no_doubtful_type():
    with pytest.warns(IrdumpWarning, match="foo.cast, foo.cmp.*--mlir-print-op-generic") as told:
        module = function(
            "%a = foo.cmp lt %x, %x : i32",
            "%b = foo.cast %a : i1 -> f16",
            "foo.loop %i over (%x : i32) { foo.use %i, %b }",
            arguments="%x: i32",
        )
    assert len(told) == 1
    assert [named(module.main, name).dtype for name in "ab"] == [None, "f16"]
    assert module.main.operations[0].attrs == {"syntax": "lt"}
    body = module.graphs[1]
    assert [(operand.name, operand.role) for operand in body.operands] == [
        ("i", "input"),
        ("b", "capture"),
    ]


def test_a_body_that_is_not_known_is_declared():
    with pytest.warns(IrdumpWarning, match="body of linalg.quantized_matmul is left out"):
        function(
            "linalg.quantized_matmul ins(%x, %x, %z, %z : !m, !m, i8, i8) outs(%x : !m)",
            arguments="%x: !m, %z: i8",
        )


def test_regions_capture_through_every_level():
    module = irdump.load(FOLDER / "control_debug.mlir")
    loop = module.graph("main/while.body#2")
    branch = module.graph(
        next(op for op in loop.operations if "branch1" in op.subgraphs).subgraphs["branch1"]
    )
    (capture,) = [operand for operand in branch.operands if operand.role == "capture"]
    assert loop.operand(capture.outer).name == capture.name == "iterArg_5"


def test_blocks_in_any_order():
    module = function(
        "cf.br ^first", "^second(%y: i32):", "%b = arith.addi %a, %y : i32", "return %b : i32",
        "^first:", "%a = arith.constant 1 : i32", "cf.br ^second(%a : i32)",
    )  # fmt: skip
    assert irdump.check(module) == []
    assert [operation.attrs for operation in module.main.operations] == [
        {"successors": [2]},
        {"block": 2},
        {"block": 2, "successors": [1]},
        {"block": 1},
        {"block": 1},
    ]
    argument = named(module.main, "bb1.arg0")
    assert (argument.notes, argument.printed_name) == ({"block": 1}, "y")


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        (["return %ghost : i32"], "read_before_write"),
        (["%a = arith.negf %b : f32", "%b = arith.constant 1.0 : f32"], "read_before_write"),
        (["%a = arith.constant 1 : i8", "%a = arith.addi %x, %x : i8"], "reassigned"),
        (["call @nowhere() : () -> ()"], "missing_subgraph"),
    ],
)
def test_faults_are_found(lines, rule):
    assert [finding.rule for finding in errors(function(*lines, arguments="%x: i8"))] == [rule]


def test_recursion_and_a_lone_function_are_sound():
    recursive = function("call @main() : () -> ()")
    lone = irdump.loads("func.func @f() {\n  call @elsewhere() : () -> ()\n  return\n}")
    for module, callee in ((recursive, "@main"), (lone, "@elsewhere")):
        assert irdump.check(module) == []
        assert module.main.operations[0].attrs == {"callee": callee}


def test_attributes_of_arguments_and_results():
    graph = irdump.loads(
        """func.func @f(%arg7: i8 {tf.aliasing_output = 0 : i32}, %arg8: i8 {mhlo.sharding = "s"})
            -> (i8 {jax.result_info = "sum"}) attributes {inline} {
          %0 = arith.addi %arg7, %arg8 : i8
          return %0 : i8
        }"""
    ).main
    assert graph.attrs == {"inline": True, "arg1.mhlo.sharding": "s"}
    assert [operand.name for operand in graph.operands] == ["arg0", "arg1", "0"]
    assert (graph.operands[2].updates, graph.operands[2].notes) == (0, {"jax.result_info": "sum"})


def test_renumbered_values_are_no_difference():
    text = (FOLDER / "constants.mlir").read_text()
    renamed = re.sub(r"%(?!arg)", "%v", text).replace("%arg0", "%arg5")
    assert irdump.diff(irdump.loads(text), irdump.loads(renamed)).equal


CALLED = """
#frames = loc(callsite("dense"("/lib/site-packages/flax/linen.py":5:1) at
    callsite("layer"("net.py":20:3 to :9) at "step"("train.py":7:1))))
func.func @main(%x: f32 loc("params['w']")) {
  %0 = call @relu(%x) : (f32) -> f32 loc(#call)
  %1 = call @shared(%0) : (f32) -> f32 loc("jit(step)/jvp(net)/first/jit"("a.py":1:1))
  %2 = call @shared(%1) : (f32) -> f32 loc(fused[unknown, "jit(step)/net/last/jit"("b.py":2:1), "c.py":3:1])
}
func.func private @relu(%x: f32) -> f32 { %0 = math.exp %x : f32 loc("inner/exp") return %0 : f32 }
func.func private @shared(%x: f32) -> f32 { %0 = math.exp %x : f32 loc("exp") return %0 : f32 }
#call = loc("jit(step)/transpose(jvp(net))/layer0/jit(relu)"(#frames))
"""  # noqa: E501


def test_locations_reach_through_calls():
    module = irdump.loads(CALLED)
    stack = ("train.py:7", "net.py:20", "/lib/site-packages/flax/linen.py:5")

    def origin(graph, position=0):
        operation = module.graph(graph).operations[position]
        return operation.scope, operation.location, operation.stack, operation.phase

    assert module.main.operands[0].name == "params['w']"
    assert origin("main") == (("net", "layer0"), "net.py:20", stack, "backward")
    assert origin("main", 1) == (("net", "first"), "a.py:1", (), "forward")
    assert origin("main", 2) == (("net", "last"), "b.py:2", (), None)
    assert origin("relu") == (("net", "layer0", "relu", "inner"), "net.py:20", stack, "backward")
    assert origin("shared") == (("net",), None, (), None)


def test_parts_of_a_split_file_share_no_name():
    part = "!t = {}\nfunc.func @f(%x: !t) {{ return }}\nfunc.func @g() {{ call @f() : () -> () }}"
    module = irdump.loads(f"{part.format('i8')}\n// -----\n{part.format('f16')}")
    assert [module.graph(name).operands[0].dtype for name in ("f", "f#2")] == ["i8", "f16"]
    assert module.graph("g#2").operations[0].subgraphs == {"call": "f#2"}


def test_log_lines_around_the_module_are_skipped_with_a_warning():
    text = (FOLDER / "tosa_cnn.mlir").read_text()
    with pytest.warns(IrdumpWarning, match="line 1 is no MLIR, and is skipped, as are 2 more"):
        module = irdump.loads(f'WARNING: 100% of "it\nmodel.py:3: lowering\n{text}Done (0.2 s).\n')
    assert module == irdump.loads(text)


@pytest.mark.parametrize("name", ["control_debug", "onnx_resblock"])
def test_a_file_without_its_closing_part_gets_a_warning(name):
    text = (FOLDER / f"{name}.mlir").read_text()
    with pytest.warns(IrdumpWarning, match="never defined; is the file cut short"):
        irdump.loads(text[: text.index("\n", text.index("\n}") + 1)])


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ('%long_name = "foo.op"(%x] : () -> i8', 25, "unexpected `]`"),
        ('%a = "foo.op"() {k = "text", s = "open} : () -> i8', 34, "string is never closed"),
        ('%a, %b = "foo.op"() : () -> i8', 1, "names 2 results, and gives 1"),
        ('  "foo.op"(%x) : i8', 3, "expected the generic form"),
        ("%c = arith.constant dense<[1, 2]> : tensor<3xi8>", 1, "2 elements, for a type of 3"),
        ('%c = arith.constant dense<"0x00000000ff"> : tensor<30xi8>', 1, "5 bytes"),
        ("%c = arith.negf % : f32", 1, "expected a name"),
        ("cf.br ^nowhere", 1, "no such block"),
        ("^bb1(%x: i8) foo.op", 14, "expected the `:`"),
        ('foo.op loc("a"', 8, "location is never closed"),
        ("foo.op § : i8", 8, "stray text"),
        ("%y = memref.load %x[] : memref<?xf§32>", 35, "stray text"),
        ("foo.op((§)) : i8", 9, "stray text"),
        ("^bb1: = 3", 7, "expected an operation"),
    ],
)
def test_errors_have_a_line_and_column(line, column, cause):
    with pytest.raises(ReadError, match=re.escape(cause)) as raised:
        irdump.loads(f'module {{ // "first"\nfunc.func @f(%x: i8 loc("x")) {{\n{line}\n}}\n}}')
    assert raised.value.place == f"line 3, column {column}"


def nested(depth):
    return "func.func @f(%c: i1) {\n" + "scf.if %c {\n" * depth + "}\n" * (depth + 1)


def test_regions_nest_without_recursion():
    assert len(irdump.loads(nested(990)).graphs) == 991


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (nested(1001), "nests regions deeper than the limit of 1000"),
        ('"a.b"() {k = ' + "[" * 99 + "]" * 99 + "} : () -> ()", "brackets deeper than the limit"),
        (f"func.func @f(%x: tensor<{'1x' * 257}f32>) {{ return }}", "rank is over the limit"),
        ('%0:999999999 = "a.b"() : () -> i8', "expands over"),
        (
            "#a0 = [1]\n"
            + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60))
            + "module {}",
            "expands over",
        ),
    ],
    ids=["regions", "brackets", "rank", "results", "aliases"],
)
def test_limits(text, cause):
    with pytest.raises(ReadError, match=cause) as raised:
        irdump.loads(text, "mlir")
    assert raised.value.place.startswith("line ")


def test_a_long_chain_of_locations_is_cut():
    chain = [f'#l{n + 1} = loc(callsite("f.py":{n}:1 at #l{n}))' for n in range(3000)]
    module = irdump.loads(
        "\n".join(["#l0 = loc(unknown)", *chain, '"a.b"() : () -> () loc(#l3000)'])
    )
    assert (module.main.operations[0].location, len(module.main.operations[0].stack)) == (
        "f.py:2999",
        64,
    )


def test_bytecode_is_named_with_its_remedy():
    with pytest.raises(ReadError, match=r"is MLIR bytecode.*`mlir-opt .*FILE \| irdump -`"):
        irdump.load(FOLDER / "convnet.mlirbc")


@pytest.mark.parametrize("banner", ["", "; *** IR Dump After SROAPass on f ***\n"])
def test_llvm_ir_is_not_claimed(banner):
    text = (
        "%Frame = type { ptr, i64 }\n"
        "define i32 @f(i32 %0) {\n  %2 = add i32 %0, 1\n  ret i32 %2\n}\n"
        "!llvm.module.flags = !{!0}\n"
        '!0 = !{i32 1, !"wchar_size", i32 4}\n'
        '!1 = !DIFile(filename: "f.c", directory: ".")\n'
    )
    with pytest.raises(irdump.ReadError, match="in no format"):
        irdump.loads(banner + text)


def test_hlo_that_quotes_mlir_is_not_claimed():
    text = "HloModule m\n/*\nmodule {\n}\n*/\nENTRY main {\n  ROOT x = f32[] parameter(0)\n}\n"
    assert irdump.loads(text).format == "xla"
