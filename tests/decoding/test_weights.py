"""A constant's numbers, and its digest, which is of the elements alone."""

import hashlib
import json
import shutil
import subprocess
import sys

import numpy
import pytest

import irdump
from irdump.model import byte_size, element_bits

import onnx_writer as onnx
from damage import unzipped
from flatbuffer_writer import flatbuffer
from support import FIXTURES, fixture_files, fixture_id, load_quietly

WEIGHTS = FIXTURES / "weights"


def digest_in(data, name):
    operands = irdump.loads(data, digests=True).main.operands
    return next(operand.digest for operand in operands if operand.name == name)


def test_same_elements_have_the_same_digest_in_onnx_tflite_and_pt2():
    pt2 = (FIXTURES / "pt2/cnn.pt2").read_bytes()
    members = unzipped(pt2)
    config = json.loads(members["cnn/data/weights/model_weights_config.json"])["config"]
    name, entry = next(iter(config.items()))
    shape = [size["as_int"] for size in entry["tensor_meta"]["sizes"]]
    raw = members[f"cnn/data/weights/{entry['path_name']}"]
    files = [
        pt2,
        onnx.model(onnx.field(5, onnx.tensor(name, onnx.F32, shape, onnx.field(9, raw)))),
        flatbuffer({2: [{0: [{0: shape, 2: 1, 3: name}]}], 4: [{}, {0: raw}]}, b"TFL3"),
    ]
    assert [digest_in(data, name) for data in files] == [hashlib.sha256(raw).hexdigest()[:16]] * 3


def mlir(literal, type):
    line = f"%0 = stablehlo.constant dense<{literal}> : tensor<{type}>"
    return f"func.func @main() {{\n{line}\nreturn\n}}"


def hlo(literal, type):
    return f"HloModule m\n\nENTRY main {{\n  ROOT w = {type} constant({literal})\n}}\n"


def stored(dtype, array):
    content = onnx.field(9, array.tobytes())
    return onnx.model(onnx.field(5, onnx.tensor("w", dtype, array.shape, content)))


def constant(data):
    return irdump.loads(data, digests=True).main.operands[0]


@pytest.mark.parametrize("count", [3, 20])
@pytest.mark.parametrize(
    ("kind", "in_onnx", "in_mlir", "in_hlo"),
    [
        ("f4", 1, "f32", "f32"),
        ("f2", 10, "f16", "f16"),
        ("i1", 3, "i8", "s8"),
        ("?", 9, "i1", "pred"),
    ],
)
def test_equal_numbers_have_one_digest_however_they_are_written(
    count, kind, in_onnx, in_mlir, in_hlo
):
    array = numpy.random.default_rng(count).uniform(-9, 9, count)
    array = array > 0 if kind == "?" else array.astype(kind)
    listed = json.dumps(array.tolist())
    for data in (
        stored(in_onnx, array),
        mlir(listed, f"{count}x{in_mlir}"),
        mlir(f'"0x{array.tobytes().hex()}"', f"{count}x{in_mlir}"),
        hlo(f"{{{listed[1:-1]}}}", f"{in_hlo}[{count}]"),
    ):
        operand = constant(data)
        assert operand.digest == hashlib.sha256(array.tobytes()).hexdigest()[:16], data
        numpy.testing.assert_array_equal(irdump.numbers(operand), array, strict=True)


@pytest.mark.parametrize("count", [64, 300_000])
def test_splat_has_the_digest_of_its_elements(count):
    array = numpy.full(count, 1.5, "f4")
    splat = constant(mlir("1.5", f"{count}xf32"))
    assert splat.digest == constant(stored(onnx.F32, array)).digest
    assert (irdump.numbers(splat) == array).all()
    array[-1] = 2
    assert splat.digest != constant(stored(onnx.F32, array)).digest


def test_decimal_is_rounded_to_its_type():
    a, b = (irdump.load(WEIGHTS / f"f8_{way}.mlir", digests=True) for way in ("hex", "decimal"))
    result = irdump.diff(a, b)
    assert (result.equal, result.weights_not_compared) == (True, 0)
    assert irdump.numbers(b.main.operands[0])[0] == 0.1015625


@pytest.mark.parametrize(
    ("literal", "type", "expected"),
    [
        ("[(1,2), (3,-4)]", "2xcomplex<i32>", [1 + 2j, 3 - 4j]),
        ('"0x010000000200000003000000FCFFFFFF"', "2xcomplex<i32>", [1 + 2j, 3 - 4j]),
        ("[(1.0,2.0), (3.0,-4.0)]", "2xcomplex<bf16>", [1 + 2j, 3 - 4j]),
        ('"0x803F0040404080C0"', "2xcomplex<bf16>", [1 + 2j, 3 - 4j]),
        ('"0x00FC01000002"', "2xtf32", [1.0, 2.0]),
        ('"0x00FC010000000200"', "2xtf32", [1.0, 2.0]),
    ],
)
def test_rare_types_of_mlir(literal, type, expected):
    assert irdump.numbers(constant(mlir(literal, type))).tolist() == expected


def test_complex_integers_are_pairs():
    [operand] = irdump.load(WEIGHTS / "complex_integers.mlir").main.operands
    assert operand.value == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("dtype", "bits", "size"),
    [("tf32", 32, 256), ("nf4", 4, 32), ("complex<bf16>", 32, 256), ("q4_0", 4.5, 36)],
)
def test_widths(dtype, bits, size):
    assert element_bits(dtype) == bits
    assert byte_size(irdump.Operand(id=0, dtype=dtype, shape=(2, 32))) == size


@pytest.mark.parametrize("path", fixture_files(), ids=fixture_id)
def test_every_digest_comes_with_numbers(path):
    module = load_quietly(path, digests=True)
    if module == load_quietly(path):
        return  # It holds no weights, or only the digests of them.
    for graph in module.graphs:
        for operand in graph.operands:
            if operand.digest and operand.dtype != "string" and operand.shape is not None:
                assert irdump.numbers(operand).shape == operand.shape


def test_weights_in_a_data_file_of_executorch():
    module = irdump.load(WEIGHTS / "mlp_external.pte")
    data = (WEIGHTS / "_default_external_constant.ptd").read_bytes()
    weights = [operand for operand in module.main.operands if operand.external]
    assert len({data.index(irdump.numbers(weight).tobytes()) for weight in weights}) == 4


def test_numbers_that_are_not_at_hand(tmp_path):
    graph = load_quietly(shutil.copy(FIXTURES / "onnx/storage.onnx", tmp_path)).main
    with pytest.raises(irdump.IrdumpError, match="missing"):
        irdump.numbers(graph.find("external")[0])
    with pytest.raises(irdump.IrdumpError, match="not a constant"):
        irdump.numbers(graph.find("y")[0])
    (tmp_path / "storage.onnx").write_bytes(b"other")
    with pytest.raises(irdump.ReadError, match="has changed"):
        irdump.numbers(graph.find("raw")[0])


def test_listing_imports_neither_numpy_nor_a_hash():
    program = "import irdump, sys; irdump.dumps(irdump.load(sys.argv[1])); print(*sys.modules)"
    command = [sys.executable, "-c", program, FIXTURES / "onnx/storage.onnx"]
    assert not {"numpy", "hashlib"} & set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize(
    "name",
    [
        "weights/floats.hlo",
        "weights/rare.mlir",
        "weights/f8_decimal.mlir",
        "weights/mlp_external.pte",
        "onnx/storage.onnx",
        "onnx/attributes.onnx",
    ],
)
def test_golden_of_the_second_release_passes(name, ir_regression, tmp_path):
    golden = shutil.copy(WEIGHTS / f"{(FIXTURES / name).stem}.golden.txt", tmp_path)
    ir_regression.check(FIXTURES / name, ignore=[], fullpath=golden)


def test_golden_of_the_second_release_sees_a_changed_weight():
    changed = (WEIGHTS / "floats.hlo").read_text().replace("0.25", "0.26")
    golden = irdump.load(WEIGHTS / "floats.golden.txt")
    [change] = irdump.diff(golden, irdump.loads(changed, digests=True)).changes
    assert change.field == "digest"
