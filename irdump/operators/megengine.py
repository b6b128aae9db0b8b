"""The operators of MegEngine's compiled graphs.

A bare graph has no parameters, so every count follows from the shapes where it can.
"""

from collections.abc import Mapping
from functools import partial
from math import prod
from types import MappingProxyType

from irdump.model import Operation, Value
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect, Product

_PLAIN = """AdaptivePoolingBackward AdaptivePoolingForward AddUpdate Argmax Argmin ArgsortBackward
    ArgsortForward AssertEqual AxisAddRemove BatchNormBackward BatchNormForward Broadcast
    CallbackInjector CheckNonFinite ComputingGraphImpl::CallbackCaller Concat CondTake Copy Cumsum
    CvtColorForward Diag Dimshuffle DropoutBackward DropoutForward Elemwise ElemwiseMultiType Eye
    FakeQuantBackward FakeQuantForward GaussianRNG GetVarShape GroupNormBackward GroupNormForward
    Host2DeviceCopy Identity ImmutableTensor IncrSubtensor IndexingIncrMultiAxisVec
    IndexingMultiAxisVec IndexingOneHot IndexingSetMultiAxisVec IndexingSetOneHot InputCallback
    JITExecutor LayerNormBackward LayerNormForward Linspace LRNBackward LRNForward MarkDynamicVar
    MultipleDeviceTensorHolder MultipleDeviceTensorWithFormatHolder NMSKeep NopCallback
    OutputCallback PaddingBackward PaddingForward ParamPackConcat ParamPackSplit PoolingBackward
    PoolingForward PowC Reduce RelayoutFormat RemapForward Reshape ResizeBackward ResizeForward
    ROIAlignBackward ROIAlignForward ROIPoolingForward SetGrad SetSubtensor SharedDeviceTensor
    SharedDeviceTensorWithFormat SoftmaxBackward SoftmaxForward Split Subtensor TopK TypeCvt
    UniformRNG VirtualDep VolatileSharedDeviceTensor WarpAffineForward WarpPerspectiveForward"""

# A blocked image has its channels in its last axis and in this one, which is otherwise axis 1.
_BLOCK_AXES = {"CHWN4": 0, "NHWCD4": 2}
_DEFAULTS: dict[str, Value] = {
    "compute_mode": "DEFAULT",
    "mode": "CROSS_CORRELATION",
    "nonlineMode": "IDENTITY",
    "sparse": "DENSE",
    "transposeA": False,
    "transposeB": False,
    **dict.fromkeys(("pad_d", "pad_h", "pad_w"), 0),
    **dict.fromkeys(("dilate_d", "dilate_h", "dilate_w", "stride_d", "stride_h", "stride_w"), 1),
}


def _convolution(call: Call, weights: int = 1, image: int | None = None, rank: int = 4) -> int:
    """Return the filter's elements times the pixels of the convolved image.

    That image is the result, or for a gradient the input at `image`. It has `rank` axes unless
    its channels are in blocks.
    """
    kernel = call.input_shape(weights, rank)
    shape = call.output_shape(0, rank) if image is None else call.input_shape(image, rank)
    if "WINOGRAD" in (layout := call.attr("format", "")):
        raise Unknown("operator")
    if len(shape) > rank:
        channels = shape[_BLOCK_AXES.get(layout, 1)] * shape[-1]
    else:
        # A grouped filter has one more axis in front.
        channels = prod(kernel[: len(kernel) - rank + 1])
    return prod(shape) // max(channels, 1) * prod(kernel)


def _matrix_product(call: Call, columns: int = 1) -> int:
    """Return the left factor's elements times that axis of the result, transposed or not."""
    return prod(call.input_shape(0)) * call.output_shape(0, columns + 1)[columns]


class MegEngine(Dialect):
    """It lists no views, since the dump's own plan says which results lie on their input."""

    products = MappingProxyType(
        {
            "ConvolutionForward": Product(_convolution),
            "ConvBiasForward": Product(_convolution),
            "ConvolutionBackwardData": Product(partial(_convolution, weights=0, image=1)),
            "ConvolutionBackwardFilter": Product(partial(_convolution, weights=2, image=1)),
            "Convolution3DForward": Product(partial(_convolution, rank=5)),
            "Convolution3DBackwardData": Product(partial(_convolution, weights=0, image=1, rank=5)),
            "MatrixMul": Product(_matrix_product),
            "BatchedMatrixMul": Product(partial(_matrix_product, columns=2)),
            "Dot": Product(lambda call: prod(call.input_shape(0))),
        }
    )
    conversions = MappingProxyType({"TypeCvt": "cast"})
    rearrangements = frozenset(("AxisAddRemove", "Dimshuffle", "RelayoutFormat", "Reshape"))
    shape_queries = frozenset(("GetVarShape",))
    _known = frozenset([*_PLAIN.split(), *products])

    def knows(self, operation: Operation) -> bool:
        return operation.type in self._known

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        is_matrix = operation.type.endswith("MatrixMul")
        return _DEFAULTS | {"format": "DEFAULT" if is_matrix else "NCHW"}


DIALECT = MegEngine
