"""Every code of every small type, against `ml_dtypes`."""

import re

import pytest

from irdump.decoding.weights import decode_elements
from irdump.model import dtype_name, element_bits

pytestmark = pytest.mark.conformance


def test_every_code_of_every_small_type_decodes_as_ml_dtypes_does():
    numpy, ml_dtypes = pytest.importorskip("numpy"), pytest.importorskip("ml_dtypes")
    names = [name for name in ml_dtypes.__all__ if re.match("bfloat16|float[48]_|u?int[24]$", name)]
    assert len(names) >= 14
    for name in names:
        dtype = dtype_name(name)
        bits = element_bits(dtype)
        codes = numpy.arange(0, 1 << bits, 1 if bits <= 8 else 16, f"u{(bits + 7) // 8}")
        packed = sum(int(code) << (at * bits) for at, code in enumerate(codes))
        raw = packed.to_bytes(len(codes) * bits // 8, "little")
        expected = [repr(float(number)) for number in codes.view(getattr(ml_dtypes, name))]
        decoded = decode_elements(dtype, raw, len(codes))
        assert [repr(float(number)) for number in decoded] == expected, name
