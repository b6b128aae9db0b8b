"""A large module's plain records take a shorter way to the same text."""

from unittest.mock import patch

from hypothesis import given

import irdump
from irdump.model import versions
from irdump.notation.full import GraphText

from strategies import modules


@given(modules)
def test_sifting_changes_nothing(module):
    def texts():
        return [irdump.dumps(module, notes=notes) for notes in (False, True)]

    expected = texts()
    with patch("irdump.dumpers.text.SIFTED_FROM", 0), patch.object(versions, "_FEW_RECORDS", 0):
        assert texts() == expected
    for graph in module.graphs:
        text = GraphText(graph)
        assert all(f"  {text.operation(at)}\n" in expected[0] for at in graph.operations)
