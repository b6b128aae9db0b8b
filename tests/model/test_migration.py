"""Files of versions 1 and 2, whose notes steered answers, give the answers that they gave."""

import json

import pytest

import irdump
from irdump.model import UnplacedTime, byte_size
from irdump.operators import dialect_of
from irdump.structure.lifetimes import Lifetimes

from support import FIXTURES, as_bytes, assert_round_trips, parsed

FOLDER = FIXTURES / "version2/notes"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def peak_with_inputs_freed(module, figures):
    """Those releases freed an input after its last read, and counted only the stated sizes."""
    graph = module.main
    derived = Lifetimes(graph, dialect_of(module)).spans
    spans = [
        (derived[life.operand][0] if life.operand in graph.inputs else life, life.bytes or 0)
        for life in figures.lifetimes
        if life.element or byte_size(graph.operand(life.operand)) is not None
    ]
    return max(
        (
            sum(size for span, size in spans if span.first <= start.first <= span.last)
            for start, _ in spans
        ),
        default=0,
    )


@pytest.mark.parametrize("name", ANSWERS)
def test_answers_are_those_of_the_release_that_wrote_the_file(name):
    module = irdump.load(FOLDER / name)
    # Plain text has no notes, so only what has become a field can give the answers.
    module = irdump.loads(irdump.dumps(module))
    findings = [finding for finding in irdump.check(module) if "unused" not in finding.rule]
    memory = irdump.memory(module)
    assert ANSWERS[name] == {
        "findings": [f"{finding.rule}: {finding.message}" for finding in findings],
        "peak": peak_with_inputs_freed(module, memory.graphs[0]),
        "guessed_size": memory.guessed_size,
        "unplaced_seconds": irdump.summarize(module).unplaced_seconds,
    }


@pytest.mark.parametrize("name", ["part.msgpack", "folded.txt"])
def test_rewritten_module_keeps_its_canonical_text(name):
    released = FOLDER / f"{name.split('.')[0]}.canonical.txt"
    assert irdump.dumps(irdump.canonical(irdump.load(FOLDER / name))) == released.read_text()


def test_runtime_numbers_are_those_of_the_model_file():
    def numbers(path):
        return [[op.node_index for op in graph.operations] for graph in irdump.load(path).graphs]

    assert numbers(FOLDER / "numbered.msgpack") == numbers(FIXTURES / "onnxruntime/control.ort")
    module = irdump.loads(
        'irdump 1\ngraph "g" () -> () {\n@0_A() notes(node_index=0)\n@1_B() notes(node_index=4)\n}'
    )
    assert [(op.node_index, op.notes) for op in module.main.operations] == [(None, {}), (4, {})]


def test_printed_names_move_and_other_notes_stay():
    argument = irdump.load(FOLDER / "printed.txt").main.find("bb1.arg0")[0]
    assert (argument.printed_name, argument.notes) == ("y", {"block": 1})


def test_notes_of_a_profile_move():
    module = irdump.loads(
        "irdump 1\nnote profiled_dimensions={n=4}\nnote unplaced_seconds=0.5\n"
        "note unplaced=[{name=a, type=Copy, backend=gpu, seconds=0.5}]\n"
        'graph "g" () -> () {\n}'
    )
    assert (module.profiled_dimensions, module.notes) == ({"n": 4}, {})
    assert module.unplaced == [UnplacedTime(0.5, "Copy", "a", "gpu")]


@pytest.mark.parametrize(
    ("format", "notes"),
    [
        ("megengine", "strides=[1, 2]"),
        ("pt2", "contiguous=true, strides=[n, 1]"),
        ("openvino", 'value="%x"'),
        ("onnx", "inferred_shape=none"),
    ],
)
def test_note_that_steered_nothing_stays_a_note(format, notes):
    text = f'irdump 1 from {format}\n\ngraph "g" () -> () {{\n  operand %0 notes({notes})\n}}\n'
    assert irdump.dumps(irdump.loads(text), notes=True) == text


def test_new_note_with_the_key_of_an_old_one_is_written_as_version_3_and_stays_a_note():
    module = parsed("input %0: u8[1] notes(inferred_shape=[9])", "%9 = @0_A(%0)")
    assert module.main.operand(0).inferred_shape is None
    assert json.loads(as_bytes(module, "json"))["irdump"] == 3
    assert irdump.dumps(module).startswith("irdump 1\n")
    assert_round_trips(module)
