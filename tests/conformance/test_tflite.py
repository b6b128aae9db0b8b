"""TFLite and Circle files against the accessors that flatc generated from their schemas."""

import inspect
import re
import runpy
from importlib import import_module

import pytest

import irdump
from irdump.formats.tflite import slots

from support import FIXTURES, ROOT, assert_round_trips, corpus, errors, fixture_id, samples

pytestmark = pytest.mark.conformance

PACKAGES = {
    ".tflite": "ai_edge_litert.schema_py_generated",
    ".circle": "circle_schema.v0_10.circle",
}
DTYPES = {"FLOAT": "f", "INT": "i", "UINT": "u", "BOOL": "bool"}
ENUMS = {
    "fused_activation_function": "ActivationFunctionType",
    "padding": "Padding",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "mode": "RoPEMode",
}


def module_of(package, name):
    """Return the module that flatc wrote the class into."""
    return import_module(f"{package}.{name}" if "circle" in package else package)


class Judge:
    def __init__(self, path):
        self.package = PACKAGES[path.suffix]
        self.model = self.generated("Model").GetRootAs(path.read_bytes(), 0)

    def generated(self, name):
        return getattr(module_of(self.package, name), name)

    def name(self, enum, number):
        constants = vars(self.generated(enum)).items()
        return next(key for key, value in constants if key[0] != "_" and value == number)

    def check_tensor(self, tensor, operand):
        family, bits = re.fullmatch(r"(\D+)(\d*)", self.name("TensorType", tensor.Type())).groups()
        assert (operand.name, operand.dtype) == (tensor.Name().decode(), DTYPES[family] + bits)
        shape = items(tensor, "ShapeSignature") or items(tensor, "Shape")
        assert [-1 if size is None else size for size in operand.shape or ()] == shape
        buffer = self.model.Buffers(tensor.Buffer())
        if size := buffer.DataLength() or buffer.Size():
            assert operand.role == "parameter"
            assert operand.size == (size if operand.value is None else None)
        if getattr(tensor, "ExternalBuffer", int)():
            self.check_external(tensor.ExternalBuffer(), operand)
        elif operand.value is not None and operand.dtype in ("f32", "i32") and buffer.DataLength():
            values = buffer.DataAsNumpy().view(operand.dtype[0] + "4").tolist()
            assert operand.value == (values if operand.shape else values[0])
        assert (operand.role == "state") == tensor.IsVariable()
        assert (operand.layout is None) == (tensor.Sparsity() is None)
        stated, found = tensor.Quantization(), operand.quantization or {}
        for key, field in (("scale", "Scale"), ("zero_point", "ZeroPoint")):
            expected = items(stated, field) if stated else []
            assert found.get(key, []) == (expected[0] if len(expected) == 1 else expected)
        if stated and stated.ScaleLength() > 1:
            assert found["axis"] == stated.QuantizedDimension()
        if blocks := self.blocks(tensor):
            assert found == {"block_size": blocks.blockSize}

    def check_external(self, buffer_id, operand):
        [buffer] = [row for row in items(self.model, "ExternalBuffers") if row.Id() == buffer_id]
        location = self.model.ExternalBufferGroups(buffer.Group()).Name().decode()
        place = {"location": location, "offset": buffer.Offset(), "length": buffer.Length()}
        assert (operand.role, operand.size, operand.external) == (
            "parameter",
            buffer.Length(),
            place,
        )

    def blocks(self, tensor):
        """Return the tensor's blockwise quantisation, or None."""
        stated = tensor.Quantization()
        if stated and stated.DetailsType():
            return self.generated("QuantizationParametersT").InitFromObj(stated).details
        return None

    def check_operator(self, operator, operation, graph_names, tensors):
        blocks = [self.blocks(tensors[index]) for index in items(operator, "Inputs") if index >= 0]
        needed = {index for row in blocks if row for index in (row.scales, row.zeroPoints)}
        assert operation.dependencies == sorted(needed - {-1})
        code = self.model.OperatorCodes(operator.OpcodeIndex())
        name = self.name("BuiltinOperator", code.BuiltinCode() or code.DeprecatedBuiltinCode())
        assert operation.type == (code.CustomCode().decode() if name == "CUSTOM" else name)
        for found, field in ((operation.inputs, "Inputs"), (operation.outputs, "Outputs")):
            assert [-1 if index is None else index for index in found] == items(operator, field)
        expected = self.options(operator)
        for role, graph in operation.subgraphs.items():
            assert graph == graph_names[expected.pop(f"{role}_subgraph_index")]
        assert operation.attrs == expected

    def options(self, operator):
        from flatbuffers import flexbuffers

        if raw := bytes(items(operator, "CustomOptions")):
            is_map = raw[-2] >> 2 == flexbuffers.Type.MAP
            return flexbuffers.Loads(raw) if is_map else {"custom_options": raw}
        if not operator.BuiltinOptionsType():
            return {}
        kind = self.name("BuiltinOptions", operator.BuiltinOptionsType())
        options, table = self.generated(kind)(), operator.BuiltinOptions()
        options.Init(table.Bytes, table.Pos)
        found = {}
        for field in vars(type(options)):
            if not hasattr(import_module(type(options).__module__), f"{kind}Add{field}"):
                continue
            key = re.sub(r"\B([A-Z])", r"_\1", field).lower()
            is_vector = hasattr(options, f"{field}Length")
            value = items(options, field) if is_vector else getattr(options, field)()
            if key not in ("quantized_bias_type", "quant_spec") or value:
                enum = "TensorType" if key.endswith("_type") else ENUMS.get(key)
                found[key] = self.name(enum, value) if enum else value
        return found


def items(table, field):
    return [getattr(table, field)(at) for at in range(getattr(table, f"{field}Length")())]


OWN = [
    pytest.param(path, id=fixture_id(path))
    for path in sorted(FIXTURES.glob("tflite/*"))
    if path.suffix in PACKAGES
]
# LiteRT refuses these too: for the axis of a bias, and for an input that nothing gives.
FAULTY = {
    "person_detect.tflite": {"quantization"},
    "blockwise_quantized.tflite": {"read_before_write"},
}


@pytest.mark.parametrize(
    "path", [*OWN, *samples("**/*.tflite"), *samples("**/*.circle"), *corpus("mediapipe/*.tflite")]
)
def test_agrees_with_the_generated_accessors(path):
    module, judge = irdump.load(path), Judge(path)
    names = [graph.name for graph in module.graphs]
    for subgraph, graph in zip(items(judge.model, "Subgraphs"), module.graphs, strict=True):
        assert graph.inputs == items(subgraph, "Inputs")
        assert graph.outputs == items(subgraph, "Outputs")
        tensors = items(subgraph, "Tensors")
        for tensor, operand in zip(tensors, graph.operands, strict=True):
            judge.check_tensor(tensor, operand)
        for operator, operation in zip(items(subgraph, "Operators"), graph.operations, strict=True):
            judge.check_operator(operator, operation, names, tensors)
    assert {finding.rule for finding in errors(module)} == FAULTY.get(path.name, set())
    assert_round_trips(module)


@pytest.mark.parametrize(
    "path", [*samples("**/person_detect.*"), *corpus("*/*pose_landmark_full*")]
)
def test_peak_memory(path):
    from irdump.analysis.memory.peaks import memory

    figures = memory(irdump.load(path)).graphs[0]
    # The tensors around that operation, and the input, which the caller still holds.
    person, pose = (55_296 + 96 * 96, 2), (9_044_992 + 256 * 256 * 3 * 4, 19)
    assert (figures.peak_bytes, figures.peak_operation) == (
        person if "person" in path.name else pose
    )


@pytest.mark.parametrize(
    "name", [name for name, value in vars(slots).items() if isinstance(value, slots.Slots)]
)
def test_slots_are_those_of_the_schema(name):
    table = getattr(slots, name)
    module = module_of(PACKAGES[".circle" if "CIRCLE" in name else ".tflite"], str(table))
    stated = {
        re.sub(r"\B([A-Z])", r"_\1", key.removeprefix(f"{table}Add")).lower(): function
        for key, function in vars(module).items()
        if key.startswith(f"{table}Add")
    }
    for field, function in stated.items():
        assert f"Slot({getattr(table, field)}," in inspect.getsource(function)
    assert max(getattr(table, field) for field in stated) == len(table) - 1


def test_tables_are_those_that_the_script_writes():
    script = runpy.run_path(str(ROOT / "scripts" / "generate_tflite_tables.py"))
    assert script["TARGET"].read_text(encoding="utf-8") == script["generate"]()
