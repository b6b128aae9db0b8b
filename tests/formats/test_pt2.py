"""torch.export files: the fixtures against torch's own account of them, and built programs."""

import io
import json
import math
import struct
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import irdump
from irdump.formats.pt2.symbols import readable
from irdump.model import Graph, Module, Operand, Ref
from irdump.transforms.dimensions import bind_dimensions

from pt2_facts import assert_agrees
from support import FIXTURES, assert_round_trips, errors

FOLDER = FIXTURES / "pt2"


def members_of(name):
    with zipfile.ZipFile(FOLDER / f"{name}.pt2") as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def document_of(name):
    return json.loads(members_of(name)[f"{name}/models/model.json"])


def tensor(name):
    return {"as_tensor": {"name": name}}


def tensors(*names):
    return {"as_tensors": [{"name": name} for name in names]}


def node(target, result, **arguments):
    inputs = [{"name": name, "arg": arg, "kind": 1} for name, arg in arguments.items()]
    outputs = [tensor(result)] if result else []
    return {"target": f"torch.ops.{target}", "inputs": inputs, "outputs": outputs}


def program(*nodes):
    """Those nodes as a whole program, with the inputs x and y."""
    inputs = [tensor("x"), tensor("y")]
    return {
        "schema_version": {"major": 8, "minor": 20},
        "graph_module": {
            "graph": {"inputs": inputs, "outputs": [], "nodes": list(nodes)},
            "signature": {"input_specs": [{"user_input": {"arg": read}} for read in inputs]},
        },
    }


def load(document):
    return irdump.loads(json.dumps(document))


@pytest.mark.parametrize("facts", sorted(FOLDER.glob("*.expected.json")), ids=lambda p: p.name)
def test_agrees_with_torch(facts):
    module = irdump.load(FOLDER / facts.name.replace(".expected.json", ".pt2"))
    assert_agrees(module, json.loads(facts.read_text()))
    assert errors(module) == []


def test_reading_imports_no_torch_and_other_files_no_zipfile():
    script = (
        "import sys; sys.modules.pop('zipfile', None); import irdump\n"
        "irdump.loads('{\\n  %1 = @0_Relu(%0)\\n}\\n'); print('zipfile' in sys.modules)\n"
        "irdump.load(sys.argv[1]); print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, FOLDER / "cnn.pt2"]
    assert subprocess.check_output(command, text=True).split() == ["False", "False"]


def test_module_paths_and_stack_traces_are_notes():
    notes = irdump.load(FOLDER / "cnn.pt2").main.operations[0].notes
    assert (notes["module"], notes["module_class"]) == ("stem", "torch.nn.modules.conv.Conv2d")
    assert "x = F.relu(self.stem(x))" in notes["stack_trace"]


X, Y, NONE, ONE = tensor("x"), tensor("y"), {"as_none": True}, {"as_int": 1}
NUMBER = {"as_sym_int": {"as_name": "y"}}


@pytest.mark.parametrize(
    ("arguments", "inputs", "attrs"),
    [
        ({"a": X, "dim": ONE, "b": Y}, [0, 1], {"dim": 1}),
        ({"a": X, "weight": NONE, "bias": Y}, [0, None, 1], {}),
        ({"a": X, "bias": NONE}, [0], {"bias": None}),
        ({"a": X, "b": NUMBER}, [0, 1], {}),
        ({"a": X, "start": ONE, "end": NUMBER}, [0, 1], {"start": 1, "end": Ref(1)}),
        ({"all": tensors("x", "y")}, [0, 1], {}),
        ({"a": tensors("x"), "b": tensors("y")}, [0, 1], {"a": [Ref(0)], "b": [Ref(1)]}),
        ({"a": {"as_nested_tensors": [[{"name": "y"}], []]}}, [1], {"a": [[Ref(0)], []]}),
        ({"a": {"as_string_to_argument": {"k": Y, "n": ONE}}}, [1], {"a": {"k": Ref(0), "n": 1}}),
        ({"a": {"as_floats": [2.0, "-Infinity"]}}, [], {"a": [2.0, -math.inf]}),
        ({"a": {"as_complex": {"real": 1.0, "imag": 2.0}}}, [], {"a": {"real": 1.0, "imag": 2.0}}),
        ({"a": {"as_device": {"type": "cuda", "index": 0}}}, [], {"a": "cuda:0"}),
    ],
)
def test_arguments(arguments, inputs, attrs):
    module = load(program(node("aten.f.default", "r", **arguments)))
    assert (module.main.operations[0].inputs, module.main.operations[0].attrs) == (inputs, attrs)
    assert_round_trips(module)


def test_keyword_operand_keeps_its_name():
    call = node("aten.f.default", "r", a=X, mask=Y)
    call["inputs"][1]["kind"] = 2
    assert load(program(call)).main.operations[0].attrs == {"mask": Ref(1)}


def test_floats_keep_their_bits():
    numbers = [2.0, -0.0, 1e-45, 0.123456789]
    module = load(program(node("aten.f.default", "r", a={"as_floats": numbers})))
    assert repr(module.main.operations[0].attrs["a"]) == repr(numbers)


def test_unknown_things_are_shown_with_one_warning_each():
    new = {"a": {"as_novel": 1}, "b": {"as_novel": 2}, "c": {"as_scalar_type": 99}}
    with pytest.warns(irdump.IrdumpWarning, match="does not know") as caught:
        module = load(program(node("aten.f.default", "r", **new)))
    assert module.main.operations[0].attrs == {"a": "as_novel", "b": "as_novel", "c": "dtype_99"}
    assert len(caught) == 2


@pytest.mark.parametrize(
    ("target", "result", "is_ordered"),
    [
        ("aten.add.Tensor", "r", False),
        ("aten.__and__.Tensor", "r", False),
        ("aten.detach_.default", "r", False),
        ("aten._assert_async.msg", None, False),
        ("aten.add_.Tensor", "r", True),
        ("aten.__iand__.Tensor", "r", True),
        ("mine.fill.default", None, True),
    ],
)
def test_order_is_stated_only_where_it_matters(target, result, is_ordered):
    inner = program(node(target, result, a=X))["graph_module"]["graph"]
    body = {"as_graph": {"name": "main", "graph": inner}}
    module = load(program(node("higher_order.wrap", "r", body=body)))
    assert [graph.name for graph in module.graphs] == ["main", "main#2"]
    assert [graph.operations[0].step == 0 for graph in module.graphs] == [is_ordered] * 2


def test_one_value_written_to_two_buffers():
    document = document_of("mutation_core")
    outputs = document["graph_module"]["graph"]["outputs"]
    outputs[1] = outputs[0]
    module = load(document)
    first, second = map(module.main.operand, module.main.outputs[:2])
    assert [module.main.operand(x.updates).name for x in (first, second)] == ["total", "steps"]
    assert second.view_of == first.id
    assert errors(module) == []


def test_broken_graph_still_reads():
    late = node("aten.neg.default", "late", a=tensor("nowhere"))
    module = load(program(node("aten.neg.default", "r", a=tensor("late")), late))
    assert module.main.operations[0].inputs == module.main.operations[1].outputs
    assert [finding.rule for finding in errors(module)] == ["read_before_write"] * 2


def test_long_chain():
    names = ["x", *(f"v{at}" for at in range(3000))]
    nodes = [node("aten.neg.default", names[at + 1], a=tensor(names[at])) for at in range(3000)]
    assert load(program(*nodes)).main.operations[-1].outputs == [3001]


S, T = "Symbol('s', positive=True, integer=True)", "Symbol('t')"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Add(Mul(Integer(-1), {S}), Mul(Integer(-2), {T}), Integer(3))", "-s-2*t+3"),
        (f"Mul(Integer(2), FloorDiv(Add({S}, Integer(-1)), Integer(2)))", "2*((s-1)//2)"),
        (f"Max(Integer(1), Pow({S}, Integer(2)))", "max(1,s**2)"),
        (f"TruncToInt(Mul(Float('0.5', precision=53), ToFloat({S})))", "trunc((1/2)*s)"),
        (f"GreaterThan(PythonMod({S}, {T}), Integer(0))", "s%t>=0"),
        (f"Novel({S}, true)", "Novel(s,true)"),
        ("__import__('os').getcwd()", None),
        (f"Add({S}", None),
        (f"{S})", None),
        ("", None),
        pytest.param("Abs(" * 500 + S + ")" * 500, None, id="deep"),
    ],
)
def test_expressions(text, expected):
    assert readable(text) == expected


def combined(parts):
    """Pairs of constructor text and its value where s is 7."""
    operators = {
        "Add": lambda a, b: a + b,
        "Mul": lambda a, b: a * b,
        "FloorDiv": lambda a, b: a // b,
        "PythonMod": lambda a, b: a % b,
        "Min": min,
        "Max": max,
    }
    right = parts.filter(lambda part: part[1])
    return st.builds(
        lambda name, a, b: (f"{name}({a[0]}, {b[0]})", operators[name](a[1], b[1])),
        st.sampled_from(sorted(operators)),
        parts,
        right,
    )


LEAVES = st.just((S, 7)) | st.integers(-5, 5).map(lambda n: (f"Integer({n})", n))


@given(st.recursive(LEAVES, combined, max_leaves=8))
def test_readable_expression_has_the_same_value(expression):
    text, value = expression
    # A size cannot be negative.
    operand = Operand(0, shape=(readable(f"Add({S}, Integer({abs(value)}), {text})"),))
    bound = bind_dimensions(Module(graphs=[Graph(operands=[operand])]), {"s": 7})
    assert bound.main.operands[0].shape == (7 + abs(value) + value,)


def test_zipped_again_in_another_order():
    members = {"notes.txt": "", **dict(reversed(members_of("cnn").items()))}
    again = irdump.loads(zipped(members, zipfile.ZIP_DEFLATED), digests=True)
    assert again == irdump.load(FOLDER / "cnn.pt2", digests=True)


def test_json_out_of_an_archive():
    assert load(document_of("cond")) == irdump.load(FOLDER / "cond.pt2")


def with_bias(numbers, **changes):
    """The dynamic fixture, with another storage for its bias of four numbers."""
    members = members_of("dynamic")
    path = "dynamic/data/weights/model_weights_config.json"
    listing = json.loads(members[path])
    entry = listing["config"]["fc.bias"]
    entry["tensor_meta"] |= changes
    storage = struct.pack(f"<{len(numbers)}f", *numbers)
    members |= {path: json.dumps(listing), f"dynamic/data/weights/{entry['path_name']}": storage}
    return irdump.loads(zipped(members), digests=True).main.operands[1]


def test_weight_at_an_offset_and_stride():
    strided = with_bias(range(9), strides=[{"as_int": 2}], storage_offset=ONE)
    assert strided.value == [1, 3, 5, 7]
    assert strided.digest == with_bias([1, 3, 5, 7]).digest


def test_weight_past_the_end_of_its_bytes():
    with pytest.warns(irdump.IrdumpWarning, match=r'"fc\.bias" lies outside its bytes'):
        bias = with_bias(range(4), storage_offset=ONE)
    assert (bias.value, bias.digest, bias.faults["stored_bytes"]) == (None, None, 12)
    assert "stored_size" in [
        finding.rule for finding in errors(Module(graphs=[Graph(operands=[bias])]))
    ]


def test_missing_weights_are_a_warning():
    members = {name: data for name, data in members_of("dynamic").items() if "/weight_" not in name}
    with pytest.warns(irdump.IrdumpWarning, match="lacks the bytes of 2 weights"):
        module = irdump.loads(zipped(members))
    assert [operand.size for operand in module.main.operands[:2]] == [128, 16]
    assert {finding.severity for finding in irdump.check(module)} == {"warning"}


def test_big_endian_weights_are_not_misread():
    with pytest.warns(irdump.IrdumpWarning, match="big-endian"):
        module = irdump.loads(zipped(members_of("dynamic") | {"dynamic/byteorder": "big"}))
    assert module.main.operands[1].value is None


@pytest.mark.parametrize("name", ["cnn", "cond", "torch_2_7"])
def test_cut_short(name):
    data = (FOLDER / f"{name}.pt2").read_bytes()
    for end in (*range(100, len(data), 97), len(data) - 1):
        with pytest.raises(irdump.ReadError, match="is cut short"):
            irdump.loads(data[:end])


def test_changed_byte_in_the_program():
    data = (FOLDER / "cond.pt2").read_bytes().replace(b"aten.sin", b"aten.tan")
    with pytest.raises(irdump.ReadError, match="checksum"):
        irdump.loads(data)


def test_zip_that_expands_without_end(monkeypatch):
    monkeypatch.setattr("irdump.limits._FREE_BYTES", 0)
    members = {"m/archive_format": "pt2", "m/models/model.json": b" " * 20_000_000}
    with pytest.raises(irdump.ReadError, match="expands over 1000 times"):
        irdump.loads(zipped(members, zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"m/data.pkl": "", "m/data/0": "", "m/version": "3"}, r"torch\.save checkpoint"),
        ({"m/data/aotinductor/model/a.so": "", "m/archive_format": "pt2"}, "AOTInductor"),
        ({"m/archive_format": "other"}, 'that says "pt2"'),
        ({"m/archive_format": "pt2", "m/models/a.json": '{"a": '}, r"models/a\.json: line 1"),
        ({"serialized_exported_program.json": '{"schema_version": 3}'}, "export the model again"),
    ],
)
def test_refusals(members, message):
    with pytest.raises(irdump.ReadError, match=message):
        irdump.loads(zipped(members))


def test_newer_schema():
    with pytest.raises(irdump.ReadError, match=r"version 9 .* upgrade irdump"):
        load(program() | {"schema_version": {"major": 9, "minor": 0}})


def test_error_gives_the_place():
    with pytest.raises(irdump.ReadError, match=r"graph\.nodes\[0\]\.inputs\[1\]: expected an int"):
        load(program(node("aten.f.default", "r", a=X, b={"as_int": "1"})))


def test_tied_weights_count_once():
    module = irdump.load(FOLDER / "tied.pt2")
    assert [weight.storage for weight in module.main.operands[:2]] == ["table.weight"] * 2
    assert [kind.elements for kind in irdump.summarize(module).weights] == [800]
    assert irdump.check(module) == []


def test_results_written_into_named_arguments():
    graph = irdump.load(FOLDER / "named_outs.pt2").main
    assert [graph.operand(result).updates for result in (3, 4)] == [1, 2]
    assert [operation.step for operation in graph.operations] == [0, 1]


def test_a_keyword_tensor_that_is_only_read():
    search = node("aten.searchsorted.Tensor", "z", self=tensor("x"), sorter=tensor("y"))
    search["inputs"][1]["kind"] = 2
    graph = load(program(search)).main
    assert (graph.operands[2].updates, graph.operations[0].step) == (None, None)


@pytest.mark.parametrize(
    ("stack", "scope"),
    [
        ("L__self__,,Net;L__self__a,model.layers.3.mlp,Mlp", ("model", "layers.3", "mlp")),
        ("L__self__,,Net;key,layers.slice(None, 6, None)._modules.2,Layer", ("layers.2",)),
        (
            "L__self__,,Net;L__self__layers.slice(None, 6, None).2,layers.slice(None, 6, None).2,A",
            ("layers.2",),
        ),
        ("L__self__,,Net", ()),
        (",".join(["_empty_nn_module_stack_from_metadata_hook"] * 3), ()),
    ],
)
def test_scope(stack, scope):
    relu = node("aten.relu.default", "z", self=tensor("x"))
    [operation] = load(program(relu | {"metadata": {"nn_module_stack": stack}})).main.operations
    assert operation.scope == scope


@pytest.mark.parametrize(
    ("files", "location"),
    [
        (["run.py", "lib/bert.py", "/env/site-packages/torch/utils/checkpoint.py"], "lib/bert.py"),
        (["/code/torch/net.py", "/code/pytorch/torch/nn/modules/linear.py"], "/code/torch/net.py"),
        (["llama.py", "/env/site-packages/kernels/_internals/layer/layer.py"], "llama.py"),
        (["C:\\net.py", "C:\\env\\site-packages\\torch\\_ops.py"], "C:\\net.py"),
    ],
)
def test_location_is_the_innermost_frame_outside_torch(files, location):
    trace = "".join(f'  File "{file}", line 7, in forward\n    x = f(x)\n' for file in files)
    relu = node("aten.relu.default", "z", self=tensor("x"))
    [operation] = load(program(relu | {"metadata": {"stack_trace": trace}})).main.operations
    assert operation.location == f"{location}:7"
    assert operation.stack == tuple(f"{file}:7" for file in files)
