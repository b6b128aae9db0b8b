"""Memory that a dialect says is shared: tuples, asynchronous pairs, donation and loop state."""

import pytest

import irdump

from support import FIXTURES, errors, run

XLA = FIXTURES / "xla"
KB = "u8[1000]"


def hlo(*lines, header=""):
    return "\n".join([f"HloModule m, is_scheduled=true{header}", "ENTRY main {", *lines, "}"])


def peak(*lines, header=""):
    return irdump.memory(irdump.loads(hlo(*lines, header=header))).graphs[0].peak_bytes


def test_each_array_of_a_tuple_has_a_life_of_its_own():
    call = f'(u8[10], {KB}) custom-call(), custom_call_target="k"'
    text = hlo(f"a = {call}", f"b = {call}", "y = u8[20] concatenate(a#0, b#0)")
    (graph,) = irdump.memory(irdump.loads(text)).graphs
    assert (graph.peak_bytes, graph.live) == (1020, [1, 0])
    spans = [(found.element, found.first, found.last) for found in graph.lifetimes[:2]]
    assert sorted(spans) == [([0], 0, 4), ([1], 0, 0)]


@pytest.mark.parametrize(
    ("opcode", "shape"),
    [
        ("all-gather", f"(u8[250], {KB})"),
        ("collective-permute", f"(u8[250], {KB})"),
        ("copy", f"({KB}, u8[250])"),
        ("broadcast", f"((u8[250]), {KB})"),
        ("all-reduce", KB),
    ],
)
def test_a_start_and_its_done_pass_their_buffers_on(opcode, shape):
    start, done = f"s = {shape} {opcode}-start(x)", f"d = {KB} {opcode}-done(s)"
    assert peak("x = u8[250] parameter(0)", start, done) == 1250


def test_an_input_is_written_over_only_if_it_is_donated():
    lines = f"x = {KB} parameter(0)", "a = negate(x)", "b = abs(a)"
    assert peak(*lines) == 2000
    assert peak(*lines, header=", input_output_alias={ {}: (0, {}) }") == 1000


def test_a_donated_buffer_is_free_between_its_last_read_and_the_result():
    lines = "s = u8[1] slice(x)", "big = u8[900] pad(s)", "t = u8[1] slice(big)", f"y = {KB} pad(t)"
    donation = ", input_output_alias={ {}: (0, {}) }"
    assert peak(f"x = {KB} parameter(0)", *lines, header=donation) == 1001


def test_a_control_predecessor_is_not_read():
    later = "y = u8[900] call(), to_apply={ r = u8[900] rng() }, control-predecessors={a}"
    assert peak(f"a = {KB} rng()", later) == 1000


def test_a_parameter_is_live_before_its_line():
    assert peak("a = u8[900] rng()", "s = u8[1] slice(a)", f"x = {KB} parameter(0)") == 1901


@pytest.mark.parametrize(
    ("root", "expected"),
    [(f"{KB} dynamic-update-slice(p, p)", 1000), ("negate(p)", 1000), ("reverse(p)", 2000)],
)
def test_a_fusion_works_in_place_unless_it_moves_elements(root, expected):
    fusion = f"y = {KB} fusion(x), calls={{ p = {KB} parameter(0) r = {root} }}"
    main, fused = irdump.memory(irdump.loads(hlo(f"x = {KB} rng()", fusion))).graphs
    assert (main.peak_bytes, fused.peak_bytes, fused.is_kernel) == (expected, 0, True)


def test_loop_state_counts_once_in_the_body_and_around_the_loop():
    state = f"p = (u8[1], {KB}) parameter(0)"
    loop = (
        f"w = while(tuple(u8[1] rng(), {KB} rng())), condition={{ {state} c = pred[] rng() }},"
        f" body={{ {state} t = tuple(p#0, reverse(p#1)) }}"
    )
    main, _, body = irdump.memory(irdump.loads(hlo(loop))).graphs
    assert (main.peak_bytes, body.peak_bytes) == (1001, 1001)


def test_stated_aliases_and_joined_slices_are_no_overlap():
    module = irdump.load(XLA / "aliases.txt")
    memory = irdump.memory(module)
    assert errors(module) == []
    assert memory.graphs[0].peak_bytes == 3 * 512
    assert [arena.waste for arena in memory.arenas] == [0, 0, 0, 0]
    for operation in module.main.operations:
        operation.attrs.clear()
    assert [finding.rule for finding in errors(module)] == ["overlap", "overlap"]


@pytest.mark.parametrize("path", sorted(XLA.glob("*ations.txt")), ids=lambda path: path.name)
def test_the_peak_is_within_the_total_with_or_without_the_plan(path):
    planned = irdump.load(path)
    total = sum(arena.size for arena in planned.arenas)
    for module in (planned, irdump.loads(path.read_text())):
        assert 0 < max(graph.peak_bytes for graph in irdump.memory(module).graphs) <= total


def test_only_a_donated_input_is_free_after_its_last_read():
    lines = f"x = {KB} parameter(0)", "a = u8[1] slice(x)", f"b = {KB} broadcast(a)"
    assert peak(*lines) == 2001
    assert peak(*lines, header=", buffer_donor={ (0, {}) }") == 1001
    text = """func.func @main(%x: tensor<1000xi8> MARK) -> tensor<1000xi8> {
      %0 = "test.a"(%x) : (tensor<1000xi8>) -> tensor<1xi8>
      %1 = "test.b"(%0) : (tensor<1xi8>) -> tensor<1000xi8>
      return %1 : tensor<1000xi8>
    }"""
    for mark, expected in (("", 2001), ("{jax.buffer_donor = true}", 1001)):
        module = irdump.loads(text.replace("MARK", mark))
        assert irdump.memory(module).graphs[0].peak_bytes == expected


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ("bf16[8,16,16,5]{2,0,3,1:T(8,128)(2,1)S(1)}", 163840),
        ("pred[16,3]{0,1:T(4,128)(4,1)}", 512),
        ("f32[]{:T(128)}", 512),
        ("f32[2,7,8,11,10]{4,3,2,1,0:T(*,*,2,*,3)}", 112 * 111 * 4),
        ("s4[8,100]{1,0:T(8,128)(8,1)E(4)}", 512),
        ("f32[100]{0:T(8)L(128)}", 512),
        ("f32[5,3]{0,1:S(1)}", 60),
    ],
)
def test_tiles_pad_an_array_alone_and_in_a_tuple(shape, size):
    assert peak(f"x = {shape} parameter(0)") == size
    assert peak(f"x = ((u8[1], u8[2]), u8[4], ({shape})) parameter(0)") == size + 7


def test_the_report_shows_padding(tmp_path):
    (path := tmp_path / "m.hlo").write_text(hlo("x = f32[8,32]{1,0:T(8,128)} parameter(0)"))
    report = run("memory", path).stdout
    assert "3,072 bytes (3.0 KiB) of it, 75%, is padding" in report
    assert report.splitlines()[-1].split()[:2] == ["4,096", "3,072"]
