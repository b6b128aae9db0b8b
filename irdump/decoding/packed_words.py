"""The real numbers of GPTQ and AWQ weights, whose codes lie packed in 32-bit words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irdump.decoding.arrays import from_bytes, numbers
from irdump.errors import EncodingError
from irdump.model import Operand

_ROWS = 64
# Where each of a word's eight codes lies in it.
_AWQ_PLACES = [0, 4, 1, 5, 2, 6, 3, 7]


def real_rows(
    packing: str, bits: int, block: int, shape: tuple[int, int], *parts: Operand
) -> Iterator[bytes]:
    """Yield the weight in `f32`, with a row for each output, as PyTorch had it.

    `parts` are the words, the scales, the zero points and, if it is stored, each input's group.
    """

    def codes(words: NDArray[Any]) -> NDArray[Any]:
        flat = from_bytes(f"u{bits}", words.ravel().view(np.uint8), words.size * 32 // bits)
        flat = flat.reshape(-1, 8)[:, _AWQ_PLACES] if packing == "awq" else flat
        return flat.reshape(len(words), -1).astype(np.float32)

    words, scales, zeros, *listed = map(numbers, parts)
    try:
        groups = listed[0] if listed else np.arange(shape[1]) // block
        # The first form of GPTQ stores each zero point less one.
        scales, zeros = scales.T, (codes(zeros).T + (packing == "gptq")) % (1 << bits)
        if scales.shape != zeros.shape or scales.shape != (shape[0], groups.max() + 1):
            raise ValueError(scales.shape)
        for start in range(0, shape[0], _ROWS):
            rows = slice(start, start + _ROWS)
            if packing == "awq":
                block_codes = codes(words[:, start // 8 : rows.stop // 8]).T
            else:
                block_codes = codes(words[:, rows].T)
            real = (block_codes - zeros[rows, groups]) * scales[rows, groups]
            yield real.astype("<f4").tobytes()
    except (IndexError, TypeError, ValueError):
        raise EncodingError("its scales do not fit its shape") from None
