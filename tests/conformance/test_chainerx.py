"""Every recorded ChainerX dump against ChainerX's own objects."""

import gzip
import json

import pytest

from chainerx_truth import assert_equals_truth
from support import assert_round_trips, errors, load_quietly, samples

pytestmark = pytest.mark.conformance


def content(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


@pytest.mark.parametrize("path", samples("chainerx/samples/*.txt*"))
def test_sample(path):
    module = load_quietly(content(path))
    truth = path.with_name(path.name.replace(".txt", ".truth.json"))
    assert_equals_truth(module, json.loads(content(truth)))
    assert errors(module) == []
    assert_round_trips(module)
