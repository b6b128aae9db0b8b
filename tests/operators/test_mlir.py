"""The costs of MLIR's operations."""

import pytest

import irdump

from support import FIXTURES, load_quietly

# A 3x3 convolution from 3 to 4 channels on 8x8 pixels, and a product of 1x4 by 4x5.
CNN = 8 * 8 * 4 * 3 * 3 * 3 + 4 * 5


def summary(*lines, **types):
    """Return the summary of a function whose arguments are tensors such as `a="2x3xf32"`."""
    written = {name: type if type[0] == "!" else f"tensor<{type}>" for name, type in types.items()}
    arguments = ", ".join(f"%{name}: {type}" for name, type in written.items())
    body = "\n".join(lines)
    for name, type in written.items():
        body = body.replace(f"${name}", type)
    text = f"func.func @main({arguments}) {{\n{body}\nreturn\n}}"
    return irdump.summarize(load_quietly(text.encode()))


@pytest.mark.parametrize("name", ["tosa_cnn", "linalg_cnn", "iree_stream"])
def test_lowering_keeps_the_count(name):
    found = irdump.summarize(irdump.load(FIXTURES / "mlir" / f"{name}.mlir"))
    assert (found.macs, found.macs_unknown) == (CNN, 0)


def test_a_scan_counts_by_its_length():
    # Five steps of 4x4, and one such product in a branch.
    assert irdump.summarize(irdump.load(FIXTURES / "mlir/control_debug.mlir")).macs == 6 * 16


@pytest.mark.parametrize(
    ("name", "a", "b", "c", "macs"),
    [
        ("matmul", "2x3", "3x5", "2x5", 30),
        ("matmul_transpose_b", "2x3", "5x3", "2x5", 30),
        ("batch_matmul", "7x2x3", "7x3x5", "7x2x5", 210),
        ("batch_reduce_matmul", "7x2x3", "7x3x5", "2x5", 210),
        ("matvec", "2x3", "3", "2", 6),
        ("conv_2d_nchw_fchw", "1x3x6x6", "8x3x2x2", "1x8x5x5", 200 * 12),
        ("depthwise_conv_2d_nhwc_hwcm", "1x6x6x3", "2x2x3x7", "1x5x5x3x7", 525 * 4),
        ("conv_1d", "9", "3", "7", 21),
        ("pooling_nhwc_sum", "1x6x6x3", "2x2", "1x5x5x3", 0),
        ("mul", "4", "4", "4", 0),
    ],
)
def test_named_linalg(name, a, b, c, macs):
    line = f"%r = linalg.{name} ins(%a, %b : $a, $b) outs(%c : $c) -> $c"
    found = summary(line, a=f"{a}xf32", b=f"{b}xf32", c=f"{c}xf32")
    assert (found.macs, found.macs_unknown) == (macs, 0)


@pytest.mark.parametrize(("factors", "macs"), [("%x, %y", 30), ("%x, %x", 0)])
def test_generic_contraction_but_no_sum_of_squares(factors, macs):
    maps = ", ".join(f"affine_map<(i, j, k) -> ({axes})>" for axes in ("i, k", "k, j", "i, j"))
    found = summary(
        f'%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel",',
        '"parallel", "reduction"]} ins(%a, %b : $a, $b) outs(%c : $c) {',
        f"^bb0(%x: f16, %y: f16, %sum: f32): %0 = arith.mulf {factors} : f16",
        "%1 = arith.extf %0 : f16 to f32",
        "%2 = arith.addf %sum, %1 : f32 linalg.yield %2 : f32 } -> $c",
        a="2x3xf16", b="3x5xf16", c="2x5xf32",
    )  # fmt: skip
    assert found.macs == macs


def test_scalar_loops():
    found = summary(
        "%c1 = arith.constant 1 : index %c9 = arith.constant 9 : index",
        "affine.for %i = 0 to 10 step 2 { scf.for %j = %c1 to %c9 step %c1 {",
        "%x = memref.load %a[%j] : $a %sum = memref.load %a[%i] : $a",
        "%0 = arith.mulf %x, %x : f32 %1 = arith.addf %sum, %0 : f32",
        "memref.store %1, %a[%i] : $a } }",
        a="10xf32",
    )
    assert found.macs == 5 * 8


@pytest.mark.parametrize(
    ("loop", "times"),
    [
        ("scf.forall (%i, %j) in (3, 5)", 15),
        ("scf.forall (%i) = (2) to (9) step (3)", 3),
        ("scf.parallel (%i, %j) = (%c1, %c1) to (%c4, %c4) step (%c1, %c4)", 3),
        ("affine.for %i = 0 to %c4", 1),
    ],
)
def test_a_body_counts_by_its_stated_trip_count(loop, times):
    found = summary(
        "%c1 = arith.constant 1 : index %c4 = arith.constant 4 : index",
        f"{loop} {{ %r = stablehlo.dot %a, %a : ($a, $a) -> $a }}",
        a="2x2xf32",
    )
    assert found.macs == 8 * times


DOT = "%r = stablehlo.dot %a, %a : ($a, $a) -> $a"


@pytest.mark.parametrize(
    ("blocks", "macs", "unknown"),
    [
        (f"cf.br ^x|^x:|{DOT}", 8, 0),
        (f"cf.br ^x|^x:|cf.cond_br %c, ^x, ^y|^y:|{DOT}", 8, 0),
        (f"cf.cond_br %c, ^x, ^y|^x:|cf.br ^y|^y:|{DOT}", 8, 0),
        (f"cf.cond_br %c, ^x, ^y|^x:|{DOT}|cf.br ^y|^y:", None, 1),
        (f"cf.cond_br %c, ^x, ^y|^x:|return|^y:|{DOT}", None, 1),
        (f"cf.br ^x|^x:|{DOT}|cf.cond_br %c, ^x, ^y|^y:", None, 1),
        (
            "cf.br ^x(%f : f32)|^x(%sum: f32):|%0 = arith.mulf %f, %f : f32"
            "|%1 = arith.addf %sum, %0 : f32|cf.cond_br %c, ^x(%1 : f32), ^y|^y:",
            None,
            1,
        ),
        (
            "cf.br ^x|^x:|%sum = memref.load %a[] : $a|%0 = arith.mulf %f, %f : f32"
            "|%1 = arith.addf %sum, %0 : f32|memref.store %1, %a[] : $a|cf.cond_br %c, ^x, ^y|^y:",
            None,
            1,
        ),
    ],
    ids=["straight", "after loop", "joined", "skipped", "returned", "loop", "carried", "stored"],
)
def test_a_product_that_branches_repeat_or_skip_is_unknown(blocks, macs, unknown):
    constants = "%c = arith.constant true", "%f = arith.constant 2.0 : f32"
    found = summary(*constants, *blocks.split("|"), a="2x2xf32")
    assert (found.macs, found.macs_unknown) == (macs, unknown)


@pytest.mark.parametrize(("is_transposed", "pixels"), [("false", 5 * 5), ("true", 6 * 6)])
def test_torch_takes_arguments_from_constants(is_transposed, pixels):
    found = summary(
        f"%t = torch.constant.bool {is_transposed} %n = torch.constant.none",
        "%r = torch.aten.convolution %a, %w, %n, %n, %n, %n, %t, %n, %n : $a, $w, !torch.none",
        "-> !torch.vtensor<[1,3,5,5],f32>",
        a="!torch.vtensor<[1,3,6,6],f32>",
        w="!torch.vtensor<[3,3,2,2],f32>",
    )
    assert found.macs == pixels * 3 * 3 * 2 * 2


def test_onnx_operators_in_torch():
    text = (FIXTURES / "mlir/onnx_resblock.mlir").read_text().replace("[?,", "[1,")
    assert irdump.summarize(irdump.loads(text)).macs == 512 * 27 + 512 * 8 + 80


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("%r = stablehlo.custom_call @gemm(%a) : ($a) -> $a", 1),
        ("%r = stablehlo.custom_call @Sharding(%a) : ($a) -> $a", 0),
        ("%r = call @elsewhere(%a) : ($a) -> $a", 1),
        ('%r = "foo.attention"(%a) : ($a) -> $a', 1),
        ('%r = "mhlo.dot"(%a, %a) : ($a, $a) -> tensor<?x?xf32>', 0),
        ("%r = mhlo.add %a, %a : $a", 0),
    ],
)
def test_what_may_hide_a_product_is_unknown(line, unknown):
    assert summary(line, a="2x2xf32").macs_unknown == unknown
