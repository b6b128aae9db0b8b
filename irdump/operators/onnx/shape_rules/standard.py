"""The standard operators that have no meaning, or more results than their meanings tell of."""

from dataclasses import replace
from math import prod

from irdump.operators.calls import Input, integers
from irdump.operators.expressions import Size, least, product
from irdump.operators.inference import by_meaning
from irdump.operators.inference.elements import small
from irdump.operators.inference.sites import (
    Results,
    ShapeRule,
    Site,
    Type,
    Undecided,
    shape_text,
)
from irdump.operators.meanings import (
    Convolution,
    Einsum,
    Meaning,
    Normalization,
    Pooling,
    Recurrence,
    Reduction,
    Reshape,
    Resize,
)
from irdump.operators.onnx.products import MS
from irdump.operators.onnx.shape_rules.parts import (
    broadcast,
    like,
    listed,
    positive,
    replaced,
    rules,
    shaped,
)

_CONSTANT_DTYPES = {"value_int": "i64", "value_float": "f32", "value_string": "string"}


def _binary(meaning: Meaning, site: Site) -> Results:
    """Before opset 7, the second input was laid along any axes of the first."""
    return like(0)(meaning, site) if site.call.flag("broadcast") else by_meaning(meaning, site)


def parametric_relu(site: Site, opset: int) -> Results:
    """Before opset 7, the slopes lay along the channels."""
    return (like(0) if opset < 7 else broadcast)(None, site)


def _constant(meaning: object, site: Site) -> Results:
    """The result has the value, unless that is an attribute of the function that holds it."""
    for name, given in site.call.operation.attrs.items():
        tensor = given if isinstance(given, dict) else {"value": given}
        value = tensor.get("value")
        entries = value if isinstance(value, list) else [value]
        shape = integers(tensor.get("shape", [len(entries)] if value is entries else []))
        dtype = _CONSTANT_DTYPES.get(name.removesuffix("s"), tensor.get("dtype"))
        if isinstance(dtype, str) and shape is not None:
            numbers = tuple(at for at in entries if isinstance(at, int | float))
            is_whole = small(shape) is not None and len(numbers) == prod(shape)
            return [Type(dtype, shape, numbers if is_whole else None)]
    return []


def _squeeze(meaning: Reshape, site: Site) -> Results:
    """Unlike PyTorch's, it refuses an axis whose size is not 1."""
    if meaning.removed != "all" and None not in site.sizes(meaning.removed):
        shape = site.shape()
        if site.sizes(meaning.removed) == ():
            return by_meaning(replace(meaning, removed="all"), site)
        for axis in site.axes(meaning.removed, len(shape)):
            site.equal(shape[axis], 1, f"cannot remove axis {axis} of {shape_text(shape)}")
    return by_meaning(meaning, site)


def _reduction(meaning: Reduction, site: Site) -> Results:
    """A list of axes that is computed, and empty, stands for all of them too."""
    is_all = site.type(1).shape == (0,) and not site.call.flag("noop_with_empty_axes")
    return by_meaning(replace(meaning, axes="all") if is_all else meaning, site)


def _resize(meaning: Resize, site: Site) -> Results:
    """Sizes that keep the aspect ratio are bounds, of which the tightest gives the one scale."""
    policy = site.call.word("keep_aspect_ratio_policy")
    pick = {"not_larger": min, "not_smaller": max}.get(policy or "")
    if pick and site.call.input(3):
        old = site.shape()
        axes = site.axes(meaning.axes, len(old)) or range(len(old))
        pairs = zip(site.sizes(Input(3)), map(old.__getitem__, axes), strict=False)
        known = [(new, at) for new, at in pairs if isinstance(new, int) and isinstance(at, int)]
        if len(known) == len(axes) > 0:
            over, under = pick(known, key=lambda pair: pair[0] / pair[1])
            sizes = tuple((2 * size * over + under) // (2 * under) for _, size in known)
            meaning = replace(meaning, sizes=sizes)
    return by_meaning(meaning, site)


def _pooling(meaning: Pooling, site: Site) -> Results:
    """A window that overhangs a small image by less than its stride still gives one element."""
    window, image = meaning.window, site.shape()[2:]
    if window and not (window.dilations or window.padding or window.rounds_up):
        sizes, strides = window.size or (), window.strides or ()
        fitted = tuple(
            length if isinstance(length, int) and 0 < size - length < min(stride, size) else size
            for length, size, stride in zip(image, sizes, strides, strict=False)
        )
        if len(fitted) == len(sizes):
            meaning = replace(meaning, window=window._replace(size=fitted))
    return by_meaning(meaning, site)


def _einsum(meaning: object, site: Site) -> Results:
    """With one input it holds no product, and has another meaning."""
    equation = site.call.peek("equation")
    return by_meaning(Einsum(str(equation), tuple(range(len(site.inputs)))), site)


def _conv_transpose(meaning: Convolution, site: Site) -> Results:
    [result] = by_meaning(meaning, site)
    stated = site.call.integers("output_shape")
    if stated and result.shape:
        spatial = stated[2 - len(result.shape) :]
        return [Type(result.dtype, (*result.shape[:2], *spatial))]
    if result.shape and meaning.window and isinstance(meaning.window.padding, str):
        # onnxruntime only crops to the same size, and pads nothing where the stride leaves gaps.
        [whole] = by_meaning(replace(meaning, window=meaning.window._replace(padding=())), site)
        pairs = zip(result.shape, whole.shape or (), strict=True)
        sizes = [
            None if one is None or other is None else least(one, other) for one, other in pairs
        ]
        return [Type(result.dtype, tuple(sizes))]
    return [result]


def _deformable_convolution(meaning: object, site: Site) -> Results:
    return [shaped(site.shape(0, 1)[0], site.shape(1, 1)[0], *site.shape(2, 3)[2:])]


def _causal_convolution(meaning: object, site: Site) -> Results:
    reach = (site.shape(1, 1)[-1] - 1) * positive(site, "dilation", 1)
    return [shaped(*site.shape()), shaped(*site.shape(0, 3)[:2], reach)]


def _grouped_product(meaning: object, site: Site) -> Results:
    return [shaped(*site.shape(2), site.shape(1, 3)[1 if site.call.flag("transB") else 2])]


def _recurrence(meaning: Recurrence, site: Site) -> Results:
    shape, is_batch_first = site.shape(0, 3), meaning.time_axis == 1
    length, batch = (shape[1], shape[0]) if is_batch_first else shape[:2]
    directions = 2 if meaning.direction == "bidirectional" else 1
    width = site.call.integer("hidden_size") or site.shape(2, 3)[2]
    if len(weight := site.type(1).shape or ()) == 3:
        # The quantised form has its weights transposed.
        taken = site.shape(1)[1 if "Quantize" in site.call.operation.type else 2]
        cause = f"cannot apply the weight {shape_text(weight)} to {shape_text(shape)}"
        site.equal(shape[2], taken, cause)
    state = (batch, directions, width) if is_batch_first else (directions, batch, width)
    for position in (5, 6):
        if len(given := site.type(position).shape or ()) == 3:
            cause = f"needs a first state of {shape_text(state)}, and has {shape_text(given)}"
            for size, wanted in zip(site.shape(position), state, strict=True):
                site.equal(size, wanted, cause)
    steps = (batch, length, directions, width) if is_batch_first else (length, *state)
    return [shaped(*steps), shaped(*state), shaped(*state)]


def _batch_normalization(meaning: Meaning, site: Site) -> Results:
    return [*by_meaning(meaning, site), *[Type(*site.type(3)[:2])] * 4]


def _layer_normalization(meaning: Normalization, site: Site) -> Results:
    shape = site.shape()
    axis = site.axis(meaning.axis, len(shape))
    if site.type(1).shape is not None:
        site.broadcast([shape, site.shape(1)])
    dtype = site.call.word("stash_type", "f32")
    return [shaped(*shape), *[Type(dtype, shape[:axis] + (1,) * len(shape[axis:]))] * 2]


def _loss(meaning: object, site: Site) -> Results:
    shape = site.type(1).shape if site.call.word("reduction") == "none" else ()
    return [Type(None, shape), Type(None, site.type(0).shape)]


def _one_hot(meaning: object, site: Site) -> Results:
    shape = site.shape()
    axis = site.axis(site.call.integer("axis", -1), len(shape) + 1)
    return [shaped(*shape[:axis], site.size(Input(1)), *shape[axis:])]


def _along_axis(site: Site) -> tuple[tuple[Size, ...], int]:
    """Return the shape and the axis of an operator that flattens its input if it has no axis."""
    shape = site.shape()
    if "axis" not in site.call.operation.attrs:
        return (product(shape),), 0
    return shape, site.axis(site.call.integer("axis"), len(shape))


def _nonzero(meaning: Meaning, site: Site) -> Results:
    """PyTorch's first exporter writes a range as the places of a tensor of ones."""
    site.is_typical = False
    source = site.call.input(0)
    producer = source and site.call.graph.producer(source.id)
    if producer and producer.type == "ConstantOfShape" and site.type(0).shape:
        tensor = producer.attrs.get("value")
        if isinstance(tensor, dict) and tensor.get("value") in (1, [1]):
            return [shaped(len(site.shape()), product(site.shape()))]
    return by_meaning(meaning, site)


def _compress(meaning: object, site: Site) -> Results:
    if "axis" not in site.call.operation.attrs and site.type(0).shape is None:
        return [shaped(None)]
    (shape, axis), mask = _along_axis(site), site.type(1).elements
    length = shape[axis]
    is_known = mask and None not in mask and isinstance(length, int) and len(mask) <= length
    return [replaced(shape, axis, mask.count(1) if mask and is_known else None)]


def _unique(meaning: object, site: Site) -> Results:
    shape, axis = _along_axis(site)
    return [replaced(shape, axis, None), shaped(None), shaped(shape[axis]), shaped(None)]


def _pack(meaning: object, site: Site) -> Results:
    shape, group = site.shape(), positive(site, "group_size", 1)
    axis = site.axis(site.call.integer("axis", -1), len(shape))
    bits = site.call.integer("bits") or (positive(site, "radix") ** min(group, 64) - 1).bit_length()
    word = 32 if site.call.peek("output_type") in (12, "u32") else 8
    words = ((shape[axis] + group - 1) // group * bits + word - 1) // word
    return [replaced(shape, axis, words)._replace(dtype=f"u{word}")]


def _unpack(meaning: object, site: Site) -> Results:
    axis = site.axis(site.call.integer("axis", -1), len(site.shape()))
    return [replaced(site.shape(), axis, site.size(Input(1)))]


def _crop_or_pad(meaning: object, site: Site) -> Results:
    old = site.shape()
    axes = site.axes(site.call.integers("axes", ()), len(old)) or range(len(old))
    sizes = dict(zip(axes, site.sizes(Input(1)), strict=False))
    return [shaped(*map(sizes.get, range(len(old)), old))]


def _columns_to_image(meaning: object, site: Site) -> Results:
    batch, rows, *_ = site.shape(0, 3)
    block = site.sizes(Input(2))
    channels = None if None in block else rows // product(size or 0 for size in block)
    return [shaped(batch, channels, *site.sizes(Input(1)))]


def _unpool(meaning: object, site: Site) -> Results:
    if site.call.input(2):
        return [shaped(*site.sizes(Input(2)))]
    shape, kernel = site.shape(0, 3), site.call.integers("kernel_shape") or ()
    strides = site.call.integers("strides") or (1,) * len(kernel)
    pads = site.call.integers("pads") or (0, 0) * len(kernel)
    if not len(shape) - 2 == len(kernel) == len(strides) == len(pads) / 2:
        raise Undecided
    sizes = [
        (size - 1) * strides[axis] + kernel[axis] - sum(pads[axis :: len(kernel)])
        for axis, size in enumerate(shape[2:])
    ]
    return [shaped(*shape[:2], *sizes)]


def _grid_sample(meaning: object, site: Site) -> Results:
    return [shaped(*site.shape(0, 3)[:2], *site.shape(1, 3)[1:-1])]


def _affine_grid(meaning: object, site: Site) -> Results:
    sizes = site.sizes(Input(1))
    return [shaped(site.shape(0, 1)[0], *sizes[2:], len(sizes) - 2)]


def _regions(meaning: object, site: Site) -> Results:
    sides = [site.call.integer(name, 1) for name in ("output_height", "output_width")]
    pooled = site.call.integers("pooled_shape") or sides
    return [shaped(site.shape(1, 1)[0], site.shape(0, 2)[1], *pooled)]


def _decoded_image(meaning: object, site: Site) -> Results:
    return [shaped(None, None, 1 if site.call.word("pixel_format") == "grayscale" else 3)]


def _one_side(length: Size | None) -> Size | None:
    return None if length is None else length // 2 + 1


def fourier_transform(site: Site, opset: int) -> Results:
    """The last axis has the real and imaginary parts. An inverse of one side has only the first."""
    shape, call = site.shape(0, 2), site.call
    is_half = call.flag("onesided")
    is_real = is_half and call.flag("inverse")
    parts = 1 if is_real else 2
    stated = call.integer("axis", 1) if opset < 20 else call.input_integer(2, -2)
    if site.size(stated) is None:
        is_kept = not (is_half or call.input(1))
        return [shaped(*(size if is_kept else None for size in shape[:-1]), parts)]
    axis = site.axis(stated, len(shape))
    whole = 2 * (shape[axis] - 1) if is_real else shape[axis]
    length = site.size(Input(1)) if call.input(1) else whole
    length = _one_side(length) if is_half and not is_real else length
    return [replaced((*shape[:-1], parts), axis, length)]


def _short_time_transform(meaning: object, site: Site) -> Results:
    batch, samples, *_ = site.shape(0, 2)
    step = site.size(Input(1))
    length = site.shape(2, 1)[0] if site.call.input(2) else site.size(Input(3))
    frames = None if length is None or step is None else (samples - length) // step + 1
    bins = _one_side(length) if site.call.flag("onesided", True) else length
    return [shaped(batch, frames, bins, 2)]


def _mel_matrix(meaning: object, site: Site) -> Results:
    return [shaped(_one_side(site.size(Input(1))), site.size(Input(0)))]


def _as_stated(meaning: object, site: Site) -> Results:
    return [shaped(*site.sizes(site.call.integers("shape")))]


def _multinomial(meaning: object, site: Site) -> Results:
    return [shaped(site.shape(0, 1)[0], site.call.integer("sample_size", 1))]


def _normalized_strings(meaning: object, site: Site) -> Results:
    shape = site.shape(0, 1)
    return [replaced(shape, -1, None if listed(site, "stopwords") else shape[-1])]


def _counted_grams(meaning: object, site: Site) -> Results:
    places = site.numbers(site.call.integers("ngram_indexes") or None)
    return [replaced(site.shape(0, 1), -1, max(places) + 1)]


def _optimizer(meaning: object, site: Site) -> Results:
    """After the rate and the step come the weights, their gradients, and then their states."""
    tensors = [Type(*type[:2]) for type in site.inputs[2:]]
    count = len(tensors) - len(site.dtypes)
    return tensors[:count] + tensors[2 * count :]


_LIKE_FIRST = """Affine Bernoulli BitCast EyeLike Hardmax ImageScaler IsInf LRN LogCumSumExp
    LpNormalization MeanVarianceNormalization ParametricSoftplus RandomNormalLike RandomUniformLike
    RegexFullMatch ReverseSequence Scale ScaledTanh Shrink TensorScatter ThresholdedRelu"""
_REDUCERS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"

RULES: dict[str, ShapeRule] = rules(
    {
        _LIKE_FIRST: like(0),
        "Dropout": like(0, 0),
        "GeGLU Mean StringConcat SwiGLU": broadcast,
        "Add And Div Equal Greater Less Mul Or Pow Sub Xor": _binary,
        "Constant": _constant,
        "Squeeze": _squeeze,
        "Resize": _resize,
        "AveragePool LpPool MaxPool": _pooling,
        "Einsum": _einsum,
        "ConvTranspose": _conv_transpose,
        "DeformConv": _deformable_convolution,
        "CausalConvWithState": _causal_convolution,
        "GroupedMatMul": _grouped_product,
        f"RNN GRU LSTM {MS}DynamicQuantizeLSTM": _recurrence,
        "BatchNormalization": _batch_normalization,
        "LayerNormalization SimplifiedLayerNormalization": _layer_normalization,
        "DynamicQuantizeLinear": lambda _, site: [Type(None, site.type(0).shape), *[shaped()] * 2],
        "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss": _loss,
        "Det": lambda meaning, site: [shaped(*site.shape(0, 2)[:-2])],
        "OneHot": _one_hot,
        "Compress": _compress,
        "NonZero": _nonzero,
        "Unique": _unique,
        "NonMaxSuppression": lambda meaning, site: [shaped(None, 3)],
        "Pack": _pack,
        "Unpack": _unpack,
        "CenterCropPad": _crop_or_pad,
        "Col2Im": _columns_to_image,
        "MaxUnpool": _unpool,
        f"GridSample {MS}GridSample": _grid_sample,
        "AffineGrid": _affine_grid,
        "MaxRoiPool RoiAlign": _regions,
        "ImageDecoder": _decoded_image,
        "STFT": _short_time_transform,
        "MelWeightMatrix": _mel_matrix,
        "BlackmanWindow HammingWindow HannWindow": lambda _, site: [shaped(site.size(Input(0)))],
        "DequantizePacked RandomNormal RandomUniform": _as_stated,
        "Multinomial": _multinomial,
        "StringNormalizer": _normalized_strings,
        "StringSplit": lambda meaning, site: [shaped(*site.shape(), None), shaped(*site.shape())],
        "TfIdfVectorizer": _counted_grams,
    }
)
RULES |= rules({_REDUCERS: _reduction}, "Reduce")
RULES |= rules(
    {
        "Adagrad Adam Momentum": _optimizer,
        "Gradient": lambda meaning, site: [Type(*type[:2]) for type in site.inputs],
    },
    "ai.onnx.preview.training.",
)
