"""The ONNX adapter beside the onnx package."""

import hashlib
import re
import struct
import subprocess
import sys
from importlib import import_module

import pytest

import irdump
from irdump.formats.onnx.schema import SCHEMA
from irdump.model import CALL, Ref, byte_size, exact
from irdump.operators.onnx.dtypes import DTYPE_ATTRIBUTES
from irdump.transforms.dimensions import bind_dimensions

from support import FIXTURES, assert_round_trips, corpus, errors

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("error::irdump.IrdumpWarning")]

FOLDER = FIXTURES / "onnx"
SOUND = [path for path in sorted(FOLDER.glob("*.onnx")) if path.name != "seven_faults.onnx"]
HEADER = '<ir_version: 10, opset_import: ["": 21, "demo": 1]>'


@pytest.fixture(scope="module")
def onnx():
    return import_module("onnx")


class Judge:
    """Works out from the onnx package's objects what irdump should have read."""

    def __init__(self, onnx, module):
        self.onnx = onnx
        self.graphs = {graph.name: graph for graph in module.graphs}

    def dtype(self, number):
        name = self.onnx.TensorProto.DataType.Name(number).lower()
        name = {"float": "float32", "double": "float64"}.get(name, name)
        for long, short in (("float", "f"), ("uint", "u"), ("int", "i"), ("complex", "c")):
            name = name.replace(long, short)
        return name if number else None

    def type(self, proto):
        kind = proto.WhichOneof("value")
        if kind is None:
            return None, None
        held = getattr(proto, kind)
        if kind == "opaque_type":
            return f"opaque<{held.domain}.{held.name}>", None
        if kind == "map_type":
            return f"map<{self.dtype(held.key_type)},{self.spelled(held.value_type)}>", None
        if kind in ("sequence_type", "optional_type"):
            return f"{kind.removesuffix('_type')}<{self.spelled(held.elem_type)}>", None
        sizes = (getattr(dim, dim.WhichOneof("value") or "", None) for dim in held.shape.dim)
        plain = self.dtype(held.elem_type), tuple(sizes) if held.HasField("shape") else None
        return plain if kind == "tensor_type" else (f"sparse<{spelled(*plain)}>", None)

    def spelled(self, proto):
        return spelled(*self.type(proto))

    def tensor(self, proto):
        """The keys that a tensor has as an attribute."""
        if isinstance(proto, self.onnx.SparseTensorProto):
            raw = proto.values.raw_data + proto.indices.raw_data
            found = {"dtype": self.dtype(proto.values.data_type), "shape": list(proto.dims)}
            return found | {"layout": "sparse(coo)", "size": len(raw), "digest": sha(raw)}
        array = self.onnx.numpy_helper.to_array(proto)
        found = {"dtype": self.dtype(proto.data_type), "shape": list(proto.dims)}
        raw = self.onnx.numpy_helper.from_array(array).raw_data
        if found["dtype"] == "string":
            count, sizes = array.size, [len(string) for string in proto.string_data]
            offsets = [4 * (count + 2) + sum(sizes[:at]) for at in range(count + 1)]
            raw = struct.pack(f"<{count + 2}i", count, *offsets) + b"".join(proto.string_data)
        found["digest"] = sha(raw)
        if array.size <= 16 and not found["dtype"].startswith("f6e"):
            items = array.flatten().tolist()
            items = [[x.real, x.imag] if isinstance(x, complex) else x for x in items]
            found["value"] = items if proto.dims else items[0]
        else:
            found["size"] = len(raw)
        return found

    def value(self, held):
        if isinstance(held, list):
            return [self.value(member) for member in held]
        if isinstance(held, self.onnx.TensorProto | self.onnx.SparseTensorProto):
            return self.tensor(held)
        if isinstance(held, self.onnx.TypeProto):
            return self.spelled(held)
        if isinstance(held, bytes) and held.decode(errors="ignore").encode() == held:
            return held.decode()
        return held

    def check_contents(self, operand, proto, role):
        expected = self.tensor(proto)
        if isinstance(proto, self.onnx.SparseTensorProto):
            # An operand's digest is that of all its elements, the zeros too.
            values, places = map(self.onnx.numpy_helper.to_array, (proto.values, proto.indices))
            dense = import_module("numpy").zeros(proto.dims, values.dtype)
            dense.put(places, values)
            expected["digest"] = sha(dense.tobytes())
        assert operand.role == role
        assert exact({key: getattr(operand, key) for key in expected}) == exact(expected)

    def check_graph(self, graph, proto):
        operands = {operand.name: operand for operand in graph.operands}
        assert names(graph, graph.inputs) == [getattr(end, "name", end) for end in proto.input]
        assert names(graph, graph.outputs) == [getattr(end, "name", end) for end in proto.output]
        types = {}
        if isinstance(proto, self.onnx.GraphProto):
            for declared in (*proto.value_info, *proto.output, *proto.input):
                types[declared.name] = self.type(declared.type)
            for stored in (*proto.initializer, *proto.sparse_initializer):
                self.check_contents(
                    operands[getattr(stored, "values", stored).name], stored, "parameter"
                )
        for operand in graph.operands:
            if operand.role in (None, "input"):
                assert (operand.dtype, operand.shape) == types.get(operand.name, (None, None))
        for operation, node in zip(graph.operations, proto.node, strict=True):
            assert operation.type == f"{node.domain}.{node.op_type}".lstrip(".")
            assert (operation.name or "") == node.name
            assert names(graph, operation.inputs) == node.input
            assert names(graph, operation.outputs) == node.output
            self.check_attributes(graph, operation, node)

    def check_attributes(self, graph, operation, node):
        expected = {}
        for attribute in node.attribute:
            name = attribute.name
            if attribute.ref_attr_name:
                expected[name] = Ref(attribute.ref_attr_name)
                continue
            held = self.onnx.helper.get_attribute_value(attribute)
            if attribute.HasField("g"):
                self.check_graph(
                    self.graphs[operation.subgraphs[name.removesuffix("_branch")]], held
                )
            elif attribute.graphs:
                for index, member in enumerate(held):
                    self.check_graph(self.graphs[operation.subgraphs[f"{name}.{index}"]], member)
            elif node.op_type == "Constant":
                if name.startswith("value_"):
                    dtype = {"f": "f", "i": "q", "s": object}[name[len("value_")]]
                    held = self.onnx.numpy_helper.from_array(
                        import_module("numpy").array(held, dtype)
                    )
                self.check_contents(graph.operand(operation.outputs[0]), held, "constant")
            elif name in DTYPE_ATTRIBUTES and isinstance(held, int):
                expected[name] = self.dtype(held) or 0
            else:
                expected[name] = self.value(held)
        assert exact(operation.attrs) == exact(expected)


def spelled(dtype, shape):
    sizes = ",".join("?" if size is None else str(size) for size in shape or ())
    return (dtype or "?") + ("" if shape is None else f"[{sizes}]")


def sha(raw):
    return hashlib.sha256(raw).hexdigest()[:16]


def names(graph, ids):
    return ["" if number is None else graph.operand(number).name for number in ids]


def types(graph):
    return {operand.name: spelled(operand.dtype, operand.shape) for operand in graph.operands}


@pytest.mark.parametrize(
    "path",
    [
        *(pytest.param(path, id=path.name) for path in SOUND),
        *corpus("onnx_suite/*.onnx"),
        *corpus("minilm*.onnx"),
    ],
)
def test_agrees_with_onnx(onnx, path):
    module, proto = irdump.load(path, digests=True), onnx.load(path)
    judge = Judge(onnx, module)
    judge.check_graph(module.main, proto.graph)
    for function in proto.functions:
        name = f"{function.domain}.{function.name}:{function.overload}".rstrip(":")
        judge.check_graph(judge.graphs[name], function)
    opsets = {opset.domain or "ai.onnx": opset.version for opset in proto.opset_import}
    assert module.attrs == {"ir_version": proto.ir_version, "opsets": opsets}
    assert errors(module) == []
    assert_round_trips(module)


def test_descriptor_agrees_with_onnx(onnx):
    from google.protobuf.descriptor_pb2 import FieldDescriptorProto

    waiting = [("Model", onnx.ModelProto.DESCRIPTOR), ("Elements", onnx.TensorProto.DESCRIPTOR)]
    seen, unread = set(), set()
    while waiting:
        kind, real = pair = waiting.pop()
        if pair in seen:
            continue
        seen.add(pair)
        for number, ours in SCHEMA.fields[kind].items():
            theirs = real.fields_by_number[number]
            assert ours.name == theirs.name
            assert (
                ours.is_repeated == theirs.is_repeated
                or kind in SCHEMA.row_kinds
                or ours.name == "graph"
            )
            scalar = FieldDescriptorProto.Type.Name(theirs.type).removeprefix("TYPE_").lower()
            if ours.type in SCHEMA.fields:
                waiting.append((ours.type, theirs.message_type))
            elif ours.type == "bytes":
                assert scalar in ("bytes", "string", "message") or theirs.is_packed
            else:
                assert ours.type == {"enum": "int32"}.get(scalar, scalar)
        if kind != "Elements":
            unread |= {
                field.name for field in real.fields if field.number not in SCHEMA.fields[kind]
            }
    assert {kind for kind, _ in seen} == SCHEMA.fields.keys()
    # `string_data` is read through Elements, and `doc_string` is that of an attribute.
    assert unread == {"denotation", "device_configurations", "doc_string", "segment", "string_data"}


def test_dtype_attributes_are_those_of_the_operator_schemas(onnx):
    speaks_of_types = re.compile(r"data ?type|dtype|precision|TensorProto", re.IGNORECASE).search
    integers = [
        (name, attribute.description)
        for schema in onnx.defs.get_all_schemas_with_history()
        for name, attribute in schema.attributes.items()
        if attribute.type.name == "INT"
    ]
    found = {name for name, description in integers if speaks_of_types(name + description)}
    assert found - {"qk_matmul_output_mode"} == DTYPE_ATTRIBUTES


def test_live_model_equals_its_file(onnx):
    path = FOLDER / "functions.onnx"
    assert irdump.load(onnx.load(path), digests=True) == irdump.load(path, digests=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("path", corpus("minilm.onnx"))
def test_large_model_prints_in_little_memory_and_without_onnx(path):
    script = (
        "import sys, irdump; irdump.dumps(irdump.load(sys.argv[1]));"
        "assert not {'onnx', 'numpy'} & set(sys.modules); print(open('/proc/self/status').read())"
    )
    status = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 64 << 10


@pytest.mark.parametrize("path", corpus("minilm*.onnx"))
def test_inference_sizes_all_of_minilm(path):
    module = irdump.load(path, infer_shapes=True)
    bound = bind_dimensions(module, {"batch_size": 1, "sequence_length": 128})
    assert [operand.name for operand in bound.main.operands if byte_size(operand) is None] == []


def test_inference_finds_what_onnx_found(onnx):
    proto = onnx.load(FOLDER / "encoder.onnx")
    del proto.graph.value_info[:]
    assert irdump.load(proto, infer_shapes=True) == irdump.load(FOLDER / "encoder.onnx")


def test_inference_reaches_subgraphs_and_functions():
    shrink, grow = irdump.load(FOLDER / "control_flow.onnx", infer_shapes=True).graphs[:1:-1]
    assert types(shrink)["half"] == types(grow)["scaled"] == "f32[batch,4]"
    module = irdump.load(FOLDER / "functions.onnx", infer_shapes=True)
    assert set(types(module.main).values()) == {"f32[2,8]"}
    callee = next(
        graph for graph in module.graphs if graph.name == module.main.operations[0].subgraphs[CALL]
    )
    assert set(types(callee).values()) == {"f32[2,8]"}


def test_inference_names_the_sizes_that_have_made_up_names(onnx):
    proto = onnx.parser.parse_model(
        f"""{HEADER} g (float[n,unk__1] x) => (int64[] found) <float[unk__7,unk__8] y>
        {{ y = Relu(x) twice = Concat<axis = 0>(y, y) found = NonZero(twice) }}"""
    )
    found = types(irdump.load(proto, infer_shapes=True).main)
    assert (found["y"], found["twice"], found["found"]) == (
        "f32[n,x_1]",
        "f32[2*n,x_1]",
        "i64[2,n_nonzero_3]",
    )


def test_inference_reads_a_small_external_shape_and_nothing_outside(onnx, tmp_path, monkeypatch):
    proto = onnx.parser.parse_model(
        f"{HEADER} g (float[6] x) => (float[] y) {{ y = Reshape(x, s) }}"
    )
    shape = proto.graph.initializer.add(name="s", data_type=7, dims=[2], data_location=1)
    place = shape.external_data.add(key="location")
    (tmp_path / "model").mkdir()
    monkeypatch.chdir(tmp_path / "model")

    def inferred(location):
        place.value = location
        (tmp_path / "model" / location).write_bytes(
            (2).to_bytes(8, "little") + (3).to_bytes(8, "little")
        )
        (tmp_path / "model" / "m.onnx").write_bytes(proto.SerializeToString())
        return types(irdump.load("m.onnx", infer_shapes=True).main)["y"]

    assert inferred("s.bin") == "f32[2,3]"
    with pytest.warns(irdump.IrdumpWarning, match="not a path within"):
        assert inferred("../s.bin") == "f32[n_reshape_2,n_reshape_2_2]"


def test_inference_needs_no_large_constant(onnx):
    proto = onnx.parser.parse_model(
        f"{HEADER} g () => (float[] y) {{ w = Constant() y = Transpose(w) }}"
    )
    weight = onnx.helper.make_tensor("", 1, [50, 40], bytes(8000), raw=True)
    proto.graph.node[0].attribute.append(onnx.helper.make_attribute("value", weight))
    assert types(irdump.load(proto, infer_shapes=True).main)["y"] == "f32[40,50]"


def test_broken_graph_still_prints_under_inference():
    module = irdump.load(FOLDER / "seven_faults.onnx", infer_shapes=True)
    assert len(module.main.operations) == 8


def inferred(onnx, text):
    return irdump.load(onnx.parser.parse_model(f"{HEADER} {text}"), infer_shapes=True)


def test_size_that_inference_works_out_from_symbols_is_a_number(onnx):
    module = inferred(
        onnx,
        """g (float[b,s,576] x) => (float[] y) <int64[2] tail = {-1, 64}>
        { head = Shape<end = 2>(x) shape = Concat<axis = 0>(head, tail) y = Reshape(x, shape) }""",
    )
    assert module.main.find("y")[0].shape == ("b", "s", 9, 64)


def test_stale_shapes_and_failures_are_all_found_in_one_run(onnx):
    text = """g (float[2,8] x) => (float[2,4] y) <float[2,4] t, int64[1] first = {0}>
        { thin = Squeeze(x, first) t = Relu(x) y = Neg(t) }"""
    module = inferred(onnx, text)
    assert [(found.rule, found.operation) for found in errors(module)] == [
        ("shape_mismatch", 0),
        ("stale_shape", 1),
    ]
    stale = module.main.find("t")[0]
    assert (stale.shape, stale.inferred_shape) == ((2, 4), (2, 8))


def test_inference_does_not_guess_the_sizes_of_a_split(onnx):
    module = inferred(onnx, "g (float[6] x, int64[2] s) => (float[2] a) { a, b = Split(x, s) }")
    assert errors(module) == [] and types(module.main)["b"] == "f32[n_split_3]"


@pytest.mark.parametrize(("rows", "expected"), [("2", "f32[2,4]"), ("n", "f32[n,4]")])
def test_inference_works_out_the_symbols_that_no_input_has(onnx, rows, expected):
    text = f"g (float[{rows},3] x, float[3,4] w) => (float[a,c] y) {{ y = MatMul(x, w) }}"
    module = inferred(onnx, text)
    assert types(module.main)["y"] == expected
    assert irdump.summarize(bind_dimensions(module, {"n": 2} if rows == "n" else {})).macs == 24


def test_inference_keeps_the_name_of_a_size_that_depends_on_the_data(onnx):
    module = inferred(onnx, "g (float[2,3] x) => (int64[rank,found] y) { y = NonZero(x) }")
    assert types(module.main)["y"] == "i64[2,found]"


def test_name_of_an_inner_size_that_depends_on_the_data_is_passed_on(onnx):
    module = inferred(
        onnx,
        "g (float[n,3] x, bool[n] mask) => (float[?,?] y) <float[kept,3] h>"
        " { h = Compress<axis=0>(x, mask)\n y = Neg(h) }",
    )
    assert types(module.main)["y"] == "f32[kept,3]"
