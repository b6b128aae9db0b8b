"""OpenVINO's IR and execution graphs."""

import hashlib
import os
import re
import shutil
from random import Random

import pytest

import irdump
from irdump.limits import MAX_GRAPH_DEPTH

from damage import damaged, exercise
from openvino_truth import assert_graph, read_truth
from support import FIXTURES, errors, load_quietly

FOLDER = FIXTURES / "openvino"
ROUNDS = int(os.environ.get("IRDUMP_DAMAGE_ROUNDS", "6"))
BRANCH = (FOLDER / "branch.xml").read_text()

pytestmark = pytest.mark.filterwarnings("error::irdump.IrdumpWarning")


@pytest.fixture
def model(tmp_path):
    """A copy of a model that has weights."""
    for suffix in (".xml", ".bin"):
        shutil.copyfile(FOLDER / f"cnn_fp16{suffix}", tmp_path / f"model{suffix}")
    return tmp_path / "model.xml"


def chain(*layers):
    """A net whose layers each read the one before. Each is a type, a name and its data."""
    ports = '<input><port id="0"/></input><output><port id="1" precision="FP32"/></output>'
    listed = '<layer id="0" type="Parameter"><output><port id="1"/></output></layer>'
    edges = ""
    for number, (kind, name, data) in enumerate(layers, start=1):
        listed += f'<layer id="{number}" type="{kind}" name="{name}"><data {data}/>{ports}</layer>'
        edges += f'<edge from-layer="{number - 1}" from-port="1" to-layer="{number}" to-port="0"/>'
    return irdump.loads(f'<net version="11"><layers>{listed}</layers><edges>{edges}</edges></net>')


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.xml")), ids=lambda path: path.name)
def test_agrees_with_openvino(path):
    module = irdump.load(path)
    assert_graph(module, module.main, read_truth(path))
    assert errors(module) == []


def test_constants_at_one_place_share_their_storage_and_digest():
    module = irdump.load(FOLDER / "multi_output.xml", digests=True)
    [first], [second] = module.main.find("k1"), module.main.find("k2")
    stored = (FOLDER / "multi_output.bin").read_bytes()
    assert first.storage == second.storage == "k1"
    assert first.digest == second.digest == hashlib.sha256(stored[8:]).hexdigest()[:16]
    assert sum(kind.bytes for kind in irdump.summarize(module).weights) == len(stored)


def test_missing_weight_file_is_a_warning(model):
    whole = irdump.load(model)
    model.with_suffix(".bin").unlink()
    with pytest.warns(irdump.IrdumpWarning, match='"model.bin" is missing'):
        module = irdump.load(model)
    assert module.main.operations == whole.main.operations
    assert irdump.summarize(module).weights == irdump.summarize(whole).weights
    assert errors(module) == []


def test_weight_file_cut_short_is_an_error_of_check(model):
    weights = model.with_suffix(".bin")
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.warns(irdump.IrdumpWarning, match="does not hold all the bytes"):
        module = irdump.load(model)
    assert [finding.rule for finding in errors(module)] == ["stored_size"]


def test_weight_file_outside_the_folder_is_not_opened(model):
    model.with_suffix(".bin").unlink()
    model.with_suffix(".bin").symlink_to(FOLDER / "cnn_fp16.bin")
    with pytest.warns(irdump.IrdumpWarning, match="not a path within the model's folder"):
        module = irdump.load(model, digests=True)
    assert not any(operand.digest or operand.value for operand in module.main.operands)


def test_weight_file_given_for_the_model(model):
    with pytest.raises(irdump.ReadError, match=r"weights of an OpenVINO model.*model\.xml"):
        irdump.load(model.with_suffix(".bin"))


def test_damage_beside_the_weight_file(model):
    for seed in range(ROUNDS * 2):
        model.write_bytes(damaged((FOLDER / "cnn_fp16.xml").read_bytes(), Random(seed)))
        exercise(model)


def test_variables_are_state():
    graph = irdump.load(FOLDER / "stateful.xml").main
    [cache], [read], [write] = map(graph.find, ("cache", "read_cache", "write_cache"))
    assert (cache.role, cache.shape) == ("state", (1, None, 4))
    assert read.dependencies == [graph.operand(write.outputs[0]).updates] == [cache.id]


@pytest.mark.parametrize("name", ["stateful.xml", "stateful.exec.xml"])
def test_state_is_not_folded_into_its_initial_value(name):
    module = irdump.load(FOLDER / name)
    assert irdump.fold_constants(module).main.operations == module.main.operations


def test_macs_of_a_model_and_of_what_ran_are_equal():
    macs = [
        irdump.summarize(irdump.load(FOLDER / n)).macs for n in ("cnn_fp16.xml", "cnn.exec.xml")
    ]
    assert macs == [16 * 16 * 16 * (3 + 16) * 9 + 16 * 5] * 2


def test_body_counts_once_for_each_slice():
    assert irdump.summarize(irdump.load(FOLDER / "iterator.xml")).macs == 5 * 4 * 4


def test_layers_in_any_order():
    layers = re.findall(r"(?ms)^\t\t<layer .*?^\t\t</layer>\n", BRANCH)
    computing = "".join(layers[3:5])
    assert computing in BRANCH
    assert irdump.loads(BRANCH.replace(computing, layers[4] + layers[3])) == irdump.loads(BRANCH)


def test_older_if_names_its_outputs_by_position():
    older = BRANCH.replace('<output external_port_id="3"', '<output external_port_id="0"')
    assert older != BRANCH
    assert irdump.loads(older) == irdump.loads(BRANCH)


def test_missing_edge_is_found():
    edge = '<edge from-layer="3" from-port="3" to-layer="4" to-port="0" />'
    assert [finding.rule for finding in errors(irdump.loads(BRANCH.replace(edge, "")))] == [
        "read_before_write"
    ]


def test_attributes_get_their_types():
    data = (
        'strides="2" mask="" min="-inf" eps="1e-05" on="true" pair="1, 2" mode="a,b" equation="1"'
    )
    assert chain(("Custom", "", data)).main.operations[0].attrs == {
        "strides": [2],
        "mask": [],
        "min": float("-inf"),
        "eps": 1e-5,
        "on": True,
        "pair": [1, 2],
        "mode": "a,b",
        "equation": "1",
    }


def test_scopes_from_each_converter_and_from_the_layers_around():
    names = [
        "/encoder/layer.0/MatMul",
        "Multiply_12",
        "__module.encoder.layer.1.mlp/aten::linear/MatMul",
        "aten::add/Add",
    ]
    operations = chain(*[("Abs", name, "") for name in names]).main.operations
    scopes = ["encoder/layer.0", "encoder/layer.1/mlp", "encoder/layer.1/mlp", ""]
    assert ["/".join(operation.scope) for operation in operations] == scopes


@pytest.mark.parametrize(
    ("before", "last", "scope"),
    [
        ("Add", "MatMul", ()),
        ("MatMul", "SoftMax", ()),
        ("Add", "Add", ()),
        ("MatMul", "Add", ("fc",)),
    ],
)
def test_layer_named_after_an_output_has_no_scope_unless_it_is_a_bias(before, last, scope):
    assert chain((before, "/fc/Op", ""), (last, "488", "")).main.operations[-1].scope == scope


@pytest.mark.parametrize(
    ("activation", "weight", "dtype"),
    [
        ("FakeQuantize(%0, %3, %3, %3, %3) {levels=256}", "%6", "i8"),
        ("FakeQuantize(%0, %3, %3, %3, %3) {levels=65536}", "%6", "i16"),
        ("Reshape(%6, %3)", "%6", "i8"),
        ("FakeQuantize(%0, %3, %3, %3, %3) {levels=256}", "%0", "f32"),
        ("Relu(%0)", "%6", "f32"),
        ("Multiply(%6, %0)", "%6", "f32"),
    ],
)
def test_product_of_dequantised_factors_is_integer(activation, weight, dtype):
    module = irdump.loads(f"""irdump 1 from openvino
        graph "main" (%0) -> (%8) {{
          input %0: f32[2,2]
          constant %1: i8[2,2]
          constant %2: f32[] = 3.0
          constant %3: f32[] = -1.0
          %4: f32[2,2] = Convert(%1)
          %5: f32[2,2] = Subtract(%4, %2)
          %6: f32[2,2] = Multiply(%2, %5)
          %7: f32[2,2] = {activation}
          %8: f32[2,2] = MatMul(%7, {weight})
        }}""")
    assert irdump.summarize(module).products_by_dtype == {dtype: 1}


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + BRANCH.replace("\n", "\r\n"), "\n\n" + BRANCH, re.sub(r"[\t\n]", "", BRANCH)],
    ids=["windows", "blank lines", "one line"],
)
def test_file_as_users_save_it(saved):
    assert irdump.loads(saved) == irdump.loads(BRANCH)


def test_log_lines_around_the_file():
    with pytest.warns(irdump.IrdumpWarning, match="passed over 2 lines"):
        assert irdump.loads(f"$ cat m.xml\n{BRANCH}done\n") == irdump.loads(BRANCH)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<net ", '<!DOCTYPE net [<!ENTITY a "aaaa">]><net ', "DOCTYPE"),
        ("<net ", '<!DOCTYPE net SYSTEM "other.dtd"><net ', "DOCTYPE"),
        ('name="x"', 'name="&a;"', "line 4, column 3: invalid XML: undefined entity"),
        ("</net>", "", "cut short"),
        ('version="11"', 'version="7"', "convert the model with `ovc`"),
        ('<layer id="1" name="y"', '<layer id="0" name="y"', "two layers have the id 0"),
        ("<dim>2</dim>", "<dim>two</dim>", "layer 0: expected a number for a dimension"),
        ('internal_layer_id="2"', 'internal_layer_id="1"', "not the Parameter or Result"),
        ('to-layer="3" to-port="1"', 'to-layer="3" to-port="2"', "two edges lead to its port 2"),
    ],
)
def test_refusals(old, new, message):
    with pytest.raises(irdump.ReadError, match=message):
        irdump.loads(BRANCH.replace(old, new, 1))


def test_bodies_nested_too_deeply():
    opening, closing = '<layers><layer id="0" type="Loop"><body>', "</body></layer></layers>"
    depth = MAX_GRAPH_DEPTH + 1
    with pytest.raises(irdump.ReadError, match="deeper than the limit"):
        load_quietly(
            f'<net version="11">{opening * depth}<layers/>{closing * depth}</net>'.encode()
        )


def test_runtime_info_nested_too_deeply():
    with pytest.raises(irdump.ReadError, match="rt_info is nested deeper"):
        irdump.loads(BRANCH.replace("<info ", "<a>" * 5000 + "</a>" * 5000 + "<info "))


def test_layer_that_its_author_named_does_not_take_the_scope_of_its_users():
    graph = irdump.load(FOLDER / "cnn.exec.xml").main
    products = [operation for operation in graph.operations if operation.type == "Convolution"]
    assert products and ("fc",) not in [operation.scope for operation in products]
