"""OpenVINO's operators up to 2026.5, and the nodes that its CPU plugin makes of them."""

from collections.abc import Mapping
from functools import partial
from math import prod

from irdump.model import Operand, Operation, Value, element_bits
from irdump.model.dtypes import is_float
from irdump.operators.calls import Call, Unknown
from irdump.operators.dialect import Dialect, Product, Runs
from irdump.operators.matrices import matrix_product
from irdump.operators.onnx.products import PRODUCTS as ONNX_PRODUCTS

_WITHOUT_PRODUCTS = """Abs Acos Acosh AdaptiveAvgPool AdaptiveMaxPool Add Asin Asinh Assign Atan
    Atanh AvgPool BGRtoNV12 BatchNormInference BatchToSpace BitwiseAnd BitwiseLeftShift BitwiseNot
    BitwiseOr BitwiseRightShift BitwiseXor Broadcast Bucketize CTCGreedyDecoder
    CTCGreedyDecoderSeqLen CTCLoss Ceiling Clamp Col2Im Concat Convert ConvertLike
    ConvertPromoteTypes Cos Cosh CumSum DFT DeformablePSROIPooling DepthToSpace DetectionOutput
    Divide Elu EmbeddingBagOffsets EmbeddingBagOffsetsSum EmbeddingBagPacked EmbeddingBagPackedSum
    EmbeddingSegmentsSum Equal Erf ErfInv Exp ExperimentalDetectronDetectionOutput
    ExperimentalDetectronGenerateProposalsSingleImage ExperimentalDetectronPriorGridGenerator
    ExperimentalDetectronROIFeatureExtractor ExperimentalDetectronTopKROIs ExtractImagePatches Eye
    FakeConvert FakeQuantize Floor FloorMod GRN Gather GatherElements GatherND GatherTree Gelu
    GenerateProposals Greater GreaterEqual GridSample GroupNormalization HSigmoid HSwish HardSigmoid
    Histc I420toBGR I420toRGB IDFT IRDFT ISTFT Identity Interpolate Inverse IsFinite IsInf IsNaN LRN
    Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr LogicalXor MVN MatrixNms MaxPool
    Maximum Minimum Mish Mod MulticlassNms Multinomial Multiply NMSRotated NV12toBGR NV12toRGB
    Negative NonMaxSuppression NonZero NormalizeL2 NotEqual OneHot PReLU PRelu PSROIPooling Pad
    Power PriorBox PriorBoxClustered Proposal RDFT RGBtoNV12 ROIAlign ROIAlignRotated ROIPooling
    RandomUniform Range ReLU ReadValue ReduceL1 ReduceL2 ReduceLogicalAnd ReduceLogicalOr ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum RegionYolo Relu ReorgYolo Reshape Reverse
    ReverseSequence Roll Round STFT ScatterElementsUpdate ScatterNDUpdate ScatterUpdate
    SearchSorted SegmentMax Select Selu ShapeOf ShuffleChannels Sigmoid Sign Sin Sinh Slice
    SliceScatter SoftMax SoftPlus SoftSign Softmax SpaceToBatch SpaceToDepth SparseFillEmptyRows
    Split Sqrt SquaredDifference Squeeze StridedSlice StringTensorPack StringTensorUnpack Subtract
    Swish Tan Tanh Tile TopK Transpose Unique Unsqueeze VariadicSplit Xor"""
_NODES_WITHOUT_PRODUCTS = """AdaptivePooling CausalMaskPreprocess ColorConvert Concatenation Eltwise
    Lrn Math MemoryInput MemoryOutput Ngram Pooling RMS Reduce Reorder RoPE Subgraph"""
_PLAIN = frozenset(f"{_WITHOUT_PRODUCTS} {_NODES_WITHOUT_PRODUCTS}".split())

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


def _convolution(call: Call, weight: int = 1, is_transposed: bool = False) -> int:
    """Each position of the result, or of a transposed one's input, meets the whole weight."""
    shape = call.input_shape(0, 2) if is_transposed else call.output_shape(0, 2)
    return shape[0] * prod(shape[2:]) * prod(call.input_shape(weight, 3))


def _fully_connected(call: Call) -> int:
    """Each row of the result meets the whole weight, which is `[outputs, inputs]`."""
    return prod(call.output_shape()) * call.input_shape(0, 1)[-1]


def _attention(call: Call) -> int:
    """Each element of the queries, and then of the result, meets each key."""
    # With a cache fused in, the keys that it is given are only the new ones.
    if len(call.operation.inputs) > 6 or len(call.operation.outputs) > 1:
        raise Unknown("operator")
    return (prod(call.input_shape(0)) + prod(call.output_shape())) * call.input_shape(1, 2)[-2]


def _recurrent(call: Call, weight: int) -> int:
    """Each step of each sequence meets all of `W` and `R`, which hold every gate and direction."""
    steps = prod(call.input_shape(0, 2)[:-1])
    return steps * (prod(call.input_shape(weight)) + prod(call.input_shape(weight + 1)))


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


def _uncountable(call: Call) -> int:
    raise Unknown("operator")


_RECURRENT_WEIGHTS = {
    **dict.fromkeys(("RNNCell", "GRUCell", "AUGRUCell"), 2),
    **dict.fromkeys(("LSTMCell", "RNNSequence", "GRUSequence", "AUGRUSequence"), 3),
    "LSTMSequence": 4,
}
_PRODUCTS = {
    "MatMul": Product(matrix_product),
    "FullyConnected": Product(_fully_connected),
    "Einsum": ONNX_PRODUCTS["Einsum"],
    "ScaledDotProductAttention": Product(_attention),
    "DeformableConvolution": Product(partial(_convolution, weight=2), (0, 2)),
    **dict.fromkeys(
        ("Convolution", "GroupConvolution", "BinaryConvolution"), Product(_convolution)
    ),
    **dict.fromkeys(
        ("ConvolutionBackpropData", "GroupConvolutionBackpropData", "Deconvolution"),
        Product(partial(_convolution, is_transposed=True)),
    ),
    **{
        name: Product(partial(_recurrent, weight=weight), (0, weight))
        for name, weight in _RECURRENT_WEIGHTS.items()
    },
}


class OpenVino(Dialect):
    products = _PRODUCTS
    conversions: Mapping[str, str] = {
        **dict.fromkeys(("Convert", "ConvertLike"), "cast"),
        **dict.fromkeys(("FakeQuantize", "FakeConvert"), "quantize"),
    }
    views = frozenset(("Assign", "Identity", "Reshape", "Squeeze", "Unsqueeze"))
    rearrangements = (views - {"Assign"}) | {"Broadcast", "Reorder", "Slice", "Tile", "Transpose"}
    shape_queries = frozenset(("ShapeOf",))
    transfers = frozenset(("Reorder",))

    def knows(self, operation: Operation) -> bool:
        # An execution graph leaves out the bodies.
        return operation.type in _PLAIN or operation.type in _PRODUCTS or bool(operation.subgraphs)

    def product(self, call: Call) -> Product | None:
        type = call.operation.type
        # The plugin has one type of node for every kind of recurrent cell.
        is_any_cell = type == "RNNCell" and call.graph.kind == "lowered"
        if is_any_cell or (type == "Subgraph" and _may_multiply(call)):
            return Product(_uncountable)
        is_einsum_of_one = type == "Einsum" and len(call.operation.inputs) == 1
        return None if is_einsum_of_one else super().product(call)

    def precision(self, call: Call) -> str | None:
        """The plugins multiply the integers where every factor stands for some."""
        product = self.product(call)
        factors = [call.input(position) for position in product.factors] if product else []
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
        if type in ("Convert", "MaxPool") or type in self.rearrangements:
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
            if not producer or not (producer.type == "Convert" or producer.type in self.views):
                break
            operand = call._replace(operation=producer).input(0)
        return operand is not None and operand.role == "constant"

    def is_fallback_backend(self, backend: str) -> bool:
        """The reference kernels are plain C++, for whatever no tuned kernel takes."""
        return "ref" in backend.split("_")

    def runs(self, call: Call, role: str) -> Runs:
        if call.operation.type == "Loop" and (count := call.input(0)):
            trips = count.value[0] if isinstance(count.value, list) and count.value else count.value
            if type(trips) is int and 0 <= trips < 2**31 - 1:
                return Runs(trips)
        for tie in call.attr("input_map", list[Value]()):
            if isinstance(tie, dict) and "axis" in tie:
                return Runs(_slices(call, tie))
        return super().runs(call, role)

    def defaults(self, operation: Operation) -> Mapping[str, Value]:
        defaults = _DEFAULTS | {"version": operation.attrs.get("version")}
        for name, item in _NEUTRAL_ITEMS.items():
            if isinstance(value := operation.attrs.get(name), list):
                defaults[name] = [item] * len(value)
        return defaults


def _fake_dtype(call: Call) -> str | None:
    """Return the narrowest integer type with a `FakeQuantize`'s levels."""
    levels, low = call.attr("levels", 0), call.input(3)
    lows = low.value if low and isinstance(low.value, list) else [low.value if low else None]
    is_unsigned = all(isinstance(number, int | float) and number >= 0 for number in lows)
    bits = next((bits for bits in (4, 8, 16) if 1 < levels <= 1 << bits), None)
    return f"{'u' if is_unsigned else 'i'}{bits}" if bits else None


def _slices(call: Call, tie: Mapping[str, Value]) -> int:
    """Return into how many parts a loop cuts an input. Both `start` and `end` are included."""
    keys = {"outer": None, "axis": None, "start": 0, "end": -1, "part_size": 1}
    numbers = [number for key in keys if type(number := tie.get(key, keys[key])) is int]
    if len(numbers) < len(keys):
        raise Unknown("malformed")
    position, axis, start, end, part = numbers
    operand = call.input(position)
    shape = (operand and operand.shape) or ()
    length = shape[axis] if -len(shape) <= axis < len(shape) else None
    if not isinstance(length, int) or part < 1:
        raise Unknown("dimension")
    first, last = [
        index + length if index < 0 else min(index, length - 1) for index in (start, end)
    ]
    return (abs(last - first) + 1) // part


DIALECT = OpenVino
