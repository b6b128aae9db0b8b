"""irdump's JSON, msgpack and text, as other programs write them and as people save them."""

import gc
import gzip
import io
import json
import math
import warnings
import zipfile

import msgpack
import pytest

import irdump

from support import FIXTURES, as_bytes, load_quietly

MODULE = irdump.load(FIXTURES / "trainable.json")


def error_of(data, **options):
    with pytest.raises(irdump.ReadError) as caught:
        irdump.loads(data, **options)
    return str(caught.value).removeprefix("<data>: ")


def test_bare_graph_gets_ids_and_operands():
    operations = [
        {"type": "A", "inputs": [4], "outputs": [7]},
        {"type": "B", "id": 0, "name": None},
    ]
    graph = irdump.loads(json.dumps({"inputs": [4], "operations": operations})).main
    assert [operation.id for operation in graph.operations] == [1, 0]
    assert [(operand.id, operand.role) for operand in graph.operands] == [(4, "input"), (7, None)]


def test_bare_graph_may_have_arenas():
    module = irdump.loads('{"operations": [], "arenas": [{"name": "a", "size": 8}]}')
    assert module.arenas == [irdump.Arena("a", 8)]


def test_json_that_python_wrote_with_bare_infinity_reads_and_is_written_standard():
    attrs = {"low": -math.inf, "odd": math.nan, "half": "\ud800"}
    module = irdump.loads(json.dumps({"operations": [{"type": "A", "attrs": attrs}]}))
    written = json.loads(irdump.dumps(module, "json"), parse_constant=pytest.fail)
    assert written["graphs"][0]["operations"][0]["attrs"] == {
        "low": {"$float": "-inf"},
        "odd": {"$float": "nan"},
        "half": "\\ud800",
    }


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ({"operations": [{"type": "A", "input": []}]}, 'operations[0]: unknown key "input"; did you mean "inputs"?'),
        ({"operations": [{"type": "A"}, {"type": "A", "inputs": [0, "x"]}]}, "operations[1].inputs[1]: expected an integer"),
        ({"operations": [{"type": "A", "step": True}]}, "operations[0].step: expected an integer"),
        ({"operations": [{}]}, 'operations[0]: lacks the key "type"'),
        ({"operands": [{"id": 0, "role": "weight"}]}, "operands[0].role: expected one of input,"),
        ({"operands": [{"id": 0, "placements": [{"arena": "a"}]}]}, "operands[0].placements[0]: lacks"),
        ({"operands": [{"id": 0, "value": {"$byte": "00"}}]}, "operands[0].value: "),
    ],
)  # fmt: skip
def test_error_gives_the_place_in_the_document(graph, message):
    document = {"irdump": 1, "graphs": [graph]}
    for data in (json.dumps(document), msgpack.packb(document)):
        assert error_of(data).startswith(f"graphs[0].{message}")


@pytest.mark.parametrize("around", ["", "a log line\n"])
def test_dimension_beyond_64_bits_is_refused(around):
    data = around + json.dumps({"operations": [], "operands": [{"id": 0, "shape": [10**30]}]})
    with warnings.catch_warnings(action="ignore"):
        assert "shape[0]: expected an integer" in error_of(data)


def test_repeated_id_is_refused():
    assert "2 operands have the id 1" in error_of(
        '{"operands": [{"id": 1}, {"id": 1}], "operations": []}'
    )


@pytest.mark.parametrize(
    "data", ['{"irdump": 4, "new": 1}', msgpack.packb({"irdump": 4}), "irdump 4 from x\n?"]
)
def test_newer_version_names_both(data):
    assert "format version 4, and this irdump reads up to 3" in error_of(data)


def test_text_error_shows_line_column_and_the_line():
    assert error_of('irdump 1\ngraph "g" () -> () {\n  %1 = @0_A() on\n}\n') == (
        "line 3, column 17: expected a name or a string\n    %1 = @0_A() on\n                  ^"
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%1 = A(%ghost)", "no operands are named 'ghost'"),
        ("%1 = A(), %2 on cpu", "%2 is not an output of this operation"),
        ("%1: f32 = A()\n%1: i8 = B()", "is declared differently"),
        ("%1 = A() seconds soon", "no valid seconds"),
    ],
)
def test_text_that_makes_no_sense(line, message):
    assert message in error_of(f'graph "g" () -> () {{\n{line}\n}}')


@pytest.mark.parametrize("format", ["json", "text"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\n\n" + data.replace(b"\n", b" \n\n"),
        lambda data: data.rstrip(),
        lambda data: b'[info] start\n{"level": "info"}\n' + data + b"[info] done in {3} s\n",
    ],
    ids=["crlf", "bom", "blank lines", "no last newline", "log lines"],
)
def test_file_as_people_save_it(format, saved):
    assert load_quietly(saved(as_bytes(MODULE, format, notes=True))) == MODULE


def test_key_order_changes_nothing():
    def reverse(pairs):
        return dict(pairs[::-1])

    document = json.loads(irdump.dumps(MODULE, "json"), object_pairs_hook=reverse)
    for data in (json.dumps(document, indent=2), msgpack.packb(document)):
        assert irdump.dumps(irdump.loads(data), "json") == irdump.dumps(MODULE, "json")


@pytest.mark.parametrize("format", ["json", "msgpack", "text"])
def test_no_prefix_passes_for_the_whole_and_no_second_copy_is_dropped(format):
    data = as_bytes(MODULE, format)
    for length in range(1, len(data) - 1, 37):
        with pytest.raises(irdump.ReadError):
            irdump.loads(data[:length], format)
    assert any(word in error_of(data + data) for word in ("several", "second", "more data"))


def test_output_listed_many_times_is_one_operand():
    line = f"{', '.join(['%1'] * 9000)} = A(){', %1 on cpu' * 9000}"
    assert irdump.loads(f'graph "g" () -> () {{\n{line}\n}}').main.operands == [
        irdump.Operand(1, backend="cpu")
    ]


def test_text_that_is_cut_between_graphs_says_so():
    text = irdump.dumps(irdump.load(FIXTURES / "onert/while_loop_v02.log"))
    with pytest.warns(irdump.IrdumpWarning, match="cut short: it has 1 of its 3 graphs"):
        irdump.loads(text[: text.index("\n}") + 3])


def checkpoint():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02}.")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
        (gzip.compress(bytes(257) + b"ustar", mtime=0), "is a tar archive"),
        (checkpoint(), "torch.save checkpoint"),
        (b'{"hidden_size": 384}', "its keys: 'hidden_size'"),
        (b"just some words", "no format that irdump knows"),
    ],
)
def test_wrong_file_is_named(data, message):
    assert message in error_of(data)


def test_log_of_two_producers_is_a_tie():
    both = (FIXTURES / "onert/cnn.log").read_text() + (
        FIXTURES / "atb/log_decoder_layer.log"
    ).read_text()
    assert "could be read as onert or atb" in error_of(both)
    assert load_quietly(both.encode(), format="onert").format == "onert"


def test_streams_and_paths(tmp_path):
    irdump.dump(MODULE, tmp_path / "a.msgpack")
    with (tmp_path / "a.msgpack").open("rb") as stream:
        assert irdump.load(stream) == MODULE
    with pytest.raises(irdump.UsageError, match="not text"):
        irdump.dumps(MODULE, "msgpack")
    with pytest.raises(irdump.ReadError, match="not a path"):
        irdump.load(42)


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_collector_is_left_as_it_was_found(switch):
    switch()
    try:
        irdump.diff(irdump.loads(irdump.dumps(MODULE)), MODULE)
        error_of("nonsense")
        assert gc.isenabled() == (switch is gc.enable)
    finally:
        gc.enable()
