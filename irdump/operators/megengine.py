"""The operators of MegEngine's compiled graphs.

A bare graph has no parameters, so every count follows from the shapes where it can.
"""

from collections.abc import Mapping
from functools import partial

from irdump.model import Value
from irdump.operators.calls import Call, Port, Unknown
from irdump.operators.dialect import Dialect, Rule, rows
from irdump.operators.meanings import (
    Cast,
    Contraction,
    Convolution,
    Layout,
    Meaning,
    Other,
    Reshape,
    ShapeOf,
    Shuffle,
    Transpose,
)

_PLAIN = """AdaptivePoolingBackward AdaptivePoolingForward AddUpdate Argmax Argmin ArgsortBackward
    ArgsortForward AssertEqual BatchNormBackward BatchNormForward Broadcast
    CallbackInjector CheckNonFinite ComputingGraphImpl::CallbackCaller Concat CondTake Copy Cumsum
    CvtColorForward Diag DropoutBackward DropoutForward Elemwise ElemwiseMultiType Eye
    FakeQuantBackward FakeQuantForward GaussianRNG GroupNormBackward GroupNormForward
    Host2DeviceCopy Identity ImmutableTensor IncrSubtensor IndexingIncrMultiAxisVec
    IndexingMultiAxisVec IndexingOneHot IndexingSetMultiAxisVec IndexingSetOneHot InputCallback
    JITExecutor LayerNormBackward LayerNormForward Linspace LRNBackward LRNForward MarkDynamicVar
    MultipleDeviceTensorHolder MultipleDeviceTensorWithFormatHolder NMSKeep NopCallback
    OutputCallback PaddingBackward PaddingForward ParamPackConcat ParamPackSplit PoolingBackward
    PoolingForward PowC Reduce RemapForward ResizeBackward ResizeForward
    ROIAlignBackward ROIAlignForward ROIPoolingForward SetGrad SetSubtensor SharedDeviceTensor
    SharedDeviceTensorWithFormat SoftmaxBackward SoftmaxForward Split Subtensor TopK
    UniformRNG VirtualDep VolatileSharedDeviceTensor WarpAffineForward WarpPerspectiveForward"""

# An image whose channels are in blocks has two axes of features.
_BLOCKED = {"CHWN4": "f*bf", "NHWCD4": "b0f1f"}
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


def _convolution(
    call: Call, image: Port = 0, weight: Port = 1, result: int | None = None, rank: int = 4
) -> Meaning:
    """An image has `rank` axes unless its channels are in blocks. A grouped filter has one more."""
    if "WINOGRAD" in (format := str(call.peek("format", ""))):
        raise Unknown("operator")
    if len(call.stated_shape(result)) > rank:
        labels = _BLOCKED.get(format, "bf*f")
        layout = Layout(labels, None, labels)
    else:
        is_grouped = len(call.stated_shape(weight if isinstance(weight, int) else None)) > rank
        layout = Layout(None, "g" * is_grouped + "o*", None)
    return Convolution(layout, groups=None, image=image, weight=weight, result=result)


def _matrix_product(call: Call) -> Meaning:
    """Each element of the left meets each column. A result in blocks has its columns on axis 1."""
    result, axis = call.stated_shape(None), 1 + call.operation.type.startswith("Batched")
    return Contraction(contracted=(None, None), result=result[: axis + 1] or None)


_input_gradient = partial(_convolution, image=None, weight=0, result=1)

# It has no views, since the dump's own plan says which results lie on their input.
_GROUPS: dict[str, Rule] = {
    _PLAIN: Other(),
    "ConvolutionForward ConvBiasForward": _convolution,
    "ConvolutionBackwardData": _input_gradient,
    "ConvolutionBackwardFilter": partial(_convolution, weight=None, result=1),
    "Convolution3DForward": partial(_convolution, rank=5),
    "Convolution3DBackwardData": partial(_input_gradient, rank=5),
    "MatrixMul BatchedMatrixMul": _matrix_product,
    "Dot": Contraction(contracted=((0,), (0,))),
    "TypeCvt": Cast(),
    "AxisAddRemove Reshape": Reshape(is_view=False),
    "Dimshuffle": Transpose(),
    "RelayoutFormat": Shuffle(),
    "GetVarShape": ShapeOf(),
}


class MegEngine(Dialect):
    description = "MegEngine's compiled operators"
    table = rows(_GROUPS)

    def defaults(self, call: Call) -> Mapping[str, Value]:
        is_matrix = call.operation.type.endswith("MatrixMul")
        return _DEFAULTS | {"format": "DEFAULT" if is_matrix else "NCHW"}
