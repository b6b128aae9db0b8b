"""The quick reader of plain lines agrees with the grammar, which is the definition."""

from random import Random

import pytest
from hypothesis import given
from lark import UnexpectedInput

import irdump
from irdump.decoding.grammars import Fault
from irdump.formats.text import parser, records

from damage import damaged
from strategies import modules
from support import FIXTURES, load_quietly


def outcome(parse):
    try:
        return parse()[0]
    except (Fault, UnexpectedInput):
        return None


def both_ways(text):
    quick = outcome(lambda: parser._quick_parser().parse(text, "start"))
    return quick, outcome(lambda: parser._parser().parse(text))


@given(modules)
def test_any_module(module):
    quick, defined = both_ways(irdump.dumps(module, notes=True))
    assert quick in (defined, None)


@pytest.mark.parametrize("name", ["onnx/encoder.onnx", "onnx/control_flow.onnx", "sequence.json"])
def test_real_text_whole_and_damaged(name):
    text = irdump.dumps(load_quietly(FIXTURES / name))
    quick, defined = both_ways(text)
    assert quick is not None
    assert quick == defined
    for seed in range(25):
        broken = damaged(text.encode(), Random(seed)).decode(errors="replace")
        quick, defined = both_ways(broken)
        assert quick in (defined, None), seed


@pytest.mark.parametrize(
    "rest",
    [
        ' named "a"',
        ' named ""',
        " named alike on cpu",
        ' named alike named "b"',
        ' named "a" named "b"',
        r' named "a\"b"',
        ' {a=" named "} named "b"',
        ' // named "a"',
        " unscheduled",
        " step 0 seconds 0.0 flops 0",
        " {a=[1, [2]]} graphs(call=f) needs()",
    ],
)
def test_clauses(rest, monkeypatch):
    runs = []
    read = records.read_plain_lines
    monkeypatch.setattr(records, "read_plain_lines", lambda *a: runs.append(a) or read(*a))
    lines = [f'  %{n}: f32[2,n] "x" = @{n}_A(%0){rest}\n' for n in (1, 2)]
    quick, defined = both_ways(f'graph "g" () -> () {{\n  scheduled\n{"".join(lines)}}}\n')
    assert len(runs) == 1
    assert quick == defined is not None
    first, second = quick.main.operations
    assert first.attrs is not second.attrs


def test_listing_that_is_cut_short_is_refused_without_parsing(monkeypatch):
    text = irdump.dumps(irdump.load(FIXTURES / "onnx/encoder.onnx"))
    monkeypatch.setattr(parser, "_quick_parser", None)
    for end in range(text.index("{\n") + 2, len(text) - 2, 7):
        with pytest.raises(irdump.ReadError, match="the text is cut short"):
            irdump.loads(text[:end])
