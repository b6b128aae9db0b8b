"""Every analysis and emitter copes with any module, however broken, and leaves it as it was."""

import copy
import warnings
from contextlib import suppress

from hypothesis import given

import irdump

from strategies import modules
from support import assert_round_trips


@given(modules, modules)
def test_nothing_fails_and_nothing_is_changed(module, other):
    original = copy.deepcopy(module)
    irdump.check(module), irdump.memory(module), irdump.summarize(module)
    irdump.dumps(module, "tree"), irdump.dumps(module, "dot")
    irdump.outline(module), irdump.dumps(module, "compact")
    irdump.diff(module, other).text(each=True)
    assert irdump.diff(module, original).equal
    with warnings.catch_warnings(action="ignore", category=irdump.IrdumpWarning):
        assert_round_trips(irdump.flatten(module))
    assert_round_trips(irdump.fold_constants(module))
    assert_round_trips(irdump.canonical(module))
    with suppress(irdump.UsageError):
        assert_round_trips(irdump.select(module, around="*", radius=1))
    assert module == original
