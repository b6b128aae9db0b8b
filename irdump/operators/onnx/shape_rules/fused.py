"""onnxruntime's fused, quantised and blocked operators, apart from its attentions."""

from irdump.operators.calls import Input
from irdump.operators.expressions import Size, product
from irdump.operators.inference import by_meaning
from irdump.operators.inference.sites import Results, ShapeRule, Site, Type, Undecided, shape_text
from irdump.operators.meanings import Contraction, Gather, Pooling, Reduction, matrix_axes
from irdump.operators.onnx.products import MS, window_of
from irdump.operators.onnx.shape_rules.parts import (
    broadcast,
    like,
    positive,
    replaced,
    rules,
    shaped,
)

# The channels are padded to a multiple of 8 or 16, as the processor's vectors have it.
_WIDEST_BLOCK = 16


def _fused_product(meaning: object, site: Site) -> Results:
    """`transBatch` moves the first axis to the one before the last, ahead of the transposes."""
    call, inputs = site.call, [site.type(0), site.type(1)]
    for position, side in enumerate("AB"):
        if call.flag(f"transBatch{side}"):
            first, *middle, last = site.shape(position, 2)
            inputs[position] = shaped(*middle, first, last)
    site.inputs = inputs
    axes = matrix_axes(call, call.flag("transA"), call.flag("transB"))
    return by_meaning(Contraction(0, 1, axes), site)


def _packed(site: Site, columns: str) -> Type:
    """Return the result of a product whose weight has its sizes in attributes."""
    shape, rows, width = site.shape(0, 1), positive(site, "K"), positive(site, columns)
    if not site.call.flag("transB", True):
        rows, width = width, rows
    site.equal(shape[-1], rows, f"cannot multiply {shape_text(shape)} by [{rows},{width}]")
    return replaced(shape, -1, width)


def _packed_product(meaning: object, site: Site) -> Results:
    """A second result is the input with what was added to it."""
    return [_packed(site, "N"), shaped(*site.shape())]


def _three_projections(meaning: object, site: Site) -> Results:
    return [_packed(site, "Nq"), *[_packed(site, "Nkv")] * 2, shaped(*site.shape())]


def _by_rows(meaning: object, site: Site) -> Results:
    """Each row of the second input gives a column."""
    return [replaced(site.shape(0, 1), -1, site.shape(1, 1)[0])]


def _quantized_lookup(meaning: Gather, site: Site) -> Results:
    """A table of bytes has several elements in each, along its last axis."""
    table = site.shape(0, 1)
    each = 8 // positive(site, "bits", 4) if site.type(0).dtype == "u8" else 1
    site.inputs = [replaced(table, -1, table[-1] * each), site.type(1)]
    return by_meaning(meaning, site)


def _embedding(meaning: object, site: Site) -> Results:
    ids = site.shape(0, 2)
    embedded = shaped(*ids, site.shape(2, 2)[1])
    return [embedded, shaped(ids[0]), embedded]


def _skip_normalization(meaning: object, site: Site) -> Results:
    shape = site.shape(0, 1)
    for position in (1, 2):
        if site.type(position).shape is not None:
            site.broadcast([shape, site.shape(position)])
    return [shaped(*shape), *[replaced(shape, -1, 1)] * 2, shaped(*shape)]


def _gated(meaning: object, site: Site) -> Results:
    """One half of the last axis gates the other."""
    shape = site.shape(0, 1)
    return [replaced(shape, -1, shape[-1] // 2)]


def _swiglu(meaning: object, site: Site) -> Results:
    return (broadcast if site.call.input(1) else _gated)(meaning, site)


def _reduction(meaning: object, site: Site) -> Results:
    axes, keeps_axes = site.call.integers("axes") or None, site.call.flag("keepdims")
    return [Type(None, by_meaning(Reduction(None, axes, keeps_axes), site)[0].shape)]


def _masked_pooling(meaning: object, site: Site) -> Results:
    return by_meaning(
        Pooling("max", window_of(site.call, site.call.integers("kernel_shape"))), site
    )


def _cropped(meaning: object, site: Site) -> Results:
    return [shaped(site.shape(1, 1)[0], site.shape(0, 2)[1], *site.sizes(Input(3)))]


def _unfolded(meaning: object, site: Site) -> Results:
    shape, size = site.shape(), positive(site, "size")
    axis = site.axis(site.call.integer("dim", -1), len(shape))
    return [replaced((*shape, size), axis, (shape[axis] - size) // positive(site, "step", 1) + 1)]


def _without_padding(meaning: object, site: Site) -> Results:
    batch, length, *_, width = site.shape(0, 3)
    return [shaped(None, width), shaped(batch, length), shaped(batch + 1), shaped(1)]


def _beams(meaning: object, site: Site) -> Results:
    kept = site.shape(0, 1)[0], site.size(Input(4))
    return [shaped(*kept, site.size(Input(1))), shaped(*kept)]


def _generated(meaning: object, site: Site) -> Results:
    return [shaped(site.shape(0, 1)[0], site.size(Input(1)))]


def _into_blocks(meaning: object, site: Site) -> Results:
    batch, *others = site.shape(0, 3)
    channels = others.pop(-1 if site.call.flag("channels_last") else 0)
    return [shaped(batch, channels if channels % _WIDEST_BLOCK == 0 else None, *others)]


def _out_of_blocks(meaning: object, site: Site) -> Results:
    batch, _, *spatial = site.shape(0, 3)
    channels: list[Size] = [positive(site, "channels")]
    is_last = site.call.flag("channels_last")
    return [shaped(batch, *(spatial + channels if is_last else channels + spatial))]


def _upsampled(meaning: object, site: Site) -> Results:
    shape, scales = site.shape(), site.call.integers("scales") or ()
    if len(scales) != len(shape):
        raise Undecided
    return [shaped(*map(product, zip(shape, scales, strict=True)))]


_LIKE_FIRST = """BiasSoftmax BitmaskBiasDropout BitmaskDropout BranchwiseRMSNorm GatedRMSNorm
    Inverse MRotaryEmbedding MoE MoEPacked MurmurHash3 QMoE QOrderedGelu
    QOrderedLayerNormalization SampleOp ScaledSiLU"""

RULES: dict[str, ShapeRule] = rules(
    {
        _LIKE_FIRST: like(0),
        "BiasDropout SkipGroupNorm": like(0, 0),
        "GemmaRotaryEmbedding": like(1, 3),
        "NGramRepeatBlock": like(1),
        "ComplexMul ComplexMulConj MulInteger": broadcast,
        "FusedMatMul FusedMatMulActivation": _fused_product,
        "MatMulBnb4 MatMulNBits MatMulNBitsMlp MatMulNBitsQLoRA MatMulPacked": _packed_product,
        "MatMulNBitsQkv": _three_projections,
        "CDist MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight": _by_rows,
        "GatherBlockQuantized": _quantized_lookup,
        "TorchEmbedding": lambda _, site: [shaped(*site.shape(1), *site.shape(0, 1)[1:])],
        "EmbedLayerNormalization QEmbedLayerNormalization": _embedding,
        "SkipLayerNormalization SkipSimplifiedLayerNormalization": _skip_normalization,
        "BiasSplitGelu": _gated,
        "SwiGLU": _swiglu,
        "QLinearReduceMean ReduceSumInteger": _reduction,
        "IsAllFinite": lambda meaning, site: [shaped()],
        "MaxpoolWithMask": _masked_pooling,
        "CropAndResize": _cropped,
        "UnfoldTensor": _unfolded,
        "Unique": lambda meaning, site: [shaped(None), shaped(*site.shape()), shaped(None)],
        "RemovePadding": _without_padding,
        "RestorePadding": lambda _, site: [shaped(*site.shape(1), site.shape(0, 2)[1])],
        "BeamSearch WhisperBeamSearch": _beams,
        "GreedySearch Sampling": _generated,
        "nchwc.ReorderInput": _into_blocks,
        "nchwc.ReorderOutput": _out_of_blocks,
        "nchwc.Upsample": _upsampled,
    },
    MS,
)
