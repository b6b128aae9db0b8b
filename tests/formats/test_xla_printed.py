"""The quick path for printed lines agrees with the grammar, on sound text and on damaged text."""

import warnings
from random import Random

import pytest

import irdump
from irdump.errors import ReadError
from irdump.formats.xla import parser, printed

from support import FIXTURES

XLA = FIXTURES / "xla"
TEXTS = [*sorted(XLA.glob("*after_optimizations.txt")), XLA / "accelerator.hlo"]
PIECES = [
    *" \n,%#=(){}[]\"/:", ", ", "#0", "ROOT ", " // x", "/*index=5*/", "\n}\n", "f32[] ", "<=",
    " 1", ", k={a}", ", k=[2]<=[2]T(0) {b}", ", calls={ p = f32[] parameter(0) }",
    "(f32[], (s8[1])) ",
]  # fmt: skip


@pytest.fixture
def both(monkeypatch):
    """Returns what each path makes of a text: the module's JSON, or that it is refused."""

    def read(text, threshold):
        monkeypatch.setattr(parser, "QUICK_FROM", threshold)
        try:
            with warnings.catch_warnings(action="ignore"):
                return irdump.dumps(irdump.loads(text, "xla"), "json")
        except ReadError:
            return None

    return lambda text: (read(text, 0), read(text, len(text) + 1))


@pytest.mark.parametrize("path", TEXTS, ids=lambda path: path.name)
def test_dumps(path, both, monkeypatch):
    cut_up, cut = [], printed.instructions
    monkeypatch.setattr(printed, "instructions", lambda text: cut_up.extend(cut(text)) or cut(text))
    text = path.read_text()
    quick, slow = both(text)
    assert quick == slow is not None
    assert len(cut_up) > 0.7 * text.count(" = ")


def test_edited_lines(both, rounds=300):
    lines = [line for path in TEXTS for line in path.read_text().splitlines() if " = " in line]
    lines = [line for line in lines if len(line) < 600]
    read = 0
    for seed in range(rounds):
        random = Random(seed)
        first, second = ("\n".join(random.sample(lines, 2)) for _ in range(2))
        text = f"%f (a: f32[], b: (s8[2])) -> f32[] {{\n{first}\n}}\n\nENTRY e {{\n{second}\n}}\n"
        edges = [at for at, char in enumerate(text) if not char.isalnum()]
        at = random.choice(edges) + random.randint(0, 1)
        text = f"HloModule m\n{text[:at]}{random.choice(PIECES)}{text[at + random.randint(0, 1) :]}"
        quick, slow = both(text)
        assert quick == slow, text
        read += quick is not None
    assert rounds / 5 < read < rounds
