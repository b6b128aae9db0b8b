"""The KV cache, in each way that a decoder keeps one."""

import pytest

import irdump

GIVEN = """
input %0: f32[batch,seq,32] "hidden"
input %1: f32[batch,4,past,8]
input %2: f32[batch,4,seq,8]
input %3: f32[batch,4,past,8]
input %4: f32[batch,4,64,8]
input %5: i64[batch,4,seq,8]
parameter %6: f32[8,8]
"""
JOINED = "%10 = Concat(%1, %2) {axis=2}"
ATTENDED = "%11 = Transpose(%10) {perm=[0, 1, 3, 2]}\n%12 = MatMul(%2, %11)"


def cache(outputs, *lines, **sizes):
    head = "irdump 3 from onnx\nattr opsets={ai.onnx=23}"
    opening = f'graph "g" (%0, %1, %2, %3, %4, %5) -> ({outputs}) {{'
    module = irdump.loads("\n".join([head, opening, GIVEN, *lines, "}"]))
    kept = irdump.memory(irdump.bind_dimensions(module, sizes)).cache
    return kept and (kept.operands, kept.bytes, kept.bytes_per_token)


@pytest.mark.parametrize(("batch", "seq", "past"), [(1, 512, 0), (1, 1, 511), (4, 1, 3)])
def test_cache_that_grows(batch, seq, past):
    figures = cache("%10, %12", JOINED, ATTENDED, batch=batch, seq=seq, past=past)
    assert figures == ([10], batch * (seq + past) * 128, 128)


@pytest.mark.parametrize("parts", ["%1", "%7, %1"])
def test_cache_that_an_exporter_first_joins_to_nothing(parts):
    copied = "constant %7: f32[1,4,0,8]", f"%8 = Concat({parts}) {{axis=2}}"
    joined = "%10 = Concat(%8, %2) {axis=2}"
    assert cache("%10, %12", *copied, joined, ATTENDED, batch=1, seq=1, past=2) == ([10], 384, 128)


def test_cache_that_attention_grows_by_itself():
    present = "f32[batch,4,past+seq,8]"
    fused = f"%10, %11: {present}, %12: {present} = Attention(%2, %2, %2, %?, %1, %3)"
    assert cache("%10, %11, %12", fused, seq=1, past=9) == ([11, 12], 10 * 256, 256)


def test_cache_of_a_fixed_length():
    written = "%10 = ScatterElements(%4, %5, %2) {axis=2}"
    assert cache("%10, %12", written, ATTENDED, seq=1) == ([10], 64 * 128, 128)


def test_what_is_not_kept_or_not_attended_to_is_no_cache():
    assert cache("%12", JOINED, ATTENDED) is None
    assert cache("%10, %12", JOINED, "%12 = MatMul(%10, %6)") is None
