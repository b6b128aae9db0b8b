"""Every code of every small type, against `ml_dtypes`."""

import pytest

from irdump.decoding.weights import decode_elements
from irdump.model import dtype_name, element_bits

pytestmark = pytest.mark.conformance

# Those that a format which irdump reads can store.
NAMES = """bfloat16 float4_e2m1fn float8_e3m4 float8_e4m3 float8_e4m3b11fnuz float8_e4m3fn
    float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu int2 int4 uint2 uint4"""


def test_every_code_of_every_small_type_decodes_as_ml_dtypes_does():
    import ml_dtypes
    import numpy

    for name in NAMES.split():
        dtype = dtype_name(name)
        bits = element_bits(dtype)
        codes = numpy.arange(0, 1 << bits, 1 if bits <= 8 else 16, f"u{(bits + 7) // 8}")
        packed = sum(int(code) << (at * bits) for at, code in enumerate(codes))
        raw = packed.to_bytes(len(codes) * bits // 8, "little")
        expected = [repr(float(number)) for number in codes.view(getattr(ml_dtypes, name))]
        decoded = decode_elements(dtype, raw, len(codes))
        assert [repr(float(number)) for number in decoded] == expected, name
