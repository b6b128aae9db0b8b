import pytest

from executorch_facts import assert_agrees_with_exporter
from support import assert_round_trips, samples

pytestmark = pytest.mark.conformance


@pytest.mark.parametrize("path", samples("pytorch/samples/*.pte"))
def test_agrees_with_the_exporter(path):
    assert_round_trips(assert_agrees_with_exporter(path))
