from hypothesis import given

import irdump

from strategies import modules
from support import assert_round_trips


@given(modules)
def test_any_module_comes_back_equal(module):
    assert_round_trips(module)


@given(modules)
def test_text_with_names_comes_back_equal(module):
    assert irdump.loads(irdump.dumps(module, notes=True, names=True)) == module


@given(modules)
def test_text_holds_nothing_that_a_terminal_acts_on(module):
    for format in ("text", "brief", "json"):
        assert irdump.dumps(module, format, notes=True).replace("\n", "").isprintable()
