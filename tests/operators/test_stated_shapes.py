"""What inference gives equals what the producers state, in every dialect, or is unknown."""

from collections import Counter

import pytest
import restating

import irdump
from irdump.model import true_shape
from irdump.transforms.inference import with_shapes
from irdump.transforms.input_types import bind_shapes

from support import FIXTURES, corpus, fixture_files, load_quietly, samples

# For each folder, the least share of its results that must come back when all are taken out.
# HLO's and MLIR's reshapes and broadcasts have their shapes in their results alone.
LEAST_SHARES = {
    **dict.fromkeys(("chainerx", "megengine", "tensorrt"), 0),
    "coreml": 0.8,
    "executorch": 0.8,
    "mlir": 0.1,
    "onert": 0.1,
    "openvino": 0.3,
    "pt2": 0.8,
    "tflite": 0.9,
    "xla": 0.1,
}
SIZE_RULES = ("shape_mismatch", "fixed_dimension", "unknown_reshape")


def judged(path):
    """The verdicts on a sound file, none of which may be `wrong`."""
    try:
        module = load_quietly(path)
    except irdump.IrdumpError:
        return Counter()
    verdicts = list(restating.verdicts(module))
    both = [*verdicts, *restating.verdicts_one_by_one(module)]
    assert [(path.name, *rest) for word, *rest in both if word == "wrong"] == []
    assert [at for at in irdump.check(module) if at.rule in SIZE_RULES] == [], path.name
    return Counter(word for word, *_ in verdicts)


@pytest.mark.parametrize("folder", LEAST_SHARES)
def test_fixtures(folder):
    paths = [path for path in fixture_files() if path.parent.name == folder]
    counts = sum(map(judged, paths), Counter())
    assert counts.total() and counts["right"] >= LEAST_SHARES[folder] * counts.total()


@pytest.mark.conformance
@pytest.mark.parametrize(
    "folder", [*samples("[!ao]*/"), *samples("o[pn]e*/"), *corpus("mediapipe")]
)
def test_samples(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and "large" not in path.parts]
    small = [path for path in paths if path.suffix == ".tflite" or path.stat().st_size < 700_000]
    assert sum(map(judged, small), Counter())


def test_symbols_of_pt2_come_back():
    verdicts = list(restating.verdicts(irdump.load(FIXTURES / "pt2/dynamic.pt2")))
    assert {word for word, *_ in verdicts} == {"right"}
    assert any(isinstance(size, str) for *_, shape in verdicts for size in shape)


@pytest.mark.parametrize(("dialect", "product"), [("onnx", "MatMul"), ("tflite", "BATCH_MATMUL")])
def test_lowered_graph_is_inferred_by_the_dialect_that_it_names(dialect, product):
    module = irdump.loads(f"""{{"irdump": 3, "dialect": "{dialect}", "graphs": [{{
        "name": "main", "kind": "lowered", "inputs": [0], "outputs": [2],
        "operands": [
            {{"id": 0, "name": "x", "dtype": "f32", "role": "input"}},
            {{"id": 1, "dtype": "f32", "shape": [8, 5], "role": "constant"}},
            {{"id": 2, "dtype": "f32"}}],
        "operations": [{{"id": 0, "type": "{product}", "inputs": [0, 1], "outputs": [2]}}]}}]}}""")
    module = bind_shapes(module, {"x": "rows,8"})
    assert true_shape(with_shapes(module).main.operand(2)) == ("rows", 5)
    assert irdump.summarize(module).macs_formula.replace(" ", "") == "40*rows"


def test_gather_of_stablehlo_with_batches():
    """The operation and its result type are the example in StableHLO's specification."""
    types = "(tensor<2x3x4x2xi32>, tensor<2x2x3x2xi64>) -> tensor<2x2x3x2x2xi32>"
    module = irdump.loads(f"""func.func @f(%a: tensor<2x3x4x2xi32>, %b: tensor<2x2x3x2xi64>) {{
      %c = "stablehlo.gather"(%a, %b) {{
        dimension_numbers = #stablehlo.gather<offset_dims = [3, 4], collapsed_slice_dims = [1],
          operand_batching_dims = [0], start_indices_batching_dims = [1],
          start_index_map = [2, 1], index_vector_dim = 3>,
        slice_sizes = array<i64: 1, 1, 2, 2>}} : {types}
      return
    }}""")
    assert [word for word, *_ in restating.verdicts(module)] == ["right"]


def test_gather_of_hlo_whose_indices_have_no_axis_of_coordinates():
    module = irdump.loads("""HloModule m
ENTRY e {
  a = f32[9,4] parameter(0)
  b = s32[2,3] parameter(1)
  ROOT c = f32[2,4,3] gather(a, b), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=2, slice_sizes={1,4}
}""")  # noqa: E501
    assert [word for word, *_ in restating.verdicts(module)] == ["right"]
