"""TensorRT's layer information, and the profiles of trtexec."""

import json
from dataclasses import replace

import pytest

import irdump
from irdump.limits import MAX_VALUE_DEPTH
from irdump.operators import dialect_of

from support import FIXTURES, errors, load_quietly

FOLDER = FIXTURES / "tensorrt"
LAYERS = FOLDER / "engine.layers.json"
PROFILE = (FOLDER / "engine.profile.json").read_text()
MEDIANS = [4e-6, 50e-6, 12e-6, 6e-6, 3e-6, 2e-6, 8e-6, 5e-6]

pytestmark = pytest.mark.filterwarnings("error::irdump.IrdumpWarning")


def engine():
    return json.loads(LAYERS.read_text())


def loaded(document):
    return irdump.loads(json.dumps(document))


def seconds(module):
    return [operation.seconds for operation in module.main.operations]


def layer(kind, inputs, outputs, **attrs):
    """An engine of one layer, from the shapes of its tensors."""
    tensors = {
        side: [
            {"Name": f"{side}{n}", "Dimensions": shape, "Format/Datatype": "Half"}
            for n, shape in enumerate(shapes)
        ]
        for side, shapes in (("Inputs", inputs), ("Outputs", outputs))
    }
    bindings = [tensor["Name"] for side in tensors.values() for tensor in side]
    stated = {"Name": "a", "LayerType": kind, **tensors, **attrs}
    return loaded({"Layers": [stated], "Bindings": bindings})


def test_layers_have_their_types_places_and_sources():
    module = irdump.load(LAYERS)
    graph = module.main
    assert [(op.type, op.backend, op.stream, "/".join(op.scope)) for op in graph.operations] == [
        ("Reformat", "gpu", 0, "stem"),
        ("DLA", "dla", 0, "stem"),
        ("Convolution", "gpu", 0, "mix/wide"),
        ("Convolution", "gpu", 1, "mix/point"),
        ("Pooling", "gpu", 0, "pool"),
        ("Reformat", "gpu", 0, "head/fc"),
        ("gemm", "gpu", 0, "head/fc"),
        ("kgen", "gpu", 0, "head"),
    ]
    assert graph.operations[2].notes["onnx_nodes"] == ["/mix/wide/Conv", "/mix/wide/Relu"]
    assert graph.operations[2].notes["TacticName"] == "example_fprop_f16_3x3"
    assert [graph.operand(number).name for number in graph.inputs + graph.outputs] == [
        "image",
        "scores",
    ]
    assert errors(module) == []


def test_concatenation_keeps_both_parts_upstream():
    module = irdump.load(LAYERS)
    [mixed] = module.main.find("mixed")
    assert (mixed.shape, module.main.single_assignment) == ((1, 24, 8, 8), False)
    upstream = irdump.select(module, upstream="pooled").main.operations
    assert [operation.type for operation in upstream].count("Convolution") == 2


def test_parts_that_nothing_reads_whole_have_no_shape():
    document = engine()
    del document["Layers"][4:]
    assert loaded(document).main.find("mixed")[0].shape is None


def test_read_with_other_dimensions_is_a_view():
    written, read = irdump.load(LAYERS).main.find("features")
    assert (written.shape, read.shape, read.view_of) == ((1, 24, 2, 2), (1, 96), written.id)


def test_missing_layer_is_found():
    document = engine()
    del document["Layers"][1]
    assert [finding.rule for finding in errors(loaded(document))] == ["read_before_write"]


def test_macs_count_each_part_and_leave_opaque_layers_unknown():
    summary = irdump.summarize(irdump.load(LAYERS))
    assert summary.macs_by_dtype == {"f16": 64 * 8 * (16 * 9 + 8), "f32": 96 * 10}
    assert summary.macs_unknown == 2


@pytest.mark.parametrize(
    ("kind", "inputs", "outputs", "attrs", "macs"),
    [
        ("Convolution", [[2, 8, 5, 5]], [[2, 8, 3, 3]], {"Kernel": [3, 3], "Groups": 8}, 144 * 9),
        (
            "Deconvolution",
            [[1, 4, 2, 2]],
            [[1, 6, 4, 4]],
            {"Kernel": [2, 2], "OutMaps": 6},
            16 * 24,
        ),
        ("FullyConnected", [[2, 4, 2, 2]], [[2, 5, 1, 1]], {"OutMaps": 5}, 2 * 16 * 5),
        ("MatrixMultiply", [[3, 7, 2], [1, 7, 5]], [[3, 2, 5]], {}, 3 * 2 * 7 * 5),
        ("gemm", [[4, 8]], [[3, 4, 8]], {}, None),
        ("gemm", [[4, 8], [8, 4]], [[4, 4]], {}, None),
        ("Convolution", [[-1, 8, 5, 5]], [[-1, 8, 3, 3]], {"Kernel": [3, 3]}, None),
    ],
)
def test_macs(kind, inputs, outputs, attrs, macs):
    assert irdump.summarize(layer(kind, inputs, outputs, **attrs)).macs == macs


def test_gpu_is_a_fallback_only_beside_a_dla():
    assert dialect_of(irdump.load(LAYERS)).is_fallback_backend("gpu")
    assert not dialect_of(layer("NoOp", [], [])).is_fallback_backend("gpu")


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("Thirty-two wide channel vectorized row major Int8 format", "i8"),
        ("Row major linear FP32", "f32"),
        ("BFloat16", "bf16"),
        ("Row major linear FP8 format", "f8e4m3fn"),
        ("UInt8", "u8"),
        ("Bool", "bool"),
        ("N/A due to dynamic shapes", None),
    ],
)
def test_type_in_prose(text, dtype):
    document = engine()
    document["Layers"][0]["Inputs"][0]["Format/Datatype"] = text
    assert loaded(document).main.operands[0].dtype == dtype


def test_keys_of_newer_releases():
    document = engine()
    document["I/O Tensors"] = [{"Name": name, "IOMode": "?"} for name in document.pop("Bindings")]
    tensor = document["Layers"][0]["Inputs"][0]
    tensor |= {"Datatype": "Float", "Format": tensor.pop("Format/Datatype")}
    assert loaded(document) == irdump.load(LAYERS)


def test_layers_as_users_save_them():
    module = irdump.load(LAYERS)
    assert irdump.loads(json.dumps({"inspector": engine()}, sort_keys=True)) == module
    assert irdump.loads(LAYERS.read_text().replace("\\u001e", "\x1e")) == module


def test_names_alone_say_how_to_get_the_details():
    with pytest.warns(irdump.IrdumpWarning, match="--profilingVerbosity=detailed"):
        module = irdump.load(FOLDER / "engine.names.json", profile=PROFILE.encode())
    assert seconds(module) == MEDIANS
    assert module.main.notes["bindings"] == ["image", "scores"]


@pytest.mark.parametrize("name", ["engine.profile.json", "engine.log"])
def test_profile_gives_the_medians_with_its_engine_and_alone(name):
    module = irdump.load(LAYERS, profile=FOLDER / name)
    assert seconds(module) == seconds(irdump.load(FOLDER / name)) == MEDIANS
    assert module.main.operations[1].backend == "dla"
    assert module.notes["profiled_runs"] == 100


@pytest.mark.parametrize(
    "change",
    [
        lambda entries: entries[2].update(name="other"),
        lambda entries: entries.pop(2),
        lambda entries: entries.append(entries[2] | {"name": "more"}),
    ],
)
def test_profile_of_another_engine_is_refused(change):
    entries = json.loads(PROFILE)
    change(entries)
    with pytest.raises(irdump.ReadError, match=r"not a profile of this model.*the same one"):
        irdump.load(LAYERS, profile=json.dumps(entries).encode())


def test_log_in_colour():
    log = (FOLDER / "engine.log").read_text()
    assert irdump.loads(log.replace("[I]", "\x1b[32m[I]\x1b[0m")) == irdump.loads(log)


def test_profile_does_not_escape_names():
    module = irdump.loads(PROFILE.replace("/pool/MaxPool", 'a "b" c\\n'))
    assert module.main.operations[4].name == 'a "b" c\\n'


def test_older_profiles_have_means_and_the_layer_first():
    table = """[01/02/2021-03:04:05] [I] === Profile (7 iterations ) ===
[01/02/2021-03:04:05] [I]          Layer   Time (ms)   Avg. Time (ms)   Time %
[01/02/2021-03:04:05] [I]  conv 1 + relu        3.50           0.5000    100.0
[01/02/2021-03:04:05] [I]          Total        3.50           0.5000    100.0
"""
    exported = '[{"count": 7}, {"name": "conv 1 + relu", "timeMs": 3.5, "averageMs": 0.5}]'
    for text in (table, exported):
        with pytest.warns(irdump.IrdumpWarning, match="the times are means"):
            [operation] = irdump.loads(text).main.operations
        assert (operation.name, operation.seconds) == ("conv 1 + relu", 0.0005)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"ftrt" + bytes(60), "is a TensorRT engine.*--exportLayerInfo"),
        (b"&&&& RUNNING TensorRT.trtexec\n[I] done\n", "no profile in it"),
        (PROFILE[:-30].encode(), "cut short"),
        ((FOLDER / "engine.log").read_bytes()[:700], "may be cut short"),
        ((FOLDER / "engine.log").read_bytes() * 2, "several profiles"),
        (b'{"RootFS": {"Layers": ["sha256:00"]}}', "no graph that irdump knows"),
        (b'{"Layers": [{"LayerType": "NoOp"}]}', r'Layers\[0\]: lacks the key "Name"'),
    ],
    ids=["engine", "log", "cut", "cut log", "two logs", "other JSON", "no name"],
)
def test_refusals(content, message):
    with pytest.raises(irdump.ReadError, match=message):
        load_quietly(content)


def test_attribute_nested_too_deeply():
    value = json.loads("[" * (MAX_VALUE_DEPTH + 1) + "]" * (MAX_VALUE_DEPTH + 1))
    with pytest.raises(irdump.ReadError, match=r"Layers\[0\].Deep: is nested deeper"):
        layer("NoOp", [], [], Deep=value)


@pytest.mark.parametrize("kernel", ["CaskDeconvolutionV2", "CaskGemmDeconvolution"])
def test_the_kernel_tells_a_deconvolution(kernel):
    attrs = {"ParameterType": "Convolution", "Kernel": [2, 2], "OutMaps": 32, "Stride": [2, 2]}
    module = layer(kernel, [[1, 64, 16, 16]], [[1, 32, 32, 32]], **attrs)
    [operation] = module.main.operations
    assert (operation.type, operation.notes["LayerType"]) == ("Deconvolution", kernel)
    assert irdump.summarize(module).macs == 64 * 16 * 16 * 32 * 2 * 2


@pytest.mark.parametrize(
    ("stated", "dtype"),
    [("Double", "f64"), ("FloatComplex", "c64"), ("DoubleComplex", "c128"), ("UInt16", "u16")],
)
def test_dtypes_of_generated_kernels(stated, dtype):
    document = engine()
    document["Layers"][0]["Inputs"][0]["Format/Datatype"] = stated
    operand = loaded(document).main.operands[0]
    assert (operand.dtype, operand.layout) == (dtype, None)


def test_loose_ends_stand_for_bindings_in_older_files():
    layers = engine()["Layers"][:6]
    module = loaded({"Layers": layers})
    ends = [module.main.operand(end).name for end in module.main.inputs + module.main.outputs]
    assert ends == [layers[0]["Inputs"][0]["Name"], layers[-1]["Outputs"][0]["Name"]]
    assert errors(module) == []
    with pytest.warns(irdump.IrdumpWarning, match="only the names"):
        assert len(loaded({"Layers": ["a", "b"]}).main.operations) == 2


def with_second_profile(document):
    copy = json.loads(json.dumps(document))
    for stated in copy["Layers"]:
        for named in (stated, *stated["Inputs"], *stated["Outputs"]):
            named["Name"] += " [profile 1]"
    bindings = [f"{name} [profile 1]" for name in copy["Bindings"]]
    return {"Layers": document["Layers"] + copy["Layers"], "Bindings": copy["Bindings"] + bindings}


def test_each_optimisation_profile_is_a_graph_with_the_same_weights():
    one, two = loaded(engine()), loaded(with_second_profile(engine()))
    assert [graph.name for graph in two.graphs] == ["main", "profile 1"]
    for graph in two.graphs:
        assert (graph.inputs, graph.outputs) == (one.main.inputs, one.main.outputs)
        assert [op.inputs for op in graph.operations] == [op.inputs for op in one.main.operations]
    assert irdump.summarize(two).weights == irdump.summarize(one).weights
    assert errors(two) == []


def test_layers_that_each_write_a_part_of_a_tensor_get_no_warning():
    module = irdump.load(FIXTURES / "tensorrt/engine.layers.json")
    [*_, last] = (op for op in module.main.operations if "WritesPart" in op.attrs)
    assert "reassigned" not in [finding.rule for finding in irdump.check(module)]
    last.dependencies = []
    assert "reassigned" in [finding.rule for finding in irdump.check(module)]


def test_times_go_to_the_optimisation_profile_that_ran():
    entries = json.loads(PROFILE)
    for entry in entries[1:]:
        entry["name"] += " [profile 1]"
    document = json.dumps(with_second_profile(engine()))
    for profile, ran in ((PROFILE, 0), (json.dumps(entries), 1)):
        graphs = irdump.loads(document, profile=profile.encode()).graphs
        assert [operation.seconds for operation in graphs[ran].operations] == MEDIANS
        assert {operation.seconds for operation in graphs[1 - ran].operations} == {None}


def test_an_engine_with_two_optimisation_profiles_costs_what_one_does():
    module = irdump.load(LAYERS)
    once = irdump.summarize(module).macs
    module.graphs.append(replace(module.main, name="again", attrs={"optimization_profile": 1}))
    assert irdump.summarize(module).macs == irdump.outline(module).macs == once > 0
