"""Compares a module with what torch said of the same program before saving it."""

from irdump.model import byte_size

DTYPES = {
    "torch.bfloat16": "bf16",
    "torch.bool": "bool",
    "torch.float16": "f16",
    "torch.float32": "f32",
    "torch.int64": "i64",
}
STORED_ROLES = {"PARAMETER": "parameter", "BUFFER": "state", "CONSTANT_TENSOR": "constant"}
LINKS = {
    "BUFFER_MUTATION": "updates",
    "USER_INPUT_MUTATION": "updates",
    "GRADIENT_TO_PARAMETER": "gradient_of",
}


def assert_agrees(module, facts):
    assert module.producer == facts["producer"]
    graphs = {"" if graph is module.main else graph.name: graph for graph in module.graphs}
    assert graphs.keys() == facts["graphs"].keys()
    for name, graph in graphs.items():
        expected = facts["graphs"][name]
        order = [target.removeprefix("torch.ops.") for target in expected["order"]]
        assert [operation.type for operation in graph.operations] == order
        # Ids go to torch's placeholders first, stored tensors among them.
        ends = [*range(len(expected["inputs"])), *graph.outputs]
        for operand_id, value in zip(ends, expected["inputs"] + expected["outputs"], strict=True):
            _assert_value(graph.operand(operand_id), value)
    _assert_signature(module.main, facts)


def _assert_value(operand, value):
    if "dtype" in value:
        assert operand.notes.get("placeholder", operand.name) == value["name"]
        assert operand.dtype == DTYPES[value["dtype"]]
        assert list(operand.shape) == value["shape"]
    else:
        found = operand and operand.notes.get("equals", operand.value)
        assert str(found) == value["value"].replace(" ", "")


def _assert_signature(graph, facts):
    specs = facts["input_specs"]
    assert graph.inputs == [at for at, spec in enumerate(specs) if spec["kind"] == "USER_INPUT"]
    for operand, spec in zip(graph.operands, specs, strict=False):
        if spec["kind"] != "USER_INPUT":
            assert (operand.role, operand.name) == (STORED_ROLES[spec["kind"]], spec["target"])
    for operand_id, spec in zip(graph.outputs, facts["output_specs"], strict=True):
        if spec["kind"] in LINKS:
            target = getattr(graph.operand(operand_id), LINKS[spec["kind"]])
            assert graph.operand(target).name == spec["target"]
    is_joint = any(spec["kind"] == "LOSS_OUTPUT" for spec in facts["output_specs"])
    assert (graph.kind == "trainable") == is_joint
    sizes = {operand.name: byte_size(operand) for operand in graph.operands[: len(specs)]}
    assert sizes.items() >= facts["state_dict_bytes"].items()
    assert graph.attrs.get("ranges", {}) == {
        symbol: [None if "oo" in end else int(end) for end in ends]
        for symbol, ends in facts["range_constraints"].items()
    }
