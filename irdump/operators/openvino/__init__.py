"""OpenVINO's operators up to 2026.5, and the nodes that its CPU plugin makes of them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from irdump.model import Module, Operand, Value, element_bits
from irdump.model.dtypes import is_float
from irdump.operators.calls import Call
from irdump.operators.dialect import Dialect, Rule, neutral_lists, rows, words
from irdump.operators.loops import bounded_loop, is_true
from irdump.operators.meanings import (
    Attention,
    Branch,
    Broadcast,
    Cast,
    Contraction,
    Convolution,
    Einsum,
    Formula,
    Layout,
    Loop,
    Meaning,
    Other,
    Product,
    Quantize,
    Rearrangement,
    Recurrence,
    Reshape,
    ShapeOf,
    Shuffle,
    Slice,
    Transpose,
    Uncounted,
    matrix_product,
)
from irdump.operators.openvino.layers import LAYERS

_WITHOUT_PRODUCTS = """Abs Acos Acosh AdaptiveAvgPool AdaptiveMaxPool Add Asin Asinh Atan Atanh
    AvgPool BGRtoNV12 BatchNormInference BatchToSpace BitwiseAnd BitwiseLeftShift BitwiseNot
    BitwiseOr BitwiseRightShift BitwiseXor Bucketize CTCGreedyDecoder CTCGreedyDecoderSeqLen CTCLoss
    Ceiling Clamp Col2Im Concat ConvertPromoteTypes Cos Cosh CumSum DFT DeformablePSROIPooling
    DepthToSpace DetectionOutput Divide Elu EmbeddingBagOffsets EmbeddingBagOffsetsSum
    EmbeddingBagPacked EmbeddingBagPackedSum EmbeddingSegmentsSum Equal Erf ErfInv Exp
    ExperimentalDetectronDetectionOutput ExperimentalDetectronGenerateProposalsSingleImage
    ExperimentalDetectronPriorGridGenerator ExperimentalDetectronROIFeatureExtractor
    ExperimentalDetectronTopKROIs ExtractImagePatches Eye Floor FloorMod GRN Gather GatherElements
    GatherND GatherTree Gelu GenerateProposals Greater GreaterEqual GridSample GroupNormalization
    HSigmoid HSwish HardSigmoid Histc I420toBGR I420toRGB IDFT IRDFT ISTFT Interpolate Inverse
    IsFinite IsInf IsNaN LRN Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr
    LogicalXor MVN MatrixNms MaxPool Maximum Minimum Mish Mod MulticlassNms Multinomial Multiply
    NMSRotated NV12toBGR NV12toRGB Negative NonMaxSuppression NonZero NormalizeL2 NotEqual OneHot
    PReLU PRelu PSROIPooling Pad Power PriorBox PriorBoxClustered Proposal RDFT RGBtoNV12 ROIAlign
    ROIAlignRotated ROIPooling RandomUniform Range ReLU ReadValue ReduceL1 ReduceL2 ReduceLogicalAnd
    ReduceLogicalOr ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum RegionYolo Relu ReorgYolo
    Reverse ReverseSequence Roll Round STFT ScatterElementsUpdate ScatterNDUpdate ScatterUpdate
    SearchSorted SegmentMax Select Selu ShuffleChannels Sigmoid Sign Sin Sinh SliceScatter SoftMax
    SoftPlus SoftSign Softmax SpaceToBatch SpaceToDepth SparseFillEmptyRows Split Sqrt
    SquaredDifference StridedSlice StringTensorPack StringTensorUnpack Subtract Swish Tan Tanh TopK
    Unique VariadicSplit Xor"""
_NODES_WITHOUT_PRODUCTS = """AdaptivePooling CausalMaskPreprocess ColorConvert Concatenation Eltwise
    Lrn Math MemoryInput MemoryOutput Ngram Pooling RMS Reduce RoPE"""

_DEFAULTS: dict[str, Value] = {
    "auto_broadcast": "numpy",
    "auto_pad": "explicit",
    "batch_dims": 0,
    "m_pythondiv": True,
    "rounding_type": "floor",
    "transpose_a": False,
    "transpose_b": False,
}
_NEUTRAL_ITEMS = {"dilations": 1, "strides": 1, "pads_begin": 0, "pads_end": 0, "output_padding": 0}
_FURTHEST_CONVERSION = 16


# A grouped weight has one more axis, and the plugin may pack any.
_WHOLE_WEIGHT = Layout(weight=None)


def _convolution(call: Call) -> Meaning:
    """The plugin may fuse a depthwise convolution on to one of 1x1, and lists its weight last."""
    convolution = Convolution(_WHOLE_WEIGHT, groups=None)
    shapes = list(map(call.stated_shape, range(len(call.operation.inputs))))
    if call.graph.kind != "lowered" or len(shapes) < 3 or shapes[1][-2:] != (1, 1):
        return convolution
    fused = [at for at, shape in enumerate(shapes) if len(shape) == 5 and shape[1:3] == (1, 1)]
    if len(shapes[0]) != 4 or not fused or fused[-1] < 2:
        return convolution
    # The first of the two has no stride, so its result is as large as its image.
    parts = replace(convolution, result=0), replace(convolution, weight=fused[-1])
    return Formula(lambda call: sum(part.macs(call) for part in parts))


def _attention(call: Call) -> Meaning:
    # With a cache fused in, the keys that it is given are only the new ones.
    has_cache = len(call.operation.inputs) > 6 or len(call.operation.outputs) > 1
    return Uncounted() if has_cache else Attention()


def _recurrence(cell: str, weight: int, call: Call) -> Meaning:
    """`W` and then `R` hold every gate and direction."""
    # The plugin has one type of node for every kind of recurrent cell.
    if call.operation.type == "RNNCell" and call.graph.kind == "lowered":
        return Uncounted()
    return Recurrence(cell, (weight, weight + 1), str(call.peek("direction", "forward")))


def _einsum(call: Call) -> Meaning:
    count = len(call.operation.inputs)
    return Other() if count == 1 else Einsum(call.attr("equation", ""), tuple(range(count)))


def _loop(dialect: Dialect, call: Call) -> Meaning | None:
    """It runs as often as its first input says, or once for each slice of an input."""
    body = dialect.module.graph(next(iter(call.operation.subgraphs.values()), None))
    if body is None:
        return None  # An execution graph leaves out the bodies.
    loop = Loop()
    if call.operation.type == "Loop":
        ties = call.peek("output_map")
        conditions = [
            body.outputs[at]
            for tie in (ties if isinstance(ties, list) else ())
            if isinstance(tie, dict) and tie.get("purpose") == "execution_condition"
            for at in range(len(body.outputs))
            if at == tie.get("inner")
        ]
        starts = all(is_true(dialect, call.graph, at) for at in call.operation.inputs[1:2])
        goes_on = all(is_true(dialect, body, condition) for condition in conditions)
        loop = bounded_loop(call.input_integer(0), is_exact=starts and goes_on)
    ties = call.peek("input_map")
    for tie in ties if isinstance(ties, list) else ():
        if isinstance(tie, dict) and "axis" in tie and loop.trips is None:
            return Loop(_slices(call, tie), loop.may_stop)
    return loop


def _may_multiply(call: Call) -> bool:
    """Return whether generated code could be attention or a linear layer. The file does not say."""
    inputs = [call.input(position) for position in range(len(call.operation.inputs))]
    result = (output.shape if (output := call.output()) else None) or ()
    shapes = [operand.shape or () for operand in inputs if operand]
    computed = [operand for operand in inputs if operand and operand.role != "constant"]
    if sum(len(operand.shape or ()) > 2 for operand in computed) > 2:
        return True
    aligned = (pair for shape in shapes for pair in zip(shape[::-1], result[::-1], strict=False))
    return len(shapes) > 1 and any(size not in (1, whole) for size, whole in aligned)


_GROUPS: dict[str, Rule] = {
    f"{_WITHOUT_PRODUCTS} {_NODES_WITHOUT_PRODUCTS}": Other(),
    "MatMul": matrix_product,
    "FullyConnected": Contraction(contracted=((-1,), None)),
    "Einsum": _einsum,
    "ScaledDotProductAttention": _attention,
    "Convolution": _convolution,
    "GroupConvolution BinaryConvolution": Convolution(_WHOLE_WEIGHT, groups=None),
    "DeformableConvolution": Convolution(_WHOLE_WEIGHT, groups=None, weight=2),
    "ConvolutionBackpropData GroupConvolutionBackpropData Deconvolution": Convolution(
        _WHOLE_WEIGHT, groups=None, is_transposed=True
    ),
    "RNNCell": partial(_recurrence, "rnn", 2),
    "RNNSequence": partial(_recurrence, "rnn", 3),
    "GRUCell AUGRUCell": partial(_recurrence, "gru", 2),
    "GRUSequence AUGRUSequence": partial(_recurrence, "gru", 3),
    "LSTMCell": partial(_recurrence, "lstm", 3),
    "LSTMSequence": partial(_recurrence, "lstm", 4),
    "Subgraph": lambda call: Uncounted() if _may_multiply(call) else Other(),
    "Convert ConvertLike": Cast(),
    "FakeQuantize FakeConvert": Quantize(),
    "Assign": Other(is_view=True),
    "Identity": Shuffle("copy", is_view=True),
    "Reshape Squeeze Unsqueeze": Reshape(),
    "Broadcast": Broadcast(),
    "Reorder": Shuffle(is_transfer=True),
    "Slice": Slice(),
    "Tile": Shuffle(),
    "Transpose": Transpose(),
    "ShapeOf": ShapeOf(),
    "If": lambda call: Branch() if call.operation.subgraphs else None,
}


class OpenVino(Dialect):
    description = "OpenVINO's operators, and the nodes of its CPU plugin"
    is_exact = True
    implied = ("version",)
    harmless = words("""
        activations_alpha activations_beta auto_broadcast hidden_size index_element_type m_pythondiv
        num_splits output_type stable
    """)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.table = rows({**_GROUPS, "Loop TensorIterator": partial(_loop, self)})

    def meaning(self, call: Call) -> Meaning | None:
        """An execution graph states no attributes, so it has only the kind of each node."""
        rule = None if call.graph.kind == "lowered" else LAYERS.get(call.operation.type)
        meaning = rule(call) if callable(rule) else rule
        return meaning or ((kind := super().meaning(call)) and kind.exact_if(False))

    def precision(self, call: Call, product: Product) -> str | None:
        """The plugins multiply the integers where every factor stands for some."""
        if isinstance(stated := call.peek("runtimePrecision"), str) and element_bits(stated):
            return stated
        factors = [call.input(position) for position in product.factors]
        dtypes = [dtype for factor in factors if (dtype := self._quantized_dtype(call, factor))]
        if len(dtypes) < len(factors):
            return None
        return max(dtypes, key=lambda dtype: element_bits(dtype) or 0, default=None)

    def _quantized_dtype(self, call: Call, operand: Operand | None) -> str | None:
        """Return the type of the integers that a tensor stands for, or None.

        No operator dequantises. A file has `FakeQuantize`, or `Convert -> Subtract -> Multiply`.
        """
        for _ in range(_FURTHEST_CONVERSION):
            if operand is None:
                break
            if operand.dtype and not is_float(operand.dtype):
                is_narrow = operand.dtype != "bool" and (element_bits(operand.dtype) or 0) <= 16
                return operand.dtype if is_narrow else None
            if (producer := call.graph.producer(operand.id)) is None:
                break
            step = call._replace(operation=producer)
            if producer.type == "FakeQuantize":
                return _fake_dtype(step)
            operand = self._dequantized_input(step)
        return None

    def _dequantized_input(self, call: Call) -> Operand | None:
        """Return the input that the operation only converts, moves, shifts or scales, or None."""
        type, first, second = call.operation.type, call.input(0), call.input(1)
        if type in ("Convert", "MaxPool") or isinstance(self.meaning(call), Rearrangement):
            return first
        if type not in ("Subtract", "Multiply") or not first or not second:
            return None
        if type == "Multiply" and first.role == "constant" != second.role:
            return second
        return first if self._is_constant(call, second) else None

    def _is_constant(self, call: Call, operand: Operand | None) -> bool:
        """Return whether a scale or a zero point is stored, perhaps in another type or shape."""
        for _ in range(_FURTHEST_CONVERSION):
            producer = call.graph.producer(operand.id) if operand else None
            step = producer and call._replace(operation=producer)
            if not step or not isinstance(self.meaning(step), Cast | Reshape):
                break
            operand = step.input(0)
        return operand is not None and operand.role == "constant"

    def is_fallback_backend(self, backend: str) -> bool:
        """The reference kernels are plain C++, for whatever no tuned kernel takes."""
        return "ref" in backend.split("_")

    def defaults(self, call: Call) -> Mapping[str, Value]:
        return _DEFAULTS | neutral_lists(call, _NEUTRAL_ITEMS)


def _fake_dtype(call: Call) -> str | None:
    """Return the narrowest integer type with a `FakeQuantize`'s levels."""
    levels, low = call.integer("levels") or 0, call.input(3)
    lows = low.value if low and isinstance(low.value, list) else [low.value if low else None]
    is_unsigned = all(isinstance(number, int | float) and number >= 0 for number in lows)
    bits = next((bits for bits in (4, 8, 16) if 1 < levels <= 1 << bits), None)
    return f"{'u' if is_unsigned else 'i'}{bits}" if bits else None


def _slices(call: Call, tie: Mapping[str, Value]) -> int | None:
    """Return into how many parts a loop cuts an input. Both `start` and `end` are included."""
    keys = {"outer": None, "axis": None, "start": 0, "end": -1, "part_size": 1}
    numbers = [number for key in keys if type(number := tie.get(key, keys[key])) is int]
    if len(numbers) < len(keys):
        return None
    position, axis, start, end, part = numbers
    shape = call.stated_shape(position)
    length = shape[axis] if -len(shape) <= axis < len(shape) else None
    if not isinstance(length, int) or part < 1:
        return None
    first, last = [
        index + length if index < 0 else min(index, length - 1) for index in (start, end)
    ]
    return (abs(last - first) + 1) // part
