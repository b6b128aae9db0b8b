"""The quick paths for printed text agree with the grammar, on sound text and on damaged text."""

import warnings
from random import Random

import pytest

import irdump
from irdump.errors import ReadError
from irdump.formats.xla import grammar, printed

from support import FIXTURES

XLA = FIXTURES / "xla"
TEXTS = [*sorted(XLA.glob("*after_optimizations.txt")), XLA / "accelerator.hlo"]
OPENING = """\
HloModule m, is_scheduled=true, input_output_alias={ {0}: (0, {}, may-alias) }

FileNames
1 "net.py"

StackFrames
1 {file_location_id=1 parent_frame_id=1}

"""
PIECES = [
    *" \n,%#=(){}[]\"/:", ", ", "#0", "ROOT ", " // x", "/*index=5*/", "\n}\n", "f32[] ", "<=",
    " 1", ", k={a}", ", k=[2]<=[2]T(0) {b}", ", calls={ p = f32[] parameter(0) }",
    "(f32[], (s8[1])) ",
]  # fmt: skip


@pytest.fixture
def agreed(monkeypatch):
    """Returns the JSON of a text, or None if it is refused, having held all paths to the same."""

    def read(text, whole, threshold):
        monkeypatch.setattr(printed, "program", whole)
        monkeypatch.setattr(grammar, "QUICK_FROM", threshold)
        try:
            with warnings.catch_warnings(action="ignore"):
                return irdump.dumps(irdump.loads(text, "xla"), "json")
        except ReadError:
            return None

    def compare(text, whole=printed.program):
        by_rules = read(text, lambda *_: None, len(text) + 1)
        assert read(text, lambda *_: None, 0) == by_rules, text
        assert read(text, whole, len(text) + 1) == by_rules, text
        return by_rules

    return compare


@pytest.mark.parametrize("path", TEXTS, ids=lambda path: path.name)
def test_dumps(path, agreed, monkeypatch):
    cut_up, cut = [], printed.instructions
    monkeypatch.setattr(printed, "instructions", lambda text: cut_up.extend(cut(text)) or cut(text))
    text = path.read_text()
    assert agreed(text)
    assert len(cut_up) > 0.7 * text.count(" = ")


def test_usual_dump_needs_no_grammar(monkeypatch):
    monkeypatch.delattr(grammar, "program")
    assert irdump.load(TEXTS[0]).main.operations


def test_edited_modules(agreed, rounds=300):
    lines = [line for path in TEXTS for line in path.read_text().splitlines() if " = " in line]
    lines = [line for line in lines if len(line) < 600]
    read = 0
    for seed in range(rounds):
        random = Random(seed)
        first, second = ("\n".join(random.sample(lines, 2)) for _ in range(2))
        text = (
            f"{OPENING}%f (a: f32[], b: (s8[2])) -> f32[] {{\n{first}\n}}\n\n"
            f"ENTRY e {{\n{second}\n}}\n"
        )
        edges = [at for at, char in enumerate(text) if not char.isalnum()]
        at = random.choice(edges) + random.randint(0, 1)
        edited = f"{text[:at]}{random.choice(PIECES)}{text[at + random.randint(0, 1) :]}"
        read += agreed(edited) is not None
    assert rounds / 5 < read < rounds


def test_listing_is_the_same_without_origins():
    path = XLA / "mlp_train.cpu_after_optimizations.txt"
    listing = irdump.dumps(irdump.load(path, origins=False))
    assert listing == irdump.dumps(irdump.load(path)) and "phase backward" in listing
