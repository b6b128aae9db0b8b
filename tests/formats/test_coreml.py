"""Core ML: the fixtures against coremltools' account of them, and programs written as text."""

import json
import os
import shutil
import struct
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import irdump
from irdump.decoding.protobuf.wire import encoded_field
from irdump.model import Ref

from coreml_facts import assert_agrees
from damage import damaged, exercise
from support import FIXTURES, assert_round_trips, errors, load_quietly, run

FOLDER = FIXTURES / "coreml"
PACKAGES = sorted(FOLDER.glob("*.mlpackage"))
MODELS = [*PACKAGES, FOLDER / "control.mlmodel", FOLDER / "multi_output.mlmodel"]
INSIDE = "Data/com.apple.CoreML"
ROUNDS = int(os.environ.get("IRDUMP_DAMAGE_ROUNDS", "6"))


def program(*lines, inputs="tensor<fp32, [2, 4]> x", outputs="y"):
    body = "".join(f"{line};\n" for line in lines)
    return f"program(1.3)\n{{\nfunc main<ios18>({inputs}) {{\n{body}}} -> ({outputs});\n}}\n"


def parsed(*lines, **ends):
    return irdump.loads(program(*lines, **ends))


def constant(name, type, literal):
    return f"{type} {name} = const()[val = {type}({literal})]"


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(FOLDER / "stateful.mlpackage", tmp_path / "copy.mlpackage")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_agrees_with_coremltools(path):
    assert_agrees(irdump.load(path), json.loads(path.with_suffix(".truth.json").read_text()))


@pytest.mark.parametrize("path", PACKAGES, ids=lambda path: path.name)
def test_package_equals_its_golden_and_round_trips(path, file_regression):
    golden = FOLDER / "golden" / f"{path.name}.txt"
    file_regression.check(irdump.dumps(irdump.load(path)), fullpath=golden, newline="\n")
    module = irdump.load(path, digests=True)
    assert module == irdump.load(path / INSIDE / "model.mlmodel", digests=True)
    assert_round_trips(module)
    assert irdump.diff(module, irdump.canonical(module)).equal


def test_compiled_folder_equals_the_specification(tmp_path):
    shutil.copyfile(FOLDER / "control.mil", tmp_path / "model.mil")
    shutil.copytree(FOLDER / "weights", tmp_path / "weights")
    assert run("diff", tmp_path, FOLDER / "control.mlmodel").exit_code == 0
    with (tmp_path / "weights/weight.bin").open("r+b") as weights:
        weights.seek(130)
        weights.write(b"\1")
    assert run("diff", tmp_path, FOLDER / "control.mlmodel").exit_code == 1


@pytest.mark.parametrize(
    ("name", "macs"),
    [
        ("classifier", 16 * 16 * 8 * (3 + 8) * 9 + 8 * 5),
        ("pipeline", 64 * 32 + 32 * 16 + 16 * 4),
        ("int4_ios18", 64 * 32 + 32 * 16),
    ],
)
def test_cost(name, macs):
    summary = irdump.summarize(irdump.load(FOLDER / f"{name}.mlpackage"))
    assert (summary.macs_by_dtype, summary.macs_unknown) == (
        {"f16/i4" if "int4" in name else "f16": macs},
        0,
    )


def test_flexible_shapes_and_unknown_operators_are_not_counted_as_zero():
    flexible = irdump.load(FOLDER / "attention_enumerated.mlpackage")
    assert irdump.summarize(flexible).macs is None
    bound = irdump.bind_dimensions(flexible, {"?": 8})
    assert irdump.summarize(bound).macs == 3 * 8 * 16 * 16 + 2 * 8 * 8 * 16
    assert irdump.summarize(parsed("fp32 y = custom_layer(x = x)")).macs_unknown == 1


def test_functions_share_a_weight_and_the_default_one_is_first():
    module = irdump.load(FOLDER / "multifunction.mlpackage")
    assert [graph.name for graph in module.graphs] == ["prefill", "decode"]
    assert sum(kind.bytes for kind in irdump.summarize(module).weights) == 256 + 2 * 16


def test_the_order_of_a_read_and_a_write_is_compared():
    inputs = "state<tensor<fp16, [4]>> cache, tensor<fp16, [4]> x"
    read = "tensor<fp16, [4]> y = read_state(input = cache)"
    write = "write_state(data = x, input = cache)"
    before, after = parsed(read, write, inputs=inputs), parsed(write, read, inputs=inputs)
    assert errors(before) == errors(after) == []
    assert not irdump.diff(before, after).equal


def test_options_inputs_and_unused_constants():
    graph = parsed(
        constant("axes", "tensor<int32, [1]>", "[-1]"),
        constant("shift", "tensor<fp32, [4]>", "[0x1p+0, -0x1.8p-1, inf, 2]"),
        constant("spare", "string", r'"a\"b"'),
        "fp32 y = layer_norm(axes = axes, beta = shift, epsilon = fp32(0.5), x = x)",
    ).main
    assert graph.operations[0].attrs == {"axes": [-1], "beta": Ref(1), "epsilon": 0.5}
    assert [(operand.name, operand.value) for operand in graph.operands] == [
        ("x", None),
        ("shift", [1.0, -0.75, float("inf"), 2.0]),
        ("y", None),
        ("spare", 'a"b'),
    ]


@given(st.sampled_from(["int4", "uint4", "uint2", "int8", "uint16", "int32"]), st.data())
def test_integers_in_text_keep_their_values(dtype, data):
    count = 1 << int(dtype.lstrip("uint"))
    least = 0 if dtype.startswith("u") else -count // 2
    values = data.draw(st.lists(st.integers(least, least + count - 1), min_size=1, max_size=16))
    module = parsed(constant("y", f"tensor<{dtype}, [{len(values)}]>", values))
    assert module.main.operands[-1].value == values


@pytest.mark.parametrize(
    ("lines", "rule"),
    [
        (["fp32 y = relu(x = nowhere)"], "read_before_write"),
        (["fp32 y = add(x = x, y = c)", constant("c", "fp32", 1)], "read_before_write"),
        ([constant("y", "fp32", 1), constant("y", "fp32", 2)], "reassigned"),
        ([constant("y", "fp32", 1), "fp32 y = relu(x = x)"], "reassigned"),
        ([constant("y", "tensor<fp32, [20]>", "[1, 2]")], "stored_size"),
    ],
)
def test_a_broken_program_prints_and_check_says_why(lines, rule):
    module = parsed(*lines)
    assert_round_trips(module)
    assert [finding.rule for finding in errors(module)] == [rule]


def test_scopes_come_from_the_names_of_weights():
    lines, last = [], "x"
    for layer in range(2):
        for part in ("self_attn_q_proj", "self_attn_o_proj", "mlp_fc1", "mlp_fc2"):
            weight = f"model_layers_{layer}_{part}_weight_to_fp16"
            lines.append(constant(weight, "tensor<fp32, [1, 1]>", "[[1]]"))
            lines.append(f"fp32 {part}{layer} = linear(weight = {weight}, x = {last})")
            lines.append(f"fp32 after_{part}{layer} = relu(x = {part}{layer})")
            last = f"after_{part}{layer}"
    module = parsed(*lines, outputs=last)
    assert ["/".join(operation.scope) for operation in module.main.operations[:9]] == [
        *(f"model_layers.0{part}" for part in ("/self_attn/q_proj", "/self_attn")),
        *(f"model_layers.0{part}" for part in ("/self_attn/o_proj", "", "/mlp/fc1", "/mlp")),
        *("model_layers.0/mlp/fc2", "", "model_layers.1/self_attn/q_proj"),
    ]
    assert len(irdump.select(module, scope="*layers.1.self_attn").main.operations) == 3


def test_a_shared_weight_gives_its_scope_to_the_first_reader_only():
    weight = constant("embed_weight", "tensor<fp32, [1, 1]>", "[[1]]")
    readers = (
        "fp32 h = gather(indices = x, x = embed_weight)",
        "fp32 y = linear(weight = embed_weight, x = h)",
    )
    assert [reader.scope for reader in parsed(weight, *readers).main.operations] == [("embed",), ()]


def test_a_missing_weight_file_is_a_warning(package):
    shutil.rmtree(package / INSIDE / "weights")
    with pytest.warns(irdump.IrdumpWarning, match='"weights/weight.bin" is missing'):
        module = irdump.load(package, digests=True)
    assert [finding.severity for finding in irdump.check(module)] == ["warning"]
    assert irdump.dumps(module).count("64 bytes") == 1


@pytest.mark.parametrize("size", [0, 100, 150])
def test_a_weight_file_that_is_cut_short_is_an_error(package, size):
    os.truncate(package / INSIDE / "weights/weight.bin", size)
    assert [finding.rule for finding in errors(load_quietly(package))] == ["stored_size"]


def test_a_blob_that_is_smaller_than_its_tensor_is_an_error(package):
    with (package / INSIDE / "weights/weight.bin").open("r+b") as weights:
        weights.seek(64 + 8)
        weights.write(struct.pack("<Q", 48))
    [finding] = errors(irdump.load(package))
    assert "48" in finding.message
    assert "64" in finding.message


def test_no_path_leads_out_of_the_folder(package):
    shutil.copyfile(FOLDER / "control.mlmodel", package.parent / "outside")
    manifest = package / "Manifest.json"
    manifest.write_text(
        manifest.read_text().replace("com.apple.CoreML/model.mlmodel", "../../outside")
    )
    with pytest.raises(irdump.ReadError, match="not a path within"):
        irdump.load(package)
    blob = 'BLOBFILE(path = string("@model_path/../outside"), offset = uint64(64))'
    (package / "model.mil").write_text(program(constant("y", "tensor<fp32, [4]>", blob)))
    with pytest.warns(irdump.IrdumpWarning, match="not a path within"):
        assert irdump.load(package / "model.mil").main.operands[-1].value is None


def test_other_models_are_named_with_a_remedy(package, tmp_path):
    shutil.copyfile(FOLDER / "neuralnetwork.mlmodel", package / INSIDE / "model.mlmodel")
    (tmp_path / "model.espresso.net").write_text("{}")
    for path in (FOLDER / "neuralnetwork.mlmodel", package, tmp_path):
        with pytest.raises(irdump.ReadError, match=r"NeuralNetwork.*convert_to=\"mlprogram\""):
            irdump.load(path)
    with pytest.raises(irdump.ReadError, match="give its folder"):
        irdump.load(package / "Manifest.json")
    with pytest.raises(irdump.ReadError, match="treeEnsembleClassifier"):
        irdump.loads(b"\x08\x01\x12\x00" + encoded_field(402 << 3 | 2, b""))


def pipeline(stage):
    return b"\x08\x07\x12\x00" + encoded_field(202 << 3 | 2, encoded_field(1 << 3 | 2, stage))


def test_a_stage_that_is_no_program_is_one_operation():
    stage = (FOLDER / "neuralnetwork.mlmodel").read_bytes()
    with pytest.warns(irdump.IrdumpWarning, match="shown as one operation"):
        module = irdump.loads(pipeline(stage), digests=True)
    [operation] = module.main.operations
    assert (operation.type, sorted(operation.attrs["parameters"])) == (
        "neuralNetwork",
        ["digest", "size"],
    )
    assert module.main.operand(operation.outputs[0]).name == "probs"
    assert irdump.summarize(module).macs_unknown == 1


def test_limits():
    nested = b""
    for _ in range(30):
        nested = pipeline(nested)
    with pytest.raises(irdump.ReadError, match="nests pipelines deeper"):
        irdump.loads(nested)
    with pytest.raises(irdump.ReadError, match="nest deeper than the limit"):
        parsed(constant("y", "fp32", "[" * 100_000))
    with pytest.raises(irdump.ReadError, match="expected a value"):
        parsed(constant("y", "string", '"' + '\\"' * 500_000))
    with pytest.raises(irdump.ReadError, match="rank"):
        parsed(f"tensor<fp32, {[1] * 1000}> y = relu(x = x)")


def test_an_error_in_text_has_its_place():
    with pytest.raises(irdump.ReadError, match=r'line 4, column 21: expected "," or "\)"'):
        parsed("fp32 y = relu(x = x y)")


@pytest.mark.parametrize("path", PACKAGES, ids=lambda path: path.name)
def test_damage_to_a_package(path, tmp_path):
    copy = shutil.copytree(path, tmp_path / path.name)
    files = sorted(file for file in copy.rglob("*") if file.is_file())
    for seed in range(ROUNDS):
        random = Random(f"{path.name} {seed}")
        file = random.choice([*files, copy / INSIDE / "model.mlmodel"])
        sound = file.read_bytes()
        file.write_bytes(damaged(sound, random))
        exercise(copy)
        file.write_bytes(sound)
    assert exercise(copy)
