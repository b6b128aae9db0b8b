"""The products of TOSA."""

from irdump.operators.dialect import rows
from irdump.operators.meanings import CHANNELS_LAST, Contraction, Convolution, Layout

_ALONG_ROWS = ((-1,), None)

PRODUCTS = rows(
    {
        "matmul matmul_t fully_connected": Contraction(contracted=_ALONG_ROWS),
        "matmul_t_block_scaled": Contraction(0, 2, _ALONG_ROWS),
        "conv2d conv3d": Convolution(CHANNELS_LAST, bias=2),
        "depthwise_conv2d": Convolution(Layout("b*f", "*go", "b*f"), groups=None, bias=2),
        "transpose_conv2d": Convolution(CHANNELS_LAST, is_transposed=True, bias=2),
    },
    "tosa.",
)
