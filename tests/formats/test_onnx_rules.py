"""What the ONNX adapter records for `check`, and of where a node came from."""

import pytest

import irdump

from onnx_writer import F16, F32, attribute, branch, declared, field, model, node, pairs, tensor
from support import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore::irdump.IrdumpWarning")

X, Y = declared(11, "x", 20), declared(12, "y", 20)


def found(source):
    module = irdump.loads(source) if isinstance(source, bytes) else irdump.load(source)
    findings = [finding for finding in irdump.check(module) if "unused" not in finding.rule]
    return [(finding.severity, finding.rule, finding.message) for finding in findings]


def stored(name="w", dtype=F32, size=80):
    return field(5, tensor(name, dtype, [20], field(9, bytes(size))))


def external(name, **place):
    return field(5, tensor(name, F32, [20], pairs(13, location="w.bin", **place) + field(14, 1)))


def saved(folder, size, *tensors):
    if size is not None:
        (folder / "w.bin").write_bytes(bytes(size))
    (folder / "m.onnx").write_bytes(model(node("Add", ["a", "b"], ["y"]), *tensors, Y))
    return folder / "m.onnx"


@pytest.mark.parametrize("size", [4, 84])
def test_raw_data_of_another_size(size):
    message = f'%0 "w" has {size} bytes, and f32[20] calls for 80'
    assert found(model(stored(size=size))) == [("error", "stored_size", message)]


def test_weight_file_that_is_short_or_missing(tmp_path):
    tensors = external("a", length=80), external("b", offset=80, length=80)
    ((severity, rule, message),) = found(saved(tmp_path, None, *tensors))
    assert (severity, rule) == ("warning", "weight_file") and "2 tensors" in message
    message = '%1 "b" has 20 bytes in "w.bin", and f32[20] calls for 80'
    assert found(saved(tmp_path, 100, *tensors)) == [("error", "stored_size", message)]
    assert found(saved(tmp_path, 160, *tensors)) == []


def test_length_of_zero_is_the_size_of_the_tensor(tmp_path):
    path = saved(tmp_path, 160, external("a", length=0), external("b", offset=80, length=0))
    first, second, _ = irdump.load(path, digests=True).main.operands
    assert (first.size, first.storage) == (second.size, second.storage) == (80, None)
    assert first.digest == irdump.loads(model(stored()), digests=True).main.operands[0].digest


def test_tensors_on_one_range_share_storage(tmp_path):
    path = saved(tmp_path, 80, external("a", length=80), external("b", offset=0))
    assert [operand.storage for operand in irdump.load(path).main.operands] == ["a", "a", None]


def test_input_of_the_model_needs_a_type_unless_it_is_stored():
    parts = node("Add", ["x", "w"], ["y"]), X, field(11, field(1, "w")), Y
    message = 'the model\'s input %1 "w" has no element type; declare one'
    assert found(model(*parts)) == [("error", "declared_type", message)]
    assert found(model(*parts, stored())) == []


def test_ir_version_from_the_future():
    sound = model(node("Relu", ["x"], ["y"]), X, Y)
    assert found(sound) == []
    assert [finding[:2] for finding in found(sound + field(1, 99))] == [("warning", "ir_version")]


def test_duplicate_names():
    nodes = node("Relu", ["x"], ["t"], field(3, "n")), node("Relu", ["t"], ["y"], field(3, "n"))
    assert [finding[:2] for finding in found(model(*nodes, stored(), stored(), X, Y))] == [
        ("warning", "duplicate_name"),
        ("error", "duplicate_name"),
    ]


def test_declaration_that_disagrees_with_an_initializer():
    ((_, rule, message),) = found(model(stored(dtype=F16, size=40), declared(13, "w", 20)))
    assert rule == "declared_type" and "holds f16[20], and is declared as f32[20]" in message


@pytest.mark.parametrize(("name", "count"), [("x", 2), ("before", 2), ("y", 0), ("after", 0)])
def test_branch_may_not_define_a_name_that_it_can_see(name, count):
    body = node("Neg", ["w"], [name]), declared(12, name, 20)
    branches = branch(*body), branch(*body, name="else_branch")
    nodes = [
        node("IsNaN", ["x"], ["before"]),
        node("If", ["before"], ["y"], *branches),
        node("Relu", ["y"], ["after"]),
    ]
    assert [rule for _, rule, _ in found(model(*nodes, stored(), X, Y))] == [
        "shadowed_name"
    ] * count


def test_function_must_import_what_it_uses():
    def function(*imports):
        body = field(7, field(1, "a") + field(2, "b") + field(4, "Mix") + field(7, "acme"))
        return field(25, field(1, "F") + field(4, "a") + field(5, "b") + body + b"".join(imports))

    acme = field(1, "acme") + field(2, 1)
    main = model(node("F", ["x"], ["y"]), X, Y) + field(8, acme)
    assert [finding[:2] for finding in found(main + function())] == [("error", "missing_import")]
    assert [rule for _, rule, _ in found(main + function(field(9, acme)))] == ["unchecked_operator"]


def test_counter_of_a_loop_is_not_unused():
    assert irdump.check(irdump.load(FIXTURES / "onnx/control_flow.onnx")) == []


def test_branch_with_too_few_outputs():
    empty = branch(field(2, "a")), attribute("else_branch", 5, field(6, field(2, "b")))
    nodes = node("IsNaN", ["x"], ["c"]), node("If", ["c"], ["y"], *empty)
    assert [rule for _, rule, _ in found(model(*nodes, X, Y))] == ["output_count"]


def test_origin_from_metadata_a_doc_string_or_a_name():
    metadata = {
        "pkg.torch.onnx.name_scopes": "['', 'lm', 'lm.layers.3.mlp', 'relu_1']",
        "pkg.torch.onnx.stack_trace": 'File "net.py", line 7, in forward\n    act(x)\n'
        '  File "torch/nn/modules/activation.py", line 9, in forward',
    }
    nodes = [
        node("Relu", ["x"], ["a"], field(3, "node_relu_1"), pairs(9, **metadata)),
        node("Relu", ["a"], ["b"], field(3, "/fc/Relu"), field(6, "in.py(2): f\nout.py(5): g\n")),
        node("Relu", ["b"], ["/head/Relu_output_0"], field(3, "Fused")),
    ]
    operations = irdump.loads(model(*nodes, X)).main.operations
    assert [(found.scope, found.location, found.stack) for found in operations] == [
        (("lm", "layers.3", "mlp"), "net.py:7", ("net.py:7", "torch/nn/modules/activation.py:9")),
        (("fc",), "in.py:2", ("out.py:5", "in.py:2")),
        (("head",), None, ()),
    ]


def test_dynamic_quantizer_lies_with_its_users():
    nodes = (
        node("Relu", ["x"], ["t"], field(3, "/a/Relu")),
        node("DynamicQuantizeLinear", ["t"], ["q", "s", "z"], field(3, "/a/t_QuantizeLinear")),
        node("MatMulInteger", ["q", "w"], ["k"], field(3, "/b/key/MatMul_quant")),
        node("MatMulInteger", ["q", "w"], ["y"], field(3, "/b/value/MatMul_quant")),
    )
    assert irdump.loads(model(*nodes, X, Y)).main.operations[1].scope == ("b",)
