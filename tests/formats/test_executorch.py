import pytest

import irdump
from irdump.model import Ref

from executorch_facts import assert_agrees_with_exporter
from flatbuffer_writer import Raw, RawVector, flatbuffer
from support import FIXTURES, assert_round_trips, errors

FOLDER = FIXTURES / "executorch"
PROGRAMS = sorted(FOLDER.glob("*pte"))


def load(name, **options):
    return irdump.load(FOLDER / f"{name}.pte", **options)


def program(values, instructions, fields=None, constants=()):
    plan = {0: "forward", 2: values, 5: [{2: instructions}], 6: [{0: "my::op", 1: "out"}]}
    buffers = [{0: RawVector("B", *content)} for content in constants]
    return flatbuffer({1: [plan | (fields or {})]} | ({2: buffers} if buffers else {}), b"ET12")


def planned(offset, size=16):
    return {0: 5, 1: {0: 0, 2: [size], 3: RawVector("B", 0), 6: {0: 1, 1: offset}}}


def kernel(*arguments):
    return {0: 1, 1: {1: [*arguments, arguments[-1]]}}


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.name)
def test_agrees_with_the_exporter(path):
    assert_agrees_with_exporter(path)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.name)
def test_plan_is_sound_and_never_whole_when_cut(path):
    assert errors(irdump.load(path)) == []
    data = path.read_bytes()
    # The last bytes may be padding.
    for size in range(12, len(data) - 16, len(data) // 20):
        with pytest.raises(irdump.ReadError, match="cut short"):
            irdump.loads(data[:size])


@pytest.mark.parametrize(
    ("name", "moved", "onto"),
    [("transformer_xnnpack", 62, 8), ("two_methods", 13, 1), ("scan", 15, 0)],
    ids=["delegate", "branch", "kept alive by a loop"],
)
def test_overlap_fires_when_a_tensor_is_moved_onto_a_live_one(name, moved, onto):
    module = load(name)
    [place], [taken] = (module.main.operand(slot).placements for slot in (moved, onto))
    place.offset = taken.offset + 4
    assert "overlap" in [finding.rule for finding in errors(module)]


def test_views_state_and_loop_counters():
    cache = load("kv_inplace").main
    assert (cache.operand(0).role, cache.operand(0).size) == ("state", 128)
    assert (cache.operand(3).view_of, cache.operand(8).view_of) == (0, 1)
    assert load("cnn_portable").main.operand(68).view_of == 52
    counter, size = map(load("scan").main.operand, (5, 6))
    assert (counter.role, counter.value, size.role, size.value) == ("state", 0, None, None)


def test_sizes_mix_values_and_literals():
    view = load("dynamic_portable").main.operation(6)
    assert (view.inputs, view.attrs) == ([16, 5, 7], {"arg1": [Ref(1), Ref(2), 4]})


def test_training():
    graph = load("mlp_train_portable").main
    gradients = [graph.operand(result) for result in graph.outputs[2:6]]
    assert (graph.kind, [gradient.gradient_of for gradient in gradients]) == (
        "trainable",
        [0, 1, 2, 3],
    )
    for gradient in gradients:
        parameter = graph.operand(gradient.gradient_of)
        assert (parameter.role, parameter.shape) == ("parameter", gradient.shape)
    phases = [operation.phase for operation in graph.operations]
    assert phases == ["forward"] * 25 + ["backward"] * (len(phases) - 25)


def test_digests_do_not_depend_on_where_weights_are_stored():
    kernels, delegated = (
        load("mlp_stacktrace", digests=True),
        load("mlp_xnnpack_inline", digests=True),
    )
    digests = [
        {operand.digest for graph in module.graphs for operand in graph.operands} - {None}
        for module in (kernels, delegated)
    ]
    assert len(digests[0]) == 4
    assert digests[0] == digests[1]


def test_calls_of_an_unread_delegate_are_split_as_xnnpack_splits_them():
    data = (FOLDER / "transformer_xnnpack.pte").read_bytes()
    with pytest.warns(irdump.IrdumpWarning, match="are not read") as caught:
        opaque = irdump.loads(data.replace(b"XH00", b"VH00"))
    wiring = [
        [(operation.inputs, operation.outputs) for operation in module.main.operations]
        for module in (opaque, irdump.loads(data))
    ]
    assert wiring[0] == wiring[1]
    assert (len(opaque.graphs), len(caught), errors(opaque)) == (1, 1, [])


def test_optional_tensors_free_and_a_missing_slot():
    tensor, optional_tensors = {0: 5, 1: {0: 6, 2: [2]}}, {0: 11, 1: {0: [-1, 0]}}
    call, free = {0: 1, 1: {1: [1, 9, 2, 2]}}, {0: 5, 1: {0: 2}}
    module = irdump.loads(program([tensor, optional_tensors, tensor], [call, free]))
    first, second = module.main.operations
    assert (first.inputs, first.outputs) == ([0, 9], [2])
    assert first.attrs == {"arg0": [None, Ref(0)]}
    assert (second.type, second.inputs) == ("FreeCall", [2])
    assert "input_id_range" in [finding.rule for finding in errors(module)]
    assert_round_trips(module)


def test_another_version_is_named():
    with pytest.raises(irdump.ReadError, match="identifier 'ET13'"):
        irdump.loads(program([], []).replace(b"ET12", b"ET13"))


def test_a_shared_list_cannot_expand_without_bound():
    long_list = {0: 7, 1: {0: RawVector("q", *[0] * 3000)}}
    with pytest.raises(irdump.ReadError, match="expands over 16 times"):
        irdump.loads(program([{0: 2, 1: {}}, long_list], [{0: 1, 1: {1: [1] * 3000}}]))


def test_kernel_scratch_is_live_for_its_step_only():
    module = load("scratch")
    assert module.main.operand(3).role == "workspace"
    assert irdump.check(module) == []
    module.main.operand(3).placements[0].offset = 4
    assert [finding.rule for finding in errors(module)] == ["overlap"]


def test_scratch_is_told_from_state_and_from_views():
    # State, the input, and then scratch: twice in one place, and on the bytes of the dead input.
    values = [planned(offset) for offset in (0, 16, 32, 48, 32, 64, 16, 48)]
    calls = [kernel(1, 0, 2, 3), kernel(3, 4, 5), kernel(5, 6, 7)]
    module = irdump.loads(program(values, calls, {3: [1], 4: [7], 8: RawVector("q", 0, 80)}))
    roles = {operand.id: operand.role for operand in module.main.operands if operand.role}
    assert roles == {0: "state", 1: "input", 2: "workspace", 4: "workspace", 6: "workspace"}
    assert errors(module) == []


def test_scratch_of_a_delegate():
    call = {0: 2, 1: {1: [0, 1], 2: [{0: {0: 1, 1: 32}, 1: Raw("Q", 100)}]}}
    fields = {3: [0], 4: [1], 7: [{0: "Npu"}], 8: RawVector("q", 0, 132)}
    with pytest.warns(irdump.IrdumpWarning, match="payload"):
        module = irdump.loads(program([planned(0), planned(16)], [call], fields))
    scratch = module.main.operand(module.main.operations[0].inputs[-1])
    assert (scratch.role, scratch.shape, scratch.placements[0].offset) == ("workspace", (100,), 32)
    assert errors(module) == []


def test_a_bundle_gives_the_program_inside_it():
    module = irdump.load(FOLDER / "bundled.bpte", digests=True)
    assert module.notes["bundled_tests"] == {"forward": 1}
    digests = [
        {operand.digest for operand in program.graphs[-1].operands}
        for program in (module, load("shared_xnnpack", digests=True))
    ]
    assert digests[0] == digests[1] > {None}
    with pytest.raises(irdump.ReadError, match="identifier 'BP09'"):
        irdump.loads((FOLDER / "bundled.bpte").read_bytes().replace(b"BP08", b"BP09"))


@pytest.mark.parametrize(("name", "size"), [("shared_weights", 6336), ("shared_xnnpack", 720)])
def test_weights_that_methods_share_count_once(name, size):
    module = load(name)
    weights = [operand for graph in module.graphs for operand in graph.operands if operand.size]
    assert [weight.storage for weight in weights[:2]] == [weight.storage for weight in weights[2:]]
    assert len({weight.storage for weight in weights} - {None}) == 2
    assert [kind.bytes for kind in irdump.summarize(module).weights] == [size]


def test_a_weight_with_too_few_bytes_is_an_error():
    weight = {0: 5, 1: {0: 6, 2: [20], 3: RawVector("B", 0), 5: 1}}
    module = irdump.loads(program([weight], [], {4: [0]}, [b"", bytes(60)]))
    [finding] = errors(module)
    assert "60" in finding.message
    assert "80" in finding.message


def test_source_lines():
    first = load("mlp_stacktrace").main.operations[0]
    assert first.stack == ("torch/nn/modules/container.py:253", "torch/nn/modules/linear.py:134")
    assert first.location is None
